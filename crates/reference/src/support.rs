//! What the interpreter refuses.

use gantry_hlo::{Computation, ComputationId, Instruction, InstructionRef, LibraryCall, Module, Op, Shape};

use crate::Unsupported;

/// Which instructions the root depends on, and those with side effects.
pub(crate) fn needed(computation: &Computation) -> Vec<bool> {
    let mut needed = vec![false; computation.instructions.len()];
    needed[computation.root.index()] = true;
    for (id, instruction) in computation.iter().rev() {
        needed[id.index()] |= match &instruction.op {
            Op::CustomCall(call) => call.has_side_effect,
            Op::Unknown(_) => true,
            _ => false,
        };
        if needed[id.index()] {
            instruction.operands.iter().for_each(|operand| needed[operand.index()] = true);
        }
    }
    needed
}

/// Every instruction that a run could reach and the interpreter cannot execute, in the order of the text.
pub fn unsupported(module: &Module) -> Vec<Unsupported> {
    let mut reached = vec![false; module.computations.len()];
    reached[module.entry.index()] = true;
    let mut found = Vec::new();
    for (index, computation) in module.computations.iter().enumerate().rev() {
        if !reached[index] {
            continue;
        }
        let needed = needed(computation);
        for (id, instruction) in computation.iter().filter(|(id, _)| needed[id.index()]) {
            instruction.op.computations().iter().for_each(|called| reached[called.index()] = true);
            let at = InstructionRef { computation: ComputationId::new(index), instruction: id };
            found.extend(objection(computation, instruction).map(|reason| Unsupported::new(module, at, reason)));
        }
    }
    found.sort_by_key(|one| (one.span.start, one.at));
    found
}

fn objection(computation: &Computation, instruction: &Instruction) -> Option<String> {
    if instruction.shape.leaves().iter().any(|array| !array.dynamic.is_empty()) {
        return Some(format!("the shape {} is dynamic", instruction.shape));
    }
    match &instruction.op {
        Op::Constant(None) => {
            Some("the text leaves out this constant's values; dump with --xla_dump_large_constants=true".into())
        }
        Op::CustomCall(_) | Op::Unknown(_) if LibraryCall::of(computation, instruction).is_some() => None,
        Op::CustomCall(call) => Some(format!("the custom call {:?} is not supported", call.target)),
        Op::Unknown(unknown) => Some(format!("the operation {} is not supported", unknown.opcode)),
        Op::Bitcast => match (&computation[instruction.operands[0]].shape, &instruction.shape) {
            (Shape::Array(from), Shape::Array(to)) if from.bytes() == to.bytes() => None,
            _ => Some("this bitcast depends on the padding of a device's layout".into()),
        },
        _ => None,
    }
}
