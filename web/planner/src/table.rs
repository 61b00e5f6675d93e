//! The sortable tables. The page gets only the rows near those that show.

use std::cmp::Ordering;

use gantry_plan::device::DeviceKind;
use gantry_plan::explain::{KeptBy, LiveBuffer, Peak};
use gantry_web_protocol::{Column, Order, Rows, Table, Target};

use crate::selection::Cover;
use crate::study::{Study, is_launch};
use crate::words;

const WINDOW: u32 = 120;

/// Text, with the figure to sort by if there is one.
struct Cell(String, Option<f64>);

type Row = (Target, Vec<Cell>);

struct Built {
    table: Table,
    caption: String,
    columns: Vec<Column>,
    default_order: Order,
    rows: Vec<Row>,
    order: Option<Order>,
}

#[derive(Default)]
pub struct TableState(Option<Built>);

impl TableState {
    pub fn rows(
        &mut self,
        study: &Study<'_>,
        table: Table,
        order: Option<Order>,
        first: u32,
        reveal: Option<&Cover>,
    ) -> Rows {
        self.0.take_if(|built| built.table != table);
        let built = self.0.get_or_insert_with(|| match table {
            Table::Kernels => kernels(study).without_empty_columns(),
            Table::Live(step) => live(study, step).without_empty_columns(),
        });
        let order = order.filter(|order| (order.column as usize) < built.columns.len()).unwrap_or(built.default_order);
        if built.order.replace(order) != Some(order) {
            let column = order.column as usize;
            let direct = |ordering: Ordering| if order.descending { ordering.reverse() } else { ordering };
            built.rows.sort_by(|a, b| direct(a.1[column].compare(&b.1[column])));
        }
        let revealed = reveal.and_then(|cover| {
            let marks = cover.marks(study);
            Some(built.rows.iter().position(|&(target, _)| marks.covers(target))? as u32)
        });
        let total = built.rows.len() as u32;
        let first = revealed.map_or(first, |row| row.saturating_sub(WINDOW / 2)).min(total.saturating_sub(WINDOW));
        let rows = built.rows.iter().skip(first as usize).take(WINDOW as usize);
        let rows = rows.map(|(target, cells)| (*target, cells.iter().map(|cell| cell.0.clone()).collect())).collect();
        Rows {
            table,
            caption: built.caption.clone(),
            columns: built.columns.clone(),
            order,
            total,
            first,
            rows,
            revealed,
        }
    }
}

impl Built {
    /// A program without metadata has no sources or scopes to show.
    fn without_empty_columns(mut self) -> Self {
        for column in (0..self.columns.len()).rev() {
            if !self.rows.is_empty() && self.rows.iter().all(|(_, cells)| cells[column].0.is_empty()) {
                self.columns.remove(column);
                self.rows.iter_mut().for_each(|(_, cells)| drop(cells.remove(column)));
                self.default_order.column -= u32::from(self.default_order.column > column as u32);
            }
        }
        self
    }
}

impl Cell {
    /// Figures that are not known come before all others.
    fn compare(&self, other: &Self) -> Ordering {
        match (self.1, other.1) {
            (Some(own), Some(other)) => own.total_cmp(&other),
            (None, None) => self.0.cmp(&other.0),
            (own, other) => own.is_some().cmp(&other.is_some()),
        }
    }
}

fn text(text: impl Into<String>) -> Cell {
    Cell(text.into(), None)
}

fn whole(number: u64) -> Cell {
    Cell(words::number(number), Some(number as f64))
}

fn columns(columns: &[(&str, f32, bool)]) -> Vec<Column> {
    columns.iter().map(|&(title, weight, is_figure)| Column { title: title.into(), weight, is_figure }).collect()
}

