//! A plan that is ready to run, with its memory and its threads.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use gantry_hlo::{ArrayShape, ElementType, Literal};
use gantry_plan::Plan;
use gantry_plan::device::DeviceKind;
use gantry_plan::plan::{self, BufferId, BufferKind, Port};
use gantry_plan::trace::{Event, Trace};

use crate::memory::{Memory, Place, zeros};
use crate::native::Mapping;
use crate::run::{Run, Thread};
use crate::schedule::{Schedule, place};
use crate::team::Team;
use crate::tile::Worker;
use crate::{Error, VectorSet};

/// More threads than any one machine has: a profile that asks for more is damaged.
const MOST_THREADS: u32 = 4096;

/// Is given a step's flat position, a buffer that it has just written, and that buffer's contents.
pub type Observer<'a> = dyn FnMut(usize, BufferId, Literal) -> ControlFlow<()> + 'a;

/// A compiled plan. It holds the plan's temporaries and constants, and as many threads as the plan can occupy.
pub struct Executable {
    schedule: Schedule,
    team: Team<Thread>,
    set: VectorSet,
    allocations: Vec<Allocation>,
    /// Each with the allocation that it has to itself.
    parameters: Vec<(Port, usize)>,
    results: Vec<(Port, usize)>,
    /// For an observer.
    buffers: Vec<(ArrayShape, Place)>,
    /// For a trace: by flat position.
    names: Vec<String>,
    dispatches: u64,
    /// Stands for an allocation that is not held.
    empty: Literal,
}

/// A parameter's is the caller's, held for the length of a run. An output's is shared with the caller after a run,
/// and used again if the caller has let go of it by the next.
struct Allocation {
    kind: BufferKind,
    bytes: u64,
    contents: Literal,
}

impl Executable {
    /// Compiles `plan` for the widest vector instructions that this processor has.
    pub fn new(plan: &Plan) -> Result<Self, Error> {
        Self::with_vector_set(plan, VectorSet::widest())
    }

    pub fn with_vector_set(plan: &Plan, set: VectorSet) -> Result<Self, Error> {
        if !set.is_available() {
            return Err(Error::VectorSet(set.name()));
        }
        if plan.device.kind != DeviceKind::Cpu {
            return Err(Error::Device(plan.device.name.clone()));
        }
        if let Some(refusal) = plan.refusals.first() {
            return Err(Error::Refused(refusal.reason.clone()));
        }
        if !(1..=MOST_THREADS).contains(&plan.device.cores) {
            return Err(Error::Refused(format!("the thread count must be from 1 to {MOST_THREADS}")));
        }
        gantry_plan::check::check(plan)?;
        usize::try_from(plan.total_bytes()).map_err(|_| Error::OutOfMemory(plan.total_bytes()))?;
        let empty = Literal::zeros(ElementType::U8, [0]);
        let allocations = allocate(plan, &empty)?;
        let schedule = Schedule::new(plan, set)?;
        let code = Arc::new(Mapping::new(&schedule.needs.library)?);
        let port = |port: &Port| (port.clone(), plan.buffers[port.buffer].allocation.index());
        let thread = || {
            Worker::new(&schedule.needs, code.clone()).map(|worker| Thread {
                worker,
                dispatches: 0,
                events: Vec::new(),
            })
        };
        let team = Team::new(thread()?, (1..schedule.threads).map(|_| thread()).collect::<Result<_, _>>()?);
        let buffer = |at| (plan.buffers[at as usize].shape.clone(), place(plan, BufferId(at)));
        Ok(Self {
            team: team
                .map_err(|error| Error::Threads { threads: schedule.threads as u32, cause: error.to_string() })?,
            buffers: (0..plan.buffers.len() as u32).map(buffer).collect(),
            names: plan.flat_steps().iter().map(|flat| flat.step.name.clone()).collect(),
            schedule,
            set,
            allocations,
            parameters: plan.parameters.iter().map(port).collect(),
            results: plan.results.iter().map(port).collect(),
            dispatches: 0,
            empty,
        })
    }

    /// Runs the plan on `inputs`, where they lie. A donated input is updated in place unless a clone of it exists.
    ///
    /// Outputs that the caller has dropped by the next run lend it their memory.
    pub fn run(&mut self, inputs: Vec<Literal>) -> Result<Vec<Literal>, Error> {
        self.execute(inputs, None, |run, team| run.together(&run.schedule.entry, team))
    }

    /// Like [`Self::run`], and records when each piece ran on which thread.
    pub fn run_traced(&mut self, inputs: Vec<Literal>) -> Result<(Vec<Literal>, Trace), Error> {
        let outputs =
            self.execute(inputs, Some(Instant::now()), |run, team| run.together(&run.schedule.entry, team))?;
        let (mut events, mut lane) = (Vec::new(), 0);
        self.team.for_each_state(|thread| {
            events.extend(std::mem::take(&mut thread.events).into_iter().map(|(step, start, end)| {
                let (start, seconds) = (start.as_secs_f64(), (end - start).as_secs_f64());
                Event { step, name: self.names[step].clone(), lane, start, seconds }
            }));
            lane += 1;
        });
        events.sort_by(|a, b| a.start.total_cmp(&b.start));
        Ok((outputs, Trace { backend: "cpu".into(), adapter: self.adapter(), events }))
    }

