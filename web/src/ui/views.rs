//! The tabs, and the views under them. A view asks the planner for its contents only while it shows.

use gantry_web_protocol::{ChartKind, GraphAction, Level, Order, Request, Table};
use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::{document, focus, table, tools};
use crate::canvas::chart::ChartScene;
use crate::canvas::graph::GraphScene;
use crate::canvas::{Handle, picture};
use crate::source::source;
use crate::state::{App, Place, Tab};

fn graph(app: App) -> AnyView {
    let place = Place::Canvas(Tab::Graph);
    let handle = Handle::new(app, place, GraphScene::new(app));
    Effect::new(move |drawn: Option<Option<_>>| {
        let (drawn, style, target) = (drawn.flatten(), app.graph_style.get(), app.selection.read().target);
        let wanted = (app.plans_shown.get(), style, target);
        if !app.shows(Tab::Graph) {
            return drawn;
        }
        let is_same_drawing = drawn.is_some_and(|(plan, old_style, _)| (plan, old_style) == (wanted.0, style));
        let is_own_doing = style.focus.is_none() && (target.is_none() || app.selected_in.get_value() == place);
        if drawn != Some(wanted) && !(is_same_drawing && is_own_doing) {
            app.ask(&Request::Graph(style, GraphAction::Reveal));
        }
        Some(wanted)
    });
    Effect::new(move || {
        let (graph, look) = app.graph.get().unwrap_or_default();
        handle.change(|scene| scene.show(graph, look));
    });
    Effect::new(move || handle.change(|scene| scene.mark(app.graph_marks.get())));
    let shown = move || app.graph.get().unwrap_or_default().0;
    let note = move || match app.graph_style.get() {
        style if style.focus.is_some() && app.selection.read().target.is_none() => {
            "Select something to see only what is around it."
        }
        style if style.level == Level::Instructions => {
            "Dashed edges are fused. Click a solid one to see why it is not."
        }
        _ => "Click an edge to see why it was not fused.",
    };
    let label = move || format!("Graph of {} boxes", shown().boxes.len());
    let picture = picture(
        handle,
        Signal::derive(label),
        Signal::derive(move || shown().legend.clone()),
        Signal::derive(move || note().into()),
    );
    view! { <div class="picture graph">{picture}</div> }.into_any()
}

fn chart(app: App, tab: Tab, kind: Signal<ChartKind>) -> AnyView {
    let place = Place::Canvas(tab);
    let handle = Handle::new(app, place, ChartScene::new(app));
    let shown = RwSignal::new(std::sync::Arc::<gantry_web_protocol::Chart>::default());
    Effect::new(move || {
        if app.shows(tab) {
            app.ask(&Request::Chart(kind.get()));
        }
    });
    Effect::new(move || {
        let (arrived, chart) = app.chart.get().unwrap_or((kind.get_untracked(), Default::default()));
        if arrived == kind.get_untracked() {
            handle.change(|scene| scene.show(chart.clone()));
            shown.set(chart);
        }
    });
    Effect::new(move || {
        shown.track();
        handle.change(|scene| scene.mark(&app.selection.read().marks, app.selected_in.get_value() != place));
    });
    Effect::new(move || handle.change(|scene| scene.set_cursor(app.live_step.get())));
    let label = Signal::derive(move || format!("{} chart of {} shapes", tab.name(), shown.read().blocks.len()));
    let picture = picture(
        handle,
        label,
        Signal::derive(move || shown.read().legend.clone()),
        Signal::derive(move || shown.read().note.clone()),
    );
    // A timeline of few lanes leaves its room to the table.
    let height =
        move || (tab == Tab::Timeline).then(|| format!("{}px", 110 + 50 * shown.read().y.sections.len().max(2)));
    view! { <div class="picture" class:low=tab == Tab::Kernels style:max-height=height>{picture}</div> }.into_any()
}

fn content(app: App, tab: Tab) -> Vec<AnyView> {
    let with_table = |kind, table, order| vec![chart(app, tab, kind), table::table(app, tab, table, order)];
    match tab {
        Tab::Graph => vec![graph(app)],
        Tab::Timeline => with_table(
            Signal::derive(move || ChartKind::Timeline { measured: !app.shows_predicted.get() }),
            Signal::stored(Table::Kernels),
            Some(Order { column: 0, descending: false }),
        ),
        Tab::Memory => with_table(
            Signal::derive(move || ChartKind::Memory { resident: app.shows_resident.get() }),
            Signal::derive(move || Table::Live(app.live_step.get())),
            None,
        ),
        Tab::Kernels => with_table(Signal::stored(ChartKind::Roofline), Signal::stored(Table::Kernels), None),
        Tab::Source => Vec::new(),
        Tab::Compare => {
            let comparison = move || Some(document::document(app, app.overview.get()?.comparison.clone()?, Vec::new()));
            vec![comparison.into_any()]
        }
    }
}

fn tabs(app: App) -> AnyView {
    let is_offered = move |tab: Tab| tab != Tab::Compare || app.is_pinned.get();
    let tab = move |tab: Tab| {
        let is_chosen = move || app.tab.get() == tab;
        view! {
            <button
                role="tab"
                hidden=move || !is_offered(tab)
                tabindex=move || if is_chosen() { "0" } else { "-1" }
                aria-selected=move || is_chosen().to_string()
                on:click=move |_| app.tab.set(tab)
            >
                {tab.name()}
            </button>
        }
    };
    let key = move |event: KeyboardEvent| {
        let count = untrack(|| Tab::ALL.into_iter().filter(|&tab| is_offered(tab)).count());
        let step = match event.key().as_str() {
            "ArrowRight" => 1,
            "ArrowLeft" => count - 1,
            _ => return,
        };
        let next = (app.tab.get_untracked() as usize + step) % count;
        app.tab.set(Tab::ALL[next]);
        focus(&format!("[role=tab]:nth-child({})", next + 1));
    };
    view! { <div role="tablist" on:keydown=key>{Tab::ALL.into_iter().map(tab).collect_view()}</div> }.into_any()
}

pub fn views(app: App) -> AnyView {
    let pane = move |tab: Tab| {
        view! { <section class="view" role="tabpanel" aria-label=tab.name() hidden=move || !app.shows(tab)>{content(app, tab)}</section> }
    };
    let is_blank = move || !app.has_plan() && app.tab.get() != Tab::Source;
    view! {
        <div class="views">
            <div class="tabs">{tabs(app)} <span class="spacer"></span> {tools::tools(app)}</div>
            <p class="view blank" hidden=move || !is_blank()>
                {move || app.planning.read().is_none().then_some("There is no plan to show. The program's text is under Source.")}
            </p>
            {Tab::ALL.into_iter().filter(|&tab| tab != Tab::Source).map(pane).collect_view()}
            {source(app)}
        </div>
    }
    .into_any()
}
