//! Loops, branches and opaque calls.

use gantry_hlo::Op;
use rustc_hash::FxHashSet;

use super::block::{Lowering, Scope};
use super::draft::{Job, distinct};
use crate::graph::{ArrayId, Graph, ItemId, Kind, Loop, State, has_effects};
use crate::program::{Block, Cost, Sharing, Source, Task, ValueId, Work};

impl<'m> Lowering<'_, 'm> {
    pub fn add_control(&mut self, graph: &mut Graph<'m>, id: ItemId) {
        let is_ordered = has_effects(&graph.items[id].kind, graph.items[id].op);
        let mut kind = std::mem::replace(&mut graph.items[id].kind, Kind::Heavy);
        let item = &graph.items[id];
        let (mut outputs, mut cost) = (item.outputs.clone(), Cost::default());
        let (work, reads) = match &mut kind {
            Kind::Loop(repeat) => {
                outputs = carried(&item.outputs, &repeat.state);
                self.repeat(graph, &item.operands, repeat)
            }
            Kind::Branch(branches) => self.branch(graph, &item.operands, branches),
            _ => {
                cost = crate::cost::instruction::cost(self.fuser.module, item.at, self.fuser.device);
                (Work::Opaque, item.operands.iter().map(|&operand| self.in_memory(graph, operand)).collect())
            }
        };
        let writes: Vec<ValueId> = outputs.iter().map(|&array| self.fresh(graph, array)).collect();
        self.bind(&outputs, &writes);
        let aliases = match item.op {
            Op::CustomCall(call) => call.aliases.as_slice(),
            _ => &[],
        };
        let pairs = aliases.iter().filter_map(|&(result, operand)| Some((*reads.get(operand)?, *writes.get(result)?)));
        let sharing = pairs
            .filter(|&(read, write)| self.fuser.bytes(read) == self.fuser.bytes(write))
            .map(|(read, write)| Sharing { read, write, required: true })
            .collect();
        let name = self.fuser.module[item.at].name.clone();
        let task = Task {
            name,
            instructions: vec![item.at],
            reads: distinct(reads),
            writes,
            sharing,
            after: Vec::new(),
            cost,
            work,
        };
        self.jobs.push(Job::Fixed(task, is_ordered));
    }

    fn repeat(&mut self, graph: &Graph<'m>, operands: &[ArrayId], repeat: &mut Loop<'m>) -> (Work, Vec<ValueId>) {
        let initial: Vec<ValueId> =
            carried(operands, &repeat.state).into_iter().map(|operand| self.claim(graph, operand)).collect();
        let invariants: Vec<Option<ValueId>> = operands
            .iter()
            .zip(&repeat.state)
            .map(|(&operand, state)| (*state == State::Invariant).then(|| self.in_memory(graph, operand)))
            .collect();
        let mut inner = |inner: &mut Graph<'m>, results: Vec<ArrayId>, is_body: bool| {
            let (mut arguments, mut parameters) = (invariants.clone(), Vec::new());
            for leaf in (0..operands.len()).filter(|&leaf| repeat.state[leaf] == State::Carried) {
                parameters.push(self.fuser.value_for(inner, inner.parameters[leaf], Source::Variable));
                arguments[leaf] = parameters.last().copied();
            }
            let reusable = parameters
                .iter()
                .enumerate()
                .filter(|_| is_body)
                .map(|(position, &parameter)| (parameter, Some(position)))
                .collect();
            self.fuser.block(inner, Scope { arguments, parameters, results, reusable })
        };
        let (tests, next) = (repeat.condition.results.clone(), carried(&repeat.body.results, &repeat.state));
        let condition =
            if repeat.trip_count.is_some() { Block::default() } else { inner(&mut repeat.condition, tests, false) };
        let body = inner(&mut repeat.body, next, true);
        let reads = [initial.clone(), captured(&condition), captured(&body)].concat();
        (Work::Loop { initial, condition, body, trip_count: repeat.trip_count }, reads)
    }

    fn branch(&mut self, graph: &Graph<'m>, operands: &[ArrayId], graphs: &mut [Graph<'m>]) -> (Work, Vec<ValueId>) {
        let mut values = operands.iter().map(|&operand| self.in_memory(graph, operand)).collect::<Vec<_>>().into_iter();
        let selector = values.next().expect("the module is verified");
        let mut branches = Vec::with_capacity(graphs.len());
        for inner in graphs {
            let arguments = values.by_ref().take(inner.parameters.len()).map(Some).collect();
            let scope =
                Scope { arguments, parameters: Vec::new(), results: inner.results.clone(), reusable: Vec::new() };
            branches.push(self.fuser.block(inner, scope));
        }
        let reads = branches.iter().flat_map(captured).chain([selector]).collect();
        (Work::Branch { selector, branches }, reads)
    }
}

fn carried(arrays: &[ArrayId], state: &[State]) -> Vec<ArrayId> {
    arrays.iter().zip(state).filter(|(_, state)| **state == State::Carried).map(|(array, _)| *array).collect()
}

/// The values that a block uses and does not define.
fn captured(block: &Block) -> Vec<ValueId> {
    let defined: FxHashSet<ValueId> =
        block.tasks.iter().flat_map(|task| &task.writes).chain(&block.parameters).copied().collect();
    block
        .tasks
        .iter()
        .flat_map(|task| &task.reads)
        .chain(&block.results)
        .copied()
        .filter(|value| !defined.contains(value))
        .collect()
}
