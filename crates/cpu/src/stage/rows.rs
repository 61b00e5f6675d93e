//! A part of several stages, which takes a few rows at a time through all of them.

use gantry_plan::kernel::{self, Axes, Index, Kernel, Memory, Node, Part, Stage};

use super::blocks::{Blocks, narrowed};
use super::{Code, Piece, plain, points};
use crate::VectorSet;
use crate::tile::{Frame, Local, Needs, Nest, Scope};

/// What a block of rows may touch and stay in the first-level cache from one stage to the next.
const BLOCK_BYTES: usize = 32 << 10;
/// The fewest rows of a block where they lie side by side, and make the lanes.
const ADJACENT_ROWS: usize = 64;

pub struct Rows {
    blocks: Blocks,
    /// Each with the extents of its own axes.
    stages: Vec<(Nest, Vec<u64>)>,
}

impl Rows {
    /// Short rows are tried both ways.
    pub fn new(kernel: &Kernel, part: &Part, extents: &[u64], set: VectorSet, needs: &mut Needs) -> Self {
        let (fitting, likely) = (BLOCK_BYTES / row_bytes(part).max(1), rows_are_adjacent(part));
        let mut laid = |adjacent: bool| {
            let most = fitting.max(if adjacent { ADJACENT_ROWS } else { 1 });
            needs.start_piece();
            Self::laid(
                kernel,
                part,
                Blocks::new(Axes::below(extents.len()), extents, most, 16),
                (extents, adjacent),
                set,
                needs,
            )
        };
        let (first, other) =
            (laid(likely), (fitting >= ADJACENT_ROWS / 2 && !extents.is_empty()).then(|| laid(!likely)));
        other.filter(|other| other.cycles() < first.cycles()).unwrap_or(first)
    }

    fn laid(
        kernel: &Kernel,
        part: &Part,
        blocks: Blocks,
        (extents, adjacent): (&[u64], bool),
        set: VectorSet,
        needs: &mut Needs,
    ) -> Self {
        let local = |local: &kernel::Local| {
            let (elements, count) = (local.elements as usize, blocks.points());
            let (strides, stride) = if adjacent { (blocks.strides(1), count) } else { (blocks.strides(elements), 1) };
            let space = needs.space(local.ty.bytes() as usize, elements.saturating_mul(count), strides);
            Local { space, stride: stride as i64 }
        };
        let locals: Vec<_> = part.locals.iter().map(local).collect();
        let block = narrowed(extents, &[&blocks]);
        let stage = |stage: &Stage| {
            let scope = Scope { set, arguments: &kernel.arguments, locals: &locals, stage };
            (plain::nest(scope, block.len(), &stage.extents(&block), needs), stage.extents(&[]))
        };
        Self { stages: part.stages.iter().map(stage).collect(), blocks }
    }

    fn cycles(&self) -> f64 {
        self.blocks.count as f64 * self.stages.iter().map(|(nest, _)| nest.cycles).sum::<f64>()
    }
}

/// Of the locals, and of the arguments that each row has its own part of.
fn row_bytes(part: &Part) -> usize {
    let (rows, mut touched) = (Axes::below(part.rows.len()), Vec::<(Memory, usize)>::new());
    for stage in &part.stages {
        let (extents, dependence) = (stage.extents(&part.rows), stage.dependence(part.rows.len()));
        let loads = stage.nodes.iter().filter_map(|scalar| match &scalar.node {
            Node::Load { memory, index, .. } => Some((*memory, index)),
            _ => None,
        });
        let axes = |index: &Index| index.nodes().fold(index.axes(), |axes, node| axes | dependence[node.index()]);
        for (memory, index) in loads.chain(stage.stores.iter().map(|store| (store.memory, &store.index))) {
            let is_own = matches!(memory, Memory::Local(_)) || axes(index) & rows != Axes::NONE;
            if is_own && touched.iter().all(|&(other, _)| other != memory) {
                touched.push((memory, points(axes(index).without(rows), &extents)));
            }
        }
    }
    touched.iter().fold(0, |bytes: usize, &(_, elements)| bytes.saturating_add(elements.saturating_mul(4)))
}

/// Whether most of what the part streams through has a row axis as its minor one, as in a softmax down columns.
fn rows_are_adjacent(part: &Part) -> bool {
    let rows = Axes::below(part.rows.len());
    let vote = |node: &Node| match node {
        Node::Load { memory: Memory::Argument(_), index, .. } if !index.axes().without(rows).is_empty() => {
            let adjacent = index.axes().iter().find(|&axis| index.stride(axis) == 1);
            adjacent.map_or(0, |axis| if rows.contains(axis) { 1 } else { -1 })
        }
        _ => 0,
    };
    part.stages.iter().flat_map(|stage| &stage.nodes).map(|scalar| vote(&scalar.node)).sum::<i64>() > 0
}

impl Code for Rows {
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>) {
        self.blocks.for_each(piece, frame, |frame, _| {
            for (nest, extents) in &self.stages {
                frame.region[piece.len()..]
                    .iter_mut()
                    .zip(extents)
                    .for_each(|(range, &extent)| *range = 0..extent as i64);
                nest.run(frame);
            }
        });
    }
}
