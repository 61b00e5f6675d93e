//! Two plans side by side.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Peak, peak, timeline};
use crate::Plan;
use crate::plan::{Action, Step};
use crate::report::Summary;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub a: Summary,
    pub b: Summary,
    pub peak_a: Option<Peak>,
    pub peak_b: Option<Peak>,
    /// The groups of kernels whose figures differ, the greatest change in time first.
    pub groups: Vec<Group>,
}

/// The kernels of one scope, or of one opcode where the program has no scopes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub a: GroupFigures,
    pub b: GroupFigures,
}

/// Traffic and time are for one run, with loops multiplied out. They leave out what is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupFigures {
    pub kernels: u64,
    pub traffic_bytes: f64,
    /// As if each kernel had the device to itself.
    pub seconds: f64,
}

pub fn diff(a: &Plan, b: &Plan) -> Diff {
    let mut figures: BTreeMap<&str, [GroupFigures; 2]> = BTreeMap::new();
    for (side, plan) in [a, b].into_iter().enumerate() {
        for (flat, time) in plan.flat_steps().iter().zip(timeline(plan).steps) {
            if !matches!(flat.step.action, Action::Loop { .. } | Action::Branch { .. }) {
                let group = &mut figures.entry(group_name(plan, flat.step)).or_default()[side];
                let runs = time.runs.unwrap_or(1.0);
                group.kernels += flat.step.launches();
                group.traffic_bytes += runs * flat.step.cost.bytes.unwrap_or(0.0);
                group.seconds += runs * flat.step.cost.seconds.unwrap_or(0.0);
            }
        }
    }
    let mut groups: Vec<Group> = (figures.into_iter())
        .filter(|(_, [a, b])| a != b)
        .map(|(name, [a, b])| Group { name: name.to_owned(), a, b })
        .collect();
    let change = |group: &Group| (group.a.seconds - group.b.seconds).abs();
    groups.sort_by(|left, right| change(right).total_cmp(&change(left)));
    Diff { a: Summary::of(a), b: Summary::of(b), peak_a: peak(a), peak_b: peak(b), groups }
}

/// The scope without its leading `jit(name)`, which two versions of one program rarely share.
fn group_name<'a>(plan: &'a Plan, step: &Step) -> &'a str {
    let (Some(&principal), Action::Kernel { .. } | Action::Opaque) = (step.instructions.first(), &step.action) else {
        return step.action.name();
    };
    let instruction = &plan.module[principal];
    match instruction.origin.scope.as_deref() {
        Some(scope) => super::peak_text::inner_scope(scope),
        None => instruction.op.opcode(),
    }
}
