//! Runs computations, one instruction at a time.

use std::mem::take;
use std::ops::Range;

use gantry_hlo::{
    ArrayShape, Computation, ComputationId, ElementType, Instruction, InstructionRef, LibraryCall, Literal, Module, Op,
    Shape,
};

use crate::array::{Elements, tabulate, zeros};
use crate::function::Function;
use crate::movement::{self, integer_at};
use crate::{batch_norm, bit_generator, contract, fft, indexing, linalg, reduce, scalar, sort, support};

/// The arrays of an array or tuple, depth first.
type Value = Vec<Literal>;

pub struct Interpreter<'a> {
    pub module: &'a Module,
    pub observe: &'a mut dyn FnMut(InstructionRef, &mut [Literal]),
}

/// Where one element of a tuple stands among the tuple's arrays.
pub fn element_range(tuple: &Shape, index: usize) -> Range<usize> {
    fn arrays(shape: &Shape) -> usize {
        if let Shape::Tuple(shapes) = shape { shapes.iter().map(arrays).sum() } else { 1 }
    }
    let Shape::Tuple(shapes) = tuple else { unreachable!("the verifier requires a tuple") };
    let start = shapes[..index].iter().map(arrays).sum();
    start..start + arrays(&shapes[index])
}

impl Interpreter<'_> {
    pub fn call(&mut self, id: ComputationId, mut arguments: Vec<Value>) -> Value {
        let computation = &self.module.computations[id];
        let mut uses = support::uses(computation);
        let mut values = vec![Value::new(); computation.instructions.len()];
        for (at, instruction) in computation.iter() {
            if uses[at.index()] == 0 {
                continue;
            }
            // The last user takes a value, which frees it and lets an update work in place.
            let operands = instruction.operands.iter().map(|operand| {
                uses[operand.index()] -= 1;
                let value = &mut values[operand.index()];
                if uses[operand.index()] == 0 { take(value) } else { value.clone() }
            });
            let mut value = match instruction.op {
                Op::Parameter(number) => take(&mut arguments[number]),
                _ => self.evaluate(computation, instruction, operands.collect()),
            };
            (self.observe)(InstructionRef { computation: id, instruction: at }, &mut value);
            values[at.index()] = value;
        }
        values.swap_remove(computation.root.index())
    }

    fn evaluate(&mut self, computation: &Computation, instruction: &Instruction, mut operands: Vec<Value>) -> Value {
        match &instruction.op {
            Op::Call(computation) | Op::Fusion { computation, .. } => self.call(*computation, operands),
            Op::While { condition, body } => {
                while integer_at(&self.call(*condition, operands.clone())[0], 0) != 0 {
                    operands = vec![self.call(*body, operands)];
                }
                operands.swap_remove(0)
            }
            Op::Conditional { branches } => {
                let selector = &operands[0][0];
                let branch = match (selector.shape().element, usize::try_from(integer_at(selector, 0))) {
                    (ElementType::Pred, Ok(holds)) => usize::from(holds == 0),
                    (_, index) => index.unwrap_or(usize::MAX).min(branches.len() - 1),
                };
                self.call(branches[branch], vec![operands.swap_remove(1 + branch)])
            }
            Op::GetTupleElement(index) => {
                operands[0][element_range(&computation[instruction.operands[0]].shape, *index)].to_vec()
            }
            _ => self.compute(computation, instruction, operands.into_iter().flatten().collect()),
        }
    }

    fn compute(&self, computation: &Computation, instruction: &Instruction, mut operands: Vec<Literal>) -> Value {
        let shapes = instruction.shape.leaves();
        let function = |id| Function::new(self.module, id);
        match instruction.op {
            Op::Tuple | Op::OptimizationBarrier | Op::Copy => operands,
            Op::Constant(ref literals) => literals.clone().unwrap_or_default(),
            Op::Bitcast => {
                let from = computation[instruction.operands[0]].shape.leaves()[0];
                vec![movement::bitcast(&operands[0], from, shapes[0])]
            }
            Op::DynamicUpdateSlice => {
                let operand = operands.remove(0);
                vec![movement::dynamic_update_slice(operand, &operands[0], &operands[1..])]
            }
            Op::Scatter { ref indexing, combiner, .. } => indexing::scatter(operands, indexing, function(combiner)),
            Op::Reduce { ref dims, combiner } => reduce::reduce(&operands, dims, function(combiner), &shapes),
            Op::ReduceWindow { ref window, combiner } => {
                reduce::reduce_window(&operands, window, function(combiner), &shapes)
            }
            Op::SelectAndScatter { ref window, select, scatter } => {
                vec![reduce::select_and_scatter(&operands, window, function(select), function(scatter))]
            }
            Op::Map { computation } => {
                let (mut function, operands) = (function(computation), operands.iter().map(Elements::of));
                vec![tabulate(shapes[0], |index| function.call(operands.clone().map(|operand| operand.get(index)))[0])]
            }
            Op::Sort { dim, comparator, .. } => sort::sort(&operands, dim, function(comparator), &shapes),
            Op::TopK { largest, .. } => sort::top_k(&operands[0], largest, &shapes),
            Op::RngBitGenerator(algorithm) => bit_generator::bits(algorithm, &operands[0], shapes[1]),
            Op::BatchNormInference { epsilon, feature_dim } => batch_norm::inference(&operands, epsilon, feature_dim),
            Op::BatchNormTraining { epsilon, feature_dim } => batch_norm::training(&operands, epsilon, feature_dim),
            Op::BatchNormGrad { epsilon, feature_dim } => batch_norm::gradient(&operands, epsilon, feature_dim),
            Op::CustomCall(_) | Op::Unknown(_) => match LibraryCall::of(computation, instruction) {
                Some(LibraryCall::Identity) => operands[..shapes.len()].to_vec(),
                Some(LibraryCall::TopK) => sort::top_k(&operands[0], true, &shapes),
                Some(LibraryCall::ApproximateTopK { dim, comparator }) => {
                    sort::sort(&operands[..shapes.len()], dim, function(comparator), &shapes)
                }
                Some(call) => linalg::lapack(call, &operands, &shapes),
                None => unreachable!("unknown operations are refused before a run"),
            },
            ref op => vec![array(op, &operands, shapes[0])],
        }
    }
}

