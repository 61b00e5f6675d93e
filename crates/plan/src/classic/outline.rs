//! CPU parallelisation preparation: partitions, and outlining into the calls that run concurrently.

use gantry_hlo::{ArrayShape, Attribute, Computation, ComputationId, Instruction, InstructionId, Module, Op};
use rustc_hash::FxHashMap;

use super::{Graph, Machine, PartitionRule, TaskModel, Workload, may_split, partition, task_count};
use crate::cost::counts::{Counter, Rules};

/// The attribute that holds an instruction's piece counts, such as `{4,2}`.
pub const PARTITIONS_ATTRIBUTE: &str = "outer_dimension_partitions";

/// The pass, with what its caller decides.
///
/// ```
/// use gantry_plan::classic::{CpuPreparation, Machine};
///
/// let mut module = gantry_hlo::read("ENTRY e { x = f32[512,512] parameter(0)  ROOT y = f32[512,512] tanh(x) }")?;
/// let pass = CpuPreparation::new(Machine { cpus: 4, max_parallelism: None });
/// assert!(pass.run(&mut module));
/// assert!(module.to_string().contains("tanh(%x), outer_dimension_partitions={4}"));
/// assert!(!pass.run(&mut module));
/// # Ok::<(), gantry_hlo::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct CpuPreparation<'a> {
    pub machine: Machine,
    pub model: TaskModel,
    pub rule: PartitionRule,
    /// The bytes of an array.
    pub shape_size: &'a dyn Fn(&ArrayShape) -> u64,
}

impl CpuPreparation<'_> {
    /// With the rules of 2017, and dense arrays.
    pub fn new(machine: Machine) -> Self {
        Self { machine, model: TaskModel::Linear, rule: PartitionRule::Early, shape_size: &ArrayShape::bytes }
    }

    /// Partitions and then outlines the entry computation. Gives whether the module changed.
    pub fn run(&self, module: &mut Module) -> bool {
        let partitioned = self.assign_partitions(module);
        outline(module) || partitioned
    }

    /// Marks each instruction of the entry that is worth several tasks. Gives whether the module changed.
    pub fn assign_partitions(&self, module: &mut Module) -> bool {
        let (entry, counter) = (module.entry(), Counter { module, rules: Rules::Classic });
        let size = |instruction: &Instruction| instruction.shape.leaves().into_iter().map(self.shape_size).sum::<u64>();
        // XLA's analysis failed on any custom call, and then the whole module went by size.
        let mut all = module.computations.iter().flat_map(|computation| &computation.instructions);
        let model = if all.any(|it| matches!(it.op, Op::CustomCall(_))) { TaskModel::Size } else { self.model };
        let counts_of = |instruction: &Instruction| {
            let array = instruction.shape.as_array().filter(|_| may_split(instruction) && !is_marked(instruction))?;
            let (counts, output_bytes) = (counter.instruction(entry, instruction), size(instruction));
            let work = Workload {
                flops: counts.flops.unwrap_or(0.0),
                transcendentals: counts.transcendentals.unwrap_or(0.0),
                bytes: instruction.operands.iter().map(|&id| size(&entry[id]) as f64).sum::<f64>()
                    + output_bytes as f64,
                output_bytes,
            };
            let counts = partition(&major_to_minor(array), task_count(work, model, self.machine), self.rule);
            counts.iter().any(|&count| count > 1).then_some(counts)
        };
        let found: Vec<Option<Vec<u64>>> = entry.instructions.iter().map(counts_of).collect();
        for (instruction, counts) in module.computations[module.entry].instructions.iter_mut().zip(&found) {
            let Some(counts) = counts else { continue };
            let value = format!("{{{}}}", counts.iter().map(u64::to_string).collect::<Vec<_>>().join(","));
            instruction.attributes.push(Attribute { name: PARTITIONS_ATTRIBUTE.into(), value });
        }
        found.iter().any(Option::is_some)
    }
}

pub(super) fn major_to_minor(array: &ArrayShape) -> Vec<u64> {
    match &array.layout {
        Some(layout) => layout.minor_to_major.iter().rev().map(|&dim| array.dims[dim]).collect(),
        None => array.dims.clone(),
    }
}

fn is_marked(instruction: &Instruction) -> bool {
    instruction.attribute(PARTITIONS_ATTRIBUTE).is_some()
}

fn is_input(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Parameter(_) | Op::Constant(_))
}

