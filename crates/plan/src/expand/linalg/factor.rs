//! Factorisations that take one step for each column.

use gantry_hlo::{ElementType, Transposition};

use super::{COLUMNS, ROWS, Value};

pub fn triangular_solve<'b>(
    a: Value<'b>,
    b: Value<'b>,
    left_side: bool,
    lower: bool,
    unit_diagonal: bool,
    transpose_a: Transposition,
) -> Value<'b> {
    let (a, lower) = match transpose_a {
        Transposition::None => (a, lower),
        Transposition::Transpose => (a.transposed(), !lower),
        Transposition::Adjoint => (a.adjoint(), !lower),
    };
    if !left_side {
        return triangular_solve(a, b.transposed(), true, lower, unit_diagonal, Transposition::Transpose).transposed();
    }
    let size = a.extents()[ROWS];
    a.builder.repeat(size, &[b, a], |step, state| {
        let (b, a, at) = (state[0], state[1], if lower { step } else { (size - 1) as f64 - step });
        let (row, column) = (b.coordinate(ROWS), a.at(COLUMNS, at));
        let solved = if unit_diagonal { b.at(ROWS, at) } else { b.at(ROWS, at) / column.at(ROWS, at) };
        let is_unsolved = if lower { row.gt(at) } else { row.lt(at) };
        vec![b.unless(is_unsolved, b - column * solved).unless(row.eq(at), solved), a]
    })[0]
}

/// Leaves the other triangle alone. Also gives the status.
pub fn cholesky(a: Value, lower: bool) -> (Value, Value) {
    if !lower {
        let (factor, status) = cholesky(a.adjoint(), true);
        return (factor.adjoint(), status);
    }
    let factor = a.builder.repeat(a.extents()[ROWS], &[a], |step, state| {
        let (a, row, column) = (state[0], state[0].coordinate(ROWS), state[0].coordinate(COLUMNS));
        let given = a.at(COLUMNS, step);
        let root = given.at(ROWS, step).real().sqrt();
        let scaled = given.over_real(root).unless(row.eq(step), root.convert(a.element()));
        let updated = (a - scaled * scaled.adjoint()).unless(column.eq(step), scaled);
        vec![updated.unless(column.lt(step) | row.lt(column), a)]
    })[0];
    (factor, (!factor.diagonal().real().gt(0.0)).status())
}

/// With partial pivoting. Gives the factors, the rows swapped in, counted from 1, and the status.
pub fn lu(a: Value) -> [Value; 3] {
    let [batch, rows, columns] = a.extents();
    let pivots = a.builder.scalar(ElementType::S32, 0.0).stretch(&[batch, 1, rows.min(columns)]);
    let state = a.builder.repeat(rows.min(columns), &[a, pivots], |step, state| {
        let (a, pivots, row, column) = (state[0], state[1], state[0].coordinate(ROWS), state[0].coordinate(COLUMNS));
        let candidates = a.at(COLUMNS, step);
        let size = candidates.real().abs() + candidates.imag().abs();
        let size = size.unless(size.ne(size), 0.0).unless(row.lt(step), -1.0);
        let best = size.eq(size.largest(&[ROWS])).first_along(ROWS);

        let pivot_row = a.in_row(best);
        let swapped = a.unless(row.eq(best), a.at(ROWS, step)).unless(row.eq(step), pivot_row);
        let pivot = pivot_row.at(COLUMNS, step);
        let factors = swapped.at(COLUMNS, step) / pivot.unless(pivot.eq(0.0), 1.0);
        let eliminated = (swapped - factors * pivot_row).unless(column.eq(step), factors);
        let a = swapped.unless(row.gt(step) & column.ge(step), eliminated);
        vec![a, pivots.unless(pivots.coordinate(COLUMNS).eq(step), best + 1.0)]
    });
    [state[0], state[1], state[0].diagonal().eq(0.0).status()]
}

/// Multiplies by `I - scale v vᴴ`, where `v` is 1 at `step` and then the rest of `tail`.
fn reflect<'b>(a: Value<'b>, step: Value<'b>, tail: Value<'b>, scale: Value<'b>) -> Value<'b> {
    let row = a.coordinate(ROWS);
    let v = tail.unless(row.lt(step), 0.0).unless(row.eq(step), 1.0);
    a.unless(row.ge(step), a - v * (scale * (v.conj() * a).sum(&[ROWS])))
}

/// Gives R over the Householder vectors, and their scales.
pub fn qr(a: Value) -> [Value; 2] {
    let scales = a.diagonal().filled(0.0);
    let state = a.builder.repeat(scales.extents()[COLUMNS], &[a, scales], |step, state| {
        let (a, scales, row, column) = (state[0], state[1], state[0].coordinate(ROWS), state[0].coordinate(COLUMNS));
        let given = a.at(COLUMNS, step);
        let (head, sizes) = (given.at(ROWS, step), given.abs().unless(row.lt(step), 0.0));
        let largest_below = sizes.unless(row.eq(step), 0.0).largest(&[ROWS]);
        let is_done = largest_below.eq(0.0) & head.imag().eq(0.0);

        // In units of the largest element, no square overflows.
        let unit = largest_below.max(head.abs());
        let norm = (sizes / unit).squared_size().sum(&[ROWS]).sqrt() * unit;
        let diagonal = (-norm.with_sign_of(head.real())).convert(a.element());
        let (scale, tail) = ((diagonal - head) / diagonal, given / (head - diagonal));
        let stored = given.unless(row.gt(step), tail).unless(row.eq(step), diagonal);
        let updated = reflect(a, step, tail, scale.conj()).unless(column.eq(step), stored);
        let is_recorded = scales.coordinate(COLUMNS).eq(step) & !is_done;
        vec![updated.unless(column.lt(step) | is_done, a), scales.unless(is_recorded, scale)]
    });
    [state[0], state[1]]
}

/// The first `columns` columns of Q.
pub fn householder_product<'b>(factors: Value<'b>, scales: Value<'b>, columns: u64) -> Value<'b> {
    let (count, identity) = (scales.extents()[COLUMNS], factors.identity(factors.extents()[ROWS], columns));
    factors.builder.repeat(count, &[identity, factors, scales], |step, state| {
        let at = (count - 1) as f64 - step;
        vec![reflect(state[0], at, state[1].at(COLUMNS, at), state[2].at(COLUMNS, at)), state[1], state[2]]
    })[0]
}
