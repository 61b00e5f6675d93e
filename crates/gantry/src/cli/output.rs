//! Standard output.

use std::fmt::Display;
use std::io::{self, Write};

use crate::text::printable;
use crate::{ErrorKind, Result};

pub fn text(text: impl Display) -> Result<()> {
    raw(&printable(&text.to_string()))
}

pub fn json(value: &serde_json::Value) -> Result<()> {
    raw(&value.to_string())
}

/// A reader such as `head` may stop early, which is no failure.
pub fn raw(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match writeln!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(ErrorKind::Io.error(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
