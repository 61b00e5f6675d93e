//! Shapes and layouts: `(f32[8,<=128]{1,0:T(8,128)}, token[])`.

use crate::error::Result;
use crate::scanner::Scanner;
use crate::{ArrayShape, ElementType, Layout, Shape};

/// Whether a shape is next, and not a name.
pub(super) fn sees_shape(mut scanner: Scanner<'_>) -> bool {
    scanner.peek() == Some(b'(') || (!scanner.word().is_empty() && scanner.byte() == Some(b'['))
}

pub(crate) fn shape(scanner: &mut Scanner<'_>) -> Result<Shape> {
    nested_shape(scanner, 0)
}

fn nested_shape(scanner: &mut Scanner<'_>, depth: usize) -> Result<Shape> {
    scanner.check_nesting(depth)?;
    if scanner.sees("(") {
        return scanner.list("(", ")", |scanner| nested_shape(scanner, depth + 1)).map(Shape::Tuple);
    }
    // A mutable buffer, `b(f32[8])`, takes the room of its array.
    if scanner.eat("b(") {
        let array = nested_shape(scanner, depth + 1)?;
        scanner.expect(")")?;
        return Ok(array);
    }
    let element = scanner.keyword("a shape such as `f32[2,3]`", |name| match name {
        "opaque" => Some(ElementType::Token),
        _ => ElementType::from_name(name),
    })?;
    let mut array = ArrayShape::scalar(element);
    scanner.each("[", "]", |scanner| {
        let unbounded = scanner.eat("?");
        if unbounded || scanner.eat("<=") {
            array.dynamic.push(array.dims.len());
        }
        array.dims.push(if unbounded { 0 } else { scanner.integer()? });
        Ok(())
    })?;
    if sees_layout(*scanner) {
        array.layout = layout(scanner, array.rank())?;
    }
    Ok(array.into())
}

/// A brace after a computation's result shape opens its body, whose first word is a name.
fn sees_layout(mut scanner: Scanner<'_>) -> bool {
    scanner.eat("{") && matches!(scanner.byte(), Some(b'0'..=b'9' | b':' | b'}'))
}

fn layout(scanner: &mut Scanner<'_>, rank: usize) -> Result<Option<Box<Layout>>> {
    let start = scanner.start();
    scanner.expect("{")?;
    let mut minor_to_major: Vec<usize> = Vec::new();
    while scanner.peek().is_some_and(|byte| byte.is_ascii_digit()) {
        minor_to_major.push(scanner.integer()?);
        scanner.eat(",");
    }
    let mut details = None;
    if scanner.eat(":") {
        let details_start = scanner.position;
        while !matches!(scanner.byte(), None | Some(b'}')) {
            scanner.skip_group()?;
        }
        details = Some(scanner.since(details_start).rest().to_owned());
    }
    scanner.expect("}")?;
    if minor_to_major.len() != rank {
        let message = format!("this layout lists {} dimensions, but the array has {rank}", minor_to_major.len());
        return Err(scanner.error_since(start, message));
    }
    let is_plain = details.is_none() && minor_to_major.iter().copied().eq((0..rank).rev());
    Ok((!is_plain).then(|| Box::new(Layout { minor_to_major, details })))
}
