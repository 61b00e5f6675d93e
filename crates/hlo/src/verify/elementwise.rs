//! Operations that work on each element alone.

use super::{Site, Verdict, brief, expect, extent_of, require, same_extents, same_type};
use crate::{ArrayShape, BinaryOp, ElementType, Literal, UnaryOp};

/// The element types that an operation takes.
#[derive(Clone, Copy)]
pub(super) enum Domain {
    Any,
    Number,
    Real,
    Bits,
    Integer,
    Float,
    Inexact,
}

impl Domain {
    pub(super) fn admits(self, array: &ArrayShape) -> Verdict {
        let element = array.element;
        let (holds, name) = match self {
            Self::Any => (true, ""),
            Self::Number => (element != ElementType::Pred, "numbers"),
            Self::Real => (element.is_integer() || element.is_float(), "integers or floats"),
            Self::Bits => (element.is_integer() || element == ElementType::Pred, "integers or pred"),
            Self::Integer => (element.is_integer(), "integers"),
            Self::Float => (element.is_float(), "floats"),
            Self::Inexact => (element.is_float() || element.is_complex(), "floats or complex numbers"),
        };
        require!(holds, "it takes {name}, not {array}");
        Ok(())
    }
}

fn scalar_or_like(what: &str, found: &ArrayShape, element: ElementType, like: &ArrayShape) -> Verdict {
    expect(what, found, element, if found.rank() == 0 { &[] } else { &like.dims })
}

impl Site<'_> {
    pub(super) fn constant(&self, literals: Option<&[Literal]>) -> Verdict {
        self.count(0)?;
        let Some(literals) = literals else { return Ok(()) };
        let leaves = self.result.leaves();
        require!(leaves.len() == literals.len(), "its values do not fill {}", brief(self.result));
        leaves
            .iter()
            .zip(literals)
            .try_for_each(|(leaf, value)| expect("its value", value.shape(), leaf.element, &leaf.dims))
    }

    pub(super) fn iota(&self, dim: usize) -> Verdict {
        self.count(0)?;
        extent_of(self.result_array()?, dim).map(drop)
    }

    pub(super) fn unary(&self, op: UnaryOp) -> Verdict {
        use UnaryOp::*;
        let [operand] = self.arrays()?;
        let domain = match op {
            Abs | Negate | Sign => Domain::Number,
            Not => Domain::Bits,
            Popcnt | CountLeadingZeros => Domain::Integer,
            Floor | Ceil | RoundNearestAfz | RoundNearestEven | IsFinite => Domain::Float,
            Erf | Erfc | ErfInv | Lgamma | Digamma | BesselI1e => Domain::Float,
            _ => Domain::Inexact,
        };
        domain.admits(operand)?;
        let element = match op {
            IsFinite => ElementType::Pred,
            Abs | Real | Imag => operand.element.real(),
            _ => operand.element,
        };
        self.gives(element, &operand.dims)
    }

    pub(super) fn binary(&self, op: BinaryOp) -> Verdict {
        use BinaryOp::*;
        let [a, b] = self.arrays()?;
        same_extents(&[a, b])?;
        same_type(a, b)?;
        let domain = match op {
            Add | Multiply | Maximum | Minimum => Domain::Any,
            Subtract | Divide | Power => Domain::Number,
            Remainder => Domain::Real,
            Atan2 => Domain::Inexact,
            And | Or | Xor => Domain::Bits,
            ShiftLeft | ShiftRightLogical | ShiftRightArithmetic => Domain::Integer,
            Complex | NextAfter | Zeta | Polygamma => Domain::Float,
        };
        domain.admits(a)?;
        let element = match (op, a.element) {
            (Complex, ElementType::F32) => ElementType::C64,
            (Complex, ElementType::F64) => ElementType::C128,
            (Complex, _) => return Err(format!("it takes f32 or f64, not {a}")),
            (_, element) => element,
        };
        self.gives(element, &a.dims)
    }

    pub(super) fn compare(&self) -> Verdict {
        let [a, b] = self.arrays()?;
        same_extents(&[a, b])?;
        same_type(a, b)?;
        self.gives(ElementType::Pred, &a.dims)
    }

    pub(super) fn select(&self) -> Verdict {
        let [predicate, a, b] = self.arrays()?;
        same_extents(&[a, b])?;
        same_type(a, b)?;
        scalar_or_like("the predicate", predicate, ElementType::Pred, a)?;
        self.gives(a.element, &a.dims)
    }

    pub(super) fn clamp(&self) -> Verdict {
        let [low, operand, high] = self.arrays()?;
        scalar_or_like("the lower bound", low, operand.element, operand)?;
        scalar_or_like("the upper bound", high, operand.element, operand)?;
        self.gives(operand.element, &operand.dims)
    }

    pub(super) fn convert(&self) -> Verdict {
        let [operand] = self.arrays()?;
        self.gives(self.result_array()?.element, &operand.dims)
    }

    pub(super) fn bitcast_convert(&self) -> Verdict {
        let [operand] = self.arrays()?;
        let element = self.result_array()?.element;
        let (from, to) = (u64::from(operand.element.bits()), u64::from(element.bits()));
        let mut dims = operand.dims.clone();
        if from > to {
            dims.push(from / to);
        } else if from < to {
            require!(
                dims.pop() == Some(to / from),
                "the last extent of {operand} should be {} to make {element}",
                to / from
            );
        }
        self.gives(element, &dims)
    }

    pub(super) fn reduce_precision(&self, exponent_bits: u32, mantissa_bits: u32) -> Verdict {
        let [operand] = self.arrays()?;
        Domain::Float.admits(operand)?;
        require!(exponent_bits >= 1, "it needs at least one exponent bit");
        require!(exponent_bits.max(mantissa_bits) <= 1024, "no type has so many bits");
        self.gives(operand.element, &operand.dims)
    }
}
