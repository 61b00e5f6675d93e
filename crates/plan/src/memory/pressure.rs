//! The bytes live at each position, under additions to ranges.

use std::ops::Range;

/// A segment tree. Each node has what was added to its whole range, and the greatest sum from there down.
#[derive(Clone)]
pub(super) struct Pressure {
    leaves: usize,
    added: Vec<i128>,
    most: Vec<i128>,
}

impl Pressure {
    pub fn new(positions: usize, spans: impl Iterator<Item = (Range<u32>, u64)>) -> Self {
        let leaves = (positions + 2).next_power_of_two();
        let mut added = vec![0; 2 * leaves];
        for (span, size) in spans {
            added[leaves + span.start as usize] += i128::from(size);
            added[leaves + span.end as usize] -= i128::from(size);
        }
        (leaves + 1..2 * leaves).for_each(|leaf| added[leaf] += added[leaf - 1]);
        let mut most = added.clone();
        (1..leaves).rev().for_each(|node| most[node] = most[2 * node].max(most[2 * node + 1]));
        Self { leaves, added, most }
    }

    pub fn peak(&self) -> u64 {
        u64::try_from(self.most[1]).unwrap_or(u64::MAX)
    }

    pub fn peak_within(&self, span: &Range<u32>) -> u64 {
        u64::try_from(self.most_within(1, 0..self.leaves as u32, span)).unwrap_or(u64::MAX)
    }

    pub fn remove(&mut self, span: &Range<u32>, size: u64) {
        self.add(1, 0..self.leaves as u32, span, -i128::from(size));
    }

    fn most_within(&self, node: usize, own: Range<u32>, span: &Range<u32>) -> i128 {
        if span.start <= own.start && own.end <= span.end {
            return self.most[node];
        }
        let middle = own.start.midpoint(own.end);
        let left = (span.start < middle).then(|| self.most_within(2 * node, own.start..middle, span));
        let right = (span.end > middle).then(|| self.most_within(2 * node + 1, middle..own.end, span));
        left.max(right).map_or(0, |most| self.added[node] + most)
    }

    fn add(&mut self, node: usize, own: Range<u32>, span: &Range<u32>, change: i128) {
        if span.start <= own.start && own.end <= span.end {
            self.added[node] += change;
            self.most[node] += change;
        } else if span.start < own.end && own.start < span.end {
            let middle = own.start.midpoint(own.end);
            self.add(2 * node, own.start..middle, span, change);
            self.add(2 * node + 1, middle..own.end, span, change);
            self.most[node] = self.added[node] + self.most[2 * node].max(self.most[2 * node + 1]);
        }
    }
}
