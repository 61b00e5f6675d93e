//! Allocations and offsets.

mod arenas;
mod groups;
mod hazards;
mod hosts;
mod lives;
mod pressure;

use crate::Device;
use crate::device::Limits;
use crate::plan::{Allocation, AllocationId, BufferKind, Packing, total};
use crate::program::Program;
use crate::timetable::Timetable;
pub use groups::{Group, Groups};
use hazards::{Block, Hazards};
use lives::Lives;
use pressure::Pressure;

/// A budget for the packer that takes some tens of milliseconds to use up.
pub const PACKING_STEPS: u64 = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub allocation: AllocationId,
    pub offset: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Addresses {
    pub allocations: Vec<Allocation>,
    /// By value; `None` for one that the program does not use.
    pub places: Vec<Option<Place>>,
    pub packing: Packing,
}

impl Addresses {
    pub fn total_bytes(&self) -> u64 {
        total(self.allocations.iter().map(|allocation| allocation.size))
    }

    fn allocate(&mut self, kind: BufferKind, size: u64) -> AllocationId {
        self.allocations.push(Allocation { kind, size });
        AllocationId::new(self.allocations.len() - 1)
    }
}

/// Gives every value a place, searching for a close packing for at most `steps` steps.
///
/// The program must have been through [`copies::insert`](crate::copies::insert). Tasks write in place where they can,
/// temporaries use outputs that are not written yet, and the rest are packed into arenas that the device can allocate. With
/// several streams, bytes are reused only where a wait for their last user would delay nothing;
/// [`waits::guard`](crate::waits::guard) adds those waits. The steps of a wave get separate allocations.
pub fn assign(program: &Program, timetable: &Timetable, device: &Device, steps: u64) -> Addresses {
    let lives = Lives::of(program, timetable, Some(device));
    let joined = Groups::in_place(program, &lives);
    let (groups, positions) = (&joined.groups, lives.steps.len());

    let mut addresses = Addresses::default();
    let mut places: Vec<Option<Place>> = vec![None; groups.len()];
    let mut hazards = Hazards::new(&lives, &joined);
    for kind in [BufferKind::Parameter, BufferKind::Constant, BufferKind::Output] {
        for (at, group) in groups.iter().enumerate().filter(|(_, group)| group.kind == kind) {
            places[at] = Some(Place { allocation: addresses.allocate(kind, group.size), offset: 0 });
            hazards.record(at, Block::Port(at));
        }
    }

    let lodgings = hosts::lodge(groups, hazards, positions, &device.limits, steps);
    let homeless = |&at: &usize| places[at].is_none() && lodgings.of_groups[at].is_none() && groups[at].size > 0;
    let packed: Vec<usize> = (0..groups.len()).filter(homeless).collect();
    let spans = packed.iter().map(|&at| (groups[at].span(), groups[at].size));
    let lower_bound_bytes = Pressure::new(positions, spans).peak();
    let (arenas, stop) = arenas::arrange(groups, packed, lodgings.hazards, &device.limits, steps);
    addresses.packing = Packing { lower_bound_bytes, stop };
    for arena in arenas {
        let ends = arena.iter().map(|&(group, offset)| offset.saturating_add(groups[group].size));
        let allocation = addresses.allocate(BufferKind::Temp, ends.max().unwrap_or(0));
        arena.into_iter().for_each(|(group, offset)| places[group] = Some(Place { allocation, offset }));
    }

    let place_of = |mut group: usize| {
        let mut offset = 0;
        while let Some(lodging) = lodgings.of_groups[group] {
            (group, offset) = (lodging.host, offset + lodging.offset);
        }
        // Only an empty temporary has no place, and it can be anywhere.
        let base = places[group].unwrap_or(Place { allocation: AllocationId(0), offset: 0 });
        Place { offset: base.offset + offset, ..base }
    };
    addresses.places = joined.of_values.iter().map(|group| group.map(place_of)).collect();
    if addresses.allocations.is_empty() && !groups.is_empty() {
        addresses.allocate(BufferKind::Temp, 0);
    }
    addresses
}

/// A size rounded up so that the next buffer is aligned and has whole words.
fn padded(size: u64, limits: &Limits) -> u64 {
    size.checked_next_multiple_of(limits.alignment.max(4)).unwrap_or(u64::MAX)
}
