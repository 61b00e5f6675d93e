//! Choosing a nest's tile: which axes are its rows and lanes, and how many of each.

use gantry_plan::kernel::{Axes, Binary, Unary};

use super::graph::{Access, Id, Kind, Value};
use super::{Method, Reduction, Sink};
use crate::simd::CHUNK;
use crate::simd::lanewise::Function;

/// What the values that are live together may take of the first-level cache.
const CACHE_BYTES: usize = 24 << 10;
const MOST_POINTS: usize = 16 << 10;
/// Only this many axes are tried in pairs.
const MOST_CANDIDATES: usize = 6;
/// Costs are in cycles, roughly. This is that of starting an operation.
const DISPATCH: f64 = 15.0;

/// One side of a tile.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub axis: Option<usize>,
    pub size: usize,
}

impl Side {
    const NONE: Self = Self { axis: None, size: 1 };

    pub fn is_in(self, axes: Axes) -> bool {
        self.axis.is_some_and(|axis| axes.contains(axis))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub rows: Side,
    pub lanes: Side,
}

impl Tile {
    pub fn step(&self, axis: usize) -> usize {
        [self.rows, self.lanes].iter().find(|side| side.axis == Some(axis)).map_or(1, |side| side.size)
    }
}

/// A loop nest before it is tiled.
pub struct Loops<'a> {
    pub values: &'a [Value],
    /// The live values.
    pub order: &'a [Id],
    pub sinks: &'a [Sink],
    pub reductions: &'a [Reduction<'a>],
    /// Whether the reductions' steps are among the values.
    pub is_stepped: bool,
    pub extents: &'a [u64],
    pub across: Axes,
    /// They are inside the others.
    pub along: Axes,
    /// The axes whose points may be computed together.
    pub tileable: Axes,
}

