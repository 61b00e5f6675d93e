//! Keeps temporaries in bytes that are paid for anyway: an output before it is written, a donated parameter between
//! its last use and its result, and loop state between its last use and its next value.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::hazards::{Block, Hazards};
use super::pressure::Pressure;
use super::{Group, padded};
use crate::device::Limits;
use crate::plan::BufferKind;

/// The first attempt may take so many steps for each group, or the whole budget if that is more.
const STEPS_FOR_EACH_GROUP: u64 = 4000;

/// The refusals that all rooms together may make before they close to guests of one size, and the fewest for each.
const REFUSALS: usize = 50_000;
const FEWEST_REFUSALS: usize = 6;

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
///
/// One attempt is always made, and others while `steps` last.
pub(super) fn lodge(groups: &[Group], hazards: Hazards, positions: usize, limits: &Limits, steps: u64) -> Lodgings {
    let rooms: Vec<Room> = groups.iter().enumerate().flat_map(|(host, group)| rooms(host, group)).collect();
    let mut guests: Vec<usize> =
        (0..groups.len()).filter(|&at| groups[at].kind == BufferKind::Temp && groups[at].size > 0).collect();
    let spans = guests.iter().map(|&guest| (groups[guest].span(), padded(groups[guest].size, limits)));
    let pressure = Pressure::new(positions, spans);
    let largest = rooms.iter().map(|room| room.size).max().unwrap_or(0);
    guests.retain(|&guest| groups[guest].size <= largest);
    let mut best = Lodgings { of_groups: vec![None; groups.len()], hazards: hazards.clone(), peak: pressure.peak() };
    let last_step = steps.max(STEPS_FOR_EACH_GROUP * groups.len() as u64);
    let mut search = Search { groups, rooms, hazards, pressure, limits, steps: 0, last_step };

    type Priority = fn(&Group) -> (u128, u64);
    let orders: [Priority; 4] = [
        |group| (group.size.into(), group.span().end.into()),
        |group| (group.size.into(), group.span().len() as u64),
        |group| (u128::from(group.size) * group.span().len() as u128, group.size),
        |group| (group.span().end.into(), group.size),
    ];
    for (order, prefers_brief) in orders.into_iter().flat_map(|order| [(order, false), (order, true)]) {
        guests.sort_by_key(|&guest| Reverse(order(&groups[guest])));
        let (mut aim, mut missed) = (0, 0);
        for _ in 0..=BISECTIONS {
            if guests.is_empty() || search.steps > steps || best.peak == 0 {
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
    rooms: Vec<Room>,
    hazards: Hazards,
    pressure: Pressure,
    limits: &'a Limits,
    steps: u64,
    last_step: u64,
}

/// A guest's time and bytes in a room.
type Stay = (Range<u32>, Range<u64>);

/// A room's size, the end of its time, and its index.
type Listing = (u64, u32, usize);

/// The state of the rooms during one attempt.
struct Register {
    open: BTreeSet<Listing>,
    /// Rooms that have refused too many guests in a row. Passing them over keeps the work linear.
    closed: Vec<Listing>,
    refusals: Vec<usize>,
    /// By room, in order of offset.
    stays: Vec<Vec<Stay>>,
    hazards: Hazards,
}

impl Search<'_> {
    /// Lodges each guest that is live where the peak is above `aim`.
    fn attempt(&mut self, guests: &[usize], aim: u64, prefers_brief: bool) -> Lodgings {
        let mut pressure = self.pressure.clone();
        let mut of_groups = vec![None; self.groups.len()];
        let mut register = Register {
            open: self.rooms.iter().enumerate().map(|(at, room)| (room.size, room.span.end, at)).collect(),
            closed: Vec::new(),
            refusals: vec![0; self.rooms.len()],
            stays: vec![Vec::new(); self.rooms.len()],
            hazards: self.hazards.clone(),
        };
        self.steps += 100 * self.groups.len() as u64;
        let mut smallest = u64::MAX;
        for &guest in guests {
            let (span, size) = (self.groups[guest].span(), self.groups[guest].size);
            if self.steps > self.last_step || pressure.peak() <= aim {
                break;
            }
            if pressure.peak_within(&span) <= aim {
                continue;
            }
            if size < smallest - smallest / 8 {
                smallest = size;
                register.open.extend(register.closed.drain(..).inspect(|&(_, _, at)| register.refusals[at] = 0));
            }
            let Some((at, offset)) = self.find(&mut register, guest, prefers_brief) else { continue };
            let (host, padded) = (self.rooms[at].host, padded(size, self.limits));
            pressure.remove(&span, padded);
            register.hazards.record(guest, Block::Port(host));
            register.refusals[at] = 0;
            let place = register.stays[at].partition_point(|(_, bytes)| bytes.start < offset);
            register.stays[at].insert(place, (span, offset..offset.saturating_add(padded)));
            of_groups[guest] = Some(Lodging { host, offset });
        }
        Lodgings { of_groups, hazards: register.hazards, peak: pressure.peak() }
    }

    /// The smallest room that takes a guest, or else the one that ends first, and the offset there.
    fn find(&mut self, register: &mut Register, guest: usize, prefers_brief: bool) -> Option<(usize, u64)> {
        let (span, patience) = (self.groups[guest].span(), FEWEST_REFUSALS.max(REFUSALS / self.rooms.len()));
        let (mut chosen, mut latest_end) = (None, u32::MAX);
        let mut from: Listing = (self.groups[guest].size, span.end, 0);
        while let Some(&listing @ (size, end, at)) = register.open.range(from..).next() {
            self.steps += 10;
            from = (size, end, at + 1);
            if end < span.end {
                from = (size, span.end, 0);
            } else if end >= latest_end {
                from = (size, u32::MAX, 0);
            } else if let Some(offset) = self.offset_in(register, at, guest) {
                (chosen, latest_end) = (Some((at, offset)), end);
                if !prefers_brief {
                    break;
                }
            } else {
                register.refusals[at] += 1;
                if register.refusals[at] >= patience {
                    register.closed.extend(register.open.take(&listing));
                }
            }
        }
        chosen
    }

    /// The lowest gap for a guest in a room that is large enough and lasts long enough.
    fn offset_in(&mut self, register: &Register, at: usize, guest: usize) -> Option<u64> {
        let (room, span, size) = (&self.rooms[at], self.groups[guest].span(), self.groups[guest].size);
        if span.start < room.span.start {
            return None;
        }
        self.steps += register.stays[at].len() as u64;
        let mut offset = 0_u64;
        for (_, bytes) in register.stays[at].iter().filter(|(time, _)| time.start < span.end && span.start < time.end) {
            if offset.saturating_add(size) <= bytes.start {
                break;
            }
            offset = offset.max(bytes.end);
        }
        let (hazards, is_port) = (&register.hazards, self.groups[room.host].kind != BufferKind::Temp);
        let is_allowed = || hazards.is_free(guest) || is_port && hazards.allows(guest, Block::Port(room.host));
        (offset <= room.size - size && is_allowed()).then_some(offset)
    }
}
