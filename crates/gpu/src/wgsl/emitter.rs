//! What every kind of kernel is spelled with: the shader's state, and the values of a stage's nodes at a point.

use std::collections::{BTreeMap, BTreeSet};

use gantry_plan::device::{Device, Family};
use gantry_plan::kernel::{Binary, Function, Index, Kernel, Node, NodeId, Part, Stage, Term, Type};

use super::Error;
use super::arrays::{Array, View};
use super::code::Code;
use super::locals::Locals;
use super::memory::Write;
use super::position::Position;
use super::scalar::Scalars;

/// An array in workgroup memory that an emitter indexes itself.
pub struct Shared {
    pub item: String,
    pub item_bytes: u64,
    pub items: u64,
}

/// What a shader assumes of subgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subgroups {
    Unused,
    /// `subgroup_size` is in scope, and the invocations of one subgroup have consecutive numbers.
    AnySize,
    /// The same, and the workgroup is one subgroup.
    One,
}

/// Spells one kernel. An access that does not fit what was assumed of its memory changes the assumption and sets
/// `stale`, and the kernel is then spelled again.
pub struct Emitter<'a> {
    pub device: &'a Device,
    pub kernel: &'a Kernel,
    pub part: &'a Part,
    pub code: Code,
    pub scalars: Scalars,
    /// The workgroup's number within the part.
    pub group: Position,
    /// The invocation's number within the workgroup.
    pub thread: Position,
    pub threads: u64,
    pub(super) part_number: usize,
    pub(super) arrays: Vec<Array>,
    pub(super) views: Vec<View>,
    pub(super) locals: Locals,
    /// The locals that are in workgroup memory, by part.
    pub(super) spilled: BTreeSet<(usize, u32)>,
    pub(super) shared: BTreeMap<String, Shared>,
    pub(super) functions: BTreeMap<String, String>,
    pub(super) subgroups: Subgroups,
    pub(super) stale: bool,
}

/// A place in a stage's loop nest, with what the operation has found there.
#[derive(Clone, Debug, Default)]
pub struct Point {
    /// Within the axes' extents. Those that the wanted nodes do not depend on may be left off the end.
    pub coordinates: Vec<Position>,
    /// Where it is false the point only stands in for one beyond the edge, and nothing is stored for it.
    pub guard: Option<String>,
    /// Atoms for [`Node::Result`], or the one for [`Node::Logit`].
    pub results: Vec<String>,
    /// Atoms for nodes that need not be computed.
    pub known: Vec<(NodeId, String)>,
}

impl Point {
    pub fn at(coordinates: Vec<Position>) -> Self {
        Self { coordinates, ..Self::default() }
    }
}

#[derive(Clone)]
enum Value {
    Atom(String),
    /// An `I32`, kept as a sum so that indices that use it keep their alignment.
    Integer(Position),
}

/// The values of those nodes that have been computed.
struct Values(Vec<Option<Value>>);

impl<'a> Emitter<'a> {
    pub(super) fn new(
        device: &'a Device,
        kernel: &'a Kernel,
        threads: u32,
        arrays: Vec<Array>,
        views: Vec<View>,
    ) -> Self {
        Self {
            device,
            kernel,
            part: &kernel.parts[0],
            code: Code::new(),
            scalars: Scalars::new(device),
            group: Position::default(),
            thread: Position::below("thread", threads.into()),
            threads: threads.into(),
            part_number: 0,
            arrays,
            views,
            locals: Locals::default(),
            spilled: BTreeSet::new(),
            shared: BTreeMap::new(),
            functions: BTreeMap::new(),
            subgroups: Subgroups::Unused,
            stale: false,
        }
    }

    pub(super) fn start_part(&mut self, number: usize, workgroups: u64) {
        (self.part_number, self.part) = (number, &self.kernel.parts[number]);
        self.group = Position::below("group", workgroups);
        self.locals = Locals::default();
    }

    /// The part's body.
    pub(super) fn finish_part(&mut self) -> Result<String, Error> {
        let (body, iterations) = std::mem::replace(&mut self.code, Code::new()).finish();
        match self.device.limits.loop_iterations {
            Some(limit) if iterations > limit => Err(Error(format!(
                "an invocation would make {iterations} loop iterations, and this driver silently stops at {limit}"
            ))),
            _ => Ok(body),
        }
    }

