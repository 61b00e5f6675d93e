//! Maps and reductions.

use gantry_plan::kernel::{Operation, Stage};
use gantry_plan::launch::gpu::{Blocks, as_reduction, volume};

use super::emitter::{Emitter, Point};
use super::position::Position;

pub fn emit_flat(emit: &mut Emitter, stage: &Stage, unroll: u64) {
    let invocation = &emit.group * emit.threads + &emit.thread;
    let total = volume(&stage.across);
    let mut points = Vec::new();
    if total.is_multiple_of(unroll) {
        let Point { coordinates, guard, .. } = emit.point_in(&invocation, &[total / unroll]);
        for place in 0..unroll {
            let coordinates = emit.code.coordinates(&(&coordinates[0] * unroll + place), &stage.across);
            points.push(Point { guard: guard.clone(), ..Point::at(coordinates) });
        }
    } else {
        points.extend((0..unroll).map(|place| emit.point_in(&(&invocation * unroll + place), &stage.across)));
    }
    emit.store_points(stage, &points);
}

pub fn emit(emit: &mut Emitter, stage: &Stage, blocks: &Blocks) {
    let stage = &*as_reduction(stage);
    let (team, member) = emit.join(blocks.team);
    let counts: Vec<u64> = stage.across.iter().zip(&blocks.block).map(|(all, &own)| all.div_ceil(own.into())).collect();
    let turn = emit.code.open_loop("turn", blocks.repeat.into());
    let number = &(&emit.group * blocks.repeat.into() + &turn) * (emit.threads / member.lanes()) + &team;
    let mut points = vec![emit.point_in(&number, &counts)];
    for (axis, (&extent, &size)) in stage.across.iter().zip(&blocks.block).enumerate() {
        let places = points.iter().flat_map(|point| (0..u64::from(size)).map(move |place| (point, place)));
        points = places.map(|(point, place)| place_in_block(emit, point, axis, extent, size.into(), place)).collect();
    }
    if let Operation::Reduce(folds) = &stage.operation {
        emit.reduce(stage, folds, &mut points, &member, blocks.sweep);
    }
    let is_first = emit.code.is_below(&member.lane, 1);
    emit.when(&is_first, |emit| emit.store_points(stage, &points));
    emit.code.close();
}

/// Turns a block's number along an axis into the coordinate of one of its `size` points.
fn place_in_block(emit: &mut Emitter, block: &Point, axis: usize, extent: u64, size: u64, place: u64) -> Point {
    let mut point = block.clone();
    let number = &block.coordinates[axis];
    let coordinate: Position = if extent.is_multiple_of(size) {
        number * size + place
    } else {
        number.clone() + place * extent.div_ceil(size)
    };
    if !extent.is_multiple_of(size) {
        let inside = emit.code.is_below(&coordinate, extent);
        point.guard = emit.code.both(&block.guard, &inside);
        point.coordinates[axis] = emit.code.clamp(&coordinate, extent);
    } else {
        point.coordinates[axis] = coordinate;
    }
    point
}
