//! Dots, convolutions and attention.

use gantry_hlo::{Convolution, Dot, Op};

use super::folds::{interleaved, points};
use super::{Emitter, Lowered, Phase, Place, function};
use crate::graph::{Attention, Item};
use crate::kernel::{Axes, Binary, Fold, Index, Node, NodeId, Operation, Type};
use crate::program::ValueId;

/// The coordinates in a dot's two operands, of ranks `ranks`, for one result element and one contracted point.
fn operand_coordinates(dot: &Dot, ranks: [usize; 2], at: &[Index], along: &[Index]) -> [Vec<Index>; 2] {
    let (batch, free) = at.split_at(dot.lhs_batch.len());
    let (lhs_free, rhs_free) = free.split_at(ranks[0] - batch.len() - along.len());
    let shared = [batch, along].concat();
    [
        interleaved(ranks[0], &[dot.lhs_batch.as_slice(), &dot.lhs_contracting].concat(), &shared, lhs_free),
        interleaved(ranks[1], &[dot.rhs_batch.as_slice(), &dot.rhs_contracting].concat(), &shared, rhs_free),
    ]
}

fn sum_and_product(ty: Type) -> (Binary, Binary) {
    if ty == Type::Bool { (Binary::Or, Binary::And) } else { (Binary::Add, Binary::Multiply) }
}

impl Emitter<'_, '_> {
    fn contracted(&self, item: &Item, dot: &Dot) -> Vec<u64> {
        dot.lhs_contracting.iter().map(|&dim| self.graph.shape(item.operands[0]).dims[dim]).collect()
    }

    /// The two factors of one term, in the type of the sum.
    fn factors(&mut self, item: &Item, dot: &Dot, at: &[Index], along: &[Index], guard: Option<NodeId>) -> [NodeId; 2] {
        let ty = Type::of(self.graph.shape(item.outputs[0]).element);
        let [lhs, rhs] =
            operand_coordinates(dot, [0, 1].map(|side| self.graph.shape(item.operands[side]).rank()), at, along);
        [(0, lhs), (1, rhs)].map(|(side, coordinates)| {
            let factor = self.element_at(item.operands[side], coordinates, guard);
            self.widened(factor, ty)
        })
    }

    fn widened(&mut self, factor: NodeId, ty: Type) -> NodeId {
        if ty == Type::Bool && self.builder.ty(factor) != ty {
            let zero = self.builder.number(self.builder.ty(factor), 0);
            return self.builder.compare(gantry_hlo::Direction::Ne, factor, zero);
        }
        self.builder.convert(ty, factor)
    }

    pub(super) fn dot(mut self, item: &Item, dot: &Dot, into: ValueId) -> Lowered {
        let at = self.across(&self.graph.shape(item.outputs[0]).dims);
        let along = self.along(&self.contracted(item, dot));
        let [lhs, rhs] = self.factors(item, dot, &at, &along, None);
        self.contract(item, lhs, rhs, at, &along, into)
    }

    pub(super) fn unrolled_dot(&mut self, item: &Item, dot: &Dot, at: &[Index], guard: Option<NodeId>) -> NodeId {
        let element = self.graph.shape(item.outputs[0]).element;
        let (add, multiply) = sum_and_product(Type::of(element));
        let mut sum = None;
        for along in points(&self.contracted(item, dot)) {
            let [lhs, rhs] = self.factors(item, dot, at, &along, guard);
            let term = self.builder.binary(multiply, lhs, rhs);
            sum = Some(sum.map_or(term, |sum| self.builder.binary(add, sum, term)));
        }
        self.builder.narrowed(sum.expect("an unrolled dot has a term"), element)
    }

