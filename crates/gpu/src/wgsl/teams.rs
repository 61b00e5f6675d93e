//! Finds an invocation's place in the team that sorts or scans one row.

use gantry_plan::kernel::Stage;
use gantry_plan::launch::gpu::teams::Teams;

use super::emitter::{Emitter, Point};
use super::position::Position;

pub struct Member {
    /// The invocations in the team.
    pub size: u64,
    /// The invocation's number within its team.
    pub lane: Position,
    /// The team's number within the workgroup.
    pub team: Position,
    pub row: Position,
    /// Where it is false there is no such row, and the invocation only keeps the barriers company.
    pub guard: Option<String>,
    coordinates: Vec<Position>,
}

impl Member {
    pub fn new(emit: &mut Emitter<'_>, stage: &Stage, teams: Teams) -> Self {
        let (size, count) = (u64::from(teams.size.max(1)), u64::from(teams.count.max(1)));
        let rows = stage.across.iter().product();
        let (team, lane) = emit.code.divide(&emit.thread, size);
        let row = &emit.group * count + &team;
        let (in_team, in_rows) = (emit.code.is_below(&team, count), emit.code.is_below(&row, rows));
        let guard = emit.code.both(&in_team, &in_rows);
        let row = emit.code.clamp(&row, rows);
        let coordinates = emit.code.coordinates(&row, &stage.across);
        Self { size, lane, team, row, guard, coordinates }
    }

    /// The point at `along` in the row. One beyond `length` stands in for the last, and stores nothing.
    pub fn point(&self, emit: &mut Emitter<'_>, along: &Position, length: u64) -> Point {
        Point { guard: emit.code.is_below(along, length), ..self.at(&emit.code.clamp(along, length)) }
    }

    /// The point at `along`, which must lie within the row.
    pub fn at(&self, along: &Position) -> Point {
        Point::at([&self.coordinates[..], std::slice::from_ref(along)].concat())
    }

    /// The points of run number `run`, each run having `width` of them.
    pub fn run(&self, emit: &mut Emitter<'_>, run: &Position, width: u64, length: u64) -> Vec<Point> {
        if !length.is_multiple_of(width) {
            return (0..width).map(|place| self.point(emit, &(run * width + place), length)).collect();
        }
        // Clamping whole runs keeps them aligned, so that they are loaded and stored as vectors.
        let (guard, run) = (emit.code.is_below(run, length / width), emit.code.clamp(run, length / width));
        (0..width)
            .map(|place| Point { guard: guard.clone(), ..self.point(emit, &(&run * width + place), length) })
            .collect()
    }
}
