//! Trades time for memory where no order is small enough: a value that waits across the peak is dropped, and computed
//! again just before its next use.

use rustc_hash::{FxHashMap, FxHashSet};

use super::model::{LARGEST, Model};
use super::resident;
use crate::copies::rename_plain;
use crate::program::{Block, Program, Source, Task, ValueId, Work};
use crate::timetable::{Slot, Timetable, blocks};

/// What a repeated task's name ends in.
pub const AGAIN: &str = ".again";

/// The most tasks that are repeated to get one task's results back.
const LONGEST_RECIPE: usize = 8;

/// One round takes off about this share of the peak.
const SHARE_OF_A_ROUND: i64 = 32;
const MOST_ROUNDS: usize = 200;

/// The entry may come to take this many times as long.
const MOST_SLOWDOWN: f64 = 3.0;

/// Lowers the peak of a program's entry, a round at a time.
///
/// The program must have been through [`copies::insert`](crate::copies::insert). Its entry is rewritten, and from then
/// on has only the one order of [`Recomputer::timetable`].
pub struct Recomputer {
    /// For each task, the orders of its own blocks and their peak.
    insides: Vec<(Vec<Timetable>, i64)>,
    free: FxHashSet<ValueId>,
    rounds: usize,
    spare_seconds: f64,
}

/// Tasks to repeat, in order, and where.
struct Recipe {
    tasks: Vec<usize>,
    before: usize,
    /// Results of the last task, which then need not wait across the peak.
    dropped: Vec<ValueId>,
    /// What it reads and does not compute.
    inputs: Vec<ValueId>,
    /// The bytes that it takes off the peak.
    gain: i64,
    seconds: f64,
}

impl Recomputer {
    /// Starts from an order on one stream.
    pub fn new(program: &mut Program, serial: Timetable) -> Self {
        let free = resident(program);
        let mut tasks: Vec<Option<Task>> = std::mem::take(&mut program.entry.tasks).into_iter().map(Some).collect();
        program.entry.tasks = serial.slots.iter().filter_map(|slot| tasks[slot.task].take()).collect();
        chain(&mut program.entry.tasks);
        let inside = |(task, slot): (&Task, Slot)| {
            let peak = inner_peak(program, task, &slot, &free);
            (slot.bodies, peak)
        };
        let insides = program.entry.tasks.iter().zip(serial.slots).map(inside).collect();
        let seconds: f64 = program.entry.tasks.iter().filter_map(|task| task.cost.seconds).sum();
        Self { insides, free, rounds: 0, spare_seconds: (MOST_SLOWDOWN - 1.0) * seconds }
    }

    pub fn timetable(&self) -> Timetable {
        let slot =
            |(task, (bodies, _)): (usize, &(Vec<Timetable>, i64))| Slot { bodies: bodies.clone(), ..Slot::on(task, 0) };
        Timetable { slots: self.insides.iter().enumerate().map(slot).collect() }
    }

    /// Goes on until the peak has fallen by `bytes`. Returns false if it stopped short, as nothing more can be dropped.
    pub fn lower(&mut self, program: &mut Program, bytes: u64) -> bool {
        let (mut position, mut peak) = self.peak(program);
        let aim = peak.saturating_sub_unsigned(bytes);
        while peak > aim {
            let mut recipes = Uses::new(program, &self.free, position).choose(peak / SHARE_OF_A_ROUND);
            recipes.retain(|recipe| recipe.seconds <= self.spare_seconds);
            if recipes.is_empty() || self.rounds == MOST_ROUNDS {
                return false;
            }
            self.rounds += 1;
            self.spare_seconds -= recipes.iter().map(|recipe| recipe.seconds).sum::<f64>();
            self.apply(program, recipes);
            (position, peak) = self.peak(program);
        }
        true
    }

    /// The first position of the peak, and its bytes.
    fn peak(&self, program: &Program) -> (usize, i64) {
        let inside: Vec<i64> = self.insides.iter().map(|&(_, peak)| peak).collect();
        let order: Vec<usize> = (0..inside.len()).collect();
        let profile = Model::new(program, &program.entry, &inside, &self.free).profile(&order);
        profile.into_iter().enumerate().rev().max_by_key(|&(_, live)| live).unwrap_or((0, 0))
    }

