//! The `best` policy after fusion: it tries several orders and spreads, and keeps the one that serves best.

use gantry_hlo::Module;

use crate::explain::{Bytes, timeline};
use crate::fuse::{fuse, fuse_apart};
use crate::memory::{self, Addresses, PACKING_STEPS};
use crate::plan::Overlap;
use crate::program::Program;
use crate::schedule::{AGAIN, Recomputer};
use crate::streams::{self, Spread};
use crate::timetable::Timetable;
use crate::{Device, Fusion, Options, Plan, Policy, assemble, copies, schedule, waits};

/// What memory is worth: each 1% more of it has to take this many percent off the time.
const PRICE_OF_MEMORY: f64 = 0.1;

/// What each further stream has to take off the time, as a share of it.
const PRICE_OF_A_STREAM: f64 = 0.005;

/// The search for addresses gets this many steps while timetables are compared, and all its steps for the winner.
const TRIAL_STEPS: u64 = PACKING_STEPS / 20;

/// From this many values on, fewer alternatives are tried.
const LARGE: usize = 4000;

struct Candidate {
    timetable: Timetable,
    addresses: Addresses,
    seconds: f64,
}

impl Candidate {
    fn bytes(&self) -> u64 {
        self.addresses.total_bytes()
    }

    fn price(&self) -> f64 {
        price(self.seconds, self.bytes(), &self.timetable)
    }
}

fn price(seconds: f64, bytes: u64, timetable: &Timetable) -> f64 {
    let streams = f64::from(timetable.streams());
    libm::log(seconds) + PRICE_OF_MEMORY * libm::log(bytes.max(1) as f64) + PRICE_OF_A_STREAM * streams
}

/// Fuses and plans a module, as [`simplify`](crate::simplify::simplify) leaves it.
///
/// Kernels that share a launch keep all their buffers live at once. Where the memory budget is too small for that,
/// this also plans them apart, and returns the faster plan that fits, or else the smaller.
pub fn of_module(module: &Module, device: &Device, options: &Options) -> Plan {
    let fusion = options.fusion.unwrap_or(Fusion::Full);
    let shared = plan(fuse(module, device, fusion), device, options);
    let Some(budget) = options.memory_budget.filter(|_| fusion == Fusion::Full) else { return shared };
    if shared.total_bytes() <= budget && repeats(&shared) == 0 {
        return shared;
    }
    let apart = plan(fuse_apart(module, device, fusion), device, options);
    let rank = |plan: &Plan| (plan.total_bytes().max(budget), timeline(plan).known_seconds);
    if rank(&apart) < rank(&shared) { apart } else { shared }
}

fn repeats(plan: &Plan) -> usize {
    plan.steps.iter().filter(|step| step.name.ends_with(AGAIN)).count()
}

/// Plans a fused program: copies, order, streams, addresses and launches.
///
/// Streams are given up as far as it takes to fit the memory budget, or else the device. If no order fits the
/// budget, some values are computed twice. If nothing fits, this returns the smallest plan.
///
/// ```
/// use gantry_plan::{Device, Fusion, Options, best, check::check, fuse::fuse, simplify::simplify};
///
/// let module = gantry_hlo::read("ENTRY main { x = f32[256] parameter(0)  ROOT y = f32[256] tanh(x) }")?;
/// let device = Device::webgpu();
/// let program = fuse(&simplify(&module), &device, Fusion::Full);
/// let plan = best::plan(program, &device, &Options::default());
/// check(&plan)?;
/// assert_eq!((plan.steps.len(), plan.total_bytes()), (1, 2048));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn plan(mut program: Program, device: &Device, options: &Options) -> Plan {
    let doubled = copies::alternate(&mut program, device);
    copies::insert(&mut program, device);
    let limit = options.memory_budget.or(device.memory_bytes).unwrap_or(u64::MAX);
    let mut planner = Planner { is_large: program.values.len() >= LARGE, program, device, limit };
    let mut serial = planner.smallest_serial();
    if options.memory_budget.is_some() && serial.bytes() > limit {
        serial = planner.recomputing(serial);
    }
    let (serial_seconds, serial_bytes) = (serial.seconds, serial.bytes());
    let spread = planner.fastest_spread(&serial, options.streams.unwrap_or(u32::MAX));
    let overlap = spread.as_ref().map(|spread| Overlap {
        seconds_gained: serial_seconds - spread.seconds,
        bytes_paid: spread.bytes().saturating_sub(serial_bytes),
    });

    let Candidate { timetable, addresses, .. } = spread.unwrap_or(serial);
    let launches = assemble::launches(&planner.program, device);
    let mut plan = assemble::plan(planner.program, &timetable, &addresses, launches, device, Policy::Best);
    waits::prune(&mut plan.steps);
    plan.overlap = overlap;
    if !doubled.is_empty() {
        plan.notes.push(format!("To save copies, one trip of the plan is two of {}.", doubled.join(", ")));
    }
    if let count @ 1.. = repeats(&plan) {
        plan.notes.push(format!("To fit the memory budget, {count} of the kernels compute dropped values again."));
    }
    if let Some(available) = device.memory_bytes.filter(|&available| plan.total_bytes() > available) {
        plan.notes.push(format!("The plan does not fit the device's {} of memory.", Bytes(available)));
    }
    plan
}

