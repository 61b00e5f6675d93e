//! Factorisations that take one step for each column.
//!
//! A large matrix goes by panels of a few columns: the steps touch only the panel, and one product then updates the
//! rest. Masks keep every shape fixed, so the number of kernels does not grow with the matrix.

use gantry_hlo::ElementType::S32;

use super::solve::substitute;
use super::{COLUMNS, Panels, ROWS, Value};

/// Factors the columns from `start` on of a matrix that the earlier ones have updated.
fn cholesky_panel<'b>(panel: Value<'b>, start: Value<'b>) -> Value<'b> {
    let width = panel.extents()[COLUMNS];
    panel.builder.repeat(width, &[panel, start], |step, state| {
        let (a, start, row, column) = (state[0], state[1], state[0].coordinate(ROWS), state[0].coordinate(COLUMNS));
        let given = a.at(COLUMNS, step);
        let root = given.at(ROWS, start + step).real().sqrt();
        let scaled = given.over_real(root).unless(row.eq(start + step), root.convert(a.element()));
        let updated = (a - scaled * scaled.window(ROWS, start, width).adjoint()).unless(column.eq(step), scaled);
        vec![updated.unless(column.lt(step) | row.lt(start + column), a), start]
    })[0]
}

/// Leaves the other triangle alone. Also gives the status.
pub fn cholesky(a: Value, lower: bool) -> (Value, Value) {
    if !lower {
        let (factor, status) = cholesky(a.adjoint(), true);
        return (factor.adjoint(), status);
    }
    let factor = match Panels::of(a) {
        None => cholesky_panel(a, a.builder.scalar(S32, 0.0)),
        Some(panels) => panels.each(&[panels.pad(a)], |start, end, state| {
            let (a, row, column) = (state[0], state[0].coordinate(ROWS), state[0].coordinate(COLUMNS));
            let panel = cholesky_panel(a.window(COLUMNS, start, panels.width), start);
            let updated = a.unless(column.ge(end) & row.ge(column), a - panel.times(panel.adjoint()));
            vec![updated.with_window(COLUMNS, start, panel)]
        })[0],
    };
    let factor = factor.cut_like(a);
    (factor, (!factor.diagonal().real().gt(0.0)).status())
}

/// Gives the factored panel, its pivots, and `carried` with the same rows swapped.
fn lu_panel<'b>(panel: Value<'b>, start: Value<'b>, carried: &[Value<'b>]) -> Vec<Value<'b>> {
    let [batch, rows, columns] = panel.extents();
    let pivots = panel.builder.scalar(S32, 0.0).stretch(&[batch, 1, rows.min(columns)]);
    let mut state =
        panel.builder.repeat(rows.min(columns), &[&[start, panel, pivots], carried].concat(), |step, state| {
            let (diagonal, a, pivots) = (state[0] + step, state[1], state[2]);
            let (row, column, candidates) = (a.coordinate(ROWS), a.coordinate(COLUMNS), a.at(COLUMNS, step));
            let size = candidates.real().abs() + candidates.imag().abs();
            let best = size.unless(size.ne(size), 0.0).unless(row.lt(diagonal), -1.0).place_of_largest();
            let swap =
                |a: Value<'b>| a.unless(row.eq(best), a.at(ROWS, diagonal)).unless(row.eq(diagonal), a.rows_at(best));

            let (swapped, pivot_row) = (swap(a), a.rows_at(best));
            let pivot = pivot_row.at(COLUMNS, step);
            let factors = swapped.at(COLUMNS, step) / pivot.unless(pivot.eq(0.0), 1.0);
            let eliminated = (swapped - factors * pivot_row).unless(column.eq(step), factors);
            let a = swapped.unless(row.gt(diagonal) & column.ge(step), eliminated);
            let pivots = pivots.unless(pivots.coordinate(COLUMNS).eq(step), best + 1.0);
            [state[0], a, pivots].into_iter().chain(state[3..].iter().copied().map(swap)).collect()
        });
    state.split_off(1)
}

/// With partial pivoting. Gives the factors, the rows swapped in, counted from 1, and the status.
pub fn lu(a: Value) -> [Value; 3] {
    let ([batch, rows, columns], zero) = (a.extents(), a.builder.scalar(S32, 0.0));
    let state = match Panels::of(a) {
        None => lu_panel(a, zero, &[]),
        Some(panels) => panels.each(&[panels.pad(a), zero.stretch(&[batch, 1, panels.size])], |start, end, state| {
            let (row, is_right) = (state[0].coordinate(ROWS), state[0].coordinate(COLUMNS).ge(end));
            let order = row.stretch(&[batch, row.elements(), 1]);
            let factored = lu_panel(state[0].window(COLUMNS, start, panels.width), start, &[order]);
            let (panel, a) = (factored[0], state[0].rows_at(factored[2]));
            let [corner, top] = [panel, a].map(|a| a.window(ROWS, start, panels.width));
            let top = top.unless(is_right, substitute(corner, top, true, true));
            let updated = a.unless(is_right & row.ge(end), a - panel.times(top)).with_window(ROWS, start, top);
            vec![updated.with_window(COLUMNS, start, panel), state[1].with_window(COLUMNS, start, factored[1])]
        }),
    };
    let factors = state[0].cut_like(a);
    [factors, state[1].slice(COLUMNS, 0, rows.min(columns)), factors.diagonal().eq(0.0).status()]
}

