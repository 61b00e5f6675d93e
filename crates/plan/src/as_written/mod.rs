//! What XLA itself decided for a scheduled module.

mod folder;

use serde::{Deserialize, Serialize};

pub use folder::{DumpedModule, dumped_modules};

/// The texts that XLA writes beside a scheduled module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dump {
    /// `…after_optimizations-buffer-assignment.txt`
    pub buffer_assignment: Option<String>,
    /// `….thunk_sequence.txt`, which holds the launch dimensions.
    pub thunks: Option<String>,
}
