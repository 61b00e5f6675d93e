//! Spells out what loops and branches read and share, and takes out of a loop's state what never changes.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Block, Sharing, Task, ValueId, Work};
use crate::timetable::blocks;

pub(super) fn prepare(entry: &mut Block, values: usize) {
    let mut names = Names((0..values).map(ValueId::new).collect());
    names.find_invariants(entry);
    names.rewrite(entry);
}

/// For each value, another that stands for it, or itself.
struct Names(Vec<ValueId>);

impl Names {
    fn of(&self, mut value: ValueId) -> ValueId {
        while self.0[value.index()] != value {
            value = self.0[value.index()];
        }
        value
    }

    fn rename(&self, values: &mut [ValueId]) {
        values.iter_mut().for_each(|value| *value = self.of(*value));
    }

    fn find_invariants(&mut self, block: &Block) {
        for task in &block.tasks {
            blocks(&task.work).for_each(|inner| self.find_invariants(inner));
            let Work::Loop { initial, condition, body, .. } = &task.work else { continue };
            for (tested, &current) in condition.parameters.iter().zip(&body.parameters) {
                self.0[tested.index()] = current;
            }
            for (at, &current) in body.parameters.iter().enumerate() {
                let (initial, next) = (self.of(initial[at]), self.of(body.results[at]));
                if next == current || next == initial {
                    self.0[current.index()] = initial;
                    self.0[task.writes[at].index()] = initial;
                }
            }
        }
    }

    fn rewrite(&self, block: &mut Block) {
        block.tasks.iter_mut().for_each(|task| self.rewrite_task(task));
        self.rename(&mut block.results);
    }

    fn rewrite_task(&self, task: &mut Task) {
        match &mut task.work {
            Work::Loop { initial, condition, body, .. } => {
                let varies: Vec<bool> = body.parameters.iter().map(|&current| self.of(current) == current).collect();
                for values in [&mut *initial, &mut body.parameters, &mut body.results, &mut task.writes] {
                    let mut varies = varies.iter();
                    values.retain(|_| varies.next() == Some(&true));
                }
                condition.parameters.clone_from(&body.parameters);
                self.rename(initial);
                self.rewrite(condition);
                self.rewrite(body);
                task.sharing = (initial.iter().zip(&task.writes))
                    .map(|(&read, &write)| Sharing { read, write, required: true })
                    .collect();
                task.reads = distinct(initial.iter().copied().chain(captured(condition)).chain(captured(body)));
            }
            Work::Branch { selector, branches } => {
                *selector = self.of(*selector);
                branches.iter_mut().for_each(|branch| self.rewrite(branch));
                task.reads = distinct([*selector].into_iter().chain(branches.iter().flat_map(captured)));
                task.sharing = passed_through(branches, &task.writes);
                task.sharing.retain(|share| share.read != *selector);
            }
            Work::Kernel { .. } | Work::Opaque => rename_plain(task, |value| self.of(value)),
        }
    }
}

/// Renames the values of a kernel or an opaque task.
pub(crate) fn rename_plain(task: &mut Task, name: impl Fn(ValueId) -> ValueId) {
    if task.reads.iter().chain(&task.writes).all(|&value| name(value) == value) {
        return;
    }
    let arguments =
        if let Work::Kernel { arguments, .. } = &mut task.work { arguments.as_mut_slice() } else { &mut [] };
    let shared = task.sharing.iter_mut().flat_map(|share| [&mut share.read, &mut share.write]);
    let values = arguments.iter_mut().chain(&mut task.reads).chain(&mut task.writes).chain(shared);
    values.for_each(|value| *value = name(*value));
    // Where two reads become one value, the kernel may load it elsewhere than it stores, so it cannot overwrite it.
    let reads = &task.reads;
    task.sharing.retain(|share| share.required || reads.iter().filter(|&&read| read == share.read).count() == 1);
    task.reads = distinct(reads.iter().copied());
}

/// The values of enclosing blocks, and the constants, that a block uses.
pub(super) fn captured(block: &Block) -> impl Iterator<Item = ValueId> {
    let own: FxHashSet<ValueId> =
        block.tasks.iter().flat_map(|task| &task.writes).chain(&block.parameters).copied().collect();
    let used = block.tasks.iter().flat_map(|task| &task.reads).chain(&block.results);
    used.copied().filter(move |value| !own.contains(value))
}

/// The outer values that some branch returns as they are or updated. The result would best take their bytes.
fn passed_through(branches: &[Block], results: &[ValueId]) -> Vec<Sharing> {
    let mut sources = vec![None; results.len()];
    for branch in branches {
        let mut origins: FxHashMap<ValueId, ValueId> = captured(branch).map(|outer| (outer, outer)).collect();
        for task in &branch.tasks {
            let is_branch = matches!(task.work, Work::Branch { .. });
            for share in task.sharing.iter().filter(|share| share.required || is_branch) {
                if let Some(&origin) = origins.get(&share.read) {
                    origins.insert(share.write, origin);
                }
            }
        }
        for (source, result) in sources.iter_mut().zip(&branch.results) {
            *source = source.or(origins.get(result).copied());
        }
    }
    let shares = sources.into_iter().zip(results);
    shares.filter_map(|(read, &write)| Some(Sharing { read: read?, write, required: false })).collect()
}

fn distinct(values: impl Iterator<Item = ValueId>) -> Vec<ValueId> {
    let mut seen = FxHashSet::default();
    values.filter(|&value| seen.insert(value)).collect()
}
