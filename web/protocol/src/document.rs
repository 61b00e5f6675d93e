//! Text for the page to show. Every string is plain text.

use serde::{Deserialize, Serialize};

use crate::Target;

/// The contents of the inspector, or of the comparison.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// What kind of thing it describes.
    pub kind: String,
    pub title: String,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    /// With where the figures under it came from, or an empty string.
    Heading(String, String),
    Text(String),
    Warning(String),
    Success(String),
    Facts(Vec<(String, String)>),
    Entries(Vec<Entry>),
    /// A title, and code that shows on demand.
    Code(String, String),
    /// Its first row names the columns.
    Grid(Vec<Vec<String>>),
}

/// A line of a list, which selects its target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub title: String,
    pub detail: String,
    pub figure: String,
    pub target: Option<Target>,
}

/// One of the headline figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub label: String,
    pub value: String,
    pub note: String,
    /// `imported`, `modelled` or `measured`.
    pub origin: String,
    /// Against the pinned plan, and whether that is a fall.
    pub change: Option<(String, bool)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Table {
    #[default]
    Kernels,
    /// The buffers that are live at a step, by default at the peak.
    Live(Option<u32>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub column: u32,
    pub descending: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub title: String,
    /// Its share of the table's width.
    pub weight: f32,
    pub is_figure: bool,
}

/// A stretch of a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    pub table: Table,
    pub caption: String,
    pub columns: Vec<Column>,
    pub order: Order,
    pub total: u32,
    pub first: u32,
    pub rows: Vec<(Target, Vec<String>)>,
    /// The row of the selection, if that was asked for.
    pub revealed: Option<u32>,
}

/// Why there is no plan, or no run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    pub help: String,
    /// From 1, or 0 if the fault has no place in the text.
    pub line: u32,
    pub column: u32,
    pub remedy: Option<Remedy>,
}

/// What the page can offer to do about a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remedy {
    PlanAgain,
    PlanForBrowser,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}
