//! The launch of a scan: a team for each row, which moves along it one tile at a time.

use serde::{Deserialize, Serialize};

use super::teams::{Teams, filling, length, rows, sharers};
use crate::Device;
use crate::device::Family;
use crate::kernel::{Operation, Stage};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ScanTiling {
    pub teams: Teams,
    /// The consecutive elements of a tile that each invocation takes.
    pub run: u32,
}

impl std::fmt::Display for ScanTiling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "scan in runs of {}, {}", self.run, self.teams)
    }
}

pub(super) fn threads(stage: &Stage, device: &Device) -> u32 {
    teams(stage, device).threads()
}

pub(super) fn tiling(stage: &Stage, device: &Device, threads: u32) -> ScanTiling {
    let teams = teams(stage, device).within(threads);
    ScanTiling { teams, run: run(stage, device) as u32 }
}

fn run(stage: &Stage, device: &Device) -> u64 {
    length(stage).min(if device.family == Family::Software && stage.nodes.len() < 32 { 8 } else { 4 })
}

fn teams(stage: &Stage, device: &Device) -> Teams {
    let runs = length(stage).div_ceil(run(stage, device));
    // Where neighbouring rows are neighbours in memory, one invocation for each row is already coalesced.
    let is_strided = stage.stores.first().is_some_and(|store| store.index.stride(stage.across.len()).abs() > 1);
    let to_fill = filling(device).div_ceil(rows(stage));
    let wanted = match device.family {
        Family::Hardware if is_strided => to_fill,
        Family::Hardware => to_fill.max(128),
        Family::Software if to_fill <= 2 => 1,
        Family::Software => device.occupancy.warp.into(),
    };
    let bytes = match &stage.operation {
        Operation::Scan(fold) => fold.inputs.iter().map(|&input| stage.nodes[input].ty.bytes()).sum(),
        _ => 4,
    };
    // Each invocation has two places in workgroup memory.
    let room = (device.limits.local_bytes / (2 * bytes.max(1))).max(1);
    let teams = Teams::of(wanted.max(sharers(runs, device)).min(runs), device);
    if teams.size == 1 { teams } else { teams.within(room.min(teams.threads().into()) as u32) }
}
