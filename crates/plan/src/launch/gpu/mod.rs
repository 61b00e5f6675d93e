//! Workgroups and tiles.
//!
//! Hardware wants neighbouring invocations on neighbouring addresses, workgroup memory, and a workgroup or more for
//! every core. A software device runs a workgroup as vector code on one thread, where every load is a gather and a
//! barrier is a coroutine switch. It wants workgroups of one vector, long invocations and large register tiles.

mod attention;
mod blocks;
mod local;
mod pieces;
mod product;
mod rows;
pub mod scan;
pub mod scatter;
pub mod sort;
mod sweep;
pub mod teams;
mod transpose;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use attention::{Attention, AttentionAxes};
pub use blocks::{Blocks, as_reduction};
pub use local::exchange_bytes;
pub use pieces::piece_length;
pub use product::{Product, ProductAxes, Sharing, operand_runs_along, tunable_tiles};
pub use rows::{RowStage, Rows};
pub use sweep::{Sweep, Team};
pub use transpose::Transpose;

use crate::Device;
use crate::device::Family;
use crate::kernel::{Argument, Kernel, Memory, Operation, Part, Stage};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GpuLaunch {
    /// Exactly what is dispatched.
    pub workgroups: [u32; 3],
    pub workgroup_size: [u32; 3],
    /// One for each part. They take consecutive ranges of the grid, numbered with x fastest.
    pub parts: Vec<PartLaunch>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartLaunch {
    pub workgroups: u64,
    pub tiling: Tiling,
}

/// How a part's points are dealt out to its workgroups and their invocations.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tiling {
    /// Each invocation takes `unroll` consecutive points.
    Flat {
        unroll: u32,
    },
    Blocks(Blocks),
    Rows(Rows),
    Transpose(Transpose),
    Product(Product),
    Attention(Attention),
    Sort(sort::SortTiling),
    Scan(scan::ScanTiling),
    Scatter(scatter::ScatterTiling),
}

