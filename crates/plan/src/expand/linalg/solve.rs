//! Triangular systems.

use gantry_hlo::Transposition;

use super::{COLUMNS, Panels, ROWS, Value};

/// Solves `a x = b`, one row after another.
pub fn substitute<'b>(a: Value<'b>, b: Value<'b>, lower: bool, unit_diagonal: bool) -> Value<'b> {
    let size = a.extents()[ROWS];
    a.builder.repeat(size, &[b, a], |step, state| {
        let (b, a, at) = (state[0], state[1], if lower { step } else { (size - 1) as f64 - step });
        let (row, column) = (b.coordinate(ROWS), a.at(COLUMNS, at));
        let solved = if unit_diagonal { b.at(ROWS, at) } else { b.at(ROWS, at) / column.at(ROWS, at) };
        let is_unsolved = if lower { row.gt(at) } else { row.lt(at) };
        vec![b.unless(is_unsolved, b - column * solved).unless(row.eq(at), solved), a]
    })[0]
}

/// Inverts the diagonal blocks of a lower triangle all at once. Each panel then takes two products.
fn solve_by_panels<'b>(panels: Panels, a: Value<'b>, b: Value<'b>, unit_diagonal: bool) -> Value<'b> {
    let (a, Panels { width, size }) = (panels.pad(a), panels);
    let (batch, count) = (a.extents()[0], size / width);
    let tiles = a.reshape(&[batch, count, width, count, width]).transpose(&[0, 1, 3, 2, 4]);
    let blocks = tiles.reshape(&[batch, count * count, width, width]).strided(1, 0, count, count + 1);
    let blocks = blocks.reshape(&[batch * count, width, width]);
    let inverses = substitute(blocks, blocks.identity(width, width), true, unit_diagonal);
    let state =
        panels.each(&[b.extend(ROWS, size), a, inverses.reshape(&[batch, size, width])], |start, end, state| {
            let (b, a, inverses) = (state[0], state[1], state[2]);
            let solved = inverses.window(ROWS, start, width).times(b.window(ROWS, start, width));
            let updated = b.unless(b.coordinate(ROWS).ge(end), b - a.window(COLUMNS, start, width).times(solved));
            vec![updated.with_window(ROWS, start, solved), a, inverses]
        });
    state[0].cut_like(b)
}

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
    match Panels::of(a) {
        None => substitute(a, b, lower, unit_diagonal),
        Some(panels) if lower => solve_by_panels(panels, a, b, unit_diagonal),
        Some(panels) => {
            solve_by_panels(panels, a.reverse(&[ROWS, COLUMNS]), b.reverse(&[ROWS]), unit_diagonal).reverse(&[ROWS])
        }
    }
}
