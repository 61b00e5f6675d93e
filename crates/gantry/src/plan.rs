use std::fmt;
use std::path::Path;
use std::sync::Arc;

use gantry_plan::report::{Report, Summary};

use crate::files::{self, atomic};
use crate::{Device, ErrorKind, Result, summary};

/// How a program runs on a device: its kernels, their order, streams and launch dimensions, and every buffer's place.
///
/// The independent checker has accepted it. It prints as the summary of `gantry plan`. Clones share the data.
#[derive(Clone)]
pub struct Plan(pub(crate) Arc<gantry_plan::Plan>);

/// A plan's headline figures.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figures {
    /// Launches and copies in the program text, a loop body counted once.
    pub kernels: u64,
    /// Streams in use.
    pub streams: u32,
    /// All temporary allocations together, scratch included.
    pub temp_bytes: u64,
    /// All results.
    pub output_bytes: u64,
    /// All parameters.
    pub parameter_bytes: u64,
    /// What must fit on the device: those three and constants, a donated buffer counted once.
    pub total_bytes: u64,
    /// The most temporary bytes live at once under this schedule.
    pub lower_bound_bytes: u64,
    /// The cost model's time for one run, or `None` if it does not know some step's.
    pub predicted_seconds: Option<f64>,
}

impl Plan {
    /// Reads and checks a saved plan.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_saved(&files::read_text(path)?).map_err(|error| error.at(path.display()))
    }

    pub(crate) fn from_saved(text: &str) -> Result<Self> {
        let plan = gantry_plan::Plan::from_json(text).map_err(|error| ErrorKind::Plan.error(error))?;
        Ok(Self(Arc::new(plan)))
    }

    /// Writes a self-contained file for [`Plan::open`], `gantry run --plan` and the viewer.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic::write(path.as_ref(), &self.0.to_json())
    }

    /// The profile that it was made for.
    pub fn device(&self) -> Device {
        Device(self.0.device.clone())
    }

    /// Works out the headline figures.
    pub fn figures(&self) -> Figures {
        let summary = Summary::of(&self.0);
        Figures {
            kernels: summary.kernels,
            streams: summary.streams,
            temp_bytes: summary.temp_bytes,
            output_bytes: summary.output_bytes,
            parameter_bytes: summary.parameter_bytes,
            total_bytes: summary.total_bytes,
            lower_bound_bytes: summary.lower_bound_bytes,
            predicted_seconds: summary.predicted_seconds,
        }
    }

    /// The JSON object of `gantry plan --json`: the figures, the memory peak, and every step and buffer.
    pub fn report(&self) -> String {
        serde_json::to_string(&Report::of(&self.0)).expect("a report has no map whose keys are not strings")
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&summary::summary(&self.0, summary::LISTED))
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (module, device) = (&self.0.module.name, &self.0.device.name);
        f.debug_struct("Plan").field("module", module).field("device", device).finish_non_exhaustive()
    }
}
