use gantry_hlo::{InstructionRef, Module};

use super::counts::{Counter, Rules};
use super::instruction::cost;
use crate::Device;
use crate::program::Cost;

const ADD: &str = "add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }";

/// The parameters are `a`, `b` and so on.
fn module(before: &str, parameters: &[&str], root: &str) -> Module {
    let parameter = |(number, shape)| format!("{} = {shape} parameter({number})\n", char::from(b'a' + number as u8));
    let parameters: String = parameters.iter().enumerate().map(parameter).collect();
    gantry_hlo::read(&format!("{ADD}\n{before}\nENTRY main {{\n{parameters}ROOT r = {root}\n}}")).unwrap()
}

fn counts(rules: Rules, parameters: &[&str], root: &str) -> (f64, f64) {
    let module = module("", parameters, root);
    let counts = Counter { module: &module, rules }.computation(module.entry);
    (counts.flops.unwrap(), counts.bytes.unwrap())
}

fn on_h100(module: &Module) -> Cost {
    let at = InstructionRef { computation: module.entry, instruction: module.entry().root };
    cost(module, at, &Device::built_in("h100").unwrap())
}

#[test]
fn counts_are_xlas() {
    let today = |parameters: &[&str], root| counts(Rules::Today, parameters, root);
    let unpadded = "f32[1,1,8,18] convolution(a, b), window={size=3x3}, dim_labels=bf01_oi01->bf01";
    assert_eq!(today(&["f32[1,1,10,20]", "f32[1,1,3,3]"], unpadded), (2592.0, 1412.0));
    let padded = "f32[1,1,3,3] convolution(a, b), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01";
    assert_eq!(today(&["f32[1,1,3,3]"; 2], padded), (98.0, 108.0));
    assert_eq!(counts(Rules::Classic, &["f32[1,1,3,3]"; 2], padded), (162.0, 108.0));
    // Each of four inputs meets each of three taps once, whatever the holes between them.
    let holes = "f32[1,1,9] convolution(a, b), window={size=3 pad=2_2 lhs_dilate=2}, dim_labels=bf0_oi0->bf0";
    assert_eq!(today(&["f32[1,1,4]", "f32[1,1,3]"], holes).0, 24.0);
    assert_eq!(today(&["f32[10,20]", "f32[]"], "f32[10] reduce(a, b), dimensions={1}, to_apply=add"), (190.0, 844.0));
    let pool = "f32[2,4] reduce-window(a, b), window={size=4x5 stride=4x5}, to_apply=add";
    assert_eq!(today(&["f32[10,20]", "f32[]"], pool), (152.0, 836.0));
    assert_eq!(today(&["f32[2]"], "f32[1] slice(a), slice={[0:1]}"), (0.0, 8.0));
    assert_eq!(counts(Rules::Classic, &["f32[2]"], "f32[1] slice(a), slice={[0:1]}"), (0.0, 12.0));
    assert_eq!(today(&["f32[2]", "s32[]"], "f32[1] dynamic-slice(a, b), dynamic_slice_sizes={1}").1, 12.0);
    assert_eq!(today(&["f32[2]", "f32[1]", "s32[]"], "f32[2] dynamic-update-slice(a, b, c)").1, 12.0);
    let gather = "f32[2,3] gather(a, b), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, \
        index_vector_dim=1, slice_sizes={1,3}";
    assert_eq!(today(&["f32[3,3]", "s32[2]"], gather).1, 56.0);
    let scatter = "f32[3,3] scatter(a, b, c), update_window_dims={1}, inserted_window_dims={0}, \
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add";
    assert_eq!(today(&["f32[3,3]", "s32[2]", "f32[2,3]"], scatter), (6.0, 80.0));
    assert_eq!(today(&["f32[2,3]"], "f32[3,2]{0,1} transpose(a), dimensions={1,0}").1, 0.0);
}

#[test]
fn a_fusion_reads_only_the_slices_that_it_uses() {
    let fused = "fused { x = f32[100,8] parameter(0)  y = f32[1,8] parameter(1)
        row = f32[1,8] slice(x), slice={[3:4], [0:8]}  e = f32[1,8] exponential(y)  s = f32[1,8] add(e, y)
        ROOT p = f32[1,8] multiply(row, s) }";
    let cost = on_h100(&module(fused, &["f32[100,8]", "f32[1,8]"], "f32[1,8] fusion(a, b), kind=kLoop, calls=fused"));
    assert_eq!((cost.flops, cost.transcendentals, cost.bytes), (Some(16.0), Some(8.0), Some(96.0)));
}

