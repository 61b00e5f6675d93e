//! Copies a module, replacing each call by what it calls.

use std::sync::Arc;

use gantry_hlo::{Computation, ComputationId, Instruction, InstructionId, Module, Op, Origin};

use super::body::Body;
use super::{counted, prune};

/// Nested calls can double a module at every level. Past this many copies, calls stay and are refused.
const MOST_COPIES: usize = 8_000_000;
const MOST_UNROLLED_TRIPS: u64 = 8;
const MOST_UNROLLED_INSTRUCTIONS: u64 = 800;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    On,
    Off,
}

/// Computations keep their ids. Those that were inlined everywhere are left for [`prune`].
pub fn inline(module: &Module, rules: Rules) -> Module {
    let mut computations = Vec::with_capacity(module.computations.len());
    let mut budget = MOST_COPIES;
    for computation in &module.computations {
        let mut inliner = Inliner { body: Body::new(&computations, rules), callees: &computations, budget, rules };
        let mut copies = Vec::with_capacity(computation.instructions.len());
        for instruction in &computation.instructions {
            copies.push(inliner.add(renumbered(instruction, &copies)));
        }
        budget = inliner.budget;
        let mut copy = Computation {
            name: computation.name.clone(),
            instructions: inliner.body.finish(),
            parameters: computation.parameters.iter().map(|parameter| copies[parameter.index()]).collect(),
            root: copies[computation.root.index()],
        };
        prune::remove_dead_instructions(&mut copy);
        computations.push(copy);
    }
    Module {
        name: module.name.clone(),
        computations,
        entry: module.entry,
        is_scheduled: false,
        aliases: module.aliases.clone(),
        attributes: module.attributes.clone(),
        frames: module.frames.clone(),
    }
}

struct Inliner<'a> {
    body: Body<'a>,
    /// Each has had its own calls inlined already, so no copy recurses.
    callees: &'a [Computation],
    budget: usize,
    rules: Rules,
}

impl Inliner<'_> {
    fn add(&mut self, instruction: Instruction) -> InstructionId {
        let inlined = match &instruction.op {
            Op::Call(callee) => self.copy(*callee, &instruction.operands, &instruction.origin, true),
            Op::Fusion { computation, .. } => {
                self.copy(*computation, &instruction.operands, &instruction.origin, false)
            }
            Op::While { condition, body } if self.rules == Rules::On => self.unroll(&instruction, *condition, *body),
            Op::Conditional { branches } if self.rules == Rules::On => self.take_branch(&instruction, branches),
            _ => None,
        };
        inlined.unwrap_or_else(|| self.body.add(instruction))
    }

    /// A short loop of elementwise work, such as the rounds of a hash, becomes one kernel when unrolled.
    fn unroll(&mut self, repeat: &Instruction, condition: ComputationId, body: ComputationId) -> Option<InstructionId> {
        let (&initial, trip) = (repeat.operands.first()?, &self.callees[body.index()]);
        let start = |position: usize| self.body.integer(self.body.tuple_element(initial, position)?);
        let trips = counted::trip_count(&self.callees[condition.index()], trip, start)?;
        let short = trips <= MOST_UNROLLED_TRIPS
            && trips * trip.instructions.len() as u64 <= MOST_UNROLLED_INSTRUCTIONS
            && trip.instructions.iter().all(|instruction| is_pointwise(&instruction.op));
        if trips > 1 && !short {
            return None;
        }
        (0..trips).try_fold(initial, |state, _| self.copy(body, &[state], &repeat.origin, false))
    }

    fn take_branch(&mut self, choice: &Instruction, branches: &[ComputationId]) -> Option<InstructionId> {
        let selector = *choice.operands.first()?;
        let value = self.body.integer(selector)?;
        let taken = match self.body.array(selector)?.element {
            gantry_hlo::ElementType::Pred => usize::from(value == 0),
            _ => usize::try_from(value).unwrap_or(usize::MAX).min(branches.len().checked_sub(1)?),
        };
        self.copy(*branches.get(taken)?, &[*choice.operands.get(taken + 1)?], &choice.origin, false)
    }

    /// `nests` says whether the callee's scopes are relative to the call's, as JAX writes them.
    fn copy(
        &mut self,
        callee: ComputationId,
        arguments: &[InstructionId],
        site: &Origin,
        nests: bool,
    ) -> Option<InstructionId> {
        let callee = &self.callees[callee.index()];
        self.budget = self.budget.checked_sub(callee.instructions.len())?;
        let mut copies = Vec::with_capacity(callee.instructions.len());
        for instruction in &callee.instructions {
            copies.push(match instruction.op {
                Op::Parameter(number) => arguments[number],
                _ => {
                    let mut copy = renumbered(instruction, &copies);
                    inherit(&mut copy.origin, site, nests);
                    self.body.add(copy)
                }
            });
        }
        Some(copies[callee.root.index()])
    }
}

fn is_pointwise(op: &Op) -> bool {
    op.is_elementwise()
        || matches!(
            op,
            Op::Parameter(_)
                | Op::Constant(_)
                | Op::Tuple
                | Op::GetTupleElement(_)
                | Op::Iota { .. }
                | Op::BitcastConvert
                | Op::Reshape
                | Op::Broadcast { .. }
                | Op::Slice(_)
                | Op::DynamicSlice
        )
}

/// Control predecessors are dropped: values order pure instructions, and fusion keeps effects in text order.
fn renumbered(instruction: &Instruction, copies: &[InstructionId]) -> Instruction {
    let mut copy = instruction.clone();
    copy.operands.iter_mut().for_each(|operand| *operand = copies[operand.index()]);
    copy.control_predecessors.clear();
    copy
}

fn inherit(origin: &mut Origin, site: &Origin, nests: bool) {
    /// Scopes grow with every level of calls, and nobody reads one longer than this.
    const LONGEST_SCOPE: usize = 1024;
    origin.frame = origin.frame.or(site.frame);
    origin.scope = match (origin.scope.take(), &site.scope) {
        (Some(own), Some(outer)) if nests && !own.starts_with(&**outer) && own.len() + outer.len() < LONGEST_SCOPE => {
            Some(Arc::from(format!("{outer}/{own}")))
        }
        (own, outer) => own.or_else(|| outer.clone()),
    };
}
