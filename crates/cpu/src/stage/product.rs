//! Dots and convolutions, in blocks that fit the second-level cache.
//!
//! A block of the right operand is packed once and stays there while blocks of rows pass. With few rows that would not
//! pay, so the right operand streams past them instead, a shallow block at a time.

use gantry_plan::kernel::{Axes, Index, Memory, Node};
use gantry_plan::launch::cpu::Product;

use super::blocks::{Blocks, narrowed};
use super::multiplier::{Multiplier, Prepared, Sums};
use super::operand::{Operand, Plain, Window};
use super::{Code, Piece, axes, points};
use crate::simd::{prefetch, second_level_cache_bytes};
use crate::tile::{Frame, Graph, Needs, Nest, Scope};

/// The bytes of a row of the widest register tile.
const PANEL_BYTES: usize = 256;
/// Whole strips of any register tile, and whole vectors.
const ROW_UNIT: usize = 48;
const FEW_ROWS: usize = 96;
const FIRST_LEVEL_BYTES: usize = 32 << 10;
const DEEPEST: usize = 1152;
/// Smaller arrays are in the cache already.
const COLD_BYTES: u64 = 256 << 10;
const MOST_OUTPUTS: usize = 8;

pub struct Tiled {
    batch: Blocks,
    rows: Blocks,
    columns: Blocks,
    depth: Blocks,
    /// The blocks of rows whose partial sums are kept from one block of the depth to the next.
    group: usize,
    multiplier: Multiplier,
    finish: Nest,
    outputs: Vec<Output>,
}

/// An array that the finish will load from or store to. Its lines are asked for while their sums are being made.
struct Output {
    argument: u32,
    size: usize,
    offset: i64,
    strides: Vec<(usize, i64)>,
    rows: Vec<i64>,
}

impl Tiled {
    pub fn new(scope: Scope<'_>, roles: Product, extents: &[u64], needs: &mut Needs) -> Self {
        let ([across, along], ty) = (axes(scope.stage, 0), scope.stage.nodes[roles.right].ty);
        let size = ty.bytes() as usize;
        let (row_count, panel, cache) = (points(roles.rows, extents), PANEL_BYTES / size, second_level_cache_bytes());
        let wide = Blocks::new(roles.columns, extents, (cache / 8 / size / row_count.max(32)).max(panel), panel);
        let right = Plain::of(scope, roles.right, roles.batch).filter(|plain| plain.is_dense(&wide));
        let is_narrow = right.is_some_and(|plain| plain.least_stride(along) <= panel as u64);
        let is_streamed = right.is_some() && !is_narrow && row_count <= FEW_ROWS;
        // A transposed operand takes a cache line for each step, which pays only if few panels use it.
        let left = Plain::of(scope, roles.left, roles.batch).filter(|plain| {
            plain.least_stride(along) <= 16 || wide.points() <= panel / 2 || plain.bytes <= COLD_BYTES / 4
        });
        let is_converted = row_count <= 24 && right.is_none() && roles.has_adjacent_columns(scope.stage);
        let (columns, depth) = if is_streamed || is_converted {
            let deepest = match row_count {
                ..=6 => 8,
                _ if row_count <= 12 || is_converted => 16,
                _ => 64,
            };
            (wide, Blocks::new(along, extents, deepest, 1))
        } else {
            // One panel is quickest to read, but a left operand that is computed is computed again for each block.
            let depth = Blocks::new(along, extents, DEEPEST.min(cache / 2 / PANEL_BYTES), 16);
            let room = if left.is_some() { FIRST_LEVEL_BYTES } else { cache / 8 * 3 };
            let least = if roles.columns.iter().count() > 1 { 2 } else { 1 };
            let panels = (room / (depth.points() * PANEL_BYTES)).clamp(least, 4);
            (Blocks::new(roles.columns, extents, panels * panel, panel), depth)
        };
        let right = right.filter(|plain| (is_streamed || is_narrow) && plain.is_dense(&columns));

        let has_windows = left.is_none() && !Window::find(scope, roles.left, [roles.rows, along], extents).is_empty();
        let most_rows = match (is_streamed, has_windows) {
            (true, _) => row_count,
            (_, true) => (cache / 4 / depth.points()).clamp(ROW_UNIT, 10 * ROW_UNIT),
            _ => FIRST_LEVEL_BYTES / 4 / columns.points().max(depth.points() / 8).max(panel) / ROW_UNIT * ROW_UNIT,
        };
        let rows = Blocks::new(roles.rows, extents, most_rows.max(ROW_UNIT), ROW_UNIT);
        let kept = cache / 4 / (rows.points() * columns.points().max(panel) * size);
        let group = if depth.count == 1 { rows.count } else { rows.count.div_ceil(rows.count.div_ceil(kept.max(1))) };

        let batch = Blocks::each_point(roles.batch, extents);
        let block = narrowed(extents, &[&batch, &rows, &columns, &depth]);
        let left = match left {
            Some(plain) => Operand::in_place(scope, plain, roles.batch, &block, needs),
            None => Operand::patch(scope, roles.left, [roles.batch, roles.rows, along], &block, needs),
        };
        let mut rights: Vec<_> =
            right.map(|plain| Operand::in_place(scope, plain, roles.batch, &block, needs)).into_iter().collect();
        rights.push(Operand::packed(scope, roles.right, [&batch, &depth, &columns], &block, needs));
        let matrices = if depth.count == 1 { 1 } else { group };
        let multiplier = Multiplier::new(scope.set, [&rows, &columns, &depth], left, rights, (ty, matrices), needs);

        let mut graph = Graph::new(scope);
        graph.results = vec![graph.read(&multiplier.sums)];
        let sinks = graph.stores();
        let finish = graph.map(sinks, across, &block, needs);
        let outputs = if is_streamed { Vec::new() } else { outputs(scope, &rows, &columns) };
        Self { batch, rows, columns, depth, group, multiplier, finish, outputs }
    }

