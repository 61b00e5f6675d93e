//! Cutting some axes of a piece into blocks.

use std::ops::Range;

use gantry_plan::kernel::Axes;

use super::Piece;
use crate::tile::Frame;

/// Blocks that take the minor axes whole, cut one, and take the others a point at a time. The points of any block are
/// therefore numbered without gaps by the same strides.
#[derive(Clone)]
pub struct Blocks {
    pub axes: Axes,
    /// Each axis with its size in a block, the major one first.
    sizes: Vec<(usize, usize)>,
    pub count: usize,
}

impl Blocks {
    /// Even blocks of about `most` points or fewer. Where an axis is cut, it is at multiples of `unit` points.
    pub fn new(axes: Axes, extents: &[u64], most: usize, unit: usize) -> Self {
        let mut sizes: Vec<_> = axes.iter().map(|axis| (axis, extents[axis] as usize)).collect();
        let (mut inner, mut count) = (1, 1_usize);
        for (_, size) in sizes.iter_mut().rev() {
            let (extent, room) = (*size, if count > 1 { 1 } else { (most / inner).max(1) });
            let unit = if inner == 1 && unit <= room { unit } else { 1 };
            *size = extent.div_ceil(extent.div_ceil(room)).next_multiple_of(unit).min(extent);
            inner *= *size;
            count = count.saturating_mul(extent.div_ceil(*size));
        }
        Self { axes, sizes, count }
    }

    pub fn each_point(axes: Axes, extents: &[u64]) -> Self {
        Self::new(axes, extents, 1, 1)
    }

    pub fn whole(axes: Axes, extents: &[u64]) -> Self {
        Self::new(axes, extents, usize::MAX, 1)
    }

    /// Of the largest block.
    pub fn points(&self) -> usize {
        self.sizes.iter().fold(1, |points: usize, &(_, size)| points.saturating_mul(size))
    }

    /// Each axis with its size in a block, the major one first.
    pub fn sizes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.sizes.iter().copied()
    }

    /// The sum of the strides times the positions, for each of a block's points along `axes`.
    pub fn offsets(&self, axes: Axes, stride: impl Fn(usize) -> i64) -> Vec<i64> {
        self.sizes().filter(|&(axis, _)| axes.contains(axis)).fold(vec![0], |offsets, (axis, size)| {
            let own = |offset: i64| (0..size as i64).map(move |at| (offset, at));
            offsets.into_iter().flat_map(own).map(|(offset, at)| offset + at * stride(axis)).collect()
        })
    }

    /// Those that lay a block's points `pitch` apart, for the axes along which it has several.
    pub fn strides(&self, pitch: usize) -> Vec<(usize, i64)> {
        let mut stride = pitch;
        let spread = self.sizes.iter().rev().filter(|&&(_, size)| size > 1).map(|&(axis, size)| {
            let own = stride as i64;
            stride = stride.saturating_mul(size);
            (axis, own)
        });
        spread.collect()
    }

    /// Runs `visit` with the region set to each block, which it is told the number of.
    pub fn for_each(&self, piece: &Piece, frame: &mut Frame<'_>, visit: impl FnMut(&mut Frame<'_>, usize)) {
        self.for_some(0..self.count, piece, frame, visit);
    }

    pub fn for_some(
        &self,
        numbers: Range<usize>,
        piece: &Piece,
        frame: &mut Frame<'_>,
        mut visit: impl FnMut(&mut Frame<'_>, usize),
    ) {
        let block = |axis: usize, size: usize, start: i64| start..piece[axis].end.min(start + size as i64);
        let mut skipped = numbers.start;
        for &(axis, size) in self.sizes.iter().rev() {
            let mut start = piece[axis].start;
            if skipped > 0 {
                let count = ((piece[axis].end - start) as usize).div_ceil(size);
                (start, skipped) = (start + (skipped % count * size) as i64, skipped / count);
            }
            frame.region[axis] = block(axis, size, start);
        }
        for number in numbers {
            visit(frame, number);
            for &(axis, size) in self.sizes.iter().rev() {
                let (end, wraps) = (frame.region[axis].end, frame.region[axis].end == piece[axis].end);
                frame.region[axis] = block(axis, size, if wraps { piece[axis].start } else { end });
                if !wraps {
                    break;
                }
            }
        }
    }
}

/// `extents`, narrowed to those of one block of each of `blocks`.
pub fn narrowed(extents: &[u64], blocks: &[&Blocks]) -> Vec<u64> {
    let mut extents = extents.to_vec();
    blocks.iter().flat_map(|blocks| &blocks.sizes).for_each(|&(axis, size)| extents[axis] = size as u64);
    extents
}

/// The strides of a matrix whose rows are the points of one block, `pitch` apart, and whose columns those of another.
pub fn matrix(rows: &Blocks, pitch: usize, columns: &Blocks) -> Vec<(usize, i64)> {
    [rows.strides(pitch), columns.strides(1)].concat()
}
