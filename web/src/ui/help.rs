//! What the mouse and the keys do.

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::HtmlDialogElement;

use super::element;
use super::widgets::{Icon, icon_button};

const ANYWHERE: [(&str, &str); 6] = [
    ("1 to 6", "Graph, timeline, memory, kernels, source, comparison"),
    ("/", "Search by name, operation, shape or file.py:12"),
    ("Esc", "Leave a field, or clear the selection"),
    ("Backspace", "Go back to the previous selection"),
    ("f", "Show only the selection's neighbours in the graph"),
    ("p", "Pin this plan, to compare later ones with it"),
];

const IN_A_PICTURE: [(&str, &str); 7] = [
    ("Click", "Select. An edge says why it was not fused"),
    ("Double click, Enter", "Open or close a group, or zoom to a step or buffer"),
    ("Arrows", "Select the next thing in that direction"),
    ("Drag, Shift+arrows", "Pan"),
    ("Shift+wheel", "Pan up and down"),
    ("Wheel, +, −", "Zoom. Over an axis, the wheel zooms only that axis"),
    ("0", "Show all"),
];

fn with_dialog(act: impl FnOnce(HtmlDialogElement)) {
    element("dialog").map(JsCast::unchecked_into).map(act);
}

pub fn open() {
    with_dialog(|dialog| drop(dialog.show_modal()));
}

pub fn dialog() -> AnyView {
    let list = |keys: &[(&'static str, &'static str)]| {
        let row = |&(key, effect): &(&'static str, &'static str)| view! { <dt><kbd>{key}</kbd></dt><dd>{effect}</dd> };
        view! { <dl class="facts">{keys.iter().map(row).collect_view()}</dl> }
    };
    view! {
        <dialog class="document" aria-label="Help">
            <header>
                <div><h2>"Mouse and keys"</h2></div>
                {icon_button(Icon::Close, "Close", || with_dialog(|dialog| dialog.close()))}
            </header>
            <h3>"Anywhere"</h3>
            {list(&ANYWHERE)}
            <h3>"In the graph and the charts"</h3>
            {list(&IN_A_PICTURE)}
            <h3>"Where figures come from"</h3>
            <p>
                "Imported figures are read from what XLA wrote, modelled ones are worked out by Gantry, and measured \
                 ones were timed in a run. To see lines of Python quoted, drop the .py files on the page."
            </p>
        </dialog>
    }
    .into_any()
}
