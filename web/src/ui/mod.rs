//! The page's layout, and what the user can do anywhere on it.

mod bar;
mod document;
mod gallery;
mod header;
mod help;
mod search;
mod status;
mod table;
mod tools;
mod views;
mod widgets;

use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;
use web_sys::{DragEvent, Event, HtmlElement, KeyboardEvent};

use crate::files;
use crate::state::{App, Place, Tab};
pub use widgets::{Icon, icon_button, sentence};

pub fn page(app: App) -> AnyView {
    let is_dropping = take_drops(app);
    window_event_listener(ev::keydown, move |event| shortcut(app, &event));
    window_event_listener(ev::paste, move |event| {
        let Some(clipboard) = event.clipboard_data().filter(|_| !is_in_field(&event)) else { return };
        match clipboard.get_data("text/plain").unwrap_or_default() {
            text if text.trim().is_empty() || !files::listed(clipboard.files()).is_empty() => {
                app.open_files(files::listed(clipboard.files()))
            }
            text => app.open_text(&text),
        }
    });
    view! {
        <div class="app" class:dropping=is_dropping>
            {header::header(app)}
            {status::notice(app)}
            {gallery::gallery(app)}
            <main
                class="studio"
                class:stale=move || app.is_stale()
                hidden=move || !app.hides_gallery.get()
                aria-busy=move || app.planning.read().is_some().to_string()
            >
                {bar::bar(app)}
                {status::problem(app)}
                <div class="workspace">{views::views(app)} {document::inspector(app)}</div>
            </main>
            {status::progress(app)}
            {status::tip(app)}
        </div>
    }
    .into_any()
}

/// Returns whether files are being dragged over the page.
fn take_drops(app: App) -> RwSignal<bool> {
    let is_dropping = RwSignal::new(false);
    let with_files = |event: &DragEvent| event.data_transfer().filter(|data| data.types().includes(&"Files".into(), 0));
    window_event_listener(ev::dragover, move |event| {
        if with_files(&event).is_some() {
            event.prevent_default();
            is_dropping.set(true);
        }
    });
    window_event_listener(ev::dragleave, move |event| is_dropping.update(|is| *is &= event.related_target().is_some()));
    window_event_listener(ev::drop, move |event| {
        is_dropping.set(false);
        let Some(dropped) = with_files(&event).map(|data| files::dropped(&data)) else { return };
        event.prevent_default();
        spawn_local(async move {
            match dropped.await {
                Ok(files) if files.is_empty() => app.refuse("the folder is empty"),
                Ok(files) => app.open_files(files),
                Err(_) => app.refuse("the browser would not read the dropped folder; try Open, then Dump folder"),
            }
        });
    });
    is_dropping
}

fn is_in_field(event: &Event) -> bool {
    let element = event.target().and_then(|target| target.dyn_into::<HtmlElement>().ok());
    element.is_some_and(|element| matches!(element.tag_name().as_str(), "INPUT" | "TEXTAREA" | "SELECT"))
}

fn element(selector: &str) -> Option<HtmlElement> {
    document().query_selector(selector).ok()??.dyn_into().ok()
}

fn focus(selector: &str) {
    let _ = element(selector).map(|element| element.focus());
}

fn shortcut(app: App, event: &KeyboardEvent) {
    let has_modifier = event.ctrl_key() || event.meta_key() || event.alt_key();
    if has_modifier || event.default_prevented() || element("dialog[open]").is_some() {
        return;
    }
    let (key, has_plan) = (event.key(), app.overview.read_untracked().is_some());
    let tab = key.parse::<usize>().ok().and_then(|number| Tab::ALL.get(number.checked_sub(1)?));
    match (key.as_str(), tab) {
        ("Escape", _) if is_in_field(event) => focus("[role=tab][aria-selected=true]"),
        _ if is_in_field(event) => return,
        ("?", _) => help::open(),
        _ if !has_plan || !app.hides_gallery.get_untracked() => return,
        ("/", _) => focus(".search input"),
        ("Escape", _) => app.select(None, Place::Elsewhere),
        ("Backspace", _) => app.select_previous(),
        ("f", _) => tools::toggle_focus(app),
        ("p", _) => app.toggle_pin(),
        (_, Some(&tab)) if tab != Tab::Compare || app.is_pinned.get_untracked() => {
            app.tab.set(tab);
            request_animation_frame(|| focus(".view:not([hidden]) canvas"));
        }
        _ => return,
    }
    event.prevent_default();
}
