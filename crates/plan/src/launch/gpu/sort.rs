//! The launch of a sort: by insertion where little is kept, and otherwise by a team that merges.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::sweep::weight;
use super::teams::{Teams, filling, length, rows, sharers};
use super::{is_count, is_software, power_below};
use crate::Device;
use crate::kernel::{Argument, Memory, Node, NodeId, Operation, Stage, Store};

/// The most instructions that a key may take for it to be computed again whenever it is compared.
const CHEAP_KEY: u64 = 30;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SortTiling {
    /// An invocation holds the first `keep` of its row in registers, and inserts each element that belongs among them.
    /// It loads `run` elements at a time.
    Insertion {
        run: u32,
    },
    Merge(Merge),
}

/// A team sorts short runs in registers, and merges them in passes between two copies of the row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Merge {
    pub teams: Teams,
    /// The elements that an invocation sorts in registers.
    pub run: u32,
    /// The most elements that an invocation merges at a time.
    pub chunk: u32,
    /// The elements of each copy, if they are in workgroup memory. A longer row passes through it in rounds, with what
    /// is kept so far in front. Without it the copies are in the outputs and the scratch.
    pub window: Option<u32>,
    /// Whether the copies hold only positions, from which the keys are computed again.
    pub positions_only: bool,
}

/// A sort's inputs, by number. Only the keys are moved. The others are computed at the end, from an element's position.
#[derive(Clone, Debug)]
pub struct Record {
    pub keys: Vec<usize>,
    pub others: Vec<usize>,
    /// The four-byte words of the keys, and of the position if there are others.
    pub words: u64,
}

impl Record {
    pub fn of(stage: &Stage) -> Self {
        let inputs = stage.operation.operands();
        let is_compared = |&input: &usize| {
            matches!(&stage.operation, Operation::Sort { comparator, .. } if comparator.nodes.iter().any(
                |scalar| matches!(scalar.node, Node::Parameter(number) if number as usize / 2 == input)))
        };
        let (keys, others): (Vec<usize>, Vec<usize>) = (0..inputs.len()).partition(is_compared);
        let words = keys.iter().map(|&key| stage.nodes[inputs[key]].ty.bytes() / 4).sum::<u64>();
        Self { words: words + u64::from(!others.is_empty()), keys, others }
    }
}

impl fmt::Display for SortTiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Insertion { .. } => f.write_str("insertion in registers, one invocation for each row"),
            Self::Merge(Merge { run, teams, window, .. }) => {
                let place = if window.is_some() { "workgroup" } else { "device" };
                write!(f, "merge sort in {place} memory from runs of {run}, {teams}")
            }
        }
    }
}

impl SortTiling {
    pub(super) fn threads(stage: &Stage, device: &Device) -> u32 {
        match Self::choose(stage, device, 1024) {
            Self::Insertion { .. } => Teams::of(1, device).threads(),
            Self::Merge(merge) => merge.teams.threads(),
        }
    }

