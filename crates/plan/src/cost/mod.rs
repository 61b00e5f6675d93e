//! What work costs on a device.

pub mod instruction;
pub mod kernel;
