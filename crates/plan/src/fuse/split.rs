//! Changes how a finished stage's work is divided: short axes are unrolled, and long reductions are cut in two.

use gantry_hlo::{ArrayShape, ElementType};

use super::draft::{Draft, Job, MOST_NODES, loaded, single, written};
use super::materialise::SHORT_AXIS;
use super::rebuild::{Rebuild, same_axes, stage_of};
use super::{Fuser, axes};
use crate::cost::kernel::{DIVISION, weight};
use crate::device::DeviceKind;
use crate::kernel::{Axes, Binary, Fold, Index, Memory, Node, NodeId, Operation, Scalar, Stage, Store, Type};
use crate::launch;
use crate::lower::{Builder, binary_function};
use crate::program::{Source, Unfused, ValueId};

impl Fuser<'_> {
    pub(super) fn reshape(&mut self, job: Job) -> Vec<Job> {
        let Job::Kernel(mut draft) = job else { return vec![job] };
        if let Some(drafts) = self.share_rows(&draft) {
            return drafts.into_iter().map(Job::Kernel).collect();
        }
        let part = &mut draft.parts[0];
        if let [stage] = part.stages.as_mut_slice()
            && let Some(shorter) = unrolled(stage)
        {
            *stage = shorter;
            axes::normalise(part);
        }
        let pieces = match part.stages.as_slice() {
            [Stage { operation: Operation::Reduce(_) | Operation::Contract { .. }, along, .. }]
                if !along.is_empty() =>
            {
                match self.device.kind {
                    DeviceKind::Cpu => launch::cpu::reduction_split(part, self.device),
                    _ => launch::gpu::reduction_split(part, self.device),
                }
            }
            _ => 1,
        };
        let first = (pieces > 1).then(|| self.cut(&mut draft, pieces)).flatten();
        first.into_iter().chain([draft]).map(Job::Kernel).collect()
    }

    /// Returns the kernel that folds each piece, and leaves the draft to fold the pieces.
    fn cut(&mut self, draft: &mut Draft, pieces: u64) -> Option<Draft> {
        let stage = &draft.parts[0].stages[0];
        let mut partial = in_pieces(stage, pieces)?;
        let mut folds = match &stage.operation {
            Operation::Reduce(folds) => folds.clone(),
            _ => Vec::new(),
        };
        let mut total = stage.clone();
        if let Operation::Contract { lhs, .. } = stage.operation {
            let ty = stage.nodes[lhs].ty;
            folds.push(Fold {
                inputs: vec![lhs],
                identity: vec![interned(&mut total, ty, Node::constant(0))],
                combiner: binary_function(Binary::Add, ty),
            });
        }
        let dims = partial.across.clone();
        total.along = dims[..dims.len() - stage.across.len()].to_vec();
        let strides = ArrayShape::new(ElementType::F32, dims.clone()).strides();
        let index = |axis_of: &dyn Fn(usize) -> usize| {
            strides
                .iter()
                .enumerate()
                .fold(Index::default(), |sum, (dim, &stride)| sum.plus(&Index::axis(axis_of(dim)), stride as i64))
        };
        let (stored_at, loaded_at) =
            (index(&|dim| dim), index(&|dim| dim.checked_sub(total.along.len()).unwrap_or(stage.across.len() + dim)));
        let mut apart = Vec::new();
        for (number, input) in folds.iter_mut().flat_map(|fold| &mut fold.inputs).enumerate() {
            let ty = stage.nodes[*input].ty;
            let value =
                self.add_value(ArrayShape::new(element_of(ty), dims.clone()), draft.instructions[0], Source::Variable);
            let (memory, result) = (Memory::Argument(value.0), interned(&mut partial, ty, Node::Result(number as u32)));
            partial.stores.push(Store { memory, index: stored_at.clone(), value: result });
            *input = interned(&mut total, ty, Node::Load { memory, index: loaded_at.clone(), guard: None });
            apart.push((value, Unfused::Split));
        }
        total.operation = Operation::Reduce(folds);
        let [partial, total] = [partial, total].map(|mut stage| {
            stage.remove_dead();
            let mut part = single(stage);
            axes::normalise(&mut part);
            part
        });
        let values = |part: &crate::kernel::Part| -> Vec<ValueId> {
            part.stages.iter().flat_map(|stage| loaded(stage).chain(written(stage))).collect()
        };
        let reads_updated = values(&partial).iter().any(|value| draft.updates.iter().any(|(_, new)| new == value));
        (self.can_bind(values(&partial)) && self.can_bind(values(&total)) && !reads_updated).then_some(())?;
        let first = Draft { parts: vec![partial], updates: Vec::new(), ..draft.clone() };
        draft.parts = vec![total];
        draft.apart.extend(apart);
        Some(first)
    }
}

fn interned(stage: &mut Stage, ty: Type, node: Node) -> NodeId {
    let scalar = Scalar { ty, node };
    NodeId::new(stage.nodes.iter().position(|other| *other == scalar).unwrap_or_else(|| {
        stage.nodes.push(scalar);
        stage.nodes.len() - 1
    }))
}

