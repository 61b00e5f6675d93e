//! Factorisations that take a fixed number of steps.

use gantry_hlo::Transposition;
use num_complex::Complex64;

use super::Matrix;
use crate::complex::{abs, divide};

pub fn triangular_solve(
    a: Matrix,
    mut b: Matrix,
    left_side: bool,
    lower: bool,
    unit_diagonal: bool,
    transpose_a: Transposition,
) -> Matrix {
    let (a, lower) = match transpose_a {
        Transposition::None => (a, lower),
        Transposition::Transpose => (a.transpose(), !lower),
        Transposition::Adjoint => (a.adjoint(), !lower),
    };
    if !left_side {
        return triangular_solve(a, b.transpose(), true, lower, unit_diagonal, Transposition::Transpose).transpose();
    }
    for step in 0..a.rows {
        let row = if lower { step } else { a.rows - 1 - step };
        for column in 0..b.columns {
            let solved = if lower { 0..row } else { row + 1..a.rows };
            let rest = b[(row, column)] - solved.map(|k| a[(row, k)] * b[(k, column)]).sum::<Complex64>();
            b[(row, column)] = if unit_diagonal { rest } else { divide(rest, a[(row, row)]) };
        }
    }
    b
}

/// Leaves the other triangle alone. Also gives the first pivot that is not positive, counted from 1, or else 0.
pub fn cholesky(mut a: Matrix, lower: bool) -> (Matrix, usize) {
    if !lower {
        let (factor, failure) = cholesky(a.adjoint(), true);
        return (factor.adjoint(), failure);
    }
    let mut failure = 0;
    for column in 0..a.rows {
        for row in column..a.rows {
            let rest = a[(row, column)] - (0..column).map(|k| a[(row, k)] * a[(column, k)].conj()).sum::<Complex64>();
            if row == column && failure == 0 && (rest.re <= 0.0 || rest.re.is_nan()) {
                failure = column + 1;
            }
            a[(row, column)] = if row == column { rest.re.sqrt().into() } else { rest / a[(column, column)].re };
        }
    }
    (a, failure)
}

/// With partial pivoting. Gives the factors, the rows swapped in, and the first zero pivot or else 0, counting from 1.
pub fn lu(mut a: Matrix) -> (Matrix, Vec<usize>, usize) {
    let (mut pivots, mut first_zero) = (Vec::new(), 0);
    for step in 0..a.rows.min(a.columns) {
        let size = |row: usize| a[(row, step)].l1_norm();
        let best = (step..a.rows).fold(step, |best, row| if size(row) > size(best) { row } else { best });
        pivots.push(best + 1);
        (0..a.columns).for_each(|column| a.values.swap(step * a.columns + column, best * a.columns + column));
        let pivot = a[(step, step)];
        if pivot == Complex64::ZERO {
            first_zero = if first_zero == 0 { step + 1 } else { first_zero };
            continue;
        }
        for row in step + 1..a.rows {
            let factor = divide(a[(row, step)], pivot);
            a[(row, step)] = factor;
            for column in step + 1..a.columns {
                a[(row, column)] = a[(row, column)] - factor * a[(step, column)];
            }
        }
    }
    (a, pivots, first_zero)
}

/// Multiplies the columns from `first` on by `I - scale v vᴴ`, where `v` is 1 at `step` and then `tail`.
fn reflect(a: &mut Matrix, first: usize, step: usize, tail: &[Complex64], scale: Complex64) {
    let v = || (step..).zip([Complex64::ONE].iter().chain(tail));
    for column in first..a.columns {
        let along = scale * v().map(|(row, v)| v.conj() * a[(row, column)]).sum::<Complex64>();
        v().for_each(|(row, v)| a[(row, column)] -= along * v);
    }
}

fn below_diagonal(a: &Matrix, column: usize) -> Vec<Complex64> {
    (column + 1..a.rows).map(|row| a[(row, column)]).collect()
}

/// Gives R over the Householder vectors, and their scales.
pub fn qr(mut a: Matrix) -> (Matrix, Vec<Complex64>) {
    let mut scales = vec![Complex64::ZERO; a.rows.min(a.columns)];
    for (step, scale) in scales.iter_mut().enumerate() {
        let head = a[(step, step)];
        let tail_norm = below_diagonal(&a, step).into_iter().map(abs).fold(0.0, libm::hypot);
        if tail_norm == 0.0 && head.im == 0.0 {
            continue;
        }
        let diagonal = -libm::hypot(abs(head), tail_norm).copysign(head.re);
        *scale = (diagonal - head) / diagonal;
        (step + 1..a.rows).for_each(|row| a[(row, step)] = divide(a[(row, step)], head - diagonal));
        a[(step, step)] = diagonal.into();
        let tail = below_diagonal(&a, step);
        reflect(&mut a, step + 1, step, &tail, scale.conj());
    }
    (a, scales)
}

/// The first `columns` columns of Q.
pub fn householder_product(factors: &Matrix, scales: &[Complex64], columns: usize) -> Matrix {
    let mut q = Matrix::identity(factors.rows, columns);
    for (step, &scale) in scales.iter().enumerate().rev() {
        reflect(&mut q, 0, step, &below_diagonal(factors, step), scale);
    }
    q
}
