//! What the passes save, on programs whose best plans are known.

use gantry_hlo::Alias;

use super::generate::{Builder, First};
use super::{devices, execute, h100, planned, streams};
use crate::check::check;
use crate::pack::Stop;
use crate::program::{Block, Program, Work};
use crate::report::Summary;
use crate::{Device, Options, best};

/// In elements. It is a whole number of alignments on every device.
const UNIT: u64 = 64;
const UNIT_BYTES: u64 = 4 * UNIT;

fn entry(builder: &mut Builder, units: &[u64]) -> Block {
    Block { parameters: units.iter().map(|units| builder.value(units * UNIT)).collect(), ..Block::default() }
}

fn summary(program: Program, device: &Device) -> Summary {
    let expected = execute::program(&program);
    let plan = best::plan(program, device, &streams(1));
    assert_eq!(check(&plan), Ok(()));
    assert_eq!(execute::plan(&plan, 0), Some(expected));
    Summary::of(&plan)
}

#[test]
fn the_branch_that_needs_more_room_runs_first() {
    for (first, second, peak) in [([20, 10], [100, 10], 110), ([100, 10], [20, 30], 110), ([50, 40], [60, 5], 95)] {
        let mut builder = Builder::default();
        let mut block = entry(&mut builder, &[1]);
        let ends = [first, second].map(|sizes: [u64; 2]| {
            let input = block.parameters[0];
            sizes.iter().fold(input, |x, units| builder.kernel(&mut block, First::Keeps, &[x], units * UNIT))
        });
        block.results = vec![builder.kernel(&mut block, First::Keeps, &ends, 1)];
        let summary = summary(builder.finish(block, vec![]), &h100());
        assert_eq!((summary.temp_bytes, summary.lower_bound_bytes), (peak * UNIT_BYTES, peak * UNIT_BYTES));
        assert_eq!(summary.packing_stop, Some(Stop::Optimal));
    }
}

#[test]
fn a_chain_in_place_needs_only_its_output() {
    let mut builder = Builder::default();
    let mut block = entry(&mut builder, &[8]);
    let input = block.parameters[0];
    block.results = vec![(0..5).fold(input, |x, _| builder.kernel(&mut block, First::MayOverwrite, &[x], 8 * UNIT))];
    assert_eq!(summary(builder.finish(block, vec![]), &h100()).temp_bytes, 0);
}

#[test]
fn temporaries_wait_in_an_output_that_is_not_written_yet() {
    let mut builder = Builder::default();
    let mut block = entry(&mut builder, &[1]);
    let input = block.parameters[0];
    let last = [30, 50, 40, 1, 100].iter().fold(input, |x, n| builder.kernel(&mut block, First::Keeps, &[x], n * UNIT));
    block.results = vec![last];
    assert_eq!(summary(builder.finish(block, vec![]), &h100()).temp_bytes, UNIT_BYTES);
}

#[test]
fn an_update_follows_the_other_readers_and_copies_only_what_must_survive() {
    for (returns_old, copies) in [(false, 0), (true, 1)] {
        let mut builder = Builder::default();
        let mut block = entry(&mut builder, &[1]);
        let input = block.parameters[0];
        let old = builder.kernel(&mut block, First::Keeps, &[input], 4 * UNIT);
        let new = builder.kernel(&mut block, First::Updates, &[old, input], 4 * UNIT);
        let reader = builder.kernel(&mut block, First::Keeps, &[old], UNIT);
        block.results = if returns_old { vec![new, reader, old] } else { vec![new, reader] };
        assert_eq!(summary(builder.finish(block, vec![]), &h100()).copies, copies);
    }
}

#[test]
fn loop_state_is_copied_only_where_it_changes_places() {
    for (swaps, copies) in [(false, 0), (true, 3)] {
        let mut builder = Builder::default();
        let mut block = entry(&mut builder, &[4, 4]);
        let initial = block.parameters.clone();
        block.results = builder.repeat(&mut block, &initial, |builder, body| {
            let [a, b] = body.parameters[..] else { unreachable!() };
            body.results = vec![b, a];
            if !swaps {
                body.results[0] = builder.kernel(body, First::Updates, &[a], 4 * UNIT);
                body.results[1] = builder.kernel(body, First::MayOverwrite, &[b, a], 4 * UNIT);
            }
        });
        let aliases = (0..2).map(|at| Alias { parameter: at, result: Some(at) }).collect();
        let summary = summary(builder.finish(block, aliases), &h100());
        assert_eq!(summary.copies, copies);
        assert_eq!(summary.temp_bytes == 0, !swaps);
    }
}

