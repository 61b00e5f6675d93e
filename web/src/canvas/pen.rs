//! Drawing on a canvas, in CSS pixels.

use wasm_bindgen::JsCast;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

use crate::theme::{Colour, Palette};

pub type Point = [f64; 2];

/// The width of a letter of the monospaced type, over its size.
pub const LETTER: f64 = 0.605;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn between(a: Point, b: Point) -> Self {
        Self { left: a[0].min(b[0]), top: a[1].min(b[1]), right: a[0].max(b[0]), bottom: a[1].max(b[1]) }
    }

    pub fn of(bounds: [f32; 4]) -> Self {
        let [left, top, right, bottom] = bounds.map(f64::from);
        Self { left, top, right, bottom }
    }

    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub fn centre(self) -> Point {
        [(self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0]
    }

    pub fn grown(self, by: f64) -> Self {
        Self { left: self.left - by, top: self.top - by, right: self.right + by, bottom: self.bottom + by }
    }

    pub fn holds(self, [x, y]: Point) -> bool {
        self.left <= x && x <= self.right && self.top <= y && y <= self.bottom
    }

    pub fn encloses(self, other: Self) -> bool {
        self.holds([other.left, other.top]) && self.holds([other.right, other.bottom])
    }

    pub fn meets(self, other: Self) -> bool {
        self.left <= other.right && other.left <= self.right && self.top <= other.bottom && other.top <= self.bottom
    }

    pub fn within(self, outer: Self) -> Self {
        let (left, top) = (self.left.max(outer.left), self.top.max(outer.top));
        Self { left, top, right: self.right.min(outer.right), bottom: self.bottom.min(outer.bottom) }
    }
}

pub fn new_canvas([width, height]: [u32; 2]) -> HtmlCanvasElement {
    let canvas = leptos::prelude::document().create_element("canvas").expect("`canvas` is a tag");
    let canvas: HtmlCanvasElement = canvas.unchecked_into();
    canvas.set_width(width.max(1));
    canvas.set_height(height.max(1));
    canvas
}

pub fn pixel_ratio() -> f64 {
    leptos::prelude::window().device_pixel_ratio()
}

/// The text, cut to a number of letters.
pub fn fitted(text: &str, letters: f64) -> std::borrow::Cow<'_, str> {
    let mut cuts = text.char_indices().skip((letters as usize).saturating_sub(1));
    match (cuts.next(), cuts.next()) {
        (Some((cut, _)), Some(_)) => format!("{}…", &text[..cut]).into(),
        _ => text.into(),
    }
}

pub struct Pen<'a> {
    context: CanvasRenderingContext2d,
    pub palette: &'a Palette,
}

impl std::ops::Deref for Pen<'_> {
    type Target = CanvasRenderingContext2d;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

// The canvas's calls fail only on arguments that are not numbers or are negative radii, and then draw nothing.
impl<'a> Pen<'a> {
    pub fn new(canvas: &HtmlCanvasElement, palette: &'a Palette) -> Option<Self> {
        let pen = Self { context: canvas.get_context("2d").ok()??.unchecked_into(), palette };
        pen.place([0.0; 2], 1.0);
        pen.set_text_baseline("middle");
        Some(pen)
    }

    /// Draws from now on with this origin and scale.
    pub fn place(&self, [x, y]: Point, scale: f64) {
        let ratio = pixel_ratio();
        let _ = self.set_transform(ratio * scale, 0.0, 0.0, ratio * scale, ratio * x, ratio * y);
    }

    pub fn fill_colour(&self, colour: Colour) {
        self.set_fill_style_str(&colour.css());
    }

    pub fn stroke_with(&self, colour: Colour, width: f64) {
        self.set_stroke_style_str(&colour.css());
        self.set_line_width(width);
    }

    pub fn dashes(&self, length: Option<f64>) {
        let pattern: js_sys::Array = length.into_iter().map(wasm_bindgen::JsValue::from).collect();
        let _ = self.set_line_dash(&pattern);
    }

    pub fn block(&self, rect: Rect) {
        self.fill_rect(rect.left, rect.top, rect.width(), rect.height());
    }

    pub fn frame(&self, rect: Rect) {
        self.stroke_rect(rect.left, rect.top, rect.width(), rect.height());
    }

    /// Begins a path.
    pub fn rounded(&self, rect: Rect, radius: f64) {
        self.begin_path();
        let _ = self.round_rect_with_f64(rect.left, rect.top, rect.width(), rect.height(), radius);
    }

    /// Begins a path.
    pub fn circle(&self, [x, y]: Point, radius: f64) {
        self.begin_path();
        let _ = self.arc(x, y, radius, 0.0, std::f64::consts::TAU);
    }

    /// Adds to the path.
    pub fn through(&self, points: impl IntoIterator<Item = Point>) {
        let mut points = points.into_iter();
        points.next().into_iter().for_each(|[x, y]| self.move_to(x, y));
        points.for_each(|[x, y]| self.line_to(x, y));
    }

    pub fn line(&self, points: impl IntoIterator<Item = Point>) {
        self.begin_path();
        self.through(points);
        self.stroke();
    }

    /// Until `restore`.
    pub fn clip_to(&self, rect: Rect) {
        self.save();
        self.begin_path();
        self.rect(rect.left, rect.top, rect.width(), rect.height());
        self.clip();
    }

    pub fn mono(&self, style: &str) {
        self.set_font(&format!("{style} {}", self.palette.mono));
        self.set_text_align("left");
    }

    pub fn label_type(&self, align: &str, colour: Colour) {
        self.set_font(&format!("11px {}", self.palette.sans));
        self.set_text_align(align);
        self.fill_colour(colour);
    }

    pub fn text(&self, text: &str, [x, y]: Point) {
        let _ = self.fill_text(text, x, y);
    }

    /// Text with a rim of the background, to lie over lines.
    pub fn rimmed_text(&self, text: &str, [x, y]: Point) {
        self.stroke_with(self.palette.muted.over(self.palette.surface, 0.06), 4.0);
        self.set_line_join("round");
        let _ = self.stroke_text(text, x, y);
        self.text(text, [x, y]);
    }

    pub fn turned_text(&self, text: &str, [x, y]: Point, angle: f64) {
        self.save();
        let _ = self.translate(x, y).and_then(|()| self.rotate(angle));
        self.text(text, [0.0; 2]);
        self.restore();
    }

    pub fn text_width(&self, text: &str) -> f64 {
        self.measure_text(text).map_or(0.0, |metrics| metrics.width())
    }

    pub fn image(&self, canvas: &HtmlCanvasElement, to: Rect) {
        let _ =
            self.draw_image_with_html_canvas_element_and_dw_and_dh(canvas, to.left, to.top, to.width(), to.height());
    }
}
