//! Lowers the items of one graph to jobs, one for each array in memory.

use gantry_hlo::{InstructionRef, Literal, Op};
use rustc_hash::FxHashSet;

use super::draft::{Draft, Job, loaded, value_in, written};
use super::materialise::{self, Choice};
use super::{Fuser, axes, refusals};
use crate::Fusion;
use crate::device::{DeviceKind, Family};
use crate::graph::{ArrayId, Graph, Item, ItemId, Kind};
use crate::kernel::{Index, Memory, Node};
use crate::lower::{Emitter, Lowered, Phase, phases};
use crate::program::{Block, Refusal, Source, Unfused, ValueId};

/// How a graph is bound to the block around it.
pub struct Scope {
    /// The value of each of the graph's parameters that is used.
    pub arguments: Vec<Option<ValueId>>,
    /// Those of the arguments that the block defines.
    pub parameters: Vec<ValueId>,
    pub results: Vec<ArrayId>,
    /// Parameters whose bytes are given up, each with the position of the result that is to take them.
    pub reusable: Vec<(ValueId, Option<usize>)>,
}

pub struct Lowering<'a, 'm> {
    pub fuser: &'a mut Fuser<'m>,
    pub stored: Vec<Option<ValueId>>,
    pub jobs: Vec<Job>,
    /// Values that a job of this block may overwrite or hand out, since nothing has claimed their bytes.
    unclaimed: FxHashSet<ValueId>,
}

impl<'m> Fuser<'m> {
    pub(super) fn block(&mut self, graph: &mut Graph<'m>, scope: Scope) -> Block {
        if self.fusion == Fusion::Full {
            self.find_attention(graph, &scope.results);
        }
        let choices = materialise::choose(graph, &scope.results, self.device, self.fusion);
        let unclaimed = scope.reusable.iter().map(|&(parameter, _)| parameter).collect();
        let mut lowering =
            Lowering { fuser: self, stored: vec![None; graph.arrays.len()], jobs: Vec::new(), unclaimed };
        for (&parameter, &argument) in graph.parameters.iter().zip(&scope.arguments) {
            lowering.stored[parameter.index()] = argument;
        }
        for id in graph.item_ids() {
            lowering.add_item(graph, id, &choices);
        }
        let results: Vec<ValueId> = scope.results.iter().map(|&result| lowering.claim(graph, result)).collect();

        let mut jobs = without_unused(lowering.jobs, &results);
        let replaced = scope
            .reusable
            .iter()
            .filter_map(|&(parameter, result)| Some((*results.get(result?)?, parameter)))
            .collect();
        if self.fusion == Fusion::Full {
            jobs = self.join_vertically(jobs, &results);
            jobs = jobs.into_iter().flat_map(|job| self.reshape(job)).collect();
            if self.shares_launches && self.device.kind != DeviceKind::Cpu {
                jobs = self.join_horizontally(jobs, &results, &replaced);
                self.absorb_counter(&mut jobs, &replaced);
            }
        }
        let tasks = self.tasks(jobs, &results);
        Block { parameters: scope.parameters, tasks, results }
    }
}

