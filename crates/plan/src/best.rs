//! The `best` policy after fusion: it tries several orders and spreads, and keeps the one that serves best.

use crate::explain::Bytes;
use crate::memory::{self, Addresses, PACKING_STEPS};
use crate::plan::Overlap;
use crate::program::Program;
use crate::streams::{self, Spread};
use crate::timetable::Timetable;
use crate::{Device, Options, Plan, Policy, assemble, copies, schedule, waits};

/// What memory is worth: each 1% more of it has to take this many percent off the time.
const PRICE_OF_MEMORY: f64 = 0.1;

/// What each further stream has to take off the time, as a share of it.
const PRICE_OF_A_STREAM: f64 = 0.005;

/// From this many values on, fewer alternatives are tried.
const LARGE: usize = 10_000;

struct Candidate {
    timetable: Timetable,
    addresses: Addresses,
    seconds: f64,
}

/// Plans a fused program: copies, order, streams, addresses and launches.
///
/// Streams are given up as far as it takes to fit the memory budget, or else the device. If nothing fits, this
/// returns the smallest plan.
pub fn plan(mut program: Program, device: &Device, options: &Options) -> Plan {
    copies::insert(&mut program, device);
    let limit = options.memory_budget.or(device.memory_bytes).unwrap_or(u64::MAX);
    let planner = Planner { program: &program, device, is_large: program.values.len() >= LARGE };
    let serial = planner.smallest_serial(limit);
    let (serial_seconds, serial_bytes) = (serial.seconds, serial.addresses.total_bytes());
    let most = options.streams.unwrap_or(u32::MAX).min(streams::useful_streams(device));
    let spread = planner.fastest_spread(&serial, most, limit);
    let overlap = spread.as_ref().map(|spread| Overlap {
        seconds_gained: serial_seconds - spread.seconds,
        bytes_paid: spread.addresses.total_bytes().saturating_sub(serial_bytes),
    });

    let Candidate { timetable, addresses, .. } = spread.unwrap_or(serial);
    let launches = assemble::launches(&program, device);
    let mut plan = assemble::plan(program, &timetable, &addresses, launches, device, Policy::Best);
    waits::prune(&mut plan.steps);
    plan.overlap = overlap;
    if let Some(available) = device.memory_bytes.filter(|&available| plan.total_bytes() > available) {
        plan.notes.push(format!("The plan does not fit the device's {} of memory.", Bytes(available)));
    }
    plan
}

struct Planner<'a> {
    program: &'a Program,
    device: &'a Device,
    is_large: bool,
}

impl Planner<'_> {
    fn candidate(&self, timetable: Timetable, steps: u64) -> Candidate {
        let addresses = memory::assign(self.program, &timetable, self.device, steps);
        let seconds = assemble::known_seconds(self.program, &timetable, &addresses, self.device);
        Candidate { timetable, addresses, seconds }
    }

    /// Only addresses show which order is smallest, since a peak knows nothing of fragments.
    fn smallest_serial(&self, limit: u64) -> Candidate {
        let mut smallest = self.candidate(schedule::for_memory(self.program), PACKING_STEPS);
        for other in [schedule::for_temporaries, schedule::as_given] {
            if self.is_large && smallest.addresses.total_bytes() <= limit {
                break;
            }
            let timetable = other(self.program);
            if timetable != smallest.timetable {
                let other = self.candidate(timetable, PACKING_STEPS);
                if other.addresses.total_bytes() < smallest.addresses.total_bytes() {
                    smallest = other;
                }
            }
        }
        smallest
    }

    /// The best use of several streams, if any is worth its memory.
    fn fastest_spread(&self, serial: &Candidate, most: u32, limit: u64) -> Option<Candidate> {
        let worth = |candidate: &Candidate| {
            let bytes = candidate.addresses.total_bytes().max(1) as f64;
            let streams = f64::from(candidate.timetable.streams());
            libm::log(candidate.seconds) + PRICE_OF_MEMORY * libm::log(bytes) + PRICE_OF_A_STREAM * streams
        };
        let mut counts: Vec<u32> = [most, most.div_ceil(2), 2].into_iter().filter(|&it| 1 < it && it <= most).collect();
        counts.dedup();
        let lookaheads: &[usize] = if self.is_large { &[32, 4] } else { &[usize::MAX, 32, 8, 3, 1] };

        let mut best: Option<Candidate> = None;
        let mut tried = vec![serial.timetable.clone()];
        for &streams in &counts {
            for &lookahead in lookaheads {
                let limits = Spread { streams, lookahead };
                let timetable = streams::spread(&self.program.entry, &serial.timetable, self.device, limits);
                if tried.contains(&timetable) {
                    continue;
                }
                tried.push(timetable.clone());
                let candidate = self.candidate(timetable, PACKING_STEPS / 10);
                let fits = candidate.addresses.total_bytes() <= limit;
                if fits
                    && candidate.seconds < serial.seconds
                    && worth(&candidate) < worth(best.as_ref().unwrap_or(serial))
                {
                    best = Some(candidate);
                }
                if fits && self.is_large {
                    return best;
                }
            }
        }
        best
    }
}
