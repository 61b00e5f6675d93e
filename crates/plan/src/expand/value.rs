//! Instructions as values with operators. Elementwise operations stretch scalars and extents of 1, and take numbers.

use gantry_hlo::{
    ArrayShape, BinaryOp, Direction, ElementType, InstructionId, Literal, Op, PadDim, Shape, SliceDim, UnaryOp,
};

use super::builder::Builder;

#[derive(Clone, Copy)]
pub struct Value<'b> {
    pub builder: &'b Builder,
    /// How deeply its computation is nested in those being built.
    pub depth: usize,
    pub id: InstructionId,
}

pub trait Operand<'b> {
    /// A number becomes a scalar of the type of `other`.
    fn beside(self, other: Value<'b>) -> Value<'b>;
}

impl<'b> Operand<'b> for Value<'b> {
    fn beside(self, _: Value<'b>) -> Value<'b> {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, other: Value<'b>) -> Value<'b> {
        other.builder.scalar(other.element(), self)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'b, T: Operand<'b>> std::ops::$trait<T> for Value<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(BinaryOp::$op, other.beside(self))
            }
        }

        impl<'b> std::ops::$trait<Value<'b>> for f64 {
            type Output = Value<'b>;

            fn $method(self, other: Value<'b>) -> Value<'b> {
                self.beside(other).binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(
    Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft, Shr shr ShiftRightLogical
);

impl std::ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryOp::Negate)
    }
}

impl std::ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}

macro_rules! methods {
    (unary: $($unary:ident $unary_op:ident),*; binary: $($binary:ident $binary_op:ident),*;
     compare: $($compare:ident $direction:ident),*) => {
        impl<'b> Value<'b> {
            $(pub fn $unary(self) -> Self {
                self.unary(UnaryOp::$unary_op)
            })*

            $(pub fn $binary(self, other: impl Operand<'b>) -> Self {
                self.binary(BinaryOp::$binary_op, other.beside(self))
            })*

            $(pub fn $compare(self, other: impl Operand<'b>) -> Self {
                self.compare(Direction::$direction, other.beside(self))
            })*
        }
    };
}

methods!(
    unary: abs Abs, floor Floor, round RoundNearestEven, finite IsFinite, sqrt Sqrt, rsqrt Rsqrt, exp Exp, expm1 Expm1,
        log Log, log1p Log1p, sin Sin, cos Cos, tan Tan;
    binary: max Maximum, min Minimum, pow Power, atan2 Atan2;
    compare: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge
);

/// The unsigned type with this many bits, or else `u8`.
pub fn unsigned(bits: u32) -> ElementType {
    let mut types = ElementType::ALL.iter().copied();
    types.find(|element| element.is_unsigned() && element.bits() == bits).unwrap_or(ElementType::U8)
}

impl<'b> Value<'b> {
    pub fn shape(self) -> Shape {
        self.builder.inspect(self, |instruction| instruction.shape.clone())
    }

    fn with_array<T>(self, read: impl FnOnce(&ArrayShape) -> T) -> T {
        self.builder.inspect(self, |instruction| read(instruction.shape.as_array().expect("an array, not a tuple")))
    }

    pub fn element(self) -> ElementType {
        self.with_array(|array| array.element)
    }

    pub fn dims(self) -> Vec<u64> {
        self.with_array(|array| array.dims.clone())
    }

    pub fn elements(self) -> u64 {
        self.with_array(ArrayShape::elements)
    }

    /// The elements of a tuple.
    pub fn members(self) -> Vec<Self> {
        let Shape::Tuple(shapes) = self.shape() else { return vec![self] };
        let known = self.builder.inspect(self, |tuple| (tuple.op == Op::Tuple).then(|| tuple.operands.clone()));
        let member = |(index, shape)| match &known {
            Some(operands) => Self { id: operands[index], ..self },
            None => self.builder.emit(shape, Op::GetTupleElement(index), &[self]),
        };
        shapes.into_iter().enumerate().map(member).collect()
    }

    /// The arrays, depth first.
    pub fn leaves(self) -> Vec<Self> {
        match self.shape() {
            Shape::Array(_) => vec![self],
            Shape::Tuple(_) => self.members().into_iter().flat_map(Self::leaves).collect(),
        }
    }

