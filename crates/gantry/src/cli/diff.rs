//! `gantry diff`

use std::path::PathBuf;

use gantry_plan::explain::{Bytes, Diff, Peak, Seconds};
use gantry_plan::report::Summary;

use super::flags::{Planning, Target};
use super::output;
use super::source::Source;
use crate::text::Table;
use crate::{Plan, Policy, Result, files, summary};

#[derive(clap::Args)]
pub struct Args {
    /// A program, a saved plan or an --xla_dump_to folder
    a: PathBuf,
    /// Another [default: A again, which is of use with the flags for B]
    b: Option<PathBuf>,
    /// Which module of a dump folder
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// How many of the scopes that changed most, and of each peak's buffers, to list
    #[arg(long, value_name = "N", default_value_t = summary::LISTED)]
    top: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    for_b: ForB,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "For B, in place of the flags above")]
struct ForB {
    /// B's module
    #[arg(long, value_name = "NAME")]
    module_b: Option<String>,
    /// B's device
    #[arg(long, value_name = "NAME|FILE.toml")]
    device_b: Option<String>,
    /// B's policy
    #[arg(long, value_enum, value_name = "POLICY")]
    policy_b: Option<Policy>,
    /// The most streams for B
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    streams_b: Option<u32>,
}

impl Args {
    pub fn conflict(&self) -> Option<&'static str> {
        let b = self.b.as_ref().unwrap_or(&self.a);
        if self.b.is_none() && self.for_b == ForB::default() {
            Some("there is nothing to compare: give a second program, or a flag for B such as --policy-b classic")
        } else {
            (files::is_standard_input(&self.a) && files::is_standard_input(b))
                .then_some("standard input can be read only once")
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let ForB { module_b, device_b, policy_b, streams_b } = &args.for_b;
    let a = plan(&args.a, args.module.as_deref(), &args.target, &args.planning)?;
    let (mut target, mut planning) = (args.target.clone(), args.planning.clone());
    target.device = device_b.clone().or(target.device);
    planning.policy = policy_b.or(planning.policy);
    planning.streams = streams_b.or(planning.streams);
    let module = module_b.as_deref().or(args.module.as_deref());
    let b = plan(args.b.as_ref().unwrap_or(&args.a), module, &target, &planning)?;

    let diff = gantry_plan::diff(&a.0, &b.0);
    if args.json {
        return output::json(&serde_json::json!(diff));
    }
    let mut sections = vec![figures(&diff).to_string()];
    if args.top > 0 {
        sections.extend(scopes(&diff, args.top));
        sections.extend(peaks(&diff, args.top));
    }
    output::text(sections.join("\n\n"))
}

/// A saved plan stays as it is, so that it can be compared with a program that the flags plan.
fn plan(path: &std::path::Path, module: Option<&str>, target: &Target, planning: &Planning) -> Result<Plan> {
    match Source::open(path, module, planning.policy().unwrap_or(Policy::AsWritten))? {
        Source::Saved(plan) => Ok(plan),
        program => program.into_plan(target, planning),
    }
}

fn figures(Diff { a, b, .. }: &Diff) -> Table {
    let mut table = Table::new("<>>>");
    table.row(&[&"", &"A", &"B", &"change"]);
    table.row(&[&"module", &a.module, &b.module]);
    table.row(&[&"device", &a.device, &b.device]);
    table.row(&[&"policy", &a.policy, &b.policy]);
    let mut row = |name: &str, show: fn(f64) -> String, figure: fn(&Summary) -> Option<f64>| {
        let [shown_a, shown_b] = [a, b].map(|side| figure(side).map_or("unknown".into(), show));
        table.row(&[&name, &shown_a, &shown_b, &figure(a).zip(figure(b)).map_or(String::new(), change)]);
    };
    row("kernels", |count| count.to_string(), |side| Some(side.kernels as f64));
    row("streams", |count| count.to_string(), |side| Some(side.streams.into()));
    row("traffic", bytes, |side| side.traffic_bytes);
    row("temporaries", bytes, |side| Some(side.temp_bytes as f64));
    row("total memory", bytes, |side| Some(side.total_bytes as f64));
    row("predicted time", seconds, |side| side.predicted_seconds);
    if a.predicted_seconds.is_none() || b.predicted_seconds.is_none() {
        row("  of known steps", seconds, |side| Some(side.known_seconds));
    }
    table
}

fn scopes(diff: &Diff, listed: usize) -> Option<String> {
    let mut table = Table::new("<>>>");
    table.row(&[&"", &"kernels", &"traffic", &"time"]);
    for group in diff.groups.iter().take(listed) {
        let (a, b) = (group.a, group.b);
        table.row(&[
            &group.name,
            &format!("{} → {}", a.kernels, b.kernels),
            &format!("{} → {}", bytes(a.traffic_bytes), bytes(b.traffic_bytes)),
            &format!("{} → {}", seconds(a.seconds), seconds(b.seconds)),
        ]);
    }
    (!diff.groups.is_empty()).then(|| format!("The scopes that changed most, of {}\n{table}", diff.groups.len()))
}

fn peaks(diff: &Diff, listed: usize) -> Vec<String> {
    let describe = |side: &str, peak: &Option<Peak>| {
        let only_live = Peak { resident_bytes: 0, ..peak.clone()? };
        Some(format!("In {side}, {}", summary::peak(&only_live, listed)))
    };
    describe("A", &diff.peak_a).into_iter().chain(describe("B", &diff.peak_b)).collect()
}

fn change((a, b): (f64, f64)) -> String {
    if a == b || a == 0.0 { String::new() } else { format!("{:+.1}%", 100.0 * (b / a - 1.0)) }
}

fn bytes(bytes: f64) -> String {
    Bytes(bytes as u64).to_string()
}

fn seconds(seconds: f64) -> String {
    if seconds == 0.0 { "0 s".into() } else { Seconds(seconds).to_string() }
}
