//! Draws the part of the graph that shows, with less detail the smaller it is.

use gantry_web_protocol::{Form, GraphBox, GraphRoute, Paint};

use super::graph::{GraphScene, HEADER};
use super::pen::{LETTER, Pen, Rect, fitted, new_canvas, pixel_ratio};
use crate::theme::{Colour, Palette};

/// The least scales at which boxes have outlines and names, and at which they have a second line.
const NAMED: f64 = 0.34;
const DETAILED: f64 = 0.5;
/// With more boxes in sight than this, none is named, so that a frame stays short on a large screen.
const MOST_NAMED: usize = 600;
const INSET: f64 = 12.0;

fn fill_of(palette: &Palette, it: &GraphBox) -> Colour {
    match (it.form, it.paint) {
        (Form::Input, _) => palette.surface,
        (_, Paint::Shade(_)) => palette.of(it.paint),
        _ => palette.of(it.paint).over(palette.surface, 0.15),
    }
}

fn trace(pen: &Pen<'_>, route: &GraphRoute, window: Rect) {
    let mut is_joined = false;
    for pair in route.points.windows(2) {
        let [[x0, y0], [x1, y1]] = [pair[0], pair[1]].map(|point| point.map(f64::from));
        let shows = Rect::between([x0, y0], [x1, y1]).meets(window);
        if shows && !is_joined {
            pen.move_to(x0, y0.max(if x0 == x1 { window.top } else { y0 }));
        }
        match shows {
            true if x0 == x1 => pen.line_to(x1, y1.min(window.bottom)),
            true => pen.bezier_curve_to(x0, (y0 + y1) / 2.0, x1, (y0 + y1) / 2.0, x1, y1),
            false => {}
        }
        is_joined = shows;
    }
}

fn arrowhead(pen: &Pen<'_>, route: &GraphRoute, window: Rect) {
    let (tip, back) = if route.upward { (route.points.first(), 6.0) } else { (route.points.last(), -6.0) };
    if let Some([x, y]) = tip.map(|tip| tip.map(f64::from)).filter(|&tip| route.arrives && window.holds(tip)) {
        pen.begin_path();
        pen.through([[x, y], [x - 3.2, y + back], [x + 3.2, y + back]]);
        pen.fill();
    }
}

fn outline_box(pen: &Pen<'_>, it: &GraphBox) {
    let (palette, rect) = (pen.palette, Rect::of(it.bounds));
    let border = match it.paint {
        Paint::Category(_) if it.form != Form::Input => palette.of(it.paint),
        _ => palette.neutral,
    };
    pen.fill_colour(fill_of(palette, it));
    pen.stroke_with(border, 1.0);
    // A closed group looks like a stack of cards.
    let behind = Rect { left: rect.left + 4.0, right: rect.right - 4.0, bottom: rect.bottom + 4.0, ..rect };
    for card in (it.form == Form::ClosedGroup).then_some(behind).into_iter().chain([rect]) {
        pen.rounded(card, if it.form == Form::Input { rect.height() / 2.0 } else { 6.0 });
        pen.fill();
        pen.stroke();
    }
}

impl GraphScene {
    pub(super) fn paint(&mut self, pen: &Pen<'_>) {
        let window = self.window().grown(8.0);
        let seen = self.graph.boxes.iter().filter(|it| Rect::of(it.bounds).meets(window));
        let (groups, solids): (Vec<&GraphBox>, Vec<&GraphBox>) = seen.partition(|it| it.form == Form::OpenGroup);
        let is_named = self.scale >= NAMED && solids.len() <= MOST_NAMED;
        pen.place(self.origin, self.scale);
        self.draw_groups(pen, &groups, window);
        self.draw_routes(pen, window, is_named);
        if is_named {
            solids.iter().for_each(|it| outline_box(pen, it));
            self.draw_names(pen, &solids, &groups, window);
        } else {
            draw_plain(pen, &solids, 1.0 / self.scale, Rect::of);
        }
        pen.stroke_with(pen.palette.ink, (2.0 / self.scale).max(2.0));
        for it in self.marked_boxes().filter(|it| Rect::of(it.bounds).meets(window)) {
            let rect = Rect::of(it.bounds).grown(2.5);
            pen.rounded(rect, if it.form == Form::Input { rect.height() / 2.0 } else { 8.0 });
            pen.stroke();
        }
        pen.place([0.0; 2], 1.0);
        if let Some(area) = self.map_area() {
            self.draw_map(pen, area);
        }
    }

    fn marked_boxes(&self) -> impl Iterator<Item = &GraphBox> {
        self.marks.boxes.iter().filter_map(|&number| self.graph.boxes.get(number as usize))
    }

    fn draw_groups(&self, pen: &Pen<'_>, groups: &[&GraphBox], window: Rect) {
        pen.fill_colour(pen.palette.muted);
        pen.stroke_with(pen.palette.neutral.over(pen.palette.surface, 0.6), 1.0 / self.scale.min(1.0));
        for group in groups {
            pen.rounded(Rect::of(group.bounds).within(window.grown(20.0)), 9.0);
            pen.set_global_alpha(0.05);
            pen.fill();
            pen.set_global_alpha(1.0);
            pen.stroke();
        }
    }

