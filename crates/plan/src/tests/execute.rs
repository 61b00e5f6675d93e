//! Runs programs and plans on hashes in place of numbers: a kernel writes a hash of its name and of all that it reads.

use rustc_hash::FxHashMap;

use super::generate::{Random, mix};
use crate::Plan;
use crate::kernel::Access;
use crate::plan::{Action, BufferId, BufferKind, Repeat, Step};
use crate::program::{Block, Program, ValueId, Work};

const CONSTANT: u64 = 7777;
const MOST_TRIPS: u64 = 3;

fn hash(name: &str, operands: impl Iterator<Item = u64>) -> u64 {
    name.trim_end_matches(crate::schedule::AGAIN).bytes().map(u64::from).chain(operands).fold(0, mix)
}

fn goes_on(predicate: u64) -> bool {
    !predicate.is_multiple_of(4)
}

pub fn program(program: &Program) -> Vec<u64> {
    let inputs: Vec<u64> = (0..program.entry.parameters.len() as u64).collect();
    block(&program.entry, &inputs, &mut vec![CONSTANT; program.values.len()])
}

fn block(list: &Block, inputs: &[u64], values: &mut [u64]) -> Vec<u64> {
    let get = |values: &[u64], ids: &[ValueId]| ids.iter().map(|id| values[id.index()]).collect::<Vec<_>>();
    list.parameters.iter().zip(inputs).for_each(|(id, &input)| values[id.index()] = input);
    for task in &list.tasks {
        let written = match &task.work {
            Work::Kernel { arguments, .. } => {
                let old = task.sharing.iter().filter(|share| share.required).map(|share| &share.read);
                let read = arguments[..arguments.len() - 1].iter().chain(old);
                vec![hash(&task.name, read.map(|id| values[id.index()]))]
            }
            Work::Loop { initial, condition, body, trip_count } => {
                let mut state = get(values, initial);
                for _ in 0..trip_count.unwrap_or(MOST_TRIPS) {
                    if trip_count.is_none() && !goes_on(block(condition, &state, values)[0]) {
                        break;
                    }
                    state = block(body, &state, values);
                }
                state
            }
            Work::Branch { selector, branches } => {
                block(&branches[values[selector.index()] as usize % branches.len()], &[], values)
            }
            Work::Opaque => unreachable!("the generator makes none"),
        };
        task.writes.iter().zip(written).for_each(|(id, value)| values[id.index()] = value);
    }
    get(values, &list.results)
}

/// Runs the steps in a random order that the streams and waits allow. `None` if a read finds a mixture.
pub fn plan(plan: &Plan, seed: u64) -> Option<Vec<u64>> {
    let words = plan.allocations.iter().map(|allocation| vec![u64::MAX; allocation.size.div_ceil(4) as usize]);
    let mut machine = Machine { plan, words: words.collect(), random: Random(seed) };
    (0..).zip(&plan.parameters).for_each(|(input, port)| machine.bytes(port.buffer).fill(input));
    for id in (0..plan.buffers.len()).map(BufferId::new).filter(|&id| plan.buffers[id].kind == BufferKind::Constant) {
        machine.bytes(id).fill(CONSTANT);
    }
    machine.list(&plan.steps)?;
    plan.results.iter().map(|port| machine.read(port.buffer)).collect()
}

struct Machine<'a> {
    plan: &'a Plan,
    words: Vec<Vec<u64>>,
    random: Random,
}

impl Machine<'_> {
    fn bytes(&mut self, id: BufferId) -> &mut [u64] {
        let buffer = &self.plan.buffers[id];
        &mut self.words[buffer.allocation.index()][buffer.offset as usize / 4..][..buffer.size.div_ceil(4) as usize]
    }

    fn read(&mut self, id: BufferId) -> Option<u64> {
        let words = self.bytes(id);
        words.iter().all(|&word| word == words[0]).then_some(words[0])
    }

    fn list(&mut self, steps: &[Step]) -> Option<()> {
        let mut is_done = vec![false; steps.len()];
        for _ in steps {
            let mut heads = FxHashMap::default();
            heads.extend((0..steps.len()).rev().filter(|&at| !is_done[at]).map(|at| (steps[at].stream, at)));
            let is_ready = |at: &usize| steps[*at].waits_for.iter().all(|&wait| is_done[wait as usize]);
            let next = self.random.pick(&heads.into_values().filter(is_ready).collect::<Vec<_>>());
            self.step(&steps[next])?;
            is_done[next] = true;
        }
        Some(())
    }

    fn step(&mut self, step: &Step) -> Option<()> {
        match &step.action {
            Action::Kernel { kernel, arguments } => {
                let read = arguments
                    .iter()
                    .zip(&self.plan.kernels[*kernel].arguments)
                    .filter(|(_, it)| it.access != Access::Write);
                let operands: Option<Vec<u64>> = read.map(|(&buffer, _)| self.read(buffer)).collect();
                self.bytes(step.writes[0]).fill(hash(&step.name, operands?.into_iter()));
            }
            Action::Copy { from, to } => {
                let value = self.read(*from)?;
                self.bytes(*to).fill(value);
            }
            Action::Loop { repeat: Repeat::Count(count), body, .. } => (0..*count).try_for_each(|_| self.list(body))?,
            Action::Loop { repeat: Repeat::While { condition, predicate }, body, .. } => {
                for _ in 0..MOST_TRIPS {
                    self.list(condition)?;
                    if !goes_on(self.read(*predicate)?) {
                        break;
                    }
                    self.list(body)?;
                }
            }
            Action::Branch { selector, branches, .. } => {
                let side = self.read(*selector)? as usize % branches.len();
                self.list(&branches[side])?;
            }
            Action::Opaque => unreachable!("the generator makes none"),
        }
        Some(())
    }
}
