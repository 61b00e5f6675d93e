//! Light and dark, and the style sheet's colours for the canvases.

use gantry_web_protocol::{CATEGORIES, Paint, SHADES};
use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use crate::state::App;

const STORAGE_KEY: &str = "gantry-theme";

fn storage() -> Option<web_sys::Storage> {
    window().local_storage().ok()?
}

fn apply(app: App, is_dark: bool) {
    if let Some(root) = document().document_element() {
        let _ = root.set_attribute("data-theme", if is_dark { "dark" } else { "light" });
    }
    app.is_dark.set(is_dark);
}

/// Follows the system until the user chooses.
pub fn follow(app: App) {
    let Ok(Some(system)) = window().match_media("(prefers-color-scheme: dark)") else { return };
    let asked = system.clone();
    let update = move || {
        let chosen = storage().and_then(|storage| storage.get_item(STORAGE_KEY).ok()?);
        apply(app, chosen.map_or(asked.matches(), |theme| theme == "dark"));
    };
    update();
    system.set_onchange(Some(Closure::<dyn Fn()>::new(update).into_js_value().unchecked_ref()));
}

pub fn toggle(app: App) {
    let is_dark = !app.is_dark.get_untracked();
    let _ = storage().map(|storage| storage.set_item(STORAGE_KEY, if is_dark { "dark" } else { "light" }));
    apply(app, is_dark);
}

/// The style sheet's name for a paint.
pub fn variable(paint: Paint) -> String {
    match paint {
        Paint::Neutral => "--neutral".into(),
        Paint::Ink => "--ink".into(),
        Paint::Category(number) => format!("--category-{number}"),
        Paint::Shade(number) => format!("--shade-{number}"),
    }
}

/// Red, green and blue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    /// This much of the colour, over another.
    pub fn over(self, below: Self, share: f32) -> Self {
        Self([0, 1, 2].map(|at| (f32::from(self.0[at]) * share + f32::from(below.0[at]) * (1.0 - share)) as u8))
    }

    /// The colour for text on it.
    pub fn contrast(self) -> Self {
        let [red, green, blue] = self.0.map(u32::from);
        Self(if 3 * red + 6 * green + blue > 1300 { [0x14, 0x18, 0x22] } else { [0xf6, 0xf7, 0xfa] })
    }

    pub fn css(self) -> String {
        let [red, green, blue] = self.0;
        format!("#{red:02x}{green:02x}{blue:02x}")
    }
}

#[derive(Default)]
pub struct Palette {
    pub page: Colour,
    pub surface: Colour,
    pub line: Colour,
    pub edge: Colour,
    pub ink: Colour,
    pub muted: Colour,
    pub accent: Colour,
    pub neutral: Colour,
    categories: [Colour; CATEGORIES as usize],
    shades: [Colour; SHADES as usize],
    pub sans: String,
    pub mono: String,
}

impl Palette {
    pub fn of_page() -> Self {
        let style = document().document_element().and_then(|root| window().get_computed_style(&root).ok()?);
        let value =
            |name: &str| style.as_ref().and_then(|style| style.get_property_value(name).ok()).unwrap_or_default();
        let colour = |name: &str| {
            let number = u32::from_str_radix(value(name).trim().trim_start_matches('#'), 16).unwrap_or(0);
            let [_, red, green, blue] = number.to_be_bytes();
            Colour([red, green, blue])
        };
        Self {
            page: colour("--page"),
            surface: colour("--surface"),
            line: colour("--line"),
            edge: colour("--edge"),
            ink: colour("--ink"),
            muted: colour("--muted"),
            accent: colour("--accent"),
            neutral: colour("--neutral"),
            categories: std::array::from_fn(|number| colour(&variable(Paint::Category(number as u8)))),
            shades: std::array::from_fn(|number| colour(&variable(Paint::Shade(number as u8)))),
            sans: value("--sans"),
            mono: value("--mono"),
        }
    }

    pub fn of(&self, paint: Paint) -> Colour {
        match paint {
            Paint::Neutral => self.neutral,
            Paint::Ink => self.ink,
            Paint::Category(number) => self.categories[usize::from(number)],
            Paint::Shade(number) => self.shades[usize::from(number)],
        }
    }
}
