//! Joins two parts into one: a single stage where their points correspond, else stages that share rows.

use super::digits::{self, Digit, Side};
use super::draft::single;
use super::rebuild::{Rebuild, same_axes, stage_of};
use crate::kernel::{Index, Memory, Node, Operation, Part, Stage};
use crate::lower::Builder;
use crate::program::Unfused;

/// A stage with the row extents of its part.
type Placed<'a> = (&'a Stage, &'a [u64]);

/// `second` may load what `first` stores. If it loads nothing of that, their loads of `input` relate them.
pub fn join(first: &Part, second: &Part, input: Option<Memory>) -> Result<Part, Unfused> {
    let stages = || first.stages.iter().chain(&second.stages);
    if stages()
        .any(|stage| matches!(stage.operation, Operation::Scan(_) | Operation::Sort { .. } | Operation::Scatter { .. }))
    {
        return Err(Unfused::Tiling);
    }
    let has_product =
        stages().any(|stage| matches!(stage.operation, Operation::Contract { .. } | Operation::Attention { .. }));
    if let ([a], [b]) = (first.stages.as_slice(), second.stages.as_slice()) {
        if let Some(stage) = one_stage(a, b, &[], input) {
            return Ok(single(stage));
        }
        if has_product && [a, b].iter().any(|stage| stage.operation == Operation::Map) {
            return Err(Unfused::Indexing);
        }
    }
    if has_product {
        return Err(Unfused::Tiling);
    }

    let candidates = [first, second]
        .map(|part| if part.stages.len() == 1 { 0..part.stages[0].across.len() } else { 0..part.rows.len() });
    let [earlier, later] = [first, second]
        .map(|part| part.stages.iter().map(|stage| (stage, part.rows.as_slice())).collect::<Vec<Placed>>());
    let digits = related(&earlier, &later, candidates, input).ok_or(Unfused::Indexing)?;
    let rows: Vec<u64> = digits.iter().map(|digit| digit.extent).collect();
    let align = |part: &Part, side: usize| {
        part.stages
            .iter()
            .map(|stage| digits::aligned(stage, &part.rows, 0, &digits, side))
            .collect::<Option<Vec<Stage>>>()
    };
    let mut stages = align(first, 0).ok_or(Unfused::Indexing)?;
    for stage in align(second, 1).ok_or(Unfused::Indexing)? {
        // It can move up to the last stage that it needs, and may be one with that or any later.
        let needs = |earlier: &Stage| {
            stage.loads().any(|(_, memory, _)| earlier.stores.iter().any(|store| store.memory == memory))
        };
        let start = stages.iter().rposition(needs).unwrap_or(0);
        match (start..stages.len()).find_map(|at| Some((at, one_stage(&stages[at], &stage, &rows, None)?))) {
            Some((at, both)) => stages[at] = both,
            None => stages.push(stage),
        }
    }
    if let [stage] = stages.as_mut_slice() {
        stage.across.splice(0..0, rows);
        return Ok(single(stages.remove(0)));
    }
    Ok(Part { rows, locals: Vec::new(), stages, scratch: None })
}

/// The digits that every load in `later` of what `earlier` stores agrees on, or else one pair of loads of `input`.
fn related(
    earlier: &[Placed],
    later: &[Placed],
    candidates: [std::ops::Range<usize>; 2],
    input: Option<Memory>,
) -> Option<Vec<Digit>> {
    let between = |first: Placed, written: &Index, second: Placed, read: &Index| {
        let extents = [first, second].map(|(stage, rows)| stage.extents(rows));
        digits::shared([
            Side { index: written, extents: &extents[0], candidates: candidates[0].clone() },
            Side { index: read, extents: &extents[1], candidates: candidates[1].clone() },
        ])
    };
    let mut agreed: Option<Vec<Digit>> = None;
    for &second in later {
        for (_, memory, read) in second.0.loads() {
            for &first in earlier {
                for store in first.0.stores.iter().filter(|store| store.memory == memory) {
                    let own = between(first, &store.index, second, read);
                    agreed = Some(agreed.map_or_else(|| own.clone(), |agreed| digits::common(&agreed, &own)));
                }
            }
        }
    }
    agreed.or_else(|| {
        fn load<'a>(stages: &[Placed<'a>], input: Memory) -> Option<(Placed<'a>, &'a Index)> {
            stages
                .iter()
                .find_map(|&placed| Some((placed, placed.0.loads().find(|(_, memory, _)| *memory == input)?.2)))
        }
        let ((first, a), (second, b)) = (load(earlier, input?)?, load(later, input?)?);
        Some(between(first, a, second, b))
    })
}

