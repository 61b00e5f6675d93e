//! Gantry's CPU back end: executes a [`Plan`](gantry_plan::Plan) for the `cpu` profile on a pool of threads.
//!
//! | Module | Turns |
//! |---|---|
//! | `schedule`, `run` | steps into waves of pieces, which the `team` of threads shares out |
//! | `stage` | a piece of a kernel into loop nests, matrix products, sorts, scans and scatters |
//! | `tile` | the scalar expressions of a loop nest into operations on cache-sized tiles |
//! | `native` | a run of such operations into one loop of machine code |
//! | `simd` | any other into a precompiled routine for the processor's widest vector instructions |
//!
//! Every access is checked against the array that it belongs to, once for each tile, so no plan can reach other
//! memory. That threads do not write what others are using is the plan checker's guarantee.
//!
//! This crate is internal to Gantry and may change in any release. Programs should depend on `gantry`.

#[macro_use]
mod simd;

mod error;
mod executable;
mod memory;
mod native;
mod run;
mod schedule;
mod stage;
mod team;
mod tile;

pub use error::Error;
pub use executable::{Executable, Observer};
use gantry_plan::Device;
pub use memory::zeros;
pub use simd::VectorSet;

/// This machine's profile, for `threads` threads or as many as may run at once.
pub fn device(threads: Option<u32>) -> Device {
    let available = || std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
    let mut device = Device::cpu(threads.unwrap_or_else(available).max(1));
    let lanes = VectorSet::widest().lanes() as u32;
    device.rates.flops *= f64::from(lanes) / f64::from(device.occupancy.warp);
    device.occupancy.warp = lanes;
    device
}

/// The name of the vector instructions that kernels use on this machine.
pub fn vector_set() -> &'static str {
    VectorSet::widest().name()
}
