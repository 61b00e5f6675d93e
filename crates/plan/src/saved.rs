//! The saved form of a plan.

use serde::Deserialize;

use crate::plan::FORMAT;
use crate::{Error, Plan};

/// The fields that tell a saved plan, of any version, from other JSON.
#[derive(Deserialize)]
struct Header {
    format: Option<u32>,
    allocations: Option<serde::de::IgnoredAny>,
    module: Option<serde::de::IgnoredAny>,
    #[serde(rename = "gantryPlan")]
    in_trace: Option<serde_json::Value>,
}

impl Plan {
    /// The self-contained text that [`Plan::from_json`] reads.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a plan has no map whose keys are not strings")
    }

    /// Reads a saved plan, or the one in a trace, and runs the checker on it.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        let damaged = |error: serde_json::Error| Error::Saved(format!("this is not a whole saved plan: {error}"));
        match serde_json::from_str(text).map_err(damaged)? {
            Header { format: Some(FORMAT), allocations: Some(_), module: Some(_), .. } => {}
            Header { in_trace: Some(plan), .. } => return Self::from_json(&plan.to_string()),
            Header { format: Some(format), .. } if format != FORMAT => {
                let message = format!("the plan has format {format}, and this version of Gantry reads format {FORMAT}");
                return Err(Error::Saved(message));
            }
            _ => {
                let message = "this is not a saved plan: `gantry plan --save` writes one, while `--json` only reports";
                return Err(Error::Saved(message.into()));
            }
        }
        let plan = serde_json::from_str(text).map_err(damaged)?;
        crate::check::check(&plan)?;
        Ok(plan)
    }
}
