//! Spreads independent tasks over streams, where the cost model says that the time falls.
//!
//! This is list scheduling: whenever the device has room, the ready task with the longest path to the end starts. To
//! keep most of what the given order does for memory, a task may run only so far ahead of its place there.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::Device;
use crate::device::{DeviceKind, Family};
use crate::program::{Block, Task, Work};
use crate::timetable::{Slot, Timetable, blocks, predecessors, successors, timings};
use crate::timing::{makespan, wait_seconds};

/// The share of a block's time that several streams must save to be used in it.
const LEAST_GAIN: f64 = 0.02;

/// A task starts beside others if they leave this share of the device idle, or if it needs no more than they leave.
const ROOM: f64 = 0.25;

/// How many of the most urgent tasks are looked at for one that has room.
const CANDIDATES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    /// The most streams to use.
    pub streams: u32,
    /// By how many places a task may overtake the first one that has not started.
    pub lookahead: usize,
}

/// The most tasks that it can pay to run at once. A software Vulkan device runs its dispatches one after another.
pub fn useful_streams(device: &Device) -> u32 {
    match (device.kind, device.family) {
        (DeviceKind::Wgpu, Family::Software) => 1,
        (DeviceKind::Cpu, _) => device.cores.clamp(1, 16),
        (DeviceKind::Wgpu | DeviceKind::Cuda, _) => 8,
    }
}

/// Spreads a timetable of one stream. A block keeps its order if it would gain too little.
///
/// On a wgpu device tasks start in waves, each of which waits for the whole wave before it. Loops, branches and tasks
/// of unknown length run alone. The waits are sufficient; [`waits::prune`](crate::waits::prune) makes them minimal.
pub fn spread(block: &Block, serial: &Timetable, device: &Device, limits: Spread) -> Timetable {
    let seconds = |task: &Task| task.cost.seconds.unwrap_or(device.rates.launch_seconds);
    let aim = (1.0 - LEAST_GAIN) * block.tasks.iter().map(seconds).sum::<f64>();
    let is_ever_idle = block.tasks.iter().map(|task| seconds(task) * task.cost.occupancy).sum::<f64>() < aim;
    let tried = is_ever_idle.then(|| Dispatcher::new(block, &serial.slots, device, limits).run());
    let mut slots = (tried.filter(|slots| makespan(&timings(block, slots, device)) < aim))
        .unwrap_or_else(|| serial.slots.iter().map(|slot| Slot::on(slot.task, 0)).collect());
    let mut bodies: Vec<&[Timetable]> = vec![&[]; slots.len()];
    serial.slots.iter().for_each(|slot| bodies[slot.task] = &slot.bodies);
    for slot in &mut slots {
        let inner = blocks(&block.tasks[slot.task].work).zip(bodies[slot.task]);
        slot.bodies = inner.map(|(inner, serial)| spread(inner, serial, device, limits)).collect();
    }
    Timetable { slots }
}

struct Job {
    place: usize,
    seconds: f64,
    occupancy: f64,
    runs_alone: bool,
    /// The time from its start to the end of the block, if nothing had to wait for room.
    urgency: f64,
    unmet: usize,
    /// Its position, once it has started.
    slot: Option<usize>,
    end: f64,
}

struct Running {
    task: usize,
    stream: u32,
    seconds_left: f64,
}

struct Dispatcher<'a> {
    serial: &'a [Slot],
    limits: Spread,
    in_waves: bool,
    latency: f64,
    earlier: Vec<Vec<usize>>,
    later: Vec<Vec<usize>>,
    jobs: Vec<Job>,
    /// The tasks that can start, most urgent first.
    ready: BTreeSet<(Reverse<u64>, usize, usize)>,
    /// The first place in the given order that has not started, and the first that may not yet.
    window: std::ops::Range<usize>,
    running: Vec<Running>,
    now: f64,
    slots: Vec<Slot>,
    /// By stream, the position of its last slot.
    tails: Vec<Option<u32>>,
    /// The positions that every new slot waits for: the last wave, or the last task that ran alone.
    fence: Vec<u32>,
}

impl<'a> Dispatcher<'a> {
    fn new(block: &Block, serial: &'a [Slot], device: &Device, limits: Spread) -> Self {
        let in_waves = device.kind == DeviceKind::Wgpu;
        let earlier = predecessors(block);
        let later = successors(&earlier);
        let jobs = block.tasks.iter().zip(&earlier).map(|(task, earlier)| Job {
            place: 0,
            seconds: task.cost.seconds.unwrap_or(device.rates.launch_seconds),
            occupancy: task.cost.occupancy,
            runs_alone: match task.work {
                Work::Kernel { .. } => task.cost.seconds.is_none(),
                // wgpu copies outside a compute pass.
                Work::Opaque => task.cost.seconds.is_none() || in_waves,
                Work::Loop { .. } | Work::Branch { .. } => true,
            },
            urgency: 0.0,
            unmet: earlier.len(),
            slot: None,
            end: 0.0,
        });
        let mut jobs: Vec<Job> = jobs.collect();
        for (place, &Slot { task, .. }) in serial.iter().enumerate().rev() {
            jobs[task].place = place;
            jobs[task].urgency =
                jobs[task].seconds + later[task].iter().map(|&it| jobs[it].urgency).fold(0.0, f64::max);
        }
        Self {
            serial,
            limits,
            in_waves,
            latency: wait_seconds(device),
            earlier,
            later,
            jobs,
            ready: BTreeSet::new(),
            window: 0..0,
            running: Vec::new(),
            now: 0.0,
            slots: Vec::with_capacity(serial.len()),
            tails: vec![None; limits.streams.max(1) as usize],
            fence: Vec::new(),
        }
    }