/// The operations that call nothing and give one array.
fn array(op: &Op, operands: &[Literal], shape: &ArrayShape) -> Literal {
    match *op {
        Op::AfterAll => zeros(shape),
        Op::Iota { dim } => {
            let ramp = ArrayShape::new(shape.element, [if shape.elements() == 0 { 0 } else { shape.dims[dim] }]);
            let ramp = tabulate(&ramp, |index| scalar::convert(ElementType::U64, shape.element, index as u128));
            movement::broadcast(&ramp, &[dim], &shape.dims)
        }
        Op::BitcastConvert => movement::bitcast_convert(&operands[0], shape),
        Op::Reshape => movement::reshape(&operands[0], shape),
        Op::Broadcast { ref dims } => movement::broadcast(&operands[0], dims, &shape.dims),
        Op::Transpose { ref permutation } => movement::transpose(&operands[0], permutation),
        Op::Reverse { ref dims } => movement::reverse(&operands[0], dims),
        Op::Slice(ref slices) => movement::slice(&operands[0], slices, &shape.dims),
        Op::Pad(ref padding) => movement::pad(&operands[0], &operands[1], padding, &shape.dims),
        Op::Concatenate { dim } => movement::concatenate(operands, dim, shape),
        Op::DynamicSlice => movement::dynamic_slice(&operands[0], &operands[1..], &shape.dims),
        Op::Gather { ref indexing, .. } => indexing::gather(&operands[0], &operands[1], indexing, shape),
        Op::Dot(ref dot) => contract::dot(&operands[0], &operands[1], dot, shape),
        Op::Convolution(ref convolution) => contract::convolution(&operands[0], &operands[1], convolution, shape),
        Op::Fft { kind, ref lengths } => fft::fft(&operands[0], kind, lengths, shape),
        Op::Cholesky { lower } => linalg::cholesky(&operands[0], lower),
        Op::TriangularSolve { left_side, lower, unit_diagonal, transpose_a } => {
            let call = LibraryCall::TriangularSolve { left_side, lower, unit_diagonal, transpose_a };
            linalg::lapack(call, operands, &[shape]).swap_remove(0)
        }
        _ => elementwise(op, operands, shape),
    }
}

fn elementwise(op: &Op, operands: &[Literal], shape: &ArrayShape) -> Literal {
    // A scalar operand has the step 0.
    let sources: [_; 3] = std::array::from_fn(|place| {
        operands.get(place).map(|operand| (Elements::of(operand), usize::from(operand.shape().rank() > 0)))
    });
    let from = operands[0].shape().element;
    tabulate(shape, |index| {
        let arguments = sources.map(|source| source.map_or(0, |(elements, step)| elements.get(index * step)));
        scalar::apply(op, from, shape.element, arguments)
    })
}
