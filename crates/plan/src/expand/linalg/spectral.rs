//! Eigenvalues and singular values, by Jacobi's rotations.
//!
//! Round `r` pairs each coordinate `i` with `r - i`, modulo the size. The pairs of a round are disjoint and rotate
//! together, and a sweep of all rounds meets every pair once.

use gantry_hlo::{BinaryOp, ElementType, Indexing, Op};

use super::{COLUMNS, ROWS, Value, factor};
use crate::expand::fit::by_precision;
use crate::expand::structure::sort;

const MOST_SWEEPS: f64 = 30.0;

/// The rotations of one round. Each field but `partners` is a row.
struct Rotations<'b> {
    partners: Value<'b>,
    sine: Value<'b>,
    /// One minus the cosine, which loses less to rounding.
    versine: Value<'b>,
    is_active: Value<'b>,
}

/// Exchanges each slice along `dim` with its partner's.
fn exchange<'b>(a: Value<'b>, dim: usize, partners: Value<'b>) -> Value<'b> {
    let (dims, window_dims) = (a.dims(), (0..3).filter(|&other| other != dim).collect());
    let indexing = Indexing {
        window_dims,
        collapsed_dims: vec![dim],
        index_map: vec![dim],
        index_vector_dim: 1,
        ..Indexing::default()
    };
    let mut slice_sizes = dims.clone();
    slice_sizes[dim] = 1;
    a.moved(&dims, Op::Gather { indexing: Box::new(indexing), slice_sizes }, &[partners.reshape(&[dims[dim], 1])])
}

impl<'b> Rotations<'b> {
    /// Makes `off`, each coordinate's coupling to its partner, zero where it is over `noise` units of rounding.
    fn new(partners: Value<'b>, diagonal: Value<'b>, off: Value<'b>, noise: f64) -> Self {
        // Both of a pair must see the very same coupling, or the rotation would not be unitary.
        let (own, other) = (partners.coordinate(COLUMNS), exchange(diagonal, COLUMNS, partners));
        let is_second = own.gt(partners);
        let off = off.unless(is_second, exchange(off, COLUMNS, partners).conj());
        let (size, epsilon) = (off.abs(), by_precision(diagonal, [f32::EPSILON.into(), f64::EPSILON]));
        let negligible = (diagonal.abs().sqrt() * other.abs().sqrt()).max(epsilon * epsilon) * (epsilon * noise);
        let is_active = size.gt(negligible) & own.ne(partners);

        let ratio = (other - diagonal) / (size * 2.0);
        let tangent = 1.0 / (ratio.abs() + (1.0 + ratio * ratio).sqrt());
        let secant = (1.0 + tangent * tangent).sqrt();
        let is_negative = other.lt(diagonal) | (other.eq(diagonal) & is_second);
        let sine = off.over_real(size).times_real(tangent.unless(is_negative, -tangent) / secant);
        let versine = tangent * tangent / (secant * (secant + 1.0));
        Self { partners, sine: sine.unless(!is_active, 0.0), versine: versine.unless(!is_active, 0.0), is_active }
    }

