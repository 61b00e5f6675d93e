//! Packings that take one pass.

use std::collections::{BTreeMap, BTreeSet};

use super::Block;

/// Puts each block, in the given order, at the lowest offset where it meets none before it. This looks at all pairs.
pub(super) fn first_fit(blocks: &[Block], order: &[usize]) -> Vec<u64> {
    let mut offsets = vec![0; blocks.len()];
    let mut page = Page::default();
    for &index in order {
        offsets[index] = page.lowest_gap(&blocks[index]);
        page.insert(index, blocks[index], offsets[index]);
    }
    offsets
}

/// Like [`first_fit`], but each block goes to the page that grows least by it and stays within `limit`.
pub(super) fn paged(blocks: &[Block], order: &[usize], limit: u64) -> Vec<Vec<(usize, u64)>> {
    let mut pages: Vec<Page> = Vec::new();
    for &index in order {
        let block = blocks[index];
        let places = pages.iter().enumerate().filter_map(|(at, page)| {
            let offset = page.lowest_gap(&block);
            let end = offset.saturating_add(block.size);
            (end <= limit || offset == 0).then_some((end.saturating_sub(page.height), at, offset))
        });
        let (_, at, offset) = places.min().unwrap_or((0, pages.len(), 0));
        pages.resize_with(pages.len().max(at + 1), Page::default);
        pages[at].insert(index, block, offset);
    }
    pages.iter().map(|page| page.placed.iter().map(|&(offset, _, index)| (index, offset)).collect()).collect()
}

#[derive(Default)]
struct Page {
    /// By offset, with each block's index.
    placed: Vec<(u64, Block, usize)>,
    height: u64,
}

impl Page {
    fn lowest_gap(&self, block: &Block) -> u64 {
        let mut offset = 0_u64;
        for (start, other, _) in self.placed.iter().filter(|(_, other, _)| other.meets(block)) {
            if offset.saturating_add(block.size) <= *start {
                break;
            }
            offset = offset.max(start.saturating_add(other.size));
        }
        offset
    }

    fn insert(&mut self, index: usize, block: Block, offset: u64) {
        self.placed.insert(self.placed.partition_point(|&(start, ..)| start <= offset), (offset, block, index));
        self.height = self.height.max(offset.saturating_add(block.size));
    }
}

/// Fills the lowest stretch of the skyline with the first block in the given order that lies within it. A stretch that
/// takes none rises to its lower neighbour.
pub(super) fn skyline(blocks: &[Block], order: &[usize], sections: u32) -> Vec<u64> {
    let mut offsets = vec![0; blocks.len()];
    let mut waiting = Waiting::new(blocks, order);
    let mut skyline = Skyline { stretches: BTreeMap::new(), by_height: BTreeSet::new() };
    skyline.insert(0, sections, 0);
    let mut left = blocks.len();
    while left > 0
        && let Some((height, start)) = skyline.by_height.first().copied()
    {
        let end = skyline.remove(start);
        if let Some(index) = waiting.take_within(start, end) {
            let block = blocks[index];
            offsets[index] = height;
            left -= 1;
            skyline.insert(block.start, block.end, height.saturating_add(block.size));
            skyline.insert(start, block.start, height);
            skyline.insert(block.end, end, height);
        } else {
            let neighbours = [skyline.stretches.range(..start).next_back(), skyline.stretches.get_key_value(&end)];
            let lower = neighbours.into_iter().flatten().map(|(_, &(_, height))| height).min();
            skyline.insert(start, end, lower.expect("every block lies within the whole skyline"));
        }
    }
    offsets
}

struct Skyline {
    /// From each stretch's first section to its end and height. Neighbours differ in height.
    stretches: BTreeMap<u32, (u32, u64)>,
    by_height: BTreeSet<(u64, u32)>,
}

impl Skyline {
    fn insert(&mut self, mut start: u32, mut end: u32, height: u64) {
        if start == end {
            return;
        }
        if let Some((&left, &stretch)) = self.stretches.range(..start).next_back()
            && stretch == (start, height)
        {
            self.remove(left);
            start = left;
        }
        if self.stretches.get(&end).is_some_and(|&(_, other)| other == height) {
            end = self.remove(end);
        }
        self.stretches.insert(start, (end, height));
        self.by_height.insert((height, start));
    }

