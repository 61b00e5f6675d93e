//! The workgroup memory that a launch may need. The parts of a kernel share the arrays of one purpose and type.

use std::collections::BTreeMap;

use super::blocks::points_in;
use super::{GpuLaunch, Tiling, Transpose, as_reduction};
use crate::Device;
use crate::kernel::{Kernel, Operation, Stage, Type};

/// The bytes that a workgroup's folds exchange at once, unless one fold needs more.
pub fn exchange_bytes(device: &Device) -> u64 {
    device.limits.local_bytes / 8
}

/// An upper bound for maps, reductions and products: it counts the locals that end up in registers too.
pub(super) fn bytes(kernel: &Kernel, launch: &GpuLaunch, device: &Device) -> u64 {
    let threads = u64::from(launch.workgroup_size[0]);
    let mut arrays: BTreeMap<(&str, usize, u8), u64> = BTreeMap::new();
    let mut need = |purpose, number, ty: Type, elements: u64| {
        let bytes = arrays.entry((purpose, number, ty as u8)).or_default();
        *bytes = elements.saturating_mul(ty.bytes()).max(*bytes);
    };
    let exchanged = |stage: &Stage, points: u64| {
        let Operation::Reduce(folds) = &as_reduction(stage).operation else { return Vec::new() };
        let of_type = |ty: Type| {
            let counts = folds.iter().map(|fold| fold.combiner.parameters.iter().filter(|&&own| own == ty).count() / 2);
            let (all, most) = (counts.clone().sum::<usize>() as u64, counts.max().unwrap_or(0) as u64);
            (ty, (all * points * threads).min((exchange_bytes(device) / ty.bytes()).max(most * threads)))
        };
        Type::ALL.iter().copied().map(of_type).collect()
    };
    for (part, own) in kernel.parts.iter().zip(&launch.parts) {
        let (stage, mut partials) = (&part.stages[0], Vec::new());
        match &own.tiling {
            Tiling::Blocks(blocks) if blocks.team.lanes > 1 => {
                partials = exchanged(stage, points_in(&blocks.block));
            }
            Tiling::Rows(rows) => {
                let teams = threads / u64::from(rows.team.lanes);
                for (number, local) in part.locals.iter().enumerate() {
                    need("local", number, local.ty, local.elements.saturating_mul(teams));
                }
                partials.extend(part.stages.iter().filter(|_| teams < threads).flat_map(|stage| exchanged(stage, 1)));
            }
            Tiling::Transpose(transpose) => {
                for (number, &node) in transpose.turned.iter().enumerate() {
                    need("square", number, stage.nodes[node].ty, Transpose::SIDE * (Transpose::SIDE + 1));
                }
            }
            Tiling::Product(product) => {
                for (side, elements) in product.slices().into_iter().enumerate() {
                    need("slice", side, stage.nodes[stage.operation.operands()[0]].ty, elements);
                }
            }
            _ => {}
        }
        partials.into_iter().for_each(|(ty, elements)| need("partial", 0, ty, elements));
    }
    arrays.into_values().fold(0, |sum, bytes| sum.saturating_add(bytes.saturating_add(15) / 16 * 16))
}
