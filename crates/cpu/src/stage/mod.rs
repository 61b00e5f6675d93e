//! The pieces of a kernel, each compiled for its own extents.
//!
//! Maps and reductions are loop nests. The other operations work on blocks in their thread's scratch, with one nest
//! that computes a block's operands and another that finishes and stores its results.

mod attention;
mod blocks;
mod keys;
mod multiplier;
mod operand;
mod plain;
mod product;
mod rows;
mod scan;
mod scatter;
mod sort;

use std::ops::Range;

use gantry_plan::kernel::{Axes, Kernel, Operation, Part, Stage};
use gantry_plan::launch::cpu::{CpuLaunch, cut, leading_axes, tiled};
use rustc_hash::FxHashMap;

use crate::VectorSet;
use crate::tile::{Frame, Needs, Scope};

/// The range of each axis that a piece covers.
type Piece = [Range<i64>];

trait Code: Send + Sync {
    /// The frame's region is the piece to begin with.
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>);
}

pub(crate) struct Compiled {
    codes: Vec<Box<dyn Code>>,
    /// Each with its position in `codes`.
    pieces: Vec<(usize, Vec<Range<i64>>)>,
}

impl Compiled {
    /// The kernel must have been validated.
    pub fn new(kernel: &Kernel, launch: &CpuLaunch, set: VectorSet, needs: &mut Needs) -> Self {
        let mut compiled = Self { codes: Vec::new(), pieces: Vec::new() };
        for (part, counts) in kernel.parts.iter().zip(&launch.partitions) {
            let mut by_extents = FxHashMap::default();
            for piece in 0..counts.iter().product() {
                let ranges = ranges(part, counts, piece);
                let extents: Vec<u64> = ranges.iter().map(|range| (range.end - range.start) as u64).collect();
                let code = *by_extents.entry(extents).or_insert_with_key(|extents| {
                    needs.start_piece();
                    compiled.codes.push(compile(kernel, part, extents, set, needs));
                    compiled.codes.len() - 1
                });
                compiled.pieces.push((code, ranges));
            }
        }
        compiled
    }

    pub fn pieces(&self) -> usize {
        self.pieces.len()
    }

    pub fn run(&self, piece: usize, frame: &mut Frame<'_>) {
        let (code, ranges) = &self.pieces[piece];
        frame.region[..ranges.len()].clone_from_slice(ranges);
        self.codes[*code].run(ranges, frame);
    }
}

fn is_single(part: &Part) -> bool {
    part.stages.len() == 1 && part.rows.is_empty() && part.locals.is_empty()
}

/// Of every axis of a single stage, or of the rows of several.
fn ranges(part: &Part, counts: &[u64], mut piece: u64) -> Vec<Range<i64>> {
    let extents = if is_single(part) { part.stages[0].extents(&[]) } else { part.rows.clone() };
    let mut ranges: Vec<_> = extents.iter().map(|&extent| 0..extent as i64).collect();
    for (axis, &count) in counts.iter().enumerate().rev() {
        let range = cut(extents[axis], count, piece % count, axis + 1 == leading_axes(part).len());
        ranges[axis] = range.start as i64..range.end as i64;
        piece /= count;
    }
    ranges
}

fn compile(kernel: &Kernel, part: &Part, extents: &[u64], set: VectorSet, needs: &mut Needs) -> Box<dyn Code> {
    if !is_single(part) {
        return Box::new(rows::Rows::new(kernel, part, extents, set, needs));
    }
    let stage = &part.stages[0];
    let scope = Scope { set, arguments: &kernel.arguments, locals: &[], stage };
    match &stage.operation {
        Operation::Attention { query, key, score, value } => {
            Box::new(attention::Attention::new(scope, [*query, *key, *score, *value], extents, needs))
        }
        Operation::Scan(fold) => Box::new(scan::Scan::new(scope, fold, extents, needs)),
        Operation::Sort { inputs, comparator, keep } => {
            Box::new(sort::Sort::new(scope, inputs, comparator, *keep, extents, needs))
        }
        Operation::Scatter { targets, index, guard, updates, combiner } => {
            let scatter = scatter::Scatter { targets, index, guard: *guard, updates, combiner };
            scatter.compile(scope, extents, needs)
        }
        _ => match tiled(part) {
            Some(roles) => Box::new(product::Tiled::new(scope, roles, extents, needs)),
            None => Box::new(plain::nest(scope, 0, extents, needs)),
        },
    }
}

/// A stage's independent axes, the part's `rows` among them, and those that it runs along.
fn axes(stage: &Stage, rows: usize) -> [Axes; 2] {
    let across = Axes::below(rows + stage.across.len());
    [across, Axes::below(rows + stage.across.len() + stage.along.len()).without(across)]
}

fn points(axes: Axes, extents: &[u64]) -> usize {
    axes.iter().fold(1, |points: usize, axis| points.saturating_mul(extents[axis] as usize))
}
