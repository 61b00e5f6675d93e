//! The `classic` policy after fusion.

use super::outline::major_to_minor;
use super::waits::launch_positions;
use super::{
    Graph, LaunchRule, Machine, PartitionRule, Variants, Workload, assign_streams, cross_stream_waits,
    launch_dimensions, launch_order, partition, reuse, task_count, unroll_factor,
};
use crate::device::DeviceKind;
use crate::explain::{self, Bytes};
use crate::kernel::{Kernel, Operation, Part};
use crate::launch::cpu::leading_axes;
use crate::launch::{self, Launch};
use crate::program::{Block, Program, Task, Work};
use crate::timetable::{Slot, Timetable, blocks};
use crate::{Device, Error, Options, Plan, Policy, assemble, copies};

/// XLA had no limit. Tracking the order among streams takes time and memory for each of them.
const MOST_STREAMS: u32 = 256;
/// XLA's default for the most elements that a thread takes.
const UNROLL: u32 = 4;

/// Plans a fused program by XLA's original rules. They know nothing of a memory budget.
pub fn plan(mut program: Program, device: &Device, options: &Options) -> Result<Plan, Error> {
    if options.classic.unroll == Some(0) {
        return Err(Error::Options("the unroll factor must be at least 1".into()));
    }
    copies::insert(&mut program, device);
    let launches = launches(&program, device, options.classic)?;
    // Only the entry has streams, and only on a GPU.
    let mut most = if device.kind == DeviceKind::Cpu { 1 } else { options.streams.unwrap_or(MOST_STREAMS) };
    let timetable =
        Timetable::build(&program.entry, &mut |block| slots(&program, block, std::mem::replace(&mut most, 1)));
    let addresses = reuse::addresses(&program, &timetable, device);
    let mut plan = assemble::plan(program, &timetable, &addresses, launches, device, Policy::Classic);
    plan.packing.lower_bound_bytes = explain::liveness(&plan).temp_bytes.into_iter().max().unwrap_or(0);
    if let Some(available) = device.memory_bytes.filter(|&available| plan.total_bytes() > available) {
        plan.notes.push(format!("The plan does not fit the device's {} of memory.", Bytes(available)));
    }
    Ok(plan)
}

fn slots(program: &Program, block: &Block, most_streams: u32) -> Vec<Slot> {
    let graph = Graph::of_block(program, block);
    let streams = assign_streams(&graph, Some(most_streams));
    let order = launch_order(&graph, &streams);
    let (waits, positions) = (cross_stream_waits(&graph, &streams, &order), launch_positions(&graph, &order));
    let first_task = graph.nodes.len() - block.tasks.len();
    let slot = |&node: &usize| {
        let waits_for = waits[node].iter().filter_map(|&source| positions[source]).collect();
        Some(Slot { waits_for, ..Slot::on(node.checked_sub(first_task)?, streams.stream(node)?) })
    };
    order.iter().filter_map(slot).collect()
}

/// Gantry's own launches, but for the kernels that the classic rules cover.
fn launches(program: &Program, device: &Device, variants: Variants) -> Result<Vec<Launch>, Error> {
    let mut launches = assemble::launches(program, device);
    let (mut is_done, mut pending) = (vec![false; launches.len()], vec![&program.entry]);
    while let Some(block) = pending.pop() {
        for task in &block.tasks {
            pending.extend(blocks(&task.work));
            let Work::Kernel { kernel: id, .. } = task.work else { continue };
            let (kernel, launch) = (&program.kernels[id.index()], &mut launches[id.index()]);
            match launch {
                _ if std::mem::replace(&mut is_done[id.index()], true) => {}
                Launch::Gpu(own) => *own = flat_launch(kernel, device, variants)?.unwrap_or_else(|| own.clone()),
                Launch::Cpu(own) => {
                    for (counts, part) in own.partitions.iter_mut().zip(&kernel.parts).filter(|(_, it)| is_loop(it)) {
                        *counts = cpu_partition(program, task, part, device, variants);
                    }
                }
            }
        }
    }
    Ok(launches)
}

/// `None` for reductions, products and all else that has a tiling of its own.
fn flat_launch(kernel: &Kernel, device: &Device, variants: Variants) -> Result<Option<launch::gpu::GpuLaunch>, Error> {
    let Some(stage) = kernel.parts.first().and_then(|part| part.stages.first()) else { return Ok(None) };
    let elements = stage.across.iter().copied().fold(1, u64::saturating_mul);
    let (rule, unroll) = match (variants.launch, variants.unroll) {
        (LaunchRule::Unrolled, most) | (_, most @ Some(_)) => {
            (LaunchRule::Unrolled, unroll_factor(elements, most.unwrap_or(UNROLL)))
        }
        (rule, None) => (rule, 1),
    };
    Ok(launch::gpu::flat(kernel, device, launch_dimensions(elements, device, rule, unroll)?.threads, unroll))
}

/// Whether XLA would emit the part as a loop over its output. Products went to a library with threads of its own.
fn is_loop(part: &Part) -> bool {
    matches!(&part.stages[..], [stage] if matches!(stage.operation, Operation::Map | Operation::Reduce(_)))
}

fn cpu_partition(program: &Program, task: &Task, part: &Part, device: &Device, variants: Variants) -> Vec<u64> {
    let Some(output) = task.writes.first().map(|&value| &program.values[value].shape) else { return Vec::new() };
    let work = Workload {
        flops: task.cost.flops.unwrap_or(0.0),
        transcendentals: task.cost.transcendentals.unwrap_or(0.0),
        bytes: task.cost.bytes.unwrap_or(0.0),
        output_bytes: output.bytes(),
    };
    let target = task_count(work, variants.tasks, Machine { cpus: device.cores, max_parallelism: None });
    let counts = partition(&major_to_minor(output), target, variants.partition);
    if output.dims == leading_axes(part) {
        return counts;
    }
    // The kernel has merged dimensions, so the same number of pieces is cut from its axes.
    partition(leading_axes(part), counts.iter().product(), PartitionRule::Later)
}
