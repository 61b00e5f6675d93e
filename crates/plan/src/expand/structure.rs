//! Operations that rearrange, select or map.

use gantry_hlo::{ArrayShape, ComputationId, ElementType, Indexing, Op, PadDim, Shape, WindowDim};

use super::Value;

/// A transpose into the order of memory, a reshape, and a transpose out of it.
pub fn bitcast<'b>(operand: Value<'b>, from: &ArrayShape, to: &ArrayShape) -> Option<Value<'b>> {
    let major_to_minor = |shape: &ArrayShape| -> Vec<usize> {
        match &shape.layout {
            Some(layout) => layout.minor_to_major.iter().rev().copied().collect(),
            None => (0..shape.rank()).collect(),
        }
    };
    let (from_bits, to_bits) = (from.element.bits(), to.element.bits());
    if from.bytes() != to.bytes() || (from_bits != to_bits && from_bits.min(to_bits) < 8) {
        return None;
    }
    let mut memory = operand.transpose(&major_to_minor(from));
    if from_bits < to_bits {
        memory = memory.reshape(&[to.elements(), (to_bits / from_bits).into()]);
    }
    let order = major_to_minor(to);
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &dim)| inverse[dim] = place);
    let extents: Vec<u64> = order.iter().map(|&dim| to.dims[dim]).collect();
    Some(memory.bitcast(to.element).reshape(&extents).transpose(&inverse))
}

pub fn tuple_of(shapes: impl Iterator<Item = ArrayShape>) -> Shape {
    Shape::Tuple(shapes.map(Shape::from).collect())
}

pub fn top_k<'b>(operand: Value<'b>, shapes: &[&ArrayShape]) -> Option<Vec<Value<'b>>> {
    let op = Op::TopK { k: *shapes[0].dims.last()?, largest: true };
    let shape = tuple_of(shapes.iter().map(|shape| ArrayShape::new(shape.element, shape.dims.clone())));
    Some(operand.builder.emit(shape, op, &[operand]).members())
}

pub fn sort<'b>(operands: &[Value<'b>], dim: usize, comparator: ComputationId) -> Vec<Value<'b>> {
    let shape = match operands {
        [only] => only.shape(),
        _ => Shape::Tuple(operands.iter().map(|operand| operand.shape()).collect()),
    };
    operands[0].builder.emit(shape, Op::Sort { dim, is_stable: true, comparator }, operands).members()
}

pub fn sort_and_cut<'b>(
    operands: &[Value<'b>],
    dim: usize,
    comparator: ComputationId,
    shapes: &[&ArrayShape],
) -> Vec<Value<'b>> {
    let sorted = sort(&operands[..shapes.len()], dim, comparator);
    sorted.into_iter().map(|sorted| sorted.slice(dim, 0, shapes[0].dims[dim])).collect()
}

/// Applies a computation of scalars to whole arrays if it is elementwise, and otherwise to one element after another.
pub fn map<'b>(id: ComputationId, operands: &[Value<'b>]) -> Value<'b> {
    let (builder, dims) = (operands[0].builder, operands[0].dims());
    let computation = builder.computation(id);
    let is_plain = computation.instructions.iter().all(|instruction| {
        let op = &instruction.op;
        instruction.shape.as_array().is_some_and(|array| array.rank() == 0)
            && (op.is_elementwise() || matches!(op, Op::Parameter(_) | Op::Constant(_) | Op::BitcastConvert))
    });
    if is_plain {
        let mut values: Vec<Value> = Vec::new();
        for instruction in &computation.instructions {
            let inputs: Vec<Value> = instruction.operands.iter().map(|operand| values[operand.index()]).collect();
            let (element, op) = (instruction.shape.leaves()[0].element, instruction.op.clone());
            values.push(match op {
                Op::Parameter(number) => operands[number],
                Op::Constant(_) => builder.emit(ArrayShape::scalar(element), op, &[]).stretch(&dims),
                _ => builder.emit(ArrayShape::new(element, dims.clone()), op, &inputs),
            });
        }
        return values[computation.root.index()];
    }
    let count = operands[0].elements();
    let mut state =
        vec![builder.scalar(computation[computation.root].shape.leaves()[0].element, 0.0).stretch(&[count])];
    state.extend(operands.iter().map(|operand| operand.reshape(&[count])));
    let state = builder.repeat(count, &state, |step, state| {
        let arguments: Vec<Value> = state[1..].iter().map(|operand| operand.at(0, step).reshape(&[])).collect();
        let result = builder.call(id, &arguments).reshape(&[1]);
        [&[state[0].with_window(0, step, result)], &state[1..]].concat()
    });
    state[0].reshape(&dims)
}

