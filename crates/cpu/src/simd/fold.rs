//! The common reductions, into accumulators that stay in registers for a whole tile. The order is fixed by the tile.

use gantry_plan::kernel::{Binary, Type};

use super::{CHUNK, VectorSet, View, chunk, math64, word};

/// Independent accumulators, enough to hide the latency of one operation.
const WAYS: usize = 4;

/// The accumulators, one or two inputs, the rows and the lanes. Accumulators whose rows are alike gather all rows.
pub type Routine = unsafe fn(&View, &View, &View, usize, usize);

/// Folds the accumulators of each of so many rows, a whole number of chunks, into one chunk of copies.
pub type Finish = unsafe fn(&View, usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Binary(Binary, Type),
    /// The sum of products of two inputs.
    Dot(Type),
}

#[derive(Clone, Copy)]
pub struct Routines {
    /// Each lane has an accumulator of its own.
    pub down: Routine,
    /// The lanes of a row meet in one chunk of accumulators.
    pub along: Routine,
    pub finish: Finish,
}

/// Takes `N` chunks from `lane` on through all rows.
#[inline(always)]
unsafe fn columns<T: Copy + Default, const N: usize>(
    mut sums: [[T; CHUNK]; N],
    [a, b]: [View; 2],
    (rows, lane): (usize, usize),
    step: &impl Fn(T, T, T) -> T,
) -> [[T; CHUNK]; N] {
    for row in 0..rows {
        let (a, b) = (a.from(row, lane), b.from(row, lane));
        let mut way = 0;
        while way < N {
            sums[way] = unsafe { advance(sums[way], [a, b], way * CHUNK, step) };
            way += 1;
        }
    }
    sums
}

#[inline(always)]
unsafe fn advance<T: Copy + Default>(
    sums: [T; CHUNK],
    [a, b]: [View; 2],
    lane: usize,
    step: &impl Fn(T, T, T) -> T,
) -> [T; CHUNK] {
    let (a, b): ([T; CHUNK], [T; CHUNK]) = unsafe { (a.read(lane), b.read(lane)) };
    chunk(
        #[inline(always)]
        |at| step(sums[at], a[at], b[at]),
    )
}

#[inline(always)]
unsafe fn down<T: Copy + Default>(
    [sums, a, b]: [View; 3],
    (rows, lanes): (usize, usize),
    identity: T,
    step: impl Fn(T, T, T) -> T,
    join: impl Fn(T, T) -> T,
) {
    let (groups, rows) = if sums.row == 0 { (1, rows) } else { (rows, 1) };
    let last = lanes.saturating_sub(CHUNK);
    for group in 0..groups {
        let (sums, inputs) = (sums.from(group, 0), [a.from(group, 0), b.from(group, 0)]);
        unsafe {
            // The last chunk may overlap its neighbour, so it starts from what was there before.
            let before: [T; CHUNK] = sums.read(last);
            for lane in (0..lanes).step_by(CHUNK) {
                let (start, from) = if lane < last { (sums.read(lane), lane) } else { (before, last) };
                let [own] = columns([[identity; CHUNK]], inputs, (rows, from), &step);
                sums.write(from, chunk(|at| join(start[at], own[at])));
            }
        }
    }
}

#[inline(always)]
unsafe fn along<T: Copy + Default>(
    [sums, a, b]: [View; 3],
    (rows, lanes): (usize, usize),
    identity: T,
    step: impl Fn(T, T, T) -> T,
    join: impl Fn(T, T) -> T,
) {
    let (whole, last) = (lanes / CHUNK * CHUNK, lanes.saturating_sub(CHUNK));
    let is_new = chunk(|at| (whole..lanes).contains(&(last + at)));
    for row in 0..rows {
        let (sums, inputs) = (sums.from(row, 0), [a.from(row, 0), b.from(row, 0)]);
        unsafe {
            let (mut ways, mut lane) = ([[identity; CHUNK]; WAYS], 0);
            while lane + WAYS * CHUNK <= whole {
                ways = columns(ways, inputs, (1, lane), &step);
                lane += WAYS * CHUNK;
            }
            let mut sum = chunk(|at| join(join(ways[0][at], ways[1][at]), join(ways[2][at], ways[3][at])));
            while lane < whole {
                sum = advance(sum, inputs, lane, &step);
                lane += CHUNK;
            }
            if whole < lanes {
                let further = advance(sum, inputs, last, &step);
                sum = chunk(|at| if is_new[at] { further[at] } else { sum[at] });
            }
            let before: [T; CHUNK] = sums.read(0);
            sums.write(0, chunk(|at| join(before[at], sum[at])));
        }
    }
}

