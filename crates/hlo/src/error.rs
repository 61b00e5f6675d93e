use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use crate::Span;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// How many characters of a long line are shown on each side of the place.
const EXCERPT_REACH: usize = 60;

/// Why a program cannot be used, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub message: String,
    /// `line` is 0 where the fault has no place in the text.
    pub span: Span,
    pub help: Option<String>,
}

impl Error {
    pub fn new(message: impl Into<String>, span: Span) -> Self {
        Self { message: message.into(), span, help: None }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The message as a compiler prints it, from `error:` on, with an excerpt of `text` and no final line end.
    pub fn render(&self, file_name: &str, text: &str) -> String {
        let Span { line, column, .. } = self.span;
        let mut out = format!("error: {}\n --> {file_name}", self.message);
        if line > 0 {
            let _ = write!(out, ":{line}:{column}");
            if let Some((source, marks)) = excerpt(text, self.span) {
                let gutter = " ".repeat(line.to_string().len());
                let _ = write!(out, "\n{gutter} |\n{line} | {source}\n{gutter} | {marks}");
            }
        }
        if let Some(help) = &self.help {
            let _ = write!(out, "\nhelp: {help}");
        }
        out
    }
}

/// The part of the line around `span`, and the marks to put under it.
fn excerpt(text: &str, span: Span) -> Option<(String, String)> {
    let (before, after) = text.split_at_checked(span.start as usize)?;
    let before = before.rsplit('\n').next()?.trim_start_matches('\u{feff}');
    let after = after.lines().next().unwrap_or("").trim_end();
    let length = span.end.saturating_sub(span.start) as usize;
    let marked = after.char_indices().take(2 * EXCERPT_REACH).take_while(|&(offset, _)| offset < length).count();

    let hidden = before.chars().count().saturating_sub(EXCERPT_REACH);
    let mut source: String = if hidden > 0 { "…".into() } else { String::new() };
    source.extend(before.chars().skip(hidden));
    let indent = source.chars().count();
    let mut rest = after.chars();
    source.extend(rest.by_ref().take(2 * EXCERPT_REACH));
    source.extend(rest.next().map(|_| '…'));
    // Control characters would move the marks, or drive the terminal.
    let source = source.replace(char::is_control, " ");
    Some((source, " ".repeat(indent) + &"^".repeat(marked.max(1))))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.span.line > 0 {
            write!(f, "line {}, column {}: ", self.span.line, self.span.column)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
