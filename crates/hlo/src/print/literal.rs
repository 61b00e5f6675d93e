//! Constants, with the fewest digits that read back to the same bits.

use std::fmt::{Formatter, Result};

use crate::{ElementType, Literal, Shape};

pub(super) fn constant(f: &mut Formatter<'_>, shape: &Shape, literals: &mut std::slice::Iter<'_, Literal>) -> Result {
    let Shape::Tuple(parts) = shape else { return literals.next().map_or(Ok(()), |literal| array(f, literal)) };
    f.write_str("(")?;
    for (index, part) in parts.iter().enumerate() {
        f.write_str(if index > 0 { ", " } else { "" })?;
        constant(f, part, literals)?;
    }
    f.write_str(")")
}

fn array(f: &mut Formatter<'_>, literal: &Literal) -> Result {
    match literal.shape() {
        shape if shape.element == ElementType::Token => f.write_str("token"),
        shape if shape.elements() == 0 => f.write_str("{}"),
        shape => rows(f, shape.element, &shape.dims, &mut literal.bits()),
    }
}

fn rows(f: &mut Formatter<'_>, element: ElementType, dims: &[u64], bits: &mut impl Iterator<Item = u64>) -> Result {
    let (brackets, count, inner, element) = match dims {
        [count, inner @ ..] => (["{", "}"], *count, inner, element),
        [] if element.is_complex() => (["(", ")"], 2, dims, element.real()),
        [] => return value(f, element, bits.next().unwrap_or(0)),
    };
    f.write_str(brackets[0])?;
    for index in 0..count {
        f.write_str(if index > 0 { ", " } else { "" })?;
        rows(f, element, inner, bits)?;
    }
    f.write_str(brackets[1])
}

fn value(f: &mut Formatter<'_>, element: ElementType, bits: u64) -> Result {
    let number = element.decode(bits);
    match element {
        ElementType::Pred => write!(f, "{}", bits != 0),
        _ if element.is_integer() => write!(f, "{}", element.decode_integer(bits)),
        _ if number.is_nan() => nan(f, element, bits),
        ElementType::F64 => decimal(f, &format!("{number:?}")),
        ElementType::F32 => decimal(f, &format!("{:?}", number as f32)),
        _ => {
            let rounded = (0..9).filter_map(|digits| format!("{number:.digits$e}").parse::<f64>().ok());
            let shortest = { rounded }.find(|&rounded| element.encode(rounded) == bits).unwrap_or(number);
            decimal(f, &format!("{shortest:?}"))
        }
    }
}

fn decimal(f: &mut Formatter<'_>, digits: &str) -> Result {
    f.write_str(digits.strip_suffix(".0").unwrap_or(digits))
}

fn nan(f: &mut Formatter<'_>, element: ElementType, bits: u64) -> Result {
    let mask = (1 << element.mantissa_bits()) - 1;
    let is_positive = element.parse_decimal("nan").is_some_and(|plain| plain & !mask == bits & !mask);
    let word = if is_positive { "nan" } else { "-nan" };
    f.write_str(word)?;
    if element.parse_decimal(word) == Some(bits) { Ok(()) } else { write!(f, "({:#x})", bits & mask) }
}
