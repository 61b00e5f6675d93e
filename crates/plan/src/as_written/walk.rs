//! From a scheduled module to steps and buffers, as yet without addresses.

use gantry_hlo::{ComputationId, Instruction, InstructionId, InstructionRef, Module, Op, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sharing::{self, Sharing};
use super::thunks::Thunks;
use crate::Device;
use crate::assemble::{cost_of_bodies, cover_bodies};
use crate::cost::counts::{is_free, trips};
use crate::cost::instruction::cost;
use crate::plan::{Action, AllocationId, Buffer, BufferId, BufferKind, Carried, Merged, Port, Repeat, Step};
use crate::program::Cost;

/// The stream of everything between a `-start` and its `-done`.
const ASYNC_STREAM: u32 = 1;

#[derive(Default)]
pub(super) struct Walked {
    pub steps: Vec<Step>,
    pub buffers: Vec<Buffer>,
    /// For each buffer, its tuple indices in its instruction's shape.
    pub paths: Vec<Vec<usize>>,
    pub parameters: Vec<Port>,
    pub results: Vec<Port>,
    pub sharing: Sharing,
    pub has_launches: bool,
}

struct Walker<'a> {
    module: &'a Module,
    device: &'a Device,
    thunks: &'a Thunks<'a>,
    out: Walked,
    /// The arrays of each loop body's state that it hands on as it got them.
    unchanged: FxHashMap<ComputationId, Vec<Option<usize>>>,
}

/// One list of steps.
#[derive(Default)]
struct List {
    steps: Vec<Step>,
    last_on_main: Option<u32>,
    /// The position of the asynchronous step that writes a buffer.
    started: FxHashMap<BufferId, u32>,
}

pub(super) fn walk(module: &Module, device: &Device, thunks: &Thunks<'_>) -> Walked {
    let mut walker = Walker { module, device, thunks, out: Walked::default(), unchanged: FxHashMap::default() };
    let (entry, mut arguments) = (module.entry(), Vec::new());
    for &instruction in &entry.parameters {
        let at = InstructionRef { computation: module.entry, instruction };
        let buffers = walker.define(at, BufferKind::Parameter, |_| None);
        walker.out.parameters.extend(ports(&entry[instruction], &buffers));
        arguments.push(buffers);
    }
    let mut list = List::default();
    let results = walker.computation(module.entry, arguments, &mut list);
    let mut out = Walked { steps: list.steps, results: ports(&entry[entry.root], &results), ..walker.out };
    for (port, result) in out.results.iter_mut().zip(results) {
        let buffer = &mut out.buffers[result];
        buffer.kind = buffer.kind.min(BufferKind::Output);
        port.name.clone_from(&module[buffer.instruction].name);
    }
    let donated = module.aliases.iter().filter_map(|alias| Some((alias.parameter, alias.result?)));
    out.sharing.required.extend(donated.map(|(from, to)| (out.parameters[from].buffer, out.results[to].buffer)));
    out
}

fn ports(instruction: &Instruction, buffers: &[BufferId]) -> Vec<Port> {
    let port = |(index, (shape, &buffer)): (usize, (&gantry_hlo::ArrayShape, _))| {
        let name = if buffers.len() > 1 { format!("{}.{index}", instruction.name) } else { instruction.name.clone() };
        Port { name, shape: shape.clone(), buffer }
    };
    instruction.shape.leaves().into_iter().zip(buffers).enumerate().map(port).collect()
}

fn distinct(buffers: impl IntoIterator<Item = BufferId>) -> Vec<BufferId> {
    let mut seen = FxHashSet::default();
    buffers.into_iter().filter(|&buffer| seen.insert(buffer)).collect()
}

/// The arrays of one element of a tuple, among all of the tuple's.
fn element_range(tuple: &Shape, index: usize) -> Option<std::ops::Range<usize>> {
    let Shape::Tuple(parts) = tuple else { return None };
    let first = parts.get(..index)?.iter().map(Shape::leaf_count).sum();
    Some(first..first + parts.get(index)?.leaf_count())
}

