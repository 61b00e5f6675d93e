//! Teams of invocations, and how a team goes through a box of points.

use serde::{Deserialize, Serialize};

use super::{is_count, is_software, volume};
use crate::Device;
use crate::kernel::{Axes, Binary, Index, Memory, Node, Stage, Term, Unary};

/// About how many instructions a load or a store is.
pub(super) const ACCESS: u64 = 10;

/// The invocations that share one reduction or row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Team {
    /// A power of two.
    pub lanes: u32,
    /// Whether its invocations are neighbours. If not, neighbours are the same lane of neighbouring teams.
    pub adjacent: bool,
}

/// The points, in row-major order, are cut into vectors, which are dealt to a team's lanes in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sweep {
    /// It divides the last extent.
    pub vector: u32,
    /// The vectors that a lane takes in each trip of its loop.
    pub unroll: u32,
}

impl Team {
    pub(super) fn fits(self, threads: u32) -> bool {
        threads.is_power_of_two() && self.lanes.is_power_of_two() && self.lanes <= threads
    }
}

impl Sweep {
    /// About `points` in each trip. A short sweep has no loop, and a longer one no remainder if that can be helped.
    pub(super) fn choose(extents: &[u64], lanes: u32, vector: u32, points: u64) -> Self {
        let turns = (volume(extents) / u64::from(vector)).div_ceil(u64::from(lanes));
        let most = (points / u64::from(vector)).max(1);
        let in_row = (extents.last().unwrap_or(&1) / u64::from(vector)).div_ceil(u64::from(lanes));
        let dividing = |count: u64| (most.div_ceil(2)..=most).rev().find(|&unroll| count.is_multiple_of(unroll));
        let unroll =
            if turns <= most + most / 2 { turns } else { dividing(in_row).or(dividing(turns)).unwrap_or(most) };
        Self { vector, unroll: unroll as u32 }
    }

    pub(super) fn fits(self, extents: &[u64]) -> bool {
        is_count(self.vector)
            && is_count(self.unroll)
            && extents.last().unwrap_or(&1).is_multiple_of(u64::from(self.vector))
    }
}

/// The invocations that keep hardware's memory busy.
pub(super) fn resident(device: &Device) -> u64 {
    u64::from(device.cores) * u64::from(device.occupancy.threads_per_core) / 2
}

/// The most consecutive points that are worth one access, and that divide the last extent.
pub(super) fn vector_of(extents: &[u64], device: &Device) -> u32 {
    let widths: &[u32] = if is_software(device) { &[2] } else { &[4, 2] };
    let last = extents.last().unwrap_or(&1);
    widths.iter().copied().find(|&width| last.is_multiple_of(u64::from(width))).unwrap_or(1)
}

/// About how many instructions a node is.
pub(super) fn weight(node: &Node) -> u64 {
    use Unary::{Cbrt, Cos, Erf, Exp, Expm1, Log, Log1p, Logistic, Sin, Tan, Tanh};
    match node {
        Node::Constant(_) | Node::Index(_) | Node::Result(_) | Node::Logit | Node::Parameter(_) => 0,
        Node::Load { .. } => ACCESS,
        Node::Quotient(..)
        | Node::Modulo(..)
        | Node::Binary(Binary::Divide | Binary::Maximum | Binary::Minimum, ..) => 4,
        Node::Unary(Exp | Expm1 | Log | Log1p | Logistic | Tanh | Erf, _) => 25,
        Node::Unary(Sin | Cos | Tan | Cbrt, _)
        | Node::Binary(Binary::Power | Binary::Atan2 | Binary::Remainder, ..) => 80,
        _ => 1,
    }
}

pub(super) fn stage_weight(stage: &Stage) -> u64 {
    stage.nodes.iter().map(|scalar| weight(&scalar.node)).sum::<u64>() + ACCESS * stage.stores.len() as u64 + 1
}

/// Whether a step along `axis` mostly moves the index to the next element.
pub(super) fn runs_along(stage: &Stage, index: &Index, axis: usize) -> bool {
    index.terms.iter().any(|&(term, stride)| {
        stride.abs() == 1
            && match term {
                Term::Axis(own) => own as usize == axis,
                Term::Node(node) => {
                    matches!(&stage.nodes[node].node, Node::Modulo(inner, _) if inner.stride(axis) == 1)
                }
            }
    })
}

/// How many distinct elements of device memory the stage reaches by accesses that run along `axis`.
pub(super) fn traffic_along(stage: &Stage, rows: &[u64], axis: usize) -> u64 {
    let (extents, dependence) = (stage.extents(rows), stage.dependence(rows.len()));
    let points = |axes: Axes| axes.iter().fold(1, |points: u64, axis| points.saturating_mul(extents[axis]));
    let loads = stage.nodes.iter().zip(&dependence).filter_map(|(scalar, &axes)| match &scalar.node {
        Node::Load { memory, index, .. } => Some((memory, index, axes)),
        _ => None,
    });
    let stores = stage.stores.iter().map(|it| (&it.memory, &it.index, Axes::below(rows.len() + stage.across.len())));
    loads
        .chain(stores)
        .filter(|(memory, index, _)| matches!(memory, Memory::Argument(_)) && runs_along(stage, index, axis))
        .fold(0, |sum, (_, _, axes)| sum.saturating_add(points(axes)))
}

/// How many blocks or rows an invocation of a software device takes, one after another, so that starting it costs
/// little beside its `work`, and every core still gets several of the `workgroups` that there would be otherwise.
pub(super) fn repeat_for(work: u64, workgroups: u64, device: &Device) -> u32 {
    if !is_software(device) {
        return 1;
    }
    let most = (8192 / work.max(1)).min(workgroups / (4 * u64::from(device.cores))).clamp(1, 64);
    (most.div_ceil(2)..=most).rev().find(|&repeat| workgroups.is_multiple_of(repeat)).unwrap_or(most) as u32
}
