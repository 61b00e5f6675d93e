//! Gantry's planner: from a module and a device profile to a [`Plan`].
//!
//! This crate is internal to Gantry and may change in any release. Programs should depend on `gantry`.

pub mod device;
pub mod kernel;
pub mod launch;
pub mod options;
pub mod plan;
pub mod program;

pub use device::Device;
pub use options::{Fusion, Options, Policy};
pub use plan::Plan;
