//! Blocks on a software device, where a gather or a scatter costs as much as eighty arithmetic instructions and moves
//! eight bytes for each lane. The block is the one that needs the fewest for each point.

use rustc_hash::FxHashSet;

use super::{Blocks, block_weight, count_blocks, is_row_reduction, points_in};
use crate::Device;
use crate::kernel::{Axes, Index, Memory, Node, Stage};
use crate::launch::gpu::sweep::{Sweep, Team, repeat_for, runs_along, stage_weight, vector_of};
use crate::launch::gpu::{power_below, volume, warp};

/// Times, in vector instructions.
const GATHER: f64 = 80.0;
const UNIFORM_LOAD: f64 = 15.0;
const PARTIAL_STORE: f64 = 600.0;
const LINE_FOR_EACH_LANE: f64 = 500.0;
const TRIP: f64 = 60.0;

/// Rows of up to this many elements are short enough for one workgroup to read as a stream.
const NARROW_ROW: u64 = 128;
/// A walk down a matrix prefetches each line's neighbour, which stays in the cache for about this many rows.
const CACHED_ROWS: u64 = 256;

pub fn threads(stage: &Stage, device: &Device) -> u32 {
    let rationed = device.limits.loop_iterations.map_or(1, |limit| volume(&stage.along) / limit.max(1));
    warp(device).max(2 * power_below(rationed))
}

pub fn choose(stage: &Stage, device: &Device, threads: u32, word: u32) -> Blocks {
    let along = volume(&stage.along);
    let vector = if is_row_reduction(stage) { vector_of(&stage.along, device) } else { 1 };
    let block = choose_block(stage, device, vector, word);
    let (blocks, size) = (count_blocks(&block, &stage.across), points_in(&block));
    let is_rationed = device.limits.loop_iterations.is_some_and(|limit| along > limit);
    let is_few = blocks < u64::from(threads) && along / u64::from(vector) >= 4 * u64::from(threads);
    let lanes = if is_rationed || is_few { threads } else { 1 };
    let points = (budget(stage) / block_weight(stage, &block, true).max(1)).clamp(1, (64 / size).clamp(2, 16));
    let sweep = Sweep::choose(&stage.along, lanes, vector, points);
    let work = (size * stage_weight(stage)).saturating_mul(along / u64::from(lanes));
    let repeat = repeat_for(work, blocks.div_ceil(u64::from(threads / lanes)), device);
    Blocks { block, repeat, team: Team { lanes, adjacent: true }, sweep }
}

/// A piece or two for every core if each is worth a launch, and pieces that fit the cache for a tall matrix.
pub fn split(stage: &Stage, blocks: &Blocks, workgroups: u64, device: &Device) -> u64 {
    let (along, cores) = (volume(&stage.along), u64::from(device.cores));
    let work = (along / u64::from(blocks.team.lanes)).saturating_mul(points_in(&blocks.block) * stage_weight(stage));
    let to_fill = if workgroups < 2 * cores { (4 * cores / workgroups).min(work / 100_000) } else { 1 };
    to_fill.max(if walks_down(stage) && along >= 4 * CACHED_ROWS { (along / CACHED_ROWS).min(64) } else { 1 })
}

/// The instructions that a loop's body may be unrolled to. Compiling one takes as long as running it 10^5 times.
fn budget(stage: &Stage) -> u64 {
    match volume(&stage.extents(&[])).ilog2() {
        ..13 => 150,
        13..18 => 400,
        _ => 900,
    }
}

/// Whether it is a long reduction whose every step takes a piece of another row of a large matrix.
fn walks_down(stage: &Stage) -> bool {
    let (Some(last), depth) = (stage.across.len().checked_sub(1), stage.across.len() + stage.along.len()) else {
        return false;
    };
    let jumps = |index: &Index| runs_along(stage, index, last) && index.stride(depth - 1).unsigned_abs() > NARROW_ROW;
    let mut loads = stage.nodes.iter().filter(|scalar| matches!(scalar.node, Node::Load { .. }));
    volume(&stage.along) >= 32
        && volume(&stage.extents(&[])) >= 1 << 16
        && loads.any(|load| load.node.index().is_some_and(jumps))
}

