//! Operations that take indices.

use gantry_hlo::ElementType::Pred;
use gantry_hlo::{BinaryOp, Indexing, Op};

use super::{Array, Generator, other_dims};

/// What a gather and a scatter share.
struct Windows {
    indexing: Indexing,
    indices: Array,
    slice_sizes: Vec<u64>,
    /// Of the gathered or scattered array.
    dims: Vec<u64>,
}

impl Generator {
    /// The extents of a box inside `x`, and where it starts.
    fn some_box(&mut self, x: &Array) -> Option<(Vec<u64>, Vec<Array>)> {
        let moving = self.some_dims(x.rank());
        if moving.is_empty() || x.elements() == 0 {
            return None;
        }
        let (mut sizes, mut starts) = (x.dims.clone(), Vec::new());
        for &dim in &moving {
            sizes[dim] = if self.rng.bool() { 1 } else { self.extent(x.dims[dim]) };
            starts.push(self.indices(&[], x.dims[dim]));
        }
        let element = starts[0].element;
        let start = |dim| match moving.iter().position(|&other| other == dim) {
            Some(place) => self.convert(&starts[place], element),
            None => self.scalar(element, 0.0),
        };
        Some((sizes, (0..x.rank()).map(start).collect()))
    }

    pub fn dynamic_slice(&mut self, x: &Array) -> Option<Array> {
        let (sizes, starts) = self.some_box(x)?;
        Some(self.moved(&sizes, Op::DynamicSlice, &Vec::from_iter([x].into_iter().chain(&starts))))
    }

    pub fn dynamic_update(&mut self, x: &Array) -> Option<Array> {
        let (sizes, starts) = self.some_box(x)?;
        // An update made from the array itself is what makes updating in place hard.
        let update =
            if self.one_in(3) { self.resize(x, &sizes) } else { self.operand(x.element, &sizes, x.is_exact()) };
        Some(self.moved(&x.dims, Op::DynamicUpdateSlice, &Vec::from_iter([x, &update].into_iter().chain(&starts))))
    }

    fn windows(&mut self, x: &Array) -> Option<Windows> {
        let mut index_map = self.some_dims(x.rank());
        if index_map.is_empty() || x.elements() == 0 {
            return None;
        }
        let mut indexing = Indexing::default();
        let (mut slice_sizes, mut batch) = (x.dims.clone(), Vec::new());
        for (dim, size) in slice_sizes.iter_mut().enumerate() {
            if index_map.contains(&dim) && !self.one_in(3) {
                *size = 1;
                indexing.collapsed_dims.push(dim);
            } else if index_map.contains(&dim) || self.one_in(5) {
                *size = self.extent(x.dims[dim]);
            } else if self.one_in(4) {
                *size = 1;
                indexing.operand_batching_dims.push(dim);
                indexing.indices_batching_dims.push(batch.len());
                batch.push(x.dims[dim]);
            }
        }
        let (rank, elements) = (self.pick(&[0, 1, 1, 1, 2]), batch.iter().chain(&slice_sizes).product::<u64>());
        batch.extend(self.extents(rank, self.size / elements));

        let spanned = other_dims(x.rank(), &[&indexing.collapsed_dims[..], &indexing.operand_batching_dims].concat());
        let mut dims = batch.clone();
        let mut earliest = if self.one_in(3) { 0 } else { batch.len() };
        for dim in spanned {
            let place = self.rng.usize(earliest..=dims.len());
            dims.insert(place, slice_sizes[dim]);
            indexing.window_dims.push(place);
            earliest = place + 1;
        }

        let vector_dim = if self.one_in(4) { self.rng.usize(..=batch.len()) } else { batch.len() };
        if vector_dim < batch.len() || index_map.len() > 1 || self.rng.bool() {
            batch.insert(vector_dim, index_map.len() as u64);
        }
        indexing.indices_batching_dims.iter_mut().for_each(|dim| *dim += usize::from(*dim >= vector_dim));
        self.rng.shuffle(&mut index_map);
        let limit = index_map.iter().map(|&dim| x.dims[dim] - slice_sizes[dim] + 1).min()?;
        let (indexing, indices) =
            (Indexing { index_map, index_vector_dim: vector_dim, ..indexing }, self.indices(&batch, limit));
        Some(Windows { indexing, indices, slice_sizes, dims })
    }

    pub fn gather(&mut self, x: &Array) -> Option<Array> {
        let Windows { indexing, indices, slice_sizes, dims } = self.windows(x)?;
        Some(self.moved(&dims, Op::Gather { indexing: Box::new(indexing), slice_sizes }, &[x, &indices]))
    }

    pub fn scatter(&mut self, x: &Array) -> Option<Array> {
        let Windows { indexing, indices, dims, slice_sizes } = self.windows(x)?;
        let updates = if self.one_in(4) {
            let others = self.operand(indices.element, &indices.dims, true);
            self.moved(&dims, Op::Gather { indexing: Box::new(indexing.clone()), slice_sizes }, &[x, &others])
        } else {
            self.operand(x.element, &dims, x.is_exact())
        };
        // A narrow float is rounded after each addition, so its sum depends much on their order.
        let op = match self.pick(&[Some(BinaryOp::Add), Some(BinaryOp::Add), Some(BinaryOp::Maximum), None]) {
            Some(_) if x.element == Pred => Some(BinaryOp::Or),
            Some(_) if x.element.is_float() && x.element.bits() < 32 => Some(BinaryOp::Minimum),
            op => op,
        };
        let combiner = match op {
            Some(op) => self.combiner(op, x.element),
            None => self.function(&[x.element; 2], |_, pair| pair[1].id),
        };
        let bound = x.bound + updates.bound * if op == Some(BinaryOp::Add) { indices.elements() as f64 } else { 1.0 };
        let op = Op::Scatter { indexing: Box::new(indexing), unique_indices: false, combiner };
        Some(self.array(x.element, &x.dims, bound, op, &[x, &indices, &updates]))
    }
}
