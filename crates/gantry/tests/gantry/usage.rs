//! `check`, `devices`, and what all commands share.

use crate::support::{Desk, MULTIPLY_ADD, assert_has, example, finish};

#[test]
fn check_counts_a_file_or_standard_input() {
    let desk = Desk::new();
    let report = desk.gantry("check f.hlo --json").json();
    assert_eq!((&report["computations"], &report["instructions"]), (&1.into(), &4.into()));
    assert_eq!(finish(&mut desk.command("check - --json"), MULTIPLY_ADD).json(), report);
    desk.gantry("check f.hlo --parameters").prints(&["4 instructions in 1 computation", "arr_0  f32[2,3]  p['x']"]);
}

#[test]
fn the_dialect_is_told_by_content() {
    let desk = Desk::new();
    desk.write("misnamed.hlo", example("softmax.mlir"));
    let printed = desk.gantry("check misnamed.hlo --print").succeeds().stdout;
    assert_has(&printed, &["HloModule jit_softmax", "exponential("]);
    finish(&mut desk.command("check -"), &printed).prints(&["is valid"]);
}

#[test]
fn text_as_windows_saves_it_reads_the_same() {
    let desk = Desk::new();
    desk.write("windows.hlo", format!("\u{feff}{}", MULTIPLY_ADD.replace('\n', "\r\n")));
    let plan = |name| desk.gantry(&format!("plan {name} --device h100 --json")).json();
    assert_eq!(plan("windows.hlo"), plan("f.hlo"));
}

#[test]
fn a_bad_file_is_named_with_the_place_and_cause() {
    let desk = Desk::new();
    desk.write("shape.hlo", MULTIPLY_ADD.replace("sum = f32[2,3]", "sum = f32[2,4]"));
    desk.write("cut.hlo", &MULTIPLY_ADD[..200]);
    desk.write("empty.hlo", "");
    for command in ["check", "plan", "run", "view", "diff f.hlo"] {
        desk.gantry(&format!("{command} shape.hlo")).fails(&["shape.hlo:6:", "f32[2,4]"]);
    }
    desk.gantry("check cut.hlo --json").fails(&["cut.hlo", "cut off"]);
    desk.gantry("check empty.hlo").fails(&["empty"]);
    desk.gantry("check in.npz").fails(&["in.npz", "archive"]);
    desk.gantry("check absent.hlo").fails(&["cannot read absent.hlo"]);
}

#[test]
fn wrong_usage_exits_with_two() {
    let desk = Desk::new();
    for line in [
        "",
        "fly",
        "plan",
        "plan f.hlo --streams 0",
        "plan f.hlo --policy worst",
        "plan f.hlo --memory-budget lots",
        "run",
        "run --inputs in.npz",
        "run f.hlo --repeat 0",
        "run f.hlo --threads 0",
        "run f.hlo --plan p.json",
        "run --plan p.json --streams 2",
        "run f.hlo --backend reference --trace t.json",
        "diff f.hlo",
        "diff - -",
        "view f.hlo --port 70000",
    ] {
        let outcome = desk.gantry(line);
        assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(2), ""), "{line}: {}", outcome.stderr);
    }
}

#[test]
fn version_help_and_completions_are_results() {
    let desk = Desk::new();
    desk.gantry("--version").prints(&[concat!("gantry ", env!("CARGO_PKG_VERSION"))]);
    desk.gantry("run --help").prints(&["--inputs"]);
    for shell in ["bash", "zsh", "fish", "powershell"] {
        desk.gantry(&format!("completions {shell}")).prints(&["memory-budget"]);
    }
}

#[test]
fn a_reader_that_leaves_early_is_no_failure() {
    let desk = Desk::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = finish(desk.command("plan f.hlo --device h100").stdout(writer), "").succeeds();
    assert_eq!(outcome.stderr, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let desk = Desk::new();
    let full = std::fs::File::create("/dev/full").unwrap();
    finish(desk.command("check f.hlo").stdout(full), "").fails(&["cannot write to standard output"]);
}

#[test]
fn names_cannot_drive_the_terminal() {
    let desk = Desk::new();
    desk.write("escape.hlo", MULTIPLY_ADD.replace("jit(f)/add", r"\033[2Jgone"));
    let summary = desk.gantry("plan escape.hlo --device h100").succeeds().stdout;
    assert!(summary.contains("[2Jgone") && !summary.contains('\x1b'), "{summary}");
}

#[test]
fn devices_lists_profiles_and_prints_one_that_plan_takes() {
    let desk = Desk::new();
    desk.gantry("devices").prints(&["h100", "a100", "v100", "p100", "webgpu", "cpu", "--backend auto takes"]);
    assert_ne!(desk.gantry("devices --json").json()["adapters"].as_array().unwrap().len(), 0);
    desk.write("mine.toml", desk.gantry("devices v100").succeeds().stdout);
    let plan = |device| desk.gantry(&format!("plan f.hlo --json --device {device}")).json();
    assert_eq!(plan("mine.toml"), plan("v100"));
    desk.write("bad.toml", "base = 'h100'\ncores = 0");
    desk.gantry("plan f.hlo --device bad.toml").fails(&["bad.toml", "cores"]);
    desk.gantry("plan f.hlo --device h1000").fails(&["h1000", "h100, a100"]);
}
