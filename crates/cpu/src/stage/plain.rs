//! Maps and reductions, alone or as the stages of one part.

use gantry_plan::kernel::{Axes, Binary, Fold, Kernel, Memory, Node, Operation, Part, Scalar, Stage};

use super::blocks::{Blocks, narrowed};
use super::{Code, Piece, axes, points};
use crate::VectorSet;
use crate::simd::fold::{self, Kind};
use crate::tile::{Frame, Graph, Local, Method, Needs, Nest, Reduction, Scope};

/// The points of a block of rows that stay in the first-level cache from one stage to the next.
const BLOCK_POINTS: usize = 2048;
/// The fewest rows of a block where they are what lies adjacent in memory.
const ADJACENT_ROWS: usize = 64;

impl Code for Nest {
    fn run(&self, _: &Piece, frame: &mut Frame<'_>) {
        Nest::run(self, frame);
    }
}

/// A map, a reduction, or a contraction that is run as one, in a part of `rows` row axes.
pub fn nest(scope: Scope<'_>, rows: usize, extents: &[u64], needs: &mut Needs) -> Nest {
    let (mut graph, [across, along]) = (Graph::new(scope), axes(scope.stage, rows));
    let reductions: Vec<_> = match scope.stage.operation {
        Operation::Reduce(ref folds) => folds.iter().map(|fold| reduction(&mut graph, scope, fold, across)).collect(),
        Operation::Contract { lhs, rhs } => {
            let ty = scope.stage.nodes[lhs].ty;
            graph.results = vec![graph.given(0, ty, across)];
            vec![Reduction {
                inputs: vec![graph.node(lhs), graph.node(rhs)],
                identity: vec![graph.constant(ty.bytes() as usize, 0)],
                results: graph.results.clone(),
                method: common(scope, Kind::Dot(ty)).expect("a contraction is of floats"),
            }]
        }
        _ => Vec::new(),
    };
    let sinks = graph.stores();
    graph.reduce(sinks, reductions, [across, along], extents, needs)
}

fn reduction<'a>(graph: &mut Graph<'_>, scope: Scope<'_>, fold: &'a Fold, across: Axes) -> Reduction<'a> {
    let (nodes, first) = (&scope.stage.nodes, graph.results.len());
    let results: Vec<_> =
        (first..).zip(&fold.inputs).map(|(at, &input)| graph.given(at, nodes[input].ty, across)).collect();
    graph.results.extend(&results);
    let binary = fold.combiner.as_binary().zip(fold.inputs.first().map(|&input| &nodes[input]));
    let dot = match binary {
        Some((Binary::Add, &Scalar { ty, node: Node::Binary(Binary::Multiply, a, b) })) => {
            common(scope, Kind::Dot(ty)).zip(Some(vec![a, b]))
        }
        _ => None,
    };
    let (method, inputs) = dot.unwrap_or_else(|| {
        let method = binary.and_then(|(op, input)| common(scope, Kind::Binary(op, input.ty)));
        (method.unwrap_or(Method::Combiner(&fold.combiner)), fold.inputs.clone())
    });
    Reduction {
        inputs: inputs.iter().map(|&input| graph.node(input)).collect(),
        identity: fold.identity.iter().map(|&identity| graph.node(identity)).collect(),
        results,
        method,
    }
}

fn common(scope: Scope<'_>, kind: Kind) -> Option<Method<'static>> {
    Some(Method::Common(kind, fold::routines(scope.set, kind)?))
}

/// A part of several stages, which takes a few rows at a time through all of them.
pub struct Rows {
    blocks: Blocks,
    /// Each with the extents of its own axes.
    stages: Vec<(Nest, Vec<u64>)>,
}

impl Rows {
    pub fn new(kernel: &Kernel, part: &Part, extents: &[u64], set: VectorSet, needs: &mut Needs) -> Self {
        let rows = Axes::below(extents.len());
        let own = |stage: &Stage| stage.extents(&[]);
        let longest = part.stages.iter().map(own).map(|own| points(Axes::below(own.len()), &own)).max().unwrap_or(1);
        let adjacent = longest < 16 || rows_are_adjacent(part);
        let blocks =
            Blocks::new(rows, extents, (BLOCK_POINTS / longest).max(if adjacent { ADJACENT_ROWS } else { 1 }), 16);
        let local = |local: &gantry_plan::kernel::Local| {
            let (elements, count) = (local.elements as usize, blocks.points());
            let (strides, stride) = if adjacent { (blocks.strides(1), count) } else { (blocks.strides(elements), 1) };
            let space = needs.space(local.ty.bytes() as usize, elements.saturating_mul(count), strides);
            Local { space, stride: stride as i64 }
        };
        let locals: Vec<_> = part.locals.iter().map(local).collect();
        let block = narrowed(extents, &[&blocks]);
        let stage = |stage| {
            let scope = Scope { set, arguments: &kernel.arguments, locals: &locals, stage };
            (nest(scope, block.len(), &stage.extents(&block), needs), own(stage))
        };
        Self { stages: part.stages.iter().map(stage).collect(), blocks }
    }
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
