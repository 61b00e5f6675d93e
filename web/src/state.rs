//! All that the page knows.

use std::sync::Arc;

use gantry_web_protocol::{
    Chart, ChartKind, Document, Entry, Graph, GraphMarks, GraphStyle, Look, Overview, Problem, Request, Rows,
    Selection, Settings, Target,
};
use leptos::prelude::*;

use crate::opening::Opened;
use crate::planner::Jobs;
use crate::runner::Runs;
use crate::source::Text;

pub type App = &'static State;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Graph,
    Timeline,
    Memory,
    Kernels,
    Source,
    Compare,
}

impl Tab {
    pub const ALL: [Self; 6] = [Self::Graph, Self::Timeline, Self::Memory, Self::Kernels, Self::Source, Self::Compare];

    pub fn name(self) -> &'static str {
        ["Graph", "Timeline", "Memory", "Kernels", "Source", "Compare"][self as usize]
    }
}

/// Where a selection was made. Every other place moves to show it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Elsewhere,
    Canvas(Tab),
    Table(Tab),
    Text,
}

/// Where the program came from, if the address can lead there again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Home {
    #[default]
    None,
    Example(String),
    /// A path on this server, as `gantry view` gives it.
    Served(String),
}

/// A value that is not thread-safe, since it holds JavaScript objects.
pub struct Local<T: 'static>(StoredValue<T, LocalStorage>);

impl<T: Default> Default for Local<T> {
    fn default() -> Self {
        Self(StoredValue::new_local(T::default()))
    }
}

impl<T> Local<T> {
    pub fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        change(&mut self.0.write_value())
    }
}

#[derive(Default)]
pub struct State {
    pub opened: Local<Opened>,
    pub jobs: Local<Jobs>,
    pub runs: Local<Runs>,

    pub home: RwSignal<Home>,
    /// The names of the programs that were opened together, and which of them shows.
    pub programs: RwSignal<Vec<String>>,
    pub program: RwSignal<usize>,
    pub text: RwSignal<Text>,
    pub settings: RwSignal<Settings>,
    /// The name of the profile that came with the program.
    pub own_device: RwSignal<Option<String>>,

    /// What each worker is doing.
    pub planning: RwSignal<Option<String>>,
    pub running: RwSignal<Option<String>>,
    /// Why the text and the settings have no plan. An earlier plan may still show.
    pub problem: RwSignal<Option<Problem>>,
    /// Why something else was not done.
    pub notice: RwSignal<Option<Problem>>,

    pub overview: RwSignal<Option<Arc<Overview>>>,
    /// Counts the overviews, each of which outdates the drawings.
    pub plans_shown: RwSignal<u32>,
    pub selection: RwSignal<Arc<Selection>>,
    pub selected_in: StoredValue<Place>,
    /// The earlier selections, to go back to.
    pub trail: RwSignal<Vec<Target>>,
    pub graph: RwSignal<Option<(Arc<Graph>, Look)>>,
    pub graph_marks: RwSignal<GraphMarks>,
    pub chart: RwSignal<Option<(ChartKind, Arc<Chart>)>>,
    pub rows: RwSignal<Option<Arc<Rows>>>,
    pub found: RwSignal<(String, Vec<Entry>, u32)>,
    pub described: RwSignal<Option<(Target, Vec<String>)>>,
    pub run_report: RwSignal<Option<Document>>,
    pub is_pinned: RwSignal<bool>,

    pub tab: RwSignal<Tab>,
    pub hides_gallery: RwSignal<bool>,
    pub docks_source: RwSignal<bool>,
    pub is_dark: RwSignal<bool>,
    pub graph_style: RwSignal<GraphStyle>,
    pub shows_predicted: RwSignal<bool>,
    pub shows_resident: RwSignal<bool>,
    /// The step whose live buffers are listed, instead of the peak.
    pub live_step: RwSignal<Option<u32>>,
    /// What the pointer is over, and where.
    pub hovered: RwSignal<Option<(Target, [f64; 2])>>,
}

impl State {
    pub fn start() -> App {
        Box::leak(Box::default())
    }

    pub fn has_plan(&self) -> bool {
        self.overview.read().is_some()
    }

    /// Whether the plan that shows is not that of the text and the settings.
    pub fn is_stale(&self) -> bool {
        self.planning.read().is_some() || self.problem.read().is_some()
    }

    pub fn shows(&self, tab: Tab) -> bool {
        self.hides_gallery.get() && self.tab.get() == tab && self.has_plan()
    }

    pub fn select(&'static self, target: Option<Target>, place: Place) {
        if self.overview.read_untracked().is_none() {
            return;
        }
        let left = self.selection.read_untracked().target.filter(|&old| Some(old) != target && old.spell().is_some());
        self.trail.update(|trail| if target.is_some() { trail.extend(left) } else { trail.clear() });
        self.show_selection(target, place);
    }

    pub fn select_previous(&'static self) {
        let previous = self.trail.write().pop();
        self.show_selection(previous, Place::Elsewhere);
    }

    fn show_selection(&'static self, target: Option<Target>, place: Place) {
        self.selected_in.set_value(place);
        self.run_report.set(None);
        self.ask(&Request::Select(target));
    }

    pub fn hover(&'static self, over: Option<(Target, [f64; 2])>) {
        let before = self.hovered.get_untracked();
        if let Some((target, _)) = over.filter(|&(target, _)| before.is_none_or(|(old, _)| old != target)) {
            self.ask(&Request::Describe(target));
        }
        if before != over {
            self.hovered.set(over);
        }
    }

    pub fn refuse(&self, message: impl Into<String>) {
        self.notice.set(Some(Problem::new(message)));
    }
}
