//! One block of a matrix product: its operands, where they lie or packed, and the register tiles over them.
//!
//! Invariant: every address that reaches a register tile has been checked, with all the steps from it, against the
//! array that it points into. The table of row addresses is written only by [`Multiplier::prepare_left`].
#![allow(unsafe_code)]

use gantry_plan::kernel::{Axes, Index, Memory, Node, NodeId, Term, Type};

use super::blocks::{Blocks, matrix, narrowed};
use crate::simd::CHUNK;
use crate::simd::moves::Window;
use crate::simd::multiply::{self, ROWS, Tile};
use crate::tile::{Frame, Graph, Needs, Nest, Scope, Sink, Space};

/// Stands for the rows that a guard leaves out. No block is deeper.
static ZEROS: [f64; DEEPEST] = [0.0; DEEPEST];
pub const DEEPEST: usize = 2048;
const LINE: usize = 64;
/// A panel of the right operand that is no larger stays in the first-level cache while the rows pass.
const RESIDENT_BYTES: usize = 20 << 10;

/// An operand that is an argument's elements as they are.
#[derive(Clone, Copy)]
pub struct Plain<'a> {
    argument: u32,
    pub index: &'a Index,
    pub guard: Option<NodeId>,
    /// What the guard and the index's nodes depend on.
    irregular: Axes,
}

impl<'a> Plain<'a> {
    pub fn of(scope: Scope<'a>, node: NodeId) -> Option<Self> {
        let scalar = &scope.stage.nodes[node];
        let Node::Load { memory: Memory::Argument(argument), ref index, guard } = scalar.node else { return None };
        let (array, dependence) = (scope.arguments[argument as usize], scope.stage.dependence(0));
        let irregular = index.nodes().chain(guard).fold(Axes::NONE, |axes, node| axes | dependence[node.index()]);
        let is_native = array.element.bytes() == scalar.ty.bytes() && array.elements < 1 << 31;
        is_native.then_some(Self { argument, index, guard, irregular })
    }

    /// Whether its rows can be read where they lie: along the minor axis of `depth` they must be plain runs.
    pub fn suits_left(&self, depth: Axes, extents: &[u64]) -> bool {
        depth.iter().last().is_some_and(|minor| {
            let is_long = extents[minor] >= 3 || depth.iter().count() == 1;
            is_long && !self.irregular.contains(minor) && self.index.stride(minor) == 1
        })
    }

    /// The stride from one step of `depth` to the next, if the operand is a row-major matrix within such blocks.
    pub fn pitch(&self, depth: &Blocks, columns: &Blocks) -> Option<i64> {
        let pitch = depth.strides(1).first().map_or(0, |&(axis, _)| self.index.stride(axis));
        let is_dense = matrix(depth, pitch.max(0) as usize, columns)
            .iter()
            .all(|&(axis, stride)| self.index.stride(axis) == stride);
        (is_dense && self.guard.is_none() && (self.irregular & (depth.axes | columns.axes)).is_empty()).then_some(pitch)
    }

    /// A nest that stores its index, less the terms of `skipped`, at each point of `axes`.
    fn locate(
        &self,
        scope: Scope<'_>,
        [axes, skipped]: [Axes; 2],
        into: &Space,
        extents: &[u64],
        needs: &mut Needs,
    ) -> Nest {
        let mut index = self.index.clone();
        index.terms.retain(|(term, _)| !matches!(term, Term::Axis(axis) if skipped.contains(*axis as usize)));
        let mut graph = Graph::new(scope);
        let sink = Sink::to(into, graph.guarded_index(&index, self.guard));
        graph.map(vec![sink], axes, extents, needs)
    }
}

/// Where the left operand comes from.
pub enum Rows<'a> {
    InPlace(Plain<'a>),
    Packed(NodeId),
    /// The sums of another product, whose columns are this one's depth.
    Sums(&'a Multiplier),
}

enum Left {
    /// `locate` gives each segment of each row its index.
    InPlace {
        argument: u32,
        locate: Nest,
        indices: Space,
        minor: usize,
    },
    Packed {
        pack: Option<Nest>,
        space: Space,
        row: usize,
        step: usize,
    },
}

struct Right {
    pack: Nest,
    space: Space,
    in_place: Option<RightInPlace>,
}

struct RightInPlace {
    argument: u32,
    locate: Nest,
    index: Space,
    strides: Vec<(usize, i64)>,
    pitch: i64,
}

/// The right operand's current block.
#[derive(Clone, Copy)]
pub struct Panels {
    /// Its first element in the argument, unless it is packed.
    first: Option<i64>,
}

/// The blocks of a product's axes. The batch is taken a point at a time.
pub struct Shape<'a> {
    pub batch: &'a Blocks,
    pub rows: &'a Blocks,
    pub columns: &'a Blocks,
    pub depth: &'a Blocks,
}

