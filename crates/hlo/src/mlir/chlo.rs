//! CHLO. Its special functions are operations of the IR; the rest is shorthand, spelled out here.

use super::body::Site;
use super::dictionary::integers;
use super::operation::elementwise;
use crate::error::Result;
use crate::{ArrayShape, BinaryOp, Direction, Literal, Op, UnaryOp};

impl Site<'_, '_> {
    pub(super) fn chlo(&mut self, kind: &str) -> Result<Option<Op>> {
        if let Some(op) = elementwise(kind) {
            return Ok(Some(op));
        }
        if self.has_unbounded_shapes() {
            return Ok(None);
        }
        if let Some(kind) = kind.strip_prefix("broadcast_") {
            let op = match kind {
                "compare" => Some(self.compare()?),
                "select" => Some(Op::Select),
                _ => elementwise(kind),
            };
            return op.map(|op| self.broadcast_operands().map(|()| op)).transpose();
        }
        let (&[operand], Ok(array)) = (&self.operands[..], self.array(0)) else { return Ok(None) };
        Ok(Some(match kind {
            "square" => {
                self.operands.push(operand);
                Op::Binary(BinaryOp::Multiply)
            }
            "conj" if array.element.is_complex() => {
                let part = ArrayShape { element: array.element.real(), ..array };
                let real = self.add(part.clone(), Op::Unary(UnaryOp::Real), vec![operand]);
                let imaginary = self.add(part.clone(), Op::Unary(UnaryOp::Imag), vec![operand]);
                self.operands = vec![real, self.add(part, Op::Unary(UnaryOp::Negate), vec![imaginary])];
                Op::Binary(BinaryOp::Complex)
            }
            "conj" => Op::Copy,
            "constant_like" => {
                self.operands.clear();
                self.constant()?
            }
            "is_inf" | "is_pos_inf" | "is_neg_inf" => {
                // Compared in a type that is sure to have infinities.
                let element = if array.element.is_tiny() { crate::ElementType::F32 } else { array.element };
                let array = ArrayShape { element, ..array };
                let mut tested = self.add(array.clone(), Op::Convert, vec![operand]);
                if kind == "is_inf" {
                    tested = self.add(array.clone(), Op::Unary(UnaryOp::Abs), vec![tested]);
                }
                let infinity = if kind == "is_neg_inf" { f64::NEG_INFINITY } else { f64::INFINITY };
                let splat = self.splat(Literal::scalar(element, infinity));
                self.operands = vec![tested, self.add(array, splat, self.operands.clone())];
                Op::Compare { direction: Direction::Eq, total_order: false }
            }
            _ => return Ok(None),
        }))
    }

    /// Stretches each operand to the result's extents, by NumPy's rule unless `broadcast_dimensions` is given.
    fn broadcast_operands(&mut self) -> Result<()> {
        let (result, written) = (self.result()?, self.attributes.optional("broadcast_dimensions", integers)?);
        for operand in 0..self.operands.len() {
            let array = self.array(operand)?;
            if array.dims != result.dims {
                let trailing = || (result.rank().saturating_sub(array.rank())..result.rank()).collect();
                let dims = written.clone().filter(|_| array.rank() < result.rank()).unwrap_or_else(trailing);
                let stretched = ArrayShape { element: array.element, ..result.clone() };
                self.operands[operand] = self.add(stretched, Op::Broadcast { dims }, vec![self.operands[operand]]);
            }
        }
        Ok(())
    }
}
