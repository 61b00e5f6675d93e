//! What the runner encodes, keeps and refuses.

use std::ops::ControlFlow;

use gantry_gpu::{Error, Gpu, Watch, block_on};
use gantry_hlo::{ElementType, Literal};
use gantry_plan::launch::Launch;
use gantry_plan::plan::{Action, Allocation, BufferKind};
use gantry_plan::trace::Trace;
use gantry_plan::{Device, Fusion, Options, Plan};

use crate::support::*;

/// Two independent chains of products.
const TOWERS: &str = "ENTRY main {
  x = f32[32,32] parameter(0)
  v = f32[32,32] parameter(1)
  w = f32[32,32] parameter(2)
  a1 = f32[32,32] dot(x, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  a2 = f32[32,32] dot(a1, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  a3 = f32[32,32] dot(a2, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  b1 = f32[32,32] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  b2 = f32[32,32] dot(b1, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  b3 = f32[32,32] dot(b2, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT all = (f32[32,32], f32[32,32]) tuple(a3, b3)
}";

const DOUBLE: &str = "ENTRY main {
  x = f32[3] parameter(0)
  ROOT y = f32[3] add(x, x)
}";

fn floats(values: [f32; 3]) -> Literal {
    Literal::from_values(ElementType::F32, [3], &values).unwrap()
}

fn unfused_towers() -> Plan {
    plan_with(TOWERS, &families()[0], &Options { fusion: Some(Fusion::Off), streams: Some(2), ..Options::default() })
}

#[test]
fn what_is_encoded_is_the_plan() {
    let plan = unfused_towers();
    let (inputs, mut encoded) = (random_inputs(&plan), Vec::new());
    let watch = Watch { encoded: Some(&mut encoded), ..Watch::default() };
    let run = block_on(compile(&plan).run_with(upload(&inputs), watch)).unwrap();
    assert_outputs(TOWERS, &inputs, &run, "two streams");
    assert_eq!((encoded.len(), run.dispatches), (plan.steps.len(), plan.steps.len() as u64));
    for (position, (step, encoded)) in plan.steps.iter().zip(&encoded).enumerate() {
        let Action::Kernel { kernel, arguments } = &step.action else { panic!("`{}` is no kernel", step.name) };
        let Launch::Gpu(launch) = &plan.launches[kernel.index()] else { panic!("a CPU launch") };
        assert_eq!((encoded.step, encoded.wave, encoded.workgroups), (position, step.wave, launch.workgroups));
        let planned = arguments.iter().map(|&id| &plan.buffers[id]).map(|at| (at.allocation, at.offset, at.size));
        assert_eq!(encoded.bindings, planned.collect::<Vec<_>>());
    }
    let waves: Vec<_> = encoded.chunk_by(|a, b| a.wave == b.wave).filter(|wave| wave.len() > 1).collect();
    assert!(!waves.is_empty(), "the towers should overlap");
    for wave in waves {
        let first = wave[0].step;
        assert!(
            wave.iter().all(|step| step.pass == wave[0].pass)
                && (first == 0 || encoded[first - 1].pass != wave[0].pass)
        );
    }
}

#[test]
fn equal_kernels_compile_once_and_bind_groups_are_made_once() {
    let plan = unfused_towers();
    let (mut executable, inputs) = (compile(&plan), upload(&random_inputs(&plan)));
    assert!(executable.shaders() < plan.steps.len());
    assert!(block_on(executable.run(inputs.clone())).unwrap().new_bind_groups > 0);
    assert_eq!(block_on(executable.run(inputs)).unwrap().new_bind_groups, 0);
    assert!((plan.total_bytes()..plan.total_bytes() + 1024).contains(&executable.allocated_bytes()));
}

#[test]
fn outputs_outlive_later_runs_and_feed_other_executables() {
    let plan = plan(DOUBLE, GPU.device());
    let mut executables = [compile(&plan), compile(&plan)];
    let mut arrays = upload(&[floats([1.0, 2.0, 3.0])]);
    let mut kept = Vec::new();
    for round in 0..8 {
        arrays = block_on(executables[round / 2 % 2].run(arrays)).unwrap().outputs;
        kept.extend((round % 3 == 0).then(|| arrays[0].clone()));
    }
    assert_eq!(download(&arrays), [floats([256.0, 512.0, 768.0])]);
    assert_eq!(download(&kept), [2.0, 16.0, 128.0].map(|x| floats([x, 2.0 * x, 3.0 * x])));
}

#[test]
fn a_donated_array_is_overwritten_only_when_nobody_else_holds_it() {
    let plan =
        plan(&format!("HloModule m, input_output_alias={{ {{}}: (0, {{}}, may-alias) }}\n{DOUBLE}"), GPU.device());
    assert_eq!(plan.allocations.len(), 1);
    let (mut executable, held) = (compile(&plan), upload(&[floats([1.0, 2.0, 3.0])]));
    let first = block_on(executable.run(held.clone())).unwrap();
    let second = block_on(executable.run(first.outputs)).unwrap();
    assert_eq!(second.new_bind_groups, 0, "it should have run in place");
    assert_eq!(download(&held), [floats([1.0, 2.0, 3.0])]);
    assert_eq!(download(&second.outputs), [floats([4.0, 8.0, 12.0])]);
}

#[test]
fn odd_and_empty_arrays_and_plain_results_come_back() {
    let text = "ENTRY main {
      bytes = s8[7] parameter(0)
      none = f32[0,3] parameter(1)
      fixed = pred[5] constant({true, false, false, true, true})
      nothing = f32[0,3] negate(none)
      ROOT all = (s8[7], f32[0,3], pred[5], s8[7]) tuple(bytes, nothing, fixed, bytes)
    }";
    families().iter().for_each(|device| drop(agrees(text, device, &[])));
}

#[test]
fn a_trace_times_every_step() {
    let plan = unfused_towers();
    let watch = Watch { trace: true, ..Watch::default() };
    let trace = block_on(compile(&plan).run_with(upload(&random_inputs(&plan)), watch)).unwrap().trace.unwrap();
    assert!(trace.fits(&plan) && trace.seconds() > 0.0);
    assert!(trace.events.iter().map(|event| event.step).eq(0..plan.steps.len()));
    assert!(trace.events.is_sorted_by(|a, b| a.start <= b.start));
    assert_eq!(Trace::plan_in_json(&trace.to_json_with(&plan)).unwrap(), Some(plan));
}

#[test]
fn an_observer_sees_what_each_step_wrote_and_may_stop_the_run() {
    let plan = plan(DOUBLE, GPU.device());
    let mut seen = Vec::new();
    let mut observe = |step, buffer, literal| {
        seen.push((step, buffer, literal));
        ControlFlow::Break(())
    };
    let watch = Watch { observe: Some(&mut observe), ..Watch::default() };
    let outcome = block_on(compile(&plan).run_with(upload(&[floats([1.0, 2.0, 3.0])]), watch));
    assert_eq!(outcome.unwrap_err(), Error::Cancelled);
    assert_eq!(seen, [(0, plan.results[0].buffer, floats([2.0, 4.0, 6.0]))]);
}

#[test]
fn wrong_inputs_are_named() {
    let mut executable = compile(&plan(DOUBLE, GPU.device()));
    let mut message = |inputs| block_on(executable.run(inputs)).unwrap_err().to_string();
    assert!(message(Vec::new()).contains("given 0"));
    assert!(message(upload(&[Literal::zeros(ElementType::S32, [3])])).contains("is f32[3], but was given s32[3]"));
    let other = block_on(Gpu::open()).unwrap();
    assert!(message(vec![block_on(other.upload(&floats([0.0; 3]))).unwrap()]).contains("another device"));
}

#[test]
fn a_lost_device_gives_errors_and_no_stale_output() {
    let gpu = block_on(Gpu::open()).unwrap();
    let plan = plan(DOUBLE, gpu.device());
    let (mut executable, input) = (try_compile(&gpu, &plan).unwrap(), block_on(gpu.upload(&floats([1.0; 3]))).unwrap());
    let run = block_on(executable.run(vec![input.clone()])).unwrap();
    gpu.close();
    assert!(matches!(block_on(executable.run(vec![input])), Err(Error::Lost(_))));
    assert!(matches!(block_on(run.outputs[0].download()), Err(Error::Lost(_))));
    assert!(matches!(try_compile(&gpu, &plan), Err(Error::Lost(_))));
}

#[test]
fn another_profiles_plan_runs_or_its_limit_is_named() {
    agrees(DOUBLE, &Device::built_in("h100").unwrap(), &[]);
    let message = |plan: &Plan| try_compile(&GPU, plan).unwrap_err().to_string();
    assert!(message(&plan(DOUBLE, &Device::cpu(2))).contains("is a CPU"));

    let mut wide = plan(DOUBLE, GPU.device());
    let Launch::Gpu(launch) = &mut wide.launches[0] else { panic!("a CPU launch") };
    launch.workgroup_size[0] = 1 << 16;
    assert!(message(&wide).contains("65536 invocations in a workgroup for `y`"), "{}", message(&wide));

    let mut huge = plan(DOUBLE, GPU.device());
    huge.allocations.push(Allocation { kind: BufferKind::Temp, size: 1 << 53 });
    assert!(message(&huge).contains("9007199254740992 bytes"));
}