/// The arrays of an instruction that makes none of its own, given those of its operands.
fn forwarded<T: Clone>(module: &Module, at: InstructionRef, arrays: &[Vec<T>]) -> Option<Vec<T>> {
    let (computation, instruction) = (&module.computations[at.computation], &module[at]);
    let first = || Some(&arrays[instruction.operands.first()?.index()]);
    let result = match &instruction.op {
        Op::Tuple => instruction.operands.iter().flat_map(|operand| arrays[operand.index()].clone()).collect(),
        Op::GetTupleElement(index) => {
            first()?[element_range(&computation[instruction.operands[0]].shape, *index)?].into()
        }
        Op::Parameter(_) | Op::Constant(_) | Op::AfterAll => return None,
        op if op.opcode().ends_with("-done") => return None,
        op if op.opcode() == "bitcast" || is_free(computation, instruction) => first()?.clone(),
        _ => return None,
    };
    (result.len() == instruction.shape.leaf_count()).then_some(result)
}

impl Walker<'_> {
    /// Buffers for an instruction's arrays: those that `existing` gives by their number, and otherwise new ones.
    fn define(
        &mut self,
        at: InstructionRef,
        kind: BufferKind,
        existing: impl Fn(usize) -> Option<BufferId>,
    ) -> Vec<BufferId> {
        let shape = &self.module[at].shape;
        let buffer = |(number, (array, path)): (usize, (&gantry_hlo::ArrayShape, Vec<usize>))| {
            existing(number).unwrap_or_else(|| {
                let size = if array.is_in_device_memory() { array.laid_out_bytes() } else { 0 };
                let (allocation, shape) = (AllocationId(0), array.clone());
                self.out.buffers.push(Buffer { kind, allocation, offset: 0, size, shape, instruction: at });
                self.out.paths.push(path);
                BufferId::new(self.out.buffers.len() - 1)
            })
        };
        shape.leaves().into_iter().zip(shape.leaf_paths()).enumerate().map(buffer).collect()
    }

    /// Adds a computation's steps to `list`, and gives its results.
    fn computation(&mut self, id: ComputationId, mut arguments: Vec<Vec<BufferId>>, list: &mut List) -> Vec<BufferId> {
        let computation = &self.module.computations[id];
        let mut arrays: Vec<Vec<BufferId>> = Vec::with_capacity(computation.instructions.len());
        for (instruction, it) in computation.iter() {
            let at = InstructionRef { computation: id, instruction };
            let operands = || it.operands.iter().map(|operand| arrays[operand.index()].clone()).collect::<Vec<_>>();
            let made = forwarded(self.module, at, &arrays).unwrap_or_else(|| match &it.op {
                Op::Parameter(number) => std::mem::take(&mut arguments[*number]),
                Op::Constant(_) => self.define(at, BufferKind::Constant, |_| None),
                Op::AfterAll => self.define(at, BufferKind::Temp, |_| None),
                Op::Call(callee) => self.computation(*callee, operands(), list),
                Op::While { condition, body } => self.repeat(at, [*condition, *body], operands().concat(), list),
                Op::Conditional { branches } => self.branch(at, branches, operands(), list),
                _ => self.launch(at, operands().concat(), list),
            });
            arrays.push(made);
        }
        arrays.swap_remove(computation.root.index())
    }

    fn step(&self, at: InstructionRef, reads: Vec<BufferId>, writes: Vec<BufferId>, action: Action) -> Step {
        Step {
            name: self.module[at].name.clone(),
            instructions: vec![at],
            stream: 0,
            waits_for: Vec::new(),
            wave: None,
            reads: distinct(reads),
            writes,
            cost: Cost::default(),
            action,
            imported_launches: Vec::new(),
        }
    }

    /// Which arrays of an asynchronous instruction are its operand's, as the start of each run and its source.
    fn passed_on(&self, at: InstructionRef) -> Option<(usize, std::ops::Range<usize>)> {
        let (computation, instruction) = (&self.module.computations[at.computation], &self.module[at]);
        let operand = &computation[*instruction.operands.first()?].shape;
        match instruction.op.opcode() {
            "all-reduce-start" => None,
            "copy-start" => Some((operand.leaf_count(), 0..operand.leaf_count())),
            "all-reduce-done" => Some((0, 0..operand.leaf_count())),
            "copy-done" | "recv-done" => Some((0, element_range(operand, 0)?)),
            "send-done" => None,
            opcode if opcode.ends_with("-done") => Some((0, element_range(operand, 1)?)),
            opcode if opcode.ends_with("-start") || opcode == "send" => {
                Some((0, element_range(&instruction.shape, 0)?))
            }
            _ => None,
        }
    }

    /// One of XLA's kernels, library calls or transfers.
    fn launch(&mut self, at: InstructionRef, reads: Vec<BufferId>, list: &mut List) -> Vec<BufferId> {
        let (module, first_new) = (self.module, BufferId::new(self.out.buffers.len()));
        let (computation, instruction) = (&module.computations[at.computation], &module[at]);
        let (start, source) = self.passed_on(at).unwrap_or_default();
        let passed = reads.get(source).unwrap_or_default();
        let arrays = self.define(at, BufferKind::Temp, |number| passed.get(number.checked_sub(start)?).copied());
        let pair = |(result, operand): (usize, usize)| {
            Some((*reads.get(operand)?, *arrays.get(result).filter(|&&array| array >= first_new)?))
        };
        self.out
            .sharing
            .required
            .extend(sharing::required(module, computation, instruction).into_iter().filter_map(pair));
        self.out
            .sharing
            .allowed
            .extend(sharing::allowed(module, computation, instruction).into_iter().filter_map(pair));

        let writes: Vec<BufferId> = arrays.iter().copied().filter(|&array| array >= first_new).collect();
        let mut step = Step { cost: cost(module, at, self.device), ..self.step(at, reads, writes, Action::Opaque) };
        step.imported_launches = self.thunks.launches(instruction);
        self.out.has_launches |= !step.imported_launches.is_empty();
        if let Op::Fusion { computation, .. } = instruction.op {
            let inner = module.computations[computation].iter().filter(|(_, it)| !matches!(it.op, Op::Parameter(_)));
            step.instructions.extend(inner.map(|(instruction, _)| InstructionRef { computation, instruction }));
        }
        // A copy that keeps the layout only moves bytes.
        if let (Op::Copy, &[from], &[to]) = (&instruction.op, &step.reads[..], &step.writes[..])
            && computation[instruction.operands[0]].shape == instruction.shape
            && step.imported_launches.is_empty()
        {
            step.action = Action::Copy { from, to };
        }
        let opcode = instruction.op.opcode();
        let is_blocking = instruction.attribute("backend_config").is_some_and(|it| it.contains("\"is_sync\":true"));
        if opcode.ends_with("-start") && !is_blocking {
            list.started.extend(step.writes.iter().map(|&write| (write, list.steps.len() as u32)));
            list.steps.push(Step { stream: ASYNC_STREAM, waits_for: list.last_on_main.into_iter().collect(), ..step });
        } else {
            if opcode.ends_with("-done") {
                step.waits_for.extend(step.reads.iter().filter_map(|read| list.started.get(read)).max());
            }
            list.push(step);
        }
        arrays
    }

    /// For each result of a computation, the array of its first parameter that it is, if it is one.
    fn unchanged(&mut self, id: ComputationId) -> Vec<Option<usize>> {
        if let Some(known) = self.unchanged.get(&id) {
            return known.clone();
        }
        let computation = &self.module.computations[id];
        let mut arrays: Vec<Vec<Option<usize>>> = Vec::with_capacity(computation.instructions.len());
        for (instruction, it) in computation.iter() {
            let at = InstructionRef { computation: id, instruction };
            let sources = forwarded(self.module, at, &arrays).unwrap_or_else(|| match it.op {
                Op::Parameter(0) => (0..it.shape.leaf_count()).map(Some).collect(),
                Op::While { body, .. } => {
                    let state = self.unchanged(body).into_iter().zip(&arrays[it.operands[0].index()]).enumerate();
                    state.map(|(number, (next, initial))| initial.filter(|_| next == Some(number))).collect()
                }
                _ => vec![None; it.shape.leaf_count()],
            });
            arrays.push(sources);
        }
        self.unchanged.entry(id).or_insert(arrays.swap_remove(computation.root.index())).clone()
    }

    fn repeat(
        &mut self,
        at: InstructionRef,
        [condition, body]: [ComputationId; 2],
        initial: Vec<BufferId>,
        list: &mut List,
    ) -> Vec<BufferId> {
        let (module, first_new, unchanged) = (self.module, BufferId::new(self.out.buffers.len()), self.unchanged(body));
        let kept = |number: usize| (unchanged[number] == Some(number)).then(|| initial[number]);
        let parameter: InstructionId = module.computations[body].parameters[0];
        let current = self.define(InstructionRef { computation: body, instruction: parameter }, BufferKind::Temp, kept);
        let (mut test, mut trip) = (List::default(), List::default());
        let trips = trips(module, &module.computations[at.computation], &module[at]);
        let predicate = self.computation(condition, vec![current.clone()], &mut test)[0];
        let next = self.computation(body, vec![current.clone()], &mut trip);
        let results = self.define(at, BufferKind::Temp, kept);
        let carried =
            |n: usize| Carried { initial: initial[n], current: current[n], next: next[n], result: results[n] };
        let state: Vec<Carried> = (0..initial.len()).filter(|&number| kept(number).is_none()).map(carried).collect();
        for Carried { initial, current, next, result } in &state {
            self.out.sharing.required.extend([current, next, result].map(|other| (*initial, *other)));
        }
        let (repeat, body) = match trips {
            // XLA keeps the condition's kernels, so they stay in view, at the start of each trip.
            Some(count) => (Repeat::Count(count), test.followed_by(trip)),
            None => (Repeat::While { condition: test.steps, predicate }, trip.steps),
        };
        let writes = state.iter().map(|carried| carried.result).collect();
        let step = self.step(at, initial, writes, Action::Loop { repeat, body, state });
        list.push(self.covering(step, first_new));
        results
    }

    fn branch(
        &mut self,
        at: InstructionRef,
        callees: &[ComputationId],
        operands: Vec<Vec<BufferId>>,
        list: &mut List,
    ) -> Vec<BufferId> {
        let (first_new, reads) = (BufferId::new(self.out.buffers.len()), operands.concat());
        let (mut branches, mut given) = (Vec::new(), Vec::new());
        for (&callee, arguments) in callees.iter().zip(operands.into_iter().skip(1)) {
            let mut side = List::default();
            given.push(self.computation(callee, vec![arguments], &mut side));
            branches.push(side.steps);
        }
        let arrays = self.define(at, BufferKind::Temp, |_| None);
        let merged = |(number, &result): (usize, &BufferId)| Merged {
            result,
            branches: given.iter().map(|side| side[number]).collect(),
        };
        let results: Vec<Merged> = arrays.iter().enumerate().map(merged).collect();
        for Merged { result, branches } in &results {
            self.out.sharing.required.extend(branches.iter().map(|side| (*side, *result)));
        }
        let action = Action::Branch { selector: reads[0], branches, results };
        list.push(self.covering(self.step(at, reads, arrays.clone(), action), first_new));
        arrays
    }

    /// Gives a loop or branch the reads, writes and cost of the steps inside it.
    fn covering(&self, mut step: Step, first_inside: BufferId) -> Step {
        let inner = step.bodies().into_iter().flatten().flat_map(|inner| inner.reads.iter().copied());
        let outer = inner.filter(|&read| read < first_inside || self.out.buffers[read].kind == BufferKind::Constant);
        step.reads = distinct(step.reads.iter().copied().chain(outer));
        cover_bodies(&mut step);
        step.cost = cost_of_bodies(&step, self.device);
        step
    }
}

impl List {
    /// Adds a step of the main stream.
    fn push(&mut self, step: Step) {
        self.last_on_main = Some(self.steps.len() as u32);
        self.steps.push(step);
    }

    fn followed_by(mut self, mut later: Self) -> Vec<Step> {
        let shift = self.steps.len() as u32;
        later.steps.iter_mut().flat_map(|step| &mut step.waits_for).for_each(|wait| *wait += shift);
        self.steps.append(&mut later.steps);
        self.steps
    }
}

/// On a wgpu device, each of XLA's steps is a wave of its own.
pub(super) fn number_waves(steps: &mut [Step]) {
    for (wave, step) in (0..).zip(steps) {
        step.wave = Some(wave);
        match &mut step.action {
            Action::Loop { repeat, body, .. } => {
                number_waves(body);
                if let Repeat::While { condition, .. } = repeat {
                    number_waves(condition);
                }
            }
            Action::Branch { branches, .. } => branches.iter_mut().for_each(|branch| number_waves(branch)),
            Action::Kernel { .. } | Action::Copy { .. } | Action::Opaque => {}
        }
    }
}
