use super::Dump;
use crate::plan::{Action, BufferKind, Provenance, Repeat};
use crate::report::Summary;
use crate::{Device, Error, Options, Plan, Policy, plan};

const MODULE: &str = r#"HloModule m, is_scheduled=true
squared { p = f32[256] parameter(0)  ROOT q = f32[256] multiply(p, p) }
reversed { r = f32[256] parameter(0)  ROOT s = f32[256] reverse(r), dimensions={0} }
body {
  state = (f32[256], f32[256]) parameter(0)
  v = f32[256] get-tuple-element(state), index=0
  fixed = f32[256] get-tuple-element(state), index=1
  sum.1 = f32[256] add(v, fixed)
  ROOT next = (f32[256], f32[256]) tuple(sum.1, fixed)
}
test { tested = (f32[256], f32[256]) parameter(0)  ROOT yes = pred[] constant(true) }
ENTRY main {
  x = f32[256] parameter(0)
  fusion.1 = f32[256] fusion(x), kind=kLoop, calls=squared, metadata={deduplicated_name="fusion.2"}
  fusion.2 = f32[256] fusion(fusion.1), kind=kLoop, calls=squared, metadata={deduplicated_name="fusion.2"}
  start = (f32[256], f32[256]) tuple(fusion.2, x)
  loop = (f32[256], f32[256]) while(start), condition=test, body=body, backend_config={"known_trip_count":{"n":"5"}}
  last = f32[256] get-tuple-element(loop), index=0
  fusion.3 = f32[256] fusion(last), kind=kLoop, calls=reversed
  ROOT out = f32[16,16] bitcast(fusion.3)
}"#;

const ASSIGNMENT: &str = "BufferAssignment:
allocation 0: size 1024, output shape is |f32[16,16]|, maybe-live-out:
 value: <9 fusion.3 @0> (size=1024,offset=0): f32[256]{0}
 value: <1 fusion.1 @0> (size=1024,offset=0): f32[256]{0}
allocation 1: 0x55d0, size 1024, parameter 0, shape |f32[256]| at ShapeIndex {}:
 value: <0 x @0> (size=1024,offset=0): f32[256]{0}
allocation 2: size 4, thread-local:
 value: <20 p @0> (size=4,offset=0): f32[]
allocation 3: size 1296, preallocated-temp:
 value: <2 fusion.2 @0> (size=1024,offset=256): f32[256]{0}
 value: <3 start{} @0> (size=16,offset=1280): (f32[256]{0}, f32[256]{0})
 value: <4 state{0} (phi) @0> (size=1024,offset=256): f32[256]{0}
 value: <5 sum.1 @0> (size=1024,offset=256): f32[256]{0}
";

const THUNKS: &str =
    "001: kCustomKernel [source | next=002 (1)] fusion_1 grid: [2, 1, 1] threads: [128, 1, 1]  shared_memory: 0 bytes
kKernel\t, kernel = s, launch dimensions = blocks: {4, 1, 1}, threads/block: {64, 1, 1}
003: kCustomKernel [prev=002 (1) | sink] s__1 grid: [8, 2, 1] threads: [32, 1, 1]  shared_memory: 0 bytes";

fn planned(text: &str, assignment: Option<&str>) -> Result<Plan, Error> {
    let dump = Dump { buffer_assignment: assignment.map(Into::into), thunks: assignment.map(|_| THUNKS.into()) };
    let options = Options { policy: Some(Policy::AsWritten), dump, ..Options::default() };
    plan(&gantry_hlo::read(text).unwrap(), &Device::built_in("h100").unwrap(), &options)
}

#[test]
fn a_folder_gives_xlas_own_addresses_and_launches() {
    for assignment in [ASSIGNMENT.to_owned(), format!("\u{feff}{}", ASSIGNMENT.replace('\n', "\r\n"))] {
        let plan = planned(MODULE, Some(&assignment)).unwrap();
        let summary = Summary::of(&plan);
        assert_eq!((summary.temp_bytes, summary.total_bytes, summary.lower_bound_bytes), (1296, 3344, 1024));
        assert_eq!([summary.provenance.memory, summary.provenance.launches], [Provenance::Imported; 2]);
        assert!(!summary.runnable);
        let describe = |step: &crate::plan::Step| {
            let written = &plan.buffers[step.writes[0]];
            let grids: Vec<_> = step.imported_launches.iter().map(|launch| launch.workgroups[0]).collect();
            format!("{} {}+{} {grids:?}", step.name, written.allocation.0, written.offset)
        };
        let steps: Vec<String> = plan.steps.iter().map(describe).collect();
        assert_eq!(steps, ["fusion.1 0+0 [2]", "fusion.2 2+256 [2]", "loop 2+256 []", "fusion.3 0+0 [4, 8]"]);
    }
}

