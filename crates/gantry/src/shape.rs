use std::fmt;

use gantry_hlo::{ArrayShape, ElementType as Hlo};

/// The type of an array's elements. It prints as HLO spells it.
///
/// Types without a constant here, such as the 8-bit floats, come from [`ElementType::from_name`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ElementType(pub(crate) Hlo);

macro_rules! element_types {
    ($($(#[$doc:meta])* $constant:ident = $variant:ident),* $(,)?) => {
        $($(#[$doc])* pub const $constant: Self = Self(Hlo::$variant);)*
    };
}

impl ElementType {
    element_types! {
        /// A Boolean, stored as a byte of 0 or 1.
        PRED = Pred,
        /// `i8`.
        S8 = S8,
        /// `i16`.
        S16 = S16,
        /// `i32`.
        S32 = S32,
        /// `i64`.
        S64 = S64,
        /// `u8`.
        U8 = U8,
        /// `u16`.
        U16 = U16,
        /// `u32`.
        U32 = U32,
        /// `u64`.
        U64 = U64,
        /// IEEE half precision.
        F16 = F16,
        /// The upper half of an `f32`.
        BF16 = BF16,
        /// `f32`.
        F32 = F32,
        /// `f64`.
        F64 = F64,
        /// Two `f32`s, the real part first.
        C64 = C64,
        /// Two `f64`s, the real part first.
        C128 = C128,
    }

    /// The type that HLO calls `name`, such as `f32` or `f8e4m3fn`.
    pub fn from_name(name: &str) -> Option<Self> {
        Hlo::from_name(name).map(Self)
    }

    /// HLO's name for the type.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// The storage of one element. Types narrower than a byte take a whole one.
    pub fn bytes(self) -> u64 {
        self.0.bytes()
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An element type and extents. It prints as `f32[2,3]`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape(pub(crate) ArrayShape);

impl Shape {
    /// A dense, row-major shape. A scalar has no `dims`.
    pub fn new(element: ElementType, dims: &[u64]) -> Self {
        Self(ArrayShape::new(element.0, dims))
    }

    /// Callers always see row-major arrays, whatever layout the program gives them.
    pub(crate) fn of(shape: &ArrayShape) -> Self {
        Self::new(ElementType(shape.element), &shape.dims)
    }

    /// The type of the elements.
    pub fn element(&self) -> ElementType {
        ElementType(self.0.element)
    }

    /// The extents, the slowest-varying first.
    pub fn dims(&self) -> &[u64] {
        &self.0.dims
    }

    /// The storage of the whole array.
    pub fn bytes(&self) -> u64 {
        self.0.bytes()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_string())
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
