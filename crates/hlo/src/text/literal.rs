//! The values inside `constant(…)`.

use crate::error::Result;
use crate::scanner::{Scanner, shorten};
use crate::{ArrayShape, ElementType, Literal, Shape};

/// One literal for each array of `shape`, or `None` if any is elided.
pub(super) fn constant(scanner: &mut Scanner<'_>, shape: &Shape) -> Result<Option<Vec<Literal>>> {
    if scanner.eat("{...}") || scanner.eat("...") {
        return Ok(None);
    }
    let shapes = match shape {
        Shape::Array(shape) => return Ok(array(scanner, shape)?.map(|literal| vec![literal])),
        Shape::Tuple(shapes) => shapes,
    };
    scanner.expect("(")?;
    let mut parts = Vec::new();
    for (index, shape) in shapes.iter().enumerate() {
        if index > 0 {
            scanner.expect(",")?;
        }
        parts.push(constant(scanner, shape)?);
    }
    scanner.expect(")")?;
    Ok(parts.into_iter().collect::<Option<Vec<_>>>().map(|parts| parts.concat()))
}

fn array(scanner: &mut Scanner<'_>, shape: &ArrayShape) -> Result<Option<Literal>> {
    let start = scanner.start();
    let mut bytes = Vec::new();
    if shape.element == ElementType::Token {
        scanner.eat_word("token");
    } else if shape.rank() == 0 {
        element(scanner, shape.element, &mut bytes)?;
    } else if shape.elements() == 0 && scanner.eat("{}") {
        return Ok(Some(Literal::zeros(shape.element, shape.dims.clone())));
    } else if !rows(scanner, shape, &mut bytes)? {
        return Ok(None);
    }
    let literal = Literal::from_values(shape.element, shape.dims.clone(), &bytes);
    literal.map(Some).ok_or_else(|| scanner.error_since(start, format!("these values do not fill {shape}")))
}

/// Reads nested braces, and returns whether all the values were there rather than `...`.
fn rows(scanner: &mut Scanner<'_>, shape: &ArrayShape, bytes: &mut Vec<u8>) -> Result<bool> {
    let mut is_whole = true;
    // For each open brace, where it starts and how many items it has so far.
    let mut open: Vec<(usize, u64)> = vec![(scanner.start(), 0)];
    scanner.expect("{")?;
    while let Some(&(start, count)) = open.last() {
        let dim = open.len() - 1;
        if scanner.eat("}") {
            if is_whole && count != shape.dims[dim] {
                let message = format!("dimension {dim} of {shape} needs {} values, found {count}", shape.dims[dim]);
                return Err(scanner.error_since(start, message));
            }
            open.pop();
        } else if scanner.eat("...") {
            is_whole = false;
        } else if open.len() < shape.rank() {
            open[dim].1 += 1;
            open.push((scanner.start(), 0));
            scanner.expect("{")?;
            continue;
        } else {
            open[dim].1 += 1;
            element(scanner, shape.element, bytes)?;
        }
        if !open.is_empty() {
            scanner.eat(",");
        }
    }
    Ok(is_whole)
}

fn element(scanner: &mut Scanner<'_>, element: ElementType, bytes: &mut Vec<u8>) -> Result<()> {
    if element.is_complex() {
        scanner.expect("(")?;
        element.push_bits(real(scanner, element.real())?, bytes);
        scanner.expect(",")?;
        element.push_bits(real(scanner, element.real())?, bytes);
        return scanner.expect(")");
    }
    element.push_bits(real(scanner, element)?, bytes);
    Ok(())
}

fn real(scanner: &mut Scanner<'_>, element: ElementType) -> Result<u64> {
    let start = scanner.start();
    let word = scanner.number();
    if word.is_empty() {
        return Err(scanner.expected(&format!("a value of type {element}")));
    }
    let mut bits = element.parse_decimal(word);
    if word.ends_with("nan") && scanner.eat("(0x") {
        let mask = (1 << element.mantissa_bits()) - 1;
        let payload = u64::from_str_radix(scanner.number(), 16).ok().filter(|payload| (1..=mask).contains(payload));
        scanner.expect(")")?;
        bits = bits.zip(payload).map(|(bits, payload)| bits & !mask | payload);
    }
    bits.ok_or_else(|| scanner.error_since(start, format!("`{}` is not a value of type {element}", shorten(word))))
}
