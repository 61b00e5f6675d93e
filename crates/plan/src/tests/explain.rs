//! Streams, budgets, reports and explanations of real programs.

use serde_json::json;

use super::{h100, planned, streams};
use crate::explain::{self, KeptBy};
use crate::report::{Report, Summary};
use crate::{Device, Error, Fusion, Options, diff, plan};

const TOWERS: &str = include_str!("../../../../examples/towers.hlo");

const RESIDUAL: &str = r#"ENTRY main {
  x = f32[256,64] parameter(0)
  w = f32[64,64] parameter(1)
  skip = f32[256,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0},
    metadata={op_name="jit(f)/stem/dot_general" source_file="model.py" source_line=3}
  gram = f32[256,256] dot(skip, skip), lhs_contracting_dims={1}, rhs_contracting_dims={1},
    metadata={op_name="jit(f)/mix/dot_general" source_file="model.py" source_line=7}
  mixed = f32[256,64] dot(gram, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT out = f32[64,64] dot(mixed, skip), lhs_contracting_dims={0}, rhs_contracting_dims={0},
    metadata={op_name="jit(f)/head/dot_general" source_file="model.py" source_line=9}
}"#;

fn simply(options: Options) -> Options {
    Options { fusion: Some(Fusion::Simple), ..options }
}

#[test]
fn the_peak_names_what_is_live_and_what_keeps_it() {
    let peak = explain::peak(&planned(RESIDUAL, &h100(), &simply(streams(1)))).unwrap();
    assert_eq!((peak.step_name.as_str(), peak.live_bytes), ("mixed", 384 << 10));
    assert_eq!(peak.buffers.iter().map(|live| live.name.as_str()).collect::<Vec<_>>(), ["gram", "skip", "mixed"]);
    assert!(matches!(&peak.buffers[1].kept_by, KeptBy::Use { step: 3, .. }));
    let text = peak.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("256 KiB f32[256,256] model.py:7 gram mix/dot_general"), "{text}");
    assert!(text.contains("kept for step 3 model.py:9 out head/dot_general"), "{text}");
}

#[test]
fn streams_show_the_time_gained_and_the_memory_paid() {
    for device in [h100(), Device::webgpu()] {
        let [one, two, any] = [streams(1), streams(2), Options::default()]
            .map(|options| Summary::of(&planned(TOWERS, &device, &simply(options))));
        assert_eq!((one.streams, one.overlap, two.streams), (1, None, 2));
        assert!(any.known_seconds < two.known_seconds && two.known_seconds < one.known_seconds);
        let overlap = any.overlap.unwrap();
        assert!((overlap.seconds_gained - (one.known_seconds - any.known_seconds)).abs() < 1e-12);
        assert_eq!(overlap.bytes_paid, any.total_bytes - one.total_bytes);
    }
}

#[test]
fn kernels_that_fill_the_device_get_no_second_stream() {
    let text = "ENTRY main {
      x = f32[4096,4096] parameter(0)
      a = f32[4096,4096] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      b = f32[4096,4096] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}
      ROOT both = (f32[4096,4096], f32[4096,4096]) tuple(a, b)
    }";
    assert_eq!(Summary::of(&planned(text, &h100(), &Options::default())).streams, 1);
}

#[test]
fn a_budget_costs_time_and_then_fails_with_the_peak() {
    let module = gantry_hlo::read(TOWERS).unwrap();
    for fusion in [Fusion::Simple, Fusion::Full] {
        let within = |memory_budget| {
            let options = Options { fusion: Some(fusion), memory_budget, ..Options::default() };
            plan(&module, &h100(), &options).map(|plan| Summary::of(&plan))
        };
        let free = within(None).unwrap();
        let Err(error @ Error::OverBudget { needed, .. }) = &within(Some(1)) else { panic!("one byte is enough") };
        assert!(error.to_string().contains("is live at the peak"), "{error}");
        let tight = within(Some(*needed)).unwrap();
        assert!(tight.total_bytes <= *needed && *needed < free.total_bytes, "{fusion}");
        assert!(tight.known_seconds > free.known_seconds, "{fusion}");
    }
}

#[test]
fn a_diff_has_both_sides_and_the_scopes_that_changed() {
    let of = |text: &str| planned(text, &h100(), &simply(streams(1)));
    let (a, b) = (of(RESIDUAL), of(&RESIDUAL.replace("jit(f)", "jit(g)").replace("256", "512")));
    assert_eq!(diff(&a, &a).groups, []);
    let diff = diff(&a, &b);
    assert_eq!((diff.a.kernels, diff.b.kernels), (4, 4));
    assert_eq!(diff.peak_b.unwrap().live_bytes, 1280 << 10);
    let mix = diff.groups.iter().find(|group| group.name == "mix/dot_general").unwrap();
    assert_eq!([mix.a.traffic_bytes, mix.b.traffic_bytes], [320.0 * 1024.0, 1152.0 * 1024.0]);
}

#[test]
fn the_report_has_the_fields_that_scripts_rely_on() {
    let report = |text, device| json!(Report::of(&planned(text, &device, &simply(streams(1)))));
    let gpu = report(RESIDUAL, Device::webgpu());
    let figures = json!({
        "format": 1, "kernels": 4, "streams": 1, "temp_bytes": 384 << 10, "lower_bound_bytes": 384 << 10,
        "output_bytes": 16 << 10, "parameter_bytes": 80 << 10, "total_bytes": 480 << 10,
    });
    figures.as_object().unwrap().iter().for_each(|(name, figure)| assert_eq!(&gpu[name], figure, "{name}"));
    assert!(gpu["predicted_seconds"].as_f64().unwrap() > 0.0);
    let step = &gpu["steps"][1];
    assert_eq!(json!([step["name"], step["stream"], step["waits_for"], step["wave"]]), json!(["gram", 0, [], 1]));
    assert_eq!(step["reads"], gpu["steps"][0]["writes"]);
    assert!(step["workgroups"][2].is_u64() && step["workgroup_size"][2].is_u64());
    let written = &gpu["buffers"][step["writes"][0].as_u64().unwrap() as usize];
    assert_eq!(json!([written["kind"], written["size"]]), json!(["temp", 256 << 10]));
    assert!(written["allocation"].is_u64() && written["offset"].is_u64());

    let cpu = report(include_str!("../../../../examples/lstm.hlo"), Device::cpu(4));
    let repeat = cpu["steps"].as_array().unwrap().iter().find(|step| step["kind"] == "loop").unwrap();
    let list = |step: &serde_json::Value, name: &str| step[name].as_array().unwrap().clone();
    for inner in repeat["bodies"][0].as_array().unwrap() {
        assert_eq!(inner["partitions"].is_array(), inner["kind"] == "kernel");
        assert!(list(inner, "writes").iter().all(|write| list(repeat, "writes").contains(write)));
    }
}
