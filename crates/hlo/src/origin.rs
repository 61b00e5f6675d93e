use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A stretch of the program text. Offsets are bytes; lines and columns count from 1, and 0 means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub line: u32,
    pub column: u32,
}

crate::id_type! {
    /// An index into [`crate::Module::frames`].
    FrameId => Frame
}

/// One level of the Python stack that made an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub file: Arc<str>,
    pub function: Arc<str>,
    pub line: u32,
    pub column: u32,
    /// The caller. Its id is always lower, so every walk ends.
    pub parent: Option<FrameId>,
}

impl Frame {
    /// Whether the file belongs to Python or an installed package.
    pub fn is_library(&self) -> bool {
        ["site-packages", "dist-packages", "/lib/python3", "<frozen "].iter().any(|part| self.file.contains(part))
    }
}

/// Where an instruction came from. Every pass hands it on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub span: Span,
    /// The `op_name`, such as `jit(step)/block_0/mlp/dot_general`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Arc<str>>,
    /// The innermost frame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<FrameId>,
}
