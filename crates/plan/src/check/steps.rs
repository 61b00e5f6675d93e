//! Each step on its own.

use gantry_hlo::ElementType;
use rustc_hash::FxHashSet;

use super::storage::{known_buffer, known_instruction};
use super::{Checked, Locate, Violation, buffer_name, extent, indices, require, step_name};
use crate::Plan;
use crate::device::DeviceKind;
use crate::kernel::{Access, Kernel};
use crate::plan::{Action, BufferId, BufferKind, Carried, FlatStep, Repeat, Step, total};

pub(super) fn check_ids(plan: &Plan, flat: &[FlatStep<'_>]) -> Result<(), Violation> {
    let check = |(position, at): (usize, &FlatStep<'_>)| ids(plan, at, flat.len()).at(|| step_name(position, at.step));
    flat.iter().enumerate().try_for_each(check)
}

fn ids(plan: &Plan, FlatStep { step, position, .. }: &FlatStep<'_>, count: usize) -> Checked {
    step.instructions.iter().try_for_each(|&instruction| known_instruction(plan, instruction))?;
    let mut buffers = step.reads.iter().chain(&step.writes).copied().chain(named(&step.action));
    buffers.try_for_each(|buffer| known_buffer(plan, buffer))?;
    require!(step.stream as usize <= count.max(64), "its stream {} is beyond any in use", step.stream);
    for wait in &step.waits_for {
        require!((*wait as usize) < *position, "it waits for position {wait} of its list, which is not before it");
    }
    let cost = step.cost;
    let figures = [cost.flops, cost.transcendentals, cost.bytes, cost.seconds, Some(cost.occupancy)];
    require!(figures.iter().flatten().all(|figure| figure.is_sign_positive() || *figure == 0.0), "a cost is negative");
    if let Action::Kernel { kernel, .. } = step.action {
        require!(kernel.index() < plan.kernels.len(), "there is no kernel {}", kernel.0);
    }
    Ok(())
}

/// The buffers that an action names, outside its bodies.
pub(super) fn named(action: &Action) -> Vec<BufferId> {
    match action {
        Action::Kernel { arguments, .. } => arguments.clone(),
        Action::Copy { from, to } => vec![*from, *to],
        Action::Opaque => Vec::new(),
        Action::Loop { repeat, state, .. } => {
            let predicate = if let Repeat::While { predicate, .. } = repeat { Some(*predicate) } else { None };
            state.iter().flat_map(|it| [it.initial, it.current, it.next, it.result]).chain(predicate).collect()
        }
        Action::Branch { selector, results, .. } => {
            let merged = results.iter().flat_map(|merged| merged.branches.iter().chain([&merged.result]));
            merged.chain([selector]).copied().collect()
        }
    }
}

/// A step's `reads` and `writes` say what its action does, and the action can be carried out.
pub(super) fn check_rules(plan: &Plan, flat: &[FlatStep<'_>]) -> Result<(), Violation> {
    let donated = plan.module.aliases.iter().filter_map(|alias| plan.parameters.get(alias.parameter));
    let donated: FxHashSet<u32> = donated.map(|port| plan.buffers[port.buffer].allocation.0).collect();
    for (position, FlatStep { step, .. }) in flat.iter().enumerate() {
        let checker = StepChecker {
            plan,
            step,
            reads: step.reads.iter().copied().collect(),
            writes: step.writes.iter().copied().collect(),
        };
        checker.targets(&donated).and_then(|()| checker.action()).at(|| step_name(position, step))?;
    }
    Ok(())
}

struct StepChecker<'a> {
    plan: &'a Plan,
    step: &'a Step,
    reads: FxHashSet<BufferId>,
    writes: FxHashSet<BufferId>,
}

impl StepChecker<'_> {
    fn name(&self, buffer: BufferId) -> String {
        buffer_name(self.plan, buffer)
    }

    fn targets(&self, donated: &FxHashSet<u32>) -> Checked {
        let has_waves = self.plan.device.kind == DeviceKind::Wgpu;
        require!(self.step.wave.is_some() == has_waves, "a step has a wave exactly if the device is a wgpu one");
        for &write in self.step.writes.iter().filter(|&&write| self.plan.buffers[write].size > 0) {
            let allocation = self.plan.buffers[write].allocation;
            let is_writable = match self.plan.allocations[allocation].kind {
                BufferKind::Constant => false,
                BufferKind::Parameter => donated.contains(&allocation.0),
                BufferKind::Output | BufferKind::Temp => true,
            };
            require!(is_writable, "it writes {} over a constant or a parameter that is not donated", self.name(write));
        }
        Ok(())
    }

    fn action(&self) -> Checked {
        match &self.step.action {
            Action::Kernel { kernel, arguments } => self.kernel(&self.plan.kernels[*kernel], arguments)?,
            Action::Copy { from, to } => {
                require!(
                    self.step.reads == [*from] && self.step.writes == [*to],
                    "it lists other buffers than it copies"
                );
                require!(self.plan.buffers[*from].size == self.plan.buffers[*to].size, "it copies to another size");
                require!(!self.overlap(*from, *to), "it copies {} onto itself", self.name(*from));
            }
            Action::Opaque => {}
            Action::Loop { repeat, state, .. } => {
                for &Carried { initial, current, next, result } in state {
                    self.lists(&[initial], &[current, result])?;
                    self.coincide(initial, &[current, next, result])?;
                }
                if let Repeat::While { predicate, .. } = repeat {
                    self.scalar(*predicate, &[ElementType::Pred])?;
                }
            }
            Action::Branch { selector, branches, results } => {
                self.lists(&[*selector], &[])?;
                let element = self.scalar(*selector, &[ElementType::Pred, ElementType::S32])?;
                let is_right = if element == ElementType::Pred { branches.len() == 2 } else { !branches.is_empty() };
                require!(is_right, "a {element} cannot choose among {} branches", branches.len());
                for merged in results {
                    require!(merged.branches.len() == branches.len(), "a result lacks a buffer for each branch");
                    self.lists(&[], &[merged.result])?;
                    self.coincide(merged.result, &merged.branches)?;
                }
            }
        }
        let is_listed = |buffer: &BufferId| self.reads.contains(buffer) || self.writes.contains(buffer);
        let is_solid = |buffer: &&BufferId| self.plan.buffers[**buffer].size > 0;
        for inner in self.step.bodies().into_iter().flatten() {
            self.lists(&[], &inner.writes)?;
            if let Some(&read) = inner.reads.iter().filter(is_solid).find(|read| !is_listed(read)) {
                return Err(format!("it does not list {}, which {} reads", self.name(read), inner.name));
            }
        }
        match named(&self.step.action).iter().filter(is_solid).find(|buffer| !is_listed(buffer)) {
            Some(&buffer) => Err(format!("it does not list {}, which it uses", self.name(buffer))),
            None => Ok(()),
        }
    }

    fn kernel(&self, kernel: &Kernel, buffers: &[BufferId]) -> Checked {
        let wanted = kernel.arguments.len();
        require!(buffers.len() == wanted, "it passes {} arguments to a kernel of {wanted}", buffers.len());
        let mut stored = 0;
        for (at, (argument, &buffer)) in kernel.arguments.iter().zip(buffers).enumerate() {
            let bytes = argument.elements.saturating_mul(argument.element.bytes());
            let held = &self.plan.buffers[buffer];
            require!(
                held.size == bytes,
                "argument {at} takes {bytes} bytes, and {} has {}",
                self.name(buffer),
                held.size
            );
            require!(held.offset.is_multiple_of(argument.element.bytes()), "argument {at} is not aligned for its type");
            if argument.access == Access::Read {
                self.lists(&[buffer], &[])?;
                continue;
            }
            self.lists(&[], &[buffer])?;
            stored += 1;
            let bytes = extent(self.plan, buffer);
            let has_old = || self.step.reads.iter().any(|&old| extent(self.plan, old) == bytes);
            require!(
                argument.access == Access::Write || has_old(),
                "it updates {}, where it reads nothing",
                self.name(buffer)
            );
            for (other_at, &other) in buffers.iter().enumerate().filter(|&(other_at, _)| other_at != at) {
                if self.overlap(buffer, other) {
                    let is_in_place = extent(self.plan, other) == bytes
                        && (argument.access, kernel.arguments[other_at].access) == (Access::Write, Access::Read)
                        && indices::may_overwrite(kernel, other_at as u32, at as u32);
                    require!(
                        is_in_place,
                        "it writes {} over {}, which it still needs",
                        self.name(buffer),
                        self.name(other)
                    );
                }
            }
        }
        let (limits, may_run) = (&self.plan.device.limits, self.plan.refusals.is_empty());
        let bound: FxHashSet<(u32, u64, u64)> = buffers.iter().map(|&buffer| extent(self.plan, buffer)).collect();
        let bindings = total(bound.into_iter().map(|(_, start, end)| (end - start).div_ceil(limits.binding_bytes)));
        require!(
            bindings <= limits.bindings.into() || !may_run || self.plan.device.kind == DeviceKind::Cpu,
            "it needs {bindings} bindings, and the device has {}",
            limits.bindings
        );
        require!(stored == self.step.writes.len(), "it lists other writes than its kernel makes");
        Ok(())
    }

    fn lists(&self, reads: &[BufferId], writes: &[BufferId]) -> Checked {
        for (buffers, listed, verb) in [(reads, &self.reads, "reads"), (writes, &self.writes, "writes")] {
            for &buffer in buffers {
                require!(listed.contains(&buffer), "it does not list {} among its {verb}", self.name(buffer));
            }
        }
        Ok(())
    }

    fn overlap(&self, a: BufferId, b: BufferId) -> bool {
        let (a, b) = (extent(self.plan, a), extent(self.plan, b));
        a.0 == b.0 && a.1.max(b.1) < a.2.min(b.2)
    }

    fn coincide(&self, first: BufferId, others: &[BufferId]) -> Checked {
        let is_empty = |buffer: BufferId| self.plan.buffers[buffer].size == 0;
        for &other in others {
            let is_same = extent(self.plan, first) == extent(self.plan, other) || is_empty(first) && is_empty(other);
            require!(is_same, "{} and {} must lie on the same bytes", self.name(first), self.name(other));
        }
        Ok(())
    }

    fn scalar(&self, buffer: BufferId, elements: &[ElementType]) -> Checked<ElementType> {
        let shape = &self.plan.buffers[buffer].shape;
        require!(shape.elements() == 1 && elements.contains(&shape.element), "it cannot choose by a {shape}");
        Ok(shape.element)
    }
}
