//! Sorting, which is always stable.

use gantry_hlo::{ArrayShape, Literal};

use crate::array::{Elements, ElementsMut, View, other_dims, pick, tabulate, walk, zeros};
use crate::function::Function;
use crate::scalar;

pub fn sort(operands: &[Literal], dim: usize, mut comparator: Function, shapes: &[&ArrayShape]) -> Vec<Literal> {
    let columns: Vec<Elements> = operands.iter().map(Elements::of).collect();
    sort_by(operands, dim, shapes, &mut |a, b| {
        comparator.call(columns.iter().flat_map(|column| [column.get(a), column.get(b)]))[0] != 0
    })
}

/// Floats are in total order, and of equal values the first comes first.
pub fn top_k(operand: &Literal, largest: bool, shapes: &[&ArrayShape]) -> Vec<Literal> {
    let (shape, values) = (operand.shape(), Elements::of(operand));
    let dim = shape.rank() - 1;
    let indices = ArrayShape::new(shapes[1].element, shape.dims.clone());
    let indices = tabulate(&indices, |index| (index as u64 % shape.dims[dim]).into());
    sort_by(&[operand.clone(), indices], dim, shapes, &mut |a, b| {
        let order = scalar::order(shape.element, true, values.get(a), values.get(b));
        order.is_some_and(|order| if largest { order.is_gt() } else { order.is_lt() })
    })
}

type Precedes<'a> = &'a mut dyn FnMut(usize, usize) -> bool;

/// Keeps as much of each sorted line as `shapes` have room for.
fn sort_by(operands: &[Literal], dim: usize, shapes: &[&ArrayShape], precedes: Precedes) -> Vec<Literal> {
    let extents = &operands[0].shape().dims;
    let (from, to) = (View::whole(extents), View::whole(&shapes[0].dims));
    let lines = other_dims(extents.len(), &[&[dim]]);
    let mut results: Vec<Literal> = shapes.iter().map(|shape| zeros(shape)).collect();
    if shapes[0].elements() == 0 {
        return results;
    }
    walk(&pick(extents, &lines), [&from.along(&lines), &to.along(&lines)], |[from_start, to_start]| {
        let line: Vec<usize> = (from_start..).step_by(from.strides[dim] as usize).take(extents[dim] as usize).collect();
        let sorted = merge_sort(&line, precedes);
        for (result, operand) in results.iter_mut().zip(operands) {
            let (mut result, operand) = (ElementsMut::of(result), Elements::of(operand));
            for (place, &index) in sorted[..shapes[0].dims[dim] as usize].iter().enumerate() {
                result.set(to_start + place * to.strides[dim] as usize, operand.get(index));
            }
        }
    });
    results
}

/// The standard library's sorts may panic where a comparator is no total order, as `<` is not with NaNs.
fn merge_sort(line: &[usize], precedes: Precedes) -> Vec<usize> {
    if line.len() < 2 {
        return line.to_vec();
    }
    let (left, right) = line.split_at(line.len() / 2);
    let mut right = merge_sort(right, precedes).into_iter().peekable();
    let mut merged = Vec::with_capacity(line.len());
    for item in merge_sort(left, precedes) {
        merged.extend(std::iter::from_fn(|| right.next_if(|&other| precedes(other, item))));
        merged.push(item);
    }
    merged.extend(right);
    merged
}
