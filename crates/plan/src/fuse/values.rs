//! Drops the values that fusion kept out of memory.

use crate::program::{Block, Program, ValueId, Work};

pub fn remove_unused(program: &mut Program) {
    let mut used = vec![false; program.values.len()];
    for_each_value(&mut program.entry, &mut |value| used[value.index()] = true);
    let ids: Vec<usize> =
        used.iter().scan(0, |next, &used| Some(std::mem::replace(next, *next + usize::from(used)))).collect();
    for_each_value(&mut program.entry, &mut |value| *value = ValueId::new(ids[value.index()]));
    let mut flags = used.into_iter();
    program.values.retain(|_| flags.next() == Some(true));
}

fn for_each_value(block: &mut Block, visit: &mut impl FnMut(&mut ValueId)) {
    block.parameters.iter_mut().chain(&mut block.results).for_each(&mut *visit);
    for task in &mut block.tasks {
        let shared = task.sharing.iter_mut().flat_map(|sharing| [&mut sharing.read, &mut sharing.write]);
        task.reads.iter_mut().chain(&mut task.writes).chain(shared).for_each(&mut *visit);
        match &mut task.work {
            Work::Kernel { arguments, .. } => arguments.iter_mut().for_each(&mut *visit),
            Work::Opaque => {}
            Work::Loop { initial, condition, body, .. } => {
                initial.iter_mut().for_each(&mut *visit);
                for_each_value(condition, visit);
                for_each_value(body, visit);
            }
            Work::Branch { selector, branches } => {
                visit(selector);
                branches.iter_mut().for_each(|branch| for_each_value(branch, visit));
            }
        }
    }
}
