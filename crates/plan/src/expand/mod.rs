//! Rewrites composite operations into those that fusion lowers.
//!
//! Three passes run in turn, each only if the module needs it. The first replaces composite operations, the second
//! splits complex arrays into their parts, and the third holds types of at most 8 bits in `u8`. Each may emit what a
//! later one removes. What cannot be rewritten is left for fusion to refuse.

mod batch_norm;
mod builder;
mod complex;
mod fft;
mod fit;
mod linalg;
mod random;
mod special;
mod structure;
mod tiny;
mod value;

use gantry_hlo::{ArrayShape, BinaryOp, ElementType, Instruction, LibraryCall, Module, Op, UnaryOp};

use self::builder::{Site, rewrite};
use self::value::Value;
use crate::Plan;

/// The result may contain calls. A complex port `c64[dims]` becomes `f32[dims,2]`, and a tiny one `u8[dims]`.
pub fn expand(mut module: Module) -> Module {
    let any = |module: &Module, test: &dyn Fn(&Instruction) -> bool| {
        module.computations.iter().flat_map(|computation| &computation.instructions).any(test)
    };
    if any(&module, &|instruction| is_composite(&instruction.op)) {
        module = rewrite(module, composite);
    }
    if any(&module, &|instruction| builder::holds(&instruction.shape, ElementType::is_complex)) {
        module = complex::split(module);
    }
    if any(&module, &|instruction| builder::holds(&instruction.shape, ElementType::is_tiny)) {
        module = rewrite(module, tiny::widen);
    }
    module
}

/// Gives the ports of an expanded module's plan the types that its caller knows. Their bytes are the same.
pub(crate) fn restore_ports(plan: &mut Plan, original: &Module) {
    let entry = original.entry();
    let shapes = entry.parameters.iter().chain([&entry.root]).flat_map(|&id| entry[id].shape.leaves());
    for (port, shape) in plan.parameters.iter_mut().chain(&mut plan.results).zip(shapes) {
        if shape.element != port.shape.element {
            port.shape = ArrayShape { layout: None, ..shape.clone() };
        }
    }
}

fn is_composite(op: &Op) -> bool {
    match *op {
        Op::Unary(op) => op > UnaryOp::Tan || matches!(op, UnaryOp::Real | UnaryOp::Imag),
        Op::Binary(op) => op >= BinaryOp::NextAfter,
        Op::Bitcast
        | Op::SelectAndScatter { .. }
        | Op::Map { .. }
        | Op::Fft { .. }
        | Op::Cholesky { .. }
        | Op::TriangularSolve { .. }
        | Op::RngBitGenerator(_)
        | Op::BatchNormInference { .. }
        | Op::BatchNormTraining { .. }
        | Op::BatchNormGrad { .. }
        | Op::CustomCall(_)
        | Op::Unknown(_) => true,
        _ => false,
    }
}

fn composite<'b>(site: &Site<'b, '_>) -> Option<Value<'b>> {
    if !is_composite(&site.op) {
        return None;
    }
    let (operands, shapes) = (&site.operands[..], site.instruction.shape.leaves());
    let call = LibraryCall::of(site.computation, site.instruction);
    if call == Some(LibraryCall::Identity) {
        return Some(operands[0]);
    }
    let is_dynamic = |&id| site.computation[id].shape.leaves().iter().any(|array| !array.dynamic.is_empty());
    if site.instruction.operands.iter().any(is_dynamic) || is_dynamic(&site.id) {
        return None;
    }
    let results = match site.op {
        Op::Unary(_) if operands[0].element().is_complex() => return None,
        Op::Unary(op) => vec![special::unary(op, operands[0])],
        Op::Binary(op) => vec![special::binary(op, operands[0], operands[1])],
        Op::Bitcast => {
            let from = site.computation[site.instruction.operands[0]].shape.as_array()?;
            vec![structure::bitcast(operands[0], from, site.instruction.shape.as_array()?)?]
        }
        Op::SelectAndScatter { ref window, select, scatter } => {
            vec![structure::select_and_scatter(operands, window, select, scatter)]
        }
        Op::Map { computation } => vec![structure::map(computation, operands)],
        Op::Fft { kind, ref lengths } => vec![fft::fft(operands[0], kind, lengths, shapes[0])?],
        Op::Cholesky { lower } => vec![linalg::cholesky(operands[0], lower)],
        Op::TriangularSolve { left_side, lower, unit_diagonal, transpose_a } => {
            let call = LibraryCall::TriangularSolve { left_side, lower, unit_diagonal, transpose_a };
            linalg::lapack(call, operands, &shapes)?
        }
        Op::RngBitGenerator(algorithm) => random::bits(algorithm, operands[0], shapes[1])?,
        Op::BatchNormInference { epsilon, feature_dim } => batch_norm::inference(operands, epsilon, feature_dim),
        Op::BatchNormTraining { epsilon, feature_dim } => batch_norm::training(operands, epsilon, feature_dim),
        Op::BatchNormGrad { epsilon, feature_dim } => batch_norm::gradient(operands, epsilon, feature_dim),
        _ => match call? {
            LibraryCall::TopK => structure::top_k(operands[0], &shapes)?,
            LibraryCall::ApproximateTopK { dim, .. } => {
                structure::sort_and_cut(operands, dim, *site.op.computations().first()?, &shapes)
            }
            call => linalg::lapack(call, operands, &shapes)?,
        },
    };
    let mut results = results.into_iter().zip(shapes).map(|(value, shape)| value.convert(shape.element));
    Some(site.builder.assemble(&site.instruction.shape, &mut |_| results.next().expect("one result for each array")))
}