fn kernels(study: &Study<'_>) -> Built {
    let has_loops = study.steps().any(|step| study.runs(step) != 1.0);
    let launch = if study.plan.device.kind == DeviceKind::Cpu { "Partitions" } else { "Workgroups" };
    let mut titles = vec![("Step", 0.8, true), ("Kernel", 2.0, false), ("Kind", 1.1, false), ("Source", 1.5, false)];
    titles.extend([("Stream", 0.95, true), (launch, 1.5, true), ("FLOPs", 0.9, true), ("Bytes", 1.0, true)]);
    titles.extend(has_loops.then_some(("Runs", 0.8, true)));
    let default_order = Order { column: titles.len() as u32, descending: true };
    titles.push(("Predicted", 1.25, true));
    titles.extend(study.measured.map(|_| ("Measured", 1.25, true)));

    let row = |number: u32| {
        let step = study.step(number);
        let launch = study.launch(number).map_or(text(""), |(launch, threads)| Cell(launch, Some(threads)));
        let mut cells = vec![
            whole(number.into()),
            text(&step.name),
            text(study.kind(number)),
            text(study.place(study.principal(number))),
            whole(step.stream.into()),
            launch,
            Cell(words::metric(step.cost.flops, ""), step.cost.flops),
            Cell(words::traffic(step.cost.bytes), step.cost.bytes),
        ];
        cells.extend(has_loops.then(|| whole(study.runs(number) as u64)));
        cells.push(Cell(words::seconds(study.predicted(number)), study.predicted(number)));
        cells.extend(study.measured.map(|_| match study.measured(number) {
            None => text("not run"),
            seconds => Cell(words::seconds(seconds), seconds),
        }));
        (Target::Step(number), cells)
    };
    let rows: Vec<Row> = study.steps().filter(|&step| is_launch(study.step(step))).map(row).collect();
    let provenance = study.plan.provenance;
    let loops = if has_loops { " FLOPs and bytes are for one run of a kernel, and times for all." } else { "" };
    let kernels = words::count(rows.len(), "kernel");
    let caption = format!("{kernels}. Launches are {}; predicted times are modelled.{loops}", provenance.launches);
    Built { table: Table::Kernels, caption, columns: columns(&titles), default_order, rows, order: None }
}

fn live(study: &Study<'_>, step: Option<u32>) -> Built {
    let planned = study.planned;
    let chosen = step.filter(|step| study.steps().contains(step));
    let chosen = chosen.map(|step| Peak::at(study.plan, &planned.liveness, step as usize));
    let peak = chosen.as_ref().or(planned.peak.as_ref());
    let row = |buffer: &LiveBuffer| {
        let share = buffer.size as f64 / peak.map_or(1, |peak| peak.live_bytes.max(1)) as f64;
        let kept = match &buffer.kept_by {
            KeptBy::Use { step, name, .. } => Cell(format!("{name} (step {step})"), Some(*step as f64)),
            KeptBy::Result => Cell("the result".into(), Some(f64::MAX)),
            KeptBy::Resident | KeptBy::Writer => text("its writer"),
        };
        let cells = vec![
            Cell(words::bytes(buffer.size), Some(buffer.size as f64)),
            Cell(words::percent(share), Some(share)),
            text(&buffer.name),
            text(&buffer.shape),
            text(buffer.source.as_ref().map_or(String::new(), words::place)),
            text(buffer.scope.as_deref().map_or("", |scope| scope.split_once('/').map_or(scope, |split| split.1))),
            kept,
        ];
        (Target::Buffer(buffer.buffer.0), cells)
    };
    let caption = peak.map_or("Nothing is computed, so nothing is live.".into(), |peak| {
        format!(
            "{} step {} ({}): {} live in {}, beside {} of parameters and constants.",
            if chosen.is_some() { "At" } else { "At the peak," },
            peak.step,
            peak.step_name,
            words::bytes(peak.live_bytes),
            words::count(peak.buffers.len(), "buffer"),
            words::bytes(peak.resident_bytes),
        )
    });
    let mut titles = vec![("Size", 0.9, true), ("Share", 0.8, true), ("Buffer", 1.5, false), ("Shape", 1.6, false)];
    titles.extend([("Source", 1.5, false), ("Scope", 2.2, false), ("Kept for", 2.0, false)]);
    Built {
        table: Table::Live(step),
        caption,
        columns: columns(&titles),
        default_order: Order { column: 0, descending: true },
        rows: peak.iter().flat_map(|peak| &peak.buffers).map(row).collect(),
        order: None,
    }
}
