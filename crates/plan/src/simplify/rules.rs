//! Rewrites of one instruction in the light of its operands. None changes more than the order of a sum.

use gantry_hlo::{
    ArrayShape, BinaryOp, ComputationId, ElementType, Indexing, Instruction, InstructionId, Literal, Op, SliceDim,
};

use super::body::Body;
use super::scalars;
use crate::graph::classify::has_one_window_a_batch;

impl Body<'_> {
    /// Returns another instruction with this one's value, or else may leave it in a plainer form.
    pub fn rewrite(&mut self, instruction: &mut Instruction) -> Option<InstructionId> {
        if instruction.op == Op::Copy {
            return Some(instruction.operands[0]);
        }
        let shape = instruction.shape.as_array()?.clone();
        self.compose(instruction);
        self.add_steps(instruction, &shape);
        self.unchanged_operand(instruction, &shape)
            .or_else(|| self.fold_scalar(instruction, &shape))
            .or_else(|| self.fill(instruction, &shape))
            .or_else(|| match &instruction.op {
                Op::Scatter { indexing, combiner, .. } => {
                    self.scatter_one_window(instruction, &shape, indexing, *combiner)
                }
                Op::Binary(BinaryOp::Add) => self.scatter_onto_term(instruction, &shape),
                _ => None,
            })
    }

    /// Two reshapes, transposes or broadcasts in a row are one.
    fn compose(&self, instruction: &mut Instruction) {
        let &[operand] = instruction.operands.as_slice() else { return };
        let inner = self.get(operand);
        instruction.op = match (&instruction.op, &inner.op) {
            (Op::Reshape, Op::Reshape) => Op::Reshape,
            (Op::Transpose { permutation: outer }, Op::Transpose { permutation }) => {
                Op::Transpose { permutation: outer.iter().map(|&dim| permutation[dim]).collect() }
            }
            (Op::Broadcast { dims: outer }, Op::Broadcast { dims }) => {
                Op::Broadcast { dims: dims.iter().map(|&dim| outer[dim]).collect() }
            }
            _ => return,
        };
        instruction.operands = inner.operands.clone();
    }

    /// Two constant steps of an integer are one, so that an unrolled loop's counter is still recognised.
    fn add_steps(&mut self, instruction: &mut Instruction, shape: &ArrayShape) -> Option<()> {
        let step = |add: &Instruction| match (&add.op, add.operands.as_slice()) {
            (Op::Binary(BinaryOp::Add), &[base, step]) => Some((base, self.integer(step)?)),
            _ => None,
        };
        let (middle, second) = step(instruction)?;
        let (base, first) = step(self.get(middle))?;
        let sum = scalars::fold(&instruction.op, &[first, second], shape)?;
        instruction.operands = vec![base, self.add_constant(instruction, sum)];
        Some(())
    }

    fn unchanged_operand(&self, instruction: &Instruction, shape: &ArrayShape) -> Option<InstructionId> {
        let operands = instruction.operands.as_slice();
        let same = |id: &InstructionId| {
            self.array(*id).is_some_and(|own| (own.element, &own.dims) == (shape.element, &shape.dims))
        };
        let kept = match (&instruction.op, operands) {
            (Op::Reshape | Op::Convert | Op::BitcastConvert | Op::Slice(_) | Op::DynamicSlice, [operand, ..]) => {
                operand
            }
            (Op::Broadcast { dims } | Op::Transpose { permutation: dims }, [operand]) if dims.is_sorted() => operand,
            (Op::Pad(dims), [operand, _]) if dims.iter().all(|dim| (dim.low, dim.high, dim.interior) == (0, 0, 0)) => {
                operand
            }
            (Op::Concatenate { .. }, _) => operands.iter().find(|operand| same(operand))?,
            (Op::DynamicUpdateSlice, [_, update, ..]) => update,
            (Op::Select, [predicate, if_true, if_false]) => {
                if self.integer(self.filler(*predicate)?)? != 0 {
                    if_true
                } else {
                    if_false
                }
            }
            (Op::Binary(BinaryOp::Maximum), [kept, other] | [other, kept]) if self.is_minus_infinity(*other) => kept,
            _ => return None,
        };
        Some(*kept).filter(same)
    }

    fn is_minus_infinity(&self, id: InstructionId) -> bool {
        let literal = self.filler(id).and_then(|scalar| self.literal(scalar));
        literal.is_some_and(|literal| literal.shape().element.is_float() && literal.to_f64s() == [f64::NEG_INFINITY])
    }

    fn fold_scalar(&mut self, instruction: &Instruction, shape: &ArrayShape) -> Option<InstructionId> {
        let operands: Vec<i128> =
            instruction.operands.iter().map(|&operand| self.integer(operand)).collect::<Option<_>>()?;
        let value = scalars::fold(&instruction.op, &operands, shape)?;
        Some(self.add_constant(instruction, value))
    }

    /// An array of one value is a broadcast of a scalar, whatever was done to move its elements.
    fn fill(&mut self, instruction: &Instruction, shape: &ArrayShape) -> Option<InstructionId> {
        let scalar = match &instruction.op {
            Op::Reshape | Op::Transpose { .. } | Op::Reverse { .. } | Op::Slice(_) | Op::DynamicSlice => {
                self.filler(instruction.operands[0])?
            }
            Op::Constant(_) if shape.rank() > 0 && shape.bytes() > 0 => {
                let mut elements = scalars::literal(instruction)?.bytes().chunks_exact(shape.element.bytes() as usize);
                let first = elements.next().filter(|first| elements.all(|other| other == *first))?;
                self.add_constant(instruction, Literal::from_values(shape.element, [], first)?)
            }
            _ => return None,
        };
        Some(self.add_for(instruction, shape.clone(), Op::Broadcast { dims: Vec::new() }, vec![scalar]))
    }

    /// JAX writes `x.at[1:-1].add(y)` as a scatter of one window at a constant place. As a slice update it fuses.
    fn scatter_one_window(
        &mut self,
        scatter: &Instruction,
        shape: &ArrayShape,
        indexing: &Indexing,
        combiner: ComputationId,
    ) -> Option<InstructionId> {
        let &[target, indices, updates] = scatter.operands.as_slice() else { return None };
        if !indexing.operand_batching_dims.is_empty()
            || self.array(indices)?.elements() != indexing.index_map.len() as u64
        {
            return None;
        }
        let combiner = &self.callees[combiner.index()];
        let root = &combiner[combiner.root];
        let op = match (&root.op, root.operands.as_slice()) {
            (Op::Parameter(1), _) => None,
            (Op::Binary(op), operands) if operands == combiner.parameters => Some(*op),
            _ => return None,
        };
        let update_dims = &self.array(updates).filter(|updates| updates.element == shape.element)?.dims;
        let mut sizes = indexing.window_dims.iter().map(|&dim| update_dims[dim]);
        let mut window = Vec::with_capacity(shape.rank());
        for dim in 0..shape.rank() {
            let size = if indexing.collapsed_dims.contains(&dim) { 1 } else { sizes.next()? };
            let start = match indexing.index_map.iter().position(|&mapped| mapped == dim) {
                Some(component) => u64::try_from(i32::try_from(self.component(indices, component)?).ok()?).ok()?,
                None => 0,
            };
            window.push(SliceDim {
                start,
                limit: Some(start + size).filter(|&limit| limit <= shape.dims[dim])?,
                stride: 1,
            });
        }
        let window_shape =
            ArrayShape::new(shape.element, window.iter().map(|dim| dim.limit - dim.start).collect::<Vec<_>>());
        if window_shape.elements() != self.array(updates)?.elements() {
            return None;
        }
        let mut update = self.add_for(scatter, window_shape.clone(), Op::Reshape, vec![updates]);
        if let Some(op) = op {
            let old = self.add_for(scatter, window_shape.clone(), Op::Slice(window.clone()), vec![target]);
            update = self.add_for(scatter, window_shape, Op::Binary(op), vec![old, update]);
        }
        let mut operands = vec![target, update];
        for dim in window {
            operands.push(self.add_constant(scatter, scalars::integer_literal(ElementType::S32, dim.start.into())?));
        }
        Some(self.add_for(scatter, shape.clone(), Op::DynamicUpdateSlice, operands))
    }

    /// A gather's gradient is scattered onto zeros, and then added to the array's other gradients. Scattering onto those
    /// saves the zeros and the addition, and lets the other term be computed long before.
    fn scatter_onto_term(&mut self, sum: &Instruction, shape: &ArrayShape) -> Option<InstructionId> {
        let is_zeros = |id: InstructionId| {
            let scalar = self.filler(id).and_then(|scalar| self.literal(scalar));
            scalar.is_some_and(|scalar| scalar.bytes().iter().all(|&byte| byte == 0))
        };
        let adds_onto_zeros = |id: InstructionId| match (&self.get(id).op, self.get(id).operands.as_slice()) {
            // Onto zeros, such a scatter is no kernel at all.
            (Op::Scatter { indexing, .. }, &[_, indices, _])
                if self.array(indices).is_none_or(|indices| has_one_window_a_batch(indexing, indices)) =>
            {
                false
            }
            (Op::Scatter { combiner, .. }, &[target, _, _]) => {
                let combiner = &self.callees[combiner.index()];
                let root = &combiner[combiner.root];
                root.op == Op::Binary(BinaryOp::Add) && root.operands == combiner.parameters && is_zeros(target)
            }
            _ => false,
        };
        // Narrow floats would lose small updates beside a large term.
        let (&[a, b], 4..) = (sum.operands.as_slice(), shape.element.bytes()) else { return None };
        let (scatter, term) =
            [(a.max(b), a.min(b)), (a.min(b), a.max(b))].into_iter().find(|it| adds_onto_zeros(it.0))?;
        let mut onto = self.get(scatter).clone();
        onto.operands[0] = term;
        (a != b).then(|| self.add(onto))
    }

    /// An element of a constant index vector, which JAX may have built by concatenation.
    fn component(&self, vector: InstructionId, position: usize) -> Option<i128> {
        let instruction = self.get(vector);
        match instruction.op {
            Op::Constant(_) => scalars::integer_at(self.literal(vector)?, position),
            Op::Concatenate { .. } if instruction.operands.len() as u64 == self.array(vector)?.elements() => {
                let single = |&operand: &InstructionId| self.array(operand).is_some_and(|array| array.elements() == 1);
                instruction.operands.iter().all(single).then_some(())?;
                self.integer(self.filler(instruction.operands[position])?)
            }
            _ => self.integer(self.filler(vector)?),
        }
    }
}
