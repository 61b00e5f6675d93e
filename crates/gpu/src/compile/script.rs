//! A plan's steps as the commands that a run encodes, with all that can be settled before any run.
//!
//! The steps of a branch, or of a loop without a trip count, form a *region*. Their dispatches are indirect, and a
//! small kernel, the *gate*, empties them when the region is not to run. So the host can encode ahead of the device.

use gantry_hlo::ElementType;
use gantry_plan::launch::Launch;
use gantry_plan::plan::{Action, BufferId, Repeat, Step};
use gantry_plan::program::KernelId;
use gantry_plan::{Plan, cost};
use rustc_hash::FxHashMap;

use super::pipelines::Key;
use super::{Source, limits, loops};
use crate::{Error, Gpu, wgsl};

pub const SLOT_BYTES: u64 = 20;
/// Each gate's and each canary's words are a binding of their own, so they lie this far apart.
const RECORD_WORDS: usize = 64;
const OPEN: u32 = u32::MAX;
/// The words that one workgroup of the copy kernel moves.
const COPY_WORDS: u64 = 1024;

/// A buffer that a dispatch binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Allocation(usize),
    /// The arguments of indirect dispatches.
    Switches,
    Gates,
    Canaries,
}

#[derive(Debug)]
pub struct Dispatch {
    /// The step's flat position.
    pub step: usize,
    /// `None` for a gate, which is no step of the plan.
    pub wave: Option<u32>,
    pub is_gate: bool,
    pub pipeline: usize,
    /// Each with its offset and size. A size of 0 stands for the whole buffer.
    pub bindings: Vec<(Slot, u64, u64)>,
    pub workgroups: [u32; 3],
    /// Its place among the switches, if it is indirect.
    pub switch: Option<u64>,
    /// Whether it is a copy that the driver's own transfer command does faster.
    pub is_transfer: bool,
    /// A guess, from this adapter's rates.
    pub seconds: f64,
}

#[derive(Debug)]
pub enum Command {
    /// The dispatches of one kernel or copy. The first starts a wave of several steps if `gathers` is set.
    Step {
        step: usize,
        dispatches: std::ops::Range<usize>,
        gathers: bool,
    },
    Counted {
        trips: u64,
        body: Vec<Command>,
    },
    While {
        open: usize,
        check: usize,
        condition: Region,
        body: Region,
    },
    Branch {
        gate: usize,
        branches: Vec<Region>,
    },
}

#[derive(Debug)]
pub struct Region {
    /// The switch that says whether it runs.
    pub flag: u64,
    pub commands: Vec<Command>,
    /// What encoding it once takes: the most there is, if the host has to wait for the device inside it.
    pub length: u64,
}

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub dispatches: Vec<Dispatch>,
    pub sources: Vec<Source>,
    /// The first contents of the switches, gates and canaries.
    pub switches: Vec<[u32; 5]>,
    pub gates: Vec<u32>,
    pub canaries: Vec<u32>,
    /// The step that each canary watches.
    pub watched: Vec<usize>,
}

struct Builder<'a> {
    gpu: &'a Gpu,
    plan: &'a Plan,
    script: Script,
    numbers: FxHashMap<Key, usize>,
    next_step: usize,
}

impl Script {
    pub fn new(gpu: &Gpu, plan: &Plan) -> Result<Self, Error> {
        let plan = limits::adapted(gpu, plan)?;
        // The first switch stands for the entry computation, which always runs.
        let script = Self { switches: vec![[1, 0, 0, 1, 1]], ..Self::default() };
        let mut builder = Builder { gpu, plan: &plan, script, numbers: FxHashMap::default(), next_step: 0 };
        builder.script.commands = builder.commands(&plan.steps, 0)?;
        Ok(builder.script)
    }

    /// The launches of one run, from the switches as it left them.
    pub fn launches(&self, switches: &[[u32; 5]]) -> u64 {
        launches(&self.commands, 1, switches)
    }

    /// The step whose canary has reported a loop that was cut short.
    pub fn cut_step(&self, canaries: &[u32]) -> Option<usize> {
        canaries.chunks(RECORD_WORDS).position(|record| record[1] != 0).map(|canary| self.watched[canary])
    }
}

fn launches(commands: &[Command], times: u64, switches: &[[u32; 5]]) -> u64 {
    let of_region = |region: &Region, when_opened: bool| {
        let [_, chosen, opened, ..] = switches[region.flag as usize].map(u64::from);
        launches(&region.commands, chosen + if when_opened { opened } else { 0 }, switches)
    };
    let of_command = |command: &Command| match command {
        Command::Step { dispatches, .. } => times * u64::from(!dispatches.is_empty()),
        Command::Counted { trips, body } => launches(body, times.saturating_mul(*trips), switches),
        Command::While { condition, body, .. } => of_region(condition, true) + of_region(body, false),
        Command::Branch { branches, .. } => branches.iter().map(|branch| of_region(branch, false)).sum(),
    };
    commands.iter().map(of_command).sum()
}

