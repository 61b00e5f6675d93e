use gantry_hlo::{Instruction, InstructionRef, Module, Span};

/// An instruction that the interpreter cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {}: {name}: {reason}", span.line)]
pub struct Unsupported {
    pub at: InstructionRef,
    pub name: String,
    pub span: Span,
    pub reason: String,
}

impl Unsupported {
    pub(crate) fn new(module: &Module, at: InstructionRef, reason: String) -> Self {
        let Instruction { name, origin, .. } = &module[at];
        Self { at, name: name.clone(), span: origin.span, reason }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the interpreter cannot run this program:{}", .0.iter().map(|one| format!("\n  {one}")).collect::<String>())]
    Unsupported(Vec<Unsupported>),
    #[error("the program takes {expected} arrays, but {given} were given")]
    InputCount { expected: usize, given: usize },
    #[error("input {index} is {given}, but the program takes {expected}")]
    InputShape { index: usize, expected: String, given: String },
    #[error("line {}: {name} needs {bytes} bytes, which do not fit in memory", span.line)]
    OutOfMemory { name: String, span: Span, bytes: u64 },
}
