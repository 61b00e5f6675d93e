//! The reader of StableHLO text. It parses both forms into one tree of generic operations, and then builds the IR
//! from the tree, a function after those that it calls.

mod body;
mod chlo;
mod control;
mod dense;
mod dictionary;
mod functions;
mod kept;
mod locations;
mod numbers;
mod operation;
mod pretty;
mod syntax;
mod types;

use crate::Module;
use crate::error::Result;
use crate::scanner::Scanner;

/// Whether the text starts as MLIR does.
pub fn is_mlir(text: &str) -> bool {
    let mut scanner = Scanner::new(text);
    matches!(scanner.peek(), Some(b'#' | b'!' | b'"'))
        || matches!(scanner.word(), "module" | "builtin.module" | "func.func" | "sdy.mesh" | "vhlo.func_v1")
}

pub(crate) fn parse(text: &str) -> Result<Module> {
    functions::build(syntax::file(text)?)
}
