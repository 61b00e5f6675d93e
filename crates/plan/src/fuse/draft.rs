//! Kernels while they can still be joined. Their stages name memory by [`ValueId`].

use std::cell::OnceCell;

use gantry_hlo::InstructionRef;
use smallvec::SmallVec;

use super::Fuser;
use crate::cost::kernel::{Demand, demand};
use crate::kernel::{Access, Memory, Operation, Part, Stage};
use crate::program::{Task, Unfused, ValueId};

/// The most nodes that joining may put in one kernel.
pub const MOST_NODES: usize = 800;

#[allow(clippy::large_enum_variant, reason = "boxing would cost an allocation for every job")]
pub enum Job {
    Kernel(Draft),
    /// A loop, a branch or an opaque call, and whether it has to keep its order among those with effects.
    Fixed(Task, bool),
}

#[derive(Clone)]
pub struct Draft {
    /// They have no locals yet: a stage loads what an earlier one stored under the value's own name.
    pub parts: Vec<Part>,
    /// The principal one first.
    pub instructions: Vec<InstructionRef>,
    /// Each old value with the new one that takes its bytes.
    pub updates: Vec<(ValueId, ValueId)>,
    /// Why it is a kernel and not an expression in its consumers.
    pub stored_because: Option<Unfused>,
    /// Why it did not join the kernel that writes a value.
    pub apart: Vec<(ValueId, Unfused)>,
    /// The time of its longest part, once its parts are final.
    pub longest_seconds: OnceCell<f64>,
}

impl Draft {
    pub fn new(stage: Stage, instructions: Vec<InstructionRef>) -> Self {
        Self {
            parts: vec![single(stage)],
            instructions,
            updates: Vec::new(),
            stored_because: None,
            apart: Vec::new(),
            longest_seconds: OnceCell::new(),
        }
    }

    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.parts.iter().flat_map(|part| &part.stages)
    }

    pub fn node_count(&self) -> usize {
        self.stages().map(|stage| stage.nodes.len()).sum()
    }

    pub fn is_map(&self) -> bool {
        self.stages().all(|stage| stage.operation == Operation::Map)
    }

    pub fn is_scalar(&self) -> bool {
        self.is_map()
            && self.parts.iter().all(|part| part.rows.is_empty())
            && self.stages().all(|stage| stage.across.is_empty())
    }

    /// The values that it loads or writes, some of them several times.
    pub fn touched(&self) -> impl Iterator<Item = ValueId> {
        self.stages().flat_map(|stage| loaded(stage).chain(written(stage)))
    }

    /// Takes over the bookkeeping of a draft whose stages have joined these.
    pub fn absorb(&mut self, mut other: Self, is_principal: bool) {
        if is_principal {
            std::mem::swap(&mut self.instructions, &mut other.instructions);
        }
        self.instructions.extend(other.instructions);
        self.updates.extend(other.updates);
        self.apart.extend(other.apart);
        self.stored_because = None;
    }
}

pub fn single(stage: Stage) -> Part {
    Part { rows: Vec::new(), locals: Vec::new(), stages: vec![stage], scratch: None }
}

pub fn value_in(memory: Memory) -> ValueId {
    match memory {
        Memory::Argument(value) | Memory::Local(value) => ValueId(value),
    }
}

pub fn loaded(stage: &Stage) -> impl Iterator<Item = ValueId> {
    stage.loads().map(|(_, memory, _)| value_in(memory))
}

pub fn written(stage: &Stage) -> impl Iterator<Item = ValueId> {
    let targets = match &stage.operation {
        Operation::Scatter { targets, .. } => targets.as_slice(),
        _ => &[],
    };
    stage.stores.iter().map(|store| value_in(store.memory)).chain(targets.iter().copied().map(ValueId))
}

pub fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort_unstable();
    items.dedup();
    items
}

impl Job {
    pub fn writes(&self) -> Vec<ValueId> {
        match self {
            Self::Kernel(draft) => distinct(draft.stages().flat_map(written)),
            Self::Fixed(task, _) => task.writes.clone(),
        }
    }

    /// What it needs from other jobs.
    pub fn reads(&self) -> Vec<ValueId> {
        match self {
            Self::Kernel(draft) => {
                let own: SmallVec<[ValueId; 8]> = draft.stages().flat_map(written).collect();
                let all = draft.stages().flat_map(loaded).chain(draft.updates.iter().map(|&(old, _)| old));
                distinct(all.filter(|value| !own.contains(value)))
            }
            Self::Fixed(task, _) => task.reads.clone(),
        }
    }
}

impl Fuser<'_> {
    pub(super) fn demand(&self, part: &Part) -> Demand {
        demand(part, |value| self.argument(ValueId(value), Access::Read), self.device)
    }
}
