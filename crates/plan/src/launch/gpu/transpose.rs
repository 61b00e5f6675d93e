//! Maps on hardware that read memory in one direction and write it in another.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::sweep::runs_along;
use super::{is_software, volume};
use crate::Device;
use crate::kernel::{Node, NodeId, Operation, Stage};

/// A workgroup takes a square of `axis` and the last axis. It loads along `axis` into workgroup memory, and computes and
/// stores along the last axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Transpose {
    pub axis: u32,
    /// The loads that go through workgroup memory.
    pub turned: Vec<NodeId>,
}

impl Transpose {
    /// The points along each edge of a square.
    pub const SIDE: u64 = 32;

    pub(super) fn choose(stage: &Stage, device: &Device, threads: u32) -> Option<Self> {
        let last = stage.across.len().checked_sub(1)?;
        if is_software(device) || stage.operation != Operation::Map || stage.across[last] < 12 {
            return None;
        }
        let dependence = stage.dependence(0);
        let along = |axis: usize| {
            let mut room = device.limits.local_bytes;
            let turned = (0..stage.nodes.len()).map(NodeId::new).filter(|&node| {
                let Node::Load { index, .. } = &stage.nodes[node].node else { return false };
                let bytes = Self::SIDE * (Self::SIDE + 1) * stage.nodes[node].ty.bytes();
                let turns = runs_along(stage, index, axis) && !runs_along(stage, index, last);
                let is_taken = turns && dependence[node.index()].contains(last) && bytes <= room;
                room -= if is_taken { bytes } else { 0 };
                is_taken
            });
            Self { axis: axis as u32, turned: turned.collect() }
        };
        let best = (0..last).filter(|&axis| stage.across[axis] >= 12).map(along).max_by_key(|it| it.turned.len())?;
        best.workgroups(stage, threads).map(|_| best)
    }

    pub(super) fn workgroups(&self, stage: &Stage, threads: u32) -> Option<u64> {
        let fits = stage.operation == Operation::Map
            && (self.axis as usize) + 1 < stage.across.len()
            && !self.turned.is_empty()
            && self.turned.iter().all(|node| node.index() < stage.nodes.len())
            && threads.is_power_of_two()
            && (64..=1024).contains(&threads);
        fits.then(|| volume(&self.squares(stage)))
    }

    /// How many squares there are along each axis.
    pub fn squares(&self, stage: &Stage) -> Vec<u64> {
        let mut counts = stage.across.clone();
        for axis in [self.axis as usize, counts.len() - 1] {
            counts[axis] = counts[axis].div_ceil(Self::SIDE);
        }
        counts
    }
}

impl fmt::Display for Transpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{0}×{0} squares, transposed in workgroup memory", Self::SIDE)
    }
}
