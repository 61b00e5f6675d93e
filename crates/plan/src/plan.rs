//! The plan: plain data that the viewer draws and the runners execute. Neither decides anything more.

use gantry_hlo::{ArrayShape, InstructionRef, Literal, Module, id_type, named_enum};
use serde::{Deserialize, Serialize};

use crate::kernel::Kernel;
use crate::launch::Launch;
use crate::pack::Stop;
use crate::program::{Cost, KernelId, Refusal, UnfusedEdge};
use crate::{Device, Policy};

/// The version of the saved form.
pub const FORMAT: u32 = 1;

id_type! {
    /// An index into [`Plan::buffers`].
    BufferId => Buffer
}

id_type! {
    /// An index into [`Plan::allocations`].
    AllocationId => Allocation
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub format: u32,
    pub policy: Policy,
    pub device: Device,
    /// The module as simplified. Every [`InstructionRef`] here points into it, and its spans into the original text.
    pub module: Module,
    pub parameters: Vec<Port>,
    pub results: Vec<Port>,
    /// The contents of the constant buffers, but for those that the text elides.
    pub constants: Vec<(BufferId, Literal)>,
    pub allocations: Vec<Allocation>,
    pub buffers: Vec<Buffer>,
    pub kernels: Vec<Kernel>,
    /// One for each kernel.
    pub launches: Vec<Launch>,
    /// The entry computation, in launch order.
    pub steps: Vec<Step>,
    pub unfused: Vec<UnfusedEdge>,
    /// A plan runs only if this is empty.
    pub refusals: Vec<Refusal>,
    pub provenance: Provenances,
    pub packing: Packing,
    /// Present if the plan uses several streams and the planner compared that with one.
    pub overlap: Option<Overlap>,
    /// What a reader of the figures should know, each a sentence.
    pub notes: Vec<String>,
}

named_enum! {
    /// Where a figure came from.
    Provenance {
        /// Read from what XLA wrote.
        Imported = "imported",
        /// Worked out by Gantry.
        Modelled = "modelled",
        /// Modelled from rates that were measured on the device.
        Measured = "measured",
    }
}

/// Where each group of a plan's figures came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenances {
    /// The kernels and their order.
    pub schedule: Provenance,
    /// Allocations and offsets.
    pub memory: Provenance,
    pub launches: Provenance,
    pub time: Provenance,
}

/// How close the temporaries are packed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packing {
    /// The most bytes live at once in the temporary allocations.
    pub lower_bound_bytes: u64,
    /// Why the search for a closer packing stopped, or `None` if there was no search.
    pub stop: Option<Stop>,
}

/// What several streams gained and cost, against the same kernels on one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overlap {
    /// Among the steps whose time is known.
    pub seconds_gained: f64,
    pub bytes_paid: u64,
}

/// An array that the caller gives or gets: dense and row-major in its buffer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub shape: ArrayShape,
    pub buffer: BufferId,
}

named_enum! {
    BufferKind { Parameter = "parameter", Constant = "constant", Output = "output", Temp = "temp" }
}

/// One block of device memory.
///
/// A parameter or output has one to itself, at offset 0, though temporaries may use an output's before it is written.
/// A parameter's is written to only if that parameter is donated. One for temporaries is no larger than a binding, or
/// than the plan's largest buffer if that is more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    pub kind: BufferKind,
    pub size: u64,
}

/// Where one value lives. Buffers overlap where memory is reused, but two that are live together never share a
/// four-byte word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub kind: BufferKind,
    pub allocation: AllocationId,
    /// A multiple of the device's alignment.
    pub offset: u64,
    pub size: u64,
    pub shape: ArrayShape,
    pub instruction: InstructionRef,
}

