//! Plan, explain and run XLA programs on any GPU or on CPU threads.
//!
//! Read a [`Program`] from HLO or StableHLO text, and compile it once on a [`Runtime`]. Arrays stay on the device until
//! they are downloaded, so weights are uploaded once however often the program runs:
//!
//! ```
//! use gantry::{Array, Backend, Program, Runtime};
//!
//! let program = Program::read(
//!     "ENTRY main {
//!        w = f32[2,2] parameter(0)
//!        x = f32[2] parameter(1)
//!        ROOT y = f32[2] dot(w, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
//!      }",
//! )?;
//! let runtime = Runtime::new(Backend::Cpu)?;
//! let mut executable = runtime.compile(&program)?;
//!
//! let w = runtime.upload(&Array::new(&[2, 2], &[1.0_f32, 1.0, 1.0, 0.0])?)?;
//! let mut x = runtime.upload(&Array::new(&[2], &[1.0_f32, 0.0])?)?;
//! for _ in 0..10 {
//!     x = executable.run(vec![w.clone(), x])?.remove(0);
//! }
//! assert_eq!(x.download()?.values::<f32>()?, [89.0, 55.0]);
//! # Ok::<(), gantry::Error>(())
//! ```
//!
//! A [`Plan`] needs only a [`Device`] profile, so a program can be studied for hardware that is not at hand:
//!
//! ```
//! use gantry::{Device, PlanOptions, Program};
//!
//! let program = Program::read("ENTRY main { x = f32[1024] parameter(0)  ROOT y = f32[1024] tanh(x) }")?;
//! let plan = program.plan(&Device::built_in("h100")?, &PlanOptions::new().streams(1))?;
//! assert_eq!((plan.figures().kernels, plan.figures().output_bytes), (1, 4096));
//! println!("{plan}");
//! # Ok::<(), gantry::Error>(())
//! ```
//!
//! This crate, the command line and the file formats stay compatible between releases. The crates beneath it do not.

#![warn(missing_docs)]

mod array;
#[doc(hidden)]
pub mod cli;
mod device;
mod dump;
mod error;
pub mod files;
mod options;
mod plan;
mod program;
mod runtime;
mod shape;
mod signature;
mod summary;
mod text;
mod verify;
mod viewer;

pub use array::{Array, Element};
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use options::{PlanOptions, Policy};
pub use plan::{Figures, Plan};
pub use program::Program;
pub use runtime::{Backend, DeviceArray, Executable, Runtime};
pub use shape::{ElementType, Shape};
pub use signature::Parameter;
pub use viewer::Viewer;
