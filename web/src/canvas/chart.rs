//! The timeline, the map of memory and the roofline: axes, and the part of them that shows.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use gantry_web_protocol::{Block, Chart, Curves, Marks, Paint, Target, Unit};
use leptos::prelude::*;

use super::axis::ticks;
use super::pen::{Pen, Point, Rect};
use super::surface::Scene;
use crate::state::App;

const LEFT: f64 = 78.0;
const RIGHT: f64 = 26.0;
const BOTTOM: f64 = 38.0;
/// How near to a small block the pointer has to be, in pixels.
const REACH: f64 = 4.0;
const MOST_ZOOM: f64 = 1e7;

pub struct ChartScene {
    app: App,
    pub(super) chart: Arc<Chart>,
    /// The blocks that the selection covers.
    pub(super) marked: Vec<usize>,
    /// The step whose buffers are listed.
    cursor: Option<u32>,
    size: Point,
    /// What shows of each axis.
    view: [[f64; 2]; 2],
}

/// From a chart's figures to pixels.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub area: Rect,
    offset: Point,
    scale: Point,
}

impl Frame {
    fn new(area: Rect, [x, y]: [[f64; 2]; 2], downwards: bool) -> Self {
        let (start, end) = if downwards { (area.top, area.bottom) } else { (area.bottom, area.top) };
        let scale = [area.width() / (x[1] - x[0]), (end - start) / (y[1] - y[0])];
        Self { area, offset: [area.left - x[0] * scale[0], start - y[0] * scale[1]], scale }
    }

    pub fn point(&self, [x, y]: Point) -> Point {
        [self.offset[0] + x * self.scale[0], self.offset[1] + y * self.scale[1]]
    }

    pub fn rect(&self, block: &Block) -> Rect {
        Rect::between(self.point([block.x[0], block.y[0]]), self.point([block.x[1], block.y[1]]))
    }

    fn figure(&self, axis: usize, pixel: f64) -> f64 {
        (pixel - self.offset[axis]) / self.scale[axis]
    }
}

impl ChartScene {
    pub fn new(app: App) -> Self {
        Self { app, chart: Arc::default(), marked: Vec::new(), cursor: None, size: [0.0; 2], view: [[0.0, 1.0]; 2] }
    }

    pub fn show(&mut self, chart: Arc<Chart>) {
        let is_alike = (self.chart.x.range, self.chart.y.range) == (chart.x.range, chart.y.range);
        (self.chart, self.marked) = (chart, Vec::new());
        if !is_alike {
            self.show_all();
        }
    }

    pub fn mark(&mut self, marks: &Marks, reveal: bool) {
        let blocks = self.chart.blocks.iter().enumerate();
        self.marked = blocks.filter(|(_, it)| it.target.is_some_and(|it| marks.covers(it))).map(|(at, _)| at).collect();
        if let Some(&first) = self.marked.first().filter(|_| reveal) {
            self.bring_into_view(first);
        }
    }

    pub fn set_cursor(&mut self, step: Option<u32>) {
        self.cursor = step;
    }

    fn whole(&self, axis: usize) -> [f64; 2] {
        let [low, high] = [&self.chart.x, &self.chart.y][axis].range;
        [low, if high > low { high } else { low + 1.0 }]
    }

    /// Shows a stretch of an axis, moved to lie within the whole.
    fn look(&mut self, axis: usize, start: f64, length: f64) {
        let [low, high] = self.whole(axis);
        let length = length.clamp((high - low) / MOST_ZOOM, high - low);
        let start = start.min(high - length).max(low);
        self.view[axis] = [start, start + length];
    }

    fn bring_into_view(&mut self, block: usize) {
        let Block { x, y, .. } = self.chart.blocks[block];
        for (axis, [start, end]) in [x, y].into_iter().enumerate() {
            let [low, high] = self.view[axis];
            if end < low || start > high {
                self.look(axis, (start + end - (high - low)) / 2.0, high - low);
            }
        }
    }

