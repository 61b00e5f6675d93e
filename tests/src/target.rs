//! The ways to compute a module's results.

use std::fmt;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use gantry_gpu::{Gpu, block_on};
use gantry_hlo::{ArrayShape, Literal, Module};
use gantry_plan::device::{DeviceKind, Family};
use gantry_plan::{Device, Options, Plan};

static GPU: LazyLock<Gpu> = LazyLock::new(|| block_on(Gpu::open()).expect("these tests need a GPU adapter"));

#[derive(Clone, Debug)]
pub enum Target {
    Reference,
    /// The reference, after the planner has rewritten composite operations.
    Expanded,
    /// A plan, on the CPU if it is for one and otherwise on the GPU.
    Planned(Box<(Device, Options)>),
}

#[derive(Clone, Debug)]
pub enum Failure {
    /// The plan or the back end says that it cannot run the program.
    Refused(String),
    /// Any other error, or a panic.
    Broken(String),
    Wrong(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(why) => write!(f, "refused: {why}"),
            Self::Broken(why) => write!(f, "failed: {why}"),
            Self::Wrong(why) => write!(f, "wrong: {why}"),
        }
    }
}

fn broken(error: impl ToString) -> Failure {
    Failure::Broken(error.to_string())
}

/// The adapter's limits with the kernels of a software device.
pub fn software() -> Device {
    let (live, model) = (GPU.device().clone(), Device::lavapipe(2));
    Device { limits: live.limits, features: live.features, name: "software".into(), ..model }
}

/// The adapter's limits with the kernels of a hardware GPU.
pub fn hardware() -> Device {
    let (live, model) = (GPU.device().clone(), Device::webgpu());
    Device { limits: live.limits, features: live.features, name: "hardware".into(), family: Family::Hardware, ..model }
}

/// A hardware GPU with only what every browser offers: few bindings, no subgroups, and nothing of 64 bits.
pub fn browser() -> Device {
    let mut device = Device { name: "browser".into(), ..Device::webgpu() };
    device.limits.loop_iterations = GPU.device().limits.loop_iterations;
    device
}

impl Target {
    pub fn planned(device: Device, options: Options) -> Self {
        Self::Planned(Box::new((device, options)))
    }

    /// `reference`, `expanded`, `cpu`, `software`, `hardware` or `browser`, with the default options.
    pub fn named(name: &str) -> Option<Self> {
        let device = match name {
            "reference" => return Some(Self::Reference),
            "expanded" => return Some(Self::Expanded),
            "cpu" => gantry_cpu::device(Some(2)),
            "software" => software(),
            "hardware" => hardware(),
            "browser" => browser(),
            _ => return None,
        };
        Some(Self::planned(device, Options::default()))
    }

    pub fn device(&self) -> Option<&Device> {
        if let Self::Planned(planned) = self { Some(&planned.0) } else { None }
    }

    /// Gives `None` for a CUDA profile, whose plan is only checked.
    pub fn run(&self, module: &Module, inputs: &[Literal]) -> Result<Option<Vec<Literal>>, Failure> {
        catch_unwind(AssertUnwindSafe(|| self.execute(module, inputs))).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(broken(format!("panic: {}", message.unwrap_or_default())))
        })
    }

    fn execute(&self, module: &Module, inputs: &[Literal]) -> Result<Option<Vec<Literal>>, Failure> {
        let (device, options) = match self {
            Self::Reference => return interpret(module, inputs).map(Some),
            Self::Expanded => return interpret_expanded(module, inputs).map(Some),
            Self::Planned(planned) => &**planned,
        };
        let plan = gantry_plan::plan(module, device, options).map_err(broken)?;
        gantry_plan::check::check(&plan).map_err(broken)?;
        match device.kind {
            DeviceKind::Cuda => Ok(None),
            DeviceKind::Cpu => run_on_cpu(&plan, inputs).map(Some).map_err(|error| match error {
                gantry_cpu::Error::Refused(why) => Failure::Refused(why),
                other => broken(other),
            }),
            DeviceKind::Wgpu => block_on(run_on_gpu(&plan, inputs)).map(Some).map_err(|error| match error {
                gantry_gpu::Error::Unsupported(why) => Failure::Refused(why),
                other => broken(other),
            }),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (device, options) = match self {
            Self::Reference => return f.write_str("reference"),
            Self::Expanded => return f.write_str("expanded"),
            Self::Planned(planned) => &**planned,
        };
        write!(f, "{}", device.name)?;
        if device.kind == DeviceKind::Cpu {
            write!(f, ", {} threads", device.cores)?;
        }
        options.policy.iter().try_for_each(|policy| write!(f, ", policy {policy}"))?;
        options.fusion.iter().try_for_each(|fusion| write!(f, ", fusion {fusion}"))?;
        options.streams.iter().try_for_each(|streams| write!(f, ", {streams} streams"))
    }
}

fn interpret(module: &Module, inputs: &[Literal]) -> Result<Vec<Literal>, Failure> {
    gantry_reference::run(module, inputs).map_err(|error| match error {
        gantry_reference::Error::Unsupported(_) => Failure::Refused(error.to_string()),
        other => broken(other),
    })
}

/// Expanding may change the type of a port, but never its bytes.
fn interpret_expanded(module: &Module, inputs: &[Literal]) -> Result<Vec<Literal>, Failure> {
    let retyped = |arrays: &[Literal], shapes: Vec<&ArrayShape>| {
        let pairs = arrays.iter().zip(shapes);
        let arrays = pairs.map(|(array, shape)| array.reinterpret(shape.element, shape.dims.clone()));
        arrays.collect::<Option<Vec<_>>>().ok_or_else(|| broken("a port changed its size"))
    };
    let expanded = gantry_plan::expand::expand(module.clone());
    gantry_hlo::verify(&expanded).map_err(broken)?;
    let (before, after) = (module.entry(), expanded.entry());
    let inputs = retyped(inputs, after.parameters.iter().flat_map(|&id| after[id].shape.leaves()).collect())?;
    retyped(&interpret(&expanded, &inputs)?, before[before.root].shape.leaves())
}

// Both give a second run's results, since that one finds the first one's values in its memory.

fn run_on_cpu(plan: &Plan, inputs: &[Literal]) -> Result<Vec<Literal>, gantry_cpu::Error> {
    let mut executable = gantry_cpu::Executable::new(plan)?;
    executable.run(inputs.to_vec())?;
    executable.run(inputs.to_vec())
}

async fn run_on_gpu(plan: &Plan, inputs: &[Literal]) -> Result<Vec<Literal>, gantry_gpu::Error> {
    let mut executable = GPU.compile(plan, &mut |_| ControlFlow::Continue(())).await?;
    let mut outputs = Vec::new();
    for _ in 0..2 {
        let mut arrays = Vec::new();
        for input in inputs {
            arrays.push(GPU.upload(input).await?);
        }
        outputs.clear();
        for output in executable.run(arrays).await?.outputs {
            outputs.push(output.download().await?);
        }
    }
    Ok(outputs)
}
