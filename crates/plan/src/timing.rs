//! The model of steps that run together.
//!
//! A step starts when the previous one on its stream, those that it waits for, and all earlier waves have ended. While
//! the running steps' occupancies add up to more than the whole device, all of them slow down in proportion.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::Device;
use crate::device::DeviceKind;

/// What it takes to wake a thread of a pool.
const THREAD_WAKE_SECONDS: f64 = 5e-6;

/// One step of a list, as far as time is concerned.
#[derive(Clone, Copy, Debug)]
pub struct Activity<'a> {
    pub stream: u32,
    pub waits_for: &'a [u32],
    pub wave: Option<u32>,
    /// With the device to itself.
    pub seconds: f64,
    pub occupancy: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    pub start: f64,
    pub end: f64,
    /// The step whose end let this one start.
    pub cause: Option<usize>,
}

/// The delay from the end of a step to the start of one that waits for it on another stream.
pub fn wait_seconds(device: &Device) -> f64 {
    match device.kind {
        DeviceKind::Cuda => device.rates.launch_seconds / 2.0,
        DeviceKind::Wgpu => 0.0,
        DeviceKind::Cpu => THREAD_WAKE_SECONDS,
    }
}

/// When the last step ends.
pub fn makespan(timings: &[Timing]) -> f64 {
    timings.iter().fold(0.0, |latest, timing| timing.end.max(latest))
}

/// Times one list of steps.
pub fn simulate(activities: &[Activity<'_>], device: &Device) -> Vec<Timing> {
    let mut timings = vec![Timing::default(); activities.len()];
    let mut first = 0;
    let mut previous: Option<usize> = None;
    for wave in activities.chunk_by(|a, b| a.wave == b.wave) {
        let start = previous.map_or(0.0, |step| timings[step].end);
        timings[first..first + wave.len()].fill(Timing { start, end: start, cause: previous });
        previous = run(wave, first, device, &mut timings);
        first += wave.len();
    }
    timings
}

/// Times steps with no barrier among them, which begin at position `first`. Returns the one that ends last.
fn run(activities: &[Activity<'_>], first: usize, device: &Device, timings: &mut [Timing]) -> Option<usize> {
    let latency = wait_seconds(device);
    let share = |step: usize| if device.overlaps_steps() { activities[step].occupancy } else { 1.0 };
    let mut followers: Vec<Vec<(usize, f64)>> = vec![Vec::new(); activities.len()];
    let mut unmet = vec![0_usize; activities.len()];
    let mut last_on_stream: FxHashMap<u32, usize> = FxHashMap::default();
    for (step, activity) in activities.iter().enumerate() {
        let queued = last_on_stream.insert(activity.stream, step).map(|earlier| (earlier, 0.0));
        let waits = activity.waits_for.iter().filter_map(|&wait| Some(((wait as usize).checked_sub(first)?, latency)));
        for (earlier, delay) in waits.chain(queued) {
            followers[earlier].push((step, delay));
            unmet[step] += 1;
        }
    }

    // Times are never negative, so their bits sort as they do. `progress` is the work that a step running since the
    // beginning would have done by `now`.
    let timings = &mut timings[first..];
    let mut now = timings[0].start;
    let (mut progress, mut load) = (0.0_f64, 0.0_f64);
    let mut starting: BinaryHeap<Reverse<(u64, usize)>> =
        (0..activities.len()).filter(|&step| unmet[step] == 0).map(|step| Reverse((now.to_bits(), step))).collect();
    let mut running: BinaryHeap<Reverse<(u64, usize)>> = BinaryHeap::new();
    let mut last = None;
    loop {
        let slowdown = load.max(1.0);
        let next_end = running.peek().map(|Reverse((done, _))| now + (f64::from_bits(*done) - progress) * slowdown);
        if let Some(&Reverse((start, step))) = starting.peek()
            && next_end.is_none_or(|end| f64::from_bits(start) < end)
        {
            starting.pop();
            progress += (f64::from_bits(start) - now).max(0.0) / slowdown;
            now = now.max(f64::from_bits(start));
            load += share(step);
            running.push(Reverse(((progress + activities[step].seconds).to_bits(), step)));
            continue;
        }
        let (Some(end), Some(Reverse((done, step)))) = (next_end, running.pop()) else { return last };
        (now, progress) = (end.max(now), f64::from_bits(done));
        load = if running.is_empty() { 0.0 } else { load - share(step) };
        timings[step].end = now;
        last = Some(first + step);
        for &(follower, delay) in &followers[step] {
            if now + delay >= timings[follower].start {
                timings[follower].start = now + delay;
                timings[follower].cause = last;
            }
            unmet[follower] -= 1;
            if unmet[follower] == 0 {
                starting.push(Reverse((timings[follower].start.to_bits(), follower)));
            }
        }
    }
}
