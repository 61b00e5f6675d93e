use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::ControlFlow;

use gantry_cpu::{Error, Executable};
use gantry_hlo::ElementType::{F32, S32};
use gantry_hlo::Literal;
use gantry_plan::{Device, Options};

use crate::support::{finely_cut, module, plan};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        unsafe { System.dealloc(at, layout) }
    }
}

/// Multiplies a small matrix by itself until the counter is zero.
const COUNTDOWN: &str = "
    more { s = (s32[], f32[8,8]) parameter(0)  i = s32[] get-tuple-element(s), index=0  zero = s32[] constant(0)
        ROOT r = pred[] compare(i, zero), direction=GT }
    step { s = (s32[], f32[8,8]) parameter(0)  i = s32[] get-tuple-element(s), index=0  one = s32[] constant(1)
        x = f32[8,8] get-tuple-element(s), index=1  j = s32[] subtract(i, one)
        y = f32[8,8] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}  z = f32[8,8] tanh(y)
        ROOT r = (s32[], f32[8,8]) tuple(j, z) } ---
    i = s32[] parameter(0)  x = f32[8,8] parameter(1)  s = (s32[], f32[8,8]) tuple(i, x)
    ROOT r = (s32[], f32[8,8]) while(s), condition=more, body=step";

const NEGATE: &str = "x = f32[300] parameter(0)  ROOT r = f32[300] negate(x)";

fn countdown(trips: u32) -> Vec<Literal> {
    vec![Literal::scalar(S32, trips.into()), Literal::zeros(F32, [8, 8])]
}

fn filled(value: f32) -> Literal {
    Literal::from_values(F32, [300], &[value; 300]).unwrap()
}

#[test]
fn a_loop_of_tiny_kernels_allocates_nothing_and_stays_on_its_thread() {
    let mut executable = Executable::new(&plan(&module(COUNTDOWN), 8)).unwrap();
    let [few, many] = [3, 3000].map(|trips| {
        let (inputs, before) = (countdown(trips), ALLOCATIONS.get());
        executable.run(inputs).unwrap();
        ALLOCATIONS.get() - before
    });
    assert_eq!(few, many);
    assert!(executable.dispatches() > 6000);
    assert!(executable.adapter().starts_with("1 thread,"));
}

#[test]
fn results_are_the_same_on_every_run() {
    let module = module(
        "x = f32[300,700] parameter(0)  i = s32[300,1] parameter(1)  zero = f32[] constant(0)
         d = f32[300,300] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}
         s = f32[300,700] scatter(x, i, x), update_window_dims={1}, inserted_window_dims={0},
             scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add
         all = f32[] reduce(s, zero), dimensions={0,1}, to_apply=add
         ROOT r = (f32[300,300], f32[300,700], f32[]) tuple(d, s, all)",
    );
    let plan = plan(&module, 7);
    let inputs = gantry_reference::random_inputs(plan.parameters.iter().map(|port| &port.shape), 1);
    let first = Executable::new(&plan).unwrap().run(inputs.clone()).unwrap();
    let mut executable = Executable::new(&plan).unwrap();
    assert!(executable.adapter().starts_with("7 threads,"));
    (0..10).for_each(|_| assert!(executable.run(inputs.clone()).unwrap() == first));
}

#[test]
fn an_output_is_reused_only_once_the_caller_has_dropped_it() {
    let mut executable = Executable::new(&plan(&module(NEGATE), 1)).unwrap();
    let kept = executable.run(vec![filled(1.0)]).unwrap();
    let dropped = executable.run(vec![filled(2.0)]).unwrap()[0].bytes().as_ptr();
    let last = executable.run(vec![filled(3.0)]).unwrap();
    assert_eq!((&kept[0], &last[0], last[0].bytes().as_ptr()), (&filled(-1.0), &filled(-3.0), dropped));
}

#[test]
fn a_donated_input_is_overwritten_unless_the_caller_keeps_a_clone() {
    let text = format!("HloModule m, input_output_alias={{ {{}}: (0, {{}}, may-alias) }}\nENTRY main {{ {NEGATE} }}");
    let mut executable = Executable::new(&plan(&gantry_hlo::read(&text).unwrap(), 1)).unwrap();
    let input = filled(1.0);
    assert!(executable.donates(0));
    assert_eq!(executable.run(vec![input.clone()]).unwrap(), [filled(-1.0)]);
    assert_eq!(input, filled(1.0));
    let address = input.bytes().as_ptr();
    assert_eq!(executable.run(vec![input]).unwrap()[0].bytes().as_ptr(), address);
}

#[test]
fn a_trace_has_each_piece_and_an_observer_sees_each_trip() {
    let mut executable = Executable::new(&finely_cut(&module(NEGATE))).unwrap();
    assert_eq!(executable.run_traced(vec![filled(1.0)]).unwrap().1.events.len(), 3);
    assert_eq!(executable.dispatches(), 1);

    let (mut executable, mut counters) = (Executable::new(&plan(&module(COUNTDOWN), 1)).unwrap(), Vec::new());
    let mut observe = |_, _, contents: Literal| {
        counters.extend((contents.shape().element == S32).then(|| contents.values::<i32>()[0]));
        if counters.last() == Some(&96) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    executable.run_observed(countdown(100), &mut observe).unwrap();
    assert!(counters.ends_with(&[99, 98, 97, 96]), "{counters:?}");
}

#[test]
fn wrong_inputs_and_plans_are_refused() {
    let (module, refusal) = (module(NEGATE), |plan| Executable::new(plan).err().unwrap());
    let mut plan = plan(&module, 1);
    let mut executable = Executable::new(&plan).unwrap();
    assert_eq!(executable.run(Vec::new()), Err(Error::InputCount { expected: 1, given: 0 }));
    let error = executable.run(vec![Literal::zeros(S32, [300])]).unwrap_err();
    assert_eq!(error.to_string(), "input 0 (x) must be f32[300], and is s32[300]");
    assert_eq!(executable.run(vec![filled(1.0)]).unwrap(), [filled(-1.0)]);

    let for_gpu = gantry_plan::plan(&module, &Device::lavapipe(2), &Options::default()).unwrap();
    assert_eq!(refusal(&for_gpu), Error::Device("lavapipe".into()));
    plan.buffers[0].offset = 64;
    assert!(matches!(refusal(&plan), Error::Damaged(_)));
}