    fn draw_routes(&self, pen: &Pen<'_>, window: Rect, with_arrows: bool) {
        let palette = pen.palette;
        let plain = if self.marks.routes.is_empty() { palette.edge } else { palette.edge.over(palette.surface, 0.6) };
        let thin = 1.0 / self.scale.min(1.0);
        for (is_marked, is_fused) in [(false, false), (false, true), (true, false), (true, true)] {
            let colour = if is_marked { palette.accent } else { plain };
            pen.stroke_with(colour, if is_marked { 2.0 * thin } else { thin });
            pen.fill_colour(colour);
            pen.dashes((is_fused && with_arrows).then_some(3.0));
            for ((number, route), bounds) in (0..).zip(&self.graph.routes).zip(&self.route_bounds) {
                if route.fused == is_fused
                    && bounds.meets(window)
                    && self.marks.routes.binary_search(&number).is_ok() == is_marked
                {
                    pen.begin_path();
                    trace(pen, route, window);
                    pen.stroke();
                    if with_arrows {
                        arrowhead(pen, route, window);
                    }
                }
            }
        }
        pen.dashes(None);
    }

    fn draw_names(&self, pen: &Pen<'_>, solids: &[&GraphBox], groups: &[&GraphBox], window: Rect) {
        let palette = pen.palette;
        let ink = |it: &GraphBox| {
            if matches!(it.paint, Paint::Shade(_)) { fill_of(palette, it).contrast() } else { palette.ink }
        };
        let write = |it: &GraphBox, text: &str, size: f64, rise: f64| {
            let (rect, indent) = (Rect::of(it.bounds), if it.form == Form::ClosedGroup { HEADER } else { INSET });
            let letters = (rect.width() - indent - 8.0) / (size * LETTER);
            pen.text(&fitted(text, letters), [rect.left + indent, rect.centre()[1] - rise]);
        };
        let rise = if self.scale >= DETAILED { 7.0 } else { 0.0 };
        for (form, style, size) in
            [(Form::Node, "12px", 12.0), (Form::ClosedGroup, "600 12px", 12.0), (Form::Input, "10px", 10.0)]
        {
            pen.mono(style);
            for it in solids.iter().filter(|it| it.form == form) {
                pen.fill_colour(ink(it));
                write(it, &it.title, size, rise * size / 12.0);
            }
        }
        pen.mono("10px");
        for it in solids.iter().filter(|_| self.scale >= DETAILED) {
            pen.fill_colour(ink(it).over(fill_of(palette, it), 0.74));
            write(it, &it.detail, 10.0, if it.form == Form::Input { -6.5 } else { -9.0 });
        }
        for it in solids.iter().filter(|it| it.form == Form::ClosedGroup) {
            let (x, y) = (f64::from(it.bounds[0]) + 12.0, Rect::of(it.bounds).centre()[1]);
            pen.stroke_with(ink(it), 1.5);
            pen.line([[x, y - 4.0], [x + 4.0, y], [x, y + 4.0]]);
        }
        pen.mono("600 12px");
        pen.fill_colour(palette.muted);
        for group in groups {
            let rect = Rect::of(group.bounds);
            let (x, y) = (rect.left + 14.0, rect.top + HEADER / 2.0);
            pen.stroke_with(palette.muted, 1.5);
            pen.line([[x - 4.0, y - 2.0], [x, y + 2.0], [x + 4.0, y - 2.0]]);
            // The name slides along, so that it shows while any of the title does.
            let left = (rect.left + HEADER).max(window.left + 16.0);
            pen.rimmed_text(&fitted(&group.title, (rect.right - left - 6.0) / (12.0 * LETTER)), [left, y]);
        }
    }

    fn draw_map(&mut self, pen: &Pen<'_>, area: Rect) {
        let palette = pen.palette;
        let scales = [area.width() / self.extent()[0], area.height() / self.extent()[1]];
        let shrunk = |it: Rect, [x, y]: [f64; 2]| {
            Rect::between(
                [x + it.left * scales[0], y + it.top * scales[1]],
                [x + it.right * scales[0], y + it.bottom * scales[1]],
            )
        };
        self.map.take_if(|(_, background)| *background != palette.page);
        let (map, _) = self.map.get_or_insert_with(|| {
            let map = new_canvas([area.width(), area.height()].map(|side| (side * pixel_ratio()) as u32));
            let solids: Vec<&GraphBox> = self.graph.boxes.iter().filter(|it| it.form != Form::OpenGroup).collect();
            if let Some(pen) = Pen::new(&map, palette) {
                draw_plain(&pen, &solids, 1.0, |bounds| shrunk(Rect::of(bounds), [0.0; 2]));
            }
            (map, palette.page)
        });
        pen.rounded(area.grown(4.5), 6.0);
        pen.fill_colour(palette.page);
        pen.stroke_with(palette.line, 1.0);
        pen.fill();
        pen.stroke();
        pen.image(map, area);
        let corner = [area.left, area.top];
        pen.fill_colour(palette.ink);
        for it in self.marked_boxes().filter(|it| it.form != Form::OpenGroup) {
            pen.block(shrunk(Rect::of(it.bounds), corner).grown(1.0));
        }
        pen.stroke_with(palette.accent, 1.5);
        pen.frame(shrunk(self.window(), corner).grown(1.0).within(area.grown(2.0)));
    }
}

/// Boxes as bare rectangles, none smaller than `least`.
fn draw_plain(pen: &Pen<'_>, solids: &[&GraphBox], least: f64, place: impl Fn([f32; 4]) -> Rect) {
    let mut paints: Vec<Paint> = Vec::new();
    for it in solids {
        if !paints.contains(&it.paint) {
            paints.push(it.paint);
        }
    }
    for paint in paints {
        pen.fill_colour(pen.palette.of(paint).over(pen.palette.neutral, 0.75));
        for rect in solids.iter().filter(|it| it.paint == paint).map(|it| place(it.bounds)) {
            pen.fill_rect(rect.left, rect.top, rect.width().max(least), rect.height().max(least));
        }
    }
}
