use std::ops::ControlFlow;
use std::sync::LazyLock;

use gantry_gpu::{Array, Error, Executable, Gpu, Run, block_on};
use gantry_hlo::Literal;
use gantry_plan::device::Family;
use gantry_plan::{Device, Options, Plan};

pub static GPU: LazyLock<Gpu> = LazyLock::new(|| block_on(Gpu::open()).expect("these tests need an adapter"));

/// A profile of each family that the adapter can run. The hardware one has only what every browser has.
pub fn families() -> [Device; 2] {
    let live = GPU.device();
    let mut hardware = Device::webgpu();
    hardware.limits.loop_iterations = live.limits.loop_iterations;
    [hardware, Device { family: Family::Software, cores: 2, occupancy: Device::lavapipe(2).occupancy, ..live.clone() }]
}

pub fn plan(text: &str, device: &Device) -> Plan {
    plan_with(text, device, &Options::default())
}

pub fn plan_with(text: &str, device: &Device, options: &Options) -> Plan {
    let module = gantry_hlo::read(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let plan = gantry_plan::plan(&module, device, options).unwrap();
    gantry_plan::check::check(&plan).unwrap();
    plan
}

pub fn try_compile(gpu: &Gpu, plan: &Plan) -> Result<Executable, Error> {
    block_on(gpu.compile(plan, &mut |_| ControlFlow::Continue(())))
}

pub fn compile(plan: &Plan) -> Executable {
    try_compile(&GPU, plan).unwrap_or_else(|error| panic!("{error}"))
}

pub fn upload(inputs: &[Literal]) -> Vec<Array> {
    inputs.iter().map(|input| block_on(GPU.upload(input)).unwrap()).collect()
}

pub fn download(arrays: &[Array]) -> Vec<Literal> {
    arrays.iter().map(|array| block_on(array.download()).unwrap()).collect()
}

pub fn random_inputs(plan: &Plan) -> Vec<Literal> {
    gantry_reference::random_inputs(plan.parameters.iter().map(|port| &port.shape), 7)
}

/// Runs a program, and asserts that its outputs are the reference's. Without inputs they are random.
pub fn agrees(text: &str, device: &Device, inputs: &[Literal]) -> (Plan, Run) {
    let plan = plan(text, device);
    let inputs = if inputs.is_empty() { random_inputs(&plan) } else { inputs.to_vec() };
    let run = block_on(compile(&plan).run(upload(&inputs))).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_outputs(text, &inputs, &run, &device.name);
    (plan, run)
}

pub fn assert_outputs(text: &str, inputs: &[Literal], run: &Run, context: &str) {
    let expected = gantry_reference::run(&gantry_hlo::read(text).unwrap(), inputs).unwrap();
    assert_eq!(run.outputs.len(), expected.len());
    for (number, (got, expected)) in download(&run.outputs).iter().zip(&expected).enumerate() {
        if let Some(difference) = gantry_reference::compare(got, expected) {
            assert!(difference.is_tolerable(), "output {number} on {context}: {difference}\n{text}");
        }
    }
}
