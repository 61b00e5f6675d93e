//! From a simplified computation to its graph.

use gantry_hlo::{
    ArrayShape, Computation, ComputationId, Instruction, InstructionId, InstructionRef, Module, Op, Shape,
};

use rustc_hash::FxHashMap;

use super::{Array, ArrayId, Graph, Item, ItemId, Kind, Loop, State, classify};
use crate::simplify::{state_position, trips_of};

/// The graph of the entry computation, with what it does not need marked dead.
pub fn build(module: &Module) -> Graph<'_> {
    let mut graph = of_computation(module, module.entry, &[]);
    graph.remove_dead(graph.results.clone());
    graph
}

/// A transpose or broadcast that a loop applies to one array of its state itself, so that only the source is in memory.
#[derive(Clone, Copy)]
struct View<'m> {
    leaf: usize,
    at: InstructionRef,
    op: &'m Op,
    source: &'m ArrayShape,
}

fn of_computation<'m>(module: &'m Module, id: ComputationId, views: &[View<'m>]) -> Graph<'m> {
    let computation = &module.computations[id];
    let (mut graph, mut parameters) = (Graph::default(), FxHashMap::default());
    let mut leaves: Vec<Vec<ArrayId>> = Vec::with_capacity(computation.instructions.len());
    for (position, instruction) in computation.iter() {
        let at = InstructionRef { computation: id, instruction: position };
        let operands = || instruction.operands.iter().flat_map(|operand| &leaves[operand.index()]).copied().collect();
        let own = match &instruction.op {
            Op::Tuple | Op::Copy | Op::OptimizationBarrier => operands(),
            Op::GetTupleElement(element) => {
                let tuple = instruction.operands[0];
                let Shape::Tuple(shapes) = &computation[tuple].shape else { unreachable!("the module is verified") };
                // A state tuple may have thousands of elements, and nearly always only arrays.
                let is_flat = shapes.len() == leaves[tuple.index()].len()
                    && shapes.iter().all(|shape| shape.as_array().is_some());
                let start = if is_flat { *element } else { shapes[..*element].iter().map(leaf_count).sum() };
                leaves[tuple.index()][start..start + leaf_count(&shapes[*element])].to_vec()
            }
            Op::Constant(literals) => {
                let shapes = instruction.shape.leaves().into_iter().enumerate();
                let kind = |leaf: usize| Kind::Constant(literals.as_ref().map(|literals| &literals[leaf]));
                shapes
                    .flat_map(|(leaf, shape)| graph.add(at, &instruction.op, Vec::new(), vec![shape], kind(leaf)))
                    .collect()
            }
            Op::Parameter(_) => {
                let mut own = graph.add_plain(module, at, instruction, Vec::new());
                parameters.insert(position, own.clone());
                for &View { leaf, at, op, source } in views {
                    let shape = std::mem::replace(&mut graph.arrays[own[leaf]].shape, source);
                    own[leaf] = graph.add(at, op, vec![own[leaf]], vec![shape], Kind::Light)[0];
                }
                own
            }
            Op::While { condition, body } => graph.add_loop(module, at, operands(), *condition, *body),
            Op::Conditional { branches } => {
                let kind = Kind::Branch(branches.iter().map(|&branch| of_computation(module, branch, &[])).collect());
                graph.add(at, &instruction.op, operands(), instruction.shape.leaves(), kind)
            }
            _ => graph.add_plain(module, at, instruction, operands()),
        };
        leaves.push(own);
    }
    graph.parameters = computation.parameters.iter().flat_map(|parameter| &parameters[parameter]).copied().collect();
    graph.results = leaves.swap_remove(computation.root.index());
    graph
}

fn leaf_count(shape: &Shape) -> usize {
    match shape {
        Shape::Array(_) => 1,
        Shape::Tuple(shapes) => shapes.iter().map(leaf_count).sum(),
    }
}

impl<'m> Graph<'m> {
    fn add(
        &mut self,
        at: InstructionRef,
        op: &'m Op,
        operands: Vec<ArrayId>,
        shapes: Vec<&'m ArrayShape>,
        kind: Kind<'m>,
    ) -> Vec<ArrayId> {
        let item = ItemId::new(self.items.len());
        let outputs: Vec<ArrayId> = (self.arrays.len()..self.arrays.len() + shapes.len()).map(ArrayId::new).collect();
        self.arrays.extend(shapes.into_iter().map(|shape| Array { shape, item }));
        self.items.push(Item { at, op, operands, outputs: outputs.clone(), kind });
        outputs
    }

    fn add_plain(
        &mut self,
        module: &'m Module,
        at: InstructionRef,
        instruction: &'m Instruction,
        operands: Vec<ArrayId>,
    ) -> Vec<ArrayId> {
        let shapes = instruction.shape.leaves();
        let inputs: Vec<&ArrayShape> = operands.iter().map(|&operand| self.shape(operand)).collect();
        match &instruction.op {
            Op::DynamicUpdateSlice if inputs[1].elements() == 0 => vec![operands[0]],
            Op::Scatter { .. } if inputs.last().is_some_and(|updates| updates.elements() == 0) => {
                operands[..shapes.len()].to_vec()
            }
            op => {
                let kind = classify::kind(
                    module,
                    op,
                    &inputs,
                    &shapes,
                    operands.first().is_some_and(|&first| self.is_filled(first)),
                );
                self.add(at, op, operands, shapes, kind)
            }
        }
    }

    fn add_loop(
        &mut self,
        module: &'m Module,
        at: InstructionRef,
        initial: Vec<ArrayId>,
        condition: ComputationId,
        body: ComputationId,
    ) -> Vec<ArrayId> {
        let (instruction, outer) = (&module[at], &module.computations[at.computation]);
        let trip_count = trips_of(module, outer, instruction);
        let views = self.invariant_views(&module.computations[body], &initial);
        let (condition, body) = (of_computation(module, condition, &views), of_computation(module, body, &views));
        let is_fixed = |(&parameter, &result): (&ArrayId, &ArrayId)| {
            body.unreshaped(result) == parameter || body.shape(result).bytes() == 0
        };
        let mut state: Vec<State> = body
            .parameters
            .iter()
            .zip(&body.results)
            .map(|pair| if is_fixed(pair) { State::Invariant } else { State::Carried })
            .collect();
        let mut operands = initial.clone();
        for &View { leaf, .. } in &views {
            (state[leaf], operands[leaf]) = (State::Invariant, self.maker(initial[leaf]).operands[0]);
        }
        let kind = Kind::Loop(Box::new(Loop { condition, body, trip_count, state: state.clone() }));
        let outputs = self.add(at, &instruction.op, operands, instruction.shape.leaves(), kind);
        (0..state.len())
            .map(|leaf| if state[leaf] == State::Invariant { initial[leaf] } else { outputs[leaf] })
            .collect()
    }

    /// A transpose that changes the minor dimension stays outside, since every trip would then load with a stride.
    fn invariant_views(&self, body: &Computation, initial: &[ArrayId]) -> Vec<View<'m>> {
        let next = &body[body.root];
        let view = |(leaf, (&array, &next)): (usize, (&ArrayId, &InstructionId))| {
            let maker = self.maker(array);
            let is_cheap = match maker.op {
                Op::Transpose { permutation } => permutation.last().is_some_and(|minor| minor + 1 == permutation.len()),
                op => matches!(op, Op::Broadcast { .. }),
            };
            (is_cheap && maker.is_view() && state_position(body, next) == Some(leaf)).then(|| View {
                leaf,
                at: maker.at,
                op: maker.op,
                source: self.shape(maker.operands[0]),
            })
        };
        let is_flat = |shapes: &[Shape]| shapes.iter().all(|shape| shape.as_array().is_some());
        match (&next.op, &next.shape) {
            (Op::Tuple, Shape::Tuple(shapes)) if is_flat(shapes) => {
                initial.iter().zip(&next.operands).enumerate().filter_map(view).collect()
            }
            _ => Vec::new(),
        }
    }
}
