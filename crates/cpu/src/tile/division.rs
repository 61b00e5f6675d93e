//! Dividing four-byte integers by a constant, as a multiplication by its reciprocal in fixed point.

use gantry_plan::kernel::{Binary, Type};

use super::{Graph, Id};
use crate::simd::lanewise::Function;

impl Graph<'_> {
    /// Of an unsigned value, which is at most 2³¹ unless it `is_full`. So is the divisor.
    pub(super) fn quotient(&mut self, value: Id, divisor: u32, is_full: bool) -> Id {
        if divisor.is_power_of_two() {
            return self.shifted(Binary::ShiftRightLogical, value, divisor.ilog2());
        }
        // The reciprocal needs 33 bits for any value, and its top one then becomes an addition.
        let shift = divisor.ilog2();
        let reciprocal = (1_u64 << (32 + shift + u32::from(is_full))).div_ceil(divisor.into());
        let reciprocal = self.constant(4, u64::from(reciprocal as u32));
        let mut product = self.apply(4, Function::MultiplyHigh, [value, reciprocal]);
        if is_full {
            let rest = self.unsigned(Binary::Subtract, value, product);
            let half = self.shifted(Binary::ShiftRightLogical, rest, 1);
            product = self.unsigned(Binary::Add, product, half);
        }
        self.shifted(Binary::ShiftRightLogical, product, shift)
    }

    pub(super) fn signed_quotient(&mut self, value: Id, divisor: u32) -> Id {
        let sign = self.shifted(Binary::ShiftRightArithmetic, value, 31);
        let turned = |graph: &mut Self, value: Id| {
            let flipped = graph.unsigned(Binary::Xor, value, sign);
            graph.unsigned(Binary::Subtract, flipped, sign)
        };
        let size = turned(self, value);
        let quotient = self.quotient(size, divisor, false);
        turned(self, quotient)
    }

    fn unsigned(&mut self, op: Binary, a: Id, b: Id) -> Id {
        self.apply(4, Function::Binary(op, Type::U32), [a, b])
    }

    fn shifted(&mut self, op: Binary, value: Id, count: u32) -> Id {
        let count = self.constant(4, count.into());
        self.unsigned(op, value, count)
    }
}
