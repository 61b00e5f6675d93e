//! Single-precision functions that work in double precision in places, and so exist only precompiled.

use std::f32::consts::{FRAC_PI_2, PI};

use super::word::{float, multiply_add};
use super::{math, math64};

/// Beyond this, [`sin`], [`cos`] and [`tan`] lose accuracy.
pub const LARGEST_ANGLE: f32 = 1e6;

#[inline(always)]
fn polynomial<const FMA: bool, const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    math::polynomial(float::<FMA>(x), coefficients).float()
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