    fn curve_area(&self) -> Option<Rect> {
        let bottom = (self.size[1] * 0.3).round();
        self.chart.curves.as_ref().map(|_| Rect { left: LEFT, top: 22.0, right: self.size[0] - RIGHT, bottom })
    }

    pub(super) fn frame(&self) -> Frame {
        let above = if self.chart.x.sections.is_empty() { 12.0 } else { 22.0 };
        let top = self.curve_area().map_or(above, |area| area.bottom + 14.0);
        let area =
            Rect { left: LEFT, top, right: self.size[0] - RIGHT, bottom: (self.size[1] - BOTTOM).max(top + 1.0) };
        Frame::new(area, self.view, self.chart.y.unit == Unit::Lanes)
    }

    fn draw_axes(&self, pen: &Pen<'_>, frame: &Frame) {
        let (chart, area, palette) = (&self.chart, frame.area, pen.palette);
        self.draw_waves(pen, frame);
        pen.stroke_with(palette.line.over(palette.surface, 0.6), 1.0);
        pen.label_type("center", palette.muted);
        for (place, label) in ticks(self.view[0], chart.x.unit, area.width() / 90.0) {
            let x = frame.point([place, 0.0])[0].floor() + 0.5;
            pen.line([[x, area.top], [x, area.bottom + 4.0]]);
            pen.text(&label, [x, area.bottom + 13.0]);
        }
        pen.text(&chart.x.title, [area.centre()[0], area.bottom + 29.0]);
        pen.turned_text(&chart.y.title, [12.0, area.centre()[1]], -FRAC_PI_2);
        draw_levels(pen, frame, self.view[1], chart.y.unit);
    }

    fn draw_waves(&self, pen: &Pen<'_>, frame: &Frame) {
        let (area, palette) = (frame.area, pen.palette);
        pen.label_type("center", palette.muted);
        for (number, ([start, end], name)) in self.chart.x.sections.iter().enumerate() {
            let [left, right] = [*start, *end].map(|time| frame.point([time, 0.0])[0]);
            let band = Rect { left, right, top: 4.0, ..area }.within(Rect { top: 0.0, ..area });
            if band.width() > 3.0 && number % 2 == 0 {
                pen.fill_colour(palette.muted.over(palette.surface, 0.09));
                pen.block(band);
            }
            if band.width() > 6.0 * name.len() as f64 {
                pen.fill_colour(palette.muted);
                pen.text(name, [band.centre()[0], 13.0]);
            }
        }
    }

    /// Names the lanes at the left, or the allocations at the right.
    fn draw_sections(&self, pen: &Pen<'_>, frame: &Frame) {
        let (area, are_lanes) = (frame.area, self.chart.y.unit == Unit::Lanes);
        pen.label_type(if are_lanes { "right" } else { "center" }, pen.palette.muted);
        pen.stroke_with(if are_lanes { pen.palette.line } else { pen.palette.neutral }, 1.0);
        let mut last_label = f64::MIN;
        for ([start, end], name) in &self.chart.y.sections {
            let [start, end] = [*start, *end].map(|place| frame.point([0.0, place])[1]);
            let band = Rect::between([area.left, start], [area.right, end]).within(area);
            let middle = band.centre()[1];
            if area.grown(0.5).holds([area.left, end]) {
                pen.line([
                    [area.left, end.floor() + 0.5],
                    [area.right + if are_lanes { 0.0 } else { 20.0 }, end.floor() + 0.5],
                ]);
            }
            if are_lanes && band.height() > 0.0 && middle - last_label >= 12.0 {
                pen.text(name, [area.left - 8.0, middle]);
                last_label = middle;
            } else if !are_lanes && band.height() > pen.text_width(name) {
                pen.turned_text(name, [area.right + 11.0, middle], FRAC_PI_2);
            }
        }
    }