impl Loops<'_> {
    fn axes(&self) -> impl Iterator<Item = usize> {
        self.across.iter().chain(self.along.iter())
    }

    /// The axes that take more than one tile, outermost first.
    pub fn repeated(&self, tile: &Tile) -> Vec<usize> {
        self.axes().filter(|&axis| self.extents[axis] > tile.step(axis) as u64).collect()
    }

    /// How many of the `repeated` axes' loops a value that depends on `axes` is inside.
    pub fn depth(repeated: &[usize], axes: Axes) -> usize {
        repeated.iter().rposition(|&axis| axes.contains(axis)).map_or(0, |position| position + 1)
    }

    /// The cheapest tile, after its cost.
    pub fn choose(&self) -> (f64, Tile) {
        let candidates = self.candidates();
        let single = Tile { rows: Side::NONE, lanes: Side::NONE };
        let mut best = (if candidates.is_empty() { self.cost(&single) } else { f64::INFINITY }, single);
        for &lane in &candidates {
            let budget = self.budget(lane);
            let mut widths = [budget, budget / 4, (budget / 16).max(4 * CHUNK), 4 * CHUNK, 2 * CHUNK]
                .map(|most| self.side(lane, most, CHUNK).size)
                .to_vec();
            widths.dedup();
            for lanes in widths.into_iter().map(|size| Side { axis: Some(lane), size }) {
                let most = (budget / lanes.size.next_multiple_of(CHUNK)).max(1);
                let others = candidates.iter().filter(|&&row| row != lane && most > 1);
                // Folding down many rows at once reads more streams than the hardware can follow.
                let is_down = |row: usize| self.along.contains(row) && self.across.contains(lane);
                let most = |row: usize| {
                    if is_down(row) && lanes.size > 4 * CHUNK { most.min(8) } else { most }
                };
                for rows in others.map(|&row| self.side(row, most(row), most(row).min(8))).chain([Side::NONE]) {
                    let cost = self.cost(&Tile { rows, lanes });
                    if cost < best.0 {
                        best = (cost, Tile { rows, lanes });
                    }
                }
            }
        }
        best
    }

    /// Cuts an axis into even tiles of at most about `most`, a multiple of `unit`.
    fn side(&self, axis: usize, most: usize, unit: usize) -> Side {
        let extent = self.extents[axis] as usize;
        Side { axis: Some(axis), size: extent.div_ceil(extent.div_ceil(most)).next_multiple_of(unit).min(extent) }
    }

    /// The minor axes first, then by how likely each is to make a good side.
    fn candidates(&self) -> Vec<usize> {
        let mut axes: Vec<usize> =
            self.axes().filter(|&axis| self.tileable.contains(axis) && self.extents[axis] > 1).collect();
        axes.reverse();
        if axes.len() > MOST_CANDIDATES {
            let loads = self
                .order
                .iter()
                .filter_map(|&id| if let Kind::Load(access) = &self.values[id].kind { Some(access) } else { None });
            let accesses: Vec<&Access> = loads.chain(self.sinks.iter().map(|sink| &sink.access)).collect();
            let adjacent = |axis| accesses.iter().any(|access| access.affine.stride(Some(axis)) == 1);
            axes.sort_by_key(|&axis| std::cmp::Reverse((adjacent(axis), self.extents[axis])));
            axes.truncate(MOST_CANDIDATES);
        }
        axes
    }

    /// What each value takes of the cache for one point of a tile: nothing if it stays in the processor's registers or
    /// where it lies.
    fn sizes(&self, lane: usize) -> Vec<usize> {
        let is_adjacent = |access: &Access| {
            access.affine.stride(Some(lane)) == 1 && access.extra.is_none_or(|extra| self.values[extra].axes.is_empty())
        };
        let mut is_held: Vec<bool> = self.values.iter().map(|value| !value.is_native).collect();
        for value in self.order.iter().map(|&id| &self.values[id]).filter(|value| !value.is_native) {
            value.kind.operands().iter().for_each(|&operand| is_held[operand] = true);
        }
        self.sinks.iter().filter(|sink| !is_adjacent(&sink.access)).for_each(|sink| is_held[sink.value] = true);
        let size = |(value, is_held): (&Value, bool)| match &value.kind {
            Kind::Load(access) if is_adjacent(access) => 0,
            _ if !value.axes.contains(lane) => 0,
            Kind::Accumulator(_) if self.across.contains(lane) => value.size / 2,
            _ => usize::from(is_held) * value.size,
        };
        self.values.iter().zip(is_held).map(size).collect()
    }

    /// The points of a tile whose live values fit the cache.
    fn budget(&self, lane: usize) -> usize {
        let (sizes, mut live) = (self.sizes(lane), vec![false; self.values.len()]);
        let (mut bytes, mut most) = (0, 1);
        for &id in self.order.iter().rev() {
            // A value that nothing later uses is stored or reduced, so it lives to the end.
            let ends_here = live[id] && !self.values[id].is_native;
            bytes += if live[id] { 0 } else { sizes[id] };
            for &operand in self.values[id].kind.operands() {
                bytes += if std::mem::replace(&mut live[operand], true) { 0 } else { sizes[operand] };
            }
            most = most.max(bytes);
            bytes -= if ends_here && !matches!(self.values[id].kind, Kind::Load(_)) { sizes[id] } else { 0 };
        }
        let combined =
            self.reductions.iter().filter(|fold| !self.is_stepped && matches!(fold.method, Method::Combiner(_)));
        let accumulators: usize = combined.map(|fold| 16 * fold.inputs.len()).sum();
        1 << (CACHE_BYTES / (most + accumulators)).clamp(256, MOST_POINTS).ilog2()
    }

    fn cost(&self, tile: &Tile) -> f64 {
        let trips = |axis: usize| self.extents[axis].div_ceil(tile.step(axis) as u64) as f64;
        let (repeated, mut runs) = (self.repeated(tile), vec![1.0]);
        repeated.iter().for_each(|&axis| runs.push(runs[runs.len() - 1] * trips(axis)));
        let count = |side: Side, axes: Axes| match side.axis {
            Some(axis) if axes.contains(axis) => self.extents[axis] as f64 / trips(axis),
            _ => 1.0,
        };
        let shape = |axes: Axes| (count(tile.rows, axes), count(tile.lanes, axes));
        let operation = |(rows, lanes): (f64, f64), per_chunk: f64| DISPATCH + rows * (3.0 + chunks(lanes) * per_chunk);
        let (inner, outer) = (runs[repeated.len()], runs[Self::depth(&repeated, self.across)]);
        let (mut cost, mut calls) = (0.0, Vec::new());
        for value in self.order.iter().map(|&id| &self.values[id]) {
            let (depth, (rows, lanes)) = (Self::depth(&repeated, value.axes), shape(value.axes));
            cost += runs[depth]
                * match &value.kind {
                    Kind::Load(access) => self.moving(tile, access, value.size, (rows, lanes)),
                    Kind::Apply(function, _) if value.is_native => {
                        let is_first = !calls.contains(&(depth, rows, lanes));
                        calls.extend(is_first.then_some((depth, rows, lanes)));
                        let call = if is_first { 2.0 * DISPATCH + 6.0 * rows } else { 0.0 };
                        call + rows * chunks(lanes) * weight(*function) / 4.0
                    }
                    Kind::Apply(function, _) => operation((rows, lanes), weight(*function)),
                    Kind::Ramp(_) => operation((rows, lanes), 2.0),
                    Kind::Constant(_) | Kind::Given(_) | Kind::Accumulator(_) => 0.0,
                };
        }
        for sink in self.sinks {
            let axes = if self.reductions.is_empty() { self.across | self.along } else { self.across };
            let runs = if self.reductions.is_empty() { inner } else { outer };
            cost += runs * 1.5 * self.moving(tile, &sink.access, self.values[sink.value].size, shape(axes));
        }
        let (whole, kept, meets) = (shape(self.across | self.along), shape(self.across), tile.lanes.is_in(self.along));
        for reduction in self.reductions {
            let own = if self.is_stepped { 0.0 } else { operation(whole, 1.0) };
            let count = reduction.results.len() as f64;
            cost += match reduction.method {
                Method::Combiner(combiner) if !self.is_stepped => {
                    let halvings =
                        [tile.rows, tile.lanes].map(|side| if side.is_in(self.along) { side.size.ilog2() } else { 0 });
                    let finish = 2.0 * operation(whole, 2.0)
                        + f64::from(halvings[0]) * DISPATCH
                        + f64::from(halvings[1]) * operation((kept.0, 1.0), 2.0);
                    combiner.nodes.len() as f64 * (inner * operation(whole, 2.0) + outer * finish)
                }
                Method::Combiner(_) if meets => {
                    count * (inner * 8.0 * whole.0 + outer * 5.0 * operation((kept.0, 1.0), 20.0))
                }
                _ if meets => inner * (own + 8.0 * whole.0) + outer * (2.0 * DISPATCH + 15.0 * kept.0),
                _ => inner * (own + count * 2.0 * kept.0 * chunks(kept.1)) + outer * count * operation(kept, 1.0),
            };
        }
        cost
    }

    /// Of a load or a store.
    fn moving(&self, tile: &Tile, access: &Access, size: usize, (rows, lanes): (f64, f64)) -> f64 {
        let (row, lane) = (access.affine.stride(tile.rows.axis), access.affine.stride(tile.lanes.axis));
        let extra = access.extra.map_or(Axes::NONE, |extra| self.values[extra].axes);
        let transposed = row == 1 && size == 4 && rows >= 4.0 && lanes >= 4.0;
        let work = match lane {
            _ if tile.lanes.is_in(extra) => 2.5 * lanes,
            1 if tile.rows.is_in(extra) => 10.0 + 2.0 * chunks(lanes),
            0 if tile.rows.is_in(extra) => 6.0,
            0 | 1 => 1.0 + chunks(lanes),
            _ if transposed => 0.6 * lanes,
            2..=4 | -1 => 20.0 + 0.4 * lanes,
            _ => 6.0 + 1.2 * lanes,
        };
        // Each run of adjacent elements starts with cache misses that the hardware could not foresee.
        let near = |stride: i64, count: f64| stride.unsigned_abs() as f64 <= count + CHUNK as f64;
        let runs = match (near(lane, 0.0), near(row, 0.0)) {
            (true, _) if near(row, lanes * lane.unsigned_abs() as f64) => 1.0,
            (true, _) => rows,
            (false, true) if near(lane, rows) => 1.0,
            (false, true) => lanes,
            (false, false) => rows * lanes,
        };
        let reach: f64 =
            access.affine.strides.iter().map(|&(axis, stride)| self.extents[axis] as f64 * stride.abs() as f64).sum();
        DISPATCH + rows * work + runs * if reach * size as f64 > 256e3 { 40.0 } else { 2.0 }
    }
}

fn chunks(lanes: f64) -> f64 {
    (lanes / CHUNK as f64).ceil()
}

/// For one chunk.
fn weight(function: Function) -> f64 {
    match function {
        Function::Binary(Binary::Power | Binary::Atan2 | Binary::Remainder, _) => 50.0,
        Function::Unary(Unary::Abs | Unary::Negate | Unary::Not | Unary::Convert, ..) => 2.0,
        Function::Unary(..) | Function::Binary(Binary::Divide, _) | Function::MultiplyHigh => 12.0,
        _ => 2.0,
    }
}
