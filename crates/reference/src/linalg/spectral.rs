//! Eigenvalues and singular values, by Jacobi's rotations.

use num_complex::Complex64;

use super::{Matrix, factor};
use crate::complex::abs;

const MOST_SWEEPS: usize = 40;

/// The unitary change of two coordinates that makes `[[first, off], [conj(off), second]]` diagonal.
struct Rotation {
    cosine: f64,
    sine: Complex64,
}

impl Rotation {
    /// `None` if `off` is already negligible.
    fn new(first: f64, second: f64, off: Complex64) -> Option<Self> {
        (abs(off) > f64::EPSILON * first.abs().sqrt() * second.abs().sqrt()).then(|| {
            let ratio = (second - first) / (2.0 * abs(off));
            let tangent = ratio.signum() / (ratio.abs() + libm::hypot(1.0, ratio));
            let cosine = 1.0 / libm::hypot(1.0, tangent);
            Self { cosine, sine: off / abs(off) * (tangent * cosine) }
        })
    }

    fn apply_to_columns(&self, a: &mut Matrix, p: usize, q: usize) {
        for row in 0..a.rows {
            let (x, y) = (a[(row, p)], a[(row, q)]);
            (a[(row, p)], a[(row, q)]) = (self.cosine * x - self.sine.conj() * y, self.sine * x + self.cosine * y);
        }
    }

    fn apply_adjoint_to_rows(&self, a: &mut Matrix, p: usize, q: usize) {
        for column in 0..a.columns {
            let (x, y) = (a[(p, column)], a[(q, column)]);
            (a[(p, column)], a[(q, column)]) =
                (self.cosine * x - self.sine * y, self.sine.conj() * x + self.cosine * y);
        }
    }
}

/// Offers `rotate` every pair of coordinates, until it declines them all.
fn sweep(size: usize, mut rotate: impl FnMut(usize, usize) -> Option<()>) {
    for _ in 0..MOST_SWEEPS {
        let pairs = (0..size).flat_map(|p| (p + 1..size).map(move |q| (p, q)));
        if pairs.filter_map(|(p, q)| rotate(p, q)).count() == 0 {
            break;
        }
    }
}

/// The factor that makes a column's first large element positive, which settles the sign that is otherwise free.
fn settling_phase(vectors: &Matrix, column: usize) -> Complex64 {
    let elements = || (0..vectors.rows).map(|row| vectors[(row, column)]);
    let largest = elements().map(abs).fold(0.0, f64::max);
    elements().find(|&element| abs(element) >= 0.61 * largest).map_or(Complex64::ONE, |first| first.conj() / abs(first))
}

/// NaN if the matrix is not finite, and otherwise 1.
fn poison(a: &Matrix) -> f64 {
    if a.values.iter().all(|value| value.is_finite()) { 1.0 } else { f64::NAN }
}

/// Gives the eigenvectors as columns, and the ascending eigenvalues.
pub fn eigh(given: &Matrix, lower: bool) -> (Matrix, Vec<Complex64>) {
    let size = given.rows;
    let mut a = Matrix::from_fn(size, size, |row, column| match row == column {
        true => given[(row, row)].re.into(),
        false if (row > column) == lower => given[(row, column)],
        false => given[(column, row)].conj(),
    });
    let (mut vectors, poison) = (Matrix::identity(size, size), poison(&a));
    sweep(size, |p, q| {
        let rotation = Rotation::new(a[(p, p)].re, a[(q, q)].re, a[(p, q)])?;
        rotation.apply_to_columns(&mut a, p, q);
        rotation.apply_adjoint_to_rows(&mut a, p, q);
        rotation.apply_to_columns(&mut vectors, p, q);
        (a[(p, q)], a[(q, p)]) = (Complex64::ZERO, Complex64::ZERO);
        Some(())
    });
    (0..size).for_each(|column| vectors.scale_column(column, settling_phase(&vectors, column) * poison));
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&p, &q| a[(p, p)].re.total_cmp(&a[(q, q)].re));
    (vectors.with_columns(&order), order.iter().map(|&k| (a[(k, k)].re * poison).into()).collect())
}

/// Gives U, the descending singular values, and V.
pub fn svd(given: &Matrix, is_full: bool) -> (Matrix, Vec<Complex64>, Matrix) {
    if given.rows < given.columns {
        let (v, values, u) = svd(&given.adjoint(), is_full);
        return (u, values, v);
    }
    let size = given.columns;
    let (mut a, mut v) = (given.clone(), Matrix::identity(size, size));
    sweep(size, |p, q| {
        let rotation = Rotation::new(a.inner(p, p).re, a.inner(q, q).re, a.inner(p, q))?;
        rotation.apply_to_columns(&mut a, p, q);
        rotation.apply_to_columns(&mut v, p, q);
        Some(())
    });
    for column in 0..size {
        let phase = settling_phase(&v, column) * poison(given);
        v.scale_column(column, phase);
        a.scale_column(column, phase);
    }
    let norms: Vec<f64> = (0..size).map(|k| a.inner(k, k).re.sqrt()).collect();
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&p, &q| norms[q].total_cmp(&norms[p]));
    // The columns are now orthogonal. QR normalises them, and completes the basis where some are zero.
    let (factors, scales) = factor::qr(a.with_columns(&order));
    let mut u = factor::householder_product(&factors, &scales, if is_full { a.rows } else { size });
    (0..size).filter(|&k| factors[(k, k)].re < 0.0).for_each(|k| u.scale_column(k, -Complex64::ONE));
    (u, order.iter().map(|&k| norms[k].into()).collect(), v.with_columns(&order))
}
