//! An operand of a matrix product, for one block: where it lies, or computed into the scratch. Either way its elements
//! are then a sum of strides apart, which is all that a register tile needs.

use std::cmp::Reverse;

use gantry_plan::kernel::{Axes, Index, Memory, Node, NodeId};

use super::blocks::{Blocks, matrix};
use crate::simd::CHUNK;
use crate::simd::moves::Array;
use crate::tile::{Bound, Frame, Graph, Needs, Nest, Scope, Sink, Space};

/// An operand that is an argument's elements as they are, at strides that are the same throughout a batch's point.
#[derive(Clone, Copy)]
pub struct Plain<'a> {
    argument: u32,
    pub index: &'a Index,
    pub bytes: u64,
}

impl<'a> Plain<'a> {
    pub fn of(scope: Scope<'a>, node: NodeId, batch: Axes) -> Option<Self> {
        let scalar = &scope.stage.nodes[node];
        let Node::Load { memory: Memory::Argument(argument), ref index, guard: None } = scalar.node else {
            return None;
        };
        let (array, dependence) = (scope.arguments[argument as usize], scope.stage.dependence(0));
        let is_regular = index.nodes().all(|node| dependence[node.index()].without(batch).is_empty());
        let is_whole = array.element.bytes() == scalar.ty.bytes();
        (is_regular && is_whole).then_some(Self { argument, index, bytes: array.elements * array.element.bytes() })
    }

    /// Whether the points of each block are adjacent, in order.
    pub fn is_dense(&self, blocks: &Blocks) -> bool {
        blocks.strides(1).iter().all(|&(axis, stride)| self.index.stride(axis) == stride)
    }

    /// The smallest distance between neighbours along `axes`.
    pub fn least_stride(&self, axes: Axes) -> u64 {
        axes.iter().map(|axis| self.index.stride(axis).unsigned_abs()).min().unwrap_or(0)
    }
}

pub struct Operand {
    source: Source,
    /// By axis, in elements.
    strides: Vec<(usize, i64)>,
    size: usize,
}

enum Source {
    /// `shift` computes the terms of the index that are not axes.
    Argument {
        argument: u32,
        offset: i64,
        shift: Option<(Nest, Space)>,
    },
    Scratch {
        space: Space,
        fill: Option<(Nest, Vec<Window>)>,
    },
}

/// Two axes that an operand depends on only through `scales[0] * position + scales[1] * tap`, as a convolution's input
/// does. That sum takes the place of `tap`, so that each element is computed once and not once for each tap.
#[derive(Clone, Copy)]
pub struct Window {
    position: usize,
    tap: usize,
    scales: [i64; 2],
}

impl Window {
    /// Those that save work in blocks of these extents.
    pub fn find(scope: Scope<'_>, node: NodeId, [own, depth]: [Axes; 2], extents: &[u64]) -> Vec<Self> {
        let cone = scope.stage.cone([node]);
        let indices: Vec<&Index> = cone.iter().filter_map(|&node| scope.stage.nodes[node].node.index()).collect();
        let mut windows: Vec<Self> = Vec::new();
        for (position, tap) in own.iter().flat_map(|position| depth.iter().map(move |tap| (position, tap))) {
            let mut strides = indices.iter().map(|index| [position, tap].map(|axis| i128::from(index.stride(axis))));
            let Some([a, b]) = strides.clone().find(|&[a, b]| a * b > 0) else { continue };
            let divisor = (a.signum() * common_divisor(a.abs(), b.abs())) as i64;
            let window = Self { position, tap, scales: [a as i64 / divisor, b as i64 / divisor] };
            let is_free = windows.iter().all(|other| other.position != position && other.tap != tap);
            let saves = window.extent(extents) < extents[position].saturating_mul(extents[tap]);
            if is_free && saves && strides.all(|[x, y]| x * b == y * a) {
                windows.push(window);
            }
        }
        windows
    }

    fn extent(&self, extents: &[u64]) -> u64 {
        let reach = |axis: usize, scale: i64| (extents[axis] - 1).saturating_mul(scale as u64);
        reach(self.position, self.scales[0]).saturating_add(reach(self.tap, self.scales[1])).saturating_add(1)
    }
}

fn common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

impl Operand {
    /// `extents` are those of one block, here and below.
    pub fn in_place(scope: Scope<'_>, plain: Plain<'_>, batch: Axes, extents: &[u64], needs: &mut Needs) -> Self {
        let Plain { argument, index, .. } = plain;
        let shift = index.nodes().next().map(|_| {
            let (mut graph, space) = (Graph::new(scope), needs.space(4, 1, Vec::new()));
            let terms = index.terms.iter().copied().skip(index.axes().iter().count()).collect();
            let sink = Sink::to(&space, graph.guarded_index(&Index { offset: 0, terms }, None));
            (graph.map(vec![sink], batch, extents, needs), space)
        });
        Self {
            source: Source::Argument { argument, offset: index.offset, shift },
            strides: index.axes().iter().map(|axis| (axis, index.stride(axis))).collect(),
            size: scope.arguments[argument as usize].element.bytes() as usize,
        }
    }

