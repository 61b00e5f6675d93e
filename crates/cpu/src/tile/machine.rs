//! Running a nest: its loops, and one operation after another on the current tile.
//!
//! Invariants, which `assemble` establishes from a validated kernel: an operation's operands have been set, for a tile
//! at least as large as the current one, and have the element sizes that its routine takes; and a register holds the
//! largest tile. Views of arrays are made only here, after checking the whole tile against the array.
#![allow(unsafe_code)]

use super::Frame;
use super::graph::{Affine, Source};
use super::tiling::{Side, Tile};
use crate::native;
use crate::simd::moves::{self, Array, Window};
use crate::simd::{CHUNK, View, fold, lanewise};

/// A position in the frame's views.
type Slot = usize;
/// Rows and lanes.
type Counts = (usize, usize);

pub struct Nest {
    /// What one run costs, roughly.
    pub cycles: f64,
    /// From the outermost to the innermost.
    pub(super) ops: Vec<Op>,
    /// They run whenever the loops from `parallel` on have ended.
    pub(super) finishes: Vec<Op>,
    /// Each with the longest range that it may be given.
    pub(super) axes: Vec<(usize, i64)>,
    /// Over the axes that take more than one tile.
    pub(super) loops: Vec<Loop>,
    pub(super) parallel: usize,
    pub(super) tile: Tile,
    pub(super) views: usize,
    pub(super) register_bytes: usize,
}

pub(super) struct Loop {
    pub axis: usize,
    pub step: i64,
    /// The first operation inside it.
    pub first: usize,
}

/// A combiner or comparator.
pub struct Combiner {
    pub(super) ops: Vec<Op>,
    /// With their element sizes.
    pub(super) parameters: Vec<(Slot, usize)>,
    pub(super) results: Vec<(Slot, usize, moves::Routine)>,
    pub(super) lanes: usize,
    pub(super) views: usize,
    pub(super) register_bytes: usize,
}

pub(super) enum Op {
    Constant {
        slot: Slot,
        lanes: Box<Replicated>,
    },
    Ramp {
        out: Register,
        affine: Affine,
        strides: [i32; 2],
        fill: lanewise::Ramp,
    },
    /// Leaves the tile where it lies, if it can.
    Load {
        out: Register,
        from: Address,
        /// What its readers take of a row, however short. `None` if it cannot stay.
        least_lanes: Option<usize>,
        direct: Option<Box<Direct>>,
        fetch: moves::Routine,
    },
    Apply {
        out: Register,
        operands: [Slot; 3],
        direct: Option<Box<Direct>>,
        routine: lanewise::Routine,
    },
    Native(Box<Native>),
    Store {
        value: Slot,
        to: Address,
        by_row: bool,
        by_lane: bool,
        put: moves::Routine,
    },
    /// Fills accumulators: one for each lane, or so many for each row.
    Begin {
        out: Register,
        identity: Slot,
        width: Option<usize>,
        copy: lanewise::Routine,
    },
    Fold {
        sums: Slot,
        inputs: [Slot; 2],
        routine: fold::Routine,
    },
    Finish {
        sums: Slot,
        width: usize,
        routine: fold::Finish,
    },
    /// Folds into a whole tile of accumulators.
    Combine {
        sums: Vec<Slot>,
        inputs: Vec<Slot>,
        combiner: Box<Combiner>,
    },
    /// Folds such a tile's rows, or lanes, or both, by halves.
    Collapse {
        sums: Vec<Slot>,
        sides: (bool, bool),
        width: Option<usize>,
        combiner: Box<Combiner>,
    },
}

/// A call of generated code.
pub(super) struct Native {
    pub routine: native::Routine,
    /// The same, but storing past the cache.
    pub streaming: Option<native::Routine>,
    pub outputs: Vec<(Register, Option<Box<Direct>>)>,
    pub by_row: bool,
    /// `None` for those of the tile.
    pub lanes: Option<usize>,
}

