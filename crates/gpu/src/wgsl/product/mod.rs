//! Tiled products. An invocation's sums are vectors of neighbouring columns, and each step adds four terms to each.

pub mod broadcast;
pub mod cut;
pub mod staged;

use gantry_plan::kernel::{NodeId, Stage, Type};
use gantry_plan::launch::gpu::{Product, ProductAxes, Sharing};

use super::emitter::{Emitter, Point};
use super::position::Position;
use cut::Cut;

/// The nodes that an epilogue may be unrolled to before it becomes a loop.
const EPILOGUE_NODES: [usize; 2] = [48, 512];

/// Hardware goes through the tiles in bands this high, so that those in flight share both operands in the cache.
const BAND: u64 = 8;

/// One side of a product, as a matrix.
pub struct Operand<'a> {
    pub stage: &'a Stage,
    pub node: NodeId,
    /// The workgroup's batch, with a coordinate for every axis.
    pub batch: &'a Point,
    /// The tile's rows or columns.
    pub outer: &'a Cut,
}

impl Operand<'_> {
    pub fn ty(&self) -> Type {
        self.stage.nodes[self.node].ty
    }

    /// An element, or zero beyond the depth. Places are a unit and a place within it.
    pub fn element(&self, emit: &mut Emitter, outer: [&Position; 2], depth: &Cut, inner: [&Position; 2]) -> String {
        let mut point = self.batch.clone();
        self.outer.move_to(emit, &mut point, outer);
        depth.move_to(emit, &mut point, inner);
        let value = emit.value(self.stage, &point, self.node);
        match depth.guard(emit, inner) {
            Some(guard) => emit.code.bind("v", &format!("select(0, {value}, {guard})")),
            None => value,
        }
    }

    /// A vector of the elements of one row, through a unit of the depth.
    pub fn along_depth(&self, emit: &mut Emitter, outer: [&Position; 2], depth: &Cut, unit: &Position) -> String {
        let values: Vec<_> =
            places(depth.width).map(|place| self.element(emit, outer, depth, [unit, &place])).collect();
        emit.code.bind("a", &vector(&values))
    }

    /// A vector of the elements at one depth, through a unit of the columns.
    pub fn along_columns(&self, emit: &mut Emitter, unit: &Position, depth: &Cut, inner: [&Position; 2]) -> String {
        let values: Vec<_> =
            places(self.outer.width).map(|place| self.element(emit, [unit, &place], depth, inner)).collect();
        emit.code.bind("b", &vector(&values))
    }
}

/// An invocation's variables: for each of its rows, a vector for each of its units of columns.
pub struct Sums {
    pub rows: Vec<Vec<String>>,
    pub ty: Type,
    pub width: u64,
}

impl Sums {
    pub fn new(emit: &mut Emitter, hint: &str, ty: Type, [rows, units]: [u64; 2], width: u64) -> Self {
        emit.scalars.ty(ty);
        let zero = format!("{}()", vector_type(ty, width));
        Self { rows: (0..rows).map(|_| (0..units).map(|_| emit.code.var(hint, &zero)).collect()).collect(), ty, width }
    }

    /// Adds to one sum the product of four elements of a row with four vectors of columns.
    pub fn add(&self, emit: &mut Emitter, sum: &str, row: &str, columns: &[String]) {
        let (ty, all) = (self.ty, vector_type(self.ty, self.width));
        let name = format!("add_products_{ty}x{}", self.width);
        emit.function(&name, || {
            format!(
                "fn {name}(sum: {all}, a: vec4<{ty}>, b0: {all}, b1: {all}, b2: {all}, b3: {all}) -> {all} {{\n    \
                 return fma({all}(a.w), b3, fma({all}(a.z), b2, fma({all}(a.y), b1, fma({all}(a.x), b0, sum))));\n}}\n"
            )
        });
        emit.code.line(format!("{sum} = {name}({sum}, {row}, {});", columns.join(", ")));
    }

