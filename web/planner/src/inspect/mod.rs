//! What the inspector and the tooltips say of a selection.

mod edge;
mod step;
mod value;

use gantry_plan::plan::{BufferId, Provenance};
use gantry_web_protocol::{Document, Entry, Part, Target};

use crate::selection::Cover;
use crate::study::{Study, is_launch, joined};
use crate::words;

/// A longer list is cut short.
const MOST_ENTRIES: usize = 50;

pub struct Writer(Document);

impl Writer {
    pub fn new(kind: &str, title: &str) -> Self {
        Self(Document { kind: kind.into(), title: title.into(), parts: Vec::new() })
    }

    pub fn push(&mut self, part: Part) {
        self.0.parts.push(part);
    }

    pub fn text(&mut self, text: impl Into<String>) {
        self.push(Part::Text(text.into()));
    }

    pub fn heading(&mut self, title: &str, origin: Option<Provenance>) {
        self.push(Part::Heading(title.into(), origin.map_or("", Provenance::name).into()));
    }

    pub fn fact(&mut self, label: &str, value: impl Into<String>) {
        match self.0.parts.last_mut() {
            Some(Part::Facts(facts)) => facts.push((label.into(), value.into())),
            _ => self.push(Part::Facts(vec![(label.into(), value.into())])),
        }
    }

    /// Writes nothing if there are no entries.
    pub fn list(&mut self, title: &str, entries: impl ExactSizeIterator<Item = Entry>) {
        let total = entries.len();
        self.entries(title, None, entries.take(MOST_ENTRIES).collect(), total);
    }

    pub fn list_from(&mut self, title: &str, origin: Provenance, entries: impl ExactSizeIterator<Item = Entry>) {
        let total = entries.len();
        self.entries(title, Some(origin), entries.take(MOST_ENTRIES).collect(), total);
    }

    fn entries(&mut self, title: &str, origin: Option<Provenance>, entries: Vec<Entry>, total: usize) {
        if total > 0 {
            self.heading(title, origin);
            self.push(Part::Entries(entries));
        }
        if total > MOST_ENTRIES {
            self.text(format!("… and {} more.", words::number((total - MOST_ENTRIES) as u64)));
        }
    }

    /// The Python stack that made an instruction, from the user's own innermost line outwards.
    fn python(&mut self, study: &Study<'_>, number: u32) {
        let (origin, frames) = (&study.planned.instruction(number).origin, &study.plan.module.frames);
        if origin.scope.is_none() && origin.frame.is_none() {
            return;
        }
        self.heading("Where it came from", None);
        if let Some(source) = study.source(number) {
            let quote = study.quote(&source.file, source.line);
            self.push(Part::Entries(vec![Entry {
                title: words::place(&source),
                detail: quote.unwrap_or(&source.file).into(),
                figure: source.function.clone(),
                target: Some(Target::Python(number)),
            }]));
        }
        if let Some(scope) = &origin.scope {
            self.fact("Scope", &**scope);
        }
        let stack = std::iter::successors(origin.frame.map(|id| &frames[id]), |frame| Some(&frames[frame.parent?]));
        let level = |frame: &gantry_hlo::Frame| {
            let quote = study.quote(&frame.file, frame.line).map_or(String::new(), |quote| format!("\n    {quote}"));
            format!("{}:{} in {}{quote}", frame.file, frame.line, frame.function)
        };
        let stack: Vec<String> = stack.map(level).collect();
        if stack.len() > 1 {
            self.push(Part::Code("Python stack".into(), stack.join("\n")));
        }
    }

    pub fn finish(self) -> Document {
        self.0
    }
}

pub fn document(study: &Study<'_>, cover: &Cover) -> Document {
    let out = match (cover.target, cover.main) {
        (None, _) => return Document::default(),
        (Some(Target::Step(step)), _) => step::describe(study, step),
        (Some(Target::Buffer(buffer)), _) => value::buffer(study, BufferId(buffer)),
        (Some(Target::Operand(..) | Target::Handover(..) | Target::Route(_)), _) => edge::describe(study, &cover.edges),
        (Some(Target::Instruction(_) | Target::Line(_)), Some(number)) => value::instruction(study, number, cover),
        (Some(Target::Line(line)), None) => {
            let mut out = Writer::new("Text", &format!("Line {line}"));
            out.text("The plan has no instruction from this line. If the line holds one, it was folded into another, repeats an earlier one, or is not needed for the result.");
            out
        }
        (Some(Target::Python(number)), _) => {
            let mut out = Writer::new("Python line", &study.place(Some(number)));
            out.python(study, number);
            many(study, cover, out)
        }
        _ => many(study, cover, Writer::new("Group", &cover.name)),
    };
    out.finish()
}

