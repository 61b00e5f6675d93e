//! Measures an adapter's rates.

use gantry_plan::Device;

use crate::{Error, Gpu, Reporter};

/// The adapter's profile, with measured rates.
pub async fn tune(_gpu: &Gpu, _progress: Reporter<'_>) -> Result<Device, Error> {
    Err(Error::Unsupported("this build cannot tune a GPU".into()))
}
