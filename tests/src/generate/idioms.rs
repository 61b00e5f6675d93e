//! Sequences that the planner rewrites as a whole, and that chance alone would seldom make.

use gantry_hlo::BinaryOp::{Add, Maximum, Multiply, Remainder};
use gantry_hlo::ElementType::{Pred, S32};
use gantry_hlo::{Convolution, Direction, Dot, Indexing, Literal, Op, SliceDim, WindowDim};

use super::reduction::placements;
use super::{Array, Generator, INEXACT, Step, tuple_shape};

const CHAINS: &[&[Step]] = &[
    &[Generator::pool, Generator::any_dot],
    &[Generator::pool, Generator::convolution],
    &[Generator::dense, Generator::regroup, Generator::narrow],
    &[Generator::any_dot, Generator::binary, Generator::narrow],
    &[Generator::reduction, Generator::repeat, Generator::narrow],
    &[Generator::layer_norm, Generator::dense, Generator::narrow],
    &[Generator::joined_dots, Generator::binary, Generator::unary],
    &[Generator::unary, Generator::cumulative, Generator::binary],
    &[Generator::regroup, Generator::permute, Generator::regroup, Generator::reduction],
    &[Generator::regroup, Generator::permute, Generator::attention, Generator::permute, Generator::regroup],
    &[Generator::dynamic_update, Generator::dynamic_update, Generator::binary],
];

impl Generator {
    /// Several steps in a row, with nothing else to use what lies between them.
    pub fn chain(&mut self, x: &Array) -> Option<Array> {
        let (steps, mut x) = (self.pick(CHAINS), x.clone());
        for step in steps {
            x = (0..4).find_map(|_| step(self, &x)).unwrap_or(x);
        }
        Some(x)
    }

    /// At most half of one dimension.
    fn narrow(&mut self, x: &Array) -> Option<Array> {
        let (dim, mut dims) = (self.rng.choice(0..x.rank()).filter(|&dim| x.dims[dim] > 1)?, x.dims.clone());
        dims[dim] = self.extent(dims[dim] / 2);
        Some(self.resize(x, &dims))
    }

    fn joined_dots(&mut self, x: &Array) -> Option<Array> {
        let (a, b) = (self.dense(x)?, self.dense(x)?);
        let (dim, mut dims) = (x.rank() - 1, a.dims.clone());
        dims[dim] += b.dims[dim];
        Some(self.moved(&dims, Op::Concatenate { dim }, &[&a, &b]))
    }

    fn scatter_into(&mut self, target: &Array, indices: &Array, updates: &Array, indexing: Indexing) -> Array {
        let combiner = match self.rng.u8(..3) {
            0 => self.function(&[target.element; 2], |_, pair| pair[1].id),
            1 => self.combiner(Maximum, target.element),
            _ => self.combiner(Add, target.element),
        };
        let op = Op::Scatter { indexing: Box::new(indexing), unique_indices: false, combiner };
        self.array(target.element, &target.dims, target.bound + updates.bound, op, &[target, indices, updates])
    }

    /// One window for each row, scattered into a constant: the gradient of picking a label's logit.
    pub fn one_hot(&mut self, x: &Array) -> Option<Array> {
        let &[rows, width] = x.dims.as_array().filter(|_| x.element != Pred && x.elements() > 0)?;
        let (columns, filler) = (width + self.room(rows) - 1, self.pick(&[0.0, 0.0, 2.0]));
        let target = self.splat(&Array { dims: vec![rows, columns], ..x.clone() }, filler);
        let indexing = Indexing {
            window_dims: vec![1],
            index_map: vec![1],
            operand_batching_dims: vec![0],
            indices_batching_dims: vec![0],
            index_vector_dim: 1,
            ..Indexing::default()
        };
        let indices = self.indices(&[rows, 1], columns - width + 1);
        Some(self.scatter_into(&target, &indices, x, indexing))
    }

    /// One window at a constant place, which is how JAX writes `x.at[1:-1].add(y)`.
    pub fn patch(&mut self, x: &Array) -> Option<Array> {
        let dim = self.rng.choice(0..x.rank()).filter(|_| x.element != Pred && x.elements() > 0)?;
        let mut sizes = x.dims.clone();
        sizes[dim] = self.rng.u64(1..=sizes[dim]);
        let start = self.rng.i64(-1..=(x.dims[dim] - sizes[dim] + 1) as i64) as f64;
        let indices =
            self.array(S32, &[1], INEXACT, Op::Constant(Some(vec![Literal::from_f64s(S32, [1], &[start])?])), &[]);
        let updates =
            if self.rng.bool() { self.resize(x, &sizes) } else { self.operand(x.element, &sizes, x.is_exact()) };
        let indexing = Indexing { window_dims: (0..x.rank()).collect(), index_map: vec![dim], ..Indexing::default() };
        Some(self.scatter_into(x, &indices, &updates, indexing))
    }

