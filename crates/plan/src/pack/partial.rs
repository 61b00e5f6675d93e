//! A packing under construction, and what follows from each move.
//!
//! Each waiting block has a lowest possible offset, and a section's floor is the least of those. A section fails when
//! its waiting blocks cannot be stacked above their lowest offsets, and the failure names those blocks.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Block, loads};

/// The most entries in each of the tables of which blocks meet and which sections they cover.
const MOST_ENTRIES: u64 = 4_000_000;

#[derive(Clone, Copy, Default)]
struct State {
    /// Its offset once it is placed, and until then the lowest that it can have.
    low: u64,
    /// The top of the placed blocks under it. It can be placed only where it rests on that.
    rest: u64,
    is_placed: bool,
    /// Whether it would rest on a smaller block of the same span. The two could be swapped, so one order is enough.
    is_swappable: bool,
}

enum Change {
    Block(usize, State),
    Floor(usize, u64),
}

pub(super) enum Move {
    Place(usize),
    /// Places a block that spans all the waiting blocks that it meets. Some packing has it below them, if any exists.
    Underlay(usize),
    /// No block covers the section at its floor.
    Skip(usize),
    /// No block can start a valley, so it fills up to a height.
    Flood(Range<usize>, u64),
}

pub(super) struct BlockSet(Vec<u64>);

impl BlockSet {
    fn insert(&mut self, block: usize) {
        self.0[block / 64] |= 1 << (block % 64);
    }

    pub fn contains(&self, block: usize) -> bool {
        self.0[block / 64] >> (block % 64) & 1 == 1
    }

