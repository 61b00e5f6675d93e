//! What elementwise operations do to one element.

use std::cmp::Ordering;

use gantry_hlo::{BinaryOp, Direction, ElementType, Op, UnaryOp};

use crate::array::{Bits, decode, encode};
use crate::{complex, special};

/// Applies an elementwise operation whose first operand is of type `from`, and whose result is of type `to`.
#[inline]
pub fn apply(op: &Op, from: ElementType, to: ElementType, [a, b, c]: [Bits; 3]) -> Bits {
    match *op {
        Op::Unary(op) => unary(op, from, to, a),
        Op::Binary(op) => binary(op, from, a, b),
        Op::Compare { direction, total_order } => holds(direction, order(from, total_order, a, b)).into(),
        Op::Select => [c, b][usize::from(a != 0)],
        Op::Clamp => binary(BinaryOp::Minimum, to, binary(BinaryOp::Maximum, to, a, b), c),
        Op::Convert => convert(from, to, a),
        Op::ReducePrecision { exponent_bits, mantissa_bits } => {
            reduce_precision(from, exponent_bits, mantissa_bits, a as u64).into()
        }
        _ => a,
    }
}

fn unary(op: UnaryOp, from: ElementType, to: ElementType, a: Bits) -> Bits {
    if from.is_float() {
        to.encode(float_unary(op, from.decode_float(a as u64))).into()
    } else if from.is_complex() {
        encode(to, complex::unary(op, decode(from, a)))
    } else {
        wrap(to, integer_unary(op, from, a as u64 & from.mask()))
    }
}

fn binary(op: BinaryOp, element: ElementType, a: Bits, b: Bits) -> Bits {
    match op {
        _ if element.is_complex() => encode(element, complex::binary(op, decode(element, a), decode(element, b))),
        _ if !element.is_float() => wrap(element, integer_binary(op, element, a as u64, b as u64)),
        BinaryOp::Complex => a | b << element.bits(),
        BinaryOp::NextAfter => next_after(element, a as u64, b as u64).into(),
        _ => {
            let value = float_binary(op, element.decode_float(a as u64), element.decode_float(b as u64));
            element.encode_float(value).into()
        }
    }
}

/// Integers keep their low bits, and a `pred` is whether the value is not zero.
pub fn wrap(element: ElementType, value: i128) -> Bits {
    if element == ElementType::Pred { (value != 0).into() } else { (value as u64 & element.mask()).into() }
}

fn integer_unary(op: UnaryOp, element: ElementType, bits: u64) -> i128 {
    let x = element.decode_integer(bits);
    match op {
        UnaryOp::Abs => x.abs(),
        UnaryOp::Negate => -x,
        UnaryOp::Sign => x.signum(),
        UnaryOp::Not if element == ElementType::Pred => (x == 0).into(),
        UnaryOp::Not => !x,
        UnaryOp::Popcnt => bits.count_ones().into(),
        UnaryOp::CountLeadingZeros => (bits.leading_zeros() - (64 - element.bits())).into(),
        UnaryOp::IsFinite => 1,
        UnaryOp::Imag => 0,
        _ => x,
    }
}

fn integer_binary(op: BinaryOp, element: ElementType, a: u64, b: u64) -> i128 {
    let (x, y) = (element.decode_integer(a), element.decode_integer(b));
    let width = element.bits();
    let shift = (b & element.mask()).min(width.into());
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Subtract => x - y,
        BinaryOp::Multiply => x.wrapping_mul(y),
        BinaryOp::Divide => x.checked_div(y).unwrap_or(-1),
        BinaryOp::Remainder => x.checked_rem(y).unwrap_or(x),
        BinaryOp::Maximum => x.max(y),
        BinaryOp::Minimum => x.min(y),
        BinaryOp::Power if y < 0 && x.abs() != 1 => 0,
        BinaryOp::Power => (0..64).rev().fold(1_i128, |power, place| {
            power.wrapping_mul(power).wrapping_mul(if y.abs() >> place & 1 == 1 { x } else { 1 })
        }),
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::ShiftLeft => x << shift,
        BinaryOp::ShiftRightLogical => i128::from(a & element.mask()) >> shift,
        // The top bit counts as a sign even in an unsigned type.
        BinaryOp::ShiftRightArithmetic => (x << (128 - width)) >> (128 - width) >> shift,
        _ => unreachable!("the verifier refuses {op} on integers"),
    }
}

