//! A complete search for a packing within a capacity.
//!
//! Any packing can be let down until each block rests on the ground or on another, so only those are searched, from the
//! bottom up. In a valley of the floor, one section is chosen: either some block covers it at that height, or none does
//! and all rise.
//!
//! A failure names the blocks that caused it, so the search jumps back over every choice that did not touch them.
//! Sections and blocks that fail often are taken earlier, and restarts with other orders keep one early mistake from
//! taking all the steps.

use std::cmp::Reverse;

use super::partial::{BlockSet, Move, Partial};
use super::{Block, loads};

/// The failures after which the shortest runs restart.
const PATIENCE: u64 = 400;

pub(super) enum Outcome {
    Found(Vec<u64>),
    Impossible,
    OutOfSteps,
}

struct Choice {
    /// The next one last.
    moves: Vec<Move>,
    /// Where the trail was before any of them.
    mark: usize,
    /// The blocks that the moves so far have failed for.
    culprits: BlockSet,
}

/// What one run prefers.
#[derive(Default)]
struct Taste {
    /// By block, its place in the order in which blocks are tried.
    ranks: Vec<usize>,
    /// Blocks that reach the walls of their valley go before that order.
    likes_walls: bool,
    /// A section's failures count for less the more moves it has.
    counts_moves: bool,
}

pub(super) struct Search {
    partial: Partial,
    loads: Vec<u64>,
    taste: Taste,
    /// How often each has failed, recent runs weighing most.
    section_failures: Vec<u64>,
    block_failures: Vec<u64>,
    runs: u64,
    random: u64,
}

impl Search {
    /// `None` if the problem is too large to search.
    pub fn new(blocks: Vec<Block>, sections: u32) -> Option<Self> {
        Some(Self {
            loads: loads(&blocks, sections),
            taste: Taste::default(),
            section_failures: vec![0; sections as usize],
            block_failures: vec![0; blocks.len()],
            runs: 0,
            random: 1,
            partial: Partial::new(blocks, sections)?,
        })
    }

    pub fn steps(&self) -> u64 {
        self.partial.steps
    }

    /// One run, of at most about `steps` steps. No section's load may be above the capacity.
    pub fn run(&mut self, capacity: u64, steps: u64) -> Outcome {
        let last_step = self.steps().saturating_add(steps);
        self.partial.capacity = capacity;
        self.runs += 1;
        self.taste = self.next_taste();
        let outcome = self.descend(luby(self.runs) * PATIENCE, last_step);
        self.partial.undo(0);
        outcome
    }

