//! What `gantry run` prints.

use gantry_hlo::ElementType;
use gantry_plan::explain::{self, Bytes, Seconds};
use gantry_plan::trace::Trace;
use serde_json::{Value, json};

use super::devices;
use super::run::Compiled;
use crate::summary::Origin;
use crate::text::{Table, count};
use crate::verify::Verdict;
use crate::{Array, Plan};

const LISTED_OUTPUTS: usize = 8;
const LISTED_KERNELS: usize = 10;
const PREVIEWED_ELEMENTS: usize = 5;

pub struct Report<'a> {
    pub compiled: &'a Compiled,
    /// If the inputs were random.
    pub seed: Option<u64>,
    pub run_seconds: Vec<f64>,
    pub dispatches: u64,
    pub outputs: Vec<Array>,
    pub trace: Option<Trace>,
    pub verdict: Option<&'a Verdict>,
}

/// One kernel's time in the traced run, over all the trips of the loops around it.
struct KernelTime {
    step: usize,
    name: String,
    origin: Origin,
    measured: f64,
    predicted: Option<f64>,
}

impl Report<'_> {
    pub fn json(&self) -> Value {
        let Compiled { runtime, plan, executable, seconds, .. } = self.compiled;
        let mut report = json!({
            "backend": runtime.backend().to_string(),
            "adapter": runtime.adapter(),
            "device": plan.as_ref().map(|plan| &plan.0.device.name),
            "policy": plan.as_ref().map(|plan| plan.0.policy),
            "compile_seconds": seconds,
            "run_seconds": self.run_seconds,
            "predicted_seconds": self.predicted_seconds(),
            "dispatches": self.dispatches,
            "allocated_bytes": executable.allocated_bytes(),
            "inputs": if self.seed.is_some() { "random" } else { "given" },
            "seed": self.seed,
            "outputs": self.outputs.iter().map(|output| output.shape().to_string()).collect::<Vec<_>>(),
        });
        if let Some(kernels) = self.kernel_times() {
            let kernels = kernels.into_iter().map(|KernelTime { step, name, measured, predicted, .. }| {
                json!({"step": step, "name": name, "measured_seconds": measured, "predicted_seconds": predicted})
            });
            report["trace"] = kernels.collect();
        }
        if let Some(verdict) = self.verdict {
            report["verify"] = verdict.json();
        }
        report
    }

    pub fn text(&self) -> String {
        let Compiled { name, runtime, plan, executable, seconds } = self.compiled;
        let device = plan.as_ref().map_or_else(|| runtime.device().clone(), Plan::device);
        let mut table = Table::new("<><");
        if let Some(plan) = plan {
            let kernels = count(plan.figures().kernels, "kernel");
            table.row(&[
                &"compile",
                &Seconds(*seconds),
                &format!("{kernels} for {}, policy {}", device.name(), plan.0.policy),
            ]);
        }
        let (median, spread) = self.times();
        table.row(&[&"run", &Seconds(median), &spread]);
        if plan.is_some() {
            let predicted = self.predicted_seconds().map_or("unknown".into(), |seconds| Seconds(seconds).to_string());
            let basis = match device.0.rates.measured {
                true => "modelled from measured rates".into(),
                false if device.is_cpu() => "modelled".into(),
                false if device == *runtime.device() => {
                    "modelled from guessed rates; `gantry tune` measures them".into()
                }
                false => format!("modelled, for {}", device.name()),
            };
            table.row(&[&"predicted", &predicted, &basis]);
            table.row(&[&"launches", &self.dispatches, &"in one run"]);
            table.row(&[&"memory", &Bytes(executable.allocated_bytes()), &"held on the device"]);
        }
        if let Some(seed) = self.seed.filter(|_| !executable.parameters().is_empty()) {
            table.row(&[&"inputs", &"random", &format!("seed {seed}; give your own with --inputs")]);
        }
        if let Some(verdict) = self.verdict.filter(|verdict| verdict.passed()) {
            table.row(&[&"verify", &"passed", verdict]);
        }
        let mut sections = vec![format!("{name} ran on {}\n{table}", devices::describe(runtime, &device))];
        sections.extend(self.kernel_times().map(slowest));
        sections.extend((!self.outputs.is_empty()).then(|| format!("Outputs\n{}", self.previews())));
        sections.join("\n\n")
    }

    fn predicted_seconds(&self) -> Option<f64> {
        explain::timeline(&self.compiled.plan.as_ref()?.0).seconds
    }

    fn times(&self) -> (f64, String) {
        let mut sorted = self.run_seconds.clone();
        sorted.sort_by(f64::total_cmp);
        let runs = sorted.len();
        let median = sorted[runs / 2].midpoint(sorted[(runs - 1) / 2]);
        match runs {
            1 => (median, "measured once".into()),
            _ => (median, format!("median of {runs}, from {} to {}", Seconds(sorted[0]), Seconds(sorted[runs - 1]))),
        }
    }

    fn kernel_times(&self) -> Option<Vec<KernelTime>> {
        let plan = &self.compiled.plan.as_ref()?.0;
        let (measured, timeline) = (self.trace.as_ref()?.seconds_by_step(plan), explain::timeline(plan));
        let steps = plan.flat_steps().into_iter().enumerate().filter(|(_, at)| at.step.bodies().is_empty());
        let times = steps.filter_map(|(step, at)| {
            let predicted = at.step.cost.seconds.zip(timeline.steps[step].runs).map(|(seconds, runs)| seconds * runs);
            let (name, origin) = (at.step.name.clone(), Origin::of(plan, at.step));
            Some(KernelTime { step, name, origin, measured: measured[step]?, predicted })
        });
        Some(times.collect())
    }

    fn previews(&self) -> String {
        let mut table = Table::new("<<<");
        for (position, output) in self.outputs.iter().enumerate().take(LISTED_OUTPUTS) {
            table.row(&[&format!("arr_{position}"), &output.shape(), &preview(output)]);
        }
        match self.outputs.len().saturating_sub(LISTED_OUTPUTS) {
            0 => table.to_string(),
            more => format!("{table}\n  and {more} more"),
        }
    }
}

