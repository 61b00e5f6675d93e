//! Parts of several stages. Lanes wait for each other only where one touches an element that another has.

use gantry_plan::kernel::{Index, Memory, Node, Operation, Stage};
use gantry_plan::launch::gpu::{RowStage, Rows};

use super::emitter::{Emitter, Point};
use super::sweep::Member;

/// Bytes that stages may share.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Array(usize),
    Local(u32),
}

pub fn emit(emit: &mut Emitter, rows: &Rows) {
    let part = emit.part;
    let (team, member) = emit.join(rows.team);
    let teams = emit.threads / member.lanes();
    (emit.locals.row, emit.locals.rows) = (team.clone(), teams);
    let turn = emit.code.open_loop("turn", rows.repeat.into());
    let row = emit.point_in(&(&(&emit.group * rows.repeat.into() + &turn) * teams + &team), &part.rows);
    let contested: Vec<Vec<Place>> = part.stages.iter().map(|stage| contested_stores(emit, rows, stage)).collect();
    let is_array = |place: &Place| matches!(place, Place::Array(_));
    for (number, (stage, plan)) in part.stages.iter().zip(&rows.stages).enumerate() {
        let what = if stage.operation == Operation::Map { "map" } else { "reduction" };
        emit.code.comment(&format!("Stage {number}: a {what}."));
        let overwrites = contested[number].iter().any(is_array);
        if overwrites {
            // A lane that stands in for another may load what that one has overwritten, and must not keep it.
            for store in &stage.stores {
                if let Memory::Local(local) = store.memory {
                    emit.spill(local);
                }
            }
        }
        emit_stage(emit, stage, plan, &row, &member);
        let is_in_memory = |place: &Place| matches!(*place, Place::Local(local) if emit.is_spilled(local));
        let is_last = number + 1 == part.stages.len();
        let shares = match is_last {
            true => rows.repeat > 1 && contested.iter().flatten().any(is_in_memory),
            false => contested[number].iter().any(is_in_memory),
        };
        if shares {
            emit.barrier();
        }
        if !is_last && contested.iter().flatten().any(is_array) {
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

/// The places that the stage stores to, and of which a lane may load an element that another stores.
fn contested_stores(emit: &Emitter, rows: &Rows, stage: &Stage) -> Vec<Place> {
    let place_of = |memory| match memory {
        Memory::Argument(argument) => Place::Array(emit.views[argument as usize].array),
        Memory::Local(local) => Place::Local(local),
    };
    let layout_of = |memory| match memory {
        Memory::Argument(argument) => Some(emit.views[argument as usize]).map(|it| (it.first_word, it.element.bytes())),
        Memory::Local(_) => None,
    };
    let is_contested = |&place: &Place| {
        let (mut deals, mut is_loaded) = (Vec::new(), false);
        for (stage, plan) in emit.part.stages.iter().zip(&rows.stages) {
            let loads = stage.nodes.iter().filter_map(|scalar| match &scalar.node {
                Node::Load { memory, index, .. } => Some((*memory, index, true)),
                _ => None,
            });
            let accesses = loads.chain(stage.stores.iter().map(|store| (store.memory, &store.index, false)));
            for (memory, index, is_load) in accesses.filter(|&(memory, ..)| place_of(memory) == place) {
                deals.push(Deal::of(stage, plan, emit.part.rows.len(), index).map(|deal| (deal, layout_of(memory))));
                is_loaded |= is_load;
            }
        }
        is_loaded && rows.team.lanes > 1 && deals.iter().any(|deal| deal.is_none() || *deal != deals[0])
    };
    stage.stores.iter().map(|store| place_of(store.memory)).filter(is_contested).collect()
}

/// How an access deals elements to lanes. Two with equal deals give each element to the same lane.
#[derive(PartialEq, Eq)]
struct Deal {
    offset: i64,
    row_strides: Vec<i64>,
    /// The extent and the stride of each axis that the lanes share.
    axes: Vec<(u64, i64)>,
    vector: u32,
}

impl Deal {
    /// `None` unless the index varies along the rows and all the shared axes, and no others.
    fn of(stage: &Stage, plan: &RowStage, rows: usize, index: &Index) -> Option<Self> {
        let (first, extents, sweep) = match plan.together {
            true => (rows + stage.across.len(), &stage.along, plan.along),
            false => (rows, &stage.across, plan.across),
        };
        let axes: Vec<(u64, i64)> =
            (first..).zip(extents).map(|(axis, &extent)| (extent, index.stride(axis))).collect();
        let row_strides: Vec<i64> = (0..rows).map(|axis| index.stride(axis)).collect();
        let terms = axes.len() + row_strides.iter().filter(|&&stride| stride != 0).count();
        let is_plain = !axes.is_empty() && axes.iter().all(|&(_, stride)| stride != 0) && index.terms.len() == terms;
        is_plain.then_some(Self { offset: index.offset, row_strides, axes, vector: sweep.vector })
    }
}
