//! Where a well-formed kernel loads and stores.
//!
//! An index that is a sum of axes, with no guard, is shown to stay in its array. Any other is worked out at the first
//! and the last point of its stage, as far as it does not depend on data.

use super::{Checked, require};
use crate::kernel::{Axes, Binary, Index, Kernel, Memory, Node, NodeId, Operation, Part, Stage, Store, Term, Type};

pub(super) fn check(kernel: &Kernel, part: &Part, stage: &Stage) -> Checked {
    let loads = |roots: Vec<NodeId>| -> Vec<Reach<'_>> {
        let load = |node: NodeId| match &stage.nodes[node].node {
            Node::Load { memory, index, guard } => Some((*memory, index, *guard)),
            _ => None,
        };
        stage.cone(roots).into_iter().filter_map(load).collect()
    };
    let mut before = loads(stage.operation.operands());
    if let Operation::Scatter { targets, index, guard, .. } = &stage.operation {
        before.extend(targets.iter().map(|&target| (Memory::Argument(target), index, *guard)));
    }
    within(kernel, part, stage, &stage.extents(&part.rows), before)?;

    let stored = stored_extents(part, stage);
    let mut after = loads(stage.stored().collect());
    after.extend(stage.stores.iter().map(|store| (store.memory, &store.index, None)));
    within(kernel, part, stage, &stored, after)?;
    let dependence = stage.dependence(part.rows.len());
    for store in &stage.stores {
        let first = if matches!(store.memory, Memory::Local(_)) { part.rows.len() } else { 0 };
        let axes = (first..stored_axes(part, stage)).map(|axis| (store.index.stride(axis), stored[axis]));
        let is_irregular = store.index.nodes().any(|node| !dependence[node.index()].is_empty());
        require!(is_irregular || is_one_to_one(axes), "several points store to one element of {:?}", store.memory);
    }
    Ok(())
}

/// Whether each stride is beyond all that the smaller ones reach, given each axis's stride and extent.
fn is_one_to_one(axes: impl Iterator<Item = (i64, u64)>) -> bool {
    let mut axes: Vec<(u64, u64)> =
        axes.filter(|&(_, extent)| extent > 1).map(|(stride, extent)| (stride.unsigned_abs(), extent)).collect();
    axes.sort_unstable();
    let widened = |reach: u64, (stride, extent): (u64, u64)| {
        (stride > reach).then(|| reach.saturating_add(stride.saturating_mul(extent - 1)))
    };
    axes.into_iter().try_fold(0, widened).is_some()
}

/// Whether the kernel loads an argument, or scatters into it.
pub(super) fn reads(kernel: &Kernel, argument: u32) -> bool {
    let mut stages = kernel.parts.iter().flat_map(|part| &part.stages);
    stages.any(|stage| loads_of(stage, argument).next().is_some() || scatters_into(stage, argument))
}

/// An updated argument is loaded only by the one part that changes it, and in that stage only where it is stored to.
pub(super) fn check_update(kernel: &Kernel, argument: u32) -> Checked {
    let stores_to = |store: &&Store| store.memory == Memory::Argument(argument);
    let changes = |stage: &Stage| stage.stores.iter().any(|store| stores_to(&store)) || scatters_into(stage, argument);
    let changers = kernel.parts.iter().filter(|part| part.stages.iter().any(changes)).count();
    for part in &kernel.parts {
        let is_alone = changers == usize::from(part.stages.iter().any(changes));
        for stage in &part.stages {
            let is_own = |index: &Index| stage.stores.iter().filter(stores_to).all(|store| store.index == *index);
            let is_safe = |index: &Index| is_alone && is_own(index) && !scatters_into(stage, argument);
            require!(loads_of(stage, argument).all(is_safe), "argument {argument} is loaded where other points store");
            require!(is_alone || !scatters_into(stage, argument), "several parts change argument {argument}");
        }
    }
    Ok(())
}

fn loads_of(stage: &Stage, argument: u32) -> impl Iterator<Item = &Index> {
    stage.nodes.iter().filter_map(move |scalar| match &scalar.node {
        Node::Load { memory, index, .. } if *memory == Memory::Argument(argument) => Some(index),
        _ => None,
    })
}

fn scatters_into(stage: &Stage, argument: u32) -> bool {
    matches!(&stage.operation, Operation::Scatter { targets, .. } if targets.contains(&argument))
}

/// A load or store, and its guard.
type Reach<'a> = (Memory, &'a Index, Option<NodeId>);

fn within(kernel: &Kernel, part: &Part, stage: &Stage, extents: &[u64], reaches: Vec<Reach<'_>>) -> Checked {
    let corners = [Corner::at(stage, extents, |_| 0), Corner::at(stage, extents, |extent| extent - 1)];
    for (memory, index, guard) in reaches {
        let elements = match memory {
            Memory::Argument(at) => kernel.arguments[at as usize].elements,
            Memory::Local(at) => part.locals[at as usize].elements,
        };
        let applies = |corner: &&Corner| guard.is_none_or(|guard| corner.nodes[guard.index()] == Some(1));
        let sampled = corners.iter().filter(applies).filter_map(|corner| corner.index(index));
        for reached in extremes(index, extents).filter(|_| guard.is_none()).into_iter().flatten().chain(sampled) {
            require!(
                (0..elements.into()).contains(&reached),
                "{memory:?} of {elements} elements is reached at {reached}"
            );
        }
    }
    Ok(())
}

