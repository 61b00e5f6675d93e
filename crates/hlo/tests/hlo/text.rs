//! HLO as its many producers write it.

use gantry_hlo::{Alias, Op};

use crate::{DUMP, OPERATIONS_HLO, PROGRAMS, find, read, results, without_spans};

#[test]
fn printing_and_reading_back_gives_the_same_module() {
    for text in [DUMP, OPERATIONS_HLO] {
        assert_eq!(without_spans(read(&read(text).to_string())), without_spans(read(text)));
    }
    // StableHLO's regions may repeat a name, which the first printing changes.
    for printed in PROGRAMS.map(|text| read(text).to_string()) {
        assert_eq!(read(&printed).to_string(), printed);
    }
}

#[test]
fn a_dump_keeps_what_gantry_does_not_interpret() {
    let module = read(DUMP);
    assert!(module.is_scheduled && !module.is_unpartitioned());
    assert_eq!(module.aliases, [Alias { parameter: 0, result: Some(0) }, Alias { parameter: 1, result: None }]);
    assert_eq!(
        (find(&module, "start").op.opcode(), find(&module, "start").group_size()),
        ("all-reduce-start", Some(4))
    );
    assert_eq!(find(&module, "factor").attribute_text("backend_config").unwrap(), r#"{"a": "}"}"#);
    assert_eq!(find(&module, "fusion.2").attribute_text("deduplicated_name").unwrap(), "fusion.1");
    assert_eq!(find(&module, "narrow").shape.to_string(), "f8e4m3fn[<=16]");
    assert_eq!(find(&module, "table").op, Op::Constant(None));
}

#[test]
fn asynchronous_shorthand_is_counted_as_xla_counts_it() {
    let module = read(DUMP);
    assert_eq!(find(&module, "scatter").op.opcode(), "async-start");
    assert_eq!(find(&module, "scatter.reduce-scatter").group_size(), Some(4));
    assert_eq!((module.computations.len(), module.instruction_count()), (4, 21));
}

#[test]
fn source_lines_come_from_tables_or_from_the_instruction() {
    let module = read(DUMP);
    let stack =
        |name| -> Vec<_> { module.stack(&find(&module, name).origin).map(|it| (&*it.function, it.line)).collect() };
    // Every `parent_frame_id` of this file is one too high, as JAX 0.10 prints them.
    assert_eq!(stack("fusion.2"), [("Dense.__call__", 270), ("step", 12)]);
    assert_eq!(&*module.user_frame(&find(&module, "fusion.2").origin).unwrap().file, "train.py");
    assert_eq!(stack("t"), [("", 7)]);
    assert_eq!(find(&module, "t").origin.scope.as_deref(), Some("jit(step)/blöck/tanh"));
}

#[test]
fn constants_keep_their_bits() {
    let module = read(
        "ENTRY e { ROOT c = (f32[3], bf16[], u64[], f32[]) constant(({-0, 1e-45, -inf}, 0.3, 18446744073709551615, nan(0x1))) }",
    );
    let Op::Constant(Some(literals)) = &find(&module, "c").op else { panic!("not a constant") };
    let bits: Vec<u64> = literals.iter().flat_map(|literal| literal.bits()).collect();
    assert_eq!(bits, [0x8000_0000, 1, 0xff80_0000, 0x3e9a, u64::MAX, 0x7f80_0001]);
    assert_eq!(without_spans(read(&module.to_string())), without_spans(module));
}

#[test]
fn hand_written_text_needs_no_header_entry_or_root() {
    assert_eq!(results(&read("main {\n a = s32[] constant(2)\n b = s32[] negate(a)\n}")), [[-2.0]]);
}

#[test]
fn what_only_some_back_ends_allow_is_read_but_not_interpreted() {
    let is_unknown = |header, root| {
        let module =
            read(&format!("{header} ENTRY e {{ x = f32[4] parameter(0)  i = s32[1] parameter(1)  ROOT r = {root} }}"));
        matches!(find(&module, "r").op, Op::Unknown(_))
    };
    assert!(is_unknown("HloModule m, is_scheduled=true", "bf16[4] negate(x)"));
    assert!(is_unknown("", "f32[?] negate(x)"));
    assert!(is_unknown("", "f32[2] dynamic-slice(x, i), dynamic_slice_sizes={2}"));
    assert!(!is_unknown("HloModule m, is_scheduled=true", "bf16[4] convert(x)"));
}
