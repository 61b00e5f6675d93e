//! Generated code, in memory that may be run and can no longer be written.
//!
//! Invariant: a [`Routine`] is only called through the mapping of the [`Library`] that made it, for this processor.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use memmap2::{Mmap, MmapMut};

use super::{Library, Routine};
use crate::Error;
use crate::simd::{CHUNK, View};

#[cfg(target_arch = "x86_64")]
type Entry = unsafe extern "sysv64" fn(*const View, usize, usize, *mut u8, *const u32);
#[cfg(not(target_arch = "x86_64"))]
type Entry = unsafe extern "C" fn(*const View, usize, usize, *mut u8, *const u32);

/// A chunk of lanes that are set, and one of lanes that are clear.
static MASKS: [[u32; CHUNK]; 2] = [[u32::MAX; CHUNK], [0; CHUNK]];

pub struct Mapping(Option<Mmap>);

impl Mapping {
    pub(super) fn is_allowed() -> bool {
        static IS_ALLOWED: OnceLock<bool> = OnceLock::new();
        *IS_ALLOWED.get_or_init(|| map(&[0]).is_ok())
    }

    pub fn new(Library { code, .. }: &Library) -> Result<Self, Error> {
        let mapped = (!code.is_empty()).then(|| map(code)).transpose();
        mapped.map(Self).map_err(|_| Error::OutOfMemory(code.len() as u64))
    }

    /// Each view that it uses must hold `rows` rows of `lanes` lanes, or of one if the program takes it as uniform. Neither count
    /// may be zero, and `spills` must hold the library's spill bytes.
    #[inline(always)]
    pub unsafe fn call(&self, routine: Routine, views: &[View], (rows, lanes): (usize, usize), spills: *mut u8) {
        let Some(code) = &self.0 else { unreachable!("a library with a routine has code") };
        let mask = MASKS.as_flattened()[CHUNK - (lanes & (routine.lanes - 1))..].as_ptr();
        unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(code.as_ptr().add(routine.offset));
            entry(views.as_ptr(), rows, lanes, spills, mask);
        }
    }
}

fn map(code: &[u8]) -> std::io::Result<Mmap> {
    let mut pages = MmapMut::map_anon(code.len())?;
    pages.copy_from_slice(code);
    // Linux, macOS and Windows bring the instruction cache up to date when they make fresh pages executable.
    pages.make_exec()
}
