//! The object that `gantry plan --json` prints.

use serde::{Deserialize, Serialize};

use crate::explain::{self, Peak};
use crate::launch::Launch;
use crate::pack::Stop;
use crate::plan::{Action, BufferId, BufferKind, Overlap, Port, Provenances, Repeat, Step, total};
use crate::program::Cost;
use crate::{Plan, Policy};

/// The version of the report.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    #[serde(flatten)]
    pub summary: Summary,
    /// `None` if there are no steps.
    pub peak: Option<Peak>,
    pub buffers: Vec<BufferReport>,
    /// The entry computation in launch order.
    pub steps: Vec<StepReport>,
}

/// A plan's figures, without its lists. `None` is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub module: String,
    pub device: String,
    pub policy: Policy,
    /// Launches and copies in the program text, a loop body counted once.
    pub kernels: u64,
    /// How many of those are copies.
    pub copies: u64,
    pub streams: u32,
    pub temp_bytes: u64,
    pub output_bytes: u64,
    pub parameter_bytes: u64,
    pub constant_bytes: u64,
    /// What must fit on the device, a donated buffer counted once.
    pub total_bytes: u64,
    /// The most bytes live at once in the temporary allocations.
    pub lower_bound_bytes: u64,
    pub packing_stop: Option<Stop>,
    pub predicted_seconds: Option<f64>,
    /// The time if unknown steps took none, and loops without a trip count ran once.
    pub known_seconds: f64,
    pub flops: Option<f64>,
    /// Bytes read from and written to device memory in one run.
    pub traffic_bytes: Option<f64>,
    pub overlap: Option<Overlap>,
    pub provenance: Provenances,
    pub runnable: bool,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferReport {
    pub name: String,
    pub shape: String,
    pub kind: BufferKind,
    pub allocation: u32,
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepReport {
    pub name: String,
    /// `kernel`, `copy`, `opaque`, `loop` or `branch`.
    pub kind: String,
    pub stream: u32,
    pub waits_for: Vec<u32>,
    pub reads: Vec<BufferId>,
    pub writes: Vec<BufferId>,
    pub predicted_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trip_count: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bodies: Vec<Vec<StepReport>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workgroups: Option<[u32; 3]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workgroup_size: Option<[u32; 3]>,
    /// Of the kernel's part that has the most pieces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partitions: Option<Vec<u64>>,
}

impl Report {
    pub fn of(plan: &Plan) -> Self {
        let buffers = plan.buffers.iter().map(|buffer| BufferReport {
            name: plan.module[buffer.instruction].name.clone(),
            shape: buffer.shape.to_string(),
            kind: buffer.kind,
            allocation: buffer.allocation.0,
            offset: buffer.offset,
            size: buffer.size,
        });
        Self {
            format: FORMAT,
            summary: Summary::of(plan),
            peak: explain::peak(plan),
            buffers: buffers.collect(),
            steps: StepReport::list(plan, &plan.steps),
        }
    }
}

impl Summary {
    pub fn of(plan: &Plan) -> Self {
        let flat = plan.flat_steps();
        let count = |wanted: fn(&Action) -> bool| flat.iter().filter(|at| wanted(&at.step.action)).count() as u64;
        let port_bytes = |ports: &[Port]| total(ports.iter().map(|port| plan.buffers[port.buffer].size));
        let sum = |figure: fn(&Cost) -> Option<f64>| {
            plan.steps.iter().try_fold(0.0, |sum, step| Some(sum + figure(&step.cost)?))
        };
        let timeline = explain::timeline(plan);
        Self {
            module: plan.module.name.clone(),
            device: plan.device.name.clone(),
            policy: plan.policy,
            kernels: flat.iter().map(|at| at.step.launches()).sum(),
            copies: count(|action| matches!(action, Action::Copy { .. })),
            streams: flat.iter().map(|at| at.step.stream.saturating_add(1)).max().unwrap_or(1),
            temp_bytes: plan.allocated_bytes(BufferKind::Temp),
            output_bytes: port_bytes(&plan.results),
            parameter_bytes: port_bytes(&plan.parameters),
            constant_bytes: plan.allocated_bytes(BufferKind::Constant),
            total_bytes: plan.total_bytes(),
            lower_bound_bytes: plan.packing.lower_bound_bytes,
            packing_stop: plan.packing.stop,
            predicted_seconds: timeline.seconds,
            known_seconds: timeline.known_seconds,
            flops: sum(|cost| cost.flops),
            traffic_bytes: sum(|cost| cost.bytes),
            overlap: plan.overlap,
            provenance: plan.provenance,
            runnable: plan.refusals.is_empty() && count(|action| matches!(action, Action::Opaque)) == 0,
            notes: plan.notes.clone(),
        }
    }
}

impl StepReport {
    fn list(plan: &Plan, steps: &[Step]) -> Vec<Self> {
        steps.iter().map(|step| Self::of(plan, step)).collect()
    }

    fn of(plan: &Plan, step: &Step) -> Self {
        let imported = step.imported_launches.first();
        let mut report = Self {
            name: step.name.clone(),
            kind: step.action.name().into(),
            stream: step.stream,
            waits_for: step.waits_for.clone(),
            reads: step.reads.clone(),
            writes: step.writes.clone(),
            predicted_seconds: step.cost.seconds,
            wave: step.wave,
            trip_count: None,
            bodies: step.bodies().into_iter().map(|body| Self::list(plan, body)).collect(),
            workgroups: imported.map(|launch| launch.workgroups),
            workgroup_size: imported.map(|launch| launch.workgroup_size),
            partitions: None,
        };
        match &step.action {
            Action::Loop { repeat: Repeat::Count(count), .. } => report.trip_count = Some(*count),
            Action::Kernel { kernel, .. } => match &plan.launches[kernel.index()] {
                Launch::Gpu(launch) => {
                    report.workgroups = Some(launch.workgroups);
                    report.workgroup_size = Some(launch.workgroup_size);
                }
                Launch::Cpu(launch) => {
                    let pieces = |counts: &&Vec<u64>| counts.iter().copied().fold(1, u64::saturating_mul);
                    report.partitions = launch.partitions.iter().max_by_key(pieces).cloned();
                }
            },
            _ => {}
        }
        report
    }
}
