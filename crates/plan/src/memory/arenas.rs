//! The allocations for temporaries.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::hazards::{Block, Hazards};
use super::{Group, padded};
use crate::device::Limits;
use crate::pack::{Item, Stop, pack};

/// Groups and their offsets.
pub(super) type Arena = Vec<(usize, u64)>;

/// Packs groups into arenas that each fit one binding, and that keep the steps of a wave apart.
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

    let mut packer = Packer { groups, limits, steps: steps / colours.len().max(1) as u64, stop: None };
    let mut arenas = Vec::new();
    for colour in colours {
        let (huge, rest): (Vec<_>, Vec<_>) =
            colour.into_iter().partition(|&group| padded(groups[group].size, limits) > limits.binding_bytes);
        arenas.extend(one_at_a_time(groups, huge));
        let whole = packer.pack(rest);
        arenas.extend(packer.split(whole));
    }
    (arenas, packer.stop)
}

/// An allocation that is larger than a binding holds buffers only at its start.
fn one_at_a_time(groups: &[Group], mut huge: Vec<usize>) -> Vec<Arena> {
    huge.sort_by_key(|&group| groups[group].span().start);
    let mut arenas: Vec<Arena> = Vec::new();
    let mut busy = BinaryHeap::new();
    let mut idle: BTreeSet<(u64, usize)> = BTreeSet::new();
    for group in huge {
        let (span, size) = (groups[group].span(), groups[group].size);
        while let Some(&Reverse((end, arena))) = busy.peek()
            && end <= span.start
        {
            busy.pop();
            idle.insert(arena);
        }
        let nearest = idle.range((size, 0)..).next().or(idle.last()).copied();
        let (held, arena) = nearest.and_then(|arena| idle.take(&arena)).unwrap_or((size, arenas.len()));
        arenas.resize(arenas.len().max(arena + 1), Vec::new());
        arenas[arena].push((group, 0));
        busy.push(Reverse((span.end, (held.max(size), arena))));
    }
    arenas
}

struct Packer<'a> {
    groups: &'a [Group],
    limits: &'a Limits,
    steps: u64,
    stop: Option<Stop>,
}

impl Packer<'_> {
    fn pack(&mut self, members: Vec<usize>) -> Arena {
        let item = |&group: &usize| {
            let span = self.groups[group].span();
            Item {
                lower: span.start.into(),
                upper: span.end.into(),
                size: padded(self.groups[group].size, self.limits),
            }
        };
        let packed = pack(&members.iter().map(item).collect::<Vec<_>>(), None, self.steps);
        if !members.is_empty() {
            self.stop = self.stop.max(Some(packed.stop));
        }
        members.into_iter().zip(packed.offsets).collect()
    }

    fn end(&self, &(group, offset): &(usize, u64)) -> u64 {
        offset.saturating_add(padded(self.groups[group].size, self.limits))
    }

    fn height(&self, arena: &Arena) -> u64 {
        arena.iter().map(|placed| self.end(placed)).max().unwrap_or(0)
    }

    /// Cuts a packing into bands that fit a binding, and packs each again on its own.
    fn split(&mut self, mut whole: Arena) -> Vec<Arena> {
        whole.sort_by_key(|&(_, offset)| offset);
        let mut bands: Vec<(u64, Arena)> = Vec::new();
        for placed @ (group, offset) in whole {
            let fits = |(base, _): &(u64, Arena)| self.end(&placed) - base <= self.limits.binding_bytes;
            match bands.last_mut().filter(|band| fits(band)) {
                Some((base, band)) => band.push((group, offset - *base)),
                None => bands.push((offset, vec![(group, 0)])),
            }
        }
        let count = bands.len() as u64;
        let mut arenas: Vec<Arena> = bands.into_iter().map(|(_, band)| band).collect();
        if count > 1 {
            self.steps /= count;
            for arena in &mut arenas {
                let again = self.pack(arena.iter().map(|&(group, _)| group).collect());
                if self.height(&again) < self.height(arena) {
                    *arena = again;
                }
            }
        }
        arenas
    }
}
