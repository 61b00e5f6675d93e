//! Copies a stage's nodes into a builder, with each axis replaced by an index of new axes.

use crate::kernel::{Index, Memory, Node, NodeId, Operation, Stage, Store, Term};
use crate::lower::Builder;

#[derive(Default)]
pub struct Rebuild<'a> {
    /// What each of the old axes becomes.
    pub axes: &'a [Index],
    /// Added to the number of each [`Node::Result`].
    pub first_result: u32,
    /// What each [`Node::Result`] becomes instead, if any are given.
    pub results: &'a [NodeId],
    /// Stores made at the same point. A load of one of these elements takes the stored value.
    pub forwarded: &'a [Store],
    /// Added to every load that depends on the axis, where the new axes reach past its old extent.
    pub guard: Option<(usize, NodeId)>,
}

impl Rebuild<'_> {
    /// Returns the stage's operation and stores, in the builder's nodes.
    pub fn copy(&self, stage: &Stage, builder: &mut Builder) -> (Operation, Vec<Store>) {
        let mut ids: Vec<NodeId> = Vec::with_capacity(stage.nodes.len());
        let dependence = if self.guard.is_some() { stage.dependence(0) } else { Vec::new() };
        for (position, scalar) in stage.nodes.iter().enumerate() {
            let (new, index) = (
                |old: NodeId| ids[old.index()],
                scalar.node.index().map(|index| self.index(index, &ids, builder)).unwrap_or_default(),
            );
            let id = match scalar.node {
                Node::Index(_) => builder.value_of(&index),
                Node::Quotient(_, divisor) | Node::Modulo(_, divisor) => {
                    let (quotient, remainder) = builder.divide(&index, divisor);
                    builder.value_of(if matches!(scalar.node, Node::Quotient(..)) { &quotient } else { &remainder })
                }
                Node::InRange(_, limit) => builder.in_range(&index, limit).unwrap_or_else(|| builder.boolean(true)),
                Node::Load { memory, guard, .. } => {
                    let extra =
                        self.guard.filter(|&(axis, _)| dependence[position].contains(axis)).map(|(_, guard)| guard);
                    let guard = builder.both(guard.map(new), extra);
                    match self.stored_at(memory, &index) {
                        Some(value) => {
                            let zero = builder.constant(scalar.ty, 0);
                            builder.guarded(guard, value, zero)
                        }
                        None => builder.load(scalar.ty, memory, index, guard),
                    }
                }
                Node::Unary(op, a) => builder.cast(op, scalar.ty, new(a)),
                Node::Binary(op, a, b) => builder.binary(op, new(a), new(b)),
                Node::Compare(direction, a, b) => builder.compare(direction, new(a), new(b)),
                Node::Select(a, b, c) => builder.select(new(a), new(b), new(c)),
                Node::Result(number) if !self.results.is_empty() => self.results[number as usize],
                Node::Result(number) => builder.push(scalar.ty, Node::Result(self.first_result + number)),
                Node::Constant(_) | Node::Logit | Node::Parameter(_) => builder.push(scalar.ty, scalar.node.clone()),
            };
            ids.push(id);
        }
        let mut operation = stage.operation.clone();
        operation.operands_mut().into_iter().for_each(|node| *node = ids[node.index()]);
        if let Operation::Scatter { index, .. } = &mut operation {
            *index = self.index(index, &ids, builder);
        }
        let store = |store: &Store| Store {
            memory: store.memory,
            index: self.index(&store.index, &ids, builder),
            value: ids[store.value.index()],
        };
        (operation, stage.stores.iter().map(store).collect())
    }

    fn stored_at(&self, memory: Memory, index: &Index) -> Option<NodeId> {
        self.forwarded.iter().find(|store| store.memory == memory && store.index == *index).map(|store| store.value)
    }

    fn index(&self, old: &Index, ids: &[NodeId], builder: &Builder) -> Index {
        let new = old.terms.iter().fold(Index::constant(old.offset), |sum, &(term, stride)| match term {
            Term::Axis(axis) => sum.plus(&self.axes[axis as usize], stride),
            Term::Node(node) => sum.plus(&builder.index_of(ids[node.index()]), stride),
        });
        builder.recombined(new)
    }
}

pub fn stage_of(
    builder: Builder,
    across: Vec<u64>,
    along: Vec<u64>,
    operation: Operation,
    stores: Vec<Store>,
) -> Stage {
    let mut stage = Stage { across, along, nodes: builder.nodes, operation, stores };
    stage.remove_dead();
    stage
}

/// The same stage over new axes.
pub fn substituted(stage: &Stage, axes: &[Index], rows: &[u64], across: Vec<u64>, along: Vec<u64>) -> Stage {
    let mut builder = Builder::new([rows, &across, &along].concat());
    let (operation, stores) = Rebuild { axes, ..Rebuild::default() }.copy(stage, &mut builder);
    stage_of(builder, across, along, operation, stores)
}

/// The axes below `count`, as themselves.
pub fn same_axes(count: usize) -> Vec<Index> {
    (0..count).map(Index::axis).collect()
}
