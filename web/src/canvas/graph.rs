//! Looking at the graph: the camera, and what lies under the pointer.

use std::sync::Arc;

use gantry_web_protocol::{Form, Graph, GraphAction, GraphMarks, GraphRoute, Look, Request, Target};
use leptos::prelude::*;
use web_sys::HtmlCanvasElement;

use super::pen::{Pen, Point, Rect};
use super::surface::Scene;
use crate::state::App;
use crate::theme::Colour;

/// Below this scale, names are hard to read.
const LEGIBLE: f64 = 0.72;
const MARGIN: f64 = 24.0;
/// The title of an open group, and the arrow that opens or closes a group.
pub(super) const HEADER: f64 = 26.0;
/// How near to an edge the pointer has to be, in pixels.
const REACH: f64 = 5.0;
const MAP_SIZE: Point = [170.0, 150.0];

pub struct GraphScene {
    app: App,
    pub(super) graph: Arc<Graph>,
    pub(super) marks: GraphMarks,
    pub(super) route_bounds: Vec<Rect>,
    pub(super) size: Point,
    /// Where the drawing's corner is on the canvas.
    pub(super) origin: Point,
    pub(super) scale: f64,
    /// Waits until the canvas has a size.
    look: Option<Look>,
    /// The minimap, and the background that it was drawn for.
    pub(super) map: Option<(HtmlCanvasElement, Colour)>,
}

fn hull(points: &[[f32; 2]]) -> Rect {
    let widen = |[left, top, right, bottom]: [f32; 4], &[x, y]: &[f32; 2]| {
        [left.min(x), top.min(y), right.max(x), bottom.max(y)]
    };
    Rect::of(points.iter().fold([f32::MAX, f32::MAX, f32::MIN, f32::MIN], widen))
}

fn distance_to_route(route: &GraphRoute, at: Point) -> f64 {
    const PIECES: u8 = 10;
    let mut nearest = f64::MAX;
    for pair in route.points.windows(2) {
        let [from, to] = [pair[0], pair[1]].map(|point| point.map(f64::from));
        let on_curve = |piece: u8| {
            let t = f64::from(piece) / f64::from(PIECES);
            let (across, down) = (t * t * (3.0 - 2.0 * t), 1.5 * t * (1.0 - t) + t * t * t);
            [from[0] + (to[0] - from[0]) * across, from[1] + (to[1] - from[1]) * down]
        };
        for piece in 0..PIECES {
            let (start, end) = (on_curve(piece), on_curve(piece + 1));
            let ([dx, dy], [px, py]) = ([end[0] - start[0], end[1] - start[1]], [at[0] - start[0], at[1] - start[1]]);
            let along = ((px * dx + py * dy) / (dx * dx + dy * dy).max(1e-9)).clamp(0.0, 1.0);
            nearest = nearest.min((px - along * dx).hypot(py - along * dy));
        }
    }
    nearest
}

impl GraphScene {
    pub fn new(app: App) -> Self {
        let (graph, marks, route_bounds) = Default::default();
        Self { app, graph, marks, route_bounds, size: [0.0; 2], origin: [0.0; 2], scale: 1.0, look: None, map: None }
    }

    pub fn show(&mut self, graph: Arc<Graph>, look: Look) {
        self.route_bounds = graph.routes.iter().map(|route| hull(&route.points)).collect();
        let look = if self.graph.boxes.is_empty() && look == Look::Stay { Look::Whole } else { look };
        if self.graph.size != graph.size && matches!(look, Look::At(_)) {
            // The old place means nothing in another drawing, so the selection comes to the middle.
            self.origin = [f64::from(f32::MAX); 2];
        }
        (self.graph, self.marks, self.map) = (graph, GraphMarks::default(), None);
        self.look = if look == Look::Stay { self.look } else { Some(look) };
    }

    pub fn mark(&mut self, marks: GraphMarks) {
        self.marks = marks;
    }

    fn to_drawing(&self, at: Point) -> Point {
        [0, 1].map(|axis| (at[axis] - self.origin[axis]) / self.scale)
    }