    /// A scalar of this type with these bits.
    pub fn with_bits(self, bits: u64) -> Self {
        self.builder.constant(Literal::scalar_from_bits(self.element(), bits))
    }

    /// An array of this shape, full of `value`.
    pub fn filled(self, value: f64) -> Self {
        value.beside(self).stretch(&self.dims())
    }

    fn elementwise(self, element: ElementType, op: Op, operands: &[Self]) -> Self {
        let mut dims = Vec::new();
        for operand in operands.iter().map(|operand| operand.dims()) {
            dims.resize(dims.len().max(operand.len()), 1);
            dims.iter_mut()
                .zip(operand)
                .filter(|(extent, _)| **extent == 1)
                .for_each(|(extent, other)| *extent = other);
        }
        let operands: Vec<Self> = operands.iter().map(|operand| operand.stretch(&dims)).collect();
        self.builder.emit(ArrayShape::new(element, dims), op, &operands)
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        let element = match op {
            UnaryOp::IsFinite => ElementType::Pred,
            UnaryOp::Abs | UnaryOp::Real | UnaryOp::Imag => self.element().real(),
            _ => self.element(),
        };
        self.elementwise(element, Op::Unary(op), &[self])
    }

    pub fn binary(self, op: BinaryOp, other: Self) -> Self {
        self.elementwise(self.element(), Op::Binary(op), &[self, other])
    }

    pub fn compare(self, direction: Direction, other: Self) -> Self {
        self.elementwise(ElementType::Pred, Op::Compare { direction, total_order: false }, &[self, other])
    }

    /// `chosen` where `condition` holds, and this value elsewhere.
    pub fn unless(self, condition: Self, chosen: impl Operand<'b>) -> Self {
        self.elementwise(self.element(), Op::Select, &[condition, chosen.beside(self), self])
    }

    pub fn convert(self, element: ElementType) -> Self {
        if element == self.element() { self } else { self.elementwise(element, Op::Convert, &[self]) }
    }

    /// In at least 32 bits, if it is a float.
    pub fn widened(self) -> Self {
        if self.element().is_float() && self.element().bits() < 32 { self.convert(ElementType::F32) } else { self }
    }

    /// The same bits as another type. The last dimension makes up for a difference in width.
    pub fn bitcast(self, element: ElementType) -> Self {
        let (mut dims, from, to) = (self.dims(), self.element().bits(), element.bits());
        if from > to {
            dims.push((from / to).into());
        } else if from < to {
            dims.pop();
        }
        if element == self.element() {
            self
        } else {
            self.builder.emit(ArrayShape::new(element, dims), Op::BitcastConvert, &[self])
        }
    }

    /// This magnitude, which is not negative, with the sign bit of `other`.
    pub fn with_sign_of(self, other: Self) -> Self {
        self.unless(other.sign_bit(), -self)
    }

    pub fn sign_bit(self) -> Self {
        let bits = self.element().bits();
        (self.bitcast(unsigned(bits)) >> f64::from(bits - 1)).ne(0.0)
    }

    pub fn real(self) -> Self {
        if self.element().is_complex() { self.unary(UnaryOp::Real) } else { self }
    }

    pub fn imag(self) -> Self {
        if self.element().is_complex() { self.unary(UnaryOp::Imag) } else { self.filled(0.0) }
    }

    pub fn complex(self, imaginary: Self) -> Self {
        self.elementwise(self.element().complex(), Op::Binary(BinaryOp::Complex), &[self, imaginary])
    }

    /// Applies a real function to each part of a complex value, or to a real value itself.
    pub fn on_parts(self, function: impl Fn(Self) -> Self) -> Self {
        if self.element().is_complex() { function(self.real()).complex(function(self.imag())) } else { function(self) }
    }

    pub fn conj(self) -> Self {
        if self.element().is_complex() { self.real().complex(-self.imag()) } else { self }
    }

    /// An operation that keeps the element type, with this as its first operand.
    pub fn moved(self, dims: &[u64], op: Op, others: &[Self]) -> Self {
        self.builder.emit(ArrayShape::new(self.element(), dims), op, &[&[self], others].concat())
    }

    pub fn reshape(self, dims: &[u64]) -> Self {
        if self.dims() == dims { self } else { self.moved(dims, Op::Reshape, &[]) }
    }

