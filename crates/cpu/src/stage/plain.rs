//! Maps and reductions.

use gantry_plan::kernel::{Axes, Binary, Fold, Node, NodeId, Operation, Scalar};

use super::{Code, Piece, axes, points};
use crate::simd::fold::{self, Kind};
use crate::tile::{Bound, Frame, Graph, Id, Method, Needs, Nest, Reduction, Scope};

/// The most points of a reduction, and the most nodes for all of them, that are worth spelling out.
const MOST_TAPS: usize = 16;
const MOST_UNROLLED_NODES: usize = 256;

impl Code for Nest {
    fn run(&self, _: &Piece, frame: &mut Frame<'_>) {
        Nest::run(self, frame);
    }
}

/// A map, a reduction, or a contraction that is run as one, in a part of `rows` row axes.
///
/// Short minor axes of a reduction are spelled out if that is quicker, which leaves both sides of the tile to others.
pub fn nest(scope: Scope<'_>, rows: usize, extents: &[u64], needs: &mut Needs) -> Nest {
    let ([across, along], looped) = (axes(scope.stage, rows), unrolled(scope, rows, Axes::NONE, extents, needs));
    let most = MOST_TAPS.min(MOST_UNROLLED_NODES / scope.stage.cone(scope.stage.operation.operands()).len().max(1));
    let mut from_each = along.iter().map(|axis| along.without(Axes::below(axis)));
    let taps = from_each.find(|&taps| points(taps, extents) <= most).filter(|_| points(across, extents) >= 8);
    let spelled = taps.map(|taps| unrolled(scope, rows, taps, extents, needs));
    spelled.filter(|spelled| spelled.cycles < looped.cycles).unwrap_or(looped)
}

fn unrolled(scope: Scope<'_>, rows: usize, taps: Axes, extents: &[u64], needs: &mut Needs) -> Nest {
    let (mut graph, [across, along]) = (Graph::new(scope), axes(scope.stage, rows));
    let (nodes, along) = (&scope.stage.nodes, along.without(taps));
    let folds: Vec<(Method<'_>, Vec<NodeId>, Vec<Id>)> = match scope.stage.operation {
        Operation::Reduce(ref folds) => {
            let identity =
                |fold: &Fold, graph: &mut Graph<'_>| fold.identity.iter().map(|&it| graph.node(it)).collect();
            let folds = folds.iter().map(|fold| (method(scope, fold), identity(fold, &mut graph)));
            folds.map(|((method, inputs), identity)| (method, inputs, identity)).collect()
        }
        Operation::Contract { lhs, rhs } => {
            let method = common(scope, Kind::Dot(nodes[lhs].ty)).expect("a contraction is of floats");
            vec![(method, vec![lhs, rhs], vec![graph.constant(nodes[lhs].ty.bytes() as usize, 0)])]
        }
        _ => Vec::new(),
    };
    let mut reductions = Vec::new();
    for (mut method, inputs, identity) in folds {
        let (types, mut sums) = (inputs.iter().map(|&input| nodes[input].ty), identity.clone());
        if taps.is_empty() {
            sums = inputs.iter().map(|&input| graph.node(input)).collect();
        } else {
            for tap in 0..points(taps, extents) {
                for axis in taps.iter() {
                    let later = points(taps.without(Axes::below(axis + 1)), extents);
                    graph.bind(axis, Bound::At((tap / later) as i64 % extents[axis] as i64));
                }
                let inputs: Vec<Id> = inputs.iter().map(|&input| graph.node(input)).collect();
                sums = graph.step(method, &sums, &inputs);
            }
            if along.is_empty() {
                graph.results.extend(sums);
                continue;
            }
            if let Method::Common(Kind::Dot(ty), _) = method {
                method = common(scope, Kind::Binary(Binary::Add, ty)).expect("floats have a sum");
            }
        }
        let places = (graph.results.len()..).zip(types.take(identity.len()));
        let results: Vec<Id> = places.map(|(position, ty)| graph.given(position, ty, across)).collect();
        graph.results.extend(&results);
        reductions.push(Reduction { inputs: sums, identity, results, method });
    }
    let sinks = graph.stores();
    graph.reduce(sinks, reductions, [across, along], extents, needs)
}

/// With the nodes that it takes in.
fn method<'a>(scope: Scope<'_>, fold: &'a Fold) -> (Method<'a>, Vec<NodeId>) {
    let binary = fold.combiner.as_binary().zip(fold.inputs.first().map(|&input| &scope.stage.nodes[input]));
    let dot = match binary {
        Some((Binary::Add, &Scalar { ty, node: Node::Binary(Binary::Multiply, a, b) })) => {
            common(scope, Kind::Dot(ty)).zip(Some(vec![a, b]))
        }
        _ => None,
    };
    dot.unwrap_or_else(|| {
        let method = binary.and_then(|(op, input)| common(scope, Kind::Binary(op, input.ty)));
        (method.unwrap_or(Method::Combiner(&fold.combiner)), fold.inputs.clone())
    })
}

fn common(scope: Scope<'_>, kind: Kind) -> Option<Method<'static>> {
    Some(Method::Common(kind, fold::routines(scope.set, kind)?))
}