pub(super) fn element_of(ty: Type) -> ElementType {
    match ty {
        Type::Bool => ElementType::Pred,
        Type::I32 => ElementType::S32,
        Type::U32 => ElementType::U32,
        Type::I64 => ElementType::S64,
        Type::U64 => ElementType::U64,
        Type::F32 => ElementType::F32,
        Type::F64 => ElementType::F64,
    }
}

/// The stage's operation with about `pieces` of its major `along` points as new leading `across` axes, and no stores.
fn in_pieces(stage: &Stage, pieces: u64) -> Option<Stage> {
    // Whole axes go first. The next is cut, at a divisor if there is one near.
    let (mut outer, mut missing) = (Vec::new(), pieces);
    while outer.len() + 1 < stage.along.len() && stage.along[outer.len()] <= missing {
        missing /= stage.along[outer.len()];
        outer.push(stage.along[outer.len()]);
    }
    let (whole, extent) = (outer.len(), stage.along[outer.len()]);
    let wanted = missing.min(extent / 2).max(1);
    let count = (wanted.div_ceil(2)..=wanted)
        .rev()
        .chain(wanted + 1..=(wanted + wanted / 2).min(extent / 2))
        .find(|&count| extent.is_multiple_of(count) && (count > 1 || wanted == 1));
    let length = count.map_or_else(
        || extent.div_ceil(wanted).next_multiple_of(if extent / wanted >= 64 { 16 } else { 1 }),
        |count| extent / count,
    );
    outer.extend(Some(extent.div_ceil(length)).filter(|&count| count > 1));
    if outer.is_empty() || stage.across.len() + stage.along.len() >= Axes::MOST {
        return None;
    }

    let (across, along) = ([outer.as_slice(), &stage.across].concat(), [&[length], &stage.along[whole + 1..]].concat());
    let mut axes: Vec<Index> = (outer.len()..across.len())
        .chain(0..whole)
        .chain(across.len()..across.len() + along.len())
        .map(Index::axis)
        .collect();
    let cut = stage.across.len() + whole;
    if outer.len() > whole {
        axes[cut].add_term(crate::kernel::Term::Axis(whole as u32), length as i64);
    }
    let mut builder = Builder::new([across.as_slice(), &along].concat());
    let inside = builder.in_range(&axes[cut], extent as i64);
    let (mut operation, _) = Rebuild { axes: &axes, guard: inside.map(|inside| (cut, inside)), ..Rebuild::default() }
        .copy(stage, &mut builder);
    match &mut operation {
        Operation::Reduce(folds) => {
            for (input, &identity) in folds.iter_mut().flat_map(|fold| fold.inputs.iter_mut().zip(&fold.identity)) {
                *input = builder.guarded(inside, *input, identity);
            }
        }
        Operation::Contract { lhs, rhs } => {
            let zero = builder.number(builder.ty(*lhs), 0);
            [lhs, rhs].into_iter().for_each(|factor| *factor = builder.guarded(inside, *factor, zero));
        }
        _ => return None,
    }
    Some(Stage { across, along, nodes: builder.nodes, operation, stores: Vec::new() })
}

/// The stage with a short axis written out, if its points would otherwise each repeat costly work.
fn unrolled(stage: &Stage) -> Option<Stage> {
    if !matches!(stage.operation, Operation::Map | Operation::Reduce(_))
        || stage.across.iter().all(|&extent| extent > SHORT_AXIS)
    {
        return None;
    }
    let (dependence, all) = (stage.dependence(0), Axes::below(stage.across.len() + stage.along.len()));
    let shared = |axis: usize| {
        stage
            .nodes
            .iter()
            .zip(&dependence)
            .filter(|(_, axes)| axes.with(axis) == all && **axes != all)
            .map(|(scalar, _)| weight(&scalar.node))
            .sum::<f64>()
    };
    let is_short = |axis: &usize| {
        stage.across[*axis] <= SHORT_AXIS && stage.nodes.len() * stage.across[*axis] as usize <= MOST_NODES
    };
    let axis = (0..stage.across.len()).rev().filter(is_short).find(|&axis| shared(axis) >= 2.0 * DIVISION)?;

    let mut across = stage.across.clone();
    let extent = across.remove(axis);
    let mut builder = Builder::new([across.as_slice(), &stage.along].concat());
    let (mut folds, mut stores): (Vec<Fold>, _) = (Vec::new(), Vec::new());
    for position in 0..extent as i64 {
        let mut axes = same_axes(builder.extents.len());
        axes.insert(axis, Index::constant(position));
        let first_result = folds.iter().map(|fold| fold.inputs.len() as u32).sum();
        let (operation, own) = Rebuild { axes: &axes, first_result, ..Rebuild::default() }.copy(stage, &mut builder);
        stores.extend(own);
        if let Operation::Reduce(own) = operation {
            folds.extend(own);
        }
    }
    let operation = if folds.is_empty() { Operation::Map } else { Operation::Reduce(folds) };
    Some(stage_of(builder, across, stage.along.clone(), operation, stores))
}
