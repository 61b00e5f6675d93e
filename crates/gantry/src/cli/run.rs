//! `gantry run`

use std::path::PathBuf;
use std::time::Instant;

use clap::value_parser;

use super::flags::{Planning, Target};
use super::run_report::Report;
use super::source::{self, Source};
use super::{devices, output, progress};
use crate::files::{self, Conversion, atomic};
use crate::runtime::{Finished, Watch};
use crate::verify::{self, Verdict};
use crate::{
    Array, Backend, DeviceArray, ErrorKind, Executable, Parameter, Plan, Policy, Program, Result, Runtime, text,
};

#[derive(clap::Args)]
pub struct Args {
    /// HLO or StableHLO text, - for standard input, or an --xla_dump_to folder
    #[arg(required_unless_present_any = ["plan", "inputs"])]
    file: Option<PathBuf>,
    /// Which module of a dump folder
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Check and execute a saved plan
    #[arg(long, value_name = "F.json", conflicts_with_all = ["file", "module", "device", "threads", "Planning"])]
    plan: Option<PathBuf>,
    /// Write the plan, for `run --plan` and the viewer
    #[arg(long, value_name = "F.json")]
    save: Option<PathBuf>,
    /// How many times to run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    repeat: u32,
    /// Time every kernel in one more run, and write the times for Perfetto and the viewer
    #[arg(long, value_name = "F.json")]
    trace: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    arrays: Arrays,
    #[command(flatten)]
    verifying: Verifying,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    planning: Planning,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Arrays")]
struct Arrays {
    /// An .npz, .npy or safetensors file. Repeat the flag, or list several .npy files after it [default: random values]
    #[arg(long, value_name = "F", num_args = 1..)]
    inputs: Vec<PathBuf>,
    /// Convert inputs of another element type, such as NumPy's float64
    #[arg(long, requires = "inputs")]
    convert: bool,
    /// The seed of the random inputs
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "inputs")]
    seed: u64,
    /// Write the results as arr_0, arr_1 and so on
    #[arg(long, value_name = "F.npz")]
    outputs: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Verifying")]
struct Verifying {
    /// Compare with the reference interpreter, and name the first kernel that diverges
    #[arg(long)]
    verify: bool,
    /// The relative error to allow in each float output [default: by the program's narrowest float, 1e-4 for f32]
    #[arg(long, value_name = "X", requires = "verify", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// Write the kernel that diverges as a module of its own, and its inputs beside it as F.hlo.npz
    #[arg(long, value_name = "F.hlo", requires = "verify")]
    extract: Option<PathBuf>,
}

fn tolerance(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("it must be a number, at least 0")
}

impl Args {
    /// Finds what clap cannot. `--inputs` takes several files, and so takes `FILE` too if that comes right after it.
    pub fn settle(&mut self) -> Option<&'static str> {
        if self.file.is_none() && self.plan.is_none() {
            self.file = self.arrays.inputs.pop();
            if self.arrays.inputs.is_empty() {
                return Some("there is no program to run: give FILE, or --plan F.json");
            }
        }
        let needs_plan = self.trace.is_some() || self.save.is_some() || self.verifying.verify;
        (needs_plan && self.target.backend == Backend::Reference)
            .then_some("the reference interpreter follows no plan, so it cannot take --trace, --save or --verify")
    }
}

/// A program that is ready to run.
pub struct Compiled {
    pub name: String,
    pub runtime: Runtime,
    /// `None` for the interpreter.
    pub plan: Option<Plan>,
    pub executable: Executable,
    pub seconds: f64,
}