#[inline(always)]
unsafe fn finish<T: Copy + Default>(sums: View, rows: usize, width: usize, join: impl Fn(T, T) -> T + Copy) {
    for sums in (0..rows).map(|row| sums.from(row, 0)) {
        unsafe {
            let mut sum: [T; CHUNK] = sums.read(0);
            for lane in (CHUNK..width).step_by(CHUNK) {
                let next: [T; CHUNK] = sums.read(lane);
                sum = chunk(|at| join(sum[at], next[at]));
            }
            sums.write(0, [across_lanes(sum, join); CHUNK]);
        }
    }
}

#[inline(always)]
pub(super) fn across_lanes<T: Copy + Default>(lanes: [T; CHUNK], join: impl Fn(T, T) -> T) -> T {
    let lanes = chunk(|at| join(lanes[at], lanes[at ^ 8]));
    let lanes = chunk(|at| join(lanes[at], lanes[at ^ 4]));
    join(join(lanes[0], lanes[2]), join(lanes[1], lanes[3]))
}

/// The folds themselves are compiled for `$folds`, which is `baseline` where generated code mostly replaces them.
macro_rules! routines {
    ($set:ident, $folds:tt, $T:ty, $identity:expr, |$a:ident, $b:ident| $join:expr) => {
        routines!($set, $folds, $T, $identity, |$a, $b| $join, |$a, $b, _unused| $join)
    };
    ($set:ident, $folds:tt, $T:ty, $identity:expr, |$a:ident, $b:ident| $join:expr, |$s:ident, $x:ident, $y:ident| $step:expr) => {
        Routines {
            down: compiled_for!($folds, |sums: &View, a: &View, b: &View, rows: usize, lanes: usize| {
                down(
                    [*sums, *a, *b],
                    (rows, lanes),
                    $identity,
                    #[inline(always)]
                    |$s: $T, $x: $T, $y: $T| $step,
                    |$a: $T, $b: $T| $join,
                )
            }),
            along: compiled_for!($folds, |sums: &View, a: &View, b: &View, rows: usize, lanes: usize| {
                let join = |$a: $T, $b: $T| $join;
                along(
                    [*sums, *a, *b],
                    (rows, lanes),
                    $identity,
                    #[inline(always)]
                    |$s: $T, $x: $T, $y: $T| $step,
                    join,
                )
            }),
            finish: compiled_for!($set, |sums: &View, rows: usize, width: usize| {
                finish(
                    *sums,
                    rows,
                    width,
                    #[inline(always)]
                    |$a: $T, $b: $T| $join,
                )
            }),
        }
    };
}

/// `None` leaves the fold to its combiner's own operations.
pub fn routines(set: VectorSet, kind: Kind) -> Option<Routines> {
    use Binary::{Add, And, Maximum, Minimum, Or};
    use Type::{Bool, F32, F64, I32, U32};
    Some(match kind {
        Kind::Dot(F32) => {
            routines!(set, baseline, f32, -0.0, |a, b| a + b, |sum, a, b| word::multiply_add::<FMA>(a, b, sum))
        }
        Kind::Dot(F64) => {
            routines!(set, set, f64, -0.0, |a, b| a + b, |sum, a, b| math64::multiply_add::<FMA>(a, b, sum))
        }
        Kind::Binary(Add, F32) => routines!(set, baseline, f32, -0.0, |a, b| a + b),
        Kind::Binary(Add, F64) => routines!(set, set, f64, -0.0, |a, b| a + b),
        Kind::Binary(Add, I32 | U32) => routines!(set, baseline, u32, 0, |a, b| a.wrapping_add(b)),
        Kind::Binary(Maximum, F32) => routines!(set, baseline, f32, f32::NEG_INFINITY, |a, b| extreme!(f32, a > b, &)),
        Kind::Binary(Minimum, F32) => routines!(set, baseline, f32, f32::INFINITY, |a, b| extreme!(f32, a < b, |)),
        Kind::Binary(Maximum, F64) => routines!(set, set, f64, f64::NEG_INFINITY, |a, b| extreme!(f64, a > b, &)),
        Kind::Binary(And, Bool | I32 | U32) => routines!(set, baseline, u32, u32::MAX, |a, b| a & b),
        Kind::Binary(Or, Bool | I32 | U32) => routines!(set, baseline, u32, 0, |a, b| a | b),
        _ => return None,
    })
}
