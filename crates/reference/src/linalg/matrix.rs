use std::ops::{Index, IndexMut};

use num_complex::Complex64;

/// A row-major matrix. Real ones are complex too, so that each algorithm is written once.
#[derive(Clone)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<Complex64>,
}

impl Matrix {
    pub fn from_fn(rows: usize, columns: usize, value: impl Fn(usize, usize) -> Complex64) -> Self {
        Self {
            rows,
            columns,
            values: (0..rows * columns).map(|index| value(index / columns, index % columns)).collect(),
        }
    }

    pub fn identity(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |row, column| f64::from(row == column).into())
    }

    pub fn transpose(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)])
    }

    pub fn adjoint(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)].conj())
    }

    pub fn with_columns(&self, order: &[usize]) -> Self {
        Self::from_fn(self.rows, order.len(), |row, column| self[(row, order[column])])
    }

    pub fn scale_column(&mut self, column: usize, factor: Complex64) {
        (0..self.rows).for_each(|row| self[(row, column)] *= factor);
    }

    /// The inner product of two columns, the first conjugated.
    pub fn inner(&self, a: usize, b: usize) -> Complex64 {
        (0..self.rows).map(|row| self[(row, a)].conj() * self[(row, b)]).sum()
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = Complex64;

    fn index(&self, (row, column): (usize, usize)) -> &Complex64 {
        &self.values[row * self.columns + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut Complex64 {
        &mut self.values[row * self.columns + column]
    }
}