    fn block(&self, frame: &mut Frame<'_>, right: Prepared, place: usize, depth: usize) {
        let (operands, is_last) = ([self.multiplier.prepare_left(frame), right], depth + 1 == self.depth.count);
        // A group's first block has been finished by the time that the others need its place.
        let sums = Sums { from: (depth > 0).then_some(place), to: if is_last { 0 } else { place } };
        let (outputs, mut starts) =
            (if is_last { self.outputs.as_slice() } else { &[] }, [std::ptr::null(); MOST_OUTPUTS]);
        for (output, start) in outputs.iter().zip(&mut starts) {
            let first = frame.start(&output.strides).wrapping_add(output.offset) as usize;
            *start = frame
                .argument(output.argument, output.size)
                .start
                .cast_const()
                .wrapping_add(first.wrapping_mul(output.size));
        }
        self.multiplier.multiply(frame, operands, sums, &|[first, end], [column, last]| {
            for (Output { size, rows, .. }, start) in outputs.iter().zip(starts) {
                for row in rows[first..end].iter().map(|&row| start.wrapping_offset(row as isize * *size as isize)) {
                    (column * size..last * size).step_by(64).for_each(|byte| prefetch(row.wrapping_add(byte)));
                }
            }
        });
        if is_last {
            self.finish.run(frame);
        }
    }
}

fn outputs(scope: Scope<'_>, rows: &Blocks, columns: &Blocks) -> Vec<Output> {
    let stage = scope.stage;
    let loads = stage.cone(stage.stored()).into_iter().filter_map(|node| match &stage.nodes[node].node {
        Node::Load { memory, index, .. } => Some((*memory, index)),
        _ => None,
    });
    let stores =
        stage.stores.iter().map(|store| (store.memory, &store.index)).filter(|&(memory, _)| !scope.streams_to(memory));
    let output = |(memory, index): (Memory, &Index)| {
        let Memory::Argument(argument) = memory else { return None };
        let array = scope.arguments[argument as usize];
        let is_dense = columns.strides(1).iter().all(|&(axis, stride)| index.stride(axis) == stride);
        let is_regular = index.nodes().next().is_none() && index.axes() & rows.axes != Axes::NONE;
        (is_dense && is_regular && array.elements * array.element.bytes() >= COLD_BYTES).then(|| Output {
            argument,
            size: array.element.bytes() as usize,
            offset: index.offset,
            strides: index.axes().iter().map(|axis| (axis, index.stride(axis))).collect(),
            rows: rows.offsets(rows.axes, |axis| index.stride(axis)),
        })
    };
    loads.chain(stores).filter_map(output).take(MOST_OUTPUTS).collect()
}

impl Code for Tiled {
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>) {
        self.batch.for_each(piece, frame, |frame, _| {
            self.columns.for_each(piece, frame, |frame, _| {
                for first in (0..self.rows.count).step_by(self.group) {
                    self.depth.for_each(piece, frame, |frame, depth| {
                        let right = self.multiplier.prepare_right(frame);
                        self.rows.for_some(
                            first..self.rows.count.min(first + self.group),
                            piece,
                            frame,
                            |frame, rows| {
                                self.block(frame, right, rows - first, depth);
                            },
                        );
                    });
                }
            });
        });
    }
}
