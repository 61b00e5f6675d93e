//! The interpreter that defines what a program means.
//!
//! It is written to be obviously right, and shares nothing with the planner. Floats are computed in `f64` and rounded
//! to their type once for each instruction, sums and products of matrices included.
//!
//! This crate is internal to Gantry and may change in any release. Programs should depend on `gantry`.

mod compare;
mod error;
mod random;
mod support;

use gantry_hlo::{InstructionRef, Literal, Module};

pub use compare::{Difference, compare, element_text, tolerance};
pub use error::{Error, Unsupported};
pub use random::random_inputs;
pub use support::unsupported;

/// Runs a verified module. Inputs and results are flattened, depth first.
pub fn run(module: &Module, inputs: &[Literal]) -> Result<Vec<Literal>, Error> {
    run_observed(module, inputs, &mut |_, _| {})
}

/// Like [`run`], and shows `observe` each instruction's flattened value whenever it is computed: in every iteration of
/// a loop, but not inside combiners and comparators.
pub fn run_observed(
    module: &Module,
    _inputs: &[Literal],
    _observe: &mut dyn FnMut(InstructionRef, &[Literal]),
) -> Result<Vec<Literal>, Error> {
    Err(Error::Unsupported(unsupported(module)))
}
