//! The scalar language's operations on four-byte values, as primitives.

use gantry_hlo::{Direction, ElementType};
use gantry_plan::kernel::{Binary, Type, Unary};

use super::program::Symbol;
use crate::simd::lanewise::Function;
use crate::simd::word::{Primitive, SIGN, Test, Word};
use crate::simd::{math, narrow};

type Value<'a> = Word<Symbol<'a>>;

/// `None` if the function is left to a precompiled routine. A narrow element is a word's low bits.
pub fn spell<'a>(function: Function, [a, b, c]: [Value<'a>; 3]) -> Option<Value<'a>> {
    use ElementType as E;
    use Type::{Bool, F32, I32, U32};
    let signed = |spare: u32| (a << spare).binary(Primitive::ShiftRightSigned, spare);
    Some(match function {
        Function::Unary(Unary::Convert, I32, F32) => a.unary(Primitive::FromInteger),
        Function::Unary(Unary::Convert, U32, F32) => {
            let [high, low] = [a >> 16, a & 0xffff].map(|half| half.unary(Primitive::FromInteger));
            high.multiply_add(65536.0, low)
        }
        Function::Unary(Unary::Convert, F32, I32) => {
            let saturated = a.is_at_least(2_147_483_648.0).select(!SIGN, a.unary(Primitive::ToInteger));
            a.is_number().select(a.is_at_most(-2_147_483_648.0).select(SIGN, saturated), 0)
        }
        Function::Unary(op, F32, _) => return unary_float(op, a),
        Function::Unary(Unary::Abs, I32, _) => a.binary(Primitive::MaximumSigned, a.of(0).subtract_bits(a)),
        Function::Unary(Unary::Negate, I32 | U32, _) => a.of(0).subtract_bits(a),
        Function::Unary(Unary::Not, Bool | I32 | U32, _) => !a,
        Function::Unary(Unary::FromF16Bits, ..) | Function::Widen(E::F16) => narrow::from_f16(a),
        Function::Binary(op, F32) => return binary_float(op, a, b),
        Function::Binary(op, ty @ (Bool | I32 | U32)) => return binary_integer(op, ty == I32, a, b),
        Function::Compare(direction, ty @ (F32 | I32 | U32)) => compare(direction, ty, a, b),
        Function::Select(4) => a.select(b, c),
        Function::Copy(4) | Function::Widen(E::U8 | E::U16) | Function::Narrow(E::S8 | E::U8 | E::S16 | E::U16) => a,
        Function::MultiplyAdd(I32) => a.binary(Primitive::MultiplyIntegers, b).add_bits(c),
        Function::MultiplyHigh => {
            let times = |x: Value<'a>, y: Value<'a>| x.binary(Primitive::MultiplyIntegers, y);
            let middle = times(a >> 16, b & 0xffff).add_bits(times(a & 0xffff, b & 0xffff) >> 16);
            let carried = times(a & 0xffff, b >> 16).add_bits(middle & 0xffff);
            times(a >> 16, b >> 16).add_bits(middle >> 16).add_bits(carried >> 16)
        }
        Function::MultiplyAdd(F32) => a.multiply_add(b, c),
        Function::MultiplySubtract(F32) => a.ternary(Primitive::MultiplySubtract, b, c),
        Function::SubtractProduct(F32) => a.ternary(Primitive::SubtractProduct, b, c),
        Function::Widen(E::Pred) => a.of(0).test(Test::LessSigned, a),
        Function::Widen(E::S8) => signed(24),
        Function::Widen(E::S16) => signed(16),
        Function::Widen(E::BF16) => narrow::from_bf16(a),
        Function::Narrow(E::Pred) => a & 1,
        Function::Narrow(E::F16) => narrow::to_f16(a),
        Function::Narrow(E::BF16) => narrow::to_bf16(a),
        _ => return None,
    })
}

