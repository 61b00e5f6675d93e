//! The what-if controls, and the figures that they move.

use gantry_web_protocol::{Figure, OWN_DEVICE, Overview, Settings};
use leptos::prelude::*;

use super::widgets::{Icon, Options, icon, origin, select, switch};
use crate::runner::{BROWSER_DEVICE, has_webgpu};
use crate::state::App;

type Field = fn(&mut Settings) -> &mut String;

fn value(app: App, field: Field) -> Signal<String> {
    Memo::new(move |_| field(&mut app.settings.get()).clone()).into()
}

fn set(app: App, field: Field, value: String) {
    let is_as_written = app.overview.read_untracked().as_ref().is_some_and(|it| it.policy == "as-written");
    app.settings.update(|settings| {
        let before = settings.clone();
        *field(settings) = value;
        // A setting brings along a policy that heeds it.
        if settings.launch != before.launch && !settings.launch.is_empty() {
            settings.policy = "classic".into();
        } else if settings.policy != "classic" {
            settings.launch.clear();
        }
        if is_as_written && (&settings.fusion, &settings.streams) != (&before.fusion, &before.streams) {
            settings.policy = "best".into();
        }
    });
    app.replan();
}

fn labelled(
    class: &'static str,
    label: &'static str,
    hint: &'static str,
    value: Signal<String>,
    control: AnyView,
) -> AnyView {
    view! { <label class=class class:changed=move || !value.read().is_empty() title=hint><span>{label}</span>{control}</label> }
        .into_any()
}

/// The default, under a name, and then values that are their own names.
fn options(default: String, values: impl IntoIterator<Item = impl ToString>) -> Options {
    [(String::new(), default)]
        .into_iter()
        .chain(values.into_iter().map(|value| (value.to_string(), value.to_string())))
        .collect()
}

/// Names what the default came to, while it is the one in use.
fn automatic(is_in_use: bool, outcome: &str) -> String {
    if is_in_use && !outcome.is_empty() { format!("auto: {outcome}") } else { "auto".into() }
}

fn devices(app: App, overview: &Overview) -> Options {
    let mut devices = options(automatic(app.settings.read().device.is_empty(), &overview.device), &overview.devices);
    devices.extend(app.own_device.get().map(|name| (OWN_DEVICE.into(), name)));
    devices.extend(has_webgpu().then(|| (BROWSER_DEVICE.into(), "this browser's GPU".into())));
    devices
}

fn policies(app: App, overview: &Overview) -> Options {
    options(automatic(app.settings.read().policy.is_empty(), &overview.policy), ["best", "classic", "as-written"])
}

fn launches(_: App, overview: &Overview) -> Options {
    let rules =
        if overview.is_cpu { ["size", "linear", "memory-bound"] } else { ["latency", "throughput", "unrolled"] };
    options("auto".into(), rules)
}

fn controls(app: App) -> AnyView {
    let choice = move |class, label, hint, field: Field, options: fn(App, &Overview) -> Options| {
        let options = Signal::derive(move || options(app, &app.overview.get().unwrap_or_default()));
        let (chosen, choose) = (value(app, field), Callback::new(move |value| set(app, field, value)));
        labelled(class, label, hint, chosen, select(label, options, chosen, choose))
    };
    let budget: Field = |settings| &mut settings.budget;
    let limit = value(app, budget);
    let limit_input = view! {
        <input type="text" placeholder="none" prop:value=limit on:change=move |event| set(app, budget, event_target_value(&event)) />
    };
    let controls = [
        choice("wide", "Device", "The profile to plan for. Drop a .toml file to add one", |it| &mut it.device, devices),
        choice(
            "wide",
            "Policy",
            "best: Gantry's passes. classic: XLA's original ones. as-written: what XLA decided",
            |it| &mut it.policy,
            policies,
        ),
        choice(
            "",
            "Fusion",
            "How much to fuse",
            |it| &mut it.fusion,
            |_, _| options("auto".into(), ["full", "simple", "off"]),
        ),
        choice(
            "",
            "Streams",
            "The most streams to use",
            |it| &mut it.streams,
            |_, _| options("auto".into(), [1, 2, 3, 4, 8, 16]),
        ),
        choice(
            "",
            "Launch",
            "One of XLA's rules for launch dimensions or CPU tasks. It selects the classic policy",
            |it| &mut it.launch,
            launches,
        ),
        labelled("", "Budget", "A limit on total memory, such as 512 MiB or 16 GB", limit, limit_input.into_any()),
    ];
    let pin = (icon(Icon::Pin), "Pin").into_any();
    let pin = switch(
        pin,
        "Keep this plan, to compare later ones with it",
        app.is_pinned.into(),
        Box::new(move || app.toggle_pin()),
    );
    view! { <div class="controls" role="group" aria-label="What if">{Vec::from(controls)} {pin}</div> }.into_any()
}

fn figure(Figure { label, value, note, origin: source, change }: Figure) -> AnyView {
    let hint = format!("{label}: {value} ({source}), {note}");
    let change = change.map(|(change, is_fall)| view! { <span class="change" class:fall=is_fall title="Against the pinned plan">{change}</span> });
    view! {
        <div class="figure" title=hint>
            <dt>{label} " " {origin(&source)}</dt>
            <dd><span class="value">{value}</span>{change}</dd>
            <dd class="note">{note}</dd>
        </div>
    }
    .into_any()
}

pub fn bar(app: App) -> AnyView {
    let figures =
        move || app.overview.get().map(|overview| overview.figures.iter().cloned().map(figure).collect_view());
    view! { <div class="bar">{controls(app)} <dl class="figures" aria-live="polite">{figures}</dl></div> }.into_any()
}
