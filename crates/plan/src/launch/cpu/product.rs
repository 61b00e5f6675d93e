//! How a contraction is a matrix product, and how its pieces are cut.

use super::{LINE, PANEL, deal, points, size};
use crate::kernel::{Axes, Binary, Index, Node, NodeId, Operation, Scalar, Stage};

/// Where two threads store to one row, their caches take lines from each other. That costs as much as reading so many
/// elements.
const SEAM: f64 = 3000.0;

/// The roles of a contraction's `across` axes.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// The operand that depends on the rows. It is read an element at a time, so any strides suit it.
    pub left: NodeId,
    /// The operand that depends on the columns, which become the lanes of vectors.
    pub right: NodeId,
    pub batch: Axes,
    pub rows: Axes,
    pub columns: Axes,
}

impl Product {
    /// The quicker of the two ways round. `None` unless the stage is a contraction, or only sums products from zero.
    pub(super) fn of(stage: &Stage) -> Option<Self> {
        let [lhs, rhs] = factors(stage)?;
        let (across, dependence) = (Axes::below(stage.across.len()), stage.dependence(0));
        let only = |this: NodeId, other: NodeId| (dependence[this.index()] & across).without(dependence[other.index()]);
        let ways = [(lhs, rhs), (rhs, lhs)].map(|(left, right)| {
            let (rows, columns) = (only(left, right), only(right, left));
            Self { left, right, batch: across.without(rows | columns), rows, columns }
        });
        ways.into_iter().min_by(|a, b| a.cycles(stage).total_cmp(&b.cycles(stage)))
    }

    /// Whether register tiles pay. Otherwise it runs as a reduction, as a matrix-vector product does.
    pub(super) fn is_tiled(&self, stage: &Stage) -> bool {
        let (rows, columns, depth) = (size(stage, self.rows), size(stage, self.columns), points(&stage.along));
        // So few columns would leave most lanes idle, and a long depth can fill them instead.
        let is_thin =
            columns <= 4 && depth >= 4 * PANEL && [self.left, self.right].iter().all(|&it| runs_along(stage, it));
        rows >= 2 && columns >= 2 && rows.saturating_mul(columns) >= 32 && depth >= 2 && !is_thin
    }

    /// Whether the right operand can be packed without transposing it.
    pub fn has_adjacent_columns(&self, stage: &Stage) -> bool {
        let minor = self.columns.iter().last();
        loads(stage, self.right).all(|(index, _)| minor.is_none_or(|minor| matches!(index.stride(minor), 0 | 1)))
    }

    /// Roughly, for one point of the batch: the tiles, readying both operands, and storing the sums.
    fn cycles(&self, stage: &Stage) -> f64 {
        const COPIED: f64 = 0.08;
        const TRANSPOSED: f64 = 0.4;
        let [rows, columns, depth] =
            [size(stage, self.rows), size(stage, self.columns), points(&stage.along)].map(|it| it as f64);
        let right = match self.has_adjacent_columns(stage) {
            true if loads(stage, self.right).any(|(_, is_guarded)| is_guarded) => 3.0 * COPIED,
            true => COPIED,
            false => TRANSPOSED,
        };
        let left = if runs_along(stage, self.left) { COPIED / 2.0 } else { 3.0 * COPIED };
        let sums = if self.columns.contains(stage.across.len().saturating_sub(1)) { COPIED } else { TRANSPOSED };
        let vectors = (columns / LINE as f64).ceil().max(1.15);
        depth * (0.5 * rows * vectors + right * columns + left * rows) + sums * rows * columns
    }

    /// Each cut of the rows makes another thread pack the same columns, so columns go first while they fill whole tiles.
    pub(super) fn deal(&self, stage: &Stage, busy: u64, wanted: u64, counts: &mut [u64]) {
        let (rows, columns) = (size(stage, self.rows), size(stage, self.columns));
        let batch = size(stage, self.batch);
        let roomy = batch.saturating_mul((rows / 512).max(1)).saturating_mul((columns / (4 * PANEL)).max(1));
        let wanted = busy << (wanted.min(roomy) / busy).max(1).ilog2();
        let mut steps = stage.across.clone();
        if let Some(minor) = self.columns.iter().last() {
            steps[minor] = (steps[minor] / LINE).max(1);
        }
        let missing = deal(self.batch, &steps, wanted, counts);
        // What the pieces read between them, a packed element costing more than one that is read in place.
        let traffic = |column_cuts: u64| {
            let narrow = if column_cuts > 1 && columns / column_cuts < PANEL { 4.0 } else { 1.0 };
            let passes = column_cuts.max(columns / (2 * PANEL)) as f64;
            let seams = (column_cuts.min(busy) - 1) as f64 * SEAM / points(&stage.along) as f64;
            narrow * ((passes + seams) * rows as f64 + 4.0 * (missing / column_cuts) as f64 * columns as f64)
        };
        let column_cuts = (1..=missing.min((columns / LINE).max(1)))
            .filter(|&cuts| missing.is_multiple_of(cuts))
            .min_by(|&a, &b| traffic(a).total_cmp(&traffic(b)))
            .unwrap_or(1);
        let unplaced = deal(self.columns, &steps, column_cuts, counts);
        deal(self.rows, &steps, missing / column_cuts * unplaced, counts);
    }
}

fn factors(stage: &Stage) -> Option<[NodeId; 2]> {
    let fold = match &stage.operation {
        &Operation::Contract { lhs, rhs } => return Some([lhs, rhs]),
        Operation::Reduce(folds) => {
            folds.first().filter(|fold| folds.len() == 1 && fold.combiner.as_binary() == Some(Binary::Add))?
        }
        _ => return None,
    };
    let Scalar { ty, node: Node::Binary(Binary::Multiply, lhs, rhs) } = stage.nodes[*fold.inputs.first()?] else {
        return None;
    };
    let is_zero = stage.nodes[*fold.identity.first()?].node.bits() == Some(0);
    (is_zero && (ty.is_float() || ty.bytes() == 4)).then_some([lhs, rhs])
}

/// Whether all that a node loads is adjacent along the depth, or does not depend on it.
fn runs_along(stage: &Stage, node: NodeId) -> bool {
    let along = || stage.across.len()..stage.across.len() + stage.along.len();
    let runs = |index: &Index| {
        along().any(|axis| index.stride(axis).abs() == 1) || along().all(|axis| index.stride(axis) == 0)
    };
    loads(stage, node).all(|(index, _)| runs(index))
}

/// The index of each load that a node needs, and whether it is guarded.
fn loads(stage: &Stage, node: NodeId) -> impl Iterator<Item = (&Index, bool)> {
    stage.cone([node]).into_iter().filter_map(|node| match &stage.nodes[node].node {
        Node::Load { index, guard, .. } => Some((index, guard.is_some())),
        _ => None,
    })
}
