//! Saves the launch that only steps a loop's counter.
//!
//! The step overwrites the counter, so it has to wait for the body's last launch if that reads it. An earlier launch
//! can copy the counter instead, for the last launch and the step to read together.

use rustc_hash::FxHashMap;

use super::Fuser;
use super::draft::{Draft, Job};
use crate::kernel::{Index, Memory, Node, NodeId, Operation, Scalar, Stage, Store, Type};
use crate::program::{Source, ValueId};

impl Fuser<'_> {
    /// `replaced` gives, for each result that is to take a parameter's bytes, that parameter.
    pub(super) fn copy_counters(
        &mut self,
        jobs: Vec<Job>,
        results: &[ValueId],
        replaced: &FxHashMap<ValueId, ValueId>,
    ) -> Vec<Job> {
        if !replaced.values().any(|&old| self.is_scalar(old)) {
            return jobs;
        }
        let (jobs, _) = self.levelled(jobs, results, replaced);
        let (levels, deepest) = (jobs.levels.clone(), jobs.levels.iter().copied().max().unwrap_or(0));
        let last = || (0..jobs.count()).filter(|&job| levels[job] == deepest);
        let steps_counter = |job: usize| {
            let is_counter = |value: &ValueId| self.is_scalar(*value) && replaced.contains_key(value);
            jobs.predecessors(job).next().is_none() && jobs.writes[job].iter().all(is_counter)
        };
        let late_are_kernels = (0..jobs.count()).all(|job| levels[job] + 1 < deepest || jobs.draft(job).is_some());
        let pays = deepest >= 3 && late_are_kernels && last().all(steps_counter);
        let counters: Vec<ValueId> =
            last().filter(|_| pays).flat_map(|job| &jobs.writes[job]).map(|new| replaced[new]).collect();

        let (mut jobs, mut copies) = (jobs.into_ordered(), Vec::new());
        for counter in counters {
            let (shape, instruction) = (self.values[counter].shape.clone(), self.values[counter].instruction);
            let ty = Type::of(shape.element);
            let copy = self.add_value(shape, instruction, Source::Variable);
            for (job, _) in jobs.iter_mut().zip(&levels).filter(|(_, level)| **level + 1 >= deepest) {
                let Job::Kernel(draft) = job else { continue };
                for stage in draft.parts.iter_mut().flat_map(|part| &mut part.stages) {
                    stage.renumber_arguments(|value| if value == counter.0 { copy.0 } else { value });
                }
            }
            copies.push(Job::Kernel(Draft::new(scalar_copy(ty, counter, copy), vec![instruction])));
        }
        copies.into_iter().chain(jobs).collect()
    }

    fn is_scalar(&self, value: ValueId) -> bool {
        self.values[value].shape.elements() == 1
    }
}

fn scalar_copy(ty: Type, from: ValueId, to: ValueId) -> Stage {
    let load = Node::Load { memory: Memory::Argument(from.0), index: Index::default(), guard: None };
    Stage {
        across: Vec::new(),
        along: Vec::new(),
        nodes: vec![Scalar { ty, node: load }],
        operation: Operation::Map,
        stores: vec![Store { memory: Memory::Argument(to.0), index: Index::default(), value: NodeId::new(0) }],
    }
}
