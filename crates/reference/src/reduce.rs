//! Reductions, over whole dimensions and over windows. Elements are combined in row-major order.

use gantry_hlo::{ArrayShape, Literal, WindowDim};

use crate::array::{Bits, Elements, ElementsMut, View, for_each_coordinates, other_dims, pick, walk, zeros};
use crate::function::Function;
use crate::movement::broadcast;
use crate::window::Taps;

/// Folds one box of the inputs after another into consecutive elements of the results.
struct Folder<'a> {
    inputs: Vec<Elements<'a>>,
    initial: Vec<Bits>,
    combiner: Function<'a>,
    /// For a plain sum, the input as numbers. Any order is allowed, so a sum is rounded only once.
    summands: Option<Vec<f64>>,
    results: Vec<Literal>,
    position: usize,
}

impl<'a> Folder<'a> {
    fn new(operands: &'a [Literal], combiner: Function<'a>, shapes: &[&ArrayShape]) -> Self {
        let (inputs, initial) = operands.split_at(shapes.len());
        Self {
            inputs: inputs.iter().map(Elements::of).collect(),
            initial: initial.iter().map(|value| Elements::of(value).get(0)).collect(),
            summands: (combiner.is_float_sum() && inputs[0].shape().element.is_float()).then(|| inputs[0].to_f64s()),
            combiner,
            results: shapes.iter().map(|shape| zeros(shape)).collect(),
            position: 0,
        }
    }

    fn fold(&mut self, dims: &[u64], view: &View) {
        let mut state = self.initial.clone();
        if let Some(summands) = &self.summands {
            let element = self.results[0].shape().element;
            let mut sum = element.decode(state[0] as u64);
            walk(dims, [view], |[index]| sum += summands[index]);
            state[0] = element.encode(sum).into();
        } else {
            walk(dims, [view], |[index]| {
                let next = self.inputs.iter().map(|input| input.get(index));
                let combined = self.combiner.call(state.iter().copied().chain(next));
                state.copy_from_slice(combined);
            });
        }
        self.results.iter_mut().zip(state).for_each(|(result, bits)| ElementsMut::of(result).set(self.position, bits));
        self.position += 1;
    }
}

pub fn reduce(operands: &[Literal], dims: &[usize], combiner: Function, shapes: &[&ArrayShape]) -> Vec<Literal> {
    let extents = &operands[0].shape().dims;
    let kept = other_dims(extents.len(), &[dims]);
    let reduced = other_dims(extents.len(), &[&kept]);
    let whole = View::whole(extents);
    let (sizes, mut view) = (pick(extents, &reduced), whole.along(&reduced));
    let mut folder = Folder::new(operands, combiner, shapes);
    walk(&shapes[0].dims, [&whole.along(&kept)], |[start]| {
        view.start = start as i64;
        folder.fold(&sizes, &view);
    });
    folder.results
}

pub fn reduce_window(
    operands: &[Literal],
    window: &[WindowDim],
    combiner: Function,
    shapes: &[&ArrayShape],
) -> Vec<Literal> {
    let extents = &operands[0].shape().dims;
    let whole = View::whole(extents);
    let mut folder = Folder::new(operands, combiner, shapes);
    for_each_coordinates(&shapes[0].dims, |placement| {
        let taps = Taps::new(window, placement, extents, &whole, &whole);
        folder.fold(&taps.counts, &taps.in_operand);
    });
    folder.results
}

pub fn select_and_scatter(
    operands: &[Literal],
    window: &[WindowDim],
    mut select: Function,
    mut scatter: Function,
) -> Literal {
    let extents = &operands[0].shape().dims;
    let (operand, source, whole) = (Elements::of(&operands[0]), Elements::of(&operands[1]), View::whole(extents));
    let mut result = broadcast(&operands[2], &[], extents);
    let (mut target, mut position) = (ElementsMut::of(&mut result), 0);
    for_each_coordinates(&operands[1].shape().dims, |placement| {
        let taps = Taps::new(window, placement, extents, &whole, &whole);
        let mut chosen = None;
        walk(&taps.counts, [&taps.in_operand], |[index]| {
            if chosen.is_none_or(|chosen| select.call([operand.get(chosen), operand.get(index)])[0] == 0) {
                chosen = Some(index);
            }
        });
        if let Some(index) = chosen {
            target.set(index, scatter.call([target.get(index), source.get(position)])[0]);
        }
        position += 1;
    });
    result
}
