//! From a program, its timetable and its addresses to a plan.

use rustc_hash::FxHashSet;

use crate::copies::copied;
use crate::device::DeviceKind;
use crate::explain::{Bytes, Timeline};
use crate::launch::{self, Launch};
use crate::memory::Addresses;
use crate::plan::{
    Action, Buffer, BufferId, BufferKind, Carried, FORMAT, Merged, Port, Provenance, Provenances, Repeat, Step, total,
};
use crate::program::{Block, Cost, Program, Refusal, Signature, Source, Task, ValueId, Work};
use crate::timetable::{Slot, Timetable};
use crate::{Device, Plan, Policy, waits, waves};

/// Gantry's own launch for each kernel.
pub fn launches(program: &Program, device: &Device) -> Vec<Launch> {
    let of_kernel = |kernel| match device.kind {
        DeviceKind::Cpu => Launch::Cpu(launch::cpu::launch(kernel, device)),
        DeviceKind::Cuda | DeviceKind::Wgpu => Launch::Gpu(launch::gpu::launch(kernel, device)),
    };
    program.kernels.iter().map(of_kernel).collect()
}

/// Puts a plan together. The program must have been through [`copies::insert`](crate::copies::insert).
///
/// The timetable's waits are kept, [`waits::guard`] adds those that the addresses need, and on a wgpu device
/// [`waves::number`] finds the waves.
pub fn plan(
    program: Program,
    timetable: &Timetable,
    addresses: &Addresses,
    launches: Vec<Launch>,
    device: &Device,
    policy: Policy,
) -> Plan {
    let assembler = Assembler::new(&program, addresses, device);
    let ports = |signatures: &[Signature], values: &[ValueId]| {
        let port = |(Signature { name, shape }, &value): (&Signature, _)| Port {
            name: name.clone(),
            shape: shape.clone(),
            buffer: assembler.id(value),
        };
        signatures.iter().zip(values).map(port).collect()
    };
    let constants = program.values.iter().zip(&assembler.ids).filter_map(|(value, id)| match &value.source {
        Source::Constant(literal) => Some(((*id)?, literal.clone()?)),
        Source::Variable => None,
    });
    let time = if device.rates.measured { Provenance::Measured } else { Provenance::Modelled };
    let modelled = Provenance::Modelled;
    let mut plan = Plan {
        format: FORMAT,
        policy,
        device: device.clone(),
        parameters: ports(&program.parameters, &program.entry.parameters),
        results: ports(&program.results, &program.entry.results),
        constants: constants.collect(),
        steps: assembler.list(&program.entry, timetable),
        allocations: addresses.allocations.clone(),
        buffers: assembler.buffers,
        module: program.module,
        kernels: program.kernels,
        launches,
        unfused: program.unfused,
        refusals: program.refusals,
        provenance: Provenances { schedule: modelled, memory: modelled, launches: modelled, time },
        packing: addresses.packing,
        overlap: None,
        notes: Vec::new(),
    };
    let too_wide: Vec<Refusal> = plan.flat_steps().iter().filter_map(|at| too_many_bindings(&plan, at.step)).collect();
    plan.refusals.extend(too_wide);
    plan
}

/// Fusion keeps within the limit where it can, but one operation on very large arrays may pass it.
fn too_many_bindings(plan: &Plan, step: &Step) -> Option<Refusal> {
    let Action::Kernel { arguments, .. } = &step.action else { return None };
    let limits = &plan.device.limits;
    let mut bound: Vec<_> =
        arguments.iter().map(|&id| &plan.buffers[id]).map(|it| (it.allocation, it.offset, it.size)).collect();
    bound.sort_unstable();
    bound.dedup();
    let needed = total(bound.into_iter().map(|(_, _, size)| size.div_ceil(limits.binding_bytes)));
    (needed > limits.bindings.into() && plan.device.kind != DeviceKind::Cpu).then(|| Refusal {
        instruction: step.instructions[0],
        reason: format!(
            "its arrays need {needed} bindings of at most {}, and the device allows {}",
            Bytes(limits.binding_bytes),
            limits.bindings
        ),
    })
}

/// The time of the plan that [`plan`] would make, as far as it is known.
pub(crate) fn known_seconds(program: &Program, timetable: &Timetable, addresses: &Addresses, device: &Device) -> f64 {
    let mut steps = Assembler::new(program, addresses, device).list(&program.entry, timetable);
    waits::prune(&mut steps);
    Timeline::of(&steps, device).known_seconds
}

struct Assembler<'a> {
    device: &'a Device,
    /// By value. One that has no place has no buffer.
    ids: Vec<Option<BufferId>>,
    buffers: Vec<Buffer>,
}

