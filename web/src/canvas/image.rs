//! Saves the picture that shows, with its legend.

use gantry_web_protocol::channel::Blob;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::HtmlCanvasElement;

use super::pen::{Pen, Rect, new_canvas, pixel_ratio};
use crate::state::{App, Tab};
use crate::theme::Palette;

const FOOTER: f64 = 30.0;

pub fn save_image(app: App) {
    let Ok(Some(shown)) = document().query_selector(".view:not([hidden]) canvas") else { return };
    let shown: HtmlCanvasElement = shown.unchecked_into();
    let [width, height] = [shown.width(), shown.height()].map(|side| f64::from(side) / pixel_ratio());
    let image = new_canvas([shown.width(), shown.height() + (FOOTER * pixel_ratio()) as u32]);
    let palette = Palette::of_page();
    let Some(pen) = Pen::new(&image, &palette) else { return };
    pen.fill_colour(palette.surface);
    pen.block(Rect::between([0.0; 2], [width, height + FOOTER]));
    pen.image(&shown, Rect::between([0.0; 2], [width, height]));

    let tab = app.tab.get_untracked();
    let legend = match tab {
        Tab::Graph => app.graph.get_untracked().map(|(graph, _)| graph.legend.clone()),
        _ => app.chart.get_untracked().map(|(_, chart)| chart.legend.clone()),
    };
    let (mut x, y) = (12.0, height + FOOTER / 2.0);
    for (paint, name) in legend.unwrap_or_default() {
        pen.fill_colour(palette.of(paint));
        pen.block(Rect::between([x, y - 5.0], [x + 10.0, y + 5.0]));
        pen.label_type("left", palette.muted);
        pen.text(&name, [x + 15.0, y]);
        x += pen.text_width(&name) + 28.0;
    }
    let overview = app.overview.get_untracked().unwrap_or_default();
    pen.label_type("right", palette.muted);
    pen.text(&format!("{} on {}", overview.document.title, overview.device), [width - 12.0, y]);

    let suffix = format!("{}.png", tab.name().to_lowercase());
    let save = Closure::once_into_js(move |blob: JsValue| app.download(&Blob(blob), &suffix));
    if image.to_blob(save.unchecked_ref()).is_err() {
        app.refuse("this browser would not make an image of the view");
    }
}
