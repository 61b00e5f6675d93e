//! StableHLO, in both forms and of several ages.

use gantry_hlo::{Alias, LibraryCall, Module, Op};

use crate::{OPERATIONS_GENERIC, OPERATIONS_HLO, OPERATIONS_MLIR, SHARDED, find, read, results};

/// The values of `%r`, which has the type `shape`.
fn value(shape: &str, body: &str) -> Vec<f64> {
    results(&read(&format!("func.func @f() -> tensor<{shape}> {{\n{body}\nreturn %r : tensor<{shape}>\n}}"))).remove(0)
}

#[test]
fn both_forms_mean_what_xlas_own_translation_means() {
    let (hlo, pretty, generic) = (read(OPERATIONS_HLO), read(OPERATIONS_MLIR), read(OPERATIONS_GENERIC));
    let ops = |module: &Module| -> Vec<_> {
        let instructions = module.computations.iter().flat_map(|computation| &computation.instructions);
        instructions.map(|it| (it.op.clone(), it.shape.clone(), it.operands.clone(), it.attributes.clone())).collect()
    };
    assert_eq!(ops(&pretty), ops(&generic));
    assert_eq!((&pretty.aliases, &generic.aliases), (&hlo.aliases, &hlo.aliases));
    let shapes = hlo.entry().parameters.iter().flat_map(|&id| hlo.entry()[id].shape.leaves());
    let inputs = gantry_reference::random_inputs(shapes, 3);
    let expected = gantry_reference::run(&hlo, &inputs).unwrap();
    assert!(expected[0].to_f64s().iter().all(|value| value.is_normal()));
    assert_eq!(gantry_reference::run(&pretty, &inputs).unwrap(), expected);
}

#[test]
fn locations_give_scopes_and_stacks() {
    let module = read(SHARDED);
    let origin = &find(&module, "sharding_constraint.0").origin;
    assert_eq!((origin.scope.as_deref(), origin.span.line), (Some("jit(step)/blöck"), 5));
    let stack: Vec<_> = module.stack(origin).map(|frame| (&*frame.function, frame.line, frame.column)).collect();
    assert_eq!(stack, [("Dense.__call__", 270, 8), ("step", 12, 4)]);
    let fused = &find(&module, "all_reduce.4").origin;
    assert_eq!((fused.scope.as_deref(), module.user_frame(fused).unwrap().line), (Some("jit(step)/psum"), 20));
    assert_eq!(find(&module, "params__w__").origin.scope.as_deref(), Some("params['w']"));
}

#[test]
fn sharding_collectives_and_custom_calls_are_as_in_hlo() {
    let module = read(SHARDED);
    assert!(module.is_unpartitioned() && !read(OPERATIONS_MLIR).is_unpartitioned());
    assert_eq!(
        (module.attribute("num_partitions"), &module.aliases[..]),
        (Some("4"), &[Alias { parameter: 0, result: None }][..])
    );
    let sum = find(&module, "all_reduce.4");
    assert_eq!(
        (sum.op.opcode(), sum.attribute("replica_groups"), sum.attribute("channel_id")),
        ("all-reduce", Some("{{0,2},{1,3}}"), Some("7"))
    );
    assert_eq!(find(&module, "arg1").shape.to_string(), "f8e4m3fn[<=16]");
    let call = |name| LibraryCall::of(module.entry(), find(&module, name));
    assert_eq!(
        [call("sharding_constraint.0"), call("custom_call.3")],
        [Some(LibraryCall::Identity), Some(LibraryCall::Qr)]
    );
    let factor = find(&module, "custom_call.3");
    assert_eq!((module.entry().declared_aliases(factor), factor.setting("uplo")), (vec![(0, 0)], Some(76)));
    let Op::Constant(Some(weights)) = &find(&module, "weights").op else { panic!("not a constant") };
    assert_eq!(weights[0].to_f64s(), [1.0, 2.0]);
}

