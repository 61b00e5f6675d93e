//! The scalar language's operations, on every lane of a tile. A `Bool` is a 32-bit mask.
//!
//! The output may lie exactly over an input only if the lanes are a whole number of chunks, or at most one.

use gantry_hlo::{Direction, ElementType};
use gantry_plan::kernel::{Binary, Type, Unary};

use super::word::{self, bits, float, mask};
use super::{CHUNK, VectorSet, View, chunk, for_each_chunk, math, math64, narrow, trigonometry};

/// The output, three inputs of which it may ignore the last, the rows and the lanes.
pub type Routine = unsafe fn(&View, &View, &View, &View, usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// With the operand's type and the result's.
    Unary(Unary, Type, Type),
    Binary(Binary, Type),
    /// Never `Gt` or `Ge`.
    Compare(Direction, Type),
    /// With the bytes of a lane.
    Select(usize),
    Copy(usize),
    /// `a * b + c`
    MultiplyAdd(Type),
    /// `a * b - c`
    MultiplySubtract(Type),
    /// `c - a * b`
    SubtractProduct(Type),
    /// The high half of the product of two `U32`.
    MultiplyHigh,
    Widen(ElementType),
    Narrow(ElementType),
}

#[inline(always)]
unsafe fn map<A: Copy, B: Copy, C: Copy, R: Copy + Default>(
    [out, a, b, c]: [View; 4],
    (rows, lanes): (usize, usize),
    operation: impl Fn(A, B, C) -> R,
) {
    for row in 0..rows {
        let (out, a, b, c) = (out.from(row, 0), a.from(row, 0), b.from(row, 0), c.from(row, 0));
        for_each_chunk(
            lanes,
            #[inline(always)]
            |lane| unsafe {
                let (a, b, c): ([A; CHUNK], [B; CHUNK], [C; CHUNK]) = (a.read(lane), b.read(lane), c.read(lane));
                let result = chunk(
                    #[inline(always)]
                    |at| operation(a[at], b[at], c[at]),
                );
                out.at.cast::<R>().add(lane).cast::<[R; CHUNK]>().write_unaligned(result);
            },
        );
    }
}

/// For operations that have no vector form: visits only the lanes that mean something.
unsafe fn map_each<A: Copy, R: Copy>([out, a, b]: [View; 3], rows: usize, lanes: usize, operation: fn(A, A) -> R) {
    for row in 0..rows {
        let (out, a, b) = (out.from(row, 0), a.from(row, 0), b.from(row, 0));
        unsafe {
            match out.lane {
                0 => out.write(0, [operation(a.read(0), b.read(0)); CHUNK]),
                _ => (0..lanes).for_each(|lane| out.write(lane, operation(a.read(lane), b.read(lane)))),
            }
        }
    }
}

unsafe fn has_large_angle(angles: View, rows: usize, lanes: usize) -> bool {
    let mut large = [false; CHUNK];
    for row in 0..rows {
        for_each_chunk(lanes, |lane| {
            let angles: [f32; CHUNK] = unsafe { angles.from(row, 0).read(lane) };
            large = chunk(|at| large[at] | (angles[at].abs() > trigonometry::LARGEST_ANGLE));
        });
    }
    large[..lanes.min(CHUNK)].contains(&true)
}

macro_rules! vector {
    ($set:tt, |$a:ident: $A:ty| $body:expr) => {
        vector!($set, |$a: $A, _b: (), _c: ()| $body)
    };
    ($set:tt, |$a:ident: $A:ty, $b:ident| $body:expr) => {
        vector!($set, |$a: $A, $b: $A, _c: ()| $body)
    };
    ($set:tt, |$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| $body:expr) => {
        compiled_for!($set, |out: &View, a: &View, b: &View, c: &View, rows: usize, lanes: usize| {
            map(
                [*out, *a, *b, *c],
                (rows, lanes),
                #[inline(always)]
                |$a: $A, $b: $B, $c: $C| $body,
            )
        })
    };
}

