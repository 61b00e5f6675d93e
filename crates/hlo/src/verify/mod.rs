//! The verifier. Later passes index by the dimensions, operands and ids of a verified module without checking them.

mod calls;
mod elementwise;
mod indexing;
mod linear;
mod movement;
mod structure;
mod windows;

use crate::scanner::shorten;
use crate::{ArrayShape, Computation, ElementType, Error, Instruction, Module, Op, Shape};

/// The error is the cause alone; the caller adds the place.
type Verdict<T = ()> = Result<T, String>;

/// Returns the formatted cause unless the condition holds.
macro_rules! require {
    ($condition:expr, $($cause:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($cause)*));
        }
    };
}
use require;

/// Checks a module's structure, its limits, and every instruction's shape against its operands and attributes.
///
/// ```
/// let error = gantry_hlo::read("ENTRY e { x = f32[4] parameter(0)  ROOT y = f32[5] negate(x) }").unwrap_err();
/// assert_eq!(error.message, "negate `y`: the result should be f32[4], but is written as f32[5]");
/// ```
pub fn verify(module: &Module) -> Result<(), Error> {
    structure::check(module)?;
    for computation in &module.computations {
        for instruction in &computation.instructions {
            check_instruction(&module.computations, computation, instruction)
                .map_err(|cause| fault(instruction, &cause))?;
        }
    }
    Ok(())
}

fn fault(instruction: &Instruction, cause: &str) -> Error {
    let (opcode, name) = (shorten(instruction.op.opcode()), shorten(&instruction.name));
    Error::new(format!("{opcode} `{name}`: {cause}"), instruction.origin.span)
}

/// The instruction's ids must be in range.
pub(crate) fn check_instruction(
    computations: &[Computation],
    computation: &Computation,
    instruction: &Instruction,
) -> Verdict {
    let operands = instruction.operands.iter().map(|&id| &computation[id].shape).collect();
    let site = Site { computations, operands, result: &instruction.shape };
    match &instruction.op {
        Op::Parameter(_) => site.count(0),
        Op::Constant(literals) => site.constant(literals.as_deref()),
        Op::Iota { dim } => site.iota(*dim),
        Op::Unary(op) => site.unary(*op),
        Op::Binary(op) => site.binary(*op),
        Op::Compare { .. } => site.compare(),
        Op::Select => site.select(),
        Op::Clamp => site.clamp(),
        Op::Convert => site.convert(),
        Op::BitcastConvert => site.bitcast_convert(),
        Op::ReducePrecision { exponent_bits, mantissa_bits } => site.reduce_precision(*exponent_bits, *mantissa_bits),
        Op::Copy | Op::OptimizationBarrier => site.count(1).and_then(|()| site.gives_shape(site.operands[0])),
        Op::Bitcast => site.bitcast(),
        Op::Reshape => site.reshape(),
        Op::Broadcast { dims } => site.broadcast(dims),
        Op::Transpose { permutation } => site.transpose(permutation),
        Op::Reverse { dims } => site.reverse(dims),
        Op::Slice(dims) => site.slice(dims),
        Op::Pad(dims) => site.pad(dims),
        Op::Concatenate { dim } => site.concatenate(*dim),
        Op::DynamicSlice => site.dynamic_slice(),
        Op::DynamicUpdateSlice => site.dynamic_update_slice(),
        Op::Gather { indexing, slice_sizes } => site.gather(indexing, slice_sizes),
        Op::Scatter { indexing, combiner, .. } => site.scatter(indexing, *combiner),
        Op::Dot(dot) => site.dot(dot),
        Op::Convolution(convolution) => site.convolution(convolution),
        Op::Reduce { dims, combiner } => site.reduce(dims, *combiner),
        Op::ReduceWindow { window, combiner } => site.reduce_window(window, *combiner),
        Op::SelectAndScatter { window, select, scatter } => site.select_and_scatter(window, *select, *scatter),
        Op::Map { computation } => site.map(*computation),
        Op::Sort { dim, comparator, .. } => site.sort(*dim, *comparator),
        Op::TopK { k, .. } => site.top_k(*k),
        Op::Fft { kind, lengths } => site.fft(*kind, lengths),
        Op::Cholesky { .. } => site.cholesky(),
        Op::TriangularSolve { left_side, .. } => site.triangular_solve(*left_side),
        Op::RngBitGenerator(_) => site.rng_bit_generator(),
        Op::BatchNormInference { feature_dim, .. } => site.batch_norm_inference(*feature_dim),
        Op::BatchNormTraining { feature_dim, .. } => site.batch_norm_training(*feature_dim),
        Op::BatchNormGrad { feature_dim, .. } => site.batch_norm_grad(*feature_dim),
        Op::Tuple => site.tuple(),
        Op::GetTupleElement(index) => site.tuple_element(*index),
        Op::AfterAll => site.after_all(),
        Op::Call(computation) | Op::Fusion { computation, .. } => site.calls(*computation, &site.operands, site.result),
        Op::While { condition, body } => site.repeat(*condition, *body),
        Op::Conditional { branches } => site.conditional(branches),
        Op::CustomCall(call) => site.custom_call(call),
        Op::Unknown(_) => Ok(()),
    }
}