    pub(super) fn choose(stage: &Stage, device: &Device, threads: u32) -> Self {
        let (length, keep, record) = (length(stage), keep(stage), Record::of(stage));
        let comparison = match &stage.operation {
            Operation::Sort { comparator, .. } => comparator.nodes.len() as u64,
            _ => 0,
        };
        // Nearly every element of a long row fails its one comparison with the last that is kept.
        let pays = match is_software(device) {
            true => keep <= 8 || 4 * keep <= length,
            false => length <= 16 || (keep <= 16 && length <= 512 && 2 * rows(stage) >= filling(device)),
        };
        let fits = keep.saturating_mul(record.words) <= 128 && keep.saturating_mul(comparison) <= 1024;
        if pays && fits && sharers(length, device) == 1 {
            let most = if keep * comparison <= 256 { 4 } else { 2 };
            let run = (1..=most).rev().find(|&run| length.is_multiple_of(run.into())).unwrap_or(1);
            return Self::Insertion { run };
        }

        let run = length.min(if comparison > 48 || record.words > 4 { 4 } else { 8 });
        let inputs = stage.operation.operands();
        let cone = stage.cone(record.keys.iter().map(|&key| inputs[key]));
        let is_cheap = cone.into_iter().map(|node: NodeId| weight(&stage.nodes[node].node)).sum::<u64>() <= CHEAP_KEY;
        let can_shrink = is_cheap && record.words > 1;
        let merge = |elements: u64, window: Option<u64>, positions_only: bool| {
            let teams = teams(stage, device, elements.div_ceil(run)).within(threads);
            let chunk = elements.div_ceil(teams.size.into()).clamp(run, 1 << 30).next_power_of_two() as u32;
            Merge { teams, run: run as u32, chunk, window: window.map(|window| window as u32), positions_only }
        };
        let room = |merge: &Merge| device.limits.local_bytes / (8 * merge.words(stage) * u64::from(merge.teams.count));
        // A software device stores one word at a time, and slowly.
        let whole = merge(length, Some(length), can_shrink && is_software(device));
        let window = u64::from(power_below(room(&Merge { positions_only: false, ..whole.clone() })));
        Self::Merge(match room(&whole) {
            room if length <= room => whole,
            _ if 4 * keep.next_multiple_of(run) <= window => merge(window, Some(window), false),
            _ => merge(length, None, can_shrink),
        })
    }

    pub(super) fn workgroups(&self, stage: &Stage, threads: u32) -> Option<u64> {
        let (length, keep) = (length(stage), keep(stage));
        match *self {
            Self::Insertion { run } => {
                (is_count(run) && length.is_multiple_of(run.into()) && keep <= 1024 && threads > 0)
                    .then(|| rows(stage).div_ceil(threads.into()))
            }
            Self::Merge(Merge { teams, run, chunk, window, .. }) => {
                let holds = |window: u32| {
                    let (window, run) = (u64::from(window), u64::from(run));
                    window == length || (window < length && window.is_multiple_of(run) && keep + run <= window)
                };
                (is_count(run) && chunk > 0 && window.is_none_or(holds)).then_some(())?;
                teams.workgroups(stage, threads)
            }
        }
    }

    /// What the outputs cannot hold of the two copies of every row.
    pub fn scratch_bytes(&self, stage: &Stage, arguments: &[Argument]) -> u64 {
        let Self::Merge(merge @ Merge { window: None, .. }) = self else { return 0 };
        let columns = (2 * merge.words(stage)).saturating_sub(hosts(stage, arguments).len() as u64);
        rows(stage).saturating_mul(length(stage)).saturating_mul(4 * columns)
    }
}

impl Merge {
    /// Of one element in a copy.
    pub fn words(&self, stage: &Stage) -> u64 {
        if self.positions_only { 1 } else { Record::of(stage).words }
    }
}

/// The stores whose elements can each hold one word of a copy, until the sorted row is stored.
pub fn hosts<'a>(stage: &'a Stage, arguments: &[Argument]) -> Vec<&'a Store> {
    let is_host = |store: &&Store| {
        matches!(store.memory, Memory::Argument(number) if arguments[number as usize].element.bytes() == 4)
            && keep(stage) == length(stage)
            && store.index.nodes().next().is_none()
            && stage.loads().all(|(_, memory, _)| memory != store.memory)
    };
    stage.stores.iter().filter(is_host).collect()
}

fn keep(stage: &Stage) -> u64 {
    if let Operation::Sort { keep, .. } = stage.operation { keep } else { 0 }
}

fn teams(stage: &Stage, device: &Device, runs: u64) -> Teams {
    let (rows, length) = (rows(stage), length(stage));
    let wanted = match is_software(device) {
        true if rows >= 4 * filling(device) && length <= 256 => 1,
        true => device.occupancy.warp.into(),
        false if rows < device.cores.into() => 1024,
        false => 256,
    };
    let iterations = length.saturating_mul(u64::from(length.max(1).ilog2()) + 1);
    Teams::of(wanted.max(sharers(iterations, device)).min(runs), device)
}
