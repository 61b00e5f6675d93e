use crate::support::{check, check_within, list, module, plan, run, sets};

const ARGMAX: &str = "argmax {
    a = T[] parameter(0)  i = s32[] parameter(1)  b = T[] parameter(2)  j = s32[] parameter(3)
    more = pred[] compare(a, b), direction=GT  same = pred[] compare(a, b), direction=EQ
    first = pred[] compare(i, j), direction=LT  tie = pred[] and(same, first)  keeps = pred[] or(more, tie)
    v = T[] select(keeps, a, b)  k = s32[] select(keeps, i, j)  ROOT r = (T[], s32[]) tuple(v, k)
}";

#[test]
fn rows_of_every_length() {
    for length in (1..=20).chain([31, 32, 33, 63, 64, 65, 100, 129]) {
        check(&format!(
            "x = f32[5,140] parameter(0)  b = f32[5] parameter(1)  zero = f32[] constant(0)  low = f32[] constant(-inf)
             y = f32[5,{length}] slice(x), slice={{[0:5], [0:{length}]}}
             each = f32[5,{length}] broadcast(b), dimensions={{0}}  z = f32[5,{length}] multiply(y, each)
             narrow = s8[5,{length}] convert(z)
             along = f32[5] reduce(z, zero), dimensions={{1}}, to_apply=add
             down = f32[{length}] reduce(z, low), dimensions={{0}}, to_apply=max
             ROOT r = (s8[5,{length}], f32[5], f32[{length}]) tuple(narrow, along, down)"
        ));
    }
}

#[test]
fn reductions_over_every_set_of_axes() {
    for (dims, element) in [([3, 50, 37], "f32"), ([70, 2, 130], "f32"), ([40, 33, 3], "f32"), ([5, 21, 35], "f64")] {
        for folded in 1..8 {
            let (axes, is_folded) = (0..3, |axis: &usize| folded >> axis & 1 == 1);
            let (along, kept) = (
                list(axes.clone().filter(is_folded)),
                list(axes.filter(|axis| !is_folded(axis)).map(|axis| dims[axis])),
            );
            let (dims, count) = (list(dims), dims.iter().product::<usize>());
            let body = format!(
                "{ARGMAX} sum {{ a = T[] parameter(0)  b = T[] parameter(1)  ROOT r = T[] add(a, b) }} ---
                 x = T[{dims}] parameter(0)  zero = T[] constant(0)  low = T[] constant(-inf)  none = s32[] constant(0)
                 flat = s32[{count}] iota(), iota_dimension=0  i = s32[{dims}] reshape(flat)  y = T[{dims}] multiply(x, x)
                 sums = T[{kept}] reduce(y, zero), dimensions={{{along}}}, to_apply=sum
                 best = (T[{kept}], s32[{kept}]) reduce(x, i, low, none), dimensions={{{along}}}, to_apply=argmax
                 ROOT r = (T[{kept}], (T[{kept}], s32[{kept}])) tuple(sums, best)"
            );
            check_within(&body.replace("T[", &format!("{element}[")), -40..=40, 0.0);
        }
    }
}

#[test]
fn more_values_and_arrays_than_registers() {
    let mut body: String = (0..40).map(|at| format!("p{at} = s32[3,70] parameter({at})\n")).collect();
    body += "up0 = s32[3,70] negate(p0)\n";
    body.extend((1..40).map(|at| format!("up{at} = s32[3,70] multiply(up{}, p{at})\n", at - 1)));
    body += "down39 = s32[3,70] not(up39)\n";
    body.extend(
        (0..39).rev().map(|at| {
            format!("x{at} = s32[3,70] xor(down{}, up{at})  down{at} = s32[3,70] add(x{at}, p{at})\n", at + 1)
        }),
    );
    check_within(&format!("{body}ROOT r = (s32[3,70], s32[3,70]) tuple(down0, up20)"), 1..=99, 0.0);
}

#[test]
fn transposes_and_strides() {
    for element in ["f32", "u8", "f16", "s64"] {
        for order in [[0, 2, 1], [1, 0, 2], [2, 0, 1], [2, 1, 0]] {
            let dims = list(order.map(|axis| [5, 37, 70][axis]));
            let order = list(order);
            check_within(
                &format!(
                    "x = {element}[5,37,70] parameter(0)  ROOT r = {element}[{dims}] transpose(x), dimensions={{{order}}}"
                ),
                0..=99,
                0.0,
            );
        }
        for stride in 1..=5_usize {
            let length = 199_usize.div_ceil(stride);
            check_within(&format!(
                "x = {element}[3,200] parameter(0)  y = {element}[3,{length}] slice(x), slice={{[0:3], [1:200:{stride}]}}
                 z = {element}[3,{length}] reverse(y), dimensions={{1}}  ROOT r = {element}[3,{length}] add(y, z)"
            ), 0..=99, 0.0);
        }
    }
}

