//! Gather and scatter, which address their operand in the same way.

use gantry_hlo::{ComputationId, Indexing};

use super::{Emitter, Lowered, Place, function};
use crate::graph::{ArrayId, Item};
use crate::kernel::{Index, NodeId, Operation};
use crate::program::ValueId;

/// One dimension of the operand, at one point of a gather's result or a scatter's updates.
#[derive(Clone, Default)]
struct Address {
    /// From the start of the window, or the position in a batching dimension.
    offset: Index,
    /// The index that the window starts at, as it was loaded.
    start: Option<NodeId>,
}

/// The operand dimensions that have a window dimension, in order.
fn windowed(indexing: &Indexing, rank: usize) -> impl Iterator<Item = usize> {
    (0..rank).filter(|dim| !indexing.collapsed_dims.contains(dim) && !indexing.operand_batching_dims.contains(dim))
}

impl Emitter<'_, '_> {
    fn address(
        &mut self,
        indexing: &Indexing,
        rank: usize,
        indices: ArrayId,
        at: &[Index],
        guard: Option<NodeId>,
    ) -> Vec<Address> {
        let mut address = vec![Address::default(); rank];
        for (dim, &window_dim) in windowed(indexing, rank).zip(&indexing.window_dims) {
            address[dim].offset = at[window_dim].clone();
        }
        let mut batch: Vec<Index> =
            (0..at.len()).filter(|dim| !indexing.window_dims.contains(dim)).map(|dim| at[dim].clone()).collect();
        let has_vector = indexing.index_vector_dim < self.graph.shape(indices).rank();
        if has_vector {
            batch.insert(indexing.index_vector_dim, Index::default());
        }
        for (&dim, &indices_dim) in indexing.operand_batching_dims.iter().zip(&indexing.indices_batching_dims) {
            address[dim].offset = batch[indices_dim].clone();
        }
        for (component, &dim) in indexing.index_map.iter().enumerate() {
            if has_vector {
                batch[indexing.index_vector_dim] = Index::constant(component as i64);
            }
            address[dim].start = Some(self.element_at(indices, batch.clone(), guard));
        }
        address
    }

    pub(super) fn gather(
        &mut self,
        item: &Item,
        indexing: &Indexing,
        sizes: &[u64],
        at: &[Index],
        guard: Option<NodeId>,
    ) -> NodeId {
        let dims = &self.graph.shape(item.operands[0]).dims;
        let mut coordinates = Vec::with_capacity(dims.len());
        for (dim, Address { offset, start }) in
            self.address(indexing, dims.len(), item.operands[1], at, guard).into_iter().enumerate()
        {
            let last_start = dims[dim].saturating_sub(sizes[dim].max(1)) as i64;
            let start = start.map(|start| self.builder.clamped(start, 0, last_start)).unwrap_or_default();
            coordinates.push(offset.plus(&start, 1));
        }
        self.element_at(item.operands[0], coordinates, guard)
    }

