//! A plan's steps, compiled and grouped into waves of steps that may run together.

use std::ops::Range;

use gantry_hlo::ElementType;
use gantry_plan::Plan;
use gantry_plan::kernel::{Access, Kernel};
use gantry_plan::launch::Launch;
use gantry_plan::launch::cpu::{SMALLEST_PIECE_SECONDS, seconds};
use gantry_plan::plan::{self, BufferId};
use gantry_plan::program::KernelId;
use rustc_hash::FxHashMap;

use crate::memory::Place;
use crate::stage::Compiled;
use crate::team::share;
use crate::tile::{Binding, Needs};
use crate::{Error, VectorSet};

/// What one thread copies in a second.
const COPY_RATE: f64 = 10e9;
const DEEPEST_NESTING: usize = 256;

pub(crate) struct Schedule {
    pub entry: List,
    /// One for each of the plan's, where a step launches it.
    pub kernels: Vec<Option<Compiled>>,
    /// Whether any step writes to each allocation.
    pub written: Vec<bool>,
    pub needs: Needs,
    /// The most threads that one wave can occupy.
    pub threads: usize,
}

#[derive(Default)]
pub(crate) struct List {
    /// In the plan's order.
    pub steps: Vec<Step>,
    pub waves: Vec<Wave>,
    /// Whether any wave in it, however deep, is shared out.
    pub parallel: bool,
    /// A rough time on one thread.
    seconds: f64,
}

pub(crate) struct Step {
    /// Its flat position in the plan.
    pub position: usize,
    pub action: Action,
    seconds: f64,
}

pub(crate) enum Action {
    Kernel { kernel: usize, binding: Binding, writes: Vec<BufferId> },
    Copy { from: Place, to: Place, pieces: usize, writes: BufferId },
    Count { trips: u64, body: List },
    While { condition: List, predicate: Place, body: List },
    Branch { selector: Place, is_pred: bool, branches: Vec<List> },
}

/// Steps of which none waits for another.
#[derive(Default)]
pub(crate) struct Wave {
    /// Steps that the leading thread runs by itself: small ones, and loops that share out their own waves.
    pub led: Vec<usize>,
    /// A step and a piece of it. Each thread's [`share`] holds the same part of every step.
    pub shared: Vec<(usize, usize)>,
}

impl Action {
    fn is_parallel_inside(&self) -> bool {
        match self {
            Self::Kernel { .. } | Self::Copy { .. } => false,
            Self::Count { body, .. } => body.parallel,
            Self::While { condition, body, .. } => condition.parallel || body.parallel,
            Self::Branch { branches, .. } => branches.iter().any(|branch| branch.parallel),
        }
    }
}

impl Schedule {
    /// The plan must have passed the checker.
    pub fn new(plan: &Plan, set: VectorSet) -> Result<Self, Error> {
        let kernels = plan.kernels.iter().map(|_| None).collect();
        let written = vec![false; plan.allocations.len()];
        let schedule = Self { entry: List::default(), kernels, written, needs: Needs::default(), threads: 1 };
        let mut builder = Builder { plan, set, schedule, position: 0 };
        builder.schedule.entry = builder.list(&plan.steps, 0)?;
        Ok(builder.schedule)
    }

    pub fn pieces(&self, step: &Step) -> usize {
        match step.action {
            Action::Kernel { kernel, .. } => self.kernels[kernel].as_ref().map_or(0, Compiled::pieces),
            Action::Copy { pieces, .. } => pieces,
            _ => 1,
        }
    }
}

pub(crate) fn place(plan: &Plan, id: BufferId) -> Place {
    let buffer = &plan.buffers[id];
    Place { allocation: buffer.allocation.index(), offset: buffer.offset as usize, bytes: buffer.size as usize }
}

struct Builder<'a> {
    plan: &'a Plan,
    set: VectorSet,
    schedule: Schedule,
    position: usize,
}

