//! The pinned plan beside the current one.

use gantry_plan::explain::{self, Group, Peak};
use gantry_plan::report::Summary;
use gantry_web_protocol::{Document, Part};

use crate::inspect::Writer;
use crate::study::{Study, joined};
use crate::words;

const MOST_GROUPS: usize = 40;
const MOST_BUFFERS: usize = 8;

/// `−12%`, or `×3.2` for a large rise.
pub fn change(then: f64, now: f64) -> String {
    match now / then {
        _ if now == then => "same".into(),
        ratio if !ratio.is_finite() => "new".into(),
        ratio if ratio >= 2.0 => format!("×{ratio:.1}"),
        ratio => format!("{}{}", if ratio < 1.0 { "−" } else { "+" }, words::percent((ratio - 1.0).abs())),
    }
}

fn titles(titles: &[&str]) -> Vec<Vec<String>> {
    vec![titles.iter().map(|&title| title.into()).collect()]
}

pub fn comparison(pinned: &Study<'_>, current: &Study<'_>) -> Document {
    let diff = explain::diff(pinned.plan, current.plan);
    let mut out = Writer::new("Comparison", "The pinned plan and the current one");
    if pinned.planned.job == current.planned.job {
        out.text("These are the same plan. Change a setting, edit the text or open another program to compare.");
    }
    let mut figures = figures(&diff.a, &diff.b);
    if pinned.measured.is_some() || current.measured.is_some() {
        let [a, b] = [pinned, current].map(|study| study.measured.map(|measured| measured.trace.seconds()));
        figures.push(row("Traced time (measured)", a, b, words::seconds));
    }
    out.push(Part::Grid(figures));

    if !diff.groups.is_empty() {
        out.heading("Where the time changes", Some(gantry_plan::plan::Provenance::Modelled));
        let mut grid = titles(&["Scope", "Kernels", "Traffic", "Time", "Change"]);
        grid.extend(diff.groups.iter().take(MOST_GROUPS).map(group_row));
        out.push(Part::Grid(grid));
        if diff.groups.len() > MOST_GROUPS {
            out.text(format!("{} change less.", words::count(diff.groups.len() - MOST_GROUPS, "more scope")));
        }
    }
    out.heading("Largest buffers at the peak", None);
    let mut grid = titles(&["Pinned", "Size", "Current", "Size"]);
    let cells = |peak: &Option<Peak>, rank: usize| {
        let buffer = peak.as_ref()?.buffers.get(rank)?;
        let place = buffer.source.as_ref().map_or(String::new(), words::place);
        Some([joined([buffer.name.clone(), place]), words::bytes(buffer.size)])
    };
    let sides = (0..MOST_BUFFERS).map(|rank| [cells(&diff.peak_a, rank), cells(&diff.peak_b, rank)]);
    let sides = sides.filter(|sides| sides.iter().any(Option::is_some));
    grid.extend(sides.map(|sides| sides.into_iter().flat_map(Option::unwrap_or_default).collect()));
    out.push(Part::Grid(grid));
    out.finish()
}

fn row(label: &str, a: Option<f64>, b: Option<f64>, spell: fn(Option<f64>) -> String) -> Vec<String> {
    vec![label.into(), spell(a), spell(b), a.zip(b).map_or(String::new(), |(a, b)| change(a, b))]
}

fn figures(a: &Summary, b: &Summary) -> Vec<Vec<String>> {
    let name = |label: &str, of: fn(&Summary) -> String| vec![label.into(), of(a), of(b), String::new()];
    let bytes = |label, of: fn(&Summary) -> u64| row(label, Some(of(a) as f64), Some(of(b) as f64), words::traffic);
    let count = |label, of: fn(&Summary) -> u64| {
        row(label, Some(of(a) as f64), Some(of(b) as f64), |count| words::number(count.unwrap_or(0.0) as u64))
    };
    let mut grid = titles(&["", "Pinned", "Current", "Change"]);
    grid.extend([
        name("Program", |summary| summary.module.clone()),
        name("Device", |summary| summary.device.clone()),
        name("Policy", |summary| summary.policy.to_string()),
        name("Memory figures", |summary| summary.provenance.memory.to_string()),
        bytes("Total memory", |summary| summary.total_bytes),
        bytes("Temporaries", |summary| summary.temp_bytes),
        bytes("Lower bound", |summary| summary.lower_bound_bytes),
        count("Kernels", |summary| summary.kernels),
        count("Streams", |summary| summary.streams.into()),
        row("Arithmetic", a.flops, b.flops, |flops| words::metric(flops, "FLOP")),
        row("Memory traffic", a.traffic_bytes, b.traffic_bytes, words::traffic),
        row("Predicted time (modelled)", a.predicted_seconds, b.predicted_seconds, words::seconds),
    ]);
    grid
}

fn group_row(Group { name, a, b }: &Group) -> Vec<String> {
    vec![
        name.clone(),
        format!("{} → {}", a.kernels, b.kernels),
        format!("{} → {}", words::traffic(Some(a.traffic_bytes)), words::traffic(Some(b.traffic_bytes))),
        format!("{} → {}", words::seconds(Some(a.seconds)), words::seconds(Some(b.seconds))),
        change(a.seconds, b.seconds),
    ]
}
