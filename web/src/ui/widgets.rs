//! Small parts that the page uses all over.

use leptos::prelude::*;

#[derive(Clone, Copy)]
pub enum Icon {
    Back,
    Close,
    Collapse,
    Dock,
    Down,
    Expand,
    Fit,
    Forward,
    Help,
    Minus,
    Pin,
    Play,
    Plus,
    Search,
    Theme,
    Warning,
}

pub fn icon(icon: Icon) -> AnyView {
    let path = match icon {
        Icon::Back => "M10 3 5 8l5 5",
        Icon::Close => "m4 4 8 8m0-8-8 8",
        Icon::Collapse => "m5 2 3 3 3-3M5 14l3-3 3 3M3 8h10",
        Icon::Dock => "M2 2.5h12v11H2zM2 9h12M4.5 11.25h4",
        Icon::Down => "m5 7 3 3 3-3",
        Icon::Expand => "m5 5 3-3 3 3M5 11l3 3 3-3M3 8h10",
        Icon::Fit => "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
        Icon::Forward => "m6 3 5 5-5 5",
        Icon::Help => "M8 1.5a6.5 6.5 0 1 0 .01 0M6.2 6.3A1.8 1.8 0 1 1 8 8.2V9m0 2.4v.1",
        Icon::Minus => "M3 8h10",
        Icon::Pin => "M5 2h6M6 2v5l-2.5 3h9L10 7V2M8 10v4.5",
        Icon::Play => "M4.5 3v10l8-5z",
        Icon::Plus => "M3 8h10M8 3v10",
        Icon::Search => "M7 2a5 5 0 1 0 .01 0M11 11l3 3",
        Icon::Theme => "M13.5 9.5a6 6 0 1 1-7-7 5 5 0 0 0 7 7z",
        Icon::Warning => "M8 2 1.5 13.5h13zM8 6.5v3m0 2v.1",
    };
    view! { <svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d=path /></svg> }.into_any()
}

/// What a control does. One type for all keeps the views from being compiled once for each use.
pub type Action = Box<dyn Fn()>;

pub fn icon_button(picture: Icon, label: &'static str, action: impl Fn() + 'static) -> AnyView {
    fn build(picture: Icon, label: &'static str, action: Action) -> AnyView {
        view! { <button class="button quiet" title=label aria-label=label on:click=move |_| action()>{icon(picture)}</button> }
            .into_any()
    }
    build(picture, label, Box::new(action))
}

pub fn button(label: &'static str, action: impl Fn() + 'static) -> AnyView {
    fn build(label: &'static str, action: Action) -> AnyView {
        view! { <button class="button" on:click=move |_| action()>{label}</button> }.into_any()
    }
    build(label, Box::new(action))
}

/// A button that stays down while `is_on`.
pub fn switch(content: AnyView, hint: &'static str, is_on: Signal<bool>, action: Action) -> AnyView {
    view! {
        <button class="button" title=hint aria-pressed=move || is_on.get().to_string() on:click=move |_| action()>{content}</button>
    }
    .into_any()
}

/// One choice among a few, by its position.
pub fn segments(
    label: &'static str,
    names: &[&'static str],
    chosen: Signal<usize>,
    choose: Callback<usize>,
) -> AnyView {
    let segment = |(index, &name): (usize, &&'static str)| {
        view! { <button aria-pressed=move || (chosen.get() == index).to_string() on:click=move |_| choose.run(index)>{name}</button> }
    };
    view! { <div class="segments" role="group" aria-label=label>{names.iter().enumerate().map(segment).collect_view()}</div> }
        .into_any()
}

/// Values with their names.
pub type Options = Vec<(String, String)>;

/// A chosen value that is not among the options is added to them.
pub fn select(
    label: &'static str,
    options: Signal<Options>,
    chosen: Signal<String>,
    choose: Callback<String>,
) -> AnyView {
    let listed = move || {
        let (mut options, chosen) = (options.get(), chosen.get());
        if options.iter().all(|(value, _)| *value != chosen) {
            options.push((chosen.clone(), chosen.clone()));
        }
        let option = |(value, name): (String, String)| {
            let is_chosen = value == chosen;
            view! { <option value=value prop:selected=is_chosen>{name}</option> }
        };
        options.into_iter().map(option).collect_view()
    };
    view! { <select aria-label=label on:change=move |event| choose.run(event_target_value(&event))>{listed}</select> }
        .into_any()
}

/// A message as a sentence.
pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
    format!("{first}{}{}", letters.as_str(), if message.ends_with(['.', '?']) { "" } else { "." })
}

pub fn origin(origin: &str) -> AnyView {
    let hint = match origin {
        "imported" => "Read from what XLA wrote",
        "measured" => "Timed on a device",
        _ => "Worked out by Gantry",
    };
    view! { <span class=format!("origin {origin}") title=hint>{origin.to_owned()}</span> }.into_any()
}
