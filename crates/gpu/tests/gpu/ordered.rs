//! Sorts, scans and scatters, in both families and at lengths that no tile divides.

use gantry_gpu::{Error, block_on};
use gantry_hlo::{ElementType, Literal};
use gantry_plan::Device;
use gantry_plan::launch::Launch;
use gantry_plan::plan::BufferKind;

use crate::support::*;

fn in_both_families(text: &str, inputs: &[Literal]) -> String {
    families().map(|device| format!("{:?}", agrees(text, &device, inputs).0.launches)).concat()
}

fn combiner(name: &str, ty: &str, root: &str) -> String {
    format!("{name} {{\n a = {ty}[] parameter(0)\n b = {ty}[] parameter(1)\n ROOT c = {root}\n}}\n")
}

/// The keys are from 0 to 7, so that the positions show whether the sort is stable.
#[test]
fn sorts_are_stable() {
    for (ty, dims, axis) in [
        ("s32", "5", 0),
        ("s32", "70,9", 1),
        ("s32", "3,100", 1),
        ("s8", "37,6", 0),
        ("s64", "2,1001", 1),
        ("s32", "20011", 0),
    ] {
        let text = format!(
            "less {{
              a = {ty}[] parameter(0)
              b = {ty}[] parameter(1)
              i = s32[] parameter(2)
              j = s32[] parameter(3)
              ROOT less = pred[] compare(a, b), direction=LT
            }}
            ENTRY main {{
              keys = {ty}[{dims}] parameter(0)
              places = s32[{dims}] iota(), iota_dimension={axis}
              ROOT sorted = ({ty}[{dims}], s32[{dims}]) sort(keys, places), dimensions={{{axis}}}, is_stable=true, to_apply=less
            }}"
        );
        in_both_families(&text, &[]);
    }
}

/// The keys are not stored, and in the second case they cost too much to compute again.
#[test]
fn a_sort_by_two_keys_carries_other_arrays() {
    for (length, second) in [(12, "negate"), (700, "negate"), (5003, "negate"), (5003, "sine")] {
        let text = format!(
            "less {{
              a = s32[] parameter(0)
              b = s32[] parameter(1)
              c = f32[] parameter(2)
              d = f32[] parameter(3)
              e = f32[] parameter(4)
              f = f32[] parameter(5)
              first = pred[] compare(a, b), direction=LT
              tied = pred[] compare(a, b), direction=EQ
              second = pred[] compare(c, d), direction=GT
              by_second = pred[] and(tied, second)
              ROOT less = pred[] or(first, by_second)
            }}
            ENTRY main {{
              x = s32[2,LENGTH] parameter(0)
              y = s32[2,LENGTH] parameter(1)
              z = f32[2,LENGTH] parameter(2)
              whole = f32[2,LENGTH] convert(y)
              key = f32[2,LENGTH] {second}(whole)
              all = (s32[2,LENGTH], f32[2,LENGTH], f32[2,LENGTH]) sort(x, key, z), dimensions={{1}}, is_stable=true, to_apply=less
              ROOT carried = f32[2,LENGTH] get-tuple-element(all), index=2
            }}"
        );
        in_both_families(&text.replace("LENGTH", &length.to_string()), &[]);
    }
}

#[test]
fn top_k_needs_no_scratch_and_a_sort_one_copy() {
    let entry = |root: &str| format!("ENTRY main {{\n x = f32[256,8000] parameter(0)\n ROOT y = {root}\n}}");
    let top = entry("(f32[256,40], s32[256,40]) topk(x), k=40, largest=true");
    let sort = combiner("less", "f32", "pred[] compare(a, b), direction=LT")
        + &entry("f32[256,8000] sort(x), dimensions={1}, to_apply=less");
    for device in ["h100", "webgpu", "lavapipe"].map(|name| Device::built_in(name).unwrap()) {
        assert_eq!(plan(&top, &device).allocated_bytes(BufferKind::Temp), 0);
        assert_eq!(plan(&sort, &device).allocated_bytes(BufferKind::Temp), 4 * 256 * 8000);
    }
}

#[test]
fn floats_sort_in_total_order() {
    let text = combiner("greater", "f32", "pred[] compare(a, b), direction=GT, type=TOTALORDER")
        + "ENTRY main {
          x = f32[33] parameter(0)
          sorted = f32[33] sort(x), dimensions={0}, to_apply=greater
          ROOT bits = u32[33] bitcast-convert(sorted)
        }";
    let special = [f32::NAN, -0.0, 1.5, f32::NEG_INFINITY, 0.0, -f32::NAN, f32::INFINITY, -2.0];
    let values: Vec<f32> = special.into_iter().cycle().take(33).collect();
    in_both_families(&text, &[Literal::from_values(ElementType::F32, [33], &values).unwrap()]);
}

#[test]
fn top_k_keeps_the_first_of_equals() {
    for (ty, length, k) in [
        ("f32", 6, 2),
        ("s32", 100, 3),
        ("f32", 3001, 40),
        ("bf16", 515, 300),
        ("s32", 9000, 101),
        ("s32", 70_001, 9),
        ("f32", 17_000, 5000),
    ] {
        let text = format!(
            "ENTRY main {{
              x = {ty}[3,{length}] parameter(0)
              ROOT top = ({ty}[3,{k}], s32[3,{k}]) topk(x), k={k}, largest=true
            }}"
        );
        in_both_families(&text, &[]);
    }
}

