//! Workgroups and tiles.

use serde::{Deserialize, Serialize};

use crate::Device;
use crate::kernel::{Kernel, Operation, Part};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GpuLaunch {
    /// Exactly what is dispatched.
    pub workgroups: [u32; 3],
    pub workgroup_size: [u32; 3],
    /// One for each part. They take consecutive ranges of the grid, numbered with x fastest.
    pub parts: Vec<PartLaunch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartLaunch {
    pub workgroups: u64,
    pub tiling: Tiling,
}

/// How a part's points are dealt out to its workgroups and their invocations.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tiling {
    /// Each invocation takes `unroll` consecutive points.
    Flat { unroll: u32 },
}

impl std::fmt::Display for Tiling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Flat { unroll } => write!(f, "{unroll} points for each invocation"),
        }
    }
}

/// Chooses the workgroups and tiles of a kernel.
pub fn launch(kernel: &Kernel, device: &Device) -> GpuLaunch {
    let threads = device.limits.workgroup_size.min(256);
    let parts = kernel.parts.iter().map(|part| flat_part(part, threads, 1)).collect();
    GpuLaunch::new(parts, threads, device)
}

/// XLA's launch for a kernel of one map: blocks of `threads`, each thread taking `unroll` consecutive points.
pub fn flat(kernel: &Kernel, device: &Device, threads: u32, unroll: u32) -> Option<GpuLaunch> {
    let [part] = kernel.parts.as_slice() else { return None };
    let is_map = matches!(part.stages.as_slice(), [stage] if stage.operation == Operation::Map);
    let fits = (1..=device.limits.workgroup_size).contains(&threads) && unroll > 0;
    (is_map && fits).then(|| GpuLaunch::new(vec![flat_part(part, threads, unroll)], threads, device))
}

/// Into about how many pieces fusion should cut the `along` points of a part of one reduction or contraction.
pub fn reduction_split(_part: &Part, _device: &Device) -> u64 {
    1
}

/// The working space that a part needs in device memory.
pub fn scratch_bytes(_part: &Part, _device: &Device) -> u64 {
    0
}

fn flat_part(part: &Part, threads: u32, unroll: u32) -> PartLaunch {
    let points: u64 = part.stages[0].across.iter().product();
    PartLaunch { workgroups: points.div_ceil(u64::from(threads * unroll)), tiling: Tiling::Flat { unroll } }
}

impl GpuLaunch {
    fn new(parts: Vec<PartLaunch>, threads: u32, device: &Device) -> Self {
        let total = parts.iter().map(|part| part.workgroups).sum::<u64>().max(1);
        let [limit_x, limit_y, _] = device.limits.grid.map(u64::from);
        let layers = total.div_ceil(limit_x);
        let z = layers.div_ceil(limit_y);
        let y = layers.div_ceil(z);
        let workgroups = [total.div_ceil(y * z), y, z].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        Self { workgroups, workgroup_size: [threads, 1, 1], parts }
    }
}
