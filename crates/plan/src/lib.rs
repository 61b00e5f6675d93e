//! Gantry's planner: from a module and a device profile to a [`Plan`].
//!
//! This crate is internal to Gantry and may change in any release. Programs should depend on `gantry`.

pub mod as_written;
pub mod assemble;
pub mod best;
pub mod check;
pub mod classic;
pub mod copies;
pub mod cost;
pub mod device;
mod driver;
mod error;
pub mod expand;
pub mod explain;
pub mod fuse;
mod graph;
pub mod kernel;
pub mod launch;
mod lower;
pub mod memory;
pub mod options;
pub mod pack;
pub mod plan;
pub mod program;
pub mod report;
mod saved;
pub mod schedule;
pub mod simplify;
pub mod streams;
#[cfg(test)]
mod tests;
pub mod timetable;
pub mod timing;
pub mod trace;
pub mod waits;
pub mod waves;

pub use device::Device;
pub use driver::plan;
pub use error::Error;
pub use explain::diff;
pub use options::{Fusion, Options, Policy};
pub use plan::Plan;
