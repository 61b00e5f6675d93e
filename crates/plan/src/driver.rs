//! From a module to a plan, by policy.

use gantry_hlo::Module;

use crate::{Device, Error, Options, Plan};

/// Plans a verified module for a device.
pub fn plan(_module: &Module, _device: &Device, _options: &Options) -> Result<Plan, Error> {
    Err(Error::Options("no policy is connected yet".into()))
}
