//! `gantry plan`

use std::path::PathBuf;

use gantry_plan::classic::{CpuPreparation, Machine, Variants};

use super::flags::{Planning, Target};
use super::output;
use super::source::Source;
use crate::files::atomic;
use crate::{ErrorKind, Plan, Policy, Result, summary};

#[derive(clap::Args)]
pub struct Args {
    /// HLO or StableHLO text, a saved plan, - for standard input, or an --xla_dump_to folder
    file: PathBuf,
    /// Which module of a dump folder
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Write the plan, for `run --plan` and the viewer
    #[arg(long, value_name = "F.json")]
    save: Option<PathBuf>,
    /// How many of the peak's buffers and of the slowest kernels to list
    #[arg(long, value_name = "N", default_value_t = summary::LISTED)]
    top: usize,
    /// List every step too, in launch order
    #[arg(long, conflicts_with = "json")]
    steps: bool,
    /// Print this in place of the summary
    #[arg(long, value_enum, value_name = "WHAT", conflicts_with_all = ["json", "steps"])]
    emit: Option<Emit>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    planning: Planning,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// The module as it was planned
    Hlo,
    /// Each distinct GPU kernel's shader
    Wgsl,
    /// The module as XLA's original CPU pass partitions it and outlines it into calls
    Outlined,
}

pub fn run(args: &Args) -> Result<()> {
    atomic::check_writable(&[&args.save], Some(&args.file))?;
    let policy = args.planning.policy().unwrap_or(Policy::AsWritten);
    let plan = Source::open(&args.file, args.module.as_deref(), policy)?.into_plan(&args.target, &args.planning)?;
    if let Some(path) = &args.save {
        plan.save(path)?;
    }
    match args.emit {
        Some(Emit::Hlo) => output::raw(plan.0.module.to_string().trim_end()),
        Some(Emit::Wgsl) => shaders(&plan),
        Some(Emit::Outlined) => outlined(&plan, args.planning.variants()),
        None if args.json => output::raw(&plan.report()),
        None if args.steps => {
            output::text(format!("{}\n\n{}", summary::summary(&plan.0, args.top), summary::steps(&plan.0)))
        }
        None => output::text(summary::summary(&plan.0, args.top)),
    }
}

fn outlined(plan: &Plan, variants: Variants) -> Result<()> {
    if !plan.device().is_cpu() {
        return Err(ErrorKind::Input.error("only a CPU's plan is outlined\nhelp: choose one, as in --threads 8"));
    }
    let machine = Machine { cpus: plan.0.device.cores, max_parallelism: None };
    let mut module = plan.0.module.clone();
    CpuPreparation { model: variants.tasks, rule: variants.partition, ..CpuPreparation::new(machine) }.run(&mut module);
    output::raw(module.to_string().trim_end())
}

fn shaders(plan: &Plan) -> Result<()> {
    if plan.device().is_cpu() {
        return Err(
            ErrorKind::Input.error("a plan for a CPU has no shaders\nhelp: choose a GPU, as in --device webgpu")
        );
    }
    let mut shown = std::collections::HashSet::new();
    for (position, at) in plan.0.flat_steps().iter().enumerate() {
        if let gantry_plan::plan::Action::Kernel { kernel, arguments } = &at.step.action
            && shown.insert(*kernel)
        {
            let shader = gantry_gpu::wgsl::shader(&plan.0, *kernel, arguments)
                .map_err(|error| ErrorKind::Unsupported.error(error))?;
            output::text(format!("// Step {position}: {}\n{}", at.step.name.escape_debug(), shader.source))?;
        }
    }
    Ok(())
}
