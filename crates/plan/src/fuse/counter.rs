//! Saves the launch that only steps a loop's counter.
//!
//! The step overwrites the counter, so it has to wait for the body's last launch if that reads it. An earlier launch
//! can copy the counter instead, for the last launch and the step to read together.

use rustc_hash::FxHashMap;

use super::Fuser;
use super::draft::{Draft, Job};
use crate::kernel::{Index, Memory, Node, NodeId, Operation, Scalar, Stage, Store, Type};
use crate::program::{Source, Value, ValueId};

impl Fuser<'_> {
    /// `replaced` gives, for each result that is to take a parameter's bytes, that parameter.
    pub(super) fn absorb_counter(&mut self, jobs: &mut Vec<Job>, replaced: &FxHashMap<ValueId, ValueId>) {
        let Some((last @ Job::Kernel(step), [.., Job::Kernel(early), Job::Kernel(late)])) = jobs.split_last() else {
            return;
        };
        let (reads, writes) = (last.reads(), last.writes());
        let (&[counter], &[next]) = (reads.as_slice(), writes.as_slice()) else { return };
        if !step.is_scalar()
            || !step.updates.is_empty()
            || replaced.get(&next) != Some(&counter)
            || late.updates.iter().any(|&(old, _)| old == counter)
        {
            return;
        }
        let Value { shape, instruction, .. } = self.values[counter].clone();
        let (ty, copy) = (Type::of(shape.element), self.add_value(shape, instruction, Source::Variable));
        let copying = Draft::new(scalar_copy(ty, counter, copy), vec![instruction]);
        let [mut late, step] = [late, step].map(|draft| {
            let mut draft = draft.clone();
            for stage in draft.parts.iter_mut().flat_map(|part| &mut part.stages) {
                stage.renumber_arguments(|value| if value == counter.0 { copy.0 } else { value });
            }
            draft
        });
        if self.fit_together(early, &copying) && self.fit_together(&late, &step) {
            let mut early = early.clone();
            self.add_beside(&mut early, copying);
            self.add_beside(&mut late, step);
            jobs.splice(jobs.len() - 3.., [early, late].map(Job::Kernel));
        }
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