fn choose_block(stage: &Stage, device: &Device, vector: u32, word: u32) -> Vec<u32> {
    let single = vec![1; stage.across.len()];
    let Some(last) = single.len().checked_sub(1) else { return single };
    let sizes = |axis: usize, most: u32| {
        let extent = stage.across[axis];
        let suits =
            move |&size: &u32| extent.is_multiple_of(size.into()) || (size != 3 && extent >= 32 * u64::from(size));
        [1, 2, 3, 4, 8, 16].into_iter().filter(move |&size| size <= most).filter(suits)
    };
    // One cache line of each row for a workgroup, so that the next workgroup finds its own prefetched.
    let pair = vector_of(&stage.across, device);
    let widest = if walks_down(stage) { pair.max(word) } else { 8 };
    let mut blocks = Vec::new();
    for width in sizes(last, widest) {
        let mut block = single.clone();
        block[last] = width;
        for axis in last.saturating_sub(4)..last {
            blocks.extend(sizes(axis, 32 / width).skip(1).map(|size| {
                let mut grown = block.clone();
                grown[axis] = size;
                grown
            }));
        }
        blocks.push(block);
    }
    // A long reduction can be split to fill the cores.
    let workgroups = if volume(&stage.along) >= 4096 { 1 } else { device.cores.min(4) };
    let is_allowed = |block: &Vec<u32>| {
        let code = block_weight(stage, block, true).max(block_weight(stage, block, false));
        let is_enough = count_blocks(block, &stage.across) >= u64::from(warp(device) * workgroups);
        let is_least = points_in(block) == u64::from(block[last]) && block[last] <= word.max(pair);
        is_least || (is_enough && code <= budget(stage))
    };
    let model = Model { stage, dependence: stage.dependence(0), vector, word };
    let timed = blocks.into_iter().filter(is_allowed).map(|block| (model.time(&block), block));
    timed.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(single, |(_, block)| block)
}

struct Model<'a> {
    stage: &'a Stage,
    dependence: Vec<Axes>,
    /// The consecutive `along` points that are taken together.
    vector: u32,
    /// The points whose stores fill a word.
    word: u32,
}

impl Model<'_> {
    /// Larger blocks have to gain a little, since they take longer to compile, and more so if they span rows.
    fn time(&self, block: &[u32]) -> f64 {
        let (stage, across, last) = (self.stage, Axes::below(block.len()), block.len() - 1);
        let turns = volume(&stage.along) as f64 / f64::from(self.vector);
        let arithmetic = |in_loop| block_weight(stage, block, in_loop) as f64;
        let mut time = TRIP + arithmetic(false) + (TRIP / 4.0 + arithmetic(true) * f64::from(self.vector)) * turns;
        let mut seen = FxHashSet::default();
        for (scalar, &axes) in stage.nodes.iter().zip(&self.dependence) {
            if let Node::Load { memory, index, .. } = &scalar.node {
                let items = self.items(block, index, axes).into_iter();
                let fresh = items.filter(|&item| seen.insert((*memory, &index.terms, item))).count() as f64;
                let each = if (axes & across).is_empty() { UNIFORM_LOAD } else { GATHER };
                time += fresh * each * if axes.without(across).is_empty() { 1.0 } else { turns };
                let is_turned = (0..last).any(|axis| runs_along(stage, index, axis)) && index.stride(last).abs() >= 16;
                if is_turned {
                    let runs = (0..=last).filter(|&axis| axes.contains(axis) && !runs_along(stage, index, axis));
                    time += LINE_FOR_EACH_LANE * runs.map(|axis| f64::from(block[axis])).product::<f64>();
                }
            }
        }
        let is_whole = block[last].is_multiple_of(self.word) && stage.across[last].is_multiple_of(block[last].into());
        for store in stage.stores.iter().filter(|store| matches!(store.memory, Memory::Argument(_))) {
            time += match self.word > 1 && !is_whole {
                true => PARTIAL_STORE * points_in(block) as f64,
                false => GATHER * self.items(block, &store.index, across).len() as f64,
            };
        }
        let doublings = points_in(block).ilog2() + 2 * (points_in(block) / u64::from(block[last])).ilog2();
        time * count_blocks(block, &stage.across) as f64 * (1.0 + 0.02 * f64::from(doublings))
    }

    /// A number for each pair of words, or single word, that an access takes over a block and a vector.
    fn items(&self, block: &[u32], index: &Index, axes: Axes) -> Vec<i64> {
        let (stage, extents) = (self.stage, self.stage.extents(&[]));
        let opaque = index.nodes().fold(Axes::NONE, |all, node| all | self.dependence[node.index()]);
        let (mut places, mut is_paired) = (vec![index.offset], true);
        for axis in axes.iter() {
            let in_vector = axis + 1 == extents.len() && !stage.along.is_empty();
            let size = i64::from(block.get(axis).copied().unwrap_or(if in_vector { self.vector } else { 1 }));
            let is_consecutive = extents[axis].is_multiple_of(size as u64);
            let stride = match is_consecutive && !opaque.contains(axis) {
                true => index.stride(axis),
                false => (axis as i64 + 1) << 40 | 1 << (20 + axis % 20),
            };
            is_paired &= index.stride(axis).wrapping_mul(if is_consecutive { size } else { 1 }) % 2 == 0;
            let step = |place: i64| (0..size).map(move |at| place.wrapping_add(at.wrapping_mul(stride)));
            places = places.into_iter().flat_map(step).collect();
        }
        places.iter_mut().for_each(|place| *place >>= u32::from(is_paired));
        places.sort_unstable();
        places.dedup();
        places
    }
}
