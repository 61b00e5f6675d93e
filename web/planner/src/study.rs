//! A plan with the cross-references that every view needs.

use gantry_hlo::{ComputationId, Instruction, InstructionId, InstructionRef, Op};
use gantry_plan::explain::{self, Liveness, Peak, SourceLine, Timeline};
use gantry_plan::kernel::Operation;
use gantry_plan::launch::Launch;
use gantry_plan::plan::{Action, BufferId, FlatStep, Step};
use gantry_plan::report::Summary;
use gantry_plan::trace::Trace;
use gantry_plan::{Plan, Policy};
use gantry_web_protocol::{Entry, Target};
use rustc_hash::FxHashMap;

use crate::words;

/// The lines of Python files, by their names without folders.
pub type PythonFiles = FxHashMap<String, Vec<String>>;

pub struct Planned {
    /// The number of the job that made it.
    pub job: u32,
    pub plan: Plan,
    pub summary: Summary,
    pub timeline: Timeline,
    pub liveness: Liveness,
    pub peak: Option<Peak>,
    /// In the text, before any pass.
    pub instructions_read: usize,
    /// Every instruction, by its number.
    pub instructions: Vec<InstructionRef>,
    /// Each instruction's line in the text that shows, or 0.
    pub lines: Vec<u32>,
    /// For each instruction, the steps that compute it.
    pub steps_of: Vec<Vec<u32>>,
    /// For each buffer, the step whose value it holds.
    pub writers: Vec<Option<u32>>,
    /// For each buffer, itself or, inside a loop, the buffer that the loop started from.
    pub origins: Vec<BufferId>,
    /// The number of each computation's first instruction.
    firsts: Vec<u32>,
}

pub struct Measured {
    pub trace: Trace,
    /// For each step, over the whole run.
    pub seconds: Vec<Option<f64>>,
}

/// What one request works from.
pub struct Study<'a> {
    pub planned: &'a Planned,
    pub plan: &'a Plan,
    pub flat: Vec<FlatStep<'a>>,
    pub measured: Option<&'a Measured>,
    pub python: &'a PythonFiles,
}

/// The computations that are steps of the program, as opposed to combiners and comparators.
pub fn bodies(op: &Op) -> Vec<ComputationId> {
    match op {
        Op::Call(_) | Op::Fusion { .. } | Op::While { .. } | Op::Conditional { .. } => op.computations(),
        Op::Unknown(unknown) => {
            unknown.computations.iter().filter(|(name, _)| name == "calls").map(|&(_, id)| id).collect()
        }
        _ => Vec::new(),
    }
}

pub fn is_launch(step: &Step) -> bool {
    !matches!(step.action, Action::Loop { .. } | Action::Branch { .. })
}

impl Planned {
    pub fn new(job: u32, plan: Plan, instructions_read: usize) -> Self {
        let mut firsts = Vec::new();
        let mut instructions = Vec::new();
        for (index, computation) in plan.module.computations.iter().enumerate() {
            firsts.push(instructions.len() as u32);
            let at = |(instruction, _)| InstructionRef { computation: ComputationId::new(index), instruction };
            instructions.extend(computation.iter().map(at));
        }
        let mut planned = Self {
            job,
            summary: Summary::of(&plan),
            timeline: explain::timeline(&plan),
            liveness: explain::liveness(&plan),
            peak: explain::peak(&plan),
            instructions_read,
            lines: instructions.iter().map(|&at| plan.module[at].origin.span.line).collect(),
            steps_of: Vec::new(),
            writers: Vec::new(),
            origins: Vec::new(),
            instructions,
            firsts,
            plan,
        };
        planned.steps_of = planned.find_steps();
        (planned.writers, planned.origins) = planned.find_writers();
        planned
    }

    pub fn number(&self, at: InstructionRef) -> u32 {
        self.firsts[at.computation.index()] + at.instruction.0
    }

    pub fn instruction(&self, number: u32) -> &Instruction {
        &self.plan.module[self.instructions[number as usize]]
    }

    /// The number of another instruction of the same computation.
    pub fn sibling(&self, number: u32, instruction: InstructionId) -> u32 {
        self.number(InstructionRef { instruction, ..self.instructions[number as usize] })
    }

    pub fn numbers_in(&self, computation: ComputationId) -> std::ops::Range<u32> {
        let first = self.firsts[computation.index()];
        first..first + self.plan.module.computations[computation].instructions.len() as u32
    }

