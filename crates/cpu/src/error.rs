use gantry_hlo::ArrayShape;
use gantry_plan::check::Violation;

/// Why a plan cannot be loaded or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the plan is for `{0}`, which is not a CPU profile")]
    Device(String),
    #[error("the plan cannot run: {0}")]
    Refused(String),
    #[error("the plan is damaged: {0}")]
    Damaged(#[from] Violation),
    #[error("the program takes {expected} inputs, and {given} were given")]
    InputCount { expected: usize, given: usize },
    #[error("input {position} ({name}) must be {expected}, and is {given}")]
    InputShape { position: usize, name: String, expected: Box<ArrayShape>, given: Box<ArrayShape> },
    #[error("out of memory: could not allocate {0} bytes")]
    OutOfMemory(u64),
    #[error("could not start {threads} threads: {cause}")]
    Threads { threads: u32, cause: String },
    #[error("this processor has no {0} instructions")]
    VectorSet(&'static str),
}
