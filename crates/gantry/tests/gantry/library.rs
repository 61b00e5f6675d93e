//! The `gantry` crate's API.

use gantry::{
    Array, Backend, Device, DeviceArray, ElementType, ErrorKind, Executable, Plan, PlanOptions, Program, Runtime, Shape,
};

use crate::support::{Desk, MULTIPLY_ADD, SUM, X, Y, matrix};

const BACKENDS: [Backend; 3] = [Backend::Gpu, Backend::Cpu, Backend::Reference];

fn upload(runtime: &Runtime, values: [f32; 6]) -> DeviceArray {
    runtime.upload(&matrix(values)).unwrap()
}

#[test]
fn arrays_keep_their_values_through_later_runs_and_donation() {
    let donating = MULTIPLY_ADD.replace("jit_f", "jit_f, input_output_alias={ {}: (0, {}, may-alias) }");
    for text in [MULTIPLY_ADD, &donating] {
        for runtime in BACKENDS.map(|backend| Runtime::new(backend).unwrap()) {
            let mut executable = runtime.compile(&Program::read(text).unwrap()).unwrap();
            let (x, y) = (upload(&runtime, X), upload(&runtime, Y));
            let first = executable.run(vec![x.clone(), y.clone()]).unwrap().remove(0);
            let second = executable.run(vec![first.clone(), y.clone()]).unwrap().remove(0);
            let third = executable.run(vec![y.clone(), y]).unwrap().remove(0);
            drop((executable, runtime));
            assert_eq!(x.download().unwrap(), matrix(X));
            assert_eq!(first.download().unwrap(), matrix(SUM));
            assert_eq!(second.download().unwrap(), matrix([2.25, 2.0, 0.0, 36.0, 80.0, 726.0]));
            assert_eq!(third.download().unwrap(), matrix([0.75, 0.0, 0.0, 6.0, 12.0, 110.0]));
        }
    }
}

#[test]
fn wrong_inputs_are_errors_and_leave_the_executable_usable() {
    let runtimes = BACKENDS.map(|backend| Runtime::new(backend).unwrap());
    let other_gpu = Runtime::new(Backend::Gpu).unwrap();
    for runtime in &runtimes {
        let mut executable = runtime.compile(&Program::read(MULTIPLY_ADD).unwrap()).unwrap();
        let (x, flat) = (upload(runtime, X), runtime.upload(&Array::new(&[6], &Y).unwrap()).unwrap());
        for inputs in [vec![x.clone()], vec![x.clone(), flat], vec![x.clone(), upload(&other_gpu, Y)]] {
            assert_eq!(executable.run(inputs).unwrap_err().kind(), ErrorKind::Input);
        }
        assert_eq!(executable.run(vec![x, upload(runtime, Y)]).unwrap()[0].download().unwrap(), matrix(SUM));
    }
}

#[test]
fn a_saved_plan_loads_on_every_back_end_of_its_kind() {
    let desk = Desk::new();
    let plan = Program::read(MULTIPLY_ADD).unwrap().plan(&Device::built_in("webgpu").unwrap(), &PlanOptions::new());
    plan.unwrap().save(desk.path("p.json")).unwrap();
    let plan = Plan::open(desk.path("p.json")).unwrap();
    for runtime in [Backend::Gpu, Backend::Reference].map(|backend| Runtime::new(backend).unwrap()) {
        let outputs = runtime.load(&plan).unwrap().run(vec![upload(&runtime, X), upload(&runtime, Y)]).unwrap();
        assert_eq!(outputs[0].download().unwrap(), matrix(SUM));
    }
    assert_eq!(Runtime::with_threads(2).unwrap().load(&plan).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn errors_have_their_kinds() {
    assert_eq!(Program::read("ENTRY").unwrap_err().kind(), ErrorKind::Program);
    assert_eq!(Program::open("absent.hlo").unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(Array::new(&[2, 2], &X).unwrap_err().kind(), ErrorKind::Input);
    assert_eq!(Runtime::with_threads(0).unwrap_err().kind(), ErrorKind::Input);
    let endless = Shape::new(ElementType::F32, &[u64::MAX, 2]);
    assert_eq!(Array::filled(&endless, |_| {}).unwrap_err().kind(), ErrorKind::Device);
    let (program, device) = (Program::read(MULTIPLY_ADD).unwrap(), Device::built_in("h100").unwrap());
    for options in [PlanOptions::new().memory_budget(1), PlanOptions::new().streams(0)] {
        assert_eq!(program.plan(&device, &options).unwrap_err().kind(), ErrorKind::Plan);
    }
}

/// Other threads may hold these, which is part of the API.
const _: fn() = || {
    fn shared<T: Send + Sync>() {}
    fn movable<T: Send>() {}
    shared::<(Program, Plan, Runtime, DeviceArray, gantry::Error)>();
    movable::<Executable>();
};
