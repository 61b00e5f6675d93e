//! Reductions, windows and sorts.

use gantry_hlo::BinaryOp::{self, *};
use gantry_hlo::ElementType::{self, Pred, S32};
use gantry_hlo::{ComputationId, Direction, Op, WindowDim};

use super::{Array, Generator, INEXACT, other_dims, pick_dims};

/// How many places a window has along a dimension.
pub fn placements(extent: u64, window: &WindowDim) -> Option<u64> {
    let dilated = (extent.checked_sub(1)? * window.base_dilation + 1) as i64 + window.pad_low + window.pad_high;
    let spare = u64::try_from(dilated).ok()?.checked_sub((window.size - 1) * window.window_dilation + 1)?;
    Some(spare / window.stride + 1)
}

impl Generator {
    pub fn combiner(&mut self, op: BinaryOp, element: ElementType) -> ComputationId {
        self.function(&[element; 2], |g, pair| g.combine(op, &pair[0], &pair[1]).id)
    }

    fn some_fold(&mut self, element: ElementType) -> BinaryOp {
        self.pick(match element {
            Pred => &[And, Or, Xor],
            _ if element.is_float() => &[Add, Add, Maximum, Minimum],
            _ => &[Add, Add, Maximum, Minimum, Multiply, Or, Xor],
        })
    }

    fn identity(&mut self, op: BinaryOp, element: ElementType) -> Array {
        let value = match op {
            Maximum if element != Pred => f64::NEG_INFINITY,
            Minimum => f64::INFINITY,
            Multiply | And => 1.0,
            _ => 0.0,
        };
        self.scalar(element, value)
    }

    /// Folds `count` elements of `x` into each element of the result.
    fn fold(&mut self, x: &Array, op: BinaryOp, count: u64, dims: &[u64], of: impl Fn(ComputationId) -> Op) -> Array {
        let (combiner, identity) = (self.combiner(op, x.element), self.identity(op, x.element));
        let bound = if op == Add { x.bound * count.max(1) as f64 } else { x.bound };
        self.array(x.element, dims, bound, of(combiner), &[x, &identity])
    }

    pub fn reduce(&mut self, x: &Array, dims: &[usize], op: BinaryOp) -> Array {
        let (kept, count) =
            (pick_dims(&x.dims, &other_dims(x.rank(), dims)), pick_dims(&x.dims, dims).iter().product());
        self.fold(x, op, count, &kept, |combiner| Op::Reduce { dims: dims.to_vec(), combiner })
    }

    pub fn reduction(&mut self, x: &Array) -> Option<Array> {
        let (dims, op) = (self.some_dims(x.rank()), self.some_fold(x.element));
        if dims.is_empty() {
            return None;
        }
        let reduced = self.reduce(x, &dims, op);
        if x.element == Pred || !self.one_in(3) {
            return Some(reduced);
        }
        let spread = self.broadcast(&reduced, &other_dims(x.rank(), &dims), &x.dims);
        Some(self.combine(Subtract, x, &spread))
    }

    /// The largest value along a dimension, and the first place that has it.
    pub fn arg_extreme(&mut self, x: &Array) -> Option<Array> {
        let dim = self.rng.choice(0..x.rank()).filter(|_| x.is_exact() && x.element != Pred)?;
        let combiner = self.function(&[x.element, S32, x.element, S32], |g, p| {
            let (greater, equal) = (g.compare(Direction::Gt, &p[0], &p[2]), g.compare(Direction::Eq, &p[0], &p[2]));
            let earlier = g.compare(Direction::Lt, &p[1], &p[3]);
            let tie = g.combine(And, &equal, &earlier);
            let first = g.combine(Or, &greater, &tie);
            let chosen = [g.choose(&greater, &p[0], &p[2]), g.choose(&first, &p[1], &p[3])];
            g.tuple(&chosen)
        });
        let places = self.array(S32, &x.dims, INEXACT, Op::Iota { dim }, &[]);
        let (least, zero) = (self.identity(Maximum, x.element), self.scalar(S32, 0.0));
        let dims = pick_dims(&x.dims, &other_dims(x.rank(), &[dim]));
        let models = [x, &places].map(|array| Array { dims: dims.clone(), ..array.clone() });
        let results = self.several(&models, Op::Reduce { dims: vec![dim], combiner }, &[x, &places, &least, &zero]);
        self.keep(results)
    }

    /// Gives the last of several results, and may put the others into the pool.
    pub fn keep(&mut self, mut results: Vec<Array>) -> Option<Array> {
        let last = results.pop();
        results.retain(|_| !self.one_in(3));
        self.pool.append(&mut results);
        last
    }

