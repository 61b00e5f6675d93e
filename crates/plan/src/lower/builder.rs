//! Makes a stage's nodes, each distinct one once, folding what is known already.

use gantry_hlo::Direction;
use rustc_hash::FxHashMap;

use super::constant;
use super::ranges::Range;
use crate::kernel::{Binary, Index, Memory, Node, NodeId, Scalar, Type, Unary};

#[derive(Default)]
pub struct Builder {
    pub nodes: Vec<Scalar>,
    /// The extent of every axis, by number.
    pub extents: Vec<u64>,
    /// What each `I32` node's value lies within.
    pub(super) ranges: Vec<Range>,
    seen: FxHashMap<Scalar, NodeId>,
}

impl Builder {
    pub fn new(extents: Vec<u64>) -> Self {
        const USUAL_NODES: usize = 7;
        let seen = FxHashMap::with_capacity_and_hasher(2 * USUAL_NODES, Default::default());
        Self { nodes: Vec::with_capacity(USUAL_NODES), extents, ranges: Vec::with_capacity(2 * USUAL_NODES), seen }
    }

    pub fn push(&mut self, ty: Type, node: Node) -> NodeId {
        let scalar = Scalar { ty, node };
        if let Some(&id) = self.seen.get(&scalar) {
            return id;
        }
        let id = NodeId::new(self.nodes.len());
        self.ranges.push(self.range_of_node(&scalar));
        self.seen.insert(scalar.clone(), id);
        self.nodes.push(scalar);
        id
    }

    pub fn ty(&self, id: NodeId) -> Type {
        self.nodes[id].ty
    }

    pub fn bits(&self, id: NodeId) -> Option<u64> {
        self.nodes[id].node.bits()
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> NodeId {
        self.push(ty, Node::constant(if ty.bytes() == 4 { bits & 0xffff_ffff } else { bits }))
    }

    /// A whole number in any type.
    pub fn number(&mut self, ty: Type, value: i64) -> NodeId {
        if ty.is_float() { self.float(ty, value as f64) } else { self.constant(ty, value as u64) }
    }

    pub fn float(&mut self, ty: Type, value: f64) -> NodeId {
        self.constant(ty, constant::float_bits(ty, value))
    }

    pub fn boolean(&mut self, value: bool) -> NodeId {
        self.constant(Type::Bool, value.into())
    }

    pub fn unary(&mut self, op: Unary, a: NodeId) -> NodeId {
        let ty = match op {
            Unary::IsNan => Type::Bool,
            Unary::ToF16Bits => Type::U32,
            Unary::FromF16Bits => Type::F32,
            _ => self.ty(a),
        };
        self.cast(op, ty, a)
    }

    pub fn convert(&mut self, ty: Type, a: NodeId) -> NodeId {
        self.cast(Unary::Convert, ty, a)
    }

    pub fn bitcast(&mut self, ty: Type, a: NodeId) -> NodeId {
        self.cast(Unary::Bitcast, ty, a)
    }

    /// A unary operation whose result has the type `ty`.
    pub fn cast(&mut self, op: Unary, ty: Type, a: NodeId) -> NodeId {
        if let Some(bits) = self.bits(a).and_then(|bits| constant::unary(op, self.ty(a), ty, bits)) {
            return self.constant(ty, bits);
        }
        match (op, &self.nodes[a].node) {
            (Unary::Convert | Unary::Bitcast, _) if self.ty(a) == ty => a,
            (Unary::Bitcast, &Node::Unary(Unary::Bitcast, inner)) => self.bitcast(ty, inner),
            (Unary::Negate | Unary::Not, &Node::Unary(inner_op, inner)) if inner_op == op => inner,
            (Unary::RoundToF16 | Unary::RoundToBf16, Node::Unary(inner_op, _)) if *inner_op == op => a,
            // An index that was widened only to come back.
            (Unary::Convert, &Node::Unary(Unary::Convert, inner))
                if (self.ty(inner), self.ty(a), ty) == (Type::I32, Type::I64, Type::I32) =>
            {
                inner
            }
            _ => self.push(ty, Node::Unary(op, a)),
        }
    }

    pub fn binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        let ty = self.ty(a);
        let commutes = matches!(
            op,
            Binary::Add | Binary::Multiply | Binary::Maximum | Binary::Minimum | Binary::And | Binary::Or | Binary::Xor
        );
        match (self.bits(a), self.bits(b)) {
            (Some(x), Some(y)) if let Some(bits) = constant::binary(op, ty, x, y) => self.constant(ty, bits),
            (Some(_), None) if commutes => self.binary(op, b, a),
            (_, Some(y)) if let Some(simpler) = self.with_constant(op, a, y) => simpler,
            _ if a == b && matches!(op, Binary::And | Binary::Or | Binary::Maximum | Binary::Minimum) => a,
            _ if ty == Type::I32
                && let Some(bound) = self.dominant(op, a, b) =>
            {
                bound
            }
            _ => self.push(ty, Node::Binary(op, a, b)),
        }
    }

    /// `op` with a whole number as its second operand.
    pub fn binary_with(&mut self, op: Binary, a: NodeId, number: i64) -> NodeId {
        let b = self.number(self.ty(a), number);
        self.binary(op, a, b)
    }

