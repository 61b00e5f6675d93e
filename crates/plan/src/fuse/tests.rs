//! What fusion makes of small programs. That the kernels compute the right values is for the differential tests.

use super::fuse;
use crate::kernel::{Operation, Stage};
use crate::program::{Block, Program, Unfused, ValueId, Work};
use crate::simplify::simplify;
use crate::{Device, Fusion};

const COMBINERS: &str = "
sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
most { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }
";

const SOFTMAX: &str = "
    low = f32[] constant(-inf)
    zero = f32[] constant(0)
    top = f32[512] reduce(x, low), dimensions={1}, to_apply=most
    tops = f32[512,256] broadcast(top), dimensions={0}
    shifted = f32[512,256] subtract(x, tops)
    e = f32[512,256] exponential(shifted)
    total = f32[512] reduce(e, zero), dimensions={1}, to_apply=sum
    totals = f32[512,256] broadcast(total), dimensions={0}
    p = f32[512,256] divide(e, totals)";

fn program(text: &str, device: &str, fusion: Fusion) -> Program {
    let module = gantry_hlo::read(&format!("HloModule test\n{COMBINERS}{text}")).unwrap();
    fuse(&simplify(&module), &Device::built_in(device).unwrap(), fusion)
}

/// Launches are apart by `;`, a launch's parts by `|`, and a part's stages by spaces.
fn outline(program: &Program, block: &Block) -> String {
    let name = |stage: &Stage| match stage.operation {
        Operation::Map => "map",
        Operation::Reduce(_) => "reduce",
        Operation::Contract { .. } => "product",
        Operation::Attention { .. } => "attention",
        Operation::Scan(_) => "scan",
        Operation::Sort { .. } => "sort",
        Operation::Scatter { .. } => "scatter",
    };
    let tasks = block.tasks.iter().map(|task| match &task.work {
        Work::Kernel { kernel, .. } => {
            let parts = program.kernels[*kernel].parts.iter();
            parts.map(|part| part.stages.iter().map(name).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>().join(" | ")
        }
        Work::Loop { body, trip_count, .. } => format!("{trip_count:?} × ({})", outline(program, body)),
        Work::Branch { .. } => "branch".into(),
        Work::Opaque => "opaque".into(),
    });
    tasks.collect::<Vec<_>>().join("; ")
}

#[track_caller]
fn check(device: &str, entry: &str, expected: &str) -> Program {
    check_module(device, &format!("ENTRY main {{ {entry} }}"), expected)
}

#[track_caller]
fn check_module(device: &str, text: &str, expected: &str) -> Program {
    let program = program(text, device, Fusion::Full);
    assert_eq!(outline(&program, &program.entry), expected);
    program
}

fn counted_loop(trips: u32, state: &str, step: &str) -> String {
    format!(
        "test {{ s = (s32[], {state}) parameter(0)  i = s32[] get-tuple-element(s), index=0
           n = s32[] constant({trips})  ROOT more = pred[] compare(i, n), direction=LT }}
         body {{ s = (s32[], {state}) parameter(0)  i = s32[] get-tuple-element(s), index=0
           one = s32[] constant(1)  j = s32[] add(i, one)  u = {state} get-tuple-element(s), index=1
           {step}
           ROOT next = (s32[], {state}) tuple(j, v) }}
         ENTRY main {{ x = {state} parameter(0)  first = s32[] constant(0)  s = (s32[], {state}) tuple(first, x)
           w = (s32[], {state}) while(s), condition=test, body=body  ROOT y = {state} get-tuple-element(w), index=1 }}"
    )
}

#[test]
fn softmax_is_one_kernel_of_rows() {
    let program = check("h100", &format!("x = f32[512,256] parameter(0) {SOFTMAX}"), "reduce reduce map");
    assert_eq!(program.kernels[0].parts[0].rows, [512]);
    assert_eq!(program.values.len(), 2);
}

#[test]
fn a_processor_keeps_the_exponentials_of_a_row() {
    check("cpu", &format!("x = f32[512,256] parameter(0) {SOFTMAX}"), "reduce map reduce map");
}

#[test]
fn simple_fusion_keeps_reductions_apart_and_says_why() {
    let program = program(&format!("ENTRY main {{ x = f32[512,256] parameter(0) {SOFTMAX} }}"), "h100", Fusion::Simple);
    assert_eq!(outline(&program, &program.entry), "reduce; reduce; map");
    assert!(!program.unfused.is_empty() && program.unfused.iter().all(|edge| edge.reason == Unfused::Policy));
}

#[test]
fn attention_stores_no_scores_unless_they_are_a_result() {
    let attention = format!(
        "q = f32[512,64] parameter(0)  k = f32[256,64] parameter(1)  v = f32[256,32] parameter(2)
         x = f32[512,256] dot(q, k), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}} {SOFTMAX}
         y = f32[512,32] dot(p, v), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
    );
    assert_eq!(check("h100", &attention, "attention").values.len(), 4);
    let both = format!("ENTRY main {{ {attention}  ROOT both = (f32[512,32], f32[512,256]) tuple(y, p) }}");
    let program = program(&both, "h100", Fusion::Full);
    assert!(!outline(&program, &program.entry).contains("attention"));
}

