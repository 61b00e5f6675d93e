//! One block of a matrix product, in register tiles.
//!
//! Invariant: every address that reaches a register tile has been checked, with all the offsets and steps from it,
//! against the array that it points into.
#![allow(unsafe_code)]

use gantry_plan::kernel::{Axes, Type};

use super::blocks::{Blocks, matrix};
use super::operand::{Operand, padded};
use crate::VectorSet;
use crate::simd::moves::Array;
use crate::simd::multiply::{self, Tile};
use crate::tile::{Frame, Needs, Space};

const LINE: usize = 64;
/// A tile of so few steps ends sooner than memory answers.
const SHALLOW: usize = 16;
/// A panel of the right operand that is no larger stays in the first-level cache while the rows pass.
const RESIDENT_BYTES: usize = 20 << 10;

/// The distance of each of a block's points from its first.
struct Offsets {
    elements: Vec<isize>,
    /// The least and the greatest up to each.
    extremes: Vec<[i64; 2]>,
}

impl Offsets {
    fn new(blocks: &Blocks, axes: Axes, operand: &Operand) -> Self {
        let offsets = blocks.offsets(axes, |axis| operand.stride(axis));
        let extremes = offsets.iter().scan([0, 0], |extremes: &mut [i64; 2], &offset| {
            *extremes = [extremes[0].min(offset), extremes[1].max(offset)];
            Some(*extremes)
        });
        Self { extremes: extremes.collect(), elements: offsets.iter().map(|&offset| offset as isize).collect() }
    }
}

/// A way to read the right operand, and the order of the depth that suits it and the left one: the longest run of axes
/// with one stride in each makes the *steps*, and the other axes the *segments*.
struct Walk {
    right: Operand,
    steps: Axes,
    /// In the left operand and the right one.
    strides: [i64; 2],
    segments: [Offsets; 2],
}

impl Walk {
    fn new(left: &Operand, right: Operand, depth: &Blocks) -> Self {
        let mut runs: Vec<(Axes, i64, [i64; 2])> = Vec::new();
        for (axis, size) in depth.sizes().rev().filter(|&(_, size)| size > 1) {
            let own = [left.stride(axis), right.stride(axis)];
            match runs.last_mut() {
                Some((axes, points, strides)) if strides.map(|stride| stride * *points) == own => {
                    (*axes, *points) = (axes.with(axis), *points * size as i64);
                }
                _ => runs.push((Axes::NONE.with(axis), size as i64, own)),
            }
        }
        let (steps, _, strides) = runs.into_iter().rev().max_by_key(|&(_, points, _)| points).unwrap_or_default();
        let segments = [left, &right].map(|operand| Offsets::new(depth, depth.axes.without(steps), operand));
        Self { right, steps, strides, segments }
    }
}

/// An operand's current block: an array, and its first element there.
#[derive(Clone, Copy)]
pub struct Prepared {
    array: Array,
    first: i64,
    walk: usize,
}

impl Prepared {
    /// Its address, if the array holds all that lies within the sum of these least and greatest distances.
    fn address(&self, size: usize, extremes: [[i64; 2]; 3]) -> Option<*const u8> {
        let holds = |side: usize| {
            let reach = extremes.iter().try_fold(self.first, |sum, extremes| sum.checked_add(extremes[side]));
            reach.is_some_and(|reach| (reach as u64) < self.array.elements as u64)
        };
        (holds(0) && holds(1)).then(|| self.array.start.cast_const().wrapping_add(self.first as usize * size))
    }
}

/// Where a block's sums start from and go, by their position among so many matrices that lie one after another.
#[derive(Clone, Copy)]
pub struct Sums {
    pub from: Option<usize>,
    pub to: usize,
}