    fn with_constant(&mut self, op: Binary, a: NodeId, bits: u64) -> Option<NodeId> {
        let ty = self.ty(a);
        if constant::right_identity(op, ty) == Some(bits) {
            return Some(a);
        }
        match op {
            Binary::And if bits == 0 => Some(self.constant(ty, 0)),
            Binary::Or if ty == Type::Bool => Some(self.boolean(true)),
            Binary::Divide if ty.is_float() => {
                let reciprocal = self.constant(ty, constant::exact_reciprocal(ty, bits)?);
                Some(self.binary(Binary::Multiply, a, reciprocal))
            }
            Binary::Power => self.power(a, constant::float_value(ty, bits)),
            _ => None,
        }
    }

    /// Small whole and half powers by multiplication and roots, which are many times cheaper than the general function.
    fn power(&mut self, base: NodeId, exponent: f64) -> Option<NodeId> {
        let (ty, whole) = (self.ty(base), exponent.abs().floor());
        if (exponent * 2.0).fract() != 0.0 || exponent == 0.0 || whole > 4.0 {
            return None;
        }
        let is_half = whole != exponent.abs();
        let magnitude = if is_half { self.unary(Unary::Abs, base) } else { base };
        // Inverting first keeps the product from overflowing where the result is small.
        let (factor, mut product) = match (exponent < 0.0, is_half) {
            (false, false) => (base, None),
            (false, true) => (magnitude, Some(self.unary(Unary::Sqrt, magnitude))),
            (true, false) => {
                let one = self.number(ty, 1);
                (self.binary(Binary::Divide, one, base), None)
            }
            (true, true) => {
                let root = self.unary(Unary::Rsqrt, magnitude);
                (self.binary(Binary::Multiply, root, root), Some(root))
            }
        };
        for _ in 0..whole as u32 {
            product = Some(product.map_or(factor, |product| self.binary(Binary::Multiply, product, factor)));
        }
        if !is_half {
            return product;
        }
        // As in C, a negative base gives NaN, but minus infinity does not.
        let (zero, lowest, nan) = (self.number(ty, 0), self.float(ty, f64::NEG_INFINITY), self.float(ty, f64::NAN));
        let (negative, finite) = (self.compare(Direction::Lt, base, zero), self.compare(Direction::Gt, base, lowest));
        let undefined = self.binary(Binary::And, negative, finite);
        Some(self.select(undefined, nan, product?))
    }

    /// The operand that a maximum or minimum always picks.
    fn dominant(&self, op: Binary, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (x, y) = (self.ranges[a.index()], self.ranges[b.index()]);
        let (low, high) = if x.high <= y.low { (a, b) } else { (y.high <= x.low).then_some((b, a))? };
        match op {
            Binary::Maximum => Some(high),
            Binary::Minimum => Some(low),
            _ => None,
        }
    }

    pub fn compare(&mut self, direction: Direction, a: NodeId, b: NodeId) -> NodeId {
        match (self.bits(a), self.bits(b)) {
            (Some(x), Some(y)) => self.boolean(constant::compare(direction, self.ty(a), x, y)),
            _ if a == b && direction == Direction::Ne && self.ty(a).is_float() => self.unary(Unary::IsNan, a),
            _ => self.push(Type::Bool, Node::Compare(direction, a, b)),
        }
    }

    pub fn select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        match (self.bits(condition), &self.nodes[if_true].node) {
            (Some(0), _) => if_false,
            (Some(_), _) => if_true,
            _ if if_true == if_false => if_true,
            // A guarded load gives zero by itself, which is all that a convolution's padding needs.
            (_, Node::Load { memory, index, guard })
                if self.bits(if_false) == Some(0) && guard.is_none_or(|guard| guard == condition) =>
            {
                self.push(
                    self.ty(if_true),
                    Node::Load { memory: *memory, index: index.clone(), guard: Some(condition) },
                )
            }
            _ => self.push(self.ty(if_true), Node::Select(condition, if_true, if_false)),
        }
    }

    /// Both conditions, where `None` always holds.
    pub fn both(&mut self, a: Option<NodeId>, b: Option<NodeId>) -> Option<NodeId> {
        let both = match (a, b) {
            (Some(a), Some(b)) => self.binary(Binary::And, a, b),
            _ => a.or(b)?,
        };
        (self.bits(both) != Some(1)).then_some(both)
    }

    /// `value` where the condition holds, else `otherwise`.
    pub fn guarded(&mut self, condition: Option<NodeId>, value: NodeId, otherwise: NodeId) -> NodeId {
        condition.map_or(value, |condition| self.select(condition, value, otherwise))
    }

    /// An element, which is zero where `guard` fails.
    pub fn load(&mut self, ty: Type, memory: Memory, index: Index, guard: Option<NodeId>) -> NodeId {
        match guard.and_then(|guard| self.bits(guard)) {
            Some(0) => self.constant(ty, 0),
            Some(_) => self.push(ty, Node::Load { memory, index, guard: None }),
            None => self.push(ty, Node::Load { memory, index, guard }),
        }
    }
}
