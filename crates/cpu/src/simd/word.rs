//! Arithmetic on one four-byte lane, written once for two uses: computing on a [`Scalar`], which the Rust compiler
//! vectorises, and recording a program from which machine code is made.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

/// What every set of vector instructions does in one instruction or a few. A truth value is a mask of 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    Add,
    Subtract,
    Multiply,
    Divide,
    Sqrt,
    /// `a * b + c`
    MultiplyAdd,
    /// `a * b - c`
    MultiplySubtract,
    /// `c - a * b`
    SubtractProduct,
    Maximum,
    Minimum,
    /// The maximum, where the first operand is neither zero nor NaN.
    AtLeast,
    /// The minimum, likewise.
    AtMost,
    RoundEven,
    Floor,
    Ceil,
    FromInteger,
    /// Towards zero. Of a NaN or a number out of range it may be anything.
    ToInteger,
    AddIntegers,
    SubtractIntegers,
    MultiplyIntegers,
    MaximumSigned,
    MinimumSigned,
    MaximumUnsigned,
    MinimumUnsigned,
    And,
    Or,
    Xor,
    /// Shifts take any count, as in the scalar language.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Compare(Test),
    /// `b` where the mask `a` is set, and `c` elsewhere.
    Blend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Equal,
    Less,
    LessOrEqual,
    SameBits,
    LessSigned,
}

pub trait Lane: Copy {
    /// A constant to be used along with `self`.
    fn constant(self, bits: u32) -> Self;
    /// Operands that the primitive does not take repeat the first.
    fn apply(primitive: Primitive, operands: [Self; 3]) -> Self;
}

/// Arithmetic operators take it for a float, and bit operators for an unsigned integer.
#[derive(Clone, Copy)]
pub struct Word<L>(pub L);

/// A word, or a constant.
pub trait Operand<L>: Copy {
    fn beside(self, other: L) -> L;
}

impl<L: Lane> Operand<L> for Word<L> {
    #[inline(always)]
    fn beside(self, _: L) -> L {
        self.0
    }
}

impl<L: Lane> Operand<L> for f32 {
    #[inline(always)]
    fn beside(self, other: L) -> L {
        other.constant(self.to_bits())
    }
}

impl<L: Lane> Operand<L> for u32 {
    #[inline(always)]
    fn beside(self, other: L) -> L {
        other.constant(self)
    }
}

pub const SIGN: u32 = 1 << 31;

impl<L: Lane> Word<L> {
    #[inline(always)]
    pub fn of(self, other: impl Operand<L>) -> Self {
        Self(other.beside(self.0))
    }

    #[inline(always)]
    pub fn unary(self, primitive: Primitive) -> Self {
        Self(L::apply(primitive, [self.0; 3]))
    }

    #[inline(always)]
    pub fn binary(self, primitive: Primitive, b: impl Operand<L>) -> Self {
        Self(L::apply(primitive, [self.0, b.beside(self.0), self.0]))
    }

    #[inline(always)]
    pub fn ternary(self, primitive: Primitive, b: impl Operand<L>, c: impl Operand<L>) -> Self {
        Self(L::apply(primitive, [self.0, b.beside(self.0), c.beside(self.0)]))
    }

    #[inline(always)]
    pub fn multiply_add(self, factor: impl Operand<L>, term: impl Operand<L>) -> Self {
        self.ternary(Primitive::MultiplyAdd, factor, term)
    }

    #[inline(always)]
    pub fn select(self, holds: impl Operand<L>, fails: impl Operand<L>) -> Self {
        self.ternary(Primitive::Blend, holds, fails)
    }

    #[inline(always)]
    pub fn test(self, test: Test, other: impl Operand<L>) -> Self {
        self.binary(Primitive::Compare(test), other)
    }

    #[inline(always)]
    pub fn equals(self, other: impl Operand<L>) -> Self {
        self.test(Test::Equal, other)
    }

    #[inline(always)]
    pub fn is_below(self, other: impl Operand<L>) -> Self {
        self.test(Test::Less, other)
    }

    #[inline(always)]
    pub fn is_at_most(self, other: impl Operand<L>) -> Self {
        self.test(Test::LessOrEqual, other)
    }

    #[inline(always)]
    pub fn is_at_least(self, other: impl Operand<L>) -> Self {
        self.of(other).is_at_most(self)
    }

    #[inline(always)]
    pub fn is_number(self) -> Self {
        self.equals(self)
    }

