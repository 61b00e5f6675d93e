//! Offsets for blocks with known lifetimes.

mod coarse;
mod greedy;
mod partial;
mod search;

use std::cmp::Reverse;

use gantry_hlo::named_enum;
use serde::{Deserialize, Serialize};

use coarse::Searches;
use search::Outcome;

/// A block that is live from `lower` up to but not including `upper`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub lower: i64,
    pub upper: i64,
    pub size: u64,
}

named_enum! {
    /// Why a search ended.
    Stop { Optimal = "optimal", Fits = "fits", Infeasible = "infeasible", Budget = "budget", Limit = "limit" }
}

impl Stop {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Optimal => "no closer packing exists",
            Self::Fits => "the packing fits the capacity",
            Self::Infeasible => "no packing fits the capacity",
            Self::Budget => "the search used up its steps",
            Self::Limit => "the device's limit on one allocation splits the packing",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packed {
    /// One for each item. They are valid even if they do not fit the capacity.
    pub offsets: Vec<u64>,
    /// The highest end of any item.
    pub height: u64,
    /// The most bytes live at once.
    pub lower_bound: u64,
    pub stop: Stop,
    /// The steps that were used.
    pub steps: u64,
}

/// A step budget that takes several seconds to use up.
pub const DEFAULT_STEPS: u64 = 1_500_000_000;

/// Up to this many blocks, it is quick to look at all pairs.
const FEW: usize = 4000;

/// An item that takes room. Time is cut into sections, in each of which the same blocks are live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Block {
    start: u32,
    end: u32,
    size: u64,
}

