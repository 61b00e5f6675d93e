//! HLO's elementwise operations. A node holds a value of a narrow type widened, and so is rounded or wrapped after each.

use gantry_hlo::{BinaryOp, Direction, ElementType, Op, UnaryOp};

use super::Builder;
use crate::kernel::{Binary, NodeId, Type, Unary};

/// Whether [`Builder::elementwise`] knows an operation that is elementwise.
pub fn is_native(op: &Op) -> bool {
    match op {
        Op::Unary(op) => *op <= UnaryOp::Tan && !matches!(op, UnaryOp::Real | UnaryOp::Imag),
        Op::Binary(op) => *op <= BinaryOp::ShiftRightArithmetic && *op != BinaryOp::Complex,
        _ => op.is_elementwise(),
    }
}

/// The scalar operation that an HLO one is on `element`, before any narrowing.
pub fn binary_of(op: BinaryOp, element: ElementType) -> Option<Binary> {
    Some(match (op, element) {
        (BinaryOp::Add | BinaryOp::Maximum, ElementType::Pred) => Binary::Or,
        (BinaryOp::Multiply | BinaryOp::Minimum, ElementType::Pred) => Binary::And,
        (BinaryOp::Subtract, ElementType::Pred) => Binary::Xor,
        (BinaryOp::Add, _) => Binary::Add,
        (BinaryOp::Subtract, _) => Binary::Subtract,
        (BinaryOp::Multiply, _) => Binary::Multiply,
        (BinaryOp::Divide, _) => Binary::Divide,
        (BinaryOp::Remainder, _) => Binary::Remainder,
        (BinaryOp::Maximum, _) => Binary::Maximum,
        (BinaryOp::Minimum, _) => Binary::Minimum,
        (BinaryOp::Power, _) => Binary::Power,
        (BinaryOp::Atan2, _) => Binary::Atan2,
        (BinaryOp::And, _) => Binary::And,
        (BinaryOp::Or, _) => Binary::Or,
        (BinaryOp::Xor, _) => Binary::Xor,
        (BinaryOp::ShiftLeft, _) => Binary::ShiftLeft,
        (BinaryOp::ShiftRightLogical, _) => Binary::ShiftRightLogical,
        (BinaryOp::ShiftRightArithmetic, _) => Binary::ShiftRightArithmetic,
        _ => return None,
    })
}

impl Builder {
    /// `from` is the element type of the last operand, and `to` that of the result.
    pub fn elementwise(&mut self, op: &Op, operands: &[NodeId], from: ElementType, to: ElementType) -> NodeId {
        match (op, operands) {
            (Op::Unary(op), &[a]) => self.apply_unary(*op, a, from),
            (Op::Binary(op), &[a, b]) => self.apply_binary(*op, a, b, to),
            (&Op::Compare { direction, total_order }, &[a, b]) => {
                let [a, b] = [a, b].map(|operand| match self.ty(operand) {
                    Type::Bool => self.convert(Type::U32, operand),
                    ty if ty.is_float() && total_order => self.order_key(operand),
                    _ => operand,
                });
                self.compare(direction, a, b)
            }
            (Op::Select, &[condition, if_true, if_false]) => self.select(condition, if_true, if_false),
            (Op::Clamp, &[low, value, high]) => {
                let raised = self.apply_binary(BinaryOp::Maximum, value, low, to);
                self.apply_binary(BinaryOp::Minimum, raised, high, to)
            }
            (Op::Convert, &[a]) => self.convert_element(a, from, to),
            (Op::BitcastConvert, &[a]) => {
                let bits = self.element_bits(a, from);
                self.element_from_bits(bits, to)
            }
            (&Op::ReducePrecision { exponent_bits, mantissa_bits }, &[a]) => {
                self.reduce_precision(a, to, exponent_bits, mantissa_bits)
            }
            _ => operands[0],
        }
    }

    /// Rounds or wraps a value to what `element` can hold.
    pub fn narrowed(&mut self, value: NodeId, element: ElementType) -> NodeId {
        match element {
            ElementType::F16 => self.unary(Unary::RoundToF16, value),
            ElementType::BF16 => self.unary(Unary::RoundToBf16, value),
            _ if element.is_integer() => self.extended(value, element.bits(), element.is_signed()),
            _ => value,
        }
    }

    /// Fills all but the low `bits` of a 32-bit integer with their sign or with zeros.
    fn extended(&mut self, value: NodeId, bits: u32, signed: bool) -> NodeId {
        if bits >= 32 {
            value
        } else if signed {
            let raised = self.binary_with(Binary::ShiftLeft, value, (32 - bits).into());
            self.binary_with(Binary::ShiftRightArithmetic, raised, (32 - bits).into())
        } else {
            self.binary_with(Binary::And, value, (1 << bits) - 1)
        }
    }

