//! The order that values and effects put on a block's jobs, kept up while jobs are joined.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use smallvec::SmallVec;

use super::draft::{Draft, Job, distinct};
use crate::program::ValueId;

/// A search that would take more steps than this assumes the worst.
const MOST_STEPS: usize = 400;

type Positions = SmallVec<[usize; 2]>;

/// A job is known by its first position. One that has joined another leaves its place empty.
pub struct Jobs {
    jobs: Vec<Option<Job>>,
    joined: Vec<usize>,
    pub reads: Vec<Vec<ValueId>>,
    pub writes: Vec<Vec<ValueId>>,
    /// Only a concatenation has several.
    writers: FxHashMap<ValueId, Positions>,
    readers: FxHashMap<ValueId, Positions>,
    /// The job with effects before each that has them.
    previous: Vec<Option<usize>>,
    /// Above that of every predecessor, for the jobs that have been given one. The lowest is 1.
    pub levels: Vec<u32>,
}

impl Jobs {
    pub fn new(jobs: Vec<Job>) -> Self {
        let (reads, writes): (Vec<_>, Vec<_>) = jobs.iter().map(|job| (job.reads(), job.writes())).unzip();
        let by_value = |lists: &[Vec<ValueId>]| {
            let mut map: FxHashMap<ValueId, Positions> = FxHashMap::default();
            lists
                .iter()
                .enumerate()
                .for_each(|(job, values)| values.iter().for_each(|&value| map.entry(value).or_default().push(job)));
            map
        };
        let mut last = None;
        let previous = jobs
            .iter()
            .enumerate()
            .map(|(position, job)| matches!(job, Job::Fixed(_, true)).then(|| last.replace(position)).flatten())
            .collect();
        let (writers, readers, count) = (by_value(&writes), by_value(&reads), jobs.len());
        Self {
            jobs: jobs.into_iter().map(Some).collect(),
            joined: (0..count).collect(),
            reads,
            writes,
            writers,
            readers,
            previous,
            levels: vec![0; count],
        }
    }

    pub fn count(&self) -> usize {
        self.jobs.len()
    }

    pub fn draft(&self, job: usize) -> Option<&Draft> {
        match &self.jobs[job] {
            Some(Job::Kernel(draft)) => Some(draft),
            _ => None,
        }
    }

    pub fn draft_mut(&mut self, job: usize) -> Option<&mut Draft> {
        match &mut self.jobs[job] {
            Some(Job::Kernel(draft)) => Some(draft),
            _ => None,
        }
    }

    pub fn current(&self, mut job: usize) -> usize {
        while self.joined[job] != job {
            job = self.joined[job];
        }
        job
    }

    pub fn writers(&self, value: ValueId) -> impl Iterator<Item = usize> {
        self.writers.get(&value).into_iter().flatten().map(|&job| self.current(job))
    }

    /// With the jobs that read it before they joined its writer.
    pub fn readers(&self, value: ValueId) -> impl Iterator<Item = usize> {
        self.readers.get(&value).into_iter().flatten().map(|&job| self.current(job))
    }

    /// Those that first came before `position`, the latest first.
    pub fn earlier_readers(&self, value: ValueId, position: usize) -> impl Iterator<Item = usize> {
        let readers = self.readers.get(&value).map_or(&[][..], Positions::as_slice);
        readers[..readers.partition_point(|&reader| reader < position)].iter().rev().map(|&job| self.current(job))
    }

    /// The first position of the last job that reads it.
    pub fn last_read(&self, value: ValueId) -> usize {
        self.readers.get(&value).and_then(|readers| readers.last().copied()).unwrap_or(0)
    }

    pub fn predecessors(&self, job: usize) -> impl Iterator<Item = usize> {
        self.reads[job].iter().flat_map(|&value| self.writers(value)).chain(self.previous[job])
    }

    /// Those that read its values.
    pub fn successors(&self, job: usize) -> impl Iterator<Item = usize> {
        self.writes[job].iter().flat_map(|&value| self.readers(value)).filter(move |&other| other != job)
    }

    pub fn lowest_level(&self, job: usize) -> u32 {
        self.predecessors(job).map(|other| self.levels[other]).max().unwrap_or(0) + 1
    }

    /// Whether some other job may have to run after `first` and before `second`.
    pub fn has_detour(&self, first: usize, second: usize) -> bool {
        if self.successors(first).all(|job| job == second) {
            return false;
        }
        let is_between = |job: &usize| self.levels[*job] > self.levels[first];
        let (mut pending, mut seen): (Vec<usize>, FxHashSet<usize>) =
            (self.predecessors(second).filter(is_between).collect(), FxHashSet::default());
        while let Some(job) = pending.pop() {
            if seen.insert(job) {
                if seen.len() > MOST_STEPS || self.predecessors(job).any(|other| other == first) {
                    return true;
                }
                pending.extend(self.predecessors(job).filter(is_between));
            }
        }
        false
    }

    /// Lets `join` make one draft of two, in the place of the earlier. The levels are left to the caller.
    pub fn join(&mut self, first: usize, second: usize, join: impl FnOnce(Draft, Draft) -> Draft) -> usize {
        let (Some(Job::Kernel(a)), Some(Job::Kernel(b))) = (self.jobs[first].take(), self.jobs[second].take()) else {
            unreachable!("only kernels join")
        };
        let (job, kept, gone) = (Job::Kernel(join(a, b)), first.min(second), first.max(second));
        (self.reads[kept], self.writes[kept], self.reads[gone], self.writes[gone]) =
            (job.reads(), job.writes(), Vec::new(), Vec::new());
        (self.jobs[kept], self.joined[gone]) = (Some(job), kept);
        kept
    }

    /// Gives a job its level, and raises those after it as far as that needs.
    pub fn settle(&mut self, job: usize) {
        self.levels[job] = self.lowest_level(job);
        let mut pending = BinaryHeap::from([Reverse((self.levels[job], job))]);
        while let Some(Reverse((_, job))) = pending.pop() {
            let next_effect = matches!(self.jobs[job], Some(Job::Fixed(_, true)))
                .then(|| (job..self.count()).find(|&later| self.previous[later] == Some(job)));
            for later in distinct(self.successors(job).chain(next_effect.flatten())) {
                if (1..=self.levels[job]).contains(&self.levels[later]) {
                    pending.push(Reverse((self.levels[later], later)));
                    self.levels[later] = self.levels[job] + 1;
                }
            }
        }
    }

    /// Each job in its place.
    pub fn into_places(self) -> Vec<Option<Job>> {
        self.jobs
    }

    /// The jobs in an order that respects them, as near to the first as it can be.
    pub fn into_ordered(mut self) -> Vec<Job> {
        let (mut waiting, mut followers) = (vec![0; self.count()], vec![Vec::new(); self.count()]);
        for (job, waiting) in waiting.iter_mut().enumerate() {
            for earlier in distinct(self.predecessors(job)) {
                *waiting += 1;
                followers[earlier].push(job);
            }
        }
        let mut ready: BinaryHeap<Reverse<usize>> =
            (0..self.count()).filter(|&job| waiting[job] == 0).map(Reverse).collect();
        let mut ordered = Vec::new();
        while let Some(Reverse(job)) = ready.pop() {
            ordered.extend(self.jobs[job].take());
            for &later in &followers[job] {
                waiting[later] -= 1;
                if waiting[later] == 0 {
                    ready.push(Reverse(later));
                }
            }
        }
        assert!(self.jobs.iter().all(Option::is_none), "joining kernels made a cycle");
        ordered
    }
}
