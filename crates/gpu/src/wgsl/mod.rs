//! Spells a planned kernel in WGSL.

mod math;
pub mod scalar;

use gantry_plan::Plan;
use gantry_plan::plan::{AllocationId, BufferId};
use gantry_plan::program::KernelId;

/// A compute shader whose entry point is `main`.
///
/// Its source holds no offset, so equal kernels on different buffers nearly always have equal sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shader {
    pub source: String,
    /// The storage buffers of group 0, by binding number. The shader needs no uniforms and no zeroed workgroup memory.
    pub bindings: Vec<Binding>,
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
pub fn shader(_plan: &Plan, _kernel: KernelId, _arguments: &[BufferId]) -> Result<Shader, Error> {
    Err(Error("no kernel can be spelled in WGSL yet".into()))
}
