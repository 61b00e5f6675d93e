//! Pieces for CPU threads.
//!
//! A part is cut along its leading axes: its `rows` if it has several stages, and otherwise its stage's `across`.
//! A piece is one range of each, and runs on one thread.

mod product;

use std::ops::Range;

pub use product::Product;
use serde::{Deserialize, Serialize};

use crate::Device;
use crate::kernel::{Axes, Binary, Kernel, Node, NodeId, Operation, Part, Stage, Unary};

/// Work shorter than this costs more to hand to another thread than to do.
pub const SMALLEST_PIECE_SECONDS: f64 = 5e-6;
/// Longer work is cut finer than the thread count, so that a delayed thread holds nobody up.
const LONG_PIECE_SECONDS: f64 = 100e-6;
const MOST_PIECES_PER_THREAD: u64 = 8;
/// Four-byte elements in a cache line.
const LINE: u64 = 16;
/// The shortest run of a row that still streams from memory at full speed.
const STREAM: u64 = 256;
/// The columns of the widest product tile.
const PANEL: u64 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuLaunch {
    /// For each part, the piece count of each leading axis.
    pub partitions: Vec<Vec<u64>>,
}

/// The extents of the axes that a part may be cut along.
pub fn leading_axes(part: &Part) -> &[u64] {
    match part.stages.as_slice() {
        [stage] if part.rows.is_empty() => &stage.across,
        _ => &part.rows,
    }
}

/// Piece `piece` of `count` along an axis. Pieces differ by at most one step, which is a whole number of cache
/// lines on the `minor` axis. A piece is empty only if `count` is above `extent`.
pub fn cut(extent: u64, count: u64, piece: u64, minor: bool) -> Range<u64> {
    let step = match extent / count {
        share if minor && share >= 4 * PANEL => PANEL,
        share if minor && share >= LINE => LINE,
        _ => 1,
    };
    let steps = u128::from(extent.div_ceil(step));
    let boundary = |piece: u64| extent.min((steps * u128::from(piece)).div_ceil(u128::from(count)) as u64 * step);
    boundary(piece)..boundary(piece + 1)
}

pub fn launch(kernel: &Kernel, device: &Device) -> CpuLaunch {
    CpuLaunch { partitions: kernel.parts.iter().map(|part| partition(part, u64::from(device.cores))).collect() }
}

/// Into about how many pieces a reduction's `along` points should be cut, where its other axes cannot occupy the threads.
pub fn reduction_split(part: &Part, device: &Device) -> u64 {
    let [stage] = part.stages.as_slice() else { return 1 };
    // The second kernel has to pay for itself too.
    let wanted = u64::from(device.cores).min((seconds(part) / (4.0 * SMALLEST_PIECE_SECONDS)) as u64);
    let possible = match tiled(part) {
        Some(_) => (points(&stage.across) / (PANEL * PANEL / 4)).max(1),
        // Cutting a long reduction instead leaves each thread whole rows to stream.
        _ => points(&steps(part, if points(&stage.along) >= STREAM { 4 * STREAM } else { STREAM })),
    };
    if possible >= wanted { 1 } else { wanted.div_ceil(possible).min(points(&stage.along) / LINE).max(1) }
}

/// CPU kernels work in their thread's own cache-sized space, and need none in the plan.
pub fn scratch_bytes(_part: &Part, _device: &Device) -> u64 {
    0
}

/// The roles of the part's axes, if it runs in register tiles.
pub fn tiled(part: &Part) -> Option<Product> {
    let ([stage], []) = (part.stages.as_slice(), part.rows.as_slice()) else { return None };
    Product::of(stage).filter(|product| product.is_tiled(stage))
}

/// A rough time for the part on one thread, good enough to decide whether to share it out.
pub fn seconds(part: &Part) -> f64 {
    const SECONDS_PER_OPERATION: f64 = 0.025e-9;
    let is_tiled = tiled(part).is_some();
    let operations = part.stages.iter().map(|stage| operations(stage, part.rows.len(), is_tiled));
    points(&part.rows) as f64 * operations.sum::<f64>() * SECONDS_PER_OPERATION
}

