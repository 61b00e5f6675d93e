//! Turns a large directed graph into a small drawing: an [`Outline`] groups the nodes, and [`draw`] lays out the
//! groups that are open, each in layers, from the inside out.
//!
//! This crate knows nothing of plans or browsers. It is internal to Gantry and may change in any release.

mod compound;
pub mod layered;
mod outline;
mod repeats;
mod untangle;

pub use compound::{Drawing, GROUP_HEADER, Link, Placed, Route, draw};
pub use outline::{Item, ItemId, Kind, MOST_CHILDREN, Outline, OutlineBuilder, ROOT};
pub use untangle::untangle;

/// `[x, y]`, with y growing downwards.
pub type Point = [f32; 2];