    /// A matrix that something else keeps filled.
    pub fn filled(space: &Space) -> Self {
        Self {
            source: Source::Scratch { space: space.clone(), fill: None },
            strides: space.strides.clone(),
            size: space.size,
        }
    }

    /// A row of adjacent columns for each point of the depth.
    pub fn packed(
        scope: Scope<'_>,
        node: NodeId,
        [batch, depth, columns]: [&Blocks; 3],
        extents: &[u64],
        needs: &mut Needs,
    ) -> Self {
        let (size, pitch) = (scope.stage.nodes[node].ty.bytes() as usize, padded(columns.points()));
        let space = needs.space(size, depth.points().saturating_mul(pitch), matrix(depth, pitch, columns));
        let mut graph = Graph::new(scope);
        let sink = Sink::to(&space, graph.node(node));
        let nest = graph.map(vec![sink], batch.axes | depth.axes | columns.axes, extents, needs);
        Self { strides: space.strides.clone(), source: Source::Scratch { space, fill: Some((nest, Vec::new())) }, size }
    }

    /// Its axes in the order of what it loads, so that filling it transposes nothing, and its windows overlapping.
    pub fn patch(
        scope: Scope<'_>,
        node: NodeId,
        [batch, own, depth]: [Axes; 3],
        extents: &[u64],
        needs: &mut Needs,
    ) -> Self {
        let (windows, mut graph) = (Window::find(scope, node, [own, depth], extents), Graph::new(scope));
        let (mut axes, mut sizes) = (own | depth, extents.to_vec());
        for window in &windows {
            graph.bind(window.position, Bound::At(0));
            graph.bind(window.tap, Bound::Scaled(window.scales[1]));
            axes = axes.without(Axes::NONE.with(window.position));
            sizes[window.tap] = window.extent(extents);
        }
        let loads = scope.stage.cone([node]).into_iter().filter_map(|node| match &scope.stage.nodes[node].node {
            Node::Load { index, .. } => Some(index),
            _ => None,
        });
        let widest = loads.max_by_key(|index| index.terms.len());
        let mut order: Vec<usize> = axes.iter().filter(|&axis| sizes[axis] > 1).collect();
        order.sort_by_key(|&axis| Reverse(widest.map_or(0, |index| index.stride(axis).unsigned_abs()).wrapping_sub(1)));
        let (mut laid, mut elements) = (Vec::new(), 1_usize);
        for &axis in order.iter().rev() {
            let is_long_row = laid.len() == 1 && elements > 8 * CHUNK;
            let stride = if is_long_row || elements.is_multiple_of(16 * CHUNK) { padded(elements) } else { elements };
            laid.push((axis, stride as i64));
            elements = stride.saturating_mul(sizes[axis] as usize);
        }
        let spread = |&(axis, stride): &(usize, i64)| match windows.iter().find(|window| window.tap == axis) {
            Some(window) => vec![(window.position, stride * window.scales[0]), (axis, stride * window.scales[1])],
            None => vec![(axis, stride)],
        };
        let strides = laid.iter().flat_map(spread).collect();
        let space = needs.space(scope.stage.nodes[node].ty.bytes() as usize, elements, laid);
        let sink = Sink::to(&space, graph.node(node));
        let nest = graph.map(vec![sink], batch | axes, &sizes, needs);
        Self { strides, size: space.size, source: Source::Scratch { space, fill: Some((nest, windows)) } }
    }

    pub fn stride(&self, axis: usize) -> i64 {
        self.strides.iter().find(|&&(own, _)| own == axis).map_or(0, |&(_, stride)| stride)
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.source, Source::Argument { .. })
    }

    /// Readies the region's block. Returns the array that it lies in, and its first element there.
    pub fn prepare(&self, frame: &mut Frame<'_>) -> (Array, i64) {
        match &self.source {
            Source::Argument { argument, offset, shift } => {
                let shift = shift.as_ref().map_or(0, |(nest, space)| {
                    nest.run(frame);
                    space.of::<i32>(frame.scratch())[0]
                });
                (
                    frame.argument(*argument, self.size),
                    frame.start(&self.strides).wrapping_add(offset + i64::from(shift)),
                )
            }
            Source::Scratch { space, fill } => {
                fill.iter().for_each(|(nest, windows)| run_over(nest, windows, frame));
                (frame.space(space), 0)
            }
        }
    }
}

fn run_over(nest: &Nest, windows: &[Window], frame: &mut Frame<'_>) {
    let Some((&Window { position, tap, scales: [a, b] }, rest)) = windows.split_first() else { return nest.run(frame) };
    let (positions, taps) = (frame.region[position].clone(), frame.region[tap].clone());
    frame.region[tap] = a * positions.start + b * taps.start..a * (positions.end - 1) + b * (taps.end - 1) + 1;
    run_over(nest, rest, frame);
    frame.region[tap] = taps;
}

/// A row length of whole chunks that does not put every row in the same few cache sets.
pub fn padded(elements: usize) -> usize {
    let whole = elements.next_multiple_of(CHUNK);
    if whole.is_multiple_of(8 * CHUNK) { whole + CHUNK } else { whole }
}
