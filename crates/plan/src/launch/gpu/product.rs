//! Dots and convolutions, as tiled matrix products.

use std::fmt;

use gantry_hlo::named_enum;
use serde::{Deserialize, Serialize};

use super::sweep::{runs_along, weight};
use super::{is_count, is_software, volume, warp};
use crate::Device;
use crate::kernel::{Index, Node, NodeId, Operation, Stage, Type};

named_enum! {
    /// How the invocations of a workgroup share the operands of its tile.
    Sharing {
        /// Both operands go through workgroup memory.
        Workgroup = "workgroup",
        /// The workgroup is one subgroup. Each lane loads some of the rows, and broadcasts them.
        Subgroup = "subgroup",
        /// Every invocation loads all the rows, from addresses that are the same for all.
        None = "none",
    }
}

/// A workgroup computes one tile of one batch. All axes of the rows count as one, and so do those of the columns and of
/// the depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Product {
    /// Whether the rows are those of `rhs`.
    pub swapped: bool,
    /// The workgroup's invocations, as rows by columns.
    pub invocations: [u32; 2],
    /// The rows and columns that each of them sums in registers.
    pub registers: [u32; 2],
    /// The depth of each step, a multiple of 4.
    pub depth: u32,
    pub sharing: Sharing,
}

/// A contraction's operands, and its `across` axes by the part that they play.
#[derive(Clone, Debug)]
pub struct ProductAxes {
    pub row_operand: NodeId,
    pub column_operand: NodeId,
    pub batch: Vec<usize>,
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

impl ProductAxes {
    pub fn of(stage: &Stage, swapped: bool) -> Option<Self> {
        let Operation::Contract { lhs, rhs } = stage.operation else { return None };
        let (row_operand, column_operand) = if swapped { (rhs, lhs) } else { (lhs, rhs) };
        let dependence = stage.dependence(0);
        let (of_rows, of_columns) = (dependence[row_operand.index()], dependence[column_operand.index()]);
        let (others, rows): (Vec<_>, _) = (0..stage.across.len()).partition(|&axis| of_columns.contains(axis));
        let (batch, columns) = others.into_iter().partition(|&axis| of_rows.contains(axis));
        Some(Self { row_operand, column_operand, batch, rows, columns })
    }

    /// The numbers of batches, rows and columns.
    pub fn sizes(&self, stage: &Stage) -> [u64; 3] {
        [&self.batch, &self.rows, &self.columns].map(|axes| size_of(stage, axes))
    }
}

pub(super) fn size_of(stage: &Stage, axes: &[usize]) -> u64 {
    axes.iter().fold(1, |points, &axis| points.saturating_mul(stage.across[axis]))
}

/// How many steps cover an extent. Choosing a tile mostly divides, and most steps allow a shift.
fn covering(extent: u64, step: u64) -> u64 {
    if step.is_power_of_two() { extent.saturating_add(step - 1) >> step.ilog2() } else { extent.div_ceil(step) }
}

/// What the choice of a tile depends on.
struct Problem {
    swapped: bool,
    sizes: [u64; 3],
    depth: u64,
    ty: Type,
    /// The row operand, and the column operand.
    sides: [Side; 2],
    /// Whether neighbouring columns are stored side by side.
    stores_columns: bool,
}

struct Side {
    /// The instructions for one element.
    weight: f64,
    /// Whether pairs of elements lie side by side along the depth, and along the operand's own rows or columns.
    pairs: [bool; 2],
}

impl Side {
    fn of(stage: &Stage, operand: NodeId, outer: &[usize]) -> Self {
        let (extents, index) = (stage.extents(&[]), main_load(stage, operand));
        let depth = (stage.across.len()..extents.len()).last();
        let runs = |axis: Option<usize>| axis.filter(|&axis| index.is_some_and(|index| runs_along(stage, index, axis)));
        let is_even = |axis: usize| {
            let mut others = index.iter().flat_map(|index| &index.terms).filter(|(_, stride)| stride.abs() != 1);
            extents[axis].is_multiple_of(2) && others.all(|(_, stride)| stride % 2 == 0)
        };
        Self {
            weight: stage.cone([operand]).iter().map(|&node| weight(&stage.nodes[node].node)).sum::<u64>() as f64,
            pairs: [depth, outer.last().copied()].map(|axis| runs(axis).is_some_and(is_even)),
        }
    }

    /// The time of one element for each lane of a software device, which takes `width` neighbours.
    fn software_time(&self, width: u32) -> f64 {
        let is_paired = self.pairs[0] || (self.pairs[1] && width.is_multiple_of(2));
        self.weight / 2.0 + if is_paired { 10.0 } else { 24.0 }
    }
}

impl Problem {
    fn of(stage: &Stage, swapped: bool) -> Option<Self> {
        let axes = ProductAxes::of(stage, swapped)?;
        Some(Self {
            swapped,
            sizes: axes.sizes(stage),
            depth: volume(&stage.along),
            ty: stage.nodes[axes.row_operand].ty,
            sides: [Side::of(stage, axes.row_operand, &axes.rows), Side::of(stage, axes.column_operand, &axes.columns)],
            stores_columns: axes.columns.last().is_some_and(|axis| axis + 1 == stage.across.len()),
        })
    }
}

impl Product {
    pub(super) const MOST_THREADS: u32 = 256;

