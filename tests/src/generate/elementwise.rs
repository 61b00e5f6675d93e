//! Elementwise operations. Those on inexact floats get operands on which they are smooth.

use gantry_hlo::BinaryOp::{self, *};
use gantry_hlo::ElementType::{self, *};
use gantry_hlo::UnaryOp::{self, *};
use gantry_hlo::{Direction, Op};

use super::{Array, Generator, INEXACT};

impl Generator {
    pub fn apply(&mut self, op: UnaryOp, x: &Array) -> Array {
        self.array(x.element, &x.dims, if op < Sqrt { x.bound } else { INEXACT }, Op::Unary(op), &[x])
    }

    pub fn combine(&mut self, op: BinaryOp, a: &Array, b: &Array) -> Array {
        let bound = match op {
            Add | Subtract => a.bound + b.bound,
            Multiply => a.bound.max(1.0) * b.bound.max(1.0),
            Maximum | Minimum => a.bound.max(b.bound),
            Remainder if a.is_exact() => b.bound,
            _ => INEXACT,
        };
        self.array(a.element, &a.dims, bound, Op::Binary(op), &[a, b])
    }

    pub fn with_number(&mut self, op: BinaryOp, x: &Array, number: f64) -> Array {
        let other = self.splat(x, number);
        self.combine(op, x, &other)
    }

    pub fn compare(&mut self, direction: Direction, a: &Array, b: &Array) -> Array {
        self.array(Pred, &a.dims, INEXACT, Op::Compare { direction, total_order: false }, &[a, b])
    }

    pub fn choose(&mut self, condition: &Array, a: &Array, b: &Array) -> Array {
        self.array(a.element, &a.dims, a.bound.max(b.bound), Op::Select, &[condition, a, b])
    }

    /// At least 1.
    fn positive(&mut self, x: &Array) -> Array {
        let size = self.apply(Abs, x);
        self.with_number(Add, &size, 1.0)
    }

    /// Whole numbers of the same type and at most this size, from exact ones.
    pub fn wrapped(&mut self, x: &Array, bound: f64) -> Array {
        if x.bound <= bound { x.clone() } else { self.with_number(Remainder, x, bound) }
    }

    /// `x` must be exact unless `element` is a float.
    pub fn convert(&mut self, x: &Array, element: ElementType) -> Array {
        if x.element == element {
            return x.clone();
        }
        let (x, bound) = match x.element {
            Pred => (x.clone(), 1.0),
            _ if x.element.is_integer() && element.is_float() => (self.wrapped(x, 7.0), 7.0),
            _ if x.is_exact() && element.is_float() => (self.wrapped(x, 251.0), x.bound.min(251.0)),
            _ => (x.clone(), x.bound),
        };
        self.array(element, &x.dims, bound, Op::Convert, &[&x])
    }

    pub fn unary(&mut self, x: &Array) -> Option<Array> {
        let ops: &[UnaryOp] = match x.element {
            Pred => &[Not],
            _ if x.element.is_signed() => &[Abs, Negate, Sign, Not, Popcnt, CountLeadingZeros],
            _ if x.element.is_unsigned() => &[Negate, Not, Popcnt, CountLeadingZeros],
            _ if x.is_exact() && !self.one_in(3) => {
                &[Abs, Negate, Sign, Floor, Ceil, RoundNearestAfz, RoundNearestEven]
            }
            _ => &[Abs, Negate, Tanh, Tanh, Logistic, Erf, Sin, Cos, Exp, Exp, Expm1, Sqrt, Rsqrt, Cbrt, Log, Log1p],
        };
        let op = self.pick(ops);
        let operand = match op {
            Sqrt | Rsqrt | Cbrt | Log | Log1p => self.positive(x),
            Exp | Expm1 => self.with_number(Minimum, x, 2.0),
            _ => x.clone(),
        };
        Some(self.apply(op, &operand))
    }

    pub fn binary(&mut self, x: &Array) -> Option<Array> {
        let ops: &[BinaryOp] = match x.element {
            Pred => &[And, Or, Xor],
            _ if x.element.is_float() => &[Add, Add, Add, Subtract, Multiply, Multiply, Maximum, Minimum, Divide],
            _ if self.rng.bool() => &[Add, Subtract, Multiply, Maximum, Minimum, Divide, Remainder],
            _ => &[And, Or, Xor, ShiftLeft, ShiftRightLogical, ShiftRightArithmetic],
        };
        let op = self.pick(ops);
        let mut other = if self.one_in(5) {
            // The numbers that a simplifier looks for.
            let number = self.pick(&[0.0, 1.0, -1.0, 2.0, 0.5, 3.0]);
            self.splat(x, number)
        } else {
            let stays_exact = x.is_exact() && !self.one_in(4);
            self.operand(x.element, &x.dims, stays_exact)
        };
        if op == Divide && x.element.is_float() {
            other = self.positive(&other);
        } else if self.one_in(3) {
            return Some(self.combine(op, &other, x));
        }
        Some(self.combine(op, x, &other))
    }

    pub fn select(&mut self, x: &Array) -> Option<Array> {
        let left = if x.is_exact() && x.element != Pred { x.clone() } else { self.operand(S32, &x.dims, true) };
        let (right, direction) = (self.operand(left.element, &x.dims, true), self.pick(Direction::ALL));
        let condition = self.compare(direction, &left, &right);
        if self.one_in(4) {
            return Some(condition);
        }
        let other = self.operand(x.element, &x.dims, x.is_exact());
        Some(self.choose(&condition, x, &other))
    }

    pub fn clamp(&mut self, x: &Array) -> Option<Array> {
        (x.element != Pred).then(|| {
            let dims = if self.rng.bool() { &x.dims[..] } else { &[] };
            let [low, high] = [(); 2].map(|()| self.operand(x.element, dims, x.is_exact()));
            self.moved(&x.dims, Op::Clamp, &[&low, x, &high])
        })
    }

    pub fn change_type(&mut self, x: &Array) -> Option<Array> {
        let elements = [self.float_type(), self.float_type(), self.integer_type(), self.integer_type(), Pred];
        let element = self.pick(&elements);
        (element != x.element && (x.is_exact() || element.is_float())).then(|| self.convert(x, element))
    }

    /// The bits of an exact array as integers of some width.
    pub fn reinterpret(&mut self, x: &Array) -> Option<Array> {
        let element = self.integer_type();
        let (from, to, mut dims) = (x.element.bits(), element.bits(), x.dims.clone());
        if from > to {
            dims.push((from / to).into());
        }
        let fits = from >= to || dims.pop() == Some((to / from).into());
        (fits && x.is_exact() && x.element != Pred && dims.iter().product::<u64>() <= self.size).then(|| {
            let x = self.without_negative_zero(x);
            self.array(element, &dims, INEXACT, Op::BitcastConvert, &[&x])
        })
    }

    /// The sign of a sum that is zero depends on the order of adding.
    pub fn without_negative_zero(&mut self, x: &Array) -> Array {
        if x.element.is_float() { self.with_number(Add, x, 1.0) } else { x.clone() }
    }
}
