//! The controls of each view, beside the tabs.

use gantry_web_protocol::{Colouring, GraphAction, Level, Request, Target};
use leptos::prelude::*;

use super::widgets::{Icon, Options, button, icon, icon_button, segments, select, switch};
use crate::state::{App, Place, Tab};

const LEVELS: [Level; 2] = [Level::Kernels, Level::Instructions];
const COLOURINGS: [Colouring; 3] = [Colouring::Stream, Colouring::Time, Colouring::Bytes];

pub fn toggle_focus(app: App) {
    app.graph_style.update(|style| style.focus = style.focus.xor(Some(2)));
    app.tab.set(Tab::Graph);
}

fn numbered(names: &[&str]) -> Signal<Options> {
    Signal::stored(names.iter().enumerate().map(|(number, &name)| (number.to_string(), name.into())).collect())
}

fn graph(app: App) -> Vec<AnyView> {
    let style = app.graph_style;
    let set_level = move |level: usize| {
        // A group belongs to the drawing of one level.
        if matches!(app.selection.read_untracked().target, Some(Target::Group(_) | Target::Route(_))) {
            app.select(None, Place::Elsewhere);
        }
        style.write().level = LEVELS[level];
    };
    let act = move |action| move || app.ask(&Request::Graph(style.get_untracked(), action));
    vec![
        segments(
            "Show",
            &["Kernels", "Instructions"],
            Signal::derive(move || style.get().level as usize),
            Callback::new(set_level),
        ),
        select(
            "Colour",
            numbered(&["Colour by stream", "Colour by time", "Colour by bytes"]),
            Signal::derive(move || (style.get().colouring as usize).to_string()),
            Callback::new(move |number: String| style.write().colouring = COLOURINGS[number.parse().unwrap_or(0)]),
        ),
        select(
            "Focus",
            numbered(&["Whole graph", "1 edge around", "2 edges around", "3 edges around"]),
            Signal::derive(move || style.get().focus.unwrap_or(0).to_string()),
            Callback::new(move |reach: String| style.write().focus = reach.parse().ok().filter(|&reach| reach > 0)),
        ),
        icon_button(Icon::Expand, "Open one more level of groups", act(GraphAction::Expand)),
        icon_button(Icon::Collapse, "Close all groups", act(GraphAction::Collapse)),
    ]
}

fn timeline(app: App) -> Vec<AnyView> {
    let is_measured = app.overview.read().as_ref().is_some_and(|overview| overview.is_measured);
    let chosen = Signal::derive(move || usize::from(!app.shows_predicted.get()));
    let choose = Callback::new(move |index: usize| app.shows_predicted.set(index == 0));
    is_measured.then(|| segments("Times", &["Predicted", "Measured"], chosen, choose)).into_iter().collect()
}

fn memory(app: App) -> Vec<AnyView> {
    let to_peak = move || app.live_step.get().map(|_| button("Back to the peak", move || app.live_step.set(None)));
    let toggle = Box::new(move || app.shows_resident.update(|shows| *shows = !*shows));
    vec![
        to_peak.into_any(),
        switch("Parameters".into_any(), "Also draw parameters and constants", app.shows_resident.into(), toggle),
    ]
}

pub fn tools(app: App) -> AnyView {
    let has_plan = Memo::new(move |_| app.has_plan());
    let tools = move || {
        let mut tools = match app.tab.get() {
            _ if !has_plan.get() => return Vec::new(),
            Tab::Source => return Vec::new(),
            Tab::Graph => graph(app),
            Tab::Timeline => timeline(app),
            Tab::Memory => memory(app),
            Tab::Kernels | Tab::Compare => Vec::new(),
        };
        let dock = Box::new(move || app.docks_source.update(|docks| *docks = !*docks));
        tools.push(switch(icon(Icon::Dock), "Show the source below", app.docks_source.into(), dock));
        tools
    };
    tools.into_any()
}
