//! Draws a chart's rectangles, dots and arrows, of which there may be far more than pixels.

use gantry_web_protocol::{Block, Unit};
use wasm_bindgen::Clamped;
use web_sys::ImageData;

use super::chart::{ChartScene, Frame};
use super::pen::{LETTER, Pen, Rect, fitted, new_canvas};
use crate::theme::Colour;

/// Blocks beyond this many are drawn pixel by pixel, which costs far less than a call to the canvas for each.
const MOST_SHAPES: usize = 1200;
const MOST_ARROWS: usize = 400;
const TALLEST_BAR: f64 = 34.0;
const DOT: f64 = 4.0;

/// One colour for each CSS pixel of an area.
struct Raster {
    area: Rect,
    width: usize,
    pixels: Vec<[u8; 4]>,
}

impl Raster {
    fn new(area: Rect) -> Self {
        let width = area.width().max(1.0) as usize;
        Self { area, width, pixels: vec![[0; 4]; width * area.height().max(1.0) as usize] }
    }

    fn fill(&mut self, rect: Rect, Colour([red, green, blue]): Colour) {
        let span = |from: f64, to: f64, length: usize| {
            let first = (from as usize).min(length - 1);
            first..(to as usize).clamp(first + 1, length)
        };
        let columns = span(rect.left - self.area.left, rect.right - self.area.left, self.width);
        for row in span(rect.top - self.area.top, rect.bottom - self.area.top, self.pixels.len() / self.width) {
            self.pixels[row * self.width..][columns.clone()].fill([red, green, blue, 255]);
        }
    }

    fn draw(&self, pen: &Pen<'_>) -> Option<()> {
        let image =
            ImageData::new_with_u8_clamped_array(Clamped(self.pixels.as_flattened()), self.width as u32).ok()?;
        let canvas = new_canvas([image.width(), image.height()]);
        Pen::new(&canvas, pen.palette)?.put_image_data(&image, 0.0, 0.0).ok()?;
        pen.set_image_smoothing_enabled(false);
        pen.image(&canvas, self.area);
        Some(())
    }
}

impl ChartScene {
    /// The pixels of a block, if any of them show.
    fn shape(&self, frame: &Frame, block: &Block) -> Option<Rect> {
        let rect = frame.rect(block);
        let rect = match self.chart.y.unit {
            Unit::Lanes => {
                let margin = ((rect.height() - TALLEST_BAR) / 2.0).max(rect.height() * 0.14);
                Rect { top: rect.top + margin, bottom: rect.bottom - margin, ..rect }
            }
            Unit::Decades => rect.grown(DOT),
            _ => rect,
        };
        rect.meets(frame.area).then(|| rect.within(frame.area.grown(2.0 * DOT)))
    }

    pub(super) fn draw_blocks(&self, pen: &Pen<'_>, frame: &Frame) {
        let (palette, are_dots) = (pen.palette, self.chart.y.unit == Unit::Decades);
        let shapes = || self.chart.blocks.iter().filter_map(|block| Some((self.shape(frame, block)?, block)));
        let mut raster = shapes().nth(MOST_SHAPES).map(|_| Raster::new(frame.area));
        let mut large = Vec::new();
        for (rect, block) in shapes() {
            match &mut raster {
                Some(raster) if are_dots => raster.fill(rect.grown(-DOT / 2.0), palette.of(block.paint)),
                Some(raster) if rect.width().min(rect.height()) < 4.0 || large.len() >= MOST_SHAPES => {
                    raster.fill(rect, palette.of(block.paint));
                    if block.critical {
                        raster.fill(critical_mark(rect), palette.ink);
                    }
                }
                _ => large.push((rect, block)),
            }
        }
        pen.set_global_alpha(if self.marked.is_empty() { 1.0 } else { 0.55 });
        raster.and_then(|raster| raster.draw(pen));
        pen.mono("10px");
        large.iter().for_each(|&(rect, block)| draw_block(pen, rect, block, are_dots, !self.marked.is_empty()));
        pen.set_global_alpha(1.0);
        self.draw_arrows(pen, frame);

        let marked = self.marked.iter().map(|&at| &self.chart.blocks[at]);
        let mut last = Rect::default();
        for (rect, block) in marked.filter_map(|block| Some((self.shape(frame, block)?, block))) {
            if !last.grown(1.0).encloses(rect) {
                last = rect;
                draw_block(pen, rect, block, are_dots, false);
                pen.stroke_with(palette.ink, if self.marked.len() > 20 { 1.0 } else { 2.0 });
                pen.rounded(rect.grown(0.5), if are_dots { 2.0 * DOT } else { 1.0 });
                pen.stroke();
            }
        }
    }

    fn draw_arrows(&self, pen: &Pen<'_>, frame: &Frame) {
        let arrows = self.chart.arrows.iter().map(|ends| ends.map(|end| frame.point(end)));
        let seen: Vec<_> =
            arrows.filter(|&[from, to]| Rect::between(from, to).meets(frame.area)).take(MOST_ARROWS + 1).collect();
        pen.stroke_with(pen.palette.ink, 1.0);
        pen.fill_colour(pen.palette.ink);
        pen.set_global_alpha(0.7);
        // A thicket of them would only hide the steps, so they wait for a closer look.
        for &[[x0, y0], [x1, y1]] in seen.iter().filter(|_| seen.len() <= MOST_ARROWS) {
            let angle = (y1 - y0).atan2(x1 - x0);
            let barb = |turn: f64| [x1 - 7.0 * (angle + turn).cos(), y1 - 7.0 * (angle + turn).sin()];
            pen.line([[x0, y0], [x1, y1]]);
            pen.begin_path();
            pen.through([[x1, y1], barb(0.4), barb(-0.4)]);
            pen.fill();
        }
        pen.set_global_alpha(1.0);
    }
}

fn critical_mark(rect: Rect) -> Rect {
    Rect { top: rect.bottom - (rect.height() / 5.0).min(4.0), ..rect }
}

fn draw_block(pen: &Pen<'_>, rect: Rect, block: &Block, is_dot: bool, is_faded: bool) {
    let (palette, colour) = (pen.palette, pen.palette.of(block.paint));
    pen.fill_colour(colour);
    if is_dot {
        pen.circle(rect.centre(), DOT);
        pen.fill();
        pen.stroke_with(palette.surface, 0.75);
        return pen.stroke();
    }
    // A gap tells neighbours apart, where there is room for one.
    let trimmed = |length: f64| if length > 2.5 { length - 1.0 } else { length.max(1.0) };
    pen.fill_rect(rect.left, rect.top, trimmed(rect.width()), trimmed(rect.height()));
    if block.critical {
        pen.fill_colour(palette.ink);
        pen.block(critical_mark(rect));
    }
    if rect.width() > 34.0 && rect.height() > 12.0 {
        pen.fill_colour(if is_faded { palette.ink } else { colour.contrast() });
        pen.text(&fitted(&block.label, (rect.width() - 8.0) / (10.0 * LETTER)), [rect.left + 4.0, rect.centre()[1]]);
    }
}
