//! Why there is no plan.

use crate::check::Violation;
use crate::explain::{Bytes, Peak};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The options or the device profile do not suit the module.
    #[error("{0}")]
    Options(String),
    /// Its message lists the buffers that are live at the peak.
    #[error("the plan needs {}, which is over the memory budget of {}\n{peak}", Bytes(*.needed), Bytes(*.budget))]
    OverBudget { budget: u64, needed: u64, peak: Box<Peak> },
    /// The text is not a saved plan, or not one of this version.
    #[error("{0}")]
    Saved(String),
    /// The checker objects.
    #[error("the plan is not valid: {0}")]
    Invalid(#[from] Violation),
}