/// Up to this many taps, each element looks for the windows that chose it, which needs no scatter.
const MOST_UNROLLED_TAPS: u64 = 16;

pub fn select_and_scatter<'b>(
    operands: &[Value<'b>],
    window: &[WindowDim],
    select: ComputationId,
    scatter: ComputationId,
) -> Value<'b> {
    let (operand, source, initial) = (operands[0], operands[1], operands[2]);
    let (builder, dims) = (operand.builder, operand.dims());
    let mut result = initial.stretch(&dims);
    if operand.elements() == 0 || source.elements() == 0 {
        return result;
    }
    let index = if operand.elements() < 1 << 31 { ElementType::S32 } else { ElementType::S64 };
    let (positions, nowhere) = (builder.positions(index, &dims), builder.scalar(index, -1.0));

    // Ordering the pair by position makes the choice independent of the order of folding.
    let combiner = builder.combiner(&[operand.element(), index, operand.element(), index], |pair| {
        let &[a, at_a, b, at_b] = pair else { unreachable!("the combiner has four parameters") };
        let is_swapped = at_b.lt(at_a);
        let keeps_earlier = builder.call(select, &[a.unless(is_swapped, b), b.unless(is_swapped, a)]);
        let takes_b = at_a.lt(0.0) | (at_b.ge(0.0) & !(keeps_earlier ^ is_swapped));
        builder.tuple(&[a.unless(takes_b, b), at_a.unless(takes_b, at_b)])
    });
    let shape = tuple_of([operand.element(), index].into_iter().map(|element| ArrayShape::new(element, source.dims())));
    let inputs = [operand, positions, builder.scalar(operand.element(), 0.0), nowhere];
    let chosen = builder.emit(shape, Op::ReduceWindow { window: window.to_vec(), combiner }, &inputs).members()[1];

    let taps = window.iter().fold(1, |taps: u64, dim| taps.saturating_mul(dim.size));
    if taps > MOST_UNROLLED_TAPS || window.iter().any(|dim| dim.base_dilation != 1) {
        let indexing =
            Indexing { collapsed_dims: vec![0], index_map: vec![0], index_vector_dim: 1, ..Indexing::default() };
        let op = Op::Scatter { indexing: Box::new(indexing), unique_indices: false, combiner: scatter };
        let (flat, count) = ([operand.elements()], source.elements());
        return result
            .reshape(&flat)
            .moved(&flat, op, &[chosen.reshape(&[count, 1]), source.reshape(&[count])])
            .reshape(&dims);
    }
    // A later tap belongs to an earlier window.
    for tap in (0..taps).rev() {
        let (mut rest, mut padding) = (tap, vec![PadDim::default(); dims.len()]);
        for (dim, placements) in source.dims().into_iter().enumerate().rev() {
            let WindowDim { size, stride, pad_low, window_dilation, .. } = window[dim];
            let low = (rest % size * window_dilation) as i64 - pad_low;
            let high = dims[dim] as i64 - low - ((placements - 1) * stride + 1) as i64;
            (padding[dim], rest) = (PadDim { low, high, interior: stride - 1 }, rest / size);
        }
        let is_chosen = chosen.moved(&dims, Op::Pad(padding.clone()), &[nowhere]).eq(positions);
        result = result.unless(is_chosen, map(scatter, &[result, source.moved(&dims, Op::Pad(padding), &[initial])]));
    }
    result
}
