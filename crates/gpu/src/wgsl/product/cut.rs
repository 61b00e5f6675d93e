//! A product's rows, columns or depth: several axes counted as one, and cut into tiles.

use gantry_plan::kernel::Stage;
use gantry_plan::launch::gpu::volume;

use crate::wgsl::emitter::{Emitter, Point};
use crate::wgsl::position::Position;

/// A tile is `units` of `width` points. A unit's points are consecutive if `width` divides the whole, so that they
/// are one vector in memory. If not they are `units` apart, so that neighbouring units are neighbours in memory.
#[derive(Clone, Debug)]
pub struct Cut {
    axes: Vec<usize>,
    extents: Vec<u64>,
    tile: Position,
    pub units: u64,
    pub width: u64,
}

impl Cut {
    /// Tiles of `size` points, at the first of them.
    pub fn new(stage: &Stage, axes: &[usize], size: u64, width: u64) -> Self {
        let all = stage.extents(&[]);
        let extents = axes.iter().map(|&axis| all[axis]).collect();
        Self { axes: axes.into(), extents, tile: Position::default(), units: size / width, width }
    }

    pub fn at(&self, tile: &Position) -> Self {
        Self { tile: tile.clone(), ..self.clone() }
    }

    pub fn tiles(&self) -> u64 {
        volume(&self.extents).div_ceil(self.units * self.width)
    }

    pub fn last_axis(&self) -> Option<usize> {
        self.axes.last().copied()
    }

    /// Sets the point's coordinates to those of a unit and a place in it, or of a stand-in if that is beyond the end.
    pub fn move_to(&self, emit: &mut Emitter, point: &mut Point, [unit, place]: [&Position; 2]) {
        let (number, limit) = self.number([unit, place]);
        let mut number = emit.code.clamp(&number, limit);
        if self.is_vectors() {
            number = &number * self.width + place;
        }
        for (&axis, coordinate) in self.axes.iter().zip(emit.code.coordinates(&number, &self.extents)) {
            point.coordinates[axis] = coordinate;
        }
    }

    /// The condition that a place is not beyond the end.
    pub fn guard(&self, emit: &mut Emitter, place: [&Position; 2]) -> Option<String> {
        let (number, limit) = self.number(place);
        emit.code.is_below(&number, limit)
    }

    /// Moves the point, and guards it.
    pub fn enter(&self, emit: &mut Emitter, point: &mut Point, place: [&Position; 2]) {
        self.move_to(emit, point, place);
        let inside = self.guard(emit, place);
        point.guard = emit.code.both(&point.guard, &inside);
    }

    fn is_vectors(&self) -> bool {
        volume(&self.extents).is_multiple_of(self.width)
    }

    /// The number of the vector or the point, and how many there are.
    fn number(&self, [unit, place]: [&Position; 2]) -> (Position, u64) {
        if self.is_vectors() {
            (&self.tile * self.units + unit, volume(&self.extents) / self.width)
        } else {
            (&(&self.tile * self.width + place) * self.units + unit, volume(&self.extents))
        }
    }
}

/// The point of batch `number` at which all other coordinates are 0.
pub fn batch_point(emit: &mut Emitter, stage: &Stage, axes: &[usize], number: &Position) -> Point {
    let origin = Position::default();
    let mut point = Point::at(vec![origin.clone(); stage.across.len() + stage.along.len()]);
    Cut::new(stage, axes, 1, 1).at(number).move_to(emit, &mut point, [&origin, &origin]);
    point
}
