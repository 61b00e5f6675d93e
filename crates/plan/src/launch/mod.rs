//! How a kernel's points are dealt out to a device.

pub mod cpu;
pub mod gpu;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Launch {
    Gpu(gpu::GpuLaunch),
    Cpu(cpu::CpuLaunch),
}