    /// An element of a scatter that has one window for each batch.
    pub(super) fn scattered(
        &mut self,
        item: &Item,
        indexing: &Indexing,
        combiner: ComputationId,
        at: Vec<Index>,
        guard: Option<NodeId>,
    ) -> NodeId {
        let (target, updates) = (item.operands[0], item.operands[2]);
        let (dims, update_dims) = (&self.graph.shape(target).dims, &self.graph.shape(updates).dims);
        let mut in_updates = vec![Index::default(); update_dims.len()];
        let scatter_dims: Vec<usize> =
            (0..update_dims.len()).filter(|dim| !indexing.window_dims.contains(dim)).collect();
        for (&dim, &indices_dim) in indexing.operand_batching_dims.iter().zip(&indexing.indices_batching_dims) {
            in_updates[scatter_dims[indices_dim - usize::from(indices_dim > indexing.index_vector_dim)]] =
                at[dim].clone();
        }
        let mut inside = None;
        for (dim, address) in
            self.address(indexing, dims.len(), item.operands[1], &in_updates, guard).into_iter().enumerate()
        {
            if indexing.operand_batching_dims.contains(&dim) {
                continue;
            }
            let window_dim =
                windowed(indexing, dims.len()).position(|other| other == dim).map(|at| indexing.window_dims[at]);
            let size = window_dim.map_or(1, |window_dim| update_dims[window_dim]);
            let starts = (dims[dim] - size + 1) as i64;
            let start = address.start.map(|start| self.builder.clamped(start, -1, starts)).unwrap_or_default();
            let offset = at[dim].clone().plus(&start, -1);
            let (fits, covers) = (
                self.builder.in_range(&start, starts).filter(|_| size > 1),
                self.builder.in_range(&offset, size as i64),
            );
            let both = self.builder.both(fits, covers);
            inside = self.builder.both(inside, both);
            window_dim.into_iter().for_each(|window_dim| in_updates[window_dim] = offset.clone());
        }
        let old = self.element_at(target, at, guard);
        let guard = self.builder.both(guard, inside);
        let update = self.element_at(updates, in_updates, guard);
        let new = self.builder.call(&self.module.computations[combiner], &[old, update])[0];
        self.builder.guarded(inside, new, old)
    }

    /// As in XLA, a window that does not fit is dropped whole.
    pub(super) fn scatter(
        mut self,
        item: &Item,
        indexing: &Indexing,
        combiner: ComputationId,
        into: &[ValueId],
    ) -> Lowered {
        let (indices, updates) = (item.operands[into.len()], &item.operands[into.len() + 1..]);
        let (dims, update_dims) = (&self.graph.shape(item.operands[0]).dims, &self.graph.shape(updates[0]).dims);
        let mut sizes = vec![1; dims.len()];
        let mut independent = vec![false; update_dims.len()];
        for (dim, &window_dim) in windowed(indexing, dims.len()).zip(&indexing.window_dims) {
            sizes[dim] = update_dims[window_dim];
            independent[window_dim] = !indexing.index_map.contains(&dim) || sizes[dim] == dims[dim];
        }
        let scatter_dims: Vec<usize> =
            (0..update_dims.len()).filter(|dim| !indexing.window_dims.contains(dim)).collect();
        for &dim in &indexing.indices_batching_dims {
            independent[scatter_dims[dim - usize::from(dim > indexing.index_vector_dim)]] = true;
        }
        if scatter_dims.iter().all(|&dim| independent[dim] || update_dims[dim] == 1) {
            independent.fill(true);
        }
        let extents = |wanted: bool| -> Vec<u64> {
            (0..update_dims.len()).map(|dim| if independent[dim] == wanted { update_dims[dim] } else { 1 }).collect()
        };
        // Windows that overlap apply one after another, wherever their dimensions are.
        let (order, dependent) = ([&scatter_dims[..], &indexing.window_dims].concat(), extents(false));
        let mut at = self.across(&extents(true));
        for (&dim, along) in order.iter().zip(self.along(&order.iter().map(|&dim| dependent[dim]).collect::<Vec<_>>()))
        {
            at[dim] = along.plus(&at[dim], 1);
        }

        let (mut guard, mut coordinates) = (None, Vec::with_capacity(dims.len()));
        for (dim, Address { mut offset, start }) in
            self.address(indexing, dims.len(), indices, &at, None).into_iter().enumerate()
        {
            if let Some(start) = start {
                let starts = (dims[dim] - sizes[dim] + 1) as i64;
                let start = self.builder.clamped(start, -1, starts);
                let fits = self.builder.in_range(&start, starts);
                guard = self.builder.both(guard, fits);
                offset = if starts > 1 { offset.plus(&start, 1) } else { offset };
            }
            coordinates.push(offset);
        }
        let operation = Operation::Scatter {
            targets: into.iter().map(|value| value.0).collect(),
            index: Place::new(coordinates, dims, None).flat(&self.builder),
            guard,
            updates: updates.iter().map(|&update| self.element_at(update, at.clone(), None)).collect(),
            combiner: function::lowered(&self.module.computations[combiner]),
        };
        self.finish(operation, Vec::new())
    }
}
