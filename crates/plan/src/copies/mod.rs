//! Copy insertion: makes every share of bytes that the program requires safe in any order of its tasks.
//!
//! An update overwrites its target, a loop its initial state, a loop body the state that it was given, and a result
//! the parameter that was donated to it. Each needs the old value to be dead by then. Where the other readers can run
//! first, this pass adds that order to the tasks; it copies only where they cannot.

mod alternate;
mod editor;
mod order;
mod prepare;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Device;
use crate::program::{Block, Program, Task, Value, ValueId, Work};
pub use alternate::alternate;
use editor::Editor;
pub(crate) use prepare::rename_plain;

/// Inserts copies and `after` edges.
///
/// Afterwards a loop's condition has its body's parameters, state that a body only passes on is no longer state, and
/// every share that a task makes is a required [`Sharing`](crate::program::Sharing). Donors have their results in the
/// module's aliases. No result of the entry is a constant, a repeat, or a parameter that was not donated to it.
pub fn insert(program: &mut Program, device: &Device) {
    prepare::prepare(&mut program.entry, program.values.len());
    match_donors(program);
    let mut homes = vec![None; program.entry.results.len()];
    for (parameter, result) in donations(program) {
        homes[result] = Some(program.entry.parameters[parameter]);
    }
    let context = Context { module: &program.module, device };
    insert_in(&mut program.entry, Some(&homes), &mut program.values, context);
}

/// The source and target of a copy, which is an opaque task that computes no instruction.
pub fn copied(task: &Task) -> Option<(ValueId, ValueId)> {
    match (&task.work, task.reads.as_slice(), task.writes.as_slice()) {
        (Work::Opaque, &[from], &[to]) if task.instructions.is_empty() => Some((from, to)),
        _ => None,
    }
}

/// The numbers of the parameters and results that lie on the same bytes.
pub fn donations(program: &Program) -> Vec<(usize, usize)> {
    let bytes = |values: &[ValueId], at: usize| values.get(at).map(|&value| program.values[value].shape.bytes());
    let (mut parameters, mut results) = (FxHashSet::default(), FxHashSet::default());
    let pairs = program.module.aliases.iter().filter_map(|alias| Some((alias.parameter, alias.result?)));
    pairs
        .filter(|&(parameter, result)| {
            let size = bytes(&program.entry.parameters, parameter).filter(|&size| size > 0);
            let fits = size.is_some() && size == bytes(&program.entry.results, result);
            fits && parameters.insert(parameter) && results.insert(result)
        })
        .collect()
}

#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a gantry_hlo::Module,
    device: &'a Device,
}

/// `homes` has, for each result, the value whose bytes it must take, which the block may therefore overwrite. A
/// condition has none: its result is only looked at.
fn insert_in(block: &mut Block, homes: Option<&[Option<ValueId>]>, values: &mut Vec<Value>, context: Context<'_>) {
    Editor::edit(block, homes, values, context);
    for task in &mut block.tasks {
        match &mut task.work {
            Work::Loop { condition, body, .. } => {
                let state: Vec<_> = body.parameters.iter().copied().map(Some).collect();
                insert_in(condition, None, values, context);
                insert_in(body, Some(&state), values, context);
            }
            Work::Branch { branches, .. } => {
                let taken: FxHashMap<_, _> = task.sharing.iter().map(|share| (share.write, share.read)).collect();
                let homes: Vec<_> = task.writes.iter().map(|write| taken.get(write).copied()).collect();
                branches.iter_mut().for_each(|branch| insert_in(branch, Some(&homes), values, context));
            }
            _ => {}
        }
    }
}

/// Gives each donor that has no result one of its size: one that is computed over it in place, or else the first.
fn match_donors(program: &mut Program) {
    let Program { entry, values, module, .. } = program;
    let taken: FxHashSet<usize> = module.aliases.iter().filter_map(|alias| alias.result).collect();
    let mut donors: FxHashMap<ValueId, usize> = (module.aliases.iter().enumerate())
        .filter(|(_, alias)| alias.result.is_none())
        .filter_map(|(at, alias)| Some((*entry.parameters.get(alias.parameter)?, at)))
        .collect();
    let mut overwritten: FxHashMap<ValueId, ValueId> = donors.keys().map(|&donor| (donor, donor)).collect();
    for share in entry.tasks.iter().flat_map(|task| &task.sharing) {
        if let Some(&donor) = overwritten.get(&share.read) {
            overwritten.entry(share.write).or_insert(donor);
        }
    }
    let mut spare: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
    for (result, value) in entry.results.iter().enumerate().rev().filter(|(result, _)| !taken.contains(result)) {
        match overwritten.get(value).and_then(|donor| donors.remove(donor)) {
            Some(alias) => module.aliases[alias].result = Some(result),
            None => spare.entry(values[*value].shape.bytes()).or_default().push(result),
        }
    }
    for alias in module.aliases.iter_mut().filter(|alias| alias.result.is_none()) {
        let size = entry.parameters.get(alias.parameter).map(|&donor| values[donor].shape.bytes());
        alias.result = size.and_then(|size| spare.get_mut(&size)?.pop());
    }
}
