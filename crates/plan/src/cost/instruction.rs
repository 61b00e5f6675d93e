//! The cost of an instruction that is not one of Gantry's own kernels.

use gantry_hlo::{Instruction, InstructionRef, Module};

use crate::Device;
use crate::program::Cost;

pub fn cost(module: &Module, at: InstructionRef, _device: &Device) -> Cost {
    let (computation, instruction) = (&module.computations[at.computation], &module[at]);
    let bytes = |of: &Instruction| of.shape.leaves().iter().map(|leaf| leaf.bytes() as f64).sum::<f64>();
    let read: f64 = instruction.operands.iter().map(|&operand| bytes(&computation[operand])).sum();
    Cost { bytes: Some(read + bytes(instruction)), occupancy: 1.0, ..Cost::default() }
}