    pub fn unite(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

/// A section, and those of its blocks that do not fit.
pub(super) struct Overflow {
    pub section: usize,
    pub blocks: Vec<usize>,
}

pub(super) struct Partial {
    pub blocks: Vec<Block>,
    /// By section; `u64::MAX` where no block is waiting.
    pub floors: Vec<u64>,
    /// No section's load may be above it.
    pub capacity: u64,
    /// The work done so far.
    pub steps: u64,
    neighbours: Vec<Vec<u32>>,
    /// By section.
    covering: Vec<Vec<u32>>,
    states: Vec<State>,
    waiting_bytes: Vec<u64>,
    trail: Vec<Change>,
}

impl Partial {
    /// An empty packing, or `None` if the problem is too large to search.
    pub fn new(blocks: Vec<Block>, sections: u32) -> Option<Self> {
        let entries: u64 = blocks.iter().map(Block::length).sum();
        if entries > MOST_ENTRIES {
            return None;
        }
        let mut covering = vec![Vec::new(); sections as usize];
        for (index, block) in (0..).zip(&blocks) {
            covering[block.sections()].iter_mut().for_each(|blocks| blocks.push(index));
        }
        let meetings: u64 = blocks.iter().map(|block| covering[block.start as usize].len() as u64).sum();
        if meetings > MOST_ENTRIES {
            return None;
        }
        let mut neighbours = vec![Vec::new(); blocks.len()];
        for (index, block) in (0..).zip(&blocks) {
            let is_earlier = |&&other: &&u32| (blocks[other as usize].start, other) < (block.start, index);
            for &other in covering[block.start as usize].iter().filter(is_earlier) {
                neighbours[index as usize].push(other);
                neighbours[other as usize].push(index);
            }
        }
        Some(Self {
            floors: covering.iter().map(|blocks| if blocks.is_empty() { u64::MAX } else { 0 }).collect(),
            capacity: 0,
            steps: entries + meetings,
            neighbours,
            covering,
            states: vec![State::default(); blocks.len()],
            waiting_bytes: loads(&blocks, sections),
            trail: Vec::new(),
            blocks,
        })
    }

    pub fn offsets(&self) -> Vec<u64> {
        self.states.iter().map(|state| state.low).collect()
    }

    pub fn set_of(&self, blocks: &[usize]) -> BlockSet {
        let mut set = BlockSet(vec![0; self.blocks.len().div_ceil(64)]);
        blocks.iter().for_each(|&block| set.insert(block));
        set
    }

    pub fn is_placed(&self, block: usize) -> bool {
        self.states[block].is_placed
    }

    /// Whether a block can be placed at a floor, in a valley.
    pub fn can_start(&self, block: usize, floor: u64) -> bool {
        let state = self.states[block];
        !state.is_placed && state.low == floor && state.rest == floor && !state.is_swappable
    }

    pub fn waiting_in(&self, section: usize) -> impl Iterator<Item = usize> {
        self.waiting(&self.covering[section])
    }

    /// The bytes that a section with waiting blocks can still leave empty.
    pub fn slack(&self, section: usize) -> u64 {
        self.capacity - self.floors[section] - self.waiting_bytes[section]
    }

    fn waiting(&self, blocks: &[u32]) -> impl Iterator<Item = usize> {
        blocks.iter().map(|&block| block as usize).filter(|&block| !self.states[block].is_placed)
    }

    /// Makes a move, and adds to `reasons` the blocks on which its effect depends.
    pub fn make(&mut self, next: &Move, reasons: &mut BlockSet) -> Result<(), Overflow> {
        let mark = self.mark();
        match next {
            Move::Place(block) => self.place(*block, true),
            Move::Underlay(block) => {
                self.waiting(&self.neighbours[*block]).chain([*block]).for_each(|other| reasons.insert(other));
                self.place(*block, false);
            }
            Move::Skip(section) => self.skip(*section, reasons),
            Move::Flood(valley, rim) => {
                for block in 0..self.blocks.len() {
                    let span = self.blocks[block].sections();
                    if span.start < valley.end && valley.start < span.end && !self.is_placed(block) {
                        reasons.insert(block);
                        self.raise(block, *rim);
                    }
                }
            }
        }
        let (mut first, mut end) = (usize::MAX, 0);
        for change in &self.trail[mark..] {
            if let Change::Block(block, old) = *change
                && (self.states[block].low != old.low || self.states[block].is_placed)
            {
                let span = self.blocks[block].sections();
                (first, end) = (first.min(span.start), end.max(span.end));
            }
        }
        self.steps += 20 + 4 * (self.trail.len() - mark) as u64;
        (first..end).try_for_each(|section| self.settle(section))
    }

    fn place(&mut self, block: usize, is_by_choice: bool) {
        let (own, state) = (self.blocks[block], self.states[block]);
        let top = state.low + own.size;
        self.set(block, State { is_placed: true, ..state });
        self.waiting_bytes[own.sections()].iter_mut().for_each(|bytes| *bytes -= own.size);
        self.steps += self.neighbours[block].len() as u64;
        for at in 0..self.neighbours[block].len() {
            let other = self.neighbours[block][at] as usize;
            let (theirs, state) = (self.blocks[other], self.states[other]);
            if !state.is_placed && state.rest < top {
                let is_swappable = is_by_choice && theirs.sections() == own.sections() && theirs.size > own.size;
                self.set(other, State { low: state.low.max(top), rest: top, is_placed: false, is_swappable });
            }
        }
    }

    /// Each block that could have lain on the floor must then rest on a block that is still waiting.
    fn skip(&mut self, section: usize, reasons: &mut BlockSet) {
        let floor = self.floors[section];
        self.waiting_in(section).for_each(|block| reasons.insert(block));
        if self.slack(section) == 0 {
            // This overflows at once, and blames no block outside the section.
            let rising: Vec<usize> = self.waiting_in(section).collect();
            return rising.into_iter().for_each(|block| self.raise(block, floor + 1));
        }
        let rises = |block: usize| self.states[block].low == floor && self.blocks[block].sections().contains(&section);
        let mut supports = Vec::new();
        let mut steps = 0;
        for block in self.waiting_in(section).filter(|&block| rises(block)) {
            let mut lowest = u64::MAX;
            for other in self.waiting(&self.neighbours[block]).filter(|&other| !rises(other)) {
                reasons.insert(other);
                lowest = lowest.min(self.states[other].low + self.blocks[other].size);
            }
            steps += 2 * self.neighbours[block].len() as u64;
            supports.push((block, lowest));
        }
        self.steps += steps;
        let on_another = supports.iter().map(|&(block, low)| low.saturating_add(self.blocks[block].size)).min();
        supports.into_iter().for_each(|(block, low)| self.raise(block, low.min(on_another.unwrap_or(low))));
    }

    fn raise(&mut self, block: usize, low: u64) {
        if self.states[block].low < low {
            self.set(block, State { low, ..self.states[block] });
        }
    }

    fn set(&mut self, block: usize, state: State) {
        self.trail.push(Change::Block(block, std::mem::replace(&mut self.states[block], state)));
    }

    /// Finds a section's floor, and fails unless its waiting blocks fit when stacked by their lowest offsets.
    fn settle(&mut self, section: usize) -> Result<(), Overflow> {
        let lows = self.waiting_in(section).map(|block| self.states[block].low);
        let (floor, highest) = lows.fold((u64::MAX, 0), |(least, most), low| (least.min(low), most.max(low)));
        self.steps += 4 + self.covering[section].len() as u64;
        if floor != self.floors[section] {
            self.trail.push(Change::Floor(section, std::mem::replace(&mut self.floors[section], floor)));
        }
        // The blocks that start within the spare room cannot be to blame.
        let spare = self.capacity - self.waiting_bytes[section];
        if highest <= spare {
            return Ok(());
        }
        let mut stack: Vec<usize> = self.waiting_in(section).filter(|&block| self.states[block].low > spare).collect();
        stack.sort_unstable_by_key(|&block| (Reverse(self.states[block].low), block));
        self.steps += 20 + 6 * stack.len() as u64;
        let mut bytes = 0;
        let overflows = |&block: &usize| {
            bytes += self.blocks[block].size;
            self.states[block].low.saturating_add(bytes) > self.capacity
        };
        let Some(last) = stack.iter().position(overflows) else { return Ok(()) };
        stack.truncate(last + 1);
        Err(Overflow { section, blocks: stack })
    }

    /// A point that [`Partial::undo`] can return to.
    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    pub fn has_touched(&self, mark: usize, blocks: &BlockSet) -> bool {
        self.trail[mark..].iter().any(|change| matches!(change, Change::Block(block, _) if blocks.contains(*block)))
    }

    pub fn undo(&mut self, mark: usize) {
        for change in self.trail.drain(mark..).rev() {
            match change {
                Change::Floor(section, floor) => self.floors[section] = floor,
                Change::Block(block, state) => {
                    if std::mem::replace(&mut self.states[block], state).is_placed {
                        let block = self.blocks[block];
                        self.waiting_bytes[block.sections()].iter_mut().for_each(|bytes| *bytes += block.size);
                    }
                }
            }
        }
    }
}
