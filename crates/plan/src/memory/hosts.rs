//! Keeps temporaries in bytes that are paid for anyway: an output before it is written, a donated parameter between
//! its last use and its result, and loop state between its last use and its next value.

use std::cmp::Reverse;
use std::ops::Range;

use super::hazards::{Block, Hazards};
use super::pressure::Pressure;
use super::{Group, padded};
use crate::device::Limits;
use crate::plan::BufferKind;

/// The steps for all attempts together. The first may use them all, and reaches the largest temporaries first.
const STEPS: u64 = 20_000_000;

/// How often the aim is halved between what has been reached and what has not.
const BISECTIONS: usize = 6;

/// Where a group lies in another.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lodging {
    pub host: usize,
    pub offset: u64,
}

pub(super) struct Lodgings {
    /// By group.
    pub of_groups: Vec<Option<Lodging>>,
    pub hazards: Hazards,
    /// The most bytes of the other temporaries that are live at once.
    peak: u64,
}

/// A time at which a group's bytes are unused.
struct Room {
    host: usize,
    size: u64,
    span: Range<u32>,
}

/// Finds hosts for the temporaries whose absence lowers the peak of the rest the most.
pub(super) fn lodge(groups: &[Group], hazards: Hazards, positions: usize, limits: &Limits) -> Lodgings {
    let mut rooms: Vec<Room> = groups.iter().enumerate().flat_map(|(host, group)| rooms(host, group)).collect();
    rooms.sort_by_key(|room| (room.size, room.span.len()));
    let mut guests: Vec<usize> =
        (0..groups.len()).filter(|&at| groups[at].kind == BufferKind::Temp && groups[at].size > 0).collect();
    let spans = guests.iter().map(|&guest| (groups[guest].span(), padded(groups[guest].size, limits)));
    let pressure = Pressure::new(positions, spans);
    let mut best = Lodgings { of_groups: vec![None; groups.len()], hazards: hazards.clone(), peak: pressure.peak() };
    let mut search = Search { groups, rooms, hazards, pressure, limits, steps: 0 };

    let orders: [fn(&Group) -> (u128, u64); 4] = [
        |group| (group.size.into(), group.span().len() as u64),
        |group| (group.size.into(), group.span().end.into()),
        |group| (u128::from(group.size) * group.span().len() as u128, group.size),
        |group| (group.span().end.into(), group.size),
    ];
    for (order, prefers_brief) in orders.into_iter().flat_map(|order| [(order, false), (order, true)]) {
        guests.sort_by_key(|&guest| Reverse(order(&groups[guest])));
        let (mut aim, mut missed) = (0, 0);
        for _ in 0..=BISECTIONS {
            if search.rooms.is_empty() || search.steps > STEPS || best.peak == 0 {
                return best;
            }
            let attempt = search.attempt(&guests, aim, prefers_brief);
            if attempt.peak > aim {
                missed = aim;
            }
            if attempt.peak < best.peak {
                best = attempt;
            }
            aim = missed.midpoint(best.peak);
        }
    }
    best
}

fn rooms(host: usize, group: &Group) -> impl Iterator<Item = Room> {
    let before = (group.kind != BufferKind::Temp).then(|| 0..group.span().start);
    let gaps = before.into_iter().chain(group.live.windows(2).map(|pair| pair[0].end..pair[1].start));
    let is_usable = group.size > 0 && group.kind != BufferKind::Constant;
    gaps.filter(move |span| is_usable && !span.is_empty()).map(move |span| Room { host, size: group.size, span })
}

struct Search<'a> {
    groups: &'a [Group],
    /// Smallest first.
    rooms: Vec<Room>,
    hazards: Hazards,
    pressure: Pressure,
    limits: &'a Limits,
    steps: u64,
}

/// A guest's time and bytes in a room.
type Stay = (Range<u32>, Range<u64>);

impl Search<'_> {
    /// Lodges each guest that is live where the peak is above `aim`, in the smallest room or the one that ends first.
    fn attempt(&mut self, guests: &[usize], aim: u64, prefers_brief: bool) -> Lodgings {
        let (mut pressure, mut hazards) = (self.pressure.clone(), self.hazards.clone());
        let mut of_groups = vec![None; self.groups.len()];
        let mut stays: Vec<Vec<Stay>> = vec![Vec::new(); self.rooms.len()];
        self.steps += 100 * self.groups.len() as u64;
        for &guest in guests {
            let (span, size) = (self.groups[guest].span(), self.groups[guest].size);
            if self.steps > STEPS || pressure.peak() <= aim {
                break;
            }
            if pressure.peak_within(&span) <= aim {
                continue;
            }
            let mut chosen: Option<(usize, u64)> = None;
            for at in self.rooms.partition_point(|room| room.size < size)..self.rooms.len() {
                let room = &self.rooms[at];
                self.steps += 1;
                let is_better = chosen.is_none_or(|(other, _)| room.span.end < self.rooms[other].span.end);
                if !(is_better && room.span.start <= span.start && span.end <= room.span.end) {
                    continue;
                }
                self.steps += stays[at].len() as u64;
                let is_port = self.groups[room.host].kind != BufferKind::Temp;
                if let Some(offset) = self.lowest_gap(room, &stays[at], &self.groups[guest])
                    && (hazards.is_free(guest) || is_port && hazards.allows(guest, Block::Port(room.host)))
                {
                    chosen = Some((at, offset));
                    if !prefers_brief {
                        break;
                    }
                }
            }
            let Some((at, offset)) = chosen else { continue };
            let host = self.rooms[at].host;
            let padded = padded(size, self.limits);
            pressure.remove(&span, padded);
            hazards.record(guest, Block::Port(host));
            let place = stays[at].partition_point(|(_, bytes)| bytes.start < offset);
            stays[at].insert(place, (span, offset..offset.saturating_add(padded)));
            of_groups[guest] = Some(Lodging { host, offset });
        }
        Lodgings { of_groups, hazards, peak: pressure.peak() }
    }

    fn lowest_gap(&self, room: &Room, stays: &[Stay], guest: &Group) -> Option<u64> {
        let (span, size) = (guest.span(), guest.size);
        let mut offset = 0_u64;
        for (_, bytes) in stays.iter().filter(|(other, _)| other.start < span.end && span.start < other.end) {
            if offset.saturating_add(size) <= bytes.start {
                break;
            }
            offset = offset.max(bytes.end);
        }
        // What is larger than a binding holds buffers only at its start, so its guests can have none of their own.
        let is_bindable =
            padded(room.size, self.limits) <= self.limits.binding_bytes || offset == 0 && guest.live.len() == 1;
        (offset <= room.size - size && is_bindable).then_some(offset)
    }
}