impl Native {
    #[inline(always)]
    unsafe fn run(&self, frame: &mut Frame<'_>, (rows, lanes): Counts) {
        let (counts, mut misalignment) = ((if self.by_row { rows } else { 1 }, self.lanes.unwrap_or(lanes)), 0);
        for (out, direct) in &self.outputs {
            let is_direct = unsafe { out.open(direct, frame, counts) };
            let view = &frame.views[out.slot];
            misalignment |= view.at.addr() | view.row as usize | usize::from(!is_direct);
        }
        let streaming = self.streaming.filter(|_| misalignment.is_multiple_of(64) && !frame.binding.in_place);
        frame.has_streamed |= streaming.is_some();
        unsafe { frame.code.call(streaming.unwrap_or(self.routine), frame.views, counts, frame.spills) }
    }
}

#[repr(align(64))]
pub(super) struct Replicated([u64; CHUNK]);

impl Replicated {
    pub fn new(size: usize, bits: u64) -> Self {
        Self([if size == 8 { bits } else { u64::from(bits as u32) * 0x1_0000_0001 }; CHUNK])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Register {
    pub slot: Slot,
    pub offset: usize,
    /// As in a [`View`].
    pub row: isize,
    pub lane: usize,
}

impl Register {
    #[inline(always)]
    fn counts(&self, (rows, lanes): Counts) -> Counts {
        (if self.row == 0 { 1 } else { rows }, if self.lane == 0 { 1 } else { lanes })
    }

    /// Points the slot at the place where its value will be stored, and says so, or else at the register.
    #[inline(always)]
    unsafe fn open(&self, direct: &Option<Box<Direct>>, frame: &mut Frame<'_>, counts: Counts) -> bool {
        if let Some(direct) = direct
            && let Some(at) = unsafe { direct.start(frame, counts) }
        {
            frame.point(self.slot, at, direct.to.row_bytes(), self.lane);
            return true;
        }
        frame.point(self.slot, frame.registers.start.wrapping_add(self.offset), self.row, self.lane);
        false
    }
}

pub(super) struct Address {
    pub source: Source,
    pub size: usize,
    pub affine: Affine,
    /// The strides of the tile's sides.
    pub row: i64,
    pub lane: i64,
    /// An `I32` to add: one for the whole tile, or one for each row or point.
    pub shift: Option<Slot>,
    pub offsets: Option<Slot>,
}

impl Address {
    /// The current tile's window, without its offsets.
    #[inline(always)]
    unsafe fn window(&self, frame: &Frame<'_>, (rows, lanes): Counts, writing: bool) -> Window {
        let (mut first, is_relative) = (self.affine.offset, matches!(self.source, Source::Scratch(_)));
        for &(axis, stride) in &self.affine.strides {
            let origin = if is_relative { frame.region[axis].start } else { 0 };
            first = first.wrapping_add(stride.wrapping_mul(frame.position[axis] - origin));
        }
        if let Some(shift) = self.shift {
            first = first.wrapping_add(unsafe { frame.views[shift].read::<i32>(0) }.into());
        }
        Window {
            array: frame.array(&self.source, self.size, writing),
            first,
            row: self.row,
            lane: self.lane,
            rows,
            lanes,
        }
    }

    #[inline(always)]
    fn row_bytes(&self) -> isize {
        self.row as isize * self.size as isize
    }
}

/// Where a value is stored, so that it can be computed there.
pub(super) struct Direct {
    pub to: Address,
    /// Whether nothing is read after it.
    pub is_last: bool,
    /// Whether the nest loads from the same array.
    pub is_loaded: bool,
    /// Generated code takes each lane once, where a precompiled routine may take some of the last chunk twice.
    pub is_native: bool,
    pub least_lanes: usize,
}

impl Direct {
    #[inline(always)]
    unsafe fn start(&self, frame: &Frame<'_>, counts: Counts) -> Option<*mut u8> {
        let overwrites = self.is_loaded || (frame.binding.in_place && matches!(self.to.source, Source::Argument(_)));
        let can_overwrite = self.is_last && (self.is_native || counts.1.is_multiple_of(CHUNK));
        if counts.1 < self.least_lanes || (overwrites && !can_overwrite) {
            return None;
        }
        unsafe { self.to.window(frame, counts, true) }.inside(self.to.size)
    }
}

impl Nest {
    /// Runs over the frame's region.
    pub fn run(&self, frame: &mut Frame<'_>) {
        assert!(self.views <= frame.views.len() && self.register_bytes <= frame.registers.count);
        for &(axis, most) in &self.axes {
            let range = &frame.region[axis];
            assert!((1..=most).contains(&(range.end - range.start)));
            frame.position[axis] = range.start;
        }
        let counts = |frame: &Frame<'_>| {
            let left = |axis: usize| (frame.region[axis].end - frame.position[axis]) as usize;
            let count = |side: Side| side.axis.map_or(1, |axis| side.size.min(left(axis)));
            (count(self.tile.rows), count(self.tile.lanes))
        };
        let mut first = 0;
        loop {
            // SAFETY: here and below, by the module's invariants and the assertions above.
            unsafe { execute(&self.ops[first..], counts(frame), frame) };
            let mut depth = self.loops.len();
            first = loop {
                if depth == self.parallel && !self.finishes.is_empty() {
                    unsafe { execute(&self.finishes, counts(frame), frame) };
                }
                let Some(Loop { axis, step, first, .. }) = self.loops[..depth].last() else { return };
                frame.position[*axis] += step;
                if frame.position[*axis] < frame.region[*axis].end {
                    break *first;
                }
                frame.position[*axis] = frame.region[*axis].start;
                depth -= 1;
            };
        }
    }
}

unsafe fn execute(ops: &[Op], counts: Counts, frame: &mut Frame<'_>) {
    for op in ops {
        unsafe {
            match op {
                Op::Native(native) => native.run(frame, counts),
                Op::Apply { out, operands: [a, b, c], direct, routine } => {
                    let (rows, lanes) = out.counts(counts);
                    out.open(direct, frame, (rows, lanes));
                    routine(&frame.views[out.slot], &frame.views[*a], &frame.views[*b], &frame.views[*c], rows, lanes);
                }
                Op::Load { out, from, least_lanes, direct, fetch } => {
                    let counts = out.counts(counts);
                    let window = from.window(frame, counts, false);
                    match least_lanes
                        .and_then(|least| Window { lanes: counts.1.max(least), ..window }.inside(from.size))
                    {
                        Some(at) => frame.point(out.slot, at, from.row_bytes(), out.lane),
                        None => {
                            out.open(direct, frame, counts);
                            fetch(&frame.views[out.slot], &window, from.offsets.map(|offsets| &frame.views[offsets]));
                        }
                    }
                }
                Op::Store { value, to, by_row, by_lane, put } => {
                    let counts = (if *by_row { counts.0 } else { 1 }, if *by_lane { counts.1 } else { 1 });
                    let (value, window) = (&frame.views[*value], to.window(frame, counts, true));
                    let is_alike = to.offsets.is_none()
                        && (value.row, value.lane) == (to.row_bytes(), (to.lane as usize).wrapping_mul(to.size));
                    if !is_alike || window.inside(to.size) != Some(value.at) {
                        put(value, &window, to.offsets.map(|offsets| &frame.views[offsets]));
                    }
                }
                Op::Constant { slot, lanes } => frame.point(*slot, lanes.0.as_ptr().cast_mut().cast(), 0, 0),
                Op::Ramp { out, affine, strides: [row, lane], fill } => {
                    let terms = affine.strides.iter().map(|&(axis, stride)| stride.wrapping_mul(frame.position[axis]));
                    let (first, (rows, lanes)) = (terms.fold(affine.offset, i64::wrapping_add), out.counts(counts));
                    out.open(&None, frame, counts);
                    fill(&frame.views[out.slot], first as i32, *row, *lane, rows, lanes);
                }
                Op::Fold { sums, inputs: [a, b], routine } => {
                    routine(&frame.views[*sums], &frame.views[*a], &frame.views[*b], counts.0, counts.1);
                }
                Op::Begin { out, identity, width, copy } => {
                    out.open(&None, frame, counts);
                    let ((rows, lanes), identity) = (out.counts(counts), &frame.views[*identity]);
                    copy(&frame.views[out.slot], identity, identity, identity, rows, width.unwrap_or(lanes));
                }
                Op::Finish { sums, width, routine } => {
                    let sums = &mut frame.views[*sums];
                    routine(sums, if sums.row == 0 { 1 } else { counts.0 }, *width);
                    sums.lane = 0;
                }
                Op::Combine { sums, inputs, combiner } => combiner.fold(frame, sums, inputs, (0, 0), counts),
                Op::Collapse { sums, sides, width, combiner } => {
                    let rows = if frame.views[sums[0]].row == 0 { 1 } else { counts.0 };
                    combiner.collapse(frame, sums, *sides, (rows, width.unwrap_or(counts.1)));
                }
            }
        }
    }
}

impl Combiner {
    /// Calls the function on `lanes` adjacent elements from each of some offsets of the scratch, and stores its results
    /// at others.
    pub fn call(
        &self,
        frame: &mut Frame<'_>,
        parameter: impl Fn(usize) -> usize,
        result: impl Fn(usize) -> usize,
        lanes: usize,
    ) {
        assert!(self.views <= frame.views.len() && self.register_bytes <= frame.registers.count);
        assert!((1..=self.lanes).contains(&lanes));
        let scratch = frame.scratch;
        let view = |offset: usize, size: usize| {
            assert!(offset <= scratch.count && lanes * size <= scratch.count - offset && offset.is_multiple_of(size));
            View { at: scratch.start.wrapping_add(offset), row: 0, lane: size }
        };
        for (position, &(slot, size)) in self.parameters.iter().enumerate() {
            frame.views[slot] = view(parameter(position), size);
        }
        // SAFETY: the views are inside the scratch, which has slack for the rest of a chunk.
        unsafe { self.run(frame, |_, position| view(result(position), self.results[position].1), (1, lanes)) }
    }

