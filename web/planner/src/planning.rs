//! From a job to a plan.

use gantry_hlo::Module;
use gantry_plan::as_written::Dump;
use gantry_plan::classic::{LaunchRule, TaskModel};
use gantry_plan::explain::Bytes;
use gantry_plan::trace::Trace;
use gantry_plan::{Device, Fusion, Options, Plan, Policy};
use gantry_web_protocol::channel::{Blob, reply};
use gantry_web_protocol::{Format, Job, OWN_DEVICE, Problem, Program, Reply, Settings};

use crate::study::Planned;
use crate::words;

/// A program with more parameters than this is not meant for a browser's GPU.
const MOST_BROWSER_BYTES: u64 = 1 << 30;

/// A program that has been read, kept so that a change of settings need not read it again.
pub struct Read {
    revision: u32,
    module: Module,
    dump: Dump,
    saved: Option<Plan>,
}

fn progress(stage: String) {
    reply(&Reply::Progress(stage));
}

pub fn plan(job: &Job, cache: &mut Option<Read>) -> Result<Planned, Problem> {
    let read = match cache.take().filter(|read| read.revision == job.program.revision && !job.wants_text) {
        Some(read) => cache.insert(read),
        None => cache.insert(read(&job.program, job.wants_text)?),
    };
    let count = read.module.instruction_count();
    if let Some(saved) = read.saved.as_ref().filter(|_| job.settings == Settings::default()) {
        let mut planned = Planned::new(job.number, saved.clone(), count);
        planned.lines = printed_lines(&planned, &read.module);
        return Ok(planned);
    }
    let device = device(job, read)?;
    let mut options = options(job)?;
    if read.dump != Dump::default() {
        options.dump = read.dump.clone();
    }
    progress(format!("Planning {} for {}", words::count(count, "instruction"), device.name));
    let plan = gantry_plan::plan(&read.module, &device, &options).map_err(|error| {
        let text = error.to_string();
        let (message, help) = text.split_once('\n').unwrap_or((&text, ""));
        Problem { help: help.into(), ..Problem::new(message) }
    })?;
    progress("Laying out".into());
    Ok(Planned::new(job.number, plan, count))
}

fn read(program: &Program, wants_text: bool) -> Result<Read, Problem> {
    progress(format!("Reading {}", program.file.name));
    let unreadable = |error: gantry_hlo::Error| Problem {
        message: error.message,
        help: error.help.unwrap_or_default(),
        line: error.span.line,
        column: error.span.column,
        remedy: None,
    };
    let bytes = program.file.blob.bytes()?;
    let (saved, printed);
    let text = if program.format != Format::Text {
        let json = String::from_utf8_lossy(&bytes);
        let traced = if program.format == Format::Trace { Trace::plan_in_json(&json) } else { Ok(None) };
        let plan = traced.and_then(|traced| traced.map_or_else(|| Plan::from_json(&json), Ok));
        let plan = plan.map_err(|error| Problem::new(format!("{}: {error}", program.file.name)))?;
        (printed, saved) = (plan.module.to_string(), Some(plan));
        &printed
    } else {
        saved = None;
        gantry_hlo::decode(&bytes).map_err(unreadable)?
    };
    if wants_text {
        reply(&Reply::Text(program.revision, text.into()));
    }
    let dump = Dump {
        buffer_assignment: program.buffer_assignment.as_ref().map(Blob::text).transpose()?,
        thunks: program.thunks.as_ref().map(Blob::text).transpose()?,
    };
    Ok(Read { revision: program.revision, module: gantry_hlo::read(text).map_err(unreadable)?, dump, saved })
}

/// A saved plan's spans point into a text that is gone, so its lines are those of its module as printed.
fn printed_lines(planned: &Planned, printed: &Module) -> Vec<u32> {
    let line = |at: &gantry_hlo::InstructionRef| {
        let instruction = printed.computations.get(at.computation.index())?.instructions.get(at.instruction.index())?;
        (instruction.op.opcode() == planned.plan.module[*at].op.opcode()).then_some(instruction.origin.span.line)
    };
    planned.instructions.iter().map(|at| line(at).unwrap_or(0)).collect()
}

fn device(job: &Job, read: &Read) -> Result<Device, Problem> {
    let name = match (job.settings.device.as_str(), &job.own_device, &read.saved) {
        (OWN_DEVICE, Some(json), _) => {
            return serde_json::from_str(json).map_err(|error| Problem::new(format!("the device's profile: {error}")));
        }
        ("", _, Some(saved)) => return Ok(saved.device.clone()),
        ("", ..) => {
            let entry = read.module.entry();
            let bytes = entry.parameters.iter().map(|&id| entry[id].shape.bytes()).fold(0, u64::saturating_add);
            if read.module.is_scheduled || bytes > MOST_BROWSER_BYTES { "h100" } else { "webgpu" }
        }
        (name, ..) => name,
    };
    Device::built_in(name).ok_or_else(|| Problem::new(format!("there is no device called `{name}`")))
}

fn options(job: &Job) -> Result<Options, Problem> {
    fn choose<T>(text: &str, what: &str, parse: fn(&str) -> Option<T>) -> Result<Option<T>, Problem> {
        let invalid = || Problem::new(format!("`{text}` is not {what}"));
        if text.trim().is_empty() { Ok(None) } else { parse(text.trim()).map(Some).ok_or_else(invalid) }
    }
    let settings = &job.settings;
    let base = job.base_options.as_deref().and_then(|json| serde_json::from_str(json).ok());
    let mut options = Options {
        policy: choose(&settings.policy, "a policy", Policy::from_name)?,
        fusion: choose(&settings.fusion, "a fusion setting", Fusion::from_name)?,
        streams: choose(&settings.streams, "a number of streams", |text| text.parse().ok())?,
        memory_budget: choose(&settings.budget, "a size, such as 512 MiB or 16 GB", |text| {
            text.parse().ok().map(|Bytes(bytes)| bytes)
        })?,
        ..base.unwrap_or_default()
    };
    match TaskModel::from_name(&settings.launch) {
        Some(tasks) => options.classic.tasks = tasks,
        None => {
            let rule = choose(&settings.launch, "a launch rule", LaunchRule::from_name)?;
            options.classic.launch = rule.unwrap_or(options.classic.launch);
        }
    }
    Ok(options)
}
