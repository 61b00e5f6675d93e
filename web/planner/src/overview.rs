//! The headline figures, and what the inspector says while nothing is selected.

use gantry_plan::device::DeviceKind;
use gantry_plan::explain::LiveBuffer;
use gantry_plan::plan::Provenance;
use gantry_web_protocol::{Document, Entry, Figure, Overview, Part, Target};
use rustc_hash::FxHashMap;

use crate::inspect::Writer;
use crate::study::{Study, is_launch};
use crate::{compare, words};

const LISTED: usize = 5;

pub fn overview(study: &Study<'_>, pinned: Option<&Study<'_>>) -> Overview {
    let mut figures = figures(study);
    for ((figure, now), (old, then)) in figures.iter_mut().zip(pinned.map_or(Vec::new(), self::figures)) {
        let then = then.filter(|_| old.label == figure.label);
        figure.change = then.zip(*now).filter(|(then, now)| then != now).map(|(a, b)| (compare::change(a, b), b < a));
    }
    Overview {
        device: study.plan.device.name.clone(),
        policy: study.plan.policy.to_string(),
        devices: gantry_plan::device::BUILT_IN.map(Into::into).into(),
        is_cpu: study.plan.device.kind == DeviceKind::Cpu,
        is_measured: study.measured.is_some(),
        figures: figures.into_iter().map(|(figure, _)| figure).collect(),
        document: document(study),
        comparison: pinned.map(|pinned| compare::comparison(pinned, study)),
    }
}

/// The predicted time, or the part of it that is known.
pub fn predicted(study: &Study<'_>) -> String {
    let summary = &study.planned.summary;
    match summary.predicted_seconds {
        None if summary.known_seconds > 0.0 => format!("≥ {}", words::seconds(Some(summary.known_seconds))),
        seconds => words::seconds(seconds),
    }
}

/// Each with its amount.
fn figures(study: &Study<'_>) -> Vec<(Figure, Option<f64>)> {
    let (summary, provenance) = (&study.planned.summary, study.plan.provenance);
    let figure = |label: &str, value: String, note: String, origin: Provenance, amount: Option<f64>| {
        (Figure { label: label.into(), value, note, origin: origin.to_string(), change: None }, amount)
    };
    let memory = |label: &str, bytes: u64, note: String| {
        figure(label, words::bytes(bytes), note, provenance.memory, Some(bytes as f64))
    };
    let capacity = match study.plan.device.memory_bytes {
        Some(bytes) if bytes < summary.total_bytes => format!("does not fit in {}", words::bytes(bytes)),
        Some(bytes) => format!("of the device's {}", words::bytes(bytes)),
        None => format!("{} in parameters", words::bytes(summary.parameter_bytes)),
    };
    let pace = match summary.flops.zip(summary.predicted_seconds).filter(|&(_, seconds)| seconds > 0.0) {
        Some((flops, seconds)) => words::metric(Some(flops / seconds), "FLOP/s"),
        None if summary.predicted_seconds.is_none() => "some steps unknown".into(),
        None => String::new(),
    };
    let streams = format!("on {}", words::count(summary.streams as usize, "stream"));
    let time = match study.measured.map(|measured| Some(measured.trace.seconds())) {
        Some(seconds) => figure(
            "Traced time",
            words::seconds(seconds),
            format!("predicted {}", predicted(study)),
            Provenance::Measured,
            seconds,
        ),
        None => figure("Predicted time", predicted(study), pace, Provenance::Modelled, summary.predicted_seconds),
    };
    vec![
        memory("Total memory", summary.total_bytes, capacity),
        memory("Temporaries", summary.temp_bytes, format!("lower bound {}", words::bytes(summary.lower_bound_bytes))),
        figure("Kernels", words::number(summary.kernels), streams, provenance.schedule, Some(summary.kernels as f64)),
        time,
    ]
}