    fn apply(&mut self, program: &mut Program, mut recipes: Vec<Recipe>) {
        recipes.sort_by_key(|recipe| recipe.before);
        let mut recipes = recipes.into_iter().peekable();
        let mut names: FxHashMap<ValueId, ValueId> = FxHashMap::default();
        let mut entry = Vec::new();
        let old = std::mem::take(&mut program.entry.tasks);
        for (position, (task, inside)) in old.iter().zip(std::mem::take(&mut self.insides)).enumerate() {
            while let Some(recipe) = recipes.next_if(|recipe| recipe.before == position) {
                let mut own: FxHashMap<ValueId, ValueId> = FxHashMap::default();
                for mut again in recipe.tasks.iter().map(|&task| old[task].clone()) {
                    for &write in &again.writes {
                        own.insert(write, ValueId::new(program.values.len()));
                        program.values.push(program.values[write].clone());
                    }
                    rename_plain(&mut again, |value| own.get(&value).copied().unwrap_or(value));
                    again.name = format!("{}{AGAIN}", again.name.trim_end_matches(AGAIN));
                    entry.push((again, (Vec::new(), 0)));
                }
                names.extend(recipe.dropped.iter().map(|value| (*value, own[value])));
            }
            let mut task = task.clone();
            rename_plain(&mut task, |value| names.get(&value).copied().unwrap_or(value));
            entry.push((task, inside));
        }

        // A task that was repeated before any use of its results has in effect moved.
        let mut needed: FxHashSet<ValueId> = program.entry.results.iter().copied().collect();
        entry.reverse();
        entry.retain(|(task, _)| {
            let stays = !is_repeatable(task) || task.writes.iter().any(|write| needed.contains(write));
            needed.extend(task.reads.iter().filter(|_| stays));
            stays
        });
        (program.entry.tasks, self.insides) = entry.into_iter().rev().unzip();
        chain(&mut program.entry.tasks);
    }
}

/// Puts each task after the one before it.
fn chain(tasks: &mut [Task]) {
    tasks.iter_mut().enumerate().for_each(|(position, task)| task.after = Vec::from_iter(position.checked_sub(1)));
}

fn is_repeatable(task: &Task) -> bool {
    matches!(task.work, Work::Kernel { .. }) && task.sharing.iter().all(|share| !share.required)
}

fn inner_peak(program: &Program, task: &Task, slot: &Slot, free: &FxHashSet<ValueId>) -> i64 {
    let peak = |(block, timetable): (&Block, &Timetable)| {
        let mut inside = vec![0; block.tasks.len()];
        timetable.slots.iter().for_each(|it| inside[it.task] = inner_peak(program, &block.tasks[it.task], it, free));
        let order: Vec<usize> = timetable.slots.iter().map(|slot| slot.task).collect();
        Model::new(program, block, &inside, free).profile(&order).into_iter().max()
    };
    blocks(&task.work).zip(&slot.bodies).filter_map(peak).max().unwrap_or(0)
}

#[derive(Clone, Default)]
struct Use {
    writer: Option<usize>,
    /// In order.
    readers: Vec<usize>,
    /// A result, a constant, or a parameter that is not donated.
    lasts: bool,
    /// Whether another value has to take its bytes, so that it cannot be kept for longer.
    is_overwritten: bool,
}

/// The entry's values, as seen from its peak.
struct Uses<'a> {
    program: &'a Program,
    of_values: Vec<Use>,
    peak: usize,
}

impl<'a> Uses<'a> {
    fn new(program: &'a Program, free: &FxHashSet<ValueId>, peak: usize) -> Self {
        let unused = |source: &Source| Use { lasts: matches!(source, Source::Constant(_)), ..Use::default() };
        let mut uses: Vec<Use> = program.values.iter().map(|value| unused(&value.source)).collect();
        for parameter in &program.entry.parameters {
            let own = &mut uses[parameter.index()];
            (own.lasts, own.is_overwritten) = (free.contains(parameter), !free.contains(parameter));
        }
        program.entry.results.iter().for_each(|result| uses[result.index()].lasts = true);
        for (position, task) in program.entry.tasks.iter().enumerate() {
            task.reads.iter().for_each(|read| uses[read.index()].readers.push(position));
            task.writes.iter().for_each(|write| uses[write.index()].writer = Some(position));
            task.sharing
                .iter()
                .filter(|share| share.required)
                .for_each(|it| uses[it.read.index()].is_overwritten = true);
        }
        Self { program, of_values: uses, peak }
    }

