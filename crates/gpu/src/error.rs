//! Why a plan did not compile or run.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no adapter to run on, or it would not open.
    #[error("{0}")]
    NoAdapter(String),
    /// The plan asks for something that no GPU kernel does, or that this device lacks.
    #[error("{0}")]
    Unsupported(String),
    #[error("the plan needs {needed} {what}, but {adapter} allows {allowed}; plan for this adapter instead")]
    Limit { adapter: String, what: String, needed: u64, allowed: u64 },
    #[error("the shader of `{step}` did not compile: {message}")]
    Shader { step: String, message: String },
    /// The arrays given do not fit the plan's parameters.
    #[error("{0}")]
    Input(String),
    #[error("the GPU ran out of memory while {0}")]
    OutOfMemory(String),
    /// Nothing more can run on this `Gpu`.
    #[error("the GPU was lost: {0}")]
    Lost(String),
    /// A progress or observer callback asked to stop.
    #[error("stopped on request")]
    Cancelled,
    /// The driver or wgpu rejected a command.
    #[error("the GPU reported an error while {doing}: {message}")]
    Device { doing: String, message: String },
}
