//! Linear algebra on batches of matrices, with LAPACK's conventions.

mod factor;
mod matrix;
mod spectral;

use gantry_hlo::{ArrayShape, LibraryCall, Literal};
use num_complex::Complex64;

use self::matrix::Matrix;
use crate::array::{count, from_complex, to_complex};

/// Applies `routine` to each matrix of the first operand and its share of the second, and joins the results.
fn batched(
    operands: &[Literal],
    shapes: &[&ArrayShape],
    routine: impl Fn(Matrix, &[Complex64]) -> Vec<Vec<Complex64>>,
) -> Vec<Literal> {
    let (batch, extents) = operands[0].shape().dims.split_at(operands[0].shape().rank() - 2);
    let (rows, columns) = (extents[0] as usize, extents[1] as usize);
    let (first, second) = (to_complex(&operands[0]), operands.get(1).map(to_complex).unwrap_or_default());
    let mut results = vec![Vec::new(); shapes.len()];
    for index in 0..count(batch) {
        let (size, share) = (rows * columns, second.len() / count(batch));
        let matrix = Matrix { rows, columns, values: first[index * size..][..size].to_vec() };
        let parts = routine(matrix, &second[index * share..][..share]);
        results.iter_mut().zip(parts).for_each(|(result, part)| result.extend(part));
    }
    shapes.iter().zip(results).map(|(shape, values)| from_complex(shape, &values)).collect()
}

/// HLO's `cholesky`: zeros in the other triangle, and all NaN unless the matrix is positive definite.
pub fn cholesky(operand: &Literal, lower: bool) -> Literal {
    let routine = |matrix: Matrix, _: &[Complex64]| {
        let (factor, failure) = factor::cholesky(matrix, lower);
        let masked = Matrix::from_fn(factor.rows, factor.rows, |row, column| match failure {
            0 if row == column || (row > column) == lower => factor[(row, column)],
            0 => Complex64::ZERO,
            _ => Complex64::new(f64::NAN, f64::NAN),
        });
        vec![masked.values]
    };
    batched(std::slice::from_ref(operand), &[operand.shape()], routine).swap_remove(0)
}

pub fn lapack(call: LibraryCall, operands: &[Literal], shapes: &[&ArrayShape]) -> Vec<Literal> {
    let integers = |values: &[usize]| values.iter().map(|&value| (value as f64).into()).collect();
    batched(operands, shapes, |a, second| match call {
        LibraryCall::TriangularSolve { left_side, lower, unit_diagonal, transpose_a } => {
            let others = second.len().checked_div(a.rows).unwrap_or(0);
            let (rows, columns) = if left_side { (a.rows, others) } else { (others, a.rows) };
            let b = Matrix { rows, columns, values: second.to_vec() };
            vec![factor::triangular_solve(a, b, left_side, lower, unit_diagonal, transpose_a).values]
        }
        LibraryCall::Cholesky { lower } => {
            let (factor, failure) = factor::cholesky(a, lower);
            vec![factor.values, integers(&[failure])]
        }
        LibraryCall::Lu => {
            let (factors, pivots, first_zero) = factor::lu(a);
            vec![factors.values, integers(&pivots), integers(&[first_zero])]
        }
        LibraryCall::Qr => {
            let (factors, scales) = factor::qr(a);
            vec![factors.values, scales]
        }
        LibraryCall::HouseholderProduct => vec![factor::householder_product(&a, second, a.columns).values],
        LibraryCall::Eigh { lower } => {
            let (vectors, values) = spectral::eigh(&a, lower);
            vec![vectors.values, values, integers(&[0])]
        }
        LibraryCall::Svd => {
            let is_full =
                shapes[2].dims.last() == Some(&(a.rows as u64)) && shapes[3].dims.ends_with(&[a.columns as u64; 2]);
            let (u, values, v) = spectral::svd(&a, is_full);
            vec![a.values, values, u.values, v.adjoint().values, integers(&[0])]
        }
        _ => unreachable!("{call:?} is no LAPACK routine"),
    })
}
