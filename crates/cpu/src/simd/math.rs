//! Single-precision functions without branches, so that a chunk of them becomes vector instructions.
//!
//! The polynomials are minimax fits, highest degree first. `FMA` says whether to fuse multiplies and adds.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LOG2_E, PI};

use super::math64;

/// Adding this rounds to an integer, and leaves that integer in the low bits.
const ROUND: f32 = 12_582_912.0;
/// ln 2 in two parts, the first so short that its multiples are exact.
const LN_2: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
/// Beyond this, [`sin`], [`cos`] and [`tan`] lose accuracy.
pub const LARGEST_ANGLE: f32 = 1e6;

#[inline(always)]
pub fn multiply_add<const FMA: bool>(a: f32, b: f32, c: f32) -> f32 {
    if FMA { a.mul_add(b, c) } else { a * b + c }
}

#[inline(always)]
fn polynomial<const FMA: bool, const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let (mut sum, mut at) = (coefficients[0], 1);
    while at < N {
        sum = multiply_add::<FMA>(sum, x, coefficients[at]);
        at += 1;
    }
    sum
}

/// `n` in an exponent field, and `m`, such that `e^x = 2^n (1 + m)`.
#[inline(always)]
fn split_exp<const FMA: bool>(x: f32) -> (u32, f32) {
    let shifted = multiply_add::<FMA>(x, LOG2_E, ROUND);
    let n = shifted - ROUND;
    let r = multiply_add::<FMA>(n, -LN_2[1], multiply_add::<FMA>(n, -LN_2[0], x));
    let tail = polynomial::<FMA, 5>(r, [0.001_388_251_5, 0.008_366_538, 0.041_667_2, 0.166_665_43, 0.499_999_97]);
    (shifted.to_bits() << 23, multiply_add::<FMA>(r * r, tail, r))
}

/// For `x` up to 88. Results below the normal range are zero, as is that of a NaN.
#[inline(always)]
pub fn exp_finite<const FMA: bool>(x: f32) -> f32 {
    let (exponent, m) = split_exp::<FMA>(x);
    if x >= -87.336_54 { f32::from_bits((1.0 + m).to_bits().wrapping_add(exponent)) } else { 0.0 }
}

#[inline(always)]
pub fn exp<const FMA: bool>(x: f32) -> f32 {
    let finite = exp_finite::<FMA>(x);
    if x <= 88.722_83 { finite } else { x + f32::INFINITY }
}

#[inline(always)]
pub fn expm1<const FMA: bool>(x: f32) -> f32 {
    let (exponent, m) = split_exp::<FMA>(x);
    // Half the scale, since the whole may overflow where the result does not.
    let half = f32::from_bits(exponent.wrapping_add(0.5_f32.to_bits()));
    let y = 2.0 * multiply_add::<FMA>(half, m, half - 0.5);
    let y = if x < -18.0 { -1.0 } else { y };
    let y = if x.abs() < 1e-8 { x } else { y };
    if x <= 88.722_83 { y } else { x + f32::INFINITY }
}

#[inline(always)]
pub fn tanh<const FMA: bool>(x: f32) -> f32 {
    let size = if x.abs() > 10.0 { 10.0 } else { x.abs() };
    let (exponent, m) = split_exp::<FMA>(size + size);
    let scale = f32::from_bits(exponent.wrapping_add(1.0_f32.to_bits()));
    let t = multiply_add::<FMA>(scale, m, scale - 1.0);
    (t / (t + 2.0)).copysign(x)
}

#[inline(always)]
pub fn logistic<const FMA: bool>(x: f32) -> f32 {
    1.0 / (1.0 + exp::<FMA>(-x))
}

#[inline(always)]
pub fn log<const FMA: bool>(x: f32) -> f32 {
    let subnormal = x < f32::MIN_POSITIVE;
    let bits = (if subnormal { x * 8_388_608.0 } else { x }).to_bits();
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(bits.wrapping_sub((exponent as u32) << 23)) - 1.0;
    let n = exponent as f32 - if subnormal { 23.0 } else { 0.0 };
    let tail = polynomial::<FMA, 9>(
        f,
        [
            -0.076_322_086,
            0.127_608_3,
            -0.131_606_47,
            0.142_018_87,
            -0.166_233_26,
            0.200_012_2,
            -0.250_008_23,
            0.333_333_3,
            -0.5,
        ],
    );
    let y = multiply_add::<FMA>(n, LN_2[0], f + multiply_add::<FMA>(f * f, tail, n * LN_2[1]));
    let y = if x < f32::INFINITY { y } else { x };
    let y = if x < 0.0 { f32::NAN } else { y };
    if x == 0.0 { f32::NEG_INFINITY } else { y }
}