/// For what is generated code wherever there are wider vectors than the baseline's.
macro_rules! fallback {
    ($($operation:tt)*) => {
        vector!(baseline, $($operation)*)
    };
}

macro_rules! scalar {
    (|$a:ident: $A:ty| $body:expr) => {
        scalar!(|$a: $A, _b| $body)
    };
    (|$a:ident: $A:ty, $b:ident| $body:expr) => {
        (|out, a, b, _, rows, lanes| unsafe { map_each([*out, *a, *b], rows, lanes, |$a: $A, $b| $body) }) as Routine
    };
}

/// A tile with a huge angle takes the slow way, and gives its other lanes the results that the quick way would.
macro_rules! periodic {
    ($set:expr, $quick:ident, $slow:path) => {
        compiled_for!($set, |out: &View, a: &View, b: &View, c: &View, rows: usize, lanes: usize| {
            if has_large_angle(*a, rows, lanes) {
                let either = |x: f32, _| {
                    if x.abs() > trigonometry::LARGEST_ANGLE { $slow(x) } else { trigonometry::$quick::<FMA>(x) }
                };
                map_each([*out, *a, *a], rows, lanes, either)
            } else {
                map(
                    [*out, *a, *b, *c],
                    (rows, lanes),
                    #[inline(always)]
                    |x: f32, (), ()| trigonometry::$quick::<FMA>(x),
                )
            }
        })
    };
}

