//! How many tasks an instruction is worth on a CPU.

use gantry_hlo::{Instruction, Op};

use super::TaskModel;

/// The bytes of output that are worth a task: the size of a core's cache.
const BYTES_PER_TASK: u64 = 256 << 10;
/// The cost, in about cycles, that is worth a task.
const COST_PER_TASK: f64 = 100_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Workload {
    pub flops: f64,
    pub transcendentals: f64,
    /// Read and written.
    pub bytes: f64,
    pub output_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub cpus: u32,
    /// The most tasks for one instruction, if not `cpus`.
    pub max_parallelism: Option<u32>,
}

/// The number of tasks to aim for, at least 1.
///
/// ```
/// use gantry_plan::classic::{Machine, TaskModel, Workload, task_count};
///
/// let add = Workload { flops: 16384.0, transcendentals: 0.0, bytes: 196608.0, output_bytes: 65536 };
/// let machine = Machine { cpus: 16, max_parallelism: None };
/// assert_eq!(task_count(add, TaskModel::Linear, machine), 16);
/// assert_eq!(task_count(add, TaskModel::MemoryBound, machine), 1);
/// ```
pub fn task_count(work: Workload, model: TaskModel, machine: Machine) -> u64 {
    let most = machine.max_parallelism.filter(|&most| most > 0).unwrap_or(machine.cpus);
    let by_size = work.output_bytes / BYTES_PER_TASK;
    let (wanted, most) = match model {
        TaskModel::Size => (by_size, most),
        TaskModel::MemoryBound if work.flops <= work.bytes.max(1.0) => {
            (by_size, libm::ceil(libm::sqrt(machine.cpus.into())) as u32)
        }
        _ => (((work.flops + 2.0 * work.transcendentals + 10.0 * work.bytes) / COST_PER_TASK) as u64, most),
    };
    wanted.min(most.into()).max(1)
}

/// Whether XLA would cut an instruction into tasks. Library dots and convolutions use threads of their own.
///
/// The list is that of 2018, with the operations that XLA did not have yet and that cannot be cut by their output.
pub fn may_split(instruction: &Instruction) -> bool {
    instruction.shape.as_array().is_some()
        && match &instruction.op {
            Op::Fusion { kind, .. } => kind == "kLoop",
            Op::Broadcast { .. } | Op::Concatenate { .. } | Op::Slice(_) | Op::DynamicSlice | Op::Gather { .. } => true,
            Op::Iota { .. } | Op::Pad(_) | Op::Reshape | Op::Reverse { .. } | Op::Transpose { .. } => true,
            Op::Reduce { .. } | Op::ReduceWindow { .. } | Op::Map { .. } => true,
            Op::DynamicUpdateSlice | Op::BitcastConvert => true,
            op => op.is_elementwise(),
        }
}