pub fn run(args: &Args) -> Result<()> {
    let written = [&args.save, &args.trace, &args.arrays.outputs, &args.verifying.extract];
    atomic::check_writable(&written, args.file.as_deref().or(args.plan.as_deref()))?;

    let started = Instant::now();
    let source = match (&args.file, &args.plan) {
        (Some(path), _) => Source::open(path, args.module.as_deref(), args.planning.policy().unwrap_or(Policy::Best))?,
        (None, path) => Source::Saved(Plan::open(path.clone().unwrap_or_default())?),
    };
    let read_seconds = started.elapsed().as_secs_f64();
    let parameters = match &source {
        Source::Program(program) => program.parameters(),
        Source::Saved(plan) => crate::signature::parameters_of_plan(&plan.0),
    };
    let arrays = args.arrays.open(&parameters)?;
    let mut compiled = compile(args, &source)?;
    compiled.seconds += read_seconds;
    if let (Some(path), Some(plan)) = (&args.save, &compiled.plan) {
        plan.save(path)?;
    }

    let upload = |array: Result<Array>| compiled.runtime.upload(&array?);
    let mut inputs: Vec<DeviceArray> =
        progress::during("loading inputs", || arrays().map(upload).collect::<Result<_>>())?;
    let (run_seconds, last) = repeat(args, &mut compiled.executable, &mut inputs)?;
    let outputs = last.outputs.into_iter().map(|output| output.download()).collect::<Result<Vec<_>>>()?;
    if let Some(path) = &args.arrays.outputs {
        files::write_arrays(path, &outputs)?;
    }

    let mut trace = None;
    if let (Some(path), Some(plan)) = (&args.trace, &compiled.plan) {
        trace = progress::during("tracing", || compiled.executable.run_watched(inputs.clone(), Watch::Trace))?.trace;
        trace.as_ref().map(|trace| atomic::write(path, &trace.to_json_with(&plan.0))).transpose()?;
    }
    let verdict = args.verifying.run(&source, &mut compiled, &inputs, &outputs)?;

    let seed = args.arrays.inputs.is_empty().then_some(args.arrays.seed);
    let (dispatches, verdict) = (last.dispatches, verdict.as_ref());
    let report = Report { compiled: &compiled, seed, run_seconds, dispatches, outputs, trace, verdict };
    if args.json { output::json(&report.json()) } else { output::text(report.text()) }?;
    verdict.map_or(Ok(()), |verdict| args.verifying.conclude(verdict))
}

fn compile(args: &Args, source: &Source) -> Result<Compiled> {
    let program = match source {
        Source::Program(program) => program,
        Source::Saved(plan) => {
            source::refuse_replanning(&args.target, &args.planning)?;
            return load(args.target.runtime(Some(&plan.device()))?, || Ok(plan.clone()));
        }
    };
    let named = args.target.named_device()?;
    let runtime = args.target.runtime(named.as_ref())?;
    if runtime.backend() == Backend::Reference {
        let executable = runtime.compile(program)?;
        return Ok(Compiled { name: program.name().into(), runtime, plan: None, executable, seconds: 0.0 });
    }
    let options = args.planning.options().policy(policy(args, program));
    let plan_and_load = |runtime: Runtime| {
        let device = named.as_ref().unwrap_or(runtime.device()).clone();
        load(runtime, || progress::during("planning", || program.plan(&device, &options)))
    };
    let may_change = args.target.is_left_to_choose() && runtime.backend() == Backend::Gpu;
    let first_choice = devices::describe(&runtime, runtime.device());
    match plan_and_load(runtime) {
        Err(error) if may_change && error.kind() == ErrorKind::Unsupported => {
            let on_cpu = plan_and_load(Runtime::new(Backend::Cpu)?)?;
            text::note(format!("the CPU runs this program, because {first_choice} cannot: {error}"));
            Ok(on_cpu)
        }
        compiled => compiled,
    }
}

fn policy(args: &Args, program: &Program) -> Policy {
    let policy = args.planning.policy().unwrap_or(Policy::Best);
    if program.module.is_scheduled && policy != Policy::AsWritten {
        text::note(format!("XLA had scheduled this module; it is replanned with the policy {policy}"));
    }
    policy
}