    /// The outputs of one combination of phases.
    pub fn convolution(mut self, item: &Item, convolution: &Convolution, phases: &[Phase], into: ValueId) -> Lowered {
        let [input, kernel, output] =
            [item.operands[0], item.operands[1], item.outputs[0]].map(|array| self.graph.shape(array));
        let mut extents = output.dims.clone();
        convolution
            .output_spatial
            .iter()
            .zip(phases)
            .for_each(|(&dim, phase)| extents[dim] = phase.outputs(extents[dim]));
        let mut at = self.across(&extents);
        let taps: Vec<u64> = convolution.window.iter().zip(phases).map(|(window, phase)| phase.taps(window)).collect();
        let channels = kernel.dims[convolution.kernel_input_feature];
        let mut along =
            if taps.contains(&0) { Vec::new() } else { self.along(&[taps.as_slice(), &[channels]].concat()) };
        for (&dim, phase) in convolution.output_spatial.iter().zip(phases) {
            at[dim] = at[dim].times(phase.step as i64).shifted(phase.first_output as i64);
        }
        if along.is_empty() {
            let zero = self.builder.number(Type::of(output.element), 0);
            return self.contract(item, zero, zero, at, &along, into);
        }
        along
            .iter_mut()
            .zip(phases)
            .for_each(|(tap, phase)| *tap = tap.times(phase.step as i64).shifted(phase.first_tap as i64));
        let (feature, channel) = (&at[convolution.output_feature], &along[convolution.window.len()]);
        let [feature_group, batch_group] = [convolution.feature_groups, convolution.batch_groups]
            .map(|groups| self.builder.divide(feature, (output.dims[convolution.output_feature] / groups) as i64).0);

        let (mut in_input, mut in_kernel) =
            (vec![Index::default(); input.rank()], vec![Index::default(); kernel.rank()]);
        in_input[convolution.input_batch] =
            at[convolution.output_batch].clone().plus(&batch_group, output.dims[convolution.output_batch] as i64);
        in_input[convolution.input_feature] = channel.clone().plus(&feature_group, channels as i64);
        in_kernel[convolution.kernel_input_feature] = channel.clone();
        in_kernel[convolution.kernel_output_feature] = feature.clone();
        let mut inside = None;
        for (number, window) in convolution.window.iter().enumerate() {
            let (dim, offset) = (convolution.input_spatial[number], &along[number]);
            in_input[dim] = self.under_window(
                window,
                &at[convolution.output_spatial[number]],
                offset,
                input.dims[dim],
                &mut inside,
            );
            in_kernel[convolution.kernel_spatial[number]] =
                if window.reversed { offset.times(-1).shifted(window.size as i64 - 1) } else { offset.clone() };
        }

        let lhs = self.element_at(item.operands[0], in_input, inside);
        let zero = self.builder.number(self.builder.ty(lhs), 0);
        let (lhs, rhs) = (self.builder.guarded(inside, lhs, zero), self.element_at(item.operands[1], in_kernel, None));
        let [lhs, rhs] = [lhs, rhs].map(|factor| self.widened(factor, Type::of(output.element)));
        self.contract(item, lhs, rhs, at, &along, into)
    }

    fn contract(
        mut self,
        item: &Item,
        lhs: NodeId,
        rhs: NodeId,
        at: Vec<Index>,
        along: &[Index],
        into: ValueId,
    ) -> Lowered {
        let (shape, ty) = (self.graph.shape(item.outputs[0]), self.builder.ty(lhs));
        let (add, multiply) = sum_and_product(ty);
        let (result, zero) = (self.builder.push(ty, Node::Result(0)), self.builder.number(ty, 0));
        let term = self.builder.binary(multiply, lhs, rhs);
        let is_empty = item.operands.iter().any(|&operand| self.graph.shape(operand).elements() == 0);
        let (operation, sum) = if along.iter().all(|position| position.terms.is_empty()) {
            (Operation::Map, if is_empty { zero } else { term })
        } else if ty.is_float() && !is_empty && self.graph.is_product(item) {
            (Operation::Contract { lhs, rhs }, result)
        } else {
            let inputs = vec![if is_empty { zero } else { term }];
            (
                Operation::Reduce(vec![Fold {
                    inputs,
                    identity: vec![zero],
                    combiner: function::binary_function(add, ty),
                }]),
                result,
            )
        };
        let sum = self.builder.narrowed(sum, shape.element);
        let store = self.store(into, &shape.dims, at, sum);
        self.finish(operation, vec![store])
    }