#[inline(always)]
pub fn log1p<const FMA: bool>(x: f32) -> f32 {
    let sum = 1.0 + x;
    // The second term restores what rounding took from the sum.
    let lost = (x - (sum - 1.0)) / sum;
    let y = log::<FMA>(sum) + if lost.abs() < 1.0 { lost } else { 0.0 };
    if sum == 1.0 { x } else { y }
}

#[inline(always)]
pub fn erf<const FMA: bool>(x: f32) -> f32 {
    let t = if x.abs() > 4.0 { 4.0 } else { x.abs() };
    let near = polynomial::<FMA, 7>(
        t * t,
        [7.889_119e-5, -8.020_841e-4, 0.005_189_535, -0.026_854_444, 0.112_836, -0.376_126_26, 0.128_379_17],
    );
    let far = polynomial::<FMA, 7>(
        t,
        [-1.413_383_9e-5, 3.523_321_6e-4, -0.003_764_660_3, 0.024_025_51, -0.106_549_11, -0.634_958_3, -1.128_697_2],
    );
    let (near, far) = (multiply_add::<FMA>(t, near, t), 1.0 - exp_finite::<FMA>(t * far));
    (if t > 1.0 { far } else { near }).copysign(x)
}

/// The quarter turns in `x`, and the sine and cosine of what is left.
#[inline(always)]
fn quadrant<const FMA: bool>(x: f32) -> (u32, f32, f32) {
    /// π/2 in two parts, the first so short that its multiples are exact.
    const QUARTER: [f64; 2] = [1.570_796_326_734_125_6, 6.077_100_506_506_192e-11];
    let wide = f64::from(x);
    let shifted = math64::multiply_add::<FMA>(wide, std::f64::consts::FRAC_2_PI, math64::ROUND);
    let n = shifted - math64::ROUND;
    let r = math64::multiply_add::<FMA>(n, -QUARTER[1], math64::multiply_add::<FMA>(n, -QUARTER[0], wide)) as f32;
    let s = r * r;
    let sine = multiply_add::<FMA>(r * s, polynomial::<FMA, 3>(s, [-1.951_647_9e-4, 0.008_332_172, -0.166_666_55]), r);
    let cosine = polynomial::<FMA, 5>(s, [2.443_753_1e-5, -0.001_388_736, 0.041_666_646, -0.5, 1.0]);
    (shifted.to_bits() as u32, sine.copysign(r), cosine)
}

#[inline(always)]
fn turned(turns: u32, sine: f32, cosine: f32) -> f32 {
    f32::from_bits((if turns & 1 == 0 { sine } else { cosine }).to_bits() ^ (turns & 2) << 30)
}

#[inline(always)]
pub fn sin<const FMA: bool>(x: f32) -> f32 {
    let (turns, sine, cosine) = quadrant::<FMA>(x);
    turned(turns, sine, cosine)
}

#[inline(always)]
pub fn cos<const FMA: bool>(x: f32) -> f32 {
    let (turns, sine, cosine) = quadrant::<FMA>(x);
    turned(turns.wrapping_add(1), sine, cosine)
}

#[inline(always)]
pub fn tan<const FMA: bool>(x: f32) -> f32 {
    let (turns, sine, cosine) = quadrant::<FMA>(x);
    let even = turns & 1 == 0;
    (if even { sine } else { -cosine }) / if even { cosine } else { sine }
}

#[inline(always)]
pub fn atan2<const FMA: bool>(y: f32, x: f32) -> f32 {
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let t = if small == large { 1.0 } else { small / large };
    let t = if (small == 0.0) & (large == 0.0) { 0.0 } else { t };
    let tail = polynomial::<FMA, 8>(
        t * t,
        [
            0.002_974_543_3,
            -0.016_580_997,
            0.043_553_24,
            -0.075_805_53,
            0.106_789_29,
            -0.142_142_06,
            0.199_941_37,
            -0.333_331_67,
        ],
    );
    let angle = multiply_add::<FMA>(t * t * t, tail, t);
    let angle = if steep { FRAC_PI_2 - angle } else { angle };
    (if x.is_sign_negative() { PI - angle } else { angle }).copysign(y)
}

