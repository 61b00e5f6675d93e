//! The interpreter that defines what a program means.
//!
//! It is written to be obviously right, and shares nothing with the planner. Floats are computed in `f64` and rounded
//! to their type once for each instruction, sums and products of matrices included.
//!
//! This crate is internal to Gantry and may change in any release. Programs should depend on `gantry`.

mod array;
mod batch_norm;
mod bit_generator;
mod compare;
mod complex;
mod contract;
mod error;
mod fft;
mod function;
mod indexing;
mod interpreter;
mod linalg;
mod movement;
mod random;
mod reduce;
mod scalar;
mod sort;
mod special;
mod support;
mod window;

use gantry_hlo::{InstructionRef, Literal, Module};

pub use compare::{Difference, compare, element_text, module_tolerance, tolerance};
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
    inputs: &[Literal],
    observe: &mut dyn FnMut(InstructionRef, &[Literal]),
) -> Result<Vec<Literal>, Error> {
    run_edited(module, inputs, &mut |at, arrays| observe(at, arrays))
}

/// Like [`run_observed`], and goes on with the values that `observe` leaves, which must keep their shapes.
pub fn run_edited(
    module: &Module,
    inputs: &[Literal],
    observe: &mut dyn FnMut(InstructionRef, &mut [Literal]),
) -> Result<Vec<Literal>, Error> {
    let refused = unsupported(module);
    if !refused.is_empty() {
        return Err(Error::Unsupported(refused));
    }
    let entry = module.entry();
    let parameters: Vec<_> = entry.parameters.iter().map(|&id| entry[id].shape.leaves()).collect();
    let expected = parameters.concat();
    if expected.len() != inputs.len() {
        return Err(Error::InputCount { expected: expected.len(), given: inputs.len() });
    }
    for (index, (expected, given)) in expected.iter().zip(inputs.iter().map(Literal::shape)).enumerate() {
        if (expected.element, &expected.dims) != (given.element, &given.dims) {
            return Err(Error::InputShape { index, expected: expected.to_string(), given: given.to_string() });
        }
    }
    support::check_memory(module)?;
    let mut inputs = inputs.iter().cloned();
    let arguments = parameters.iter().map(|arrays| inputs.by_ref().take(arrays.len()).collect()).collect();
    Ok(interpreter::Interpreter { module, observe }.call(module.entry, arguments))
}