    fn apply_to_columns(&self, a: Value<'b>) -> Value<'b> {
        a - (a.times_real(self.versine) + self.sine.conj() * exchange(a, COLUMNS, self.partners))
    }

    fn apply_adjoint_to_rows(&self, a: Value<'b>) -> Value<'b> {
        a - (a.times_real(self.versine.transposed()) + self.sine.transposed() * exchange(a, ROWS, self.partners))
    }
}

/// Sweeps until nothing rotates. `round` gives the next matrix from a matrix and the partners. Gives the last matrix,
/// and the product of the rotations.
fn converge<'b>(a: Value<'b>, round: fn(Value<'b>, Value<'b>) -> (Value<'b>, Rotations<'b>)) -> [Value<'b>; 2] {
    let (builder, [batch, _, size]) = (a.builder, a.extents());
    let state =
        [a, a.identity(size, size), builder.scalar(ElementType::S32, 0.0), builder.scalar(ElementType::Pred, 1.0)];
    let sweep = |outer: &[Value<'b>]| {
        let none = builder.scalar(ElementType::Pred, 0.0).stretch(&[batch, 1, size]);
        let swept = builder.repeat(size, &[outer[0], outer[1], none], |step, state| {
            let partners = (step + size as f64 - state[0].coordinate(COLUMNS)) % size as f64;
            let (a, rotations) = round(state[0], partners);
            vec![a, rotations.apply_to_columns(state[1]), state[2] | rotations.is_active]
        });
        vec![swept[0], swept[1], outer[2] + 1.0, swept[2].reduce(&[0, ROWS, COLUMNS], BinaryOp::Or, 0.0).reshape(&[])]
    };
    let state = builder.repeat_while(&state, |state| state[3] & state[2].lt(MOST_SWEEPS), sweep);
    [state[0], state[1]]
}

/// The size of the largest element, to work in units of. It is NaN if the matrix is not finite.
fn unit(a: Value) -> Value {
    let largest = a.abs().largest(&[ROWS, COLUMNS]);
    largest.unless(largest.eq(0.0), 1.0).unless(!largest.finite(), f64::NAN)
}

/// The factor that makes a column's first large element positive, which settles the sign that is otherwise free.
fn settling_phase<'b>(vectors: Value<'b>, unit: Value<'b>) -> Value<'b> {
    let sizes = vectors.abs();
    let first = vectors.in_row(sizes.ge(sizes.largest(&[ROWS]) * 0.61).first_along(ROWS));
    first.conj().over_real(first.abs().unless(unit.ne(unit), f64::NAN))
}

/// The columns of `a` in the ascending order of a row of keys.
fn sorted<'b>(a: Value<'b>, keys: Value<'b>) -> Value<'b> {
    let (key, item) = (keys.element(), a.element());
    let comparator = a.builder.combiner(&[key, key, item, item], |pairs| pairs[0].lt(pairs[1]));
    sort(&[keys.stretch(&a.dims()), a], COLUMNS, comparator)[1]
}

/// Gives the eigenvectors as columns, and the ascending eigenvalues.
pub fn eigh(given: Value, lower: bool) -> [Value; 2] {
    let (row, column) = (given.coordinate(ROWS), given.coordinate(COLUMNS));
    let a = given.unless(if lower { column.gt(row) } else { column.lt(row) }, given.adjoint());
    let unit = unit(a);
    let [a, vectors] = converge(a.over_real(unit), |a, partners| {
        let rotations = Rotations::new(partners, a.diagonal().real(), a.in_row(partners).conj(), 1.0);
        let rotated = rotations.apply_adjoint_to_rows(rotations.apply_to_columns(a));
        (rotated.unless(rotations.is_active & a.coordinate(ROWS).eq(partners), 0.0), rotations)
    });
    let values = a.diagonal().real() * unit;
    [sorted(vectors * settling_phase(vectors, unit), values), sorted(values, values)]
}

/// Gives U, the descending singular values, and V.
pub fn svd(given: Value, is_full: bool) -> [Value; 3] {
    let [_, rows, columns] = given.extents();
    if rows < columns {
        let [v, values, u] = svd(given.adjoint(), is_full);
        return [u, values, v];
    }
    let unit = unit(given);
    let [a, v] = converge(given.over_real(unit), |a, partners| {
        let off = (a.conj() * exchange(a, COLUMNS, partners)).sum(&[ROWS]);
        let rotations = Rotations::new(partners, a.squared_size().sum(&[ROWS]), off, 4.0);
        (rotations.apply_to_columns(a), rotations)
    });
    let (values, phase) = (a.squared_size().sum(&[ROWS]).sqrt() * unit, settling_phase(v, unit));
    // The columns are now orthogonal. QR normalises them, and completes the basis where some are zero.
    let [factors, scales] = factor::qr(sorted(a * phase, -values));
    let width = if is_full { rows } else { columns };
    let u = factor::householder_product(factors, scales, width);
    let is_flipped = factors.diagonal().real().extend(COLUMNS, width).lt(0.0);
    [u.unless(is_flipped, -u), sorted(values, -values), sorted(v * phase, -values)]
}
