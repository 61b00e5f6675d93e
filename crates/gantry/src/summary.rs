//! A plan as a person reads it.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};

use gantry_plan::Plan;
use gantry_plan::explain::{self, Bytes, Seconds};
use gantry_plan::launch::Launch;
use gantry_plan::plan::{Action, Provenance, Repeat, Step};
use gantry_plan::report::Summary;

use crate::text::{Table, count, decimal};

/// How many buffers and kernels are listed unless more are asked for.
pub(crate) const LISTED: usize = 5;

pub(crate) fn summary(plan: &Plan, listed: usize) -> String {
    let figures = Summary::of(plan);
    let heading = format!("{} on {}, policy {}", figures.module, figures.device, figures.policy);
    let mut sections = vec![format!("{heading}\n{}", headline(&figures))];
    if listed > 0 {
        sections.extend(explain::peak(plan).map(|at| peak(&at, listed)));
        sections.extend(slowest(plan, listed));
    }
    if !figures.notes.is_empty() {
        sections.push(figures.notes.join("\n"));
    }
    sections.join("\n\n")
}

pub(crate) fn peak(peak: &explain::Peak, listed: usize) -> String {
    // A format's precision has 16 bits.
    format!("{peak:.*}", listed.min(u16::MAX.into()))
}

fn headline(figures: &Summary) -> Table {
    let mut table = Table::new("<><");
    let from = |provenance| if provenance == Provenance::Imported { " (XLA's figure)" } else { "" };
    let copies = match figures.copies {
        0 => String::new(),
        1 => ", one of them a copy".into(),
        copies => format!(", {copies} of them copies"),
    };
    let streams = count(figures.streams, "stream");
    table.row(&[&"kernels", &figures.kernels, &format!("on {streams}{copies}{}", from(figures.provenance.schedule))]);
    if let Some(overlap) = figures.overlap {
        let (gained, paid) = (Seconds(overlap.seconds_gained), Bytes(overlap.bytes_paid));
        table.row(&[&"", &"", &format!("against one stream, they gain {gained} and cost {paid}")]);
    }
    table.row(&[&"time", &predicted_time(figures), &time_details(figures)]);

    let (parts, total) = (memory_parts(figures), Bytes(figures.total_bytes));
    let shared = parts.iter().map(|&(_, bytes)| bytes).fold(0, u64::saturating_add).saturating_sub(figures.total_bytes);
    table.row(&[&"memory", &total, &format!("in all{}", from(figures.provenance.memory))]);
    for (name, bytes) in parts {
        let detail = match name {
            "outputs" if shared > 0 => {
                format!("of which {} is shared with donated parameters or constants", Bytes(shared))
            }
            "temporaries" if bytes > 0 => packing(figures),
            "constants" if bytes == 0 => continue,
            _ => String::new(),
        };
        table.row(&[&format!("  {name}"), &Bytes(bytes), &detail]);
    }
    table
}