    /// `bound` is not zero.
    #[inline(always)]
    pub fn at_most(self, bound: f32) -> Self {
        self.of(bound).binary(Primitive::AtMost, self)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self & !SIGN
    }

    /// For a word whose own sign is clear.
    #[inline(always)]
    pub fn with_sign_of(self, other: Self) -> Self {
        self | (other & SIGN)
    }

    #[inline(always)]
    pub fn add_bits(self, other: impl Operand<L>) -> Self {
        self.binary(Primitive::AddIntegers, other)
    }

    #[inline(always)]
    pub fn subtract_bits(self, other: impl Operand<L>) -> Self {
        self.binary(Primitive::SubtractIntegers, other)
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $primitive:ident),*) => {$(
        impl<L: Lane, R: Operand<L>> $Trait<R> for Word<L> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: R) -> Self {
                self.binary(Primitive::$primitive, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft, Shr shr ShiftRight);

impl<L: Lane> Neg for Word<L> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self ^ SIGN
    }
}

impl<L: Lane> Not for Word<L> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ u32::MAX
    }
}

/// A lane's own bits. `FMA` says whether to fuse multiplies and adds.
#[derive(Clone, Copy)]
pub struct Scalar<const FMA: bool>(f32);

#[inline(always)]
pub fn float<const FMA: bool>(value: f32) -> Word<Scalar<FMA>> {
    Word(Scalar(value))
}

#[inline(always)]
pub fn bits<const FMA: bool>(bits: u32) -> Word<Scalar<FMA>> {
    float(f32::from_bits(bits))
}

impl<const FMA: bool> Word<Scalar<FMA>> {
    #[inline(always)]
    pub fn float(self) -> f32 {
        self.0.0
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0.0.to_bits()
    }
}

#[inline(always)]
pub fn multiply_add<const FMA: bool>(a: f32, b: f32, c: f32) -> f32 {
    if FMA { a.mul_add(b, c) } else { a * b + c }
}

#[inline(always)]
pub fn mask(holds: bool) -> u32 {
    if holds { u32::MAX } else { 0 }
}

impl<const FMA: bool> Lane for Scalar<FMA> {
    #[inline(always)]
    fn constant(self, bits: u32) -> Self {
        Self(f32::from_bits(bits))
    }

    #[inline(always)]
    fn apply(primitive: Primitive, [Self(a), Self(b), Self(c)]: [Self; 3]) -> Self {
        use Primitive::*;
        let (i, j, word) = (a.to_bits(), b.to_bits(), f32::from_bits);
        Self(match primitive {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            Sqrt => a.sqrt(),
            MultiplyAdd => multiply_add::<FMA>(a, b, c),
            MultiplySubtract => multiply_add::<FMA>(a, b, -c),
            SubtractProduct => multiply_add::<FMA>(-a, b, c),
            Maximum => extreme!(f32, a > b, &),
            Minimum => extreme!(f32, a < b, |),
            AtLeast if a > b => a,
            AtMost if a < b => a,
            AtLeast | AtMost => b,
            RoundEven => a.round_ties_even(),
            Floor => a.floor(),
            Ceil => a.ceil(),
            FromInteger => i as i32 as f32,
            ToInteger => word(a as i32 as u32),
            AddIntegers => word(i.wrapping_add(j)),
            SubtractIntegers => word(i.wrapping_sub(j)),
            MultiplyIntegers => word(i.wrapping_mul(j)),
            MaximumSigned => word((i as i32).max(j as i32) as u32),
            MinimumSigned => word((i as i32).min(j as i32) as u32),
            MaximumUnsigned => word(i.max(j)),
            MinimumUnsigned => word(i.min(j)),
            And => word(i & j),
            Or => word(i | j),
            Xor => word(i ^ j),
            ShiftLeft => word(i.unbounded_shl(j)),
            ShiftRight => word(i.unbounded_shr(j)),
            ShiftRightSigned => word((i as i32 >> j.min(31)) as u32),
            Compare(Test::Equal) => word(mask(a == b)),
            Compare(Test::Less) => word(mask(a < b)),
            Compare(Test::LessOrEqual) => word(mask(a <= b)),
            Compare(Test::SameBits) => word(mask(i == j)),
            Compare(Test::LessSigned) => word(mask((i as i32) < j as i32)),
            Blend if (i as i32) < 0 => b,
            Blend => c,
        })
    }
}
