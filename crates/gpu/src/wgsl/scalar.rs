//! The scalar language in WGSL, with XLA's results where WGSL's differ.
//!
//! Operands are names or other atoms. A result may be a bare `a + b`, to be bound to a name before it is an operand.

use gantry_hlo::Direction;
use gantry_plan::Device;
use gantry_plan::device::Features;
use gantry_plan::kernel::{Binary, Node, NodeId, Scalar, Type, Unary};

use super::math::Library;

/// Spells operations for one shader, and collects what they need.
#[derive(Debug)]
pub struct Scalars {
    features: Features,
    library: Library,
    uses_f64: bool,
    refusal: Option<String>,
}

/// What a shader has to contain for the spelled operations to compile.
#[derive(Debug)]
pub struct Prelude {
    /// Directives, which go before everything else.
    pub enables: String,
    pub functions: String,
    /// Statements with which the entry point begins.
    pub setup: String,
}

impl Scalars {
    pub fn new(device: &Device) -> Self {
        Self { features: device.features.clone(), library: Library::default(), uses_f64: false, refusal: None }
    }

    /// The prelude, or the reason why the device cannot compute something that was spelled.
    ///
    /// `array` names any of the shader's storage arrays.
    pub fn finish(self, array: &str) -> Result<Prelude, String> {
        if self.uses_f64 && !(self.features.f64 && self.features.i64) {
            return Err("this device has no f64 arithmetic, and Gantry never narrows a type; use the CPU".into());
        }
        let enables = if self.uses_f64 { "enable wgpu_f64;\n" } else { "" };
        let setup =
            self.library.uses("hidden_zero").then(|| format!("    run_time_zero = u32(arrayLength(&{array}) == 0);\n"));
        let prelude =
            Prelude { enables: enables.into(), functions: self.library.text(), setup: setup.unwrap_or_default() };
        self.refusal.map_or(Ok(prelude), Err)
    }

