//! Loops whose state alternates between two places.
//!
//! A product or a stencil cannot overwrite the state that it reads, so its loop would copy the new state back after
//! every trip. With two trips in the body, each writes where the other reads.

use rustc_hash::FxHashMap;

use super::editor::Editor;
use super::{Context, copied, rename_plain};
use crate::Device;
use crate::program::{Block, Program, Task, Value, ValueId, Work};

/// The share of a trip's time that doubling the body must save.
const LEAST_GAIN: f64 = 0.1;

/// Doubles the body of each counted loop that gains by it, and returns the names of those loops.
///
/// An odd trip runs in front of the loop. This comes before [`insert`](super::insert).
pub fn alternate(program: &mut Program, device: &Device) -> Vec<String> {
    let context = Context { module: &program.module, device };
    let mut doubler = Doubler { values: &mut program.values, context, names: Vec::new() };
    doubler.block(&mut program.entry);
    doubler.names
}

struct Doubler<'a> {
    values: &'a mut Vec<Value>,
    context: Context<'a>,
    names: Vec<String>,
}

impl Doubler<'_> {
    fn block(&mut self, block: &mut Block) {
        let mut positions = Vec::with_capacity(block.tasks.len());
        for mut task in std::mem::take(&mut block.tasks) {
            task.after.iter_mut().for_each(|earlier| *earlier = positions[*earlier]);
            match &mut task.work {
                Work::Loop { initial, body, trip_count: Some(trips @ 4..), .. } if self.gains(body) => {
                    if *trips % 2 == 1 {
                        *initial = self.append_trip(body, initial, &mut block.tasks);
                    }
                    (*body, *trips) = (self.doubled(body), *trips / 2);
                    self.names.push(task.name.clone());
                }
                Work::Loop { condition, body, .. } => [condition, body].into_iter().for_each(|it| self.block(it)),
                Work::Branch { branches, .. } => branches.iter_mut().for_each(|branch| self.block(branch)),
                Work::Kernel { .. } | Work::Opaque => {}
            }
            positions.push(block.tasks.len());
            block.tasks.push(task);
        }
    }

    fn gains(&mut self, body: &Block) -> bool {
        if !body.tasks.iter().all(|task| matches!(task.work, Work::Kernel { .. })) {
            return false;
        }
        let count = self.values.len();
        let work: f64 = body.tasks.iter().filter_map(|task| task.cost.seconds).sum();
        let doubled = self.doubled(body);
        let (once, twice) = (self.copying_seconds(body.clone()), self.copying_seconds(doubled));
        self.values.truncate(count);
        once - twice / 2.0 > LEAST_GAIN * (work + once)
    }

    fn copying_seconds(&mut self, mut body: Block) -> f64 {
        let state: Vec<_> = body.parameters.iter().copied().map(Some).collect();
        Editor::edit(&mut body, Some(&state), self.values, self.context);
        body.tasks.iter().filter(|task| copied(task).is_some()).filter_map(|copy| copy.cost.seconds).sum()
    }

    fn doubled(&mut self, body: &Block) -> Block {
        let mut doubled = body.clone();
        doubled.results = self.append_trip(body, &body.results, &mut doubled.tasks);
        doubled
    }

    /// Appends the tasks of one trip from the given state, and returns the state after it.
    fn append_trip(&mut self, body: &Block, state: &[ValueId], tasks: &mut Vec<Task>) -> Vec<ValueId> {
        let mut names: FxHashMap<ValueId, ValueId> = body.parameters.iter().copied().zip(state.to_vec()).collect();
        for &write in body.tasks.iter().flat_map(|task| &task.writes) {
            names.insert(write, ValueId::new(self.values.len()));
            self.values.push(self.values[write].clone());
        }
        let (first, name) = (tasks.len(), |value: ValueId| names.get(&value).copied().unwrap_or(value));
        for mut task in body.tasks.iter().cloned() {
            task.after.iter_mut().for_each(|earlier| *earlier += first);
            rename_plain(&mut task, name);
            tasks.push(task);
        }
        body.results.iter().copied().map(name).collect()
    }
}