    fn size(&self, value: ValueId) -> i64 {
        self.program.values[value].shape.bytes().min(LARGEST) as i64
    }

    /// The recipes that save the most bytes for their time, until they have saved more than `enough`.
    fn choose(&self, mut enough: i64) -> Vec<Recipe> {
        let mut recipes: Vec<Recipe> = (0..self.peak).filter_map(|task| self.recipe(task)).collect();
        recipes.sort_by(|a, b| b.worth().total_cmp(&a.worth()));
        let (mut dropped, mut needed) = (FxHashSet::default(), FxHashSet::default());
        recipes.retain(|recipe| {
            let is_taken = enough >= 0
                && !recipe.inputs.iter().any(|input| dropped.contains(input))
                && !recipe.dropped.iter().any(|value| needed.contains(value));
            if is_taken {
                enough -= recipe.gain;
                dropped.extend(recipe.dropped.iter().copied());
                needed.extend(recipe.inputs.iter().copied());
            }
            is_taken
        });
        recipes
    }

    /// The next use of a value that only waits at the peak, if a value computed again could stand in for it.
    fn waits_until(&self, value: ValueId) -> Option<usize> {
        let own = &self.of_values[value.index()];
        let later = &own.readers[own.readers.partition_point(|&reader| reader < self.peak)..];
        let is_plain = |&reader: &usize| blocks(&self.program.entry.tasks[reader].work).next().is_none();
        let can_change = !own.lasts && !own.is_overwritten && later.iter().all(is_plain);
        later.first().copied().filter(|&next| next > self.peak && can_change)
    }

    fn is_read_from(&self, value: ValueId, position: usize) -> bool {
        let own = &self.of_values[value.index()];
        own.lasts || own.readers.last().is_some_and(|&last| last >= position)
    }

    /// The best way to repeat a task. Each input that would have to be kept across the peak may be repeated too.
    fn recipe(&self, task: usize) -> Option<Recipe> {
        let all = &self.program.entry.tasks;
        let waiting = all[task].writes.iter().filter_map(|&write| Some((write, self.waits_until(write)?)));
        let (dropped, uses): (Vec<ValueId>, Vec<usize>) = waiting.unzip();
        let before = uses.into_iter().min().filter(|_| is_repeatable(&all[task]))?;
        let freed: i64 = dropped.iter().map(|&value| self.size(value)).sum();

        let (mut tasks, mut best) = (vec![task], None::<Recipe>);
        while tasks.len() <= LONGEST_RECIPE {
            let writer = |value: ValueId| self.of_values[value.index()].writer;
            let mut inputs: Vec<ValueId> = tasks.iter().flat_map(|&task| all[task].reads.iter().copied()).collect();
            inputs.retain(|&input| writer(input).is_none_or(|writer| !tasks.contains(&writer)));
            inputs.sort_unstable();
            inputs.dedup();
            let is_lost =
                |input: ValueId| self.of_values[input.index()].is_overwritten && !self.is_read_from(input, before);
            if inputs.iter().any(|&input| is_lost(input)) {
                break;
            }
            let revived = inputs.iter().copied().filter(|&input| !self.is_read_from(input, self.peak));
            let gain = freed - revived.clone().map(|input| self.size(input)).sum::<i64>();
            let repeatable = revived.filter(|&input| writer(input).is_some_and(|writer| is_repeatable(&all[writer])));
            let next = repeatable.max_by_key(|&input| self.size(input)).and_then(writer);
            let seconds = tasks.iter().filter_map(|&task| all[task].cost.seconds).sum();
            let recipe = Recipe { tasks: tasks.clone(), before, dropped: dropped.clone(), inputs, gain, seconds };
            if recipe.worth() > best.as_ref().map_or(0.0, Recipe::worth) {
                best = Some(recipe);
            }
            let Some(next) = next else { break };
            tasks.insert(tasks.partition_point(|&task| task < next), next);
        }
        best
    }
}

impl Recipe {
    fn worth(&self) -> f64 {
        self.gain as f64 / self.seconds.max(1e-12)
    }
}
