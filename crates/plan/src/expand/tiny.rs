//! Holds 8-bit and narrower floats, and integers narrower than a byte, as their bits in a `u8`.
//!
//! Moving them needs no more than that. Arithmetic decodes its operands and encodes its result.

use gantry_hlo::ElementType::{self, F32, F64, S8, S32, S64, U8, U32};
use gantry_hlo::{ArrayShape, BinaryOp, Op, Shape, Specials, UnaryOp};

use super::Value;
use super::builder::{Site, map_arrays};
use super::value::unsigned;

fn retyped(shape: &Shape, element: fn(ElementType) -> ElementType) -> Shape {
    map_arrays(shape, &|array| match array.element.is_tiny() {
        true => ArrayShape { element: element(array.element), ..array.clone() }.into(),
        false => array.clone().into(),
    })
}

/// The type that arithmetic happens in.
fn wide(element: ElementType) -> ElementType {
    match element {
        _ if element.is_float() => F32,
        _ if element.is_signed() => S8,
        _ => U8,
    }
}

pub fn widen<'b>(site: &Site<'b, '_>) -> Option<Value<'b>> {
    if !site.involves(ElementType::is_tiny) {
        return None;
    }
    let (builder, shape, operands) = (site.builder, &site.instruction.shape, &site.operands);
    let decoded =
        |place: usize| site.operand_element(place).map_or(operands[place], |from| decode(operands[place], from));
    // Moves bits, and decodes only the operands that are indices.
    let moved = |indices: std::ops::Range<usize>| {
        let operands =
            (0..operands.len()).map(|place| if indices.contains(&place) { decoded(place) } else { operands[place] });
        site.copy(retyped(shape, |_| U8), &operands.collect::<Vec<_>>())
    };
    let element = shape.leaves().first()?.element;
    Some(match site.op {
        Op::Constant(Some(ref literals)) => {
            let bytes = |literal: &gantry_hlo::Literal| match literal.shape().element.is_tiny() {
                true => literal.reinterpret(U8, literal.shape().dims.clone()),
                false => Some(literal.clone()),
            };
            builder.emit(retyped(shape, |_| U8), Op::Constant(literals.iter().map(bytes).collect()), &[])
        }
        Op::BitcastConvert => bitcast(operands[0], site.operand_element(0)?, shape.as_array()?),
        Op::Convert => convert(decoded(0), element),
        Op::Unary(UnaryOp::Popcnt) => operands[0].unary(UnaryOp::Popcnt),
        Op::Unary(op @ UnaryOp::CountLeadingZeros) => operands[0].unary(op) - f64::from(8 - element.bits()),
        Op::Binary(op @ BinaryOp::ShiftRightLogical) => operands[0].binary(op, operands[1]),
        Op::Binary(op @ BinaryOp::ShiftRightArithmetic) => {
            let spare = f64::from(8 - element.bits());
            (operands[0] << spare).binary(op, operands[1]) >> spare
        }
        Op::Select | Op::Copy => moved(0..0),
        Op::DynamicSlice | Op::Gather { .. } => moved(1..usize::MAX),
        Op::DynamicUpdateSlice => moved(2..usize::MAX),
        Op::Scatter { .. } => moved(operands.len() / 2..operands.len() / 2 + 1),
        ref op
            if op.is_elementwise()
                || matches!(op, Op::Iota { .. } | Op::Dot(_) | Op::Convolution(_) | Op::TopK { .. }) =>
        {
            let results = site.copy(retyped(shape, wide), &(0..operands.len()).map(decoded).collect::<Vec<_>>());
            let mut results = results.members().into_iter();
            builder
                .assemble(shape, &mut |array| encode(results.next().expect("one result for each array"), array.element))
        }
        _ => moved(0..0),
    })
}

fn convert(value: Value, to: ElementType) -> Value {
    match to {
        _ if !to.is_tiny() => value.convert(to),
        _ if to.is_float() => encode(if value.element() == F64 { value } else { value.convert(F32) }, to),
        _ if value.element().is_float() => {
            let (least, greatest) = to.integer_range();
            encode(value.convert(S32).max(least as f64).min(greatest as f64), to)
        }
        _ => encode(value, to),
    }
}

