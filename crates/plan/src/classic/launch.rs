//! Launch dimensions for a kernel with one thread for each few elements.

use std::fmt;

use super::LaunchRule;
use crate::{Device, Error};

/// The block size where the device says nothing better.
const FALLBACK_THREADS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchDimensions {
    pub blocks: u64,
    /// In each block.
    pub threads: u32,
}

/// Single-threaded.
impl Default for LaunchDimensions {
    fn default() -> Self {
        Self { blocks: 1, threads: 1 }
    }
}

impl LaunchDimensions {
    /// All the threads.
    pub fn launch_bound(self) -> u64 {
        self.blocks.saturating_mul(self.threads.into())
    }

    /// The blocks as a grid within the device's limits, or `None` if there are too many. XLA of 2017 did not fold.
    pub fn grid(self, device: &Device) -> Option<[u32; 3]> {
        let [limit_x, limit_y, limit_z] = device.limits.grid.map(|limit| u64::from(limit.max(1)));
        let rows = self.blocks.max(1).div_ceil(limit_x);
        let z = rows.div_ceil(limit_y);
        let y = rows.div_ceil(z);
        (z <= limit_z).then(|| [self.blocks.div_ceil(y * z), y, z].map(|count| count as u32))
    }
}

impl fmt::Display for LaunchDimensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[block: {}, thread: {}]", self.blocks, self.threads)
    }
}

/// The first of `most` and its successive halves that divides `elements`. XLA's `most` was 4.
pub fn unroll_factor(elements: u64, most: u32) -> u32 {
    let mut halves = std::iter::successors(Some(most), |factor| Some(factor / 2)).take_while(|&factor| factor > 1);
    halves.find(|&factor| elements.is_multiple_of(factor.into())).unwrap_or(1)
}

/// Blocks and threads for `elements`, of which each thread takes `unroll`.
///
/// Fails if `unroll` does not divide `elements`, or if under the latency rule not even one thread has its registers.
///
/// ```
/// use gantry_plan::classic::{LaunchRule, launch_dimensions};
///
/// let v100 = gantry_plan::Device::built_in("v100").unwrap();
/// let launch = launch_dimensions(1000, &v100, LaunchRule::Latency, 1)?;
/// assert_eq!((launch.to_string().as_str(), launch.launch_bound()), ("[block: 4, thread: 256]", 1024));
/// # Ok::<(), gantry_plan::Error>(())
/// ```
pub fn launch_dimensions(
    elements: u64,
    device: &Device,
    rule: LaunchRule,
    unroll: u32,
) -> Result<LaunchDimensions, Error> {
    if elements <= 1 {
        return Ok(LaunchDimensions::default());
    }
    if unroll == 0 || !elements.is_multiple_of(unroll.into()) {
        return Err(Error::Options(format!("an unroll factor of {unroll} does not divide {elements} elements")));
    }
    let (limit, core) = (device.limits.workgroup_size, &device.occupancy);
    let warp = if core.warp == 0 { FALLBACK_THREADS } else { core.warp };
    let block = match rule {
        LaunchRule::Throughput => limit,
        LaunchRule::Latency => match core.registers_per_core.checked_div(core.registers_per_thread) {
            None | Some(0) => {
                return Err(Error::Options(format!("a core of {} has no room for a thread", device.name)));
            }
            Some(threads) if threads < limit => warp * (threads / warp).max(1),
            Some(_) => limit,
        },
        LaunchRule::Unrolled => {
            core.threads_per_core.checked_div(core.blocks_per_core).filter(|&it| it > 0).unwrap_or(warp)
        }
    };
    let work = elements / u64::from(unroll);
    let threads = work.min(block.min(limit).max(1).into());
    Ok(LaunchDimensions { blocks: work.div_ceil(threads), threads: threads as u32 })
}