    pub(super) fn restart_if_stale(&mut self) -> bool {
        if self.stale {
            self.scalars = Scalars::new(self.device);
        }
        std::mem::take(&mut self.stale)
    }

    pub fn is_software(&self) -> bool {
        self.device.family == Family::Software
    }

    /// An atom for a node's value.
    pub fn value(&mut self, stage: &Stage, point: &Point, node: NodeId) -> String {
        self.values(stage, point, &[node]).remove(0)
    }

    pub fn values(&mut self, stage: &Stage, point: &Point, nodes: &[NodeId]) -> Vec<String> {
        let values = self.evaluate(stage, point, nodes.iter().copied());
        nodes.iter().map(|&node| self.atom_of(&values, node)).collect()
    }

    pub fn index(&mut self, stage: &Stage, point: &Point, index: &Index) -> Position {
        let values = self.evaluate(stage, point, index.nodes());
        self.position_of(&values, point, index)
    }

    /// Computes and stores what the stage stores at each of the points.
    pub fn store_points(&mut self, stage: &Stage, points: &[Point]) {
        let mut writes = Vec::new();
        for point in points {
            let values = self.evaluate(stage, point, stage.stored());
            for store in &stage.stores {
                let (index, value) =
                    (self.position_of(&values, point, &store.index), self.atom_of(&values, store.value));
                writes.push(Write { memory: store.memory, index, value, guard: point.guard.clone() });
            }
        }
        self.store(writes);
    }

    /// Atoms for the results of a combiner or comparator.
    pub fn apply(&mut self, function: &Function, arguments: &[String]) -> Vec<String> {
        let mut atoms: Vec<String> = Vec::with_capacity(function.nodes.len());
        for (at, scalar) in function.nodes.iter().enumerate() {
            let text = self.scalars.expression(&function.nodes, NodeId::new(at), |node| atoms[node.index()].clone());
            atoms.push(match scalar.node {
                Node::Parameter(number) => self.code.bind("v", &arguments[number as usize]),
                Node::Constant(_) => text.unwrap_or_default(),
                _ => self.code.bind(hint(&scalar.node), &text.unwrap_or_default()),
            });
        }
        function.results.iter().map(|result| atoms[result.index()].clone()).collect()
    }

    /// Declares an array in workgroup memory, and gives its name. Asking for a name again gives the same array.
    pub fn shared(&mut self, name: &str, item: &str, item_bytes: u64, items: u64) -> String {
        let clashes = self.shared.get(name).is_some_and(|shared| shared.item != item);
        let name = if clashes { format!("{name}_{}", item.replace(['<', '>'], "")) } else { name.into() };
        let shared = self.shared.entry(name.clone()).or_insert(Shared { item: item.into(), item_bytes, items });
        shared.items = shared.items.max(items);
        self.code.declare_mutable(&name);
        name
    }

    /// [`Self::shared`], for values of the scalar language.
    pub fn shared_values(&mut self, name: &str, ty: Type, items: u64) -> String {
        let item = self.scalars.ty(ty);
        self.shared(name, item, ty.bytes(), items)
    }

    /// Adds a function to the shader, once.
    pub fn function(&mut self, name: &str, text: impl FnOnce() -> String) {
        self.functions.entry(name.into()).or_insert_with(text);
    }

    /// The expression for the value that one lane has, in a workgroup that is one subgroup.
    pub fn broadcast(&mut self, value: &str, lane: u64) -> String {
        self.subgroups = Subgroups::One;
        format!("subgroupBroadcast({value}, {lane}u)")
    }

    pub fn barrier(&mut self) {
        self.code.line("workgroupBarrier();");
    }

    /// Spells statements under a condition, where `None` always holds.
    pub fn when(&mut self, condition: &Option<String>, statements: impl FnOnce(&mut Self)) {
        let Some(condition) = condition else { return statements(self) };
        self.code.open(format!("if {condition}"));
        statements(self);
        self.code.close();
    }

    fn evaluate(&mut self, stage: &Stage, point: &Point, roots: impl Iterator<Item = NodeId>) -> Values {
        let mut values = Values(vec![None; stage.nodes.len()]);
        for (node, atom) in &point.known {
            values.0[node.index()] = Some(Value::Atom(atom.clone()));
        }
        let mut needed = vec![false; stage.nodes.len()];
        roots.for_each(|root| needed[root.index()] = true);
        for (at, scalar) in stage.nodes.iter().enumerate().rev() {
            needed[at] &= values.0[at].is_none();
            if needed[at] {
                scalar.node.for_each_operand(|operand| needed[operand.index()] = true);
            }
        }
        for at in (0..needed.len()).filter(|&at| needed[at]) {
            values.0[at] = Some(self.compute(stage, point, &values, NodeId::new(at)));
        }
        values
    }

