//! Maps whose loads are turned in workgroup memory, so that loads and stores are both coalesced.

use gantry_plan::kernel::Stage;
use gantry_plan::launch::gpu::Transpose;

use super::emitter::{Emitter, Point};
use super::position::Position;

const SIDE: u64 = Transpose::SIDE;
/// One more than a line holds, so that a column's elements are in different banks.
const PITCH: u64 = SIDE + 1;

pub fn emit(emit: &mut Emitter, stage: &Stage, transpose: &Transpose) {
    let axes = [transpose.axis as usize, stage.across.len() - 1];
    let square = emit.code.coordinates(&emit.group, &transpose.squares(stage));
    let (first_line, lane) = emit.code.divide(&emit.thread, SIDE);
    let step = emit.threads / SIDE;
    let lines: Vec<Position> = (0..SIDE / step).map(|turn| first_line.clone() + turn * step).collect();
    let point_at = |emit: &mut Emitter, places: [&Position; 2]| {
        let mut point = Point::at(square.clone());
        for (axis, place) in axes.into_iter().zip(places) {
            let coordinate = &square[axis] * SIDE + place;
            point.coordinates[axis] = emit.code.clamp(&coordinate, stage.across[axis]);
        }
        point
    };
    let turned = transpose.turned.iter().enumerate();
    let tiles: Vec<String> = turned
        .map(|(at, &node)| emit.shared_values(&format!("square{at}"), stage.nodes[node].ty, SIDE * PITCH))
        .collect();

    emit.code.comment("Load with neighbouring invocations along the input's lines.");
    for line in &lines {
        let point = point_at(emit, [&lane, line]);
        let place = emit.code.spell(&(line * PITCH + &lane));
        for (tile, value) in tiles.iter().zip(emit.values(stage, &point, &transpose.turned)) {
            emit.code.line(format!("{tile}[{place}] = {value};"));
        }
    }
    emit.barrier();

    emit.code.comment("Store with neighbouring invocations along the output's lines.");
    let mut points = Vec::new();
    for line in &lines {
        let mut point = point_at(emit, [line, &lane]);
        for (axis, place) in axes.into_iter().zip([line, &lane]) {
            let inside = emit.code.is_below(&(&square[axis] * SIDE + place), stage.across[axis]);
            point.guard = emit.code.both(&point.guard, &inside);
        }
        let place = emit.code.spell(&(&lane * PITCH + line));
        let values = tiles.iter().map(|tile| emit.code.fresh("v", &format!("{tile}[{place}]")));
        point.known = transpose.turned.iter().copied().zip(values).collect();
        points.push(point);
    }
    emit.store_points(stage, &points);
}