impl<'a> Assembler<'a> {
    fn new(program: &Program, addresses: &Addresses, device: &'a Device) -> Self {
        let mut kinds = vec![BufferKind::Temp; program.values.len()];
        program.entry.results.iter().for_each(|result| kinds[result.index()] = BufferKind::Output);
        program.entry.parameters.iter().for_each(|parameter| kinds[parameter.index()] = BufferKind::Parameter);
        let mut buffers = Vec::with_capacity(program.values.len());
        let ids = program.values.iter().zip(&addresses.places).zip(kinds).map(|((value, place), kind)| {
            let place = (*place)?;
            buffers.push(Buffer {
                kind: if matches!(value.source, Source::Constant(_)) { BufferKind::Constant } else { kind },
                allocation: place.allocation,
                offset: place.offset,
                size: value.shape.bytes(),
                shape: value.shape.clone(),
                instruction: value.instruction,
            });
            Some(BufferId::new(buffers.len() - 1))
        });
        Self { device, ids: ids.collect(), buffers }
    }

    fn id(&self, value: ValueId) -> BufferId {
        self.ids[value.index()].expect("every value in use has a place")
    }

    fn all(&self, values: &[ValueId]) -> Vec<BufferId> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    fn list(&self, block: &Block, timetable: &Timetable) -> Vec<Step> {
        let mut steps: Vec<Step> =
            timetable.slots.iter().map(|slot| self.step(&block.tasks[slot.task], slot)).collect();
        waits::guard(&mut steps, &self.buffers);
        if self.device.kind == DeviceKind::Wgpu {
            waves::number(&mut steps, &self.buffers);
        }
        steps
    }

    fn step(&self, task: &Task, slot: &Slot) -> Step {
        let mut step = Step {
            name: task.name.clone(),
            instructions: task.instructions.clone(),
            stream: slot.stream,
            waits_for: slot.waits_for.clone(),
            wave: None,
            reads: self.all(&task.reads),
            writes: self.all(&task.writes),
            cost: task.cost,
            action: self.action(task, slot),
            imported_launches: Vec::new(),
        };
        if let Action::Copy { from, .. } = step.action {
            step.instructions = vec![self.buffers[from].instruction];
        }
        if !slot.bodies.is_empty() {
            cover_bodies(&mut step);
            step.cost = cost_of_bodies(&step, self.device);
        }
        step
    }

    fn action(&self, task: &Task, slot: &Slot) -> Action {
        match &task.work {
            Work::Kernel { kernel, arguments } => Action::Kernel { kernel: *kernel, arguments: self.all(arguments) },
            Work::Opaque => {
                copied(task).map_or(Action::Opaque, |(from, to)| Action::Copy { from: self.id(from), to: self.id(to) })
            }
            Work::Loop { initial, condition, body, trip_count } => {
                let tested = || Repeat::While {
                    condition: self.list(condition, &slot.bodies[0]),
                    predicate: self.id(condition.results[0]),
                };
                let state = (0..initial.len()).map(|at| Carried {
                    initial: self.id(initial[at]),
                    current: self.id(body.parameters[at]),
                    next: self.id(body.results[at]),
                    result: self.id(task.writes[at]),
                });
                let repeat = trip_count.map_or_else(tested, Repeat::Count);
                Action::Loop { repeat, body: self.list(body, &slot.bodies[1]), state: state.collect() }
            }
            Work::Branch { selector, branches } => {
                let results = task.writes.iter().enumerate().map(|(at, &result)| Merged {
                    result: self.id(result),
                    branches: branches.iter().map(|branch| self.id(branch.results[at])).collect(),
                });
                Action::Branch {
                    selector: self.id(*selector),
                    branches: branches.iter().zip(&slot.bodies).map(|(side, times)| self.list(side, times)).collect(),
                    results: results.collect(),
                }
            }
        }
    }
}

/// Adds all that a loop or branch writes inside to its own writes.
pub(crate) fn cover_bodies(step: &mut Step) {
    let mut inside: Vec<BufferId> = match &step.action {
        Action::Loop { state, .. } => state.iter().map(|carried| carried.current).collect(),
        _ => Vec::new(),
    };
    inside.extend(step.bodies().into_iter().flatten().flat_map(|inner| &inner.writes));
    let mut seen: FxHashSet<BufferId> = step.writes.iter().copied().collect();
    step.writes.extend(inside.into_iter().filter(|&buffer| seen.insert(buffer)));
}

/// A loop costs its body times its trip count, and a branch the most of any side.
pub(crate) fn cost_of_bodies(step: &Step, device: &Device) -> Cost {
    let bodies = step.bodies();
    let trips = match &step.action {
        Action::Loop { repeat: Repeat::Count(count), .. } => Some(*count as f64),
        Action::Loop { .. } => None,
        _ => Some(1.0),
    };
    let most = |of_body: &dyn Fn(&[Step]) -> Option<f64>| {
        Some(trips? * bodies.iter().try_fold(0.0, |most, body| Some(of_body(body)?.max(most)))?)
    };
    let sum = |figure: fn(&Cost) -> Option<f64>| {
        most(&|body| body.iter().try_fold(0.0, |sum, step| Some(sum + figure(&step.cost)?)))
    };
    Cost {
        flops: sum(|cost| cost.flops),
        transcendentals: sum(|cost| cost.transcendentals),
        bytes: sum(|cost| cost.bytes),
        seconds: most(&|body| Timeline::of(body, device).seconds),
        occupancy: 1.0,
    }
}
