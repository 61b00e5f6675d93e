//! Maps, reductions, and products too thin to tile.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::sweep::{Sweep, Team, repeat_for, runs_along, stage_weight, traffic_along, vector_of, weight};
use super::{counted, is_count, is_software, power_below, volume, warp, widest};
use crate::Device;
use crate::kernel::{Axes, Binary, Fold, Function, Node, NodeId, Operation, Scalar, Stage};

/// The `across` points are cut into blocks, numbered in row-major order. A team holds a block in registers, and its
/// lanes share the `along` points.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blocks {
    /// The points of a block on each axis. They are consecutive if they divide the axis, and else evenly spread over it.
    pub block: Vec<u32>,
    /// The blocks that a team takes, one after another.
    pub repeat: u32,
    pub team: Team,
    pub sweep: Sweep,
}

/// A contraction as the sum of its products. Any other stage is itself.
pub fn as_reduction(stage: &Stage) -> Cow<'_, Stage> {
    let Operation::Contract { lhs, rhs } = stage.operation else { return Cow::Borrowed(stage) };
    let scalar = |node| Scalar { ty: stage.nodes[lhs].ty, node };
    let add = Node::Binary(Binary::Add, NodeId(0), NodeId(1));
    let combiner = Function {
        parameters: vec![stage.nodes[lhs].ty; 2],
        nodes: [Node::Parameter(0), Node::Parameter(1), add].map(scalar).into(),
        results: vec![NodeId(2)],
    };
    let (product, zero) = (NodeId::new(stage.nodes.len()), NodeId::new(stage.nodes.len() + 1));
    let mut stage = stage.clone();
    stage.nodes.extend([Node::Binary(Binary::Multiply, lhs, rhs), Node::constant(0)].map(scalar));
    stage.operation = Operation::Reduce(vec![Fold { inputs: vec![product], identity: vec![zero], combiner }]);
    Cow::Owned(stage)
}

impl Blocks {
    pub(super) fn threads(stage: &Stage, device: &Device) -> u32 {
        let along = volume(&stage.along);
        if is_software(device) {
            let rationed = device.limits.loop_iterations.map_or(1, |limit| along / limit.max(1));
            return warp(device).max(2 * power_below(rationed));
        }
        let fills = |&threads: &u32| {
            let blocks = Self::choose(stage, device, widest(device, threads));
            let is_crowded = blocks.team.lanes >= threads / warp(device).min(8) && along > 64;
            is_crowded || blocks.workgroups(stage, widest(device, threads)) >= Some(u64::from(device.cores))
        };
        [256, 128].into_iter().find(fills).unwrap_or(64)
    }

    pub(super) fn choose(stage: &Stage, device: &Device, threads: u32) -> Self {
        let stage = &*as_reduction(stage);
        let (across, along) = (volume(&stage.across), volume(&stage.along));
        let is_row = is_row_reduction(stage);
        let vector = if is_row { vector_of(&stage.along, device) } else { 1 };
        let block = choose_block(stage, device, is_row);
        let blocks = count_blocks(&block, &stage.across);
        let turns = along / u64::from(vector);
        let lanes = if is_software(device) {
            let rationed = device.limits.loop_iterations.is_some_and(|limit| along > limit);
            if rationed || (blocks < u64::from(threads) && turns >= 4 * u64::from(threads)) { threads } else { 1 }
        } else if is_row {
            // Two to four vectors for each lane keep loads in flight. Fewer are better than an idle chip.
            let each = if across.saturating_mul(turns) >= 4 * resident(device) { 4 } else { 1 };
            power_below((turns / each).max(turns.min(8))).min(threads)
        } else {
            let teams = u64::from(warp(device)).min(blocks.next_power_of_two());
            let wanted = power_below(resident(device) / blocks).min(power_below(turns / 4));
            wanted.min(power_below(u64::from(threads) / teams))
        };
        let size: u64 = block.iter().map(|&points| u64::from(points)).product();
        let points = (budget(device) / block_weight(stage, &block, true).max(1)).clamp(1, (64 / size).clamp(2, 16));
        let sweep = Sweep::choose(&stage.along, lanes, vector, points);
        let work = (size * stage_weight(stage)).saturating_mul(along / u64::from(lanes));
        let repeat = repeat_for(work, blocks.div_ceil(u64::from(threads / lanes)), device);
        Self { block, repeat, team: Team { lanes, adjacent: is_row || is_software(device) }, sweep }
    }

