use gantry_cpu::{Executable, VectorSet};
use gantry_hlo::{Literal, Module};
use gantry_plan::launch::Launch;
use gantry_plan::launch::cpu::leading_axes;
use gantry_plan::{Device, Options, Plan};

const COMPUTATIONS: &str = "
add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }
max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] maximum(a, b) }
";

/// `body` is the entry's instructions, after any other computations and a line of `---`.
pub fn module(body: &str) -> Module {
    let (others, entry) = body.split_once("---").unwrap_or(("", body));
    let text = format!("HloModule test\n{COMPUTATIONS}\n{others}\nENTRY main {{\n{entry}\n}}");
    gantry_hlo::read(&text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn plan(module: &Module, threads: u32) -> Plan {
    gantry_plan::plan(module, &Device::cpu(threads), &Options::default()).unwrap()
}

/// For three threads, with every axis cut however small the kernel is.
pub fn finely_cut(module: &Module) -> Plan {
    let mut plan = plan(module, 3);
    for (kernel, launch) in plan.kernels.iter().zip(&mut plan.launches) {
        let Launch::Cpu(launch) = launch else { unreachable!() };
        let counts =
            |part| leading_axes(part).iter().zip([3, 2, 2]).map(|(&extent, count)| extent.min(count)).collect();
        launch.partitions = kernel.parts.iter().map(counts).collect();
    }
    plan
}

pub fn sets() -> impl Iterator<Item = VectorSet> {
    VectorSet::ALL.into_iter().filter(|set| set.is_available())
}

pub fn run(plan: &Plan, set: VectorSet, inputs: &[Literal]) -> Vec<Literal> {
    Executable::with_vector_set(plan, set).unwrap().run(inputs.to_vec()).unwrap()
}

/// Whole numbers in a range, so that sums of their products are exact in any order.
pub fn whole_inputs(plan: &Plan, range: std::ops::RangeInclusive<i32>) -> Vec<Literal> {
    let mut rng = fastrand::Rng::with_seed(5);
    let inputs = plan.parameters.iter().map(|port| {
        let values: Vec<f64> = (0..port.shape.elements()).map(|_| rng.i32(range.clone()).into()).collect();
        Literal::from_f64s(port.shape.element, port.shape.dims.clone(), &values).unwrap()
    });
    inputs.collect()
}

/// The program gives the reference interpreter's results, to within a relative error, whole and in pieces.
pub fn check_within(body: &str, range: std::ops::RangeInclusive<i32>, tolerance: f64) {
    let module = module(body);
    let plans = [plan(&module, 1), finely_cut(&module)];
    let inputs = whole_inputs(&plans[0], range);
    let expected = gantry_reference::run(&module, &inputs).unwrap();
    for (plan, set) in plans.iter().flat_map(|plan| sets().map(move |set| (plan, set))) {
        for (position, (got, expected)) in run(plan, set, &inputs).iter().zip(&expected).enumerate() {
            if let Some(difference) = gantry_reference::compare(got, expected).filter(|it| it.error > tolerance) {
                panic!("result {position}, {set:?}, {} threads: {difference}\n{body}", plan.device.cores);
            }
        }
    }
}

pub fn check(body: &str) {
    check_within(body, -3..=3, 0.0);
}

/// As HLO writes a list.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}
