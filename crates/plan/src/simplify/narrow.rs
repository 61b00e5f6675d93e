//! Computes only the part of an array that a slice keeps, as when a model's last token alone gives its result.

use gantry_hlo::{ArrayShape, Computation, Dot, Instruction, InstructionId, Op, SliceDim};

/// A range of one dimension.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Window {
    dim: usize,
    start: u64,
    limit: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Nothing,
    Only(Window),
    All,
}

/// Returns whether it changed the computation, which it does only if a dot gets smaller.
pub fn narrow(computation: &mut Computation) -> bool {
    let needs = needs(computation);
    let shrinks =
        |(id, own): (InstructionId, &Instruction)| matches!((&own.op, needs[id.index()]), (Op::Dot(_), Need::Only(_)));
    if !computation.iter().any(shrinks) {
        return false;
    }
    let (mut new, mut copies) = (Computation::default(), Vec::<InstructionId>::new());
    for (id, old) in computation.iter() {
        let mut own = old.clone();
        let (need, asked) = (needs[id.index()], asked(computation, old, needs[id.index()]));
        for (operand, asked) in
            own.operands.iter_mut().zip(asked.unwrap_or_default().into_iter().chain(std::iter::repeat(None)))
        {
            let (is_whole, copy) = (!matches!(needs[operand.index()], Need::Only(_)), copies[operand.index()]);
            *operand = match (asked, new[copy].shape.as_array()) {
                (Some(window), Some(shape)) if is_whole => {
                    let op = Op::Slice(window.of(shape));
                    new.push(Instruction::new(
                        old.name.clone(),
                        window.cut(shape).into(),
                        op,
                        vec![copy],
                        old.origin.clone(),
                    ))
                }
                _ => copy,
            };
        }
        match (need, old.shape.as_array()) {
            (Need::Only(window), Some(shape)) => own.shape = window.cut(shape).into(),
            _ if kept(computation, old).is_some() => own.op = Op::Copy,
            _ => {}
        }
        copies.push(new.push(own));
    }
    computation.parameters.iter_mut().chain([&mut computation.root]).for_each(|id| *id = copies[id.index()]);
    computation.instructions = new.instructions;
    true
}

impl Window {
    fn cut(self, shape: &ArrayShape) -> ArrayShape {
        let extents = self.of(shape).into_iter().map(|dim| dim.limit - dim.start);
        ArrayShape::new(shape.element, extents.collect::<Vec<_>>())
    }

    fn of(self, shape: &ArrayShape) -> Vec<SliceDim> {
        let mut dims: Vec<SliceDim> = shape.dims.iter().map(|&limit| SliceDim { start: 0, limit, stride: 1 }).collect();
        dims[self.dim] = SliceDim { start: self.start, limit: self.limit, stride: 1 };
        dims
    }
}

/// What is needed of each instruction. It is a window only where the instruction can compute just that.
fn needs(computation: &Computation) -> Vec<Need> {
    let mut needs = vec![Need::Nothing; computation.instructions.len()];
    needs[computation.root.index()] = Need::All;
    for (id, instruction) in computation.iter().rev() {
        let windows = asked(computation, instruction, needs[id.index()]).or_else(|| {
            needs[id.index()] = Need::All;
            asked(computation, instruction, Need::All)
        });
        for (position, operand) in instruction.operands.iter().enumerate() {
            let need = windows.as_ref().and_then(|windows| windows[position]).map_or(Need::All, Need::Only);
            let known = &mut needs[operand.index()];
            *known = if [Need::Nothing, need].contains(known) { need } else { Need::All };
        }
    }
    needs
}

/// The window of each operand that an instruction reads, if there is any.
fn asked(computation: &Computation, instruction: &Instruction, need: Need) -> Option<Vec<Option<Window>>> {
    let Need::Only(window) = need else { return kept(computation, instruction).map(|window| vec![Some(window)]) };
    let dims = source_dims(computation, instruction, window.dim)?;
    Some(dims.into_iter().map(|dim| dim.map(|dim| Window { dim, ..window })).collect())
}

/// What a slice keeps, if that is at most half of one dimension.
fn kept(computation: &Computation, slice: &Instruction) -> Option<Window> {
    let Op::Slice(dims) = &slice.op else { return None };
    let whole = computation[slice.operands[0]].shape.as_array().filter(|shape| shape.dynamic.is_empty())?;
    let dim = dims.iter().zip(&whole.dims).position(|(own, &extent)| own.limit - own.start < extent)?;
    let window = Window { dim, start: dims[dim].start, limit: dims[dim].limit };
    (window.of(whole) == *dims && (1..=whole.dims[dim] / 2).contains(&(window.limit - window.start))).then_some(window)
}

/// The dimension of each operand that the result's `dim` runs along, or `None` if the result cannot be cut along it.
fn source_dims(computation: &Computation, instruction: &Instruction, dim: usize) -> Option<Vec<Option<usize>>> {
    let result = instruction.shape.as_array().filter(|shape| shape.elements() > 0)?;
    let operands = instruction.operands.iter().map(|&operand| computation[operand].shape.as_array());
    let operands: Vec<&ArrayShape> = operands.collect::<Option<_>>()?;
    let free = |operand: &ArrayShape, bound: &[usize], nth: usize| {
        (0..operand.rank()).filter(|dim| !bound.contains(dim)).nth(nth)
    };
    Some(match &instruction.op {
        op if op.is_elementwise() => operands.iter().map(|operand| (operand.rank() > 0).then_some(dim)).collect(),
        Op::Broadcast { dims } => {
            vec![dims.iter().position(|&mapped| mapped == dim).filter(|&own| operands[0].dims[own] > 1)]
        }
        Op::Transpose { permutation } => vec![Some(permutation[dim])],
        Op::Reshape => {
            let place = |shape: &ArrayShape, dim: usize| (shape.dims[..dim].iter().product::<u64>(), shape.dims[dim]);
            vec![Some((0..operands[0].rank()).find(|&own| place(operands[0], own) == place(result, dim))?)]
        }
        Op::Reduce { dims, .. } => vec![Some(free(operands[0], dims, dim)?), None],
        Op::Dot(dot) => {
            let Dot { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting } = &**dot;
            let lhs_dims = operands[0].rank() - lhs_contracting.len();
            if dim < lhs_batch.len() {
                vec![Some(lhs_batch[dim]), Some(rhs_batch[dim])]
            } else if dim < lhs_dims {
                vec![free(operands[0], &[&lhs_batch[..], lhs_contracting].concat(), dim - lhs_batch.len()), None]
            } else {
                vec![None, free(operands[1], &[&rhs_batch[..], rhs_contracting].concat(), dim - lhs_dims)]
            }
        }
        _ => return None,
    })
}