    pub(super) fn workgroups(&self, stage: &Stage, threads: u32) -> Option<u64> {
        let fits = matches!(stage.operation, Operation::Map | Operation::Reduce(_) | Operation::Contract { .. })
            && self.block.len() == stage.across.len()
            && self.block.iter().try_fold(1, |size: u32, &points| size.checked_mul(points)).is_some_and(is_count)
            && is_count(self.repeat)
            && self.team.fits(threads)
            && self.sweep.fits(&stage.along);
        let each = || u64::from(threads / self.team.lanes) * u64::from(self.repeat);
        fits.then(|| count_blocks(&self.block, &stage.across).div_ceil(each()))
    }

    /// The pieces that fill the device, while each has enough to do to pay for the second launch.
    pub(super) fn split(stage: &Stage, device: &Device) -> u64 {
        let threads = widest(device, Self::threads(stage, device));
        let blocks = Self::choose(stage, device, threads);
        let workgroups = blocks.workgroups(stage, threads).unwrap_or(1);
        let each = volume(&stage.along) / u64::from(blocks.team.lanes);
        let size: u64 = blocks.block.iter().map(|&points| u64::from(points)).product();
        let cores = u64::from(device.cores);
        if is_software(device) {
            let work = each.saturating_mul(size * stage_weight(stage));
            return if workgroups < cores { (2 * cores / workgroups).min(work / 200_000) } else { 1 };
        }
        let turns = each / u64::from(blocks.sweep.vector);
        if workgroups >= 2 * cores || turns < 32 { 1 } else { (4 * cores).div_ceil(workgroups).min(turns / 8) }
    }
}

impl fmt::Display for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let points = self.block.iter().fold(u64::from(self.repeat), |all, &count| all.saturating_mul(count.into()));
        match self.team.lanes {
            1 => write!(f, "{} for each invocation", counted(points, "point")),
            lanes => write!(f, "{} for each team of {lanes} invocations", counted(points, "result")),
        }
    }
}

/// The invocations that keep hardware's memory busy.
pub(super) fn resident(device: &Device) -> u64 {
    u64::from(device.cores) * u64::from(device.occupancy.threads_per_core) / 2
}

/// The instructions that a loop's body may be unrolled to. A software device compiles slowly, but its loops are slow too.
pub(super) fn budget(device: &Device) -> u64 {
    if is_software(device) { 400 } else { 600 }
}

fn count_blocks(block: &[u32], extents: &[u64]) -> u64 {
    let counts: Vec<u64> = extents.iter().zip(block).map(|(extent, &points)| extent.div_ceil(points.into())).collect();
    volume(&counts)
}

/// Whether most of memory is read in the direction of the reduction.
fn is_row_reduction(stage: &Stage) -> bool {
    let (across, all) = (stage.across.len(), stage.across.len() + stage.along.len());
    all > across && (across == 0 || traffic_along(stage, &[], all - 1) >= traffic_along(stage, &[], across - 1))
}

