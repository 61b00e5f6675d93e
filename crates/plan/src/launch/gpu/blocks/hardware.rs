//! Blocks on hardware: vector accesses, warps on neighbouring addresses, and enough invocations to hide latency.

use super::{Blocks, block_weight, count_blocks, is_row_reduction, points_in};
use crate::Device;
use crate::kernel::{Node, Operation, Stage};
use crate::launch::gpu::sweep::{Sweep, Team, resident, vector_of};
use crate::launch::gpu::{as_reduction, power_below, volume, warp, widest};

/// The instructions that a loop's body may be unrolled to.
const BUDGET: u64 = 600;
/// The elements of a cache line, which is all that a warp needs of one row to be coalesced.
const LINE: u64 = 32;

pub fn threads(stage: &Stage, device: &Device) -> u32 {
    let (stage, cores) = (&*as_reduction(stage), u64::from(device.cores));
    let with = |threads: u32| {
        let blocks = choose(stage, device, widest(device, threads), 1);
        (blocks.team.lanes, blocks.workgroups(stage, widest(device, threads)).unwrap_or(1))
    };
    let (lanes, workgroups) = with(256);
    if workgroups < 2 * cores && volume(&stage.along) >= 64 * u64::from(lanes) {
        return 512;
    }
    // Smaller workgroups are more, unless they only take lanes from each team.
    let halved = [128, 64].map(|threads| (threads, with(threads))).into_iter().take_while(|(_, it)| it.0 == lanes);
    let mut best = (256, workgroups);
    for (threads, (_, workgroups)) in halved {
        best = if best.1 < cores { (threads, workgroups) } else { best };
    }
    best.0
}

pub fn choose(stage: &Stage, device: &Device, threads: u32, word: u32) -> Blocks {
    let (along, is_row) = (volume(&stage.along), is_row_reduction(stage));
    let vector = if is_row { vector_of(&stage.along, device) } else { 1 };
    let block = choose_block(stage, device, is_row, word);
    let (blocks, turns) = (count_blocks(&block, &stage.across), along / u64::from(vector));
    let lanes = if is_row {
        // Four vectors for each lane keep loads in flight. Fewer are better than an idle chip.
        let each = if blocks.saturating_mul(turns) >= 4 * resident(device) { 4 } else { 1 };
        power_below((turns / each).max(turns.min(8))).min(threads)
    } else {
        let in_line = LINE / block.last().map_or(1, |&points| u64::from(points));
        let teams = in_line.min(warp(device).into()).min(blocks.next_power_of_two()).max(1);
        let wanted = power_below(resident(device) / blocks).min(power_below(turns / 4));
        wanted.min(power_below(u64::from(threads) / teams))
    };
    let points = (BUDGET / block_weight(stage, &block, true).max(1)).clamp(1, (64 / points_in(&block)).clamp(2, 16));
    let sweep = Sweep::choose(&stage.along, lanes, vector, points);
    Blocks { block, repeat: 1, team: Team { lanes, adjacent: is_row }, sweep }
}

/// Two workgroups for every core, if that saves more than a launch and the partial results stay small.
pub fn split(stage: &Stage, blocks: &Blocks, workgroups: u64, device: &Device) -> u64 {
    let (extents, cores) = (stage.extents(&[]), u64::from(device.cores));
    let loads = stage.nodes.iter().zip(stage.dependence(0)).filter(|(it, _)| matches!(it.node, Node::Load { .. }));
    let largest = loads.map(|(_, axes)| axes.iter().map(|axis| extents[axis] as f64).product()).fold(0.0, f64::max);
    let operations = 2.0 * block_weight(stage, &vec![1; stage.across.len()], true) as f64 * volume(&extents) as f64;
    let busy = (4.0 * largest / device.rates.bandwidth).max(operations / device.rates.flops);
    if busy * (cores as f64 / workgroups as f64 - 1.0) <= device.rates.launch_seconds {
        return 1;
    }
    let results = match &stage.operation {
        Operation::Reduce(folds) => folds.iter().map(|fold| fold.inputs.len() as u64).sum(),
        _ => 1,
    };
    let along = volume(&stage.along);
    let turns = along / u64::from(blocks.team.lanes * blocks.sweep.vector);
    (2 * cores).div_ceil(workgroups).min(turns / 4).min(along / (64 * results.max(1)))
}

/// A vector first, and then whatever lets the points of a reduction share loads and arithmetic.
fn choose_block(stage: &Stage, device: &Device, is_row: bool, word: u32) -> Vec<u32> {
    let mut block = vec![1; stage.across.len()];
    let Some(last) = block.len().checked_sub(1) else { return block };
    let (extents, along) = (&stage.across, volume(&stage.along));
    let with = |block: &[u32], axis: usize, points: u32| {
        let mut grown = block.to_vec();
        grown[axis] = points;
        // A reduction finds more invocations in its lanes, and in being split.
        let invocations = count_blocks(&grown, extents).saturating_mul((along / 16).max(1));
        let code = block_weight(stage, &grown, true).max(block_weight(stage, &grown, false));
        (invocations >= resident(device) / 4 && code <= BUDGET && points_in(&grown) <= 16).then_some(grown)
    };
    if !is_row {
        let divides = |width: u32| extents[last].is_multiple_of(width.into());
        // Where no vector fits, a map's points are spread, which still keeps several loads in flight.
        let is_spread = along == 1 && !divides(2) && extents[last] >= 16 * u64::from(warp(device));
        let mut widths = [4, 2].into_iter().filter(|&width| is_spread || divides(width));
        block = widths.find_map(|width| with(&block, last, width)).unwrap_or(block);
        block[last] = block[last].max(if divides(word) { word } else { 1 });
    }

    let cost = |block: &[u32]| {
        let each = block_weight(stage, block, true) as f64 * along as f64 + block_weight(stage, block, false) as f64;
        each * count_blocks(block, extents) as f64
    };
    let grow = |block: &[u32]| {
        let axes = (0..=last).filter(|&axis| axis < last || is_row || extents[axis] <= 4);
        let grown = axes.filter_map(|axis| {
            let points = if extents[axis] <= 4 { extents[axis] as u32 } else { 2 * block[axis] };
            with(block, axis, points).filter(|_| u64::from(points) <= extents[axis])
        });
        grown.min_by(|a, b| cost(a).total_cmp(&cost(b))).filter(|grown| along > 1 && cost(grown) < 0.88 * cost(block))
    };
    while let Some(grown) = grow(&block) {
        block = grown;
    }
    block
}
