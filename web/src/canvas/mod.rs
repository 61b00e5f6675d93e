//! The views that are drawn: the graph and the charts.

mod axis;
mod blocks;
pub mod chart;
pub mod graph;
mod graph_drawing;
mod image;
mod pen;
mod surface;

pub use image::save_image;
pub use surface::{Handle, picture};
