//! Operations on tiles, each compiled once for every set of vector instructions.
//!
//! They work on chunks of [`CHUNK`] lanes, which the compiler spells as one, two or four vectors.
//!
//! Invariant: a routine is only chosen for a [`VectorSet`] that the processor has, and each [`View`] that it is given
//! holds `rows` rows of `lanes` lanes, or of a whole chunk if that is more. Lanes past `lanes` mean nothing.
#![allow(unsafe_code)]

/// A function pointer to `$body`, compiled for the vector set `$set`, or only for the `baseline`. The body may use `FMA`, which says whether a
/// fused multiply-add is one instruction.
macro_rules! compiled_for {
    (baseline, |$($name:ident: $ty:ty),*| $body:expr) => {{
        #[allow(dead_code)]
        unsafe fn baseline($($name: $ty),*) {
            const FMA: bool = cfg!(target_arch = "aarch64");
            unsafe { $body }
        }
        baseline as unsafe fn($($ty),*)
    }};
    ($set:expr, |$($name:ident: $ty:ty),*| $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,fma")]
        #[allow(dead_code)]
        unsafe fn avx512($($name: $ty),*) {
            const FMA: bool = true;
            unsafe { $body }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        #[allow(dead_code)]
        unsafe fn avx2($($name: $ty),*) {
            const FMA: bool = true;
            unsafe { $body }
        }
        match $set {
            #[cfg(target_arch = "x86_64")]
            $crate::VectorSet::Avx512 => avx512 as unsafe fn($($ty),*),
            #[cfg(target_arch = "x86_64")]
            $crate::VectorSet::Avx2 => avx2 as unsafe fn($($ty),*),
            _ => compiled_for!(baseline, |$($name: $ty),*| $body),
        }
    }};
}

/// IEEE 754's maximum and minimum: a NaN wins, and zeros are ordered by sign.
macro_rules! extreme {
    ($F:ty, $a:ident $beats:tt $b:ident, $tie:tt) => {{
        let other = if $a == $b { <$F>::from_bits($a.to_bits() $tie $b.to_bits()) } else { $b };
        if ($a $beats $b) | $a.is_nan() { $a } else { other }
    }};
}

pub(crate) mod fold;
pub(crate) mod lanewise;
pub(crate) mod math;
mod math64;
pub(crate) mod moves;
pub(crate) mod multiply;
pub(crate) mod narrow;
pub(crate) mod softmax;
mod transpose;
mod trigonometry;
pub(crate) mod word;

use std::sync::OnceLock;

pub(crate) const CHUNK: usize = 16;

/// The vector instructions that kernels use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorSet {
    Avx512,
    /// With FMA.
    Avx2,
    /// What every processor of the architecture has: NEON on 64-bit Arm, SSE2 on x86-64.
    Baseline,
}

impl VectorSet {
    /// Widest first.
    pub const ALL: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Baseline];

    /// The widest that this processor has, or the narrower one that `GANTRY_VECTORS` names.
    pub fn widest() -> Self {
        let named = std::env::var("GANTRY_VECTORS").unwrap_or_default();
        let first = Self::ALL.iter().position(|set| set.name() == named).unwrap_or(0);
        Self::ALL[first..].iter().copied().find(|set| set.is_available()).unwrap_or(Self::Baseline)
    }

    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                Self::Avx2.is_available() && has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has!("avx2") && has!("fma"),
            _ => self == Self::Baseline,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Baseline if cfg!(target_arch = "aarch64") => "neon",
            Self::Baseline if cfg!(target_arch = "x86_64") => "sse2",
            Self::Baseline => "portable",
        }
    }

    /// The `f32` lanes of one vector.
    pub fn lanes(self) -> usize {
        match self {
            Self::Avx512 => 16,
            Self::Avx2 => 8,
            Self::Baseline => 4,
        }
    }
}

/// Where a tile's values lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View {
    pub at: *mut u8,
    /// Bytes from one row to the next: 0 if all rows are alike.
    pub row: isize,
    /// Bytes from one lane to the next, or 0 if all lanes are alike. Each row is then one chunk of copies.
    pub lane: usize,
}

// SAFETY: a view is only an address, and is set by the thread that uses it.
unsafe impl Send for View {}

impl View {
    pub const NOWHERE: Self = Self { at: std::ptr::null_mut(), row: 0, lane: 0 };

    /// The view that starts at this row and lane.
    #[inline(always)]
    pub fn from(self, row: usize, lane: usize) -> Self {
        Self { at: self.at.wrapping_offset(self.row * row as isize).wrapping_add(self.lane * lane), ..self }
    }

    #[inline(always)]
    pub unsafe fn read<T: Copy>(self, lane: usize) -> T {
        unsafe { self.at.add(self.lane * lane).cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn write<T: Copy>(self, lane: usize, value: T) {
        unsafe { self.at.add(self.lane * lane).cast::<T>().write_unaligned(value) }
    }
}

/// A chunk, lane by lane. Unlike `array::from_fn` it is sure to be inlined, and so to be vectorised.
#[inline(always)]
fn chunk<T: Copy + Default>(lane: impl Fn(usize) -> T) -> [T; CHUNK] {
    let mut chunk = [T::default(); CHUNK];
    let mut at = 0;
    while at < CHUNK {
        chunk[at] = lane(at);
        at += 1;
    }
    chunk
}

/// Visits the first lane of each chunk. The last one overlaps its neighbour, so that none reaches past the end.
#[inline(always)]
fn for_each_chunk(lanes: usize, mut visit: impl FnMut(usize)) {
    let last = lanes.saturating_sub(CHUNK);
    let mut lane = 0;
    while lane < last {
        visit(lane);
        lane += CHUNK;
    }
    visit(last);
}

/// Asks for a cache line. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(at: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(at.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) at, options(nostack, preserves_flags, readonly));
    }
    let _ = at;
}

/// Makes stores that went past the cache visible before any that follow.
#[inline(always)]
pub(crate) fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Of one core, as far as products can use it.
pub(crate) fn second_level_cache_bytes() -> usize {
    static BYTES: OnceLock<usize> = OnceLock::new();
    #[cfg(target_arch = "x86_64")]
    let ask = || (std::arch::x86_64::__cpuid(0x8000_0006).ecx as usize >> 16 << 10).clamp(256 << 10, 1 << 20);
    #[cfg(not(target_arch = "x86_64"))]
    let ask = || 1 << 20;
    *BYTES.get_or_init(ask)
}