#[test]
fn a_loop_is_multiplied_by_its_trips_or_is_unknown() {
    let parts = "body { x = f32[64] parameter(0)  ROOT y = f32[64] negate(x) }
        test { x = f32[64] parameter(0)  ROOT t = pred[] constant(true) }";
    let repeat =
        |config| on_h100(&module(parts, &["f32[64]"], &format!("f32[64] while(a), condition=test, body=body{config}")));
    let (once, fifty) = (
        on_h100(&module("", &["f32[64]"], "f32[64] negate(a)")),
        repeat(r#", backend_config={"known_trip_count":{"n":"50"}}"#),
    );
    assert_eq!((fifty.flops, fifty.seconds), (Some(3200.0), once.seconds.map(|seconds| 50.0 * seconds)));
    assert_eq!((repeat("").flops, repeat("").seconds), (None, None));
}

#[test]
fn library_calls_are_costed_and_others_are_unknown() {
    let call = |parameters: &[&str], result: &str, target: &str, rest: &str| {
        let operands = ["a", "b", "c"][..parameters.len()].join(", ");
        on_h100(&module(
            "",
            parameters,
            &format!("({result}, u8[4096]) custom-call({operands}), custom_call_target=\"{target}\"{rest}"),
        ))
    };
    let numbers =
        r#", backend_config={"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["1"]}}}"#;
    let gemm = call(&["bf16[8192,4096]", "bf16[4096,2048]"], "bf16[8192,2048]", "__cublas$gemm", numbers);
    let flops = 2.0 * 8192.0 * 4096.0 * 2048.0;
    assert_eq!((gemm.flops, gemm.bytes), (Some(flops), Some(2.0 * (8192.0 * 6144.0 + 4096.0 * 2048.0))));
    assert_eq!(gemm.seconds, Some(flops / 989e12 + 3e-6));
    let escaped = r#", backend_config="{\"dot_dimension_numbers\":{\"lhs_contracting_dimensions\":[\"0\"]}}""#;
    assert_eq!(call(&["f32[4,8]", "f32[4,2]"], "f32[8,2]", "__cublas$gemm", escaped).flops, Some(128.0));

    let (input, filter, output) = ("f32[2,10,4]", "f32[6,3,4]", "f32[2,8,6]");
    for (operands, result, target) in [
        ([input, filter], output, "Forward"),
        ([output, filter], input, "BackwardInput"),
        ([input, output], filter, "BackwardFilter"),
    ] {
        let cost =
            call(&operands, result, &format!("__cudnn$conv{target}"), ", window={size=3}, dim_labels=b0f_o0i->b0f");
        assert_eq!(cost.flops, Some(2.0 * 2.0 * 8.0 * 6.0 * 3.0 * 4.0), "{target}");
    }
    let scores = r#", backend_config={"cudnn_fmha_backend_config":{"intermediate_tensor_shape":{"dimensions":["1","2","16","16"]}}}"#;
    assert_eq!(
        call(&["bf16[1,16,2,8]"; 3], "bf16[1,2,16,8]", "__cudnn$fmhaSoftmax", scores).flops,
        Some(4.0 * 512.0 * 8.0)
    );

    let unknown = call(&["f32[4]"], "f32[4]", "mine", "");
    assert_eq!((unknown.flops, unknown.seconds, unknown.bytes), (None, None, Some(4128.0)));
}

#[test]
fn a_collective_is_a_ring_inside_a_machine_and_unknown_beyond() {
    let seconds = |groups| {
        on_h100(&module(
            "",
            &["f32[1000000]"],
            &format!("f32[1000000] all-reduce(a), replica_groups={groups}, to_apply=add"),
        ))
        .seconds
    };
    assert_eq!(seconds("{{0,1,2,3},{4,5,6,7}}"), Some(6e6 / 450e9 + 6.0 * 3e-6));
    assert_eq!(seconds("[2,4]<=[8]"), seconds("{{0,1,2,3}}"));
    assert_eq!([seconds("[1,512]<=[512]"), seconds("{}")], [None, None]);
}
