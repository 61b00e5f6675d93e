//! Integer constants, which decide trip counts, branches and slices.

use gantry_hlo::{ArrayShape, BinaryOp, Direction, ElementType, Instruction, Literal, Op};

pub fn literal(instruction: &Instruction) -> Option<&Literal> {
    match &instruction.op {
        Op::Constant(Some(literals)) if instruction.shape.as_array().is_some() => literals.first(),
        _ => None,
    }
}

/// The smallest and largest value of an integer type or `pred`.
pub fn bounds(element: ElementType) -> Option<(i128, i128)> {
    match element {
        ElementType::Pred => Some((0, 1)),
        _ if element.is_tiny() => None,
        _ if element.is_signed() => Some((-1 << (element.bits() - 1), (1 << (element.bits() - 1)) - 1)),
        _ if element.is_unsigned() => Some((0, (1 << element.bits()) - 1)),
        _ => None,
    }
}

fn wrapped(value: i128, element: ElementType) -> Option<i128> {
    let (low, high) = bounds(element)?;
    Some(value.wrapping_sub(low).rem_euclid(high - low + 1) + low)
}

pub fn integer_at(literal: &Literal, position: usize) -> Option<i128> {
    let element = literal.shape().element;
    let bytes = literal.bytes().chunks_exact(element.bytes().max(1) as usize).nth(position)?;
    wrapped(bytes.iter().rev().fold(0, |value, &byte| value << 8 | i128::from(byte)), element)
}

pub fn constant_integer(instruction: &Instruction) -> Option<i128> {
    integer_at(literal(instruction).filter(|literal| literal.shape().rank() == 0)?, 0)
}

pub fn integer_literal(element: ElementType, value: i128) -> Option<Literal> {
    bounds(element)?;
    Literal::from_values(element, [], &value.to_le_bytes()[..element.bytes() as usize])
}

pub fn holds(direction: Direction, a: i128, b: i128) -> bool {
    match direction {
        Direction::Eq => a == b,
        Direction::Ne => a != b,
        Direction::Lt => a < b,
        Direction::Le => a <= b,
        Direction::Gt => a > b,
        Direction::Ge => a >= b,
    }
}

/// The value of an operation on scalar integers.
pub fn fold(op: &Op, operands: &[i128], shape: &ArrayShape) -> Option<Literal> {
    let is_pred = shape.element == ElementType::Pred;
    let value = match (op, operands) {
        (Op::Binary(BinaryOp::Add), &[a, b]) if !is_pred => a + b,
        (Op::Binary(BinaryOp::Subtract), &[a, b]) => a - b,
        (Op::Binary(BinaryOp::Multiply), &[a, b]) => a.wrapping_mul(b),
        (Op::Binary(BinaryOp::Maximum), &[a, b]) => a.max(b),
        (Op::Binary(BinaryOp::Minimum), &[a, b]) => a.min(b),
        (Op::Binary(BinaryOp::And), &[a, b]) => a & b,
        (Op::Binary(BinaryOp::Or), &[a, b]) => a | b,
        (Op::Compare { direction, .. }, &[a, b]) => holds(*direction, a, b).into(),
        (Op::Clamp, &[low, value, high]) => value.max(low).min(high),
        (Op::Convert, &[a]) if is_pred => (a != 0).into(),
        (Op::Convert, &[a]) => a,
        _ => return None,
    };
    integer_literal(shape.element, value)
}
