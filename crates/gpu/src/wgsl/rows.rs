//! Parts of several stages.

use gantry_plan::kernel::{Memory, Node, Operation, Stage};
use gantry_plan::launch::gpu::{RowStage, Rows};

use super::emitter::{Emitter, Point};
use super::sweep::Member;

pub fn emit(emit: &mut Emitter, rows: &Rows) {
    let part = emit.part;
    let (team, member) = emit.join(rows.team);
    let teams = emit.threads / member.lanes();
    (emit.locals.row, emit.locals.rows) = (team.clone(), teams);
    let turn = emit.code.open_loop("turn", rows.repeat.into());
    let row = emit.point_in(&(&(&emit.group * rows.repeat.into() + &turn) * teams + &team), &part.rows);
    let overwrites = part.stages.iter().any(|stage| stores_over_input(emit, stage));
    for (number, (stage, plan)) in part.stages.iter().zip(&rows.stages).enumerate() {
        let what = if stage.operation == Operation::Map { "map" } else { "reduction" };
        emit.code.comment(&format!("Stage {number}: a {what}."));
        if stores_over_input(emit, stage) && member.lanes() > 1 {
            // A lane that stands in for another may load what that one has overwritten, and must not keep it.
            stored_locals(stage).for_each(|local| emit.spill(local));
        }
        emit_stage(emit, stage, plan, &row, &member);
        let is_last = number + 1 == part.stages.len();
        let shares = match is_last {
            true => rows.repeat > 1 && (0..part.locals.len()).any(|local| emit.is_spilled(local as u32)),
            false => stored_locals(stage).any(|local| emit.is_spilled(local)),
        };
        if member.lanes() > 1 && shares {
            emit.barrier();
        }
        if member.lanes() > 1 && overwrites && !is_last {
            emit.code.line("storageBarrier();");
        }
    }
    emit.code.close();
}

fn emit_stage(emit: &mut Emitter, stage: &Stage, plan: &RowStage, row: &Point, member: &Member) {
    let alone = Member::alone();
    let (across, along) = if plan.together { (&alone, member) } else { (member, &alone) };
    emit.sweep(&stage.across, across, plan.across, |emit, mut points| {
        let is_first = emit.code.is_below(&along.lane, 1);
        let storing = emit.code.both(&row.guard, &is_first);
        for point in &mut points {
            point.coordinates.splice(..0, row.coordinates.iter().cloned());
            point.guard = emit.code.both(&storing, &point.guard);
        }
        if let Operation::Reduce(folds) = &stage.operation {
            emit.reduce(stage, folds, &mut points, along, plan.along);
        }
        emit.store_points(stage, &points);
    });
}

fn stored_locals(stage: &Stage) -> impl Iterator<Item = u32> {
    stage.stores.iter().filter_map(|store| match store.memory {
        Memory::Local(local) => Some(local),
        Memory::Argument(_) => None,
    })
}

/// Whether the stage stores to bytes that the part also loads.
fn stores_over_input(emit: &Emitter, stage: &Stage) -> bool {
    let array_of = |memory| match memory {
        Memory::Argument(argument) => Some(emit.views[argument as usize].array),
        Memory::Local(_) => None,
    };
    let is_loaded = |array| {
        let mut nodes = emit.part.stages.iter().flat_map(|stage| &stage.nodes);
        nodes.any(|scalar| matches!(scalar.node, Node::Load { memory, .. } if array_of(memory) == Some(array)))
    };
    stage.stores.iter().filter_map(|store| array_of(store.memory)).any(is_loaded)
}
