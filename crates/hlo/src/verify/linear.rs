//! Products, factorisations, transforms, normalisation and random bits.

use super::elementwise::Domain;
use super::{Site, Verdict, brief, distinct, expect, extent_of, extents_without, require, same_type};
use crate::ElementType::{self, C64, C128, F32, F64, U32, U64};
use crate::{ArrayShape, Dot, FftKind, Shape};

/// The batch extents and the order of square matrices.
fn square(array: &ArrayShape) -> Verdict<(&[u64], u64)> {
    Domain::Inexact.admits(array)?;
    match array.dims.split_last_chunk() {
        Some((batch, &[rows, columns])) if rows == columns => Ok((batch, rows)),
        _ => Err(format!("{array} does not hold square matrices")),
    }
}

/// Checks that each of `vectors` has one value for each feature, and returns their shape.
fn per_feature(operand: &ArrayShape, feature_dim: usize, vectors: &[&ArrayShape]) -> Verdict<ArrayShape> {
    Domain::Float.admits(operand)?;
    let features = [extent_of(operand, feature_dim)?];
    vectors
        .iter()
        .try_for_each(|vector| expect("each of the features' vectors", vector, operand.element, &features))?;
    Ok(ArrayShape::new(operand.element, features))
}

impl Site<'_> {
    /// A product may widen or mix types, but it cannot drop an imaginary part.
    pub(super) fn product_type(&self, a: &ArrayShape, b: &ArrayShape) -> Verdict<ElementType> {
        let element = self.result_array()?.element;
        let is_complex = a.element.is_complex() || b.element.is_complex();
        require!(element.is_complex() || !is_complex, "the product of {a} and {b} is complex, not {element}");
        Ok(element)
    }

    pub(super) fn dot(&self, dot: &Dot) -> Verdict {
        let [lhs, rhs] = self.arrays()?;
        let lhs_named = [dot.lhs_batch.as_slice(), &dot.lhs_contracting].concat();
        let rhs_named = [dot.rhs_batch.as_slice(), &dot.rhs_contracting].concat();
        distinct("the left batch and contracting dimensions", &lhs_named, lhs.rank())?;
        distinct("the right batch and contracting dimensions", &rhs_named, rhs.rank())?;
        let extents = |array: &ArrayShape, dims: &[usize]| dims.iter().map(|&dim| array.dims[dim]).collect::<Vec<_>>();
        for (what, left, right) in
            [("batch", &dot.lhs_batch, &dot.rhs_batch), ("contracted", &dot.lhs_contracting, &dot.rhs_contracting)]
        {
            let (left, right) = (extents(lhs, left), extents(rhs, right));
            require!(left == right, "the {what} extents of {lhs} and {rhs} differ: {left:?} and {right:?}");
        }
        let dims = [extents(lhs, &dot.lhs_batch), extents_without(lhs, &lhs_named), extents_without(rhs, &rhs_named)];
        self.gives(self.product_type(lhs, rhs)?, &dims.concat())
    }

    pub(super) fn fft(&self, kind: FftKind, lengths: &[u64]) -> Verdict {
        let [operand] = self.arrays()?;
        let count = lengths.len();
        require!((1..=operand.rank().min(3)).contains(&count), "{operand} cannot be transformed in {count} dimensions");
        let whole = [&operand.dims[..operand.rank() - count], lengths].concat();
        let mut half = whole.clone();
        half[operand.rank() - 1] = if lengths[count - 1] == 0 { 0 } else { lengths[count - 1] / 2 + 1 };
        let (real, complex) = if operand.element.real() == F64 { (F64, C128) } else { (F32, C64) };
        let (from, to) = match kind {
            FftKind::Fft | FftKind::Ifft => ((complex, &whole), (complex, &whole)),
            FftKind::Rfft => ((real, &whole), (complex, &half)),
            FftKind::Irfft => ((complex, &half), (real, &whole)),
        };
        expect("the operand", operand, from.0, from.1)?;
        self.gives(to.0, to.1)
    }

    pub(super) fn cholesky(&self) -> Verdict {
        let [operand] = self.arrays()?;
        square(operand)?;
        self.gives(operand.element, &operand.dims)
    }

    pub(super) fn triangular_solve(&self, left_side: bool) -> Verdict {
        let [a, b] = self.arrays()?;
        same_type(a, b)?;
        let shared =
            b.dims.split_last_chunk().map(|(batch, &[rows, columns])| (batch, if left_side { rows } else { columns }));
        require!(shared == Some(square(a)?), "the matrices {a} do not match the right-hand sides {b}");
        self.gives(b.element, &b.dims)
    }

    pub(super) fn rng_bit_generator(&self) -> Verdict {
        let [state] = self.arrays()?;
        let is_state = matches!((state.element, &state.dims[..]), (U64, [1..=3]) | (U32, [4]));
        require!(is_state, "{state} is not the state of a generator");
        let parts = match self.result {
            Shape::Tuple(parts) => parts.as_slice(),
            Shape::Array(_) => &[],
        };
        let [Shape::Array(next), Shape::Array(bits)] = parts else {
            return Err(format!("the result should be a state and an array, but is {}", brief(self.result)));
        };
        Domain::Real.admits(bits)?;
        expect("the next state", next, state.element, &state.dims)
    }

    pub(super) fn batch_norm_inference(&self, feature_dim: usize) -> Verdict {
        let [operand, scale, offset, mean, variance] = self.arrays()?;
        per_feature(operand, feature_dim, &[scale, offset, mean, variance])?;
        self.gives(operand.element, &operand.dims)
    }

    pub(super) fn batch_norm_training(&self, feature_dim: usize) -> Verdict {
        let [operand, scale, offset] = self.arrays()?;
        let vector = per_feature(operand, feature_dim, &[scale, offset])?;
        self.gives_shape(&Shape::of_results([operand.clone(), vector.clone(), vector].map(Shape::from)))
    }

    pub(super) fn batch_norm_grad(&self, feature_dim: usize) -> Verdict {
        let [operand, scale, mean, variance, gradient] = self.arrays()?;
        let vector = per_feature(operand, feature_dim, &[scale, mean, variance])?;
        expect("the gradient", gradient, operand.element, &operand.dims)?;
        self.gives_shape(&Shape::of_results([operand.clone(), vector.clone(), vector].map(Shape::from)))
    }
}
