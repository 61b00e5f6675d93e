//! The special functions that libm lacks, from their defining series.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

/// The Bernoulli numbers B2, B4, … B16.
const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

pub fn erf_inv(x: f64) -> f64 {
    let size = x.abs();
    if size == 1.0 {
        return x * f64::INFINITY;
    }
    // Newton's method, from a start that is within 12%.
    let mut y = if size < 0.5 { size / FRAC_2_SQRT_PI } else { (-libm::log((1.0 - size) * (1.0 + size))).sqrt() };
    for _ in 0..12 {
        let slope = FRAC_2_SQRT_PI * libm::exp(-y * y);
        let tail = libm::erfc(y);
        y += if size < 0.5 { size - libm::erf(y) } else { tail * libm::log(tail / (1.0 - size)) } / slope;
    }
    y.copysign(x)
}

pub fn digamma(mut x: f64) -> f64 {
    if x <= 0.0 {
        return if x == x.floor() { f64::NAN } else { digamma(1.0 - x) - PI / libm::tan(PI * (x - x.round())) };
    }
    let mut sum = 0.0;
    while x < 12.0 {
        sum -= 1.0 / x;
        x += 1.0;
    }
    let orders = (1..).map(|k| f64::from(2 * k));
    let tail: f64 = BERNOULLI.iter().zip(orders).map(|(number, order)| number / (order * libm::pow(x, order))).sum();
    sum + libm::log(x) - 0.5 / x - tail
}

/// Hurwitz's zeta function, by the Euler-Maclaurin formula.
pub fn zeta(s: f64, q: f64) -> f64 {
    if s == 1.0 {
        return f64::INFINITY;
    }
    if s < 1.0 || (q <= 0.0 && s != s.floor()) {
        return f64::NAN;
    }
    if q <= 0.0 && q == q.floor() {
        return if s % 2.0 == 0.0 { f64::INFINITY } else { f64::NAN };
    }
    if q < 0.0 {
        // The terms below zero mirror the start of another such sum.
        return zeta(s, q - q.floor()) + libm::pow(-1.0, s) * (zeta(s, q.ceil() - q) - zeta(s, 1.0 - q));
    }
    let head: f64 = (0..24).map(|k| libm::pow(q + f64::from(k), -s)).sum();
    let edge = q + 24.0;
    let (mut factor, mut tail) = (s / (2.0 * edge), 0.5);
    for (number, order) in BERNOULLI.iter().zip((1..).map(|k| f64::from(2 * k))) {
        tail += number * factor;
        factor *= (s + order - 1.0) * (s + order) / ((order + 1.0) * (order + 2.0) * edge * edge);
    }
    let last = libm::pow(edge, -s);
    head + libm::pow(edge, 1.0 - s) / (s - 1.0) + if last == 0.0 { 0.0 } else { last * tail }
}

pub fn polygamma(order: f64, x: f64) -> f64 {
    match order {
        0.0 => digamma(x),
        _ if order < 0.0 || order != order.floor() => f64::NAN,
        _ => (2.0 * (order % 2.0) - 1.0) * libm::tgamma(order + 1.0) * zeta(order + 1.0, x),
    }
}

/// The modified Bessel function of order 1, times `exp(-|x|)`.
pub fn bessel_i1e(x: f64) -> f64 {
    let size = x.abs();
    let series =
        |terms: u32, ratio: &dyn Fn(f64) -> f64| (1..=terms).rev().fold(1.0, |sum, k| 1.0 + sum * ratio(f64::from(k)));
    let value = if size < 25.0 {
        size / 2.0 * libm::exp(-size) * series(60, &|k| size * size / (4.0 * k * (k + 1.0)))
    } else {
        series(30, &|k| ((2.0 * k - 1.0) * (2.0 * k - 1.0) - 4.0) / (8.0 * k * size)) / (2.0 * PI).sqrt() / size.sqrt()
    };
    value.copysign(x)
}