    fn find_steps(&self) -> Vec<Vec<u32>> {
        let mut steps_of = vec![Vec::new(); self.instructions.len()];
        for (step, flat) in (0..).zip(self.plan.flat_steps()) {
            let mut pending: Vec<u32> = flat.step.instructions.iter().map(|&at| self.number(at)).collect();
            while let Some(number) = pending.pop() {
                let steps: &mut Vec<u32> = &mut steps_of[number as usize];
                // A copy names the value that it moves, and stands for an instruction only if nothing else does.
                let only_moves = matches!(flat.step.action, Action::Copy { .. }) && !steps.is_empty();
                if steps.last() != Some(&step) && !only_moves {
                    steps.push(step);
                    if let Op::Fusion { computation, .. } = self.instruction(number).op {
                        pending.extend(self.numbers_in(computation));
                    }
                }
            }
        }
        steps_of
    }

    fn find_writers(&self) -> (Vec<Option<u32>>, Vec<BufferId>) {
        let mut writers = vec![None; self.plan.buffers.len()];
        let mut origins: Vec<BufferId> = (0..writers.len()).map(BufferId::new).collect();
        for (step, flat) in (0..).zip(self.plan.flat_steps()) {
            match &flat.step.action {
                Action::Loop { state, .. } => {
                    for carried in state {
                        origins[carried.current.index()] = origins[carried.initial.index()];
                        writers[carried.current.index()] = writers[carried.initial.index()];
                        writers[carried.result.index()] = Some(step);
                    }
                }
                Action::Branch { results, .. } => {
                    results.iter().for_each(|merged| writers[merged.result.index()] = Some(step));
                }
                _ => flat.step.writes.iter().for_each(|buffer| writers[buffer.index()] = Some(step)),
            }
        }
        (writers, origins)
    }
}

impl<'a> Study<'a> {
    pub fn new(planned: &'a Planned, measured: Option<&'a Measured>, python: &'a PythonFiles) -> Self {
        Self { planned, plan: &planned.plan, flat: planned.plan.flat_steps(), measured, python }
    }

