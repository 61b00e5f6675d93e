//! Gather and scatter.

use gantry_hlo::{ArrayShape, Indexing, Literal};

use crate::array::{Elements, ElementsMut, View, copy, for_each_coordinates, other_dims, pick, walk, zeros};
use crate::function::Function;
use crate::movement::integer_at;

/// One window, as a part of the operand and as a part of the gathered or scattered array.
struct Window<'a> {
    sizes: &'a [u64],
    /// Moved inside the operand where it was not.
    in_operand: View,
    in_windows: View,
    was_inside: bool,
}

/// `windows_dims` are the extents of a gather's result, or of a scatter's updates.
fn for_each_window(
    operand_dims: &[u64],
    indices: &Literal,
    indexing: &Indexing,
    windows_dims: &[u64],
    mut visit: impl FnMut(&Window),
) {
    let spanned = other_dims(operand_dims.len(), &[&indexing.collapsed_dims, &indexing.operand_batching_dims]);
    let sizes = pick(windows_dims, &indexing.window_dims);
    let mut last_start: Vec<i128> = operand_dims.iter().map(|&extent| i128::from(extent) - 1).collect();
    spanned.iter().zip(&sizes).for_each(|(&dim, &size)| last_start[dim] -= i128::from(size) - 1);
    if windows_dims.contains(&0) || operand_dims.contains(&0) {
        return;
    }

    let (operand, windows) = (View::whole(operand_dims), View::whole(windows_dims));
    let in_indices = View::whole(&indices.shape().dims);
    let component_stride = in_indices.strides.get(indexing.index_vector_dim).copied().unwrap_or(0);
    let index_dims = other_dims(indices.shape().rank(), &[&[indexing.index_vector_dim]]);
    let batch_dims = other_dims(windows_dims.len(), &[&indexing.window_dims]);
    let (in_operand, in_windows) = (operand.along(&spanned), windows.along(&indexing.window_dims));
    let mut window = Window { sizes: &sizes, in_operand, in_windows, was_inside: true };

    for_each_coordinates(&pick(windows_dims, &batch_dims), |batch| {
        let position = |view: &View, dims: &[usize]| -> i64 {
            batch.iter().zip(dims).map(|(&coordinate, &dim)| coordinate as i64 * view.strides[dim]).sum()
        };
        window.in_windows.start = position(&windows, &batch_dims);
        (window.in_operand.start, window.was_inside) = (0, true);
        let first_component = position(&in_indices, &index_dims);
        for (component, &dim) in indexing.index_map.iter().enumerate() {
            let start = integer_at(indices, (first_component + component as i64 * component_stride) as usize);
            window.was_inside &= (0..=last_start[dim]).contains(&start);
            window.in_operand.start += start.clamp(0, last_start[dim]) as i64 * operand.strides[dim];
        }
        for (&dim, &index_dim) in indexing.operand_batching_dims.iter().zip(&indexing.indices_batching_dims) {
            let coordinate = batch[index_dim - usize::from(index_dim > indexing.index_vector_dim)];
            window.in_operand.start += coordinate as i64 * operand.strides[dim];
        }
        visit(&window);
    });
}

pub fn gather(operand: &Literal, indices: &Literal, indexing: &Indexing, shape: &ArrayShape) -> Literal {
    let mut result = zeros(shape);
    for_each_window(&operand.shape().dims, indices, indexing, &shape.dims, |window| {
        copy(window.sizes, operand, &window.in_operand, &mut result, &window.in_windows);
    });
    result
}

/// Windows apply in the order of their indices. As in XLA, one that is partly outside is dropped whole.
pub fn scatter(mut operands: Vec<Literal>, indexing: &Indexing, mut combiner: Function) -> Vec<Literal> {
    let rest = operands.split_off(operands.len() / 2);
    let (indices, updates) = (&rest[0], &rest[1..]);
    let operand_dims = operands[0].shape().dims.clone();
    let mut targets: Vec<ElementsMut> = operands.iter_mut().map(ElementsMut::of).collect();
    let sources: Vec<Elements> = updates.iter().map(Elements::of).collect();
    for_each_window(&operand_dims, indices, indexing, &updates[0].shape().dims, |window| {
        if window.was_inside {
            walk(window.sizes, [&window.in_operand, &window.in_windows], |[to, from]| {
                let old = targets.iter().map(|target| target.get(to));
                let new = combiner.call(old.chain(sources.iter().map(|source| source.get(from))));
                targets.iter_mut().zip(new).for_each(|(target, &bits)| target.set(to, bits));
            });
        }
    });
    operands
}
