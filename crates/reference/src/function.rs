//! Combiners and comparators: computations that are called with scalars, once for each element.

use gantry_hlo::{BinaryOp, ComputationId, ElementType, Literal, Module, Op};

use crate::array::{Bits, Elements, tabulate};
use crate::interpreter::{Interpreter, element_range};
use crate::scalar;

struct Step<'a> {
    op: &'a Op,
    from: ElementType,
    to: ElementType,
    operands: [usize; 3],
    result: usize,
}

pub struct Function<'a> {
    module: &'a Module,
    computation: ComputationId,
    /// The arguments, and then the value of each constant and step.
    slots: Vec<Bits>,
    steps: Vec<Step<'a>>,
    /// `None` if the computation is more than scalar arithmetic, and needs the whole interpreter.
    result_slots: Option<Vec<usize>>,
    results: Vec<Bits>,
}

impl<'a> Function<'a> {
    pub fn new(module: &'a Module, computation: ComputationId) -> Self {
        let arity = module.computations[computation].parameters.len();
        let mut function =
            Self { module, computation, slots: vec![0; arity], steps: vec![], result_slots: None, results: vec![] };
        function.result_slots = function.flatten(computation, &(0..arity).map(|slot| vec![slot]).collect::<Vec<_>>());
        function
    }

    /// Appends a computation's steps, and gives the slots of its results.
    fn flatten(&mut self, id: ComputationId, arguments: &[Vec<usize>]) -> Option<Vec<usize>> {
        const MOST_STEPS: usize = 1 << 16;
        let computation = &self.module.computations[id];
        let mut values: Vec<Vec<usize>> = Vec::new();
        for instruction in &computation.instructions {
            let operands: Vec<_> = instruction.operands.iter().map(|id| values[id.index()].clone()).collect();
            let first = instruction.operands.first().map(|&id| &computation[id].shape);
            let result = self.slots.len();
            if result > MOST_STEPS || instruction.shape.leaves().iter().any(|array| array.rank() > 0) {
                return None;
            }
            values.push(match &instruction.op {
                Op::Parameter(number) => arguments[*number].clone(),
                Op::Tuple | Op::Reshape | Op::Broadcast { .. } | Op::Copy => operands.concat(),
                Op::GetTupleElement(index) => operands[0][element_range(first?, *index)].to_vec(),
                Op::Call(computation) | Op::Fusion { computation, .. } => self.flatten(*computation, &operands)?,
                Op::Constant(Some(literals)) => {
                    self.slots.extend(literals.iter().map(|literal| Elements::of(literal).get(0)));
                    (result..self.slots.len()).collect()
                }
                op if op.is_elementwise() || *op == Op::BitcastConvert => {
                    let (from, to) = (first?.as_array()?.element, instruction.shape.as_array()?.element);
                    let operands = std::array::from_fn(|place| operands.get(place).map_or(result, |slots| slots[0]));
                    self.steps.push(Step { op, from, to, operands, result });
                    self.slots.push(0);
                    vec![result]
                }
                _ => return None,
            });
        }
        Some(values.swap_remove(computation.root.index()))
    }

    /// Whether all that this does is add two floats.
    pub fn is_float_sum(&self) -> bool {
        matches!(
            (self.steps.as_slice(), self.result_slots.as_deref()),
            ([Step { op: Op::Binary(BinaryOp::Add), operands: [0, 1, _] | [1, 0, _], to, result, .. }], Some([slot]))
                if to.is_float() && result == slot
        )
    }

    pub fn call(&mut self, arguments: impl IntoIterator<Item = Bits>) -> &[Bits] {
        self.slots.iter_mut().zip(arguments).for_each(|(slot, argument)| *slot = argument);
        self.results.clear();
        if let Some(result_slots) = &self.result_slots {
            for step in &self.steps {
                let operands = step.operands.map(|slot| self.slots[slot]);
                self.slots[step.result] = scalar::apply(step.op, step.from, step.to, operands);
            }
            self.results.extend(result_slots.iter().map(|&slot| self.slots[slot]));
        } else {
            self.results = self.interpret().iter().map(|result| Elements::of(result).get(0)).collect();
        }
        &self.results
    }

    fn interpret(&self) -> Vec<Literal> {
        let computation = &self.module.computations[self.computation];
        let arguments = computation.parameters.iter().zip(&self.slots).map(|(&parameter, &bits)| {
            computation[parameter].shape.leaves().into_iter().map(|shape| tabulate(shape, |_| bits)).collect()
        });
        Interpreter { module: self.module, observe: &mut |_, _| {} }.call(self.computation, arguments.collect())
    }
}
