//! Loops, branches and calls.

use gantry_hlo::ElementType::{Pred, S32};
use gantry_hlo::{BinaryOp, ComputationId, Direction, Op};

use super::{Array, Generator, INEXACT, tuple_shape};

const DEEPEST: usize = 2;

impl Generator {
    /// `x` and a few more arrays, to hand to another computation.
    fn arguments(&mut self, x: &Array) -> Option<Vec<Array>> {
        (self.depth < DEEPEST).then(|| {
            let mut arrays = vec![x.clone()];
            for _ in 0..self.rng.usize(..4) {
                arrays.push(match self.rng.u8(..3) {
                    0 => self.recent(),
                    _ => self.operand(x.element, &x.dims, false),
                });
            }
            arrays
        })
    }

    pub fn parameter_tuple(&mut self, models: &[Array]) -> Vec<Array> {
        let tuple = self.emit(tuple_shape(models), Op::Parameter(0), Vec::new());
        self.members(tuple, models)
    }

    /// Grows the pool, and picks from it an array like each model, at least as exact.
    fn body_results(&mut self, models: &[Array]) -> Vec<Array> {
        let count = self.rng.usize(1..5);
        self.grow(count);
        let result = |(place, model): (usize, &Array)| {
            let newest = self.pool[self.pool.len().saturating_sub(1 + place)].clone();
            let array = if (newest.is_exact() || !model.is_exact()) && !self.one_in(4) {
                let fitted = self.fit(&newest, &model.dims);
                self.convert(&fitted, model.element)
            } else {
                self.operand(model.element, &model.dims, model.is_exact())
            };
            match model.bound {
                INEXACT => array,
                bound if array.is_exact() && bound >= 1.0 => self.wrapped(&array, bound),
                _ => self.splat(model, 0.0),
            }
        };
        models.iter().enumerate().map(result).collect()
    }

    /// A loop whose limit is a constant or computed. It may swap arrays, pass them on, and stack one from each step.
    pub fn while_loop(&mut self, x: &Array) -> Option<Array> {
        let carried = self.arguments(x)?;
        let (first, trips) = (self.pick(&[0.0, 0.0, 1.0]), self.pick(&[0, 1, 2, 3, 3, 4, 5]));
        let (is_counted, stacks) = (!self.one_in(3), self.rng.bool() && x.elements() * trips <= self.size);
        let limit = if is_counted { self.scalar(S32, trips as f64) } else { self.indices(&[], trips) };
        let mut state = vec![self.scalar(S32, first), self.convert(&limit, S32)];
        if stacks {
            let zeros = self.splat(&Array { dims: [&[trips.max(1)], &x.dims[..]].concat(), ..x.clone() }, 0.0);
            state.push(Array { bound: x.bound, ..zeros });
        }
        let fixed = state.len();
        state.extend(carried);

        let condition = self.computation(|g| {
            let state = g.parameter_tuple(&state);
            let limit = if is_counted { g.scalar(S32, trips as f64) } else { state[1].clone() };
            g.compare(Direction::Lt, &state[0], &limit).id
        });
        let body = self.computation(|g| {
            let mut state = g.parameter_tuple(&state);
            g.pool = [&state[..1], &state[2..]].concat();
            let mut results = g.body_results(&state[fixed..]);
            if stacks {
                let (row, zero) = (g.reshape(&results[0], &[&[1], &x.dims[..]].concat()), g.scalar(S32, 0.0));
                let operands = [vec![&state[2], &row, &state[0]], vec![&zero; x.rank()]].concat();
                state[2] = g.moved(&state[2].dims, Op::DynamicUpdateSlice, &operands);
            }
            state[0] = g.with_number(BinaryOp::Add, &state[0], 1.0);
            for (result, old) in results.iter_mut().zip(state.split_off(fixed)).skip(1) {
                if g.one_in(3) {
                    *result = old;
                }
            }
            g.tuple(&[state, results].concat())
        });
        let initial = self.tuple(&state);
        let last = self.emit(tuple_shape(&state), Op::While { condition, body }, vec![initial]);
        let results = self.members(last, &state).split_off(2);
        self.keep(results)
    }

    /// A computation from a tuple like `arguments` to one like `results`.
    fn block(&mut self, arguments: &[Array], results: &[Array]) -> ComputationId {
        self.computation(|g| {
            g.pool = g.parameter_tuple(arguments);
            let results = g.body_results(results);
            g.tuple(&results)
        })
    }

    pub fn conditional(&mut self, x: &Array) -> Option<Array> {
        let models = self.arguments(x)?;
        let (element, count) = if self.rng.bool() { (Pred, 2) } else { (S32, self.rng.u64(1..4)) };
        let selector = self.indices(&[], count - 1);
        let (mut operands, mut branches) = (vec![self.convert(&selector, element).id], Vec::new());
        for _ in 0..count {
            let arguments = self.arguments(x)?;
            operands.push(self.tuple(&arguments));
            branches.push(self.block(&arguments, &models));
        }
        let chosen = self.emit(tuple_shape(&models), Op::Conditional { branches }, operands);
        let results = self.members(chosen, &models);
        self.keep(results)
    }

    /// One computation, called twice.
    pub fn call(&mut self, x: &Array) -> Option<Array> {
        let mut arrays = self.arguments(x)?;
        let computation = self.block(&arrays, &arrays);
        for _ in 0..2 {
            let arguments = self.tuple(&arrays);
            let results = self.emit(tuple_shape(&arrays), Op::Call(computation), vec![arguments]);
            arrays = self.members(results, &arrays);
        }
        self.keep(arrays)
    }

    pub fn barrier(&mut self, x: &Array) -> Option<Array> {
        let op = self.pick(&[Op::OptimizationBarrier, Op::Copy]);
        Some(self.moved(&x.dims, op, &[x]))
    }
}
