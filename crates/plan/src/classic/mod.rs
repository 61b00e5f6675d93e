//! XLA's original passes, of 2017 and 2018: the baseline that `best` is compared with.
//!
//! Each pass is a function of its own. Those for streams and order work on a [`Graph`], which comes from a computation
//! or from a block of fused tasks. [`plan`] puts them together.
//!
//! ```
//! use gantry_plan::classic::{Graph, assign_streams, cross_stream_waits, launch_order};
//!
//! let module = gantry_hlo::read("ENTRY e {
//!     x = f32[8,8] parameter(0)
//!     y = f32[8,8] parameter(1)
//!     a = f32[8,8] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
//!     b = f32[8,8] dot(y, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
//!     ROOT c = f32[8,8] add(a, b)
//! }")?;
//! let graph = Graph::of_computation(&module, module.entry);
//! let streams = assign_streams(&graph, None);
//! assert_eq!((streams.count(), streams.stream(2), streams.stream(3)), (2, Some(0), Some(1)));
//! let order = launch_order(&graph, &streams);
//! // `c` is on the stream of `b`, and waits for `a`.
//! assert_eq!(cross_stream_waits(&graph, &streams, &order)[4], [2]);
//! # Ok::<(), gantry_hlo::Error>(())
//! ```

mod graph;
mod launch;
mod offsets;
mod order;
mod outline;
mod partition;
mod policy;
mod reuse;
mod streams;
mod tasks;
#[cfg(test)]
mod tests;
mod variants;
mod waits;

pub use graph::{Array, Graph, Node, Role, is_gemm};
pub use launch::{LaunchDimensions, launch_dimensions, unroll_factor};
pub use offsets::{Occupant, TempOffsets, assign_allocations};
pub use order::{breadth_first_order, depth_first_order, launch_order, list_order, memory_order, peak_bytes};
pub use outline::{CpuPreparation, PARTITIONS_ATTRIBUTE, outline};
pub use partition::{Pieces, partition};
pub use policy::plan;
pub use streams::{StreamAssignment, assign_streams};
pub use tasks::{Machine, Workload, may_split, task_count};
pub use variants::{LaunchRule, PartitionRule, TaskModel, Variants};
pub use waits::{PartialOrder, cross_stream_waits};
