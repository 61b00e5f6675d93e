//! The search box.

use gantry_web_protocol::{Entry, Request};
use leptos::prelude::*;
use web_sys::KeyboardEvent;

use super::document::entry;
use super::element;
use super::widgets::{Icon, icon};
use crate::state::{App, Place};

pub fn search(app: App) -> AnyView {
    let (query, is_open, active) = (RwSignal::new(String::new()), RwSignal::new(false), RwSignal::new(0_usize));
    // Enter may come before the matches do.
    let (is_entered, is_asking) = (RwSignal::new(false), StoredValue::new(false));
    let is_answered = move || app.found.read().0 == *query.read();
    let ask = move || {
        if !std::mem::replace(&mut is_asking.write_value(), true) {
            app.ask(&Request::Search(query.get_untracked()));
        }
    };
    Effect::new(move || {
        is_asking.set_value(false);
        active.set(0);
        if app.found.read().0 != *query.read_untracked() {
            ask();
        }
    });
    Effect::new(move || {
        if is_entered.get() && is_answered() {
            is_entered.set(false);
            if let Some(found) = app.found.read().1.get(active.get_untracked()) {
                is_open.set(false);
                app.select(found.target, Place::Elsewhere);
            }
        }
    });
    let key = move |event: KeyboardEvent| {
        let last = app.found.read_untracked().1.len().saturating_sub(1);
        match event.key().as_str() {
            "ArrowDown" => active.update(|active| *active = (*active + 1).min(last)),
            "ArrowUp" => active.update(|active| *active = active.saturating_sub(1)),
            "Enter" => is_entered.set(true),
            _ => return,
        }
        event.prevent_default();
        is_open.set(true);
        let row = element(&format!(".search .entry:nth-of-type({})", active.get_untracked() + 1));
        row.iter().for_each(|row| row.scroll_into_view_with_bool(false));
    };
    let matches = move || {
        let (_, entries, total) = app.found.get();
        let note = match total as usize {
            0 => "Nothing matches. Try a name, an operation, a shape such as f32[128, or file.py:12.".into(),
            total if total > entries.len() => format!("{total} match. Add a word to narrow them."),
            _ => String::new(),
        };
        let row = |(index, found): (usize, Entry)| {
            entry(app, found).attr("aria-selected", move || (active.get() == index).to_string())
        };
        (entries.into_iter().enumerate().map(row).collect_view(), (!note.is_empty()).then(|| view! { <p>{note}</p> }))
    };
    let reopen = move || {
        is_open.set(true);
        ask();
    };
    view! {
        <div class="search" role="search">
            {icon(Icon::Search)}
            <input
                type="search"
                aria-label="Search"
                placeholder="Name, operation, shape or file.py:12"
                on:input=move |event| {
                    query.set(event_target_value(&event));
                    reopen();
                }
                on:focus=move |_| {
                    is_asking.set_value(false);
                    reopen();
                }
                on:blur=move |_| is_open.set(false)
                on:keydown=key
            />
            <div
                class="popup"
                hidden=move || !is_open.get() || app.found.read().0.trim().is_empty()
                on:mousedown=|event| event.prevent_default()
                on:click=move |_| is_open.set(false)
            >
                {matches}
            </div>
        </div>
    }
    .into_any()
}