    fn draw_lines(&self, pen: &Pen<'_>, frame: &Frame) {
        pen.stroke_with(pen.palette.ink, 1.5);
        pen.label_type("center", pen.palette.ink);
        for line in &self.chart.lines {
            let points: Vec<Point> = line.points.iter().map(|&point| frame.point(point)).collect();
            pen.line(points.iter().copied());
            if let [[x0, y0], .., [x1, y1]] = points[..] {
                let x = (x0.max(frame.area.left) + x1.min(frame.area.right)) / 2.0;
                pen.turned_text(
                    &line.label,
                    [x, y0 + (y1 - y0) * (x - x0) / (x1 - x0) - 10.0],
                    (y1 - y0).atan2(x1 - x0),
                );
            }
        }
    }

    fn draw_curves(&self, pen: &Pen<'_>, curves: &Curves, area: Rect, bottom: f64) {
        let palette = pen.palette;
        let top = curves.live.iter().copied().fold(curves.lower_bound.max(1.0), f64::max) * 1.04;
        let frame = Frame::new(area, [self.view[0], [0.0, top]], false);
        pen.label_type("center", palette.muted);
        pen.turned_text("Live bytes", [12.0, area.centre()[1]], -FRAC_PI_2);
        pen.stroke_with(palette.line.over(palette.surface, 0.6), 1.0);
        draw_levels(pen, &frame, [0.0, top], Unit::Bytes);
        for (bytes, paint) in [(&curves.live, Paint::Category(2)), (&curves.temporary, Paint::Category(5))] {
            pen.begin_path();
            pen.through(silhouette(&frame, bytes));
            pen.fill_colour(palette.of(paint).over(palette.surface, 0.4));
            pen.fill();
            pen.stroke_with(palette.of(paint), 1.0);
            pen.stroke();
        }

        let step = self.cursor.unwrap_or(curves.peak_step);
        let x = frame.point([f64::from(step) + 0.5, 0.0])[0].floor() + 0.5;
        let bound = frame.point([0.0, curves.lower_bound])[1].floor() + 0.5;
        pen.stroke_with(palette.ink, 1.0);
        pen.dashes(Some(4.0));
        pen.line([[area.left, bound], [area.right, bound]]);
        pen.dashes(None);
        if area.holds([x, area.top]) {
            pen.line([[x, area.top - 4.0], [x, bottom]]);
            let label = if step == curves.peak_step { curves.peak_label.clone() } else { format!("step {step}") };
            pen.label_type("center", palette.ink);
            pen.text(&label, [x.clamp(area.left + 30.0, (area.right - 30.0).max(area.left + 30.0)), area.top - 11.0]);
        }
        pen.label_type("left", palette.muted);
        let width = 26.0 + pen.text_width(&curves.lower_bound_label);
        let (left, y) = (if x < area.centre()[0] { area.right - width } else { area.left }, area.top - 11.5);
        pen.text(&curves.lower_bound_label, [left + 26.0, area.top - 11.0]);
        pen.dashes(Some(4.0));
        pen.line([[left, y], [left + 20.0, y]]);
        pen.dashes(None);
    }
}

fn draw_levels(pen: &Pen<'_>, frame: &Frame, range: [f64; 2], unit: Unit) {
    pen.label_type("right", pen.palette.muted);
    for (place, label) in ticks(range, unit, frame.area.height() / 30.0) {
        let y = frame.point([0.0, place])[1].floor() + 0.5;
        pen.line([[frame.area.left - 3.0, y], [frame.area.right, y]]);
        pen.text(&label, [frame.area.left - 6.0, y]);
    }
}

/// The outline of a figure for each step: in each column of pixels, the greatest.
fn silhouette(frame: &Frame, figures: &[f64]) -> Vec<Point> {
    let area = frame.area;
    let mut points = vec![[area.left, area.bottom]];
    for x in (area.left as u32..area.right as u32).map(f64::from) {
        let [first, last] = [x, x + 0.999].map(|x| (frame.figure(0, x) as usize).min(figures.len().saturating_sub(1)));
        let y = frame.point([0.0, figures.get(first..=last).unwrap_or(&[]).iter().copied().fold(0.0, f64::max)])[1];
        let before = points[points.len() - 1][1];
        if y != before {
            points.extend([[x, before], [x, y]]);
        }
    }
    points.extend([[area.right, points[points.len() - 1][1]], [area.right, area.bottom]]);
    points
}

