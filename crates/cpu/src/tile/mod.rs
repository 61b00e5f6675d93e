//! Scalar expressions, run a tile at a time.
//!
//! A [`Graph`] holds what a loop nest computes. `tiling` picks two of its axes as the rows and lanes of a tile that
//! fits the first-level cache. `assemble` places each value in the outermost loop that it can be, `cluster` finds
//! those that one generated routine can compute, and `emit` turns them into operations on a tile. A [`Nest`] runs those
//! operations over any region of its axes.

mod assemble;
mod cluster;
mod division;
mod emit;
mod frame;
mod graph;
mod machine;
mod tiling;

pub use assemble::{Method, Reduction, Sink};
pub use frame::{Binding, Frame, Needs, Scattered, Space, Worker};
pub use graph::{Bound, Graph, Id, Local, Scope};
pub use machine::{Combiner, Nest};
