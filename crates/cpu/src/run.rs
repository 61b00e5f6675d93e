//! One run of a schedule.

use std::ops::ControlFlow::{self, Continue};
use std::time::{Duration, Instant};

use gantry_plan::plan::BufferId;

use crate::memory::{Memory, Place};
use crate::schedule::{Action, List, Schedule, Step, copy_range};
use crate::team::Team;
use crate::tile::Worker;

/// A trace of a long loop stops growing here, on each thread.
const MOST_EVENTS: usize = 1 << 20;

/// What one thread keeps between pieces.
pub(crate) struct Thread {
    pub worker: Worker,
    pub dispatches: u64,
    /// A step's flat position, and when a piece of it started and ended.
    pub events: Vec<(usize, Duration, Duration)>,
}

/// Every thread reads it, so it shares no cache line with the rest of the stack.
#[repr(align(128))]
pub(crate) struct Run<'a> {
    pub schedule: &'a Schedule,
    pub memory: &'a Memory<'a>,
    /// When the run began, if it is traced.
    pub began: Option<Instant>,
}

impl Run<'_> {
    /// Runs a list wave by wave, on the whole team.
    pub fn together(&self, list: &List, team: &mut Team<Thread>) {
        if !list.parallel {
            return self.alone(list, team.own());
        }
        for wave in &list.waves {
            for step in wave.led.iter().map(|&at| &list.steps[at]) {
                if matches!(step.action, Action::Kernel { .. } | Action::Copy { .. }) {
                    self.whole(step, team.own());
                } else {
                    let _ = self.control(step, &mut |inner| {
                        self.together(inner, team);
                        Continue(())
                    });
                }
            }
            if !wave.shared.is_empty() {
                team.share_out(wave.shared.len(), move |at, thread| {
                    let (step, piece) = wave.shared[at];
                    self.piece(&list.steps[step], piece, thread);
                });
            }
        }
    }

    /// Runs one step after another, and tells `observe` of each buffer that one has written.
    pub fn observed(
        &self,
        list: &List,
        team: &mut Team<Thread>,
        observe: &mut dyn FnMut(usize, BufferId) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for step in &list.steps {
            let writes = match &step.action {
                Action::Kernel { writes, .. } => writes,
                Action::Copy { writes, .. } => std::slice::from_ref(writes),
                _ => {
                    self.control(step, &mut |inner| self.observed(inner, team, observe))?;
                    continue;
                }
            };
            self.whole(step, team.own());
            writes.iter().try_for_each(|&buffer| observe(step.position, buffer))?;
        }
        Continue(())
    }

    fn alone(&self, list: &List, thread: &mut Thread) {
        list.steps.iter().for_each(|step| self.whole(step, thread));
    }

    fn whole(&self, step: &Step, thread: &mut Thread) {
        (0..self.schedule.pieces(step)).for_each(|piece| self.piece(step, piece, thread));
    }

    fn piece(&self, step: &Step, piece: usize, thread: &mut Thread) {
        let start = self.began.map(|began| began.elapsed());
        match &step.action {
            Action::Kernel { kernel, binding, .. } => {
                if let Some(kernel) = &self.schedule.kernels[*kernel] {
                    kernel.run(piece, &mut thread.worker.frame(self.memory, binding));
                }
            }
            Action::Copy { from, to, pieces, .. } => {
                let range = copy_range(from.bytes.min(to.bytes), *pieces, piece);
                let part = |place: &Place| Place { offset: place.offset + range.start, bytes: range.len(), ..*place };
                self.memory.copy(part(from), part(to));
            }
            _ => {
                let _ = self.control(step, &mut |inner| {
                    self.alone(inner, thread);
                    Continue(())
                });
                return;
            }
        }
        thread.dispatches += u64::from(piece == 0);
        if let (Some(began), Some(start), ..MOST_EVENTS) = (self.began, start, thread.events.len()) {
            thread.events.push((step.position, start, began.elapsed()));
        }
    }

    /// Follows a loop or branch, and leaves the lists inside it to `run`.
    fn control(&self, step: &Step, run: &mut dyn FnMut(&List) -> ControlFlow<()>) -> ControlFlow<()> {
        match &step.action {
            Action::Count { body, .. } if body.steps.is_empty() => Continue(()),
            Action::Count { trips, body } => (0..*trips).try_for_each(|_| run(body)),
            Action::While { condition, predicate, body } => loop {
                run(condition)?;
                if self.read(*predicate) == [0] {
                    return Continue(());
                }
                run(body)?;
            },
            Action::Branch { selector, is_pred, branches } => {
                let chosen = match is_pred {
                    true => usize::from(self.read(*selector) == [0]),
                    false => u32::from_le_bytes(self.read(*selector)) as usize,
                };
                branches.get(chosen).or(branches.last()).map_or(Continue(()), run)
            }
            Action::Kernel { .. } | Action::Copy { .. } => Continue(()),
        }
    }

    fn read<const BYTES: usize>(&self, place: Place) -> [u8; BYTES] {
        let mut bytes = [0; BYTES];
        self.memory.read(place, &mut bytes);
        bytes
    }
}