    /// The best tile, for workgroups of `threads` if that is given. `None` if the product is too thin for tiles to pay.
    pub(super) fn choose(stage: &Stage, device: &Device, threads: Option<u32>) -> Option<Self> {
        let problems = [Problem::of(stage, false)?, Problem::of(stage, true)?];
        let [_, rows, columns] = problems[0].sizes;
        let (thinnest, widest) = if is_software(device) { (2, u64::from(warp(device))) } else { (8, 16) };
        if rows.min(columns) < thinnest || rows.max(columns) < widest || problems[0].depth < 4 {
            return None;
        }
        let mut best: Option<(f64, Self)> = None;
        for problem in &problems {
            let (tiles, time): (_, fn(&Self, &Problem, &Device) -> f64) = match is_software(device) {
                true => (software_tiles(problem, device), Self::software_time),
                false => (hardware_tiles(problem, device), Self::hardware_time),
            };
            for tile in tiles.into_iter().filter(|tile| threads.is_none_or(|threads| threads == tile.size())) {
                let time = time(&tile, problem, device) * device.tile_bias(tile.registers, tile.depth);
                best = best.filter(|&(least, _)| least <= time).or(Some((time, tile)));
            }
        }
        best.map(|(_, tile)| tile)
    }

    /// The invocations of a workgroup.
    pub(super) fn size(&self) -> u32 {
        self.invocations[0] * self.invocations[1]
    }

    /// The rows and columns of a workgroup's tile.
    pub fn tile(&self) -> [u64; 2] {
        [0, 1].map(|side| u64::from(self.invocations[side]) * u64::from(self.registers[side]))
    }

    /// The elements of each operand in workgroup memory. A vector pads each line, so that lines start in different banks.
    pub(super) fn slices(&self) -> [u64; 2] {
        let ([rows, columns], depth) = (self.tile(), u64::from(self.depth));
        if self.sharing == Sharing::Workgroup { [rows * (depth + 4), depth * (columns + 4)] } else { [0; 2] }
    }

    pub(super) fn shared_bytes(&self, ty: Type) -> u64 {
        self.slices().iter().sum::<u64>() * ty.bytes()
    }

    pub(super) fn is_sound(&self, threads: u32) -> bool {
        let ([down, across], [rows, columns]) = (self.invocations, self.registers);
        [down, across, rows, columns, self.depth].into_iter().all(is_count)
            && self.size() == threads
            && self.depth.is_multiple_of(4)
            && match self.sharing {
                Sharing::Workgroup => columns.is_multiple_of(4) && threads.is_power_of_two(),
                Sharing::Subgroup => down == 1 && columns <= 4 && rows.is_multiple_of(across),
                Sharing::None => down == 1 && columns <= 4,
            }
    }

    pub(super) fn workgroups(&self, stage: &Stage, threads: u32) -> Option<u64> {
        let sizes = ProductAxes::of(stage, self.swapped)?.sizes(stage);
        self.is_sound(threads).then(|| self.tiles(sizes))
    }

    /// The pieces of the depth that give every core a workgroup, if that saves more than a launch and each is still deep.
    pub(super) fn split(&self, stage: &Stage, device: &Device) -> u64 {
        let (workgroups, cores) = (self.workgroups(stage, self.size()).unwrap_or(1), u64::from(device.cores));
        let busy = 4.0 * volume(&stage.extents(&[])) as f64 / device.rates.flops;
        let pays = busy * (cores as f64 / workgroups as f64 - 1.0) > 2.0 * device.rates.launch_seconds;
        let least_depth = if is_software(device) { 1024 } else { 256 };
        if 2 * workgroups > cores || !pays {
            1
        } else {
            (2 * cores / workgroups).min(volume(&stage.along) / least_depth)
        }
    }

    fn tiles(&self, [batches, rows, columns]: [u64; 3]) -> u64 {
        volume(&[batches, covering(rows, self.tile()[0]), covering(columns, self.tile()[1])])
    }

    /// In a core's issue slots. A word from workgroup memory costs more than a multiply-add, and a core with few
    /// invocations waits for memory.
    fn hardware_time(&self, problem: &Problem, device: &Device) -> f64 {
        let ([rows, columns], [tile_rows, tile_columns]) = (self.registers.map(f64::from), self.tile());
        let (tiles, cores) = (self.tiles(problem.sizes), u64::from(device.cores));
        let fetched = tile_rows as f64 * problem.sides[0].weight + tile_columns as f64 * problem.sides[1].weight;
        let step = f64::from(self.size()) * (rows * columns + 1.5 * (rows + columns) + 24.0 / f64::from(self.depth));
        let depth = covering(problem.depth, self.depth.into()) as f64 * f64::from(self.depth);
        let stores = (tile_rows * tile_columns) as f64 * if problem.stores_columns { 16.0 } else { 128.0 };
        let rounds = tiles.div_ceil(cores) as f64;
        let waiting = (256.0 / (rounds * f64::from(self.size()))).max(1.0).sqrt();
        rounds * ((step + fetched / 2.0) * depth + stores) * waiting * if tiles < cores { 1.25 } else { 1.0 }
    }

