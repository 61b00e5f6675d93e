//! Operations that rearrange elements by fixed rules.

use gantry_hlo::{Op, PadDim, SliceDim};

use super::{Array, Generator, other_dims, pick_dims};

impl Generator {
    pub fn reshape(&mut self, x: &Array, dims: &[u64]) -> Array {
        if x.dims == dims { x.clone() } else { self.moved(dims, Op::Reshape, &[x]) }
    }

    pub fn broadcast(&mut self, x: &Array, places: &[usize], dims: &[u64]) -> Array {
        if x.dims == dims { x.clone() } else { self.moved(dims, Op::Broadcast { dims: places.to_vec() }, &[x]) }
    }

    pub fn transpose(&mut self, x: &Array, permutation: &[usize]) -> Array {
        if permutation.is_sorted() {
            return x.clone();
        }
        self.moved(&pick_dims(&x.dims, permutation), Op::Transpose { permutation: permutation.to_vec() }, &[x])
    }

    /// Slices and pads each dimension to an extent.
    pub fn resize(&mut self, x: &Array, dims: &[u64]) -> Array {
        let (mut slices, mut padding, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for (&from, &to) in x.dims.iter().zip(dims) {
            let shift = self.rng.u64(..=from.abs_diff(to));
            let (start, low) = if from > to { (shift, 0) } else { (0, shift) };
            kept.push(from.min(to));
            slices.push(SliceDim { start, limit: start + from.min(to), stride: 1 });
            padding.push(PadDim { low: low as i64, high: (to - from.min(to) - low) as i64, interior: 0 });
        }
        let cut = if kept == x.dims { x.clone() } else { self.moved(&kept, Op::Slice(slices), &[x]) };
        if kept == dims {
            return cut;
        }
        let filler = self.scalar(x.element, 0.0);
        self.moved(dims, Op::Pad(padding), &[&cut, &filler])
    }

    /// Merges and splits neighbouring dimensions, or factors the whole anew.
    pub fn regroup(&mut self, x: &Array) -> Option<Array> {
        let mut dims = if self.one_in(4) || x.rank() == 0 { vec![x.elements()] } else { x.dims.clone() };
        for _ in 0..self.rng.usize(1..4) {
            let dim = self.rng.usize(..dims.len());
            if dim > 0 && (dims.len() > 4 || self.rng.bool()) {
                dims[dim - 1] *= dims.remove(dim);
            } else {
                let factors: Vec<u64> = (1..=dims[dim].max(1)).filter(|factor| dims[dim] % factor == 0).collect();
                let factor = self.pick(&factors);
                dims[dim] /= factor;
                dims.insert(dim, factor);
            }
        }
        (dims != x.dims).then(|| self.reshape(x, &dims))
    }

    pub fn permute(&mut self, x: &Array) -> Option<Array> {
        let mut permutation: Vec<usize> = (0..x.rank()).collect();
        self.rng.shuffle(&mut permutation);
        (!permutation.is_sorted()).then(|| self.transpose(x, &permutation))
    }

    pub fn repeat(&mut self, x: &Array) -> Option<Array> {
        let (dim, mut dims) = (self.rng.usize(..=x.rank()), x.dims.clone());
        dims.insert(dim, self.room(x.elements()));
        (x.rank() < 5).then(|| self.broadcast(x, &other_dims(dims.len(), &[dim]), &dims))
    }

    pub fn cut(&mut self, x: &Array) -> Option<Array> {
        let slice = |&extent: &u64| {
            if extent == 0 || self.rng.bool() {
                return SliceDim { start: 0, limit: extent, stride: 1 };
            }
            let start = self.rng.u64(..=extent / 2) * u64::from(self.rng.bool());
            let limit = if self.one_in(30) { start } else { self.rng.u64(start + 1..=extent) };
            SliceDim { start, limit, stride: self.pick(&[1, 1, 1, 2, 3]) }
        };
        let slices: Vec<SliceDim> = x.dims.iter().map(slice).collect();
        let dims: Vec<u64> = slices.iter().map(|slice| (slice.limit - slice.start).div_ceil(slice.stride)).collect();
        (dims != x.dims).then(|| self.moved(&dims, Op::Slice(slices), &[x]))
    }

    pub fn surround(&mut self, x: &Array) -> Option<Array> {
        let (mut padding, mut dims) = (vec![PadDim::default(); x.rank()], x.dims.clone());
        for dim in self.some_dims(x.rank()) {
            let (low, high, interior) = (self.rng.i64(-2..4), self.rng.i64(-2..4), self.pick(&[0, 0, 0, 1, 2]));
            let extent = (dims[dim] + dims[dim].saturating_sub(1) * interior) as i64 + low + high;
            (padding[dim], dims[dim]) = (PadDim { low, high, interior }, u64::try_from(extent).ok()?);
        }
        (dims != x.dims && dims.iter().product::<u64>() <= self.size).then(|| {
            let filler = self.operand(x.element, &[], x.is_exact());
            self.moved(&dims, Op::Pad(padding), &[x, &filler])
        })
    }

    pub fn join(&mut self, x: &Array) -> Option<Array> {
        let dim = self.rng.choice(0..x.rank())?;
        let (mut parts, mut dims) = (vec![x.clone()], x.dims.clone());
        for _ in 0..self.pick(&[1, 1, 1, 2, 3, 11]) {
            let mut extents = x.dims.clone();
            if self.rng.bool() {
                extents[dim] = self.extent(x.dims[dim] * 2);
            }
            if dims.iter().product::<u64>() + extents.iter().product::<u64>() <= self.size {
                dims[dim] += extents[dim];
                parts.push(self.operand(x.element, &extents, x.is_exact()));
            }
        }
        self.rng.shuffle(&mut parts);
        (parts.len() > 1).then(|| self.moved(&dims, Op::Concatenate { dim }, &Vec::from_iter(&parts)))
    }

    pub fn reverse(&mut self, x: &Array) -> Option<Array> {
        let dims = self.some_dims(x.rank());
        (!dims.is_empty()).then(|| self.moved(&x.dims, Op::Reverse { dims }, &[x]))
    }
}
