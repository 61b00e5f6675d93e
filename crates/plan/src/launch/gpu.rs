//! Workgroups and tiles.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GpuLaunch {
    /// Exactly what is dispatched.
    pub workgroups: [u32; 3],
    pub workgroup_size: [u32; 3],
}
