//! Puts short independent kernels in one launch, as far as that hardly raises the memory peak.
//!
//! Launches are made in order. Each starts from the first job left, and takes from the next jobs those that are ready.

use rustc_hash::FxHashMap;

use super::draft::{Draft, Job, MOST_NODES, distinct};
use super::jobs::Jobs;
use super::{Fuser, locals};
use crate::kernel::Operation;
use crate::program::ValueId;

const MOST_PARTS: usize = 16;
/// Saving one launch is not worth a longer shader if the kernel takes more than this many launches' time.
const LONGEST_IN_LAUNCHES: f64 = 8.0;
/// How many places a job may move forward.
const FURTHEST: usize = 48;
/// What the peak may rise by: a share of it, and so many bytes besides.
const SPARE_SHARE: i64 = 16;
const SPARE_BYTES: i64 = 256 << 10;

impl Fuser<'_> {
    /// `replaced` gives, for each result that is to take a parameter's bytes, that parameter.
    pub(super) fn join_horizontally(
        &self,
        jobs: Vec<Job>,
        results: &[ValueId],
        replaced: &FxHashMap<ValueId, ValueId>,
    ) -> Vec<Job> {
        let jobs = Jobs::new(jobs);
        let order = self.order(&jobs, results, replaced);
        let (mut jobs, mut profile) = (jobs.into_places(), order.profile());
        let peak = profile.iter().copied().max().unwrap_or(0);
        let limit = peak + peak / SPARE_SHARE + SPARE_BYTES;

        let (mut launches, mut unread, mut live) = (Vec::new(), order.readers.clone(), 0);
        let mut launch_of = vec![usize::MAX; jobs.len()];
        for (position, &first) in order.jobs.iter().enumerate() {
            let Some(mut launch) = jobs[first].take() else { continue };
            let number = launches.len();
            let have_run =
                |others: &[usize], launch_of: &[usize]| others.iter().all(|&other| launch_of[other] < number);
            let mut during = live + order.taken[first];
            live += order.run(first, &mut unread);
            launch_of[first] = number;
            // While a reader of an old value is still to come, joining could rule out the order that avoids a copy.
            let reach = if have_run(&order.displaced[first], &launch_of) { FURTHEST } else { 0 };
            for (place, &job) in order.jobs.iter().enumerate().skip(position + 1).take(reach) {
                let (Job::Kernel(draft), Some(Job::Kernel(other))) = (&mut launch, &jobs[job]) else { continue };
                if !have_run(&order.earlier[job], &launch_of) || !have_run(&order.displaced[job], &launch_of) {
                    continue;
                }
                let (passed, rise) = (&mut profile[position + 1..place], order.taken[job] - order.freed(job, &unread));
                let fits =
                    during + order.taken[job] <= limit && passed.iter().all(|&bytes| bytes + rise.max(0) <= limit);
                if fits
                    && self.fit_together(draft, other)
                    && let Some(Job::Kernel(other)) = jobs[job].take()
                {
                    self.add_beside(draft, other);
                    passed.iter_mut().for_each(|bytes| *bytes += rise);
                    (profile[place], launch_of[job]) = (0, number);
                    during += order.taken[job];
                    live += order.run(job, &mut unread);
                }
            }
            launches.push(launch);
        }
        launches
    }

    /// The longest part names the launch, and starts first.
    pub(super) fn add_beside(&self, launch: &mut Draft, mut other: Draft) {
        let is_principal = self.longest_seconds(&other) > self.longest_seconds(launch);
        if is_principal {
            launch.longest_seconds = other.longest_seconds.clone();
        }
        let at = if is_principal { 0 } else { launch.parts.len() };
        launch.parts.splice(at..at, std::mem::take(&mut other.parts));
        launch.absorb(other, is_principal);
    }

    fn longest_seconds(&self, draft: &Draft) -> f64 {
        let longest = || draft.parts.iter().map(|part| self.demand(part).busy_seconds).fold(0.0, f64::max);
        *draft.longest_seconds.get_or_init(longest)
    }

    pub(super) fn fit_together(&self, a: &Draft, b: &Draft) -> bool {
        let parts = || a.parts.iter().chain(&b.parts);
        let is_tiled_freely = |operation: &Operation| {
            matches!(operation, Operation::Map | Operation::Reduce(_) | Operation::Contract { .. })
        };
        let local_bytes = || {
            let locals =
                parts().flat_map(|part| locals::handed_on(part).into_iter().map(|value| self.local(part, value)));
            locals.map(|local| local.elements * local.ty.bytes()).sum::<u64>()
        };
        let updated: Vec<ValueId> = a.updates.iter().chain(&b.updates).map(|&(old, _)| old).collect();
        parts().count() <= MOST_PARTS
            && self.is_worth_joining(a, b)
            && a.stages().chain(b.stages()).all(|stage| is_tiled_freely(&stage.operation))
            && a.node_count() + b.node_count() <= MOST_NODES
            && local_bytes() <= self.device.limits.local_bytes / 2
            && distinct(updated.iter()).len() == updated.len()
            && self.can_bind(a.touched().chain(b.touched()))
    }

    /// Whether saving a launch makes up for a longer shader. A scalar's step lengthens none by much.
    fn is_worth_joining(&self, a: &Draft, b: &Draft) -> bool {
        let is_short =
            |draft: &Draft| self.longest_seconds(draft) < LONGEST_IN_LAUNCHES * self.device.rates.launch_seconds;
        (is_short(b) && is_short(a)) || a.is_scalar() || b.is_scalar()
    }
}