impl Block {
    fn meets(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    fn sections(&self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    fn length(&self) -> u64 {
        u64::from(self.end - self.start)
    }
}

/// Packs within `capacity`, or as closely as it can if there is none.
///
/// Several greedy packings come first. If none is good enough, a search goes on for at most `steps` steps. Every offset
/// is a sum of sizes, so sizes that are multiples of an alignment give aligned offsets.
///
/// ```
/// use gantry_plan::pack::{Item, Stop, pack};
///
/// let items = [(0, 2, 30), (1, 3, 10), (2, 4, 30)].map(|(lower, upper, size)| Item { lower, upper, size });
/// let packed = pack(&items, None, 1000);
/// assert_eq!((packed.height, packed.stop), (40, Stop::Optimal));
/// assert_eq!(packed.offsets[0], packed.offsets[2]);
/// ```
pub fn pack(items: &[Item], capacity: Option<u64>, steps: u64) -> Packed {
    let solid: Vec<usize> =
        (0..items.len()).filter(|&at| items[at].size > 0 && items[at].lower < items[at].upper).collect();
    // Counting in the largest common unit spares the search the heights that no packing can have.
    let unit = solid.iter().fold(0, |unit, &at| common_divisor(unit, items[at].size)).max(1);
    let (blocks, sections) = sectioned(solid.iter().map(|&at| Item { size: items[at].size / unit, ..items[at] }));
    let capacity = capacity.map(|capacity| capacity / unit);
    let lower_bound = loads(&blocks, sections).into_iter().max().unwrap_or(0);
    let aim = capacity.unwrap_or(0).max(lower_bound);
    let (height, offsets) = best_greedy(&blocks, sections, aim);
    let mut best = Best { offsets, height, least: lower_bound, steps: 0 };
    let is_small = blocks.iter().map(|block| u128::from(block.size)).sum::<u128>() < 1 << 62;
    // One descent looks at every block for each that it places.
    let can_finish = 4 * (blocks.len() as u64).pow(2) <= steps;
    if height > aim && capacity.is_none_or(|capacity| capacity >= lower_bound) && is_small && can_finish {
        best.search(&blocks, sections, capacity, steps);
    }
    let stop = match capacity {
        Some(capacity) if best.height <= capacity => Stop::Fits,
        Some(capacity) if best.least > capacity => Stop::Infeasible,
        None if best.height <= best.least => Stop::Optimal,
        _ => Stop::Budget,
    };
    let mut offsets = vec![0; items.len()];
    let bytes = |units: u64| units.saturating_mul(unit);
    solid.into_iter().zip(best.offsets).for_each(|(at, offset)| offsets[at] = bytes(offset));
    Packed { offsets, height: bytes(best.height), lower_bound: bytes(lower_bound), stop, steps: best.steps }
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// Packs into several blocks of memory, each of at most `page` bytes unless it holds an item that is larger.
///
/// Returns the items and offsets in each, or `None` if there are too many items.
pub(crate) fn paged(items: &[Item], page: u64) -> Option<Vec<Vec<(usize, u64)>>> {
    (items.len() <= FEW).then_some(())?;
    let (blocks, _) = sectioned(items.iter().copied());
    let packings = ORDERS.map(|key| greedy::paged(&blocks, &ordered(&blocks, key), page));
    let end = |&(block, offset): &(usize, u64)| u128::from(offset) + u128::from(blocks[block].size);
    packings.into_iter().min_by_key(|pages| pages.iter().filter_map(|page| page.iter().map(end).max()).sum::<u128>())
}

/// The lowest packing so far.
struct Best {
    offsets: Vec<u64>,
    height: u64,
    /// No packing is lower than this.
    least: u64,
    steps: u64,
}

impl Best {
    /// Without a capacity, this aims at the lower bound, and then halfway between what it has missed and reached.
    fn search(&mut self, blocks: &[Block], sections: u32, capacity: Option<u64>, steps: u64) {
        let mut searches = Searches::new(blocks, sections);
        let (mut aim, mut missed) = (capacity.unwrap_or(self.least), self.least);
        while let Some(left) = steps.checked_sub(searches.steps()) {
            let is_last = capacity.is_some() || aim + 1 == self.height;
            match searches.fit(aim, if is_last { left } else { left / 3 }) {
                Outcome::Found(offsets) => (self.height, self.offsets) = (height(blocks, &offsets), offsets),
                Outcome::Impossible => (self.least, missed) = (aim + 1, aim + 1),
                Outcome::OutOfSteps => missed = aim + 1,
            }
            if capacity.is_some() || missed >= self.height {
                break;
            }
            aim = missed.midpoint(self.height - 1);
        }
        self.steps = searches.steps();
    }
}

/// The blocks, and the number of sections. A section ends only where an item ends after another has started, since
/// nothing else changes which items meet.
fn sectioned(items: impl Iterator<Item = Item>) -> (Vec<Block>, u32) {
    let mut blocks = Vec::new();
    let mut events = Vec::new();
    for (index, item) in items.enumerate() {
        blocks.push(Block { start: 0, end: 0, size: item.size });
        events.extend([(item.lower, true, index), (item.upper, false, index)]);
    }
    events.sort_unstable();
    let (mut sections, mut is_open) = (0, false);
    for (_, starts, index) in events {
        sections += u32::from(is_open && !starts);
        is_open = starts;
        *if starts { &mut blocks[index].start } else { &mut blocks[index].end } = sections;
    }
    (blocks, sections)
}

/// The bytes live in each section.
fn loads(blocks: &[Block], sections: u32) -> Vec<u64> {
    let mut changes = vec![0_i128; sections as usize + 1];
    for block in blocks {
        changes[block.start as usize] += i128::from(block.size);
        changes[block.end as usize] -= i128::from(block.size);
    }
    let running = changes[..sections as usize].iter().scan(0, |live, change| {
        *live += change;
        Some(u64::try_from(*live).unwrap_or(u64::MAX))
    });
    running.collect()
}

fn height(blocks: &[Block], offsets: &[u64]) -> u64 {
    blocks.iter().zip(offsets).map(|(block, offset)| offset.saturating_add(block.size)).max().unwrap_or(0)
}

/// What the greedy packings take first.
type Key = fn(&Block) -> (u64, u64);

const ORDERS: [Key; 3] = [
    |block| (block.length(), block.size),
    |block| (block.size, block.length()),
    |block| (block.size.saturating_mul(block.length()), block.size),
];

fn ordered(blocks: &[Block], key: Key) -> Vec<usize> {
    let mut order: Vec<usize> = (0..blocks.len()).collect();
    order.sort_by_key(|&index| Reverse(key(&blocks[index])));
    order
}

/// The height and offsets of the lowest greedy packing, or of the first that is no higher than `aim`.
fn best_greedy(blocks: &[Block], sections: u32, aim: u64) -> (u64, Vec<u64>) {
    let mut best: Option<(u64, Vec<u64>)> = None;
    for key in ORDERS {
        let order = ordered(blocks, key);
        let skyline = || Some(greedy::skyline(blocks, &order, sections));
        let first_fit = || (blocks.len() <= FEW).then(|| greedy::first_fit(blocks, &order));
        for offsets in std::iter::once_with(skyline).chain(std::iter::once_with(first_fit)).flatten() {
            let height = height(blocks, &offsets);
            if height <= aim {
                return (height, offsets);
            }
            best = best.filter(|(lowest, _)| *lowest <= height).or(Some((height, offsets)));
        }
    }
    best.unwrap_or_default()
}
