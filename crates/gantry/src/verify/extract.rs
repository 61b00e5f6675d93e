//! One kernel's instructions as a module of their own.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gantry_hlo::{Computation, ComputationId, Instruction, InstructionId, Literal, Module, Op, Origin, Shape};
use gantry_plan::Plan;
use gantry_plan::plan::Step;

use super::locate;
use crate::error::from_reference;
use crate::{Array, Result};

/// The module, and the inputs that the reference gave those instructions after `earlier_runs` runs of them.
pub(super) fn kernel(
    plan: &Plan,
    step: &Step,
    earlier_runs: usize,
    arguments: &[Literal],
) -> Result<(Module, Vec<Array>)> {
    let stored: Vec<_> =
        locate::results(plan, step).into_iter().map(|buffer| plan.buffers[buffer].instruction).collect();
    let home = stored[0].computation;
    let at_home = |all: &[gantry_hlo::InstructionRef]| -> BTreeSet<InstructionId> {
        all.iter().filter(|at| at.computation == home).map(|at| at.instruction).collect()
    };
    let roots = at_home(&stored);
    let members = &at_home(&step.instructions) | &roots;
    let (entry, operands) = cut(&plan.module.computations[home], &members, &roots);

    let last = roots.last().copied();
    let (mut values, mut runs) = (BTreeMap::new(), 0);
    gantry_reference::run_observed(&plan.module, arguments, &mut |at, arrays| {
        if at.computation == home && runs <= earlier_runs {
            if operands.contains(&at.instruction) {
                values.insert(at.instruction, arrays.to_vec());
            }
            runs += usize::from(Some(at.instruction) == last);
        }
    })
    .map_err(from_reference)?;
    Ok((with_callees(&plan.module, entry), values.into_values().flatten().map(Array).collect()))
}

/// What `roots` need of `members`. Other operands become parameters, and are returned in the parameters' order.
fn cut(
    from: &Computation,
    members: &BTreeSet<InstructionId>,
    roots: &BTreeSet<InstructionId>,
) -> (Computation, BTreeSet<InstructionId>) {
    let is_kept = |id: InstructionId| match from[id].op {
        Op::Parameter(_) | Op::GetTupleElement(_) => false,
        Op::Constant(_) => members.contains(&id) || from[id].shape.bytes() <= 16,
        _ => members.contains(&id),
    };
    let (mut needed, mut pending) = (roots.clone(), Vec::from_iter(roots.clone()));
    while let Some(id) = pending.pop() {
        if is_kept(id) {
            pending.extend(from[id].operands.iter().filter(|&&operand| needed.insert(operand)));
        }
    }

    let mut computation = Computation { name: "kernel".into(), ..Computation::default() };
    let mut new_ids = HashMap::new();
    for &id in &needed {
        let Instruction { name, shape, op, operands, origin, .. } = from[id].clone();
        let instruction = if is_kept(id) {
            let operands = operands.iter().map(|operand| new_ids[operand]).collect();
            Instruction {
                attributes: from[id].attributes.clone(),
                ..Instruction::new(name, shape, op, operands, origin)
            }
        } else {
            computation.parameters.push(InstructionId::new(computation.instructions.len()));
            Instruction::new(
                name,
                shape,
                Op::Parameter(computation.parameters.len() - 1),
                Vec::new(),
                Origin::default(),
            )
        };
        new_ids.insert(id, computation.push(instruction));
    }
    let shape = Shape::Tuple(roots.iter().map(|&root| from[root].shape.clone()).collect());
    let results = roots.iter().map(|root| new_ids[root]).collect();
    computation.root = computation.push(Instruction::new("results", shape, Op::Tuple, results, Origin::default()));
    needed.retain(|&id| !is_kept(id));
    (computation, needed)
}

/// A module of `entry` and those of `from`'s computations that it reaches.
fn with_callees(from: &Module, entry: Computation) -> Module {
    let callees = |caller: &Computation| -> Vec<ComputationId> {
        caller.instructions.iter().flat_map(|instruction| instruction.op.computations()).collect()
    };
    let (mut reached, mut pending) = (BTreeSet::new(), callees(&entry));
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(callees(&from.computations[id]));
        }
    }
    let new_ids: HashMap<_, _> =
        reached.iter().enumerate().map(|(index, &id)| (id, ComputationId::new(index))).collect();
    let mut computations: Vec<_> = reached.iter().map(|&id| from.computations[id].clone()).chain([entry]).collect();
    for instruction in computations.iter_mut().flat_map(|computation| &mut computation.instructions) {
        instruction.op.computations_mut().into_iter().for_each(|callee| *callee = new_ids[callee]);
    }
    let (name, entry) = (format!("{}_kernel", from.name), ComputationId::new(reached.len()));
    Module { name, computations, entry, frames: from.frames.clone(), ..Module::default() }
}
