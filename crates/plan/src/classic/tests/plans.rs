use super::module;
use crate::classic::{LaunchRule, PartitionRule, TaskModel, Variants};
use crate::report::Report;
use crate::tests::{execute, generate};
use crate::{Device, Options, Policy, check, classic, plan};

fn report(module: &gantry_hlo::Module, device: &Device, classic: Variants) -> Report {
    Report::of(
        &plan(module, device, &Options { policy: Some(Policy::Classic), classic, ..Options::default() }).unwrap(),
    )
}

#[test]
fn plans_of_random_programs_are_valid_and_compute_the_same() {
    let mut narrow = Device::webgpu();
    narrow.limits.binding_bytes = 2048;
    let devices = [Device::built_in("h100").unwrap(), narrow, Device::cpu(4)];
    for seed in 0..std::env::var("SEEDS").map_or(150, |it| it.parse().unwrap()) {
        let program = generate::program(seed);
        let expected = execute::program(&program);
        let plan = classic::plan(program, &devices[seed as usize % 3], &Options::default()).unwrap();
        assert_eq!(check::check(&plan), Ok(()), "seed {seed}");
        assert_eq!(execute::plan(&plan, seed), Some(expected), "seed {seed}");
    }
}

#[test]
fn four_towers_get_four_streams() {
    let towers = gantry_hlo::read(include_str!("../../../../../examples/towers.hlo")).unwrap();
    let h100 = Device::built_in("h100").unwrap();
    assert_eq!(report(&towers, &h100, Variants::default()).summary.streams, 4);
    let two = Options { policy: Some(Policy::Classic), streams: Some(2), ..Options::default() };
    assert_eq!(Report::of(&plan(&towers, &h100, &two).unwrap()).summary.streams, 2);
}

#[test]
fn memory_is_reused_along_a_stream_but_not_across_streams() {
    let temp_bytes = |text| {
        report(&module(text, "f32[8,8]"), &Device::built_in("h100").unwrap(), Variants::default()).summary.temp_bytes
    };
    assert_eq!(temp_bytes("a=dot(x,y) b=dot(a,y) c=dot(b,y) d=dot(c,y) e=dot(d,y)"), 256);
    // Of four values live at once, one is in the output. In launch order alone, `e` could take the place of `b`.
    assert_eq!(temp_bytes("a=dot(x,y) b=dot(a,y) c=dot(y,x) d=dot(c,y) e=add(b,d)"), 3 * 256);
}

#[test]
fn the_variants_reach_the_plan() {
    let (exp, default) = (module("a=exp(x)", "f32[4,16384]"), Variants::default());
    let launch = |variants| {
        let step = report(&exp, &Device::built_in("v100").unwrap(), variants).steps.remove(0);
        (step.workgroups.unwrap()[0], step.workgroup_size.unwrap()[0])
    };
    assert_eq!(launch(default), (256, 256));
    assert_eq!(launch(Variants { launch: LaunchRule::Throughput, ..default }), (64, 1024));
    assert_eq!(launch(Variants { launch: LaunchRule::Unrolled, ..default }), (256, 64));
    assert_eq!(launch(Variants { unroll: Some(2), ..default }), (512, 64));

    let pieces =
        |variants| report(&exp, &Device::cpu(16), variants).steps[0].partitions.iter().flatten().product::<u64>();
    assert_eq!(pieces(default), 4);
    assert_eq!(pieces(Variants { partition: PartitionRule::Later, ..default }), 16);
    assert_eq!(pieces(Variants { tasks: TaskModel::Size, ..default }), 1);
}
