//! The top bar: opening, searching, exporting and running.

use gantry_web_protocol::{Export, Request};
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Event, FocusEvent, HtmlInputElement, KeyboardEvent};

use super::widgets::{Action, Icon, icon, icon_button, select};
use super::{element, focus, help, search};
use crate::state::{App, Tab};
use crate::{canvas, files, runner, theme};

pub fn choose_files() {
    element("#files").iter().for_each(|input| input.click());
}

pub fn choose_folder() {
    element("#folder").iter().for_each(|input| input.click());
}

pub fn type_text(app: App) {
    app.open_blank();
    request_animation_frame(|| focus(".sheet textarea"));
}

fn menu(class: &'static str, title: &'static str, items: Vec<(&'static str, Signal<bool>, Action)>) -> AnyView {
    let (is_open, whole) = (RwSignal::new(false), NodeRef::<Div>::new());
    let item = move |(label, is_enabled, action): (&'static str, Signal<bool>, Action)| {
        let choose = move |_| {
            is_open.set(false);
            action();
        };
        view! { <button disabled=move || !is_enabled.get() on:click=choose>{label}</button> }
    };
    let leave = move |event: FocusEvent| {
        let next = event.related_target().map(JsCast::unchecked_into);
        is_open.update(|is_open| *is_open &= whole.get_untracked().is_some_and(|whole| whole.contains(next.as_ref())));
    };
    let escape = move |event: KeyboardEvent| {
        if event.key() == "Escape" && is_open.get_untracked() {
            event.prevent_default();
            is_open.set(false);
        }
    };
    // With a tabindex it takes the focus even in Safari, whose buttons do not.
    view! {
        <div class=class node_ref=whole tabindex="-1" on:focusout=leave on:keydown=escape>
            <button class="button" aria-expanded=move || is_open.get().to_string() on:click=move |_| is_open.update(|is| *is = !*is)>
                {title} {icon(Icon::Down)}
            </button>
            <div class="popup" hidden=move || !is_open.get()>{items.into_iter().map(item).collect_view()}</div>
        </div>
    }
    .into_any()
}

fn open_menu(app: App) -> AnyView {
    let always = Signal::stored(true);
    let items: Vec<(_, _, Action)> = vec![
        ("Program, plan or trace…", always, Box::new(choose_files)),
        ("Dump folder…", always, Box::new(choose_folder)),
        ("Paste or type text", always, Box::new(move || type_text(app))),
        ("Examples", always, Box::new(move || app.hides_gallery.set(false))),
    ];
    menu("menu", "Open", items)
}

fn export_menu(app: App) -> AnyView {
    let always = Signal::stored(true);
    let has_picture = Signal::derive(move || !matches!(app.tab.get(), Tab::Source | Tab::Compare));
    let text = move || app.download(&files::blob(app.text.read_untracked().content().as_bytes()), "txt");
    let items: Vec<(_, _, Action)> = vec![
        ("Plan, to reopen or run", always, Box::new(move || app.ask(&Request::Export(Export::Plan)))),
        ("Timeline, for Perfetto", always, Box::new(move || app.ask(&Request::Export(Export::Perfetto)))),
        ("This view, as an image", has_picture, Box::new(move || canvas::save_image(app))),
        ("Program text", always, Box::new(text)),
    ];
    menu("menu right", "Export", items)
}

fn program(app: App) -> AnyView {
    let programs = app.programs.get();
    if !app.hides_gallery.get() {
        let back = view! { <button class="button" on:click=move |_| app.hides_gallery.set(true)>{icon(Icon::Back)} "Back to the program"</button> };
        return (!programs.is_empty()).then_some(back).into_any();
    }
    if let [only] = programs.as_slice() {
        return view! { <span class="program" title=only.clone()>{only.clone()}</span> }.into_any();
    }
    let options = programs.into_iter().enumerate().map(|(index, name)| (index.to_string(), name)).collect();
    let choose = Callback::new(move |index: String| app.choose_program(index.parse().unwrap_or(0)));
    let chosen = Signal::derive(move || app.program.get().to_string());
    select("Module", Signal::stored(options), chosen, choose).attr("class", "program").into_any()
}

pub fn header(app: App) -> AnyView {
    let picked = move |event: Event| {
        let input: HtmlInputElement = event_target(&event);
        app.open_files(files::listed(input.files()));
        // Otherwise the same file could not be chosen twice.
        input.set_value("");
    };
    let is_idle = move || !(app.hides_gallery.get() && app.has_plan());
    let run_hint = match runner::has_webgpu() {
        true => "Run this plan on this browser's GPU, with random inputs",
        false => "This browser has no WebGPU. Export the plan, and use gantry run --plan",
    };
    let cannot_run = move || !runner::has_webgpu() || app.is_stale() || app.running.read().is_some();
    view! {
        <header class="header">
            <button class="brand" title="Examples" on:click=move |_| app.hides_gallery.set(false)>
                <img src="static/icon.svg" width="24" height="24" alt="" />
                "Gantry"
            </button>
            {open_menu(app)}
            {move || program(app)}
            <input id="files" type="file" multiple hidden on:change=picked />
            {view! { <input id="folder" type="file" hidden on:change=picked /> }.attr("webkitdirectory", "")}
            <span class="spacer"></span>
            <div class="tools" hidden=is_idle>
                {search::search(app)}
                {export_menu(app)}
                <button class="button primary" title=run_hint disabled=cannot_run on:click=move |_| app.run()>
                    {icon(Icon::Play)} "Run here"
                </button>
            </div>
            {icon_button(Icon::Theme, "Light or dark", move || theme::toggle(app))}
            {icon_button(Icon::Help, "Help", help::open)}
            {help::dialog()}
        </header>
    }
    .into_any()
}
