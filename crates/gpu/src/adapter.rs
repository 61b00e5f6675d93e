//! The adapters of this machine or browser, and the profile that the planner needs of each.

use gantry_plan::Device;
use gantry_plan::device::{Features, Limits};
use wgpu::DeviceType;

use crate::Gpu;

#[derive(Clone, Debug)]
pub struct Adapter {
    pub name: String,
    /// The API through which it is reached, such as `vulkan`.
    pub backend: String,
    pub driver: String,
    pub is_hardware: bool,
    /// Its limits and features are the adapter's own. Its rates are guesses until [`tune`](crate::tune) measures them.
    pub device: Device,
    pub(crate) raw: wgpu::Adapter,
}

/// Every adapter that opens, the best first.
pub async fn adapters() -> Vec<Adapter> {
    let mut adapters = Vec::new();
    for adapter in unprobed_adapters().await {
        // Only running a kernel shows whether a software driver cuts loops short.
        if adapter.is_hardware {
            adapters.push(adapter);
        } else if let Ok(gpu) = Gpu::open_adapter(&adapter).await {
            adapters.push(gpu.adapter().clone());
        }
    }
    adapters
}

/// The adapters, the best first, with no limit on loops in their profiles.
pub(crate) async fn unprobed_adapters() -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    // Some drivers hand out memory that is not there, and the system ends the process when it is used.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(99);
    let instance = wgpu::Instance::new(descriptor.with_env());
    let found = if cfg!(target_family = "wasm") {
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let supported = wgpu::util::is_browser_webgpu_supported().await;
        if supported { instance.request_adapter(&options).await.into_iter().collect() } else { Vec::new() }
    } else {
        instance.enumerate_adapters(wgpu::Backends::all()).await
    };
    let mut adapters: Vec<_> = found.into_iter().map(Adapter::new).collect();
    adapters.sort_by_key(|adapter| match adapter.raw.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    adapters
}

impl Adapter {
    fn new(raw: wgpu::Adapter) -> Self {
        let info = raw.get_info();
        let name = if info.name.is_empty() { "WebGPU adapter".into() } else { info.name.clone() };
        Self {
            device: profile(&raw, name.clone()),
            name,
            backend: info.backend.to_string(),
            driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
            is_hardware: info.device_type != DeviceType::Cpu,
            raw,
        }
    }
}

fn profile(adapter: &wgpu::Adapter, name: String) -> Device {
    let (info, limits, features) = (adapter.get_info(), adapter.limits(), adapter.features());
    let threads = std::thread::available_parallelism().map_or(4, |threads| threads.get() as u32);
    let mut device = if info.device_type == DeviceType::Cpu { Device::lavapipe(threads) } else { Device::webgpu() };
    if info.device_type == DeviceType::IntegratedGpu {
        (device.cores, device.rates.flops, device.rates.bandwidth) = (12, 2e12, 60e9);
    }
    // Our shaders use `subgroup_id`, which a browser with subgroups need not have.
    let has_subgroups = features.contains(wgpu::Features::SUBGROUP) && info.backend != wgpu::Backend::BrowserWebGpu;
    if has_subgroups && info.subgroup_min_size == info.subgroup_max_size {
        device.occupancy.warp = info.subgroup_min_size;
    }
    let alignment = u64::from(limits.min_storage_buffer_offset_alignment).max(16);
    device.name = name;
    device.limits = Limits {
        // A power of two makes the split of a larger array a shift.
        binding_bytes: 1 << limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).ilog2(),
        bindings: limits.max_storage_buffers_per_shader_stage.min(64),
        alignment,
        workgroup_size: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x),
        local_bytes: limits.max_compute_workgroup_storage_size.into(),
        grid: [limits.max_compute_workgroups_per_dimension; 3],
        loop_iterations: None,
    };
    let i64 = features.contains(wgpu::Features::SHADER_INT64);
    device.features =
        Features { f64: i64 && features.contains(wgpu::Features::SHADER_F64), i64, subgroups: has_subgroups };
    device
}
