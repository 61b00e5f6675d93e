//! Attention, with a running softmax in place of the score matrix.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::product::{Product, Sharing, size_of};
use super::{is_count, is_software, volume, warp};
use crate::Device;
use crate::kernel::{Operation, Stage, Type};

/// A workgroup takes some queries of one batch and up to `features` of their features, and goes through the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attention {
    /// Each invocation takes one query, and all go through the keys together, one at a time.
    Queries { features: u32 },
    /// Two tiled products for each tile of keys: `scores` is the first, of queries by keys.
    Tiles { scores: Product, features: u32 },
}

/// The `across` axes of an attention, but for the features.
#[derive(Clone, Debug)]
pub struct AttentionAxes {
    /// Those that keys or values depend on.
    pub batch: Vec<usize>,
    pub queries: Vec<usize>,
}

impl AttentionAxes {
    fn of(stage: &Stage) -> Option<Self> {
        let Operation::Attention { key, value, .. } = stage.operation else { return None };
        let dependence = stage.dependence(0);
        let shared = dependence[key.index()] | dependence[value.index()];
        let (batch, queries) = (0..stage.across.len().checked_sub(1)?).partition(|&axis| shared.contains(axis));
        (stage.along.len() == 2).then_some(Self { batch, queries })
    }
}

impl Attention {
    pub(super) fn threads(device: &Device) -> u32 {
        if is_software(device) { warp(device) } else { 128 }
    }

    pub(super) fn choose(stage: &Stage, device: &Device, threads: u32) -> Self {
        let width = stage.across.last().copied().unwrap_or(1);
        let even_share = |most: u64, step: u64| width.div_ceil(width.div_ceil(most)).next_multiple_of(step) as u32;
        let simple = Self::Queries { features: even_share(96, 4) };
        if is_software(device) || threads < 32 {
            return simple;
        }
        let across = if width <= 32 { 8 } else { 16 };
        let features = even_share(8 * u64::from(across), 4 * u64::from(across));
        let tiled = |rows| {
            let (invocations, registers) = ([threads / across, across], [rows, 4]);
            let scores = Product { swapped: false, invocations, registers, depth: 16, sharing: Sharing::Workgroup };
            let [queries, keys] = scores.tile();
            let weights = 4 * (queries * (keys + 4) + 16 * u64::from(features).saturating_sub(keys));
            let exchange = 4 * u64::from(threads * rows);
            let fits = scores.shared_bytes(Type::F32) + weights + exchange <= device.limits.local_bytes;
            fits.then_some(Self::Tiles { scores, features })
        };
        let fills = |tiles: &Self| tiles.workgroups(stage, threads) >= Some(device.cores.into());
        let queries = AttentionAxes::of(stage).map_or(1, |axes| size_of(stage, &axes.queries));
        let useful = [8, 4, 2].into_iter().filter(|rows| u64::from(rows * threads / across) <= queries);
        useful.filter_map(tiled).find(fills).or_else(|| tiled(1)).unwrap_or(simple)
    }

    /// With few queries to a batch, an invocation's neighbours take other batches.
    pub fn axes(&self, stage: &Stage, threads: u32) -> Option<AttentionAxes> {
        let mut axes = AttentionAxes::of(stage)?;
        if matches!(self, Self::Queries { .. }) && 2 * size_of(stage, &axes.queries) < threads.into() {
            axes.queries.splice(..0, std::mem::take(&mut axes.batch));
        }
        Some(axes)
    }

    pub(super) fn workgroups(&self, stage: &Stage, threads: u32) -> Option<u64> {
        let axes = self.axes(stage, threads)?;
        let (queries, features, step) = match *self {
            Self::Queries { features } if threads > 0 => (threads.into(), features, 4),
            Self::Tiles { scores, features } if scores.is_sound(threads) => {
                let keys_fit = scores.registers[1] == 4 && scores.tile()[1].is_multiple_of(scores.depth.into());
                let is_sound = keys_fit && scores.sharing == Sharing::Workgroup;
                is_sound.then(|| (scores.tile()[0], features, 4 * scores.invocations[1]))?
            }
            _ => return None,
        };
        (is_count(features) && features.is_multiple_of(step)).then(|| {
            let shares = stage.across[stage.across.len() - 1].div_ceil(features.into());
            volume(&[size_of(stage, &axes.batch), size_of(stage, &axes.queries).div_ceil(queries), shares])
        })
    }
}

impl fmt::Display for Attention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queries { features } => write!(f, "one query and {features} features for each invocation"),
            Self::Tiles { scores, features } => {
                let [queries, keys] = scores.tile();
                write!(f, "{queries} queries and {features} features for each workgroup, {keys} keys at a time")
            }
        }
    }
}