    /// Repeats along extents of 1, and along new dimensions at the end.
    pub fn stretch(self, dims: &[u64]) -> Self {
        let own = self.dims();
        if own == dims {
            return self;
        }
        let kept: Vec<usize> = (0..own.len()).filter(|&dim| own[dim] == dims[dim]).collect();
        let extents: Vec<u64> = kept.iter().map(|&dim| own[dim]).collect();
        self.reshape(&extents).moved(dims, Op::Broadcast { dims: kept }, &[])
    }

    pub fn transpose(self, permutation: &[usize]) -> Self {
        let own = self.dims();
        let dims: Vec<u64> = permutation.iter().map(|&dim| own[dim]).collect();
        if permutation.is_sorted() {
            self
        } else {
            self.moved(&dims, Op::Transpose { permutation: permutation.to_vec() }, &[])
        }
    }

    pub fn reverse(self, dims: &[usize]) -> Self {
        self.moved(&self.dims(), Op::Reverse { dims: dims.to_vec() }, &[])
    }

    /// `count` elements along one dimension.
    pub fn strided(self, dim: usize, start: u64, count: u64, stride: u64) -> Self {
        let mut dims = self.dims();
        let mut slices: Vec<SliceDim> = dims.iter().map(|&limit| SliceDim { start: 0, limit, stride: 1 }).collect();
        slices[dim] = SliceDim { start, limit: start + (count * stride).saturating_sub(stride - 1), stride };
        let is_whole = std::mem::replace(&mut dims[dim], count) == count;
        if is_whole { self } else { self.moved(&dims, Op::Slice(slices), &[]) }
    }

    pub fn slice(self, dim: usize, start: u64, count: u64) -> Self {
        self.strided(dim, start, count, 1)
    }

    /// The slice of extent 1 at a computed place.
    pub fn at(self, dim: usize, place: Self) -> Self {
        self.window(dim, place, 1)
    }

    pub fn window(self, dim: usize, start: Self, count: u64) -> Self {
        let mut dims = self.dims();
        let mut starts = vec![0.0.beside(start); dims.len()];
        (dims[dim], starts[dim]) = (count, start);
        self.moved(&dims, Op::DynamicSlice, &starts)
    }

    /// With `update` in the place of a window.
    pub fn with_window(self, dim: usize, start: Self, update: Self) -> Self {
        let mut operands = vec![0.0.beside(start); 1 + self.dims().len()];
        (operands[0], operands[1 + dim]) = (update, start);
        self.moved(&self.dims(), Op::DynamicUpdateSlice, &operands)
    }

    /// Appends zeros along one dimension, up to `extent`.
    pub fn extend(self, dim: usize, extent: u64) -> Self {
        let mut dims = self.dims();
        let mut padding = vec![PadDim::default(); dims.len()];
        padding[dim].high = (extent - std::mem::replace(&mut dims[dim], extent)) as i64;
        self.moved(&dims, Op::Pad(padding), &[0.0.beside(self)])
    }

    pub fn concatenate(parts: &[Self], dim: usize) -> Self {
        let mut dims = parts[0].dims();
        dims[dim] = parts.iter().map(|part| part.dims()[dim]).sum();
        parts[0].moved(&dims, Op::Concatenate { dim }, &parts[1..])
    }

    /// Joins arrays of one shape along a new dimension.
    pub fn stack(parts: &[Self], dim: usize) -> Self {
        let mut dims = parts[0].dims();
        dims.insert(dim, 1);
        Self::concatenate(&parts.iter().map(|part| part.reshape(&dims)).collect::<Vec<_>>(), dim)
    }

    /// Folds some dimensions down to an extent of 1.
    pub fn reduce(self, dims: &[usize], op: BinaryOp, identity: f64) -> Self {
        let combiner = self.builder.combiner(&[self.element(); 2], |pair| pair[0].binary(op, pair[1]));
        let mut extents = self.dims();
        let kept: Vec<u64> = (0..extents.len()).filter(|dim| !dims.contains(dim)).map(|dim| extents[dim]).collect();
        dims.iter().for_each(|&dim| extents[dim] = 1);
        self.moved(&kept, Op::Reduce { dims: dims.to_vec(), combiner }, &[identity.beside(self)]).reshape(&extents)
    }

    pub fn sum(self, dims: &[usize]) -> Self {
        self.reduce(dims, BinaryOp::Add, 0.0)
    }
}
