//! What a loop nest computes: the scalar language with guards, narrow elements and index arithmetic spelled out.

use std::ops::Range;

use gantry_hlo::{Direction, ElementType};
use gantry_plan::kernel::{
    self, Argument, Axes, Binary, Index, Memory, Node, NodeId, Scalar, Stage, Term, Type, Unary,
};
use rustc_hash::FxHashMap;

use super::{Sink, Space};
use crate::VectorSet;
use crate::native::Generator;
use crate::simd::lanewise::Function;

const STREAMED_BYTES: u64 = 12 << 20;

/// A stage in its surroundings.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub set: VectorSet,
    pub arguments: &'a [Argument],
    pub locals: &'a [Local],
    pub stage: &'a Stage,
}

impl Scope<'_> {
    /// Whether an array is so large that its stores had better go past the cache, which then need not read it first.
    pub fn streams_to(&self, memory: Memory) -> bool {
        let Memory::Argument(argument) = memory else { return false };
        let Argument { element, elements, access } = self.arguments[argument as usize];
        access == kernel::Access::Write && element.bytes() == 4 && elements >= STREAMED_BYTES / 4
    }
}

/// What an axis stands for in the indices of the nodes that are asked for.
#[derive(Clone, Copy)]
pub enum Bound {
    At(i64),
    /// The stage's own position times this, which divides all of its strides.
    Scaled(i64),
}

/// A part's local, for a block of rows.
pub struct Local {
    pub space: Space,
    /// From one element of a row to the next.
    pub stride: i64,
}

/// A position in [`Graph::values`].
pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    /// Of one lane.
    pub size: usize,
    pub axes: Axes,
    pub kind: Kind,
    /// Whether generated code can compute it.
    pub is_native: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(u64),
    /// As an `I32`.
    Ramp(Affine),
    Load(Access),
    /// Operands that the function does not take repeat the first.
    Apply(Function, [Id; 3]),
    /// Set from outside: the outcome of a reduction, or a combiner's parameter.
    Given(usize),
    /// What a fold has come to so far, by the given value that it ends as.
    Accumulator(Id),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    pub offset: i64,
    pub strides: Vec<(usize, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Argument(u32),
    Scratch(Range<usize>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub source: Source,
    pub affine: Affine,
    /// An `I32` to add.
    pub extra: Option<Id>,
}

impl Affine {
    pub fn stride(&self, axis: Option<usize>) -> i64 {
        self.strides.iter().filter(|&&(own, _)| Some(own) == axis).map(|&(_, stride)| stride).sum()
    }

    fn axes(&self) -> Axes {
        self.strides.iter().fold(Axes::NONE, |axes, &(axis, _)| axes.with(axis))
    }
}

impl Kind {
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Load(access) => access.extra.as_slice(),
            Self::Apply(_, operands) => operands,
            _ => &[],
        }
    }
}

pub struct Graph<'a> {
    pub(super) scope: Scope<'a>,
    /// Each after its operands. Some may be dead.
    pub(super) values: Vec<Value>,
    known: FxHashMap<Value, Id>,
    /// The value of each of the stage's nodes that has been asked for.
    nodes: Vec<Option<Id>>,
    bound: [Option<Bound>; Axes::MOST],
    /// What [`Node::Result`] means, and in the first place [`Node::Logit`].
    pub results: Vec<Id>,
}

