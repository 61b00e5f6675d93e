//! The checker objects to what is wrong with a plan.

use super::generate::{self, Random};
use super::{devices, execute, planned, seeds, streams};
use crate::check::check;
use crate::kernel::{Access, Index, Node, Stage};
use crate::plan::{Action, BufferKind, Step};
use crate::{Device, Fusion, Options, Plan, best};

/// A list of steps at any depth.
fn some_list<'a>(steps: &'a mut Vec<Step>, random: &mut Random) -> &'a mut Vec<Step> {
    let at = random.below(steps.len().max(1));
    if steps.get(at).is_none_or(|step| step.bodies().is_empty()) {
        return steps;
    }
    match &mut steps[at].action {
        Action::Loop { body, .. } => some_list(body, random),
        Action::Branch { branches, .. } => some_list(&mut branches[0], random),
        _ => unreachable!(),
    }
}

fn some_step<'a>(plan: &'a mut Plan, random: &mut Random) -> Option<&'a mut Step> {
    let steps = some_list(&mut plan.steps, random);
    let at = random.below(steps.len().max(1));
    steps.get_mut(at)
}

type Corruption = fn(&mut Plan, &mut Random) -> Option<()>;

const CORRUPTIONS: [(&str, Corruption); 7] = [
    ("drop a wait", |plan, random| some_step(plan, random)?.waits_for.pop().map(drop)),
    ("change a stream", |plan, random| some_step(plan, random).map(|step| step.stream ^= 1)),
    ("drop a step", |plan, random| some_list(&mut plan.steps, random).pop().map(drop)),
    ("swap two steps", |plan, random| {
        let steps = some_list(&mut plan.steps, random);
        let at = random.below(steps.len().max(1));
        (at > 0).then(|| steps.swap(at - 1, at))
    }),
    ("shift an offset", |plan, random| {
        let at = random.below(plan.buffers.len());
        let buffer = &mut plan.buffers[at];
        buffer.offset = buffer.offset.checked_sub(256).unwrap_or(buffer.offset + 256);
        Some(())
    }),
    ("put one buffer on another", |plan, random| {
        let [from, to] = [(); 2].map(|()| random.below(plan.buffers.len()));
        let (allocation, offset) = (plan.buffers[to].allocation, plan.buffers[to].offset);
        let fits = offset + plan.buffers[from].size <= plan.allocations[allocation].size;
        fits.then(|| (plan.buffers[from].allocation, plan.buffers[from].offset) = (allocation, offset))
    }),
    ("shrink an allocation", |plan, random| {
        let at = random.below(plan.allocations.len());
        plan.allocations[at].size = plan.allocations[at].size.checked_sub(4)?;
        Some(())
    }),
];

/// Some changes are harmless, such as moving a buffer to free bytes. Running the plan tells which.
#[test]
fn a_corrupted_plan_is_refused_unless_it_still_computes_the_same() {
    let mut refused = [0; CORRUPTIONS.len()];
    for seed in 0..seeds(60) {
        let program = generate::program(seed);
        let expected = execute::program(&program);
        let plan = best::plan(program, &devices()[seed as usize % 4], &streams(3));
        let mut random = Random(seed);
        for (kind, (name, corrupt)) in CORRUPTIONS.iter().enumerate().cycle().take(4 * CORRUPTIONS.len()) {
            let mut plan = plan.clone();
            corrupt(&mut plan, &mut random);
            if check(&plan).is_err() {
                refused[kind] += 1;
            } else {
                for order in 0..4 {
                    assert_eq!(execute::plan(&plan, order).as_ref(), Some(&expected), "seed {seed}: {name}");
                }
            }
        }
    }
    assert!(refused.iter().all(|&count| count >= 10), "{refused:?}");
}

#[track_caller]
fn assert_objects(plan: &Plan, corrupt: impl FnOnce(&mut Plan), words: &str) {
    let mut plan = plan.clone();
    corrupt(&mut plan);
    let objection = check(&plan).expect_err(words).to_string();
    assert!(objection.contains(words), "{objection}");
}

fn unfused(text: &str, device: &str) -> Plan {
    let options = Options { fusion: Some(Fusion::Off), ..Options::default() };
    planned(text, &Device::built_in(device).unwrap(), &options)
}