#[test]
fn a_loop_carries_only_what_it_changes_and_has_xlas_trip_count() {
    let plan = planned(MODULE, None).unwrap();
    let Action::Loop { repeat, body, state } = &plan.steps[2].action else { panic!("not a loop") };
    assert_eq!((repeat, state.len()), (&Repeat::Count(5), 1));
    assert!(body[0].reads.contains(&plan.parameters[0].buffer));
    assert_eq!(plan.steps[2].cost.flops, Some(5.0 * 256.0));
}

#[test]
fn without_a_folder_the_addresses_are_an_estimate_and_say_so() {
    let thrice = "HloModule m, is_scheduled=true
        ENTRY e { x = f32[64] parameter(0)  a = f32[64] copy(x)  b = f32[64] copy(a)  ROOT c = f32[64] copy(b) }";
    // `a` uses the output.
    assert_eq!(Summary::of(&planned(thrice, None).unwrap()).temp_bytes, 256);

    let summary = Summary::of(&planned(MODULE, None).unwrap());
    // Both squares and the loop work in place; the reversal cannot.
    assert_eq!((summary.temp_bytes, summary.total_bytes), (1024, 3 * 1024 + 1));
    assert_eq!([summary.provenance.schedule, summary.provenance.memory], [Provenance::Imported, Provenance::Modelled]);
    assert!(summary.notes[0].contains("estimate"));
}

#[test]
fn an_assignment_that_is_damaged_or_foreign_is_refused() {
    let message = |assignment: &str| planned(MODULE, Some(assignment)).unwrap_err().to_string();
    assert!(message(&ASSIGNMENT.replace("fusion.3", "fusion.7")).contains("no place for `fusion.3`"));
    assert!(message(&ASSIGNMENT[..ASSIGNMENT.find("allocation 3").unwrap()]).contains("cut off"));
    assert!(message(&ASSIGNMENT[..ASSIGNMENT.len() - 16]).contains("line 13"));
    assert!(message(&ASSIGNMENT.replace("size 1296", "size 1000")).contains("line 10"));
}

#[test]
fn a_module_that_xla_has_not_compiled_is_refused() {
    let error = planned("ENTRY e { x = f32[4] parameter(0)  ROOT y = f32[4] negate(x) }", None).unwrap_err();
    assert!(error.to_string().contains("has not compiled"));
}

#[test]
fn an_asynchronous_pair_overlaps_and_keeps_its_buffers() {
    let text = "HloModule m, is_scheduled=true
        ENTRY e {
            x = f32[64] parameter(0)
            n = f32[64] negate(x)
            start = (f32[64], f32[256]) all-gather-start(n), replica_groups={{0,1,2,3}}, dimensions={0}
            meanwhile = f32[64] abs(x)
            done = f32[256] all-gather-done(start)
            ROOT both = f32[320] concatenate(done, meanwhile), dimensions={0}
        }";
    let plan = planned(text, None).unwrap();
    let steps: Vec<_> =
        plan.steps.iter().map(|step| (step.stream, step.waits_for.clone(), step.writes.len())).collect();
    assert_eq!(steps, [(0, vec![], 1), (1, vec![0], 1), (0, vec![], 1), (0, vec![1], 0), (0, vec![], 1)]);
    assert_eq!(plan.steps[3].reads, [plan.steps[0].writes[0], plan.steps[1].writes[0]]);
    assert_eq!(plan.steps[4].reads[0], plan.steps[1].writes[0]);
}

#[test]
fn tiles_pad_and_host_memory_is_not_counted() {
    let text = "HloModule m, is_scheduled=true
        ENTRY e {
            x = f32[3,100]{1,0:T(8,128)} parameter(0)
            away = f32[3,100]{1,0:T(8,128)S(5)} copy(x)
            ROOT back = f32[3,100]{1,0:T(8,128)} copy(away)
        }";
    let plan = planned(text, None).unwrap();
    assert_eq!([BufferKind::Parameter, BufferKind::Temp].map(|kind| plan.allocated_bytes(kind)), [4096, 0]);
    assert!(plan.notes.iter().any(|note| note.contains("host memory")));
}

#[test]
fn a_sharded_module_says_that_its_sizes_are_global() {
    let is_labelled = |text: &str| {
        let plan = plan(&gantry_hlo::read(text).unwrap(), &Device::cpu(2), &Options::default()).unwrap();
        plan.notes.iter().any(|note| note.contains("sizes are global"))
    };
    let hlo = "ENTRY e { x = f32[4] parameter(0), sharding={devices=[2]<=[2]}  ROOT y = f32[4] negate(x) }";
    assert!(is_labelled(hlo));
    assert!(!is_labelled(&hlo.replace("devices=[2]<=[2]", "replicated")));
    assert!(!is_labelled(&format!("HloModule m, is_scheduled=true\n{hlo}")));
}