fn length(commands: &[Command]) -> u64 {
    let of_command = |command: &Command| match command {
        Command::Step { dispatches, .. } => dispatches.len() as u64,
        Command::Counted { trips, body } => length(body).saturating_mul(*trips),
        Command::While { .. } => u64::MAX,
        Command::Branch { branches, .. } => branches.iter().map(|branch| branch.length).fold(1, u64::saturating_add),
    };
    commands.iter().map(of_command).fold(0, u64::saturating_add)
}

impl Builder<'_> {
    /// `flag` is the switch of the innermost region around the steps.
    fn commands(&mut self, steps: &[Step], flag: u64) -> Result<Vec<Command>, Error> {
        let mut commands = Vec::with_capacity(steps.len());
        for wave in steps.chunk_by(|a, b| a.wave.is_some() && a.wave == b.wave) {
            for (position, step) in wave.iter().enumerate() {
                commands.push(self.command(step, flag, position == 0 && wave.len() > 1)?);
            }
        }
        Ok(commands)
    }

    fn command(&mut self, step: &Step, flag: u64, gathers: bool) -> Result<Command, Error> {
        let (number, first) = (self.next_step, self.script.dispatches.len());
        self.next_step += 1;
        match &step.action {
            Action::Kernel { kernel, arguments } => self.kernel(number, step, *kernel, arguments)?,
            Action::Copy { from, to } => self.copy(number, step, *from, *to, flag)?,
            Action::Opaque => return Err(Error::Unsupported(format!("`{}` can be planned but not run", step.name))),
            Action::Loop { repeat: Repeat::Count(trips), body, .. } => {
                return Ok(Command::Counted { trips: *trips, body: self.commands(body, flag)? });
            }
            Action::Loop { repeat: Repeat::While { condition, predicate }, body, .. } => {
                let (regions, switches) = self.regions(&[(condition, 0), (body, 0)])?;
                let [condition, body]: [Region; 2] = regions.try_into().expect("two lists give two regions");
                let open = self.gate(number, step, *predicate, [flag as u32, switches.0, switches.1, OPEN])?;
                let check = self.gate(number, step, *predicate, [body.flag as u32, switches.0, switches.1, 0])?;
                return Ok(Command::While { open, check, condition, body });
            }
            Action::Branch { selector, branches, .. } => {
                let lists: Vec<_> = branches.iter().zip(0..).collect();
                let (branches, (first, count)) = self.regions(&lists)?;
                let is_pred = self.plan.buffers[*selector].shape.element == ElementType::Pred;
                let choices = if is_pred { 0 } else { branches.len() as u32 };
                let gate = self.gate(number, step, *selector, [flag as u32, first, count, choices])?;
                return Ok(Command::Branch { gate, branches });
            }
        }
        Ok(Command::Step { step: number, dispatches: first..self.script.dispatches.len(), gathers })
    }

    /// Regions for lists of steps, each with the choice that runs it, and the first and count of their switches.
    fn regions(&mut self, lists: &[(&Vec<Step>, u32)]) -> Result<(Vec<Region>, (u32, u32)), Error> {
        // One gate's switches are consecutive, so they are all reserved before inner regions take theirs.
        let first = self.script.switches.len();
        let count: usize = lists.iter().map(|(steps, _)| 1 + self.own_dispatches(steps)).sum();
        self.script.switches.resize(first + count, [0; 5]);
        let mut next = first + lists.len();
        let mut regions = Vec::new();
        for (&(steps, choice), flag) in lists.iter().zip(first..) {
            self.script.switches[flag] = [0, 0, 0, 1, 2 * choice + 1];
            let start = self.script.dispatches.len();
            let commands = self.commands(steps, flag as u64)?;
            let is_own = |dispatch: &&mut Dispatch| !dispatch.is_gate && dispatch.switch.is_none();
            for dispatch in self.script.dispatches[start..].iter_mut().filter(is_own) {
                let [x, y, z] = dispatch.workgroups;
                self.script.switches[next] = [0, y, z, x, 2 * choice];
                dispatch.switch = Some(next as u64);
                next += 1;
            }
            regions.push(Region { flag: flag as u64, length: length(&commands), commands });
        }
        Ok((regions, (first as u32, count as u32)))
    }

    /// The dispatches of a list that are in no inner region.
    fn own_dispatches(&self, steps: &[Step]) -> usize {
        let of_step = |step: &Step| match &step.action {
            Action::Kernel { .. } => 1,
            Action::Copy { from, .. } => self.plan.buffers[*from].size.div_ceil(self.copy_piece()) as usize,
            Action::Loop { repeat: Repeat::Count(_), body, .. } => self.own_dispatches(body),
            _ => 0,
        };
        steps.iter().map(of_step).sum()
    }

    fn kernel(&mut self, number: usize, step: &Step, kernel: KernelId, arguments: &[BufferId]) -> Result<(), Error> {
        let name = &step.name;
        let Launch::Gpu(launch) = &self.plan.launches[kernel.index()] else {
            return Err(Error::Unsupported(format!("`{name}` is planned for a CPU")));
        };
        let shader = wgsl::shader(self.plan, kernel, arguments)
            .map_err(|error| Error::Unsupported(format!("`{name}` cannot run on this GPU: {error}")))?;
        limits::check_dispatch(self.gpu, name, launch, &shader)?;
        let range =
            |binding: &wgsl::Binding| (Slot::Allocation(binding.allocation.index()), binding.offset, binding.size);
        let mut bindings: Vec<_> = shader.bindings.iter().map(range).collect();
        let mut read_only: Vec<_> = shader.bindings.iter().map(|binding| binding.read_only).collect();
        let mut text = shader.source;
        if self.gpu.device().limits.loop_iterations.is_some()
            && let Some(watched) = loops::with_canary(&text, bindings.len())
        {
            text = watched;
            bindings.push((Slot::Canaries, record(&mut self.script.canaries, &[2, 0]), 8));
            read_only.push(false);
            self.script.watched.push(number);
            let allowed = self.gpu.raw.limits().max_storage_buffers_per_shader_stage;
            self.gpu.within(&format!("storage bindings for `{name}`"), bindings.len() as u64, allowed.into())?;
        }
        let pipeline = self.pipeline(Source::new(name, text, read_only));
        let seconds = cost::kernel::cost(&self.plan.kernels[kernel], self.gpu.device()).seconds;
        self.push(number, step, pipeline, bindings, launch.workgroups).seconds = seconds.unwrap_or(0.0);
        Ok(())
    }

    /// The most bytes that one dispatch of the copy kernel moves.
    fn copy_piece(&self) -> u64 {
        let limits = &self.gpu.device().limits;
        limits.binding_bytes.min(4 * COPY_WORDS * u64::from(limits.grid[0]))
    }

    fn copy(&mut self, number: usize, step: &Step, from: BufferId, to: BufferId, flag: u64) -> Result<(), Error> {
        let (from, to) = (&self.plan.buffers[from], &self.plan.buffers[to]);
        let apart = from.allocation != to.allocation;
        let is_transfer = apart && flag == 0 && !self.gpu.adapter().is_hardware;
        let access = if apart { "read" } else { "read_write" };
        let text = include_str!("copy.wgsl").replace("ACCESS", access);
        let (bytes, piece) = (from.size.next_multiple_of(4), self.copy_piece());
        for start in (0..bytes.div_ceil(piece)).map(|number| number * piece) {
            let size = piece.min(bytes - start);
            let bindings =
                [from, to].map(|buffer| (Slot::Allocation(buffer.allocation.index()), buffer.offset + start, size));
            let mut pipeline = usize::MAX;
            if !is_transfer {
                bindings.iter().try_for_each(|binding| limits::check_offset(self.gpu, &step.name, binding.1))?;
                pipeline = self.pipeline(Source::new(&step.name, text.clone(), vec![apart, false]));
            }
            let workgroups = [size.div_ceil(4 * COPY_WORDS) as u32, 1, 1];
            let seconds = 2.0 * size as f64 / self.gpu.device().rates.bandwidth;
            let dispatch = self.push(number, step, pipeline, bindings.into(), workgroups);
            (dispatch.is_transfer, dispatch.seconds) = (is_transfer, seconds);
        }
        Ok(())
    }

    fn gate(&mut self, number: usize, step: &Step, selector: BufferId, words: [u32; 4]) -> Result<usize, Error> {
        let selector = &self.plan.buffers[selector];
        limits::check_offset(self.gpu, &step.name, selector.offset)?;
        let bindings = vec![
            (Slot::Switches, 0, 0),
            (Slot::Gates, record(&mut self.script.gates, &words), 16),
            (Slot::Allocation(selector.allocation.index()), selector.offset, 4),
        ];
        let pipeline =
            self.pipeline(Source::new(&step.name, include_str!("gate.wgsl").into(), vec![false, true, true]));
        let gate = self.push(number, step, pipeline, bindings, [1, 1, 1]);
        (gate.is_gate, gate.wave) = (true, None);
        Ok(self.script.dispatches.len() - 1)
    }

    fn pipeline(&mut self, source: Source) -> usize {
        *self.numbers.entry(source.key.clone()).or_insert_with(|| {
            self.script.sources.push(source);
            self.script.sources.len() - 1
        })
    }

    fn push(
        &mut self,
        number: usize,
        step: &Step,
        pipeline: usize,
        bindings: Vec<(Slot, u64, u64)>,
        workgroups: [u32; 3],
    ) -> &mut Dispatch {
        self.script.dispatches.push(Dispatch {
            step: number,
            wave: step.wave,
            is_gate: false,
            pipeline,
            bindings,
            workgroups,
            switch: None,
            is_transfer: false,
            seconds: 0.0,
        });
        self.script.dispatches.last_mut().expect("one was just added")
    }
}

/// Appends a record, and returns its offset in bytes.
fn record(records: &mut Vec<u32>, words: &[u32]) -> u64 {
    let start = records.len();
    records.extend(words);
    records.resize(start + RECORD_WORDS, 0);
    4 * start as u64
}
