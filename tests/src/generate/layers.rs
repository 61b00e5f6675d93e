//! The patterns of neural networks, which fusion treats specially, with variations that it must not mistake for them.

use gantry_hlo::BinaryOp::{self, *};
use gantry_hlo::ElementType::S32;
use gantry_hlo::{Direction, Dot, Op, UnaryOp};

use super::{Array, Generator, INEXACT, other_dims};

impl Generator {
    /// A reduction along one dimension, repeated along it.
    fn along(&mut self, x: &Array, dim: usize, op: BinaryOp) -> Array {
        let reduced = self.reduce(x, &[dim], op);
        if self.one_in(10) {
            self.pool.push(reduced.clone());
        }
        self.broadcast(&reduced, &other_dims(x.rank(), &[dim]), &x.dims)
    }

    /// Mostly the last dimension of an array of floats.
    fn row_dim(&mut self, x: &Array) -> Option<usize> {
        let last = x.rank().checked_sub(1).filter(|_| x.element.is_float() && x.elements() > 0)?;
        Some(if self.one_in(4) { self.rng.usize(..=last) } else { last })
    }

    fn softmax_along(&mut self, x: &Array, dim: usize) -> Array {
        let largest = self.along(x, dim, Maximum);
        let shifted = self.combine(Subtract, x, &largest);
        let weights = self.apply(UnaryOp::Exp, &shifted);
        let total = self.along(&weights, dim, Add);
        if !self.one_in(3) {
            return self.combine(Divide, &weights, &total);
        }
        let ones = self.splat(x, 1.0);
        let inverse = self.combine(Divide, &ones, &total);
        self.combine(Multiply, &weights, &inverse)
    }

    pub fn softmax(&mut self, x: &Array) -> Option<Array> {
        let dim = self.row_dim(x)?;
        Some(self.softmax_along(x, dim))
    }

    /// Combines `x` with a new vector along one dimension.
    fn with_vector(&mut self, op: BinaryOp, x: &Array, dim: usize) -> Array {
        let vector = self.source(x.element, &[x.dims[dim]], x.is_exact());
        let spread = self.broadcast(&vector, &[dim], &x.dims);
        self.combine(op, x, &spread)
    }

    pub fn layer_norm(&mut self, x: &Array) -> Option<Array> {
        let dim = self.row_dim(x)?;
        let mean = |g: &mut Self, x: &Array| {
            let total = g.along(x, dim, Add);
            g.with_number(Divide, &total, x.dims[dim] as f64)
        };
        let centre = mean(self, x);
        let centred = self.combine(Subtract, x, &centre);
        let squares = self.combine(Multiply, &centred, &centred);
        let variance = mean(self, &squares);
        let variance = self.with_number(Add, &variance, 0.125);
        let factor = self.apply(UnaryOp::Rsqrt, &variance);
        let normalised = self.combine(Multiply, &centred, &factor);
        let scaled = self.with_vector(Multiply, &normalised, dim);
        Some(self.with_vector(Add, &scaled, dim))
    }

    pub fn dense(&mut self, x: &Array) -> Option<Array> {
        let last = self.row_dim(x).map(|_| x.rank() - 1)?;
        let width = self.room(x.dims[last].max(x.elements() / x.dims[last]));
        let weights = self.source(x.element, &[x.dims[last], width], x.is_exact());
        let dot = Dot { lhs_contracting: vec![last], rhs_contracting: vec![0], ..Dot::default() };
        let product = self.dot(x.element, x, &weights, dot);
        let biased = self.with_vector(Add, &product, last);
        Some(self.with_number(Maximum, &biased, 0.0))
    }

    pub fn attention(&mut self, x: &Array) -> Option<Array> {
        let row = self.row_dim(x).and(x.rank().checked_sub(2))?;
        let (heads, depth, batch) = (&x.dims[..row], x.dims[row + 1], Vec::from_iter(0..row));
        let count: u64 = heads.iter().product();
        let length = self.room(count * depth.max(x.dims[row]));
        let width = self.room(count * length.max(x.dims[row]));
        let keys = self.operand(x.element, &[heads, &[length, depth]].concat(), false);
        let values = self.operand(x.element, &[heads, &[length, width]].concat(), false);
        let product = |rhs: usize| Dot {
            lhs_batch: batch.clone(),
            rhs_batch: batch.clone(),
            lhs_contracting: vec![row + 1],
            rhs_contracting: vec![rhs],
        };
        let logits = self.dot(x.element, x, &keys, product(row + 1));
        let mut logits = self.with_number(Multiply, &logits, (depth as f64).sqrt().recip());
        if self.rng.bool() {
            let [query, key] = [row, row + 1].map(|dim| self.array(S32, &logits.dims, INEXACT, Op::Iota { dim }, &[]));
            let direction = self.pick(&[Direction::Ge, Direction::Ge, Direction::Lt]);
            let (is_visible, hidden) = (self.compare(direction, &query, &key), self.splat(&logits, -10_000.0));
            logits = self.choose(&is_visible, &logits, &hidden);
        }
        let dim = if self.one_in(8) { row } else { row + 1 };
        let weights = self.softmax_along(&logits, dim);
        Some(self.dot(x.element, &weights, &values, product(row)))
    }
}
