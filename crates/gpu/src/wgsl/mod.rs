//! Spells a planned kernel in WGSL.

mod arrays;
mod attention;
mod blocks;
mod code;
mod emitter;
mod locals;
mod math;
mod memory;
mod module;
mod position;
mod product;
mod rows;
pub mod scalar;
mod scan;
mod scatter;
mod sort;
mod sweep;
mod teams;
mod transpose;

use gantry_plan::Plan;
use gantry_plan::kernel::Kernel;
use gantry_plan::launch::Launch;
use gantry_plan::launch::gpu::{GpuLaunch, Tiling, volume};
use gantry_plan::plan::{AllocationId, BufferId};
use gantry_plan::program::KernelId;

use emitter::Emitter;

/// A compute shader whose entry point is `main`.
///
/// Its source holds no offset, so equal kernels on different buffers nearly always have equal sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shader {
    pub source: String,
    /// The storage buffers of group 0, by binding number. The shader needs no uniforms and no zeroed workgroup memory.
    pub bindings: Vec<Binding>,
    /// The fewest invocations that a subgroup must have, if the shader uses subgroups.
    pub least_subgroup: Option<u32>,
}

/// Bytes of an allocation. The size is a multiple of 4, so it may pass the allocation's planned size by up to 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    pub allocation: AllocationId,
    pub offset: u64,
    pub size: u64,
    /// The same for all of a shader's bindings of one allocation, as wgpu requires.
    pub read_only: bool,
}

/// Why a kernel cannot be spelled for the plan's device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// The shader that runs `kernel` on `arguments`, with the plan's launch for it.
pub fn shader(plan: &Plan, kernel: KernelId, arguments: &[BufferId]) -> Result<Shader, Error> {
    let (Some(kernel), Some(Launch::Gpu(launch))) =
        (plan.kernels.get(kernel.index()), plan.launches.get(kernel.index()))
    else {
        return Err(Error("the plan has no GPU launch for the kernel".into()));
    };
    check(kernel, launch)?;
    let (arrays, views) = arrays::of_arguments(plan, kernel, arguments)?;
    let mut emit = Emitter::new(&plan.device, kernel, launch.workgroup_size[0], arrays, views);
    loop {
        let mut bodies = Vec::new();
        for (number, part) in launch.parts.iter().enumerate() {
            emit.start_part(number, part.workgroups);
            emit_part(&mut emit, &part.tiling);
            bodies.push(emit.finish_part()?);
        }
        if !emit.restart_if_stale() {
            return module::assemble(emit, launch, &bodies);
        }
    }
}

fn emit_part(emit: &mut Emitter, tiling: &Tiling) {
    let stage = &emit.part.stages[0];
    match tiling {
        Tiling::Flat { unroll } => blocks::emit_flat(emit, stage, (*unroll).into()),
        Tiling::Blocks(blocks) => blocks::emit(emit, stage, blocks),
        Tiling::Rows(rows) => rows::emit(emit, rows),
        Tiling::Transpose(transpose) => transpose::emit(emit, stage, transpose),
        Tiling::Product(product) => product::emit(emit, stage, product),
        Tiling::Attention(attention) => attention::emit(emit, stage, attention),
        Tiling::Sort(sort) => sort::emit(emit, sort),
        Tiling::Scan(scan) => scan::emit(emit, scan),
        Tiling::Scatter(scatter) => scatter::emit(emit, scatter),
    }
}

/// A launch may come from a file, and one that did not cover the kernel would leave results unwritten.
fn check(kernel: &Kernel, launch: &GpuLaunch) -> Result<(), Error> {
    let [threads, 1, 1] = launch.workgroup_size else {
        return Err(Error("a workgroup's invocations must lie along x".into()));
    };
    if kernel.parts.len() != launch.parts.len() || kernel.parts.iter().all(|part| part.stages.is_empty()) {
        return Err(Error(format!(
            "the launch has {} parts, and the kernel {}",
            launch.parts.len(),
            kernel.parts.len()
        )));
    }
    for (number, (part, own)) in kernel.parts.iter().zip(&launch.parts).enumerate() {
        if part.stages.is_empty() || own.tiling.workgroups(part, threads) != Some(own.workgroups) {
            let count = own.workgroups;
            return Err(Error(format!("{count} workgroups of {threads} with this tiling do not cover part {number}")));
        }
        if part
            .stages
            .iter()
            .any(|stage| volume(&[&part.rows[..], &stage.across].concat()).max(volume(&stage.along)) >> 31 > 0)
        {
            return Err(Error("the kernel has more points than the GPU's 32-bit indices can number".into()));
        }
        let scratch = part.scratch.map_or(0, |scratch| 4 * kernel.arguments[scratch as usize].elements);
        if matches!(&own.tiling, Tiling::Sort(sort) if sort.scratch_bytes(&part.stages[0], &kernel.arguments) > scratch)
        {
            return Err(Error(format!("this tiling needs more than the {scratch} bytes of scratch of part {number}")));
        }
    }
    let needed = launch.parts.iter().fold(0, |sum: u64, part| sum.saturating_add(part.workgroups));
    if volume(&launch.workgroups.map(u64::from)) < needed {
        return Err(Error(format!("the grid {:?} has fewer than the kernel's {needed} workgroups", launch.workgroups)));
    }
    Ok(())
}
