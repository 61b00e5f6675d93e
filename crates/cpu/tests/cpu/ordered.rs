//! Sorts, scans and scatters.

use crate::support::{check, check_within};

#[test]
fn sorts_are_stable() {
    for (element, length) in [("f32", 30), ("f32", 900), ("s32", 500), ("f64", 400), ("s64", 20), ("bf16", 50)] {
        for (comparison, axis) in [
            ("compare(a, b), direction=LT", 1),
            ("compare(a, b), direction=GT", 0),
            ("compare(d, zero), direction=LT", 1),
        ] {
            let dims = if axis == 1 { format!("[3,{length}]") } else { format!("[{length},3]") };
            check_within(&format!(
                "before {{ a = {element}[] parameter(0)  b = {element}[] parameter(1)  i = s32[] parameter(2)  j = s32[] parameter(3)
                     d = {element}[] subtract(a, b)  zero = {element}[] constant(0)  ROOT r = pred[] {comparison} }} ---
                 x = {element}{dims} parameter(0)  i = s32{dims} iota(), iota_dimension={axis}
                 ROOT r = ({element}{dims}, s32{dims}) sort(x, i), dimensions={{{axis}}}, is_stable=true, to_apply=before"
            ), -60..=60, 0.0);
        }
    }
}

#[test]
fn top_k_takes_the_first_of_equals() {
    for (length, k) in [(10, 3), (3000, 1), (3000, 40), (500, 400)] {
        let body =
            format!("x = f32[4,{length}] parameter(0)  ROOT r = (f32[4,{k}], s32[4,{k}]) topk(x), k={k}, largest=true");
        check_within(&body, -200..=200, 0.0);
    }
}

#[test]
fn scans_along_either_axis() {
    for (dims, window) in
        [("3,70", "size=1x70 pad=0_0x69_0"), ("70,90", "size=70x1 pad=69_0x0_0"), ("40,37", "size=1x37 pad=0_0x0_36")]
    {
        check(&format!(
            "x = f32[{dims}] parameter(0)  zero = f32[] constant(0)  low = f32[] constant(-inf)
             sums = f32[{dims}] reduce-window(x, zero), window={{{window}}}, to_apply=add
             peaks = f32[{dims}] reduce-window(sums, low), window={{{window}}}, to_apply=max
             ROOT r = (f32[{dims}], f32[{dims}]) tuple(sums, peaks)"
        ));
    }
}

#[test]
fn scatters_meet_and_miss() {
    for (element, operation) in
        [("f32", "add"), ("s32", "maximum"), ("f64", "add"), ("s16", "add"), ("f32", "subtract")]
    {
        for (width, count) in [(1, 5000), (3, 40), (70, 100), (1100, 9)] {
            check_within(&format!(
                "join {{ a = {element}[] parameter(0)  b = {element}[] parameter(1)  ROOT r = {element}[] {operation}(a, b) }} ---
                 x = {element}[7,{width}] parameter(0)  i = s32[{count},1] parameter(1)  u = {element}[{count},{width}] parameter(2)
                 ROOT r = {element}[7,{width}] scatter(x, i, u), update_window_dims={{1}}, inserted_window_dims={{0}},
                     scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=join"
            ), -2..=9, 0.0);
        }
    }
}
