//! `run`.

use crate::support::{Desk, MULTIPLY_ADD, SUM, assert_has, finish, matrix};

#[test]
fn every_back_end_gives_the_result_and_its_report() {
    let desk = Desk::new();
    for backend in ["gpu", "cpu", "reference"] {
        let line = format!("run f.hlo --backend {backend} --inputs in.npz --outputs {backend}.npz --repeat 3 --json");
        let report = desk.gantry(&line).json();
        assert_eq!(desk.array(&format!("{backend}.npz"), "f32[2,3]"), matrix(SUM));
        assert_eq!((&report["backend"], &report["inputs"]), (&backend.into(), &"given".into()));
        assert_eq!(report["run_seconds"].as_array().unwrap().len(), 3);
        assert!(report["adapter"].is_string() && report["compile_seconds"].as_f64().unwrap() > 0.0);
        if backend != "reference" {
            assert_eq!(report["dispatches"], 1);
            assert!(report["allocated_bytes"].as_u64().unwrap() >= 72);
        }
    }
}

#[test]
fn what_is_planned_by_default_is_what_runs() {
    let desk = Desk::new();
    for flags in ["", "--backend gpu", "--backend cpu"] {
        desk.gantry(&format!("plan f.hlo --save planned.json {flags}")).succeeds();
        desk.gantry(&format!("run f.hlo --save ran.json {flags}")).succeeds();
        assert!(desk.read("planned.json") == desk.read("ran.json"), "{flags}");
    }
}

#[test]
fn every_repeat_starts_from_the_same_donated_inputs() {
    let desk = Desk::new();
    desk.write("d.hlo", MULTIPLY_ADD.replace("jit_f", "jit_f, input_output_alias={ {}: (0, {}, may-alias) }"));
    for backend in ["gpu", "cpu"] {
        desk.gantry(&format!("run d.hlo --backend {backend} --inputs in.npz --outputs out.npz --repeat 3 --verify"))
            .succeeds();
        assert_eq!(desk.array("out.npz", "f32[2,3]"), matrix(SUM));
    }
}

#[test]
fn random_inputs_are_seeded_and_announced() {
    let desk = Desk::new();
    let outputs = |flags: &str| {
        desk.gantry(&format!("run f.hlo --backend cpu --outputs out.npz {flags}")).prints(&["random", "seed"]);
        desk.array("out.npz", "f32[2,3]")
    };
    assert_eq!(outputs(""), outputs("--seed 0"));
    assert_ne!(outputs(""), outputs("--seed 1"));
}

#[test]
fn a_saved_plan_runs_on_the_kind_of_device_that_it_is_for() {
    let desk = Desk::new();
    for (device, backend, other) in [("webgpu", "gpu", "cpu"), ("cpu", "cpu", "gpu")] {
        desk.gantry(&format!("plan f.hlo --device {device} --save p.json")).succeeds();
        assert_eq!(
            desk.gantry("run --plan p.json --inputs in.npz --outputs out.npz --json").json()["backend"],
            backend
        );
        assert_eq!(desk.array("out.npz", "f32[2,3]"), matrix(SUM));
        desk.gantry(&format!("run --plan p.json --backend {other}")).fails(&[&format!("the plan is for `{device}`")]);
    }
}

#[test]
fn a_damaged_plan_is_refused() {
    let desk = Desk::new();
    desk.write("report.json", desk.gantry("plan f.hlo --backend cpu --save p.json --json").succeeds().stdout);
    let saved = desk.read("p.json");
    desk.write("cut.json", &saved[..saved.len() / 2]);
    desk.write("shifted.json", saved.replacen("\"offset\":0", "\"offset\":4096", 1));
    desk.gantry("run --plan report.json").fails(&["report.json", "--save"]);
    desk.gantry("run --plan cut.json").fails(&["cut.json", "not a whole"]);
    desk.gantry("run --plan shifted.json").fails(&["shifted.json", "not valid"]);
}

#[test]
fn only_auto_falls_back() {
    let desk = Desk::new();
    let without_gpu = |line| finish(desk.command(line).env("WGPU_ADAPTER_NAME", "no such adapter"), "");
    without_gpu("run f.hlo --backend gpu").fails(&["no such adapter"]);
    assert_eq!(without_gpu("run f.hlo --json").json()["backend"], "cpu");
}

#[test]
fn what_cannot_run_is_named_with_its_line_before_anything_is_written() {
    let desk = Desk::new();
    desk.write(
        "calls.hlo",
        r#"ENTRY main {
          x = f32[4] parameter(0)
          first = f32[4] custom-call(x), custom_call_target="mystery"
          ROOT second = f32[4] custom-call(first), custom_call_target="enigma"
        }"#,
    );
    desk.write("out.npz", "an earlier result");
    let before = desk.names();
    desk.gantry("plan calls.hlo --device h100").prints(&["unknown"]);
    for backend in ["gpu", "cpu", "reference"] {
        let outcome = desk.gantry(&format!("run calls.hlo --backend {backend} --outputs out.npz"));
        outcome.fails(&["line 3 (first)", "mystery", "line 4 (second)", "enigma"]);
    }
    assert_eq!((desk.names(), desk.read("out.npz")), (before, "an earlier result".into()));
}

#[test]
fn a_run_that_cannot_fit_is_refused_before_it_allocates() {
    let desk = Desk::new();
    let arrays = vec!["f64[2000000000]"; 2000].join(", ");
    desk.write("huge.hlo", format!("ENTRY e {{ ROOT x = ({arrays}) parameter(0) }}"));
    for backend in ["cpu", "reference"] {
        desk.gantry(&format!("run huge.hlo --backend {backend}")).fails(&["TiB of memory", "this machine has"]);
    }
}

#[test]
fn an_output_that_cannot_be_written_is_found_first() {
    let desk = Desk::new();
    desk.gantry("run absent.hlo --outputs nowhere/out.npz").fails(&["cannot write nowhere/out.npz", "folder"]);
    desk.gantry("run f.hlo --trace .").fails(&["it is a folder"]);
}

#[test]
fn an_output_never_replaces_what_is_read() {
    let desk = Desk::new();
    desk.gantry("plan f.hlo --save ./f.hlo").fails(&["f.hlo", "would replace"]);
    desk.gantry("run f.hlo --save same.json --trace same.json").fails(&["same.json", "would replace"]);
    assert_eq!(desk.read("f.hlo"), MULTIPLY_ADD);
}

#[test]
fn a_trace_has_an_event_for_the_kernel() {
    let desk = Desk::new();
    for backend in ["gpu", "cpu"] {
        let report = desk.gantry(&format!("run f.hlo --backend {backend} --trace t.json")).succeeds().stdout;
        assert_has(&report, &["measured", "predicted", "model.py:8"]);
        let trace: serde_json::Value = serde_json::from_str(&desk.read("t.json")).unwrap();
        assert_eq!(trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").count(), 1);
    }
}
