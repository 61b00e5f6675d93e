//! The inspector, and the planner's documents as elements. Their strings only ever become text nodes.

use gantry_web_protocol::{Document, Entry, Part};
use leptos::html::Aside;
use leptos::prelude::*;

use super::widgets::{Icon, icon_button, origin};
use crate::state::{App, Place};

pub fn entry(app: App, Entry { title, detail, figure, target }: Entry) -> AnyView {
    let hint = title.clone();
    view! {
        <button class="entry" title=hint disabled=target.is_none() on:click=move |_| app.select(target, Place::Elsewhere)>
            <span class="title">{title}</span>
            <span class="amount">{figure}</span>
            <span class="detail">{detail}</span>
        </button>
    }
    .into_any()
}

fn grid(mut rows: Vec<Vec<String>>) -> AnyView {
    let titles = if rows.is_empty() { Vec::new() } else { rows.remove(0) };
    let row = |cells: Vec<String>| view! { <tr>{cells.into_iter().map(|cell| view! { <td>{cell}</td> }).collect_view()}</tr> };
    view! {
        <table>
            <tr>{titles.into_iter().map(|title| view! { <th>{title}</th> }).collect_view()}</tr>
            {rows.into_iter().map(row).collect_view()}
        </table>
    }
    .into_any()
}

/// Long code would be slow to lay out, so it is left out of the page until it is opened.
fn code(title: String, code: String) -> AnyView {
    let is_wanted = RwSignal::new(false);
    view! {
        <details on:toggle=move |_| is_wanted.set(true)>
            <summary>{title}</summary>
            <pre tabindex="0">{move || is_wanted.get().then(|| code.clone())}</pre>
        </details>
    }
    .into_any()
}

fn part(app: App, part: Part) -> AnyView {
    let paragraph = |class: &'static str, text: String| view! { <p class=class>{text}</p> }.into_any();
    match part {
        Part::Heading(title, source) => view! { <h3>{title} {origin(&source)}</h3> }.into_any(),
        Part::Text(text) => paragraph("", text),
        Part::Warning(text) => paragraph("warning", text),
        Part::Success(text) => paragraph("success", text),
        Part::Facts(facts) => {
            let fact = |(label, value): (String, String)| view! { <dt>{label}</dt><dd>{value}</dd> };
            view! { <dl class="facts">{facts.into_iter().map(fact).collect_view()}</dl> }.into_any()
        }
        Part::Entries(entries) => {
            view! { <div class="entries">{entries.into_iter().map(|it| entry(app, it)).collect_view()}</div> }
                .into_any()
        }
        Part::Code(title, text) => code(title, text),
        Part::Grid(rows) => grid(rows),
    }
}

pub fn document(app: App, Document { kind, title, parts }: Document, buttons: Vec<AnyView>) -> AnyView {
    view! {
        <div class="document">
            <header><div><p class="kind">{kind}</p><h2>{title}</h2></div>{buttons}</header>
            {parts.into_iter().map(|it| part(app, it)).collect_view()}
        </div>
    }
    .into_any()
}

pub fn inspector(app: App) -> AnyView {
    let panel = NodeRef::<Aside>::new();
    let shown = Memo::new(move |_| {
        let selected = app.selection.with(|it| it.target.map(|_| it.document.clone()));
        match app.run_report.get().or(selected) {
            Some(document) => Some((document, true)),
            None => app.overview.get().map(|overview| (overview.document.clone(), false)),
        }
    });
    let content = move || {
        let (shown, can_close) = shown.get()?;
        panel.get_untracked().iter().for_each(|panel| panel.set_scroll_top(0));
        let back = (!app.trail.read_untracked().is_empty())
            .then(|| icon_button(Icon::Back, "Previous selection", move || app.select_previous()));
        let close = icon_button(Icon::Close, "Back to the summary", move || app.select(None, Place::Elsewhere));
        Some(document(app, shown, back.into_iter().chain([close]).filter(|_| can_close).collect()))
    };
    view! { <aside class="inspector" aria-label="Inspector" node_ref=panel>{content}</aside> }.into_any()
}
