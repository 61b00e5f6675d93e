//! An order of a block's jobs that keeps few bytes alive, and what moving a job forward in it would cost.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Fuser;
use super::draft::{Draft, distinct};
use super::jobs::Jobs;
use crate::program::ValueId;

/// Sizes are capped so that sums of them cannot overflow.
const LARGEST: u64 = 1 << 42;

/// How many jobs that could run early are kept in view.
const MOST_READY: usize = 16;

pub struct Order {
    pub jobs: Vec<usize>,
    /// For each job, those that it needs, and those that should read a value before it overwrites that.
    pub earlier: Vec<Vec<usize>>,
    /// For each job, all others that read a value which it overwrites.
    pub displaced: Vec<Vec<usize>>,
    /// For each job, the bytes that it brings to life.
    pub taken: Vec<i64>,
    /// For each job, the temporaries that it reads and does not overwrite, with their sizes.
    pub temporaries: Vec<Vec<(ValueId, i64)>>,
    /// How many jobs read each temporary.
    pub readers: FxHashMap<ValueId, usize>,
}

impl Fuser<'_> {
    /// `replaced` gives, for each result that is to take a parameter's bytes, that parameter.
    pub(super) fn order(&self, jobs: &Jobs, results: &[ValueId], replaced: &FxHashMap<ValueId, ValueId>) -> Order {
        let (all, results): (_, FxHashSet<ValueId>) = (0..jobs.count(), results.iter().copied().collect());
        let size = |value: ValueId| self.bytes(value).min(LARGEST) as i64;
        let updates = |job: usize| jobs.draft(job).into_iter().flat_map(|draft| &draft.updates).copied();
        let overwritten = |job: usize| {
            let parameters = jobs.writes[job].iter().filter_map(|value| replaced.get(value).copied());
            parameters.chain(updates(job).map(|(old, _)| old))
        };
        let others =
            |job: usize| distinct(overwritten(job).flat_map(|old| jobs.readers(old)).filter(|&other| other != job));
        let displaced: Vec<Vec<usize>> = all.clone().map(others).collect();
        let is_sink: Vec<bool> =
            all.clone().map(|job| jobs.successors(job).next().is_none() && jobs.draft(job).is_some()).collect();
        // What nothing waits for can wait for later readers too, and a counter's step for all. Ranks rule out cycles.
        let rank = |job: usize| {
            let can_wait = is_sink[job] && !displaced[job].is_empty();
            (can_wait, can_wait && jobs.draft(job).is_some_and(Draft::is_scalar), job)
        };
        let earlier = |job: usize| {
            let readers = displaced[job].iter().copied().filter(|&reader| rank(reader) < rank(job));
            distinct(jobs.predecessors(job).chain(readers))
        };
        let is_new = |job: usize, value: ValueId| {
            jobs.writers(value).next() == Some(job)
                && !replaced.contains_key(&value)
                && updates(job).all(|(_, new)| new != value)
        };
        let taken =
            |job: usize| jobs.writes[job].iter().filter(|&&value| is_new(job, value)).map(|&value| size(value)).sum();
        let temporaries = |job: usize| {
            let is_temporary = |value: &ValueId| !results.contains(value) && jobs.writers(*value).next().is_some();
            let read = jobs.reads[job].iter().copied().filter(is_temporary);
            read.filter(|&value| updates(job).all(|(old, _)| old != value)).map(|value| (value, size(value))).collect()
        };
        let mut order = Order {
            jobs: Vec::new(),
            earlier: all.clone().map(earlier).collect(),
            taken: all.clone().map(taken).collect(),
            temporaries: all.map(temporaries).collect(),
            displaced,
            readers: FxHashMap::default(),
        };
        order.temporaries.iter().flatten().for_each(|&(value, _)| *order.readers.entry(value).or_default() += 1);
        order.arrange(|job| is_sink[job] || jobs.draft(job).is_none());
        order.hasten(&is_sink);
        order
    }
}

impl Order {
    /// The bytes of which a job is the last reader, when `unread` counts those still to come.
    pub fn freed(&self, job: usize, unread: &FxHashMap<ValueId, usize>) -> i64 {
        self.temporaries[job].iter().filter(|(value, _)| unread[value] == 1).map(|(_, size)| size).sum()
    }

    /// Takes a job's reads off `unread`, and returns by how much it changes the live bytes.
    pub fn run(&self, job: usize, unread: &mut FxHashMap<ValueId, usize>) -> i64 {
        let change = self.taken[job] - self.freed(job, unread);
        self.temporaries[job].iter().for_each(|(value, _)| *unread.entry(*value).or_default() -= 1);
        change
    }

    /// The bytes live during each job of the order.
    pub fn profile(&self) -> Vec<i64> {
        let (mut unread, mut live) = (self.readers.clone(), 0);
        let during = self.jobs.iter().map(|&job| {
            let during = live + self.taken[job];
            live += self.run(job, &mut unread);
            during
        });
        during.collect()
    }

    /// Follows the text, but puts off a job that takes more than it frees until another needs it.
    fn arrange(&mut self, is_fixed: impl Fn(usize) -> bool) {
        let count = self.earlier.len();
        let is_ready = |job: usize| self.earlier[job].iter().all(|&other| other < job);
        let keeps_place =
            |job: &usize| is_ready(*job) && (is_fixed(*job) || self.taken[*job] <= self.freed(*job, &self.readers));
        let (mut is_seen, mut jobs) = (vec![false; count], Vec::with_capacity(count));
        for root in (0..count).filter(keeps_place).chain(0..count) {
            let mut path = if std::mem::replace(&mut is_seen[root], true) { Vec::new() } else { vec![(root, 0)] };
            while let Some((job, next)) = path.pop() {
                let Some(&other) = self.earlier[job].get(next) else {
                    jobs.push(job);
                    continue;
                };
                path.push((job, next + 1));
                if !std::mem::replace(&mut is_seen[other], true) {
                    path.push((other, 0));
                }
            }
        }
        self.jobs = jobs;
    }

    /// Runs a job that only gives results as soon as its share of what it reads outweighs them. HLO text lists a weight's
    /// gradient when the root needs it, which can be long after its operands.
    fn hasten(&mut self, is_sink: &[bool]) {
        let mut followers = vec![Vec::new(); is_sink.len()];
        for sink in (0..is_sink.len()).filter(|&job| is_sink[job]) {
            self.earlier[sink].iter().for_each(|&other| followers[other].push(sink));
        }
        let mut waiting: Vec<usize> = self.earlier.iter().map(Vec::len).collect();
        let (mut unread, mut is_placed) = (self.readers.clone(), vec![false; is_sink.len()]);
        let (mut jobs, mut ready) = (Vec::with_capacity(is_sink.len()), Vec::new());
        for &first in &self.jobs {
            let mut next = Some(first).filter(|&job| !is_placed[job]);
            while let Some(job) = next {
                is_placed[job] = true;
                jobs.push(job);
                self.run(job, &mut unread);
                for &sink in &followers[job] {
                    waiting[sink] -= 1;
                    ready.extend((waiting[sink] == 0).then_some(sink));
                }
                ready.retain(|&sink| !is_placed[sink]);
                ready.drain(..ready.len().saturating_sub(MOST_READY));
                let share = |&(value, size): &(ValueId, i64)| size / unread[&value] as i64;
                next = ready
                    .iter()
                    .copied()
                    .find(|&sink| self.temporaries[sink].iter().map(share).sum::<i64>() > self.taken[sink]);
            }
        }
        self.jobs = jobs;
    }
}