#[test]
fn scans_run_forwards_backwards_and_across() {
    for (ty, op, identity, dims, window) in [
        ("f32", "add", "0", "3,1001", "size=1x1001 pad=0_0x1000_0"),
        ("s32", "add", "0", "2,260", "size=1x260 pad=0_0x0_259"),
        ("f32", "maximum", "-inf", "301,40", "size=301x1 pad=300_0x0_0"),
        ("s64", "add", "0", "600", "size=600 pad=599_0"),
    ] {
        let text = combiner("fold", ty, &format!("{ty}[] {op}(a, b)"))
            + &format!(
                "ENTRY main {{
                  x = {ty}[{dims}] parameter(0)
                  identity = {ty}[] constant({identity})
                  ROOT y = {ty}[{dims}] reduce-window(x, identity), window={{{window}}}, to_apply=fold
                }}"
            );
        assert!(in_both_families(&text, &[]).contains("Scan"), "{text}");
    }
}

/// Too long for the reference, and for one invocation on a driver that cuts loops short.
#[test]
fn a_long_scan_is_right() {
    let text = combiner("sum", "s32", "s32[] add(a, b)")
        + "ENTRY main {
          x = s32[700001] parameter(0)
          zero = s32[] constant(0)
          ROOT y = s32[700001] reduce-window(x, zero), window={size=700001 pad=700000_0}, to_apply=sum
        }";
    for device in families() {
        let plan = plan(&text, &device);
        let inputs = random_inputs(&plan);
        let found = download(&block_on(compile(&plan).run(upload(&inputs))).unwrap().outputs);
        let expected = inputs[0].values::<i32>().iter().scan(0, |sum, value| {
            *sum += value;
            Some(*sum)
        });
        assert!(found[0].values::<i32>().iter().copied().eq(expected), "on {}", device.name);
    }
}

fn scatter(ty: &str, root: &str, updates: u64, width: u64) -> String {
    combiner("combine", ty, root)
        + &format!(
            "ENTRY main {{
              x = {ty}[6,{width}] parameter(0)
              indices = s32[{updates},1] parameter(1)
              updates = {ty}[{updates},{width}] parameter(2)
              ROOT y = {ty}[6,{width}] scatter(x, indices, updates), update_window_dims={{1}}, inserted_window_dims={{0}},
                scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=combine
            }}"
        )
}

/// The indices are from 0 to 7, so they repeat, and some are out of bounds.
#[test]
fn scatters_combine_duplicates_in_order_and_drop_strays() {
    let mut launches = String::new();
    for (ty, root, updates, width) in [
        ("f32", "f32[] add(a, b)", 5, 3),
        ("f32", "f32[] add(a, b)", 4100, 1),
        ("s32", "s32[] add(a, b)", 300, 70),
        ("u8", "u8[] add(a, b)", 40, 64),
        ("bf16", "bf16[] maximum(a, b)", 100, 3),
        ("s8", "s8[] subtract(b, a)", 300, 3),
        ("s64", "s64[] add(a, b)", 70, 1),
        ("f32", "f32[] copy(b)", 600, 2),
        ("f32", "f32[] copy(b)", 17_000, 2),
    ] {
        launches += &in_both_families(&scatter(ty, root, updates, width), &[]);
    }
    assert!(["Serial", "Atomic", "Turns"].iter().all(|tiling| launches.contains(tiling)), "{launches}");
}

/// A plan for a profile that knows of no limit gives one invocation all the updates.
#[test]
fn a_driver_that_cuts_loops_short_never_gives_a_wrong_result() {
    let text = scatter("s32", "s32[] subtract(b, a)", 70_000, 1);
    let [_, mut device] = families();
    agrees(&text, &device, &[]);
    let limit = device.limits.loop_iterations.take();
    let plan = plan(&text, &device);
    let inputs = random_inputs(&plan);
    match (block_on(compile(&plan).run(upload(&inputs))), limit) {
        (Ok(run), None) => assert_outputs(&text, &inputs, &run, "no limit"),
        (Err(Error::Unsupported(message)), Some(_)) => assert!(message.contains("`y` loops more than"), "{message}"),
        (outcome, _) => panic!("{outcome:?} with a limit of {limit:?}"),
    }
}

#[test]
fn one_long_row_is_shared_among_the_cores_of_hardware() {
    let device = Device::built_in("h100").unwrap();
    let whole_row = |root: &str| {
        format!("ENTRY main {{\n x = f32[1000003] parameter(0)\n zero = f32[] constant(0)\n ROOT y = {root}\n}}")
    };
    for text in [
        combiner("sum", "f32", "f32[] add(a, b)")
            + &whole_row("f32[1000003] reduce-window(x, zero), window={size=1000003 pad=1000002_0}, to_apply=sum"),
        combiner("less", "f32", "pred[] compare(a, b), direction=LT")
            + &whole_row("f32[1000003] sort(x), dimensions={0}, to_apply=less"),
        whole_row("(f32[50], s32[50]) topk(x), k=50, largest=true"),
        scatter("f32", "f32[] copy(b)", 1_000_003, 1),
    ] {
        let plan = plan(&text, &device);
        for (kernel, launch) in plan.kernels.iter().zip(&plan.launches) {
            let Launch::Gpu(launch) = launch else { panic!("a CPU launch") };
            let is_large = kernel.arguments.iter().any(|argument| argument.elements > 100_000);
            assert!(!is_large || launch.workgroups[0] > device.cores * 3 / 4, "{launch:?}\n{text}");
        }
    }
}