    /// The part of the drawing that shows.
    pub(super) fn window(&self) -> Rect {
        Rect::between(self.to_drawing([0.0; 2]), self.to_drawing(self.size))
    }

    pub(super) fn extent(&self) -> Point {
        self.graph.size.map(|side| f64::from(side).max(1.0))
    }

    fn fitting_scale(&self) -> f64 {
        let [across, down] = [0, 1].map(|axis| (self.size[axis] - MARGIN).max(1.0) / self.extent()[axis]);
        across.min(down).min(1.1)
    }

    fn centre_on(&mut self, centre: Point) {
        self.origin = [0, 1].map(|axis| self.size[axis] / 2.0 - centre[axis] * self.scale);
    }

    /// Centres the drawing along an axis on which it fits, and otherwise leaves no empty space beside it.
    fn fill_canvas(&mut self) {
        for axis in [0, 1] {
            let spare = self.size[axis] - self.extent()[axis] * self.scale;
            self.origin[axis] = if spare >= 0.0 { spare / 2.0 } else { self.origin[axis].clamp(spare, 0.0) };
        }
    }

    fn bring_into_view(&mut self, rect: Rect) {
        if self.scale < LEGIBLE.min(self.fitting_scale() * 1.001).max(0.5) || !self.window().encloses(rect.grown(8.0)) {
            self.scale = self.scale.max(LEGIBLE);
            self.centre_on(rect.centre());
            self.fill_canvas();
        }
    }

    fn take_look(&mut self, look: Look) {
        match look {
            Look::Stay => {}
            Look::Whole if self.fitting_scale() >= 0.55 => self.show_all(),
            // A drawing too large to read whole shows from its beginning.
            Look::Whole => {
                self.scale = ((self.size[0] - MARGIN) / self.extent()[0]).clamp(LEGIBLE, 0.9);
                let solid = self.graph.boxes.iter().filter(|it| matches!(it.form, Form::Node | Form::ClosedGroup));
                let first = solid.map(|it| Rect::of(it.bounds)).min_by(|a, b| a.top.total_cmp(&b.top));
                self.centre_on(first.map_or([0.0; 2], Rect::centre));
                self.fill_canvas();
            }
            Look::At(bounds) => self.bring_into_view(Rect::of(bounds)),
            Look::Follow(before, after) => {
                let [before, after] = [before, after].map(Rect::of);
                self.origin[0] += (before.centre()[0] - after.centre()[0]) * self.scale;
                self.origin[1] += (before.top - after.top) * self.scale;
            }
        }
    }

    /// Where the minimap is, if some of the drawing is out of sight. It stretches a drawing that is very thin.
    pub(super) fn map_area(&self) -> Option<Rect> {
        let extent = self.extent();
        let scale = (MAP_SIZE[0] / extent[0]).min(MAP_SIZE[1] / extent[1]);
        let corner = self.size.map(|side| side - 12.0);
        let area = Rect::between([0, 1].map(|axis| corner[axis] - (extent[axis] * scale).max(48.0).round()), corner);
        let is_whole = self.window().grown(MARGIN / self.scale).encloses(Rect::between([0.0; 2], extent));
        (!is_whole && !self.graph.boxes.is_empty()).then_some(area)
    }

    fn go_by_map(&mut self, area: Rect, [x, y]: Point) {
        let shares = [(x - area.left) / area.width(), (y - area.top) / area.height()];
        self.centre_on([0, 1].map(|axis| shares[axis].clamp(0.0, 1.0) * self.extent()[axis]));
    }

    fn box_at(&self, at: Point) -> Option<(Rect, Target)> {
        let at = self.to_drawing(at);
        let mut faces = self.graph.boxes.iter().rev().map(|it| {
            let rect = Rect::of(it.bounds);
            (if it.form == Form::OpenGroup { Rect { bottom: rect.top + HEADER, ..rect } } else { rect }, it.target)
        });
        faces.find(|(face, _)| face.holds(at))
    }

    fn selected_box(&self) -> Option<&gantry_web_protocol::GraphBox> {
        self.graph.boxes.get(*self.marks.boxes.first()? as usize)
    }