    pub fn step(&self, step: u32) -> &'a Step {
        self.flat[step as usize].step
    }

    pub fn steps(&self) -> std::ops::Range<u32> {
        0..self.flat.len() as u32
    }

    pub fn principal(&self, step: u32) -> Option<u32> {
        self.step(step).instructions.first().map(|&at| self.planned.number(at))
    }

    pub fn owner(&self, buffer: u32) -> u32 {
        self.planned.number(self.plan.buffers[buffer as usize].instruction)
    }

    /// The flat positions of the steps that a step waits for.
    pub fn awaited(&self, step: u32) -> Vec<u32> {
        let own = &self.flat[step as usize];
        let is_sibling = |other: &FlatStep<'_>| (other.parent, other.body) == (own.parent, own.body);
        let find = |&position: &u32| {
            // It is this near if no step between the two holds others, and otherwise further back.
            let nearest = step - (own.position as u32 - position);
            (0..=nearest)
                .rev()
                .find(|&at| is_sibling(&self.flat[at as usize]) && self.flat[at as usize].position == position as usize)
        };
        own.step.waits_for.iter().filter_map(find).collect()
    }

    /// The buffers that a step takes for itself: for a loop or branch, what its bodies hand to it.
    pub fn inputs(&self, step: u32) -> Vec<BufferId> {
        match &self.step(step).action {
            Action::Loop { state, repeat, .. } => {
                let predicate = match repeat {
                    gantry_plan::plan::Repeat::While { predicate, .. } => Some(*predicate),
                    gantry_plan::plan::Repeat::Count(_) => None,
                };
                state.iter().map(|carried| carried.next).chain(predicate).collect()
            }
            Action::Branch { selector, results, .. } => {
                results.iter().flat_map(|merged| merged.branches.iter().copied()).chain([*selector]).collect()
            }
            _ => self.step(step).reads.clone(),
        }
    }

    /// The time of all runs of a step, each as if it had the device to itself.
    pub fn predicted(&self, step: u32) -> Option<f64> {
        Some(self.step(step).cost.seconds? * self.runs(step))
    }

    /// How often a step runs, a loop without a trip count taken once.
    pub fn runs(&self, step: u32) -> f64 {
        self.planned.timeline.steps[step as usize].runs.unwrap_or(1.0)
    }

    /// The device's greatest rate of arithmetic. Only XLA's library calls are costed on matrix units.
    pub fn top_flops(&self) -> f64 {
        let rates = &self.plan.device.rates;
        rates.tensor_flops.filter(|_| self.plan.policy == Policy::AsWritten).unwrap_or(0.0).max(rates.flops)
    }

    pub fn measured(&self, step: u32) -> Option<f64> {
        self.measured?.seconds[step as usize]
    }

    pub fn source(&self, instruction: u32) -> Option<SourceLine> {
        explain::source_line(&self.plan.module, self.planned.instructions[instruction as usize])
    }

    /// `model.py:12`, or an empty string.
    pub fn place(&self, instruction: Option<u32>) -> String {
        instruction.and_then(|number| self.source(number)).map_or(String::new(), |source| words::place(&source))
    }

    /// A line of Python, if its file has been opened.
    pub fn quote(&self, file: &str, line: u32) -> Option<&'a str> {
        Some(self.python.get(words::file_name(file))?.get((line as usize).checked_sub(1)?)?.trim())
    }

    /// What a step does, in a word or two.
    pub fn kind(&self, step: u32) -> String {
        let opcode = || self.principal(step).map_or("opaque", |number| self.planned.instruction(number).op.opcode());
        match &self.step(step).action {
            Action::Kernel { kernel, .. } => {
                let stages = self.plan.kernels[*kernel].parts.iter().flat_map(|part| &part.stages);
                let mut kinds = stages.map(|stage| &stage.operation).filter(|&operation| *operation != Operation::Map);
                match kinds.next() {
                    Some(Operation::Contract { .. }) if opcode() == "convolution" => "convolution".into(),
                    operation => operation_name(operation.unwrap_or(&Operation::Map)).into(),
                }
            }
            Action::Opaque => opcode().into(),
            action => action.name().into(),
        }
    }

    /// A step's launch dimensions or partitions, and how many threads or pieces they make.
    pub fn launch(&self, step: u32) -> Option<(String, f64)> {
        let grid = |workgroups: &[u32; 3], size: &[u32; 3]| {
            let threads = workgroups.iter().chain(size).map(|&extent| f64::from(extent)).product();
            (format!("{} of {}", words::extents(workgroups), words::extents(size)), threads)
        };
        let step = self.step(step);
        match (&step.action, step.imported_launches.first()) {
            (_, Some(launch)) => Some(grid(&launch.workgroups, &launch.workgroup_size)),
            (Action::Kernel { kernel, .. }, None) => match &self.plan.launches[kernel.index()] {
                Launch::Gpu(launch) => Some(grid(&launch.workgroups, &launch.workgroup_size)),
                Launch::Cpu(launch) => {
                    let parts: Vec<String> = launch.partitions.iter().map(|counts| words::extents(counts)).collect();
                    let pieces = launch.partitions.iter().map(|counts| counts.iter().product::<u64>() as f64).sum();
                    Some((parts.join(" + "), pieces))
                }
            },
            _ => None,
        }
    }

    pub fn step_entry(&self, step: u32) -> Entry {
        Entry {
            title: self.step(step).name.clone(),
            detail: joined([self.kind(step), self.place(self.principal(step))]),
            figure: words::seconds(self.predicted(step)),
            target: Some(Target::Step(step)),
        }
    }

    pub fn instruction_entry(&self, number: u32) -> Entry {
        let instruction = self.planned.instruction(number);
        Entry {
            title: instruction.name.clone(),
            detail: joined([instruction.op.opcode().into(), self.place(Some(number))]),
            figure: words::shape(&instruction.shape),
            target: Some(Target::Instruction(number)),
        }
    }

    pub fn buffer_entry(&self, id: BufferId) -> Entry {
        let buffer = &self.plan.buffers[id];
        Entry {
            title: self.buffer_name(id),
            detail: joined([buffer.shape.to_string(), buffer.kind.to_string(), self.place(Some(self.owner(id.0)))]),
            figure: words::bytes(buffer.size),
            target: Some(Target::Buffer(id.0)),
        }
    }

    pub fn buffer_name(&self, id: BufferId) -> String {
        self.plan.module[self.plan.buffers[id].instruction].name.clone()
    }
}

pub fn operation_name(operation: &Operation) -> &'static str {
    match operation {
        Operation::Map => "map",
        Operation::Reduce(_) => "reduction",
        Operation::Contract { .. } => "product",
        Operation::Attention { .. } => "attention",
        Operation::Scan(_) => "scan",
        Operation::Sort { .. } => "sort",
        Operation::Scatter { .. } => "scatter",
    }
}

/// The parts that are not empty, with dots between.
pub fn joined<const N: usize>(parts: [String; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}
