//! A thread's working memory, and the arguments of the kernel that it is running.
//!
//! Invariant: an [`Array`] from a [`Frame`] is valid for as long as the frame is.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice};
use gantry_hlo::{ArrayShape, ElementType, Literal};
use gantry_plan::kernel::Axes;

use super::graph::Source;
use crate::Error;
use crate::memory::{Memory, Place, zeros};
use crate::native::{Library, Mapping};
use crate::simd::moves::Array;
use crate::simd::{CHUNK, View, finish_streaming, prefetch};

/// A chunk that starts inside the registers or the scratch may end this far past them.
const SLACK: usize = CHUNK * 8;
const LINE: usize = 64;

/// A range of each axis.
pub type Region = [Range<i64>; Axes::MOST];

/// The buffers that a step gives its kernel.
pub struct Binding {
    pub places: Vec<Place>,
    /// Whether the kernel may load bytes that it also stores to.
    pub in_place: bool,
}

/// What a thread must have to run any of a plan's kernels.
#[derive(Default)]
pub struct Needs {
    pub library: Library,
    pub(super) views: usize,
    pub(super) register_bytes: usize,
    scratch_bytes: usize,
    /// The scratch that the piece being compiled has taken.
    taken: usize,
}

impl Needs {
    /// Pieces never run together on one thread, so each starts again at the beginning of the scratch.
    pub fn start_piece(&mut self) {
        self.taken = 0;
    }

    /// Takes scratch for `elements` elements of `size` bytes, which a block's points index by `strides`.
    pub fn space(&mut self, size: usize, elements: usize, strides: Vec<(usize, i64)>) -> Space {
        let start = self.taken;
        let end = start.saturating_add(size.saturating_mul(elements));
        self.taken = end.checked_next_multiple_of(LINE).unwrap_or(usize::MAX);
        self.scratch_bytes = self.scratch_bytes.max(self.taken);
        Space { bytes: start..end, size, strides }
    }
}

/// An array in a thread's scratch. It is indexed from the start of the region that a nest runs over.
#[derive(Clone, Debug)]
pub struct Space {
    pub bytes: Range<usize>,
    /// Of an element.
    pub size: usize,
    /// By axis.
    pub strides: Vec<(usize, i64)>,
}

impl Space {
    /// Where an element starts in the scratch.
    pub fn offset(&self, element: usize) -> usize {
        self.bytes.start + element * self.size
    }

    pub fn of<'a, T: Pod>(&self, scratch: &'a mut [u8]) -> &'a mut [T] {
        bytemuck::cast_slice_mut(&mut scratch[self.bytes.clone()])
    }
}

/// What [`Frame::scatter`] applies.
pub struct Scattered<'a> {
    pub argument: u32,
    pub indices: &'a Space,
    pub updates: &'a Space,
    pub count: usize,
    pub width: usize,
    /// From one row of updates to the next.
    pub pitch: usize,
    pub shift: i64,
}

pub struct Worker {
    code: Arc<Mapping>,
    spills: Owned,
    registers: Owned,
    scratch: Owned,
    views: Vec<View>,
    region: Region,
    position: [i64; Axes::MOST],
}

impl Worker {
    /// `code` is the mapping of the needs' library.
    pub fn new(needs: &Needs, code: Arc<Mapping>) -> Result<Self, Error> {
        Ok(Self {
            code,
            spills: Owned::new(needs.library.spill_bytes)?,
            registers: Owned::new(needs.register_bytes)?,
            scratch: Owned::new(needs.scratch_bytes)?,
            views: vec![View::NOWHERE; needs.views],
            region: [const { 0..0 }; Axes::MOST],
            position: [0; Axes::MOST],
        })
    }

    pub fn frame<'a>(&'a mut self, memory: &'a Memory<'a>, binding: &'a Binding) -> Frame<'a> {
        let Self { code, spills, registers, scratch, views, region, position } = self;
        Frame {
            code,
            has_streamed: false,
            spills: spills.bytes.start,
            region,
            position,
            views,
            registers: registers.bytes,
            scratch: scratch.bytes,
            memory,
            binding,
        }
    }
}

/// Bytes that views point into, and that are therefore not held by a reference.
#[derive(Clone, Copy)]
pub(super) struct Bytes {
    pub start: *mut u8,
    /// Without the slack.
    pub count: usize,
}

struct Owned {
    bytes: Bytes,
    _owner: Literal,
}

// SAFETY: the address is that of memory which moves with it.
unsafe impl Send for Owned {}

impl Owned {
    fn new(count: usize) -> Result<Self, Error> {
        // Arrays this long start on a cache line.
        let mut owner = zeros(&ArrayShape::new(ElementType::U8, [count.saturating_add(SLACK).max(1024) as u64]))?;
        Ok(Self { bytes: Bytes { start: owner.bytes_mut().as_mut_ptr(), count }, _owner: owner })
    }
}