/// Whether no load of argument `read` is seen to come after a store to that element of argument `write`.
///
/// Within the stage that stores, a load has the store's own index. In an earlier stage it stays in the same row.
pub(super) fn may_overwrite(kernel: &Kernel, read: u32, write: u32) -> bool {
    let elements = |at: u32| kernel.arguments[at as usize].elements;
    let in_part = |part: &Part| {
        let stores = part.stages.iter().enumerate().flat_map(|(at, stage)| stage.stores.iter().map(move |it| (at, it)));
        let stores: Vec<_> = stores.filter(|(_, store)| store.memory == Memory::Argument(write)).collect();
        part.stages.iter().enumerate().all(|(at, stage)| {
            let is_sequence = matches!(stage.operation, Operation::Scan(_) | Operation::Sort { .. });
            let same_strides = |a: &Index, b: &Index, axes: usize| {
                a.nodes().chain(b.nodes()).next().is_some()
                    || Axes::below(axes).iter().all(|it| a.stride(it) == b.stride(it))
            };
            stage.nodes.iter().all(|scalar| match &scalar.node {
                Node::Load { memory, index, .. } if *memory == Memory::Argument(read) => {
                    stores.iter().any(|(storing, store)| match at.cmp(storing) {
                        std::cmp::Ordering::Less => same_strides(index, &store.index, part.rows.len()),
                        std::cmp::Ordering::Equal if is_sequence => {
                            same_strides(index, &store.index, stage.across.len())
                        }
                        std::cmp::Ordering::Equal => *index == store.index,
                        std::cmp::Ordering::Greater => false,
                    })
                }
                _ => true,
            })
        })
    };
    elements(read) == elements(write) && kernel.parts.iter().all(in_part)
}

/// How many leading axes the stores range over.
pub(super) fn stored_axes(part: &Part, stage: &Stage) -> usize {
    let is_sequence = matches!(stage.operation, Operation::Scan(_) | Operation::Sort { .. });
    part.rows.len() + stage.across.len() + usize::from(is_sequence)
}

/// A stage's extents, with a sort's cut to what it keeps.
pub(super) fn stored_extents(part: &Part, stage: &Stage) -> Vec<u64> {
    let mut extents = stage.extents(&part.rows);
    if let (Operation::Sort { keep, .. }, Some(last)) = (&stage.operation, extents.last_mut()) {
        *last = *keep;
    }
    extents
}

/// The least and greatest values of an index that has only axes.
fn extremes(index: &Index, extents: &[u64]) -> Option<[i128; 2]> {
    index.terms.iter().try_fold([index.offset.into(); 2], |[least, most]: [i128; 2], &(term, stride)| {
        let Term::Axis(axis) = term else { return None };
        let reach = i128::from(stride) * i128::from(extents[axis as usize] - 1);
        Some([least.saturating_add(reach.min(0)), most.saturating_add(reach.max(0))])
    })
}

/// One point of a stage, and the index arithmetic there.
struct Corner {
    axes: Vec<u64>,
    nodes: Vec<Option<i128>>,
}

impl Corner {
    fn at(stage: &Stage, extents: &[u64], position: fn(u64) -> u64) -> Self {
        let mut corner = Self { axes: extents.iter().copied().map(position).collect(), nodes: Vec::new() };
        for scalar in &stage.nodes {
            let value = corner.node(scalar.ty, &scalar.node);
            corner.nodes.push(value);
        }
        corner
    }

    fn node(&self, ty: Type, node: &Node) -> Option<i128> {
        let dividend = |index: &Index| self.index(index).filter(|&dividend| dividend >= 0);
        match node {
            Node::Index(index) => self.index(index),
            Node::Quotient(index, divisor) => Some(dividend(index)? / i128::from(*divisor)),
            Node::Modulo(index, divisor) => Some(dividend(index)? % i128::from(*divisor)),
            Node::InRange(index, limit) => Some((0..i128::from(*limit)).contains(&self.index(index)?).into()),
            Node::Binary(Binary::And, a, b) if ty == Type::Bool => {
                Some(self.nodes[a.index()]? & self.nodes[b.index()]?)
            }
            _ => None,
        }
    }

    fn index(&self, index: &Index) -> Option<i128> {
        index.terms.iter().try_fold(i128::from(index.offset), |sum, &(term, stride)| {
            let value = match term {
                Term::Axis(axis) => self.axes[axis as usize].into(),
                Term::Node(node) => self.nodes[node.index()]?,
            };
            Some(sum.saturating_add(value.saturating_mul(stride.into())))
        })
    }
}
