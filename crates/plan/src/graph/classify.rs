//! Says how an instruction is lowered, or why it cannot be.

use gantry_hlo::{ArrayShape, Indexing, Module, Op};

use super::Kind;
use crate::lower;

/// A reduction or product over this many elements is cheaper written out than as a loop.
const LONGEST_UNROLLED: u64 = 4;
/// Pooling up to 3×3 is written out too, so that it can be the prologue of what follows.
const LARGEST_UNROLLED_WINDOW: u64 = 9;
/// Two arrays' worth of dimensions, some of them split, must fit a stage's set of axes.
const MOST_DIMENSIONS: usize = 24;

/// `starts_filled` says whether the first operand is one scalar repeated.
pub fn kind<'m>(
    module: &Module,
    op: &Op,
    operands: &[&ArrayShape],
    results: &[&ArrayShape],
    starts_filled: bool,
) -> Kind<'m> {
    let along = |dims: &[usize]| dims.iter().fold(1_u64, |count, &dim| count.saturating_mul(operands[0].dims[dim]));
    let is_short = |length: u64| (1..=LONGEST_UNROLLED).contains(&length);
    let kind = match op {
        Op::Parameter(_) => return Kind::Parameter,
        Op::AfterAll => return Kind::Empty,
        Op::CustomCall(call) => {
            return Kind::Opaque(format!("the custom call `{}` is not one that Gantry implements", call.target));
        }
        Op::Call(_) | Op::Fusion { .. } => {
            return Kind::Opaque("inlining this call would make the module too large".into());
        }
        Op::Unknown(_) => return unsupported(op),
        _ if results.iter().all(|result| result.bytes() == 0) => return Kind::Empty,
        Op::Reduce { dims, .. } if results.len() == 1 && is_short(along(dims)) => Kind::Light,
        Op::Dot(dot) if is_short(along(&dot.lhs_contracting)) => Kind::Light,
        Op::ReduceWindow { window, .. }
            if results.len() == 1
                && window.iter().fold(1, |count, dim| dim.size.saturating_mul(count)) <= LARGEST_UNROLLED_WINDOW =>
        {
            Kind::Light
        }
        // The gradient of `take_along_axis`. Choosing at every element saves filling the array first.
        Op::Scatter { indexing, .. }
            if results.len() == 1 && starts_filled && has_one_window_a_batch(indexing, operands[1]) =>
        {
            Kind::Light
        }
        Op::Dot(_)
        | Op::Convolution(_)
        | Op::Reduce { .. }
        | Op::ReduceWindow { .. }
        | Op::Sort { .. }
        | Op::TopK { .. }
        | Op::Scatter { .. } => Kind::Heavy,
        Op::Iota { .. }
        | Op::BitcastConvert
        | Op::Reshape
        | Op::Broadcast { .. }
        | Op::Transpose { .. }
        | Op::Reverse { .. }
        | Op::Slice(_)
        | Op::Pad(_)
        | Op::Concatenate { .. }
        | Op::DynamicSlice
        | Op::DynamicUpdateSlice
        | Op::Gather { .. } => Kind::Light,
        _ if lower::is_native(op) => Kind::Light,
        _ => return unsupported(op),
    };
    let shapes = || operands.iter().chain(results);
    if let Some(shape) = shapes().find(|shape| shape.element.is_complex()) {
        return Kind::Opaque(format!("`{}` is not supported on {}", op.opcode(), shape.element));
    }
    if shapes().any(|shape| shape.dims.iter().filter(|&&extent| extent > 1).count() > MOST_DIMENSIONS) {
        return Kind::Opaque(format!("a kernel's arrays can have {MOST_DIMENSIONS} dimensions at most"));
    }
    if matches!(op, Op::BitcastConvert)
        && shapes().any(|shape| shape.element.is_tiny())
        && operands[0].dims != results[0].dims
    {
        return Kind::Opaque("`bitcast-convert` cannot pack or unpack types this narrow".into());
    }
    match op.computations().into_iter().map(|id| &module.computations[id]).find(|callee| !lower::is_scalar(callee)) {
        Some(callee) => {
            Kind::Opaque(format!("its computation `{}` does more than elementwise work on scalars", callee.name))
        }
        None => kind,
    }
}

pub fn has_one_window_a_batch(indexing: &Indexing, indices: &ArrayShape) -> bool {
    let mut dims = indices.dims.iter().enumerate();
    dims.all(|(dim, &extent)| {
        extent == 1 || dim == indexing.index_vector_dim || indexing.indices_batching_dims.contains(&dim)
    })
}

fn unsupported<'m>(op: &Op) -> Kind<'m> {
    Kind::Opaque(format!("`{}` is not an operation that Gantry can run", op.opcode()))
}