fn unary_float(op: Unary, a: Value<'_>) -> Option<Value<'_>> {
    Some(match op {
        Unary::Abs => a.abs(),
        Unary::Negate => -a,
        Unary::Floor => a.unary(Primitive::Floor),
        Unary::Ceil => a.unary(Primitive::Ceil),
        Unary::RoundEven => a.unary(Primitive::RoundEven),
        Unary::Sqrt => a.unary(Primitive::Sqrt),
        Unary::Rsqrt => a.of(1.0) / a.unary(Primitive::Sqrt),
        Unary::Exp => math::exp(a),
        Unary::Expm1 => math::expm1(a),
        Unary::Log => math::log(a),
        Unary::Log1p => math::log1p(a),
        Unary::Logistic => math::logistic(a),
        Unary::Tanh => math::tanh(a),
        Unary::Erf => math::erf(a),
        Unary::IsNan => !a.is_number(),
        Unary::RoundToF16 => narrow::from_f16(narrow::to_f16(a)),
        Unary::RoundToBf16 => narrow::round_to_bf16(a),
        Unary::ToF16Bits => narrow::to_f16(a),
        _ => return None,
    })
}

fn binary_float<'a>(op: Binary, a: Value<'a>, b: Value<'a>) -> Option<Value<'a>> {
    let (fixed, other) = if a.0.bits().is_some() { (a, b) } else { (b, a) };
    let bound = fixed.0.bits().map(f32::from_bits);
    let is_plain = bound.is_some_and(|bound| bound.abs() > 0.0);
    Some(match op {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Maximum if is_plain => fixed.binary(Primitive::AtLeast, other),
        Binary::Minimum if is_plain => fixed.binary(Primitive::AtMost, other),
        Binary::Maximum if fixed.0.bits() == Some(0) => other.is_at_most(fixed).select(fixed, other),
        Binary::Maximum => a.binary(Primitive::Maximum, b),
        Binary::Minimum => a.binary(Primitive::Minimum, b),
        _ => return None,
    })
}

fn binary_integer<'a>(op: Binary, is_signed: bool, a: Value<'a>, b: Value<'a>) -> Option<Value<'a>> {
    let primitive = match op {
        Binary::Add => Primitive::AddIntegers,
        Binary::Subtract => Primitive::SubtractIntegers,
        Binary::Multiply => Primitive::MultiplyIntegers,
        Binary::Maximum if is_signed => Primitive::MaximumSigned,
        Binary::Minimum if is_signed => Primitive::MinimumSigned,
        Binary::Maximum => Primitive::MaximumUnsigned,
        Binary::Minimum => Primitive::MinimumUnsigned,
        Binary::And => Primitive::And,
        Binary::Or => Primitive::Or,
        Binary::Xor => Primitive::Xor,
        Binary::ShiftLeft => Primitive::ShiftLeft,
        Binary::ShiftRightLogical => Primitive::ShiftRight,
        Binary::ShiftRightArithmetic => Primitive::ShiftRightSigned,
        Binary::Divide | Binary::Remainder | Binary::Power | Binary::Atan2 => return None,
    };
    Some(a.binary(primitive, b))
}

fn compare<'a>(direction: Direction, ty: Type, a: Value<'a>, b: Value<'a>) -> Value<'a> {
    let less = |a: Value<'a>, b: Value<'a>| match ty {
        Type::F32 => a.is_below(b),
        Type::I32 => a.test(Test::LessSigned, b),
        _ => (a ^ SIGN).test(Test::LessSigned, b ^ SIGN),
    };
    let same = if ty == Type::F32 { Test::Equal } else { Test::SameBits };
    match direction {
        Direction::Eq => a.test(same, b),
        Direction::Ne => !a.test(same, b),
        Direction::Lt => less(a, b),
        Direction::Le if ty == Type::F32 => a.is_at_most(b),
        Direction::Le => !less(b, a),
        Direction::Gt => compare(Direction::Lt, ty, b, a),
        Direction::Ge => compare(Direction::Le, ty, b, a),
    }
}