/// Two stages under the same rows as one, if each point of the second needs only the same point of the first.
fn one_stage(first: &Stage, second: &Stage, rows: &[u64], input: Option<Memory>) -> Option<Stage> {
    let points = |stage: &Stage| stage.across.iter().fold(1_u64, |count, &extent| count.saturating_mul(extent));
    let can_share = match (&first.operation, &second.operation) {
        (_, Operation::Map) | (Operation::Map, Operation::Reduce(_) | Operation::Contract { .. }) => true,
        (Operation::Reduce(_), Operation::Reduce(_)) => first.along == second.along,
        _ => false,
    };
    (can_share && points(first) == points(second)).then_some(())?;
    let candidates = [first, second].map(|stage| rows.len()..rows.len() + stage.across.len());
    let digits = match related(&[(first, rows)], &[(second, rows)], candidates, input) {
        Some(digits) => digits,
        None if first.across == second.across => first
            .across
            .iter()
            .enumerate()
            .map(|(axis, &extent)| Digit { axes: [rows.len() + axis; 2], steps: [1, 1], extent })
            .collect(),
        None => return None,
    };
    let across: Vec<u64> = digits.iter().map(|digit| digit.extent).collect();
    let keeps_features = !matches!(first.operation, Operation::Attention { .. })
        || digits
            .last()
            .is_some_and(|digit| (digit.axes[0] + 1, Some(&digit.extent)) == (first.across.len(), first.across.last()));
    (across.iter().product::<u64>() == points(first) && keeps_features).then_some(())?;
    let (first, second) =
        (digits::aligned(first, rows, rows.len(), &digits, 0)?, digits::aligned(second, rows, rows.len(), &digits, 1)?);

    let is_stored = |memory: Memory| first.stores.iter().any(|store| store.memory == memory);
    let is_same_point = |memory: Memory, index: &Index| {
        index.nodes().next().is_none()
            && first.stores.iter().any(|store| (store.memory, &store.index) == (memory, index))
    };
    let needs_result =
        |node: crate::kernel::NodeId| matches!(second.nodes[node].node, Node::Load { memory, .. } if is_stored(memory));
    if second.loads().any(|(_, memory, index)| is_stored(memory) && !is_same_point(memory, index))
        || (first.operation != Operation::Map && second.cone(second.operation.operands()).into_iter().any(needs_result))
    {
        return None;
    }
    let along = if first.operation == Operation::Map { second.along.clone() } else { first.along.clone() };
    let mut builder = Builder::new([rows, &across, &along].concat());
    let axes = same_axes(builder.extents.len());
    let (operation, mut stores) = Rebuild { axes: &axes, ..Rebuild::default() }.copy(&first, &mut builder);
    let first_result = match &operation {
        Operation::Reduce(folds) => folds.iter().map(|fold| fold.inputs.len() as u32).sum(),
        _ => 0,
    };
    let (other, more) =
        Rebuild { axes: &axes, first_result, forwarded: &stores, ..Rebuild::default() }.copy(&second, &mut builder);
    stores.extend(more);
    let operation = match (operation, other) {
        (Operation::Reduce(folds), Operation::Reduce(more)) => Operation::Reduce([folds, more].concat()),
        (Operation::Map, other) | (other, _) => other,
    };
    Some(stage_of(builder, across, along, operation, stores))
}