impl Tiling {
    /// The workgroups of `threads` that cover the part, or `None` if this is no tiling of it.
    pub fn workgroups(&self, part: &Part, threads: u32) -> Option<u64> {
        match (self, part.stages.as_slice()) {
            (Self::Rows(rows), _) => rows.workgroups(part, threads),
            _ if has_rows(part) => None,
            (Self::Flat { unroll }, [stage]) => (stage.operation == Operation::Map && is_count(*unroll) && threads > 0)
                .then(|| volume(&stage.across).div_ceil(u64::from(threads) * u64::from(*unroll))),
            (Self::Blocks(blocks), [stage]) => blocks.workgroups(stage, threads),
            (Self::Transpose(transpose), [stage]) => transpose.workgroups(stage, threads),
            (Self::Product(product), [stage]) => product.workgroups(stage, threads),
            (Self::Attention(attention), [stage]) => attention.workgroups(stage, threads),
            (Self::Sort(sort), [stage @ Stage { operation: Operation::Sort { .. }, .. }]) => {
                sort.workgroups(stage, threads)
            }
            (Self::Scan(scan), [stage @ Stage { operation: Operation::Scan(_), .. }]) if is_count(scan.run) => {
                scan.teams.workgroups(stage, threads)
            }
            (Self::Scatter(scatter), [stage @ Stage { operation: Operation::Scatter { .. }, .. }]) if threads > 0 => {
                scatter.workgroups(stage, threads)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flat { unroll } => write!(f, "{} for each invocation", counted(u64::from(*unroll), "point")),
            Self::Blocks(blocks) => blocks.fmt(f),
            Self::Rows(rows) => rows.fmt(f),
            Self::Transpose(transpose) => transpose.fmt(f),
            Self::Product(product) => product.fmt(f),
            Self::Attention(attention) => attention.fmt(f),
            Self::Sort(sort) => sort.fmt(f),
            Self::Scan(scan) => scan.fmt(f),
            Self::Scatter(scatter) => scatter.fmt(f),
        }
    }
}

/// Chooses the workgroups and tiles of a kernel.
pub fn launch(kernel: &Kernel, device: &Device) -> GpuLaunch {
    // Each part may count on all of workgroup memory. If together they need more, they choose again with less.
    let mut allowed = device.clone();
    loop {
        let launch = launch_within(kernel, &allowed);
        if local::bytes(kernel, &launch, device) <= device.limits.local_bytes || allowed.limits.local_bytes < 1024 {
            return launch;
        }
        allowed.limits.local_bytes = allowed.limits.local_bytes * 2 / 3;
    }
}

fn launch_within(kernel: &Kernel, device: &Device) -> GpuLaunch {
    let is_product = |part: &Part| !has_rows(part) && Product::choose(&part.stages[0], device, None).is_some();
    let mut threads = kernel.parts.iter().map(|part| threads(part, device)).max().unwrap_or(1);
    if threads > Product::MOST_THREADS && !is_software(device) && kernel.parts.iter().any(is_product) {
        threads = Product::MOST_THREADS;
    }
    let parts = kernel.parts.iter().map(|part| part_launch(part, &kernel.arguments, device, threads)).collect();
    GpuLaunch::new(parts, threads, device)
}

/// XLA's launch for a kernel of one map: blocks of `threads`, each thread taking `unroll` consecutive points.
pub fn flat(kernel: &Kernel, device: &Device, threads: u32, unroll: u32) -> Option<GpuLaunch> {
    let [part] = kernel.parts.as_slice() else { return None };
    let tiling = Tiling::Flat { unroll };
    let workgroups = tiling.workgroups(part, threads).filter(|_| threads <= device.limits.workgroup_size)?;
    Some(GpuLaunch::new(vec![PartLaunch { workgroups, tiling }], threads, device))
}

/// Into about how many pieces fusion should cut the `along` points of a part of one reduction or contraction.
pub fn reduction_split(part: &Part, device: &Device) -> u64 {
    let [stage] = part.stages.as_slice() else { return 1 };
    if has_rows(part) || !matches!(stage.operation, Operation::Reduce(_) | Operation::Contract { .. }) {
        return 1;
    }
    let has_a_tile_for_each_core = volume(&stage.across) >= 32 * 64 * u64::from(device.cores);
    let pieces = match stage.operation {
        Operation::Contract { .. } if has_a_tile_for_each_core && !is_software(device) => 1,
        _ => Product::choose(stage, device, None)
            .map_or_else(|| Blocks::split(stage, device), |product| product.split(stage, device)),
    };
    // Every kernel's loop takes at least two points at a time.
    let rationed = device.limits.loop_iterations.map_or(1, |limit| volume(&stage.along).div_ceil(limit.max(1)));
    pieces.max(rationed).max(1)
}

/// The working space that a part needs in device memory.
pub fn scratch_bytes(part: &Part, arguments: &[Argument], device: &Device) -> u64 {
    match part.stages.as_slice() {
        [stage @ Stage { operation: Operation::Sort { .. }, .. }] => {
            sort::SortTiling::choose(stage, device, threads(part, device)).scratch_bytes(stage, arguments)
        }
        _ => 0,
    }
}

/// The workgroup size that a part would like: a power of two. It can do with another.
fn threads(part: &Part, device: &Device) -> u32 {
    let wanted = match part.stages.as_slice() {
        [stage] if !has_rows(part) => match stage.operation {
            Operation::Attention { .. } => Attention::threads(device),
            Operation::Sort { .. } => sort::SortTiling::threads(stage, device),
            Operation::Scan(_) => scan::threads(stage, device),
            Operation::Scatter { .. } => scatter::threads(stage, device),
            _ if Transpose::choose(stage, device, widest(device, 256)).is_some() => 256,
            _ => Product::choose(stage, device, None).map_or_else(|| Blocks::threads(stage, device), |it| it.size()),
        },
        _ => Rows::threads(part, device),
    };
    widest(device, wanted)
}

fn part_launch(part: &Part, arguments: &[Argument], device: &Device, threads: u32) -> PartLaunch {
    let in_word = part.stages.iter().flat_map(|stage| &stage.stores).map(|store| match store.memory {
        Memory::Argument(number) => 4 / arguments[number as usize].element.bytes().clamp(1, 4) as u32,
        Memory::Local(_) => 1,
    });
    let word = in_word.max().unwrap_or(1);
    let tiling = match part.stages.as_slice() {
        [stage] if !has_rows(part) => match stage.operation {
            Operation::Attention { .. } => Tiling::Attention(Attention::choose(stage, device, threads)),
            Operation::Sort { .. } => Tiling::Sort(sort::SortTiling::choose(stage, device, threads)),
            Operation::Scan(_) => Tiling::Scan(scan::tiling(stage, device, threads)),
            Operation::Scatter { .. } => Tiling::Scatter(scatter::tiling(stage, device)),
            _ => Transpose::choose(stage, device, threads)
                .map(Tiling::Transpose)
                .or_else(|| Product::choose(stage, device, Some(threads)).map(Tiling::Product))
                .unwrap_or_else(|| Tiling::Blocks(Blocks::choose(stage, device, threads, word))),
        },
        _ => Tiling::Rows(Rows::choose(part, device, threads)),
    };
    PartLaunch { workgroups: tiling.workgroups(part, threads).unwrap_or(1), tiling }
}

impl GpuLaunch {
    fn new(parts: Vec<PartLaunch>, threads: u32, device: &Device) -> Self {
        let total = parts.iter().fold(0, |sum: u64, part| sum.saturating_add(part.workgroups)).max(1);
        let [limit_x, limit_y, _] = device.limits.grid.map(u64::from);
        let layers = total.div_ceil(limit_x);
        let z = layers.div_ceil(limit_y);
        let y = layers.div_ceil(z);
        let workgroups = [total.div_ceil(y * z), y, z].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        Self { workgroups, workgroup_size: [threads, 1, 1], parts }
    }
}

/// The number of points in a box.
pub fn volume(extents: &[u64]) -> u64 {
    extents.iter().fold(1, |points, &extent| points.saturating_mul(extent))
}

fn has_rows(part: &Part) -> bool {
    part.stages.len() != 1 || !part.rows.is_empty() || !part.locals.is_empty()
}

fn is_software(device: &Device) -> bool {
    device.family == Family::Software
}

/// Whether a number in a tiling, which may come from a file, is one that a shader can be unrolled by.
fn is_count(count: u32) -> bool {
    (1..=1024).contains(&count)
}

/// The largest power of two that is at most `number`, or 1.
fn power_below(number: u64) -> u32 {
    1 << number.max(1).ilog2().min(30)
}

/// The largest workgroup size up to `wanted` that the device allows.
fn widest(device: &Device, wanted: u32) -> u32 {
    power_below(u64::from(wanted.min(device.limits.workgroup_size)))
}

/// The invocations that run in lockstep.
fn warp(device: &Device) -> u32 {
    widest(device, device.occupancy.warp)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