    /// Returns the stretch's end.
    fn remove(&mut self, start: u32) -> u32 {
        let (end, height) = self.stretches.remove(&start).expect("a stretch starts there");
        self.by_height.remove(&(height, start));
        end
    }
}

/// The blocks that are not placed yet, as points (start, end) in a k-d tree.
struct Waiting<'a> {
    blocks: &'a [Block],
    order: &'a [usize],
    /// Places in the order. The middle of each range is that range's node, and `None` once it is taken.
    ranks: Vec<Option<u32>>,
    below: Vec<Bounds>,
}

/// Over the blocks of a subtree.
#[derive(Clone, Copy)]
struct Bounds {
    first_rank: u32,
    latest_start: u32,
    earliest_end: u32,
}

impl Bounds {
    const EMPTY: Self = Self { first_rank: u32::MAX, latest_start: 0, earliest_end: u32::MAX };

    fn with(self, other: Self) -> Self {
        Self {
            first_rank: self.first_rank.min(other.first_rank),
            latest_start: self.latest_start.max(other.latest_start),
            earliest_end: self.earliest_end.min(other.earliest_end),
        }
    }
}

impl<'a> Waiting<'a> {
    fn new(blocks: &'a [Block], order: &'a [usize]) -> Self {
        let ranks = (0..order.len() as u32).map(Some).collect();
        let mut waiting = Self { blocks, order, ranks, below: vec![Bounds::EMPTY; order.len()] };
        waiting.build(0, order.len(), true);
        waiting
    }

    fn build(&mut self, first: usize, end: usize, by_start: bool) {
        if first < end {
            let (blocks, order, middle) = (self.blocks, self.order, first.midpoint(end));
            self.ranks[first..end].select_nth_unstable_by_key(middle - first, |rank| {
                let block = rank.map(|rank| blocks[order[rank as usize]]);
                (block.map(|block| if by_start { block.start } else { block.end }), *rank)
            });
            self.build(first, middle, !by_start);
            self.build(middle + 1, end, !by_start);
            self.gather(first, end);
        }
    }

    fn own(&self, node: usize) -> Bounds {
        self.ranks[node].map_or(Bounds::EMPTY, |first_rank| {
            let block = self.blocks[self.order[first_rank as usize]];
            Bounds { first_rank, latest_start: block.start, earliest_end: block.end }
        })
    }

    fn bounds(&self, first: usize, end: usize) -> Bounds {
        if first < end { self.below[first.midpoint(end)] } else { Bounds::EMPTY }
    }

    fn gather(&mut self, first: usize, end: usize) {
        let middle = first.midpoint(end);
        self.below[middle] = self.own(middle).with(self.bounds(first, middle)).with(self.bounds(middle + 1, end));
    }

    fn take_within(&mut self, start: u32, end: u32) -> Option<usize> {
        let mut best = None;
        self.find(0, self.ranks.len(), (start, end), &mut best);
        let (rank, node) = best?;
        self.remove(0, self.ranks.len(), node);
        Some(self.order[rank as usize])
    }

    fn find(&self, first: usize, end: usize, within: (u32, u32), best: &mut Option<(u32, usize)>) {
        let promises = |bounds: Bounds, best: &Option<(u32, usize)>| {
            bounds.first_rank < best.map_or(u32::MAX, |(rank, _)| rank)
                && bounds.latest_start >= within.0
                && bounds.earliest_end <= within.1
        };
        if promises(self.bounds(first, end), best) {
            let middle = first.midpoint(end);
            if promises(self.own(middle), best) {
                *best = Some((self.own(middle).first_rank, middle));
            }
            let mut halves = [(first, middle), (middle + 1, end)];
            if self.bounds(middle + 1, end).first_rank < self.bounds(first, middle).first_rank {
                halves.reverse();
            }
            halves.into_iter().for_each(|(first, end)| self.find(first, end, within, best));
        }
    }

    fn remove(&mut self, first: usize, end: usize, node: usize) {
        let middle = first.midpoint(end);
        match node.cmp(&middle) {
            std::cmp::Ordering::Less => self.remove(first, middle, node),
            std::cmp::Ordering::Equal => self.ranks[node] = None,
            std::cmp::Ordering::Greater => self.remove(middle + 1, end, node),
        }
        self.gather(first, end);
    }
}
