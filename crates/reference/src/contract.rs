//! Dots and convolutions. Products are summed in the widest type of the result's kind, and rounded once.

use std::num::Wrapping;
use std::ops::{AddAssign, Mul};

use gantry_hlo::{ArrayShape, Convolution, Dot, ElementType, Literal};
use num_complex::Complex64;

use crate::array::{self, Bits, Elements, View, count, for_each_coordinates, other_dims, pick, tabulate, walk};
use crate::movement::{inverse, transpose};
use crate::scalar;
use crate::window::Taps;

trait Number: Copy + Default + AddAssign + Mul<Output = Self> {
    fn decode(element: ElementType, bits: Bits) -> Self;
    fn encode(self, element: ElementType) -> Bits;
}

impl Number for f64 {
    fn decode(element: ElementType, bits: Bits) -> Self {
        element.decode(bits as u64)
    }

    fn encode(self, element: ElementType) -> Bits {
        element.encode(self).into()
    }
}

impl Number for Complex64 {
    fn decode(element: ElementType, bits: Bits) -> Self {
        array::decode(element, bits)
    }

    fn encode(self, element: ElementType) -> Bits {
        array::encode(element, self)
    }
}

impl Number for Wrapping<i64> {
    fn decode(element: ElementType, bits: Bits) -> Self {
        Self(scalar::convert(element, ElementType::S64, bits) as i64)
    }

    fn encode(self, element: ElementType) -> Bits {
        scalar::wrap(element, self.0.into())
    }
}

/// The elements, with the dimensions in the order of the lists.
fn arranged<T: Number>(operand: &Literal, order: &[&[usize]]) -> Vec<T> {
    let operand = transpose(operand, &order.concat());
    let (shape, elements) = (operand.shape(), Elements::of(&operand));
    (0..count(&shape.dims)).map(|index| T::decode(shape.element, elements.get(index))).collect()
}

/// Adds `factors[k]` times row `k` of a matrix whose rows are `stride` apart.
fn accumulate<T: Number>(sums: &mut [T], factors: &[T], matrix: &[T], stride: usize) {
    for (row, &factor) in factors.iter().enumerate() {
        sums.iter_mut().zip(&matrix[row * stride..]).for_each(|(sum, &value)| *sum += factor * value);
    }
}

pub fn dot(lhs: &Literal, rhs: &Literal, dot: &Dot, shape: &ArrayShape) -> Literal {
    match shape.element {
        _ if lhs.shape().elements() == 0 || shape.elements() == 0 => array::zeros(shape),
        element if element.is_float() => dot_in::<f64>(lhs, rhs, dot, shape),
        element if element.is_complex() => dot_in::<Complex64>(lhs, rhs, dot, shape),
        _ => dot_in::<Wrapping<i64>>(lhs, rhs, dot, shape),
    }
}

fn dot_in<T: Number>(lhs: &Literal, rhs: &Literal, dot: &Dot, shape: &ArrayShape) -> Literal {
    let lhs_free = other_dims(lhs.shape().rank(), &[&dot.lhs_batch, &dot.lhs_contracting]);
    let rhs_free = other_dims(rhs.shape().rank(), &[&dot.rhs_batch, &dot.rhs_contracting]);
    let size = |operand: &Literal, dims: &[usize]| count(&pick(&operand.shape().dims, dims));
    let (rows, depth, columns) = (size(lhs, &lhs_free), size(lhs, &dot.lhs_contracting), size(rhs, &rhs_free));
    let a: Vec<T> = arranged(lhs, &[&dot.lhs_batch, &lhs_free, &dot.lhs_contracting]);
    let b: Vec<T> = arranged(rhs, &[&dot.rhs_batch, &dot.rhs_contracting, &rhs_free]);
    let mut sums = vec![T::default(); count(&shape.dims)];
    for (row, (sums, factors)) in sums.chunks_mut(columns).zip(a.chunks(depth)).enumerate() {
        accumulate(sums, factors, &b[row / rows * depth * columns..], columns);
    }
    tabulate(shape, |index| sums[index].encode(shape.element))
}

pub fn convolution(input: &Literal, kernel: &Literal, convolution: &Convolution, shape: &ArrayShape) -> Literal {
    match shape.element {
        _ if [input.shape(), kernel.shape(), shape].iter().any(|shape| shape.elements() == 0) => array::zeros(shape),
        element if element.is_float() => convolution_in::<f64>(input, kernel, convolution, shape),
        element if element.is_complex() => convolution_in::<Complex64>(input, kernel, convolution, shape),
        _ => convolution_in::<Wrapping<i64>>(input, kernel, convolution, shape),
    }
}

fn convolution_in<T: Number>(input: &Literal, kernel: &Literal, c: &Convolution, shape: &ArrayShape) -> Literal {
    let input_order = [&[c.input_batch], &c.input_spatial[..], &[c.input_feature]].concat();
    let kernel_order = [&c.kernel_spatial[..], &[c.kernel_input_feature, c.kernel_output_feature]].concat();
    let output_order = [&[c.output_batch], &c.output_spatial[..], &[c.output_feature]].concat();
    let (x, w): (Vec<T>, Vec<T>) = (arranged(input, &[&input_order]), arranged(kernel, &[&kernel_order]));
    let (x_dims, y_dims) = (pick(&input.shape().dims, &input_order), pick(&shape.dims, &output_order));

    let spatial = 1..1 + c.window.len();
    let x_whole = View::whole(&x_dims);
    let x_view = x_whole.along(&spatial.clone().collect::<Vec<_>>());
    let w_view = View::whole(&pick(&kernel.shape().dims, &kernel_order));
    let depth = kernel.shape().dims[c.kernel_input_feature] as usize;
    let (batches, features) = (y_dims[0] as usize, y_dims[spatial.end] as usize);
    let group_width = features / (c.feature_groups * c.batch_groups) as usize;

    let mut sums = vec![T::default(); count(&y_dims)];
    let mut pixels = sums.chunks_mut(features);
    for_each_coordinates(&y_dims[..spatial.end], |at| {
        let taps = Taps::new(&c.window, &at[1..], &x_dims[spatial.clone()], &x_view, &w_view);
        for (group, sums) in pixels.next().unwrap_or_default().chunks_mut(group_width).enumerate() {
            let (batch_group, feature_group) = if c.batch_groups > 1 { (group, 0) } else { (0, group) };
            let start = (batch_group * batches + at[0] as usize) * x_whole.strides[0] as usize + feature_group * depth;
            walk(&taps.counts, [&taps.in_operand, &taps.in_window], |[pixel, tap]| {
                accumulate(sums, &x[start + pixel..][..depth], &w[tap + group * group_width..], features);
            });
        }
    });
    let result = tabulate(&ArrayShape::new(shape.element, y_dims), |index| sums[index].encode(shape.element));
    transpose(&result, &inverse(&output_order))
}