    fn random_byte(&mut self) -> u8 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 56) as u8
    }

    /// Orders the blocks by one of several measures, each disturbed a little.
    fn next_taste(&mut self) -> Taste {
        let measure = self.random_byte() % 4;
        let mut keys = Vec::with_capacity(self.partial.blocks.len());
        for index in 0..self.partial.blocks.len() {
            let block = self.partial.blocks[index];
            let size = u128::from(block.size) * (512 + u128::from(self.random_byte()));
            let area = size * u128::from(block.length());
            keys.push(match measure {
                0 => (0, area),
                1 => (self.loads[block.sections()].iter().copied().max().unwrap_or(0), area),
                2 => (0, size.saturating_mul(self.section_failures[block.sections()].iter().sum::<u64>().into())),
                _ => (0, area.saturating_mul(self.block_failures[index].into())),
            });
            self.partial.steps += 20 + block.length();
        }
        self.section_failures.iter_mut().for_each(|failures| *failures = 1 + *failures * 3 / 4);
        self.block_failures.iter_mut().for_each(|failures| *failures = 4 + *failures * 3 / 4);
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by_key(|&block| Reverse(keys[block]));
        let mut ranks = vec![0; order.len()];
        order.into_iter().enumerate().for_each(|(rank, block)| ranks[block] = rank);
        Taste { ranks, likes_walls: self.random_byte() < 170, counts_moves: self.random_byte() < 128 }
    }

    /// A depth-first search that gives up after `patience` failures.
    fn descend(&mut self, mut patience: u64, last_step: u64) -> Outcome {
        let mut path: Vec<Choice> = Vec::new();
        loop {
            let Some(moves) = self.choose() else { return Outcome::Found(self.partial.offsets()) };
            path.push(Choice { moves, mark: self.partial.mark(), culprits: self.partial.set_of(&[]) });
            loop {
                if patience == 0 || self.steps() >= last_step {
                    return Outcome::OutOfSteps;
                }
                let choice = path.last_mut().expect("a failure with no choice left has returned");
                let culprits = if let Some(next) = choice.moves.pop() {
                    let Err(overflow) = self.partial.make(&next, &mut choice.culprits) else { break };
                    patience -= 1;
                    self.section_failures[overflow.section] += 1;
                    overflow.blocks.iter().for_each(|&block| self.block_failures[block] += 1);
                    self.partial.set_of(&overflow.blocks)
                } else {
                    let culprits = path.pop().expect("it is the last").culprits;
                    while let Some(innocent) = path.pop_if(|choice| !self.partial.has_touched(choice.mark, &culprits)) {
                        self.partial.undo(innocent.mark);
                    }
                    culprits
                };
                let Some(choice) = path.last_mut() else { return Outcome::Impossible };
                choice.culprits.unite(&culprits);
                self.partial.undo(choice.mark);
            }
        }
    }

    /// The moves at the most pressing section, the most promising last, or `None` if all blocks are placed.
    fn choose(&mut self) -> Option<Vec<Move>> {
        self.partial.steps += 2 * (self.partial.floors.len() + self.partial.blocks.len()) as u64;
        let Partial { blocks, floors, .. } = &self.partial;
        let can_start = |block: usize| self.partial.can_start(block, floors[blocks[block].start as usize]);
        let ready: Vec<usize> = (0..blocks.len()).filter(|&block| can_start(block)).collect();
        if let Some(block) = self.underlay(&ready) {
            return Some(vec![Move::Underlay(block)]);
        }
        let starts = coverage(floors.len(), ready.iter().map(|&block| blocks[block].sections()));

        let mut best: Option<((u64, u64, u64), usize)> = None;
        let mut end = 0;
        for level in floors.chunk_by(|a, b| a == b) {
            let (floor, valley) = (level[0], end..end + level.len());
            end = valley.end;
            let sides = [valley.start.checked_sub(1), Some(end)].map(|side| floors.get(side?).copied());
            let rim = sides.into_iter().flatten().min().unwrap_or(u64::MAX);
            if rim <= floor {
                continue;
            }
            if starts[valley.clone()].iter().all(|&count| count == 0) {
                return Some(vec![Move::Flood(valley, rim)]);
            }
            for section in valley.filter(|&section| starts[section] > 0) {
                let (slack, failures) = (self.partial.slack(section), self.section_failures[section]);
                let alternatives = starts[section] as u64 - u64::from(slack == 0);
                let key = match self.taste.counts_moves {
                    true => ((alternatives << 32) / failures, slack, floor),
                    false => (u64::MAX - failures, slack, alternatives),
                };
                if best.is_none_or(|(least, _)| key < least) {
                    best = Some((key, section));
                }
            }
        }
        best.map(|(_, section)| self.moves_at(section))
    }

    fn moves_at(&self, section: usize) -> Vec<Move> {
        let Partial { blocks, floors, .. } = &self.partial;
        let floor = floors[section];
        let open_sides = |block: Block| {
            let sides = [(block.start as usize).checked_sub(1), Some(block.end as usize)];
            sides.into_iter().filter_map(|side| floors.get(side?)).filter(|&&beside| beside <= floor).count()
        };
        let mut ready: Vec<usize> =
            self.partial.waiting_in(section).filter(|&block| self.partial.can_start(block, floor)).collect();
        let misfit = |block: usize| if self.taste.likes_walls { open_sides(blocks[block]) } else { 0 };
        ready.sort_by_key(|&block| (misfit(block), self.taste.ranks[block]));
        ready.dedup_by_key(|block| blocks[*block]);
        [Move::Skip(section)].into_iter().chain(ready.into_iter().rev().map(Move::Place)).collect()
    }

    /// A block on level ground whose ends no waiting block crosses.
    fn underlay(&self, ready: &[usize]) -> Option<usize> {
        let Partial { blocks, floors, .. } = &self.partial;
        let waiting = (0..blocks.len()).filter(|&block| !self.partial.is_placed(block)).map(|block| blocks[block]);
        let crossings = coverage(floors.len(), waiting.map(|block| block.start as usize + 1..block.end as usize));
        ready.iter().copied().find(|&block| {
            let span = blocks[block].sections();
            crossings[span.start] == 0
                && crossings[span.end] == 0
                && floors[span.clone()].iter().all(|&floor| floor == floors[span.start])
        })
    }
}

/// For each place up to and including `last`, how many of the ranges hold it.
fn coverage(last: usize, ranges: impl Iterator<Item = std::ops::Range<usize>>) -> Vec<i32> {
    let mut counts = vec![0; last + 1];
    for range in ranges {
        counts[range.start] += 1;
        counts[range.end] -= 1;
    }
    (1..=last).for_each(|place| counts[place] += counts[place - 1]);
    counts
}

/// Luby's sequence 1, 1, 2, 1, 1, 2, 4, …, from its first term.
fn luby(mut term: u64) -> u64 {
    while !(term + 1).is_power_of_two() {
        term -= (1 << term.ilog2()) - 1;
    }
    term.div_ceil(2)
}
