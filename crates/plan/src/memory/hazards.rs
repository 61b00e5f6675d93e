//! Keeps the steps of a wave out of each other's allocations, since wgpu tracks hazards by whole allocation.

use rustc_hash::FxHashMap;

use super::Groups;
use super::lives::Lives;

/// A block of memory that wgpu would track as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Block {
    /// That of a parameter or output group.
    Port(usize),
    Arena(usize),
}

#[derive(Clone, Copy)]
struct Access {
    wave: u32,
    step: u32,
    writes: bool,
}

#[derive(Clone)]
pub(super) struct Hazards {
    /// By group, its accesses in waves of several steps.
    accesses: Vec<Vec<Access>>,
    /// The accesses so far to a block in a wave.
    made: FxHashMap<(Block, u32), Vec<Access>>,
}

impl Hazards {
    pub fn new(lives: &Lives<'_>, groups: &Groups) -> Self {
        let mut accesses = vec![Vec::new(); groups.groups.len()];
        for (step, placed) in (0..).zip(&lives.steps) {
            let Some(wave) = placed.wave else { continue };
            for (values, writes) in [(&placed.task.reads, false), (&placed.task.writes, true)] {
                for group in values.iter().filter_map(|value| groups.of_values[value.index()]) {
                    accesses[group].push(Access { wave, step, writes });
                }
            }
        }
        Self { accesses, made: FxHashMap::default() }
    }

    /// Whether a group can go anywhere.
    pub fn is_free(&self, group: usize) -> bool {
        self.accesses[group].is_empty()
    }

    pub fn allows(&self, group: usize, block: Block) -> bool {
        self.accesses[group].iter().all(|ours| {
            let mut theirs = self.made.get(&(block, ours.wave)).into_iter().flatten();
            theirs.all(|theirs| theirs.step == ours.step || !(theirs.writes || ours.writes))
        })
    }

    pub fn record(&mut self, group: usize, block: Block) {
        for &access in &self.accesses[group] {
            self.made.entry((block, access.wave)).or_default().push(access);
        }
    }
}
