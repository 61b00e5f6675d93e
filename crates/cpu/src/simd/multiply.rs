//! The register tile of a matrix product: up to eight rows by a few vectors of columns.
//!
//! The left operand is read one element at a time at given offsets, so it needs no packing, and a convolution needs no
//! copy of its windows: each tap of the filter is one more *segment* of the depth.

use gantry_plan::kernel::Type;

use super::{VectorSet, prefetch};

/// What one call multiplies. Offsets are in elements, and steps in bytes.
#[derive(Clone, Copy)]
pub struct Tile {
    pub left: *const u8,
    pub rows: *const isize,
    /// Where each segment starts in the left operand and in the right one.
    pub segments: [*const isize; 2],
    pub segment_count: usize,
    /// Of each segment.
    pub steps: usize,
    pub left_step: isize,
    /// Each step has a row of whole vectors.
    pub right: *const u8,
    pub right_step: isize,
    /// Null, or sums to add to.
    pub previous: *const u8,
    /// Whole vectors too.
    pub sums: *mut u8,
    pub sums_row: usize,
    /// Each step asks the cache for as many lines as it reads of the right operand.
    pub ahead: *const u8,
    pub ahead_step: isize,
    /// From one of them to the next.
    pub ahead_gap: usize,
}

pub type Routine = unsafe fn(&Tile);

/// The routines for one element type.
#[derive(Clone, Copy)]
pub struct Routines {
    /// The columns of one vector.
    pub lanes: usize,
    /// By vectors and then by rows, each less one.
    pub tiles: &'static [&'static [Routine]],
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
        let (mut rows, mut ahead, size) = ([tile.left; R], tile.ahead, size_of::<V::Element>() as isize);
        for row in 0..R {
            rows[row] = tile.left.wrapping_offset(tile.rows.add(row).read() * size);
        }
        for segment in 0..tile.segment_count {
            let mut reach = tile.segments[0].add(segment).read() * size;
            let mut right = tile.right.wrapping_offset(tile.segments[1].add(segment).read() * size);
            for _ in 0..tile.steps {
                let columns = right.cast::<[V; N]>().read_unaligned();
                // A tile of one vector has no loads to spare.
                for line in 0..if N > 1 { size_of::<[V; N]>().div_ceil(64) } else { 0 } {
                    prefetch(ahead.wrapping_add(line * tile.ahead_gap));
                }
                for row in 0..R {
                    let factor = V::splat(rows[row].wrapping_offset(reach).cast::<V::Element>().read());
                    for vector in 0..N {
                        sums[row][vector] = factor.multiply_add(columns[vector], sums[row][vector]);
                    }
                }
                reach += tile.left_step;
                right = right.wrapping_offset(tile.right_step);
                ahead = ahead.wrapping_offset(tile.ahead_step);
            }
        }
        let Tile { previous, sums: first, sums_row, .. } = *tile;
        if !previous.is_null() {
            for row in 0..R {
                for vector in 0..N {
                    let before = previous.add(row * sums_row).cast::<V>().add(vector).read_unaligned();
                    sums[row][vector] = sums[row][vector].add(before);
                }
            }
        }
        for row in 0..R {
            for vector in 0..N {
                first.add(row * sums_row).cast::<V>().add(vector).write_unaligned(sums[row][vector]);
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

/// As many rows for each count of vectors as a processor with so many registers has room for.
macro_rules! table {
    ($routine:ident, $V:ty, 16) => {
        table!($routine, $V, 1: [1 2 3 4 5 6 7 8], 2: [1 2 3 4 5 6])
    };
    ($routine:ident, $V:ty, 32) => {
        table!($routine, $V, 1: [1 2 3 4 5 6 7 8], 2: [1 2 3 4 5 6 7 8], 3: [1 2 3 4 5 6 7 8], 4: [1 2 3 4 5 6])
    };
    ($routine:ident, $V:ty, $($vectors:literal: [$($rows:literal)*]),*) => {
        Routines {
            lanes: size_of::<$V>() / size_of::<<$V as Vector>::Element>(),
            tiles: &[$(&[$($routine::<$V, $rows, $vectors>),*]),*],
        }
    };
}

vector!(i32, i32, |a| a, |a: i32, b, c| a.wrapping_mul(b).wrapping_add(c), i32::wrapping_add);

unsafe fn baseline<V: Vector, const R: usize, const N: usize>(tile: &Tile) {
    unsafe { multiply::<V, R, N>(tile) }
}

/// For floats, and integers of four bytes.
#[cfg(target_arch = "x86_64")]
pub fn routines(set: VectorSet, ty: Type) -> Routines {
    match (set, ty) {
        (VectorSet::Avx512, Type::F32) => table!(avx512, __m512, 32),
        (VectorSet::Avx512, Type::F64) => table!(avx512, __m512d, 32),
        (VectorSet::Avx512, _) => table!(avx512, __m512i, 16),
        (VectorSet::Avx2, Type::F32) => table!(avx2, __m256, 16),
        (VectorSet::Avx2, Type::F64) => table!(avx2, __m256d, 16),
        (VectorSet::Avx2, _) => table!(avx2, __m256i, 16),
        (VectorSet::Baseline, Type::F32) => table!(baseline, __m128, 16),
        (VectorSet::Baseline, Type::F64) => table!(baseline, __m128d, 16),
        (VectorSet::Baseline, _) => table!(baseline, i32, 16),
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
    vector!(__m512i, i32, _mm512_set1_epi32, |a, b, c| _mm512_add_epi32(_mm512_mullo_epi32(a, b), c), _mm512_add_epi32);
    vector!(__m256i, i32, _mm256_set1_epi32, |a, b, c| _mm256_add_epi32(_mm256_mullo_epi32(a, b), c), _mm256_add_epi32);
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
    vector!(int32x4_t, i32, vdupq_n_s32, |a, b, c| vmlaq_s32(c, a, b), vaddq_s32);
}

#[cfg(target_arch = "aarch64")]
pub fn routines(_: VectorSet, ty: Type) -> Routines {
    use std::arch::aarch64::{float32x4_t, float64x2_t, int32x4_t};
    match ty {
        Type::F32 => table!(baseline, float32x4_t, 32),
        Type::F64 => table!(baseline, float64x2_t, 32),
        _ => table!(baseline, int32x4_t, 32),
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub fn routines(_: VectorSet, ty: Type) -> Routines {
    vector!(f32, f32, |a| a, |a, b, c| a * b + c, |a, b| a + b);
    vector!(f64, f64, |a| a, |a, b, c| a * b + c, |a, b| a + b);
    match ty {
        Type::F32 => table!(baseline, f32, 16),
        Type::F64 => table!(baseline, f64, 16),
        _ => table!(baseline, i32, 16),
    }
}
