//! Scatters, always in row-major order so that sums round alike on every run.

use gantry_hlo::ElementType;
use gantry_plan::kernel::{Axes, Binary, Function, Index, Memory, Node, NodeId};

use super::blocks::{Blocks, matrix, narrowed};
use super::{Code, Piece, axes};
use crate::tile::{Bound, Frame, Graph, Needs, Nest, Scattered, Scope, Sink, Space};

const BLOCK_POINTS: usize = 4096;

pub struct Scatter<'a> {
    pub targets: &'a [u32],
    pub index: &'a Index,
    pub guard: Option<NodeId>,
    pub updates: &'a [NodeId],
    pub combiner: &'a Function,
}

type Apply = fn(&mut Frame<'_>, &Scattered<'_>);

/// Computes a block of indices and updates with vectors, and applies them one by one, or a row at a time.
struct Listed {
    points: Blocks,
    /// The axis along which the targets are adjacent, if there is one.
    row: Blocks,
    locate: Nest,
    indices: Space,
    compute: Nest,
    updates: Space,
    target: u32,
    apply: Apply,
}

impl Scatter<'_> {
    pub(super) fn compile(&self, scope: Scope<'_>, extents: &[u64], needs: &mut Needs) -> Box<dyn Code> {
        if let Some(listed) = self.listed(scope, extents, needs) {
            return Box::new(listed);
        }
        let (mut graph, [across, along]) = (Graph::new(scope), axes(scope.stage, 0));
        let updates: Vec<_> = self.updates.iter().map(|&update| graph.node(update)).collect();
        let element = |&target: &u32| graph.element(target, self.index, self.guard, across | along);
        let (old, places): (Vec<_>, Vec<_>) = self.targets.iter().map(element).unzip();
        let new = graph.call(self.combiner, &[old, updates].concat());
        let sink = |((&target, access), new)| Sink { value: graph.narrowed(Memory::Argument(target), new), access };
        let sinks = self.targets.iter().zip(places).zip(new).map(sink).collect();
        Box::new(graph.in_order(sinks, [across, along], extents, needs))
    }

    fn listed(&self, scope: Scope<'_>, extents: &[u64], needs: &mut Needs) -> Option<Listed> {
        let (&[target], &[update], [across, along]) = (self.targets, self.updates, axes(scope.stage, 0)) else {
            return None;
        };
        let (argument, dependence) = (scope.arguments[target as usize], scope.stage.dependence(0));
        let apply = scalar_loop(self.combiner, argument.element).filter(|_| argument.elements < 1 << 30)?;
        let irregular =
            self.index.nodes().chain(self.guard).fold(Axes::NONE, |axes, node| axes | dependence[node.index()]);
        let adjacent = across.without(irregular).iter().find(|&axis| self.index.stride(axis) == 1);
        let row = Blocks::new(adjacent.map_or(Axes::NONE, |axis| Axes::NONE.with(axis)), extents, BLOCK_POINTS / 4, 16);
        let points = Blocks::new((across | along).without(row.axes), extents, BLOCK_POINTS / row.points(), 16);
        let (block, size) = (narrowed(extents, &[&points, &row]), argument.element.bytes() as usize);

        let indices = needs.space(4, points.points(), points.strides(1));
        let mut graph = Graph::new(scope);
        adjacent.iter().for_each(|&axis| graph.bind(axis, Bound::At(0)));
        let sink = Sink::to(&indices, graph.guarded_index(self.index, self.guard));
        let locate = graph.map(vec![sink], points.axes, &block, needs);
        let updates = needs.space(size, points.points() * row.points(), matrix(&points, row.points(), &row));
        let mut graph = Graph::new(scope);
        let sink = Sink::to(&updates, graph.node(update));
        let compute = graph.map(vec![sink], across | along, &block, needs);
        Some(Listed { points, row, locate, indices, compute, updates, target, apply })
    }
}

impl Code for Listed {
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>) {
        let Self { indices, updates, target, .. } = self;
        self.points.for_each(piece, frame, |frame, _| {
            self.locate.run(frame);
            self.row.for_each(piece, frame, |frame, _| {
                self.compute.run(frame);
                let shift = self.row.sizes().map(|(axis, _)| frame.region[axis].start).sum();
                let (count, width, pitch) =
                    (frame.points(self.points.axes), frame.points(self.row.axes), self.row.points());
                (self.apply)(frame, &Scattered { argument: *target, indices, updates, count, width, pitch, shift });
            });
        });
    }
}

fn scalar_loop(combiner: &Function, element: ElementType) -> Option<Apply> {
    macro_rules! apply {
        ($T:ty, $combine:expr) => {
            |frame, rows| frame.scatter::<$T>(rows, $combine)
        };
    }
    use Binary::{Add, Maximum, Minimum};
    use ElementType::{F32, F64, S32, S64, U32, U64};
    let replaces = combiner.results.iter().all(|&result| combiner.nodes[result].node == Node::Parameter(1));
    Some(match (combiner.as_binary(), element) {
        (_, F32 | S32 | U32) if replaces => apply!(u32, |_, new| new),
        (_, F64 | S64 | U64) if replaces => apply!(u64, |_, new| new),
        (Some(Add), F32) => apply!(f32, |a, b| a + b),
        (Some(Add), F64) => apply!(f64, |a, b| a + b),
        (Some(Add), S32 | U32) => apply!(u32, u32::wrapping_add),
        (Some(Add), S64 | U64) => apply!(u64, u64::wrapping_add),
        (Some(Maximum), F32) => apply!(f32, |a, b| extreme!(f32, a > b, &)),
        (Some(Minimum), F32) => apply!(f32, |a, b| extreme!(f32, a < b, |)),
        (Some(Maximum), S32) => apply!(i32, i32::max),
        (Some(Minimum), S32) => apply!(i32, i32::min),
        _ => return None,
    })
}