fn launches(study: &Study<'_>, cover: &Cover) -> Vec<u32> {
    cover.steps.iter().copied().filter(|&step| is_launch(study.step(step))).collect()
}

/// The sum of the figures that are known, and a word on those that are not.
fn sum(steps: &[u32], figure: &dyn Fn(u32) -> Option<f64>, spell: &dyn Fn(Option<f64>) -> String) -> String {
    let known: Vec<f64> = steps.iter().filter_map(|&step| figure(step)).collect();
    let total = spell(Some(known.iter().fold(0.0, |sum, figure| sum + figure)));
    match known.len() {
        count if count == steps.len() => total,
        0 => words::UNKNOWN.into(),
        _ => format!("≥ {total}"),
    }
}

fn many(study: &Study<'_>, cover: &Cover, mut out: Writer) -> Writer {
    let mut steps = launches(study, cover);
    let cost = |step: u32| study.step(step).cost;
    out.heading("In all", Some(Provenance::Modelled));
    out.fact("Instructions", words::number(cover.instructions.len() as u64));
    out.fact("Kernels", words::number(steps.len() as u64));
    out.fact("Predicted time", sum(&steps, &|step| study.predicted(step), &words::seconds));
    let flops = |flops| words::metric(flops, "FLOP");
    out.fact("Arithmetic", sum(&steps, &|step| Some(cost(step).flops? * study.runs(step)), &flops));
    out.fact("Memory traffic", sum(&steps, &|step| Some(cost(step).bytes? * study.runs(step)), &words::traffic));
    let at_peak = study.planned.peak.iter().flat_map(|peak| &peak.buffers);
    let at_peak: Vec<_> = at_peak.filter(|live| cover.buffers.binary_search(&live.buffer.0).is_ok()).collect();
    out.fact("Live at the peak", words::bytes(at_peak.iter().map(|live| live.size).fold(0, u64::saturating_add)));
    if study.measured.is_some() {
        out.heading("In the traced run", Some(Provenance::Measured));
        out.fact("Time", sum(&steps, &|step| study.measured(step).or(Some(0.0)), &words::seconds));
    }
    out.list("Buffers at the peak", at_peak.iter().map(|live| study.buffer_entry(live.buffer)));
    steps.sort_by(|&a, &b| study.predicted(b).unwrap_or(0.0).total_cmp(&study.predicted(a).unwrap_or(0.0)));
    out.list("Kernels, slowest first", steps.iter().map(|&step| study.step_entry(step)));
    out.list("Instructions", cover.instructions.iter().map(|&number| study.instruction_entry(number)));
    out
}

/// A title and a few lines.
pub fn tip(study: &Study<'_>, cover: &Cover) -> Vec<String> {
    let entry = match cover.target {
        Some(Target::Step(step)) => {
            let entry = study.step_entry(step);
            let measured = study.measured(step).map(|seconds| format!("{} measured", words::seconds(Some(seconds))));
            Entry { figure: joined([format!("{} predicted", entry.figure), measured.unwrap_or_default()]), ..entry }
        }
        Some(Target::Instruction(number)) => study.instruction_entry(number),
        Some(Target::Buffer(buffer)) => study.buffer_entry(BufferId(buffer)),
        Some(Target::Group(_)) => Entry {
            title: cover.name.clone(),
            detail: words::count(launches(study, cover).len(), "kernel"),
            figure: "Double-click to open or close".into(),
            target: None,
        },
        _ => match cover.edges.as_slice() {
            &[edge] => edge::entry(study, edge),
            edges => Entry { title: words::count(edges.len(), "edge"), ..Entry::default() },
        },
    };
    [entry.title, entry.detail, entry.figure].into_iter().filter(|line| !line.is_empty()).collect()
}