    fn compute(&mut self, stage: &Stage, point: &Point, values: &Values, id: NodeId) -> Value {
        let (ty, node) = (stage.nodes[id].ty, &stage.nodes[id].node);
        let index = node.index().map(|index| self.position_of(values, point, index)).unwrap_or_default();
        Value::Atom(match *node {
            Node::Index(_) => return Value::Integer(index),
            Node::Quotient(_, divisor) => return Value::Integer(self.code.quotient(&index, divisor as u64)),
            Node::Modulo(_, divisor) => return Value::Integer(self.code.remainder(&index, divisor as u64)),
            Node::InRange(_, limit) if index.range().is_some_and(|(low, high)| high < 0 || low >= limit) => {
                "false".into()
            }
            Node::InRange(_, limit) => self.code.is_below(&index, limit as u64).unwrap_or_else(|| "true".into()),
            Node::Load { memory, guard, .. } => match guard.map(|guard| self.atom_of(values, guard)).as_deref() {
                None | Some("true") => self.load(memory, &index, true),
                Some("false") => self.code.bind("v", &self.scalars.constant(ty, 0)),
                Some(guard) => {
                    let (value, zero) = (self.load(memory, &index, false), self.scalars.constant(ty, 0));
                    self.code.bind("v", &self.scalars.select(ty, guard, &value, &zero))
                }
            },
            Node::Result(number) => point.results[number as usize].clone(),
            Node::Logit => point.results[0].clone(),
            _ => self.operate(stage, values, id),
        })
    }

    fn operate(&mut self, stage: &Stage, values: &Values, id: NodeId) -> String {
        let node = &stage.nodes[id].node;
        let mut operands: Vec<(NodeId, String)> = Vec::new();
        node.for_each_operand(|operand| operands.push((operand, self.atom_of(values, operand))));
        let atoms: Vec<&str> = operands.iter().map(|(_, atom)| atom.as_str()).collect();
        match (node, &atoms[..]) {
            (Node::Binary(Binary::And, ..), ["true", other] | [other, "true"]) => return (*other).into(),
            (Node::Select(..), ["true", other, _] | ["false", _, other]) => return self.code.bind("v", other),
            (Node::Binary(Binary::And, ..), ["false", _] | [_, "false"]) => return "false".into(),
            _ => {}
        }
        let atom =
            |node| operands.iter().find(|(own, _)| *own == node).map(|(_, atom)| atom.clone()).unwrap_or_default();
        let text = self.scalars.expression(&stage.nodes, id, atom).unwrap_or_default();
        if operands.is_empty() { text } else { self.code.bind(hint(node), &text) }
    }

    fn atom_of(&mut self, values: &Values, node: NodeId) -> String {
        match &values.0[node.index()] {
            Some(Value::Atom(atom)) => atom.clone(),
            Some(Value::Integer(position)) => {
                let unsigned = self.code.spell(position);
                self.code.bind("v", &format!("bitcast<i32>({unsigned})"))
            }
            None => String::new(),
        }
    }

    fn position_of(&mut self, values: &Values, point: &Point, index: &Index) -> Position {
        index.terms.iter().fold(Position::default().shifted(index.offset), |sum, &(term, stride)| match term {
            Term::Axis(axis) => sum.plus(&point.coordinates[axis as usize], stride),
            Term::Node(node) => match &values.0[node.index()] {
                Some(Value::Integer(position)) => sum.plus(position, stride),
                _ => {
                    let signed = self.atom_of(values, node);
                    sum.plus(&Position::named(&self.code.bind("i", &format!("bitcast<u32>({signed})"))), stride)
                }
            },
        })
    }
}

/// What a node's value is called.
fn hint(node: &Node) -> &'static str {
    match node {
        Node::Unary(op, _) => op.name(),
        Node::Binary(op, ..) => op.name(),
        Node::Compare(..) => "compare",
        Node::Select(..) => "select",
        _ => "v",
    }
}
