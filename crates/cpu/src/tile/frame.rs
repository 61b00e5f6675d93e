//! A thread's working memory, and the arguments of the kernel that it is running.
//!
//! Invariant: an [`Array`] from a [`Frame`] is valid for as long as the frame is.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use gantry_hlo::{ArrayShape, ElementType, Literal};
use gantry_plan::kernel::Axes;

use super::graph::Source;
use crate::Error;
use crate::memory::{Memory, Place, zeros};
use crate::native::{Library, Mapping};
use crate::simd::moves::Array;
use crate::simd::{CHUNK, View};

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

pub struct Worker {
    code: Arc<Mapping>,
    spills: Literal,
    registers: Literal,
    scratch: Literal,
    views: Vec<View>,
    region: Region,
    position: [i64; Axes::MOST],
}

impl Worker {
    /// `code` is the mapping of the needs' library.
    pub fn new(needs: &Needs, code: Arc<Mapping>) -> Result<Self, Error> {
        // Arrays this long start on a cache line.
        let padded = |bytes: usize| ArrayShape::new(ElementType::U8, [bytes.saturating_add(SLACK).max(1024) as u64]);
        Ok(Self {
            code,
            spills: zeros(&padded(needs.library.spill_bytes))?,
            registers: zeros(&padded(needs.register_bytes))?,
            scratch: zeros(&padded(needs.scratch_bytes))?,
            views: vec![View::NOWHERE; needs.views],
            region: [const { 0..0 }; Axes::MOST],
            position: [0; Axes::MOST],
        })
    }

    pub fn frame<'a>(&'a mut self, memory: &'a Memory<'a>, binding: &'a Binding) -> Frame<'a> {
        let Self { code, spills, registers, scratch, views, region, position } = self;
        Frame {
            code,
            spills: spills.bytes_mut().as_mut_ptr(),
            region,
            position,
            views,
            registers: registers.bytes_mut().into(),
            scratch: scratch.bytes_mut().into(),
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

impl From<&mut [u8]> for Bytes {
    fn from(bytes: &mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), count: bytes.len() - SLACK }
    }
}

pub struct Frame<'a> {
    /// What the next nest is to run over.
    pub region: &'a mut Region,
    pub(super) position: &'a mut [i64; Axes::MOST],
    pub(super) views: &'a mut [View],
    pub(super) code: &'a Mapping,
    pub(super) spills: *mut u8,
    pub(super) registers: Bytes,
    pub(super) scratch: Bytes,
    memory: &'a Memory<'a>,
    pub(super) binding: &'a Binding,
}

impl Frame<'_> {
    pub fn scratch(&mut self) -> &mut [u8] {
        // SAFETY: the frame borrows these bytes exclusively, and no view is used while this borrow lasts.
        unsafe { std::slice::from_raw_parts_mut(self.scratch.start, self.scratch.count) }
    }

    /// The number of points that the region has along `axes`.
    pub fn points(&self, axes: Axes) -> usize {
        axes.iter().map(|axis| (self.region[axis].end - self.region[axis].start) as usize).product()
    }

    /// An argument as elements of `size` bytes, for reading.
    pub fn argument(&self, argument: u32, size: usize) -> Array {
        self.array(&Source::Argument(argument), size, false)
    }

    pub fn space(&self, space: &Space) -> Array {
        self.array(&Source::Scratch(space.bytes.clone()), space.size, true)
    }

    /// Combines each update into the element of `argument` that its index names, in order, if there is one.
    pub fn scatter<T: Pod>(
        &mut self,
        argument: u32,
        [indices, updates]: [&Space; 2],
        count: usize,
        combine: impl Fn(T, T) -> T,
    ) {
        let target = self.array(&Source::Argument(argument), size_of::<T>(), true);
        let scratch = &*self.scratch();
        let indices: &[u32] = bytemuck::cast_slice(&scratch[indices.bytes.clone()]);
        for (&index, &update) in indices[..count].iter().zip(bytemuck::cast_slice(&scratch[updates.bytes.clone()])) {
            if (index as usize) < target.elements.min(1 << 31) {
                let at = target.start.cast::<T>().wrapping_add(index as usize);
                // SAFETY: the element is inside an array that may be written.
                unsafe { at.write_unaligned(combine(at.read_unaligned(), update)) }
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
