use std::fmt::Display;
use std::path::Path;

/// The result of anything in Gantry that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, with a message for people that names the place and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program text is malformed, or its shapes disagree.
    Program,
    /// No plan meets the options, or a saved plan or device profile is invalid.
    Plan,
    /// The program can be planned, but this back end cannot run it.
    Unsupported,
    /// Arrays or arguments do not fit what was asked for.
    Input,
    /// The device is missing, too small, or has failed.
    Device,
    /// A file or socket could not be used.
    Io,
}

impl Error {
    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The same error, with the file or other place that it concerns in front.
    pub(crate) fn at(self, place: impl Display) -> Self {
        self.kind.error(format!("{place}: {}", self.message))
    }
}

impl ErrorKind {
    pub(crate) fn error(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string() }
    }
}

pub(crate) fn from_planner(error: gantry_plan::Error) -> Error {
    ErrorKind::Plan.error(error)
}

pub(crate) fn from_gpu(error: gantry_gpu::Error) -> Error {
    let kind = match error {
        gantry_gpu::Error::Unsupported(_) | gantry_gpu::Error::Limit { .. } => ErrorKind::Unsupported,
        gantry_gpu::Error::Input(_) => ErrorKind::Input,
        _ => ErrorKind::Device,
    };
    kind.error(error)
}

pub(crate) fn from_cpu(error: gantry_cpu::Error) -> Error {
    ErrorKind::Device.error(error)
}

pub(crate) fn from_reference(error: gantry_reference::Error) -> Error {
    let kind = match error {
        gantry_reference::Error::Unsupported(_) => ErrorKind::Unsupported,
        gantry_reference::Error::OutOfMemory { .. } => ErrorKind::Device,
        _ => ErrorKind::Input,
    };
    kind.error(error)
}

pub(crate) fn cannot_read(path: &Path, cause: impl Display) -> Error {
    ErrorKind::Io.error(format!("cannot read {}: {cause}", crate::files::name(path)))
}

pub(crate) fn cannot_write(path: &Path, cause: impl Display) -> Error {
    ErrorKind::Io.error(format!("cannot write {}: {cause}", path.display()))
}
