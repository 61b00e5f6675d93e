//! Keeps what one stage hands to a later one in memory that lives for a row.

use super::Fuser;
use super::draft::{distinct, loaded, value_in};
use crate::kernel::{Index, Local, Memory, Node, Part, Store, Term, Type};
use crate::program::ValueId;

/// The values that a stage of the part stores and a later one loads.
pub fn handed_on(part: &Part) -> Vec<ValueId> {
    if part.stages.len() == 1 {
        return Vec::new();
    }
    let later = |position: usize| part.stages[position + 1..].iter().flat_map(loaded);
    let stored = |position: usize| part.stages[position].stores.iter().map(|store| value_in(store.memory));
    distinct(
        (0..part.stages.len())
            .flat_map(|position| stored(position).filter(move |value| later(position).any(|other| other == *value))),
    )
}

impl Fuser<'_> {
    pub(super) fn local(&self, part: &Part, value: ValueId) -> Local {
        let shape = &self.values[value].shape;
        Local { ty: Type::of(shape.element), elements: shape.elements() / part.rows.iter().product::<u64>() }
    }

    /// A value that is also needed `outside` the part is stored twice.
    pub(super) fn make_locals(&self, part: &mut Part, outside: impl Fn(ValueId) -> bool) {
        for value in handed_on(part) {
            let (old, new) = (Memory::Argument(value.0), Memory::Local(part.locals.len() as u32));
            part.locals.push(self.local(part, value));
            for stage in &mut part.stages {
                for scalar in &mut stage.nodes {
                    match &mut scalar.node {
                        Node::Load { memory, index, .. } if *memory == old => {
                            (*memory, *index) = (new, within_row(index, &part.rows))
                        }
                        _ => {}
                    }
                }
                if let Some(position) = stage.stores.iter().position(|store| store.memory == old) {
                    let store = &stage.stores[position];
                    stage.stores.push(Store {
                        memory: new,
                        index: within_row(&store.index, &part.rows),
                        value: store.value,
                    });
                    if !outside(value) {
                        stage.stores.remove(position);
                    }
                }
            }
        }
    }
}

/// The index with the digits of the rows taken out. Joining made sure that nothing else reaches into them.
fn within_row(index: &Index, rows: &[u64]) -> Index {
    let mut digits: Vec<(i64, i64)> =
        rows.iter().enumerate().map(|(axis, &extent)| (index.stride(axis), extent as i64)).collect();
    digits.sort_unstable_by(|a, b| b.cmp(a));
    let mut index = index.clone();
    index.terms.retain(|(term, _)| !matches!(term, Term::Axis(axis) if (*axis as usize) < rows.len()));
    for (low, extent) in digits {
        let high = low * extent;
        index.offset = index.offset.div_euclid(high) * low + index.offset.rem_euclid(high);
        index.terms.iter_mut().filter(|(_, stride)| *stride % high == 0).for_each(|(_, stride)| *stride /= extent);
    }
    index
}
