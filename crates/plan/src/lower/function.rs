//! Combiners and comparators.

use gantry_hlo::{Computation, ElementType, InstructionId, Op};

use super::{Builder, constant, elementwise};
use crate::kernel::{Binary, Function, Node, NodeId, Type};

/// Whether a computation is only elementwise work on single elements, and so can be a [`Function`].
pub fn is_scalar(computation: &Computation) -> bool {
    computation.iter().all(|(id, instruction)| match (&instruction.op, instruction.shape.as_array()) {
        (Op::Tuple, _) => id == computation.root,
        (_, None) => false,
        (op, Some(shape)) => {
            let moves = matches!(
                op,
                Op::Parameter(_) | Op::Constant(Some(_)) | Op::Reshape | Op::Broadcast { .. } | Op::BitcastConvert
            );
            shape.elements() == 1 && !shape.element.is_complex() && (moves || elementwise::is_native(op))
        }
    })
}

/// The associative and commutative operation that is all a combiner does. Narrow types then accumulate widened.
pub fn simple_combiner(combiner: &Computation) -> Option<Binary> {
    simple_result(combiner, combiner.root, combiner.parameters.as_slice().try_into().ok()?)
}

/// Such an operation for each result, if the combiner folds each of its arrays on its own.
pub fn simple_combiners(combiner: &Computation) -> Option<Vec<Binary>> {
    let root = &combiner[combiner.root];
    let results = if root.op == Op::Tuple { root.operands.clone() } else { vec![combiner.root] };
    let pairs = combiner.parameters.iter().zip(combiner.parameters.get(results.len()..)?);
    results.into_iter().zip(pairs).map(|(result, (&x, &y))| simple_result(combiner, result, [x, y])).collect()
}

fn simple_result(combiner: &Computation, result: InstructionId, [x, y]: [InstructionId; 2]) -> Option<Binary> {
    use Binary::{Add, And, Maximum, Minimum, Multiply, Or, Xor};
    let root = &combiner[result];
    let (Op::Binary(op), &[a, b]) = (&root.op, root.operands.as_slice()) else { return None };
    let op = elementwise::binary_of(*op, root.shape.as_array()?.element)?;
    (([a, b] == [x, y] || [a, b] == [y, x]) && matches!(op, Add | Multiply | Maximum | Minimum | And | Or | Xor))
        .then_some(op)
}

/// A function whose results `body` makes from its parameters.
pub fn function(parameters: Vec<Type>, body: impl FnOnce(&mut Builder, &[NodeId]) -> Vec<NodeId>) -> Function {
    let mut builder = Builder::default();
    let arguments: Vec<NodeId> =
        parameters.iter().enumerate().map(|(number, &ty)| builder.push(ty, Node::Parameter(number as u32))).collect();
    let mut results = body(&mut builder, &arguments);
    let (nodes, positions) = crate::kernel::without_dead(builder.nodes, results.iter().copied());
    results.iter_mut().for_each(|result| *result = positions[result.index()]);
    Function { parameters, nodes, results }
}

pub fn binary_function(op: Binary, ty: Type) -> Function {
    function(vec![ty, ty], |builder, arguments| vec![builder.binary(op, arguments[0], arguments[1])])
}

/// A computation for which [`is_scalar`] holds.
pub fn lowered(computation: &Computation) -> Function {
    let parameters: Vec<Type> =
        computation.parameters.iter().map(|&parameter| Type::of(element_of(computation, parameter))).collect();
    match simple_combiner(computation) {
        Some(op) => binary_function(op, parameters[0]),
        None => function(parameters, |builder, arguments| builder.call(computation, arguments)),
    }
}

fn element_of(computation: &Computation, id: InstructionId) -> ElementType {
    computation[id].shape.as_array().map_or(ElementType::Token, |shape| shape.element)
}

impl Builder {
    /// The results of a computation for which [`is_scalar`] holds.
    pub fn call(&mut self, computation: &Computation, arguments: &[NodeId]) -> Vec<NodeId> {
        let mut values: Vec<NodeId> = Vec::with_capacity(computation.instructions.len());
        for (id, instruction) in computation.iter() {
            let operands: Vec<NodeId> = instruction.operands.iter().map(|operand| values[operand.index()]).collect();
            let element = element_of(computation, id);
            values.push(match (&instruction.op, instruction.operands.last()) {
                (Op::Tuple, _) => return operands,
                (Op::Parameter(number), _) => arguments[*number],
                (Op::Constant(Some(literals)), _) => {
                    self.constant(Type::of(element), constant::widened(element, literals[0].bytes()))
                }
                (op, last) => self.elementwise(
                    op,
                    &operands,
                    last.map_or(element, |&last| element_of(computation, last)),
                    element,
                ),
            });
        }
        vec![values[computation.root.index()]]
    }

    pub fn identity(&mut self, op: Binary, ty: Type) -> NodeId {
        // Plus zero, so that back ends may start sums from cleared registers. The initial value is added afterwards.
        let bits = if op == Binary::Add { 0 } else { constant::right_identity(op, ty).unwrap_or(0) };
        self.constant(ty, bits)
    }
}