/// A partitioned instruction alone, and chains of the others.
fn groups(module: &Module) -> Vec<Vec<InstructionId>> {
    let (entry, users) = (module.entry(), module.entry().users());
    let is_partitioned = |id: InstructionId| match entry[id].op {
        Op::Call(callee) => is_marked(&module.computations[callee][module.computations[callee].root]),
        _ => is_marked(&entry[id]),
    };
    // Only a chain's last result is seen outside it, and control edges name the call, so these end a chain too.
    let mut is_needed_outside = vec![false; entry.instructions.len()];
    let controlling = entry.instructions.iter().flat_map(|instruction| &instruction.control_predecessors);
    controlling.chain([&entry.root]).for_each(|id| is_needed_outside[id.index()] = true);
    let next = |&tail: &InstructionId| {
        let [user] = users[tail.index()][..] else { return None };
        let joins = !is_partitioned(tail) && !is_partitioned(user) && !is_needed_outside[tail.index()];
        (joins && entry[user].operands.iter().all(|&other| other == tail || is_input(&entry[other]))).then_some(user)
    };
    let (mut groups, mut is_grouped) = (Vec::new(), vec![false; entry.instructions.len()]);
    for first in Graph::of_computation(module, module.entry).post_order().into_iter().map(InstructionId::new) {
        if !is_input(&entry[first]) && !is_grouped[first.index()] {
            let group: Vec<InstructionId> = std::iter::successors(Some(first), next).collect();
            group.iter().for_each(|member| is_grouped[member.index()] = true);
            groups.push(group);
        }
    }
    groups.retain(|group| !matches!(group[..], [only] if matches!(entry[only].op, Op::Call(_))));
    groups
}

/// The computation of a group, and the values of the entry that its call takes.
fn extract(entry: &Computation, group: &[InstructionId]) -> (Computation, Vec<InstructionId>) {
    let mut outlined = Computation { name: format!("pp_{}", entry[group[0]].name), ..Computation::default() };
    let (mut inside, mut arguments) = (FxHashMap::default(), Vec::new());
    for &member in group {
        let mut moved = Instruction { control_predecessors: Vec::new(), ..entry[member].clone() };
        for operand in &mut moved.operands {
            let outer = &entry[*operand];
            *operand = *inside.entry(*operand).or_insert_with_key(|&id| {
                let op = Op::Parameter(arguments.len());
                arguments.push(id);
                let id =
                    outlined.push(Instruction::new(&outer.name, outer.shape.clone(), op, vec![], outer.origin.clone()));
                outlined.parameters.push(id);
                id
            });
        }
        outlined.root = outlined.push(moved);
        inside.insert(member, outlined.root);
    }
    (outlined, arguments)
}

/// Replaces each group of the entry by a call to a computation named `pp_` and its first member. Gives whether the
/// module changed.
///
/// A partitioned instruction is a group alone. Any other starts a chain, which takes in its only user for as long as
/// that is not partitioned and has no other operands but parameters and constants.
pub fn outline(module: &mut Module) -> bool {
    let groups = groups(module);
    if groups.is_empty() {
        return false;
    }
    // The new computations go just before the entry, which stays after all that it calls.
    let (old, first) = (module.entry().clone(), module.entry.index());
    let mut replacements: Vec<Option<Instruction>> = old.instructions.iter().cloned().map(Some).collect();
    let mut outlined = Vec::new();
    for group in &groups {
        let (computation, arguments) = extract(&old, group);
        let (tail, op) = (group[group.len() - 1], Op::Call(ComputationId::new(first + outlined.len())));
        let mut call =
            Instruction::new(&old[tail].name, old[tail].shape.clone(), op, arguments, old[tail].origin.clone());
        call.control_predecessors = group.iter().flat_map(|&id| old[id].control_predecessors.clone()).collect();
        group.iter().for_each(|member| replacements[member.index()] = None);
        replacements[tail.index()] = Some(call);
        outlined.push(computation);
    }
    let mut entry = Computation { name: old.name, ..Computation::default() };
    let mut ids = vec![InstructionId(0); replacements.len()];
    for (index, mut instruction) in replacements.into_iter().enumerate().filter_map(|(index, it)| Some((index, it?))) {
        let used = instruction.operands.iter_mut().chain(&mut instruction.control_predecessors);
        used.for_each(|id| *id = ids[id.index()]);
        ids[index] = entry.push(instruction);
    }
    entry.parameters = old.parameters.iter().map(|id| ids[id.index()]).collect();
    entry.root = ids[old.root.index()];

    let later = module.computations[first + 1..].iter_mut().flat_map(|computation| &mut computation.instructions);
    let moved = later.flat_map(|instruction| instruction.op.computations_mut()).filter(|id| id.index() >= first);
    moved.for_each(|id| *id = ComputationId::new(id.index() + groups.len()));
    module.computations.splice(first..=first, outlined.into_iter().chain([entry]));
    module.entry = ComputationId::new(first + groups.len());
    true
}
