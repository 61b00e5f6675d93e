//! Changes the numbers by which a stage refers to its nodes, axes and memory.

use super::{Fold, Index, Memory, Node, NodeId, Operation, Scalar, Stage, Term};

/// The nodes that `roots` need, and the new id of each of those.
pub fn without_dead(mut nodes: Vec<Scalar>, roots: impl IntoIterator<Item = NodeId>) -> (Vec<Scalar>, Vec<NodeId>) {
    let mut needed = vec![false; nodes.len()];
    roots.into_iter().for_each(|root| needed[root.index()] = true);
    for (position, scalar) in nodes.iter().enumerate().rev() {
        if needed[position] {
            scalar.node.for_each_operand(|operand| needed[operand.index()] = true);
        }
    }
    let (mut kept, mut ids) = (0, Vec::with_capacity(nodes.len()));
    nodes.retain_mut(|scalar| {
        let is_needed = needed[ids.len()];
        ids.push(NodeId::new(kept));
        if is_needed {
            scalar.node.renumber(&ids);
            kept += 1;
        }
        is_needed
    });
    (nodes, ids)
}

impl Index {
    /// `ids` must keep the nodes' order.
    fn renumber(&mut self, ids: &[NodeId]) {
        for (term, _) in &mut self.terms {
            if let Term::Node(node) = term {
                *node = ids[node.index()];
            }
        }
    }
}

impl Node {
    pub(crate) fn index_mut(&mut self) -> Option<&mut Index> {
        match self {
            Self::Index(index)
            | Self::Quotient(index, _)
            | Self::Modulo(index, _)
            | Self::InRange(index, _)
            | Self::Load { index, .. } => Some(index),
            _ => None,
        }
    }

    fn renumber(&mut self, ids: &[NodeId]) {
        if let Some(index) = self.index_mut() {
            index.renumber(ids);
        }
        let visit = |node: &mut NodeId| *node = ids[node.index()];
        match self {
            Self::Load { guard: Some(a), .. } | Self::Unary(_, a) => visit(a),
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => [a, b].into_iter().for_each(visit),
            Self::Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            _ => {}
        }
    }
}

impl Operation {
    /// The nodes that the operation uses, but for those in a scatter's index.
    pub(crate) fn operands_mut(&mut self) -> Vec<&mut NodeId> {
        fn of_fold(fold: &mut Fold) -> impl Iterator<Item = &mut NodeId> {
            fold.inputs.iter_mut().chain(&mut fold.identity)
        }
        match self {
            Self::Map => Vec::new(),
            Self::Reduce(folds) => folds.iter_mut().flat_map(of_fold).collect(),
            Self::Contract { lhs, rhs } => vec![lhs, rhs],
            Self::Attention { query, key, score, value } => vec![query, key, score, value],
            Self::Scan(fold) => of_fold(fold).collect(),
            Self::Sort { inputs, .. } => inputs.iter_mut().collect(),
            Self::Scatter { guard, updates, .. } => guard.iter_mut().chain(updates).collect(),
        }
    }
}

impl Stage {
    pub(crate) fn remove_dead(&mut self) {
        let roots: Vec<NodeId> = self.operation.operands().into_iter().chain(self.stored()).collect();
        let (nodes, ids) = without_dead(std::mem::take(&mut self.nodes), roots);
        self.nodes = nodes;
        let values = self.stores.iter_mut().map(|store| &mut store.value);
        self.operation.operands_mut().into_iter().chain(values).for_each(|node| *node = ids[node.index()]);
        self.stores.iter_mut().for_each(|store| store.index.renumber(&ids));
        if let Operation::Scatter { index, .. } = &mut self.operation {
            index.renumber(&ids);
        }
    }

    /// The indices that it writes at.
    pub(crate) fn written_indices(&self) -> impl Iterator<Item = &Index> {
        let scattered = match &self.operation {
            Operation::Scatter { index, .. } => Some(index),
            _ => None,
        };
        self.stores.iter().map(|store| &store.index).chain(scattered)
    }

    pub(crate) fn indices(&self) -> impl Iterator<Item = &Index> {
        self.nodes.iter().filter_map(|scalar| scalar.node.index()).chain(self.written_indices())
    }

    /// Each load's node, memory and index.
    pub(crate) fn loads(&self) -> impl Iterator<Item = (NodeId, Memory, &Index)> {
        self.nodes.iter().enumerate().filter_map(|(position, scalar)| match &scalar.node {
            Node::Load { memory, index, .. } => Some((NodeId::new(position), *memory, index)),
            _ => None,
        })
    }

    /// Replaces the number of every argument that it loads, stores or scatters to.
    pub(crate) fn renumber_arguments(&mut self, mut renumber: impl FnMut(u32) -> u32) {
        let loaded = self.nodes.iter_mut().filter_map(|scalar| match &mut scalar.node {
            Node::Load { memory, .. } => Some(memory),
            _ => None,
        });
        for memory in loaded.chain(self.stores.iter_mut().map(|store| &mut store.memory)) {
            if let Memory::Argument(number) = memory {
                *number = renumber(*number);
            }
        }
        if let Operation::Scatter { targets, .. } = &mut self.operation {
            targets.iter_mut().for_each(|target| *target = renumber(*target));
        }
    }
}
