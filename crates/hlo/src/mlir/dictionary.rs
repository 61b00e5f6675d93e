//! Attributes. A value is first only delimited; whoever knows its meaning then takes it.

use std::str::FromStr;

use super::dense;
use crate::error::Result;
use crate::escape::{Escapes, unescape};
use crate::scanner::{Scanner, error_at};

#[derive(Clone, Default)]
pub(super) struct Dictionary<'a> {
    /// Where a missing attribute is reported.
    pub owner: (usize, usize),
    /// A unit attribute has an empty value.
    pub entries: Vec<(&'a str, Scanner<'a>)>,
}

/// Skips one character, string or group in any brackets, angles included.
pub(super) fn skip_piece(scanner: &mut Scanner<'_>) -> Result<()> {
    let (start, mut depth) = (scanner.position, 0_usize);
    loop {
        match scanner.byte() {
            None => return Err(error_at(start, start + 1, "this bracket is never closed")),
            Some(b'-') if scanner.rest().starts_with("->") => scanner.position += 2,
            Some(byte @ (b'<' | b'>')) => {
                depth = if byte == b'<' { depth + 1 } else { depth.saturating_sub(1) };
                scanner.position += 1;
            }
            Some(_) => scanner.skip_group()?,
        }
        if depth == 0 {
            return Ok(());
        }
    }
}

/// A value up to the comma or bracket that ends it.
pub(super) fn value<'a>(scanner: &mut Scanner<'a>) -> Result<Scanner<'a>> {
    let start = scanner.start();
    while !matches!({ *scanner }.peek(), None | Some(b',' | b'}' | b']' | b')' | b'>')) {
        scanner.start();
        skip_piece(scanner)?;
    }
    if scanner.position == start { Err(scanner.expected("a value")) } else { Ok(scanner.since(start)) }
}

impl<'a> Dictionary<'a> {
    /// Adds the `name = value` entries between two brackets.
    pub fn extend(&mut self, scanner: &mut Scanner<'a>, open: &str, close: &str) -> Result<()> {
        scanner.each(open, close, |scanner| {
            let name =
                if scanner.sees("\"") { scanner.quoted()? } else { scanner.expect_word("an attribute's name")? };
            let value = if scanner.eat("=") { value(scanner)? } else { scanner.since(scanner.position) };
            self.entries.push((name, value));
            Ok(())
        })
    }

    /// Adds the entries of `{…}` if that is next.
    pub fn extend_if_next(&mut self, scanner: &mut Scanner<'a>) -> Result<()> {
        if { *scanner }.sees("{") { self.extend(scanner, "{", "}") } else { Ok(()) }
    }

    /// The fields of `{…}` or of `#stablehlo.gather<…>`.
    pub fn of_fields(scanner: &mut Scanner<'a>) -> Result<Self> {
        let (start, mut fields) = (scanner.start(), Self::default());
        if scanner.eat("#") {
            scanner.word();
            fields.extend(scanner, "<", ">")?;
        } else {
            fields.extend(scanner, "{", "}")?;
        }
        fields.owner = (start, scanner.position);
        Ok(fields)
    }

    pub fn get(&self, name: &str) -> Option<Scanner<'a>> {
        self.entries.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn optional<T>(&mut self, name: &str, parse: impl FnOnce(&mut Scanner<'a>) -> Result<T>) -> Result<Option<T>> {
        let Some(index) = self.entries.iter().position(|entry| entry.0 == name) else { return Ok(None) };
        let (_, mut scanner) = self.entries.remove(index);
        if let Some(again) = self.get(name) {
            return Err(again.error(format!("the attribute `{name}` is given twice")));
        }
        let value = parse(&mut scanner)?;
        // What follows a colon is the value's type.
        if !scanner.sees(":") {
            scanner.expect_end()?;
        }
        Ok(Some(value))
    }

    pub fn required<T>(&mut self, name: &str, parse: impl FnOnce(&mut Scanner<'a>) -> Result<T>) -> Result<T> {
        let (start, end) = self.owner;
        self.optional(name, parse)?.ok_or_else(|| error_at(start, end, format!("the attribute `{name}` is missing")))
    }

    /// A list of integers, empty if it is absent.
    pub fn list<T: TryFrom<i128>>(&mut self, name: &str) -> Result<Vec<T>> {
        Ok(self.optional(name, integers)?.unwrap_or_default())
    }

    pub fn integer<T: FromStr>(&mut self, name: &str) -> Result<T> {
        self.required(name, Scanner::integer)
    }

    /// False if it is absent, and true for a unit attribute.
    pub fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.optional(name, |scanner| if scanner.at_end() { Ok(true) } else { scanner.boolean() })?.unwrap_or(false))
    }

    /// One of the words that `from_name` knows, from `GT`, `"GT"` or `#stablehlo<comparison_direction GT>`.
    pub fn choice<T>(&mut self, name: &str, from_name: impl Fn(&str) -> Option<T>) -> Result<T> {
        self.required(name, |scanner| {
            let whole = *scanner;
            let mut words = scanner.take_while(|_| true).split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let last = words.rfind(|word| !word.is_empty());
            last.and_then(from_name).ok_or_else(|| whole.error(format!("this is not a known `{name}`")))
        })
    }
}

/// The integers of `[1, 2]`, `[[0, 1], [2, 3]]`, `array<i64: 1, 2>` or `dense<…> : tensor<…>`, row by row.
pub(super) fn integers<T: TryFrom<i128>>(scanner: &mut Scanner<'_>) -> Result<Vec<T>> {
    fn number(scanner: &mut Scanner<'_>) -> Result<i128> {
        match scanner.peek() {
            Some(b't' | b'f') => scanner.boolean().map(i128::from),
            _ => scanner.integer(),
        }
    }
    let start = scanner.start();
    let numbers = if scanner.sees("dense") {
        dense::integers(scanner)?.1
    } else if scanner.eat_word("array") {
        scanner.expect("<")?;
        scanner.word();
        if scanner.eat(">") { Vec::new() } else { scanner.list(":", ">", number)? }
    } else {
        let row = |scanner: &mut Scanner<'_>| match scanner.peek() {
            Some(b'[') => scanner.list("[", "]", number),
            _ => Ok(vec![number(scanner)?]),
        };
        scanner.list("[", "]", row)?.concat()
    };
    let convert = |number| T::try_from(number).map_err(|_| format!("{number} is out of range here"));
    numbers.into_iter().map(|number| convert(number).map_err(|message| scanner.error_since(start, message))).collect()
}

pub(super) fn string(scanner: &mut Scanner<'_>) -> Result<String> {
    Ok(unescape(scanner.quoted()?, Escapes::Mlir).into_owned())
}

/// `@name`, `@"name"` or `"name"`.
pub(super) fn symbol(scanner: &mut Scanner<'_>) -> Result<String> {
    scanner.eat("@");
    if scanner.sees("\"") { string(scanner) } else { scanner.expect_word("a name").map(str::to_owned) }
}

/// One symbol, or a list of them.
pub(super) fn symbols(scanner: &mut Scanner<'_>) -> Result<Vec<String>> {
    if scanner.sees("[") { scanner.list("[", "]", symbol) } else { Ok(vec![symbol(scanner)?]) }
}
