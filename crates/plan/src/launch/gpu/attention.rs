//! Attention, with a running softmax in place of the score matrix.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::product::{Product, Sharing, size_of};
use super::{counted, is_count, is_software, volume, warp};
use crate::Device;
use crate::kernel::{Operation, Stage, Type};

/// A workgroup takes some queries of one batch and up to `features` of their features, and goes through the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attention {
    /// Each invocation takes its own queries, and all go through the keys together, a few at a time. With `broadcast`
    /// the workgroup is one subgroup, each lane of which loads a piece of a key or value for all.
    Queries { queries: u32, keys: u32, features: u32, broadcast: bool },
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
        let simple = Self::by_queries(stage, device, threads, even_share(128, 4));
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

    /// Two queries halve the loads of keys and values, and two keys the rescaling of sums, as far as the code stays short.
    fn by_queries(stage: &Stage, device: &Device, threads: u32, features: u32) -> Self {
        let all = AttentionAxes::of(stage).map_or(1, |axes| size_of(stage, &axes.queries));
        let [length, depth] = [0, 1].map(|axis| stage.along.get(axis).copied().unwrap_or(1));
        let room = (volume(&stage.across).saturating_mul(length) >> 11).min(512) / (depth + u64::from(features));
        let lanes = u64::from(threads);
        let queries =
            if room >= 2 && 4 * all.next_multiple_of(2 * lanes) <= 5 * all.next_multiple_of(lanes) { 2 } else { 1 };
        let keys = (room / queries).clamp(1, 2).min(length) as u32;
        let broadcast = is_software(device) && device.features.subgroups && threads <= warp(device) && 2 * all >= lanes;
        Self::Queries { queries: queries as u32, keys, features, broadcast }
    }

    /// With few queries to a batch, an invocation's neighbours take other batches.
    pub fn axes(&self, stage: &Stage, threads: u32) -> Option<AttentionAxes> {
        let mut axes = AttentionAxes::of(stage)?;
        if matches!(self, Self::Queries { broadcast: false, .. }) && 2 * size_of(stage, &axes.queries) < threads.into()
        {
            axes.queries.splice(..0, std::mem::take(&mut axes.batch));
        }
        Some(axes)
    }

    pub(super) fn workgroups(&self, stage: &Stage, threads: u32) -> Option<u64> {
        let axes = self.axes(stage, threads)?;
        let (queries, features, step) = match *self {
            Self::Queries { queries, keys, features, .. } if [threads, queries, keys].into_iter().all(is_count) => {
                (u64::from(threads * queries), features, 4)
            }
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
            Self::Queries { queries, keys, features, .. } => {
                let (queries, keys) =
                    (if *queries == 1 { "1 query".into() } else { format!("{queries} queries") }, *keys);
                write!(
                    f,
                    "{queries} and {features} features for each invocation, {} at a time",
                    counted(keys.into(), "key")
                )
            }
            Self::Tiles { scores, features } => {
                let [queries, keys] = scores.tile();
                write!(f, "{queries} queries and {features} features for each workgroup, {keys} keys at a time")
            }
        }
    }
}
