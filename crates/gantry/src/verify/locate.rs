//! Compares what each kernel writes with the reference's value for the same instruction.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use gantry_hlo::{InstructionRef, Literal};
use gantry_plan::Plan;
use gantry_plan::plan::{Action, BufferId, Step};
use gantry_reference::Difference;

use super::Judge;
use crate::error::from_reference;
use crate::runtime::Watch;
use crate::{DeviceArray, Executable, Result};

/// Once this much is kept, the later trips of loops go unrecorded.
const KEPT_BYTES: u64 = 2 << 30;

/// The reference's arrays for each instruction that a kernel stores, once for each time that it was computed.
pub(super) struct Values<'a> {
    plan: &'a Plan,
    computed: HashMap<InstructionRef, Vec<Vec<Literal>>>,
}

pub(super) struct Divergence {
    pub step: usize,
    pub earlier_runs: usize,
    pub difference: Difference,
}

/// The buffers that a kernel writes, without its working space.
pub(super) fn results(plan: &Plan, step: &Step) -> Vec<BufferId> {
    let Action::Kernel { kernel, arguments } = &step.action else { return Vec::new() };
    let parts = &plan.kernels[*kernel].parts;
    let scratch: HashSet<BufferId> = parts.iter().filter_map(|part| Some(arguments[part.scratch? as usize])).collect();
    step.writes.iter().copied().filter(|buffer| !scratch.contains(buffer)).collect()
}

impl<'a> Values<'a> {
    /// Runs the plan's module, and returns its outputs too.
    pub fn record(plan: &'a Plan, arguments: &[Literal]) -> Result<(Self, Vec<Literal>)> {
        let stored = plan.flat_steps().into_iter().flat_map(|at| results(plan, at.step));
        let mut computed: HashMap<_, Vec<_>> =
            stored.map(|buffer| (plan.buffers[buffer].instruction, Vec::new())).collect();
        let mut kept = 0;
        let outputs = gantry_reference::run_observed(&plan.module, arguments, &mut |at, arrays| {
            if let Some(earlier) = computed.get_mut(&at).filter(|earlier| earlier.is_empty() || kept < KEPT_BYTES) {
                kept += arrays.iter().map(|array| array.shape().bytes() + size_of_val(array) as u64).sum::<u64>();
                earlier.push(arrays.to_vec());
            }
        });
        Ok((Self { plan, computed }, outputs.map_err(from_reference)?))
    }

    pub fn first_divergence(
        &self,
        executable: &mut Executable,
        inputs: Vec<DeviceArray>,
        judge: Judge,
    ) -> Result<Option<Divergence>> {
        let steps = self.plan.flat_steps().into_iter().enumerate();
        let written =
            steps.flat_map(|(step, at)| results(self.plan, at.step).into_iter().map(move |buffer| (step, buffer)));
        let mut runs: HashMap<(usize, BufferId), usize> = written.map(|written| (written, 0)).collect();
        let mut found = None;
        let mut observe = |step, buffer, got: Literal| {
            let Some(runs) = runs.get_mut(&(step, buffer)) else { return ControlFlow::Continue(()) };
            let earlier_runs = std::mem::replace(runs, *runs + 1);
            found = self.fault(buffer, earlier_runs, &got, judge).map(|difference| Divergence {
                step,
                earlier_runs,
                difference,
            });
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let finished = executable.run_watched(inputs, Watch::Buffers(&mut observe));
        // A runner reports being stopped as a failure.
        if found.is_some() { Ok(found) } else { finished.map(|_| None) }
    }

    /// A buffer holds one of its instruction's arrays, or else partial sums, which have no counterpart.
    fn fault(&self, buffer: BufferId, earlier_runs: usize, got: &Literal, judge: Judge) -> Option<Difference> {
        let arrays = self.computed[&self.plan.buffers[buffer].instruction].get(earlier_runs)?;
        let of_type = arrays.iter().filter(|expected| expected.shape().element == got.shape().element);
        let alike = of_type.filter_map(|expected| {
            Some((got.reinterpret(got.shape().element, expected.shape().dims.clone())?, expected))
        });
        let faults: Option<Vec<Difference>> =
            alike.map(|(got, expected)| judge.compare(&got, expected).filter(|found| !found.is_tolerable())).collect();
        faults?.into_iter().min_by(|a, b| a.error.total_cmp(&b.error))
    }
}