fn float_unary(op: UnaryOp, x: f64) -> f64 {
    match op {
        UnaryOp::Abs => x.abs(),
        UnaryOp::Negate => -x,
        UnaryOp::Sign if x == 0.0 => x,
        UnaryOp::Sign => x.signum(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::RoundNearestAfz => x.round(),
        UnaryOp::RoundNearestEven => x.round_ties_even(),
        UnaryOp::IsFinite => x.is_finite().into(),
        UnaryOp::Real => x,
        UnaryOp::Imag => 0.0,
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Rsqrt => 1.0 / x.sqrt(),
        UnaryOp::Cbrt => libm::cbrt(x),
        UnaryOp::Exp => libm::exp(x),
        UnaryOp::Expm1 => libm::expm1(x),
        UnaryOp::Log => libm::log(x),
        UnaryOp::Log1p => libm::log1p(x),
        UnaryOp::Logistic => 1.0 / (1.0 + libm::exp(-x)),
        UnaryOp::Tanh => libm::tanh(x),
        UnaryOp::Erf => libm::erf(x),
        UnaryOp::Sin => libm::sin(x),
        UnaryOp::Cos => libm::cos(x),
        UnaryOp::Tan => libm::tan(x),
        UnaryOp::Asin => libm::asin(x),
        UnaryOp::Acos => libm::acos(x),
        UnaryOp::Atan => libm::atan(x),
        UnaryOp::Sinh => libm::sinh(x),
        UnaryOp::Cosh => libm::cosh(x),
        UnaryOp::Asinh => libm::asinh(x),
        UnaryOp::Acosh if x < 1.0 => f64::NAN,
        UnaryOp::Acosh => libm::acosh(x),
        UnaryOp::Atanh => libm::atanh(x),
        UnaryOp::Erfc => libm::erfc(x),
        UnaryOp::ErfInv => special::erf_inv(x),
        UnaryOp::Lgamma => libm::lgamma(x),
        UnaryOp::Digamma => special::digamma(x),
        UnaryOp::BesselI1e => special::bessel_i1e(x),
        UnaryOp::Not | UnaryOp::Popcnt | UnaryOp::CountLeadingZeros => {
            unreachable!("the verifier refuses {op} on floats")
        }
    }
}

fn float_binary(op: BinaryOp, x: f64, y: f64) -> f64 {
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Subtract => x - y,
        BinaryOp::Multiply => x * y,
        BinaryOp::Divide => x / y,
        BinaryOp::Remainder => x % y,
        BinaryOp::Maximum | BinaryOp::Minimum if x.is_nan() || y.is_nan() => f64::NAN,
        BinaryOp::Maximum => std::cmp::max_by(x, y, f64::total_cmp),
        BinaryOp::Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        BinaryOp::Power => libm::pow(x, y),
        BinaryOp::Atan2 => libm::atan2(x, y),
        BinaryOp::Zeta => special::zeta(x, y),
        BinaryOp::Polygamma => special::polygamma(x, y),
        _ => unreachable!("the verifier refuses {op} on floats"),
    }
}

fn next_after(element: ElementType, from: u64, toward: u64) -> u64 {
    let (x, y) = (element.decode_float(from), element.decode_float(toward));
    match x.partial_cmp(&y) {
        None => element.encode_float(f64::NAN),
        Some(Ordering::Equal) => toward,
        Some(_) if x == 0.0 => u64::from(y < 0.0) << (element.bits() - 1) | 1,
        Some(order) if order.is_lt() == (x > 0.0) => (from + 1) & element.mask(),
        Some(_) => from.wrapping_sub(1) & element.mask(),
    }
}

/// `None` where a NaN leaves the two unordered. Complex numbers go by their real part first.
pub fn order(element: ElementType, total_order: bool, a: Bits, b: Bits) -> Option<Ordering> {
    if element.is_complex() {
        let (x, y) = (decode(element, a), decode(element, b));
        (x.re, x.im).partial_cmp(&(y.re, y.im))
    } else if element.is_float() {
        let (x, y) = (element.decode_float(a as u64), element.decode_float(b as u64));
        if total_order { Some(x.total_cmp(&y)) } else { x.partial_cmp(&y) }
    } else {
        Some(element.decode_integer(a as u64).cmp(&element.decode_integer(b as u64)))
    }
}

fn holds(direction: Direction, order: Option<Ordering>) -> bool {
    order.map_or(
        direction == Direction::Ne,
        match direction {
            Direction::Eq => Ordering::is_eq,
            Direction::Ne => Ordering::is_ne,
            Direction::Lt => Ordering::is_lt,
            Direction::Le => Ordering::is_le,
            Direction::Gt => Ordering::is_gt,
            Direction::Ge => Ordering::is_ge,
        },
    )
}

pub fn convert(from: ElementType, to: ElementType, a: Bits) -> Bits {
    if from == to {
        return a;
    }
    if from.real().is_float() {
        return encode(to, decode(from, a));
    }
    let value = from.decode_integer(a as u64);
    match to.real() {
        ElementType::F64 => encode(to, (value as f64).into()),
        // As in XLA, integers reach the narrower floats by way of f32.
        float if float.is_float() => encode(to, f64::from(value as f32).into()),
        _ => wrap(to, value),
    }
}

/// Rounds the mantissa to even, and then sends what the exponent cannot hold to infinity or zero.
fn reduce_precision(element: ElementType, exponent_bits: u32, mantissa_bits: u32, mut bits: u64) -> u64 {
    let format = element.float_format();
    if element.decode_float(bits).is_nan() {
        return bits;
    }
    if let dropped @ 1.. = format.mantissa_bits.saturating_sub(mantissa_bits) {
        bits = (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped << dropped;
    }
    if exponent_bits >= format.exponent_bits {
        return bits & element.mask();
    }
    let (value, bias) = (element.decode_float(bits), (1 << exponent_bits.saturating_sub(1)) - 1);
    let magnitude = match value.abs() {
        large if large >= libm::ldexp(1.0, bias + 1) => f64::INFINITY,
        small if small < libm::ldexp(1.0, 1 - bias) => 0.0,
        other => other,
    };
    element.encode_float(magnitude.copysign(value))
}
