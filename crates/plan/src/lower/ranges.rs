//! Index arithmetic. Knowing what each index lies within removes most divisions and bounds checks.

use super::Builder;
use crate::kernel::{Axes, Binary, Index, Node, NodeId, Scalar, Term, Type};

/// Both ends are included.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    const ANY: Self = Self { low: i32::MIN as i64, high: i32::MAX as i64 };

    pub fn is_below(self, limit: i64) -> bool {
        self.low >= 0 && self.high < limit
    }
}

impl Builder {
    pub fn range(&self, index: &Index) -> Range {
        let mut sum = Range { low: index.offset, high: index.offset };
        for &(term, stride) in &index.terms {
            let range = match term {
                Term::Axis(axis) => Range { low: 0, high: self.extents[axis as usize] as i64 - 1 },
                Term::Node(node) => self.ranges[node.index()],
            };
            let (a, b) = (range.low.saturating_mul(stride), range.high.saturating_mul(stride));
            sum = Range { low: sum.low.saturating_add(a.min(b)), high: sum.high.saturating_add(a.max(b)) };
        }
        sum
    }

    pub(super) fn range_of_node(&self, scalar: &Scalar) -> Range {
        if scalar.ty != Type::I32 {
            return Range::ANY;
        }
        let of = |node: &NodeId| self.ranges[node.index()];
        match &scalar.node {
            Node::Constant([_, bits]) => Range { low: (*bits as i32).into(), high: (*bits as i32).into() },
            Node::Index(index) => self.range(index),
            // Dividing a negative index may give anything.
            Node::Quotient(index, _) | Node::Modulo(index, _) if self.range(index).low < 0 => Range::ANY,
            Node::Quotient(index, divisor) => {
                let range = self.range(index);
                Range { low: range.low / divisor, high: range.high / divisor }
            }
            Node::Modulo(_, divisor) => Range { low: 0, high: divisor - 1 },
            Node::Binary(Binary::Maximum, a, b) => {
                Range { low: of(a).low.max(of(b).low), high: of(a).high.max(of(b).high) }
            }
            Node::Binary(Binary::Minimum, a, b) => {
                Range { low: of(a).low.min(of(b).low), high: of(a).high.min(of(b).high) }
            }
            _ => Range::ANY,
        }
    }

    /// The position along an axis, which is 0 if it has one point.
    pub fn axis(&self, axis: usize) -> Index {
        if self.extents[axis] == 1 { Index::default() } else { Index::axis(axis) }
    }

    /// The axes that an index of axes, quotients and remainders depends on.
    pub fn axes_of(&self, index: &Index) -> Axes {
        index
            .nodes()
            .filter_map(|node| self.nodes[node].node.index())
            .fold(index.axes(), |axes, inner| axes | self.axes_of(inner))
    }

    pub fn value_of(&mut self, index: &Index) -> NodeId {
        match index.terms.as_slice() {
            [] => self.number(Type::I32, index.offset),
            &[(Term::Node(node), 1)] if index.offset == 0 => node,
            _ => self.push(Type::I32, Node::Index(index.clone())),
        }
    }

    /// The inverse of [`Self::value_of`].
    pub fn index_of(&self, node: NodeId) -> Index {
        match &self.nodes[node].node {
            Node::Constant([_, bits]) => Index::constant((*bits as i32).into()),
            Node::Index(index) => index.clone(),
            _ => Index::term(Term::Node(node)),
        }
    }

    /// The quotient and remainder of an index that is not negative wherever they matter.
    pub fn divide(&mut self, index: &Index, divisor: i64) -> (Index, Index) {
        let (whole, rest) = separate(index, divisor);
        let range = self.range(&rest);
        let carry = range.low.div_euclid(divisor);
        if carry == range.high.div_euclid(divisor) {
            return (whole.shifted(carry), rest.shifted(-carry.wrapping_mul(divisor)));
        }
        // With the carry moved out the rest is never negative, so its quotient has a known range.
        let (whole, rest) = (whole.shifted(carry), rest.shifted(-carry.wrapping_mul(divisor)));
        for &(_, stride) in &rest.terms {
            let factor = common_divisor(stride.unsigned_abs(), divisor as u64) as i64;
            let (coarse, fine) = separate(&rest, factor);
            if factor > 1 && self.range(&fine).is_below(factor) {
                let (quotient, remainder) = self.divide(&coarse, divisor / factor);
                return (whole.plus(&quotient, 1), fine.plus(&remainder, factor));
            }
        }
        let quotient = self.push(Type::I32, Node::Quotient(rest.clone(), divisor));
        let remainder = self.push(Type::I32, Node::Modulo(rest, divisor));
        (whole.plus(&self.index_of(quotient), 1), self.index_of(remainder))
    }

    /// Puts back together any quotient and remainder that appear in the proportion of their divisor.
    pub fn recombined(&self, mut index: Index) -> Index {
        let pair = |index: &Index| {
            index.terms.iter().find_map(|&(low, stride)| {
                let Term::Node(node) = low else { return None };
                let Node::Modulo(whole, divisor) = &self.nodes[node].node else { return None };
                let is_quotient = |node: NodeId| matches!(&self.nodes[node].node, Node::Quotient(other, by) if (other, by) == (whole, divisor));
                let high = Term::Node(index.nodes().find(|&node| is_quotient(node))?);
                let high_stride = stride.wrapping_mul(*divisor);
                index.terms.contains(&(high, high_stride)).then_some((low, stride, high, high_stride, whole))
            })
        };
        while let Some((low, stride, high, high_stride, whole)) = pair(&index) {
            index.add_term(low, -stride);
            index.add_term(high, -high_stride);
            index = index.plus(whole, stride);
        }
        index
    }

    /// Whether the index is at least 0 and below the limit, or `None` if it always is.
    pub fn in_range(&mut self, index: &Index, limit: i64) -> Option<NodeId> {
        let range = self.range(index);
        if range.is_below(limit) {
            None
        } else if range.high < 0 || range.low >= limit || limit <= 0 {
            Some(self.boolean(false))
        } else {
            Some(self.push(Type::Bool, Node::InRange(index.clone(), limit)))
        }
    }

    /// An integer of any type, clamped between two bounds of which the upper is not negative.
    pub fn clamped(&mut self, value: NodeId, low: i64, high: i64) -> Index {
        let (ty, high) = (self.ty(value), high.min(i32::MAX.into()));
        if low == high {
            return Index::constant(low);
        }
        let mut value = value;
        if ty != Type::I32 {
            value = if ty.is_signed() { self.binary_with(Binary::Maximum, value, low) } else { value };
            value = self.binary_with(Binary::Minimum, value, high);
            value = self.convert(Type::I32, value);
        }
        value = self.binary_with(Binary::Maximum, value, low);
        value = self.binary_with(Binary::Minimum, value, high);
        self.index_of(value)
    }
}

/// Two indices such that `index` is `divisor` times the first, plus the second.
fn separate(index: &Index, divisor: i64) -> (Index, Index) {
    let mut whole = Index::constant(index.offset.div_euclid(divisor));
    let mut rest = Index::constant(index.offset.rem_euclid(divisor));
    for &(term, stride) in &index.terms {
        match stride % divisor {
            0 => whole.terms.push((term, stride / divisor)),
            _ => rest.terms.push((term, stride)),
        }
    }
    (whole, rest)
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