    pub fn window_dim(&mut self) -> WindowDim {
        let size = self.pick(&[1, 2, 2, 3, 3, 3, 4, 5]);
        let [pad_low, pad_high] = [(); 2].map(|()| if self.one_in(12) { -1 } else { self.rng.i64(0..size as i64) });
        let [base_dilation, window_dilation] = [(); 2].map(|()| if self.one_in(6) { self.rng.u64(2..4) } else { 1 });
        let stride = self.pick(&[1, 1, 1, 2, 2, 3]);
        WindowDim { size, stride, pad_low, pad_high, base_dilation, window_dilation, reversed: false }
    }

    /// A window over up to two dimensions, and how many places it has along each.
    fn window(&mut self, x: &Array, is_dilated: bool) -> Option<(Vec<WindowDim>, Vec<u64>)> {
        let mut window = vec![WindowDim::UNIT; x.rank()];
        for _ in 0..2 {
            let (dim, along) = (self.rng.choice(0..x.rank())?, self.window_dim());
            window[dim] = if is_dilated { along } else { WindowDim { base_dilation: 1, window_dilation: 1, ..along } };
        }
        let dims: Vec<u64> =
            x.dims.iter().zip(&window).map(|(&extent, dim)| placements(extent, dim)).collect::<Option<_>>()?;
        (dims.iter().product::<u64>() <= self.size).then_some((window, dims))
    }

    fn reduce_window(&mut self, x: &Array, window: Vec<WindowDim>, dims: &[u64]) -> Array {
        let (op, taps) = (self.some_fold(x.element), window.iter().map(|dim| dim.size).product());
        self.fold(x, op, taps, dims, |combiner| Op::ReduceWindow { window: window.clone(), combiner })
    }

    pub fn pool(&mut self, x: &Array) -> Option<Array> {
        let (window, dims) = self.window(x, true)?;
        Some(self.reduce_window(x, window, &dims))
    }

    /// A cumulative sum or the like, as JAX writes it.
    pub fn cumulative(&mut self, x: &Array) -> Option<Array> {
        let dim = self.rng.choice(0..x.rank()).filter(|&dim| (1..3_000_000).contains(&(x.dims[dim] * x.elements())))?;
        let (mut window, size) = (vec![WindowDim::UNIT; x.rank()], x.dims[dim]);
        let (pad_low, pad_high) = if self.one_in(3) { (0, size as i64 - 1) } else { (size as i64 - 1, 0) };
        window[dim] = WindowDim { size, pad_low, pad_high, ..WindowDim::UNIT };
        Some(self.reduce_window(x, window, &x.dims))
    }

    /// The gradient of max pooling.
    pub fn unpool(&mut self, x: &Array) -> Option<Array> {
        let (window, dims) = self.window(x, false).filter(|_| x.is_exact() && x.element != Pred)?;
        let (source, zero) = (self.operand(x.element, &dims, true), self.scalar(x.element, 0.0));
        let select = self.function(&[x.element; 2], |g, pair| g.compare(Direction::Ge, &pair[0], &pair[1]).id);
        let (scatter, taps) =
            (self.combiner(Add, x.element), window.iter().map(|dim| dim.size as f64).product::<f64>());
        let op = Op::SelectAndScatter { window, select, scatter };
        Some(self.array(x.element, &x.dims, source.bound * taps, op, &[x, &source, &zero]))
    }

    pub fn sort(&mut self, x: &Array) -> Option<Array> {
        let dim = self.rng.choice(0..x.rank()).filter(|_| x.element != Pred)?;
        let mut operands = vec![x.clone()];
        // Sorted values are continuous in the keys, but what is carried along with them is not.
        for _ in 0..if x.is_exact() { self.rng.usize(..3) } else { 0 } {
            let element = if self.rng.bool() { self.integer_type() } else { self.float_type() };
            operands.push(self.operand(element, &x.dims, false));
        }
        let elements: Vec<ElementType> = operands.iter().flat_map(|operand| [operand.element; 2]).collect();
        let direction = self.pick(&[Direction::Lt, Direction::Gt]);
        let comparator = self.function(&elements, |g, pairs| g.compare(direction, &pairs[0], &pairs[1]).id);
        let op = Op::Sort { dim, is_stable: true, comparator };
        if operands.len() == 1 {
            return Some(self.moved(&x.dims, op, &[x]));
        }
        let results = self.several(&operands, op, &Vec::from_iter(&operands));
        self.keep(results)
    }

    pub fn top_k(&mut self, x: &Array) -> Option<Array> {
        let (&extent, rows) = x.dims.split_last().filter(|_| x.is_exact() && x.elements() > 0)?;
        let (x, k) = (self.without_negative_zero(x), self.extent(extent));
        let values = Array { dims: [rows, &[k]].concat(), ..x.clone() };
        let places = Array { element: S32, bound: INEXACT, ..values.clone() };
        let results = self.several(&[values, places], Op::TopK { k, largest: true }, &[&x]);
        self.keep(results)
    }
}
