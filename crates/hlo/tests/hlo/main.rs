//! The readers, the printer and the verifier, through their public surface.

mod faults;
mod limits;
mod mutation;
mod saved;
mod stablehlo;
mod text;

use gantry_hlo::{Instruction, Literal, Module, Span};

const OPERATIONS_HLO: &str = include_str!("../programs/operations.hlo");
const OPERATIONS_MLIR: &str = include_str!("../programs/operations.mlir");
const OPERATIONS_GENERIC: &str = include_str!("../programs/operations.generic.mlir");
const DUMP: &str = include_str!("../programs/dump.hlo");
const SHARDED: &str = include_str!("../programs/sharded.mlir");
const PROGRAMS: [&str; 5] = [OPERATIONS_HLO, OPERATIONS_MLIR, OPERATIONS_GENERIC, DUMP, SHARDED];

fn read(text: &str) -> Module {
    gantry_hlo::read(text).unwrap_or_else(|error| panic!("{}", error.render("test", text)))
}

/// The error as a user sees it.
fn refusal(text: &str) -> String {
    gantry_hlo::read(text).map(|_| ()).expect_err("it is read").render("test", text)
}

fn find<'a>(module: &'a Module, name: &str) -> &'a Instruction {
    let mut instructions = module.computations.iter().flat_map(|computation| &computation.instructions);
    instructions.find(|instruction| instruction.name == name).unwrap_or_else(|| panic!("no {name} in {module}"))
}

fn without_spans(mut module: Module) -> Module {
    let instructions = module.computations.iter_mut().flat_map(|computation| &mut computation.instructions);
    instructions.for_each(|instruction| instruction.origin.span = Span::default());
    module
}

/// The results of a module without parameters.
fn results(module: &Module) -> Vec<Vec<f64>> {
    gantry_reference::run(module, &[]).unwrap().iter().map(Literal::to_f64s).collect()
}
