//! Where programs run.

mod array;
mod executable;
mod fitness;

use std::fmt;
use std::ops::ControlFlow;
use std::str::FromStr;

use gantry_gpu::{Gpu, block_on};

pub use array::DeviceArray;
pub use executable::Executable;
pub(crate) use executable::{Finished, Watch};

use crate::error::from_gpu;
use crate::{Device, Error, ErrorKind, Plan, PlanOptions, Policy, Program, Result, options};

/// What runs a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Backend {
    /// A hardware GPU if there is one, and otherwise CPU threads.
    #[default]
    Auto,
    /// The best adapter that wgpu finds, even a software one.
    Gpu,
    /// A pool of CPU threads.
    Cpu,
    /// The slow interpreter that defines what a program means. It follows no plan.
    Reference,
}

/// An open back end, which compiles programs and holds arrays. Clones share it.
#[derive(Clone)]
pub struct Runtime {
    engine: Engine,
    device: Device,
}

#[derive(Clone)]
enum Engine {
    Gpu(Gpu),
    Cpu,
    Reference,
}

impl Runtime {
    /// Opens a back end. Only [`Backend::Auto`] ever falls back to another.
    pub fn new(backend: Backend) -> Result<Self> {
        match backend {
            Backend::Auto => Ok(Self::hardware_gpu().unwrap_or_else(|| Self::on_processor(Engine::Cpu, None))),
            Backend::Gpu => Ok(Self::on_gpu(block_on(Gpu::open()).map_err(from_gpu)?)),
            Backend::Cpu => Ok(Self::on_processor(Engine::Cpu, None)),
            Backend::Reference => Ok(Self::on_processor(Engine::Reference, None)),
        }
    }

    /// The CPU back end, planning for at most this many threads.
    pub fn with_threads(threads: u32) -> Result<Self> {
        if !(1..=MOST_THREADS).contains(&threads) {
            return Err(ErrorKind::Input.error(format!("threads must be from 1 to {MOST_THREADS}, not {threads}")));
        }
        Ok(Self::on_processor(Engine::Cpu, Some(threads)))
    }

    fn hardware_gpu() -> Option<Self> {
        block_on(gantry_gpu::adapters()).iter().any(|adapter| adapter.is_hardware).then_some(())?;
        block_on(Gpu::open()).ok().filter(|gpu| gpu.adapter().is_hardware).map(Self::on_gpu)
    }

    fn on_gpu(gpu: Gpu) -> Self {
        Self { device: Device(gpu.adapter().device.clone()), engine: Engine::Gpu(gpu) }
    }

    fn on_processor(engine: Engine, threads: Option<u32>) -> Self {
        Self { engine, device: Device(gantry_cpu::device(threads)) }
    }

    /// The back end that was opened, which is never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        match self.engine {
            Engine::Gpu(_) => Backend::Gpu,
            Engine::Cpu => Backend::Cpu,
            Engine::Reference => Backend::Reference,
        }
    }

    /// The name of the GPU, or the processor's vector instructions.
    pub fn adapter(&self) -> String {
        match &self.engine {
            Engine::Gpu(gpu) => gpu.adapter().name.clone(),
            Engine::Cpu => format!("{} with {}", std::env::consts::ARCH, gantry_cpu::vector_set()),
            Engine::Reference => "interpreter".into(),
        }
    }

    /// The profile to plan for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Plans the program for this device by [`Policy::Best`], and compiles its kernels.
    pub fn compile(&self, program: &Program) -> Result<Executable> {
        match self.engine {
            Engine::Reference => Executable::interpreted(program),
            _ => self.load(&program.plan(&self.device, &PlanOptions::new().policy(Policy::Best))?),
        }
    }

    /// Compiles a plan's kernels. It may be for another profile, if this device's limits allow it.
    pub fn load(&self, plan: &Plan) -> Result<Executable> {
        self.admit(plan)?;
        Executable::compiled(self, plan, &mut |_, _| {})
    }

    pub(crate) fn tune(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Device> {
        match &self.engine {
            Engine::Gpu(gpu) => {
                Ok(Device(block_on(gantry_gpu::tune(gpu, &mut reporting_to(progress))).map_err(from_gpu)?))
            }
            _ => Err(ErrorKind::Unsupported.error("only a GPU can be tuned")),
        }
    }
}

pub(crate) const MOST_THREADS: u32 = 1024;

fn reporting_to(progress: &mut dyn FnMut(u64, u64)) -> impl FnMut(gantry_gpu::Progress) -> ControlFlow<()> {
    |gantry_gpu::Progress { done, total }| {
        progress(done, total);
        ControlFlow::Continue(())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("backend", &self.backend()).field("adapter", &self.adapter()).finish()
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        options::choose("back end", name)
    }
}