/// One instruction's shapes, and the computations that it may call.
struct Site<'a> {
    computations: &'a [Computation],
    operands: Vec<&'a Shape>,
    result: &'a Shape,
}

/// An array of values, which a tuple or a token is not.
fn as_data(shape: &Shape) -> Option<&ArrayShape> {
    shape.as_array().filter(|array| array.element != ElementType::Token)
}

/// A shape for a message. Tuples can have thousands of parts.
fn brief(shape: &Shape) -> String {
    shorten(&shape.to_string()).into_owned()
}

/// Checks that `dims` are different dimensions of an array of this rank.
fn distinct<'a>(what: &str, dims: impl IntoIterator<Item = &'a usize>, rank: usize) -> Verdict {
    let mut seen = vec![false; rank];
    for &dim in dims {
        require!(dim < rank, "{what} name dimension {dim}, but the array has rank {rank}");
        require!(!seen[dim], "{what} name dimension {dim} twice");
        seen[dim] = true;
    }
    Ok(())
}

fn extent_of(array: &ArrayShape, dim: usize) -> Verdict<u64> {
    array.dims.get(dim).copied().ok_or_else(|| format!("{array} has no dimension {dim}"))
}

fn one_each(what: &str, count: usize, array: &ArrayShape) -> Verdict {
    require!(
        count == array.rank(),
        "{array} needs {what} for each of its {} dimensions, but has {count}",
        array.rank()
    );
    Ok(())
}

/// The extents of all dimensions but `dropped`.
fn extents_without(array: &ArrayShape, dropped: &[usize]) -> Vec<u64> {
    (0..array.rank()).filter(|dim| !dropped.contains(dim)).map(|dim| array.dims[dim]).collect()
}

impl<'a> Site<'a> {
    fn count(&self, expected: usize) -> Verdict {
        let (found, plural) = (self.operands.len(), if expected == 1 { "" } else { "s" });
        require!(found == expected, "it takes {expected} operand{plural}, but has {found}");
        Ok(())
    }

    /// All the operands, of which there is at least one.
    fn all_arrays(&self) -> Verdict<Vec<&'a ArrayShape>> {
        require!(!self.operands.is_empty(), "it has no operands");
        let array = |(index, &shape): (usize, &&'a Shape)| {
            as_data(shape).ok_or_else(|| format!("operand {index} should be an array, but is {}", brief(shape)))
        };
        self.operands.iter().enumerate().map(array).collect()
    }

    fn arrays<const N: usize>(&self) -> Verdict<[&'a ArrayShape; N]> {
        self.count(N)?;
        let arrays = self.all_arrays()?;
        Ok(std::array::from_fn(|index| arrays[index]))
    }

    fn result_array(&self) -> Verdict<&'a ArrayShape> {
        as_data(self.result).ok_or_else(|| format!("the result should be an array, but is {}", brief(self.result)))
    }

    fn gives(&self, element: ElementType, dims: &[u64]) -> Verdict {
        match self.result {
            Shape::Array(result) if result.element == element && result.dims == dims => Ok(()),
            _ => self.gives_shape(&ArrayShape::new(element, dims).into()),
        }
    }

    fn gives_shape(&self, expected: &Shape) -> Verdict {
        let fits = expected.is_compatible(self.result);
        require!(fits, "the result should be {}, but is written as {}", brief(expected), brief(self.result));
        Ok(())
    }

    /// One array of these extents for each input, in a tuple if there are several.
    fn gives_each(&self, inputs: &[&ArrayShape], dims: &[u64]) -> Verdict {
        self.gives_shape(&Shape::of_results(inputs.iter().map(|input| ArrayShape::new(input.element, dims).into())))
    }
}

fn expect(what: &str, found: &ArrayShape, element: ElementType, dims: &[u64]) -> Verdict {
    require!(
        found.element == element && found.dims == dims,
        "{what} should be {}, but is {found}",
        ArrayShape::new(element, dims)
    );
    Ok(())
}

fn same_extents(arrays: &[&ArrayShape]) -> Verdict {
    for pair in arrays.windows(2) {
        require!(pair[0].dims == pair[1].dims, "the operands {} and {} differ in their extents", pair[0], pair[1]);
    }
    Ok(())
}

fn same_type(a: &ArrayShape, b: &ArrayShape) -> Verdict {
    require!(a.element == b.element, "the operands {a} and {b} differ in their element type");
    Ok(())
}
