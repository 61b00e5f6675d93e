//! The allocations of a run, as the threads see them.
//!
//! Invariants: a [`Span`] lies inside an allocation that its [`Memory`] borrows, and is handed out for writing only
//! if that borrow is exclusive. The plan checker guarantees that steps which run together do not write each other's
//! buffers, and that the points of one kernel store to different elements.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use gantry_hlo::{ArrayShape, Literal};

use crate::Error;

/// An array of zeros whose pages are untouched, and huge where the system offers that: quick to fill and to stream.
pub fn zeros(shape: &ArrayShape) -> Result<Literal, Error> {
    let literal = Literal::try_zeros(shape.element, shape.dims.clone()).ok_or(Error::OutOfMemory(shape.bytes()))?;
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes = literal.bytes();
        if let Some(aligned) = bytes.get(bytes.as_ptr().align_offset(HUGE_PAGE)..)
            && aligned.len() >= HUGE_PAGE
        {
            let length = aligned.len() / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: the range is ours, and the advice changes no contents. A refusal only costs speed.
            unsafe { libc::madvise(aligned.as_ptr().cast_mut().cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
    Ok(literal)
}

/// Where a buffer lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub allocation: usize,
    pub offset: usize,
    pub bytes: usize,
}

impl Place {
    pub fn overlaps(self, other: Self) -> bool {
        self.allocation == other.allocation
            && self.offset < other.offset + other.bytes
            && other.offset < self.offset + self.bytes
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    start: *mut u8,
    bytes: usize,
    writable: bool,
}

// SAFETY: a span is only an address; see the module's invariants for its use.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl Span {
    pub fn start(self) -> *mut u8 {
        self.start
    }

    /// The bytes that may be read, or written.
    pub fn bytes(self, writing: bool) -> usize {
        if writing && !self.writable { 0 } else { self.bytes }
    }
}

#[repr(align(128))]
pub(crate) struct Memory<'a> {
    allocations: Vec<Span>,
    borrow: PhantomData<&'a mut [Literal]>,
}

impl<'a> Memory<'a> {
    /// Each allocation with whether the plan writes to it. One that is written and shared is copied first.
    pub fn new(allocations: impl Iterator<Item = (&'a mut Literal, bool)>) -> Self {
        let span = |(literal, writable): (&mut Literal, bool)| Span {
            start: if writable { literal.bytes_mut().as_mut_ptr() } else { literal.bytes().as_ptr().cast_mut() },
            bytes: literal.bytes().len(),
            writable,
        };
        Self { allocations: allocations.map(span).collect(), borrow: PhantomData }
    }

    /// The part of `place` that lies inside its allocation: all of it, in a valid plan.
    pub fn span(&self, place: Place) -> Span {
        let whole = self.allocations[place.allocation];
        let offset = place.offset.min(whole.bytes);
        Span { start: whole.start.wrapping_add(offset), bytes: place.bytes.min(whole.bytes - offset), ..whole }
    }

    pub fn copy(&self, from: Place, to: Place) {
        let (from, to) = (self.span(from), self.span(to));
        // SAFETY: both spans hold that many bytes.
        unsafe { std::ptr::copy(from.start, to.start, from.bytes.min(to.bytes(true))) }
    }

    /// Fills `into` with the first bytes of `place`.
    pub fn read(&self, place: Place, into: &mut [u8]) {
        let from = self.span(place);
        // SAFETY: both hold that many bytes.
        unsafe { std::ptr::copy(from.start, into.as_mut_ptr(), from.bytes.min(into.len())) }
    }
}
