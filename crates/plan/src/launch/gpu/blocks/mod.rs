//! Maps, reductions, and products too thin to tile.

mod hardware;
mod software;

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::sweep::{ACCESS, Sweep, Team, traffic_along, weight};
use super::{counted, is_count, is_software, volume, widest};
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
        if is_software(device) { software::threads(stage, device) } else { hardware::threads(stage, device) }
    }

    /// The stores of `word` consecutive points fill a word. Fewer would have to be atomic.
    pub(super) fn choose(stage: &Stage, device: &Device, threads: u32, word: u32) -> Self {
        let choose = if is_software(device) { software::choose } else { hardware::choose };
        choose(&as_reduction(stage), device, threads, word)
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

    pub(super) fn split(stage: &Stage, device: &Device) -> u64 {
        let threads = widest(device, Self::threads(stage, device));
        let blocks = Self::choose(stage, device, threads, 1);
        let split = if is_software(device) { software::split } else { hardware::split };
        split(&as_reduction(stage), &blocks, blocks.workgroups(stage, threads).unwrap_or(1), device)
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

pub(super) fn points_in(block: &[u32]) -> u64 {
    block.iter().map(|&points| u64::from(points)).product()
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
        _ => ACCESS * stage.stores.len() as u64,
    };
    own.map(|(scalar, axes)| weight(&scalar.node) * copies(axes)).sum::<u64>() + each * copies(across)
}