/// The instructions for a whole block, each node computed once for the points that share it: those in the
/// reduction's loop, or those outside it.
fn block_weight(stage: &Stage, block: &[u32], in_loop: bool) -> u64 {
    let across = Axes::below(block.len());
    let copies = |axes: Axes| (axes & across).iter().map(|axis| u64::from(block[axis])).product::<u64>();
    let nodes = stage.nodes.iter().zip(stage.dependence(0));
    let own = nodes.filter(|(_, axes)| axes.without(across).is_empty() != in_loop);
    let each = match &stage.operation {
        Operation::Reduce(folds) if in_loop => {
            folds.iter().flat_map(|fold| &fold.combiner.nodes).map(|scalar| weight(&scalar.node)).sum()
        }
        _ if in_loop => 0,
        _ => 10 * stage.stores.len() as u64,
    };
    own.map(|(scalar, axes)| weight(&scalar.node) * copies(axes)).sum::<u64>() + each * copies(across)
}

/// Vectors first, and then whatever lets points share loads and arithmetic.
fn choose_block(stage: &Stage, device: &Device, is_row: bool) -> Vec<u32> {
    let mut block = vec![1; stage.across.len()];
    let Some(last) = block.len().checked_sub(1) else { return block };
    let (extents, along) = (&stage.across, volume(&stage.along));
    let size = |block: &[u32]| block.iter().map(|&points| u64::from(points)).product::<u64>();
    // A reduction finds more invocations in its lanes, and in being split.
    let enough = |block: &[u32]| match is_software(device) {
        true => count_blocks(block, extents) >= u64::from(warp(device)) * u64::from(device.cores.min(4)),
        false => count_blocks(block, extents).saturating_mul((along / 16).max(1)) >= resident(device) / 4,
    };
    let code = |block: &[u32]| block_weight(stage, block, true).max(block_weight(stage, block, false));
    let attempt = |block: &mut Vec<u32>, axis: usize, points: u32| {
        let before = std::mem::replace(&mut block[axis], points);
        let is_good = enough(block) && code(block) <= budget(device);
        block[axis] = if is_good { points } else { before };
        is_good
    };

    if is_software(device) && along == 1 {
        // Each lane reads a run of the input, and writes a run of the output.
        let is_turned = |&axis: &usize| {
            let mut loads = stage.nodes.iter().filter(|scalar| matches!(scalar.node, Node::Load { .. }));
            let turns = |index| runs_along(stage, index, axis) && index.stride(last).abs() >= 8;
            extents[axis].is_multiple_of(2) && loads.any(|load| load.node.index().is_some_and(turns))
        };
        if let Some(axis) = (0..last).find(is_turned) {
            attempt(&mut block, last, vector_of(extents, device));
            _ = [8, 4, 2]
                .into_iter()
                .any(|run| extents[axis].is_multiple_of(run.into()) && attempt(&mut block, axis, run));
        }
    }
    if !is_row && size(&block) == 1 {
        let vector = vector_of(extents, device);
        let widths: &[u32] = if is_software(device) { &[8, 4, 2] } else { &[4, 2] };
        let is_spread = vector == 1 && extents[last] >= 16 * u64::from(warp(device));
        let mut widths = widths.iter().filter(|&&width| is_spread || extents[last].is_multiple_of(width.into()));
        if !widths.any(|&width| attempt(&mut block, last, width)) && is_software(device) && enough(&block) {
            block[last] = vector;
        }
    }

    let cost = |block: &[u32]| {
        let each = block_weight(stage, block, true) as f64 * along as f64 + block_weight(stage, block, false) as f64;
        each * count_blocks(block, extents) as f64
    };
    while along > 1 {
        let grown = (0..=last).filter(|&axis| axis < last || is_row || extents[axis] <= 4).filter_map(|axis| {
            let points = if extents[axis] <= 4 { extents[axis] as u32 } else { 2 * block[axis] };
            let mut grown = block.clone();
            (u64::from(points) <= extents[axis] && attempt(&mut grown, axis, points) && size(&grown) <= 16)
                .then_some(grown)
        });
        match grown.min_by(|a, b| cost(a).total_cmp(&cost(b))) {
            Some(grown) if cost(&grown) < 0.88 * cost(&block) => block = grown,
            _ => break,
        }
    }
    block
}