/// The Householder vectors that are stored below `diagonal`, the row at which each has its 1.
fn vectors<'b>(stored: Value<'b>, diagonal: Value<'b>) -> Value<'b> {
    let row = stored.coordinate(ROWS);
    stored.unless(row.lt(diagonal), 0.0).unless(row.eq(diagonal), 1.0)
}

/// Multiplies by `I - scale v vᴴ`.
fn reflect<'b>(a: Value<'b>, diagonal: Value<'b>, stored: Value<'b>, scale: Value<'b>) -> Value<'b> {
    let v = vectors(stored, diagonal);
    a.unless(a.coordinate(ROWS).ge(diagonal), a - v * (scale * (v.conj() * a).sum(&[ROWS])))
}

/// All the reflections of a panel at once, from the first to the last or the other way round.
///
/// How much of each vector to take off depends on the reflections before it, which is a triangular system.
fn reflect_all<'b>(a: Value<'b>, start: Value<'b>, panel: Value<'b>, scales: Value<'b>, is_forward: bool) -> Value<'b> {
    let (v, scales) = (vectors(panel, start + panel.coordinate(COLUMNS)), scales.transposed());
    a - v.times(substitute(scales * v.adjoint().times(v), scales * v.adjoint().times(a), is_forward, true))
}

fn qr_panel<'b>(panel: Value<'b>, start: Value<'b>) -> Vec<Value<'b>> {
    let scales = panel.diagonal().filled(0.0);
    panel.builder.repeat(scales.extents()[COLUMNS], &[panel, scales, start], |step, state| {
        let (a, scales, at) = (state[0], state[1], state[2] + step);
        let (row, column, given) = (a.coordinate(ROWS), a.coordinate(COLUMNS), a.at(COLUMNS, step));
        let (head, sizes) = (given.at(ROWS, at), given.abs().unless(row.lt(at), 0.0));
        let largest_below = sizes.unless(row.eq(at), 0.0).largest(&[ROWS]);
        let is_done = largest_below.eq(0.0) & head.imag().eq(0.0);

        // In units of the largest element, no square overflows.
        let unit = largest_below.max(head.abs());
        let norm = (sizes / unit).squared_size().sum(&[ROWS]).sqrt() * unit;
        let diagonal = (-norm.with_sign_of(head.real())).convert(a.element());
        let (scale, tail) = ((diagonal - head) / diagonal, given / (head - diagonal));
        let stored = given.unless(row.gt(at), tail).unless(row.eq(at), diagonal);
        let updated = reflect(a, at, tail, scale.conj()).unless(column.eq(step), stored);
        let is_recorded = scales.coordinate(COLUMNS).eq(step) & !is_done;
        vec![updated.unless(column.lt(step) | is_done, a), scales.unless(is_recorded, scale), state[2]]
    })
}

/// Gives R over the Householder vectors, and their scales.
pub fn qr(a: Value) -> [Value; 2] {
    let [_, rows, columns] = a.extents();
    let state = match Panels::of(a) {
        None => qr_panel(a, a.builder.scalar(S32, 0.0)),
        Some(panels) => panels.each(&[panels.pad(a), panels.pad(a).diagonal().filled(0.0)], |start, end, state| {
            let (a, factored) = (state[0], qr_panel(state[0].window(COLUMNS, start, panels.width), start));
            let (panel, scales) = (factored[0], factored[1]);
            let updated = a.unless(a.coordinate(COLUMNS).ge(end), reflect_all(a, start, panel, scales.conj(), true));
            vec![updated.with_window(COLUMNS, start, panel), state[1].with_window(COLUMNS, start, scales)]
        }),
    };
    [state[0].cut_like(a), state[1].slice(COLUMNS, 0, rows.min(columns))]
}

/// The first `columns` columns of Q.
pub fn householder_product<'b>(factors: Value<'b>, scales: Value<'b>, columns: u64) -> Value<'b> {
    let (rows, count) = (factors.extents()[ROWS], scales.extents()[COLUMNS]);
    let (identity, factors) = (factors.identity(rows, columns), factors.slice(COLUMNS, 0, count));
    let Some(panels) = Panels::of(factors) else {
        return factors.builder.repeat(count, &[identity, factors, scales], |step, state| {
            let at = (count - 1) as f64 - step;
            vec![reflect(state[0], at, state[1].at(COLUMNS, at), state[2].at(COLUMNS, at)), state[1], state[2]]
        })[0];
    };
    let state = [identity, factors.extend(COLUMNS, panels.size), scales.extend(COLUMNS, panels.size)];
    panels.each(&state, |_, end, state| {
        let start = panels.size as f64 - end;
        let [panel, scales] = [state[1], state[2]].map(|a| a.window(COLUMNS, start, panels.width));
        vec![reflect_all(state[0], start, panel, scales, false), state[1], state[2]]
    })[0]
}
