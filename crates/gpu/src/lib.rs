//! WGSL for planned kernels, and the runner that executes a plan through wgpu, natively and in the browser.
//!
//! Whatever waits for the device is `async`. Natively it blocks instead of yielding, and [`block_on`] unwraps it.
//!
//! This crate is internal to Gantry and may change in any release. Programs should depend on `gantry`.

// In the browser, wgpu's objects are not `Send`. Natively they are, and share one code path.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

mod adapter;
mod array;
mod compile;
mod error;
mod executable;
mod gpu;
mod run;
mod tune;
pub mod wgsl;

pub use adapter::{Adapter, adapters};
pub use array::Array;
pub use error::Error;
pub use executable::{Executable, Run};
pub use gpu::Gpu;
pub use pollster::block_on;
pub use run::{Encoded, Observer, Progress, Reporter, Watch};
pub use tune::tune;
