//! When each step runs: a lane for each stream or thread.

use gantry_plan::device::DeviceKind;
use gantry_plan::plan::{Action, Repeat};
use gantry_plan::trace::Trace;
use gantry_web_protocol::{Axis, Block, Chart, Paint, Target, Unit};
use serde_json::json;

use crate::study::{Study, is_launch};
use crate::words;

/// A longer trace is cut short.
const MOST_EVENTS: usize = 200_000;

fn block(study: &Study<'_>, step: u32, lane: usize, x: [f64; 2]) -> Block {
    Block {
        x,
        y: [lane as f64, lane as f64 + 1.0],
        paint: Paint::of_stream(study.step(step).stream),
        label: study.step(step).name.clone(),
        target: Some(Target::Step(step)),
        critical: false,
    }
}

fn frame(study: &Study<'_>, lanes: Vec<String>, seconds: f64, title: String) -> Chart {
    let sections =
        (0..).zip(lanes).map(|(lane, name)| ([f64::from(lane), f64::from(lane + 1)], name)).collect::<Vec<_>>();
    Chart {
        x: Axis { range: [0.0, seconds], unit: Unit::Seconds, title, sections: Vec::new() },
        y: Axis { range: [0.0, sections.len() as f64], unit: Unit::Lanes, title: String::new(), sections },
        legend: super::stream_legend(study),
        ..Chart::default()
    }
}

/// The threads that each step's pieces take: as many as are free when it starts, and at least one.
fn threads(study: &Study<'_>, order: &[u32]) -> Vec<Vec<usize>> {
    let mut free_at = vec![0.0_f64; study.plan.device.cores.clamp(1, 256) as usize];
    let mut taken = vec![Vec::new(); study.flat.len()];
    for &step in order {
        let time = study.planned.timeline.steps[step as usize];
        let pieces = study.launch(step).map_or(1, |(_, pieces)| pieces as usize).max(1);
        let free = (0..free_at.len()).filter(|&thread| free_at[thread] <= time.start * (1.0 + 1e-9));
        let mut own: Vec<usize> = free.take(pieces).collect();
        if own.is_empty() {
            own.extend((0..free_at.len()).min_by(|&a, &b| free_at[a].total_cmp(&free_at[b])));
        }
        own.iter().for_each(|&thread| free_at[thread] = free_at[thread].max(time.end));
        taken[step as usize] = own;
    }
    taken
}

