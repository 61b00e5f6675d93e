//! A software device's product: each lane has its own columns, and all lanes have the same rows.

use gantry_plan::launch::gpu::Sharing;

use super::cut::Cut;
use super::{Operand, Sums, places};
use crate::wgsl::emitter::Emitter;
use crate::wgsl::position::Position;

pub fn product(emit: &mut Emitter, sharing: Sharing, [left, right]: [&Operand; 2], depth: &Cut) -> Sums {
    let (rows, lane) = (left.outer, emit.thread.clone());
    let sums = Sums::new(emit, "sum", left.ty(), [rows.units * rows.width, 1], right.outer.width);
    let step = emit.code.open_loop("step", depth.tiles());
    let depth = depth.at(&step);
    for quad in places(depth.units) {
        let columns: Vec<_> =
            places(4).map(|place| right.along_columns(emit, &lane, &depth, [&quad, &place])).collect();
        for (row, sum) in (0..).zip(&sums.rows) {
            let (unit, place) = (row / rows.width, Position::constant(row % rows.width));
            let values = if sharing == Sharing::Subgroup {
                let own = left.along_depth(emit, [&lane, &place], &depth, &quad);
                emit.broadcast(&own, unit)
            } else {
                left.along_depth(emit, [&Position::constant(unit), &place], &depth, &quad)
            };
            sums.add(emit, &sum[0], &values, &columns);
        }
    }
    emit.code.close();
    sums
}
