//! `run --verify`, on plans with a kernel that has been made wrong.

use serde_json::Value;

use crate::support::{Desk, assert_has};

/// Only the body takes a sine.
const LOOP: &str = r#"HloModule jit_f
condition {
  state = (s32[], f32[8]) parameter(0)
  trip = s32[] get-tuple-element(state), index=0
  three = s32[] constant(3)
  ROOT more = pred[] compare(trip, three), direction=LT
}
body {
  state = (s32[], f32[8]) parameter(0)
  trip = s32[] get-tuple-element(state), index=0
  one = s32[] constant(1)
  next = s32[] add(trip, one)
  x = f32[8] get-tuple-element(state), index=1
  wave = f32[8] sine(x), metadata={op_name="jit(f)/while/sin" source_file="model.py" source_line=21}
  ROOT result = (s32[], f32[8]) tuple(next, wave)
}
ENTRY main {
  x = f32[8] parameter(0)
  zero = s32[] constant(0)
  grown = f32[8] exponential(x), metadata={op_name="jit(f)/exp" source_file="model.py" source_line=20}
  start = (s32[], f32[8]) tuple(zero, grown)
  loop = (s32[], f32[8]) while(start), condition=condition, body=body
  last = f32[8] get-tuple-element(loop), index=1
  ROOT flat = f32[8] tanh(last), metadata={op_name="jit(f)/tanh" source_file="model.py" source_line=22}
}"#;

/// Saves a plan whose kernels take a cosine where its module takes a sine.
fn save_wrong_plan(desk: &Desk, backend: &str) {
    desk.write("loop.hlo", LOOP);
    desk.gantry(&format!("plan loop.hlo --backend {backend} --fusion off --save p.json")).succeeds();
    let mut plan: Value = serde_json::from_str(&desk.read("p.json")).unwrap();
    let kernels = plan["kernels"].to_string();
    let wrong = kernels.replace("\"sin\"", "\"cos\"");
    assert_ne!(wrong, kernels);
    plan["kernels"] = serde_json::from_str(&wrong).unwrap();
    desk.write("wrong.json", plan.to_string());
}

#[test]
fn the_first_kernel_that_diverges_is_named_and_extracted() {
    for backend in ["gpu", "cpu"] {
        let desk = Desk::new();
        save_wrong_plan(&desk, backend);
        assert_eq!(desk.gantry("run --plan p.json --verify --json").json()["verify"]["passed"], true);

        let outcome = desk.gantry("run --plan wrong.json --verify --extract kernel.hlo --json");
        assert_eq!(outcome.status, Some(1));
        assert_has(&outcome.stderr, &["arr_0", "the first kernel that diverges", "model.py:21"]);
        let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!((&report["verify"]["passed"], &report["verify"]["wrong_outputs"]), (&false.into(), &[0].into()));

        let kernel = desk.read("kernel.hlo");
        assert!(kernel.contains("sine(") && !kernel.contains("tanh") && !kernel.contains("while("), "{kernel}");
        desk.gantry(&format!("run kernel.hlo --inputs kernel.hlo.npz --verify --backend {backend}"))
            .prints(&["passed"]);
    }
}

#[test]
fn the_tolerance_can_be_chosen() {
    let desk = Desk::new();
    save_wrong_plan(&desk, "cpu");
    desk.gantry("run --plan wrong.json --verify --tolerance 10").prints(&["passed"]);
}
