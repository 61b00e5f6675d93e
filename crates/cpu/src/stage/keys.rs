//! Recognising a comparator that only compares keys, so that sorting need not call it.

use gantry_hlo::Direction;
use gantry_plan::kernel::{Binary, Function, Node, NodeId, Type, Unary};
use rustc_hash::FxHashSet;

use crate::simd::lanewise;
use crate::tile::{Graph, Id};

#[derive(Clone, Copy)]
pub struct Key {
    /// As a function of the left element.
    pub node: NodeId,
    pub ty: Type,
    pub descending: bool,
}

/// The keys that `comparator` orders by, the most significant first.
pub fn keys(comparator: &Function) -> Option<Vec<Key>> {
    let node = |id: NodeId| &comparator.nodes[id].node;
    let strict = |id: NodeId| {
        let &Node::Compare(direction @ (Direction::Lt | Direction::Gt), a, b) = node(id) else { return None };
        let (left, right) = if mirrors(comparator, a, b) { (a, b) } else { (b, a) };
        let key =
            Key { node: left, ty: comparator.nodes[left].ty, descending: (direction == Direction::Gt) == (left == a) };
        mirrors(comparator, left, right).then_some(key)
    };
    // `first` decides, unless `tie` finds that same key equal.
    let tied = |first: NodeId, tie: NodeId, expected: Direction| {
        let (key, &Node::Compare(direction, a, b)) = (strict(first)?, node(tie)) else { return None };
        let is_same = |a, b| a == key.node && mirrors(comparator, a, b);
        (direction == expected && (is_same(a, b) || is_same(b, a))).then_some(key)
    };
    let (mut keys, mut rest) = (Vec::new(), *comparator.results.first()?);
    loop {
        let (key, next) = match *node(rest) {
            Node::Binary(Binary::Or, a, b) => [(a, b), (b, a)].into_iter().find_map(|(first, other)| {
                let &Node::Binary(Binary::And, x, y) = node(other) else { return None };
                [(x, y), (y, x)].into_iter().find_map(|(tie, next)| Some((tied(first, tie, Direction::Eq)?, next)))
            })?,
            Node::Select(tie, a, b) => {
                tied(b, tie, Direction::Eq).zip(Some(a)).or(tied(a, tie, Direction::Ne).zip(Some(b)))?
            }
            _ => {
                keys.push(strict(rest)?);
                return Some(keys);
            }
        };
        keys.push(key);
        rest = next;
    }
}

/// Whether `right` is to the right element what `left` is to the left one.
fn mirrors(comparator: &Function, left: NodeId, right: NodeId) -> bool {
    let (mut pending, mut seen) = (vec![(left, right)], FxHashSet::default());
    while let Some((left, right)) = pending.pop() {
        let (a, b) = (&comparator.nodes[left], &comparator.nodes[right]);
        let alike = match (&a.node, &b.node) {
            (Node::Parameter(a), Node::Parameter(b)) => a % 2 == 0 && *b == a + 1,
            (Node::Constant(a), Node::Constant(b)) => a == b,
            (Node::Unary(a, _), Node::Unary(b, _)) => a == b,
            (Node::Binary(a, ..), Node::Binary(b, ..)) => a == b,
            (Node::Compare(a, ..), Node::Compare(b, ..)) => a == b,
            (Node::Select(..), Node::Select(..)) => true,
            _ => false,
        };
        if !alike || a.ty != b.ty {
            return false;
        }
        if seen.insert((left, right)) {
            let [mut ours, mut theirs] = [Vec::new(), Vec::new()];
            a.node.for_each_operand(|operand| ours.push(operand));
            b.node.for_each_operand(|operand| theirs.push(operand));
            // Operands that commute may have been put in order of their ids, which for a constant can differ.
            let is_constant = |id: NodeId| comparator.nodes[id].node.bits().is_some();
            if commutes(&a.node) && is_constant(ours[0]) != is_constant(theirs[0]) {
                theirs.reverse();
            }
            pending.extend(ours.into_iter().zip(theirs));
        }
    }
    true
}

fn commutes(node: &Node) -> bool {
    use Binary::{Add, And, Maximum, Minimum, Multiply, Or, Xor};
    matches!(
        node,
        Node::Binary(Add | Multiply | Maximum | Minimum | And | Or | Xor, ..)
            | Node::Compare(Direction::Eq | Direction::Ne, ..)
    )
}

impl Key {
    /// The key as an unsigned integer in the same order. Zeros are equal, and NaNs come last.
    pub fn encoded(self, graph: &mut Graph<'_>, key: Id) -> Id {
        let (size, unsigned) = (self.ty.bytes() as usize, if self.ty.bytes() == 4 { Type::U32 } else { Type::U64 });
        let (bits, binary) = (8 * self.ty.bytes(), |op| lanewise::Function::Binary(op, unsigned));
        let (sign, ones) = (1 << (bits - 1), u64::MAX >> (64 - bits));
        let flip = if self.descending { ones } else { 0 } ^ if self.ty.is_signed() { sign } else { 0 };
        let [flip, zero, sign, ones, last] = [flip, 0, sign, ones, bits - 1].map(|bits| graph.constant(size, bits));
        if !self.ty.is_float() {
            return graph.apply(size, binary(Binary::Xor), [key, flip]);
        }
        let key = graph.apply(size, lanewise::Function::Binary(Binary::Add, self.ty), [key, zero]);
        let negative = graph.apply(size, binary(Binary::ShiftRightArithmetic), [key, last]);
        let turned = graph.apply(size, binary(Binary::Or), [negative, sign]);
        let ordered =
            [turned, flip].into_iter().fold(key, |key, mask| graph.apply(size, binary(Binary::Xor), [key, mask]));
        let is_nan = graph.apply(4, lanewise::Function::Unary(Unary::IsNan, self.ty, Type::Bool), [key]);
        graph.select(is_nan, ones, ordered)
    }
}