#[test]
fn a_product_takes_its_prologue_and_epilogue() {
    let entry = "x = f32[512,128] parameter(0)  w = bf16[128,512] parameter(1)  wide = f32[128,512] convert(w)
        d = f32[512,512] dot(x, wide), lhs_contracting_dims={1}, rhs_contracting_dims={0}  t = f32[512,512] tanh(d)";
    assert_eq!(check("h100", entry, "product").values.len(), 3);
}

#[test]
fn products_write_their_pieces_of_a_concatenation() {
    let entry = "x = f32[512,64] parameter(0)  a = f32[64,128] parameter(1)  b = f32[64,256] parameter(2)
        l = f32[512,128] dot(x, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        r = f32[512,256] dot(x, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        both = f32[512,384] concatenate(l, r), dimensions={1}  t = f32[512,384] tanh(both)";
    assert_eq!(check("h100", entry, "product | product").values.len(), 4);
    check("cpu", entry, "product; product");
}

#[test]
fn reductions_of_one_array_read_it_once() {
    let entry = "x = f32[4096,64] parameter(0)  zero = f32[] constant(0)
        a = f32[4096] reduce(x, zero), dimensions={1}, to_apply=sum
        b = f32[4096] reduce(x, zero), dimensions={1}, to_apply=most  ROOT both = (f32[4096], f32[4096]) tuple(a, b)";
    check("cpu", entry, "reduce");
}

#[test]
fn independent_kernels_stay_apart_where_joining_would_raise_the_peak() {
    let chains = |rows: u32| {
        let chain = |n: u32| {
            format!(
                "w{n} = f32[16,1024] parameter({n})
                 h{n} = f32[{rows},1024] dot(x, w{n}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
                 y{n} = f32[{rows},16] dot(h{n}, w{n}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}}"
            )
        };
        let results = format!("ROOT both = (f32[{rows},16], f32[{rows},16]) tuple(y1, y2)");
        let entry = format!("ENTRY main {{ x = f32[{rows},16] parameter(0) {} {} {results} }}", chain(1), chain(2));
        program(&entry, "h100", Fusion::Full)
    };
    let most_wide_writes = |program: &Program| {
        let is_wide = |value: &&ValueId| program.values[**value].shape.dims.last() == Some(&1024);
        program.entry.tasks.iter().map(|task| task.writes.iter().filter(is_wide).count()).max()
    };
    assert_eq!(most_wide_writes(&chains(32)), Some(2));
    assert_eq!(most_wide_writes(&chains(1024)), Some(1));
}

#[test]
fn one_update_a_row_into_zeros_is_a_map() {
    let entry = "i = s32[64,1] parameter(0)  u = f32[64] parameter(1)  zero = f32[] constant(0)
        zeros = f32[64,100] broadcast(zero), dimensions={}
        s = f32[64,100] scatter(zeros, i, u), update_window_dims={}, inserted_window_dims={1},
          scatter_dims_to_operand_dims={1}, input_batching_dims={0}, scatter_indices_batching_dims={0},
          index_vector_dim=1, to_apply=sum";
    check("cpu", entry, "map");
}

fn flops(program: &Program) -> f64 {
    program.entry.tasks.iter().map(|task| task.cost.flops.unwrap()).sum()
}

#[test]
fn a_transposed_convolution_multiplies_no_holes() {
    let entry = "x = f32[1,32,32,16] parameter(0)  w = f32[2,2,16,16] parameter(1)
        y = f32[1,64,64,16] convolution(x, w), window={size=2x2 pad=1_1x1_1 lhs_dilate=2x2}, dim_labels=b01f_01io->b01f";
    let program = check("cpu", entry, "product; product; product; product");
    assert_eq!(flops(&program), 2.0 * 64.0 * 64.0 * 16.0 * 16.0);
}

#[test]
fn a_product_computes_only_the_rows_that_a_slice_keeps() {
    let entry = "x = f32[32,64] parameter(0)  w = f32[64,64] parameter(1)
        d = f32[32,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        t = f32[32,64] tanh(d)  r = f32[1,32,64] reshape(t)  last = f32[1,1,64] slice(r), slice={[0:1], [31:32], [0:64]}";
    assert_eq!(flops(&check("cpu", entry, "product")), 2.0 * 64.0 * 64.0);
}

#[test]
fn a_stencil_loop_alternates_between_two_arrays() {
    let step = "left = f32[1,262144] slice(u), slice={[0:1], [0:262144]}
        right = f32[511,262144] slice(u), slice={[1:512], [0:262144]}
        rolled = f32[512,262144] concatenate(right, left), dimensions={0}
        e = f32[512,262144] exponential(rolled)  v = f32[512,262144] add(e, u)";
    let program = program(&counted_loop(21, "f32[512,262144]", step), "cpu", Fusion::Full);
    let outline = outline(&program, &program.entry);
    assert!(outline.starts_with("map") && outline.contains("Some(10) × (map"), "{outline}");
}

#[test]
fn elementwise_trips_share_a_kernel() {
    let step = "v = f32[65536] sine(u)";
    check_module("cpu", &counted_loop(800, "f32[65536]", step), "Some(100) × (map)");
}

#[test]
fn a_counter_needs_no_launch_of_its_own() {
    let step = "d = f32[64,64] dot(u, u), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        e = f32[64,64] dot(d, d), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        f = f32[] convert(i)  fs = f32[64,64] broadcast(f), dimensions={}  v = f32[64,64] add(e, fs)";
    check_module("h100", &counted_loop(9, "f32[64,64]", step), "map | map; Some(9) × (product | map; product | map)");
}

#[test]
fn no_kernel_binds_more_than_the_device_allows() {
    let parameters: String = (0..20).map(|n| format!("x{n} = f32[4096] parameter({n})\n")).collect();
    let sums: String = (1..20).map(|n| format!("s{n} = f32[4096] add(s{}, x{n})\n", n - 1)).collect();
    let program =
        program(&format!("ENTRY main {{ {parameters} s0 = f32[4096] negate(x0) {sums} }}"), "webgpu", Fusion::Full);
    assert_eq!(program.kernels.iter().map(|kernel| kernel.arguments.len()).max(), Some(8));
    assert!(program.unfused.iter().any(|edge| edge.reason == Unfused::Bindings));
}

#[test]
fn an_unknown_call_is_planned_and_refused() {
    let entry = r#"x = f32[8] parameter(0)  a = f32[8] negate(x)
        b = f32[8] custom-call(a), custom_call_target="mine"  c = f32[8] negate(b)"#;
    let program = check("h100", entry, "map; opaque; map");
    assert!(matches!(program.refusals.as_slice(), [refusal] if refusal.reason.contains("`mine`")));
}

#[test]
fn an_embeddings_gradient_is_scattered_onto_its_other_gradient() {
    let entry = "errors = f32[64,4096] parameter(0)  hidden = f32[64,32] parameter(1)  rows = s32[64,1] parameter(2)
        zero = f32[] constant(0)  zeros = f32[4096,32] broadcast(zero), dimensions={}
        tied = f32[4096,32] dot(errors, hidden), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        own = f32[4096,32] scatter(zeros, rows, hidden), update_window_dims={1}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
        both = f32[4096,32] add(tied, own)";
    check("h100", entry, "product; scatter");
}

#[test]
fn a_late_epilogue_does_not_keep_a_products_large_input_alive() {
    let dims = "lhs_contracting_dims={1}, rhs_contracting_dims={0}";
    let chain: String = (1..40).map(|n| format!("s{n} = f32[64,64] dot(s{}, s0), {dims}\n", n - 1)).collect();
    let text = format!(
        "ENTRY main {{ s0 = f32[64,64] parameter(0)  up = f32[64,8192] parameter(1)  down = f32[8192,64] parameter(2)
            wide = f32[64,8192] dot(s0, up), {dims}
            early = f32[64,64] dot(wide, down), {dims}
            {chain} late = f32[64,64] transpose(s39), dimensions={{1,0}}
            keys = f32[64,64] sort(late), dimensions={{1}}, to_apply=less
            both = f32[64,64] add(early, keys) }}"
    );
    let less = "less { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = pred[] compare(a, b), direction=LT }";
    let program = program(&format!("{less}\n{text}"), "cpu", Fusion::Full);
    assert!(program.unfused.iter().any(|edge| edge.reason == Unfused::Memory));
}

#[test]
fn a_weights_gradient_does_not_wait_for_its_place_in_the_text() {
    let dims = |side| format!("lhs_contracting_dims={{{side}}}, rhs_contracting_dims={{0}}");
    let errors: String = (1..9).map(|n| format!("e{n} = f32[4096,64] dot(e{}, w), {}\n", n - 1, dims(1))).collect();
    let gradients: String = (1..9).map(|n| format!("g{n} = f32[64,64] dot(e{n}, e{n}), {}\n", dims(0))).collect();
    let (shapes, names) =
        (["f32[64,64]"; 8].join(", "), (1..9).map(|n| format!("g{n}")).collect::<Vec<_>>().join(", "));
    let text = format!(
        "ENTRY main {{ e0 = f32[4096,64] parameter(0)  w = f32[64,64] parameter(1)
            {errors} {gradients} ROOT all = ({shapes}) tuple({names}) }}"
    );
    let plan = crate::best::plan(
        program(&text, "h100", Fusion::Full),
        &Device::built_in("h100").unwrap(),
        &Default::default(),
    );
    assert!(plan.allocated_bytes(crate::plan::BufferKind::Temp) < 4 << 20);
}
