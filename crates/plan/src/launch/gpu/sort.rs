//! The launch of a sort: a team for each row, which sorts short runs in registers and then merges them.

use serde::{Deserialize, Serialize};

use super::teams::{Teams, filling, length, rows, sharers};
use crate::Device;
use crate::device::Family;
use crate::kernel::{Operation, Stage};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortTiling {
    pub teams: Teams,
    /// The elements that an invocation sorts in registers.
    pub run: u32,
    /// The most elements that an invocation merges at a time.
    pub chunk: u32,
}

impl std::fmt::Display for SortTiling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "merge sort from runs of {}, {}", self.run, self.teams)
    }
}

pub(super) fn threads(stage: &Stage, device: &Device) -> u32 {
    teams(stage, device).threads()
}

pub(super) fn tiling(stage: &Stage, device: &Device, threads: u32) -> SortTiling {
    let (teams, run) = (teams(stage, device).within(threads), run(stage));
    let chunk = length(stage).div_ceil(teams.size.into()).clamp(run, 1 << 30).next_power_of_two();
    SortTiling { teams, run: run as u32, chunk: chunk as u32 }
}

/// Two copies of every row, unless a workgroup's rows fit in registers or in its own memory.
pub(super) fn scratch_bytes(stage: &Stage, device: &Device) -> u64 {
    let row_bytes = length(stage).saturating_mul(2 * record_bytes(stage));
    let in_workgroup = row_bytes.saturating_mul(teams(stage, device).count.into()) <= device.limits.local_bytes;
    if in_workgroup || length(stage) <= run(stage) { 0 } else { row_bytes.saturating_mul(rows(stage)) }
}

fn record_bytes(stage: &Stage) -> u64 {
    stage.operation.operands().iter().map(|&input| stage.nodes[input].ty.bytes()).sum()
}

/// A run takes about half its length squared comparisons, each of them spelled out.
fn run(stage: &Stage) -> u64 {
    let Operation::Sort { comparator, .. } = &stage.operation else { return 1 };
    let is_large = comparator.nodes.len() > 48 || record_bytes(stage) > 16;
    length(stage).min(if is_large { 4 } else { 8 })
}

fn teams(stage: &Stage, device: &Device) -> Teams {
    let (length, few_rows) = (length(stage), rows(stage) < u64::from(device.cores));
    let wanted = match device.family {
        Family::Hardware if few_rows => 1024,
        Family::Hardware => 256,
        Family::Software if rows(stage) >= 4 * filling(device) => 1,
        Family::Software => device.occupancy.warp.into(),
    };
    let iterations = length.saturating_mul(u64::from(length.max(1).ilog2()) + 1);
    Teams::of(wanted.max(sharers(iterations, device)).min(length.div_ceil(run(stage))), device)
}
