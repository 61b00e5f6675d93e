//! What a caller may choose.

use gantry_hlo::named_enum;
use serde::{Deserialize, Serialize};

use crate::as_written::Dump;
use crate::classic::Variants;

named_enum! {
    /// Whose rules make the plan.
    Policy {
        /// Gantry's own passes.
        Best = "best",
        /// XLA's original passes.
        Classic = "classic",
        /// What XLA decided for a scheduled module.
        AsWritten = "as-written",
    }
}

named_enum! {
    /// How much to fuse.
    Fusion {
        /// Whatever the cost model says pays.
        Full = "full",
        /// Elementwise producers into their consumers, never into a dot.
        Simple = "simple",
        /// One kernel for each instruction.
        Off = "off",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// By default `as-written` for a scheduled module, and `best` for any other.
    pub policy: Option<Policy>,
    /// By default the policy's own.
    pub fusion: Option<Fusion>,
    /// The most streams to use.
    pub streams: Option<u32>,
    /// A limit on the plan's total bytes.
    pub memory_budget: Option<u64>,
    /// Which of XLA's dated rules `classic` follows.
    pub classic: Variants,
    /// What XLA wrote beside the module, for `as-written`.
    pub dump: Dump,
}