fn load(runtime: Runtime, plan: impl FnOnce() -> Result<Plan>) -> Result<Compiled> {
    let started = Instant::now();
    let plan = plan()?;
    runtime.admit(&plan)?;
    let executable =
        progress::counting("compiling kernels", |progress| Executable::compiled(&runtime, &plan, progress))?;
    let (name, seconds) = (plan.0.module.name.clone(), started.elapsed().as_secs_f64());
    Ok(Compiled { name, plan: (runtime.backend() != Backend::Reference).then_some(plan), runtime, executable, seconds })
}

/// The last run takes the inputs if nothing else needs them, so that donated ones are not copied.
fn repeat(args: &Args, executable: &mut Executable, inputs: &mut Vec<DeviceArray>) -> Result<(Vec<f64>, Finished)> {
    progress::counting("running", |progress| {
        let mut seconds = Vec::new();
        for done in 1..args.repeat {
            seconds.push(executable.run_watched(inputs.clone(), Watch::Nothing)?.seconds);
            progress(done.into(), args.repeat.into());
        }
        let inputs =
            if args.trace.is_some() || args.verifying.verify { inputs.clone() } else { std::mem::take(inputs) };
        let last = executable.run_watched(inputs, Watch::Nothing)?;
        seconds.push(last.seconds);
        Ok((seconds, last))
    })
}

type ArrayStream<'a> = Box<dyn Iterator<Item = Result<Array>> + 'a>;

impl Arrays {
    /// Judges the files now. No array takes memory until the result is called.
    fn open<'a>(&'a self, parameters: &'a [Parameter]) -> Result<impl FnOnce() -> ArrayStream<'a>> {
        let conversion = if self.convert { Conversion::Allow } else { Conversion::Refuse };
        let paths: Vec<_> = self.inputs.iter().map(PathBuf::as_path).collect();
        let mut spare = Vec::new();
        let open =
            |paths| files::open_inputs(paths, parameters, conversion, &mut |name| spare.push(format!("`{name}`")));
        let opened = Some(paths).filter(|paths| !paths.is_empty()).map(open).transpose()?;
        if !spare.is_empty() {
            text::note(format!("the program does not take {}", text::some_of(spare.into_iter())));
        }
        Ok(move || -> ArrayStream<'a> {
            match opened {
                Some(arrays) => Box::new(arrays),
                None => Box::new(files::random_inputs(parameters, self.seed).into_iter().map(Ok)),
            }
        })
    }
}

impl Verifying {
    fn run(
        &self,
        source: &Source,
        compiled: &mut Compiled,
        inputs: &[DeviceArray],
        outputs: &[Array],
    ) -> Result<Option<Verdict>> {
        let Some(plan) = compiled.plan.as_ref().filter(|_| self.verify) else { return Ok(None) };
        let module = match source {
            Source::Program(program) => &*program.module,
            Source::Saved(plan) => &plan.0.module,
        };
        let run = verify::Run { module, plan: &plan.0, executable: &mut compiled.executable, inputs, outputs };
        progress::during("verifying with the reference interpreter", || verify::verify(run, self.tolerance)).map(Some)
    }

    fn conclude(&self, verdict: &Verdict) -> Result<()> {
        if verdict.passed() {
            return Ok(());
        }
        let advice = match (&self.extract, verdict.culprit()) {
            (_, None) => String::new(),
            (None, Some(_)) => "\nhelp: --extract F.hlo writes that kernel as a module of its own".into(),
            (Some(path), Some(culprit)) => {
                let inputs = path.with_added_extension("npz");
                files::write_arrays(&inputs, &culprit.inputs)?;
                atomic::write(path, &culprit.module.to_string())?;
                format!(
                    "\nhelp: it runs alone with `gantry run {} --inputs {} --verify`",
                    path.display(),
                    inputs.display()
                )
            }
        };
        Err(ErrorKind::Device.error(format!("{verdict}{advice}")))
    }
}