    fn run(mut self) -> Vec<Slot> {
        let mut wave = 0;
        while self.slots.len() < self.serial.len() {
            let first = self.slots.len() as u32;
            let chosen = self.choose();
            let is_fence = self.in_waves || chosen.iter().any(|&task| self.jobs[task].runs_alone);
            self.start(chosen, self.in_waves.then_some(wave));
            self.finish_one();
            if is_fence {
                while !self.running.is_empty() {
                    self.finish_one();
                }
                self.fence = (first..self.slots.len() as u32).collect();
                wave += 1;
            }
        }
        self.slots
    }

    fn offer(&mut self, task: usize) {
        let job = &self.jobs[task];
        if job.unmet == 0 && job.place < self.window.end {
            self.ready.insert((Reverse(job.urgency.to_bits()), job.place, task));
        }
    }

    /// The tasks to start now.
    fn choose(&mut self) -> Vec<usize> {
        while self.jobs[self.serial[self.window.start].task].slot.is_some() {
            self.window.start += 1;
        }
        while self.window.end < self.serial.len()
            && self.window.end.saturating_sub(self.window.start) <= self.limits.lookahead
        {
            self.window.end += 1;
            self.offer(self.serial[self.window.end - 1].task);
        }
        let mut load = self.load();
        let mut chosen = Vec::new();
        for &entry @ (_, _, task) in self.ready.iter().take(CANDIDATES) {
            let (job, busy) = (&self.jobs[task], self.running.len() + chosen.len());
            let has_room = load <= 1.0 - ROOM || load + job.occupancy <= 1.0 + ROOM / 2.0;
            if busy == 0 || (busy < self.tails.len() && has_room && !job.runs_alone) {
                chosen.push(entry);
                load += job.occupancy;
                if job.runs_alone {
                    break;
                }
            }
        }
        chosen.iter().filter_map(|entry| self.ready.take(entry)).map(|(_, _, task)| task).collect()
    }

    fn load(&self) -> f64 {
        self.running.iter().map(|running| self.jobs[running.task].occupancy).sum()
    }

    /// A task stays on the stream of the operand that ended last, if it can, since a wait takes time.
    fn start(&mut self, chosen: Vec<usize>, wave: Option<u32>) {
        let mut is_busy = vec![false; self.tails.len()];
        self.running.iter().for_each(|running| is_busy[running.stream as usize] = true);
        let stream_of = |task: usize| self.jobs[task].slot.map_or(0, |slot| self.slots[slot].stream as usize);
        let inherited: Vec<Option<usize>> = (chosen.iter())
            .map(|&task| {
                let last =
                    self.earlier[task].iter().max_by(|&&a, &&b| self.jobs[a].end.total_cmp(&self.jobs[b].end))?;
                Some(stream_of(*last)).filter(|&stream| !std::mem::replace(&mut is_busy[stream], true))
            })
            .collect();
        for (task, inherited) in chosen.into_iter().zip(inherited) {
            let stream = inherited.or_else(|| is_busy.iter().position(|&busy| !busy)).expect("a stream is idle");
            is_busy[stream] = true;
            let operands = self.earlier[task].iter().filter_map(|&other| Some(self.jobs[other].slot? as u32));
            let tails = self.tails.iter().flatten().filter(|_| self.jobs[task].runs_alone);
            let mut waits_for: Vec<u32> = operands.chain(tails.chain(&self.fence).copied()).collect();
            waits_for.retain(|&wait| self.slots[wait as usize].stream as usize != stream);
            let awaited = waits_for.iter().map(|&wait| self.jobs[self.slots[wait as usize].task].end + self.latency);
            let delay = awaited.fold(self.now, f64::max) - self.now;

            self.jobs[task].slot = Some(self.slots.len());
            self.tails[stream] = Some(self.slots.len() as u32);
            self.slots.push(Slot { waits_for, wave, ..Slot::on(task, stream as u32) });
            self.running.push(Running { task, stream: stream as u32, seconds_left: delay + self.jobs[task].seconds });
        }
    }

    /// Advances to the next end of a task.
    fn finish_one(&mut self) {
        let least = self.running.iter().map(|running| running.seconds_left).min_by(f64::total_cmp).unwrap_or(0.0);
        self.now += least * self.load().max(1.0);
        let is_over = |running: &mut Running| running.seconds_left.total_cmp(&least).is_le();
        let ended: Vec<Running> = self.running.extract_if(.., is_over).collect();
        self.running.iter_mut().for_each(|running| running.seconds_left -= least);
        for Running { task, .. } in ended {
            self.jobs[task].end = self.now;
            for next in std::mem::take(&mut self.later[task]) {
                self.jobs[next].unmet -= 1;
                self.offer(next);
            }
        }
    }
}
