//! Double-precision functions without branches. The polynomials are Taylor series.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// Adding this rounds to an integer, and leaves that integer in the low bits.
pub const ROUND: f64 = 6_755_399_441_055_744.0;
/// ln 2 in two parts, the first so short that its multiples are exact.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
const LARGEST_EXPONENT: f64 = 709.782_712_893_384;

/// Of `(e^r - 1 - r) / r²`, lowest degree first.
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut at, mut factorial) = ([0.0; 12], 0, 1.0);
    while at < series.len() {
        factorial *= at as f64 + 2.0;
        series[at] = 1.0 / factorial;
        at += 1;
    }
    series
};

/// Of `2 (atanh(s) / s - 1) / s²` in `s²`, lowest degree first.
const LOG_SERIES: [f64; 12] = {
    let (mut series, mut at) = ([0.0; 12], 0);
    while at < series.len() {
        series[at] = 2.0 / (2.0 * at as f64 + 3.0);
        at += 1;
    }
    series
};

#[inline(always)]
pub fn multiply_add<const FMA: bool>(a: f64, b: f64, c: f64) -> f64 {
    if FMA { a.mul_add(b, c) } else { a * b + c }
}

#[inline(always)]
fn series<const FMA: bool, const TERMS: usize>(x: f64, coefficients: [f64; 12]) -> f64 {
    let (mut sum, mut at) = (coefficients[TERMS - 1], TERMS - 1);
    while at > 0 {
        at -= 1;
        sum = multiply_add::<FMA>(sum, x, coefficients[at]);
    }
    sum
}

/// `n` in an exponent field, and `m`, such that `e^x = 2^n (1 + m)`.
#[inline(always)]
fn split_exp<const FMA: bool, const TERMS: usize>(x: f64) -> (u64, f64) {
    let shifted = multiply_add::<FMA>(x, LOG2_E, ROUND);
    let n = shifted - ROUND;
    let r = multiply_add::<FMA>(n, -LN_2[1], multiply_add::<FMA>(n, -LN_2[0], x));
    (shifted.to_bits() << 52, multiply_add::<FMA>(r * r, series::<FMA, TERMS>(r, EXP_SERIES), r))
}

#[inline(always)]
fn exp_with<const FMA: bool, const TERMS: usize>(x: f64) -> f64 {
    let (exponent, m) = split_exp::<FMA, TERMS>(x);
    let y = if x >= -708.396_418_532_264 { f64::from_bits((1.0 + m).to_bits().wrapping_add(exponent)) } else { 0.0 };
    if x <= LARGEST_EXPONENT { y } else { x + f64::INFINITY }
}

/// For a positive, normal `x` that was scaled by `2^scaled`.
#[inline(always)]
fn log_with<const FMA: bool, const TERMS: usize>(x: f64, scaled: f64) -> f64 {
    let biased = x.to_bits().wrapping_add(1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let n = f64::from_bits(ROUND.to_bits() | biased) - (ROUND + 1023.0 + scaled);
    let f = f64::from_bits(x.to_bits().wrapping_sub(biased << 52).wrapping_add(1.0_f64.to_bits())) - 1.0;
    let s = f / (2.0 + f);
    let tail = multiply_add::<FMA>(s * s, series::<FMA, TERMS>(s * s, LOG_SERIES), -f);
    multiply_add::<FMA>(n, LN_2[0], f + multiply_add::<FMA>(s, tail, n * LN_2[1]))
}

/// Good to about 27 bits.
#[inline(always)]
pub fn rough_exp<const FMA: bool>(x: f64) -> f64 {
    exp_with::<FMA, 6>(x)
}

/// Good to about 34 bits, for a positive, normal `x`.
#[inline(always)]
pub fn rough_log<const FMA: bool>(x: f64) -> f64 {
    log_with::<FMA, 5>(x, 0.0)
}

#[inline(always)]
pub fn exp<const FMA: bool>(x: f64) -> f64 {
    exp_with::<FMA, 12>(x)
}

#[inline(always)]
pub fn log<const FMA: bool>(x: f64) -> f64 {
    let (normal, scaled) = if x < f64::MIN_POSITIVE { (x * 4_503_599_627_370_496.0, 52.0) } else { (x, 0.0) };
    let y = log_with::<FMA, 10>(normal, scaled);
    let y = if x < f64::INFINITY { y } else { x };
    let y = if x < 0.0 { f64::NAN } else { y };
    if x == 0.0 { f64::NEG_INFINITY } else { y }
}

#[inline(always)]
pub fn tanh<const FMA: bool>(x: f64) -> f64 {
    let size = if x.abs() > 20.0 { 20.0 } else { x.abs() };
    let (exponent, m) = split_exp::<FMA, 12>(size + size);
    let scale = f64::from_bits(exponent.wrapping_add(1.0_f64.to_bits()));
    let t = multiply_add::<FMA>(scale, m, scale - 1.0);
    (t / (t + 2.0)).copysign(x)
}

#[inline(always)]
pub fn logistic<const FMA: bool>(x: f64) -> f64 {
    1.0 / (1.0 + exp::<FMA>(-x))
}
