//! A module after fusion: tasks over values, with no order, streams or addresses yet.
//!
//! Every value is defined once. Tuples and reshapes are gone, so a value is only bytes.

use gantry_hlo::{ArrayShape, InstructionRef, Literal, Module, id_type, named_enum};
use serde::{Deserialize, Serialize};

use crate::kernel::Kernel;

id_type! {
    /// An index into [`Program::values`].
    ValueId => Value
}

id_type! {
    /// An index into the kernels of a program or plan.
    KernelId => Kernel
}

#[derive(Clone, Debug)]
pub struct Program {
    /// The module as simplified. Every [`InstructionRef`] here points into it.
    pub module: Module,
    pub values: Vec<Value>,
    /// Each distinct kernel once.
    pub kernels: Vec<Kernel>,
    /// Its parameters and results are the module's, flattened, and numbered as in the module's aliases.
    pub entry: Block,
    /// The names and shapes that the caller sees, one for each of the entry's parameters.
    pub parameters: Vec<Signature>,
    pub results: Vec<Signature>,
    pub unfused: Vec<UnfusedEdge>,
    pub refusals: Vec<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub shape: ArrayShape,
}

#[derive(Clone, Debug)]
pub struct Value {
    /// Its size may be zero.
    pub shape: ArrayShape,
    pub instruction: InstructionRef,
    pub source: Source,
}

#[derive(Clone, Debug)]
pub enum Source {
    /// A parameter of a block, or what a task writes.
    Variable,
    /// Visible in every block. `None` where the text elides it.
    Constant(Option<Literal>),
}

/// Tasks may read the values of enclosing blocks. A result may be any visible value, and may be repeated.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub parameters: Vec<ValueId>,
    /// In an order that respects their values, close to that of the text.
    pub tasks: Vec<Task>,
    pub results: Vec<ValueId>,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub name: String,
    /// The instructions that it computes, the principal one first.
    pub instructions: Vec<InstructionRef>,
    /// Each value once, with those of enclosing blocks that its own blocks use.
    pub reads: Vec<ValueId>,
    pub writes: Vec<ValueId>,
    pub sharing: Vec<Sharing>,
    /// Earlier tasks of the block, by position, that must run first although no value says so.
    pub after: Vec<usize>,
    /// For one run of a kernel or an opaque task. That of a loop or branch follows from its blocks, and is unset.
    pub cost: Cost,
    pub work: Work,
}

/// A written value that must, or may, take the bytes of a value that the same task reads. Their sizes are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sharing {
    pub read: ValueId,
    pub write: ValueId,
    /// If so, and the old value is still needed, the task has to be given a copy of it.
    pub required: bool,
}

#[derive(Clone, Debug)]
pub enum Work {
    /// One value for each of the kernel's arguments. An `Update` argument names the new value, and a required
    /// [`Sharing`] the old one, which may be passed as a `Read` argument too only if the two do not share bytes.
    /// A scratch argument is a written value that nothing reads.
    Kernel { kernel: KernelId, arguments: Vec<ValueId> },
    /// Something that can be planned but not run, such as a collective or a library call.
    Opaque,
    /// `initial`, each block's parameters, the body's results and the task's writes correspond one to one.
    /// With a trip count, the condition is never run and its block is empty; otherwise its result is one `pred`.
    Loop { initial: Vec<ValueId>, condition: Block, body: Block, trip_count: Option<u64> },
    /// The branches have no parameters, and their results correspond to the task's writes. A `pred` selector
    /// takes the first branch when true. An `s32` out of range takes the last.
    Branch { selector: ValueId, branches: Vec<Block> },
}

/// `None` is unknown, and makes any sum unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub flops: Option<f64>,
    pub transcendentals: Option<f64>,
    /// Bytes read from and written to device memory.
    pub bytes: Option<f64>,
    /// With the device to itself, the launch included.
    pub seconds: Option<f64>,
    /// The share of the device that it keeps busy, from 0 to 1. Other streams can use the rest.
    pub occupancy: f64,
}

/// A value that goes through memory from one kernel to another, and why.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnfusedEdge {
    pub producer: InstructionRef,
    /// The instruction whose kernel loads it.
    pub consumer: InstructionRef,
    pub reason: Unfused,
}

named_enum! {
    Unfused {
        Policy = "policy", Opaque = "opaque", Recompute = "recompute", Cycle = "cycle", Tiling = "tiling",
        Indexing = "indexing", InPlace = "in-place", Bindings = "bindings", LocalMemory = "local-memory",
        Size = "size", Slower = "slower", Split = "split", Memory = "memory",
    }
}

impl Unfused {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Policy => "the chosen policy or fusion setting does not fuse these",
            Self::Opaque => "one side is a loop, a branch or a call whose inside is not ours to change",
            Self::Recompute => {
                "the consumer uses each element many times, and storing it is cheaper than computing it again"
            }
            Self::Cycle => "another kernel has to run between the two",
            Self::Tiling => "one side is a product, sort, scan or scatter, whose tiling the other cannot share",
            Self::Indexing => "the consumer needs elements that different threads produce",
            Self::InPlace => "one side updates in place a buffer that the other reads",
            Self::Bindings => "the fused kernel would bind more buffers than the device allows",
            Self::LocalMemory => "a row of the fused kernel would not fit in workgroup memory",
            Self::Size => "the fused kernel would be too long",
            Self::Slower => "the fused kernel would leave too much of the device idle",
            Self::Memory => "the consumer comes much later, and the producer's larger inputs would have to wait for it",
            Self::Split => "a long reduction is split in two so that it fills the device",
        }
    }
}

/// An instruction that is planned but keeps the plan from running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub instruction: InstructionRef,
    pub reason: String,
}
