//! Operations that call computations.

use super::{Site, Verdict, brief, distinct, expect, extent_of, extents_without, require, same_extents};
use crate::scanner::shorten;
use crate::{ArrayShape, ComputationId, CustomCall, ElementType, Shape};

pub(super) fn scalar(element: ElementType) -> Shape {
    ArrayShape::scalar(element).into()
}

impl<'a> Site<'a> {
    /// Checks that a computation takes `arguments` and gives `result`.
    pub(super) fn calls(&self, id: ComputationId, arguments: &[&Shape], result: &Shape) -> Verdict {
        let callee = &self.computations[id.index()];
        let (name, count) = (shorten(&callee.name), callee.parameters.len());
        require!(count == arguments.len(), "`{name}` has {count} parameters, but is given {}", arguments.len());
        for (number, (&parameter, argument)) in callee.parameters.iter().zip(arguments).enumerate() {
            let takes = &callee[parameter].shape;
            let fits = takes.is_compatible(argument);
            require!(fits, "parameter {number} of `{name}` is {}, but is given {}", brief(takes), brief(argument));
        }
        let gives = &callee[callee.root].shape;
        require!(gives.is_compatible(result), "`{name}` gives {}, but should give {}", brief(gives), brief(result));
        Ok(())
    }

    /// Checks a computation that folds two elements of each input into one.
    pub(super) fn combines(&self, combiner: ComputationId, inputs: &[&ArrayShape]) -> Verdict {
        let scalars: Vec<Shape> = inputs.iter().map(|input| scalar(input.element)).collect();
        let arguments: Vec<&Shape> = scalars.iter().chain(&scalars).collect();
        self.calls(combiner, &arguments, &Shape::of_results(scalars.iter().cloned()))
    }

    /// The first half of the operands, once the second half are their initial values.
    pub(super) fn folded_inputs(&self, combiner: ComputationId) -> Verdict<Vec<&'a ArrayShape>> {
        let mut inputs = self.all_arrays()?;
        require!(inputs.len() % 2 == 0, "it takes an initial value for each input, but has {} operands", inputs.len());
        let initials = inputs.split_off(inputs.len() / 2);
        same_extents(&inputs)?;
        for (input, initial) in inputs.iter().zip(initials) {
            expect("the initial value", initial, input.element, &[])?;
        }
        self.combines(combiner, &inputs)?;
        Ok(inputs)
    }

    pub(super) fn reduce(&self, dims: &[usize], combiner: ComputationId) -> Verdict {
        let inputs = self.folded_inputs(combiner)?;
        distinct("its dimensions", dims, inputs[0].rank())?;
        self.gives_each(&inputs, &extents_without(inputs[0], dims))
    }

    pub(super) fn map(&self, computation: ComputationId) -> Verdict {
        let (inputs, element) = (self.all_arrays()?, self.result_array()?.element);
        same_extents(&inputs)?;
        let scalars: Vec<Shape> = inputs.iter().map(|input| scalar(input.element)).collect();
        self.calls(computation, &scalars.iter().collect::<Vec<_>>(), &scalar(element))?;
        self.gives(element, &inputs[0].dims)
    }

    pub(super) fn sort(&self, dim: usize, comparator: ComputationId) -> Verdict {
        let inputs = self.all_arrays()?;
        same_extents(&inputs)?;
        extent_of(inputs[0], dim)?;
        let scalars: Vec<Shape> = inputs.iter().map(|input| scalar(input.element)).collect();
        let pairs: Vec<&Shape> = scalars.iter().flat_map(|scalar| [scalar, scalar]).collect();
        self.calls(comparator, &pairs, &scalar(ElementType::Pred))?;
        self.gives_each(&inputs, &inputs[0].dims)
    }

    pub(super) fn top_k(&self, k: u64) -> Verdict {
        let [operand] = self.arrays()?;
        require!(!operand.element.is_complex(), "complex numbers have no order");
        let mut dims = operand.dims.clone();
        require!(dims.pop().is_some_and(|extent| k <= extent), "the rows of {operand} do not have {k} elements");
        dims.push(k);
        self.gives_each(&[operand, &ArrayShape::scalar(ElementType::S32)], &dims)
    }

    pub(super) fn repeat(&self, condition: ComputationId, body: ComputationId) -> Verdict {
        self.count(1)?;
        self.gives_shape(self.operands[0])?;
        self.calls(condition, &self.operands, &scalar(ElementType::Pred))?;
        self.calls(body, &self.operands, self.result)
    }

    pub(super) fn conditional(&self, branches: &[ComputationId]) -> Verdict {
        require!(!branches.is_empty(), "it has no branches");
        self.count(1 + branches.len())?;
        let is = |element| self.operands[0].is_compatible(&scalar(element));
        require!(
            is(ElementType::S32) || (is(ElementType::Pred) && branches.len() == 2),
            "the selector should be s32[], or pred[] for two branches, but is {}",
            brief(self.operands[0])
        );
        let mut arguments = branches.iter().zip(&self.operands[1..]);
        arguments.try_for_each(|(&branch, argument)| self.calls(branch, &[argument], self.result))
    }

    pub(super) fn custom_call(&self, call: &CustomCall) -> Verdict {
        if call.aliases.is_empty() {
            return Ok(());
        }
        let operands: Vec<&ArrayShape> = self.operands.iter().flat_map(|shape| shape.leaves()).collect();
        let results = self.result.leaves();
        for &(result, operand) in &call.aliases {
            let (Some(result), Some(operand)) = (results.get(result), operands.get(operand)) else {
                return Err("an alias names an array that does not exist".into());
            };
            require!(result.bytes() == operand.bytes(), "{result} cannot take the storage of {operand}");
        }
        Ok(())
    }
}
