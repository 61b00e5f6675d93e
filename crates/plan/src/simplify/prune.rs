//! Removes instructions and computations that nothing needs.

use gantry_hlo::{Computation, ComputationId, ElementType, Instruction, InstructionId, Module, Op};

/// Whether an operation may matter although its result is unused.
pub fn has_effect(op: &Op) -> bool {
    match op {
        Op::CustomCall(call) => call.has_side_effect,
        Op::Unknown(_) => true,
        _ => false,
    }
}

/// An effect inside a loop, a branch or a call shows outside as a token among its results.
fn must_stay(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Parameter(_) => true,
        Op::While { .. } | Op::Conditional { .. } | Op::Call(_) => {
            instruction.shape.leaves().iter().any(|leaf| leaf.element == ElementType::Token)
        }
        _ => has_effect(&instruction.op),
    }
}

pub fn remove_dead_instructions(computation: &mut Computation) {
    let mut live = vec![false; computation.instructions.len()];
    live[computation.root.index()] = true;
    for (id, instruction) in computation.iter().rev() {
        if live[id.index()] || must_stay(instruction) {
            live[id.index()] = true;
            instruction.operands.iter().for_each(|operand| live[operand.index()] = true);
        }
    }
    let positions = compact(&mut computation.instructions, &live);
    let operands = computation.instructions.iter_mut().flat_map(|instruction| &mut instruction.operands);
    for id in operands.chain(&mut computation.parameters).chain([&mut computation.root]) {
        *id = InstructionId::new(positions[id.index()]);
    }
}

/// Keeps the computations that the entry reaches.
pub fn prune(mut module: Module) -> Module {
    let mut live = vec![false; module.computations.len()];
    live[module.entry.index()] = true;
    for (position, computation) in module.computations.iter_mut().enumerate().rev() {
        if live[position] {
            callees(computation).for_each(|callee| live[callee.index()] = true);
        }
    }
    let positions = compact(&mut module.computations, &live);
    for id in module.computations.iter_mut().flat_map(callees).chain([&mut module.entry]) {
        *id = ComputationId::new(positions[id.index()]);
    }
    module
}

fn callees(computation: &mut Computation) -> impl Iterator<Item = &mut ComputationId> {
    computation.instructions.iter_mut().flat_map(|instruction| instruction.op.computations_mut())
}

/// Drops the items that are not live, and returns the new position of each that is.
fn compact<T>(items: &mut Vec<T>, live: &[bool]) -> Vec<usize> {
    let mut flags = live.iter();
    items.retain(|_| flags.next() == Some(&true));
    live.iter().scan(0, |next, &live| Some(std::mem::replace(next, *next + usize::from(live)))).collect()
}