    fn toggle(&self, target: Option<Target>) -> bool {
        let Some(Target::Group(item)) = target else { return false };
        self.app.hover(None);
        self.app.ask(&Request::Graph(self.app.graph_style.get_untracked(), GraphAction::Toggle(item)));
        true
    }

    fn arrow_at(&self, at: Point) -> Option<Target> {
        self.box_at(at).filter(|(face, _)| self.to_drawing(at)[0] < face.left + HEADER).map(|(_, target)| target)
    }
}

impl Scene for GraphScene {
    fn resize(&mut self, size: Point) {
        self.origin = [0, 1].map(|axis| self.origin[axis] + (size[axis] - self.size[axis]) / 2.0);
        self.size = size;
    }

    fn draw(&mut self, pen: &Pen<'_>) {
        if let Some(look) = self.look.take() {
            self.take_look(look);
        }
        self.paint(pen);
    }

    fn show_all(&mut self) {
        self.scale = self.fitting_scale();
        self.fill_canvas();
    }

    fn zoom(&mut self, at: Point, factor: f64) {
        let fixed = self.to_drawing(at);
        self.scale = (self.scale * factor).clamp(self.fitting_scale() * 0.6, 3.0);
        self.origin = [0, 1].map(|axis| at[axis] - fixed[axis] * self.scale);
    }

    fn drag(&mut self, grip: Point, to: Point, by: Point) {
        if let Some(area) = self.map_area().filter(|area| area.holds(grip)) {
            return self.go_by_map(area, to);
        }
        for axis in [0, 1] {
            let (kept, length) = (2.0 * MARGIN, self.extent()[axis] * self.scale);
            self.origin[axis] = (self.origin[axis] + by[axis]).max(kept - length).min(self.size[axis] - kept);
        }
    }

    fn target_at(&self, at: Point) -> Option<Target> {
        if self.map_area().is_some_and(|area| area.holds(at)) {
            return None;
        }
        self.box_at(at).map(|(_, target)| target).or_else(|| {
            let (at, reach) = (self.to_drawing(at), REACH / self.scale);
            let near = (0..).zip(&self.route_bounds).filter(|(_, bounds)| bounds.grown(reach).holds(at));
            let distances = near.map(|(route, _)| (distance_to_route(&self.graph.routes[route as usize], at), route));
            let (distance, route) = distances.min_by(|a, b| a.0.total_cmp(&b.0))?;
            (distance <= reach).then_some(Target::Route(route))
        })
    }

    fn step(&mut self, direction: Point) -> Option<Target> {
        let handle = |it: &gantry_web_protocol::GraphBox| {
            let rect = Rect::of(it.bounds);
            if it.form == Form::OpenGroup {
                Rect::between([rect.centre()[0], rect.top], [rect.centre()[0], rect.top + HEADER])
            } else {
                rect
            }
        };
        let from = self.selected_box().map(|it| handle(it).centre());
        let start = from.unwrap_or(self.window().centre());
        let effort = |rect: Rect| {
            let [dx, dy] = [0, 1].map(|axis| rect.centre()[axis] - start[axis]);
            let (ahead, aside) = (dx * direction[0] + dy * direction[1], dx * direction[1] + dy * direction[0]);
            (from.is_none() || ahead > 12.0).then(|| ahead.abs() + 2.0 * aside.abs())
        };
        let options = (0..)
            .zip(&self.graph.boxes)
            .filter_map(|(number, it)| Some((effort(handle(it))?, number, handle(it), it.target)));
        let (_, number, rect, target) = options.min_by(|a, b| a.0.total_cmp(&b.0))?;
        // The next key may come before the planner's marks.
        self.marks.boxes = vec![number];
        self.bring_into_view(rect);
        Some(target)
    }

    fn click(&mut self, at: Point) -> bool {
        if let Some(area) = self.map_area().filter(|area| area.holds(at)) {
            self.go_by_map(area, at);
            return true;
        }
        self.toggle(self.arrow_at(at))
    }

    fn activate(&mut self, at: Option<Point>) {
        self.toggle(match at {
            Some(at) if self.arrow_at(at).is_some() => None,
            Some(at) => self.target_at(at),
            None => self.selected_box().map(|it| it.target),
        });
    }
}
