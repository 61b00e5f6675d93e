//! Pieces for CPU threads.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuLaunch {
    /// For each part, the piece count of each leading axis.
    pub partitions: Vec<Vec<u64>>,
}