impl Scene for ChartScene {
    fn resize(&mut self, size: Point) {
        self.size = size;
    }

    fn draw(&mut self, pen: &Pen<'_>) {
        if self.chart.x.title.is_empty() {
            return;
        }
        let frame = self.frame();
        self.draw_axes(pen, &frame);
        self.draw_sections(pen, &frame);
        pen.clip_to(frame.area.grown(2.0));
        self.draw_lines(pen, &frame);
        self.draw_blocks(pen, &frame);
        pen.restore();
        if let Some((curves, area)) = self.chart.curves.as_ref().zip(self.curve_area()) {
            self.draw_curves(pen, curves, area, frame.area.bottom);
        }
    }

    fn show_all(&mut self) {
        self.view = [self.whole(0), self.whole(1)];
    }

    /// Over an axis, only that one zooms.
    fn zoom(&mut self, at: Point, factor: f64) {
        let frame = self.frame();
        let is_level = frame.area.top <= at[1] && at[1] <= frame.area.bottom;
        let zooms = [at[0] >= LEFT, is_level && (at[0] < LEFT || self.chart.y.unit != Unit::Lanes)];
        for axis in (0..2).filter(|&axis| zooms[axis]) {
            let (fixed, [low, high], [first, last]) = (frame.figure(axis, at[axis]), self.view[axis], self.whole(axis));
            let factor = factor.min((high - low) * MOST_ZOOM / (last - first));
            self.look(axis, fixed - (fixed - low) / factor, (high - low) / factor);
        }
    }

    fn drag(&mut self, _grip: Point, _to: Point, by: Point) {
        let frame = self.frame();
        for (axis, [low, high]) in self.view.into_iter().enumerate() {
            self.look(axis, low - by[axis] / frame.scale[axis], high - low);
        }
    }

    fn target_at(&self, at: Point) -> Option<Target> {
        let frame = Some(self.frame()).filter(|frame| frame.area.holds(at))?;
        let distance = |block: &Block| {
            let rect = frame.rect(block);
            (rect.left - at[0]).max(at[0] - rect.right).max(0.0) + (rect.top - at[1]).max(at[1] - rect.bottom).max(0.0)
        };
        let reach = if self.chart.y.unit == Unit::Decades { 2.0 * REACH } else { REACH };
        let near = self.chart.blocks.iter().rev().map(|block| (distance(block), block.target));
        near.filter(|&(distance, _)| distance <= reach).min_by(|a, b| a.0.total_cmp(&b.0))?.1
    }

    /// Sideways in the order of the horizontal axis, and up and down in that of the other.
    fn step(&mut self, direction: Point) -> Option<Target> {
        let (frame, blocks, sign) = (self.frame(), &self.chart.blocks, direction[0] + direction[1]);
        let rank = |at: usize| {
            let Rect { left, bottom, .. } = frame.rect(&blocks[at]);
            (if direction[0] == 0.0 { [bottom, left, at as f64] } else { [left, bottom, at as f64] })
                .map(|key| key * sign)
        };
        let from = self.marked.iter().map(|&at| rank(at)).reduce(|a, b| if b > a { b } else { a });
        let ahead = (0..blocks.len()).filter(|&at| from.is_none_or(|from| rank(at) > from));
        let next = ahead.reduce(|a, b| if rank(b) < rank(a) { b } else { a })?;
        self.marked = vec![next];
        self.bring_into_view(next);
        self.chart.blocks[next].target
    }

    fn click(&mut self, at: Point) -> bool {
        let is_on_curve = self.curve_area().is_some_and(|area| Rect { top: 0.0, ..area }.holds(at));
        if is_on_curve {
            self.app.live_step.set(Some(self.frame().figure(0, at[0]) as u32));
        }
        is_on_curve
    }

    /// Zooms to the selection.
    fn activate(&mut self, _at: Option<Point>) {
        match self.marked.first().map(|&block| self.chart.blocks[block].x) {
            Some([start, end]) if end > start => self.look(0, start - 2.0 * (end - start), 5.0 * (end - start)),
            _ => self.show_all(),
        }
    }
}
