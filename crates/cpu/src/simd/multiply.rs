//! The register tile of a matrix product: up to six rows by a few vectors of columns.
//!
//! The left operand is read one element at a time through a table of row addresses, so it needs no packing, and a
//! convolution needs no copy of its windows: each tap of the filter is one more *segment* of the table.

use super::{VectorSet, prefetch};

pub const ROWS: usize = 6;

/// What one call multiplies. Strides are in bytes.
#[derive(Clone, Copy)]
pub struct Tile {
    /// For each segment, the address of each row's first element.
    pub left: *const *const u8,
    /// From one segment's addresses to the next's, in entries.
    pub left_segment: usize,
    pub left_step: isize,
    pub segments: usize,
    /// The steps of each segment.
    pub depth: usize,
    /// A row of whole vectors for each step of each segment.
    pub right: *const u8,
    pub right_step: isize,
    /// Whole vectors too.
    pub sums: *mut u8,
    pub sums_row: usize,
    /// Whether to add to the sums that are there.
    pub accumulate: bool,
    /// Cache lines to ask for, one with each step.
    pub ahead: *const u8,
    pub ahead_step: isize,
}

pub type Routine = unsafe fn(&Tile);

/// The routines for one element type.
#[derive(Clone, Copy)]
pub struct Routines {
    /// The columns of one vector.
    pub lanes: usize,
    /// By vectors and then by rows, each less one.
    pub tiles: &'static [[Routine; ROWS]],
}

trait Vector: Copy {
    type Element: Copy + Default;

    unsafe fn splat(value: Self::Element) -> Self;
    unsafe fn multiply_add(self, factor: Self, term: Self) -> Self;
    unsafe fn add(self, other: Self) -> Self;
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the loops must unroll into registers")]
unsafe fn multiply<V: Vector, const R: usize, const N: usize>(tile: &Tile) {
    unsafe {
        let mut sums = [[V::splat(V::Element::default()); N]; R];
        let (mut right, mut ahead) = (tile.right, tile.ahead);
        for segment in 0..tile.segments {
            let rows = tile.left.add(segment * tile.left_segment).cast::<[*const u8; R]>().read();
            let mut reach = 0;
            for _ in 0..tile.depth {
                let columns = right.cast::<[V; N]>().read_unaligned();
                prefetch(ahead);
                for row in 0..R {
                    let factor = V::splat(rows[row].offset(reach).cast::<V::Element>().read());
                    for vector in 0..N {
                        sums[row][vector] = factor.multiply_add(columns[vector], sums[row][vector]);
                    }
                }
                reach += tile.left_step;
                right = right.wrapping_offset(tile.right_step);
                ahead = ahead.wrapping_offset(tile.ahead_step);
            }
        }
        let (first, stride, accumulate) = (tile.sums, tile.sums_row, tile.accumulate);
        for row in 0..R {
            for vector in 0..N {
                let (at, sum) = (first.add(row * stride).cast::<V>().add(vector), sums[row][vector]);
                at.write_unaligned(if accumulate { sum.add(at.read_unaligned()) } else { sum });
            }
        }
    }
}

macro_rules! vector {
    ($V:ty, $Element:ty, $splat:expr, $multiply_add:expr, $add:expr) => {
        #[allow(unused_unsafe)]
        impl Vector for $V {
            type Element = $Element;

            #[inline(always)]
            unsafe fn splat(value: $Element) -> Self {
                unsafe { $splat(value) }
            }

            #[inline(always)]
            unsafe fn multiply_add(self, factor: Self, term: Self) -> Self {
                unsafe { $multiply_add(self, factor, term) }
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                unsafe { $add(self, other) }
            }
        }
    };
}

macro_rules! table {
    ($routine:ident, $V:ty, $($vectors:literal)*) => {
        Routines {
            lanes: size_of::<$V>() / size_of::<<$V as Vector>::Element>(),
            tiles: &[$([
                $routine::<$V, 1, $vectors>, $routine::<$V, 2, $vectors>, $routine::<$V, 3, $vectors>,
                $routine::<$V, 4, $vectors>, $routine::<$V, 5, $vectors>, $routine::<$V, 6, $vectors>,
            ]),*],
        }
    };
}

unsafe fn baseline<V: Vector, const R: usize, const N: usize>(tile: &Tile) {
    unsafe { multiply::<V, R, N>(tile) }
}

/// For elements of four or eight bytes.
#[cfg(target_arch = "x86_64")]
pub fn routines(set: VectorSet, bytes: usize) -> Routines {
    match (set, bytes) {
        (VectorSet::Avx512, 4) => table!(avx512, __m512, 1 2 3 4),
        (VectorSet::Avx512, _) => table!(avx512, __m512d, 1 2 3 4),
        (VectorSet::Avx2, 4) => table!(avx2, __m256, 1 2),
        (VectorSet::Avx2, _) => table!(avx2, __m256d, 1 2),
        (VectorSet::Baseline, 4) => table!(baseline, __m128, 1 2),
        (VectorSet::Baseline, _) => table!(baseline, __m128d, 1 2),
    }
}

#[cfg(target_arch = "x86_64")]
use x86::*;

#[cfg(target_arch = "x86_64")]
mod x86 {
    pub use std::arch::x86_64::*;

    use super::{Tile, Vector, multiply};

    vector!(__m512, f32, _mm512_set1_ps, _mm512_fmadd_ps, _mm512_add_ps);
    vector!(__m512d, f64, _mm512_set1_pd, _mm512_fmadd_pd, _mm512_add_pd);
    vector!(__m256, f32, _mm256_set1_ps, _mm256_fmadd_ps, _mm256_add_ps);
    vector!(__m256d, f64, _mm256_set1_pd, _mm256_fmadd_pd, _mm256_add_pd);
    vector!(__m128, f32, _mm_set1_ps, |a, b, c| _mm_add_ps(_mm_mul_ps(a, b), c), _mm_add_ps);
    vector!(__m128d, f64, _mm_set1_pd, |a, b, c| _mm_add_pd(_mm_mul_pd(a, b), c), _mm_add_pd);

    #[target_feature(enable = "avx512f")]
    pub(super) unsafe fn avx512<V: Vector, const R: usize, const N: usize>(tile: &Tile) {
        unsafe { multiply::<V, R, N>(tile) }
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) unsafe fn avx2<V: Vector, const R: usize, const N: usize>(tile: &Tile) {
        unsafe { multiply::<V, R, N>(tile) }
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    use super::Vector;

    vector!(float32x4_t, f32, vdupq_n_f32, |a, b, c| vfmaq_f32(c, a, b), vaddq_f32);
    vector!(float64x2_t, f64, vdupq_n_f64, |a, b, c| vfmaq_f64(c, a, b), vaddq_f64);
}

#[cfg(target_arch = "aarch64")]
pub fn routines(_: VectorSet, bytes: usize) -> Routines {
    use std::arch::aarch64::{float32x4_t, float64x2_t};
    if bytes == 4 { table!(baseline, float32x4_t, 1 2 3 4) } else { table!(baseline, float64x2_t, 1 2 3 4) }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub fn routines(_: VectorSet, bytes: usize) -> Routines {
    vector!(f32, f32, |a| a, |a, b, c| a * b + c, |a, b| a + b);
    vector!(f64, f64, |a| a, |a, b, c| a * b + c, |a, b| a + b);
    if bytes == 4 { table!(baseline, f32, 1 2 3 4) } else { table!(baseline, f64, 1 2 3 4) }
}
