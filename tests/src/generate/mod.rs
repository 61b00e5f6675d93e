//! Random programs, with their inputs.
//!
//! Back ends may round differently, so comparing, sorting or truncating a rounded float has no single right answer.
//! Each array therefore carries a bound. It is finite only if the array holds whole numbers of at most that size that
//! every back end computes exactly, and only such floats go into operations that jump.

mod contraction;
mod control;
mod elementwise;
mod idioms;
mod indexing;
mod layers;
mod movement;
mod operands;
mod reduction;

use std::mem::{replace, take};

use fastrand::Rng;
use gantry_hlo::ElementType::{self, *};
use gantry_hlo::{
    Alias, ArrayShape, Computation, ComputationId, Instruction, InstructionId, Literal, Module, Op, Shape,
};

use crate::differential::{Case, Oracle};

const INEXACT: f64 = f64::INFINITY;

#[derive(Clone)]
struct Array {
    id: InstructionId,
    element: ElementType,
    dims: Vec<u64>,
    bound: f64,
}

impl Array {
    fn shape(&self) -> Shape {
        ArrayShape::new(self.element, self.dims.clone()).into()
    }

    fn rank(&self) -> usize {
        self.dims.len()
    }

    fn elements(&self) -> u64 {
        self.dims.iter().product()
    }

    fn is_exact(&self) -> bool {
        !self.element.is_float() || self.bound.is_finite()
    }
}

struct Generator {
    rng: Rng,
    /// The most elements that an array should have.
    size: u64,
    /// The types that this program mostly uses.
    floats: Vec<ElementType>,
    integers: Vec<ElementType>,
    finished: Vec<Computation>,
    inputs: Vec<Literal>,
    /// The computation being built, the arrays in it to build on, and how deeply it is nested.
    open: Computation,
    pool: Vec<Array>,
    depth: usize,
}

/// Makes a new array from one of the pool, or declines.
type Step = fn(&mut Generator, &Array) -> Option<Array>;

/// Each step with its weight.
const STEPS: &[(usize, Step)] = &[
    (10, Generator::unary),
    (16, Generator::binary),
    (4, Generator::select),
    (2, Generator::clamp),
    (4, Generator::change_type),
    (1, Generator::reinterpret),
    (6, Generator::regroup),
    (6, Generator::permute),
    (4, Generator::repeat),
    (4, Generator::cut),
    (3, Generator::surround),
    (4, Generator::join),
    (2, Generator::reverse),
    (3, Generator::dynamic_slice),
    (3, Generator::dynamic_update),
    (4, Generator::gather),
    (3, Generator::scatter),
    (9, Generator::reduction),
    (2, Generator::arg_extreme),
    (3, Generator::pool),
    (2, Generator::cumulative),
    (1, Generator::unpool),
    (2, Generator::sort),
    (1, Generator::top_k),
    (8, Generator::any_dot),
    (5, Generator::convolution),
    (3, Generator::softmax),
    (2, Generator::layer_norm),
    (3, Generator::dense),
    (2, Generator::attention),
    (3, Generator::while_loop),
    (2, Generator::conditional),
    (1, Generator::call),
    (1, Generator::barrier),
    (8, Generator::chain),
    (3, Generator::one_hot),
    (2, Generator::patch),
    (1, Generator::upsample),
    (3, Generator::iterate),
];

/// The program of a seed. All its values are finite.
pub fn case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    std::iter::repeat_with(|| Generator::new(rng.fork()).program())
        .find(|case| Oracle::new(case).is_some())
        .expect("the search is endless")
}

impl Generator {
    fn new(mut rng: Rng) -> Self {
        let (mut floats, mut integers) = (vec![F32], vec![S32]);
        match rng.u8(..8) {
            0 => floats = vec![BF16, BF16, F32],
            1 => floats = vec![F16, BF16, F32],
            2 => integers = vec![S8, U8, S16, U16, U32],
            3 => integers = vec![S64, U64, U32, S8],
            _ => {}
        }
        let size = [60, 60, 600, 600, 6000, 6000, 6000, 30_000, 30_000, 150_000][rng.usize(..10)];
        let (finished, inputs, open, pool) = Default::default();
        Self { rng, size, floats, integers, finished, inputs, open, pool, depth: 0 }
    }

    fn program(mut self) -> Case {
        let count = self.rng.usize(2..16);
        self.grow(count);
        let users = self.open.users();
        let mut results = take(&mut self.pool);
        results.retain(|array| users[array.id.index()].is_empty() || self.one_in(12));
        let aliases = self.donations(&results);
        self.open.root = self.tuple(&results);
        self.open.name = "main".into();
        self.finished.push(self.open);
        let (entry, computations) = (ComputationId::new(self.finished.len() - 1), self.finished);
        let module = Module { name: "generated".into(), computations, entry, aliases, ..Module::default() };
        gantry_hlo::verify(&module).unwrap_or_else(|error| panic!("{error}\n{module}"));
        Case { module, inputs: self.inputs }
    }

