//! Device profiles: all that the planner knows about where a plan will run.

mod built_in;
mod file;

use gantry_hlo::named_enum;
use serde::{Deserialize, Serialize};

pub use built_in::BUILT_IN;

named_enum! {
    /// What a stream is.
    DeviceKind {
        /// Real streams and events.
        Cuda = "cuda",
        /// One queue, on which streams become waves.
        Wgpu = "wgpu",
        /// A thread pool.
        Cpu = "cpu",
    }
}

named_enum! {
    /// Which GPU kernels suit the device.
    Family {
        /// Workgroup memory, subgroups and coalesced access.
        Hardware = "hardware",
        /// Large register tiles and no barriers: Vulkan on a CPU.
        Software = "software",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    pub name: String,
    pub kind: DeviceKind,
    pub family: Family,
    /// Streaming multiprocessors, or the threads that may run at once.
    pub cores: u32,
    pub memory_bytes: Option<u64>,
    pub rates: Rates,
    pub limits: Limits,
    pub features: Features,
    pub occupancy: Occupancy,
    /// Present once the device has been tuned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tiles: Option<Tiles>,
}

impl Device {
    /// Whether steps with no order between them can run together. A software driver takes one dispatch at a time.
    pub fn overlaps_steps(&self) -> bool {
        (self.kind, self.family) != (DeviceKind::Wgpu, Family::Software)
    }

    /// What a product tile's modelled time is multiplied by, so that the one measured as fastest wins where it fits.
    pub fn tile_bias(&self, registers: [u32; 2], depth: u32) -> f64 {
        let sums = |[rows, columns]: [u32; 2]| u64::from(rows) * u64::from(columns);
        match &self.tiles {
            Some(best) if (best.registers, best.depth) == (registers, depth) => 0.8,
            Some(best) if sums(registers) > sums(best.registers) => 2.0,
            _ => 1.0,
        }
    }
}

/// Speeds of the whole device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    /// In f32 operations a second, a fused multiply-add counting as two.
    pub flops: f64,
    /// In bytes a second.
    pub bandwidth: f64,
    pub launch_seconds: f64,
    /// Whether these were measured, and not assumed or taken from a data sheet.
    pub measured: bool,
    /// Of dense 16-bit products on matrix units. This and the next two only cost the library calls in XLA's dumps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tensor_flops: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tf32_flops: Option<f64>,
    /// In bytes a second, each way between two devices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_bandwidth: Option<f64>,
}

impl Rates {
    /// Rates that were not measured, of a device with no matrix units and no peers.
    pub fn assumed(flops: f64, bandwidth: f64, launch_seconds: f64) -> Self {
        Self {
            flops,
            bandwidth,
            launch_seconds,
            measured: false,
            tensor_flops: None,
            tf32_flops: None,
            link_bandwidth: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// A larger buffer takes several bindings.
    pub binding_bytes: u64,
    /// For one kernel.
    pub bindings: u32,
    /// Of a buffer's offset in its allocation.
    pub alignment: u64,
    pub workgroup_size: u32,
    /// Workgroup memory, or the cache that a CPU thread can count on.
    pub local_bytes: u64,
    pub grid: [u32; 3],
    /// The loop iterations after which the driver silently ends an invocation's loops.
    pub loop_iterations: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Features {
    pub f64: bool,
    /// Without it, 64-bit integers are emulated.
    pub i64: bool,
    /// Whether shaders may use subgroup operations.
    pub subgroups: bool,
}

/// What one core holds at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Occupancy {
    /// The threads that run in lockstep, or the f32 lanes of a vector.
    pub warp: u32,
    pub threads_per_core: u32,
    pub blocks_per_core: u32,
    pub registers_per_core: u32,
    pub registers_per_thread: u32,
}

/// The tile with which a large matrix product ran fastest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tiles {
    /// The rows and columns that each invocation sums.
    pub registers: [u32; 2],
    /// Of each step along the contracted axis.
    pub depth: u32,
    /// The rate that the product reached.
    pub flops: f64,
}
