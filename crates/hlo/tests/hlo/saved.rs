//! Files as people save them, and files that are not program text.

use gantry_hlo::read_bytes;

use crate::{DUMP, OPERATIONS_HLO, OPERATIONS_MLIR, PROGRAMS, SHARDED, read, refusal, without_spans};

#[test]
fn editors_and_systems_do_not_change_the_module() {
    for text in PROGRAMS {
        let clean = without_spans(read(text));
        for saved in [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            format!("\u{feff}{text}"),
            format!("\n \n{}\n\n", text.replace('\n', " \t\n\n")),
            text.replace("\n  ", "\n\t"),
            text.replace("\n  ", "\n\u{a0}\u{a0}"),
            text.trim_end().to_owned(),
        ] {
            assert_eq!(without_spans(read(&saved)), clean, "{saved:?}");
        }
    }
    let no_break = OPERATIONS_MLIR.replace(' ', "\u{a0}");
    assert_eq!(without_spans(read(&no_break)), without_spans(read(OPERATIONS_MLIR)));
}

#[test]
fn names_in_any_script_are_kept() {
    for text in [DUMP, SHARDED].map(|text| text.replace("train.py", "学習/über.py")) {
        assert!(read(&text).frames.iter().any(|frame| &*frame.file == "学習/über.py"));
    }
}

#[test]
fn a_file_that_stops_early_is_called_cut_off() {
    for (text, last_line) in
        [(OPERATIONS_HLO, "ROOT"), (OPERATIONS_MLIR, "return"), (DUMP, "ROOT"), (SHARDED, "return")]
    {
        let first = text.find(if text.contains("HloModule") { "parameter(" } else { "func.func" }).unwrap();
        for end in (first..text.rfind(last_line).unwrap()).step_by(37).filter(|&end| text.is_char_boundary(end)) {
            let message = gantry_hlo::read(&text[..end]).map(|_| ()).map_err(|error| error.message);
            assert!(message.clone().is_err_and(|it| it.contains("cut off")), "{message:?} for {}", &text[..end]);
        }
    }
}

#[test]
fn several_modules_are_named_as_such() {
    for text in PROGRAMS {
        assert!(refusal(&text.repeat(2)).contains("several modules"), "{}", refusal(&text.repeat(2)));
    }
    assert!(refusal(&[OPERATIONS_HLO, "module {}"].concat()).contains("several modules"));
}

#[test]
fn other_formats_say_what_they_are_and_what_to_do() {
    let utf16: Vec<u8> = "\u{feff}HloModule m".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, what, help) in [
        (&b"ML\xefR\x01StableHLO"[..], "MLIR bytecode", "as_text"),
        (b"\n\x05jit_f\x12\x04main\x1a\x02", "protocol buffer", "--xla_dump_hlo_as_text"),
        (b"\x1f\x8b\x08\x00", "compressed", "unpack"),
        (&utf16, "not UTF-8", "saved as UTF-8"),
        (b"ENTRY e { x = f32[] parameter(0), metadata={op_name=\"\xfcber\"} }", "not UTF-8", "UTF-8"),
        (b"module {\n\x1b[34mfunc.func\x1b[0m @f() { return } }", "colour codes", "straight to a file"),
        (b" \n", "empty", "as_text"),
        (b"'HloModule m\\n\\nENTRY e {\\n'", "Python", "print"),
        (b"\"module @m {\\n  func.func\\n}\"", "Python", "print"),
        (b"{ lambda ; a:f32[]. let b:f32[] = sin a in (b,) }", "jaxpr", "as_text"),
        (b"BufferAssignment:\nallocation 0: size 4", "buffer assignment", "folder"),
        (b"func.func @f() { return }\nmodule { vhlo.func_v1 @main() }", "several", "file"),
        (b"module { vhlo.func_v1 @main() }", "VHLO", "stablehlo-opt"),
    ] {
        let error = read_bytes(bytes).unwrap_err();
        assert!(error.message.contains(what) && error.help.as_ref().unwrap().contains(help), "{error:?}");
    }
}
