//! Runs the differential test on more seeds than the test suite has time for, and shrinks what fails.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use gantry_tests::differential::{Oracle, targets};
use gantry_tests::generate;
use gantry_tests::shrink::{reproducer, shrink};

/// Compares every back end with the reference on generated programs
#[derive(Parser)]
struct Arguments {
    /// The first seed
    seed: u64,
    /// How many seeds to try
    #[arg(default_value_t = 1)]
    count: u64,
    /// Only the targets whose description contains this, such as `cpu`, `software` or `classic`
    #[arg(long, default_value = "")]
    only: String,
    /// Report failures as they are
    #[arg(long)]
    no_shrink: bool,
    /// The folder to write each failing program to, with its inputs
    #[arg(long)]
    save: Option<PathBuf>,
}

fn main() -> std::io::Result<ExitCode> {
    let arguments = Arguments::parse();
    let mut failed = 0;
    for seed in (arguments.seed..).take(arguments.count as usize) {
        let case = generate::case(seed);
        let oracle = Oracle::new(&case).expect("generated programs stay finite");
        let mut chosen = targets(seed).into_iter().filter(|target| target.to_string().contains(&arguments.only));
        let Some((failure, target)) = chosen.find_map(|target| Some((oracle.check(&case, &target).err()?, target)))
        else {
            continue;
        };
        failed += 1;
        let (case, failure) = if arguments.no_shrink { (case, failure) } else { shrink(case, &target, failure) };
        println!("seed {seed} on {target}: {failure}");
        if let Some(folder) = &arguments.save {
            std::fs::write(folder.join(format!("{seed}.hlo")), reproducer(&case))?;
        }
        if !arguments.no_shrink {
            println!("{}", case.module);
        }
    }
    println!("{failed} of {} seeds failed", arguments.count);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
