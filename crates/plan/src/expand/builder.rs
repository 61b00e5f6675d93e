//! Rebuilds a module, letting a pass put new instructions in the place of old ones.

use std::cell::RefCell;

use gantry_hlo::{
    ArrayShape, Computation, ComputationId, ElementType, Instruction, InstructionId, Literal, Module, Op, Origin, Shape,
};

use super::Value;

#[derive(Default)]
pub struct Builder(RefCell<State>);

#[derive(Default)]
struct State {
    finished: Vec<Computation>,
    /// The computations being built, the innermost last.
    open: Vec<Computation>,
    /// Of the instruction being replaced. All that replaces it inherits them.
    name: String,
    origin: Origin,
}

/// An old instruction, with its operands and computations already rebuilt.
pub struct Site<'b, 'm> {
    pub builder: &'b Builder,
    pub computation: &'m Computation,
    pub is_entry: bool,
    pub id: InstructionId,
    pub instruction: &'m Instruction,
    pub op: Op,
    pub operands: Vec<Value<'b>>,
}

impl<'b> Site<'b, '_> {
    /// The same instruction with another shape and other operands.
    pub fn copy(&self, shape: Shape, operands: &[Value<'b>]) -> Value<'b> {
        let value = self.builder.emit(shape, self.op.clone(), operands);
        self.builder.edit(|computation| {
            computation.instructions[value.id].attributes.clone_from(&self.instruction.attributes);
        });
        value
    }

    /// Whether the result or an operand has such elements.
    pub fn involves(&self, test: fn(ElementType) -> bool) -> bool {
        self.instruction.operands.iter().chain([&self.id]).any(|&id| holds(&self.computation[id].shape, test))
    }

    /// The element type that an operand had before this pass.
    pub fn operand_element(&self, place: usize) -> Option<ElementType> {
        Some(self.computation[*self.instruction.operands.get(place)?].shape.as_array()?.element)
    }
}

pub fn holds(shape: &Shape, test: fn(ElementType) -> bool) -> bool {
    match shape {
        Shape::Array(array) => test(array.element),
        Shape::Tuple(shapes) => shapes.iter().any(|shape| holds(shape, test)),
    }
}

pub fn map_arrays(shape: &Shape, map: &impl Fn(&ArrayShape) -> Shape) -> Shape {
    match shape {
        Shape::Array(array) => map(array),
        Shape::Tuple(shapes) => Shape::Tuple(shapes.iter().map(|shape| map_arrays(shape, map)).collect()),
    }
}

pub type Pass = for<'b, 'm> fn(&Site<'b, 'm>) -> Option<Value<'b>>;

/// Offers `pass` every instruction. Where it gives `None`, the instruction stays.
pub fn rewrite(module: Module, pass: Pass) -> Module {
    rewrite_with_result(module, pass, |root, _| root)
}

/// `result` makes the entry's root from what replaced it, given the shape that it had.
pub fn rewrite_with_result(module: Module, pass: Pass, result: for<'b> fn(Value<'b>, &Shape) -> Value<'b>) -> Module {
    let builder = Builder::default();
    let mut rebuilt: Vec<ComputationId> = Vec::new();
    for (index, computation) in module.computations.iter().enumerate() {
        let is_entry = index == module.entry.index();
        builder.open(computation.name.clone());
        let mut values: Vec<Value> = Vec::with_capacity(computation.instructions.len());
        for (id, instruction) in computation.iter() {
            builder.attribute_to(instruction);
            let mut op = instruction.op.clone();
            op.computations_mut().into_iter().for_each(|called| *called = rebuilt[called.index()]);
            let operands = instruction.operands.iter().map(|operand| values[operand.index()]).collect();
            let site = Site { builder: &builder, computation, is_entry, id, instruction, op, operands };
            let value = pass(&site).unwrap_or_else(|| site.copy(instruction.shape.clone(), &site.operands));
            let earlier = instruction.control_predecessors.iter().map(|earlier| values[earlier.index()].id);
            builder.edit(|new| {
                new.instructions[value.id].control_predecessors.extend(earlier.filter(|&id| id < value.id))
            });
            values.push(value);
        }
        let (root, old_root) = (values[computation.root.index()], &computation[computation.root]);
        builder.attribute_to(old_root);
        rebuilt.push(builder.close(if is_entry { result(root, &old_root.shape) } else { root }));
    }
    Module { computations: builder.0.into_inner().finished, entry: rebuilt[module.entry.index()], ..module }
}

impl Builder {
    fn attribute_to(&self, instruction: &Instruction) {
        let mut state = self.0.borrow_mut();
        state.name.clone_from(&instruction.name);
        state.origin = instruction.origin.clone();
    }

    fn open(&self, name: String) {
        self.0.borrow_mut().open.push(Computation { name, ..Computation::default() });
    }