    /// The place of the probability, and the coordinates of the value, that an attention's last product multiplies.
    pub fn attended(
        &mut self,
        dot: &Dot,
        ranks: [usize; 2],
        side: usize,
        probabilities: &[u64],
        at: &[Index],
        keys: &[Index],
    ) -> (Place, Vec<Index>) {
        let [lhs, rhs] = operand_coordinates(dot, ranks, at, keys);
        let (weight, value) = if side == 0 { (lhs, rhs) } else { (rhs, lhs) };
        (Place::new(weight, probabilities, None), value)
    }

    /// `None` if the products do not have the axes of [`Operation::Attention`].
    pub fn attention(mut self, item: &Item, attention: &Attention, into: ValueId) -> Option<Lowered> {
        let first = &self.graph.items[attention.logit];
        let (Op::Dot(last_dot), Op::Dot(first_dot)) = (item.op, first.op) else { return None };
        let (scores, values, shape) = (item.operands[0], item.operands[1], self.graph.shape(item.outputs[0]));
        let [weights, value_shape] = [attention.probabilities, values].map(|array| self.graph.shape(array));
        let (ranks, contracting) = match attention.side {
            0 => ([weights.rank(), value_shape.rank()], &last_dot.lhs_contracting),
            _ => ([value_shape.rank(), weights.rank()], &last_dot.rhs_contracting),
        };

        // The result's dimensions are the batch, the left operand's, and the right operand's. The feature goes last.
        let (batch, lhs_free) = (last_dot.lhs_batch.len(), ranks[0] - last_dot.lhs_batch.len() - contracting.len());
        let of_values = if attention.side == 0 { batch + lhs_free..shape.rank() } else { batch..batch + lhs_free };
        let &[feature_dim] = of_values.filter(|&dim| shape.dims[dim] > 1).collect::<Vec<_>>().as_slice() else {
            return None;
        };
        let mut at = self
            .across(&[&shape.dims[..feature_dim], &shape.dims[feature_dim + 1..], &[shape.dims[feature_dim]]].concat());
        at[feature_dim..].rotate_right(1);
        let key_axis = self.builder.extents.len();
        let keys = self.along(&contracting.iter().map(|&dim| weights.dims[dim]).collect::<Vec<_>>());
        let depth_axis = self.builder.extents.len();
        let depths = self.along(&self.contracted(first, first_dot));
        if (depth_axis, self.builder.extents.len()) != (key_axis + 1, key_axis + 2) {
            return None;
        }

        let (mut place, in_values) = self.attended(last_dot, ranks, attention.side, &weights.dims, &at, &keys);
        for &step in &attention.path {
            place = self.through_view(&self.graph.items[step], &place);
        }
        let (score, value) = (self.element(scores, &place), self.element_at(values, in_values, None));
        let logit = self.logits.pop().filter(|logit| logit.guard.is_none())?;
        let flat = logit.flat(&self.builder);
        self.logits.iter().all(|other| other.flat(&self.builder) == flat).then_some(())?;
        let in_logits = logit.coordinates(&self.graph.shape(first.outputs[0]).dims, &mut self.builder);

        let dependence = |coordinates: &[Index]| {
            coordinates.iter().fold(Axes::NONE, |axes, index| axes | self.builder.axes_of(index))
        };
        let in_operands = operand_coordinates(
            first_dot,
            [0, 1].map(|side| self.graph.shape(first.operands[side]).rank()),
            &in_logits,
            &depths,
        );
        let has_keys = [dependence(&in_operands[0]).contains(key_axis), dependence(&in_operands[1]).contains(key_axis)];
        let [lhs, rhs] = self.factors(first, first_dot, &in_logits, &depths, None);
        let (query, key) = match has_keys {
            [false, true] => (lhs, rhs),
            [true, false] => (rhs, lhs),
            _ => return None,
        };
        let types = [query, score, value].map(|node| self.builder.ty(node));
        (types == [Type::F32; 3] && Type::of(shape.element) == Type::F32).then_some(())?;
        let result = self.builder.push(Type::F32, Node::Result(0));
        let result = self.builder.narrowed(result, shape.element);
        let store = self.store(into, &shape.dims, at, result);
        Some(self.finish(Operation::Attention { query, key, score, value }, vec![store]))
    }
}
