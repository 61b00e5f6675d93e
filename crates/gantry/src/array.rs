use gantry_hlo::{ArrayShape, ElementType as Hlo, Literal};

use crate::error::from_cpu;
use crate::{ElementType, ErrorKind, Result, Shape};

/// An array in this process's memory: row-major and little-endian. Clones share the bytes.
///
/// ```
/// let array = gantry::Array::new(&[2, 2], &[1.0_f32, 2.0, 3.0, 4.0])?;
/// assert_eq!(array.shape().to_string(), "f32[2,2]");
/// assert_eq!(array.values::<f32>()?[2], 3.0);
/// assert!(array.values::<i32>().is_err());
/// # Ok::<(), gantry::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array(pub(crate) Literal);

/// A Rust number that an [`Array`] can hold. Arrays of other types go through [`Array::from_bytes`].
pub trait Element: sealed::Sealed {
    /// The matching element type.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed: bytemuck::Pod {}
}

macro_rules! elements {
    ($($rust:ty = $element:ident),*) => {$(
        impl sealed::Sealed for $rust {}

        impl Element for $rust {
            const TYPE: ElementType = ElementType::$element;
        }
    )*};
}

elements!(i8 = S8, i16 = S16, i32 = S32, i64 = S64, u8 = U8, u16 = U16, u32 = U32, u64 = U64, f32 = F32, f64 = F64);

impl Array {
    /// Copies `values`, which must be as many as `dims` calls for.
    pub fn new<T: Element>(dims: &[u64], values: &[T]) -> Result<Self> {
        Self::from_bytes(&Shape::new(T::TYPE, dims), bytemuck::cast_slice(values))
    }

    /// Copies `bytes`, which must be as many as `shape` calls for.
    pub fn from_bytes(shape: &Shape, bytes: &[u8]) -> Result<Self> {
        if shape.bytes() != bytes.len() as u64 {
            let message = format!("{shape} takes {} bytes, but {} were given", shape.bytes(), bytes.len());
            return Err(ErrorKind::Input.error(message));
        }
        Self::filled(shape, |storage| storage.copy_from_slice(bytes))
    }

    /// Has `fill` write the bytes in place, which saves a copy. They start as zeros.
    pub fn filled(shape: &Shape, fill: impl FnOnce(&mut [u8])) -> Result<Self> {
        let mut literal = gantry_cpu::zeros(&shape.0).map_err(from_cpu)?;
        fill(literal.bytes_mut());
        Ok(Self::normalized(literal))
    }

    /// Kernels count on 1 for true, where NumPy takes any byte but 0, and on zeros above a narrow integer's bits.
    pub(crate) fn normalized(mut literal: Literal) -> Self {
        match literal.shape().element {
            Hlo::Pred => literal.bytes_mut().iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
            narrow if narrow.is_integer() && narrow.bits() < 8 => {
                literal.bytes_mut().iter_mut().for_each(|byte| *byte &= (1 << narrow.bits()) - 1);
            }
            _ => {}
        }
        Self(literal)
    }

    /// The element type and extents.
    pub fn shape(&self) -> Shape {
        Shape::of(self.0.shape())
    }

    /// The elements' bytes.
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// The elements, if they are of type `T`.
    pub fn values<T: Element>(&self) -> Result<&[T]> {
        if self.0.shape().element != T::TYPE.0 {
            return Err(ErrorKind::Input.error(format!("the array is {}, not {}", self.shape(), T::TYPE)));
        }
        Ok(self.0.values())
    }

    /// The same numbers as another type, by the rules of XLA's `convert`.
    pub(crate) fn convert(&self, element: ElementType) -> Result<Self> {
        if self.0.shape().element == element.0 {
            return Ok(self.clone());
        }
        self.apply(&ArrayShape::new(element.0, self.0.shape().dims.clone()), "convert(x)")
    }

    /// The same bytes under another shape.
    pub(crate) fn reinterpret(&self, shape: &Shape) -> Result<Self> {
        let literal = self.0.reinterpret(shape.0.element, shape.dims());
        literal
            .map(Self)
            .ok_or_else(|| ErrorKind::Input.error(format!("{} has another size than {shape}", self.shape())))
    }

    /// The array with its dimensions in reverse order.
    pub(crate) fn transposed(&self) -> Result<Self> {
        let mut shape = self.0.shape().clone();
        shape.dims.reverse();
        let order: Vec<String> = (0..shape.rank()).rev().map(|dim| dim.to_string()).collect();
        self.apply(&shape, &format!("transpose(x), dimensions={{{}}}", order.join(",")))
    }

    /// Has the reference interpreter apply one instruction to this array, `x`.
    fn apply(&self, result: &ArrayShape, instruction: &str) -> Result<Self> {
        let shape = self.0.shape();
        let text = format!("HloModule m\nENTRY e {{\nx = {shape} parameter(0)\nROOT y = {result} {instruction}\n}}");
        let refuse = |cause: String| ErrorKind::Input.error(format!("cannot make {result} of {shape}: {cause}"));
        let module = gantry_hlo::read(&text).map_err(|error| refuse(error.message))?;
        let results = gantry_reference::run(&module, std::slice::from_ref(&self.0));
        Ok(Self(results.map_err(|error| refuse(error.to_string()))?.remove(0)))
    }
}
