//! The scalar language. Every operation is total and has XLA's meaning, IEEE 754's for floats; only
//! subnormal results may flush to zero, and a multiply and add may be fused.

use gantry_hlo::{Direction, ElementType, id_type, named_enum};
use serde::{Deserialize, Serialize};

use super::{Index, Memory};

named_enum! {
    /// What expressions compute in. Narrower element types exist only in memory.
    Type { Bool = "bool", I32 = "i32", U32 = "u32", I64 = "i64", U64 = "u64", F32 = "f32", F64 = "f64" }
}

impl Type {
    /// The type that a load of `element` widens to, exactly.
    pub fn of(element: ElementType) -> Self {
        match element {
            ElementType::Pred => Self::Bool,
            ElementType::S64 => Self::I64,
            ElementType::U64 => Self::U64,
            ElementType::F64 => Self::F64,
            _ if element.is_signed() => Self::I32,
            _ if element.is_unsigned() => Self::U32,
            _ => Self::F32,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// The size of a value in a register or a local.
    pub fn bytes(self) -> u64 {
        if matches!(self, Self::I64 | Self::U64 | Self::F64) { 8 } else { 4 }
    }
}

named_enum! {
    /// The result has the operand's type, except where said.
    Unary {
        /// Floats and signed integers, which wrap.
        Abs = "abs",
        /// Floats and integers.
        Negate = "negate",
        /// `Bool` and integers.
        Not = "not",
        Popcount = "popcount", LeadingZeros = "leading_zeros",
        Floor = "floor", Ceil = "ceil", RoundEven = "round_even",
        Sqrt = "sqrt", Rsqrt = "rsqrt", Cbrt = "cbrt",
        Exp = "exp", Expm1 = "expm1", Log = "log", Log1p = "log1p", Logistic = "logistic", Tanh = "tanh", Erf = "erf",
        Sin = "sin", Cos = "cos", Tan = "tan",
        /// From a float to `Bool`.
        IsNan = "is_nan",
        /// From `F32` to the nearest `F32` that the narrower type holds, ties to even.
        RoundToF16 = "round_to_f16", RoundToBf16 = "round_to_bf16",
        /// From `F32` to the `U32` that holds the nearest f16's bits, and back.
        ToF16Bits = "to_f16_bits", FromF16Bits = "from_f16_bits",
        /// To the node's type. Floats to integers truncate and saturate, and NaN gives 0. Integers wrap, extending by
        /// the operand's sign. `Bool` gives 0 or 1, and is never the result.
        Convert = "convert",
        /// To the node's type, of the same size. Never `Bool`.
        Bitcast = "bitcast",
    }
}

named_enum! {
    /// Both operands and the result have one type. Only `And`, `Or` and `Xor` take `Bool`. Integers wrap.
    Binary {
        Add = "add", Subtract = "subtract", Multiply = "multiply",
        /// For integers it truncates, `x / 0` has all bits set, and `MIN / -1` is `MIN`.
        Divide = "divide",
        /// Has the dividend's sign. For integers `x % 0` is `x`, and `MIN % -1` is 0.
        Remainder = "remainder",
        /// NaN if either operand is.
        Maximum = "maximum", Minimum = "minimum",
        /// Floats only, as in C.
        Power = "power", Atan2 = "atan2",
        And = "and", Or = "or", Xor = "xor",
        /// The count is read as unsigned. From the width on, the result is 0, or all sign bits for the arithmetic shift.
        ShiftLeft = "shift_left", ShiftRightLogical = "shift_right_logical",
        ShiftRightArithmetic = "shift_right_arithmetic",
    }
}

id_type! {
    /// An index into the nodes of a stage or function.
    NodeId => Scalar
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scalar {
    pub ty: Type,
    pub node: Node,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Node {
    /// The value's bits, the high word first. Two words, because JavaScript's numbers cannot hold 64 bits.
    Constant([u32; 2]),
    /// The index as an `I32`.
    Index(Index),
    /// The index divided by a positive constant, as an `I32`. Where the index is negative the value is never used.
    Quotient(Index, i64),
    /// The remainder of that division.
    Modulo(Index, i64),
    /// Whether the index is at least 0 and below the limit.
    InRange(Index, i64),
    /// An element, widened. Where the guard is false the value is zero, and the index may be out of bounds.
    Load {
        memory: Memory,
        index: Index,
        guard: Option<NodeId>,
    },
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    /// Any type but `Bool`. With a NaN, only `Ne` holds.
    Compare(Direction, NodeId, NodeId),
    /// The condition, the value where it holds, and the value where it does not.
    Select(NodeId, NodeId, NodeId),
    /// A result of the stage's operation.
    Result(u32),
    /// The product of query and key, in an attention stage.
    Logit,
    /// A parameter of a [`Function`].
    Parameter(u32),
}

impl Node {
    pub fn constant(bits: u64) -> Self {
        Self::Constant([(bits >> 32) as u32, bits as u32])
    }

    /// A constant's bits. Those of a 32-bit type are not sign-extended.
    pub fn bits(&self) -> Option<u64> {
        match self {
            Self::Constant([high, low]) => Some(u64::from(*high) << 32 | u64::from(*low)),
            _ => None,
        }
    }

    pub fn index(&self) -> Option<&Index> {
        match self {
            Self::Index(index)
            | Self::Quotient(index, _)
            | Self::Modulo(index, _)
            | Self::InRange(index, _)
            | Self::Load { index, .. } => Some(index),
            _ => None,
        }
    }

    /// Visits every node that this one uses, those in its index included.
    pub fn for_each_operand(&self, mut visit: impl FnMut(NodeId)) {
        if let Some(index) = self.index() {
            index.nodes().for_each(&mut visit);
        }
        match *self {
            Self::Load { guard: Some(a), .. } | Self::Unary(_, a) => visit(a),
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => [a, b].into_iter().for_each(visit),
            Self::Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            _ => {}
        }
    }
}

/// A combiner or comparator: nodes over parameters, with no load and no index.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    pub parameters: Vec<Type>,
    pub nodes: Vec<Scalar>,
    pub results: Vec<NodeId>,
}

impl Function {
    /// The operation, if all that this does is apply an associative and commutative one to its two parameters.
    pub fn as_binary(&self) -> Option<Binary> {
        use Binary::{Add, And, Maximum, Minimum, Multiply, Or, Xor};
        let ([_, _], &[result]) = (self.parameters.as_slice(), self.results.as_slice()) else { return None };
        let Node::Binary(op @ (Add | Multiply | Maximum | Minimum | And | Or | Xor), a, b) = self.nodes[result].node
        else {
            return None;
        };
        matches!((&self.nodes[a].node, &self.nodes[b].node), (Node::Parameter(a), Node::Parameter(b)) if a != b)
            .then_some(op)
    }
}
