//! The scalar language on constants, as bits. `None` leaves an operation for the device.

use std::cmp::Ordering;

use gantry_hlo::{Direction, ElementType};

use crate::kernel::{Binary, Type, Unary};

pub fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F64 { value.to_bits() } else { (value as f32).to_bits().into() }
}

pub fn float_value(ty: Type, bits: u64) -> f64 {
    if ty == Type::F64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
}

fn integer_value(ty: Type, bits: u64) -> i128 {
    match ty {
        Type::I32 => (bits as i32).into(),
        Type::I64 => (bits as i64).into(),
        _ => bits.into(),
    }
}

/// An element of memory as a load would widen it.
pub fn widened(element: ElementType, bytes: &[u8]) -> u64 {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match element {
        ElementType::F32 | ElementType::F64 => bits,
        // Shifted, since a conversion would lose a NaN's payload.
        ElementType::BF16 => bits << 16,
        ElementType::Pred => (bits != 0).into(),
        _ if element.is_float() => float_bits(Type::F32, element.decode_float(bits)),
        _ if element.is_signed() => ((bits << (64 - element.bits())) as i64 >> (64 - element.bits())) as u64,
        _ => bits,
    }
}

/// The `y` for which `x op y` is `x`, for every `x`.
pub fn right_identity(op: Binary, ty: Type) -> Option<u64> {
    let ones = match ty {
        Type::Bool => 1,
        _ => u64::MAX >> (64 - 8 * ty.bytes()),
    };
    if ty.is_float() {
        let value = match op {
            Binary::Add => -0.0,
            Binary::Subtract => 0.0,
            Binary::Multiply | Binary::Divide => 1.0,
            Binary::Maximum => f64::NEG_INFINITY,
            Binary::Minimum => f64::INFINITY,
            _ => return None,
        };
        return Some(float_bits(ty, value));
    }
    Some(match op {
        Binary::Multiply | Binary::Divide => 1,
        Binary::And => ones,
        Binary::Maximum if ty.is_signed() => ones / 2 + 1,
        Binary::Minimum if ty.is_signed() => ones / 2,
        Binary::Minimum => ones,
        Binary::Remainder | Binary::Power | Binary::Atan2 => return None,
        _ => 0,
    })
}

/// The reciprocal of a power of two, by which multiplying is the same as dividing.
pub fn exact_reciprocal(ty: Type, bits: u64) -> Option<u64> {
    let value = float_value(ty, bits);
    let is_power_of_two = value.to_bits() << 12 == 0;
    (is_power_of_two && (1e-30..1e30).contains(&value.abs())).then(|| float_bits(ty, 1.0 / value))
}

pub fn unary(op: Unary, from: Type, to: Type, bits: u64) -> Option<u64> {
    if op == Unary::Bitcast {
        return Some(bits);
    }
    if from.is_float() {
        let x = float_value(from, bits);
        let value = match op {
            Unary::IsNan => return Some(x.is_nan().into()),
            _ if x.is_nan() => return None,
            Unary::Negate => -x,
            Unary::Abs => x.abs(),
            Unary::Sqrt if x >= 0.0 => libm::sqrt(x),
            Unary::Convert if to.is_float() => x,
            Unary::RoundToF16 => ElementType::F16.decode_float(ElementType::F16.encode_float(x)),
            Unary::RoundToBf16 => ElementType::BF16.decode_float(ElementType::BF16.encode_float(x)),
            _ => return None,
        };
        return Some(float_bits(to, value));
    }
    let x = integer_value(from, bits);
    Some(match op {
        Unary::Convert if to == Type::F32 => (x as f32).to_bits().into(),
        Unary::Convert if to == Type::F64 => (x as f64).to_bits(),
        Unary::Convert => x as u64,
        Unary::Not if from == Type::Bool => bits ^ 1,
        Unary::Not => !bits,
        Unary::Negate => bits.wrapping_neg(),
        _ => return None,
    })
}

pub fn binary(op: Binary, ty: Type, a: u64, b: u64) -> Option<u64> {
    if ty.is_float() {
        // Rounding through f64 is exact for these four.
        let (x, y) = (float_value(ty, a), float_value(ty, b));
        let value = match op {
            Binary::Add => x + y,
            Binary::Subtract => x - y,
            Binary::Multiply => x * y,
            Binary::Divide => x / y,
            _ => return None,
        };
        // A NaN's sign differs between machines, and plans must not.
        return (!value.is_nan()).then(|| float_bits(ty, value));
    }
    let (x, y, width) = (integer_value(ty, a), integer_value(ty, b), 8 * ty.bytes());
    let value = match op {
        Binary::Add => x + y,
        Binary::Subtract => x - y,
        Binary::Multiply => x.wrapping_mul(y),
        Binary::Divide => x.checked_div(y)?,
        Binary::Remainder => x.checked_rem(y)?,
        Binary::Maximum => x.max(y),
        Binary::Minimum => x.min(y),
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::ShiftLeft if b < width => (a << b).into(),
        Binary::ShiftRightLogical if b < width => (a >> b).into(),
        Binary::ShiftRightArithmetic if b < width && ty.is_signed() => x >> b,
        _ => return None,
    };
    Some(value as u64)
}

pub fn compare(direction: Direction, ty: Type, a: u64, b: u64) -> bool {
    let order = if ty.is_float() {
        float_value(ty, a).partial_cmp(&float_value(ty, b))
    } else {
        Some(integer_value(ty, a).cmp(&integer_value(ty, b)))
    };
    match direction {
        Direction::Eq => order.is_some_and(Ordering::is_eq),
        Direction::Ne => order.is_none_or(Ordering::is_ne),
        Direction::Lt => order.is_some_and(Ordering::is_lt),
        Direction::Le => order.is_some_and(Ordering::is_le),
        Direction::Gt => order.is_some_and(Ordering::is_gt),
        Direction::Ge => order.is_some_and(Ordering::is_ge),
    }
}
