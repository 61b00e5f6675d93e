//! The first page: how to open a program, and examples.

use leptos::prelude::*;

use super::header::{choose_files, choose_folder, type_text};
use super::widgets::button;
use crate::address::Address;
use crate::examples::{EXAMPLES, Example};
use crate::state::{App, Home};

fn card(app: App, example: &'static Example) -> AnyView {
    let open = move |_| {
        app.open_address(Address { home: Home::Example(example.name().into()), ..Address::parse(example.query) })
    };
    view! {
        <button class="card" on:click=open>
            <svg viewBox="0 0 96 40" aria-hidden="true"><path d=example.sketch /></svg>
            <b>{example.name()}</b>
            <span>{example.summary}</span>
        </button>
    }
    .into_any()
}

pub fn gallery(app: App) -> AnyView {
    view! {
        <section class="gallery" aria-label="Examples" hidden=move || app.hides_gallery.get()>
            <div class="welcome">
                <div>
                    <h1>"See where an XLA program's memory and time go"</h1>
                    <p>
                        "Gantry plans HLO and StableHLO as a compiler would: what fuses, what overlaps, and which line \
                         of Python holds each buffer. It needs no GPU and no profile, and your files stay in this browser."
                    </p>
                </div>
                <div class="landing">
                    <b>"Drop or paste a program anywhere on this page"</b>
                    <div>
                        {button("Open a file…", choose_files)}
                        {button("Open a dump folder…", choose_folder)}
                        {button("Paste or type", move || type_text(app))}
                    </div>
                    <dl>
                        <dt>"Text"</dt>
                        <dd><code>"jax.jit(f).lower(x).as_text(debug_info=True)"</code></dd>
                        <dt>"Dump"</dt>
                        <dd><code>"XLA_FLAGS=--xla_dump_to=dump python train.py"</code></dd>
                    </dl>
                </div>
            </div>
            <h2>"Or start from an example"</h2>
            <div class="cards">{EXAMPLES.iter().map(|example| card(app, example)).collect_view()}</div>
        </section>
    }
    .into_any()
}
