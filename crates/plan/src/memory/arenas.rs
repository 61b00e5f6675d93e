//! The allocations for temporaries.

use std::cmp::Reverse;

use super::hazards::{Block, Hazards};
use super::{Group, padded};
use crate::device::Limits;
use crate::pack::{Item, Stop, pack, paged};

/// Groups and their offsets.
pub(super) type Arena = Vec<(usize, u64)>;

/// Packs groups into arenas that keep the steps of a wave apart.
///
/// A device that binds little may also allocate little, so no arena is larger than a binding, unless some value is.
pub(super) fn arrange(
    groups: &[Group],
    mut wanted: Vec<usize>,
    mut hazards: Hazards,
    limits: &Limits,
    steps: u64,
) -> (Vec<Arena>, Option<Stop>) {
    wanted.sort_by_key(|&group| Reverse(groups[group].size));
    let mut colours: Vec<Vec<usize>> = Vec::new();
    for group in wanted {
        let allowed = (0..colours.len()).find(|&colour| hazards.allows(group, Block::Arena(colour)));
        let colour = allowed.unwrap_or(colours.len());
        colours.resize(colours.len().max(colour + 1), Vec::new());
        colours[colour].push(group);
        hazards.record(group, Block::Arena(colour));
    }

    let largest = groups.iter().map(|group| group.size).fold(limits.binding_bytes, u64::max);
    let packer = Packer { groups, limits, largest, steps: steps / colours.len().max(1) as u64 };
    let (mut arenas, mut stop) = (Vec::new(), None);
    for colour in colours {
        let packed = pack(&packer.items(&colour), None, packer.steps);
        let whole: Arena = colour.into_iter().zip(packed.offsets).collect();
        let height = packer.height(&whole);
        let pieces = if height <= largest { vec![whole] } else { packer.split(whole) };
        stop = stop.max(Some(if packer.total(&pieces) > height { Stop::Limit } else { packed.stop }));
        arenas.extend(pieces);
    }
    (arenas, stop)
}

struct Packer<'a> {
    groups: &'a [Group],
    limits: &'a Limits,
    /// The most bytes in one arena.
    largest: u64,
    steps: u64,
}

impl Packer<'_> {
    fn items(&self, members: &[usize]) -> Vec<Item> {
        let item = |&group: &usize| {
            let (span, size) = (self.groups[group].span(), padded(self.groups[group].size, self.limits));
            Item { lower: span.start.into(), upper: span.end.into(), size }
        };
        members.iter().map(item).collect()
    }

    fn end(&self, &(group, offset): &(usize, u64)) -> u64 {
        offset.saturating_add(self.groups[group].size)
    }

    fn height(&self, arena: &Arena) -> u64 {
        arena.iter().map(|placed| self.end(placed)).max().unwrap_or(0)
    }

    fn total(&self, arenas: &[Arena]) -> u64 {
        crate::plan::total(arenas.iter().map(|arena| self.height(arena)))
    }

    /// Spreads a packing that is too high over several arenas, and packs each of those again on its own.
    fn split(&self, whole: Arena) -> Vec<Arena> {
        let members: Vec<usize> = whole.iter().map(|&(group, _)| group).collect();
        let pages = paged(&self.items(&members), self.largest).map(|pages| {
            let page = |page: Vec<(usize, u64)>| page.into_iter().map(|(at, offset)| (members[at], offset)).collect();
            pages.into_iter().map(page).collect::<Vec<Arena>>()
        });
        let choices = pages.into_iter().chain([self.bands(whole)]);
        let mut arenas = choices.min_by_key(|arenas| self.total(arenas)).unwrap_or_default();
        let steps = self.steps / arenas.len().max(1) as u64;
        for arena in &mut arenas {
            let members: Vec<usize> = arena.iter().map(|&(group, _)| group).collect();
            let offsets = pack(&self.items(&members), None, steps).offsets;
            let again: Arena = members.into_iter().zip(offsets).collect();
            if self.height(&again) < self.height(arena) {
                *arena = again;
            }
        }
        arenas
    }

    /// Cuts a packing across.
    fn bands(&self, mut whole: Arena) -> Vec<Arena> {
        whole.sort_by_key(|&(_, offset)| offset);
        let mut bands: Vec<(u64, Arena)> = Vec::new();
        for placed @ (group, offset) in whole {
            match bands.last_mut().filter(|(base, _)| self.end(&placed) - base <= self.largest) {
                Some((base, band)) => band.push((group, offset - *base)),
                None => bands.push((offset, vec![(group, 0)])),
            }
        }
        bands.into_iter().map(|(_, band)| band).collect()
    }
}
