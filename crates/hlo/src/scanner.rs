//! A cursor over program text. Both dialects have the same comments, numbers and brackets.

use std::borrow::Cow;
use std::str::FromStr;

use crate::error::Result;
use crate::{Error, Span, limits};

/// Every method that reads skips space and comments first. Errors carry offsets only; `read` adds the line.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a str,
    pub position: usize,
}

pub(crate) fn error_at(start: usize, end: usize, message: impl Into<String>) -> Error {
    Error::new(message, Span { start: start as u32, end: end as u32, line: 0, column: 0 })
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$')
}

/// `name` as HLO text can spell it.
pub(crate) fn as_word(name: &str) -> Cow<'_, str> {
    match name {
        "" => "_".into(),
        _ if name.bytes().all(is_word_byte) => name.into(),
        _ => name.replace(|character| !u8::try_from(character).is_ok_and(is_word_byte), "_").into(),
    }
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: text.len() - text.trim_start_matches('\u{feff}').len() }
    }

    /// A scanner over what has been read since `start`.
    pub fn since(&self, start: usize) -> Self {
        Self { text: &self.text[..self.position], position: start }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    /// The next byte, even if it is space.
    pub fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    /// Skips space and comments, and returns the offset of what follows.
    pub fn start(&mut self) -> usize {
        loop {
            match self.byte() {
                Some(b' ' | b'\t' | b'\r' | b'\n' | b'\x0c') => self.position += 1,
                // Text that is copied from a web page is indented with no-break spaces.
                Some(0xc2) if self.rest().starts_with('\u{a0}') => self.position += 2,
                Some(b'/') if self.skip_comment() => {}
                _ => return self.position,
            }
        }
    }

    fn skip_comment(&mut self) -> bool {
        let rest = self.rest();
        let length = match rest.as_bytes() {
            [b'/', b'/', ..] => rest.find(['\n', '\r']),
            [b'/', b'*', ..] => rest[2..].find("*/").map(|end| end + 4),
            _ => return false,
        };
        self.position += length.unwrap_or(rest.len());
        true
    }

    pub fn peek(&mut self) -> Option<u8> {
        self.start();
        self.byte()
    }

    pub fn at_end(&mut self) -> bool {
        self.peek().is_none()
    }

    pub fn sees(&mut self, token: &str) -> bool {
        let start = self.start();
        self.text.as_bytes()[start..].starts_with(token.as_bytes())
    }

    /// Reads `token` if it is next, and otherwise stays where it is.
    pub fn eat(&mut self, token: &str) -> bool {
        let before = self.position;
        let found = self.sees(token);
        self.position = if found { self.position + token.len() } else { before };
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expect_end(&mut self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the value")) }
    }

    /// Reads bytes while they pass `test`, which must treat all bytes past ASCII alike. Does not skip space.
    pub fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.bytes().position(|byte| !test(byte)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    /// A name or keyword, which is empty if none is next.
    pub fn word(&mut self) -> &'a str {
        self.start();
        let word = self.take_while(is_word_byte);
        if word.ends_with('-') && self.byte() == Some(b'>') {
            self.position -= 1;
            return &word[..word.len() - 1];
        }
        word
    }

    pub fn peek_word(&self) -> &'a str {
        { *self }.word()
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    pub fn expect_word(&mut self, what: &str) -> Result<&'a str> {
        Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(|| self.expected(what))
    }

    /// A word that `from_name` knows.
    pub fn keyword<T>(&mut self, what: &str, from_name: impl Fn(&str) -> Option<T>) -> Result<T> {
        let mut before = *self;
        from_name(self.word()).ok_or_else(|| before.expected(what))
    }

    pub fn boolean(&mut self) -> Result<bool> {
        self.keyword("`true` or `false`", |word| word.to_ascii_lowercase().parse().ok())
    }

    pub fn integer<T: FromStr>(&mut self) -> Result<T> {
        let start = self.start();
        self.position += usize::from(self.byte() == Some(b'-'));
        if self.take_while(|byte| byte.is_ascii_digit()).is_empty() {
            self.position = start;
            return Err(self.expected("an integer"));
        }
        let digits = &self.text[start..self.position];
        digits.parse().map_err(|_| self.error_since(start, format!("{} is out of range here", shorten(digits))))
    }

    /// The spelling of a number of any kind.
    pub fn number(&mut self) -> &'a str {
        self.start();
        self.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+'))
    }

    /// The inside of a quoted string, its escapes still in place.
    pub fn quoted(&mut self) -> Result<&'a str> {
        self.expect("\"")?;
        let (start, bytes) = (self.position, self.text.as_bytes());
        let mut end = start;
        while let Some(&byte) = bytes.get(end) {
            if byte == b'"' {
                self.position = end + 1;
                return Ok(&self.text[start..end]);
            }
            end += if byte == b'\\' { 2 } else { 1 };
        }
        Err(error_at(start - 1, start, "this string is never closed"))
    }

    /// Skips one string, comment, bracketed group with all that it holds, or else one character.
    pub fn skip_group(&mut self) -> Result<()> {
        let (start, mut depth) = (self.position, 0_usize);
        loop {
            match self.byte() {
                None => return Err(error_at(start, start + 1, "this bracket is never closed")),
                Some(b'"') => _ = self.quoted()?,
                Some(b'/') if self.skip_comment() => {}
                Some(byte) => {
                    match byte {
                        b'{' | b'[' | b'(' => depth += 1,
                        b'}' | b']' | b')' => depth = depth.saturating_sub(1),
                        _ => {}
                    }
                    self.position += 1;
                }
            }
            if depth == 0 && self.text.is_char_boundary(self.position) {
                return Ok(());
            }
        }
    }

    /// Calls `item` for each of the comma-separated items between two brackets.
    pub fn each(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") && !self.sees(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(())
    }

    pub fn list<T>(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.each(open, close, |scanner| item(scanner).map(|value| items.push(value)))?;
        Ok(items)
    }

    pub fn check_nesting(&mut self, depth: usize) -> Result<()> {
        if depth <= limits::NESTING {
            return Ok(());
        }
        let start = self.start();
        Err(error_at(start, start + 1, format!("this is nested deeper than the limit of {} levels", limits::NESTING)))
    }

    pub fn error_since(&self, start: usize, message: impl Into<String>) -> Error {
        error_at(start, self.position, message)
    }

    /// An error about all that is left.
    pub fn error(&self, message: impl Into<String>) -> Error {
        error_at(self.position, self.text.len(), message)
    }

    pub fn expected(&mut self, what: &str) -> Error {
        let start = self.start();
        let Some(first) = self.rest().chars().next() else {
            return error_at(start, start, format!("expected {what}, but nothing follows"));
        };
        let found = &self.rest()[..self.peek_word().len().max(first.len_utf8())];
        let shown = if first.is_ascii_graphic() { shorten(found) } else { first.escape_default().to_string().into() };
        error_at(start, start + found.len(), format!("expected {what}, found `{shown}`"))
    }
}

/// At most a line's worth of `text`, for a message.
pub(crate) fn shorten(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Turns offsets into lines and columns, in linear time if they come in order.
pub(crate) struct Locator<'a> {
    text: &'a str,
    last: Span,
}

impl<'a> Locator<'a> {
    pub fn new(text: &'a str) -> Self {
        let start = Scanner::new(text).position as u32;
        Self { text, last: Span { start, end: start, line: 1, column: 1 } }
    }

    /// The empty span at `offset`.
    pub fn locate(&mut self, offset: usize) -> Span {
        if offset < self.last.start as usize {
            *self = Self::new(self.text);
        }
        let mut passed = self.text.get(self.last.start as usize..offset).unwrap_or("");
        while let Some(end) = passed.find('\n') {
            (self.last.line, self.last.column) = (self.last.line + 1, 1);
            passed = &passed[end + 1..];
        }
        self.last.column += passed.chars().count() as u32;
        (self.last.start, self.last.end) = (offset as u32, offset as u32);
        self.last
    }
}