    /// Runs one step after another, and shows `observe` what each kernel and copy wrote, on every trip of a loop.
    ///
    /// If it breaks off, the run ends there and the outputs mean nothing.
    pub fn run_observed(&mut self, inputs: Vec<Literal>, observe: &mut Observer<'_>) -> Result<Vec<Literal>, Error> {
        let buffers = std::mem::take(&mut self.buffers);
        let mut failure = None;
        let outputs = self.execute(inputs, None, |run, team| {
            let _ = run.observed(&run.schedule.entry, team, &mut |step, buffer| {
                let (shape, place) = &buffers[buffer.index()];
                match copy_out(run.memory, shape, *place) {
                    Ok(contents) => observe(step, buffer, contents),
                    Err(error) => {
                        failure = Some(error);
                        ControlFlow::Break(())
                    }
                }
            });
        });
        self.buffers = buffers;
        failure.map_or(outputs, Err)
    }

    /// Whether a run writes over this input.
    pub fn donates(&self, parameter: usize) -> bool {
        self.parameters.get(parameter).is_some_and(|&(_, allocation)| self.schedule.written[allocation])
    }

    /// The kernels and copies that the last run launched.
    pub fn dispatches(&self) -> u64 {
        self.dispatches
    }

    /// The plan's allocations, all of which a run holds.
    pub fn allocated_bytes(&self) -> u64 {
        self.allocations.iter().map(|allocation| allocation.bytes).sum()
    }

    /// What runs the plan, such as `2 threads, avx2`.
    pub fn adapter(&self) -> String {
        let threads = self.schedule.threads;
        format!("{threads} thread{}, {}", if threads == 1 { "" } else { "s" }, self.set.name())
    }

    fn execute(
        &mut self,
        inputs: Vec<Literal>,
        began: Option<Instant>,
        body: impl FnOnce(&Run<'_>, &mut Team<Thread>),
    ) -> Result<Vec<Literal>, Error> {
        let outputs = self.bind(inputs).map(|()| {
            let written = self.schedule.written.iter().copied();
            let memory = Memory::new(self.allocations.iter_mut().map(|held| &mut held.contents).zip(written));
            body(&Run { schedule: &self.schedule, memory: &memory, began }, &mut self.team);
            let result = |(Port { shape, .. }, allocation): &(Port, usize)| {
                self.allocations[*allocation].contents.reinterpret(shape.element, shape.dims.clone())
            };
            self.results.iter().map(|port| result(port).expect("a result fills its allocation")).collect()
        });
        for &(_, allocation) in &self.parameters {
            self.allocations[allocation].contents = self.empty.clone();
        }
        self.dispatches = 0;
        self.team.for_each_state(|thread| self.dispatches += std::mem::take(&mut thread.dispatches));
        outputs
    }

    fn bind(&mut self, inputs: Vec<Literal>) -> Result<(), Error> {
        if inputs.len() != self.parameters.len() {
            return Err(Error::InputCount { expected: self.parameters.len(), given: inputs.len() });
        }
        for (port, allocation) in &self.results {
            let held = &mut self.allocations[*allocation];
            if held.kind == BufferKind::Output
                && (held.contents.is_shared() || held.contents.shape().bytes() != held.bytes)
            {
                // Letting go first may free the old one.
                held.contents = self.empty.clone();
                held.contents = zeros(&port.shape)?;
            }
        }
        for (position, (mut input, (port, allocation))) in inputs.into_iter().zip(&self.parameters).enumerate() {
            if input.shape().element != port.shape.element || input.shape().dims != port.shape.dims {
                let (expected, given) = (Box::new(port.shape.clone()), Box::new(input.shape().clone()));
                return Err(Error::InputShape { position, name: port.name.clone(), expected, given });
            }
            if self.schedule.written[*allocation] && input.is_shared() {
                let mut copy = zeros(&port.shape)?;
                copy.bytes_mut().copy_from_slice(input.bytes());
                input = copy;
            }
            self.allocations[*allocation].contents = input;
        }
        Ok(())
    }
}

fn allocate(plan: &Plan, empty: &Literal) -> Result<Vec<Allocation>, Error> {
    let unheld = |held: &plan::Allocation| Allocation { kind: held.kind, bytes: held.size, contents: empty.clone() };
    let mut allocations: Vec<_> = plan.allocations.iter().map(unheld).collect();
    for (buffer, literal) in &plan.constants {
        let held = &mut allocations[plan.buffers[*buffer].allocation.index()];
        if literal.shape().bytes() == held.bytes {
            held.contents = literal.clone();
        }
    }
    for held in &mut allocations {
        if held.kind != BufferKind::Parameter && held.contents.shape().bytes() != held.bytes {
            held.contents = zeros(&raw(held.bytes))?;
        }
    }
    for (buffer, literal) in &plan.constants {
        let place = place(plan, *buffer);
        let held = &mut allocations[place.allocation];
        if (1..held.bytes).contains(&literal.shape().bytes()) {
            held.contents.bytes_mut()[place.offset..][..place.bytes].copy_from_slice(literal.bytes());
        }
    }
    Ok(allocations)
}

fn raw(bytes: u64) -> ArrayShape {
    ArrayShape::new(ElementType::U8, [bytes])
}

fn copy_out(memory: &Memory<'_>, shape: &ArrayShape, place: Place) -> Result<Literal, Error> {
    let mut copy = zeros(shape)?;
    memory.read(place, copy.bytes_mut());
    Ok(copy)
}