impl<'a> Graph<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        let nodes = vec![None; scope.stage.nodes.len()];
        Self {
            scope,
            values: Vec::new(),
            known: FxHashMap::default(),
            nodes,
            bound: [None; Axes::MOST],
            results: Vec::new(),
        }
    }

    pub fn bind(&mut self, axis: usize, bound: Bound) {
        self.bound[axis] = Some(bound);
        self.nodes.fill(None);
    }

    pub fn node(&mut self, node: NodeId) -> Id {
        if let Some(id) = self.nodes[node.index()] {
            return id;
        }
        let (stage, mut nodes) = (self.scope.stage, std::mem::take(&mut self.nodes));
        let mut last = 0;
        for needed in stage.cone([node]) {
            last = nodes[needed.index()].unwrap_or_else(|| self.scalar(&stage.nodes, needed, &nodes, &[]));
            nodes[needed.index()] = Some(last);
        }
        self.nodes = nodes;
        last
    }

    /// The results of `function` on `parameters`.
    pub fn call(&mut self, function: &kernel::Function, parameters: &[Id]) -> Vec<Id> {
        let mut nodes = Vec::with_capacity(function.nodes.len());
        for node in (0..function.nodes.len()).map(NodeId::new) {
            nodes.push(Some(self.scalar(&function.nodes, node, &nodes, parameters)));
        }
        function.results.iter().filter_map(|result| nodes[result.index()]).collect()
    }

    pub fn constant(&mut self, size: usize, bits: u64) -> Id {
        self.add(size, Axes::NONE, Kind::Constant(bits))
    }

    pub fn given(&mut self, position: usize, ty: Type, axes: Axes) -> Id {
        self.add(ty.bytes() as usize, axes, Kind::Given(position))
    }

    pub fn apply<const N: usize>(&mut self, size: usize, function: Function, operands: [Id; N]) -> Id {
        let axes = operands.iter().fold(Axes::NONE, |axes, &operand| axes | self.values[operand].axes);
        self.add(size, axes, Kind::Apply(function, std::array::from_fn(|at| *operands.get(at).unwrap_or(&operands[0]))))
    }

    pub(super) fn accumulator(&mut self, result: Id, axes: Axes) -> Id {
        self.add(self.values[result].size, axes, Kind::Accumulator(result))
    }

    /// A copy of a value at each point of `axes`.
    pub(super) fn spread(&mut self, value: Id, axes: Axes) -> Id {
        let size = self.values[value].size;
        self.add(size, axes | self.values[value].axes, Kind::Apply(Function::Copy(size), [value; 3]))
    }

    pub fn select(&mut self, condition: Id, mut holds: Id, fails: Id) -> Id {
        // A guarded load under its own guard needs no zeros.
        if let Kind::Apply(Function::Select(_), [inner, value, _]) = self.values[holds].kind
            && inner == condition
        {
            holds = value;
        }
        let size = self.values[holds].size;
        self.apply(size, Function::Select(size), [condition, holds, fails])
    }

    pub fn read(&mut self, space: &Space) -> Id {
        self.load(space.size, space.into(), Axes::NONE)
    }

    /// An index as an `I32`, or `i32::MIN` where `guard` fails.
    pub fn guarded_index(&mut self, index: &Index, guard: Option<NodeId>) -> Id {
        self.import(index);
        let value = self.index(index, &self.nodes.clone());
        self.unless(guard, value)
    }

    /// The stage's own stores.
    pub fn stores(&mut self) -> Vec<Sink> {
        let stage = self.scope.stage;
        let store = |store: &kernel::Store| {
            self.import(&store.index);
            let (access, value) =
                (self.access(store.memory, &store.index, &self.nodes.clone()), self.node(store.value));
            Sink { value: self.narrowed(store.memory, value), access }
        };
        stage.stores.iter().map(store).collect()
    }

    /// An element of an argument, loaded anew at every point of `axes`, and its place unless `guard` fails.
    pub fn element(&mut self, argument: u32, index: &Index, guard: Option<NodeId>, axes: Axes) -> (Id, Access) {
        self.import(index);
        let mut access = self.access(Memory::Argument(argument), index, &self.nodes.clone());
        if guard.is_some() {
            let extra = access.extra.unwrap_or_else(|| self.constant(4, 0));
            access.extra = Some(self.unless(guard, extra));
        }
        (self.widened(self.scope.arguments[argument as usize].element, access.clone(), axes), access)
    }

    pub fn narrowed(&mut self, memory: Memory, value: Id) -> Id {
        let Memory::Argument(argument) = memory else { return value };
        match self.scope.arguments[argument as usize].element {
            element if element.bytes() < 4 => self.apply(element.bytes() as usize, Function::Narrow(element), [value]),
            _ => value,
        }
    }

    fn unless(&mut self, guard: Option<NodeId>, index: Id) -> Id {
        let Some(guard) = guard else { return index };
        let (guard, nowhere) = (self.node(guard), self.constant(4, 1 << 31));
        self.select(guard, index, nowhere)
    }

    fn import(&mut self, index: &Index) {
        index.nodes().for_each(|node| _ = self.node(node));
    }

    fn add(&mut self, size: usize, axes: Axes, kind: Kind) -> Id {
        let is_native = Generator::of(self.scope.set).is_some_and(|generator| match kind {
            Kind::Apply(function, _) => generator.supports(function),
            Kind::Accumulator(_) => size == 4,
            _ => false,
        });
        *self.known.entry(Value { size, axes, kind, is_native }).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }

    fn load(&mut self, size: usize, access: Access, axes: Axes) -> Id {
        let axes = axes | access.affine.axes() | access.extra.map_or(Axes::NONE, |extra| self.values[extra].axes);
        self.add(size, axes, Kind::Load(access))
    }

    fn widened(&mut self, element: ElementType, access: Access, axes: Axes) -> Id {
        let raw = self.load(element.bytes() as usize, access, axes);
        if element.bytes() < 4 { self.apply(4, Function::Widen(element), [raw]) } else { raw }
    }

    fn scalar(&mut self, scalars: &[Scalar], node: NodeId, ids: &[Option<Id>], parameters: &[Id]) -> Id {
        let Scalar { ty, ref node } = scalars[node.index()];
        let id = |node: NodeId| ids[node.index()].expect("a node comes after its operands");
        let (size, type_of) = (ty.bytes() as usize, |node: NodeId| scalars[node.index()].ty);
        match *node {
            Node::Constant(words) if ty == Type::Bool => {
                self.constant(4, if words == [0; 2] { 0 } else { u32::MAX.into() })
            }
            Node::Constant([high, low]) => self.constant(size, u64::from(high) << 32 | u64::from(low)),
            Node::Index(ref index) => self.index(index, ids),
            Node::Quotient(ref index, divisor) | Node::Modulo(ref index, divisor) => {
                let index = self.index(index, ids);
                let quotient = self.quotient(index, divisor.min(1 << 31) as u32, false);
                if matches!(node, Node::Quotient(..)) { quotient } else { self.scaled(quotient, -divisor, Some(index)) }
            }
            Node::InRange(ref index, limit) => {
                let operands = [self.index(index, ids), self.constant(4, limit.clamp(0, 1 << 31) as u64)];
                self.apply(4, Function::Compare(Direction::Lt, Type::U32), operands)
            }
            Node::Load { memory, ref index, guard } => {
                let access = self.access(memory, index, ids);
                let value = match memory {
                    Memory::Argument(at) => self.widened(self.scope.arguments[at as usize].element, access, Axes::NONE),
                    Memory::Local(_) => self.load(size, access, Axes::NONE),
                };
                let Some(guard) = guard else { return value };
                let zero = self.constant(size, 0);
                self.select(id(guard), value, zero)
            }
            Node::Unary(Unary::Bitcast, a) => id(a),
            Node::Unary(Unary::Convert, a) => self.convert(id(a), type_of(a), ty),
            Node::Unary(op, a) => self.apply(size, Function::Unary(op, type_of(a), ty), [id(a)]),
            Node::Binary(op @ (Binary::Divide | Binary::Remainder), a, b)
                if let (Type::I32 | Type::U32, Some(divisor @ 1..0x8000_0000)) =
                    (ty, scalars[b.index()].node.bits()) =>
            {
                let quotient = match ty {
                    Type::I32 => self.signed_quotient(id(a), divisor as u32),
                    _ => self.quotient(id(a), divisor as u32, true),
                };
                if op == Binary::Divide { quotient } else { self.scaled(quotient, -(divisor as i64), Some(id(a))) }
            }
            Node::Binary(op, a, b) => self.apply(size, Function::Binary(op, ty), [id(a), id(b)]),
            Node::Compare(direction, a, b) => {
                let (direction, operands) = match direction {
                    Direction::Gt => (Direction::Lt, [id(b), id(a)]),
                    Direction::Ge => (Direction::Le, [id(b), id(a)]),
                    _ => (direction, [id(a), id(b)]),
                };
                self.apply(4, Function::Compare(direction, type_of(a)), operands)
            }
            Node::Select(condition, holds, fails) => self.select(id(condition), id(holds), id(fails)),
            Node::Result(position) => self.results[position as usize],
            Node::Logit => self.results[0],
            Node::Parameter(position) => parameters[position as usize],
        }
    }

    fn convert(&mut self, value: Id, from: Type, to: Type) -> Id {
        let size = to.bytes() as usize;
        if from == to {
            value
        } else if from == Type::Bool {
            let one = match to {
                Type::F32 => 1.0_f32.to_bits().into(),
                Type::F64 => 1.0_f64.to_bits(),
                _ => 1,
            };
            let (one, zero) = (self.constant(size, one), self.constant(size, 0));
            self.select(value, one, zero)
        } else if !from.is_float() && !to.is_float() && from.bytes() == to.bytes() {
            value
        } else {
            self.apply(size, Function::Unary(Unary::Convert, from, to), [value])
        }
    }

    /// `value * factor + term`, in `I32`.
    fn scaled(&mut self, value: Id, factor: i64, term: Option<Id>) -> Id {
        let constant = self.constant(4, u64::from(factor as u32));
        match (factor, term) {
            (1, None) => value,
            (1, Some(term)) => self.apply(4, Function::Binary(Binary::Add, Type::I32), [value, term]),
            (_, None) => self.apply(4, Function::Binary(Binary::Multiply, Type::I32), [value, constant]),
            (_, Some(term)) => self.apply(4, Function::MultiplyAdd(Type::I32), [value, constant, term]),
        }
    }

    /// The terms of the axes, and the sum of the others, each times `scale`.
    fn split(&mut self, index: &Index, scale: i64, ids: &[Option<Id>]) -> (Affine, Option<Id>) {
        let (mut affine, mut extra) = (Affine { offset: index.offset * scale, strides: Vec::new() }, None);
        for &(term, stride) in &index.terms {
            match term {
                Term::Axis(axis) => match self.bound[axis as usize] {
                    Some(Bound::At(position)) => affine.offset += position * stride * scale,
                    Some(Bound::Scaled(by)) => affine.strides.push((axis as usize, stride / by * scale)),
                    None => affine.strides.push((axis as usize, stride * scale)),
                },
                Term::Node(node) => extra = ids[node.index()].map(|value| self.scaled(value, stride * scale, extra)),
            }
        }
        (affine, extra)
    }

    fn index(&mut self, index: &Index, ids: &[Option<Id>]) -> Id {
        let (affine, extra) = self.split(index, 1, ids);
        let ramp = match extra {
            Some(extra) if affine == Affine::default() => return extra,
            _ if affine.strides.is_empty() => self.constant(4, u64::from(affine.offset as u32)),
            _ => self.add(4, affine.axes(), Kind::Ramp(affine)),
        };
        extra.map_or(ramp, |extra| self.scaled(extra, 1, Some(ramp)))
    }

    fn access(&mut self, memory: Memory, index: &Index, ids: &[Option<Id>]) -> Access {
        match memory {
            Memory::Argument(argument) => {
                let (affine, extra) = self.split(index, 1, ids);
                Access { source: Source::Argument(argument), affine, extra }
            }
            Memory::Local(local) => {
                let Local { space, stride } = &self.scope.locals[local as usize];
                let (mut affine, extra) = self.split(index, *stride, ids);
                affine.strides.extend(&space.strides);
                Access { source: Source::Scratch(space.bytes.clone()), affine, extra }
            }
        }
    }
}

impl From<&Space> for Access {
    fn from(space: &Space) -> Self {
        let affine = Affine { offset: 0, strides: space.strides.clone() };
        Self { source: Source::Scratch(space.bytes.clone()), affine, extra: None }
    }
}
