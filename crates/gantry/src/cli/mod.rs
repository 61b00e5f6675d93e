//! The `gantry` command. It is in the library so that the Python package can offer it too, and is no part of the API.

mod check;
mod devices;
mod diff;
mod flags;
mod output;
mod pack;
mod plan;
mod progress;
mod run;
mod run_report;
mod source;
mod tune;
mod view;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{Result, text};

const AFTER_HELP: &str = "\
FILE is HLO or StableHLO text, - for standard input, or an --xla_dump_to folder.
In JAX, get the text with jax.jit(f).lower(*args).as_text(debug_info=True).";

/// Plans, explains and runs XLA programs on any GPU or on CPU threads.
#[derive(Parser)]
#[command(name = "gantry", bin_name = "gantry", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Read and verify a program
    Check(check::Args),
    /// Plan a program, and report its kernels, time and memory peak
    Plan(plan::Args),
    /// Plan a program and execute it
    Run(run::Args),
    /// Explore a program's plan in the browser
    View(view::Args),
    /// Compare two programs' plans, or two plans of one program
    Diff(diff::Args),
    /// Find offsets for blocks with known lifetimes
    Pack(pack::Args),
    /// List the built-in device profiles and the adapters found
    Devices(devices::Args),
    /// Measure the GPU, and write a device profile for it
    Tune(tune::Args),
    /// Print a script that completes gantry's commands and flags
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
}

/// Runs the command line, the program's name first, and returns the exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let command = match Arguments::try_parse_from(arguments).and_then(Command::validated) {
        Ok(command) => command,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    match command.run() {
        Ok(()) => 0,
        Err(error) => {
            text::tell("error", error);
            1
        }
    }
}

impl Command {
    /// Refuses the combinations of values that clap's attributes cannot express.
    fn validated(Arguments { mut command }: Arguments) -> std::result::Result<Self, clap::Error> {
        match &mut command {
            Self::Run(args) => args.settle(),
            Self::Diff(args) => args.conflict(),
            _ => None,
        }
        .map_or(Ok(command), |conflict| {
            Err(clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{conflict}\n")))
        })
    }

    fn run(&self) -> Result<()> {
        match self {
            Self::Check(args) => check::run(args),
            Self::Plan(args) => plan::run(args),
            Self::Run(args) => run::run(args),
            Self::View(args) => view::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Pack(args) => pack::run(args),
            Self::Devices(args) => devices::run(args),
            Self::Tune(args) => tune::run(args),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Arguments::command(), "gantry", &mut script);
                output::raw(String::from_utf8_lossy(&script).trim_end())
            }
        }
    }
}