pub struct Multiplier {
    routines: multiply::Routines,
    /// Of the rows, the columns and the depth.
    axes: [Axes; 3],
    left: Operand,
    rows: Offsets,
    /// The last packs the right operand, which always works.
    walks: Vec<Walk>,
    /// Row-major matrices whose rows are `pitch` apart. The space's strides are those of the first.
    pub sums: Space,
    pub pitch: usize,
}

impl Multiplier {
    /// `rights` are the ways to read the right operand, each with adjacent columns. It keeps `matrices` blocks of sums.
    pub fn new(
        set: VectorSet,
        [rows, columns, depth]: [&Blocks; 3],
        left: Operand,
        rights: Vec<Operand>,
        (ty, matrices): (Type, usize),
        needs: &mut Needs,
    ) -> Self {
        let (size, pitch) = (ty.bytes() as usize, padded(columns.points()));
        Self {
            routines: multiply::routines(set, ty),
            axes: [rows.axes, columns.axes, depth.axes],
            rows: Offsets::new(rows, rows.axes, &left),
            walks: rights.into_iter().map(|right| Walk::new(&left, right, depth)).collect(),
            left,
            sums: needs.space(size, (matrices * rows.points()).saturating_mul(pitch), matrix(rows, pitch, columns)),
            pitch,
        }
    }

    pub fn prepare_left(&self, frame: &mut Frame<'_>) -> Prepared {
        let (array, first) = self.left.prepare(frame);
        Prepared { array, first, walk: 0 }
    }

    /// The tiles read whole vectors, so a block at the very end of an argument may have to be packed.
    pub fn prepare_right(&self, frame: &mut Frame<'_>) -> Prepared {
        let mut walk = 0;
        loop {
            let (array, first) = self.walks[walk].right.prepare(frame);
            let prepared = Prepared { array, first, walk };
            if walk + 1 == self.walks.len() || self.address(frame, prepared, walk, 1).is_some() {
                return prepared;
            }
            walk += 1;
        }
    }

    /// The segments of the region's depth, and the steps of each.
    fn depth(&self, frame: &Frame<'_>, walk: &Walk) -> (usize, usize) {
        (frame.points(Axes(self.axes[2].0 & !walk.steps.0)), frame.points(walk.steps))
    }

    fn address(&self, frame: &Frame<'_>, operand: Prepared, walk: usize, side: usize) -> Option<*const u8> {
        let (walk, count) = (&self.walks[walk], frame.points(self.axes[side]));
        let (segments, steps) = self.depth(frame, walk);
        let own = if side == 0 {
            self.rows.extremes[count - 1]
        } else {
            [0, count.next_multiple_of(self.routines.lanes) as i64 - 1]
        };
        let reach = walk.strides[side].checked_mul(steps as i64 - 1)?;
        operand.address(self.sums.size, [own, walk.segments[side].extremes[segments - 1], [reach.min(0), reach.max(0)]])
    }

