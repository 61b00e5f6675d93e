//! Puts several trips of a counted loop in its body, if that body has no product, reduction or other costly operation.
//!
//! Elementwise trips then fuse, and the state goes through memory less often. A stencil cannot overwrite its state, and
//! would be followed by a copy; two trips write to each other's input instead.

use gantry_hlo::{Computation, ComputationId, Instruction, InstructionId, Module, Op, Origin, Shape};

use super::trips_of;

const MOST_TRIPS: u64 = 8;
const MOST_INSTRUCTIONS: u64 = 320;

/// The module with calls for the inliner to replace, or `None` if no loop gains.
pub fn unroll(module: &Module) -> Option<Module> {
    let trips_together = |outer: &Computation, instruction: &Instruction| {
        let Op::While { body, .. } = instruction.op else { return None };
        let trips = trips_of(module, outer, instruction)?;
        factor(&module.computations[body], trips).map(|factor| (factor, trips % factor))
    };
    let gains = |outer: &Computation| outer.instructions.iter().any(|own| trips_together(outer, own).is_some());
    module.computations.iter().any(gains).then_some(())?;

    let mut unrolled = Module { computations: Vec::new(), ..module.clone() };
    let mut ids: Vec<ComputationId> = Vec::new();
    for computation in &module.computations {
        let mut copy = Computation { name: computation.name.clone(), ..Computation::default() };
        let mut copies: Vec<InstructionId> = Vec::new();
        for original in &computation.instructions {
            let mut own = original.clone();
            own.operands.iter_mut().for_each(|operand| *operand = copies[operand.index()]);
            own.op.computations_mut().into_iter().for_each(|callee| *callee = ids[callee.index()]);
            if let (Some((factor, left_over)), Op::While { body, .. }) =
                (trips_together(computation, original), &mut own.op)
            {
                own.operands[0] = calls(&mut copy, *body, &own.shape, own.operands[0], left_over);
                let mut longer =
                    Computation { name: unrolled.computations[*body].name.clone(), ..Computation::default() };
                let state =
                    Instruction::new("state", own.shape.clone(), Op::Parameter(0), Vec::new(), own.origin.clone());
                longer.parameters = vec![longer.push(state)];
                longer.root = calls(&mut longer, *body, &own.shape, InstructionId::new(0), factor);
                *body = ComputationId::new(unrolled.computations.len());
                unrolled.computations.push(longer);
            }
            copies.push(copy.push(own));
        }
        copy.parameters = computation.parameters.iter().map(|parameter| copies[parameter.index()]).collect();
        copy.root = copies[computation.root.index()];
        ids.push(ComputationId::new(unrolled.computations.len()));
        unrolled.computations.push(copy);
    }
    unrolled.entry = ids[module.entry.index()];
    Some(unrolled)
}

fn calls(
    caller: &mut Computation,
    body: ComputationId,
    shape: &Shape,
    state: InstructionId,
    count: u64,
) -> InstructionId {
    (0..count).fold(state, |state, _| {
        caller.push(Instruction::new("trip", shape.clone(), Op::Call(body), vec![state], Origin::default()))
    })
}

/// How many trips go in one.
fn factor(body: &Computation, trips: u64) -> Option<u64> {
    let (mut is_stencil, mut work) = (false, 0);
    for instruction in &body.instructions {
        match &instruction.op {
            Op::Parameter(_) | Op::Constant(_) | Op::Tuple | Op::GetTupleElement(_) => {}
            Op::Iota { .. } | Op::Reshape | Op::Broadcast { .. } | Op::DynamicSlice => {}
            Op::Slice(_) | Op::Pad(_) | Op::Concatenate { .. } | Op::Reverse { .. } | Op::Transpose { .. } => {
                is_stencil = true
            }
            Op::DynamicUpdateSlice => is_stencil = true,
            op if op.is_elementwise() => work += 1,
            _ => return None,
        }
    }
    let most = if is_stencil { 2 } else { MOST_TRIPS }.min(MOST_INSTRUCTIONS / work.max(1)).min(trips / 2);
    // Trips left over are copied in front of the loop.
    (2..=most).rev().min_by_key(|&factor| trips / factor + 2 * (trips % factor))
}
