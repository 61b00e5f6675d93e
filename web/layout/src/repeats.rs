//! Finds the stretches of a sequence that repeat back to back, such as the layers of a model.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

/// Short windows find short periods, and long ones see past the repetition inside a layer.
const WINDOWS: [usize; 3] = [1, 8, 64];
const PERIODS_PER_WINDOW: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub start: usize,
    pub period: usize,
    pub count: usize,
}

impl Run {
    pub fn end(self) -> usize {
        self.start + self.period * self.count
    }
}

/// Disjoint runs in order, chosen among those that are `worthwhile` by how much of the sequence they save.
pub fn find(sequence: &[u64], worthwhile: impl Fn(Run) -> bool) -> Vec<Run> {
    let mut periods: Vec<usize> = WINDOWS.iter().flat_map(|&window| likely_periods(sequence, window)).collect();
    periods.sort_unstable();
    periods.dedup();

    let mut runs: Vec<Run> = periods.iter().flat_map(|&period| runs_of(sequence, period)).collect();
    runs.retain(|&run| worthwhile(run));
    runs.sort_by_key(|run| (Reverse((run.count - 1) * run.period), run.period, run.start));

    let mut taken = vec![false; sequence.len()];
    runs.retain(|run| {
        let stretch = &mut taken[run.start..run.end()];
        let free = !stretch.contains(&true);
        if free {
            stretch.fill(true);
        }
        free
    });
    runs.sort_by_key(|run| run.start);
    runs
}

/// The commonest distances from a window to its previous occurrence.
fn likely_periods(sequence: &[u64], window: usize) -> Vec<usize> {
    let mut last_seen: FxHashMap<&[u64], usize> = FxHashMap::default();
    let mut votes: FxHashMap<usize, u32> = FxHashMap::default();
    for (position, content) in sequence.windows(window).enumerate() {
        if let Some(previous) = last_seen.insert(content, position) {
            *votes.entry(position - previous).or_default() += 1;
        }
    }
    let mut ranked: Vec<(usize, u32)> = votes.into_iter().collect();
    ranked.sort_by_key(|&(period, votes)| (Reverse(votes), period));
    ranked.into_iter().take(PERIODS_PER_WINDOW).map(|(period, _)| period).collect()
}

fn runs_of(sequence: &[u64], period: usize) -> Vec<Run> {
    let mut runs = Vec::new();
    let mut start = 0;
    while start + period < sequence.len() {
        let matching = sequence[start..].iter().zip(&sequence[start + period..]).take_while(|(a, b)| a == b).count();
        if matching >= period {
            runs.push(Run { start, period, count: matching / period + 1 });
        }
        start += matching + 1;
    }
    runs
}