#[test]
fn constants_in_every_spelling() {
    let constant =
        |shape: &str, text: &str| value(shape, &format!("%r = stablehlo.constant dense<{text}> : tensor<{shape}>"));
    assert_eq!(constant("2xf16", "[0xFC00, 1.5]"), [f64::NEG_INFINITY, 1.5]);
    assert_eq!(constant("2xi16", "\"0xFFFF0200\""), [-1.0, 2.0]);
    assert_eq!(constant("3xi16", "\"0x0200\""), [2.0; 3]);
    assert_eq!(constant("2xi8", "[255, -128]"), [-1.0, -128.0]);
    assert_eq!(constant("2xi4", "\"0x0D03\""), [-3.0, 3.0]);
    assert_eq!(constant("3xi1", "\"0x010001\""), [1.0, 0.0, 1.0]);
    assert_eq!(constant("9xi1", "\"0x0501\""), [1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    assert_eq!(constant("2xcomplex<f32>", "(1.0,-2.0)"), [1.0, -2.0, 1.0, -2.0]);
    assert_eq!(constant("0x2xf32", ""), [0.0; 0]);
}

#[test]
fn a_splat_takes_no_room_and_an_elided_constant_is_marked() {
    let module = read(
        "func.func @main() {
          %huge = stablehlo.constant dense<1.0> : tensor<1000000x1000000xf32>
          %gone = stablehlo.constant dense_resource<__elided__> : tensor<9xf32>
          return
        }",
    );
    assert_eq!(
        [&find(&module, "huge").op, &find(&module, "gone").op],
        [&Op::Broadcast { dims: vec![] }, &Op::Constant(None)]
    );
}

const PAIR: &str = "%a = stablehlo.constant dense<[1.0, -2.0]> : tensor<2xf32>";

#[test]
fn chlos_shorthand_is_spelled_out() {
    let after_pair = |shape, body: &str| value(shape, &format!("{PAIR}\n{body}"));
    assert_eq!(after_pair("2xf32", "%r = chlo.square %a : tensor<2xf32> -> tensor<2xf32>"), [1.0, 4.0]);
    assert_eq!(
        after_pair("1xf32", "%r, %i = chlo.top_k(%a, k = 1) : tensor<2xf32> -> (tensor<1xf32>, tensor<1xi32>)"),
        [1.0]
    );
    let like = r#"%r = "chlo.constant_like"(%a) {value = 3.0 : f32} : (tensor<2xf32>) -> tensor<2xf32>"#;
    assert_eq!(after_pair("2xf32", like), [3.0, 3.0]);
    let sum = |dims| {
        let body = format!(
            "%b = stablehlo.iota dim = 0 : tensor<2x2xf32>
            %r = chlo.broadcast_add %a, %b {dims} : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>"
        );
        after_pair("2x2xf32", &body)
    };
    assert_eq!(
        [sum(""), sum("{broadcast_dimensions = array<i64: 0>}")],
        [[1.0, -2.0, 2.0, -1.0], [1.0, 1.0, -1.0, -1.0]]
    );
    let conjugate = "%a = chlo.constant dense<(1.0,2.0)> : tensor<complex<f32>>\n%r = chlo.conj %a : tensor<complex<f32>> -> tensor<complex<f32>>";
    assert_eq!(value("complex<f32>", conjugate), [1.0, -2.0]);
    for (test, expected) in
        [("is_inf", [1.0, 1.0, 0.0]), ("is_pos_inf", [1.0, 0.0, 0.0]), ("is_neg_inf", [0.0, 1.0, 0.0])]
    {
        let body = format!(
            "%a = chlo.constant dense<[0x7C00, 0xFC00, 0x7E00]> : tensor<3xf16>\n%r = chlo.{test} %a : tensor<3xf16> -> tensor<3xi1>"
        );
        assert_eq!(value("3xi1", &body), expected);
    }
}

#[test]
fn older_spellings_are_read() {
    let body = r#"%a = "mhlo.iota"() {iota_dimension = 0 : i64} : () -> tensor<6xi32>
        %b = "mhlo.slice"(%a) {limit_indices = dense<6> : tensor<1xi64>, start_indices = dense<1> : tensor<1xi64>, strides = dense<2> : tensor<1xi64>} : (tensor<6xi32>) -> tensor<3xi32>
        %c = arith.constant dense<3> : tensor<3xi32>
        %d = "mhlo.compare"(%b, %c) {comparison_direction = "GE"} : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
        %r = mhlo.convert(%d) : (tensor<3xi1>) -> tensor<3xi32>"#;
    assert_eq!(value("3xi32", body), [0.0, 1.0, 1.0]);
}

#[test]
fn a_reduction_may_use_outer_constants_and_a_wider_type() {
    let body = "%a = stablehlo.constant dense<100> : tensor<3xi8>
        %zero = stablehlo.constant dense<0> : tensor<i8>
        %cap = stablehlo.constant dense<250> : tensor<i32>
        %r = stablehlo.reduce(%a init: %zero) across dimensions = [0] : (tensor<3xi8>, tensor<i8>) -> tensor<i32>
         reducer(%x: tensor<i32>, %y: tensor<i32>) {
          %sum = stablehlo.add %x, %y : tensor<i32>
          %capped = stablehlo.minimum %sum, %cap : tensor<i32>
          stablehlo.return %capped : tensor<i32>
        }";
    assert_eq!(value("i32", body), [250.0]);
}

#[test]
fn dynamic_operations_run_where_their_shapes_are_static() {
    let after = |shape, body: &str| {
        let sizes = "%one = stablehlo.constant dense<1> : tensor<1xi64>\n%shape = stablehlo.constant dense<[2, 1]> : tensor<2xi64>";
        value(shape, &format!("{PAIR}\n{sizes}\n%zero = stablehlo.constant dense<0.0> : tensor<f32>\n{body}"))
    };
    assert_eq!(
        after(
            "2x1xf32",
            "%r = stablehlo.dynamic_reshape %a, %shape : (tensor<2xf32>, tensor<2xi64>) -> tensor<2x1xf32>"
        ),
        [1.0, -2.0]
    );
    assert_eq!(
        after("2x1xf32", "%r = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<2xi64>) -> tensor<2x1xf32>"),
        [0.0, 1.0]
    );
    assert_eq!(after("i32", "%r = stablehlo.get_dimension_size %a, dim = 0 : (tensor<2xf32>) -> tensor<i32>"), [2.0]);
    let pad = "%r = stablehlo.dynamic_pad %a, %zero, %one, %one, %one : (tensor<2xf32>, tensor<f32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<5xf32>";
    assert_eq!(after("5xf32", pad), [0.0, 1.0, 0.0, -2.0, 0.0]);
}

#[test]
fn shapes_without_a_bound_are_read_but_not_run() {
    let module = read(
        "func.func @main(%x: tensor<?xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
          %sum = stablehlo.add %x, %y : (tensor<?xf32>, tensor<4xf32>) -> tensor<4xf32>
          return %sum : tensor<4xf32>
        }",
    );
    assert!(matches!(find(&module, "sum").op, Op::Unknown(_)));
}
