//! Gather and scatter.

use super::elementwise::Domain;
use super::{Site, Verdict, distinct, extents_without, one_each, require, same_extents, same_type};
use crate::{ArrayShape, ComputationId, Indexing};

/// Checks the dimension numbers. Returns the operand dimensions that a window spans, and the extents of the indices
/// without their index vector.
fn addressing(indexing: &Indexing, operand: &ArrayShape, indices: &ArrayShape) -> Verdict<(Vec<usize>, Vec<u64>)> {
    let Indexing { window_dims, collapsed_dims, index_map, operand_batching_dims, indices_batching_dims, .. } =
        indexing;
    let vector_dim = indexing.index_vector_dim;
    Domain::Integer.admits(indices).map_err(|_| format!("the indices should be integers, but are {indices}"))?;
    require!(vector_dim <= indices.rank(), "the indices {indices} have no index vector dimension {vector_dim}");
    let length = indices.dims.get(vector_dim).copied().unwrap_or(1);
    require!(
        length == index_map.len() as u64,
        "an index has {length} parts, but they map to {} dimensions",
        index_map.len()
    );
    distinct("the index map and batching dimensions", index_map.iter().chain(operand_batching_dims), operand.rank())?;
    let dropped = [collapsed_dims.as_slice(), operand_batching_dims].concat();
    distinct("the collapsed and batching dimensions", &dropped, operand.rank())?;

    distinct("the indices' batching dimensions", indices_batching_dims, indices.rank())?;
    require!(!indices_batching_dims.contains(&vector_dim), "the index vector dimension is also a batching dimension");
    let ours = operand_batching_dims.iter().map(|&dim| operand.dims[dim]);
    let theirs = indices_batching_dims.iter().map(|&dim| indices.dims[dim]);
    require!(ours.eq(theirs), "the batching dimensions of {operand} and {indices} differ");

    let spanned: Vec<usize> = (0..operand.rank()).filter(|dim| !dropped.contains(dim)).collect();
    let (needed, found) = (spanned.len(), window_dims.len());
    require!(needed == found, "a window of {operand} has {needed} dimensions, but {found} are listed");
    let positions = extents_without(indices, &[vector_dim]);
    distinct("the window dimensions", window_dims, positions.len() + found)?;
    require!(window_dims.is_sorted(), "the window dimensions are not in order");
    Ok((spanned, positions))
}

impl Site<'_> {
    pub(super) fn gather(&self, indexing: &Indexing, slice_sizes: &[u64]) -> Verdict {
        let [operand, indices] = self.arrays()?;
        let (spanned, mut dims) = addressing(indexing, operand, indices)?;
        one_each("a slice size", slice_sizes.len(), operand)?;
        for (dim, &size) in slice_sizes.iter().enumerate() {
            require!(size <= operand.dims[dim], "a slice of {size} does not fit in dimension {dim} of {operand}");
            require!(size <= 1 || spanned.contains(&dim), "dimension {dim} is collapsed, but its slice size is {size}");
        }
        for (&place, &dim) in indexing.window_dims.iter().zip(&spanned) {
            dims.insert(place, slice_sizes[dim]);
        }
        require!(!slice_sizes.contains(&0) || dims.contains(&0), "its slices are empty, but its result is not");
        self.gives(operand.element, &dims)
    }

    pub(super) fn scatter(&self, indexing: &Indexing, combiner: ComputationId) -> Verdict {
        let operands = self.all_arrays()?;
        let count = operands.len();
        require!(
            count >= 3 && count % 2 == 1,
            "it takes inputs, indices and as many updates, but has {count} operands"
        );
        let (inputs, indices, updates) = (&operands[..count / 2], operands[count / 2], &operands[count / 2 + 1..]);
        same_extents(inputs)?;
        same_extents(updates)?;
        inputs.iter().zip(updates).try_for_each(|(input, update)| same_type(input, update))?;
        let (input, update) = (inputs[0], updates[0]);
        let (spanned, positions) = addressing(indexing, input, indices)?;
        require!(
            update.rank() == positions.len() + spanned.len()
                && extents_without(update, &indexing.window_dims) == positions,
            "the updates {update} do not have one window for each index of {indices}"
        );
        for (&place, &dim) in indexing.window_dims.iter().zip(&spanned) {
            let size = update.dims[place];
            require!(size <= input.dims[dim], "a window of {size} does not fit in dimension {dim} of {input}");
        }
        self.combines(combiner, inputs)?;
        self.gives_each(inputs, &input.dims)
    }
}
