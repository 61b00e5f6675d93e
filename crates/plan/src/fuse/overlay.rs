//! Finds the results that a kernel can write over its inputs.

use std::cmp::Ordering;

use super::digits;
use super::draft::distinct;
use crate::kernel::{Access, Index, Kernel, Memory, Operation, Part, Stage};

/// The pairs of a `Read` and a `Write` argument in which each element of the first is last loaded where it is stored to.
pub fn overlays(kernel: &Kernel) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    for (number, part) in kernel.parts.iter().enumerate() {
        let others = || {
            kernel.parts.iter().enumerate().filter(|&(other, _)| other != number).flat_map(|(_, other)| &other.stages)
        };
        for (position, stage) in part.stages.iter().enumerate() {
            let loaded = distinct(stage.loads().map(|(_, memory, _)| memory));
            for store in &stage.stores {
                let Memory::Argument(write) = store.memory else { continue };
                let target = kernel.arguments[write as usize];

                if target.access != Access::Write || stored_points(part, stage) != Some(target.elements) {
                    continue;
                }
                for &memory in &loaded {
                    let Memory::Argument(read) = memory else { continue };
                    let source = kernel.arguments[read as usize];
                    if source.access == Access::Read
                        && (source.elements, source.element.bytes()) == (target.elements, target.element.bytes())
                        && is_loaded_in_time(part, position, memory, &store.index)
                        && others().flat_map(Stage::loads).all(|(_, other, _)| other != memory)
                    {
                        pairs.push((read as usize, write as usize));
                    }
                }
            }
        }
    }
    pairs
}

/// `None` for a sort, which moves elements.
fn stored_points(part: &Part, stage: &Stage) -> Option<u64> {
    let along = match stage.operation {
        Operation::Sort { .. } => return None,
        Operation::Scan(_) => stage.along.as_slice(),
        _ => &[],
    };
    part.rows.iter().chain(&stage.across).chain(along).try_fold(1_u64, |count, &extent| count.checked_mul(extent))
}

/// Whether the part loads each element of `memory` only at the point that stores at `stored`, or earlier in its row.
fn is_loaded_in_time(part: &Part, storing: usize, memory: Memory, stored: &Index) -> bool {
    part.stages.iter().enumerate().all(|(position, stage)| {
        let is_folded = |node| {
            !matches!(stage.operation, Operation::Scan(_)) && stage.cone(stage.operation.operands()).contains(&node)
        };
        let in_own_row = |index: &Index, axis: usize| {
            let stride = stored.stride(axis);
            let (low, high) = (stride as u64, (stride as u64).saturating_mul(part.rows[axis]));
            stride > 0
                && index.stride(axis) == stride
                && digits::is_clear(index, &stage.extents(&part.rows), axis, low, high)
        };
        stage.loads().filter(|(_, other, _)| *other == memory).all(|(node, _, index)| match position.cmp(&storing) {
            Ordering::Less => (0..part.rows.len()).all(|axis| in_own_row(index, axis)),
            Ordering::Equal => index == stored && !is_folded(node),
            Ordering::Greater => false,
        })
    })
}
