//! Shows that the streams and waits of each list order all steps that conflict, and that waves need no barrier inside.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Checked, Locate, Violation, buffer_name, extent, lists, require, step_name};
use crate::Plan;
use crate::plan::{BufferId, FlatStep, Step};

pub(super) fn check(plan: &Plan, flat: &[FlatStep<'_>]) -> Result<(), Violation> {
    let parents = (0..flat.len()).filter(|&at| flat[at].end > at + 1).map(Some);
    for list in parents.chain([None]).flat_map(|parent| lists(flat, parent)) {
        let steps: Vec<&Step> = list.iter().map(|&at| flat[at].step).collect();
        let has_one_stream = steps.iter().all(|step| step.stream == steps[0].stream);
        let mut history = History::new(plan, &list, &steps);
        let mut wave = Wave::default();
        for (at, step) in steps.iter().enumerate() {
            let place = || step_name(list[at], step);
            if !has_one_stream {
                history.add(at).at(place)?;
            }
            wave.add(plan, at, step).at(place)?;
        }
    }
    Ok(())
}

/// For each stream, the last of its steps that is known to have ended.
type Knowledge = FxHashMap<u32, usize>;

struct History<'a> {
    plan: &'a Plan,
    positions: &'a [usize],
    steps: &'a [&'a Step],
    /// What each stream knows now.
    streams: FxHashMap<u32, Knowledge>,
    /// What a step knew when it ended, kept while it has waiters to come.
    events: FxHashMap<usize, Knowledge>,
    waiters: Vec<usize>,
    /// From an allocation and offset to the end of the bytes there, and the buffer that last had them.
    owners: BTreeMap<(u32, u64), (u64, BufferId)>,
    writers: FxHashMap<BufferId, usize>,
    /// For each buffer, the last step of each stream that touched it.
    users: FxHashMap<BufferId, Knowledge>,
}

impl<'a> History<'a> {
    fn new(plan: &'a Plan, positions: &'a [usize], steps: &'a [&'a Step]) -> Self {
        let mut waiters = vec![0; steps.len()];
        steps.iter().flat_map(|step| &step.waits_for).for_each(|&wait| waiters[wait as usize] += 1);
        Self {
            plan,
            positions,
            steps,
            streams: FxHashMap::default(),
            events: FxHashMap::default(),
            waiters,
            owners: BTreeMap::new(),
            writers: FxHashMap::default(),
            users: FxHashMap::default(),
        }
    }

    fn add(&mut self, at: usize) -> Checked {
        let step = self.steps[at];
        let mut known = self.streams.remove(&step.stream).unwrap_or_default();
        for wait in step.waits_for.iter().map(|&wait| wait as usize) {
            for (&stream, &ended) in &self.events[&wait] {
                known.entry(stream).and_modify(|last| *last = ended.max(*last)).or_insert(ended);
            }
            self.waiters[wait] -= 1;
            if self.waiters[wait] == 0 {
                self.events.remove(&wait);
            }
        }
        known.insert(step.stream, at);

        let is_unordered = |other: &usize| known.get(&self.steps[*other].stream).is_none_or(|last| last < other);
        let name = |other: usize| step_name(self.positions[other], self.steps[other]);
        for &read in step.reads.iter().filter(|&&read| self.plan.buffers[read].size > 0) {
            if let Some(writer) = self.writers.get(&read).copied().filter(is_unordered) {
                let read = buffer_name(self.plan, read);
                return Err(format!("it reads {read} without waiting for {}, which writes it", name(writer)));
            }
            claim(&mut self.owners, self.plan, read);
            self.users.entry(read).or_default().insert(step.stream, at);
        }
        for &write in step.writes.iter().filter(|&&write| self.plan.buffers[write].size > 0) {
            for old in claim(&mut self.owners, self.plan, write) {
                if let Some(user) = self.users[&old].values().copied().filter(is_unordered).min() {
                    let [write, old] = [write, old].map(|buffer| buffer_name(self.plan, buffer));
                    return Err(format!(
                        "it writes {write} over {old} without waiting for {}, which uses that",
                        name(user)
                    ));
                }
            }
            self.writers.insert(write, at);
            self.users.entry(write).or_default().insert(step.stream, at);
        }

        if self.waiters[at] > 0 {
            self.events.insert(at, known.clone());
        }
        self.streams.insert(step.stream, known);
        Ok(())
    }
}

/// Gives a buffer its bytes, and returns those that had any of them.
fn claim(owners: &mut BTreeMap<(u32, u64), (u64, BufferId)>, plan: &Plan, buffer: BufferId) -> Vec<BufferId> {
    let (allocation, start, end) = extent(plan, buffer);
    let mut former = Vec::new();
    while let Some((&(_, old_start), &(old_end, old))) = owners.range((allocation, 0)..(allocation, end)).next_back()
        && old_end > start
    {
        owners.remove(&(allocation, old_start));
        if old_start < start {
            owners.insert((allocation, old_start), (start, old));
        }
        if old_end > end {
            owners.insert((allocation, end), (old_end, old));
        }
        former.push(old);
    }
    owners.insert((allocation, start), (end, buffer));
    former
}

#[derive(Default)]
struct Wave {
    number: Option<u32>,
    first: usize,
    /// For each allocation that its steps touch, whether any writes it.
    allocations: FxHashMap<u32, bool>,
}

impl Wave {
    fn add(&mut self, plan: &Plan, at: usize, step: &Step) -> Checked {
        let Some(number) = step.wave else { return Ok(()) };
        require!(self.number <= step.wave, "its wave {number} is before that of the step before it");
        if self.number != step.wave {
            *self = Self { number: step.wave, first: at, allocations: FxHashMap::default() };
        }
        require!(
            step.waits_for.iter().all(|&wait| (wait as usize) < self.first),
            "it waits for a step of its own wave"
        );
        let reads = step.reads.iter().map(|&read| (&plan.buffers[read], false));
        let accesses = reads.chain(step.writes.iter().map(|&write| (&plan.buffers[write], true)));
        let accesses = accesses.filter(|(buffer, _)| buffer.size > 0).map(|(it, writes)| (it.allocation.0, writes));
        for (allocation, writes) in accesses.clone() {
            let conflicts = self.allocations.get(&allocation).is_some_and(|&written| written || writes);
            require!(
                !conflicts,
                "allocation {allocation} needs a barrier between it and another step of wave {number}"
            );
        }
        accesses.for_each(|(allocation, writes)| *self.allocations.entry(allocation).or_default() |= writes);
        Ok(())
    }
}