#[test]
fn no_arena_is_larger_than_the_largest_value_if_that_passes_a_binding() {
    let narrow = &devices()[3];
    let mut builder = Builder::default();
    let mut block = entry(&mut builder, &[1]);
    let input = block.parameters[0];
    let kept = [6, 6, 6].map(|units| builder.kernel(&mut block, First::Keeps, &[input], units * UNIT));
    let start = builder.kernel(&mut block, First::Keeps, &kept, 1);
    let end =
        [UNIT * 20, 1, UNIT * 19, 1].iter().fold(start, |x, &n| builder.kernel(&mut block, First::Keeps, &[x], n));
    block.results = vec![builder.kernel(&mut block, First::Keeps, &[&kept[..], &[end]].concat(), 1)];
    let summary = summary(builder.finish(block, vec![]), narrow);
    assert!((38 * UNIT_BYTES..=40 * UNIT_BYTES).contains(&summary.temp_bytes), "{}", summary.temp_bytes);
}

#[test]
fn a_product_that_reads_its_whole_state_alternates_between_two_places() {
    for (trips, kernels) in [(6, 2), (7, 3)] {
        let mut builder = Builder::default();
        let mut block = entry(&mut builder, &[1]);
        let input = block.parameters[0];
        let start = builder.kernel(&mut block, First::Keeps, &[input], 4 * UNIT);
        block.results = builder.repeat(&mut block, &[start], |builder, body| {
            let state = body.parameters[0];
            body.results = vec![builder.kernel(body, First::Keeps, &[state, input], 4 * UNIT)];
            body.tasks[0].cost.seconds = Some(h100().rates.launch_seconds);
        });
        let Work::Loop { trip_count, .. } = &mut block.tasks[1].work else { unreachable!() };
        *trip_count = Some(trips);
        let summary = summary(builder.finish(block, vec![]), &h100());
        assert_eq!((summary.kernels, summary.copies, summary.temp_bytes), (1 + kernels, 0, 4 * UNIT_BYTES));
    }
}

#[test]
fn under_a_budget_activations_are_computed_again_on_the_way_back() {
    let mut builder = Builder::default();
    let mut block = entry(&mut builder, &[1]);
    let mut activations = block.parameters.clone();
    for layer in 0..32 {
        activations.push(builder.kernel(&mut block, First::Keeps, &[activations[layer]], 10 * UNIT));
    }
    let backward = |error, activation| builder.kernel(&mut block, First::Keeps, &[error, activation], UNIT);
    let gradient = activations.into_iter().rev().reduce(backward);
    block.results.extend(gradient);
    let program = builder.finish(block, vec![]);
    let within = |units: u64| {
        let options = Options { memory_budget: Some(units * UNIT_BYTES), ..Options::default() };
        let plan = best::plan(program.clone(), &h100(), &options);
        assert_eq!((check(&plan), execute::plan(&plan, 0)), (Ok(()), Some(execute::program(&program))));
        assert!(plan.total_bytes() <= units * UNIT_BYTES, "{} units", plan.total_bytes() / UNIT_BYTES);
        plan.steps.len()
    };
    let [ample, half, third] = [330, 180, 125].map(within);
    assert!(ample == 64 && half < 64 + 32 && half < third, "{ample}, {half} and {third} steps");
}

#[test]
fn a_training_step_updates_donated_parameters_in_place() {
    let step = "ENTRY main {
      w1 = f32[512,512] parameter(0)
      w2 = f32[512,512] parameter(1)
      x = f32[16,512] parameter(2)
      h = f32[16,512] dot(x, w1), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      y = f32[16,512] dot(h, w2), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      g2 = f32[512,512] dot(h, y), lhs_contracting_dims={0}, rhs_contracting_dims={0}
      new2 = f32[512,512] subtract(w2, g2)
      back = f32[16,512] dot(y, w2), lhs_contracting_dims={1}, rhs_contracting_dims={1}
      g1 = f32[512,512] dot(x, back), lhs_contracting_dims={0}, rhs_contracting_dims={0}
      new1 = f32[512,512] subtract(w1, g1)
      ROOT new = (f32[512,512], f32[512,512]) tuple(new1, new2)
    }";
    let donations = "input_output_alias={ {0}: (0, {}, may-alias), {1}: (1, {}, may-alias) }";
    for device in [h100(), Device::webgpu(), Device::cpu(4)] {
        let of = |text: &str| Summary::of(&planned(text, &device, &Options::default()));
        let (kept, donated) = (of(step), of(&format!("HloModule step, {donations}\n{step}")));
        assert!(kept.total_bytes >= 4 << 20);
        assert!(donated.total_bytes < (2 << 20) + (1 << 19), "{}: {}", device.name, donated.total_bytes);
        assert_eq!((donated.copies, donated.output_bytes), (0, 2 << 20));
    }
}