    fn apply_unary(&mut self, op: UnaryOp, a: NodeId, element: ElementType) -> NodeId {
        let ty = self.ty(a);
        let rounded = match op {
            UnaryOp::Abs if !ty.is_float() && !ty.is_signed() => return a,
            UnaryOp::Abs if ty.is_float() => return self.unary(Unary::Abs, a),
            UnaryOp::Negate if ty.is_float() => return self.unary(Unary::Negate, a),
            UnaryOp::Floor => return self.unary(Unary::Floor, a),
            UnaryOp::Ceil => return self.unary(Unary::Ceil, a),
            UnaryOp::RoundNearestEven => return self.unary(Unary::RoundEven, a),
            UnaryOp::RoundNearestAfz => return self.round_away(a),
            UnaryOp::Sign => return self.sign(a),
            UnaryOp::IsFinite => {
                let (magnitude, infinity) = (self.unary(Unary::Abs, a), self.float(ty, f64::INFINITY));
                return self.compare(Direction::Lt, magnitude, infinity);
            }
            UnaryOp::Popcnt => {
                let bits = self.extended(a, element.bits(), false);
                return self.unary(Unary::Popcount, bits);
            }
            UnaryOp::CountLeadingZeros => {
                let bits = self.extended(a, element.bits(), false);
                let zeros = self.unary(Unary::LeadingZeros, bits);
                return self.binary_with(Binary::Subtract, zeros, 32_u32.saturating_sub(element.bits()).into());
            }
            UnaryOp::Abs => Unary::Abs,
            UnaryOp::Negate => Unary::Negate,
            UnaryOp::Not => Unary::Not,
            UnaryOp::Sqrt => Unary::Sqrt,
            UnaryOp::Rsqrt => Unary::Rsqrt,
            UnaryOp::Cbrt => Unary::Cbrt,
            UnaryOp::Exp => Unary::Exp,
            UnaryOp::Expm1 => Unary::Expm1,
            UnaryOp::Log => Unary::Log,
            UnaryOp::Log1p => Unary::Log1p,
            UnaryOp::Logistic => Unary::Logistic,
            UnaryOp::Tanh => Unary::Tanh,
            UnaryOp::Erf => Unary::Erf,
            UnaryOp::Sin => Unary::Sin,
            UnaryOp::Cos => Unary::Cos,
            UnaryOp::Tan => Unary::Tan,
            _ => unreachable!("{op} is not native"),
        };
        let value = self.unary(rounded, a);
        self.narrowed(value, element)
    }

    /// Zeros and NaN are their own sign.
    fn sign(&mut self, a: NodeId) -> NodeId {
        let ty = self.ty(a);
        let [minus_one, zero, one] = [-1, 0, 1].map(|value| self.number(ty, value));
        let (positive, negative) = (self.compare(Direction::Gt, a, zero), self.compare(Direction::Lt, a, zero));
        let otherwise = self.select(negative, minus_one, a);
        self.select(positive, one, otherwise)
    }

    /// Differs from rounding to even only at ties, where adding a half is exact.
    fn round_away(&mut self, a: NodeId) -> NodeId {
        let (even, half, sign) = (self.unary(Unary::RoundEven, a), self.float(self.ty(a), 0.5), self.sign(a));
        let error = self.binary(Binary::Subtract, a, even);
        let error = self.unary(Unary::Abs, error);
        let tie = self.compare(Direction::Eq, error, half);
        let step = self.binary(Binary::Multiply, sign, half);
        let away = self.binary(Binary::Add, a, step);
        self.select(tie, away, even)
    }

    pub fn apply_binary(&mut self, op: BinaryOp, a: NodeId, b: NodeId, element: ElementType) -> NodeId {
        let op = binary_of(op, element).expect("the operation is native");
        let a = match op {
            Binary::ShiftRightLogical if element.is_signed() => self.extended(a, element.bits(), false),
            Binary::ShiftRightArithmetic if element.is_unsigned() => self.extended(a, element.bits(), true),
            _ => a,
        };
        let value = match op {
            Binary::Power if element.is_integer() => self.integer_power(a, b, element.bits()),
            _ => self.binary(op, a, b),
        };
        match op {
            Binary::Maximum | Binary::Minimum | Binary::And | Binary::Or | Binary::Xor => value,
            _ => self.narrowed(value, element),
        }
    }

    /// By squaring. A negative exponent gives 0, unless the base is 1 or -1.
    fn integer_power(&mut self, base: NodeId, exponent: NodeId, bits: u32) -> NodeId {
        let ty = self.ty(base);
        let (zero, one) = (self.number(ty, 0), self.number(ty, 1));
        let (mut product, mut square) = (one, base);
        for bit in 0..bits {
            let digit = self.binary_with(Binary::And, exponent, 1 << bit);
            let set = self.compare(Direction::Ne, digit, zero);
            let factor = self.select(set, square, one);
            product = self.binary(Binary::Multiply, product, factor);
            square = self.binary(Binary::Multiply, square, square);
        }
        if !ty.is_signed() {
            return product;
        }
        let magnitude = self.unary(Unary::Abs, base);
        let (negative, shrinks) =
            (self.compare(Direction::Lt, exponent, zero), self.compare(Direction::Ne, magnitude, one));
        let vanishes = self.binary(Binary::And, negative, shrinks);
        self.select(vanishes, zero, product)
    }

