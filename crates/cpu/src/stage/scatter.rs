//! Scatters, always in row-major order so that sums round alike on every run.

use gantry_hlo::ElementType;
use gantry_plan::kernel::{Binary, Function, Index, Memory, Node, NodeId};

use super::blocks::{Blocks, narrowed};
use super::{Code, Piece, axes, points};
use crate::tile::{Frame, Graph, Needs, Nest, Scope, Sink, Space};

const BLOCK_POINTS: usize = 2048;
/// With this many independent points, vectors beat a scalar loop.
const WIDE: usize = 64;

pub struct Scatter<'a> {
    pub targets: &'a [u32],
    pub index: &'a Index,
    pub guard: Option<NodeId>,
    pub updates: &'a [NodeId],
    pub combiner: &'a Function,
}

/// Applies so many updates to an argument.
type Apply = fn(&mut Frame<'_>, u32, [&Space; 2], usize);

/// Computes a block of indices and updates with vectors, and applies them one by one.
struct Listed {
    blocks: Blocks,
    list: Nest,
    spaces: [Space; 2],
    target: u32,
    apply: Apply,
}

impl Scatter<'_> {
    pub(super) fn compile(&self, scope: Scope<'_>, extents: &[u64], needs: &mut Needs) -> Box<dyn Code> {
        let (mut graph, [across, along]) = (Graph::new(scope), axes(scope.stage, 0));
        let updates: Vec<_> = self.updates.iter().map(|&update| graph.node(update)).collect();
        if let &[target] = self.targets
            && let argument = scope.arguments[target as usize]
            && let Some(apply) = scalar_loop(self.combiner, argument.element)
            && argument.elements < 1 << 31
            && points(across, extents) < WIDE
        {
            let blocks = Blocks::new(across | along, extents, BLOCK_POINTS, 16);
            let spaces = [4, argument.element.bytes() as usize]
                .map(|size| needs.space(size, blocks.points(), blocks.strides(1)));
            let sinks = vec![
                Sink::to(&spaces[0], graph.guarded_index(self.index, self.guard)),
                Sink::to(&spaces[1], updates[0]),
            ];
            let list = graph.map(sinks, across | along, &narrowed(extents, &[&blocks]), needs);
            return Box::new(Listed { blocks, list, spaces, target, apply });
        }
        let element = |&target: &u32| graph.element(target, self.index, self.guard, across | along);
        let (old, places): (Vec<_>, Vec<_>) = self.targets.iter().map(element).unzip();
        let new = graph.call(self.combiner, &[old, updates].concat());
        let sink = |((&target, access), new)| Sink { value: graph.narrowed(Memory::Argument(target), new), access };
        let sinks = self.targets.iter().zip(places).zip(new).map(sink).collect();
        Box::new(graph.in_order(sinks, [across, along], extents, needs))
    }
}

impl Code for Listed {
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>) {
        self.blocks.for_each(piece, frame, |frame, _| {
            self.list.run(frame);
            (self.apply)(frame, self.target, self.spaces.each_ref(), frame.points(self.blocks.axes));
        });
    }
}

fn scalar_loop(combiner: &Function, element: ElementType) -> Option<Apply> {
    macro_rules! apply {
        ($T:ty, $combine:expr) => {
            |frame, target, spaces, count| frame.scatter::<$T>(target, spaces, count, $combine)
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
