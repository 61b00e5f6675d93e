//! When each value needs its bytes.
//!
//! Time is the flat position: steps are numbered in launch order, a loop or branch just before the steps inside it.
//! A step that shares the device with later ones keeps its values until the last of those has started.

use std::ops::Range;

use crate::Device;
use crate::program::{Block, Program, Task, ValueId, Work};
use crate::timetable::{Slot, Timetable, blocks, timings};
use crate::timing::wait_seconds;

#[derive(Clone, Copy, Debug)]
pub(super) struct Life {
    pub start: u32,
    pub end: u32,
    last_reader: Option<u32>,
    /// Where it would end but for its last reader.
    end_without_last: u32,
}

impl Life {
    /// Whether nothing but the step at `position` keeps it from ending there.
    pub fn dies_at(&self, position: u32) -> bool {
        self.last_reader == Some(position) && self.end_without_last <= position
    }
}

pub(super) struct Placed<'a> {
    pub task: &'a Task,
    /// The position of the first step of its wave, if the wave has several.
    pub wave: Option<u32>,
}

pub(super) struct Lives<'a> {
    /// By value; `None` if nothing mentions it.
    pub of_values: Vec<Option<Life>>,
    /// By position.
    pub steps: Vec<Placed<'a>>,
    device: Option<&'a Device>,
}

impl<'a> Lives<'a> {
    /// Without a device, each step is taken to end before the next one starts.
    pub fn of(program: &'a Program, timetable: &Timetable, device: Option<&'a Device>) -> Self {
        let mut lives = Self { of_values: vec![None; program.values.len()], steps: Vec::new(), device };
        lives.walk(&program.entry, timetable);
        let end = lives.now().max(1);
        program.entry.parameters.iter().for_each(|&parameter| lives.hold(parameter, 0..0));
        program.entry.results.iter().for_each(|&result| lives.hold(result, end - 1..end));
        lives
    }

    fn now(&self) -> u32 {
        self.steps.len() as u32
    }

    fn walk(&mut self, block: &'a Block, timetable: &Timetable) {
        let slots = &timetable.slots;
        let mut starts = Vec::with_capacity(slots.len() + 1);
        for wave in slots.chunk_by(|a, b| a.wave.is_some() && a.wave == b.wave) {
            let first = (wave.len() > 1).then_some(self.now());
            for slot in wave {
                starts.push(self.now());
                self.steps.push(Placed { task: &block.tasks[slot.task], wave: first });
                self.walk_bodies(&block.tasks[slot.task], slot);
            }
        }
        starts.push(self.now());

        for (at, until) in self.running_until(block, slots).into_iter().enumerate() {
            let (task, start, end) = (&block.tasks[slots[at].task], starts[at], starts[until]);
            for &read in &task.reads {
                let life = self.life(read, start);
                life.end_without_last = life.end;
                life.end = life.end.max(end);
                life.last_reader = Some(start);
            }
            // The results of a loop or branch take over from those of its bodies.
            task.writes.iter().for_each(|&write| self.hold(write, starts[at + 1] - 1..end));
        }
    }

    fn walk_bodies(&mut self, task: &'a Task, slot: &Slot) {
        let position = self.now() - 1;
        for (index, (inner, timetable)) in blocks(&task.work).zip(&slot.bodies).enumerate() {
            self.walk(inner, timetable);
            let end = self.now();
            inner.results.iter().for_each(|&result| self.hold(result, end - 1..end));
            if index == 0 && matches!(task.work, Work::Loop { .. }) {
                // A loop may stop after its condition, and the state is then its result.
                inner.parameters.iter().for_each(|&current| self.hold(current, position..end));
            }
        }
    }

    fn life(&mut self, value: ValueId, start: u32) -> &mut Life {
        let unborn = Life { start, end: 0, last_reader: None, end_without_last: 0 };
        let life = self.of_values[value.index()].get_or_insert(unborn);
        life.start = life.start.min(start);
        life
    }

    fn hold(&mut self, value: ValueId, span: Range<u32>) {
        let life = self.life(value, span.start);
        life.end = life.end.max(span.end);
        life.end_without_last = life.end_without_last.max(span.end);
    }

    /// For each slot, the first from which on all can wait for it without being delayed.
    fn running_until(&self, block: &Block, slots: &[Slot]) -> Vec<usize> {
        let mut until: Vec<usize> = (1..=slots.len()).collect();
        let Some(device) = self.device.filter(|_| slots.iter().any(|slot| slot.stream > 0)) else { return until };
        if slots[0].wave.is_some() {
            for at in (1..slots.len()).rev().filter(|&at| slots[at - 1].wave == slots[at].wave) {
                until[at - 1] = until[at];
            }
            return until;
        }
        let times = timings(block, slots, device);
        let mut streams: Vec<Vec<usize>> = Vec::new();
        for (at, slot) in slots.iter().enumerate() {
            streams.resize(streams.len().max(slot.stream as usize + 1), Vec::new());
            streams[slot.stream as usize].push(at);
        }
        for (at, slot) in slots.iter().enumerate() {
            let known_elsewhere = times[at].end + wait_seconds(device);
            for (_, others) in streams.iter().enumerate().filter(|&(stream, _)| stream != slot.stream as usize) {
                let too_early = others.partition_point(|&other| times[other].start < known_elsewhere);
                until[at] = others[..too_early].last().map_or(until[at], |&other| until[at].max(other + 1));
            }
        }
        until
    }
}
