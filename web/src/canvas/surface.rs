//! A canvas that can be panned, zoomed and pointed at, by mouse, touch or keyboard.

use gantry_web_protocol::{Legend, Target};
use leptos::html::Canvas;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent, PointerEvent, ResizeObserver, WheelEvent};

use super::pen::{Pen, Point, Rect, pixel_ratio};
use crate::state::{App, Place};
use crate::theme::{self, Palette};
use crate::ui::{Icon, icon_button};

/// A press that moves further is a drag.
const SLOP: f64 = 4.0;
const KEY_PAN: f64 = 80.0;
const KEY_ZOOM: f64 = 1.4;

/// What a canvas shows. Points are in CSS pixels from its top left corner.
pub trait Scene: 'static {
    fn resize(&mut self, size: Point);
    fn draw(&mut self, pen: &Pen<'_>);
    fn show_all(&mut self);
    fn zoom(&mut self, at: Point, factor: f64);
    /// `grip` is where the drag began.
    fn drag(&mut self, grip: Point, to: Point, by: Point);
    fn target_at(&self, at: Point) -> Option<Target>;
    /// What lies next to the selection in a direction, which the scene then brings into view.
    fn step(&mut self, direction: Point) -> Option<Target>;
    /// Whether the click did something besides selecting.
    fn click(&mut self, at: Point) -> bool;
    /// A double click, or Enter.
    fn activate(&mut self, at: Option<Point>);
}

struct Surface<S> {
    scene: S,
    palette: Palette,
    size: Point,
    is_due: bool,
    /// Each pointer that is down, with where it went down and where it is.
    pointers: Vec<(i32, Point, Point)>,
    has_dragged: bool,
}

pub struct Handle<S: 'static> {
    app: App,
    place: Place,
    canvas: NodeRef<Canvas>,
    surface: StoredValue<Surface<S>, LocalStorage>,
}

impl<S> Clone for Handle<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Handle<S> {}

fn position(event: &MouseEvent) -> Point {
    [event.offset_x(), event.offset_y()].map(f64::from)
}

fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

impl<S: Scene> Handle<S> {
    pub fn new(app: App, place: Place, scene: S) -> Self {
        let (palette, pointers) = (Palette::default(), Vec::new());
        let surface = Surface { scene, palette, size: [0.0; 2], is_due: false, pointers, has_dragged: false };
        let handle = Self { app, place, canvas: NodeRef::new(), surface: StoredValue::new_local(surface) };
        Effect::new(move || {
            app.is_dark.track();
            handle.surface.write_value().palette = Palette::of_page();
            handle.change(|_| {});
        });
        handle.canvas.on_load(move |canvas| {
            let on_resize = Closure::<dyn Fn()>::new(move || handle.draw()).into_js_value();
            ResizeObserver::new(on_resize.unchecked_ref()).iter().for_each(|observer| observer.observe(&canvas));
        });
        handle
    }

    /// Changes the scene, and draws it in the next frame.
    pub fn change<R>(self, change: impl FnOnce(&mut S) -> R) -> R {
        let mut surface = self.surface.write_value();
        if !std::mem::replace(&mut surface.is_due, true) {
            request_animation_frame(move || self.draw());
        }
        change(&mut surface.scene)
    }

    fn draw(self) {
        let surface = &mut *self.surface.write_value();
        surface.is_due = false;
        let Some(canvas) = self.canvas.get_untracked().filter(|canvas| canvas.client_height() > 0) else { return };
        let size = [canvas.client_width(), canvas.client_height()].map(f64::from);
        let [width, height] = size.map(|side| (side * pixel_ratio()).round() as u32);
        if [width, height] != [canvas.width(), canvas.height()] {
            canvas.set_width(width);
            canvas.set_height(height);
        }
        if std::mem::replace(&mut surface.size, size) != size {
            surface.scene.resize(size);
        }
        if let Some(pen) = Pen::new(&canvas, &surface.palette) {
            pen.fill_colour(surface.palette.surface);
            pen.block(Rect::between([0.0; 2], size).grown(1.0));
            surface.scene.draw(&pen);
        }
    }

    fn centre(self) -> Point {
        self.surface.read_value().size.map(|side| side / 2.0)
    }

    fn zoom(self, factor: f64) {
        let centre = self.centre();
        self.change(|scene| scene.zoom(centre, factor));
    }

    fn press(self, event: &PointerEvent) {
        if event.button() == 0 {
            let _ = self.canvas.get_untracked().map(|canvas| canvas.set_pointer_capture(event.pointer_id()));
            let mut surface = self.surface.write_value();
            surface.has_dragged = !surface.pointers.is_empty();
            surface.pointers.push((event.pointer_id(), position(event), position(event)));
        }
    }

    fn release(self, event: &PointerEvent) {
        self.surface.write_value().pointers.retain(|&(id, ..)| id != event.pointer_id());
    }