/// The routine for `function`, or `None` if the scalar language has no such operation.
pub fn routine(set: VectorSet, function: Function) -> Option<Routine> {
    use ElementType as E;
    use Function::*;
    use Type::{F32, F64, I32};
    Some(match function {
        Unary(self::Unary::Convert, from, to) => return convert(set, from, to),
        Unary(op, F32, _) => return unary_f32(set, op),
        Unary(op, F64, _) => return unary_f64(set, op),
        Unary(op, ty, _) => return unary_integer(set, op, ty),
        Binary(op, ty) if ty.is_float() => return binary_float(set, op, ty),
        Binary(op, ty) => return binary_integer(set, op, ty),
        Compare(direction, ty) => return compare(set, direction, ty),
        Select(4) => fallback!(|holds: i32, a: u32, b: u32| if holds < 0 { a } else { b }),
        Select(8) => vector!(set, |holds: i32, a: u64, b: u64| if holds < 0 { a } else { b }),
        Copy(1) => vector!(set, |a: u8| a),
        Copy(2) => vector!(set, |a: u16| a),
        Copy(4) => vector!(set, |a: u32| a),
        Copy(8) => vector!(set, |a: u64| a),
        MultiplyAdd(I32) => fallback!(|a: i32, b: i32, c: i32| a.wrapping_mul(b).wrapping_add(c)),
        MultiplyAdd(F32) => fallback!(|a: f32, b: f32, c: f32| word::multiply_add::<FMA>(a, b, c)),
        MultiplyAdd(F64) => vector!(set, |a: f64, b: f64, c: f64| math64::multiply_add::<FMA>(a, b, c)),
        MultiplySubtract(F32) => fallback!(|a: f32, b: f32, c: f32| word::multiply_add::<FMA>(a, b, -c)),
        MultiplySubtract(F64) => vector!(set, |a: f64, b: f64, c: f64| math64::multiply_add::<FMA>(a, b, -c)),
        SubtractProduct(F32) => fallback!(|a: f32, b: f32, c: f32| word::multiply_add::<FMA>(-a, b, c)),
        SubtractProduct(F64) => vector!(set, |a: f64, b: f64, c: f64| math64::multiply_add::<FMA>(-a, b, c)),
        MultiplyHigh => fallback!(|a: u32, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        Widen(E::Pred) => vector!(set, |a: u8| mask(a != 0)),
        Widen(E::S8) => vector!(set, |a: i8| i32::from(a)),
        Widen(E::U8) => vector!(set, |a: u8| u32::from(a)),
        Widen(E::S16) => vector!(set, |a: i16| i32::from(a)),
        Widen(E::U16) => vector!(set, |a: u16| u32::from(a)),
        Widen(E::F16) => vector!(set, |a: u16| narrow::from_f16(bits::<FMA>(a.into())).float()),
        Widen(E::BF16) => vector!(set, |a: u16| narrow::from_bf16(bits::<FMA>(a.into())).float()),
        Narrow(E::Pred) => vector!(set, |a: u32| a as u8 & 1),
        Narrow(E::S8 | E::U8) => vector!(set, |a: u32| a as u8),
        Narrow(E::S16 | E::U16) => vector!(set, |a: u32| a as u16),
        Narrow(E::F16) => vector!(set, |a: f32| narrow::to_f16(float::<FMA>(a)).bits() as u16),
        Narrow(E::BF16) => vector!(set, |a: f32| narrow::to_bf16(float::<FMA>(a)).bits() as u16),
        _ => return None,
    })
}

fn unary_f32(set: VectorSet, op: Unary) -> Option<Routine> {
    use Unary::*;
    Some(match op {
        Abs => fallback!(|a: f32| a.abs()),
        Negate => fallback!(|a: f32| -a),
        Floor => fallback!(|a: f32| a.floor()),
        Ceil => fallback!(|a: f32| a.ceil()),
        RoundEven => fallback!(|a: f32| a.round_ties_even()),
        Sqrt => fallback!(|a: f32| a.sqrt()),
        Rsqrt => fallback!(|a: f32| 1.0 / a.sqrt()),
        Cbrt => scalar!(|a: f32| libm::cbrtf(a)),
        Exp => fallback!(|a: f32| math::exp(float::<FMA>(a)).float()),
        Expm1 => fallback!(|a: f32| math::expm1(float::<FMA>(a)).float()),
        Log => fallback!(|a: f32| math::log(float::<FMA>(a)).float()),
        Log1p => fallback!(|a: f32| math::log1p(float::<FMA>(a)).float()),
        Logistic => fallback!(|a: f32| math::logistic(float::<FMA>(a)).float()),
        Tanh => fallback!(|a: f32| math::tanh(float::<FMA>(a)).float()),
        Erf => fallback!(|a: f32| math::erf(float::<FMA>(a)).float()),
        Sin => periodic!(set, sin, libm::sinf),
        Cos => periodic!(set, cos, libm::cosf),
        Tan => periodic!(set, tan, libm::tanf),
        IsNan => fallback!(|a: f32| mask(a.is_nan())),
        RoundToF16 => fallback!(|a: f32| narrow::from_f16(narrow::to_f16(float::<FMA>(a))).float()),
        RoundToBf16 => fallback!(|a: f32| narrow::round_to_bf16(float::<FMA>(a)).float()),
        ToF16Bits => fallback!(|a: f32| narrow::to_f16(float::<FMA>(a)).bits()),
        _ => return None,
    })
}

fn unary_f64(set: VectorSet, op: Unary) -> Option<Routine> {
    use Unary::*;
    Some(match op {
        Abs => vector!(set, |a: f64| a.abs()),
        Negate => vector!(set, |a: f64| -a),
        Floor => vector!(set, |a: f64| a.floor()),
        Ceil => vector!(set, |a: f64| a.ceil()),
        RoundEven => vector!(set, |a: f64| a.round_ties_even()),
        Sqrt => vector!(set, |a: f64| a.sqrt()),
        Rsqrt => vector!(set, |a: f64| 1.0 / a.sqrt()),
        Exp => vector!(set, |a: f64| math64::exp::<FMA>(a)),
        Log => vector!(set, |a: f64| math64::log::<FMA>(a)),
        Logistic => vector!(set, |a: f64| math64::logistic::<FMA>(a)),
        Tanh => vector!(set, |a: f64| math64::tanh::<FMA>(a)),
        IsNan => vector!(set, |a: f64| mask(a.is_nan())),
        Cbrt => scalar!(|a: f64| libm::cbrt(a)),
        Expm1 => scalar!(|a: f64| a.exp_m1()),
        Log1p => scalar!(|a: f64| a.ln_1p()),
        Erf => scalar!(|a: f64| libm::erf(a)),
        Sin => scalar!(|a: f64| a.sin()),
        Cos => scalar!(|a: f64| a.cos()),
        Tan => scalar!(|a: f64| a.tan()),
        _ => return None,
    })
}

fn unary_integer(set: VectorSet, op: Unary, ty: Type) -> Option<Routine> {
    use Unary::*;
    Some(match (op, ty.bytes()) {
        (Abs, 4) => fallback!(|a: i32| a.wrapping_abs()),
        (Negate, 4) => fallback!(|a: i32| a.wrapping_neg()),
        (Not, 4) => fallback!(|a: u32| !a),
        (Popcount, 4) => vector!(set, |a: u32| a.count_ones()),
        (LeadingZeros, 4) => scalar!(|a: u32| a.leading_zeros()),
        (FromF16Bits, 4) => fallback!(|a: u32| narrow::from_f16(bits::<FMA>(a)).float()),
        (Abs, _) => scalar!(|a: i64| a.wrapping_abs()),
        (Negate, _) => scalar!(|a: i64| a.wrapping_neg()),
        (Not, _) => scalar!(|a: u64| !a),
        (Popcount, _) => scalar!(|a: u64| u64::from(a.count_ones())),
        (LeadingZeros, _) => scalar!(|a: u64| u64::from(a.leading_zeros())),
        _ => return None,
    })
}

/// From numbers only, and never between integers of one size.
fn convert(set: VectorSet, from: Type, to: Type) -> Option<Routine> {
    use Type::*;
    Some(match (from, to) {
        (I32, F32) => fallback!(|a: i32| a as f32),
        (U32, F32) => fallback!(|a: u32| a as f32),
        (I32, F64) => vector!(set, |a: i32| f64::from(a)),
        (F32, F64) => vector!(set, |a: f32| f64::from(a)),
        (F64, F32) => vector!(set, |a: f64| a as f32),
        (I32, I64 | U64) => vector!(set, |a: i32| i64::from(a)),
        (U32, I64 | U64) => vector!(set, |a: u32| u64::from(a)),
        (I64 | U64, I32 | U32) => vector!(set, |a: u64| a as u32),
        // `as` would not be vectorised. The operand is finite and in range by then.
        (F32, I32) => fallback!(|a: f32| {
            let inside = a.abs() < 2_147_483_648.0;
            let outside = (mask(a > 0.0) >> 1 | mask(a < 0.0) << 31) as i32;
            (if inside { a } else { 0.0 }).to_int_unchecked::<i32>() | if inside { 0 } else { outside }
        }),
        (U32, F64) => scalar!(|a: u32| f64::from(a)),
        (I64, F32) => scalar!(|a: i64| a as f32),
        (I64, F64) => scalar!(|a: i64| a as f64),
        (U64, F32) => scalar!(|a: u64| a as f32),
        (U64, F64) => scalar!(|a: u64| a as f64),
        (F32, U32) => scalar!(|a: f32| a as u32),
        (F32, I64) => scalar!(|a: f32| a as i64),
        (F32, U64) => scalar!(|a: f32| a as u64),
        (F64, I32) => scalar!(|a: f64| a as i32),
        (F64, U32) => scalar!(|a: f64| a as u32),
        (F64, I64) => scalar!(|a: f64| a as i64),
        (F64, U64) => scalar!(|a: f64| a as u64),
        _ => return None,
    })
}

fn binary_float(set: VectorSet, op: Binary, ty: Type) -> Option<Routine> {
    use Binary::*;
    Some(match (op, ty.bytes()) {
        (Add, 4) => fallback!(|a: f32, b| a + b),
        (Subtract, 4) => fallback!(|a: f32, b| a - b),
        (Multiply, 4) => fallback!(|a: f32, b| a * b),
        (Divide, 4) => fallback!(|a: f32, b| a / b),
        (Maximum, 4) => fallback!(|a: f32, b| extreme!(f32, a > b, &)),
        (Minimum, 4) => fallback!(|a: f32, b| extreme!(f32, a < b, |)),
        (Remainder, 4) => scalar!(|a: f32, b| a % b),
        (Power, 4) => vector!(set, |a: f32, b| trigonometry::pow::<FMA>(a, b)),
        (Atan2, 4) => vector!(set, |a: f32, b| trigonometry::atan2::<FMA>(a, b)),
        (Add, _) => vector!(set, |a: f64, b| a + b),
        (Subtract, _) => vector!(set, |a: f64, b| a - b),
        (Multiply, _) => vector!(set, |a: f64, b| a * b),
        (Divide, _) => vector!(set, |a: f64, b| a / b),
        (Maximum, _) => vector!(set, |a: f64, b| extreme!(f64, a > b, &)),
        (Minimum, _) => vector!(set, |a: f64, b| extreme!(f64, a < b, |)),
        (Remainder, _) => scalar!(|a: f64, b| a % b),
        (Power, _) => scalar!(|a: f64, b| a.powf(b)),
        (Atan2, _) => scalar!(|a: f64, b| a.atan2(b)),
        _ => return None,
    })
}

/// Of two 32-bit integers, wrapping. A double is precise enough to truncate to the right one.
#[inline(always)]
fn quotient(a: f64, b: f64) -> u32 {
    ((a / b).trunc() + math64::ROUND).to_bits() as u32
}

fn binary_integer(set: VectorSet, op: Binary, ty: Type) -> Option<Routine> {
    use Binary::*;
    Some(match (op, ty.bytes(), ty.is_signed()) {
        (And, 4, _) => fallback!(|a: u32, b| a & b),
        (Or, 4, _) => fallback!(|a: u32, b| a | b),
        (Xor, 4, _) => fallback!(|a: u32, b| a ^ b),
        _ if ty == Type::Bool => return None,
        (Add, 4, _) => fallback!(|a: u32, b| a.wrapping_add(b)),
        (Subtract, 4, _) => fallback!(|a: u32, b| a.wrapping_sub(b)),
        (Multiply, 4, _) => fallback!(|a: u32, b| a.wrapping_mul(b)),
        (Divide, 4, true) => vector!(set, |a: i32, b| quotient(a.into(), b.into()) | mask(b == 0)),
        (Divide, 4, false) => vector!(set, |a: u32, b| quotient(a.into(), b.into()) | mask(b == 0)),
        (Remainder, 4, true) => {
            vector!(set, |a: i32, b| a.wrapping_sub(b.wrapping_mul(quotient(a.into(), b.into()) as i32)))
        }
        (Remainder, 4, false) => vector!(set, |a: u32, b| a.wrapping_sub(b.wrapping_mul(quotient(a.into(), b.into())))),
        (Maximum, 4, true) => fallback!(|a: i32, b| a.max(b)),
        (Maximum, 4, false) => fallback!(|a: u32, b| a.max(b)),
        (Minimum, 4, true) => fallback!(|a: i32, b| a.min(b)),
        (Minimum, 4, false) => fallback!(|a: u32, b| a.min(b)),
        (ShiftLeft, 4, _) => fallback!(|a: u32, b| a.unbounded_shl(b)),
        (ShiftRightLogical, 4, _) => fallback!(|a: u32, b| a.unbounded_shr(b)),
        (ShiftRightArithmetic, 4, _) => fallback!(|a: u32, b| a as i32 >> b.min(31)),
        (And, ..) => vector!(set, |a: u64, b| a & b),
        (Or, ..) => vector!(set, |a: u64, b| a | b),
        (Xor, ..) => vector!(set, |a: u64, b| a ^ b),
        (Add, ..) => vector!(set, |a: u64, b| a.wrapping_add(b)),
        (Subtract, ..) => vector!(set, |a: u64, b| a.wrapping_sub(b)),
        (Multiply, ..) => vector!(set, |a: u64, b| a.wrapping_mul(b)),
        (Divide, _, true) => scalar!(|a: i64, b| if b == 0 { -1 } else { a.wrapping_div(b) }),
        (Divide, _, false) => scalar!(|a: u64, b| a.checked_div(b).unwrap_or(u64::MAX)),
        (Remainder, _, true) => scalar!(|a: i64, b| if b == 0 { a } else { a.wrapping_rem(b) }),
        (Remainder, _, false) => scalar!(|a: u64, b| a.checked_rem(b).unwrap_or(a)),
        (Maximum, _, true) => scalar!(|a: i64, b| a.max(b)),
        (Maximum, _, false) => scalar!(|a: u64, b| a.max(b)),
        (Minimum, _, true) => scalar!(|a: i64, b| a.min(b)),
        (Minimum, _, false) => scalar!(|a: u64, b| a.min(b)),
        (ShiftLeft, ..) => vector!(set, |a: u64, b| if b < 64 { a << b } else { 0 }),
        (ShiftRightLogical, ..) => vector!(set, |a: u64, b| if b < 64 { a >> b } else { 0 }),
        (ShiftRightArithmetic, ..) => vector!(set, |a: u64, b| a as i64 >> b.min(63)),
        (Power | Atan2, ..) => return None,
    })
}

fn compare(set: VectorSet, direction: Direction, ty: Type) -> Option<Routine> {
    use Direction::*;
    use Type::*;
    Some(match (direction, ty) {
        (Eq, F32) => fallback!(|a: f32, b| mask(a == b)),
        (Ne, F32) => fallback!(|a: f32, b| mask(a != b)),
        (Lt, F32) => fallback!(|a: f32, b| mask(a < b)),
        (Le, F32) => fallback!(|a: f32, b| mask(a <= b)),
        (Eq, F64) => vector!(set, |a: f64, b| mask(a == b)),
        (Ne, F64) => vector!(set, |a: f64, b| mask(a != b)),
        (Lt, F64) => vector!(set, |a: f64, b| mask(a < b)),
        (Le, F64) => vector!(set, |a: f64, b| mask(a <= b)),
        (Eq, I32 | U32) => fallback!(|a: u32, b| mask(a == b)),
        (Ne, I32 | U32) => fallback!(|a: u32, b| mask(a != b)),
        (Lt, I32) => fallback!(|a: i32, b| mask(a < b)),
        (Le, I32) => fallback!(|a: i32, b| mask(a <= b)),
        (Lt, U32) => fallback!(|a: u32, b| mask(a < b)),
        (Le, U32) => fallback!(|a: u32, b| mask(a <= b)),
        (Eq, I64 | U64) => vector!(set, |a: u64, b| mask(a == b)),
        (Ne, I64 | U64) => vector!(set, |a: u64, b| mask(a != b)),
        (Lt, I64) => vector!(set, |a: i64, b| mask(a < b)),
        (Le, I64) => scalar!(|a: i64, b| mask(a <= b)),
        (Lt, U64) => scalar!(|a: u64, b| mask(a < b)),
        (Le, U64) => scalar!(|a: u64, b| mask(a <= b)),
        _ => return None,
    })
}

/// Fills a tile of `I32` with `first` plus the row and the lane times their strides.
pub type Ramp = unsafe fn(&View, i32, i32, i32, usize, usize);

pub fn ramp(set: VectorSet) -> Ramp {
    compiled_for!(set, |out: &View, first: i32, row_stride: i32, lane_stride: i32, rows: usize, lanes: usize| {
        let steps = chunk(|at| lane_stride.wrapping_mul(at as i32));
        for row in 0..rows {
            let (out, first) = (out.from(row, 0), first.wrapping_add(row_stride.wrapping_mul(row as i32)));
            for_each_chunk(lanes, |lane| {
                let first = first.wrapping_add(lane_stride.wrapping_mul(lane as i32));
                out.write(lane, chunk(|at| first.wrapping_add(steps[at])));
            });
        }
    })
}
