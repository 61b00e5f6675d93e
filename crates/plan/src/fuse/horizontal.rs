//! Puts short independent kernels in one launch.
//!
//! Jobs are given levels that rise along every dependence, so any of one level can join without making a cycle.

use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::{Draft, Job, MOST_NODES, distinct};
use super::jobs::Jobs;
use super::{Fuser, locals};
use crate::kernel::Operation;
use crate::program::ValueId;

const MOST_PARTS: usize = 16;
/// Saving one launch is not worth a longer shader if the kernel takes more than this many launches' time.
const LONGEST_IN_LAUNCHES: f64 = 8.0;
/// How many launches of a level are kept open for more parts.
const MOST_OPEN: usize = 4;

impl Fuser<'_> {
    /// `replaced` gives, for each result that is to take a parameter's bytes, that parameter.
    pub(super) fn join_horizontally(
        &self,
        jobs: Vec<Job>,
        results: &[ValueId],
        replaced: &FxHashMap<ValueId, ValueId>,
    ) -> Vec<Job> {
        let (mut jobs, overwritten) = self.levelled(jobs, results, replaced);
        // Where a reader of the old value is not earlier, joining could turn an order that avoids a copy into a cycle.
        let comes_last = |jobs: &Jobs, job: usize| {
            overwritten[job]
                .iter()
                .flat_map(|&old| jobs.readers(old))
                .all(|reader| reader == job || jobs.levels[reader] < jobs.levels[job])
        };
        let mut candidates: Vec<usize> = (0..jobs.count())
            .filter(|&job| jobs.draft(job).is_some_and(is_tiled_freely) && comes_last(&jobs, job))
            .collect();
        candidates.sort_by_key(|&job| jobs.levels[job]);
        let levels = jobs.levels.clone();
        for level in candidates.chunk_by(|&a, &b| levels[a] == levels[b]) {
            let mut open: Vec<usize> = Vec::new();
            for &job in level {
                match open.iter().rev().take(MOST_OPEN).find(|&&launch| self.fit_together(&jobs, launch, job)) {
                    Some(&launch) => _ = jobs.join(launch, job, |a, b| self.side_by_side(a, b)),
                    None => open.push(job),
                }
            }
        }
        jobs.into_ordered()
    }

    /// The jobs with their levels, and the values that each overwrites.
    pub(super) fn levelled(
        &self,
        jobs: Vec<Job>,
        results: &[ValueId],
        replaced: &FxHashMap<ValueId, ValueId>,
    ) -> (Jobs, Vec<Vec<ValueId>>) {
        let (mut jobs, results) = (Jobs::new(jobs), results.iter().copied().collect());
        let overwritten: Vec<Vec<ValueId>> = (0..jobs.count())
            .map(|job| {
                let updated = jobs.draft(job).into_iter().flat_map(|draft| &draft.updates).map(|&(old, _)| old);
                jobs.writes[job].iter().filter_map(|value| replaced.get(value).copied()).chain(updated).collect()
            })
            .collect();
        self.assign_levels(&mut jobs, &results, &overwritten);
        (jobs, overwritten)
    }

    /// A job that frees as much as it takes goes as early as it can, and any other as late.
    fn assign_levels(&self, jobs: &mut Jobs, results: &FxHashSet<ValueId>, overwritten: &[Vec<ValueId>]) {
        for job in 0..jobs.count() {
            let earlier_readers =
                overwritten[job].iter().flat_map(|&old| jobs.readers(old)).filter(|&reader| reader < job);
            jobs.levels[job] =
                earlier_readers.map(|reader| jobs.levels[reader] + 1).fold(jobs.lowest_level(job), u32::max);
        }
        let deepest = jobs.levels.iter().copied().max().unwrap_or(0);
        let mut ceilings = vec![u32::MAX; jobs.count()];
        for job in (0..jobs.count()).rev() {
            let is_temporary = |value: &&ValueId| !results.contains(value) && jobs.writers(**value).next().is_some();
            let taken: u64 = jobs.writes[job]
                .iter()
                .filter(is_temporary)
                .map(|&value| self.bytes(value))
                .fold(0, u64::saturating_add);
            let freed: u64 = jobs.reads[job]
                .iter()
                .filter(is_temporary)
                .filter(|&&value| jobs.readers(value).nth(1).is_none())
                .map(|&value| self.bytes(value))
                .fold(0, u64::saturating_add);
            if jobs.draft(job).is_some() && taken > freed {
                jobs.levels[job] = jobs.levels[job].max(ceilings[job].min(deepest));
            }
            for earlier in jobs
                .predecessors(job)
                .chain(overwritten[job].iter().flat_map(|&old| jobs.readers(old)).filter(|&reader| reader < job))
            {
                ceilings[earlier] = ceilings[earlier].min(jobs.levels[job] - 1);
            }
        }
        // What nothing in the block waits for, such as a counter's step, can wait for the readers of what it replaces.
        for job in (0..jobs.count())
            .filter(|&job| jobs.successors(job).next().is_none() && jobs.draft(job).is_some())
            .collect::<Vec<_>>()
        {
            let readers = overwritten[job].iter().flat_map(|&old| jobs.readers(old)).filter(|&reader| reader != job);
            jobs.levels[job] = readers.map(|reader| jobs.levels[reader] + 1).fold(jobs.levels[job], u32::max);
        }
    }

    /// Whether saving a launch makes up for a longer shader. A scalar's step lengthens none by much.
    fn is_worth_joining(&self, a: &Draft, b: &Draft) -> bool {
        let longest = LONGEST_IN_LAUNCHES * self.device.rates.launch_seconds;
        let is_short = |draft: &Draft| draft.parts.iter().all(|part| self.demand(part).busy_seconds < longest);
        let is_scalar = |draft: &Draft| {
            draft.is_map()
                && draft.stages().all(|stage| stage.across.is_empty())
                && draft.parts.iter().all(|part| part.rows.is_empty())
        };
        is_scalar(a) || is_scalar(b) || (is_short(a) && is_short(b))
    }

    /// The launch is named after its longest part.
    fn side_by_side(&self, mut launch: Draft, mut other: Draft) -> Draft {
        let longest = |draft: &Draft| draft.parts.iter().map(|part| self.demand(part).busy_seconds).fold(0.0, f64::max);
        let is_principal = longest(&other) > longest(&launch);
        launch.parts.append(&mut other.parts);
        launch.absorb(other, is_principal);
        launch
    }

    fn fit_together(&self, jobs: &Jobs, launch: usize, job: usize) -> bool {
        let (Some(a), Some(b)) = (jobs.draft(launch), jobs.draft(job)) else { return false };
        let parts = || a.parts.iter().chain(&b.parts);
        let local_bytes: u64 = parts()
            .flat_map(|part| locals::handed_on(part).into_iter().map(|value| self.local(part, value)))
            .map(|local| local.elements * local.ty.bytes())
            .sum();
        let updated = a.updates.iter().chain(&b.updates).map(|&(old, _)| old).collect::<Vec<_>>();
        let bound = [launch, job].into_iter().flat_map(|job| jobs.reads[job].iter().chain(&jobs.writes[job])).copied();
        parts().count() <= MOST_PARTS
            && a.node_count() + b.node_count() <= MOST_NODES
            && local_bytes <= self.device.limits.local_bytes / 2
            && distinct(updated.iter()).len() == updated.len()
            && self.can_bind(bound.filter(|value| !updated.contains(value)))
            && self.is_worth_joining(a, b)
    }
}

fn is_tiled_freely(draft: &Draft) -> bool {
    draft
        .stages()
        .all(|stage| matches!(stage.operation, Operation::Map | Operation::Reduce(_) | Operation::Contract { .. }))
}
