use crate::support::{check, check_within, list, module, plan, run, sets, whole_inputs};

/// A product of `m` by `k` by `n`, with each operand as it is and transposed, and an epilogue.
fn dots(element: &str, [m, k, n]: [usize; 3]) {
    for (left, right) in [(1, 0), (0, 0), (1, 1), (0, 1)] {
        let (a, b) = (list(if left == 1 { [m, k] } else { [k, m] }), list(if right == 0 { [k, n] } else { [n, k] }));
        check(&format!(
            "a = {element}[{a}] parameter(0)  b = {element}[{b}] parameter(1)  c = {element}[{m},{n}] parameter(2)
             d = {element}[{m},{n}] dot(a, b), lhs_contracting_dims={{{left}}}, rhs_contracting_dims={{{right}}}
             ROOT r = {element}[{m},{n}] subtract(d, c)"
        ));
    }
}

#[test]
fn every_register_tile() {
    for (m, n) in (1..=9).flat_map(|m| [9, 31, 48, 64, 70].map(|n| (m, n))) {
        for element in ["f32", "f64", "s32"] {
            check(&format!(
                "a = {element}[{m},5] parameter(0)  b = {element}[5,{n}] parameter(1)
                 ROOT d = {element}[{m},{n}] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
            ));
        }
    }
}

#[test]
fn few_rows_and_vectors() {
    for sizes in [[1, 70, 300], [300, 70, 1], [3, 37, 1100], [11, 70, 200], [33, 130, 129], [200, 40, 3], [3, 300, 50]]
    {
        dots("f32", sizes);
    }
}

#[test]
fn several_blocks_of_each_axis() {
    dots("f32", [301, 19, 270]);
    dots("f32", [140, 1200, 17]);
    dots("f64", [101, 23, 70]);
}

#[test]
fn partial_sums_of_several_groups_of_rows() {
    let plan = plan(
        &module(
            "i = f32[1300,1160] iota(), iota_dimension=0  k = f32[1300,1160] iota(), iota_dimension=1
         a = f32[1300,1160] add(i, k)  b = f32[1160,64] parameter(0)
         ROOT d = f32[1300,64] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
        ),
        1,
    );
    let expected: Vec<f32> = (0..1300 * 64).map(|at| (at / 64 * 1160 + 1159 * 580) as f32).collect();
    sets().for_each(|set| {
        assert!(run(&plan, set, &whole_inputs(&plan, 1..=1))[0].values::<f32>() == expected, "{set:?}")
    });
}

#[test]
fn narrow_and_computed_operands() {
    for (element, rows) in [("bf16", 1), ("bf16", 5), ("f16", 40), ("s8", 17)] {
        check(&format!(
            "a = f32[{rows},50] parameter(0)  b = {element}[50,150] parameter(1)
             x = f32[{rows},50] abs(a)  y = f32[50,150] convert(b)
             ROOT d = f32[{rows},150] dot(x, y), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
        ));
    }
}

#[test]
fn batches_and_several_axes_in_each_role() {
    check(
        "a = f32[3,4,5,6,7] parameter(0)  b = f32[7,9,5,3,10] parameter(1)
         ROOT d = f32[3,4,6,9,10] dot(a, b), lhs_batch_dims={0}, rhs_batch_dims={3},
             lhs_contracting_dims={2,4}, rhs_contracting_dims={2,0}",
    );
}

#[test]
fn operands_at_a_computed_offset() {
    check(
        "a = f32[4,20,30] parameter(0)  b = f32[4,30,70] parameter(1)  i = s32[] parameter(2)  zero = s32[] constant(0)
         at = s32[] abs(i)
         x = f32[1,20,30] dynamic-slice(a, at, zero, zero), dynamic_slice_sizes={1,20,30}
         y = f32[1,30,70] dynamic-slice(b, at, zero, zero), dynamic_slice_sizes={1,30,70}
         ROOT d = f32[1,20,70] dot(x, y), lhs_batch_dims={0}, rhs_batch_dims={0},
             lhs_contracting_dims={2}, rhs_contracting_dims={1}",
    );
}

