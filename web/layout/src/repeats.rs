//! Finds the stretches of a sequence that repeat back to back, such as the layers of a model.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

/// Short windows find short periods, and long ones see past the repetition inside a layer.
const WINDOWS: [usize; 3] = [1, 8, 64];
const PERIODS_PER_WINDOW: usize = 6;

/// Of layers that are only alike: the fewest, the shortest, and how many stretches are compared.
const LEAST_SIMILAR: usize = 3;
const SHORTEST_SIMILAR: usize = 8;
const MOST_EXAMINED: usize = 256;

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

/// Disjoint stretches of layers that are only alike, as they are once a scheduler has moved some of their members.
/// Each is given by its layers' bounds, which are where one element recurs at a steady distance.
pub fn find_similar(sequence: &[u64]) -> Vec<Vec<usize>> {
    let mut places: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
    sequence.iter().enumerate().for_each(|(place, &element)| places.entry(element).or_default().push(place));
    let mut candidates: Vec<&[usize]> = Vec::new();
    for mut rest in places.values().map(Vec::as_slice) {
        while let [first, second, ..] = rest {
            let period = second - first;
            let steady = rest.windows(2).take_while(|pair| (pair[1] - pair[0]).abs_diff(period) * 4 <= period).count();
            candidates.extend((steady >= LEAST_SIMILAR && period >= SHORTEST_SIMILAR).then(|| &rest[..=steady]));
            rest = &rest[steady..];
        }
    }
    candidates.sort_by_key(|bounds| (Reverse(bounds[bounds.len() - 1] - bounds[1]), bounds[0]));

    let mut chosen: Vec<Vec<usize>> = Vec::new();
    let mut examined = 0;
    for bounds in candidates {
        let overlaps = |other: &Vec<usize>| other[0] < bounds[bounds.len() - 1] && bounds[0] < other[other.len() - 1];
        if examined < MOST_EXAMINED && !chosen.iter().any(overlaps) {
            examined += 1;
            if bounds.windows(3).all(|at| are_alike(&sequence[at[0]..at[1]], &sequence[at[1]..at[2]])) {
                chosen.push(bounds.to_vec());
            }
        }
    }
    chosen.sort();
    chosen
}

/// Whether they have most of their elements in common, in any order.
fn are_alike(a: &[u64], b: &[u64]) -> bool {
    let mut balance: FxHashMap<u64, isize> = FxHashMap::default();
    a.iter().for_each(|&element| *balance.entry(element).or_default() += 1);
    b.iter().for_each(|&element| *balance.entry(element).or_default() -= 1);
    balance.values().map(|excess| excess.unsigned_abs()).sum::<usize>() * 3 <= a.len() + b.len()
}
