//! The values of constants: `dense<…>` and `dense_resource<…>`.

use rustc_hash::FxHashMap;

use super::dictionary::skip_piece;
use super::types::tensor;
use crate::error::Result;
use crate::scanner::{Scanner, shorten};
use crate::{ArrayShape, ElementType, Literal};

/// The most elements of an attribute such as `replica_groups`.
const ATTRIBUTE_ELEMENTS: u64 = 1 << 20;

/// The blobs at the end of a file, each a quoted hex string.
pub(super) type Resources<'a> = FxHashMap<&'a str, Scanner<'a>>;

/// All the elements, or one scalar that stands for them all, or `None` where the text elides them.
pub(super) fn values(
    scanner: &mut Scanner<'_>,
    shape: &ArrayShape,
    resources: &Resources<'_>,
) -> Result<Option<Literal>> {
    let start = scanner.start();
    let bytes = match scanner.peek_word() {
        "dense" => dense(scanner, shape)?,
        "dense_resource" => {
            scanner.expect("dense_resource<")?;
            let name = if scanner.sees("\"") { scanner.quoted()? } else { scanner.word() };
            scanner.expect(">")?;
            let Some(mut blob) = resources.get(name).copied() else { return Ok(None) };
            // A blob starts with its alignment.
            stored(hex(&mut blob)?.get(4..).unwrap_or_default().to_vec(), shape)
        }
        "opaque" => return scanner.expect("opaque").and_then(|()| skip_piece(scanner)).map(|()| None),
        "sparse" => return Err(scanner.error("Gantry does not read sparse constants")),
        _ => {
            let mut bytes = Vec::new();
            element(scanner, shape.element, &mut bytes)?;
            bytes
        }
    };
    let literal = match shape.elements() {
        0 => Some(Literal::zeros(shape.element, shape.dims.clone())),
        _ => Literal::from_values(shape.element, shape.dims.clone(), &bytes)
            .or_else(|| Literal::from_values(shape.element, [], &bytes)),
    };
    literal.map(Some).ok_or_else(|| scanner.error_since(start, format!("these values do not fill {shape}")))
}

/// The extents and elements of `dense<…> : tensor<…>`.
pub(super) fn integers(scanner: &mut Scanner<'_>) -> Result<(Vec<u64>, Vec<i128>)> {
    let (start, mut content) = (scanner.start(), *scanner);
    scanner.expect("dense")?;
    skip_piece(scanner)?;
    scanner.expect(":")?;
    let shape = tensor(scanner)?;
    let numbers = values(&mut content, &shape, &Resources::default())?.and_then(|literal| literal.to_integers());
    match numbers {
        Some(numbers) if shape.elements() <= ATTRIBUTE_ELEMENTS => {
            let all = numbers.into_iter().cycle().take(shape.elements() as usize).collect();
            Ok((shape.dims, all))
        }
        _ => Err(scanner.error_since(start, format!("expected a short list of integers, found {shape}"))),
    }
}

fn dense(scanner: &mut Scanner<'_>, shape: &ArrayShape) -> Result<Vec<u8>> {
    scanner.expect("dense")?;
    scanner.expect("<")?;
    let mut bytes = Vec::new();
    match scanner.peek() {
        Some(b'>') => {}
        Some(b'"') => bytes = stored(hex(scanner)?, shape),
        Some(b'[') => rows(scanner, shape, 0, &mut bytes)?,
        _ => element(scanner, shape.element, &mut bytes)?,
    }
    scanner.expect(">")?;
    Ok(bytes)
}

fn hex(scanner: &mut Scanner<'_>) -> Result<Vec<u8>> {
    let start = scanner.start();
    let digits = scanner.quoted()?.strip_prefix("0x").filter(|digits| digits.len() % 2 == 0);
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(pair[1])?) as u8);
    let bytes = digits.and_then(|digits| digits.as_bytes().chunks_exact(2).map(byte).collect());
    bytes.ok_or_else(|| scanner.error_since(start, "expected \"0x\" and pairs of hex digits"))
}

/// From MLIR's storage to a literal's. Older versions pack eight `i1` into a byte.
fn stored(mut bytes: Vec<u8>, shape: &ArrayShape) -> Vec<u8> {
    let count = shape.elements();
    if shape.element == ElementType::Pred {
        if bytes.len() as u64 != count && bytes.len() as u64 == count.div_ceil(8) {
            return (0..count as usize).map(|index| bytes[index / 8] >> (index % 8) & 1).collect();
        }
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    } else if shape.element.bits() < 8 {
        bytes.iter_mut().for_each(|byte| *byte &= shape.element.mask() as u8);
    }
    bytes
}

fn rows(scanner: &mut Scanner<'_>, shape: &ArrayShape, dim: usize, bytes: &mut Vec<u8>) -> Result<()> {
    let Some(&extent) = shape.dims.get(dim) else { return element(scanner, shape.element, bytes) };
    scanner.check_nesting(dim)?;
    let (start, mut count) = (scanner.start(), 0);
    scanner.each("[", "]", |scanner| {
        count += 1;
        rows(scanner, shape, dim + 1, bytes)
    })?;
    if count == extent {
        return Ok(());
    }
    Err(scanner.error_since(start, format!("dimension {dim} of {shape} needs {extent} values, found {count}")))
}

fn element(scanner: &mut Scanner<'_>, element: ElementType, bytes: &mut Vec<u8>) -> Result<()> {
    if !element.is_complex() {
        return real(scanner, element).map(|bits| element.push_bits(bits, bytes));
    }
    for opener in ["(", ","] {
        scanner.expect(opener)?;
        element.push_bits(real(scanner, element.real())?, bytes);
    }
    scanner.expect(")")
}

fn real(scanner: &mut Scanner<'_>, element: ElementType) -> Result<u64> {
    let start = scanner.start();
    let word = scanner.number();
    if word.is_empty() {
        return Err(scanner.expected(&format!("a value of type {element}")));
    }
    let fits = |bits: &u64| *bits <= element.mask() && (element != ElementType::Pred || *bits <= 1);
    let bits = match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().filter(fits),
        // MLIR's integers have no sign, so 255 is an i8.
        None => element.parse_decimal(word).or_else(|| word.parse().ok().filter(fits)),
    };
    bits.ok_or_else(|| scanner.error_since(start, format!("`{}` is not a value of type {element}", shorten(word))))
}
