//! Polynomials fitted while planning, so that no table of coefficients has to be trusted.

use std::f64::consts::PI;
use std::ops::Range;

use gantry_hlo::ElementType;

use super::Value;
use super::value::Operand;

/// The first of a pair for `f32`, and the second for `f64`.
pub fn by_precision<T>(x: Value, [single, double]: [T; 2]) -> T {
    if x.element() == ElementType::F64 { double } else { single }
}

/// `coefficients[k]` multiplies `x` to the power `k`.
pub fn polynomial<'b>(x: Value<'b>, coefficients: &[f64]) -> Value<'b> {
    let (&last, others) = coefficients.split_last().unwrap_or((&0.0, &[]));
    others.iter().rfold(last.beside(x), |sum, &coefficient| sum * x + coefficient)
}

/// Interpolates a smooth function at the Chebyshev points of `range`, with so many terms for each precision.
pub fn fitted<'b>(x: Value<'b>, range: Range<f64>, terms: [usize; 2], function: &dyn Fn(f64) -> f64) -> Value<'b> {
    let terms = by_precision(x, terms);
    let (middle, radius) = ((range.start + range.end) / 2.0, (range.end - range.start) / 2.0);
    // Chebyshev's polynomial of a degree at a point. A small angle, and samples near zero, keep rounding errors small.
    let at = |degree: usize, point: usize| {
        let steps = (degree * (2 * point + 1) % (4 * terms)).abs_diff(2 * terms) as f64 - terms as f64;
        libm::sin(PI * steps / (2 * terms) as f64)
    };
    let level = function(middle + radius * at(1, terms / 2));
    let samples: Vec<f64> = (0..terms).map(|point| function(middle + radius * at(1, point)) - level).collect();

    // `current` is Chebyshev's polynomial of each degree in turn, by powers. That of degree -1 is that of degree 1.
    let (mut previous, mut current, mut sum) = (vec![0.0; terms + 1], vec![0.0; terms + 1], vec![0.0; terms]);
    (previous[1], current[0], sum[0]) = (1.0, 1.0, level);
    for degree in 0..terms {
        let inner: f64 = samples.iter().enumerate().map(|(point, sample)| sample * at(degree, point)).sum();
        let weight = inner * if degree == 0 { 1.0 } else { 2.0 } / terms as f64;
        sum.iter_mut().zip(&current).for_each(|(sum, coefficient)| *sum += weight * coefficient);
        let next = (0..=terms).map(|power| if power > 0 { 2.0 * current[power - 1] } else { 0.0 } - previous[power]);
        let next = next.collect();
        previous = std::mem::replace(&mut current, next);
    }
    polynomial((x - middle) * (1.0 / radius), &sum)
}