/// In units of about a cycle for a vector, and for one row.
fn operations(stage: &Stage, rows: usize, is_tiled: bool) -> f64 {
    let (dependence, minor) =
        (stage.dependence(rows), (rows + stage.across.len() + stage.along.len()).saturating_sub(1));
    let widest = dependence.iter().map(|axes| axes.0.count_ones()).max().unwrap_or(0);
    let weight = |node: NodeId| {
        let own = match &stage.nodes[node].node {
            Node::Constant(_) | Node::Result(_) | Node::Logit => 0.0,
            Node::Unary(
                Unary::Abs | Unary::Negate | Unary::Not | Unary::Convert | Unary::Bitcast | Unary::IsNan,
                _,
            ) => 0.4,
            Node::Binary(Binary::Power | Binary::Atan2 | Binary::Remainder, ..) => 40.0,
            Node::Unary(..) | Node::Binary(Binary::Divide, ..) => 6.0,
            Node::Load { index, .. } if index.nodes().any(|node| dependence[node.index()].contains(minor)) => 16.0,
            Node::Load { .. } => 2.5,
            _ => 0.4,
        };
        // What depends on fewer axes is mostly computed outside the inner loop.
        own * stage.nodes[node].ty.bytes() as f64
            / if dependence[node.index()].0.count_ones() < widest { 16.0 } else { 4.0 }
    };
    let before: f64 = stage.cone(stage.operation.operands()).into_iter().map(weight).sum();
    let after = stage.cone(stage.stored()).into_iter().map(weight).sum::<f64>() + 3.0 * stage.stores.len() as f64;
    let (across, along) = (points(&stage.across) as f64, points(&stage.along) as f64);
    match &stage.operation {
        _ if is_tiled => across * (0.45 * along + after),
        &Operation::Attention { key, .. } => {
            let of_keys = stage.dependence(0)[key.index()] & Axes::below(stage.across.len());
            across * stage.along.first().map_or(1.0, |&keys| keys as f64) * 1.5
                + size(stage, of_keys) as f64 * along * 8.0
        }
        Operation::Sort { .. } => across * along * (before + after + 300.0),
        Operation::Scan(_) | Operation::Scatter { .. } => across * along * (before + after + 10.0),
        Operation::Map => across * after,
        Operation::Reduce(_) | Operation::Contract { .. } => across * (along * (before + 1.0) + after),
    }
}

fn partition(part: &Part, threads: u64) -> Vec<u64> {
    let seconds = seconds(part);
    let busy = threads.min((seconds / SMALLEST_PIECE_SECONDS) as u64).max(1);
    let each = ((seconds / busy as f64 / LONG_PIECE_SECONDS) as u64).clamp(1, MOST_PIECES_PER_THREAD);
    let wanted = if busy == 1 { 1 } else { busy << each.ilog2() };
    let mut counts = vec![1; leading_axes(part).len()];
    match (tiled(part), part.stages.as_slice()) {
        (Some(product), [stage]) => product.deal(stage, busy, wanted, &mut counts),
        (_, [stage]) if matches!(stage.operation, Operation::Attention { .. }) => {
            deal_attention(stage, busy, wanted, &mut counts);
        }
        _ => {
            let steps = steps(part, STREAM);
            // A reduction's rows get shorter with each cut, so it takes no more cuts than it needs.
            let wanted = if points(&steps) >= 4 * wanted { wanted } else { busy };
            deal(Axes::below(counts.len()), &steps, wanted, &mut counts);
        }
    }
    while counts.last() == Some(&1) {
        counts.pop();
    }
    counts
}

/// The most pieces that each leading axis is worth cutting into, if no row is to be shorter than `stream`.
fn steps(part: &Part, stream: u64) -> Vec<u64> {
    let mut steps = leading_axes(part).to_vec();
    if let ([stage], Some(minor)) = (part.stages.as_slice(), steps.len().checked_sub(1)) {
        let streams = |node: NodeId| match &stage.nodes[node].node {
            Node::Load { index, .. } => index.stride(minor) == 1 && index.terms.len() > 1,
            _ => false,
        };
        let step = match &stage.operation {
            Operation::Scatter { index, .. } if index.stride(minor) == 1 => stream,
            Operation::Map | Operation::Scatter { .. } => LINE,
            _ if stage.cone(stage.operation.operands()).into_iter().any(streams) => stream,
            _ => 1,
        };
        steps[minor] = (steps[minor] / step).max(1);
    }
    steps
}

/// Spreads about `wanted` pieces over `axes`, the major ones first, and returns the factor that is still missing.
fn deal(axes: Axes, steps: &[u64], mut wanted: u64, counts: &mut [u64]) -> u64 {
    for axis in axes.iter() {
        let even = |steps: u64| steps.is_multiple_of(wanted) || steps >= 4 * wanted;
        let better_later = !even(steps[axis]) && axes.iter().any(|later| later > axis && even(steps[later]));
        counts[axis] = if better_later { common_divisor(steps[axis], wanted) } else { steps[axis].min(wanted) };
        wanted = wanted.div_ceil(counts[axis]);
    }
    wanted
}

/// Heads go first, since threads that share one each pack its keys. The feature axis is never cut.
fn deal_attention(stage: &Stage, busy: u64, wanted: u64, counts: &mut [u64]) {
    let Operation::Attention { key, value, .. } = stage.operation else { return };
    let (dependence, leading) = (stage.dependence(0), Axes::below(stage.across.len().saturating_sub(1)));
    let heads = leading & (dependence[key.index()] | dependence[value.index()]);
    let wanted = busy << (wanted.min(size(stage, heads)) / busy).max(1).ilog2();
    let missing = deal(heads, &stage.across, wanted, counts);
    deal(leading.without(heads), &stage.across, missing, counts);
}

fn points(extents: &[u64]) -> u64 {
    extents.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

fn size(stage: &Stage, axes: Axes) -> u64 {
    axes.iter().fold(1, |count, axis| count.saturating_mul(stage.across[axis]))
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