#[test]
fn pads_pools_and_gathers() {
    check(
        "x = f32[9,30,20] parameter(0)  i = s32[50,1] parameter(1)  seven = f32[] constant(7)  low = f32[] constant(-inf)
         padded = f32[11,60,43] pad(x, seven), padding=1_1x-1_2_1x3_1_1
         small = f32[9,15,20] reduce-window(x, low), window={size=3x3x1 stride=1x2x1 pad=1_1x0_1x0_0}, to_apply=max
         large = f32[9,30,20] reduce-window(x, low), window={size=5x7x1 pad=2_2x3_3x0_0}, to_apply=max
         rows = f32[50,30,20] gather(x, i), offset_dims={1,2}, collapsed_slice_dims={0}, start_index_map={0},
             index_vector_dim=1, slice_sizes={1,30,20}
         lanes = f32[9,30,50] gather(x, i), offset_dims={0,1}, collapsed_slice_dims={2}, start_index_map={2},
             index_vector_dim=1, slice_sizes={9,30,1}
         ROOT r = (f32[11,60,43], f32[9,15,20], f32[9,30,20], f32[50,30,20], f32[9,30,50])
             tuple(padded, small, large, rows, lanes)",
    );
}

#[test]
fn softmax_along_long_and_short_rows() {
    for (dims, axis) in [([9, 700], 1), ([300, 5], 1), ([7, 300], 0), ([300, 40], 1)] {
        let (kept, other, dims) = (dims[1 - axis], 1 - axis, list(dims));
        let body = format!(
            "x = f32[{dims}] parameter(0)  zero = f32[] constant(0)  low = f32[] constant(-inf)
             peak = f32[{kept}] reduce(x, low), dimensions={{{axis}}}, to_apply=max
             peaks = f32[{dims}] broadcast(peak), dimensions={{{other}}}
             shifted = f32[{dims}] subtract(x, peaks)  e = f32[{dims}] exponential(shifted)
             total = f32[{kept}] reduce(e, zero), dimensions={{{axis}}}, to_apply=add
             totals = f32[{dims}] broadcast(total), dimensions={{{other}}}  ROOT r = f32[{dims}] divide(e, totals)"
        );
        check_within(&body, -5..=5, 1e-6);
    }
}

#[test]
fn state_that_is_updated_in_place() {
    for length in [1, 7, 37, 4099] {
        let state = format!("(s32[], f32[{length}], f64[{length}])");
        check(&format!(
            "more {{ s = {state} parameter(0)  i = s32[] get-tuple-element(s), index=0  n = s32[] constant(19)
                 ROOT r = pred[] compare(i, n), direction=LT }}
             step {{ s = {state} parameter(0)  i = s32[] get-tuple-element(s), index=0  one = s32[] constant(1)
                 x = f32[{length}] get-tuple-element(s), index=1  y = f64[{length}] get-tuple-element(s), index=2
                 j = s32[] add(i, one)  twice = f32[{length}] add(x, x)  wide = f64[{length}] convert(x)
                 sum = f64[{length}] add(y, wide)  ROOT r = {state} tuple(j, twice, sum) }} ---
             i = s32[] parameter(0)  x = f32[{length}] parameter(1)  y = f64[{length}] parameter(2)
             s = {state} tuple(i, x, y)  ROOT r = {state} while(s), condition=more, body=step"
        ));
    }
}

#[test]
fn results_too_large_for_the_cache() {
    for width in [2048, 2051] {
        let body = format!(
            "i = s32[2000,{width}] iota(), iota_dimension=0  j = s32[2000,{width}] iota(), iota_dimension=1
             ROOT r = s32[2000,{width}] xor(i, j)"
        );
        let mut expected = Vec::new();
        for row in 0..2000 {
            expected.extend((0..width).map(|column: i32| row ^ column));
        }
        let plan = plan(&module(&body), 2);
        sets().for_each(|set| assert!(run(&plan, set, &[])[0].values::<i32>() == expected, "{set:?}"));
    }
}
