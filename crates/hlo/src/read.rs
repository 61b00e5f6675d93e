//! From a file's contents to a verified module, or to the reason why there is none.

use crate::error::Result;
use crate::scanner::{Locator, Scanner, error_at};
use crate::{Error, Module, Span, limits, mlir, text, verify};

const HOW_TO_GET_TEXT: &str = "Gantry reads HLO or StableHLO text, such as `jax.jit(f).lower(x).as_text()` gives";

/// Reads and verifies HLO or StableHLO text, telling the two apart by content.
///
/// ```
/// let module = gantry_hlo::read("ENTRY main { x = f32[4] parameter(0)  ROOT y = f32[4] negate(x) }")?;
/// assert_eq!(module.instruction_count(), 2);
/// # Ok::<(), gantry_hlo::Error>(())
/// ```
pub fn read(text: &str) -> Result<Module> {
    check_size(text.len())?;
    if Scanner::new(text).at_end() {
        return Err(
            Error::new("there is no program here: the text is empty", Span::default()).with_help(HOW_TO_GET_TEXT)
        );
    }
    if let Some(error) = other_format(text.as_bytes()) {
        return Err(error);
    }
    let parsed = if mlir::is_mlir(text) { mlir::parse(text) } else { text::parse(text) };
    let module = parsed.map_err(|error| explain(text, error))?;
    verify(&module)?;
    Ok(module)
}

/// [`read`] for a file's bytes, which must be UTF-8.
pub fn read_bytes(bytes: &[u8]) -> Result<Module> {
    read(decode(bytes)?)
}

/// A file's bytes as text, or an error that says what the file is instead.
pub fn decode(bytes: &[u8]) -> Result<&str> {
    check_size(bytes.len())?;
    if let Some(error) = other_format(bytes) {
        return Err(error);
    }
    std::str::from_utf8(bytes).map_err(|error| {
        let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
        let span = Locator::new(&valid).locate(valid.len());
        match error.error_len() {
            None => cut_off(span),
            Some(_) => Error::new("the file is not UTF-8 text", span).with_help("save it as UTF-8"),
        }
    })
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes as u64 <= limits::TEXT_BYTES {
        return Ok(());
    }
    let message = format!("the file is larger than the limit of {} GiB", limits::TEXT_BYTES >> 30);
    Err(Error::new(message, Span::default()).with_help("pass weights as arguments, so that they are not constants"))
}

/// Recognises the files that are mistaken for program text.
fn other_format(bytes: &[u8]) -> Option<Error> {
    let is_binary = bytes.iter().take(512).any(|&byte| byte < b'\t' || (0x0e..0x1b).contains(&byte));
    let (what, help) = match bytes {
        [b'M', b'L', 0xef, b'R', ..] => (
            "MLIR bytecode",
            "print it as text with `stablehlo-opt FILE`, or in JAX use `.as_text()` or `Exported.mlir_module()`",
        ),
        [0x1f, 0x8b, ..] | [0xfd, b'7', b'z', ..] | [b'P', b'K', 3, 4, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            ("a compressed file or an archive", "unpack it first")
        }
        [b'\n', ..] if is_binary => (
            "a binary protocol buffer, such as an HloProto",
            "dump text instead, with XLA_FLAGS=\"--xla_dump_to=DIR --xla_dump_hlo_as_text\"",
        ),
        _ if is_binary => {
            ("binary data or text that is not UTF-8", "Gantry reads HLO or StableHLO text, saved as UTF-8")
        }
        _ if bytes.starts_with(b"name: \"") || bytes.starts_with(b"hlo_module {") => {
            ("a protocol buffer in text format", HOW_TO_GET_TEXT)
        }
        [b'\'' | b'"', rest @ ..]
            if [&b"HloModule "[..], b"module ", b"#loc"].iter().any(|it| rest.starts_with(it)) =>
        {
            (
                "a Python string with its quotes and escapes",
                "write the text itself, with `print(text)` or `file.write(text)`",
            )
        }
        _ if bytes.starts_with(b"{ lambda ") => ("a jaxpr", HOW_TO_GET_TEXT),
        _ if bytes.starts_with(b"BufferAssignment:") => {
            ("a buffer assignment without its module", "open the whole --xla_dump_to folder")
        }
        _ => return None,
    };
    Some(Error::new(format!("this is {what}, which Gantry does not read"), Span::default()).with_help(help))
}

pub(crate) fn cut_off(span: Span) -> Error {
    Error::new("the file is cut off: it ends in the middle of the program", span)
        .with_help("copy or dump it again in full; terminals, logs and notebooks often truncate long text")
}

/// Gives a syntax error its line, or replaces it if the real cause is that the text stops early.
fn explain(text: &str, mut error: Error) -> Error {
    let end = text.trim_end().len();
    let rest = text.get(error.span.start as usize..end).unwrap_or("");
    let is_at_end = !rest.contains('\n') || error.message.ends_with("is never closed");
    if let Some(escape) = text.find("\u{1b}[") {
        let span = Locator::new(text).locate(escape);
        return Error::new("the text has a terminal's colour codes in it", span)
            .with_help("write it straight to a file, and not through a highlighter or from a terminal's log");
    }
    let wants_more = rest.is_empty() && error.span.end > 0 && text.contains('{');
    if wants_more || (is_at_end && !brackets_close(text) && !(rest.len() > 1 && rest.ends_with("\n}"))) {
        error = cut_off(error_at(end, end, "").span);
    }
    if error.span.line == 0 && error.span.end > 0 {
        let end = error.span.end;
        error.span = Span { end, ..Locator::new(text).locate(error.span.start as usize) };
    }
    error
}

fn brackets_close(text: &str) -> bool {
    let mut scanner = Scanner::new(text);
    while !scanner.at_end() {
        if scanner.skip_group().is_err() {
            return false;
        }
    }
    true
}

/// The error for a second module, which starts at the scanner.
pub(crate) fn several_modules(mut scanner: Scanner<'_>) -> Error {
    let start = scanner.start();
    scanner.word();
    scanner
        .error_since(start, "the file holds several modules, and a second one starts here")
        .with_help("put each module in a file of its own, or open the --xla_dump_to folder and pick one with --module")
}
