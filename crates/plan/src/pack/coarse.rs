//! Searches in smaller problems, in which blocks are glued together.
//!
//! Two blocks of one span stack into one, and two of one size join end to end. That keeps every section's load and
//! takes away most of the choices. It may take away every packing too, so the whole problem is searched as well.

use rustc_hash::FxHashMap;

use super::Block;
use super::search::{Outcome, Search};

/// How often stacking and joining alternate. Each can make room for more of the other.
const ROUNDS: usize = 5;

/// One problem at several grains.
pub(super) struct Searches {
    /// The coarsest first.
    grains: Vec<Grain>,
}

struct Grain {
    search: Search,
    /// For each block of the whole problem, the glued one that holds it and its offset there.
    places: Vec<(usize, u64)>,
    is_whole: bool,
}

impl Searches {
    /// The sizes of the blocks must have a sum that is far from overflowing.
    pub fn new(blocks: &[Block], sections: u32) -> Self {
        let whole = Glued { blocks: blocks.to_vec(), places: (0..blocks.len()).map(|block| (block, 0)).collect() };
        let stacked = whole.stacked();
        let joined = (1..ROUNDS).fold(stacked.joined().stacked(), |glued, _| glued.joined().stacked());
        let mut problems = vec![whole, stacked, joined];
        problems.dedup_by_key(|glued| glued.blocks.len());
        let grains = problems.into_iter().rev().filter_map(|glued| {
            let is_whole = glued.blocks.len() == blocks.len();
            Some(Grain { search: Search::new(glued.blocks, sections)?, places: glued.places, is_whole })
        });
        Self { grains: grains.collect() }
    }

    pub fn steps(&self) -> u64 {
        self.grains.iter().map(|grain| grain.search.steps()).sum()
    }

    /// Gives the grains turns, for about `steps` steps in all. No section's load may be above the capacity.
    pub fn fit(&mut self, capacity: u64, steps: u64) -> Outcome {
        let last_step = self.steps().saturating_add(steps);
        let mut spent: Vec<(u64, usize)> = (0..self.grains.len()).map(|grain| (0, grain)).collect();
        while let Some(left) = last_step.checked_sub(self.steps())
            && let Some(turn) = (0..spent.len()).min_by_key(|&turn| spent[turn])
        {
            let Grain { search, places, is_whole } = &mut self.grains[spent[turn].1];
            let before = search.steps();
            match search.run(capacity, left) {
                Outcome::Found(offsets) => {
                    return Outcome::Found(places.iter().map(|&(glued, within)| offsets[glued] + within).collect());
                }
                Outcome::Impossible if *is_whole => return Outcome::Impossible,
                Outcome::Impossible => drop(spent.remove(turn)),
                Outcome::OutOfSteps => spent[turn].0 += (search.steps() - before) * if *is_whole { 2 } else { 1 },
            }
        }
        Outcome::OutOfSteps
    }
}

struct Glued {
    blocks: Vec<Block>,
    places: Vec<(usize, u64)>,
}

impl Glued {
    fn stacked(&self) -> Self {
        let mut blocks: Vec<Block> = Vec::new();
        let mut by_span: FxHashMap<(u32, u32), usize> = FxHashMap::default();
        let moves = self.blocks.iter().map(|block| {
            let stack = *by_span.entry((block.start, block.end)).or_insert_with(|| {
                blocks.push(Block { size: 0, ..*block });
                blocks.len() - 1
            });
            blocks[stack].size += block.size;
            (stack, blocks[stack].size - block.size)
        });
        let moves: Vec<(usize, u64)> = moves.collect();
        self.moved(blocks, &moves)
    }

    fn joined(&self) -> Self {
        let mut blocks: Vec<Block> = Vec::new();
        let mut by_end_and_size: FxHashMap<(u32, u64), Vec<usize>> = FxHashMap::default();
        let mut moves = vec![(0, 0); self.blocks.len()];
        let mut order: Vec<usize> = (0..self.blocks.len()).collect();
        order.sort_by_key(|&index| self.blocks[index].start);
        for index in order {
            let block = self.blocks[index];
            let row = by_end_and_size.get_mut(&(block.start, block.size)).and_then(Vec::pop).unwrap_or_else(|| {
                blocks.push(block);
                blocks.len() - 1
            });
            blocks[row].end = block.end;
            by_end_and_size.entry((block.end, block.size)).or_default().push(row);
            moves[index].0 = row;
        }
        self.moved(blocks, &moves)
    }

    /// `moves` has the place of each old block among the new ones.
    fn moved(&self, blocks: Vec<Block>, moves: &[(usize, u64)]) -> Self {
        let places = self.places.iter().map(|&(old, within)| (moves[old].0, moves[old].1 + within));
        Self { blocks, places: places.collect() }
    }
}
