//! Tests of the passes after fusion, of the checker and of explanations.

mod corrupt;
pub(crate) mod execute;
mod explain;
pub(crate) mod generate;
mod memory;
mod pack;
mod saved;

use crate::check::check;
use crate::schedule::AGAIN;
use crate::{Device, Options, Plan, best};

/// A device of each kind, and one whose bindings are so small that arenas split and some values exceed them.
fn devices() -> Vec<Device> {
    let mut narrow = Device::webgpu();
    narrow.limits.binding_bytes = 2048;
    vec![h100(), Device::webgpu(), Device::cpu(4), narrow]
}

fn h100() -> Device {
    Device::built_in("h100").unwrap()
}

fn planned(text: &str, device: &Device, options: &Options) -> Plan {
    crate::plan(&gantry_hlo::read(text).unwrap(), device, options).unwrap()
}

/// `GANTRY_SEEDS` makes the random tests go further.
fn seeds(default: u64) -> u64 {
    std::env::var("GANTRY_SEEDS").map_or(default, |count| count.parse().unwrap())
}

fn streams(count: u32) -> Options {
    Options { streams: Some(count), ..Options::default() }
}

#[test]
fn plans_of_random_programs_are_valid_and_compute_the_same() {
    let seeds = seeds(150);
    let mut spread = 0;
    for seed in 0..seeds {
        let program = generate::program(seed);
        let expected = execute::program(&program);
        let device = &devices()[seed as usize % 4];
        for count in [1, 3] {
            let plan = best::plan(program.clone(), device, &streams(count));
            assert_eq!(check(&plan), Ok(()), "seed {seed}, {count} streams");
            assert_eq!(execute::plan(&plan, seed).as_ref(), Some(&expected), "seed {seed}, {count} streams");
            spread += u64::from(plan.overlap.is_some());
        }
    }
    assert!(spread > seeds / 3, "only {spread} plans use streams");
}

#[test]
fn plans_that_compute_values_again_are_valid_and_compute_the_same() {
    let mut repeating = 0;
    for seed in 0..seeds(300) {
        let program = generate::program(seed);
        let expected = execute::program(&program);
        let options = Options { memory_budget: Some(1), ..Options::default() };
        let plan = best::plan(program, &devices()[seed as usize % 4], &options);
        assert_eq!(check(&plan), Ok(()), "seed {seed}");
        assert_eq!(execute::plan(&plan, seed), Some(expected), "seed {seed}");
        repeating += u32::from(plan.steps.iter().any(|step| step.name.ends_with(AGAIN)));
    }
    assert!(repeating >= 10, "only {repeating} plans repeat a kernel");
}
