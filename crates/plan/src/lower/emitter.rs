//! Makes one stage, computing each operand's element where it is asked for, unless that operand is in memory.

use gantry_hlo::{ArrayShape, Module, Op};
use rustc_hash::FxHashMap;

use super::{Builder, Phase, Place, constant};
use crate::graph::{ArrayId, Graph, Item, Kind};
use crate::kernel::{Index, Memory, Node, NodeId, Operation, Stage, Store, Type};
use crate::program::{Source, Value, ValueId};

/// Until a kernel's arguments are numbered, a stage names memory by [`ValueId`].
pub struct Lowered {
    pub stage: Stage,
    /// The arrays that it computes on the way.
    pub inlined: Vec<ArrayId>,
}

pub struct Emitter<'a, 'm> {
    pub builder: Builder,
    pub(super) module: &'m Module,
    pub(super) graph: &'a Graph<'m>,
    values: &'a [Value],
    /// The value that holds each array that is in memory.
    stored: &'a [Option<ValueId>],
    known: FxHashMap<(ArrayId, Place), NodeId>,
    inlined: Vec<ArrayId>,
    across: usize,
    /// Where an attention's scores asked for its first product.
    pub(super) logits: Vec<Place>,
}

impl<'a, 'm> Emitter<'a, 'm> {
    pub fn new(module: &'m Module, graph: &'a Graph<'m>, values: &'a [Value], stored: &'a [Option<ValueId>]) -> Self {
        let (builder, known) = (Builder::new(Vec::new()), FxHashMap::default());
        Self { builder, module, graph, values, stored, known, inlined: Vec::new(), across: 0, logits: Vec::new() }
    }

    /// Adds axes whose points are independent. They come before any others.
    pub fn across(&mut self, extents: &[u64]) -> Vec<Index> {
        let positions = self.along(extents);
        self.across = self.builder.extents.len();
        positions
    }

    /// Adds axes for the operation to run along, and returns the position along each.
    pub fn along(&mut self, extents: &[u64]) -> Vec<Index> {
        extents.iter().map(|&extent| if extent > 1 { self.kept_axis(extent) } else { Index::default() }).collect()
    }

    /// Adds an axis that stays even if it has one point.
    pub(super) fn kept_axis(&mut self, extent: u64) -> Index {
        self.builder.extents.push(extent);
        self.builder.axis(self.builder.extents.len() - 1)
    }

    pub(super) fn finish(self, operation: Operation, stores: Vec<Store>) -> Lowered {
        let (across, along) = self.builder.extents.split_at(self.across);
        let mut stage =
            Stage { across: across.to_vec(), along: along.to_vec(), nodes: self.builder.nodes, operation, stores };
        stage.remove_dead();
        Lowered { stage, inlined: self.inlined }
    }

    pub(super) fn store(&self, into: ValueId, dims: &[u64], coordinates: Vec<Index>, value: NodeId) -> Store {
        Store {
            memory: Memory::Argument(into.0),
            index: Place::new(coordinates, dims, None).flat(&self.builder),
            value,
        }
    }

    /// The stage that writes all of an array that is light or already in memory.
    pub fn map(mut self, array: ArrayId, into: ValueId) -> Lowered {
        let dims = &self.graph.shape(array).dims;
        let coordinates = self.across(dims);
        let value = self.element_at(array, coordinates.clone(), None);
        let store = self.store(into, dims, coordinates, value);
        self.finish(Operation::Map, vec![store])
    }

    /// The stage of a heavy item, with a value for each of its outputs.
    pub fn heavy(self, item: &Item, into: &[ValueId]) -> Lowered {
        match (&item.kind, item.op) {
            (Kind::Attention(attention), _) => {
                self.attention(item, attention, into[0]).expect("it was tried when it was found")
            }
            (_, Op::Dot(dot)) => self.dot(item, dot, into[0]),
            (_, Op::Convolution(convolution)) => {
                self.convolution(item, convolution, &vec![Phase::WHOLE; convolution.window.len()], into[0])
            }
            (_, Op::Reduce { dims, combiner }) => self.reduce(item, dims, *combiner, into),
            (_, Op::ReduceWindow { window, combiner }) => self.reduce_window(item, window, *combiner, into),
            (_, Op::Sort { dim, comparator, .. }) => self.sort(item, *dim, *comparator, into),
            (_, Op::TopK { k, largest }) => self.top_k(item, *k, *largest, into),
            (_, Op::Scatter { indexing, combiner, .. }) => self.scatter(item, indexing, *combiner, into),
            (_, op) => unreachable!("{} is not heavy", op.opcode()),
        }
    }

    pub(super) fn element_at(&mut self, array: ArrayId, coordinates: Vec<Index>, guard: Option<NodeId>) -> NodeId {
        self.element(array, &Place::new(coordinates, &self.graph.shape(array).dims, guard))
    }

    pub(super) fn scalar(&mut self, array: ArrayId) -> NodeId {
        self.element(array, &Place::default())
    }

    /// Its depth of recursion is bounded, since fusion puts any longer expression in memory.
    pub(super) fn element(&mut self, array: ArrayId, place: &Place) -> NodeId {
        let shape = self.graph.shape(array);
        if shape.bytes() == 0 || place.guard.is_some_and(|guard| self.builder.bits(guard) == Some(0)) {
            return self.builder.constant(Type::of(shape.element), 0);
        }
        if let Some(value) = self.stored[array.index()] {
            return self.load(value, shape, place);
        }
        let key = (array, if shape.elements() == 1 { Place::default() } else { place.clone() });
        if let Some(&node) = self.known.get(&key) {
            return node;
        }
        let node = self.compute(self.graph.maker(array), shape, &key.1);
        self.inlined.push(array);
        self.known.insert(key, node);
        node
    }

    fn load(&mut self, value: ValueId, shape: &ArrayShape, place: &Place) -> NodeId {
        let (ty, index) = (Type::of(shape.element), place.flat(&self.builder));
        let in_bounds = self.builder.range(&index).is_below(i64::try_from(shape.elements()).unwrap_or(i64::MAX));
        if let Source::Constant(Some(literal)) = &self.values[value.index()].source
            && in_bounds
            && index.terms.is_empty()
        {
            let size = shape.element.bytes() as usize;
            let bytes = &literal.bytes()[index.offset as usize * size..][..size];
            return self.builder.constant(ty, constant::widened(shape.element, bytes));
        }
        self.builder.load(ty, Memory::Argument(value.0), index, place.guard.filter(|_| !in_bounds))
    }

    fn compute(&mut self, item: &Item, shape: &ArrayShape, place: &Place) -> NodeId {
        if matches!(item.kind, Kind::Logit) {
            self.logits.push(place.clone());
            let logit = self.builder.push(Type::F32, Node::Logit);
            return self.builder.narrowed(logit, shape.element);
        }
        let keeps_places = item.op.is_elementwise()
            || (*item.op == Op::BitcastConvert && self.graph.shape(item.operands[0]).dims == shape.dims);
        if !keeps_places {
            return self.moved(item, shape, place);
        }
        let mut operands = Vec::with_capacity(item.operands.len());
        for &operand in &item.operands {
            operands.push(if self.graph.shape(operand).rank() == 0 {
                self.scalar(operand)
            } else {
                self.element(operand, place)
            });
        }
        let from = item.operands.last().map_or(shape.element, |&last| self.graph.shape(last).element);
        self.builder.elementwise(item.op, &operands, from, shape.element)
    }
}
