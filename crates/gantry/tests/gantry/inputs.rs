//! Arrays as users save them.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::{Desk, Outcome, SUM, X, Y, assert_has, matrix};

fn npy(descr: &str, fortran_order: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran_order { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

fn plain(values: [f32; 6]) -> Vec<u8> {
    npy("<f4", false, "(2, 3)", matrix(values).bytes())
}

fn npz(method: CompressionMethod, arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(array).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn stored(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    npz(CompressionMethod::Stored, arrays)
}

fn run(desk: &Desk, inputs: &str) -> Outcome {
    desk.gantry(&format!("run f.hlo --backend reference --outputs out.npz --inputs {inputs}"))
}

#[track_caller]
fn assert_gives_the_sum(desk: &Desk, inputs: &str) {
    run(desk, inputs).succeeds();
    assert_eq!(desk.array("out.npz", "f32[2,3]"), matrix(SUM), "{inputs}");
    std::fs::remove_file(desk.path("out.npz")).unwrap();
}

#[test]
fn every_way_of_saving_gives_the_same_result() {
    let desk = Desk::new();
    let by_columns = matrix([0, 3, 1, 4, 2, 5].map(|index| X[index]));
    desk.write("compressed.npz", npz(CompressionMethod::Deflated, &[("arr_1", plain(Y)), ("arr_0", plain(X))]));
    desk.write("named.npz", stored(&[("y", plain(Y)), ("p['x']", plain(X))]));
    desk.write("dotted.npz", stored(&[("y", plain(Y)), ("p.x", plain(X))]));
    desk.write("inner.npz", stored(&[("y", plain(Y)), ("x", plain(X))]));
    desk.write("mixed.npz", stored(&[("y", plain(Y)), ("arr_0", plain(X))]));
    desk.write("first.npy", plain(X));
    desk.write("p.x.npy", plain(X));
    desk.write("y.npy", plain(Y));
    desk.write("fortran.npy", npy("<f4", true, "(2, 3)", by_columns.bytes()));
    desk.write("big-endian.npy", npy(">f4", false, "(2, 3)", &X.map(f32::to_be_bytes).concat()));
    let header = br#"{"y":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},"__metadata__":{"format":"pt"},
        "p/x":{"dtype":"F32","shape":[2,3],"data_offsets":[24,48]}}  "#;
    desk.write(
        "w.safetensors",
        [&(header.len() as u64).to_le_bytes(), &header[..], matrix(Y).bytes(), matrix(X).bytes()].concat(),
    );
    for inputs in [
        "compressed.npz",
        "named.npz",
        "dotted.npz",
        "inner.npz",
        "mixed.npz",
        "first.npy y.npy",
        "y.npy --inputs p.x.npy",
        "fortran.npy y.npy",
        "big-endian.npy y.npy",
        "w.safetensors",
    ] {
        assert_gives_the_sum(&desk, inputs);
    }
}

#[test]
fn a_checkpoint_may_hold_more_but_numbered_arrays_may_not() {
    let desk = Desk::new();
    desk.write("more.npz", stored(&[("mask", plain(Y)), ("y", plain(Y)), ("p.x", plain(X))]));
    assert_has(&run(&desk, "more.npz").succeeds().stderr, &["does not take `mask`"]);
    assert_eq!(desk.array("out.npz", "f32[2,3]"), matrix(SUM));
    desk.write("shifted.npz", stored(&[("arr_0", plain(X)), ("arr_1", plain(X)), ("mask", plain(Y))]));
    run(&desk, "shifted.npz").fails(&["no parameter is named `mask`"]);
}

#[test]
fn the_program_may_follow_its_inputs_on_the_command_line() {
    let desk = Desk::new();
    desk.gantry("run --backend reference --inputs in.npz f.hlo").prints(&["1.5 2.0 0.0 12.0 20.0"]);
    desk.gantry("run f.hlo --inputs -").fails(&["standard input", "pipe"]);
}

#[test]
fn float64_is_converted_only_on_request() {
    let desk = Desk::new();
    let wide = npy("<f8", false, "(2, 3)", &Y.map(|value| f64::from(value).to_le_bytes()).concat());
    desk.write("wide.npz", stored(&[("arr_0", plain(X)), ("arr_1", wide)]));
    run(&desk, "wide.npz").fails(&["wide.npz", "arr_1", "float64", "f32[2,3]", "--convert"]);
    assert_gives_the_sum(&desk, "wide.npz --convert");
}

#[test]
fn a_conversion_never_changes_an_integer() {
    let desk = Desk::new();
    desk.write("f.hlo", "ENTRY e { ROOT n = s32[2] parameter(0) }");
    desk.write("n.npy", npy("<i8", false, "(2,)", &[7_i64, 1 << 40].map(i64::to_le_bytes).concat()));
    run(&desk, "n.npy --convert").fails(&["element 1", "1099511627776", "s32"]);
}

#[test]
fn bf16_travels_as_two_raw_bytes() {
    let desk = Desk::new();
    desk.write("f.hlo", "ENTRY e { x = bf16[2] parameter(0)  ROOT y = bf16[2] negate(x) }");
    desk.write("x.npy", npy("<V2", false, "(2,)", &[0x80, 0x3f, 0x00, 0xc0]));
    run(&desk, "x.npy").prints(&["-1.0 2.0"]);
    assert_eq!(desk.array("out.npz", "bf16[2]").bytes(), [0x80, 0xbf, 0x00, 0x40]);
    assert!(String::from_utf8_lossy(&std::fs::read(desk.path("out.npz")).unwrap()).contains("V2'"));
}

#[test]
fn tuples_are_flattened_depth_first() {
    let desk = Desk::new();
    desk.write(
        "f.hlo",
        "ENTRY e {
          p = ((f32[2,3]), f32[2,3]) parameter(0)
          inner = (f32[2,3]) get-tuple-element(p), index=0
          x = f32[2,3] get-tuple-element(inner), index=0
          y = f32[2,3] get-tuple-element(p), index=1
          product = f32[2,3] multiply(x, y)
          sum = f32[2,3] add(product, x)
          ROOT result = (f32[2,3]) tuple(sum)
        }",
    );
    assert_gives_the_sum(&desk, "in.npz");
}

#[test]
fn arrays_that_do_not_fit_are_named_with_the_cause() {
    let desk = Desk::new();
    let whole = stored(&[("arr_0", plain(X)), ("arr_1", plain(Y))]);
    let mut flipped = whole.clone();
    flipped[170] ^= 1;
    let second = |array| stored(&[("arr_0", plain(X)), ("arr_1", array)]);
    let cases: [(Vec<u8>, &[&str]); 11] = [
        (stored(&[("arr_0", plain(X))]), &["takes 2 arrays, but 1 was given", "keep_unused=True"]),
        (
            stored(&[("arr_0", plain(X)), ("arr_1", plain(Y)), ("arr_2", plain(Y))]),
            &["3 were given", "keep_unused=True"],
        ),
        (stored(&[("p.x", plain(X)), ("z", plain(Y))]), &["no parameter is named `z`", "`y`"]),
        (stored(&[("p.x", plain(X)), ("arr_0", plain(Y))]), &["both given for parameter 0"]),
        (second(npy("<f4", false, "(3, 2)", &[0; 24])), &["parameter 1 (y)", "f32[3,2]", "f32[2,3]"]),
        (second(npy("<f4", false, "(2, 3)", &[0; 20])), &["arr_1", "cut off"]),
        (second(npy("|O", false, "()", b"pickle")), &["arr_1", "jax.tree.leaves"]),
        (whole[..whole.len() / 2].to_vec(), &["cut off"]),
        (flipped, &["arr_0", "checksum"]),
        (b"1,2,3\n4,5,6\n".to_vec(), &["numpy.savez"]),
        (Vec::new(), &["empty"]),
    ];
    for (contents, message) in cases {
        desk.write("bad.npz", contents);
        run(&desk, "bad.npz").fails(&[&["bad.npz"], message].concat());
        assert!(!desk.path("out.npz").exists());
    }
}

#[test]
fn a_file_named_after_another_parameter_is_not_taken_in_order() {
    let desk = Desk::new();
    desk.write("y.npy", plain(Y));
    desk.write("other.npy", plain(X));
    run(&desk, "y.npy other.npy").fails(&["`y` is named after parameter 1"]);
}
