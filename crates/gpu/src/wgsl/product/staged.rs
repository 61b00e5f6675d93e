//! Hardware's product: each step's slices of both operands go through workgroup memory.
//!
//! Rows are held as vectors along the depth, and columns as vectors of neighbours, whatever the operands' layouts.

use gantry_plan::kernel::Type;
use gantry_plan::launch::gpu::{Product, operand_runs_along};

use super::cut::Cut;
use super::{Operand, Sums, places};
use crate::wgsl::emitter::Emitter;
use crate::wgsl::position::Position;

/// The workgroup's invocations as rows by columns. Each takes every so-many-th row, and unit of columns.
pub struct Grid {
    pub size: [u64; 2],
    pub own: [Position; 2],
}

/// A matrix of vectors in workgroup memory.
pub struct Slice {
    array: String,
    size: [u64; 2],
}

/// A vector that waits in a register for its place in a slice.
pub struct Fetched {
    place: [Position; 2],
    guard: Option<String>,
    value: String,
}

impl Slice {
    pub fn new(emit: &mut Emitter, name: &str, ty: Type, size: [u64; 2]) -> Self {
        Self { array: emit.shared(name, &format!("vec4<{ty}>"), 4 * ty.bytes(), size[0] * (size[1] + 1)), size }
    }

    /// Lines are padded by a vector, so that they start in different banks.
    pub fn at(&self, emit: &mut Emitter, [line, place]: [&Position; 2]) -> String {
        format!("{}[{}]", self.array, emit.code.spell(&(line * (self.size[1] + 1) + place)))
    }

    /// This invocation's share of the slice. Neighbours take places in one line, or else neighbouring lines.
    pub fn fetch(
        &self,
        emit: &mut Emitter,
        along_lines: bool,
        value: impl Fn(&mut Emitter, [&Position; 2]) -> String,
    ) -> Vec<Fetched> {
        let [lines, length] = self.size;
        let mut fetched = Vec::new();
        for turn in 0..(lines * length).div_ceil(emit.threads) {
            let number = emit.thread.clone() + turn * emit.threads;
            let point = emit.point_in(&number, &if along_lines { [lines, length] } else { [length, lines] });
            let place = if along_lines { [0, 1] } else { [1, 0] }.map(|axis| point.coordinates[axis].clone());
            fetched.push(Fetched { value: value(emit, [&place[0], &place[1]]), place, guard: point.guard });
        }
        fetched
    }

    pub fn fill(&self, emit: &mut Emitter, fetched: &[Fetched]) {
        for Fetched { place, guard, value } in fetched {
            let place = self.at(emit, [&place[0], &place[1]]);
            emit.when(guard, |emit| emit.code.line(format!("{place} = {value};")));
        }
    }
}

impl Grid {
    pub fn new(emit: &mut Emitter, product: &Product) -> Self {
        let size = product.invocations.map(u64::from);
        Self { size, own: emit.code.divide(&emit.thread, size[1]).into() }
    }

    /// Which row of the tile one of the invocation's rows is.
    pub fn row(&self, own: &Position) -> Position {
        own * self.size[0] + &self.own[0]
    }

    pub fn column_unit(&self, own: u64) -> Position {
        self.own[1].clone() + own * self.size[1]
    }

    /// Each step starts its loads, multiplies the slices of the step before while they arrive, and then stores them.
    pub fn product(&self, emit: &mut Emitter, hint: &str, [left, right]: [&Operand; 2], depth: &Cut) -> Sums {
        let (ty, origin) = (left.ty(), Position::default());
        let sums = Sums::new(emit, hint, ty, [left.outer.units / self.size[0], right.outer.units / self.size[1]], 4);
        let rows = Slice::new(emit, "rows", ty, [left.outer.units, depth.units]);
        let columns = Slice::new(emit, "columns", ty, [4 * depth.units, right.outer.units]);
        let steps = depth.tiles();
        let step = emit.code.open_loop("step", if steps > 1 { steps + 1 } else { 1 });
        let depth = depth.at(&emit.code.clamp(&step, steps));
        let along_depth = !runs_along_outer(left);
        let next_rows =
            rows.fetch(emit, along_depth, |emit, [row, quad]| left.along_depth(emit, [row, &origin], &depth, quad));
        let next_columns = fetch_columns(emit, &columns, right, &depth, &origin);
        if steps > 1 {
            let started = Some(format!("{} > 0", emit.code.atom(&step)));
            emit.when(&started, |emit| self.multiply(emit, &sums, &rows, &origin, &columns));
        }
        emit.barrier();
        rows.fill(emit, &next_rows);
        columns.fill(emit, &next_columns);
        emit.barrier();
        emit.code.close();
        if steps == 1 {
            self.multiply(emit, &sums, &rows, &origin, &columns);
        }
        sums
    }

    /// Adds the product of the slice of columns with as much of the rows, from vector `first` on.
    pub fn multiply(&self, emit: &mut Emitter, sums: &Sums, rows: &Slice, first: &Position, columns: &Slice) {
        let quad = emit.code.open_loop("quad", columns.size[0] / 4);
        let mut units = Vec::new();
        for unit in (0..sums.rows[0].len() as u64).map(|unit| self.column_unit(unit)) {
            let places: Vec<_> = places(4).map(|place| columns.at(emit, [&(&quad * 4 + &place), &unit])).collect();
            units.push(places.iter().map(|place| emit.code.fresh("b", place)).collect::<Vec<_>>());
        }
        for (row, own) in places(sums.rows.len() as u64).zip(&sums.rows) {
            let place = rows.at(emit, [&self.row(&row), &(quad.clone() + first)]);
            let values = emit.code.fresh("a", &place);
            for (sum, unit) in own.iter().zip(&units) {
                sums.add(emit, sum, &values, unit);
            }
        }
        emit.code.close();
    }
}

/// This invocation's share of a slice of columns, which starts at unit `first` of the depth's tile.
pub fn fetch_columns(
    emit: &mut Emitter,
    slice: &Slice,
    operand: &Operand,
    depth: &Cut,
    first: &Position,
) -> Vec<Fetched> {
    slice.fetch(emit, runs_along_outer(operand), |emit, [line, unit]| {
        let (quad, place) = emit.code.divide(line, 4);
        operand.along_columns(emit, unit, depth, [&(quad + first), &place])
    })
}

fn runs_along_outer(operand: &Operand) -> bool {
    operand.outer.last_axis().is_some_and(|axis| operand_runs_along(operand.stage, operand.node, axis))
}
