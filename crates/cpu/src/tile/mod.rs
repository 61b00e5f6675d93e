//! Scalar expressions, run a tile at a time.
//!
//! A [`Graph`] holds what a loop nest computes. `tiling` picks two of its axes as the rows and lanes of a tile that
//! fits the first-level cache. `assemble` turns each value into one operation on such a tile, placed in the
//! outermost loop that it can be, and a [`Nest`] runs those operations over any region of its axes.

mod assemble;
mod frame;
mod graph;
mod machine;
mod tiling;

pub use assemble::{Reduction, Sink};
pub use frame::{Binding, Frame, Needs, Space, Worker};
pub use graph::{Graph, Local, Scope};
pub use machine::{Combiner, Nest};