#[inline(always)]
pub fn pow<const FMA: bool>(x: f32, y: f32) -> f32 {
    let size = x.abs();
    let log = math64::rough_log::<FMA>(f64::from(size));
    let log = if size == 0.0 { f64::NEG_INFINITY } else { log };
    let log = if size < f32::INFINITY { log } else { f64::from(size) };
    let power = math64::rough_exp::<FMA>(f64::from(y) * log) as f32;
    let power = if (size == 1.0) & (y.abs() == f32::INFINITY) { 1.0 } else { power };
    let (whole, even) = (y.trunc() == y, (y * 0.5).trunc() * 2.0 == y);
    let power = if whole & !even { power.copysign(x) } else { power };
    let power = if (x < 0.0) & (size < f32::INFINITY) & !whole { f32::NAN } else { power };
    if (x == 1.0) | (y == 0.0) { 1.0 } else { power }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every 65,521st bit pattern, and the values where functions change their behaviour.
    fn samples() -> impl Iterator<Item = f32> {
        let edges = [0.0, 1.0, 0.5, 2.0, 3.0, 88.722_83, 88.722_84, 87.336_54, f32::MAX, f32::INFINITY, f32::NAN];
        edges.into_iter().flat_map(|x| [x, -x]).chain((0..u32::MAX).step_by(65_521).map(f32::from_bits))
    }

    fn ulps(got: f32, exact: f64) -> f64 {
        let rounded = exact as f32;
        let flushed = got == 0.0 && rounded.abs() < f32::MIN_POSITIVE;
        match rounded {
            _ if rounded.is_nan() && got.is_nan() => 0.0,
            _ if rounded.is_nan() || got.is_nan() || rounded.is_sign_negative() != got.is_sign_negative() => f64::MAX,
            _ if rounded == got || flushed => 0.0,
            _ => (f64::from(got) - exact).abs() / f64::from(rounded.abs() - rounded.abs().next_down()).min(1e32),
        }
    }

    fn within_bounds<const FMA: bool>() {
        type Case = (&'static str, fn(f32) -> f32, fn(f64) -> f64, f64);
        let cases: [Case; 10] = [
            ("exp", exp::<FMA>, libm::exp, 1.5),
            ("expm1", expm1::<FMA>, libm::expm1, 2.5),
            ("log", log::<FMA>, libm::log, 1.5),
            ("log1p", log1p::<FMA>, libm::log1p, 2.0),
            ("tanh", tanh::<FMA>, libm::tanh, 3.0),
            ("logistic", logistic::<FMA>, |x| 1.0 / (1.0 + libm::exp(-x)), 3.0),
            ("erf", erf::<FMA>, libm::erf, 2.0),
            ("sin", sin::<FMA>, libm::sin, 2.0),
            ("cos", cos::<FMA>, libm::cos, 2.0),
            ("tan", tan::<FMA>, libm::tan, 3.5),
        ];
        for (name, ours, exact, bound) in cases {
            let is_angle = matches!(name, "sin" | "cos" | "tan");
            for x in samples().filter(|x| !(is_angle && x.abs() > LARGEST_ANGLE)) {
                let error = ulps(ours(x), exact(x.into()));
                assert!(error <= bound, "{name}({x:e}) is {:e}, off by {error} ulp", ours(x));
            }
        }
        let few: Vec<f32> = samples().take(22).chain(samples().step_by(331)).chain([1.000_1, -1.5, 1e5, 7.0]).collect();
        for (x, y) in few.iter().flat_map(|&x| few.iter().map(move |&y| (x, y))) {
            assert!(ulps(pow::<FMA>(x, y), libm::pow(x.into(), y.into())) <= 1.0, "pow({x:e}, {y:e})");
            assert!(ulps(atan2::<FMA>(x, y), libm::atan2(x.into(), y.into())) <= 3.0, "atan2({x:e}, {y:e})");
        }
    }

    #[test]
    fn functions_are_within_their_stated_ulps() {
        within_bounds::<true>();
        within_bounds::<false>();
    }
}
