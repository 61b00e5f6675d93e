//! Why the two ends of an edge are, or are not, in one kernel.

use gantry_hlo::Op;
use gantry_plan::Policy;
use gantry_plan::plan::Action;
use gantry_plan::program::Unfused;
use gantry_web_protocol::{Entry, Part, Target};

use super::Writer;
use crate::selection::handed_over;
use crate::study::Study;
use crate::words;

enum Verdict {
    /// In this step.
    Fused(u32),
    /// For this reason.
    Unfused(&'static str),
    /// There is nothing to fuse, for this reason.
    Free(&'static str),
}

fn between_steps(study: &Study<'_>, from: u32, to: u32) -> Verdict {
    let computes = |step: u32, at| study.planned.steps_of[study.planned.number(at) as usize].contains(&step);
    let recorded = study.plan.unfused.iter().find(|edge| computes(from, edge.producer) && computes(to, edge.consumer));
    let either = |test: fn(&Action) -> bool| [from, to].iter().any(|&end| test(&study.step(end).action));
    let list_of = |step: u32| (study.flat[step as usize].parent, study.flat[step as usize].body);
    Verdict::Unfused(match recorded {
        Some(edge) => edge.reason.explanation(),
        None if either(|action| matches!(action, Action::Copy { .. })) => {
            "one side is a copy, which gives a value bytes of its own"
        }
        None if list_of(from) != list_of(to) => "the value crosses the border of a loop or a branch",
        None if study.plan.policy == Policy::AsWritten => "XLA did not fuse these, and a dump does not record why",
        None if either(|action| !matches!(action, Action::Kernel { .. })) => Unfused::Opaque.explanation(),
        None => "the planner has recorded no reason",
    })
}

fn between_instructions(study: &Study<'_>, from: u32, to: u32) -> Verdict {
    let planned = study.planned;
    let (producers, consumers) = (&planned.steps_of[from as usize], &planned.steps_of[to as usize]);
    let ends = (planned.instructions[from as usize], planned.instructions[to as usize]);
    let is_kernel = |step: u32| matches!(study.step(step).action, Action::Kernel { .. } | Action::Opaque);
    if let Some(&step) = consumers.iter().find(|&&step| producers.contains(&step) && is_kernel(step)) {
        return Verdict::Fused(step);
    }
    if let Some(edge) = study.plan.unfused.iter().find(|edge| (edge.producer, edge.consumer) == ends) {
        return Verdict::Unfused(edge.reason.explanation());
    }
    match (&planned.instruction(from).op, producers.last(), consumers.first()) {
        (Op::Parameter(_), ..) => Verdict::Free("a parameter is in memory already"),
        (Op::Constant(_), ..) => Verdict::Free("a constant needs no computing"),
        (_, Some(&from), Some(&to)) => between_steps(study, from, to),
        _ => Verdict::Free("one side only renames or groups values, which takes no kernel"),
    }
}

/// The ends of an edge, its verdict, and the bytes that pass along it.
fn examine(study: &Study<'_>, edge: Target) -> Option<([Entry; 2], Verdict, u64)> {
    match edge {
        Target::Operand(from, to) => Some((
            [from, to].map(|end| study.instruction_entry(end)),
            between_instructions(study, from, to),
            study.planned.instruction(from).shape.bytes(),
        )),
        Target::Handover(from, to) => Some((
            [from, to].map(|end| study.step_entry(end)),
            between_steps(study, from, to),
            handed_over(study, from, to).iter().map(|&id| study.plan.buffers[id].size).fold(0, u64::saturating_add),
        )),
        _ => None,
    }
}

pub fn entry(study: &Study<'_>, edge: Target) -> Entry {
    let Some(([from, to], verdict, bytes)) = examine(study, edge) else {
        return if let Target::Buffer(id) = edge {
            study.buffer_entry(gantry_plan::plan::BufferId(id))
        } else {
            Entry::default()
        };
    };
    let detail = match verdict {
        Verdict::Fused(step) => format!("fused in {}", study.step(step).name),
        Verdict::Unfused(reason) => format!("not fused: {reason}"),
        Verdict::Free(reason) => reason.into(),
    };
    Entry { title: format!("{} → {}", from.title, to.title), detail, figure: words::bytes(bytes), target: Some(edge) }
}

pub fn describe(study: &Study<'_>, edges: &[Target]) -> Writer {
    let single = if let &[edge] = edges { examine(study, edge) } else { None };
    let Some((ends, verdict, bytes)) = single else {
        let mut out = Writer::new("Edges", &words::count(edges.len(), "edge"));
        out.list("This line carries", edges.iter().map(|&edge| entry(study, edge)));
        return out;
    };
    let mut out = Writer::new("Edge", &format!("{} → {}", ends[0].title, ends[1].title));
    match verdict {
        Verdict::Fused(step) => {
            out.text("Fused: the value passes inside one kernel.");
            out.list("Kernel", [study.step_entry(step)].into_iter());
        }
        Verdict::Unfused(reason) => {
            out.push(Part::Warning(format!("Not fused, because {reason}.")));
            out.fact("Through memory", words::bytes(bytes));
        }
        Verdict::Free(reason) => out.text(format!("There is nothing to fuse: {reason}.")),
    }
    out.list("From and to", ends.into_iter());
    if let &[Target::Handover(from, to)] = edges {
        out.list("Buffers", handed_over(study, from, to).into_iter().map(|id| study.buffer_entry(id)));
    }
    out
}
