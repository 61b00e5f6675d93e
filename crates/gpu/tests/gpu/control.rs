//! Loops and branches.

use std::ops::ControlFlow;

use gantry_gpu::{Progress, Watch, block_on};
use gantry_hlo::{ElementType, Literal};

use crate::support::*;

/// A loop over a counter and an array. `LIMIT` gives `limit`, and `STEP` gives `next` from `i` and `x`.
const LOOP: &str = "
condition {
  state = (s32[], s32[], f32[5]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  limit = s32[] LIMIT
  ROOT more = pred[] compare(i, limit), direction=LT
}
body {
  state = (s32[], s32[], f32[5]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  n = s32[] get-tuple-element(state), index=1
  x = f32[5] get-tuple-element(state), index=2
  one = s32[] constant(1)
  j = s32[] add(i, one)
  STEP
  ROOT result = (s32[], s32[], f32[5]) tuple(j, n, next)
}
ENTRY main {
  n = s32[] parameter(0)
  x = f32[5] parameter(1)
  zero = s32[] constant(0)
  start = (s32[], s32[], f32[5]) tuple(zero, n, x)
  ROOT end = (s32[], s32[], f32[5]) while(start), condition=condition, body=body
}";

const UNCOUNTED: &str = "get-tuple-element(state), index=1";
const ROTATE: &str = "back = f32[5] reverse(x), dimensions={0}
  places = f32[5] iota(), iota_dimension=0
  next = f32[5] add(back, places)";

/// Branches that negate, keep and shift an array.
const BRANCHES: &str = "
negated {
  x = f32[5] parameter(0)
  ROOT y = f32[5] negate(x)
}
kept {
  ROOT x = f32[5] parameter(0)
}
shifted {
  x = f32[5] parameter(0)
  places = f32[5] iota(), iota_dimension=0
  ROOT y = f32[5] add(x, places)
}";

fn looped(limit: &str, step: &str) -> String {
    LOOP.replace("LIMIT", limit).replace("STEP", step)
}

fn inputs(n: i32) -> [Literal; 2] {
    let x = Literal::from_values(ElementType::F32, [5], &[1_f32, 2.0, 4.0, 8.0, 16.0]);
    [Literal::from_values(ElementType::S32, [], &[n]).unwrap(), x.unwrap()]
}

#[test]
fn a_counted_loop_never_reads_back_and_is_cut_into_submissions() {
    let text = looped("constant(1500)", ROTATE);
    let mut reports = Vec::new();
    let mut progress = |progress: Progress| {
        reports.push(progress);
        ControlFlow::Continue(())
    };
    let watch = Watch { progress: Some(&mut progress), ..Watch::default() };
    let run = block_on(compile(&plan(&text, GPU.device())).run_with(upload(&inputs(0)), watch)).unwrap();
    assert_outputs(&text, &inputs(0), &run, "the adapter");
    assert!(run.read_backs == 0 && run.submissions > 1, "{run:?}");
    assert!(reports.is_sorted_by_key(|report| report.done) && reports[0].done < reports[0].total);
    assert_eq!(reports.last(), Some(&Progress { done: run.dispatches, total: run.dispatches }));
}

#[test]
fn other_loops_read_back_rarely_and_run_no_trip_too_many() {
    let text = looped(UNCOUNTED, ROTATE);
    for device in families() {
        let mut executable = compile(&plan(&text, &device));
        for trips in [200, 0, 1, 3, 4, 5] {
            let run = block_on(executable.run(upload(&inputs(trips)))).unwrap();
            assert_outputs(&text, &inputs(trips), &run, &device.name);
            assert!(run.read_backs <= 1 + trips as u64 / 4 && run.read_backs < 12, "{}", run.read_backs);

            // Watched, it encodes only what runs.
            let mut encoded = Vec::new();
            let watch = Watch { encoded: Some(&mut encoded), ..Watch::default() };
            block_on(executable.run_with(upload(&inputs(trips)), watch)).unwrap();
            assert_eq!(run.dispatches, encoded.len() as u64);
        }
    }
}

#[test]
fn the_device_picks_branches_inside_loops() {
    // The index runs from -1 to 3, and so is out of range at both ends.
    let by_index = "five = s32[] constant(5)
      turn = s32[] remainder(i, five)
      index = s32[] subtract(turn, one)
      next = f32[5] conditional(index, x, x, x), branch_computations={negated, kept, shifted}";
    let by_pred = "odd = s32[] and(i, one)
      is_odd = pred[] compare(odd, one), direction=EQ
      next = f32[5] conditional(is_odd, x, x), true_computation=negated, false_computation=shifted";
    for step in [by_index, by_pred] {
        let (_, counted) = agrees(&(BRANCHES.to_owned() + &looped("constant(13)", step)), GPU.device(), &inputs(0));
        assert_eq!(counted.read_backs, 0);
        agrees(&(BRANCHES.to_owned() + &looped(UNCOUNTED, step)), GPU.device(), &inputs(13));
    }
}

#[test]
fn loops_nest_in_loops_and_branches() {
    let inner = looped(UNCOUNTED, ROTATE).replace("condition {", "inner_condition {").replace("body {", "inner_body {");
    let inner = inner.split("ENTRY").next().unwrap().to_owned()
        + "inner {
          x = f32[5] parameter(0)
          zero = s32[] constant(0)
          first = f32[1] slice(x), slice={[0:1]}
          scalar = f32[] reshape(first)
          whole = s32[] convert(scalar)
          seven = s32[] constant(7)
          n = s32[] and(whole, seven)
          start = (s32[], s32[], f32[5]) tuple(zero, n, x)
          end = (s32[], s32[], f32[5]) while(start), condition=inner_condition, body=inner_body
          ROOT y = f32[5] get-tuple-element(end), index=2
        }";
    let in_branch = "odd = s32[] and(i, one)
      next = f32[5] conditional(odd, x, x), branch_computations={inner, shifted}";
    for step in ["next = f32[5] call(x), to_apply=inner", in_branch] {
        agrees(&format!("{BRANCHES}{inner}{}", looped(UNCOUNTED, step)), GPU.device(), &inputs(6));
    }
}
