use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind, Result};

/// Whose rules make a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Policy {
    /// Gantry's own passes.
    Best,
    /// XLA's original passes, as a baseline.
    Classic,
    /// What XLA decided for a scheduled module.
    AsWritten,
}

impl Policy {
    fn inner(self) -> gantry_plan::Policy {
        match self {
            Self::Best => gantry_plan::Policy::Best,
            Self::Classic => gantry_plan::Policy::Classic,
            Self::AsWritten => gantry_plan::Policy::AsWritten,
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner().fmt(f)
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("policy", name)
    }
}

/// The variant that the command line calls `name`.
pub(crate) fn choose<T: clap::ValueEnum>(what: &str, name: &str) -> Result<T> {
    T::from_str(name, false).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<String> = values.map(|value| value.get_name().to_owned()).collect();
        ErrorKind::Input.error(format!("there is no {what} named `{name}`; choose from {}", names.join(", ")))
    })
}

/// Choices for the planner. What is not set is left to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlanOptions(pub(crate) gantry_plan::Options);

impl PlanOptions {
    /// No choice made.
    pub fn new() -> Self {
        Self::default()
    }

    /// By default [`Policy::AsWritten`] for a module that XLA has scheduled, and [`Policy::Best`] for any other.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.0.policy = Some(policy.inner());
        self
    }

    /// The most streams to use.
    pub fn streams(mut self, streams: u32) -> Self {
        self.0.streams = Some(streams);
        self
    }

    /// A limit on [`Figures::total_bytes`](crate::Figures::total_bytes). Planning fails if it cannot be met.
    pub fn memory_budget(mut self, bytes: u64) -> Self {
        self.0.memory_budget = Some(bytes);
        self
    }
}
