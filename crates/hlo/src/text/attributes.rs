//! The `, name=value` lists after instructions and the module's name. A value is first only delimited; whoever knows
//! its meaning then takes it, and the rest are kept as text.

use std::str::FromStr;

use crate::Attribute;
use crate::error::Result;
use crate::escape::{Escapes, unescape};
use crate::scanner::{Scanner, error_at};

#[derive(Clone)]
pub(super) struct Attributes<'a> {
    /// Where a missing attribute is reported.
    owner: (usize, usize),
    pub entries: Vec<(&'a str, Scanner<'a>)>,
}

impl<'a> Attributes<'a> {
    pub fn parse(scanner: &mut Scanner<'a>, owner_start: usize) -> Result<Self> {
        let mut entries = Vec::new();
        while scanner.eat(",") {
            let name = scanner.expect_word("an attribute's name")?;
            scanner.expect("=")?;
            entries.push((name, value(scanner, name)?));
        }
        Ok(Self { owner: (owner_start, scanner.position), entries })
    }

    pub fn of_kept(kept: &'a [Attribute]) -> Self {
        let entries = kept.iter().map(|attribute| (attribute.name.as_str(), Scanner::new(&attribute.value)));
        Self { owner: (0, 0), entries: entries.collect() }
    }

    /// Moves the attributes whose names pass `test` to a list of their own.
    pub fn split_off(&mut self, test: impl Fn(&str) -> bool) -> Self {
        Self { owner: self.owner, entries: self.entries.extract_if(.., |(name, _)| test(name)).collect() }
    }

    pub fn optional<T>(&mut self, name: &str, parse: impl FnOnce(&mut Scanner<'a>) -> Result<T>) -> Result<Option<T>> {
        let Some(index) = self.entries.iter().position(|entry| entry.0 == name) else { return Ok(None) };
        let (_, mut scanner) = self.entries.remove(index);
        if let Some((_, again)) = self.entries.iter().find(|entry| entry.0 == name) {
            return Err(again.error(format!("the attribute `{name}` is given twice")));
        }
        let value = parse(&mut scanner)?;
        scanner.expect_end()?;
        Ok(Some(value))
    }

    pub fn required<T>(&mut self, name: &str, parse: impl FnOnce(&mut Scanner<'a>) -> Result<T>) -> Result<T> {
        let (start, end) = self.owner;
        self.optional(name, parse)?.ok_or_else(|| error_at(start, end, format!("the attribute `{name}` is missing")))
    }

    /// A list of integers, empty if it is absent.
    pub fn list<T: FromStr>(&mut self, name: &str) -> Result<Vec<T>> {
        Ok(self.optional(name, integers)?.unwrap_or_default())
    }

    /// False if it is absent.
    pub fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.optional(name, Scanner::boolean)?.unwrap_or(false))
    }

    pub fn into_kept(self) -> Vec<Attribute> {
        let keep = |(name, value): (&str, Scanner<'_>)| Attribute {
            name: name.to_owned(),
            value: value.rest().replace("\r\n", "\n"),
        };
        self.entries.into_iter().map(keep).collect()
    }
}

fn value<'a>(scanner: &mut Scanner<'a>, name: &str) -> Result<Scanner<'a>> {
    let start = scanner.start();
    loop {
        match scanner.byte() {
            None | Some(b',' | b'}' | b')' | b']' | b'\n' | b'\r') => break,
            Some(b'/') if scanner.rest().starts_with("//") || scanner.rest().starts_with("/*") => break,
            Some(b' ' | b'\t') => {
                // Only `literal=s32[] 1` and `replica_groups=mesh['x'=2] {'x'}` go on after a space.
                let mut ahead = *scanner;
                ahead.take_while(|byte| byte == b' ' || byte == b'\t');
                let follows_shape = name == "literal" && scanner.since(start).rest().ends_with(']');
                if ahead.byte() != Some(b'{') && !follows_shape {
                    break;
                }
                *scanner = ahead;
            }
            Some(_) => scanner.skip_group()?,
        }
    }
    if scanner.position == start { Err(scanner.expected("a value")) } else { Ok(scanner.since(start)) }
}

pub(super) fn integers<T: FromStr>(scanner: &mut Scanner<'_>) -> Result<Vec<T>> {
    scanner.list("{", "}", Scanner::integer)
}

pub(super) fn string(scanner: &mut Scanner<'_>) -> Result<String> {
    Ok(unescape(scanner.quoted()?, Escapes::Hlo).into_owned())
}

/// A name, with or without its `%`.
pub(super) fn name<'a>(scanner: &mut Scanner<'a>, what: &str) -> Result<&'a str> {
    scanner.eat("%");
    scanner.expect_word(what)
}