impl<'m> Lowering<'_, 'm> {
    fn add_item(&mut self, graph: &mut Graph<'m>, id: ItemId, choices: &[Choice]) {
        let item = &graph.items[id];
        self.fuser
            .refusals
            .extend(refusals::refusal(graph, item).map(|reason| Refusal { instruction: item.at, reason }));
        match item.kind {
            Kind::Dead | Kind::Parameter | Kind::Logit => {}
            Kind::Constant(literal) => {
                self.stored[item.outputs[0].index()] =
                    Some(self.fuser.value_for(graph, item.outputs[0], Source::Constant(literal.cloned())))
            }
            Kind::Empty => {
                for &array in &item.outputs {
                    let nothing = Literal::zeros(graph.shape(array).element, graph.shape(array).dims.clone());
                    self.stored[array.index()] =
                        Some(self.fuser.value_for(graph, array, Source::Constant(Some(nothing))));
                }
            }
            Kind::Light => match choices[item.outputs[0].index()] {
                Choice::Inline => {}
                Choice::InPlace => self.update(graph, id),
                Choice::Pieces(seams) => self.store_in_pieces(graph, item.outputs[0], &graph.items[seams]),
                Choice::Stored(reason) => self.store(graph, item.outputs[0], reason),
            },
            Kind::Heavy if matches!(item.op, Op::Scatter { .. }) => self.update(graph, id),
            Kind::Heavy | Kind::Attention(_) => {
                let into: Vec<ValueId> = item.outputs.iter().map(|&array| self.fresh(graph, array)).collect();
                let drafts = self
                    .in_phases(graph, item, into[0])
                    .unwrap_or_else(|| vec![self.draft(graph, item.at, |emitter| emitter.heavy(item, &into))]);
                self.jobs.extend(drafts.into_iter().map(Job::Kernel));
                self.bind(&item.outputs, &into);
            }
            Kind::Loop(_) | Kind::Branch(_) | Kind::Opaque(_) => self.add_control(graph, id),
        }
    }

    pub fn fresh(&mut self, graph: &Graph, array: ArrayId) -> ValueId {
        let value = self.fuser.value_for(graph, array, Source::Variable);
        self.unclaimed.insert(value);
        value
    }

    pub fn bind(&mut self, arrays: &[ArrayId], values: &[ValueId]) {
        arrays.iter().zip(values).for_each(|(array, &value)| self.stored[array.index()] = Some(value));
    }

    /// Adds the job that writes an array to a new value.
    fn write(&mut self, graph: &Graph<'m>, array: ArrayId, reason: Option<Unfused>) -> ValueId {
        let value = self.fresh(graph, array);
        let draft = self.draft(graph, graph.maker(array).at, |emitter| emitter.map(array, value));
        self.jobs.push(Job::Kernel(Draft { stored_because: reason, ..draft }));
        value
    }

    fn store(&mut self, graph: &Graph<'m>, array: ArrayId, reason: Option<Unfused>) {
        self.stored[array.index()] = Some(self.write(graph, array, reason));
    }

    /// The value that holds an array, which is put in memory now if it was to be inlined.
    pub fn in_memory(&mut self, graph: &Graph<'m>, array: ArrayId) -> ValueId {
        let array = graph.unreshaped(array);
        self.stored[array.index()].unwrap_or_else(|| {
            let value = self.write(graph, array, Some(Unfused::InPlace));
            self.stored[array.index()] = Some(value).filter(|_| !graph.is_filled(array));
            value
        })
    }

    /// A value for a result, a loop's state or an update to have for itself.
    ///
    /// A later pass would add any copy that is missing. One made here can share a launch, or be an epilogue.
    pub fn claim(&mut self, graph: &Graph<'m>, array: ArrayId) -> ValueId {
        let (value, device) = (self.in_memory(graph, array), self.fuser.device);
        let (shape, bytes) = (graph.shape(array), self.fuser.bytes(value));
        let is_worth_a_kernel =
            device.family == Family::Hardware || (bytes as f64) < device.rates.launch_seconds * device.rates.bandwidth;
        let is_plain = bytes > 0
            && !shape.element.is_tiny()
            && !shape.element.is_complex()
            && shape.elements() <= i32::MAX as u64
            && self.fuser.can_bind([value])
            && bytes <= device.limits.binding_bytes;
        if self.unclaimed.remove(&value) || !(is_worth_a_kernel && is_plain && self.fuser.fusion == Fusion::Full) {
            return value;
        }
        let copy = self.write(graph, graph.unreshaped(array), None);
        self.unclaimed.remove(&copy);
        copy
    }

    /// A transposed convolution as a kernel for each phase, if its holes cost more than the launches.
    fn in_phases(&mut self, graph: &Graph<'m>, item: &Item, into: ValueId) -> Option<Vec<Draft>> {
        let Op::Convolution(convolution) = item.op else { return None };
        let (result, rates) = (graph.shape(item.outputs[0]), &self.fuser.device.rates);
        let terms = graph.shape(item.operands[1]).elements() / result.dims[convolution.output_feature];
        let (seconds, phases) =
            (2.0 * result.elements() as f64 * terms as f64 / rates.flops, phases(convolution, &result.dims));

        let pays = phases.len() > 1 && seconds > rates.launch_seconds;
        (pays && self.fuser.fusion == Fusion::Full).then_some(())?;
        let phase = |phase: &Vec<Phase>| {
            self.draft(graph, item.at, |emitter| emitter.convolution(item, convolution, phase, into))
        };
        Some(phases.iter().map(phase).collect())
    }

    fn store_in_pieces(&mut self, graph: &Graph<'m>, array: ArrayId, concatenation: &Item) {
        let Op::Concatenate { dim } = *concatenation.op else { unreachable!("only a concatenation has seams") };
        let (value, mut start) = (self.fresh(graph, array), 0);
        for &operand in concatenation.operands.iter().filter(|&&operand| graph.shape(operand).elements() > 0) {
            let draft =
                self.draft(graph, graph.maker(array).at, |emitter| emitter.piece(array, operand, dim, start, value));
            self.jobs.push(Job::Kernel(draft));
            start += graph.shape(operand).dims[dim];
        }
        self.bind(&[array], &[value]);
    }

    /// A scatter, or a slice update in place.
    fn update(&mut self, graph: &Graph<'m>, id: ItemId) {
        let item = &graph.items[id];
        let (targets, others) = item.operands.split_at(item.outputs.len());
        let mut old: Vec<ValueId> = targets.iter().map(|&target| self.claim(graph, target)).collect();
        let new: Vec<ValueId> = item.outputs.iter().map(|&array| self.fresh(graph, array)).collect();
        let lower = |emitter: Emitter| {
            if matches!(item.kind, Kind::Heavy) {
                emitter.heavy(item, &new)
            } else {
                emitter.update_in_place(item, new[0])
            }
        };
        let mut draft = self.draft(graph, item.at, lower);

        // A point may read the element that it replaces. Any other read needs a copy, or has to happen first.
        let stage = &draft.parts[0].stages[0];
        let bytes = |arrays: &[ArrayId]| arrays.iter().map(|&array| graph.shape(array).bytes()).max();
        let is_own = |index: &Index| stage.stores.first().is_some_and(|store| store.index == *index);
        if stage
            .loads()
            .all(|(_, memory, index)| !old.iter().any(|old| memory == Memory::Argument(old.0)) || is_own(index))
        {
            for scalar in &mut draft.parts[0].stages[0].nodes {
                match &mut scalar.node {
                    Node::Load { memory, .. } if *memory == Memory::Argument(old[0].0) => {
                        *memory = Memory::Argument(new[0].0)
                    }
                    _ => {}
                }
            }
        } else if bytes(targets) < bytes(others) {
            old = targets.iter().map(|&target| self.write(graph, target, None)).collect();
            old.iter().for_each(|copy| _ = self.unclaimed.remove(copy));
        } else {
            for &operand in others {
                self.in_memory(graph, operand);
            }
            draft = self.draft(graph, item.at, lower);
        }
        draft.updates = old.into_iter().zip(new.iter().copied()).collect();
        self.jobs.push(Job::Kernel(draft));
        self.bind(&item.outputs, &new);
    }

    /// Lowers a stage, first storing parts of its expression if it would need too many bindings.
    fn draft(&mut self, graph: &Graph<'m>, principal: InstructionRef, lower: impl Fn(Emitter) -> Lowered) -> Draft {
        loop {
            let Lowered { stage, inlined } =
                lower(Emitter::new(self.fuser.module, graph, &self.fuser.values, &self.stored));
            if !self.fuser.can_bind(loaded(&stage).chain(written(&stage)))
                && let Some(array) = self.widest(graph, &inlined, principal)
            {
                self.store(graph, array, Some(Unfused::Bindings));
                continue;
            }
            let mut others: Vec<InstructionRef> =
                super::draft::distinct(inlined.iter().map(|&array| graph.maker(array).at));
            others.retain(|&other| other != principal);
            let mut draft = Draft::new(stage, [vec![principal], others].concat());
            // XLA's partitions are of the result's own dimensions.
            if self.fuser.fusion == Fusion::Full || self.fuser.device.kind != DeviceKind::Cpu {
                axes::normalise(&mut draft.parts[0]);
            }
            return draft;
        }
    }

    /// The inlined array that loads the most values while still fitting a kernel of its own.
    fn widest(&self, graph: &Graph, inlined: &[ArrayId], principal: InstructionRef) -> Option<ArrayId> {
        let mut sources: rustc_hash::FxHashMap<ArrayId, Option<Vec<ValueId>>> = Default::default();
        let mut best = (1, None);
        // Operands come before their users.
        for &array in inlined {
            let item = graph.maker(array);
            let of = |operand: &ArrayId| match self.stored[operand.index()] {
                Some(value)
                    if graph.shape(*operand).elements() == 1
                        && matches!(self.fuser.values[value].source, Source::Constant(Some(_))) =>
                {
                    Some(Vec::new())
                }
                Some(value) => Some(vec![value]),
                None => sources.get(operand).cloned().unwrap_or(Some(Vec::new())),
            };
            let own =
                item.operands.iter().map(of).collect::<Option<Vec<_>>>().filter(|_| !matches!(item.kind, Kind::Logit));
            let own = own.map(|own| super::draft::distinct(own.concat()));
            if let Some(own) = own.as_ref().filter(|_| item.at != principal && *item.op != Op::Reshape) {
                let limits = &self.fuser.device.limits;
                let bindings: u64 =
                    own.iter().map(|&value| self.fuser.bytes(value).div_ceil(limits.binding_bytes)).sum();
                let output = graph.shape(array).bytes().div_ceil(limits.binding_bytes);
                let saved = bindings.saturating_sub(output) + 1;
                if saved > best.0 && bindings + output <= limits.bindings.into() {
                    best = (saved, Some(array));
                }
            }
            sources.insert(array, own);
        }
        best.1
    }
}

/// Drops the stores that nothing loads, such as an argsort's keys, and the kernels that are left with none.
fn without_unused(jobs: Vec<Job>, results: &[ValueId]) -> Vec<Job> {
    let (mut needed, mut kept): (FxHashSet<ValueId>, _) = (results.iter().copied().collect(), Vec::new());
    for mut job in jobs.into_iter().rev() {
        let is_needed = job.writes().iter().any(|value| needed.contains(value));
        match &mut job {
            Job::Kernel(_) if !is_needed => continue,
            Job::Kernel(draft) => {
                let stage = &mut draft.parts[0].stages[0];
                if stage.stores.len() > 1 {
                    stage.stores.retain(|store| needed.contains(&value_in(store.memory)));
                    stage.remove_dead();
                }
            }
            Job::Fixed(..) => {}
        }
        needed.extend(job.reads());
        kept.push(job);
    }
    kept.reverse();
    kept
}
