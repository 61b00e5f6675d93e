//! The plan: plain data that the viewer draws and the runners execute. Neither decides anything more.

use gantry_hlo::{ArrayShape, InstructionRef, Literal, Module, id_type, named_enum};
use serde::{Deserialize, Serialize};

use crate::kernel::Kernel;
use crate::launch::Launch;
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
/// A parameter's is written to only if that parameter is donated. One larger than the device's largest binding holds
/// buffers only at offset 0.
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
    /// Those of a loop or branch cover its bodies'.
    pub reads: Vec<BufferId>,
    pub writes: Vec<BufferId>,
    /// For the whole step: a loop's is multiplied by its trip count.
    pub cost: Cost,
    pub action: Action,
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
