//! Teams: the invocations of one workgroup that sort, scan or scatter one row together.

use serde::{Deserialize, Serialize};

use crate::Device;
use crate::device::Family;
use crate::kernel::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Teams {
    /// The invocations in each team.
    pub size: u32,
    /// The teams in each workgroup. Invocations beyond them idle.
    pub count: u32,
}

impl Teams {
    /// Teams of about `wanted` invocations, in the smallest workgroup that keeps a core busy.
    pub(super) fn of(wanted: u64, device: &Device) -> Self {
        let most = 1 << device.limits.workgroup_size.min(1024).ilog2();
        let size = wanted.clamp(1, most).next_power_of_two() as u32;
        let least = if device.family == Family::Hardware { 64 } else { device.occupancy.warp };
        Self { size, count: (least.min(most as u32) / size).max(1) }
    }

    pub(super) fn threads(self) -> u32 {
        self.size * self.count
    }

    /// The nearest teams that fit a workgroup whose size was chosen for another part.
    pub(super) fn within(self, threads: u32) -> Self {
        let size = self.size.min(1 << threads.ilog2());
        Self { size, count: self.count.min(threads / size) }
    }

    /// `None` if they do not fit in a workgroup of `threads`.
    pub(super) fn workgroups(self, stage: &Stage, threads: u32) -> Option<u64> {
        let fits = self.size.is_power_of_two() && (1..=threads / self.size).contains(&self.count);
        fits.then(|| rows(stage).div_ceil(self.count.into()))
    }
}

impl std::fmt::Display for Teams {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.size {
            1 => f.write_str("one invocation for each row"),
            size => write!(f, "{size} invocations for each row"),
        }
    }
}

pub(super) fn rows(stage: &Stage) -> u64 {
    stage.across.iter().fold(1, |rows, &extent| rows.saturating_mul(extent))
}

pub(super) fn length(stage: &Stage) -> u64 {
    stage.along.iter().fold(1, |length, &extent| length.saturating_mul(extent))
}

/// The invocations that keep the whole device busy.
pub(super) fn filling(device: &Device) -> u64 {
    let per_core = if device.family == Family::Hardware { 256 } else { device.occupancy.warp };
    u64::from(device.cores) * u64::from(per_core)
}

/// The fewest invocations that can share `iterations` on a driver that cuts loops short.
pub(super) fn sharers(iterations: u64, device: &Device) -> u64 {
    device.limits.loop_iterations.map_or(1, |limit| iterations.div_ceil(limit / 2 + 1))
}