    fn close(&self, root: Value) -> ComputationId {
        let mut state = self.0.borrow_mut();
        let computation = state.open.pop().expect("a computation is open");
        state.finished.push(Computation { root: root.id, ..computation });
        ComputationId::new(state.finished.len() - 1)
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut Computation) -> T) -> T {
        edit(self.0.borrow_mut().open.last_mut().expect("a computation is open"))
    }

    pub fn inspect<T>(&self, value: Value, inspect: impl FnOnce(&Instruction) -> T) -> T {
        inspect(&self.0.borrow().open[value.depth][value.id])
    }

    pub fn computation(&self, id: ComputationId) -> Computation {
        self.0.borrow().finished[id].clone()
    }

    pub fn emit<'b>(&'b self, shape: impl Into<Shape>, op: Op, operands: &[Value<'b>]) -> Value<'b> {
        let State { open, name, origin, .. } = &mut *self.0.borrow_mut();
        let depth = open.len() - 1;
        debug_assert!(operands.iter().all(|operand| operand.depth == depth), "an operand of another computation");
        let (computation, operands) = (&mut open[depth], operands.iter().map(|operand| operand.id).collect());
        let id = computation.push(Instruction::new(name.clone(), shape.into(), op, operands, origin.clone()));
        if let Op::Parameter(number) = computation[id].op {
            computation.parameters.resize(computation.parameters.len().max(number + 1), id);
            computation.parameters[number] = id;
        }
        Value { builder: self, depth, id }
    }

    pub fn constant(&self, literal: Literal) -> Value<'_> {
        self.emit(literal.shape().clone(), Op::Constant(Some(vec![literal])), &[])
    }

    pub fn scalar(&self, element: ElementType, value: f64) -> Value<'_> {
        self.constant(Literal::scalar(element, value))
    }

    pub fn iota(&self, element: ElementType, dims: &[u64], dim: usize) -> Value<'_> {
        self.emit(ArrayShape::new(element, dims), Op::Iota { dim }, &[])
    }

    /// Each element's row-major position.
    pub fn positions(&self, element: ElementType, dims: &[u64]) -> Value<'_> {
        self.iota(element, &[ArrayShape::new(element, dims).elements()], 0).reshape(dims)
    }

    pub fn tuple<'b>(&'b self, values: &[Value<'b>]) -> Value<'b> {
        self.emit(Shape::Tuple(values.iter().map(|value| value.shape()).collect()), Op::Tuple, values)
    }

    /// Nests what `leaf` gives for each array as `shape` is nested.
    pub fn assemble<'b>(&'b self, shape: &Shape, leaf: &mut dyn FnMut(&ArrayShape) -> Value<'b>) -> Value<'b> {
        match shape {
            Shape::Array(array) => leaf(array),
            Shape::Tuple(shapes) => {
                self.tuple(&shapes.iter().map(|shape| self.assemble(shape, leaf)).collect::<Vec<_>>())
            }
        }
    }

    /// A new computation. `body` may use no value from outside it.
    pub fn function<'b>(
        &'b self,
        role: &str,
        parameters: impl IntoIterator<Item = Shape>,
        body: impl FnOnce(&[Value<'b>]) -> Value<'b>,
    ) -> ComputationId {
        let name = format!("{}.{role}", self.0.borrow().name);
        self.open(name);
        let parameters = parameters.into_iter().enumerate();
        let parameters: Vec<_> =
            parameters.map(|(number, shape)| self.emit(shape, Op::Parameter(number), &[])).collect();
        self.close(body(&parameters))
    }

    /// A new computation of scalars.
    pub fn combiner<'b>(
        &'b self,
        parameters: &[ElementType],
        body: impl FnOnce(&[Value<'b>]) -> Value<'b>,
    ) -> ComputationId {
        self.function("combiner", parameters.iter().map(|&element| ArrayShape::scalar(element).into()), body)
    }

    pub fn call<'b>(&'b self, id: ComputationId, arguments: &[Value<'b>]) -> Value<'b> {
        let computation = self.computation(id);
        self.emit(computation[computation.root].shape.clone(), Op::Call(id), arguments)
    }

    pub fn repeat_while<'b>(
        &'b self,
        state: &[Value<'b>],
        condition: impl FnOnce(&[Value<'b>]) -> Value<'b>,
        body: impl FnOnce(&[Value<'b>]) -> Vec<Value<'b>>,
    ) -> Vec<Value<'b>> {
        let state = self.tuple(state);
        let condition = self.function("condition", [state.shape()], |state| condition(&state[0].members()));
        let body = self.function("body", [state.shape()], |state| self.tuple(&body(&state[0].members())));
        self.emit(state.shape(), Op::While { condition, body }, &[state]).members()
    }

    /// A counted loop. `body` also gets the step, as an `s32`.
    pub fn repeat<'b>(
        &'b self,
        count: u64,
        state: &[Value<'b>],
        body: impl FnOnce(Value<'b>, &[Value<'b>]) -> Vec<Value<'b>>,
    ) -> Vec<Value<'b>> {
        if count == 0 {
            return state.to_vec();
        }
        let state = [&[self.scalar(ElementType::S32, 0.0)], state].concat();
        let step = |state: &[Value<'b>]| [vec![state[0] + 1.0], body(state[0], &state[1..])].concat();
        self.repeat_while(&state, |state| state[0].lt(count as f64), step).split_off(1)
    }
}
