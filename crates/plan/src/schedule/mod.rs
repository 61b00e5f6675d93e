//! Orders of tasks on one stream.

mod greedy;
mod improve;
mod model;
mod recompute;

use rustc_hash::FxHashSet;

use crate::copies::donations;
use crate::program::{Block, Program, ValueId};
use crate::timetable::{Slot, Timetable, blocks};
use improve::{Score, improve};
use model::Model;
pub use recompute::{AGAIN, Recomputer};

/// The steps that a whole program may spend on improving orders, some tens of milliseconds' worth.
const STEPS: u64 = 4_000_000;

/// The order in which the program lists its tasks.
pub fn as_given(program: &Program) -> Timetable {
    Timetable::build(&program.entry, &mut |block| (0..block.tasks.len()).map(|task| Slot::on(task, 0)).collect())
}

/// An order with few bytes live at once, counting an output from when it is written.
///
/// For each block, several greedy orders are improved by moving tasks across their peaks, and the lowest is kept.
pub fn for_memory(program: &Program) -> Timetable {
    Scheduler::new(program, resident(program)).schedule(&program.entry).1
}

/// The parameters that are not donated.
fn resident(program: &Program) -> FxHashSet<ValueId> {
    let donated: FxHashSet<usize> = donations(program).into_iter().map(|(parameter, _)| parameter).collect();
    let kept = program.entry.parameters.iter().enumerate().filter(|(at, _)| !donated.contains(at));
    kept.map(|(_, &parameter)| parameter).collect()
}

/// As [`for_memory`], but counting only temporaries: better where they do not fit into the outputs.
pub fn for_temporaries(program: &Program) -> Timetable {
    let ports = program.entry.parameters.iter().chain(&program.entry.results);
    Scheduler::new(program, ports.copied().collect()).schedule(&program.entry).1
}

struct Scheduler<'a> {
    program: &'a Program,
    /// The values that do not count.
    free: FxHashSet<ValueId>,
    steps_for_each_task: u64,
}

impl<'a> Scheduler<'a> {
    fn new(program: &'a Program, free: FxHashSet<ValueId>) -> Self {
        Self { program, free, steps_for_each_task: STEPS / task_count(&program.entry).max(1) }
    }

    /// A block's peak and order.
    fn schedule(&self, block: &Block) -> (i64, Timetable) {
        let (inside, mut bodies): (Vec<i64>, Vec<Vec<Timetable>>) = (block.tasks.iter())
            .map(|task| {
                let (peaks, bodies): (Vec<_>, Vec<_>) = blocks(&task.work).map(|inner| self.schedule(inner)).unzip();
                (peaks.into_iter().max().unwrap_or(0), bodies)
            })
            .unzip();
        let model = Model::new(self.program, block, &inside, &self.free);
        let given: Vec<usize> = (0..block.tasks.len()).collect();
        let mut orders = vec![
            greedy::eager(&model, &given),
            greedy::eager(&model, &greedy::depth_first(&model)),
            greedy::eager(&model, &greedy::backward(&model)),
            greedy::forward(&model),
            given,
        ];
        orders.sort_by_cached_key(|order| Score::of(&model.profile(order)));
        orders.dedup();

        // The most promising order gets half of the steps, the next a quarter, and so on.
        let mut steps = self.steps_for_each_task * block.tasks.len() as u64;
        let improved = orders.into_iter().map(|order| {
            steps /= 2;
            improve(&model, order, steps)
        });
        let (score, order) = improved.min_by_key(|(score, _)| *score).expect("there is an order");
        let slot = |task: usize| Slot { bodies: std::mem::take(&mut bodies[task]), ..Slot::on(task, 0) };
        (score.peak, Timetable { slots: order.into_iter().map(slot).collect() })
    }
}

fn task_count(block: &Block) -> u64 {
    block.tasks.iter().flat_map(|task| blocks(&task.work)).map(task_count).sum::<u64>() + block.tasks.len() as u64
}
