//! An instruction or a buffer.

use gantry_hlo::{InstructionId, Op};
use gantry_plan::explain::KeptBy;
use gantry_plan::plan::{BufferId, BufferKind};
use gantry_web_protocol::{Part, Target};

use super::{Writer, edge};
use crate::selection::Cover;
use crate::study::{Study, is_launch};
use crate::words;

pub fn instruction(study: &Study<'_>, number: u32, cover: &Cover) -> Writer {
    let planned = study.planned;
    let (at, instruction) = (planned.instructions[number as usize], planned.instruction(number));
    let computation = &study.plan.module.computations[at.computation];
    let mut out = Writer::new(&format!("Instruction · {}", instruction.op.opcode()), &instruction.name);
    for refusal in study.plan.refusals.iter().filter(|refusal| refusal.instruction == at) {
        out.push(Part::Warning(format!("This cannot run: {}.", refusal.reason)));
    }
    out.fact("Shape", words::shape(&instruction.shape));
    out.fact("Size", words::bytes(instruction.shape.bytes()));
    out.fact("Computation", &computation.name);
    if planned.lines[number as usize] > 0 {
        out.fact("Line", planned.lines[number as usize].to_string());
    }
    let is_given = matches!(instruction.op, Op::Parameter(_) | Op::Constant(_));
    match (cover.steps.is_empty(), cover.buffers.is_empty()) {
        (true, _) if is_given => {}
        (true, _) => {
            out.text("No kernel computes it: it only renames or groups other values, or is part of a combiner.")
        }
        (false, true) => out.text("It is fused: its value takes no buffer of its own."),
        (false, false) => {}
    }
    out.python(study, number);
    out.list("Computed in", cover.steps.iter().map(|&step| study.step_entry(step)));
    out.list("Held in", cover.buffers.iter().map(|&buffer| study.buffer_entry(BufferId(buffer))));
    let sibling = |&id: &InstructionId| study.instruction_entry(planned.sibling(number, id));
    out.list("Operands", instruction.operands.iter().map(sibling));
    let users = computation.iter().filter(|(_, user)| user.operands.contains(&at.instruction));
    let users: Vec<u32> = users.map(|(id, _)| planned.sibling(number, id)).collect();
    out.list("Users", users.iter().map(|&user| edge::entry(study, Target::Operand(number, user))));
    if !instruction.attributes.is_empty() {
        let lines: Vec<String> = instruction.attributes.iter().map(|at| format!("{}={}", at.name, at.value)).collect();
        out.push(Part::Code("Attributes".into(), lines.join("\n")));
    }
    out
}

pub fn buffer(study: &Study<'_>, id: BufferId) -> Writer {
    let (plan, planned) = (study.plan, study.planned);
    let buffer = &plan.buffers[id];
    let mut out = Writer::new(&format!("Buffer · {}", buffer.kind), &study.buffer_name(id));
    out.fact("Shape", buffer.shape.to_string());
    out.fact("Size", words::bytes(buffer.size));
    out.python(study, study.owner(id.0));

    out.heading("Place", Some(plan.provenance.memory));
    let allocation = &plan.allocations[buffer.allocation];
    let (index, size) = (buffer.allocation.0, words::bytes(allocation.size));
    out.fact("Allocation", format!("{index} ({}, {size})", allocation.kind));
    out.fact("Offset", words::number(buffer.offset));
    if matches!(buffer.kind, BufferKind::Parameter | BufferKind::Constant) {
        out.fact("Live", "throughout");
    } else if let Some(life) = planned.liveness.lifetimes[id.index()] {
        out.fact("Live", format!("from step {} to step {}", life.first, life.last));
        if let Some(peak) = planned.peak.as_ref().filter(|peak| (life.first..=life.last).contains(&peak.step)) {
            let share = words::percent(buffer.size as f64 / peak.live_bytes.max(1) as f64);
            out.fact("At the peak", format!("{share} of the {} live", words::bytes(peak.live_bytes)));
            match peak.buffers.iter().find(|live| live.buffer == id).map(|live| &live.kept_by) {
                Some(KeptBy::Use { step, .. }) => {
                    out.list("Kept alive for", [study.step_entry(*step as u32)].into_iter())
                }
                Some(KeptBy::Result) => out.fact("Kept", "as a result of the program"),
                _ => {}
            }
        }
    }
    out.list("Written by", planned.writers[id.index()].iter().map(|&step| study.step_entry(step)));
    let reads = |&step: &u32| is_launch(study.step(step)) && study.step(step).reads.contains(&id);
    out.list("Read by", study.steps().filter(reads).collect::<Vec<_>>().iter().map(|&step| study.step_entry(step)));
    let shares = |&other: &BufferId| {
        let theirs = &plan.buffers[other];
        let overlaps = theirs.offset < buffer.offset + buffer.size && buffer.offset < theirs.offset + theirs.size;
        other != id && theirs.allocation == buffer.allocation && overlaps
    };
    let sharers: Vec<BufferId> = (0..plan.buffers.len()).map(BufferId::new).filter(shares).collect();
    out.list("Its bytes also hold", sharers.iter().map(|&other| study.buffer_entry(other)));
    out
}
