//! Addresses for a program by the classic rules: which values may share an allocation, and where that lies.

use rustc_hash::FxHashSet;

use super::{Occupant, TempOffsets, assign_allocations};
use crate::Device;
use crate::memory::{Addresses, Groups, Place};
use crate::plan::{Allocation, AllocationId, BufferKind};
use crate::program::{Block, Program, Task, ValueId};
use crate::timetable::{Timetable, blocks};
use crate::waits::HappensBefore;

/// A task at its flat position.
struct Placed<'a> {
    task: &'a Task,
    /// The position in the entry of the task itself, or of the outermost loop or branch around it.
    top: usize,
    /// The flat position at which its block starts.
    block_start: u32,
}

fn flatten<'a>(
    block: &'a Block,
    timetable: &Timetable,
    top: Option<usize>,
    flat: &mut Vec<Placed<'a>>,
    results: &mut FxHashSet<ValueId>,
) {
    let block_start = flat.len() as u32;
    results.extend(&block.results);
    for (position, slot) in timetable.slots.iter().enumerate() {
        let (task, top) = (&block.tasks[slot.task], top.unwrap_or(position));
        flat.push(Placed { task, top, block_start });
        blocks(&task.work).zip(&slot.bodies).for_each(|(inner, times)| flatten(inner, times, Some(top), flat, results));
    }
}

pub(super) fn addresses(program: &Program, timetable: &Timetable, device: &Device) -> Addresses {
    let Groups { groups, of_values } = Groups::required(program, timetable);
    let (mut flat, mut results) = (Vec::new(), FxHashSet::default());
    flatten(&program.entry, timetable, None, &mut flat, &mut results);
    let order = HappensBefore::new(timetable.slots.iter().map(|slot| (slot.stream, slot.waits_for.as_slice())));
    let group_of = |value: &ValueId| of_values[value.index()];

    // For each group, the last step of the entry that touches it on each stream.
    let mut last_users: Vec<Vec<usize>> = vec![Vec::new(); groups.len()];
    for Placed { task, top, .. } in &flat {
        for group in task.reads.iter().chain(&task.writes).filter_map(group_of) {
            last_users[group].retain(|&user| timetable.slots[user].stream != timetable.slots[*top].stream);
            last_users[group].push(*top);
        }
    }
    let may_follow = |old: usize, new: usize| {
        let (gone, born) = (groups[old].span(), groups[new].span().start);
        let Some(producer) = flat.get(born as usize) else { return false };
        let is_in_place = || {
            let mut shares = producer.task.sharing.iter();
            gone.end == born + 1
                && (producer.block_start..born).contains(&gone.start)
                && blocks(&producer.task.work).next().is_none()
                && shares.any(|it| {
                    [it.read, it.write].map(|value| group_of(&value)) == [Some(old), Some(new)]
                        && !results.contains(&it.read)
                })
        };
        (gone.end <= born || is_in_place())
            && last_users[old].iter().all(|&user| user == producer.top || order.before(user, producer.top))
    };
    let occupant = |group: &crate::memory::Group| {
        let position = group.span().start;
        let reads = flat.get(position as usize).map_or(&[][..], |producer| &producer.task.reads);
        Occupant { kind: group.kind, size: group.size, position, operands: reads.iter().filter_map(group_of).collect() }
    };
    let occupants: Vec<Occupant> = groups.iter().map(occupant).collect();
    let (allocations, homes) = assign_allocations(&occupants, timetable.streams() == 1, may_follow);

    let mut addresses = Addresses::default();
    let places = merge_temporaries(&allocations, device, &mut addresses.allocations);
    addresses.places = of_values.iter().map(|group| group.map(|group| places[homes[group].index()])).collect();
    addresses
}

/// Puts the temporaries in one block, or in several where the device cannot bind one so large.
fn merge_temporaries(allocations: &[Allocation], device: &Device, merged: &mut Vec<Allocation>) -> Vec<Place> {
    let alignment = device.limits.alignment.max(TempOffsets::ALIGNMENT);
    let padded = |it: &Allocation| Allocation { size: it.size.next_multiple_of(alignment), kind: it.kind };
    let padded: Vec<Allocation> = allocations.iter().map(padded).collect();
    let offsets = TempOffsets::new(&padded);
    // The open block, and the offset at which it starts.
    let mut open: Option<(AllocationId, u64)> = None;
    let place = |(index, allocation): (usize, &Allocation)| {
        let fresh = AllocationId::new(merged.len());
        let Some(offset) = offsets.offset(index) else {
            merged.push(allocation.clone());
            return Place { allocation: fresh, offset: 0 };
        };
        let end = offset + padded[index].size;
        let (block, base) = open.filter(|&(_, base)| end - base <= device.limits.binding_bytes).unwrap_or_else(|| {
            merged.push(Allocation { kind: BufferKind::Temp, size: 0 });
            (fresh, offset)
        });
        open = Some((block, base));
        merged[block].size = end - base;
        Place { allocation: block, offset: offset - base }
    };
    allocations.iter().enumerate().map(place).collect()
}
