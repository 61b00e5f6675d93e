//! Fourier transforms.

use std::f64::consts::TAU;

use gantry_hlo::{ArrayShape, FftKind, Literal};
use num_complex::Complex64;

use crate::array::{View, from_complex, other_dims, pick, to_complex, walk, zeros};
use crate::complex::polar;

pub fn fft(operand: &Literal, kind: FftKind, lengths: &[u64], shape: &ArrayShape) -> Literal {
    let (mut values, mut dims) = (to_complex(operand), operand.shape().dims.clone());
    if values.is_empty() || shape.elements() == 0 {
        return zeros(shape);
    }
    let is_inverse = matches!(kind, FftKind::Ifft | FftKind::Irfft);
    let mut axes: Vec<(usize, u64)> = (dims.len() - lengths.len()..).zip(lengths.iter().copied()).collect();
    // The axis that holds only half of its spectrum must be the one next to the real values.
    if !is_inverse {
        axes.reverse();
    }
    for (dim, length) in axes {
        let length = length as usize;
        let turn = if is_inverse { TAU } else { -TAU };
        let roots: Vec<Complex64> = (0..length).map(|k| polar(1.0, turn * k as f64 / length as f64)).collect();
        let (from, given, lines) = (View::whole(&dims), dims[dim] as usize, other_dims(dims.len(), &[&[dim]]));
        dims[dim] = shape.dims[dim];
        let (to, mut next) = (View::whole(&dims), vec![Complex64::ZERO; crate::array::count(&dims)]);
        walk(&pick(&dims, &lines), [&from.along(&lines), &to.along(&lines)], |[from_start, to_start]| {
            let at = |k: usize| values[from_start + k * from.strides[dim] as usize];
            let line: Vec<_> = (0..length).map(|k| if k < given { at(k) } else { at(length - k).conj() }).collect();
            for (k, value) in transform(&line, &roots).into_iter().take(dims[dim] as usize).enumerate() {
                next[to_start + k * to.strides[dim] as usize] = if is_inverse { value / length as f64 } else { value };
            }
        });
        values = next;
    }
    from_complex(shape, &values)
}

/// Cooley and Tukey's recursion on the least factor. The length of `line` divides that of `roots`.
fn transform(line: &[Complex64], roots: &[Complex64]) -> Vec<Complex64> {
    let length = line.len();
    let Some(factor) = (2..=length).find(|&factor| length.is_multiple_of(factor)) else { return line.to_vec() };
    let part = |first: usize| transform(&line[first..].iter().step_by(factor).copied().collect::<Vec<_>>(), roots);
    let parts: Vec<Vec<Complex64>> = (0..factor).map(part).collect();
    let root = |j: usize, k: usize| roots[(j as u64 * k as u64 % length as u64) as usize * (roots.len() / length)];
    (0..length).map(|k| parts.iter().enumerate().map(|(j, part)| root(j, k) * part[k % part.len()]).sum()).collect()
}