/// A step starts after the previous one on its stream and those that it waits for. A list of steps is complete when
/// all of them are, so running one after another in list order is always correct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    /// The instructions that it computes, the principal one first.
    pub instructions: Vec<InstructionRef>,
    pub stream: u32,
    /// Positions of earlier steps in the same list.
    pub waits_for: Vec<u32>,
    /// On a wgpu device. It never falls along a list, and steps of one wave have no barrier between them.
    pub wave: Option<u32>,
    /// A loop or branch reads all that its bodies take from outside, and writes all else that they touch.
    pub reads: Vec<BufferId>,
    pub writes: Vec<BufferId>,
    /// For the whole step: a loop's is multiplied by its trip count.
    pub cost: Cost,
    pub action: Action,
    /// For an opaque step, the kernels that XLA launches for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imported_launches: Vec<ImportedLaunch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportedLaunch {
    pub workgroups: [u32; 3],
    pub workgroup_size: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// One buffer for each of the kernel's arguments. Two of them are disjoint, both only read, or the very same bytes.
    Kernel { kernel: KernelId, arguments: Vec<BufferId> },
    /// Between disjoint buffers of one size, which may lie in one allocation.
    Copy { from: BufferId, to: BufferId },
    /// Something that is planned but cannot run.
    Opaque,
    /// The state is in place: a runner only repeats the body.
    Loop { repeat: Repeat, body: Vec<Step>, state: Vec<Carried> },
    /// Runs one branch. A `pred` selector takes the first when true, and an `s32` out of range takes the last.
    Branch { selector: BufferId, branches: Vec<Vec<Step>>, results: Vec<Merged> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repeat {
    Count(u64),
    /// Before each trip, runs `condition` and stops if the `pred` in `predicate` is false.
    While {
        condition: Vec<Step>,
        predicate: BufferId,
    },
}

/// One array of a loop's state under its four names. All lie on the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    pub initial: BufferId,
    /// What the condition and the body read.
    pub current: BufferId,
    /// What the body leaves.
    pub next: BufferId,
    pub result: BufferId,
}

/// A result of a branch step, and each branch's buffer for it. All lie on the same bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    pub result: BufferId,
    pub branches: Vec<BufferId>,
}

impl Step {
    /// How many kernels and copies it launches itself. An opaque step that takes no time launches none.
    pub fn launches(&self) -> u64 {
        match self.action {
            Action::Kernel { .. } | Action::Copy { .. } => 1,
            Action::Opaque => u64::from(self.cost.seconds != Some(0.0)).max(self.imported_launches.len() as u64),
            Action::Loop { .. } | Action::Branch { .. } => 0,
        }
    }

    /// The step lists inside a loop (its condition first, if it runs one) or a branch.
    pub fn bodies(&self) -> Vec<&[Step]> {
        match &self.action {
            Action::Loop { repeat: Repeat::While { condition, .. }, body, .. } => vec![condition, body],
            Action::Loop { body, .. } => vec![body],
            Action::Branch { branches, .. } => branches.iter().map(Vec::as_slice).collect(),
            Action::Kernel { .. } | Action::Copy { .. } | Action::Opaque => Vec::new(),
        }
    }
}

/// A step with its place among all of a plan's steps.
#[derive(Clone, Copy, Debug)]
pub struct FlatStep<'a> {
    pub step: &'a Step,
    /// The flat position of the loop or branch that holds it.
    pub parent: Option<usize>,
    /// Which of the parent's [`Step::bodies`] holds it.
    pub body: usize,
    /// Its position in its own list.
    pub position: usize,
    pub depth: usize,
    /// The flat position after the last step inside it.
    pub end: usize,
}

impl Plan {
    /// Every step once, a loop or branch just before the steps inside it. An index here is a *flat position*.
    pub fn flat_steps(&self) -> Vec<FlatStep<'_>> {
        let mut flat = Vec::with_capacity(self.steps.len());
        flatten(&self.steps, None, 0, &mut flat);
        flat
    }

    /// The size of all allocations of one kind.
    pub fn allocated_bytes(&self, kind: BufferKind) -> u64 {
        total(self.allocations.iter().filter(|allocation| allocation.kind == kind).map(|allocation| allocation.size))
    }

    /// What must fit on the device.
    pub fn total_bytes(&self) -> u64 {
        total(self.allocations.iter().map(|allocation| allocation.size))
    }
}

/// A sum of byte counts that cannot overflow.
pub(crate) fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

fn flatten<'a>(steps: &'a [Step], parent: Option<usize>, body: usize, flat: &mut Vec<FlatStep<'a>>) {
    let depth = parent.map_or(0, |parent| flat[parent].depth + 1);
    for (position, step) in steps.iter().enumerate() {
        let at = flat.len();
        flat.push(FlatStep { step, parent, body, position, depth, end: at });
        for (body, inner) in step.bodies().into_iter().enumerate() {
            flatten(inner, Some(at), body, flat);
        }
        flat[at].end = flat.len();
    }
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Kernel { .. } => "kernel",
            Self::Copy { .. } => "copy",
            Self::Opaque => "opaque",
            Self::Loop { .. } => "loop",
            Self::Branch { .. } => "branch",
        }
    }
}
