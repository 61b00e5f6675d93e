//! Special functions of real numbers, from the elementary ones.

use std::f64::consts::{LN_2, PI, TAU};

use gantry_hlo::{BinaryOp, UnaryOp};

use super::Value;
use super::fit::{by_precision, fitted, polynomial};
use super::value::unsigned;

/// The Bernoulli numbers B2, B4, … B14.
const BERNOULLI: [f64; 7] = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];

/// From here on, adding 1 to a square changes nothing in any precision.
const LARGE: f64 = 1e9;

/// Narrow floats give an `f32`.
pub fn unary(op: UnaryOp, operand: Value) -> Value {
    let x = operand.widened();
    match op {
        UnaryOp::Real => operand,
        UnaryOp::Imag => operand.filled(0.0),
        UnaryOp::Atan => x.atan2(1.0),
        UnaryOp::Asin => x.atan2(((1.0 - x) * (1.0 + x)).sqrt()),
        UnaryOp::Acos => ((1.0 - x) * (1.0 + x)).sqrt().atan2(x),
        UnaryOp::Sinh => {
            let (size, grown) = (x.abs(), x.abs().expm1());
            ((grown + grown / (grown + 1.0)) * 0.5).unless(size.gt(20.0), unary(UnaryOp::Cosh, x)).with_sign_of(x)
        }
        UnaryOp::Cosh => {
            // The exponential alone would overflow before its half does.
            let root = (x.abs() * 0.5).exp();
            root * 0.5 * root + 0.5 / (root * root)
        }
        UnaryOp::Asinh => {
            let size = x.abs();
            let moderate = (size + size * size / (1.0 + (1.0 + size * size).sqrt())).log1p();
            moderate.unless(size.gt(LARGE), size.log() + LN_2).with_sign_of(x)
        }
        UnaryOp::Acosh => {
            let moderate = (x - 1.0 + ((x - 1.0) * (x + 1.0)).sqrt()).log1p();
            moderate.unless(x.gt(LARGE), x.log() + LN_2).unless(x.lt(1.0), f64::NAN)
        }
        UnaryOp::Atanh => ((x.abs() * 2.0 / (1.0 - x.abs())).log1p() * 0.5).with_sign_of(x),
        UnaryOp::Erfc => erfc(x),
        UnaryOp::ErfInv => erf_inv(x),
        UnaryOp::Lgamma => lgamma(x),
        UnaryOp::Digamma => digamma(x),
        UnaryOp::BesselI1e => bessel_i1e(x),
        _ => x.unary(op),
    }
}

pub fn binary<'b>(op: BinaryOp, a: Value<'b>, b: Value<'b>) -> Value<'b> {
    match op {
        BinaryOp::NextAfter => next_after(a, b),
        BinaryOp::Zeta => zeta(a.widened(), b.widened()),
        _ => polygamma(a.widened(), b.widened()),
    }
}

/// Works on the bits alone, since a device may flush subnormal numbers.
fn next_after<'b>(from: Value<'b>, toward: Value<'b>) -> Value<'b> {
    let width = from.element().bits();
    let [a, b] = [from, toward].map(|value| value.bitcast(unsigned(width)));
    let sign = a.with_bits(1 << (width - 1));
    let [size_a, size_b] = [a, b].map(|bits| bits & !sign);
    let shrinks = size_a.gt(size_b) | ((a ^ b) & sign).ne(0.0);
    let stepped = (a + 1.0).unless(shrinks, a - 1.0).unless(size_a.eq(0.0), (b & sign) | 1.0);
    let next = stepped.unless(a.eq(b) | (size_a | size_b).eq(0.0), b);
    next.bitcast(from.element()).unless(from.ne(from) | toward.ne(toward), f64::NAN)
}

fn erfc(x: Value) -> Value {
    let size = x.abs().min(28.0);
    let near = 2.0 / (2.0 + size);
    let least = by_precision(x, [2.0 / 12.0, 2.0 / 28.5]);
    let scaled = fitted(near, least..1.0, [10, 24], &|near| {
        let x = 2.0 / near - 2.0;
        let coarse = (x * 64.0).round() / 64.0;
        libm::erfc(x) * libm::exp(coarse * coarse) * libm::exp((x - coarse) * (x + coarse)) / near
    });
    // The square of a short number is exact, so the exponential has no rounding error to magnify.
    let coarse = (size * 64.0).round() * (1.0 / 64.0);
    let tail = (-(coarse * coarse)).exp() * (((coarse - size) * (coarse + size)).exp() * near * scaled);
    tail.unless(x.lt(0.0), 2.0 - tail)
}

fn erf_inv(x: Value) -> Value {
    // The result over its argument, given `depth = -log(1 - x²)`, by bisection.
    let ratio = |depth: f64| {
        let x = (-libm::expm1(-depth)).sqrt();
        let tail = libm::exp(-depth) / (1.0 + x);
        let is_below = |y: f64| if x < 0.5 { libm::erf(y) < x } else { libm::erfc(y) > tail };
        (0..64).map(|step| libm::ldexp(4.0, -step)).fold(0.0, |y, step| if is_below(y + step) { y + step } else { y })
            / x
    };
    let depth = -((1.0 - x) * (1.0 + x)).log();
    let central = fitted(depth, 0.0..5.0, [10, 24], &ratio);
    let outer = fitted(depth.sqrt(), 2.23..by_precision(x, [4.1, 6.1]), [10, 32], &|root| ratio(root * root));
    central.unless(depth.gt(5.0), outer).unless(x.abs().eq(1.0), f64::INFINITY) * x
}

