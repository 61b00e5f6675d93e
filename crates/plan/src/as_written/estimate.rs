//! Addresses for XLA's order where its own are not at hand, by XLA's rules for sharing and Gantry's packer.

use std::cmp::Reverse;

use super::sharing::{Sets, Sharing};
use crate::Plan;
use crate::explain::liveness;
use crate::memory::PACKING_STEPS;
use crate::pack::{Item, pack};
use crate::plan::{Allocation, AllocationId, BufferKind};

/// Of XLA's temporaries on a GPU.
const ALIGNMENT: u64 = 256;
/// How many outputs a temporary tries as its home, so that the search stays linear.
const MOST_HOSTS: usize = 256;

/// Buffers that lie on the same bytes, from the flat position `first` to `last`.
#[derive(Clone, Copy)]
struct Group {
    kind: BufferKind,
    size: u64,
    first: usize,
    last: usize,
}

impl Group {
    fn with(self, other: Self) -> Self {
        Self {
            kind: self.kind.min(other.kind),
            size: self.size.max(other.size),
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }
}

/// Each set's group, at the index of its name.
fn groups(plan: &Plan, sharing: &Sharing) -> (Sets, Vec<Group>) {
    let lifetimes = liveness(plan).lifetimes;
    let alone = plan.buffers.iter().zip(&lifetimes).map(|(buffer, life)| {
        let (first, last) = life.map_or((usize::MAX, 0), |life| (life.first, life.last));
        Group { kind: buffer.kind, size: buffer.size, first, last }
    });
    let (mut sets, mut groups) = (Sets::new(plan.buffers.len(), &sharing.required), alone.collect::<Vec<_>>());
    for buffer in 0..groups.len() {
        let set = sets.find(buffer);
        groups[set] = groups[set].with(groups[buffer]);
    }
    let depths: Vec<usize> = plan.flat_steps().iter().map(|step| step.depth).collect();
    for &(read, write) in &sharing.allowed {
        let (old, new) = (groups[sets.find(read.index())], groups[sets.find(write.index())]);
        let is_free = old.kind == BufferKind::Temp && new.kind >= BufferKind::Output && old.size == new.size;
        // What a loop reads from outside must last for all its trips.
        if is_free && old.first < new.first && old.last == new.first && depths[old.first] == depths[new.first] {
            groups[sets.join(read.index(), write.index())] = old.with(new);
        }
    }
    (sets, groups)
}

pub(super) fn place(plan: &mut Plan, sharing: &Sharing) {
    // Lifetimes are asked for before there are addresses, while every buffer names allocation 0.
    plan.allocations = vec![Allocation { kind: BufferKind::Temp, size: 0 }];
    let (mut sets, groups) = groups(plan, sharing);
    let mut places = vec![(AllocationId(0), 0); groups.len()];
    let mut named: Vec<usize> =
        (0..groups.len()).filter(|&set| sets.find(set) == set && groups[set].size > 0).collect();
    named.sort_by_key(|&set| (Reverse(groups[set].size), groups[set].kind));

    // As in XLA, a temporary takes the start of an output that is large enough and not in use.
    let mut hosts: Vec<(AllocationId, Vec<Group>)> = Vec::new();
    let mut packed = Vec::new();
    for set in named {
        let group = groups[set];
        if group.kind != BufferKind::Temp {
            places[set].0 = AllocationId::new(plan.allocations.len());
            plan.allocations.push(Allocation { kind: group.kind, size: group.size });
            hosts.extend((group.kind == BufferKind::Output).then(|| (places[set].0, vec![group])));
            continue;
        }
        let host = hosts.iter_mut().rev().take(MOST_HOSTS).find_map(|(allocation, guests)| {
            let later = guests.partition_point(|guest| guest.last < group.first);
            let is_free = guests.get(later).is_some_and(|guest| guest.first > group.last);
            is_free.then(|| guests.insert(later, group)).map(|()| *allocation)
        });
        match host {
            Some(allocation) => places[set].0 = allocation,
            None => packed.push(set),
        }
    }
    let item = |&set: &usize| {
        let Group { size, first, last, .. } = groups[set];
        Item { lower: first.min(last) as i64, upper: last as i64 + 1, size: size.next_multiple_of(ALIGNMENT) }
    };
    let packing = pack(&packed.iter().map(item).collect::<Vec<_>>(), None, PACKING_STEPS / 10);
    packed.iter().zip(packing.offsets).for_each(|(&set, offset)| places[set].1 = offset);
    plan.allocations[0].size = packing.height;
    for (index, buffer) in plan.buffers.iter_mut().enumerate() {
        (buffer.allocation, buffer.offset) = places[sets.find(index)];
    }
}
