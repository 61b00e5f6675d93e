//! The kernel language: what fusion produces, and all that a back end has to spell.
//!
//! A [`Kernel`] is one launch. It holds independent [`Part`]s, a part is a sequence of [`Stage`]s, and a stage is
//! one [`Operation`] with scalar expressions before and after it. Memory is flat: shapes have become [`Index`]
//! arithmetic by now.

mod index;
mod renumber;
mod scalar;

use gantry_hlo::ElementType;
use serde::{Deserialize, Serialize};

pub use index::{Axes, Index, Term};
pub(crate) use renumber::without_dead;
pub use scalar::{Binary, Function, Node, NodeId, Scalar, Type, Unary};

/// It names no buffer and no instruction, so equal kernels compile once.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    pub arguments: Vec<Argument>,
    /// None reads an element that another writes, so they may run in any order or together.
    pub parts: Vec<Part>,
}

/// A flat array in device memory. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Argument {
    pub element: ElementType,
    pub elements: u64,
    pub access: Access,
}

gantry_hlo::named_enum! {
    Access {
        Read = "read",
        /// Never loaded. It may lie exactly over a `Read` argument of the same size, if each element of that is
        /// last loaded at the very point that stores to it.
        Write = "write",
        /// Holds values already, and keeps those that the kernel does not store to. It may be loaded too.
        Update = "update",
    }
}

/// Stages that run in order, separately for each row.
///
/// A part of one stage has no `rows` and no `locals`. In a part of several, each is a map or a reduction.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    /// The extents of the axes that all stages share.
    pub rows: Vec<u64>,
    pub locals: Vec<Local>,
    pub stages: Vec<Stage>,
    /// The `Write` argument of `u32` that is this part's working space, if its launch asked for one.
    pub scratch: Option<u32>,
}

/// An array that lives for one row. One stage stores all of it, and later stages load it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Local {
    pub ty: Type,
    pub elements: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    Argument(u32),
    /// Its indices never depend on a row axis.
    Local(u32),
}

/// A loop nest. Its axes are numbered through the part's `rows`, then `across`, then `along`.
///
/// No extent is 0. At each point of the rows and `across`, every load happens before any store, and the stores happen
/// exactly once. Axes are listed major to minor: the last of `across` is the one with the smallest stride in the
/// first store, and the last of `along` the one with the smallest stride in the loads.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stage {
    /// The extents of the axes whose points are independent.
    pub across: Vec<u64>,
    /// The extents of the axes that the operation runs along.
    pub along: Vec<u64>,
    /// A node comes after those that it uses, and none is dead or repeated.
    pub nodes: Vec<Scalar>,
    pub operation: Operation,
    pub stores: Vec<Store>,
}

/// Writes a value, narrowing it to the memory's element type (floats round to nearest even, integers truncate).
///
/// No two points store to one element. Its nodes depend on `along` axes only in a scan or sort.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Store {
    pub memory: Memory,
    pub index: Index,
    pub value: NodeId,
}

/// What a stage does along its `along` axes. The nodes after it see the outcome as [`Node::Result`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// Nothing: `along` is empty.
    Map,
    /// Folds in any order and grouping. Results are numbered through the folds.
    Reduce(Vec<Fold>),
    /// Sums `lhs * rhs`, both `F32` or both `F64`: a dot or a convolution. Axes of `across` that only `lhs` depends on
    /// are the product's rows, those that only `rhs` depends on its columns, and the others its batch.
    Contract { lhs: NodeId, rhs: NodeId },
    /// Sums `softmax(score) * value` over the keys, all in `F32`, without storing the scores.
    ///
    /// `along` is the key axis, then the depth axis. [`Node::Logit`] is the sum of `query * key` over depth, and `score`
    /// is an expression of it. The last axis of `across` is the feature axis: `query`, `key` and `score` do not depend
    /// on it. `query` does not depend on the key axis, and neither `score` nor `value` on depth.
    Attention { query: NodeId, key: NodeId, score: NodeId, value: NodeId },
    /// An inclusive fold along the one `along` axis: at each point, of the inputs up to that point, in order.
    Scan(Fold),
    /// A stable sort along the one `along` axis. Only the first `keep` points of it are stored.
    ///
    /// The comparator's parameters are each input of the left element and then of the right, alternating as in HLO.
    Sort { inputs: Vec<NodeId>, comparator: Function, keep: u64 },
    /// Where `guard` holds, replaces element `index` of the `Update` arguments `targets` by `combiner(old.., updates..)`.
    ///
    /// Points that differ in `across` never meet in one element; those that differ only in `along` may, and may be
    /// applied in any order if the combiner is [`Function::as_binary`], else in row-major order. There are no stores.
    Scatter { targets: Vec<u32>, index: Index, guard: Option<NodeId>, updates: Vec<NodeId>, combiner: Function },
}

/// A reduction of one or several values together, as in argmax.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fold {
    pub inputs: Vec<NodeId>,
    /// The combiner's identity, to be used any number of times. It depends on no axis.
    pub identity: Vec<NodeId>,
    /// From the accumulators and then the inputs, to the accumulators.
    pub combiner: Function,
}

impl Operation {
    /// The nodes that the operation itself uses.
    pub fn operands(&self) -> Vec<NodeId> {
        let of_fold = |fold: &Fold| [fold.inputs.as_slice(), fold.identity.as_slice()].concat();
        match self {
            Self::Map => Vec::new(),
            Self::Reduce(folds) => folds.iter().flat_map(of_fold).collect(),
            Self::Contract { lhs, rhs } => vec![*lhs, *rhs],
            Self::Attention { query, key, score, value } => vec![*query, *key, *score, *value],
            Self::Scan(fold) => of_fold(fold),
            Self::Sort { inputs, .. } => inputs.clone(),
            Self::Scatter { index, guard, updates, .. } => {
                index.nodes().chain(*guard).chain(updates.iter().copied()).collect()
            }
        }
    }
}

impl Stage {
    /// The extent of every axis, by number.
    pub fn extents(&self, rows: &[u64]) -> Vec<u64> {
        [rows, &self.across, &self.along].concat()
    }

    /// The axes that each node's value depends on, in a part with `rows` row axes.
    pub fn dependence(&self, rows: usize) -> Vec<Axes> {
        let parallel = rows + self.across.len();
        let mut axes: Vec<Axes> = Vec::with_capacity(self.nodes.len());
        for scalar in &self.nodes {
            let mut own = match (&scalar.node, &self.operation) {
                (Node::Result(_), Operation::Scan(_) | Operation::Sort { .. }) => Axes::below(parallel + 1),
                (Node::Result(_), _) => Axes::below(parallel),
                (Node::Logit, _) => Axes::below(parallel.saturating_sub(1)).with(parallel),
                (node, _) => node.index().map_or(Axes::NONE, Index::axes),
            };
            scalar.node.for_each_operand(|operand| own = own | axes[operand.index()]);
            axes.push(own);
        }
        axes
    }

    /// The nodes that `roots` need, themselves included, in order of evaluation.
    pub fn cone(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let mut needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        for (position, scalar) in self.nodes.iter().enumerate().rev() {
            if needed[position] {
                scalar.node.for_each_operand(|operand| needed[operand.index()] = true);
            }
        }
        (0..needed.len()).filter(|&position| needed[position]).map(NodeId::new).collect()
    }

    /// The nodes that the stores use.
    pub fn stored(&self) -> impl Iterator<Item = NodeId> {
        self.stores.iter().flat_map(|store| store.index.nodes().chain([store.value]))
    }
}
