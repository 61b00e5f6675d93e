//! Parts of several stages, such as softmax and layer norm.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::sweep::{ACCESS, Sweep, Team, repeat_for, resident, stage_weight, traffic_along, vector_of};
use super::{counted, is_count, is_software, power_below, volume, warp, widest};
use crate::Device;
use crate::kernel::{Memory, Node, Operation, Part, Stage};

/// A team takes a row through all the stages.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rows {
    pub team: Team,
    /// The rows that a team takes, one after another.
    pub repeat: u32,
    pub stages: Vec<RowStage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowStage {
    /// Whether the lanes share the `along` points of one result at a time. If not they share the `across` points.
    pub together: bool,
    pub across: Sweep,
    pub along: Sweep,
}

impl Rows {
    pub(super) fn threads(part: &Part, device: &Device) -> u32 {
        if is_software(device) {
            let rationed = device.limits.loop_iterations.map_or(1, |limit| points_in_row(part) / limit.max(1));
            return warp(device).max(2 * power_below(rationed));
        }
        let lanes = |threads| Self::choose(part, device, widest(device, threads)).team.lanes;
        let fills = |&threads: &u32| {
            volume(&part.rows).saturating_mul(lanes(threads).into()) / u64::from(threads) >= device.cores.into()
        };
        let roomy = [256, 128].into_iter().find(fills).unwrap_or(64);
        if is_contiguous(part) { roomy.max(lanes(1024)) } else { 256 }
    }

    pub(super) fn choose(part: &Part, device: &Device, threads: u32) -> Self {
        let rows = volume(&part.rows);
        let adjacent = is_software(device) || is_contiguous(part);
        let width = part.stages.iter().map(|stage| volume(&stage.across).max(volume(&stage.along))).max().unwrap_or(1);
        let wanted = if is_software(device) {
            let rationed = device.limits.loop_iterations.is_some_and(|limit| points_in_row(part) > limit);
            let is_few = rows < u64::from(threads) && width >= 4 * u64::from(threads);
            // A subgroup reads a long row as one stream, and can hold it in registers.
            let is_long = width >= 64 && device.features.subgroups && is_flat(part) && is_contiguous(part);
            if rationed || is_few || is_long { threads } else { 1 }
        } else if adjacent {
            // A lane that takes at most 16 points keeps them in registers from one stage to the next.
            let each = if rows.saturating_mul(width) >= 16 * resident(device) { 16 } else { 4 };
            let lanes = width.div_ceil(each).max(width.min(32) / 4).max(1).next_power_of_two();
            let lanes = if lanes > 256 { (lanes * each / 16).max(256) } else { lanes };
            let vectors = width / u64::from(vector_of(&[width], device));
            let idle = |lanes: u64| vectors.next_multiple_of(lanes) - vectors;
            let mut fewer = [lanes, lanes / 2, lanes / 4].into_iter().filter(|&lanes| 16 * lanes >= width);
            power_below(fewer.find(|&lanes| 16 * idle(lanes) <= vectors).unwrap_or(lanes))
        } else {
            let teams = u64::from(warp(device) / 2).clamp(1, rows.next_power_of_two());
            power_below(width / 4).min(power_below(u64::from(threads) / teams))
        };
        let local_bytes: u64 = part.locals.iter().map(|local| local.elements.saturating_mul(local.ty.bytes())).sum();
        let most_teams = power_below(device.limits.local_bytes * 3 / 4 / local_bytes.max(1));
        let lanes = wanted.max(threads / most_teams).min(threads);
        let lanes = if is_software(device) && lanes > 1 { threads } else { lanes };

        let (team, is_unrolled) = (Team { lanes, adjacent }, is_software(device) && is_worth_unrolling(part, lanes));
        let stages = part.stages.iter().map(|stage| row_stage(stage, device, team, is_unrolled)).collect();
        let work = part.stages.iter().map(stage_weight).sum::<u64>().saturating_mul(width / u64::from(lanes) + 1);
        // What an unrolled row loads for all rows alike, it loads once for those that it repeats.
        let repeat = repeat_for(
            if is_unrolled { work.min(512) } else { work },
            rows.div_ceil(u64::from(threads / lanes)),
            device,
        );
        Self { team, repeat, stages }
    }