#[test]
fn convolutions() {
    const LAST: &str = "dim_labels=b01f_01io->b01f";
    const FIRST: &str = "dim_labels=bf01_oi01->bf01";
    for (input, filter, output, window, labels, groups) in [
        ("2,17,19,3", "3,3,3,20", "2,17,19,20", "size=3x3 pad=1_1x1_1", LAST, 1),
        ("1,30,29,3", "7,7,3,16", "1,15,15,16", "size=7x7 stride=2x2 pad=2_3x3_3", LAST, 1),
        ("1,7,7,140", "3,3,140,70", "1,7,7,70", "size=3x3 pad=1_1x1_1", LAST, 1),
        ("1,11,10,130", "3,3,130,9", "1,11,10,9", "size=3x3 pad=1_1x1_1", LAST, 1),
        ("3,9,9,5", "3,2,5,8", "3,7,8,8", "size=3x2", LAST, 1),
        ("1,12,12,4", "3,3,4,8", "1,12,6,8", "size=3x3 stride=1x2 pad=2_2x3_3 rhs_dilate=2x3", LAST, 1),
        ("2,6,6,4", "3,3,4,8", "2,12,12,8", "size=3x3 pad=2_1x2_1 lhs_dilate=2x2 rhs_reversal=1x1", LAST, 1),
        ("1,9,9,6", "3,3,6,8", "1,5,9,8", "size=3x3 pad=-1_-1x1_1", LAST, 1),
        ("2,10,11,40", "3,3,1,40", "2,10,11,40", "size=3x3 pad=1_1x1_1", LAST, 40),
        ("1,13,13,20", "5,5,1,20", "1,7,7,20", "size=5x5 stride=2x2 pad=2_2x2_2", LAST, 20),
        ("1,8,8,12", "3,3,4,18", "1,8,8,18", "size=3x3 pad=1_1x1_1", LAST, 3),
        ("2,5,14,18", "24,5,3,3", "2,24,14,18", "size=3x3 pad=1_1x1_1", FIRST, 1),
        ("1,6,21,40", "3,6,3,3", "1,3,11,20", "size=3x3 stride=2x2 pad=1_1x0_1", FIRST, 1),
        ("1,1,20,70", "1,1,1,7", "1,1,20,70", "size=1x7 pad=0_0x3_3", FIRST, 1),
        ("4,9,9,20", "4,9,9,24", "3,3,20,24", "size=9x9 pad=1_1x1_1", "dim_labels=f01b_i01o->01bf", 1),
    ] {
        check(&format!(
            "x = f32[{input}] parameter(0)  w = f32[{filter}] parameter(1)
             ROOT c = f32[{output}] convolution(x, w), window={{{window}}}, {labels}, feature_group_count={groups}"
        ));
    }
}

#[test]
fn masked_attention() {
    for [heads, queries, keys, depth] in [[3, 5, 37, 20], [2, 70, 70, 16], [1, 200, 1100, 4]] {
        let (scores, rows) = (format!("[{heads},{queries},{keys}]"), format!("f32[{heads},{queries}]"));
        let body = format!(
            "q = f32[{heads},{queries},{depth}] parameter(0)  k = f32[{heads},{keys},{depth}] parameter(1)
             v = f32[{heads},{keys},{depth}] parameter(2)  zero = f32[] constant(0)  low = f32[] constant(-inf)
             logits = f32{scores} dot(q, k), lhs_batch_dims={{0}}, rhs_batch_dims={{0}},
                 lhs_contracting_dims={{2}}, rhs_contracting_dims={{2}}
             query = s32{scores} iota(), iota_dimension=1  key = s32{scores} iota(), iota_dimension=2
             seen = pred{scores} compare(key, query), direction=GE  lows = f32{scores} broadcast(low), dimensions={{}}
             s = f32{scores} select(seen, logits, lows)
             peak = {rows} reduce(s, low), dimensions={{2}}, to_apply=max
             peaks = f32{scores} broadcast(peak), dimensions={{0,1}}
             shifted = f32{scores} subtract(s, peaks)  e = f32{scores} exponential(shifted)
             total = {rows} reduce(e, zero), dimensions={{2}}, to_apply=add
             totals = f32{scores} broadcast(total), dimensions={{0,1}}  p = f32{scores} divide(e, totals)
             ROOT r = f32[{heads},{queries},{depth}] dot(p, v), lhs_batch_dims={{0}}, rhs_batch_dims={{0}},
                 lhs_contracting_dims={{2}}, rhs_contracting_dims={{1}}"
        );
        check_within(&body, -1..=1, 1e-5);
    }
}