    fn travel(self, event: &PointerEvent) {
        let to = position(event);
        let mut surface = self.surface.write_value();
        let Some(own) = surface.pointers.iter().position(|&(id, ..)| id == event.pointer_id()) else {
            let place = [event.client_x(), event.client_y()].map(f64::from);
            return self.app.hover(surface.scene.target_at(to).map(|target| (target, place)));
        };
        let (_, grip, from) = surface.pointers[own];
        if !surface.has_dragged && distance(grip, to) < SLOP {
            return;
        }
        (surface.has_dragged, surface.pointers[own].2) = (true, to);
        let other = surface.pointers.iter().find(|&&(id, ..)| id != event.pointer_id()).map(|&(.., at)| at);
        drop(surface);
        self.app.hover(None);
        self.change(|scene| match other {
            Some(other) => scene.zoom(other, distance(other, to).max(1.0) / distance(other, from).max(1.0)),
            None => scene.drag(grip, to, [to[0] - from[0], to[1] - from[1]]),
        });
    }

    fn click(self, event: &MouseEvent) {
        let at = position(event);
        // The first click of two has selected, and may have moved the picture.
        if event.detail() < 2 && !self.surface.read_value().has_dragged && !self.change(|scene| scene.click(at)) {
            self.app.select(self.surface.read_value().scene.target_at(at), self.place);
        }
    }

    fn wheel(self, event: &WheelEvent) {
        event.prevent_default();
        self.app.hover(None);
        let unit = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { 30.0 };
        let (across, down, centre) = (event.delta_x() * unit, event.delta_y() * unit, self.centre());
        // A pinch on a touch pad comes as small turns with the control key.
        let rate = if event.ctrl_key() { 0.01 } else { 0.002 };
        self.change(|scene| match event.shift_key() {
            true => scene.drag(centre, centre, [0.0, -across - down]),
            false if across.abs() > down.abs() => scene.drag(centre, centre, [-across, 0.0]),
            false => scene.zoom(position(event), (-down * rate).clamp(-0.5, 0.5).exp()),
        });
    }

    fn key(self, event: &KeyboardEvent) {
        let centre = self.centre();
        let go = |direction: Point| match event.shift_key() {
            true => self.change(|scene| scene.drag(centre, centre, direction.map(|sign| -sign * KEY_PAN))),
            false => self
                .change(|scene| scene.step(direction))
                .into_iter()
                .for_each(|next| self.app.select(Some(next), self.place)),
        };
        match event.key().as_str() {
            _ if event.ctrl_key() || event.meta_key() || event.alt_key() => return,
            "ArrowLeft" => go([-1.0, 0.0]),
            "ArrowRight" => go([1.0, 0.0]),
            "ArrowUp" => go([0.0, -1.0]),
            "ArrowDown" => go([0.0, 1.0]),
            "+" | "=" => self.zoom(KEY_ZOOM),
            "-" => self.zoom(1.0 / KEY_ZOOM),
            "0" => self.change(S::show_all),
            "Enter" => self.change(|scene| scene.activate(None)),
            _ => return,
        }
        event.prevent_default();
    }
}

/// The canvas, over its legend and a note. `label` describes it to those who cannot see it.
pub fn picture<S: Scene>(
    handle: Handle<S>,
    label: Signal<String>,
    legend: Signal<Legend>,
    note: Signal<String>,
) -> AnyView {
    let app = handle.app;
    let swatch = |(paint, name)| view! { <span><i style:background=format!("var({})", theme::variable(paint))></i>{name}</span> };
    view! {
        <div class="surface">
            <canvas
                node_ref=handle.canvas
                tabindex="0"
                role="application"
                aria-label=label
                class:pointing=move || app.hovered.read().is_some()
                on:pointerdown=move |event| handle.press(&event)
                on:pointermove=move |event| handle.travel(&event)
                on:pointerup=move |event| handle.release(&event)
                on:pointercancel=move |event| handle.release(&event)
                on:pointerleave=move |_| app.hover(None)
                on:click=move |event| handle.click(&event)
                on:dblclick=move |event| handle.change(|scene| scene.activate(Some(position(&event))))
                on:wheel=move |event| handle.wheel(&event)
                on:keydown=move |event| handle.key(&event)
            ></canvas>
        </div>
        <div class="legend">
            {move || legend.get().into_iter().map(swatch).collect_view()}
            <span class="note" title=note>{note}</span>
            <span>
                {icon_button(Icon::Minus, "Zoom out", move || handle.zoom(1.0 / KEY_ZOOM))}
                {icon_button(Icon::Plus, "Zoom in", move || handle.zoom(KEY_ZOOM))}
                {icon_button(Icon::Fit, "Show all", move || handle.change(S::show_all))}
            </span>
        </div>
    }
    .into_any()
}