/// The sum over `k` of `B(2k) * weight(2k) / x^(2k - 2)`.
fn bernoulli_series(x: Value, weight: fn(f64) -> f64) -> Value {
    let terms = BERNOULLI.iter().zip(1..=by_precision(x, [4, 7]));
    polynomial(1.0 / (x * x), &terms.map(|(number, k)| number * weight(f64::from(2 * k))).collect::<Vec<_>>())
}

fn lgamma(x: Value) -> Value {
    let size = x.abs();
    // Dividing out the roots at 1 and 2 keeps the relative error small beside them.
    let is_below_one = size.lt(1.0);
    let past_one = (size - 1.0).unless(is_below_one, size);
    let quotient = fitted(past_one, 0.0..2.0, [14, 30], &|t| libm::lgamma(1.0 + t) / (t * (t - 1.0)));
    let small = quotient * past_one * (past_one - 1.0) - size.log().unless(!is_below_one, 0.0);

    // Stirling's series, after enough steps up for it to converge.
    let (mut z, mut product) = (size, size.filled(1.0));
    for _ in 0..by_precision(x, [0, 8]) {
        let is_low = z.lt(11.0);
        (z, product) = (z.unless(is_low, z + 1.0), product.unless(is_low, product * z));
    }
    let series = bernoulli_series(z, |order| 1.0 / (order * (order - 1.0))) / z;
    let large = (z - 0.5) * (z.log() - 1.0) + (libm::log(TAU) - 1.0) / 2.0 + series - product.log();

    let positive = large.unless(size.lt(3.0), small);
    let reflected = -(((x - x.round()).abs() * PI).sin() * (1.0 / PI)).log() - size.log() - positive;
    let is_infinite = x.eq(f64::INFINITY) | (x.lt(0.0) & x.eq(x.floor()));
    positive.unless(x.lt(0.0), reflected).unless(is_infinite, f64::INFINITY)
}

fn digamma(x: Value) -> Value {
    let is_reflected = x.le(0.0);
    let (start, steps) = (x.unless(is_reflected, 1.0 - x), by_precision(x, [4, 10]));
    let z = start + f64::from(steps);
    let asymptotic = z.log() - 0.5 / z - bernoulli_series(z, |order| 1.0 / order) / (z * z);
    let positive = (0..steps).rfold(asymptotic, |sum, step| sum - 1.0 / (start + f64::from(step)));
    let reflected = (positive - PI / ((x - x.round()) * PI).tan()).unless(x.eq(x.floor()), f64::NAN);
    positive.unless(is_reflected, reflected)
}

/// The Euler-Maclaurin formula, for positive `q`.
fn zeta_series<'b>(s: Value<'b>, q: Value<'b>) -> Value<'b> {
    let (dims, terms) = (q.dims(), by_precision(q, [6, 14]));
    let wide = [&dims[..], &[terms]].concat();
    let head = (q.builder.iota(q.element(), &wide, dims.len()) + q).pow(-s).sum(&[dims.len()]).reshape(&dims);
    let edge = q + terms as f64;
    let (mut factor, mut tail) = (s / (edge * 2.0), q.filled(0.5));
    for (number, order) in BERNOULLI.iter().zip((1..).map(|k| f64::from(2 * k))) {
        tail = tail + factor * *number;
        factor = factor * ((s + (order - 1.0)) * (s + order) / (edge * edge * ((order + 1.0) * (order + 2.0))));
    }
    let last = edge.pow(-s);
    head + edge.pow(1.0 - s) / (s - 1.0) + (last * tail).unless(last.eq(0.0), 0.0)
}

fn zeta<'b>(s: Value<'b>, q: Value<'b>) -> Value<'b> {
    // The terms below zero mirror the start of another such sum.
    let (is_negative, fraction, is_even) = (q.le(0.0), q - q.floor(), (s % 2.0).eq(0.0));
    let [above, below, beyond] =
        [q.unless(is_negative, fraction), -q - (-q).floor(), 1.0 - q].map(|q| zeta_series(s, q));
    let mirrored = above + (beyond - below).unless(is_even, below - beyond);
    let at_pole = q.filled(f64::NAN).unless(is_even, f64::INFINITY);
    let negative = mirrored.unless(fraction.eq(0.0), at_pole).unless(s.ne(s.floor()), f64::NAN);
    above.unless(is_negative, negative).unless(s.lt(1.0), f64::NAN).unless(s.eq(1.0), f64::INFINITY)
}

fn polygamma<'b>(order: Value<'b>, x: Value<'b>) -> Value<'b> {
    let higher = ((order % 2.0) * 2.0 - 1.0) * lgamma(order + 1.0).exp() * zeta(order + 1.0, x);
    higher.unless(order.eq(0.0), digamma(x)).unless(order.lt(0.0) | order.ne(order.floor()), f64::NAN)
}

fn bessel_i1e(x: Value) -> Value {
    // The function over its argument, as Poisson's integral, for which the midpoint rule converges fast.
    let ratio = |x: f64| {
        let points = 16.0 + (6.0 * x.sqrt()).ceil();
        let angles = (0..points as u32).map(|point| PI * (f64::from(point) + 0.5) / points);
        let square_sine = |angle| libm::sin(angle) * libm::sin(angle);
        angles.map(|angle| libm::exp(-2.0 * x * square_sine(angle / 2.0)) * square_sine(angle)).sum::<f64>() / points
    };
    let size = x.abs();
    let near = fitted(size, 0.0..8.0, [19, 30], &|x| ratio(x) * (x + 1.0)) * (size / (size + 1.0));
    let far = fitted(8.0 / size, 0.0..1.0, [7, 22], &|t| ratio(8.0 / t) * libm::pow(8.0 / t, 1.5)) * size.rsqrt();
    near.unless(size.gt(8.0), far).with_sign_of(x)
}