    fn donations(&mut self, results: &[Array]) -> Vec<Alias> {
        let mut aliases: Vec<Alias> = Vec::new();
        for (result, array) in results.iter().enumerate() {
            let is_free = |&parameter: &usize| aliases.iter().all(|alias| alias.parameter != parameter);
            let fits = |&parameter: &usize| Shape::from(self.inputs[parameter].shape().clone()) == array.shape();
            if let Some(parameter) = (0..self.inputs.len()).filter(is_free).find(fits).filter(|_| self.rng.bool()) {
                aliases.push(Alias { parameter, result: Some(result) });
            }
        }
        aliases
    }

    /// Adds so many arrays to the pool.
    fn grow(&mut self, count: usize) {
        let steps: Vec<Step> = STEPS.iter().flat_map(|&(weight, step)| vec![step; weight]).collect();
        for _ in 0..count {
            let from = if self.pool.is_empty() || self.one_in(10) { self.fresh() } else { self.recent() };
            let made = std::iter::repeat_with(|| self.pick(&steps)(self, &from)).flatten().next();
            self.pool.extend(made);
        }
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// Some of the dimensions below `rank`, in order.
    fn some_dims(&mut self, rank: usize) -> Vec<usize> {
        (0..rank).filter(|_| self.rng.bool()).collect()
    }

    /// Mostly none but the plain order.
    fn some_order(&mut self, rank: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..rank).collect();
        if self.one_in(3) {
            self.rng.shuffle(&mut order);
        }
        order
    }

    fn emit(&mut self, shape: Shape, op: Op, operands: Vec<InstructionId>) -> InstructionId {
        let name = format!("{}.{}", op.opcode(), self.open.instructions.len());
        let is_parameter = matches!(op, Op::Parameter(_));
        let id = self.open.push(Instruction::new(name, shape, op, operands, Default::default()));
        self.open.parameters.extend(is_parameter.then_some(id));
        id
    }

    fn array(&mut self, element: ElementType, dims: &[u64], bound: f64, op: Op, operands: &[&Array]) -> Array {
        let id = self.emit(ArrayShape::new(element, dims).into(), op, operands.iter().map(|array| array.id).collect());
        let is_held = element.is_float() && bound <= (2_u64 << element.mantissa_bits()) as f64;
        Array { id, element, dims: dims.to_vec(), bound: if is_held { bound } else { INEXACT } }
    }

    /// An array whose elements are some of those of the operands that have the first one's type.
    fn moved(&mut self, dims: &[u64], op: Op, operands: &[&Array]) -> Array {
        let element = operands[0].element;
        let bounds = operands.iter().filter(|array| array.element == element).map(|array| array.bound);
        self.array(element, dims, bounds.fold(0.0, f64::max), op, operands)
    }

    fn tuple(&mut self, arrays: &[Array]) -> InstructionId {
        self.emit(tuple_shape(arrays), Op::Tuple, arrays.iter().map(|array| array.id).collect())
    }

    /// The elements of a tuple, which are like `models` in all but their values.
    fn members(&mut self, tuple: InstructionId, models: &[Array]) -> Vec<Array> {
        let member = |(index, model): (usize, &Array)| Array {
            id: self.emit(model.shape(), Op::GetTupleElement(index), vec![tuple]),
            ..model.clone()
        };
        models.iter().enumerate().map(member).collect()
    }

    /// An instruction with several results.
    fn several(&mut self, models: &[Array], op: Op, operands: &[&Array]) -> Vec<Array> {
        let tuple = self.emit(tuple_shape(models), op, operands.iter().map(|array| array.id).collect());
        self.members(tuple, models)
    }

    /// A new computation, whose root `body` gives.
    fn computation(&mut self, body: impl FnOnce(&mut Self) -> InstructionId) -> ComputationId {
        let (outer, pool) = (take(&mut self.open), take(&mut self.pool));
        self.depth += 1;
        self.open.root = body(self);
        self.open.name = format!("region.{}", self.finished.len());
        (self.depth, self.pool) = (self.depth - 1, pool);
        self.finished.push(replace(&mut self.open, outer));
        ComputationId::new(self.finished.len() - 1)
    }

    /// A new computation of scalars.
    fn function(
        &mut self,
        elements: &[ElementType],
        body: impl FnOnce(&mut Self, &[Array]) -> InstructionId,
    ) -> ComputationId {
        self.computation(|g| {
            let parameter = |(number, &element)| g.array(element, &[], INEXACT, Op::Parameter(number), &[]);
            let parameters: Vec<Array> = elements.iter().enumerate().map(parameter).collect();
            body(g, &parameters)
        })
    }
}

fn tuple_shape(arrays: &[Array]) -> Shape {
    Shape::Tuple(arrays.iter().map(Array::shape).collect())
}

fn pick_dims(extents: &[u64], dims: &[usize]) -> Vec<u64> {
    dims.iter().map(|&dim| extents[dim]).collect()
}

fn other_dims(rank: usize, dims: &[usize]) -> Vec<usize> {
    (0..rank).filter(|dim| !dims.contains(dim)).collect()
}