    /// Stores the stage's results. `point_of` says where a row, a unit of columns and a place in that lie.
    ///
    /// A long epilogue is spelled for the first few rows only, in a loop that moves the next rows into their
    /// variables: indexing an array of sums would take them out of registers. Rows are taken in multiples of `together`.
    pub fn store(
        &self,
        emit: &mut Emitter,
        stage: &Stage,
        together: usize,
        point_of: impl Fn(&mut Emitter, &Position, u64, &Position) -> Point,
    ) {
        let each =
            (stage.cone(stage.stored()).len() + 2 * stage.stores.len()) * self.rows[0].len() * self.width as usize;
        let most = EPILOGUE_NODES[usize::from(!emit.is_software())] / each;
        let mut sizes = (1..=most / together).rev().map(|count| count * together);
        let size = sizes.find(|&size| self.rows.len().is_multiple_of(size)).unwrap_or(together);
        let turn = emit.code.open_loop("turn", (self.rows.len() / size) as u64);
        let mut points = Vec::new();
        for (row, sums) in (0..).zip(&self.rows[..size]) {
            for (unit, sum) in (0..).zip(sums) {
                for place in places(self.width) {
                    let mut point = point_of(emit, &(&turn * size as u64 + row), unit, &place);
                    let component = if self.width == 1 { "" } else { [".x", ".y", ".z", ".w"][place.offset as usize] };
                    point.results = vec![emit.code.fresh("result", &format!("{sum}{component}"))];
                    points.push(point);
                }
            }
        }
        emit.store_points(stage, &points);
        for (row, next) in self.rows.iter().zip(&self.rows[size..]) {
            let moves: Vec<_> = row.iter().zip(next).map(|(sum, next)| format!("{sum} = {next};")).collect();
            emit.code.line(moves.join(" "));
        }
        emit.code.close();
    }
}

pub fn emit(emit: &mut Emitter, stage: &Stage, product: &Product) {
    let Some(axes) = ProductAxes::of(stage, product.swapped) else { return };
    let ([batches, all_rows, all_columns], [tile_rows, tile_columns]) = (axes.sizes(stage), product.tile());
    let (down, across) = (all_rows.div_ceil(tile_rows), all_columns.div_ceil(tile_columns));
    let is_banded = |&band: &u64| down.is_multiple_of(band) && across > BAND && !emit.is_software();
    let band = (2..=BAND).rev().find(is_banded).unwrap_or(1);
    let mut tile = emit.code.coordinates(&emit.group, &[batches, down / band, across, band]);
    tile[1] = &tile[1] * band + &tile[3];
    let batch = cut::batch_point(emit, stage, &axes.batch, &tile[0]);
    let [row_width, column_width] = match product.sharing {
        Sharing::Workgroup => [1, 4],
        Sharing::Subgroup => [tile_rows / emit.threads, product.registers[1].into()],
        Sharing::None => [1, product.registers[1].into()],
    };
    let rows = Cut::new(stage, &axes.rows, tile_rows, row_width).at(&tile[1]);
    let columns = Cut::new(stage, &axes.columns, tile_columns, column_width).at(&tile[2]);
    let along: Vec<usize> = (0..stage.along.len()).map(|axis| stage.across.len() + axis).collect();
    let depth = Cut::new(stage, &along, product.depth.into(), 4);
    let left = Operand { stage, node: axes.row_operand, batch: &batch, outer: &rows };
    let right = Operand { stage, node: axes.column_operand, batch: &batch, outer: &columns };

    let grid = staged::Grid::new(emit, product);
    let sums = match product.sharing {
        Sharing::Workgroup => grid.product(emit, "sum", [&left, &right], &depth),
        Sharing::Subgroup | Sharing::None => broadcast::product(emit, product.sharing, [&left, &right], &depth),
    };
    sums.store(emit, stage, row_width as usize, |emit, row, unit, place| {
        let mut point = batch.clone();
        let (row_unit, row_place) = emit.code.divide(&grid.row(row), row_width);
        rows.enter(emit, &mut point, [&row_unit, &row_place]);
        columns.enter(emit, &mut point, [&grid.column_unit(unit), place]);
        point
    });
}

pub fn places(count: u64) -> impl Iterator<Item = Position> {
    (0..count).map(Position::constant)
}

fn vector_type(ty: Type, width: u64) -> String {
    if width == 1 { ty.name().into() } else { format!("vec{width}<{ty}>") }
}

fn vector(values: &[String]) -> String {
    if values.len() == 1 { values.concat() } else { format!("vec{}({})", values.len(), values.join(", ")) }
}
