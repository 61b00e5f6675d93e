//! Arithmetic and functions of complex numbers, on their principal branches, in terms of their parts.

use std::ops::{Add, Div, Mul, Neg, Sub};

use gantry_hlo::{BinaryOp, Direction, UnaryOp};

use crate::expand::{Value, special};

#[derive(Clone, Copy)]
pub struct Complex<'b> {
    pub re: Value<'b>,
    pub im: Value<'b>,
}

fn complex<'b>(re: Value<'b>, im: Value<'b>) -> Complex<'b> {
    Complex { re, im }
}

impl Add for Complex<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        complex(self.re + other.re, self.im + other.im)
    }
}

impl Sub for Complex<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        complex(self.re - other.re, self.im - other.im)
    }
}

impl Neg for Complex<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Neg::neg)
    }
}

impl Mul for Complex<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.product(other, Mul::mul)
    }
}

/// Smith's division, which squares nothing and so does not overflow early.
impl Div for Complex<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let is_steep = other.re.abs().lt(other.im.abs());
        let [a, b] = [self, other].map(|z| z.unless(is_steep, z.over_i()));
        let ratio = b.im / b.re;
        let quotient = complex(a.re + a.im * ratio, a.im - a.re * ratio).map(|part| part / (b.re + b.im * ratio));
        let vanishes = other.is_infinite() & self.re.finite() & self.im.finite();
        quotient.map(|part| part.unless(vanishes, 0.0)).unless(other.is_zero(), self.map(|part| part / other.re))
    }
}

/// A product that stays zero where `size` has overflowed.
fn scale<'b>(size: Value<'b>, factor: Value<'b>) -> Value<'b> {
    (size * factor).unless(factor.eq(0.0) & !size.finite(), factor)
}

fn polar<'b>(radius: Value<'b>, angle: Value<'b>) -> Complex<'b> {
    complex(radius * angle.cos(), scale(radius, angle.sin()))
}

impl<'b> Complex<'b> {
    pub fn map(self, function: impl Fn(Value<'b>) -> Value<'b>) -> Self {
        complex(function(self.re), function(self.im))
    }

    /// Extends a bilinear operation on real arrays to complex ones.
    pub fn product(self, other: Self, times: impl Fn(Value<'b>, Value<'b>) -> Value<'b>) -> Self {
        complex(
            times(self.re, other.re) - times(self.im, other.im),
            times(self.re, other.im) + times(self.im, other.re),
        )
    }

    fn unless(self, condition: Value<'b>, chosen: Self) -> Self {
        complex(self.re.unless(condition, chosen.re), self.im.unless(condition, chosen.im))
    }

    fn filled(self, real: f64) -> Self {
        complex(self.re.filled(real), self.re.filled(0.0))
    }

    fn plus(self, real: f64) -> Self {
        complex(self.re + real, self.im)
    }

    fn conj(self) -> Self {
        complex(self.re, -self.im)
    }

    fn times_i(self) -> Self {
        complex(-self.im, self.re)
    }

    fn over_i(self) -> Self {
        complex(self.im, -self.re)
    }

    fn is_zero(self) -> Value<'b> {
        self.re.eq(0.0) & self.im.eq(0.0)
    }

