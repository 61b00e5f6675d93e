//! How planning time and memory grow with the size of a program.
//!
//! `cargo bench -p gantry-plan` plans each generated program at several sizes for the `h100` profile, and fails if one
//! misses a target. `cargo bench -p gantry-plan -- CASE…` measures only the given files, or cases such as `chain:1000000`.

mod programs;

use std::error::Error;
use std::process::{Command, ExitCode};
use std::time::Instant;

use gantry_plan::fuse::fuse;
use gantry_plan::simplify::simplify;
use gantry_plan::{Device, Fusion, Options, best, check};

const SIZES: [usize; 3] = [10_000, 30_000, 100_000];
const MOST_SECONDS: f64 = 2.5;
const MOST_MEGABYTES: f64 = 1000.0;
/// How much more an instruction of the largest program may cost than one of the smallest.
const MOST_GROWTH: f64 = 2.0;

const COLUMNS: [&str; 9] = ["instructions", "steps", "read", "simplify", "fuse", "best", "check", "seconds", "peak MB"];

type Figures = [f64; COLUMNS.len()];

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, case] = arguments.as_slice()
        && flag == "--measure"
    {
        println!("{}", serde_json::to_string(&measure(case)?)?);
        return Ok(ExitCode::SUCCESS);
    }
    println!("{:20}{}", "", COLUMNS.map(|name| format!("{name:>13}")).concat());
    if !arguments.is_empty() {
        arguments.iter().try_for_each(|case| row(case).map(drop))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut outcome = ExitCode::SUCCESS;
    for (name, _) in programs::ALL {
        let rows = SIZES.iter().map(|size| row(&format!("{name}:{size}"))).collect::<Result<Vec<_>, _>>()?;
        let ([few, .., quick, _], [many, .., seconds, megabytes]) = (rows[0], rows[rows.len() - 1]);
        let growth = (seconds / many) / (quick / few);
        if seconds > MOST_SECONDS || megabytes > MOST_MEGABYTES || growth > MOST_GROWTH {
            println!("{name} misses a target: {seconds:.2} s, {megabytes:.0} MB, {growth:.1} times the cost for each");
            outcome = ExitCode::FAILURE;
        }
    }
    Ok(outcome)
}

/// Prints the quickest of three runs.
fn row(case: &str) -> Result<Figures, Box<dyn Error>> {
    let seconds = |&[.., seconds, _]: &Figures| seconds;
    let runs = [alone(case)?, alone(case)?, alone(case)?];
    let figures = runs.into_iter().min_by(|a, b| seconds(a).total_cmp(&seconds(b))).expect("there are runs");
    let cells = figures.iter().map(|&it| if it.fract() == 0.0 { format!("{it:13}") } else { format!("{it:13.3}") });
    println!("{:20.20}{}", case.rsplit('/').next().unwrap_or(case), cells.collect::<String>());
    Ok(figures)
}

/// Measures a case in a process of its own, so that the peak memory is that case's.
fn alone(case: &str) -> Result<Figures, Box<dyn Error>> {
    let output = Command::new(std::env::current_exe()?).args(["--measure", case]).output()?;
    if !output.status.success() {
        return Err(format!("{case}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn measure(case: &str) -> Result<Figures, Box<dyn Error>> {
    let generated = |(name, size)| Some((programs::ALL.iter().find(|(known, _)| *known == name)?.1, size));
    let text = match case.split_once(':').and_then(generated) {
        Some((generate, size)) => generate(size.parse()?),
        None => std::fs::read_to_string(case)?,
    };
    let device = Device::built_in("h100").ok_or("there is no h100 profile")?;
    let (module, reading) = timed(|| gantry_hlo::read(&text));
    let module = module?;
    let (simplified, simplifying) = timed(|| simplify(&module));
    let (program, fusing) = timed(|| fuse(&simplified, &device, Fusion::Full));
    let (plan, planning) = timed(|| best::plan(program, &device, &Options::default()));
    let (checked, checking) = timed(|| check::check(&plan));
    checked?;
    let instructions: usize = module.computations.iter().map(|computation| computation.instructions.len()).sum();
    let (instructions, steps) = (instructions as f64, plan.flat_steps().len() as f64);
    let seconds = reading + simplifying + fusing + planning + checking;
    Ok([instructions, steps, reading, simplifying, fusing, planning, checking, seconds, peak_megabytes()?])
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn peak_megabytes() -> Result<f64, Box<dyn Error>> {
    let status = std::fs::read_to_string("/proc/self/status").map_err(|_| "peak memory is measured only on Linux")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("the kernel reports no peak")?;
    Ok((peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6).round())
}