    /// Stores exactly `counts`, so that an accumulator never takes in a lane twice.
    unsafe fn run(&self, frame: &mut Frame<'_>, target: impl Fn(&Frame<'_>, usize) -> View, (rows, lanes): Counts) {
        unsafe { execute(&self.ops, (rows, lanes), frame) };
        for (position, &(slot, size, put)) in self.results.iter().enumerate() {
            let target = target(frame, position);
            let row = target.row as usize >> size.trailing_zeros();
            let array = Array { start: target.at, elements: (rows - 1) * row + lanes };
            unsafe {
                put(&frame.views[slot], &Window { array, first: 0, row: row as i64, lane: 1, rows, lanes }, None)
            };
        }
    }

    /// Folds `inputs`, from a row and lane on, into `sums`.
    unsafe fn fold(&self, frame: &mut Frame<'_>, sums: &[Slot], inputs: &[Slot], (row, lane): Counts, counts: Counts) {
        let (left, right) = self.parameters.split_at(sums.len());
        for ((&sum, &input), (left, right)) in sums.iter().zip(inputs).zip(left.iter().zip(right)) {
            (frame.views[left.0], frame.views[right.0]) = (frame.views[sum], frame.views[input].from(row, lane));
        }
        unsafe { self.run(frame, |frame, position| frame.views[sums[position]], counts) }
    }

    unsafe fn collapse(
        &self,
        frame: &mut Frame<'_>,
        sums: &[Slot],
        sides: (bool, bool),
        (mut rows, mut lanes): Counts,
    ) {
        while sides.0 && rows > 1 {
            unsafe { self.fold(frame, sums, sums, (rows.div_ceil(2), 0), (rows / 2, lanes)) };
            rows = rows.div_ceil(2);
        }
        while sides.1 && lanes > 1 {
            unsafe { self.fold(frame, sums, sums, (0, lanes.div_ceil(2)), (rows, lanes / 2)) };
            lanes = lanes.div_ceil(2);
        }
        for &slot in sums {
            let view = frame.views[slot];
            for first in (0..rows).filter(|_| sides.1).map(|row| view.from(row, 0)) {
                (1..CHUNK).for_each(|lane| unsafe { first.from(0, lane).at.copy_from(first.at, view.lane) });
            }
            frame.views[slot] = View {
                at: view.at,
                row: if sides.0 { 0 } else { view.row },
                lane: if sides.1 { 0 } else { view.lane },
            };
        }
    }
}