/// Elements narrower than a byte are packed, the first in the lowest bits.
fn bitcast<'b>(bits: Value<'b>, from: ElementType, to: &ArrayShape) -> Value<'b> {
    let (narrow, broad) = (from.bits().min(to.element.bits()), from.bits().max(to.element.bits()));
    let stored = if to.element.is_tiny() { U8 } else { to.element };
    if narrow >= 8 || narrow == broad {
        return bits.bitcast(stored);
    }
    let word = unsigned(broad.max(8));
    let shifts = |dims: &[u64]| bits.builder.iota(word, dims, dims.len() - 1) * f64::from(narrow);
    if from.bits() == broad {
        encode(bits.bitcast(word) >> shifts(&to.dims), unsigned(narrow))
    } else {
        (bits.convert(word) << shifts(&bits.dims())).sum(&[to.rank()]).reshape(&to.dims).bitcast(stored)
    }
}

fn decode(bits: Value, element: ElementType) -> Value {
    if element.is_tiny() && element.is_signed() {
        let sign = (element.mask() / 2 + 1) as f64;
        return ((bits ^ sign) - sign).convert(S8);
    }
    if !element.is_tiny() || element.is_unsigned() {
        return bits;
    }
    let (format, bits) = (element.float_format(), bits.convert(U32));
    let sign = f64::from(1 << (format.exponent_bits + format.mantissa_bits));
    let magnitude = bits & (sign - 1.0);
    let normal = (magnitude << f64::from(23 - format.mantissa_bits)) + f64::from((127 - format.bias) << 23);
    let (largest, smallest_normal) = (format.largest_bits() as f64, f64::from(1 << format.mantissa_bits));
    if format.specials == Specials::ExponentOnly {
        return normal.max(f64::from(1 << 22)).bitcast(F32).unless(bits.gt(largest), f64::NAN);
    }
    let subnormal = magnitude.convert(F32) * element.decode_float(1);
    let mut size = normal.bitcast(F32).unless(magnitude.lt(smallest_normal), subnormal);
    size = match format.specials {
        Specials::Ieee => {
            size.unless(magnitude.gt(largest), f64::NAN).unless(magnitude.eq(largest + 1.0), f64::INFINITY)
        }
        Specials::NegativeZeroIsNan => size.unless(bits.eq(sign), f64::NAN),
        _ => size.unless(magnitude.gt(largest), f64::NAN),
    };
    (size.bitcast(U32) | ((bits & sign) << f64::from(32 - element.bits()))).bitcast(F32)
}

/// Integers wrap. Floats, given as `f32` or `f64`, round to even.
fn encode(value: Value, element: ElementType) -> Value {
    if !element.is_tiny() {
        return value;
    }
    if element.is_integer() {
        return value.convert(U8) & element.mask() as f64;
    }
    let (format, nan) = (element.float_format(), element.encode_float(f64::NAN) as f64);
    if format.specials == Specials::ExponentOnly {
        let bits = value.convert(F32).bitcast(U32);
        let exponent = ((bits + f64::from(1 << 22)) >> 23.0).unless(bits.lt(f64::from(3 << 21)), 0.0);
        return exponent.unless(bits.eq(0.0) | bits.ge(f64::from(0xff << 23)), nan).convert(U8);
    }
    // Counts in steps of the last place. The leading one of that count carries into the exponent field.
    let (source, size) = (value.element().float_format(), value.abs().min(1e6));
    let (word, shift) = (if value.element() == F64 { S64 } else { S32 }, f64::from(source.mantissa_bits));
    let exponent = ((size.bitcast(word) >> shift) - f64::from(source.bias)).max(f64::from(1 - format.bias));
    let per_step =
        ((f64::from(source.bias + format.mantissa_bits as i32) - exponent) << shift).bitcast(value.element());
    let field = (exponent.convert(S32) + f64::from(format.bias - 1)) << f64::from(format.mantissa_bits);
    let magnitude = field + (size * per_step).round().convert(S32);

    let (largest, is_nan) = (format.largest_bits() as f64, value.ne(value));
    let sign = value.sign_bit().convert(S32) << f64::from(element.bits() - 1);
    match format.specials {
        Specials::None => (sign | magnitude.min(largest)).unless(is_nan, nan),
        Specials::NegativeZeroIsNan => {
            (sign | magnitude).unless(magnitude.eq(0.0), 0.0).unless(is_nan | magnitude.gt(largest), nan)
        }
        _ => sign | magnitude.min(largest + 1.0).unless(is_nan, nan),
    }
    .convert(U8)
}