fn memory_parts(figures: &Summary) -> [(&'static str, u64); 4] {
    [
        ("parameters", figures.parameter_bytes),
        ("constants", figures.constant_bytes),
        ("outputs", figures.output_bytes),
        ("temporaries", figures.temp_bytes),
    ]
}

fn predicted_time(figures: &Summary) -> String {
    figures.predicted_seconds.map_or("unknown".into(), |seconds| Seconds(seconds).to_string())
}

fn time_details(figures: &Summary) -> String {
    let basis = match figures.provenance.time {
        Provenance::Measured => "modelled from measured rates",
        _ => "modelled",
    };
    if figures.predicted_seconds.is_none() {
        return format!(
            "{} {basis}, without unknown steps and with open loops run once",
            Seconds(figures.known_seconds)
        );
    }
    let work = figures.flops.map(|flops| decimal(flops, "FLOP"));
    let traffic = figures.traffic_bytes.map(|bytes| format!("{} of traffic", Bytes(bytes as u64)));
    let amounts: Vec<String> = work.into_iter().chain(traffic).collect();
    if amounts.is_empty() { basis.into() } else { format!("{basis}, for {}", amounts.join(" and ")) }
}

fn packing(figures: &Summary) -> String {
    let (bytes, bound) = (figures.temp_bytes, figures.lower_bound_bytes);
    if bytes <= bound {
        return "at the lower bound".into();
    }
    let stop = figures.packing_stop.map_or(String::new(), |stop| format!("; {}", stop.explanation()));
    format!("{} over the lower bound of {}{stop}", Bytes(bytes - bound), Bytes(bound))
}

/// Kernels that differ only in their layer are one row.
fn slowest(plan: &Plan, listed: usize) -> Option<String> {
    let (flat, timeline) = (plan.flat_steps(), explain::timeline(plan));
    let mut alike: BTreeMap<_, (f64, &Step)> = BTreeMap::new();
    for (at, time) in flat.iter().zip(&timeline.steps).filter(|(at, _)| at.step.bodies().is_empty()) {
        let Some(seconds) = at.step.cost.seconds.filter(|&seconds| seconds > 0.0) else { continue };
        let source = at.step.instructions.first().and_then(|&first| explain::source_line(&plan.module, first));
        let key = (seconds.to_bits(), launch(plan, at.step), source.map(|source| source.to_string()));
        alike.entry(key).or_insert((0.0, at.step)).0 += time.runs.unwrap_or(1.0);
    }
    let mut rows: Vec<_> = (alike.into_iter())
        .map(|((seconds, launch, _), (runs, step))| (f64::from_bits(seconds) * runs, runs, launch, step))
        .filter(|&(seconds, ..)| seconds > 0.0)
        .collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let total: f64 = rows.iter().map(|&(seconds, ..)| seconds).sum();
    let mut table = Table::new(">>><<<<");
    for (seconds, runs, launch, step) in rows.iter().take(listed) {
        let share = format!("{:.0}%", 100.0 * seconds / total);
        let runs = if *runs > 1.0 { format!("{runs} runs") } else { String::new() };
        let Origin { line, scope } = Origin::of(plan, step);
        table.row(&[&format!("{:>9}", Seconds(*seconds)), &share, &runs, launch, &line, &step.name, &scope]);
    }
    (!rows.is_empty()).then(|| format!("The slowest kernels, by the model, with like ones added up\n{table}"))
}

/// Every step in launch order.
pub(crate) fn steps(plan: &Plan) -> Table {
    let flat = plan.flat_steps();
    let mut table = Table::new("><>><><<<");
    let wave = if flat.iter().any(|at| at.step.wave.is_some()) { "wave" } else { "" };
    table.row(&[&"step", &"name", &"stream", &wave, &"waits for", &"time", &"launch", &"source", &"scope"]);
    let mut lists = HashMap::<_, Vec<usize>>::new();
    for (position, at) in flat.iter().enumerate() {
        let (step, siblings) = (at.step, lists.entry((at.parent, at.body)).or_default());
        let waits = join(step.waits_for.iter().filter_map(|&earlier| siblings.get(earlier as usize)), ",");
        siblings.push(position);
        let Origin { line, scope } = Origin::of(plan, step);
        table.row(&[
            &position,
            &format!("{}{}", "  ".repeat(at.depth), step.name),
            &step.stream,
            &join(step.wave, ""),
            &waits,
            &step.cost.seconds.map_or("unknown".into(), |seconds| Seconds(seconds).to_string()),
            &launch(plan, step),
            &line,
            &scope,
        ]);
    }
    table
}

fn launch(plan: &Plan, step: &Step) -> String {
    match &step.action {
        _ if !step.imported_launches.is_empty() => {
            join(step.imported_launches.iter().map(|launch| dimensions(launch.workgroups, launch.workgroup_size)), " ")
        }
        Action::Kernel { kernel, .. } => match &plan.launches[kernel.index()] {
            Launch::Gpu(launch) => dimensions(launch.workgroups, launch.workgroup_size),
            Launch::Cpu(launch) => {
                count(launch.partitions.iter().map(|counts| counts.iter().product::<u64>()).sum::<u64>(), "piece")
            }
        },
        Action::Loop { repeat: Repeat::Count(trips), .. } => format!("loop of {}", count(*trips, "trip")),
        Action::Opaque => join(step.instructions.first().map(|&at| plan.module[at].op.opcode()), ""),
        action => action.name().into(),
    }
}

/// As XLA prints them.
fn dimensions(workgroups: [u32; 3], workgroup_size: [u32; 3]) -> String {
    let extents = |extents: [u32; 3]| join(&extents[..=extents.iter().rposition(|&n| n != 1).unwrap_or(0)], "×");
    format!("[block: {}, thread: {}]", extents(workgroups), extents(workgroup_size))
}

/// Where a step's principal instruction comes from.
#[derive(Default)]
pub(crate) struct Origin {
    /// Its Python line, or else its line in the text.
    pub line: String,
    pub scope: String,
}

impl Origin {
    pub fn of(plan: &Plan, step: &Step) -> Self {
        let Some(&principal) = step.instructions.first() else { return Self::default() };
        let origin = &plan.module[principal].origin;
        let in_text = || (origin.span.line > 0).then(|| format!("line {}", origin.span.line));
        let line = explain::source_line(&plan.module, principal).map(|source| source.short()).or_else(in_text);
        Self {
            line: line.unwrap_or_default(),
            scope: origin.scope.as_deref().map(explain::short_scope).unwrap_or_default(),
        }
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}  {}", self.line, self.scope).trim())
    }
}

fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