fn slowest(mut kernels: Vec<KernelTime>) -> String {
    kernels.sort_by(|a, b| b.measured.total_cmp(&a.measured));
    let total: f64 = kernels.iter().map(|kernel| kernel.measured).sum();
    let mut table = Table::new(">>>><<<");
    table.row(&[&"measured", &"share", &"predicted", &"step", &"source", &"name", &"scope"]);
    for KernelTime { step, name, origin, measured, predicted } in kernels.iter().take(LISTED_KERNELS) {
        let share = format!("{:.0}%", 100.0 * measured / total.max(f64::MIN_POSITIVE));
        let predicted = predicted.map_or("unknown".into(), |seconds| Seconds(seconds).to_string());
        table.row(&[&Seconds(*measured), &share, &predicted, step, &origin.line, name, &origin.scope]);
    }
    format!("The slowest kernels of the traced run\n{table}")
}

/// The first elements, and whether any is not finite.
fn preview(Array(literal): &Array) -> String {
    let element = literal.shape().element;
    if element == ElementType::Token {
        return String::new();
    }
    let elements = literal.shape().elements() as usize;
    let mut words: Vec<String> = (0..elements.min(PREVIEWED_ELEMENTS))
        .map(|position| gantry_reference::element_text(literal, position))
        .collect();
    words.extend((elements > PREVIEWED_ELEMENTS).then(|| "…".into()));
    let not_finite = match element.real() {
        ElementType::F32 => literal.values::<f32>().iter().filter(|value| !value.is_finite()).count(),
        float if float.is_float() => literal.bits().filter(|&bits| !float.decode(bits).is_finite()).count(),
        _ => 0,
    };
    words.extend((not_finite > 0).then(|| format!(" ({not_finite} NaN or infinite)")));
    words.join(" ")
}
