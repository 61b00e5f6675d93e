//! Every file of `tests/files` on every back end, the error of special functions, and the differential test on its first seeds.

use std::fs;
use std::path::Path;

use gantry_hlo::ElementType;
use gantry_tests::accuracy::{FUNCTIONS, Function};
use gantry_tests::file::{self, Test};
use gantry_tests::target::Target;
use gantry_tests::{differential, generate};
use libtest_mimic::{Arguments, FormatSetting, Trial};

const TARGETS: [&str; 5] = ["reference", "expanded", "cpu", "software", "browser"];
const SEEDS: u64 = 24;
/// Seeds that once found a fault.
const HARD_SEEDS: [u64; 4] = [1475, 10053, 10194, 20518];

fn file_trials(path: &Path) -> Vec<Trial> {
    let (name, text) = (path.file_name().unwrap().to_string_lossy(), fs::read_to_string(path).unwrap());
    let mut trials = Vec::new();
    for type_name in file::types(&text) {
        for target in TARGETS {
            let name = [target, &name, type_name].join("::").trim_end_matches(':').to_owned();
            let (text, type_name) = (text.clone(), type_name.to_owned());
            let run = move || Ok(Test::parse(&text, &type_name)?.check(&Target::named(target).unwrap())?);
            trials.push(Trial::test(name, run));
        }
    }
    trials
}

fn accuracy_trial(function: &'static Function, target: &'static str) -> Trial {
    Trial::test(format!("accuracy::{target}::{}", function.opcode), move || {
        let mut worst: f64 = 0.0;
        for element in [ElementType::F32, ElementType::F64] {
            let (error, operand) = function.worst_error(element, &Target::named(target).unwrap())?;
            println!("{} in {element} on {target}: {error:.1} epsilons, at {operand:e}", function.opcode);
            worst = worst.max(error);
        }
        if worst <= function.allowed { Ok(()) } else { Err(format!("an error of {worst:.1} epsilons").into()) }
    })
}

fn differential_trial(seed: u64) -> Trial {
    Trial::test(format!("differential::{seed}"), move || {
        let case = generate::case(seed);
        let oracle = differential::Oracle::new(&case).unwrap();
        for target in differential::targets(seed) {
            oracle.check(&case, &target).map_err(|failure| {
                format!("{target}: {failure}\nShrink it with `cargo run -p gantry-tests -- {seed}`.")
            })?;
        }
        Ok(())
    })
}

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("files");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut trials: Vec<Trial> = paths.iter().flat_map(|path| file_trials(path)).collect();
    trials.extend(FUNCTIONS.iter().flat_map(|function| ["cpu", "software"].map(|on| accuracy_trial(function, on))));
    trials.extend((0..SEEDS).chain(HARD_SEEDS).map(differential_trial));
    let mut arguments = Arguments::from_args();
    arguments.format.get_or_insert(FormatSetting::Terse);
    libtest_mimic::run(&arguments, trials).exit();
}
