//! Types: `tensor<8x?xf32>`, `tuple<…>` and `!stablehlo.token`.

use rustc_hash::FxHashMap;

use super::dictionary::skip_piece;
use crate::error::Result;
use crate::scanner::{Scanner, shorten};
use crate::{ArrayShape, ElementType, Shape, limits};

/// Knows the aliases, such as `!tuple = tuple<…>`, that MLIR prints for long types.
#[derive(Default)]
pub(super) struct Types<'a> {
    pub aliases: FxHashMap<&'a str, Scanner<'a>>,
    /// Aliases can name one another, so a short text could spell an enormous type.
    expanded_bytes: u64,
}

impl<'a> Types<'a> {
    pub fn shape(&mut self, scanner: &mut Scanner<'a>) -> Result<Shape> {
        self.nested(scanner, 0)
    }

    /// One type, or any number in parentheses.
    pub fn results(&mut self, scanner: &mut Scanner<'a>) -> Result<Vec<Shape>> {
        match scanner.peek() {
            Some(b'(') => scanner.list("(", ")", |scanner| self.shape(scanner)),
            _ => Ok(vec![self.shape(scanner)?]),
        }
    }

    /// Types with commas between them.
    pub fn several(&mut self, scanner: &mut Scanner<'a>) -> Result<Vec<Shape>> {
        let mut shapes = vec![self.shape(scanner)?];
        while scanner.eat(",") {
            shapes.push(self.shape(scanner)?);
        }
        Ok(shapes)
    }

    fn nested(&mut self, scanner: &mut Scanner<'a>, depth: usize) -> Result<Shape> {
        scanner.check_nesting(depth)?;
        let start = scanner.start();
        if scanner.sees("tensor<") {
            return tensor(scanner).map(Shape::Array);
        }
        if scanner.eat_word("tuple") {
            return scanner.list("<", ">", |scanner| self.nested(scanner, depth + 1)).map(Shape::Tuple);
        }
        if !scanner.eat("!") {
            return element(scanner).map(|element| ArrayShape::scalar(element).into());
        }
        match scanner.word() {
            "stablehlo.token" | "mhlo.token" => Ok(ArrayShape::scalar(ElementType::Token).into()),
            "stablehlo.future" | "mhlo.async_bundle" => {
                scanner.list("<", ">", |scanner| self.nested(scanner, depth + 1)).map(Shape::Tuple)
            }
            name => {
                let Some(mut definition) = self.aliases.get(name).copied() else {
                    return Err(scanner.error_since(start, format!("`!{}` is not a StableHLO type", shorten(name))));
                };
                self.expanded_bytes += definition.rest().len() as u64;
                if self.expanded_bytes > limits::TEXT_BYTES / 16 {
                    return Err(scanner.error_since(start, "the type aliases stand for more than the limit of 64 MiB"));
                }
                self.nested(&mut definition, depth + 1)
            }
        }
    }
}

pub(super) fn tensor(scanner: &mut Scanner<'_>) -> Result<ArrayShape> {
    let start = scanner.start();
    scanner.expect("tensor<")?;
    let (mut dims, mut dynamic) = (Vec::new(), Vec::new());
    loop {
        match scanner.peek() {
            Some(b'0'..=b'9') => dims.push(scanner.integer()?),
            Some(b'?') => {
                scanner.position += 1;
                dynamic.push(dims.len());
                dims.push(0);
            }
            Some(b'*') => {
                let error = scanner.error_since(start, "this tensor has no rank, which StableHLO does not allow");
                return Err(error.with_help("export the program with concrete shapes"));
            }
            _ => break,
        }
        scanner.expect("x")?;
    }
    let mut array = ArrayShape { element: element(scanner)?, dims, dynamic, layout: None };
    if scanner.eat(",") {
        encoding(scanner, &mut array)?;
    }
    scanner.expect(">")?;
    Ok(array)
}

/// Takes the bounds from `#stablehlo.bounds<16, ?>` or its older spelling, and skips any other encoding.
fn encoding(scanner: &mut Scanner<'_>, array: &mut ArrayShape) -> Result<()> {
    scanner.expect("#")?;
    let (open, close) = match scanner.word().split_once('.') {
        Some((_, "bounds")) => ("<", ">"),
        Some((_, "type_extensions")) => {
            ["<", "bounds", "="].into_iter().try_for_each(|token| scanner.expect(token))?;
            ("[", "]")
        }
        _ if scanner.sees("<") => return skip_piece(scanner),
        _ => return Ok(()),
    };
    let bounds =
        scanner.list(open, close, |scanner| if scanner.eat("?") { Ok(0) } else { scanner.integer::<i64>() })?;
    for &dim in &array.dynamic {
        array.dims[dim] = bounds.get(dim).map_or(0, |&bound| bound.max(0) as u64);
    }
    if close == "]" { scanner.expect(">") } else { Ok(()) }
}

fn element(scanner: &mut Scanner<'_>) -> Result<ElementType> {
    let start = scanner.start();
    if scanner.eat("!quant.") {
        let error = scanner.error_since(start, "Gantry does not read quantized types");
        return Err(error.with_help("turn them into integers with `stablehlo-opt --stablehlo-legalize-quant-to-math`"));
    }
    if scanner.eat("complex<") {
        let complex = scanner.keyword("`f32` or `f64`", |part| match part {
            "f32" => Some(ElementType::C64),
            "f64" => Some(ElementType::C128),
            _ => None,
        })?;
        return scanner.expect(">").map(|()| complex);
    }
    scanner.keyword("a type such as `tensor<2x3xf32>`", |name| match name {
        "f32" => Some(ElementType::F32),
        "i1" => Some(ElementType::Pred),
        "index" => Some(ElementType::S64),
        _ => match name.split_once('i') {
            Some(("" | "s", bits)) => ElementType::from_name(&format!("s{bits}")),
            Some(("u", bits)) => ElementType::from_name(&format!("u{bits}")),
            _ => ElementType::from_name(&name.to_ascii_lowercase()).filter(|element| element.is_float()),
        },
    })
}
