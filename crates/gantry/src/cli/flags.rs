//! The flags that choose a device and a plan.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use gantry_plan::Fusion;
use gantry_plan::classic::{LaunchRule, PartitionRule, TaskModel, Variants};
use gantry_plan::explain::Bytes;

use crate::runtime::MOST_THREADS;
use crate::{Backend, Device, ErrorKind, PlanOptions, Policy, Result, Runtime};

/// A parser for one of the planner's named enums.
macro_rules! named {
    ($name:ty) => {
        PossibleValuesParser::new(<$name>::ALL.iter().map(|value| value.name()))
            .try_map(|name| <$name>::from_name(&name).ok_or("unknown name"))
    };
}

pub fn size(text: &str) -> std::result::Result<u64, String> {
    text.parse().map(|Bytes(bytes)| bytes)
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Device")]
pub struct Target {
    /// What runs the plan. It brings its own default device
    #[arg(long, value_enum, default_value_t)]
    pub backend: Backend,
    /// The profile to plan for: h100, a100, v100, p100, webgpu, lavapipe, cpu, or a file
    #[arg(long, value_name = "NAME|FILE.toml")]
    pub device: Option<String>,
    /// The most CPU threads to plan for
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MOST_THREADS)))]
    pub threads: Option<u32>,
}

impl Target {
    /// The profile that the flags name, if they name one.
    pub fn named_device(&self) -> Result<Option<Device>> {
        let Some(threads) = self.threads else { return self.device.as_deref().map(Device::find).transpose() };
        let device = match self.device.as_deref().unwrap_or("cpu") {
            "cpu" => Device(gantry_cpu::device(Some(threads))),
            name => Device(gantry_plan::Device { cores: threads, ..Device::find(name)?.0 }),
        };
        if !device.is_cpu() || self.backend == Backend::Gpu {
            return Err(ErrorKind::Input.error("--threads is for a CPU, and the device is a GPU"));
        }
        Ok(Some(device))
    }

    pub fn is_left_to_choose(&self) -> bool {
        self.backend == Backend::Auto && self.device.is_none() && self.threads.is_none()
    }

    /// The named profile, or else that of the device that would run the plan.
    pub fn device(&self) -> Result<Device> {
        self.named_device()?.map_or_else(|| Ok(Runtime::new(self.backend)?.device().clone()), Ok)
    }

    /// Opens the back end. Left to choose, it takes the kind that can run a plan for `device`.
    pub fn runtime(&self, device: Option<&Device>) -> Result<Runtime> {
        match (self.backend, device) {
            (Backend::Auto, Some(device)) if device.is_cpu() => Runtime::new(Backend::Cpu),
            (Backend::Auto, Some(device)) => Runtime::new(Backend::Gpu)
                .map_err(|error| error.at(format!("a plan for `{}` needs a GPU", device.name()))),
            (backend, _) => Runtime::new(backend),
        }
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Planning")]
pub struct Planning {
    /// Whose rules make the plan [default: best, but as-written to plan or view what XLA has scheduled]
    #[arg(long, value_enum)]
    pub policy: Option<Policy>,
    /// The most streams to use
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub streams: Option<u32>,
    /// Trade streams and order for memory until the total fits, such as 16GiB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_budget: Option<u64>,
    /// How much to fuse [default: the policy's own]
    #[arg(long, value_parser = named!(Fusion))]
    fusion: Option<Fusion>,
    /// For classic: how many threads go in a block [default: latency]
    #[arg(long, value_name = "RULE", value_parser = named!(LaunchRule))]
    launch: Option<LaunchRule>,
    /// For classic: the most elements for each thread. It selects the unrolled rule
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    unroll: Option<u32>,
    /// For classic on a CPU: how many tasks an instruction gets [default: linear]
    #[arg(long, value_name = "MODEL", value_parser = named!(TaskModel))]
    tasks: Option<TaskModel>,
    /// For classic on a CPU: whether a partition may cut the last dimension [default: early]
    #[arg(long, value_name = "RULE", value_parser = named!(PartitionRule))]
    partition: Option<PartitionRule>,
}

impl Planning {
    /// A flag that only `classic` has selects it.
    pub fn policy(&self) -> Option<Policy> {
        self.policy.or(self.has_classic_flags().then_some(Policy::Classic))
    }

    fn has_classic_flags(&self) -> bool {
        self.launch.is_some() || self.unroll.is_some() || self.tasks.is_some() || self.partition.is_some()
    }

    pub fn variants(&self) -> Variants {
        let usual = Variants::default();
        Variants {
            launch: self.launch.unwrap_or(usual.launch),
            unroll: self.unroll,
            tasks: self.tasks.unwrap_or(usual.tasks),
            partition: self.partition.unwrap_or(usual.partition),
        }
    }

    pub fn options(&self) -> PlanOptions {
        if self.has_classic_flags() && self.policy() != Some(Policy::Classic) {
            crate::text::note("--launch, --unroll, --tasks and --partition count only under --policy classic");
        }
        let options = PlanOptions(gantry_plan::Options {
            fusion: self.fusion,
            streams: self.streams,
            memory_budget: self.memory_budget,
            classic: self.variants(),
            ..Default::default()
        });
        self.policy().into_iter().fold(options, PlanOptions::policy)
    }
}