    /// In vector multiply-adds. A gather costs about thirty, and fetches two words where they lie side by side. A little
    /// of the time to compile counts too, which keeps small products' tiles small.
    fn software_time(&self, problem: &Problem, device: &Device) -> f64 {
        let ([rows, columns], [left, right]) = (self.registers.map(f64::from), &problem.sides);
        let row = match self.sharing {
            Sharing::Subgroup => 1.0 + left.software_time(self.registers[0] / self.size()) / f64::from(self.size()),
            _ => 1.0 + left.weight / 3.0,
        };
        let column = right.software_time(self.registers[1]);
        let step = rows * columns + rows * row + columns * column + 60.0 / f64::from(self.depth);
        let store = match (problem.stores_columns, columns > 1.0) {
            (true, true) => 20.0,
            (true, false) => 35.0,
            (false, _) => 70.0,
        };
        let rounds = self.tiles(problem.sizes).div_ceil(device.cores.into()) as f64;
        let compiling = 1500.0 * rows * columns * f64::from(self.depth) / f64::from(device.cores);
        rounds * (step * problem.depth as f64 + rows * columns * store + 400.0) + compiling / 2.0
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([rows, columns], [own_rows, own_columns]) = (self.tile(), self.registers);
        write!(f, "{rows}×{columns} tiles, {own_rows}×{own_columns} for each invocation, {} deep", self.depth)?;
        f.write_str(match self.sharing {
            Sharing::Workgroup => ", through workgroup memory",
            Sharing::Subgroup => ", with rows broadcast in the subgroup",
            Sharing::None => "",
        })
    }
}

/// The registers and depths that are worth measuring on a large square product.
pub fn tunable_tiles(device: &Device) -> Vec<([u32; 2], u32)> {
    match is_software(device) {
        true => vec![([64, 2], 4), ([32, 2], 4), ([16, 4], 4), ([16, 2], 4), ([8, 2], 8)],
        false => vec![([8, 8], 16), ([8, 8], 8), ([8, 4], 16), ([8, 4], 8), ([4, 4], 16), ([4, 4], 8)],
    }
}

/// Whether the operand's loads mostly run along `axis`.
pub fn operand_runs_along(stage: &Stage, operand: NodeId, axis: usize) -> bool {
    main_load(stage, operand).is_some_and(|index| runs_along(stage, index, axis))
}

/// The index of the operand's load that varies along the most axes.
fn main_load(stage: &Stage, operand: NodeId) -> Option<&Index> {
    let dependence = stage.dependence(0);
    let loads = stage.cone([operand]).into_iter().filter(|&node| matches!(stage.nodes[node].node, Node::Load { .. }));
    stage.nodes[loads.max_by_key(|node| dependence[node.index()].0.count_ones())?].node.index()
}

fn hardware_tiles(problem: &Problem, device: &Device) -> Vec<Product> {
    let mut tiles = Vec::with_capacity(7 * 6 * 2);
    for invocations in [[16, 16], [8, 16], [16, 8], [8, 8], [32, 8], [32, 4], [16, 4]] {
        for registers in [[8, 8], [8, 4], [4, 8], [4, 4], [2, 4], [1, 4]] {
            for depth in [16, 8] {
                let tile =
                    Product { swapped: problem.swapped, invocations, registers, depth, sharing: Sharing::Workgroup };
                let words = u64::from(registers[0] * registers[1] + 4 * registers[1]) * problem.ty.bytes() / 4;
                let fits = tile.shared_bytes(problem.ty) <= device.limits.local_bytes
                    && tile.size() <= device.limits.workgroup_size
                    && 2 * words <= device.occupancy.registers_per_thread.into();
                tiles.extend(fits.then_some(tile));
            }
        }
    }
    tiles
}

fn software_tiles(problem: &Problem, device: &Device) -> Vec<Product> {
    let lanes = warp(device);
    let broadcasts = device.features.subgroups && problem.ty == Type::F32;
    let mut tiles = Vec::new();
    for rows in [64, 56, 48, 40, 32, 24, 16, 8, 7, 6, 5, 4, 3, 2] {
        for columns in [4, 2, 1] {
            let sharing = if broadcasts && rows % lanes == 0 { Sharing::Subgroup } else { Sharing::None };
            let (swapped, invocations, registers) = (problem.swapped, [1, lanes], [rows, columns]);
            let depth = if rows <= 8 && problem.depth.is_multiple_of(8) { 8 } else { 4 };
            // Two columns for each lane are one cache line, which the previous workgroup has prefetched.
            let is_short = rows <= 16 || (sharing == Sharing::Subgroup && columns <= 2);
            tiles.extend(is_short.then_some(Product { swapped, invocations, registers, depth, sharing }));
        }
    }
    tiles
}
