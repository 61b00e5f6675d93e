//! What the interpreter refuses.

use gantry_hlo::{
    BinaryOp, Computation, ComputationId, Instruction, InstructionRef, LibraryCall, Module, Op, Shape, UnaryOp,
};

use crate::{Error, Unsupported};

/// How often each value is used. It is 0 for those that neither the root nor a side effect depends on.
pub(crate) fn uses(computation: &Computation) -> Vec<u32> {
    let mut uses = vec![0; computation.instructions.len()];
    uses[computation.root.index()] = 1;
    for (id, instruction) in computation.iter().rev() {
        uses[id.index()] += u32::from(match &instruction.op {
            Op::CustomCall(call) => call.has_side_effect,
            other => matches!(other, Op::Unknown(_)),
        });
        if uses[id.index()] > 0 {
            instruction.operands.iter().for_each(|operand| uses[operand.index()] += 1);
        }
    }
    uses
}

/// Every instruction that a run could reach.
fn reachable(module: &Module) -> Vec<InstructionRef> {
    let mut is_called = vec![false; module.computations.len()];
    is_called[module.entry.index()] = true;
    let mut found = Vec::new();
    for (index, computation) in module.computations.iter().enumerate().rev() {
        if is_called[index] {
            let uses = uses(computation);
            for (id, instruction) in computation.iter().filter(|(id, _)| uses[id.index()] > 0) {
                instruction.op.computations().iter().for_each(|called| is_called[called.index()] = true);
                found.push(InstructionRef { computation: ComputationId::new(index), instruction: id });
            }
        }
    }
    found
}

/// Every instruction that a run could reach and the interpreter cannot execute, in the order of the text.
pub fn unsupported(module: &Module) -> Vec<Unsupported> {
    let object = |at: InstructionRef| {
        objection(&module.computations[at.computation], &module[at]).map(|reason| Unsupported::new(module, at, reason))
    };
    let mut found: Vec<Unsupported> = reachable(module).into_iter().filter_map(object).collect();
    found.sort_by_key(|one| (one.span.start, one.at));
    found
}

/// Asks the allocator for the largest value and the room to compute it, since a failure later would abort.
pub(crate) fn check_memory(module: &Module) -> Result<(), Error> {
    let need = |instruction: &Instruction| {
        let working = match instruction.op {
            Op::Dot(_) | Op::Convolution(_) => 8,
            Op::Fft { .. } => 32,
            _ => 0,
        };
        let arrays = instruction.shape.leaves().into_iter();
        arrays
            .map(|array| array.elements().saturating_mul(array.element.bytes() + working))
            .fold(0, u64::saturating_add)
    };
    let largest = reachable(module).into_iter().map(|at| (need(&module[at]), at)).max();
    match largest {
        Some((bytes, at)) if Vec::<u8>::new().try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX)).is_err() => {
            Err(Error::OutOfMemory { name: module[at].name.clone(), span: module[at].origin.span, bytes })
        }
        _ => Ok(()),
    }
}

fn objection(computation: &Computation, instruction: &Instruction) -> Option<String> {
    if instruction.shape.leaves().iter().any(|array| !array.dynamic.is_empty()) {
        return Some(format!("the shape {} is dynamic", instruction.shape));
    }
    let first = instruction.operands.first().and_then(|&id| computation[id].shape.as_array());
    let is_complex = first.is_some_and(|array| array.element.is_complex());
    match &instruction.op {
        Op::Binary(BinaryOp::Remainder)
        | Op::Unary(
            UnaryOp::Erf | UnaryOp::Erfc | UnaryOp::ErfInv | UnaryOp::Lgamma | UnaryOp::Digamma | UnaryOp::BesselI1e,
        ) if is_complex => Some(format!("{} is not defined for complex numbers", instruction.op.opcode())),
        Op::RngBitGenerator(_) if !first.is_some_and(|state| matches!(state.bytes(), 16 | 24)) => {
            Some("the state of a bit generator must be two or three 64-bit words".into())
        }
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
