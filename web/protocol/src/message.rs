//! Requests and replies.

use serde::{Deserialize, Serialize};

use crate::channel::Blob;
use crate::{
    Chart, ChartKind, Document, Entry, Figure, Graph, GraphMarks, Look, Marks, Order, Problem, Rows, Table, Target,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub blob: Blob,
}

/// The what-if controls, as the URL spells them. An empty one is the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// A built-in profile, or [`OWN_DEVICE`].
    pub device: String,
    pub policy: String,
    pub fusion: String,
    pub streams: String,
    /// One of XLA's rules for launch dimensions or CPU tasks.
    pub launch: String,
    pub budget: String,
}

/// Stands for the profile that came from a file, a trace, `gantry view` or this browser's GPU.
pub const OWN_DEVICE: &str = "own";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// Changes whenever the text does.
    pub revision: u32,
    pub file: File,
    pub buffer_assignment: Option<Blob>,
    pub thunks: Option<Blob>,
    pub format: Format,
}

/// What holds a program. A plan shows unchanged until a setting is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    #[default]
    Text,
    Plan,
    /// A trace with the plan that ran inside it.
    Trace,
}

/// All that a plan follows from, so that a new worker can make it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub number: u32,
    pub program: Program,
    pub settings: Settings,
    /// The profile that [`OWN_DEVICE`] stands for, as JSON.
    pub own_device: Option<String>,
    /// The options that no control sets, as JSON.
    pub base_options: Option<String>,
    pub wants_text: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    #[default]
    Kernels,
    Instructions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Colouring {
    #[default]
    Stream,
    Time,
    Bytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GraphStyle {
    pub level: Level,
    pub colouring: Colouring,
    /// Shows only what is within this many edges of the selection.
    pub focus: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GraphAction {
    Draw,
    /// Opens the groups around the selection.
    Reveal,
    Toggle(u32),
    Expand,
    Collapse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Export {
    Plan,
    Perfetto,
    /// The plan, to be handed to the runner.
    Run,
}

/// From the page to the planner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Asks what these files are. `gantry view` also hands over a device and options.
    Sort {
        files: Vec<File>,
        setup: Option<Blob>,
    },
    Plan(Job),
    /// Drops the plan, for another program.
    Close,
    Pin(Option<Job>),
    /// Python files, whose lines are then quoted.
    Python(Vec<File>),
    Trace(Blob),
    Select(Option<Target>),
    Describe(Target),
    Search(String),
    Graph(GraphStyle, GraphAction),
    Chart(ChartKind),
    Rows {
        table: Table,
        order: Option<Order>,
        first: u32,
        reveal: bool,
    },
    Export(Export),
}

/// One program among the files, by their positions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    pub file: usize,
    pub buffer_assignment: Option<usize>,
    pub thunks: Option<usize>,
    pub format: Format,
}

/// What to plan with, where that is not the user's choice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub settings: Settings,
    /// A name, and the profile as JSON.
    pub own_device: Option<(String, String)>,
    pub base_options: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sorted {
    pub programs: Vec<Choice>,
    /// Which of the programs to open first.
    pub preferred: usize,
    pub python: Vec<usize>,
    pub trace: Option<usize>,
    pub setup: Option<Setup>,
}

/// What shows of a plan while nothing is selected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub device: String,
    pub policy: String,
    /// The names of the built-in profiles.
    pub devices: Vec<String>,
    pub is_cpu: bool,
    pub is_measured: bool,
    pub figures: Vec<Figure>,
    pub document: Document,
    /// Against the pinned plan.
    pub comparison: Option<Document>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub target: Option<Target>,
    pub marks: Marks,
    pub document: Document,
}

/// From the planner to the page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Sorted(Result<Sorted, Problem>),
    Progress(String),
    /// The text of the program of this revision.
    Text(u32, String),
    /// The end of a job. After a failure the earlier plan still stands.
    Planned(Result<(), Problem>),
    Overview(Overview),
    Selected(Selection),
    Described(Target, Vec<String>),
    /// The best matches of a query, and how many there are in all.
    Found(String, Vec<Entry>, u32),
    Graph(Graph, Look),
    GraphMarks(GraphMarks),
    Chart(ChartKind, Chart),
    Rows(Rows),
    Exported(Export, Vec<u8>),
    /// Something was not done, and nothing has changed.
    Refused(String),
}

/// From the page to the runner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RunRequest {
    /// Asks for the profile of this browser's GPU.
    Profile,
    /// Runs a saved plan, and compares its outputs with the reference's for the text, if that is at hand.
    Run { plan: Blob, text: Option<Blob> },
}

/// From the runner to the page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RunReply {
    Progress(String),
    /// As JSON.
    Profile(String),
    /// The trace of a run.
    Measured(String),
    Finished(Document),
    Failed(Problem),
}