    pub fn ty(&mut self, ty: Type) -> &'static str {
        self.uses_f64 |= ty == Type::F64;
        if self.is_emulated(ty) { "vec2<u32>" } else { ty.name() }
    }

    /// The value of a constant, unary, binary, compare or select node. `None` for any other.
    pub fn expression(&mut self, nodes: &[Scalar], id: NodeId, name: impl Fn(NodeId) -> String) -> Option<String> {
        let Scalar { ty, node } = &nodes[id.index()];
        let type_of = |id: NodeId| nodes[id.index()].ty;
        let bits_of = |id: NodeId| nodes[id.index()].node.bits();
        let is_zero = |id: NodeId| bits_of(id).is_some_and(|bits| bits << (65 - 8 * ty.bytes()) == 0);
        let infinity = if *ty == Type::F32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() };
        let is_extreme = |id: NodeId| is_zero(id) || bits_of(id).is_some_and(|bits| bits & infinity == infinity);
        Some(match *node {
            Node::Constant(_) => self.constant(*ty, node.bits()?),
            Node::Unary(op, a) => {
                let operand = self.at_run_time(type_of(a), name(a), bits_of(a).is_some());
                self.unary(op, type_of(a), *ty, &operand)
            }
            Node::Binary(Binary::Subtract, a, b) if ty.is_float() && a == b => {
                self.call(&format!("minus_itself_{ty}"), &[&name(a)])
            }
            Node::Binary(Binary::Multiply, a, b) if ty.is_float() && (is_zero(a) || is_zero(b)) => {
                let (other, zero) = if is_zero(b) { (a, b) } else { (b, a) };
                self.call(&format!("times_zero_{ty}"), &[&name(other), &name(zero)])
            }
            Node::Binary(Binary::Divide, a, b) if ty.is_float() && (is_extreme(a) || is_extreme(b) || a == b) => {
                self.call(&format!("careful_divide_{ty}"), &[&name(a), &name(b)])
            }
            Node::Binary(Binary::Subtract, a, b) if ty.is_float() && bits_of(a) == Some(0) => {
                self.call(&format!("zero_minus_{ty}"), &[&name(b)])
            }
            Node::Binary(op, a, b) => {
                let left = self.at_run_time(*ty, name(a), bits_of(a).is_some() && bits_of(b).is_some());
                self.binary(op, *ty, &left, &name(b))
            }
            Node::Compare(direction, a, b) => self.compare(direction, type_of(a), &name(a), &name(b)),
            Node::Select(condition, yes, no) => self.select(*ty, &name(condition), &name(yes), &name(no)),
            _ => return None,
        })
    }

    /// An atom.
    pub fn constant(&mut self, ty: Type, bits: u64) -> String {
        self.ty(ty);
        let (low, high) = (bits as u32, (bits >> 32) as u32);
        let (single, double) = (f32::from_bits(low), f64::from_bits(bits));
        let text = match ty {
            _ if self.is_emulated(ty) => format!("vec2({low}u, {high}u)"),
            Type::Bool => (bits != 0).to_string(),
            Type::I32 if low as i32 == i32::MIN => "i32(-2147483648)".into(),
            Type::I32 => format!("{}i", low as i32),
            Type::U32 => format!("{low}u"),
            Type::I64 if bits as i64 == i64::MIN => "(-9223372036854775807li - 1li)".into(),
            Type::I64 => format!("{}li", bits as i64),
            Type::U64 => format!("{bits}lu"),
            Type::F32 if low == 0 || (single.is_normal() && single.abs() < f32::MAX) => format!("{single:?}f"),
            Type::F32 => self.call("from_bits_f32", &[&format!("{low:#x}u")]),
            Type::F64 if bits == 0 || double.is_normal() => format!("{double:?}lf"),
            Type::F64 => self.call("from_bits_f64", &[&format!("{bits:#x}lu")]),
        };
        if text.starts_with('-') { format!("({text})") } else { text }
    }

    pub fn unary(&mut self, op: Unary, from: Type, to: Type, a: &str) -> String {
        self.ty(from);
        let result = self.ty(to);
        match op {
            Unary::Convert => self.convert(from, to, a),
            Unary::Bitcast if from == to || self.is_emulated(from) => a.into(),
            Unary::Bitcast => format!("bitcast<{result}>({a})"),
            Unary::Not if from == Type::Bool => format!("!{a}"),
            Unary::Not => format!("~{a}"),
            Unary::Popcount | Unary::LeadingZeros if from.bytes() == 8 => {
                let words = self.to_words(from, a);
                let count = self.call(&format!("{op}_words"), &[&words]);
                self.from_words(to, &count)
            }
            Unary::Popcount => format!("countOneBits({a})"),
            Unary::LeadingZeros => format!("{to}(countLeadingZeros(u32({a})))"),
            Unary::Abs if !from.is_signed() && !from.is_float() => a.into(),
            _ if self.is_emulated(from) => self.call(&format!("{op}_words"), &[a]),
            Unary::Negate if !from.is_float() => format!("{to}(0) - {a}"),
            Unary::Negate => format!("-{a}"),
            Unary::Abs | Unary::Floor | Unary::Ceil | Unary::Sqrt => format!("{op}({a})"),
            Unary::RoundEven => format!("round({a})"),
            Unary::Rsqrt => format!("inverseSqrt({a})"),
            _ => self.call(&format!("{op}_{from}"), &[a]),
        }
    }

    pub fn binary(&mut self, op: Binary, ty: Type, a: &str, b: &str) -> String {
        self.ty(ty);
        match op {
            Binary::And => format!("{a} & {b}"),
            Binary::Or => format!("{a} | {b}"),
            Binary::Xor if ty == Type::Bool => format!("{a} != {b}"),
            Binary::Xor => format!("{a} ^ {b}"),
            Binary::Divide | Binary::Remainder | Binary::Maximum | Binary::Minimum if self.is_emulated(ty) => {
                self.call(&format!("{op}_{}", words_name(ty)), &[a, b])
            }
            _ if self.is_emulated(ty) => self.call(&format!("{op}_words"), &[a, b]),
            Binary::Add => format!("{a} + {b}"),
            Binary::Subtract => format!("{a} - {b}"),
            Binary::Multiply => format!("{a} * {b}"),
            Binary::Divide if ty.is_float() => format!("{a} / {b}"),
            Binary::Maximum if !ty.is_float() => format!("max({a}, {b})"),
            Binary::Minimum if !ty.is_float() => format!("min({a}, {b})"),
            _ => self.call(&format!("{op}_{ty}"), &[a, b]),
        }
    }

    pub fn compare(&mut self, direction: Direction, ty: Type, a: &str, b: &str) -> String {
        if self.is_emulated(ty) {
            let less = format!("less_{}", words_name(ty));
            return match direction {
                Direction::Eq => format!("all({a} == {b})"),
                Direction::Ne => format!("any({a} != {b})"),
                Direction::Lt => self.call(&less, &[a, b]),
                Direction::Gt => self.call(&less, &[b, a]),
                Direction::Le => format!("!{}", self.call(&less, &[b, a])),
                Direction::Ge => format!("!{}", self.call(&less, &[a, b])),
            };
        }
        // The brackets keep `a < b, c > d` from being read as a template.
        match direction {
            Direction::Ne if ty.is_float() && a == b => self.call(&format!("is_nan_{ty}"), &[a]),
            Direction::Eq if ty.is_float() && a == b => format!("!{}", self.call(&format!("is_nan_{ty}"), &[a])),
            // `!=` is false for a NaN on Vulkan.
            Direction::Ne if ty.is_float() => format!("!({a} == {b})"),
            Direction::Ne => format!("({a} != {b})"),
            Direction::Eq => format!("({a} == {b})"),
            Direction::Lt => format!("({a} < {b})"),
            Direction::Le => format!("({a} <= {b})"),
            Direction::Gt => format!("({a} > {b})"),
            Direction::Ge => format!("({a} >= {b})"),
        }
    }

    pub fn select(&mut self, ty: Type, condition: &str, yes: &str, no: &str) -> String {
        self.ty(ty);
        format!("select({no}, {yes}, {condition})")
    }

    /// The 64-bit value whose bits are the `vec2<u32>` of `words`, the low word first.
    #[allow(clippy::wrong_self_convention)]
    pub fn from_words(&mut self, ty: Type, words: &str) -> String {
        if self.is_emulated(ty) {
            return words.into();
        }
        let joined = self.call("join_words", &[words]);
        self.unary(Unary::Bitcast, Type::U64, ty, &joined)
    }

    #[allow(clippy::wrong_self_convention)]
    pub fn to_words(&mut self, ty: Type, a: &str) -> String {
        if self.is_emulated(ty) {
            return a.into();
        }
        let bits = self.unary(Unary::Bitcast, ty, Type::U64, a);
        self.call("split_words", &[&bits])
    }

    fn convert(&mut self, from: Type, to: Type, a: &str) -> String {
        match (self.is_emulated(from), self.is_emulated(to)) {
            _ if from == to => a.into(),
            (true, true) => a.into(),
            (true, false) if to.is_float() => self.call(&format!("convert_{}_to_{to}", words_name(from)), &[a]),
            (true, false) => format!("{to}({a}.x)"),
            (false, true) if from.is_float() => self.call(&format!("convert_{from}_to_{}", words_name(to)), &[a]),
            (false, true) if from == Type::I32 => self.call("extend_sign", &[a]),
            (false, true) => format!("vec2(u32({a}), 0u)"),
            _ if from.is_float() && !to.is_float() => self.call(&format!("convert_{from}_to_{to}"), &[a]),
            _ if from == Type::U32 && to == Type::F32 => self.call("convert_u32_to_f32", &[a]),
            _ if from == Type::I32 && to == Type::U64 => format!("u64(i64({a}))"),
            _ if from == Type::U32 && to == Type::I64 => format!("i64(u64({a}))"),
            _ => format!("{to}({a})"),
        }
    }

    /// Hides a constant from the compiler's own evaluation, in which overflow is an error.
    fn at_run_time(&mut self, ty: Type, operand: String, is_constant: bool) -> String {
        if is_constant && ty != Type::Bool && !self.is_emulated(ty) {
            self.call(&format!("at_run_time_{ty}"), &[&operand])
        } else {
            operand
        }
    }

    fn is_emulated(&self, ty: Type) -> bool {
        matches!(ty, Type::I64 | Type::U64) && !self.features.i64
    }

    fn call(&mut self, name: &str, arguments: &[&str]) -> String {
        self.library.call(name, arguments).unwrap_or_else(|| {
            self.refusal.get_or_insert_with(|| format!("the GPU has no `{name}`"));
            name.into()
        })
    }
}

fn words_name(ty: Type) -> &'static str {
    if ty.is_signed() { "signed_words" } else { "unsigned_words" }
}