impl Builder<'_> {
    fn list(&mut self, steps: &[plan::Step], depth: usize) -> Result<List, Error> {
        if depth > DEEPEST_NESTING {
            return Err(Error::Refused(format!("loops and branches are nested more than {DEEPEST_NESTING} deep")));
        }
        let mut list = List::default();
        let (mut levels, mut members): (Vec<usize>, Vec<Vec<usize>>) = (Vec::new(), Vec::new());
        let mut streams = FxHashMap::default();
        for (at, step) in steps.iter().enumerate() {
            let mut level = streams.get(&step.stream).copied().unwrap_or(0);
            for &awaited in &step.waits_for {
                level = level.max(levels[awaited as usize] + 1);
            }
            streams.insert(step.stream, level + 1);
            levels.push(level);
            members.resize_with(members.len().max(level + 1), Vec::new);
            members[level].push(at);
            list.steps.push(self.step(step, depth)?);
        }
        list.waves = members.into_iter().map(|members| self.wave(members, &list.steps)).collect();
        list.seconds = list.steps.iter().map(|step| step.seconds).sum();
        list.parallel = list.waves.iter().any(|wave| !wave.shared.is_empty())
            || list.steps.iter().any(|step| step.action.is_parallel_inside());
        Ok(list)
    }

    fn wave(&mut self, members: Vec<usize>, steps: &[Step]) -> Wave {
        let threads = self.plan.device.cores as usize;
        let (led, mut rest): (Vec<_>, Vec<_>) = members.iter().partition(|&&at| steps[at].action.is_parallel_inside());
        let pieces = |at: usize| self.schedule.pieces(&steps[at]);
        let each = |at: usize| steps[at].seconds / pieces(at) as f64;
        rest.sort_by(|&a, &b| each(b).total_cmp(&each(a)));
        // What other threads could take off the one that has the longest piece.
        let gain = rest.iter().map(|&at| steps[at].seconds).sum::<f64>() - rest.first().map_or(0.0, |&at| each(at));
        let is_cut = |&at: &usize| matches!(steps[at].action, Action::Kernel { kernel, .. } if self.is_cut(kernel));
        if threads < 2 || (gain < SMALLEST_PIECE_SECONDS && !rest.iter().any(is_cut)) {
            return Wave { led: members, shared: Vec::new() };
        }
        let mut dealt: Vec<(usize, usize, usize)> = Vec::new();
        for (rank, &at) in rest.iter().enumerate() {
            let count = pieces(at);
            let turn = if count < threads { rank } else { 0 };
            for thread in 0..threads {
                let owner = (thread + turn) % threads;
                dealt.extend(share(count, threads, thread).map(|piece| (owner, at, piece)));
            }
        }
        dealt.sort_by_key(|&(owner, ..)| owner);
        self.schedule.threads = self.schedule.threads.max(threads.min(dealt.len()));
        Wave { led, shared: dealt.into_iter().map(|(_, at, piece)| (at, piece)).collect() }
    }

    fn is_cut(&self, kernel: usize) -> bool {
        self.schedule.kernels[kernel]
            .as_ref()
            .is_some_and(|compiled| compiled.pieces() > self.plan.kernels[kernel].parts.len())
    }

    fn step(&mut self, step: &plan::Step, depth: usize) -> Result<Step, Error> {
        let (plan, position) = (self.plan, self.position);
        self.position += 1;
        let (action, seconds) = match &step.action {
            plan::Action::Kernel { kernel, arguments } => self.kernel(*kernel, arguments),
            &plan::Action::Copy { from, to: writes } => {
                let (from, to) = (place(plan, from), place(plan, writes));
                self.schedule.written[to.allocation] |= to.bytes > 0;
                let seconds = from.bytes as f64 / COPY_RATE;
                let pieces = ((seconds / SMALLEST_PIECE_SECONDS) as usize).min(plan.device.cores as usize).max(1);
                (Action::Copy { from, to, pieces, writes }, seconds)
            }
            plan::Action::Opaque => return Err(Error::Refused(format!("`{}` is not a kernel", step.name))),
            plan::Action::Loop { repeat: plan::Repeat::Count(trips), body, .. } => {
                let body = self.list(body, depth + 1)?;
                let seconds = *trips as f64 * body.seconds;
                (Action::Count { trips: *trips, body }, seconds)
            }
            plan::Action::Loop { repeat: plan::Repeat::While { condition, predicate }, body, .. } => {
                let (condition, body) = (self.list(condition, depth + 1)?, self.list(body, depth + 1)?);
                let seconds = condition.seconds + body.seconds;
                (Action::While { condition, predicate: place(plan, *predicate), body }, seconds)
            }
            plan::Action::Branch { selector, branches, .. } => {
                let branches: Vec<List> =
                    branches.iter().map(|branch| self.list(branch, depth + 1)).collect::<Result<_, _>>()?;
                let seconds = branches.iter().map(|branch| branch.seconds).fold(0.0, f64::max);
                let (id, selector) = (*selector, place(plan, *selector));
                let is_pred = plan.buffers[id].shape.element == ElementType::Pred;
                (Action::Branch { selector, is_pred, branches }, seconds)
            }
        };
        Ok(Step { position, action, seconds })
    }

    fn kernel(&mut self, id: KernelId, buffers: &[BufferId]) -> (Action, f64) {
        let kernel = &self.plan.kernels[id];
        if let (None, Launch::Cpu(launch)) = (&self.schedule.kernels[id.index()], &self.plan.launches[id.index()]) {
            self.schedule.kernels[id.index()] = Some(Compiled::new(kernel, launch, self.set, &mut self.schedule.needs));
        }
        let places: Vec<Place> = buffers.iter().map(|&buffer| place(self.plan, buffer)).collect();
        let stored = kernel.arguments.iter().zip(buffers).filter(|(argument, _)| argument.access != Access::Read);
        let writes: Vec<BufferId> = stored.map(|(_, &buffer)| buffer).collect();
        for &buffer in &writes {
            self.schedule.written[self.plan.buffers[buffer].allocation.index()] = true;
        }
        let binding = Binding { in_place: is_in_place(kernel, &places), places };
        (Action::Kernel { kernel: id.index(), binding, writes }, kernel.parts.iter().map(seconds).sum())
    }
}

/// Whether the kernel may load bytes that it also stores to.
fn is_in_place(kernel: &Kernel, places: &[Place]) -> bool {
    let with = |access| kernel.arguments.iter().zip(places).filter(move |(argument, _)| argument.access == access);
    with(Access::Update).next().is_some()
        || with(Access::Write).any(|(_, written)| with(Access::Read).any(|(_, read)| read.overlaps(*written)))
}

/// The bytes of one piece of a copy, cut on cache lines.
pub(crate) fn copy_range(bytes: usize, pieces: usize, piece: usize) -> Range<usize> {
    let lines = share(bytes.div_ceil(64), pieces, piece);
    (lines.start * 64).min(bytes)..(lines.end * 64).min(bytes)
}