    pub(super) fn workgroups(&self, part: &Part, threads: u32) -> Option<u64> {
        let suits = |(own, stage): (&RowStage, &Stage)| {
            matches!(stage.operation, Operation::Map | Operation::Reduce(_))
                && own.across.fits(&stage.across)
                && own.along.fits(&stage.along)
        };
        let fits = self.team.fits(threads)
            && is_count(self.repeat)
            && self.stages.len() == part.stages.len()
            && self.stages.iter().zip(&part.stages).all(suits);
        fits.then(|| volume(&part.rows).div_ceil(u64::from(threads / self.team.lanes) * u64::from(self.repeat)))
    }
}

impl fmt::Display for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, stages) = (counted(self.repeat.into(), "row"), counted(self.stages.len() as u64, "stage"));
        match self.team.lanes {
            1 => write!(f, "{rows} for each invocation, in {stages}"),
            lanes => write!(f, "{rows} for each team of {lanes} invocations, in {stages}"),
        }
    }
}

fn points_in_row(part: &Part) -> u64 {
    part.stages.iter().fold(0, |sum, stage| sum.saturating_add(volume(&stage.extents(&[]))))
}

/// Whether each stage is a map, or a reduction of the whole row.
fn is_flat(part: &Part) -> bool {
    part.stages.iter().all(|stage| volume(&stage.across) == 1 || volume(&stage.along) == 1)
}

/// Without loops, each element is loaded once and locals are registers. More rows pay for compiling more code.
fn is_worth_unrolling(part: &Part, lanes: u32) -> bool {
    let code = |stage: &Stage| {
        let loads = stage.nodes.iter().filter(|it| matches!(it.node, Node::Load { memory: Memory::Local(_), .. }));
        let stores = stage.stores.iter().filter(|store| matches!(store.memory, Memory::Local(_)));
        let each = stage_weight(stage) - ACCESS * (loads.count() + stores.count()) as u64;
        each.saturating_mul(volume(&stage.extents(&[])).div_ceil(lanes.into()))
    };
    let points = volume(&part.rows).saturating_mul(points_in_row(part)) / part.stages.len() as u64;
    is_flat(part)
        && part.stages.iter().map(code).fold(0, u64::saturating_add) <= (7 * points.isqrt()).clamp(800, 16_000)
}

/// Whether memory mostly runs along a row, and not from one row to the next.
fn is_contiguous(part: &Part) -> bool {
    let Some(last_row) = part.rows.len().checked_sub(1) else { return true };
    let traffic = |stage: &Stage, axis| traffic_along(stage, &part.rows, axis) as f64;
    let within =
        |stage: &Stage| (last_row + 1..stage.extents(&part.rows).len()).map(|axis| traffic(stage, axis)).sum::<f64>();
    part.stages.iter().map(|stage| within(stage) - traffic(stage, last_row)).sum::<f64>() >= 0.0
}

fn row_stage(stage: &Stage, device: &Device, team: Team, is_unrolled: bool) -> RowStage {
    let (across, along, lanes) = (volume(&stage.across), volume(&stage.along), u64::from(team.lanes));
    let together = along > 1 && across < lanes && across.saturating_mul(along.div_ceil(lanes) + 8) < along + 8;
    let together = together || (along > 1 && across == 1);
    let points = match is_software(device) {
        true if is_unrolled => 512,
        true => (400 / stage_weight(stage)).clamp(1, 16),
        false => (600 / stage_weight(stage)).clamp(12, 16),
    };
    let shared = |extents: &[u64], points| {
        let is_vector = team.adjacent && volume(extents) >= 2 * lanes;
        Sweep::choose(extents, team.lanes, if is_vector { vector_of(extents, device) } else { 1 }, points)
    };
    let single = Sweep { vector: 1, unroll: 1 };
    match (together, along) {
        (true, _) => RowStage { together, across: single, along: shared(&stage.along, points) },
        (false, 1) => RowStage { together, across: shared(&stage.across, points), along: single },
        (false, _) => RowStage { together, across: single, along: Sweep::choose(&stage.along, 1, 1, points) },
    }
}
