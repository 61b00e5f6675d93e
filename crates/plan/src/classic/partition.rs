//! Cutting a shape into pieces for tasks.

use std::ops::Range;

use super::PartitionRule;

fn product(counts: &[u64]) -> u64 {
    counts.iter().copied().fold(1, u64::saturating_mul)
}

/// A piece count for each of the leading `extents`, major to minor, whose product is at most `target`.
///
/// An empty list is one piece.
///
/// ```
/// use gantry_plan::classic::{PartitionRule, partition};
///
/// assert_eq!(partition(&[5, 3, 2], 16, PartitionRule::Early), [5, 3]);
/// assert_eq!(partition(&[5, 3, 2], 16, PartitionRule::Later), [4, 2, 2]);
/// ```
pub fn partition(extents: &[u64], target: u64, rule: PartitionRule) -> Vec<u64> {
    let cuttable = extents.len().saturating_sub(usize::from(rule == PartitionRule::Early));
    let taken = &extents[..(1..cuttable).find(|&count| product(&extents[..count]) >= target).unwrap_or(cuttable)];
    let target = target.min(product(taken));
    if taken.is_empty() || target == 0 {
        return Vec::new();
    }
    // XLA truncates the rounded root, so 64 over three dimensions starts at 3.
    let root = libm::pow(target as f64, 1.0 / taken.len() as f64) as u64;
    let mut counts: Vec<u64> = taken.iter().map(|&extent| extent.min(root)).collect();
    if product(&counts) < target {
        for (dim, &extent) in taken.iter().enumerate() {
            counts[dim] = counts[dim].max(extent.min(target / (product(&counts) / counts[dim])));
        }
    }
    counts
}

/// The pieces of a partition, which tile the shape. Along a dimension all are alike but the last, which takes the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pieces {
    /// The extent and the count of each partitioned dimension.
    dims: Vec<(u64, u64)>,
}

impl Pieces {
    /// `None` if there are no counts, too many, or one is 0 or above its extent.
    pub fn new(extents: &[u64], counts: &[u64]) -> Option<Self> {
        let dims: Vec<(u64, u64)> = extents.iter().copied().zip(counts.iter().copied()).collect();
        let fits = dims.len() == counts.len() && dims.iter().all(|(extent, count)| (1..=*extent).contains(count));
        (fits && !dims.is_empty()).then_some(Self { dims })
    }

    pub fn count(&self) -> u64 {
        self.dims.iter().fold(1, |pieces, &(_, count)| pieces.saturating_mul(count))
    }

    /// A piece's range in each partitioned dimension. The last of these varies fastest with `index`.
    pub fn piece(&self, mut index: u64) -> Vec<Range<u64>> {
        let range = |&(extent, count): &(u64, u64)| {
            let (place, step) = (index % count, extent / count);
            index /= count;
            place * step..if place + 1 == count { extent } else { (place + 1) * step }
        };
        let mut ranges: Vec<Range<u64>> = self.dims.iter().rev().map(range).collect();
        ranges.reverse();
        ranges
    }
}
