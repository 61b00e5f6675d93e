//! The rules that changed over the years.

use gantry_hlo::named_enum;
use serde::{Deserialize, Serialize};

named_enum! {
    /// How many threads go in a block.
    LaunchRule {
        /// 2017: as many as fit if each takes the most registers.
        Latency = "latency",
        /// 2017: the device's limit.
        Throughput = "throughput",
        /// 2018: a core's threads over its blocks, with an unroll factor.
        Unrolled = "unrolled",
    }
}

named_enum! {
    /// How many tasks an instruction gets on a CPU.
    TaskModel {
        /// By the size of its output.
        Size = "size",
        /// 2017: by its arithmetic and traffic.
        Linear = "linear",
        /// 2018: as `linear`, but by size if it is bound by memory.
        MemoryBound = "memory-bound",
    }
}

named_enum! {
    /// Whether a CPU partition may cut the most minor dimension.
    PartitionRule { Early = "early", Later = "later" }
}

/// The default is XLA of 2017.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variants {
    pub launch: LaunchRule,
    /// The most elements for each thread. Giving it selects the unrolled rule.
    pub unroll: Option<u32>,
    pub tasks: TaskModel,
    pub partition: PartitionRule,
}

impl Default for Variants {
    fn default() -> Self {
        Self { launch: LaunchRule::Latency, unroll: None, tasks: TaskModel::Linear, partition: PartitionRule::Early }
    }
}
