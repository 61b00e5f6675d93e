//! Operations that move elements without looking at them.

use gantry_hlo::{ArrayShape, Literal, PadDim, SliceDim};

use crate::array::{Bits, Elements, View, copy, extract, pick, tabulate, zeros};

/// The same bytes under another shape of the same size.
pub fn reshape(operand: &Literal, shape: &ArrayShape) -> Literal {
    operand.reinterpret(shape.element, shape.dims.clone()).expect("the verifier compares sizes")
}

pub fn broadcast(operand: &Literal, dims: &[usize], result_dims: &[u64]) -> Literal {
    let extents = &operand.shape().dims;
    let mut view = View { start: 0, strides: vec![0; result_dims.len()] };
    for ((&dim, stride), &extent) in dims.iter().zip(View::whole(extents).strides).zip(extents) {
        view.strides[dim] = if extent == 1 { 0 } else { stride };
    }
    extract(result_dims, operand, &view)
}

pub fn transpose(operand: &Literal, permutation: &[usize]) -> Literal {
    if permutation.is_sorted() {
        return operand.clone();
    }
    let dims = &operand.shape().dims;
    extract(&pick(dims, permutation), operand, &View::whole(dims).along(permutation))
}

pub fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    permutation.iter().enumerate().for_each(|(place, &dim)| inverse[dim] = place);
    inverse
}

pub fn bitcast(operand: &Literal, from: &ArrayShape, to: &ArrayShape) -> Literal {
    let major_to_minor = |shape: &ArrayShape| -> Vec<usize> {
        match &shape.layout {
            Some(layout) => layout.minor_to_major.iter().rev().copied().collect(),
            None => (0..shape.rank()).collect(),
        }
    };
    let memory = transpose(operand, &major_to_minor(from));
    let order = major_to_minor(to);
    transpose(&reshape(&memory, &ArrayShape::new(to.element, pick(&to.dims, &order))), &inverse(&order))
}

/// Elements narrower than a byte are packed, the first in the lowest bits.
pub fn bitcast_convert(operand: &Literal, shape: &ArrayShape) -> Literal {
    let (from, to) = (operand.shape().element.bits() as usize, shape.element.bits() as usize);
    if from.min(to) >= 8 {
        return reshape(operand, shape);
    }
    let elements = Elements::of(operand);
    let bit = |place: usize| -> Bits { elements.get(place / from) >> (place % from) & 1 };
    tabulate(shape, |index| (0..to).map(|place| bit(index * to + place) << place).sum())
}

pub fn reverse(operand: &Literal, dims: &[usize]) -> Literal {
    let extents = &operand.shape().dims;
    let mut view = View::whole(extents);
    dims.iter().for_each(|&dim| view.narrow(dim, extents[dim] as i64 - 1, -1));
    extract(extents, operand, &view)
}

pub fn slice(operand: &Literal, slices: &[SliceDim], result_dims: &[u64]) -> Literal {
    let mut view = View::whole(&operand.shape().dims);
    slices.iter().enumerate().for_each(|(dim, slice)| view.narrow(dim, slice.start as i64, slice.stride as i64));
    extract(result_dims, operand, &view)
}

pub fn pad(operand: &Literal, value: &Literal, padding: &[PadDim], result_dims: &[u64]) -> Literal {
    let mut result = broadcast(value, &[], result_dims);
    let mut kept = operand.shape().dims.clone();
    let (mut from, mut to) = (View::whole(&kept), View::whole(result_dims));
    for (dim, pad) in padding.iter().enumerate() {
        // Element `i` lands at `low + i * step`; negative padding cuts some off at either end.
        let (low, step) = (i128::from(pad.low), i128::from(pad.interior) + 1);
        let first_from = |place: i128| (place - low + step - 1).div_euclid(step).clamp(0, kept[dim].into());
        let (first, end) = (first_from(0), first_from(result_dims[dim].into()));
        kept[dim] = (end - first) as u64;
        from.narrow(dim, first as i64, 1);
        to.narrow(dim, (low + first * step) as i64, step as i64);
    }
    copy(&kept, operand, &from, &mut result, &to);
    result
}

pub fn concatenate(operands: &[Literal], dim: usize, shape: &ArrayShape) -> Literal {
    let (mut result, mut to) = (zeros(shape), View::whole(&shape.dims));
    for operand in operands {
        let dims = &operand.shape().dims;
        copy(dims, operand, &View::whole(dims), &mut result, &to);
        to.narrow(dim, dims[dim] as i64, 1);
    }
    result
}

pub fn integer_at(literal: &Literal, index: usize) -> i128 {
    literal.shape().element.decode_integer(Elements::of(literal).get(index) as u64)
}

/// The box of extents `sizes` that is nearest to `starts` and inside the array.
fn clamped(dims: &[u64], starts: &[Literal], sizes: &[u64]) -> View {
    let mut view = View::whole(dims);
    for (dim, start) in starts.iter().enumerate() {
        view.narrow(dim, integer_at(start, 0).clamp(0, (dims[dim] - sizes[dim]).into()) as i64, 1);
    }
    view
}

pub fn dynamic_slice(operand: &Literal, starts: &[Literal], sizes: &[u64]) -> Literal {
    extract(sizes, operand, &clamped(&operand.shape().dims, starts, sizes))
}

pub fn dynamic_update_slice(mut operand: Literal, update: &Literal, starts: &[Literal]) -> Literal {
    let sizes = &update.shape().dims;
    let to = clamped(&operand.shape().dims, starts, sizes);
    copy(sizes, update, &View::whole(sizes), &mut operand, &to);
    operand
}