const FORK: &str = "ENTRY main {
  x = f32[32,32] parameter(0)
  a = f32[32,32] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  b = f32[32,32] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}
  ROOT c = f32[32,32] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}";

#[test]
fn objections_name_the_step_and_the_cause() {
    let plan = unfused(FORK, "h100");
    let [a, b] = [0, 1].map(|at| plan.steps[at].writes[0].index());
    let x = plan.parameters[0].buffer.index();
    assert_objects(&plan, |plan| plan.steps[2].waits_for.clear(), "step 2 (c): it reads buffer");
    assert_objects(&plan, |plan| plan.steps[1].waits_for.push(2), "which is not before it");
    assert_objects(&plan, |plan| plan.buffers[b].offset = plan.buffers[a].offset, "has overwritten");
    assert_objects(&plan, |plan| plan.buffers[a].offset += 1 << 20, "pass the end of allocation");
    assert_objects(&plan, |plan| plan.buffers[a] = plan.buffers[x].clone(), "a parameter that is not donated");
    assert_objects(&plan, |plan| plan.steps[2].reads.clear(), "among its reads");
    assert_objects(&plan, |plan| plan.device.limits.alignment = 8192, "is not a multiple of 8192");
    assert_objects(&plan, |plan| plan.launches.truncate(1), "not one for each kernel");
}

#[test]
fn the_steps_of_a_wave_must_need_no_barrier() {
    let plan = unfused(FORK, "webgpu");
    assert_eq!(plan.steps.iter().map(|step| step.wave.unwrap()).collect::<Vec<_>>(), [0, 0, 1]);
    let [a, b] = [0, 1].map(|at| plan.steps[at].writes[0].index());
    let share_an_allocation = |plan: &mut Plan| {
        let allocation = plan.buffers[a].allocation;
        assert_eq!(plan.allocations[allocation].kind, BufferKind::Temp);
        (plan.buffers[b].allocation, plan.buffers[b].offset) = (allocation, 4096);
        plan.allocations[allocation].size = 8192;
    };
    assert_objects(&plan, share_an_allocation, "needs a barrier");
    assert_objects(&plan, |plan| plan.steps[2].wave = Some(0), "a step of its own wave");
}

fn stage_of(plan: &mut Plan, step: usize) -> &mut Stage {
    let Action::Kernel { kernel, .. } = plan.steps[step].action else { panic!("step {step} is no kernel") };
    &mut plan.kernels[kernel.index()].parts[0].stages[0]
}

fn first_load(stage: &mut Stage) -> &mut Index {
    let loads = stage.nodes.iter_mut().filter_map(|scalar| match &mut scalar.node {
        Node::Load { index, .. } => Some(index),
        _ => None,
    });
    loads.into_iter().next().unwrap()
}

#[test]
fn a_kernel_must_stay_in_its_arrays_and_off_what_it_still_reads() {
    let text = "ENTRY main {
      x = f32[64] parameter(0)
      a = f32[64] exponential(x)
      ROOT b = f32[64] tanh(a)
    }";
    let plan = unfused(text, "h100");
    let backwards = Index::axis(0).times(-1).shifted(63);
    assert_objects(&plan, |plan| first_load(stage_of(plan, 0)).offset = 1, "is reached at 64");
    assert_objects(&plan, |plan| stage_of(plan, 0).stores[0].index = Index::constant(0), "several points store");
    assert_objects(&plan, |plan| stage_of(plan, 0).across[0] = 63, "written only in part");
    assert_objects(&plan, |plan| *first_load(stage_of(plan, 1)) = backwards, "which it still needs");
}

#[test]
fn the_pieces_of_a_buffer_must_cover_it_exactly() {
    let parameters: String = (0..8).map(|at| format!("p{at} = f32[4,3] parameter({at})\n")).collect();
    let root = "ROOT all = f32[4,24] concatenate(p0, p1, p2, p3, p4, p5, p6, p7), dimensions={1}";
    let plan = unfused(&format!("ENTRY main {{\n{parameters}{root}\n}}"), "h100");
    assert!(plan.kernels[3].arguments.iter().any(|argument| argument.access == Access::Update));
    assert_objects(&plan, |plan| stage_of(plan, 3).stores[0].index.offset += 1, "stored twice");
    assert_objects(&plan, |plan| stage_of(plan, 3).across[0] -= 1, "written only in part");
}
