//! The launch of a scatter, whose updates along a row may meet in one element.

use serde::{Deserialize, Serialize};

use super::is_count;
use super::teams::{Teams, filling, length, rows, sharers};
use crate::Device;
use crate::device::Family;
use crate::kernel::{Operation, Stage};

/// Below this many updates in a row, sharing them out costs more than it gains.
const SHORT_ROW: u64 = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScatterTiling {
    /// An invocation applies all the updates of some neighbouring rows, in order.
    Serial { rows: u32 },
    /// An invocation applies one update atomically.
    Atomic,
    /// A workgroup takes as many of a row's updates at once as it has invocations. Those that meet take turns in order.
    Turns,
}

impl std::fmt::Display for ScatterTiling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Serial { rows: 1 } => "one invocation for each row of updates",
            Self::Serial { rows } => return write!(f, "one invocation for every {rows} rows of updates"),
            Self::Atomic => "one atomic update for each invocation",
            Self::Turns => "one workgroup for each row of updates, in which those that meet take turns",
        })
    }
}

pub(super) fn threads(stage: &Stage, device: &Device) -> u32 {
    let software = device.family == Family::Software;
    let (warp, cores) = (u64::from(device.occupancy.warp), u64::from(device.cores));
    let wanted = match tiling(stage, device) {
        ScatterTiling::Turns => length(stage).min(256).max(sharers(length(stage).saturating_mul(8), device)),
        ScatterTiling::Serial { .. } if software => (rows(stage) / (32 * cores)).clamp(warp, 256),
        ScatterTiling::Serial { .. } if rows(stage) < 1024 * cores => 64,
        ScatterTiling::Serial { .. } | ScatterTiling::Atomic => 256,
    };
    // A turn is claimed in two words of workgroup memory for each invocation.
    Teams::of(wanted.min(device.limits.local_bytes / 32), device).threads()
}

impl ScatterTiling {
    pub(super) fn workgroups(&self, stage: &Stage, threads: u32) -> Option<u64> {
        match *self {
            Self::Serial { rows: each } => (is_count(each) && rows(stage).is_multiple_of(each.into()))
                .then(|| (rows(stage) / u64::from(each)).div_ceil(threads.into())),
            Self::Atomic => Some(rows(stage).saturating_mul(length(stage)).div_ceil(threads.into())),
            Self::Turns => Some(rows(stage)),
        }
    }
}

pub(super) fn tiling(stage: &Stage, device: &Device) -> ScatterTiling {
    let serial = ScatterTiling::Serial { rows: neighbours(stage, device) };
    let Operation::Scatter { combiner, updates, .. } = &stage.operation else { return serial };
    let (rows, length) = (rows(stage), length(stage));
    let is_cut = sharers(length, device) > 1;
    if length < SHORT_ROW || (rows >= filling(device) && !is_cut) {
        return serial;
    }
    let has_atomics = combiner.as_binary().is_some()
        && updates.iter().all(|&update| stage.nodes[update].ty.bytes() == 4)
        && rows.saturating_mul(length) <= i32::MAX as u64;
    match device.family {
        Family::Hardware if has_atomics => ScatterTiling::Atomic,
        Family::Hardware if rows < 4 * length => ScatterTiling::Turns,
        Family::Software if has_atomics && is_cut => ScatterTiling::Atomic,
        _ if is_cut => ScatterTiling::Turns,
        _ => serial,
    }
}

/// The rows that lie side by side in the target, and so are worth one access, while the device still fills.
fn neighbours(stage: &Stage, device: &Device) -> u32 {
    let (Operation::Scatter { index, .. }, Some(extent)) = (&stage.operation, stage.across.last()) else { return 1 };
    // Threads that update one cache line would keep taking it from each other, so a software device never splits one.
    let fills =
        |count: u64| rows(stage) / count >= filling(device) || (device.family == Family::Software && count == 2);
    let suits = |&count: &u32| extent.is_multiple_of(count.into()) && fills(count.into());
    [4, 2].into_iter().find(suits).filter(|_| index.stride(stage.across.len() - 1) == 1).unwrap_or(1)
}