struct Planner<'a> {
    program: Program,
    device: &'a Device,
    /// On the total bytes.
    limit: u64,
    is_large: bool,
}

impl Planner<'_> {
    fn addresses(&self, timetable: &Timetable, steps: u64) -> Addresses {
        memory::assign(&self.program, timetable, self.device, steps)
    }

    fn candidate(&self, timetable: Timetable, steps: u64) -> Candidate {
        let addresses = self.addresses(&timetable, steps);
        // On several streams, the waits that guard reused bytes can take time.
        let seconds = match timetable.streams() {
            1 => timetable.seconds(&self.program.entry, self.device),
            _ => assemble::known_seconds(&self.program, &timetable, &addresses, self.device),
        };
        Candidate { timetable, addresses, seconds }
    }

    /// Only addresses show which order is smallest, since a peak knows nothing of fragments.
    fn smallest_serial(&self) -> Candidate {
        let mut smallest = self.candidate(schedule::for_memory(&self.program), PACKING_STEPS);
        for other in [schedule::for_temporaries, schedule::as_given] {
            if self.is_large && smallest.bytes() <= self.limit {
                break;
            }
            let timetable = other(&self.program);
            if timetable != smallest.timetable {
                let other = self.candidate(timetable, PACKING_STEPS / 4);
                if other.bytes() < smallest.bytes() {
                    smallest = other;
                }
            }
        }
        smallest
    }

    /// Drops values and computes them again until the plan fits. The program stays as it was if that saves nothing.
    fn recomputing(&mut self, serial: Candidate) -> Candidate {
        let original = self.program.entry.clone();
        let mut recomputer = Recomputer::new(&mut self.program, serial.timetable.clone());
        let mut excess = serial.bytes() - self.limit;
        let leanest = loop {
            let can_go_on = recomputer.lower(&mut self.program, excess);
            let candidate = self.candidate(recomputer.timetable(), PACKING_STEPS / 4);
            excess = candidate.bytes().saturating_sub(self.limit);
            if excess == 0 || !can_go_on {
                break candidate;
            }
        };
        if leanest.bytes() < serial.bytes() {
            return leanest;
        }
        self.program.entry = original;
        serial
    }

    /// The best use of at most `most` streams, if any is worth its memory.
    fn fastest_spread(&self, serial: &Candidate, most: u32) -> Option<Candidate> {
        let mut best: Option<Candidate> = None;
        for (hope, timetable) in self.spreads(serial, most.min(streams::useful_streams(self.device))) {
            let to_beat = best.as_ref().unwrap_or(serial).price();
            if hope >= to_beat || (self.is_large && best.is_some()) {
                break;
            }
            let candidate = self.candidate(timetable, TRIAL_STEPS);
            if candidate.bytes() <= self.limit && candidate.seconds < serial.seconds && candidate.price() < to_beat {
                best = Some(candidate);
            }
        }
        let tried = best?;
        let polished = self.candidate(tried.timetable.clone(), PACKING_STEPS);
        Some(if polished.bytes() < tried.bytes() && polished.seconds <= tried.seconds { polished } else { tried })
    }

    /// Distinct timetables, each with the price that it would have if it took no more memory, the lowest first.
    fn spreads(&self, serial: &Candidate, most: u32) -> Vec<(f64, Timetable)> {
        let entry = &self.program.entry;
        let mut counts: Vec<u32> = [most, most.div_ceil(2), 2].into_iter().filter(|&it| 1 < it && it <= most).collect();
        counts.dedup();
        let lookaheads: &[usize] = if self.is_large { &[32, 4] } else { &[usize::MAX, 32, 8, 3, 1] };
        let mut spreads: Vec<(f64, Timetable)> = Vec::new();
        for (&streams, &lookahead) in counts.iter().flat_map(|count| lookaheads.iter().map(move |it| (count, it))) {
            let timetable = streams::spread(entry, &serial.timetable, self.device, Spread { streams, lookahead });
            if timetable.streams() > 1 && spreads.iter().all(|(_, other)| *other != timetable) {
                spreads.push((price(timetable.seconds(entry, self.device), serial.bytes(), &timetable), timetable));
            } else if self.is_large && spreads.is_empty() {
                break;
            }
        }
        spreads.sort_by(|a, b| a.0.total_cmp(&b.0));
        spreads
    }
}
