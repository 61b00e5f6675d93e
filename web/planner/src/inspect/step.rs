//! A kernel, copy, loop or branch.

use gantry_plan::kernel::Kernel;
use gantry_plan::launch::Launch;
use gantry_plan::plan::{Action, BufferId, Provenance, Repeat};
use gantry_web_protocol::{Entry, Part, Target};

use super::{Writer, edge};
use crate::study::{Study, is_launch, joined, operation_name};
use crate::words;

pub fn describe(study: &Study<'_>, number: u32) -> Writer {
    let step = study.step(number);
    let kind = match step.action {
        Action::Kernel { .. } => format!("Kernel · {}", study.kind(number)),
        Action::Opaque => format!("Step · {}", study.kind(number)),
        Action::Copy { .. } => "Copy".into(),
        Action::Loop { .. } => "Loop".into(),
        Action::Branch { .. } => "Branch".into(),
    };
    let mut out = Writer::new(&kind, &step.name);
    let refusals = study.plan.refusals.iter().filter(|refusal| step.instructions.contains(&refusal.instruction));
    refusals.take(3).for_each(|refusal| out.push(Part::Warning(format!("This cannot run: {}.", refusal.reason))));
    if let Some(principal) = study.principal(number) {
        out.python(study, principal);
    }
    launch(study, number, &mut out);
    cost(study, number, &mut out);
    schedule(study, number, &mut out);
    let instructions = step.instructions.iter().map(|&at| study.instruction_entry(study.planned.number(at)));
    out.list("Instructions", instructions);
    let placed = |&id: &BufferId| {
        let buffer = &study.plan.buffers[id];
        let place = format!("{} {} + {}", buffer.kind, buffer.allocation.0, words::number(buffer.offset));
        Entry { detail: joined([buffer.shape.to_string(), place]), ..study.buffer_entry(id) }
    };
    out.list("Reads", step.reads.iter().map(placed));
    out.list("Writes", step.writes.iter().map(placed));
    if is_launch(step) {
        let mut writers: Vec<u32> = step.reads.iter().filter_map(|id| study.planned.writers[id.index()]).collect();
        writers.sort_unstable();
        writers.dedup();
        out.list("Not fused with", writers.iter().map(|&from| edge::entry(study, Target::Handover(from, number))));
    }
    out
}

fn launch(study: &Study<'_>, number: u32, out: &mut Writer) {
    let (plan, step) = (study.plan, study.step(number));
    let grid = |out: &mut Writer, workgroups: [u32; 3], size: [u32; 3]| {
        let spell = |[x, y, z]: [u32; 3]| format!("{x} × {y} × {z}");
        out.fact("Workgroups", spell(workgroups));
        out.fact("Workgroup size", spell(size));
    };
    if !step.imported_launches.is_empty() {
        out.heading("XLA's launch", Some(Provenance::Imported));
        step.imported_launches.iter().for_each(|launch| grid(out, launch.workgroups, launch.workgroup_size));
    }
    let Action::Kernel { kernel, arguments } = &step.action else { return };
    out.heading("Launch", Some(Provenance::Modelled));
    let (code, launch) = (&plan.kernels[*kernel], &plan.launches[kernel.index()]);
    if let Launch::Gpu(launch) = launch {
        grid(out, launch.workgroups, launch.workgroup_size);
    }
    for part in 0..code.parts.len().min(super::MOST_ENTRIES) {
        out.fact("Stages", stages(code, part));
        match launch {
            Launch::Gpu(launch) => out.fact("Tiling", launch.parts[part].tiling.to_string()),
            Launch::Cpu(launch) => out.fact("Partitions", words::extents(&launch.partitions[part])),
        }
    }
    if let Launch::Gpu(_) = launch {
        out.push(match gantry_gpu::wgsl::shader(plan, *kernel, arguments) {
            Ok(shader) => Part::Code("WGSL".into(), shader.source),
            Err(error) => Part::Text(format!("There is no WGSL for this kernel: {error}.")),
        });
    }
}

fn stages(kernel: &Kernel, part: usize) -> String {
    let part = &kernel.parts[part];
    let stage = |stage: &gantry_plan::kernel::Stage| {
        let points = words::extents(&[part.rows.as_slice(), &stage.across].concat());
        let along =
            if stage.along.is_empty() { String::new() } else { format!(" along {}", words::extents(&stage.along)) };
        format!("{} of {points}{along}", operation_name(&stage.operation))
    };
    part.stages.iter().map(stage).collect::<Vec<_>>().join(", then ")
}

fn cost(study: &Study<'_>, number: u32, out: &mut Writer) {
    let (cost, rates) = (study.step(number).cost, &study.plan.device.rates);
    out.heading("Cost", Some(Provenance::Modelled));
    let runs = study.runs(number);
    let in_all = || format!("{} runs, {} in all", words::number(runs as u64), words::seconds(study.predicted(number)));
    out.fact(
        "Predicted time",
        joined([words::seconds(cost.seconds), if runs == 1.0 { String::new() } else { in_all() }]),
    );
    out.fact("Arithmetic", words::metric(cost.flops, "FLOP"));
    out.fact("Memory traffic", words::traffic(cost.bytes));
    if let (Some(flops), Some(bytes), true) = (cost.flops, cost.bytes, is_launch(study.step(number))) {
        let limits = [
            (rates.launch_seconds, "launch overhead"),
            (flops / study.top_flops(), "arithmetic"),
            (bytes / rates.bandwidth, "memory bandwidth"),
        ];
        out.fact("Bound by", limits.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or("", |limit| limit.1));
        out.fact("Device in use", words::percent(cost.occupancy));
    }
    if let Some(measured) = study.measured {
        out.heading("In the traced run", Some(Provenance::Measured));
        out.fact("Time", study.measured(number).map_or("it did not run".into(), |time| words::seconds(Some(time))));
        out.fact("On", &measured.trace.adapter);
    }
}

fn schedule(study: &Study<'_>, number: u32, out: &mut Writer) {
    let (step, times) = (study.step(number), &study.planned.timeline.steps);
    let time = times[number as usize];
    out.heading("Schedule", Some(study.plan.provenance.schedule));
    let wave = step.wave.map_or(String::new(), |wave| format!("wave {wave}"));
    out.fact("Place", joined([format!("step {number}"), format!("stream {}", step.stream), wave]));
    out.fact("Critical path", if time.critical { "on it" } else { "not on it" });
    match &step.action {
        Action::Loop { repeat: Repeat::Count(count), .. } => out.fact("Trips", words::number(*count)),
        Action::Loop { .. } => out.fact("Trips", "not known until it runs"),
        _ => {}
    }
    let entry = |&other: &u32| study.step_entry(other);
    out.list("Inside", study.flat[number as usize].parent.map(|parent| parent as u32).iter().map(entry));
    out.list("Waits for", study.awaited(number).iter().map(entry));
    // Times that touch may differ in their last bits.
    let slack = (time.end - time.start) * 1e-6;
    let overlaps = |&other: &u32| {
        let (theirs, its) = (times[other as usize], study.step(other));
        its.stream != step.stream
            && is_launch(its)
            && theirs.start + slack < time.end
            && time.start + slack < theirs.end
    };
    if is_launch(step) {
        out.list("At the same time", study.steps().filter(overlaps).collect::<Vec<_>>().iter().map(entry));
    }
}
