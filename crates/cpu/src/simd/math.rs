//! Single-precision functions without branches, the same in precompiled routines and in generated code.
//!
//! The polynomials are minimax fits, highest degree first.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::word::{Lane, Primitive, Word};

/// Adding this rounds to an integer, and leaves that integer in the low bits.
const ROUND: f32 = 12_582_912.0;
/// ln 2 in two parts, the first so short that its multiples are exact.
const LN_2: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
const LARGEST_EXPONENT: f32 = 88.722_83;

#[inline(always)]
pub fn polynomial<L: Lane, const N: usize>(x: Word<L>, coefficients: [f32; N]) -> Word<L> {
    let (mut sum, mut at) = (x.of(coefficients[0]), 1);
    while at < N {
        sum = sum.multiply_add(x, coefficients[at]);
        at += 1;
    }
    sum
}

/// `n` in an exponent field, and `m`, such that `e^x = 2^n (1 + m)`.
#[inline(always)]
fn split_exp<L: Lane>(x: Word<L>) -> (Word<L>, Word<L>) {
    let shifted = x.multiply_add(LOG2_E, ROUND);
    let n = shifted - ROUND;
    let r = n.multiply_add(-LN_2[1], n.multiply_add(-LN_2[0], x));
    let tail = polynomial(r, [0.001_388_251_5, 0.008_366_538, 0.041_667_2, 0.166_665_43, 0.499_999_97]);
    (shifted << 23, (r * r).multiply_add(tail, r))
}

/// For `x` up to 88. Results below the normal range are zero, as is that of a NaN.
#[inline(always)]
fn exp_finite<L: Lane>(x: Word<L>) -> Word<L> {
    let (exponent, m) = split_exp(x);
    x.is_at_least(-87.336_54).select((m + 1.0).add_bits(exponent), 0.0)
}

#[inline(always)]
pub fn exp<L: Lane>(x: Word<L>) -> Word<L> {
    x.is_at_most(LARGEST_EXPONENT).select(exp_finite(x), x + f32::INFINITY)
}

#[inline(always)]
pub fn expm1<L: Lane>(x: Word<L>) -> Word<L> {
    let (exponent, m) = split_exp(x);
    // Half the scale, since the whole may overflow where the result does not.
    let half = exponent.add_bits(0.5);
    let y = half.multiply_add(m, half - 0.5) * 2.0;
    let y = x.is_below(-18.0).select(-1.0, y);
    let y = x.abs().is_below(1e-8).select(x, y);
    x.is_at_most(LARGEST_EXPONENT).select(y, x + f32::INFINITY)
}

#[inline(always)]
pub fn tanh<L: Lane>(x: Word<L>) -> Word<L> {
    let size = x.abs().at_most(10.0);
    let (exponent, m) = split_exp(size + size);
    let scale = exponent.add_bits(1.0);
    let t = scale.multiply_add(m, scale - 1.0);
    (t / (t + 2.0)).with_sign_of(x)
}

#[inline(always)]
pub fn logistic<L: Lane>(x: Word<L>) -> Word<L> {
    x.of(1.0) / (exp(-x) + 1.0)
}

#[inline(always)]
pub fn log<L: Lane>(x: Word<L>) -> Word<L> {
    const TAIL: [f32; 9] = [
        -0.076_322_086,
        0.127_608_3,
        -0.131_606_47,
        0.142_018_87,
        -0.166_233_26,
        0.200_012_2,
        -0.250_008_23,
        0.333_333_3,
        -0.5,
    ];
    let subnormal = x.is_below(f32::MIN_POSITIVE);
    let normal = subnormal.select(x * 8_388_608.0, x);
    let exponent = normal.subtract_bits(FRAC_1_SQRT_2).binary(Primitive::ShiftRightSigned, 23);
    let f = normal.subtract_bits(exponent << 23) - 1.0;
    let n = exponent.unary(Primitive::FromInteger) - subnormal.select(23.0, 0.0);
    let y = n.multiply_add(LN_2[0], f + (f * f).multiply_add(polynomial(f, TAIL), n * LN_2[1]));
    let y = x.is_below(f32::INFINITY).select(y, x);
    let y = x.is_below(0.0).select(f32::NAN, y);
    x.equals(0.0).select(f32::NEG_INFINITY, y)
}

#[inline(always)]
pub fn log1p<L: Lane>(x: Word<L>) -> Word<L> {
    let sum = x + 1.0;
    // The second term restores what rounding took from the sum.
    let lost = (x - (sum - 1.0)) / sum;
    sum.equals(1.0).select(x, log(sum) + lost.abs().is_below(1.0).select(lost, 0.0))
}

#[inline(always)]
pub fn erf<L: Lane>(x: Word<L>) -> Word<L> {
    const NEAR: [f32; 7] =
        [7.889_119e-5, -8.020_841e-4, 0.005_189_535, -0.026_854_444, 0.112_836, -0.376_126_26, 0.128_379_17];
    const FAR: [f32; 7] =
        [-1.413_383_9e-5, 3.523_321_6e-4, -0.003_764_660_3, 0.024_025_51, -0.106_549_11, -0.634_958_3, -1.128_697_2];
    let t = x.abs().at_most(4.0);
    let (near, far) = (t.multiply_add(polynomial(t * t, NEAR), t), x.of(1.0) - exp_finite(t * polynomial(t, FAR)));
    x.of(1.0).is_below(t).select(far, near).with_sign_of(x)
}
