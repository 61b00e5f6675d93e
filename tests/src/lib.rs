//! Tests that span the planner and every back end. `docs/operations.md` says how to run and extend them.

pub mod accuracy;
pub mod differential;
pub mod file;
pub mod generate;
pub mod shrink;
pub mod target;

use gantry_hlo::{Instruction, InstructionId, Module, Op, Origin, Shape};

/// The module with these instructions of its entry as its results.
fn with_results(mut module: Module, results: Vec<InstructionId>) -> Module {
    let entry = &mut module.computations[module.entry];
    let shape = Shape::Tuple(results.iter().map(|&id| entry[id].shape.clone()).collect());
    entry.root = entry.push(Instruction::new("results", shape, Op::Tuple, results, Origin::default()));
    module
}
