//! Large programs are read, and those past a limit are refused by name.

use std::fmt::Write;

use crate::{read, refusal};

/// A walk that took even one small frame for each instruction would overflow this stack many times over.
#[test]
fn a_long_chain_needs_no_stack() {
    const LENGTH: usize = 50_000;
    let (mut hlo, mut mlir) =
        (String::from("e {\nv0 = f32[] parameter(0)\n"), String::from("func.func @f(%0: f32) -> f32 {\n"));
    for number in 1..LENGTH {
        writeln!(hlo, "v{number} = f32[] abs(v{})", number - 1).unwrap();
        writeln!(mlir, "%{number} = mhlo.abs %{} : f32", number - 1).unwrap();
    }
    let texts = [hlo + "}", format!("{mlir}return %{} : f32\n}}", LENGTH - 1)];
    let count = move || texts.map(|text| read(&text).instruction_count());
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(count);
    assert_eq!(thread.unwrap().join().unwrap(), [LENGTH; 2]);
}

#[test]
fn deep_nesting_is_refused() {
    let deep = |open: &str| open.repeat(100_000);
    for text in [
        format!("e {{ x = {}f32[]{} parameter(0) }}", deep("("), deep(")")),
        format!("func.func @f(%x: {}f32{}) {{ return }}", deep("tuple<"), deep(">")),
        format!("func.func @f() {{ {}{} }}", deep("\"a.b\"() ({"), deep("})")),
        format!("#a = loc({}unknown{})", deep("\"name\"("), deep(")")),
        "!a = tuple<!a>\nfunc.func @f(%x: !a) { return }".to_owned(),
    ] {
        assert!(refusal(&text).contains("nested deeper than the limit"), "{}", refusal(&text));
    }
}

#[test]
fn sizes_that_overflow_are_refused() {
    for (shape, cause) in [
        ("f32[4294967296,4294967296]".to_owned(), "larger than the limit"),
        ("f32[0,4294967296,4294967296]".to_owned(), "larger than the limit"),
        ("f32[99999999999999999999]".to_owned(), "out of range"),
        ("f32[-1]".to_owned(), "out of range"),
        (format!("f32[{}1]", "1,".repeat(64)), "rank is 65"),
        (format!("({})", ["u8[4503599627370496]"; 600].join(", ")), "together pass the limit"),
    ] {
        assert!(refusal(&format!("e {{ x = {shape} parameter(0) }}")).contains(cause), "{shape}");
    }
    let splat = "func.func @f() { %x = stablehlo.constant dense<1.0> : tensor<4294967296x4294967296xf32>\nreturn }";
    assert!(refusal(splat).contains("larger than the limit"));
}

#[test]
fn calls_that_are_too_deep_or_multiply_are_refused() {
    let tower = |height: usize, calls: usize| {
        let level = |level: usize| {
            let call = |number| format!("c{number} = f32[] call(), to_apply=f{}\n", level - 1);
            format!("f{level} {{\n{}}}\n", (0..calls).map(call).collect::<String>())
        };
        format!("f0 {{ x = f32[] constant(0) }}\n{}", (1..=height).map(level).collect::<String>())
    };
    assert_eq!(read(&tower(200, 1)).computations.len(), 201);
    assert!(refusal(&tower(201, 1)).contains("calls nest deeper"));
    assert!(refusal(&tower(40, 2)).contains("with its calls inlined"));
}

#[test]
fn aliases_cannot_blow_a_short_text_up() {
    let doubling =
        |first: &str, next: &dyn Fn(usize) -> String| first.to_owned() + &(1..60).map(next).collect::<String>();
    let padding = " ".repeat(1 << 14);
    let types = doubling("!t0 = f32\n", &|n| format!("!t{n} = tuple<!t{0}, !t{0}>{padding}\n", n - 1));
    assert!(refusal(&(types + "func.func @f(%x: !t30) { return }")).contains("type aliases"));
    let places = doubling("#l0 = loc(\"a\"(\"f\"(\"a.py\":1:1)))\n", &|n| {
        format!("#l{n} = loc(callsite(#l{0} at #l{0}))\n", n - 1)
    });
    assert!(read(&(places + "func.func @f(%x: f32 loc(#l59)) { return }")).frames.len() < 10_000);
}
