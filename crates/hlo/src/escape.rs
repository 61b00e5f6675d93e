//! Quoted strings. HLO escapes bytes as C does, in octal; MLIR escapes them as two hex digits.

use std::borrow::Cow;
use std::fmt::Write;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Escapes {
    Hlo,
    Mlir,
}

/// The value of up to `most` leading digits, and how many there are.
fn leading_digits(bytes: &[u8], radix: u32, most: usize) -> (u8, usize) {
    let digits = bytes.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, count), digit| ((u32::from(value) * radix + digit) as u8, count + 1))
}

pub(crate) fn unescape_bytes(text: &str, escapes: Escapes) -> Vec<u8> {
    let (mut rest, mut out) = (text.as_bytes(), Vec::with_capacity(text.len()));
    while !rest.is_empty() {
        let (byte, length) = match rest {
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'x', digits @ ..] => {
                let (byte, count) = leading_digits(digits, 16, 2);
                (byte, count + 2)
            }
            [b'\\', next, ..] => {
                let (radix, most) = if escapes == Escapes::Hlo { (8, 3) } else { (16, 2) };
                match leading_digits(&rest[1..], radix, most) {
                    (_, 0) => (*next, 2),
                    (byte, count) => (byte, count + 1),
                }
            }
            _ => (rest[0], 1),
        };
        out.push(byte);
        rest = &rest[length..];
    }
    out
}

pub(crate) fn unescape(text: &str, escapes: Escapes) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    String::from_utf8_lossy(&unescape_bytes(text, escapes)).into_owned().into()
}

/// `text` as an HLO string, with its quotes.
pub(crate) fn quote(text: &str) -> String {
    let mut out = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            _ if character.is_ascii_control() => _ = write!(out, "\\{:03o}", character as u32),
            _ => out.push(character),
        }
    }
    out + "\""
}
