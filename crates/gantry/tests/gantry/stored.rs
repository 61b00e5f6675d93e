//! Files that releases wrote, of `stored/program.hlo`, in a folder for each format. They are never written again.

use std::fs;
use std::path::Path;

use gantry_plan::Plan;
use gantry_plan::trace::Trace;

use crate::support::Desk;

const FORMATS: [u32; 1] = [1];

fn stored(format: u32) -> Desk {
    let (desk, folder) = (Desk::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored"));
    desk.write("program.hlo", fs::read(folder.join("program.hlo")).unwrap());
    for name in ["plan.json", "trace.json", "profile.toml"] {
        desk.write(name, fs::read(folder.join(format.to_string()).join(name)).unwrap());
    }
    desk
}

#[test]
fn stored_plans_run_and_give_the_right_results() {
    for desk in FORMATS.map(stored) {
        for (name, backend) in [("plan.json", "cpu"), ("trace.json", "gpu")] {
            let report = desk.gantry(&format!("run --plan {name} --verify --json")).json();
            assert_eq!((&report["backend"], &report["verify"]["passed"]), (&backend.into(), &true.into()));
        }
    }
}

#[test]
fn stored_traces_keep_their_events() {
    for desk in FORMATS.map(stored) {
        let text = desk.read("trace.json");
        let trace = Trace::from_json(&text).unwrap();
        assert_eq!(trace.events.len(), text.matches(r#""ph":"X""#).count());
        assert!(trace.seconds() > 0.0 && trace.fits(&Plan::from_json(&text).unwrap()));
    }
}

#[test]
fn stored_profiles_keep_their_measurements() {
    for desk in FORMATS.map(stored) {
        let report = desk.gantry("plan program.hlo --device profile.toml --json").json();
        assert_eq!(report["provenance"]["time"], "measured");
    }
}
