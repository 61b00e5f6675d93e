//! Each fault is named, with its place.

use crate::refusal;

#[test]
fn an_error_shows_its_line() {
    let expected = "error: `z` is not defined earlier in this computation
 --> test:3:26
  |
3 |   ROOT y = f32[4] add(x, %z)
  |                          ^^";
    let text = "ENTRY e {\n  x = f32[4] parameter(0)\n  ROOT y = f32[4] add(x, %z)\n}";
    for text in [text.to_owned(), text.replace('\n', "\r\n"), format!("\u{feff}{text}")] {
        assert_eq!(refusal(&text), expected);
    }
}

#[test]
fn faults_in_hlo() {
    for (line, cause) in [
        ("x = f32[4] negate(x)", "defined twice"),
        ("y = f33[4] negate(x)", "expected a shape"),
        ("y = f32[4] negate(f32[5] x)", "written here as f32[5]"),
        ("y = f32[4] add(x)", "takes 2 operands"),
        ("y = f32[4] not(x)", "integers or pred"),
        ("y = f32[4] parameter(2)", "no parameter 1"),
        ("y = f32[3] constant({1, 2})", "needs 3 values"),
        ("y = s8[] constant(200)", "not a value of type s8"),
        ("y = f32[5] reshape(x)", "has 4 elements"),
        ("y = f32[2] slice(x), slice={[3:5]}", "not a range"),
        ("y = f32[4] reverse(x), dimensions={1}", "rank 1"),
        ("y = f32[4] reverse(x)", "`dimensions` is missing"),
        ("y = f32[4] reverse(x), dimensions={0}, dimensions={0}", "given twice"),
        ("y = f32[4]{0,1} negate(x)", "layout lists 2"),
        ("y = f32[4] call(x), to_apply=e", "no computation named `e`"),
        ("y = f32[4] get-tuple-element(x), index=0", "not a tuple"),
        ("y = f32[] dot(x, x), lhs_contracting_dims={0}", "contracted extents"),
        (
            "y = f32[4] custom-call(x), custom_call_target=\"f\", output_to_operand_aliasing={{}: (1, {})}",
            "does not exist",
        ),
    ] {
        let message = refusal(&format!("ENTRY e {{\n  x = f32[4] parameter(0)\n  {line}\n}}\n"));
        assert!(message.contains(cause) && message.contains("test:3:"), "{message}");
    }
}

#[test]
fn faults_in_stablehlo() {
    for (line, cause) in [
        ("%x = stablehlo.negate %x : T", "defined twice"),
        ("%y = stablehlo.negate %z : T", "`%z` is not defined"),
        ("%y = stablehlo.negate %x#1 : T", "`%x#1` is not defined"),
        ("%y = stablehlo.negate %x : (tensor<5xf32>) -> T", "written here as f32[5]"),
        ("%y = stablehlo.negate %x : tensor<5xf32>", "should be f32[4]"),
        ("%y:2 = stablehlo.negate %x : T", "names 2 results"),
        ("%y = stablehlo.reverse %x : T", "`dimensions` is missing"),
        ("%y = stablehlo.reverse %x, dims = [-1] : T", "out of range"),
        ("%y = stablehlo.compare XX, %x, %x : (T, T) -> tensor<4xi1>", "not a known `comparison_direction`"),
        ("%y = stablehlo.constant dense<[1.0, 2.0]> : T", "needs 4 values"),
        ("%y = stablehlo.constant dense<\"0x0000\"> : T", "do not fill"),
        ("%y = stablehlo.convert %x : (T) -> tensor<*xf32>", "no rank"),
        ("%y = stablehlo.convert %x : (T) -> tensor<4x!quant.uniform<i8:f32, 0.5>>", "quantized"),
        ("%y = call @missing(%x) : (T) -> T", "no function `@missing`"),
        ("%y = call @main(%x) : (T) -> T", "calls itself"),
        ("%y = \"stablehlo.sort\"(%x) : (T) -> T", "needs 1 region"),
        (
            "%y = \"stablehlo.map\"(%x) ({ ^bb0(%a: tensor<f32>): stablehlo.return %x : T }) : (T) -> T",
            "not a constant",
        ),
        (
            "%y = \"stablehlo.dot_general\"(%x, %x) {dot_dimension_numbers = #stablehlo.dot<lhs = [0]>} : (T, T) -> T",
            "`lhs` is not known",
        ),
        ("return %x : T", "operations follow"),
        ("Warning: this line came from a log", "expected an operation"),
        ("12.5 seconds", "expected an operation"),
        ("^next:", "no branches"),
    ] {
        let text =
            format!("func.func @main(%x: T) -> T {{\n  %w = stablehlo.abs %x : T\n  {line}\n  return %x : T\n}}\n");
        let message = refusal(&text.replace(" T", " tensor<4xf32>").replace("(T", "(tensor<4xf32>"));
        assert!(message.contains(cause) && message.contains("test:3:"), "{message}");
    }
    assert!(refusal("func.func @f() { return }\nfunc.func @g() { return }").contains("`@main`"));
    assert!(refusal("func.func @f() -> tensor<f32> { return }").contains("should return f32[]"));
    assert!(refusal("module {}").contains("no function"));
}
