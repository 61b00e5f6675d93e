//! A scan. Each invocation scans its run of a tile in registers, the team scans the runs' totals in workgroup memory,
//! and what came before the tile is carried along.

use gantry_plan::kernel::{Fold, Operation, Stage};
use gantry_plan::launch::gpu::scan::ScanTiling;

use super::emitter::{Emitter, Point};
use super::position::Position;
use super::teams::Member;

/// The carry is kept in two levels, so that a long sum rounds little. This many tiles make one of the upper.
const BLOCK_TILES: u64 = 64;

pub fn emit(emit: &mut Emitter<'_>, tiling: &ScanTiling) {
    let stage = &emit.part.stages[0];
    let Operation::Scan(fold) = &stage.operation else { return };
    let member = Member::new(emit, stage, tiling.teams);
    let identity = emit.values(stage, &Point::default(), &fold.identity);
    let scan =
        Scan { stage, fold, member, identity, run: tiling.run.max(1).into(), length: stage.along.iter().product() };

    let tiles = scan.length.div_ceil(scan.run * scan.member.size);
    let blocks = if tiles > 4 * BLOCK_TILES { tiles.div_ceil(BLOCK_TILES) } else { 1 };
    let block_tiles = tiles.div_ceil(blocks);
    let earlier_blocks = (blocks > 1).then(|| scan.variables(emit, "blocks"));
    let block = emit.code.open_loop("block", blocks);
    let earlier_tiles = scan.variables(emit, "tiles");
    let tile = &block * block_tiles + &emit.code.open_loop("tile", block_tiles);
    let before = match &earlier_blocks {
        Some(earlier_blocks) => scan.combine(emit, earlier_blocks, &earlier_tiles),
        None => earlier_tiles.clone(),
    };
    let total = scan.tile(emit, &tile, &before);
    scan.carry(emit, &earlier_tiles, &total);
    emit.code.close();
    if let Some(earlier_blocks) = &earlier_blocks {
        scan.carry(emit, earlier_blocks, &earlier_tiles);
    }
    emit.code.close();
}

struct Scan<'a> {
    stage: &'a Stage,
    fold: &'a Fold,
    member: Member,
    identity: Vec<String>,
    run: u64,
    length: u64,
}

impl Scan<'_> {
    /// Scans and stores a tile, and gives its total.
    fn tile(&self, emit: &mut Emitter<'_>, tile: &Position, before: &[String]) -> Vec<String> {
        let run = tile * self.member.size + &self.member.lane;
        let mut points = self.member.run(emit, &run, self.run, self.length);
        let mut total: Vec<String> = Vec::new();
        for point in &mut points {
            let inputs = emit.values(self.stage, point, &self.fold.inputs);
            total = if total.is_empty() { inputs } else { self.combine(emit, &total, &inputs) };
            point.results = total.clone();
        }
        let mut before = before.to_vec();
        if self.member.size > 1 {
            let earlier_lanes;
            (earlier_lanes, total) = self.scan_totals(emit, total);
            before = self.combine(emit, &before, &earlier_lanes);
        }
        for point in &mut points {
            point.results = self.combine(emit, &before, &point.results);
            point.guard = emit.code.both(&point.guard, &self.member.guard);
        }
        emit.store_points(self.stage, &points);
        total
    }

    /// The fold of the earlier lanes' totals, and that of the whole team's. Rounds alternate between two halves of the
    /// memory, so that each needs one barrier.
    fn scan_totals(&self, emit: &mut Emitter<'_>, mut own: Vec<String>) -> (Vec<String>, Vec<String>) {
        let (threads, size) = (emit.threads, self.member.size);
        let types = self.fold.inputs.iter().map(|&input| self.stage.nodes[input].ty);
        let arrays: Vec<_> =
            types.enumerate().map(|(at, ty)| emit.shared_values(&format!("totals{at}"), ty, 2 * threads)).collect();
        let (lane, thread) = (emit.code.atom(&self.member.lane), emit.code.atom(&emit.thread));
        // What the lane at `distance` before this one has published, or the identity if there is none.
        let earlier = |emit: &mut Emitter<'_>, half: u64, distance: u64| -> Vec<String> {
            let at = format!("{half} + {thread} - min({lane}, {distance})");
            let value = |(array, identity)| format!("select({identity}, {array}[{at}], {lane} >= {distance})");
            arrays.iter().zip(&self.identity).map(|pair| emit.code.fresh("v", &value(pair))).collect()
        };
        let mut half = 0;
        for distance in (0..=size.ilog2()).map(|round| 1 << round) {
            half = threads - half;
            arrays
                .iter()
                .zip(&own)
                .for_each(|(array, value)| emit.code.line(format!("{array}[{half} + {thread}] = {value};")));
            emit.barrier();
            if distance < size {
                let earlier = earlier(emit, half, distance);
                own = self.combine(emit, &earlier, &own);
            }
        }
        let earlier_lanes = earlier(emit, half, 1);
        let last = format!("{} + {thread} - {lane}", half + size - 1);
        let total = arrays.iter().map(|array| emit.code.fresh("total", &format!("{array}[{last}]"))).collect();
        emit.barrier();
        (earlier_lanes, total)
    }

    fn variables(&self, emit: &mut Emitter<'_>, hint: &str) -> Vec<String> {
        self.identity.iter().map(|identity| emit.code.var(hint, identity)).collect()
    }

    fn carry(&self, emit: &mut Emitter<'_>, variables: &[String], total: &[String]) {
        for (variable, value) in variables.iter().zip(self.combine(emit, variables, total)) {
            emit.code.line(format!("{variable} = {value};"));
        }
    }

    fn combine(&self, emit: &mut Emitter<'_>, earlier: &[String], later: &[String]) -> Vec<String> {
        emit.apply(&self.fold.combiner, &[earlier, later].concat())
    }
}
