//! Dots and convolutions, in blocks that fit the second-level cache.

use gantry_plan::launch::cpu::Product;

use super::blocks::{Blocks, narrowed};
use super::operands::{DEEPEST, Multiplier, Plain, Rows, Shape};
use super::{Code, Piece, axes, points};
use crate::simd::multiply::ROWS;
use crate::tile::{Frame, Graph, Needs, Nest, Scope};

/// The bytes of a row of the widest register tile.
const PANEL_BYTES: usize = 256;
/// What a block of either operand may take when it is packed.
const PACKED_BYTES: usize = 288 << 10;
/// With no more rows than this, packing the right operand would cost more than it saves.
const FEW_ROWS: usize = 48;
/// The rows of a right operand that are streamed side by side.
const STREAMED_DEPTH: usize = 64;

pub struct Tiled {
    batch: Blocks,
    /// The rows and the columns.
    outer: Blocks,
    inner: Blocks,
    rows_are_outer: bool,
    depth: Blocks,
    multiplier: Multiplier,
    finish: Nest,
}

impl Tiled {
    pub fn new(scope: Scope<'_>, roles: Product, extents: &[u64], needs: &mut Needs) -> Self {
        let ([across, along], size) = (axes(scope.stage, 0), scope.stage.nodes[roles.right].ty.bytes() as usize);
        let (row_count, depth_count, panel) = (points(roles.rows, extents), points(along, extents), PANEL_BYTES / size);
        let left = Plain::of(scope, roles.left).filter(|plain| plain.suits_left(along, extents));

        let wide = Blocks::new(roles.columns, extents, (32 << 10) / row_count.clamp(32, 64), panel);
        let shallow = Blocks::new(along, extents, STREAMED_DEPTH, 1);
        let right = Plain::of(scope, roles.right);
        let pitch = right.and_then(|plain| plain.pitch(&shallow, &wide));
        let is_narrow = pitch.is_some_and(|pitch| pitch as usize <= panel);
        let is_streamed = pitch.is_some() && !is_narrow && row_count <= FEW_ROWS;
        let (columns, depth) = if is_streamed {
            (wide, shallow)
        } else {
            let is_ragged = roles.columns.iter().count() > 1;
            let panels = if is_ragged { 4 } else { (256 / depth_count).clamp(1, 4) };
            let columns = Blocks::new(roles.columns, extents, panels * panel, panel);
            let most = (PACKED_BYTES / (columns.points().max(panel) * size)).min(DEEPEST);
            (columns, Blocks::new(along, extents, most, 16))
        };

        // A packed block is kept while the other operand's blocks pass, and pays by how many of them there are.
        let rows_are_outer = left.is_none() && columns.count > 1;
        let most_rows = match (left.is_some(), rows_are_outer || depth.count > 1) {
            (_, false) => (8 << 10) / columns.points().max(panel),
            (true, true) => 128 * ROWS,
            (false, true) => (2 * PACKED_BYTES / (depth.points() * size)).min(64 * ROWS),
        };
        let rows = Blocks::new(roles.rows, extents, most_rows.max(FEW_ROWS), ROWS);
        let batch = Blocks::each_point(roles.batch, extents);
        let shape = Shape { batch: &batch, rows: &rows, columns: &columns, depth: &depth };
        let left = left.map_or(Rows::Packed(roles.left), Rows::InPlace);
        let right = (roles.right, right.filter(|_| is_streamed || is_narrow));
        let multiplier = Multiplier::new(scope, shape, left, right, extents, needs);

        let mut graph = Graph::new(scope);
        graph.results = vec![graph.read(&multiplier.sums)];
        let sinks = graph.stores();
        let finish = graph.map(sinks, across, &narrowed(extents, &[&batch, &rows, &columns]), needs);
        let (outer, inner) = if rows_are_outer { (rows, columns) } else { (columns, rows) };
        Self { batch, outer, inner, rows_are_outer, depth, multiplier, finish }
    }
}

impl Code for Tiled {
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>) {
        let multiplier = &self.multiplier;
        self.batch.for_each(piece, frame, |frame, _| {
            let (mut left, mut right) = (None, None);
            self.outer.for_each(piece, frame, |frame, outer| {
                self.inner.for_each(piece, frame, |frame, inner| {
                    let (rows, columns) = if self.rows_are_outer { (outer, inner) } else { (inner, outer) };
                    self.depth.for_each(piece, frame, |frame, depth| {
                        if left.replace((rows, depth)) != Some((rows, depth)) {
                            multiplier.prepare_left(frame);
                        }
                        right.take_if(|(block, _)| *block != (columns, depth));
                        let (_, panels) =
                            *right.get_or_insert_with(|| ((columns, depth), multiplier.prepare_right(frame)));
                        multiplier.multiply(frame, panels, depth > 0);
                    });
                    self.finish.run(frame);
                });
            });
        });
    }
}
