//! XLA's original passes.

mod variants;

pub use variants::{LaunchRule, PartitionRule, TaskModel, Variants};