pub struct Frame<'a> {
    /// What the next nest is to run over.
    pub region: &'a mut Region,
    pub(super) position: &'a mut [i64; Axes::MOST],
    pub(super) views: &'a mut [View],
    pub(super) code: &'a Mapping,
    pub(super) has_streamed: bool,
    pub(super) spills: *mut u8,
    pub(super) registers: Bytes,
    pub(super) scratch: Bytes,
    memory: &'a Memory<'a>,
    pub(super) binding: &'a Binding,
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        if self.has_streamed {
            finish_streaming();
        }
    }
}

impl Frame<'_> {
    pub fn scratch(&mut self) -> &mut [u8] {
        // SAFETY: the frame borrows these bytes exclusively, and no view is used while this borrow lasts.
        unsafe { std::slice::from_raw_parts_mut(self.scratch.start, self.scratch.count) }
    }

    /// The number of points that the region has along `axes`.
    pub fn points(&self, Axes(mut axes): Axes) -> usize {
        let mut points = 1;
        while let Some(range) = self.region.get(axes.trailing_zeros() as usize) {
            (points, axes) = (points * (range.end - range.start) as usize, axes & (axes - 1));
        }
        points
    }

    /// The sum of the strides times where the region starts.
    pub fn start(&self, strides: &[(usize, i64)]) -> i64 {
        strides.iter().fold(0, |sum, &(axis, stride)| sum.wrapping_add(stride.wrapping_mul(self.region[axis].start)))
    }

    /// Sets a view. It is never copied whole: reading wide what was just written narrow would stall the processor.
    #[inline(always)]
    pub(super) fn point(&mut self, slot: usize, at: *mut u8, row: isize, lane: usize) {
        let view = &mut self.views[slot];
        (view.at, view.row, view.lane) = (at, row, lane);
    }

    /// An argument as elements of `size` bytes, for reading.
    pub fn argument(&self, argument: u32, size: usize) -> Array {
        self.array(&Source::Argument(argument), size, false)
    }

    pub fn space(&self, space: &Space) -> Array {
        self.array(&Source::Scratch(space.bytes.clone()), space.size, true)
    }

    /// Combines each of `count` rows of `width` updates into the adjacent elements of `argument` that start at its index
    /// plus `shift`, in order, if there are such elements.
    #[inline(always)]
    pub fn scatter<T: Pod>(&mut self, rows: &Scattered<'_>, combine: impl Fn(T, T) -> T) {
        const AHEAD: usize = 8;
        let &Scattered { argument, indices, updates, count, width, pitch, shift } = rows;
        let target = self.array(&Source::Argument(argument), size_of::<T>(), true);
        let (starts, scratch) = ((target.elements + 1).saturating_sub(width) as u64, &*self.scratch());
        let (indices, updates): (&[i32], &[T]) =
            (cast_slice(&scratch[indices.bytes.clone()]), cast_slice(&scratch[updates.bytes.clone()]));
        if pitch == 1 {
            for (&index, &update) in indices[..count].iter().zip(updates) {
                let index = (i64::from(index) + shift) as u64;
                if index < starts {
                    // SAFETY: as below.
                    let one = unsafe { &mut *target.start.cast::<T>().add(index as usize) };
                    *one = combine(*one, update);
                }
            }
            return;
        }
        for (at, (&index, updates)) in indices[..count].iter().zip(updates.chunks_exact(pitch)).enumerate() {
            if let Some(&later) = indices.get(at + AHEAD) {
                let row = target.start.cast::<T>().wrapping_offset((i64::from(later) + shift) as isize);
                (0..width.min(4 * CHUNK)).step_by(CHUNK).for_each(|lane| prefetch(row.wrapping_add(lane)));
            }
            let index = (i64::from(index) + shift) as u64;
            if index < starts {
                // SAFETY: the elements are inside an array that may be written, and the plan checker has seen it aligned.
                let row =
                    unsafe { std::slice::from_raw_parts_mut(target.start.cast::<T>().add(index as usize), width) };
                let ((chunks, rest), updates) = (row.as_chunks_mut::<CHUNK>(), updates[..width].as_chunks::<CHUNK>());
                for (old, updates) in chunks.iter_mut().zip(updates.0) {
                    *old = std::array::from_fn(|lane| combine(old[lane], updates[lane]));
                }
                rest.iter_mut().zip(updates.1).for_each(|(old, &update)| *old = combine(*old, update));
            }
        }
    }

    #[inline(always)]
    pub(super) fn array(&self, source: &Source, size: usize, writing: bool) -> Array {
        let (start, bytes) = match source {
            Source::Argument(argument) => {
                let span = self.memory.span(self.binding.places[*argument as usize]);
                (span.start(), span.bytes(writing))
            }
            Source::Scratch(bytes) => {
                assert!(bytes.end <= self.scratch.count);
                (self.scratch.start.wrapping_add(bytes.start), bytes.len())
            }
        };
        Array { start, elements: bytes >> size.trailing_zeros() }
    }
}
