//! When a scan, sort or scatter has too few rows to fill the device, and long ones.

use super::teams::{filling, length, rows, sharers};
use super::{is_software, widest};
use crate::Device;
use crate::kernel::{Operation, Stage};

/// One workgroup is through a row of this length before further launches would have paid.
const SHORT_ROW: u64 = 16384;

/// The length of the pieces that fusion should cut the stage's rows into, if it should.
pub fn piece_length(stage: &Stage, device: &Device) -> Option<u64> {
    let (rows, length, cores) = (rows(stage), length(stage), u64::from(device.cores));
    let team = u64::from(widest(device, 1024));
    let wanted = if is_software(device) { 4 * filling(device) } else { 4 * cores };
    let even = length.div_ceil(wanted.div_ceil(rows)).next_power_of_two();
    let is_idle = if is_software(device) { 2 * rows < filling(device) } else { 2 * rows <= cores };
    let is_rationed = sharers(length.saturating_mul(u64::from(length.max(1).ilog2())), device) > team;
    let piece = match stage.operation {
        _ if length <= SHORT_ROW => None,
        Operation::Scan(_) => is_idle.then(|| even.max(if is_software(device) { 256 } else { 2048 })),
        Operation::Sort { keep, .. } if is_idle && keep <= length / 64 => {
            Some(even.clamp(2048, SHORT_ROW).max(8 * keep))
        }
        // Merging by bisection does many times the work, which only hardware has the invocations for.
        Operation::Sort { .. } if is_software(device) => is_rationed.then_some(team * team / 4),
        Operation::Sort { .. } => (is_idle || is_rationed).then(|| even.clamp(8192, 4 * SHORT_ROW)),
        Operation::Scatter { .. } => (is_idle && !is_software(device)).then_some(1),
        _ => None,
    };
    piece.filter(|&piece| piece < length)
}
