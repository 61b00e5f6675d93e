//! `plan` and `diff`.

use crate::support::{Desk, MULTIPLY_ADD, assert_has, example};

fn desk_with(name: &str) -> Desk {
    let desk = Desk::new();
    desk.write(name, example(name));
    desk
}

#[test]
fn the_report_has_the_fields_that_scripts_rely_on() {
    let report = Desk::new().gantry("plan f.hlo --device webgpu --json").json();
    let figures = [
        ("format", 1),
        ("kernels", 1),
        ("streams", 1),
        ("temp_bytes", 0),
        ("output_bytes", 24),
        ("parameter_bytes", 48),
        ("total_bytes", 72),
        ("lower_bound_bytes", 0),
    ];
    for (field, value) in figures {
        assert_eq!(report[field], value, "{field}");
    }
    assert!(report["predicted_seconds"].as_f64().unwrap() > 0.0);
    let step = &report["steps"][0];
    assert_eq!((&step["stream"], &step["wave"], &step["workgroups"]), (&0.into(), &0.into(), &[1, 1, 1].into()));
    let written = &report["buffers"][step["writes"][0].as_u64().unwrap() as usize];
    assert_eq!((&written["kind"], &written["offset"], &written["size"]), (&"output".into(), &0.into(), &24.into()));
}

#[test]
fn the_summary_leads_to_source_lines() {
    let desk = desk_with("mlp.hlo");
    desk.gantry("plan mlp.hlo --device h100").prints(&[
        "jit_mlp on h100",
        "live at the peak",
        "programs.py:",
        "slowest",
    ]);
    desk.gantry("plan mlp.hlo --device h100 --steps").prints(&["waits for", "[block: "]);
    desk.gantry("plan mlp.hlo --device webgpu --emit wgsl").prints(&["// Step 0", "@compute"]);
    desk.gantry("plan mlp.hlo --device h100 --emit hlo").prints(&["HloModule jit_mlp", " dot("]);
}

#[test]
fn a_peak_of_many_buffers_is_added_up_by_source_line() {
    let desk = Desk::new();
    let iota = |n| {
        format!(
            "s{n} = f32[{n},256] iota(), iota_dimension=0, metadata={{op_name=\"jit(f)/jit(main)/layer/iota[axis=0]\" \
             source_file=\"/home/model.py\" source_line={}}}\n",
            n % 2 + 7
        )
    };
    let root = "ROOT all = (f32[1,256], f32[2,256], f32[3,256], f32[4,256]) tuple(s1, s2, s3, s4)";
    desk.write("many.hlo", format!("ENTRY e {{\n{}{root}\n}}", [1, 2, 3, 4].map(iota).concat()));
    desk.gantry("plan many.hlo --device h100 --top 2").prints(&[
        " model.py:7  s4  layer/iota\n",
        "3.00 KiB  in 2 more",
        "6.00 KiB  in 2 buffers  model.py:7",
        "4.00 KiB  in 2 buffers  model.py:8",
    ]);
}

#[test]
fn threads_bound_the_partitions() {
    let desk = desk_with("softmax.mlir");
    let most_pieces = |threads: u32| {
        let report = desk.gantry(&format!("plan softmax.mlir --threads {threads} --json")).json();
        let partitions = report["steps"].as_array().unwrap().iter().filter_map(|step| step["partitions"].as_array());
        partitions.map(|counts| counts.iter().map(|count| count.as_u64().unwrap()).product::<u64>()).max().unwrap()
    };
    assert!(most_pieces(1) == 1 && most_pieces(4) >= 4);
    desk.gantry("plan softmax.mlir --threads 2 --device h100").fails(&["--threads"]);
}

#[test]
fn the_outlined_module_gives_the_same_results() {
    let desk = Desk::new();
    desk.write("wide.hlo", MULTIPLY_ADD.replace("[2,3]", "[512,256]"));
    let outlined = desk.gantry("plan wide.hlo --threads 4 --emit outlined").succeeds().stdout;
    assert_has(&outlined, &["outer_dimension_partitions=", " call("]);
    desk.write("outlined.hlo", outlined);
    let [plain, outlined] = ["wide", "outlined"].map(|name| {
        desk.gantry(&format!("run {name}.hlo --backend cpu --outputs out.npz")).succeeds();
        desk.array("out.npz", "f32[512,256]")
    });
    assert!(plain == outlined);
}

#[test]
fn a_budget_that_cannot_be_met_lists_the_peak_and_saves_nothing() {
    let desk = desk_with("mlp.hlo");
    let before = desk.names();
    desk.gantry("plan mlp.hlo --device h100 --memory-budget 1MiB --save p.json").fails(&["1.00 MiB", "programs.py:"]);
    assert_eq!(desk.names(), before);
    desk.gantry("plan mlp.hlo --device h100 --memory-budget 1.5GB").succeeds();
}

#[test]
fn a_saved_plan_reports_as_it_did() {
    let desk = desk_with("towers.hlo");
    let report = desk.gantry("plan towers.hlo --device h100 --save p.json --json").json();
    assert_eq!(desk.gantry("plan p.json --json").json(), report);
    desk.gantry("plan p.json --streams 1").fails(&["saved plan is fixed"]);
}

#[test]
fn diff_compares_policies_and_programs() {
    let desk = desk_with("softmax.mlir");
    let kernels =
        |flags| desk.gantry(&format!("plan softmax.mlir --device h100 --json {flags}")).json()["kernels"].clone();
    let diff = desk.gantry("diff softmax.mlir --policy-b classic --device h100 --json").json();
    assert_eq!((&diff["a"]["kernels"], &diff["b"]["kernels"]), (&kernels(""), &kernels("--policy classic")));
    assert_ne!(diff["a"]["kernels"], diff["b"]["kernels"]);
    let rows = ["jit_f", "jit_softmax", "kernels", "traffic", "total memory", "predicted time", "%"];
    desk.gantry("diff f.hlo softmax.mlir --device h100").prints(&rows);
}
