use std::path::Path;

use gantry_plan::device::{BUILT_IN, DeviceKind};

use crate::error::from_planner;
use crate::{ErrorKind, Result, files};

/// A device profile: all that the planner knows about where a plan will run.
///
/// [`Runtime::device`](crate::Runtime::device) gives that of a device at hand.
#[derive(Clone, Debug, PartialEq)]
pub struct Device(pub(crate) gantry_plan::Device);

impl Device {
    /// One of `h100`, `a100`, `v100`, `p100`, `webgpu`, `lavapipe` and `cpu`, the last being this machine's processor.
    pub fn built_in(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "cpu" => Some(gantry_cpu::device(None)),
            name => gantry_plan::Device::built_in(name),
        }
        .map(Self)
        .ok_or_else(|| {
            let names = BUILT_IN.join(", ");
            ErrorKind::Input
                .error(format!("there is no device named `{name}`; choose from {names}, or give a TOML file"))
        })
    }

    /// Reads a profile from a TOML file, such as `gantry tune` writes.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let device = gantry_plan::Device::from_toml(&files::read_text(path)?);
        device.map(Self).map_err(|error| from_planner(error).at(path.display()))
    }

    /// What `--device` takes: a built-in profile's name, or else a file's.
    pub fn find(name: &str) -> Result<Self> {
        let is_file = name.contains(['.', '/', '\\']) || Path::new(name).is_file();
        Self::built_in(name).or_else(|unknown| if is_file { Self::open(name) } else { Err(unknown) })
    }

    /// The profile's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn is_cpu(&self) -> bool {
        self.0.kind == DeviceKind::Cpu
    }
}
