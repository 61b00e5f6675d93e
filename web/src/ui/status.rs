//! Problems, progress and tooltips.

use gantry_web_protocol::{Problem, Remedy};
use leptos::prelude::*;

use super::widgets::{Icon, button, icon, icon_button, sentence};
use crate::state::{App, Tab};

fn banner(app: App, problem: Problem, afterword: &'static str, last: Option<AnyView>) -> AnyView {
    let place =
        if problem.line > 0 { format!("Line {}, column {}: ", problem.line, problem.column) } else { String::new() };
    let message = if place.is_empty() { sentence(&problem.message) } else { sentence(&(place + &problem.message)) };
    let remedy = problem.remedy.map(|remedy| match remedy {
        Remedy::PlanAgain => button("Plan again", move || app.replan()),
        Remedy::PlanForBrowser => button("Plan for this GPU and run", move || app.replan_for_browser_and_run()),
    });
    view! {
        <div class="banner" role="alert">
            {icon(Icon::Warning)}
            <div><p><b>{message}</b> " " {afterword}</p><pre>{problem.help}</pre></div>
            {remedy}
            {last}
        </div>
    }
    .into_any()
}

pub fn notice(app: App) -> AnyView {
    let dismiss = move || icon_button(Icon::Close, "Dismiss", move || app.notice.set(None));
    (move || app.notice.get().map(|notice| banner(app, notice, "", Some(dismiss())))).into_any()
}

pub fn problem(app: App) -> AnyView {
    let banner = move || {
        // An error with a place shows there, and a banner would push the text about while the user types.
        let problem = app.problem.get().filter(|problem| problem.line == 0 || app.tab.get() != Tab::Source)?;
        let show = (problem.line > 0).then(|| button("Show in the text", move || app.tab.set(Tab::Source)));
        Some(banner(app, problem, if app.has_plan() { "The last good plan still shows." } else { "" }, show))
    };
    banner.into_any()
}

pub fn progress(app: App) -> AnyView {
    let line = move |stage: RwSignal<Option<String>>, cancel: AnyView| {
        view! { <div hidden=move || stage.read().is_none()><span class="spinner"></span><span>{stage}</span>{cancel}</div> }
    };
    view! {
        <div class="progress" role="status">
            {line(app.planning, button("Cancel", move || app.cancel_planning()))}
            {line(app.running, button("Cancel", move || app.cancel_run()))}
        </div>
    }
    .into_any()
}

pub fn tip(app: App) -> AnyView {
    let lines = Memo::new(move |_| {
        let (hovered, _) = app.hovered.get()?;
        app.described.get().filter(|(target, lines)| *target == hovered && !lines.is_empty()).map(|(_, lines)| lines)
    });
    let place = move || {
        let (_, [x, y]) = app.hovered.get()?;
        Some(format!("left: min({}px, 100vw - 350px); top: min({}px, 100vh - 90px)", x + 14.0, y + 18.0))
    };
    let content = move || lines.get().into_iter().flatten().map(|line| view! { <p>{line}</p> }).collect_view();
    view! { <div class="tip" role="tooltip" hidden=move || lines.read().is_none() style=place>{content}</div> }
        .into_any()
}
