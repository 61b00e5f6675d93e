//! The order and streams of a program's tasks, kept beside the program so that several can be compared.

use rustc_hash::FxHashMap;

use crate::Device;
use crate::program::{Block, ValueId, Work};
use crate::timing::{Activity, Timing, makespan, simulate};

/// The tasks of one block, each once, in launch order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timetable {
    pub slots: Vec<Slot>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    /// An index into the block's tasks.
    pub task: usize,
    pub stream: u32,
    /// Positions of earlier slots.
    pub waits_for: Vec<u32>,
    /// Slots that are meant to run with no barrier between them have the same number.
    pub wave: Option<u32>,
    /// One for each of the task's [`blocks`].
    pub bodies: Vec<Timetable>,
}

impl Slot {
    /// A slot that waits for nothing but its stream.
    pub fn on(task: usize, stream: u32) -> Self {
        Self { task, stream, waits_for: Vec::new(), wave: None, bodies: Vec::new() }
    }
}

impl Timetable {
    /// Asks `slots_of` for the slots of a block and of every block inside it.
    pub fn build(block: &Block, slots_of: &mut dyn FnMut(&Block) -> Vec<Slot>) -> Self {
        let mut slots = slots_of(block);
        for slot in &mut slots {
            slot.bodies = blocks(&block.tasks[slot.task].work).map(|inner| Self::build(inner, slots_of)).collect();
        }
        Self { slots }
    }

    /// The time of the block under the given waits. Unknown tasks take none, and loops without a trip count run once.
    pub fn seconds(&self, block: &Block, device: &Device) -> f64 {
        let seconds = |slot: &Slot| {
            let task = &block.tasks[slot.task];
            let inside = blocks(&task.work).zip(&slot.bodies).map(|(inner, times)| times.seconds(inner, device));
            match task.work {
                Work::Loop { trip_count, .. } => inside.sum::<f64>() * trip_count.unwrap_or(1) as f64,
                Work::Branch { .. } => inside.fold(0.0, f64::max),
                Work::Kernel { .. } | Work::Opaque => task.cost.seconds.unwrap_or(0.0),
            }
        };
        if self.slots.iter().all(|slot| slot.stream == 0) {
            return self.slots.iter().map(seconds).sum();
        }
        makespan(&timings_by(block, &self.slots, device, seconds))
    }

    /// How many streams it uses, those of loops and branches included.
    pub fn streams(&self) -> u32 {
        let of_slot = |slot: &Slot| slot.bodies.iter().map(Self::streams).fold(slot.stream + 1, u32::max);
        self.slots.iter().map(of_slot).max().unwrap_or(1)
    }
}

/// When each slot of a block runs. A task of unknown length, a loop and a branch each count as one launch.
pub(crate) fn timings(block: &Block, slots: &[Slot], device: &Device) -> Vec<Timing> {
    timings_by(block, slots, device, |slot| block.tasks[slot.task].cost.seconds.unwrap_or(device.rates.launch_seconds))
}

fn timings_by(block: &Block, slots: &[Slot], device: &Device, seconds: impl Fn(&Slot) -> f64) -> Vec<Timing> {
    let activities = slots.iter().map(|slot| Activity {
        stream: slot.stream,
        waits_for: &slot.waits_for,
        wave: slot.wave,
        seconds: seconds(slot),
        occupancy: block.tasks[slot.task].cost.occupancy,
    });
    simulate(&activities.collect::<Vec<_>>(), device)
}

/// A loop's condition and body, or a branch's sides.
pub fn blocks(work: &Work) -> impl Iterator<Item = &Block> {
    let (pair, sides): (_, &[Block]) = match work {
        Work::Loop { condition, body, .. } => (Some([condition, body]), &[]),
        Work::Branch { branches, .. } => (None, branches),
        _ => (None, &[]),
    };
    pair.into_iter().flatten().chain(sides)
}

/// For each task, those that must end before it starts: the writers of what it reads, and its `after` list.
pub fn predecessors(block: &Block) -> Vec<Vec<usize>> {
    let mut writers: FxHashMap<ValueId, usize> = FxHashMap::default();
    let of_tasks = block.tasks.iter().enumerate().map(|(position, task)| {
        let mut earlier: Vec<usize> = task.reads.iter().filter_map(|read| writers.get(read).copied()).collect();
        earlier.extend(&task.after);
        earlier.sort_unstable();
        earlier.dedup();
        writers.extend(task.writes.iter().map(|&write| (write, position)));
        earlier
    });
    of_tasks.collect()
}

/// The same edges, from the other end.
pub fn successors(predecessors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut successors = vec![Vec::new(); predecessors.len()];
    for (task, earlier) in predecessors.iter().enumerate() {
        earlier.iter().for_each(|&earlier| successors[earlier].push(task));
    }
    successors
}
