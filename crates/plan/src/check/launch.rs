//! A launch suits its kernel and its device.

use super::{Checked, require};
use crate::Device;
use crate::device::DeviceKind;
use crate::kernel::Kernel;
use crate::launch::Launch;
use crate::launch::cpu::{CpuLaunch, leading_axes};
use crate::launch::gpu::GpuLaunch;

pub(super) fn check(launch: &Launch, kernel: &Kernel, device: &Device) -> Checked {
    match (launch, device.kind) {
        (Launch::Cpu(launch), DeviceKind::Cpu) => cpu(launch, kernel),
        (Launch::Gpu(launch), DeviceKind::Cuda | DeviceKind::Wgpu) => gpu(launch, kernel, device),
        _ => Err(format!("its launch is not for a {} device", device.kind)),
    }
}

fn cpu(launch: &CpuLaunch, kernel: &Kernel) -> Checked {
    require!(launch.partitions.len() == kernel.parts.len(), "its launch does not have a partition for each part");
    for (counts, part) in launch.partitions.iter().zip(&kernel.parts) {
        let extents = leading_axes(part);
        let fits =
            counts.len() <= extents.len() && counts.iter().zip(extents).all(|(n, extent)| (1..=*extent).contains(n));
        require!(fits, "axes of {extents:?} cannot be cut into {counts:?} pieces");
    }
    Ok(())
}

fn gpu(launch: &GpuLaunch, kernel: &Kernel, device: &Device) -> Checked {
    let GpuLaunch { workgroups, workgroup_size, parts } = launch;
    let limits = &device.limits;
    let product = |counts: &[u32; 3]| counts.iter().map(|&count| u128::from(count)).product::<u128>();
    let fits = (1..=limits.workgroup_size.into()).contains(&product(workgroup_size));
    require!(
        fits,
        "its workgroups of {workgroup_size:?} are not within the device's limit of {}",
        limits.workgroup_size
    );
    let fits = workgroups.iter().zip(limits.grid).all(|(count, limit)| (1..=limit).contains(count));
    require!(fits, "its grid of {workgroups:?} is not within the device's limit of {:?}", limits.grid);
    require!(parts.len() == kernel.parts.len(), "its launch does not have a tiling for each part");
    let needed: u128 = parts.iter().map(|part| u128::from(part.workgroups)).sum();
    require!(needed <= product(workgroups), "its grid of {workgroups:?} does not hold its {needed} workgroups");
    Ok(())
}
