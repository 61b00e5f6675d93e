//! Relates the axes of two stages through an array that both index.
//!
//! An array's position is a number in mixed radix. An axis with stride `s` and extent `e` walks the digit from `s` up
//! to `s * e`, provided that nothing else in the index reaches into it. Where an axis of each stage walks the same
//! digit, the second stage at one value of it needs only what the first does at that value.

use std::ops::Range;

use super::rebuild::{same_axes, substituted};
use crate::kernel::{Index, Stage, Term};

/// The part of an axis that is `position / step % extent`, on both sides.
#[derive(Clone, Copy, Debug)]
pub struct Digit {
    pub axes: [usize; 2],
    pub steps: [u64; 2],
    pub extent: u64,
}

/// One stage's view of an array.
pub struct Side<'a> {
    pub index: &'a Index,
    pub extents: &'a [u64],
    /// The axes that may be shared.
    pub candidates: Range<usize>,
}

/// Whether `index`, with `axis` standing for the digit from `low` up to `high`, keeps out of that digit otherwise.
pub fn is_clear(index: &Index, extents: &[u64], axis: usize, low: u64, high: u64) -> bool {
    let high = i128::from(high);
    let offset = i128::from(index.offset).rem_euclid(high);
    let (mut least, mut most) = (offset, offset);
    for &(term, stride) in &index.terms {
        let (Term::Axis(other), stride) = (term, i128::from(stride)) else { return false };
        let reach = match other as usize {
            other if other == axis => i128::from(low) - stride,
            _ if stride % high == 0 => 0,
            other => stride * i128::from(extents[other] - 1),
        };
        (least, most) = (least + reach.min(0), most + reach.max(0));
    }
    least >= 0 && most < i128::from(low)
}

pub fn shared(sides: [Side; 2]) -> Vec<Digit> {
    let spans = |side: &Side| -> Vec<(usize, u64, u64)> {
        let strides = side
            .candidates
            .clone()
            .filter_map(|axis| Some((axis, u64::try_from(side.index.stride(axis)).ok().filter(|&stride| stride > 0)?)));
        strides.filter_map(|(axis, stride)| Some((axis, stride, stride.checked_mul(side.extents[axis])?))).collect()
    };
    let (mut digits, of_second) = (Vec::new(), spans(&sides[1]));
    for first in spans(&sides[0]) {
        for &second in &of_second {
            let (low, high) = (first.1.max(second.1), first.2.min(second.2));
            let fits = |side: &Side, (axis, start, end): (usize, u64, u64)| {
                low.is_multiple_of(start)
                    && end.is_multiple_of(high)
                    && is_clear(side.index, side.extents, axis, low, high)
            };
            if low < high && high.is_multiple_of(low) && fits(&sides[0], first) && fits(&sides[1], second) {
                digits.push(Digit {
                    axes: [first.0, second.0],
                    steps: [low / first.1, low / second.1],
                    extent: high / low,
                });
            }
        }
    }
    digits
}

/// What two lists of digits agree on.
pub fn common(these: &[Digit], those: &[Digit]) -> Vec<Digit> {
    let overlap = |a: &Digit, b: &Digit| {
        let (fine, coarse) = if a.steps[0] <= b.steps[0] { (a, b) } else { (b, a) };
        let factor = coarse.steps[0] / fine.steps[0];
        let extent = coarse.extent.min(fine.extent / factor);
        let nests = fine.steps.map(|step| step.saturating_mul(factor)) == coarse.steps
            && extent > 1
            && fine.extent.is_multiple_of(factor * extent)
            && coarse.extent.is_multiple_of(extent);
        (a.axes == b.axes && nests).then_some(Digit { extent, ..*coarse })
    };
    these.iter().flat_map(|a| those.iter().filter_map(move |b| overlap(a, b))).collect()
}

/// A stage whose row axes are `kept` and then the digits. What is left of its other row and `across` axes stays `across`.
pub fn aligned(stage: &Stage, rows: &[u64], kept: usize, digits: &[Digit], side: usize) -> Option<Stage> {
    let (extents, parallel) = (stage.extents(rows), rows.len() + stage.across.len());
    let new_rows: Vec<u64> = rows[..kept].iter().copied().chain(digits.iter().map(|digit| digit.extent)).collect();
    let (mut axes, mut across): (Vec<Index>, Vec<u64>) = ((0..kept).map(Index::axis).collect(), Vec::new());
    for (axis, &extent) in extents.iter().enumerate().take(parallel).skip(kept) {
        let mut own: Vec<(u64, u64, Option<usize>)> = digits
            .iter()
            .enumerate()
            .filter(|(_, digit)| digit.axes[side] == axis)
            .map(|(number, digit)| (digit.steps[side], digit.extent, Some(kept + number)))
            .collect();
        own.sort_unstable_by(|a, b| b.cmp(a));
        let (mut position, mut above) = (Index::default(), extent);
        for (step, extent, number) in own.into_iter().chain([(1, 1, None)]) {
            above.is_multiple_of(step * extent).then_some(())?;
            if above > step * extent {
                position = position.plus(&Index::axis(new_rows.len() + across.len()), (step * extent) as i64);
                across.push(above / (step * extent));
            }
            position = position.plus(&number.map(Index::axis).unwrap_or_default(), step as i64);
            above = step;
        }
        axes.push(position);
    }
    let first_along = new_rows.len() + across.len();
    (first_along + stage.along.len() <= crate::kernel::Axes::MOST).then_some(())?;
    axes.extend(stage.along.iter().enumerate().map(|(number, _)| Index::axis(first_along + number)));
    if extents[..parallel].iter().eq(new_rows.iter().chain(&across)) && axes == same_axes(extents.len()) {
        return Some(Stage { across, ..stage.clone() });
    }
    Some(substituted(stage, &axes, &new_rows, across, stage.along.clone()))
}