fn document(study: &Study<'_>) -> Document {
    let (plan, planned, summary) = (study.plan, study.planned, &study.planned.summary);
    let mut out = Writer::new("Plan", &plan.module.name);
    let instructions = words::count(planned.instructions_read, "instruction");
    out.text(format!("{instructions}, planned for {} by the {} policy.", plan.device.name, plan.policy));
    if plan.module.frames.is_empty() {
        out.text("The text names no lines of Python. In JAX, as_text(debug_info=True) keeps them.");
    }
    plan.notes.iter().for_each(|note| out.text(words::sentence(note)));

    if let Some(peak) = planned.peak.as_ref().filter(|peak| !peak.buffers.is_empty()) {
        let blamed = peak.buffers.iter().map(|live| (study.owner(live.buffer.0), live.size as f64));
        let lines = by_python_line(study, blamed, |bytes| words::bytes(bytes as u64));
        if lines.is_empty() {
            out.list_from("Shapes that hold the peak", plan.provenance.memory, by_shape(&peak.buffers).into_iter());
        }
        out.list_from("Python lines that hold the peak", plan.provenance.memory, lines.into_iter());
        let largest = peak.buffers.iter().take(LISTED).map(|live| study.buffer_entry(live.buffer));
        out.list_from("Largest buffers at the peak", plan.provenance.memory, largest);
    }

    let mut slowest: Vec<u32> = study.steps().filter(|&step| is_launch(study.step(step))).collect();
    let time = |step: u32| if study.measured.is_some() { study.measured(step) } else { study.predicted(step) };
    slowest.retain(|&step| time(step).is_some());
    slowest.sort_by(|&a, &b| time(b).unwrap_or(0.0).total_cmp(&time(a).unwrap_or(0.0)));
    let entry = |&step: &u32| Entry { figure: words::seconds(time(step)), ..study.step_entry(step) };
    let origin = if study.measured.is_some() { Provenance::Measured } else { Provenance::Modelled };
    out.list_from("Slowest kernels", origin, slowest.iter().take(LISTED).map(entry));

    out.heading("Memory", Some(plan.provenance.memory));
    out.fact("Parameters", words::bytes(summary.parameter_bytes));
    out.fact("Constants", words::bytes(summary.constant_bytes));
    out.fact("Outputs", words::bytes(summary.output_bytes));
    out.fact("Temporaries", words::bytes(summary.temp_bytes));
    out.fact("Total", words::bytes(summary.total_bytes));
    if let Some(stop) = summary.packing_stop {
        out.fact("Packing", stop.explanation());
    }
    out.heading("Work", Some(Provenance::Modelled));
    out.fact("Arithmetic", words::metric(summary.flops, "FLOP"));
    out.fact("Memory traffic", words::traffic(summary.traffic_bytes));
    out.fact("Copies", words::number(summary.copies));
    if let Some(overlap) = summary.overlap {
        let (gained, paid) = (words::seconds(Some(overlap.seconds_gained)), words::bytes(overlap.bytes_paid));
        out.fact("Streams", format!("gain {gained} and cost {paid}"));
    }
    let rates = &plan.device.rates;
    out.heading("Device", rates.measured.then_some(Provenance::Measured));
    out.fact("Arithmetic", words::metric(Some(rates.flops), "FLOP/s"));
    out.fact("Bandwidth", words::metric(Some(rates.bandwidth), "B/s"));
    out.fact("Launch", words::seconds(Some(rates.launch_seconds)));

    let refusal = |refusal: &gantry_plan::program::Refusal| Entry {
        detail: refusal.reason.clone(),
        figure: String::new(),
        ..study.instruction_entry(planned.number(refusal.instruction))
    };
    out.list("Why this plan cannot run", plan.refusals.iter().map(refusal));
    out.push(Part::Text("Select anything, in any view, to see it here.".into()));
    out.finish()
}

/// The shapes whose buffers hold the most, each leading to one of them.
fn by_shape(buffers: &[LiveBuffer]) -> Vec<Entry> {
    let mut sorted: Vec<&LiveBuffer> = buffers.iter().collect();
    sorted.sort_by_key(|buffer| &buffer.shape);
    let bytes = |alike: &[&LiveBuffer]| alike.iter().map(|buffer| buffer.size).fold(0, u64::saturating_add);
    let mut shapes: Vec<&[&LiveBuffer]> = sorted.chunk_by(|a, b| a.shape == b.shape).collect();
    shapes.sort_by_key(|alike| std::cmp::Reverse(bytes(alike)));
    let entry = |alike: &[&LiveBuffer]| Entry {
        title: alike[0].shape.clone(),
        detail: format!("{}, such as {}", words::count(alike.len(), "buffer"), alike[0].name),
        figure: words::bytes(bytes(alike)),
        target: Some(Target::Buffer(alike[0].buffer.0)),
    };
    shapes.into_iter().take(LISTED).map(entry).collect()
}

/// Sums amounts by the Python line of their instructions, and lists the greatest.
fn by_python_line(
    study: &Study<'_>,
    amounts: impl Iterator<Item = (u32, f64)>,
    spell: fn(f64) -> String,
) -> Vec<Entry> {
    let mut lines: FxHashMap<(String, u32), (u32, f64)> = FxHashMap::default();
    for (number, amount) in amounts {
        if let Some(source) = study.source(number) {
            lines.entry((source.file, source.line)).or_insert((number, 0.0)).1 += amount;
        }
    }
    let mut lines: Vec<(u32, f64)> = lines.into_values().collect();
    lines.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let entry = |(number, amount): (u32, f64)| {
        let source = study.source(number)?;
        let detail = study.quote(&source.file, source.line).unwrap_or(&source.function).into();
        Some(Entry {
            title: words::place(&source),
            detail,
            figure: spell(amount),
            target: Some(Target::Python(number)),
        })
    };
    lines.into_iter().take(LISTED).filter_map(entry).collect()
}