    /// A transposed convolution, large enough to be worth splitting by phase.
    pub fn upsample(&mut self, x: &Array) -> Option<Array> {
        let sizes = [self.rng.u64(1..3), self.rng.u64(7..13), self.rng.u64(7..13), self.rng.u64(15..25)];
        let input = self.operand(self.floats[0], &sizes, x.is_exact());
        let window = [(); 2].map(|()| WindowDim {
            stride: 1,
            base_dilation: self.rng.u64(1..5),
            pad_low: self.rng.i64(-2..5),
            ..self.window_dim()
        });
        let width = self.rng.u64(15..25);
        let dims = [sizes[0], placements(sizes[1], &window[0])?, placements(sizes[2], &window[1])?, width];
        let weights = self.operand(input.element, &[window[0].size, window[1].size, sizes[3], width], x.is_exact());
        let convolution = Convolution {
            window: window.to_vec(),
            input_spatial: vec![1, 2],
            input_feature: 3,
            kernel_spatial: vec![0, 1],
            kernel_input_feature: 2,
            kernel_output_feature: 3,
            output_spatial: vec![1, 2],
            output_feature: 3,
            feature_groups: 1,
            batch_groups: 1,
            ..Convolution::default()
        };
        let bound = input.bound.max(1.0) * weights.bound.max(1.0) * (weights.elements() / width) as f64;
        Some(self.array(input.element, &dims, bound, Op::Convolution(Box::new(convolution)), &[&input, &weights]))
    }

    /// Each element plus its neighbour along a dimension, going round at the end.
    fn stencil(&mut self, x: &Array, dim: usize) -> Array {
        let (extent, mut slices) = (x.dims[dim], Vec::new());
        slices.extend(x.dims.iter().map(|&limit| SliceDim { start: 0, limit, stride: 1 }));
        let [tail, head] = [(1, extent), (0, 1)].map(|(start, limit)| {
            slices[dim] = SliceDim { start, limit, stride: 1 };
            let dims: Vec<u64> = slices.iter().map(|slice| slice.limit - slice.start).collect();
            self.moved(&dims, Op::Slice(slices.clone()), &[x])
        });
        let rolled = self.moved(&x.dims, Op::Concatenate { dim }, &[&tail, &head]);
        self.combine(Add, x, &rolled)
    }

    /// A longer counted loop with a short body: elementwise, a stencil or a product, which may read the counter.
    pub fn iterate(&mut self, x: &Array) -> Option<Array> {
        let dim = self.rng.choice(0..x.rank()).filter(|_| x.is_exact() && x.element != Pred && x.elements() > 0)?;
        let (trips, last, x) = (self.rng.u8(2..20), x.rank() - 1, self.wrapped(x, 7.0));
        let state = [self.scalar(S32, 0.0), Array { bound: 7.0, ..x.clone() }];
        let condition = self.computation(|g| {
            let (state, limit) = (g.parameter_tuple(&state), g.scalar(S32, trips.into()));
            g.compare(Direction::Lt, &state[0], &limit).id
        });
        let body = self.computation(|g| {
            let state = g.parameter_tuple(&state);
            let mut next = match g.rng.u8(..3) {
                0 if x.dims[last] <= 33 && x.element.mantissa_bits() % 23 == 0 => {
                    let weights = g.source(x.element, &[x.dims[last]; 2], true);
                    let dot = Dot { lhs_contracting: vec![last], rhs_contracting: vec![0], ..Dot::default() };
                    g.dot(x.element, &state[1], &weights, dot)
                }
                1 => g.with_number(Multiply, &state[1], 3.0),
                _ => g.stencil(&state[1], dim),
            };
            if g.rng.bool() {
                let counter = g.convert(&state[0], x.element);
                let counter = g.broadcast(&counter, &[], &x.dims);
                next = g.combine(Add, &next, &counter);
            }
            let results = [g.with_number(Add, &state[0], 1.0), g.with_number(Remainder, &next, 7.0)];
            g.tuple(&results)
        });
        let initial = self.tuple(&state);
        let end = self.emit(tuple_shape(&state), Op::While { condition, body }, vec![initial]);
        self.members(end, &state).pop()
    }
}