    fn is_infinite(self) -> Value<'b> {
        self.re.abs().eq(f64::INFINITY) | self.im.abs().eq(f64::INFINITY)
    }

    /// The size of the larger part, and the square of the other part in units of it.
    fn proportions(self) -> (Value<'b>, Value<'b>) {
        let sizes = self.map(Value::abs);
        let (larger, smaller) = (sizes.re.max(sizes.im), sizes.re.min(sizes.im));
        let ratio = (smaller / larger).unless(smaller.eq(larger), 1.0);
        (larger.unless(self.is_infinite(), f64::INFINITY), (ratio * ratio).unless(self.is_infinite(), 0.0))
    }

    pub fn abs(self) -> Value<'b> {
        let (larger, square) = self.proportions();
        larger * (1.0 + square).sqrt()
    }

    fn angle(self) -> Value<'b> {
        self.im.atan2(self.re)
    }

    fn exp(self) -> Self {
        polar(self.re.exp(), self.im)
    }

    fn log(self) -> Self {
        let (larger, square) = self.proportions();
        complex(larger.log() + square.log1p() * 0.5, self.angle())
    }

    fn log1p(self) -> Self {
        let (far, near) = (self.plus(1.0).log(), (self.re * (self.re + 2.0) + self.im * self.im).log1p() * 0.5);
        complex(far.re.unless(self.abs().lt(0.5), near), far.im)
    }

    fn sqrt(self) -> Self {
        let larger = (self.re.abs() * 0.5 + self.abs() * 0.5).sqrt();
        let smaller = (self.im.abs() / (larger * 2.0)).unless(larger.eq(0.0), 0.0);
        let smaller = smaller.unless(self.im.abs().eq(f64::INFINITY), f64::INFINITY);
        let root = complex(smaller, larger).unless(self.re.ge(0.0), complex(larger, smaller));
        complex(root.re, root.im.with_sign_of(self.im))
    }

    /// The functions that have a complex result.
    pub fn unary(self, op: UnaryOp) -> Option<Self> {
        let Self { re: x, im: y } = self;
        let (sinh, cosh) = (|| special::unary(UnaryOp::Sinh, x), || special::unary(UnaryOp::Cosh, x));
        let asinh = |value| special::unary(UnaryOp::Asinh, value);
        Some(match op {
            UnaryOp::Negate => -self,
            UnaryOp::Sign => self.map(|part| part / self.abs()).unless(self.is_zero(), self),
            // XLA's square root ignores the sign of a zero, unlike its other functions.
            UnaryOp::Sqrt => complex(x, y.unless(y.eq(0.0), 0.0)).sqrt(),
            UnaryOp::Rsqrt => self.filled(1.0) / self.sqrt(),
            UnaryOp::Cbrt => polar(self.abs().unary(UnaryOp::Cbrt), self.angle() / 3.0),
            UnaryOp::Exp => self.exp(),
            UnaryOp::Expm1 => {
                let half_sine = (y * 0.5).sin();
                complex(x.expm1() * y.cos() - half_sine * half_sine * 2.0, self.exp().im)
            }
            UnaryOp::Log => self.log(),
            UnaryOp::Log1p => self.log1p(),
            UnaryOp::Logistic => self.filled(1.0) / (-self).exp().plus(1.0),
            UnaryOp::Sinh => complex(scale(sinh(), y.cos()), scale(cosh(), y.sin())),
            UnaryOp::Cosh => complex(scale(cosh(), y.cos()), scale(sinh(), y.sin())),
            UnaryOp::Tanh => {
                let (sinh, cosine) = (sinh(), y.cos());
                let divisor = sinh * sinh + cosine * cosine;
                let re = (sinh * cosh() / divisor).unless(x.abs().gt(20.0), x.unary(UnaryOp::Sign));
                complex(re, y.sin() * cosine / divisor)
            }
            UnaryOp::Sin => self.times_i().unary(UnaryOp::Sinh)?.over_i(),
            UnaryOp::Cos => self.times_i().unary(UnaryOp::Cosh)?,
            UnaryOp::Tan => self.times_i().unary(UnaryOp::Tanh)?.over_i(),
            // Kahan's formulas, which keep the side of each branch cut.
            UnaryOp::Asin => {
                let (s, t) = ((-self).plus(1.0).sqrt(), self.plus(1.0).sqrt());
                complex(x.atan2((s * t).re), asinh((s.conj() * t).im))
            }
            UnaryOp::Acos => {
                let (s, t) = ((-self).plus(1.0).sqrt(), self.plus(1.0).sqrt());
                complex(s.re.atan2(t.re) * 2.0, asinh((t.conj() * s).im))
            }
            UnaryOp::Acosh => {
                let (s, t) = (self.plus(-1.0).sqrt(), self.plus(1.0).sqrt());
                complex(asinh((s.conj() * t).re), s.im.atan2(t.re) * 2.0)
            }
            UnaryOp::Asinh => self.times_i().unary(UnaryOp::Asin)?.over_i(),
            UnaryOp::Atanh => (self.log1p() - (-self).log1p()).map(|part| part * 0.5),
            UnaryOp::Atan => self.times_i().unary(UnaryOp::Atanh)?.over_i(),
            _ => return None,
        })
    }

    pub fn binary(self, op: BinaryOp, other: Self) -> Option<Self> {
        Some(match op {
            BinaryOp::Add => self + other,
            BinaryOp::Subtract => self - other,
            BinaryOp::Multiply => self * other,
            BinaryOp::Divide => self / other,
            BinaryOp::Maximum => other.unless(self.compare(Direction::Ge, other), self),
            BinaryOp::Minimum => other.unless(self.compare(Direction::Le, other), self),
            BinaryOp::Power => {
                let power = (other * self.log()).exp().unless(self.is_zero() & other.re.gt(0.0), self.filled(0.0));
                power.unless(other.is_zero(), self.filled(1.0))
            }
            BinaryOp::Atan2 => ((other + self.times_i()) / (self * self + other * other).sqrt()).log().over_i(),
            _ => return None,
        })
    }

    /// By the real part first.
    pub fn compare(self, direction: Direction, other: Self) -> Value<'b> {
        self.re.compare(direction, other.re).unless(self.re.eq(other.re), self.im.compare(direction, other.im))
    }
}
