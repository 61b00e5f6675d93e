//! Gives a part the axes that suit a back end: none that needs dividing, major to minor, and as few as possible.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::rebuild::{same_axes, substituted};
use crate::kernel::{Axes, Index, Node, Operation, Part, Stage, Term};

/// Neighbouring axes that become one, major first.
type Run = SmallVec<[usize; 4]>;
type Runs = SmallVec<[Run; 4]>;

pub fn normalise(part: &mut Part) {
    let rows = part.rows.len();
    for stage in &mut part.stages {
        while let Some(simpler) = without_a_division(stage, &part.rows) {
            *stage = simpler;
        }
        let [across, along] = free_axes(stage, rows);
        let extents = stage.extents(&part.rows);
        let stored = stage.written_indices().next().cloned().unwrap_or_default();
        let loaded =
            widest_load(stage, &extents, &along).filter(|_| !matches!(stage.operation, Operation::Scatter { .. }));
        let [mut new_across, mut new_along] = [(&across, stored), (&along, loaded.unwrap_or_default())]
            .map(|(axes, by)| runs(&[stage], axes.clone(), &extents, &by));
        new_across.extend(fixed(across.end..along.start));
        new_along.extend(fixed(along.end..extents.len()));
        (stage.across, stage.along) = (merged_extents(&new_across, &extents), merged_extents(&new_along, &extents));
        renumber(stage, fixed(0..rows).chain(new_across).chain(new_along), extents.len());
    }
    if let Some(by) = part.stages.last().and_then(|stage| stage.written_indices().next()).filter(|_| rows > 1) {
        let new_rows = runs(&part.stages.iter().collect::<Vec<_>>(), 0..rows, &part.rows, by);
        part.rows = merged_extents(&new_rows, &part.rows);
        for stage in &mut part.stages {
            let count = rows + stage.across.len() + stage.along.len();
            renumber(stage, new_rows.iter().cloned().chain(fixed(rows..count)), count);
        }
    }
}

/// The `across` and the `along` axes that have no meaning of their own to the operation.
fn free_axes(stage: &Stage, rows: usize) -> [Range<usize>; 2] {
    let parallel = rows + stage.across.len();
    match stage.operation {
        Operation::Attention { .. } => [rows..parallel - 1, parallel..parallel],
        Operation::Scan(_) | Operation::Sort { .. } => [rows..parallel, parallel..parallel],
        _ => [rows..parallel, parallel..parallel + stage.along.len()],
    }
}

/// The index of the load that touches the most elements, among those that move along `axes`.
fn widest_load(stage: &Stage, extents: &[u64], axes: &Range<usize>) -> Option<Index> {
    let reach = |index: &&Index| index.axes().iter().map(|axis| extents[axis]).fold(1, u64::saturating_mul);
    let moving =
        stage.loads().map(|(_, _, index)| index).filter(|index| index.axes().iter().any(|axis| axes.contains(&axis)));
    moving.max_by_key(reach).cloned()
}

/// Orders axes by their stride in `by`, and groups those that every index treats as one.
fn runs(stages: &[&Stage], axes: Range<usize>, extents: &[u64], by: &Index) -> Runs {
    let mut order: Run = axes.collect();
    order.sort_by_key(|&axis| std::cmp::Reverse(by.stride(axis).unsigned_abs().wrapping_sub(1)));
    let continues = |&major: &usize, &minor: &usize| {
        stages
            .iter()
            .flat_map(|stage| stage.indices())
            .all(|index| Some(index.stride(major)) == index.stride(minor).checked_mul(extents[minor] as i64))
    };
    order.chunk_by(continues).map(Run::from_slice).collect()
}

fn fixed(axes: Range<usize>) -> impl Iterator<Item = Run> {
    axes.map(|axis| smallvec![axis])
}

fn merged_extents(runs: &[Run], extents: &[u64]) -> Vec<u64> {
    runs.iter().map(|run| run.iter().map(|&axis| extents[axis]).fold(1, u64::saturating_mul)).collect()
}

/// Makes each run one axis, which has the strides of the run's minor one.
fn renumber(stage: &mut Stage, runs: impl Iterator<Item = Run>, count: usize) {
    let mut numbers: SmallVec<[Option<u32>; 8]> = smallvec![None; count];
    runs.enumerate().for_each(|(number, run)| numbers[run[run.len() - 1]] = Some(number as u32));
    if numbers.iter().enumerate().all(|(axis, number)| *number == Some(axis as u32)) {
        return;
    }
    let scattered = match &mut stage.operation {
        Operation::Scatter { index, .. } => Some(index),
        _ => None,
    };
    let of_nodes = stage.nodes.iter_mut().filter_map(|scalar| scalar.node.index_mut());
    for index in of_nodes.chain(stage.stores.iter_mut().map(|store| &mut store.index)).chain(scattered) {
        index.terms.retain_mut(|(term, _)| match term {
            Term::Axis(axis) => numbers[*axis as usize].inspect(|&number| *axis = number).is_some(),
            Term::Node(_) => true,
        });
        index.terms.sort_unstable();
    }
}

/// Splits one axis in two where a reshape divides it.
fn without_a_division(stage: &Stage, rows: &[u64]) -> Option<Stage> {
    let divisions = |stage: &Stage| {
        stage.nodes.iter().filter(|scalar| matches!(scalar.node, Node::Quotient(..) | Node::Modulo(..))).count()
    };
    (divisions(stage) > 0).then_some(())?;
    let (extents, [across, along]) = (stage.extents(rows), free_axes(stage, rows.len()));
    let mut splits = Vec::new();
    for scalar in stage.nodes.iter().filter(|_| extents.len() < Axes::MOST) {
        let (Node::Quotient(index, divisor) | Node::Modulo(index, divisor)) = &scalar.node else { continue };
        for axis in index.axes().iter().filter(|axis| across.contains(axis) || along.contains(axis)) {
            let (stride, divisor) = (index.stride(axis).unsigned_abs(), *divisor as u64);
            let minor = divisor / stride;
            if divisor.is_multiple_of(stride)
                && (2..extents[axis]).contains(&minor)
                && extents[axis].is_multiple_of(minor)
                && !splits.contains(&(axis, minor))
            {
                splits.push((axis, minor));
            }
        }
    }
    splits.into_iter().find_map(|(axis, minor)| {
        let mut axes = same_axes(extents.len() + 1);
        let low = axes.remove(axis + 1);
        axes[axis] = low.plus(&Index::axis(axis), minor as i64);
        let mut new = extents.clone();
        new.splice(axis..=axis, [extents[axis] / minor, minor]);
        let parallel = rows.len() + stage.across.len() + usize::from(across.contains(&axis));
        let simpler = substituted(stage, &axes, rows, new[rows.len()..parallel].to_vec(), new[parallel..].to_vec());
        (divisions(&simpler) < divisions(stage)).then_some(simpler)
    })
}