    /// Multiplies operands that were prepared for this same region. `before` is told of each tile's rows and columns.
    pub fn multiply(
        &self,
        frame: &mut Frame<'_>,
        [left, right]: [Prepared; 2],
        Sums { from, to }: Sums,
        before: &dyn Fn([usize; 2], [usize; 2]),
    ) {
        let (walk, size, lanes) = (&self.walks[right.walk], self.sums.size, self.routines.lanes);
        let addresses = [self.address(frame, left, right.walk, 0), self.address(frame, right, right.walk, 1)];
        // Only a damaged plan loads from outside an argument without a guard.
        let [Some(left), Some(right)] = addresses else { return };
        let (rows, columns, (segments, steps)) =
            (frame.points(self.axes[0]), frame.points(self.axes[1]), self.depth(frame, walk));
        let (sums, matrix) = (frame.space(&self.sums), self.rows.elements.len() * self.pitch);
        assert!(columns <= self.pitch && (to.max(from.unwrap_or(0)) + 1) * matrix <= sums.elements);
        let panels = Cuts::new(columns.div_ceil(lanes), self.routines.tiles.len());
        let strips = Cuts::new(rows, self.routines.tiles[panels.start(1) - 1].len());
        let (panel_bytes, right_step) = (panels.start(1) * lanes * size, walk.strides[1] as isize * size as isize);
        let streams = walk.right.is_in_place() && right_step.unsigned_abs() > panel_bytes.max(4 * LINE);
        let mut tile = Tile {
            left,
            rows: self.rows.elements.as_ptr(),
            segments: walk.segments.each_ref().map(|offsets| offsets.elements.as_ptr()),
            segment_count: segments,
            steps,
            left_step: walk.strides[0] as isize * size as isize,
            right,
            right_step,
            previous: std::ptr::null(),
            sums: sums.start,
            sums_row: self.pitch * size,
            ahead: right,
            ahead_step: 0,
            ahead_gap: if !streams {
                LINE
            } else if strips.count * LINE < panel_bytes {
                strips.count * LINE
            } else {
                0
            },
        };
        let mut run = |strip: usize, panel: usize| {
            let ([first, end], [column, last]) = (strips.range(strip), panels.range(panel));
            let place = |matrices: usize| {
                sums.start.wrapping_add((matrices * matrix + first * self.pitch + column * lanes) * size)
            };
            tile.rows = self.rows.elements[first..end].as_ptr();
            tile.right = right.wrapping_add(column * lanes * size);
            (tile.previous, tile.sums) = (from.map_or(std::ptr::null_mut(), place), place(to));
            (tile.ahead, tile.ahead_step) = if streams {
                // The strips share out the lines of a panel: the next, unless that is too soon or in the next block.
                let next = match (steps <= SHALLOW, panel + 1 < panels.count) {
                    (true, _) => tile.right.wrapping_offset(steps as isize * right_step),
                    (_, true) => right.wrapping_add(last * lanes * size),
                    (_, false) => right.wrapping_offset(steps as isize * right_step),
                };
                if strip * LINE < panel_bytes { (next.wrapping_add(strip * LINE), right_step) } else { (tile.right, 0) }
            } else {
                self.next_rows(left, strips.range(strip + 1), (panel, panels.count), segments * steps)
            };
            before([first, end], [column * lanes, columns.min(last * lanes)]);
            // SAFETY: by the module's invariant, and the sums hold whole vectors for the most rows and columns.
            unsafe { self.routines.tiles[last - column - 1][end - first - 1](&tile) }
        };
        if streams || segments * steps * panel_bytes <= RESIDENT_BYTES {
            (0..panels.count).for_each(|panel| (0..strips.count).for_each(|strip| run(strip, panel)));
        } else {
            (0..strips.count).for_each(|strip| (0..panels.count).for_each(|panel| run(strip, panel)));
        }
    }

    /// What to ask the cache for during one panel of a strip: its share of the next strip's rows, if they are close
    /// enough together.
    fn next_rows(
        &self,
        left: *const u8,
        [first, end]: [usize; 2],
        (panel, panels): (usize, usize),
        depth: usize,
    ) -> (*const u8, isize) {
        let pitch = self.rows.elements.get(1).map_or(0, |&pitch| pitch.max(0) as usize * self.sums.size);
        let share = (end - first) * pitch / panels;
        if !self.left.is_in_place() || share > depth * 2 * LINE {
            return (left, 0);
        }
        (left.wrapping_add(first * pitch + panel * share), share.div_ceil(depth) as isize)
    }
}

/// Even cuts of a count. None is thin, which could not keep the units busy.
struct Cuts {
    count: usize,
    least: usize,
    longer: usize,
}

impl Cuts {
    fn new(total: usize, most: usize) -> Self {
        let count = total.div_ceil(most);
        Self { count, least: total / count, longer: total % count }
    }

    fn start(&self, cut: usize) -> usize {
        cut * self.least + cut.min(self.longer)
    }

    fn range(&self, cut: usize) -> [usize; 2] {
        [self.start(cut), self.start(cut + 1)]
    }
}