pub fn predicted(study: &Study<'_>) -> Chart {
    let (timeline, is_cpu) = (&study.planned.timeline, study.plan.device.kind == DeviceKind::Cpu);
    let span = |step: u32| [timeline.steps[step as usize].start, timeline.steps[step as usize].end];
    let (mut launches, holders): (Vec<u32>, Vec<u32>) = study.steps().partition(|&step| is_launch(study.step(step)));
    launches.sort_by(|&a, &b| span(a)[0].total_cmp(&span(b)[0]));
    let own_stream = |step: u32| vec![study.step(step).stream as usize];
    let rows = if is_cpu { threads(study, &launches) } else { study.steps().map(own_stream).collect() };

    let depths = holders.iter().map(|&step| study.flat[step as usize].depth + 1).max().unwrap_or(0);
    let used = rows.iter().flatten().max().map_or(1, |last| last + 1);
    let mut lanes: Vec<String> = (0..depths).map(|depth| if depth == 0 { "Loops" } else { "inside" }.into()).collect();
    lanes.extend((0..used).map(|lane| format!("{} {lane}", if is_cpu { "Thread" } else { "Stream" })));
    let mut chart = frame(study, lanes, timeline.known_seconds, "Predicted time (modelled)".into());

    for &step in &holders {
        let flat = &study.flat[step as usize];
        let mut holder = Block { paint: Paint::Neutral, ..block(study, step, flat.depth, span(step)) };
        if let Action::Loop { repeat: Repeat::Count(trips @ 2..), .. } = flat.step.action {
            let [start, end] = span(step);
            chart.blocks.push(Block {
                x: [start + (end - start) / trips as f64, end],
                y: [depths as f64, depths as f64 + 1.0],
                label: words::count(trips as usize - 1, "more trip"),
                ..holder.clone()
            });
            holder.label = format!("{} × {}", holder.label, words::number(trips));
        }
        chart.blocks.push(holder);
    }
    let lane = |step: u32| rows[step as usize].first().map_or(0, |row| depths + row);
    let overlaps = study.planned.summary.streams > 1;
    for &step in &launches {
        let critical = overlaps && timeline.steps[step as usize].critical;
        let own =
            rows[step as usize].iter().map(|row| Block { critical, ..block(study, step, depths + row, span(step)) });
        chart.blocks.extend(own);
        let (start, middle) = (span(step)[0], |step: u32| lane(step) as f64 + 0.5);
        let waits = study.awaited(step).into_iter().map(|from| [[span(from)[1], middle(from)], [start, middle(step)]]);
        chart.arrows.extend(waits);
    }
    let wave_of = |step: u32| (study.flat[step as usize].parent, study.flat[step as usize].body, study.step(step).wave);
    for wave in launches.chunk_by(|&a, &b| wave_of(a) == wave_of(b)).filter(|_| overlaps) {
        if let Some(number) = study.step(wave[0]).wave {
            let end = wave.iter().map(|&step| span(step)[1]).fold(0.0, f64::max);
            chart.x.sections.push(([span(wave[0])[0], end], format!("wave {number}")));
        }
    }
    chart.legend.extend(overlaps.then(|| (Paint::Ink, "critical path".into())));
    let unknown = launches.iter().filter(|&&step| !timeline.steps[step as usize].known).count();
    let mut notes = Vec::new();
    notes.extend((!overlaps).then(|| "On one stream, every step is on the critical path.".to_owned()));
    notes.extend((!chart.arrows.is_empty()).then(|| "Arrows are waits.".into()));
    notes.extend((!chart.x.sections.is_empty()).then(|| "Stripes are waves, with barriers between.".into()));
    notes.extend(
        (unknown > 0).then(|| format!("Drawn without length: {} of unknown time.", words::count(unknown, "step"))),
    );
    chart.note = notes.join(" ");
    chart
}

pub fn measured(study: &Study<'_>, trace: &Trace) -> Chart {
    let mut lanes: Vec<u32> = trace.events.iter().map(|event| event.lane).collect();
    lanes.sort_unstable();
    lanes.dedup();
    let kind = if trace.backend == "cpu" { "Thread" } else { "Stream" };
    let names = lanes.iter().map(|lane| format!("{kind} {lane}")).collect();
    let origin = trace.events.iter().map(|event| event.start).fold(f64::MAX, f64::min);
    let mut chart = frame(study, names, trace.seconds(), format!("Time on {} (measured)", trace.adapter));
    for event in trace.events.iter().take(MOST_EVENTS) {
        let (start, lane) = (event.start - origin, lanes.partition_point(|&lane| lane < event.lane));
        chart.blocks.push(block(study, event.step as u32, lane, [start, start + event.seconds]));
    }
    if trace.events.len() > MOST_EVENTS {
        chart.note = format!("Only the first {} show.", words::count(MOST_EVENTS, "event"));
    }
    chart
}

/// The predicted timeline in Chrome's trace format. It lacks the mark of a measured trace, so it never opens as one.
pub fn predicted_trace(study: &Study<'_>) -> String {
    let chart = predicted(study);
    let process = format!("{} on {} (modelled)", study.plan.module.name, study.plan.device.name);
    let mut events = vec![json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": process}})];
    for (lane, (_, name)) in chart.y.sections.iter().enumerate() {
        events.push(json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": name}}));
    }
    for block in &chart.blocks {
        let Some(Target::Step(step)) = block.target else { continue };
        let (start, length) = (block.x[0] * 1e6, (block.x[1] - block.x[0]) * 1e6);
        let critical = study.planned.timeline.steps[step as usize].critical;
        events.push(
            json!({"ph": "X", "name": block.label, "pid": 1, "tid": block.y[0] as u32, "ts": start, "dur": length,
            "args": {"step": step, "critical": critical, "source": study.place(study.principal(step))}}),
        );
    }
    json!({"traceEvents": events, "displayTimeUnit": "ns"}).to_string()
}
