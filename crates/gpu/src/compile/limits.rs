//! Whether the adapter can run a plan, which may have been made for another profile.

use std::borrow::Cow;

use gantry_plan::Plan;
use gantry_plan::device::DeviceKind;
use gantry_plan::launch::gpu::GpuLaunch;

use crate::array::padded;
use crate::wgsl::Shader;
use crate::{Error, Gpu};

/// The plan to spell shaders from: it has no number type that the adapter lacks.
pub fn adapted<'a>(gpu: &Gpu, plan: &'a Plan) -> Result<Cow<'a, Plan>, Error> {
    if plan.device.kind == DeviceKind::Cpu {
        let name = &plan.device.name;
        return Err(Error::Unsupported(format!("the plan is for `{name}`, which is a CPU; plan for a GPU instead")));
    }
    if let Some(refusal) = plan.refusals.first() {
        return Err(Error::Unsupported(refusal.reason.clone()));
    }
    gpu.check_array_size(plan.buffers.iter().map(|buffer| padded(buffer.size)).max().unwrap_or(0))?;
    for allocation in &plan.allocations {
        gpu.within("bytes in one buffer", padded(allocation.size), gpu.raw.limits().max_buffer_size)?;
    }
    let (planned, present) = (&plan.device.features, &gpu.device().features);
    let mut plan = Cow::Borrowed(plan);
    if (planned.f64 && !present.f64) || (planned.i64 && !present.i64) {
        let features = &mut plan.to_mut().device.features;
        features.f64 &= present.f64;
        features.i64 &= present.i64;
    }
    Ok(plan)
}

pub fn check_dispatch(gpu: &Gpu, step: &str, launch: &GpuLaunch, shader: &Shader) -> Result<(), Error> {
    let limits = gpu.raw.limits();
    let product = |sizes: [u32; 3]| sizes.into_iter().fold(1_u64, |product, size| product.saturating_mul(size.into()));
    let [x, y, z] = launch.workgroup_size.map(u64::from);
    let widest = launch.workgroups.into_iter().max().unwrap_or(0).into();
    let largest = shader.bindings.iter().map(|binding| binding.size).max().unwrap_or(0);
    let needs: [(&str, u64, u64); 7] = [
        (
            "invocations in a workgroup",
            product(launch.workgroup_size),
            limits.max_compute_invocations_per_workgroup.into(),
        ),
        ("invocations along a workgroup's x", x, limits.max_compute_workgroup_size_x.into()),
        ("invocations along a workgroup's y", y, limits.max_compute_workgroup_size_y.into()),
        ("invocations along a workgroup's z", z, limits.max_compute_workgroup_size_z.into()),
        ("workgroups in one dimension", widest, limits.max_compute_workgroups_per_dimension.into()),
        ("storage bindings", shader.bindings.len() as u64, limits.max_storage_buffers_per_shader_stage.into()),
        ("bytes in one binding", largest, limits.max_storage_buffer_binding_size),
    ];
    if let Some((what, needed, allowed)) = needs.into_iter().find(|(_, needed, allowed)| needed > allowed) {
        return gpu.within(&format!("{what} for `{step}`"), needed, allowed);
    }
    shader.bindings.iter().try_for_each(|binding| check_offset(gpu, step, binding.offset))?;
    if !gpu.device().features.subgroups && shader.least_subgroup.is_some() {
        let adapter = &gpu.adapter().name;
        let message = format!("`{step}` uses subgroups, which {adapter} lacks; plan for this adapter instead");
        return Err(Error::Unsupported(message));
    }
    shader.least_subgroup.map_or(Ok(()), |least| {
        let allowed = gpu.adapter().raw.get_info().subgroup_min_size;
        gpu.within(&format!("invocations in a subgroup for `{step}`"), least.into(), allowed.into())
    })
}

pub fn check_offset(gpu: &Gpu, step: &str, offset: u64) -> Result<(), Error> {
    let alignment = gpu.raw.limits().min_storage_buffer_offset_alignment;
    if offset.is_multiple_of(alignment.into()) {
        return Ok(());
    }
    let adapter = &gpu.adapter().name;
    Err(Error::Unsupported(format!(
        "`{step}` binds offset {offset}, but {adapter} needs an alignment of {alignment}; plan for this adapter instead"
    )))
}
