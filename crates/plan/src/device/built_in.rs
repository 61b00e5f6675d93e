use super::{Device, DeviceKind, Family, Features, Limits, Occupancy, Rates};

/// The names that [`Device::built_in`] knows.
pub const BUILT_IN: [&str; 7] = ["h100", "a100", "v100", "p100", "webgpu", "lavapipe", "cpu"];

const GPU_OCCUPANCY: Occupancy = Occupancy {
    warp: 32,
    threads_per_core: 2048,
    blocks_per_core: 32,
    registers_per_core: 65536,
    registers_per_thread: 255,
};

const CPU_OCCUPANCY: Occupancy =
    Occupancy { warp: 8, threads_per_core: 8, blocks_per_core: 1, registers_per_core: 128, registers_per_thread: 16 };

const ALL_FEATURES: Features = Features { f64: true, i64: true, subgroups: true };

/// What every WebGPU implementation allows.
const WEBGPU_LIMITS: Limits = Limits {
    binding_bytes: 128 << 20,
    bindings: 8,
    alignment: 256,
    workgroup_size: 256,
    local_bytes: 16 << 10,
    grid: [65535; 3],
    loop_iterations: None,
};

/// Large enough to be no limit, and small enough for a JavaScript number.
const UNLIMITED_BYTES: u64 = 1 << 52;

impl Device {
    /// A built-in profile. `cpu` and `lavapipe` assume eight cores.
    pub fn built_in(name: &str) -> Option<Self> {
        Some(match name {
            "h100" => Self::nvidia(name, 132, 128, 1.98e9, 3352.32e9, 84_942_979_072).with_library_rates(
                Some(989e12),
                Some(494e12),
                450e9,
            ),
            "a100" => Self::nvidia(name, 108, 64, 1.41e9, 2039.04e9, 85_100_068_864).with_library_rates(
                Some(312e12),
                Some(156e12),
                300e9,
            ),
            "v100" => Self::nvidia(name, 80, 64, 1.53e9, 898.048e9, 16_935_682_048).with_library_rates(
                Some(125e12),
                None,
                150e9,
            ),
            "p100" => {
                Self::nvidia(name, 56, 64, 1.4805e9, 732.16e9, 17_066_885_120).with_library_rates(None, None, 80e9)
            }
            "webgpu" => Self::webgpu(),
            "lavapipe" => Self::lavapipe(8),
            "cpu" => Self::cpu(8),
            _ => return None,
        })
    }

    /// A processor on which `threads` may run at once.
    pub fn cpu(threads: u32) -> Self {
        let cores = f64::from(threads);
        Self {
            name: "cpu".into(),
            kind: DeviceKind::Cpu,
            family: Family::Software,
            cores: threads,
            memory_bytes: None,
            rates: Rates::assumed(80e9 * cores, 20e9 * cores.sqrt(), 1e-6),
            limits: Limits {
                binding_bytes: UNLIMITED_BYTES,
                bindings: 64,
                alignment: 64,
                local_bytes: 256 << 10,
                ..WEBGPU_LIMITS
            },
            features: ALL_FEATURES,
            occupancy: CPU_OCCUPANCY,
            tiles: None,
        }
    }

    /// Mesa's software Vulkan on `cores` processors.
    pub fn lavapipe(cores: u32) -> Self {
        let count = f64::from(cores);
        Self {
            name: "lavapipe".into(),
            kind: DeviceKind::Wgpu,
            family: Family::Software,
            cores,
            memory_bytes: None,
            rates: Rates::assumed(35e9 * count, 2e9 * count, 15e-6),
            limits: Limits {
                bindings: 32,
                alignment: 32,
                workgroup_size: 1024,
                local_bytes: 32 << 10,
                ..WEBGPU_LIMITS
            },
            features: ALL_FEATURES,
            occupancy: CPU_OCCUPANCY,
            tiles: None,
        }
    }

    /// A mid-range GPU under WebGPU's default limits.
    pub fn webgpu() -> Self {
        Self {
            name: "webgpu".into(),
            kind: DeviceKind::Wgpu,
            family: Family::Hardware,
            cores: 24,
            memory_bytes: None,
            rates: Rates::assumed(5e12, 250e9, 8e-6),
            limits: WEBGPU_LIMITS,
            features: Features { f64: false, i64: false, subgroups: false },
            occupancy: GPU_OCCUPANCY,
            tiles: None,
        }
    }

    fn with_library_rates(self, tensor_flops: Option<f64>, tf32_flops: Option<f64>, link_bandwidth: f64) -> Self {
        Self { rates: Rates { tensor_flops, tf32_flops, link_bandwidth: Some(link_bandwidth), ..self.rates }, ..self }
    }

    fn nvidia(name: &str, cores: u32, fpus_per_core: u32, hertz: f64, bandwidth: f64, memory_bytes: u64) -> Self {
        Self {
            name: name.into(),
            kind: DeviceKind::Cuda,
            family: Family::Hardware,
            cores,
            memory_bytes: Some(memory_bytes),
            rates: Rates::assumed(2.0 * f64::from(cores * fpus_per_core) * hertz, bandwidth, 3e-6),
            // Bindings and workgroup memory are below CUDA's limits, so that these plans also run under Vulkan.
            limits: Limits {
                binding_bytes: UNLIMITED_BYTES,
                bindings: 32,
                alignment: 256,
                workgroup_size: 1024,
                local_bytes: 32 << 10,
                grid: [2_147_483_647, 65535, 65535],
                loop_iterations: None,
            },
            features: ALL_FEATURES,
            occupancy: GPU_OCCUPANCY,
            tiles: None,
        }
    }
}