pub struct Multiplier {
    routines: multiply::Routines,
    axes: [Axes; 3],
    /// The most rows, columns and depth.
    most: [usize; 3],
    left: Left,
    table: Space,
    right: Right,
    /// A row-major matrix whose rows are `pitch` apart.
    pub sums: Space,
    pub pitch: usize,
}

impl Multiplier {
    /// The right operand is read where it lies if `plain` is given and allows that.
    pub fn new(
        scope: Scope<'_>,
        Shape { batch, rows, columns, depth }: Shape<'_>,
        left: Rows<'_>,
        (right, plain): (NodeId, Option<Plain<'_>>),
        extents: &[u64],
        needs: &mut Needs,
    ) -> Self {
        let size = if scope.stage.nodes[right].ty == Type::F64 { 8 } else { 4 };
        let extents = narrowed(extents, &[batch, rows, columns, depth]);
        let packer = |node: NodeId, axes: Axes, into: &Space, needs: &mut Needs| {
            let mut graph = Graph::new(scope);
            let sink = Sink::to(into, graph.node(node));
            graph.map(vec![sink], batch.axes | axes, &extents, needs)
        };
        let (segments, minor) = depth.split_minor();
        let (left, entries) = match (left, minor) {
            (Rows::InPlace(plain), Some((minor, _))) => {
                let entries = segments.points() * rows.points();
                let indices = needs.space(4, entries, matrix(&segments, rows.points(), rows));
                let axes = [batch.axes | rows.axes | segments.axes, Axes::NONE.with(minor)];
                let locate = plain.locate(scope, axes, &indices, &extents, needs);
                (Left::InPlace { argument: plain.argument, locate, indices, minor }, entries)
            }
            (Rows::InPlace(_), None) => unreachable!("an operand without depth is packed"),
            (Rows::Packed(node), _) => {
                let row = padded(depth.points());
                let space = needs.space(size, rows.points().saturating_mul(row), matrix(rows, row, depth));
                let pack = Some(packer(node, rows.axes | depth.axes, &space, needs));
                (Left::Packed { pack, space, row, step: 1 }, rows.points())
            }
            (Rows::Sums(other), _) => {
                (Left::Packed { pack: None, space: other.sums.clone(), row: other.pitch, step: 1 }, rows.points())
            }
        };
        let pitch = padded(columns.points());
        let in_place = plain.and_then(|plain| {
            let (own, skipped) = (plain.pitch(depth, columns)?, depth.axes | columns.axes);
            let index = needs.space(4, 1, Vec::new());
            let locate = plain.locate(scope, [batch.axes, skipped], &index, &extents, needs);
            let strides = skipped.iter().map(|axis| (axis, plain.index.stride(axis))).collect();
            Some(RightInPlace { argument: plain.argument, locate, index, strides, pitch: own })
        });
        let space = needs.space(size, depth.points().saturating_mul(pitch), matrix(depth, pitch, columns));
        Self {
            routines: multiply::routines(scope.set, size),
            axes: [rows.axes, columns.axes, depth.axes],
            most: [rows.points(), columns.points(), depth.points()],
            left,
            table: needs.space(size_of::<usize>(), entries, Vec::new()),
            right: Right { pack: packer(right, depth.axes | columns.axes, &space, needs), space, in_place },
            sums: needs.space(size, rows.points().saturating_mul(pitch), matrix(rows, pitch, columns)),
            pitch,
        }
    }

    /// The rows, columns and depth of the frame's region.
    fn counts(&self, frame: &Frame<'_>) -> [usize; 3] {
        let counts = self.axes.map(|axes| frame.points(axes));
        assert!(counts.iter().zip(self.most).all(|(&count, most)| count <= most));
        counts
    }

    /// The segments of the depth, and the steps of each.
    fn segments(&self, frame: &Frame<'_>, depth: usize) -> (usize, usize) {
        let Left::InPlace { minor, .. } = self.left else { return (1, depth) };
        let steps = frame.points(Axes::NONE.with(minor));
        (depth / steps, steps)
    }

    /// Readies the left operand for the region's rows and depth.
    pub fn prepare_left(&self, frame: &mut Frame<'_>) {
        let (rows, depth, size) = (frame.points(self.axes[0]), frame.points(self.axes[2]), self.sums.size);
        match &self.left {
            Left::InPlace { argument, locate, indices, minor } => {
                locate.run(frame);
                let (array, first) = (frame.argument(*argument, size), frame.region[*minor].start);
                let (segments, steps) = self.segments(frame, depth);
                assert!(steps <= DEEPEST);
                let starts = (array.elements + 1).saturating_sub(steps) as u64;
                let (start, zeros) = (array.start.expose_provenance(), ZEROS.as_ptr().expose_provenance());
                let [indices, table] = frame
                    .scratch()
                    .get_disjoint_mut([indices.bytes.clone(), self.table.bytes.clone()])
                    .expect("spaces are disjoint");
                let (indices, table): (&[i32], &mut [usize]) =
                    (bytemuck::cast_slice(indices), bytemuck::cast_slice_mut(table));
                for (address, &index) in table.iter_mut().zip(&indices[..(segments - 1) * self.most[0] + rows]) {
                    let index = (i64::from(index) + first) as u64;
                    *address = if index < starts { start + index as usize * size } else { zeros };
                }
            }
            Left::Packed { pack, space, row, .. } => {
                pack.iter().for_each(|pack| pack.run(frame));
                let start = frame.space(space).start.expose_provenance();
                let table: &mut [usize] = self.table.of(frame.scratch());
                table[..rows].iter_mut().enumerate().for_each(|(at, address)| *address = start + at * row * size);
            }
        }
    }

    /// Readies the right operand for the region's depth and columns.
    pub fn prepare_right(&self, frame: &mut Frame<'_>) -> Panels {
        if let Some(RightInPlace { locate, index, strides, .. }) = &self.right.in_place {
            locate.run(frame);
            let terms = strides.iter().map(|&(axis, stride)| stride.wrapping_mul(frame.region[axis].start));
            let first = terms.fold(0, i64::wrapping_add).wrapping_add(index.of::<i32>(frame.scratch())[0].into());
            let panels = Panels { first: Some(first) };
            if self.window(frame, panels).is_inside() {
                return panels;
            }
        }
        self.right.pack.run(frame);
        Panels { first: None }
    }

    /// All that the register tiles read of the right operand: whole vectors.
    fn window(&self, frame: &Frame<'_>, panels: Panels) -> Window {
        let (array, first, row) = match (&self.right.in_place, panels.first) {
            (Some(right), Some(first)) => (frame.argument(right.argument, self.sums.size), first, right.pitch),
            _ => (frame.space(&self.right.space), 0, self.pitch as i64),
        };
        let lanes = frame.points(self.axes[1]).next_multiple_of(self.routines.lanes);
        Window { array, first, row, lane: 1, rows: frame.points(self.axes[2]), lanes }
    }

    /// Sets the sums to the product of the operands, which were prepared for this same region, or adds it to them.
    pub fn multiply(&self, frame: &mut Frame<'_>, panels: Panels, accumulate: bool) {
        let ([rows, columns, depth], size) = (self.counts(frame), self.sums.size);
        let right = self.window(frame, panels).view(size).expect("the right operand was checked");
        let (segments, steps) = self.segments(frame, depth);
        let (table, sums) = (frame.space(&self.table).start.cast::<*const u8>(), frame.space(&self.sums).start);
        let (vector, widest) = (self.routines.lanes * size, self.routines.tiles.len());
        let vectors = columns.div_ceil(self.routines.lanes);
        let (panel_count, strips) = (vectors.div_ceil(widest), rows.div_ceil(ROWS));
        let streams = panels.first.is_some() && right.row.unsigned_abs() > widest * vector;
        let mut tile = Tile {
            left: table,
            left_segment: self.most[0],
            left_step: size as isize * if let Left::Packed { step, .. } = self.left { step as isize } else { 1 },
            segments,
            depth: steps,
            right: right.at,
            right_step: right.row,
            sums,
            sums_row: self.pitch * size,
            accumulate,
            ahead: sums,
            ahead_step: if streams { right.row } else { 0 },
        };
        let mut run = |strip: usize, panel: usize| {
            // The last two strips share their rows evenly, since a thin one cannot keep the units busy.
            let boundary = |strip: usize| {
                if strip + 1 == strips && strip > 0 {
                    rows - (rows - (strip - 1) * ROWS) / 2
                } else {
                    rows.min(strip * ROWS)
                }
            };
            let (first, end, column) = (boundary(strip), boundary(strip + 1), panel * widest * vector);
            tile.left = table.wrapping_add(first);
            tile.right = right.at.wrapping_add(column);
            tile.sums = sums.wrapping_add(first * tile.sums_row + column);
            if streams {
                let line = strip.min((widest * vector).div_ceil(LINE) - 1) * LINE;
                let next = if panel + 1 < panel_count {
                    tile.right.wrapping_add(widest * vector)
                } else {
                    right.from(depth, 0).at
                };
                tile.ahead = next.wrapping_add(line);
            }
            // SAFETY: by the module's invariant, and the sums hold whole vectors for the most rows and columns.
            unsafe { self.routines.tiles[widest.min(vectors - panel * widest) - 1][end - first - 1](&tile) }
        };
        if streams || depth * widest * vector <= RESIDENT_BYTES {
            (0..panel_count).for_each(|panel| (0..strips).for_each(|strip| run(strip, panel)));
        } else {
            (0..strips).for_each(|strip| (0..panel_count).for_each(|panel| run(strip, panel)));
        }
    }
}

/// A row length of whole chunks that does not put every row in the same few cache sets.
fn padded(elements: usize) -> usize {
    let whole = elements.next_multiple_of(CHUNK);
    if whole.is_multiple_of(8 * CHUNK) { whole + CHUNK } else { whole }
}