    pub fn convert_element(&mut self, a: NodeId, from: ElementType, to: ElementType) -> NodeId {
        if from == to {
            return a;
        }
        if to == ElementType::Pred {
            let zero = self.number(self.ty(a), 0);
            return self.compare(Direction::Ne, a, zero);
        }
        let value = self.convert(Type::of(to), a);
        if from.is_float() && to.is_integer() && to.bits() < 32 {
            let highest = (1 << (to.bits() - u32::from(to.is_signed()))) - 1;
            let raised = self.binary_with(Binary::Maximum, value, if to.is_signed() { -highest - 1 } else { 0 });
            return self.binary_with(Binary::Minimum, raised, highest);
        }
        let fits = from == ElementType::Pred
            || (from.is_integer()
                && from.bits() < to.bits()
                && (from.is_unsigned() || to.is_signed())
                && to.is_integer());
        if fits { value } else { self.narrowed(value, to) }
    }

    /// The bits that memory would hold, as a `U32` or `U64` with the rest zero.
    pub fn element_bits(&mut self, a: NodeId, element: ElementType) -> NodeId {
        match element {
            ElementType::Pred => self.convert(Type::U32, a),
            ElementType::F16 => self.unary(Unary::ToF16Bits, a),
            ElementType::BF16 => {
                let bits = self.bitcast(Type::U32, a);
                self.binary_with(Binary::ShiftRightLogical, bits, 16)
            }
            _ => {
                let bits = self.bitcast(if element.bits() == 64 { Type::U64 } else { Type::U32 }, a);
                if element.is_signed() { self.extended(bits, element.bits(), false) } else { bits }
            }
        }
    }

    /// The inverse of [`Self::element_bits`], from the low bits of an unsigned integer.
    pub fn element_from_bits(&mut self, bits: NodeId, element: ElementType) -> NodeId {
        let bits = self.convert(if element.bits() == 64 { Type::U64 } else { Type::U32 }, bits);
        let bits = match element {
            ElementType::Pred | ElementType::F16 => self.extended(bits, element.bits(), false),
            ElementType::BF16 => self.binary_with(Binary::ShiftLeft, bits, 16),
            _ => bits,
        };
        match element {
            ElementType::Pred => self.convert_element(bits, ElementType::U32, element),
            ElementType::F16 => self.unary(Unary::FromF16Bits, bits),
            _ => {
                let value = self.bitcast(Type::of(element), bits);
                if element.is_integer() { self.narrowed(value, element) } else { value }
            }
        }
    }

    /// A signed integer that orders floats totally: -NaN, -inf, -0, +0, +inf, +NaN.
    pub fn order_key(&mut self, a: NodeId) -> NodeId {
        let ty = if self.ty(a) == Type::F64 { Type::I64 } else { Type::I32 };
        let bits = self.bitcast(ty, a);
        let sign = self.binary_with(Binary::ShiftRightArithmetic, bits, 8 * ty.bytes() as i64 - 1);
        let flip = self.binary_with(Binary::ShiftRightLogical, sign, 1);
        self.binary(Binary::Xor, bits, flip)
    }

    /// Rounds the mantissa to nearest even, then sends what the exponent cannot hold to infinity or zero.
    fn reduce_precision(&mut self, a: NodeId, element: ElementType, exponent_bits: u32, mantissa_bits: u32) -> NodeId {
        let format = element.float_format();
        let mut bits = self.element_bits(a, element);
        if mantissa_bits < format.mantissa_bits {
            let dropped = i64::from(format.mantissa_bits - mantissa_bits);
            let last_kept = self.binary_with(Binary::ShiftRightLogical, bits, dropped);
            let odd = self.binary_with(Binary::And, last_kept, 1);
            let bias = self.binary_with(Binary::Add, odd, (1 << (dropped - 1)) - 1);
            bits = self.binary(Binary::Add, bits, bias);
            bits = self.binary_with(Binary::And, bits, -1 << dropped);
        }
        if (1..format.exponent_bits).contains(&exponent_bits) {
            let all_ones = ((1_i64 << format.exponent_bits) - 1) << format.mantissa_bits;
            let reach = (1_i64 << (exponent_bits - 1)) - 1;
            let [lowest, highest] = [-reach, reach]
                .map(|by| self.number(self.ty(bits), (i64::from(format.bias) + by) << format.mantissa_bits));
            let exponent = self.binary_with(Binary::And, bits, all_ones);
            let zero = self.binary_with(Binary::And, bits, 1 << (element.bits() - 1));
            let infinity = self.binary_with(Binary::Or, zero, all_ones);
            let (over, under) =
                (self.compare(Direction::Gt, exponent, highest), self.compare(Direction::Le, exponent, lowest));
            bits = self.select(over, infinity, bits);
            bits = self.select(under, zero, bits);
        }
        let (nan, reduced) = (self.unary(Unary::IsNan, a), self.element_from_bits(bits, element));
        self.select(nan, a, reduced)
    }
}
