//! Shapes for the page to draw.

use serde::{Deserialize, Serialize};

use crate::Target;

/// How many colours there are for categories, and how many shades for amounts.
pub const CATEGORIES: u8 = 7;
pub const SHADES: u8 = 6;

/// A colour by its meaning. The theme decides how it looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Paint {
    Neutral,
    Ink,
    Category(u8),
    Shade(u8),
}

impl Paint {
    pub fn of_stream(stream: u32) -> Self {
        Self::Category((stream % u32::from(CATEGORIES)) as u8)
    }
}

pub type Legend = Vec<(Paint, String)>;

/// Left, top, right and bottom.
pub type Bounds = [f32; 4];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub size: [f32; 2],
    /// A group comes before what is in it.
    pub boxes: Vec<GraphBox>,
    pub routes: Vec<GraphRoute>,
    pub legend: Legend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Node,
    /// A parameter or a constant.
    Input,
    ClosedGroup,
    OpenGroup,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphBox {
    pub bounds: Bounds,
    pub form: Form,
    pub title: String,
    pub detail: String,
    pub paint: Paint,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphRoute {
    /// Downwards, to be joined by curves that leave and arrive vertically.
    pub points: Vec<[f32; 2]>,
    pub upward: bool,
    pub arrives: bool,
    /// Whether all that it carries stays inside kernels.
    pub fused: bool,
}

/// The boxes and routes that the selection covers, by their sorted positions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GraphMarks {
    pub boxes: Vec<u32>,
    pub routes: Vec<u32>,
}

/// Where to look in a new drawing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Look {
    Stay,
    #[default]
    Whole,
    At(Bounds),
    /// A group opened or closed, and went from the first place to the second.
    Follow(Bounds, Bounds),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChartKind {
    Timeline { measured: bool },
    Memory { resident: bool },
    Roofline,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    #[default]
    Steps,
    Seconds,
    Bytes,
    /// Downwards, one for each lane.
    Lanes,
    /// The logarithm to base ten of the figure.
    Decades,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub range: [f64; 2],
    pub unit: Unit,
    pub title: String,
    /// Named stretches: lanes, allocations or waves.
    pub sections: Vec<([f64; 2], String)>,
}

/// A rectangle, or a dot if it has no extent in a chart of dots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub x: [f64; 2],
    pub y: [f64; 2],
    pub paint: Paint,
    pub label: String,
    pub target: Option<Target>,
    pub critical: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub points: Vec<[f64; 2]>,
    pub label: String,
}

/// Bytes at each step, drawn above a chart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curves {
    pub live: Vec<f64>,
    pub temporary: Vec<f64>,
    pub lower_bound: f64,
    pub lower_bound_label: String,
    pub peak_step: u32,
    pub peak_label: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub blocks: Vec<Block>,
    pub lines: Vec<Line>,
    /// From and to.
    pub arrows: Vec<[[f64; 2]; 2]>,
    pub curves: Option<Curves>,
    pub legend: Legend,
    /// What a reader should know, or why there is nothing to draw.
    pub note: String,
}
