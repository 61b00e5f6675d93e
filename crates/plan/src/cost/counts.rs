//! The arithmetic and traffic of HLO instructions, counted as XLA's cost analysis counts them.
//!
//! Unlike XLA's, a loop is multiplied by its trip count, and what is unknown stays unknown in every sum.

use gantry_hlo::{
    ArrayShape, BinaryOp, Computation, ComputationId, Convolution, Instruction, InstructionId, LibraryCall, Module, Op,
    Shape, UnaryOp, WindowDim,
};

use super::{collective, library};
use crate::simplify::trips_of;

/// The bytes of each pointer of a tuple.
const POINTER_BYTES: f64 = 8.0;

/// Which age of XLA to count as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// October 2017: a slice reads its whole operand, padding is work, and a custom call is unknown.
    Classic,
    Today,
}

/// `None` is unknown. Transcendentals are not among the flops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    pub flops: Option<f64>,
    pub transcendentals: Option<f64>,
    pub bytes: Option<f64>,
}

impl Counts {
    const NOTHING: Self = Self::flops(0.0);
    pub(super) const UNKNOWN: Self = Self { flops: None, transcendentals: None, bytes: None };

    const fn flops(flops: f64) -> Self {
        Self { flops: Some(flops), transcendentals: Some(0.0), bytes: Some(0.0) }
    }

    fn combine(self, other: Self, join: fn(f64, f64) -> f64) -> Self {
        let both = |a: Option<f64>, b: Option<f64>| Some(join(a?, b?));
        Self {
            flops: both(self.flops, other.flops),
            transcendentals: both(self.transcendentals, other.transcendentals),
            bytes: both(self.bytes, other.bytes),
        }
    }

    fn plus(self, other: Self) -> Self {
        self.combine(other, |a, b| a + b)
    }

    fn times(self, factor: f64) -> Self {
        let factor = Some(factor.max(0.0));
        self.combine(Self { flops: factor, transcendentals: factor, bytes: factor }, |a, b| a * b)
    }
}

/// Counts the instructions of one module.
///
/// ```
/// use gantry_plan::cost::counts::{Counter, Rules};
///
/// let module = gantry_hlo::read("ENTRY e { a = f32[10,5] parameter(0)  b = f32[5,30] parameter(1)
///     ROOT c = f32[10,30] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0} }")?;
/// let counts = Counter { module: &module, rules: Rules::Today }.computation(module.entry);
/// assert_eq!((counts.flops, counts.bytes), (Some(3000.0), Some(2000.0)));
/// # Ok::<(), gantry_hlo::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Counter<'a> {
    pub module: &'a Module,
    pub rules: Rules,
}

fn elements(shape: &Shape) -> f64 {
    shape.leaves().first().map_or(0.0, |array| array.elements() as f64)
}

fn bytes(shape: &Shape) -> f64 {
    shape.bytes() as f64
}

impl Counter<'_> {
    /// The sum over a computation's instructions.
    pub fn computation(self, id: ComputationId) -> Counts {
        let computation = &self.module.computations[id];
        let each = computation.instructions.iter().map(|instruction| self.instruction(computation, instruction));
        each.fold(Counts::NOTHING, Counts::plus)
    }

    pub fn instruction(self, computation: &Computation, instruction: &Instruction) -> Counts {
        match &instruction.op {
            Op::Call(callee) => self.computation(*callee),
            Op::While { condition, body } => match trips(self.module, computation, instruction) {
                Some(trips) => self.computation(*body).plus(self.computation(*condition)).times(trips as f64),
                None => Counts::UNKNOWN,
            },
            Op::Conditional { branches } => {
                let each = branches.iter().map(|&branch| self.computation(branch));
                each.fold(Counts::NOTHING, |most, branch| most.combine(branch, f64::max))
            }
            Op::CustomCall(_) if self.rules == Rules::Classic => Counts::UNKNOWN,
            Op::Unknown(unknown) if unknown.opcode == "async-start" => {
                unknown.computations.first().map_or(Counts::UNKNOWN, |(_, wrapped)| self.computation(*wrapped))
            }
            _ if is_free(computation, instruction) => Counts::NOTHING,
            _ => {
                let bytes = Some(self.bytes(computation, instruction));
                Counts { bytes, ..self.arithmetic(computation, instruction) }
            }
        }
    }

    fn arithmetic(self, computation: &Computation, instruction: &Instruction) -> Counts {
        let operand = |number: usize| &computation[instruction.operands[number]].shape;
        let out = elements(&instruction.shape);
        let window_size = |window: &[WindowDim]| window.iter().map(|dim| dim.size as f64).product::<f64>();
        match &instruction.op {
            op if self.is_transcendental(op) => Counts { transcendentals: Some(out), ..Counts::NOTHING },
            Op::Select if self.rules == Rules::Classic => Counts::NOTHING,
            Op::Copy => Counts::NOTHING,
            op if op.is_elementwise() => Counts::flops(out),
            Op::Dot(_) | Op::Convolution(_) => {
                self.product_flops(computation, instruction).map_or(Counts::UNKNOWN, Counts::flops)
            }
            Op::Map { computation } => self.computation(*computation).times(out),
            Op::Reduce { combiner, .. } => self.computation(*combiner).times(elements(operand(0)) - out),
            Op::ReduceWindow { window, combiner } => {
                let applications = match cumulative_extent(window, operand(0)).filter(|_| self.rules == Rules::Today) {
                    Some(extent) => out / extent + extent - 1.0,
                    None => out * (window_size(window) - 1.0),
                };
                self.computation(*combiner).times(applications)
            }
            Op::SelectAndScatter { window, select, scatter } => {
                let each = self.computation(*select).times(window_size(window) - 1.0).plus(self.computation(*scatter));
                each.times(elements(operand(1)))
            }
            Op::Scatter { combiner, .. } => {
                self.computation(*combiner).times(elements(operand(instruction.operands.len() / 2 + 1)))
            }
            Op::Sort { .. } | Op::TopK { .. } => Counts::flops(n_log_n(elements(operand(0)))),
            Op::Fft { lengths, .. } => {
                let stages: f64 = lengths.iter().map(|&length| libm::ceil(libm::log2(length.max(1) as f64))).sum();
                Counts::flops(5.0 * out.max(elements(operand(0))) * stages)
            }
            Op::Cholesky { .. } => Counts::flops(out * last_extent(operand(0)) / 3.0),
            Op::TriangularSolve { .. } => Counts::flops(out * last_extent(operand(0))),
            Op::BatchNormInference { .. } | Op::BatchNormTraining { .. } | Op::BatchNormGrad { .. } => Counts::UNKNOWN,
            Op::Fusion { computation, .. } => self.computation(*computation),
            Op::CustomCall(_) => match LibraryCall::of(computation, instruction) {
                Some(LibraryCall::TopK) => Counts::flops(n_log_n(elements(operand(0)))),
                _ => self.product_flops(computation, instruction).map_or(Counts::UNKNOWN, Counts::flops),
            },
            Op::Unknown(unknown) => match unknown.opcode.as_str() {
                "copy-start" | "partition-id" | "replica-id" | "rng-get-and-update-state" => Counts::NOTHING,
                opcode if opcode.contains("reduce") && collective::is_collective(opcode) => {
                    Counts::flops(instruction.operands.iter().map(|&id| elements(&computation[id].shape)).sum())
                }
                opcode if collective::is_collective(opcode) => Counts::NOTHING,
                _ => Counts::UNKNOWN,
            },
            _ => Counts::NOTHING,
        }
    }

    fn is_transcendental(self, op: &Op) -> bool {
        match op {
            Op::Unary(UnaryOp::Exp | UnaryOp::Tanh | UnaryOp::Sin | UnaryOp::Cos) | Op::Binary(BinaryOp::Power) => true,
            Op::RngBitGenerator(_) => true,
            Op::Unknown(unknown) => unknown.opcode == "rng",
            _ if self.rules == Rules::Classic => false,
            Op::Unary(op) => *op >= UnaryOp::Sqrt,
            Op::Binary(op) => matches!(op, BinaryOp::Atan2 | BinaryOp::Zeta | BinaryOp::Polygamma),
            _ => false,
        }
    }

    /// The flops of a dot, a convolution, or a library call that is made of them. `None` for anything else.
    pub fn product_flops(self, computation: &Computation, instruction: &Instruction) -> Option<f64> {
        let array = |number: usize| computation[*instruction.operands.get(number)?].shape.as_array();
        match (&instruction.op, self.rules) {
            (Op::Dot(dot), _) => {
                let lhs = array(0)?;
                let depth: f64 = dot.lhs_contracting.iter().map(|&dim| lhs.dims[dim] as f64).product();
                Some(2.0 * elements(&instruction.shape) * depth)
            }
            (Op::Convolution(numbers), Rules::Classic) => {
                let (kernel, features) = (array(1)?, numbers.kernel_output_feature);
                Some(2.0 * elements(&instruction.shape) * (kernel.elements() / kernel.dims[features].max(1)) as f64)
            }
            (Op::Convolution(numbers), Rules::Today) => {
                convolution_flops(numbers, array(0)?, instruction.shape.as_array()?)
            }
            (Op::CustomCall(_), Rules::Today) => library::flops(computation, instruction),
            _ => None,
        }
    }

    fn bytes(self, computation: &Computation, instruction: &Instruction) -> f64 {
        let operand = |number: usize| instruction.operands.get(number).map_or(0.0, |&id| bytes(&computation[id].shape));
        let count = instruction.operands.len();
        let (out, all_operands) = (bytes(&instruction.shape), (0..count).map(operand).sum::<f64>());
        match &instruction.op {
            Op::Tuple => POINTER_BYTES * count as f64,
            _ if self.rules == Rules::Classic => out + all_operands,
            Op::Slice(_) => 2.0 * out,
            Op::DynamicSlice | Op::Gather { .. } => 2.0 * out + operand(1),
            Op::DynamicUpdateSlice => 2.0 * operand(1) + operand(2),
            Op::Scatter { .. } => 3.0 * (count / 2 + 1..count).map(operand).sum::<f64>() + operand(count / 2),
            Op::Transpose { permutation }
                if moves_nothing(&computation[instruction.operands[0]], instruction, permutation) =>
            {
                0.0
            }
            Op::Fusion { computation, .. } => fusion_bytes(&self.module.computations[*computation]),
            Op::CustomCall(_) => out + all_operands - library::workspace_bytes(instruction),
            // These results hold their operands too.
            Op::Unknown(unknown) if unknown.opcode.ends_with("-start") && unknown.opcode != "all-reduce-start" => out,
            _ => out + all_operands,
        }
    }
}

/// Whether an instruction only gives arrays another name, or waits.
pub fn is_free(computation: &Computation, instruction: &Instruction) -> bool {
    match &instruction.op {
        Op::Parameter(_) | Op::Constant(_) | Op::GetTupleElement(_) | Op::Bitcast => true,
        Op::OptimizationBarrier | Op::AfterAll => true,
        Op::Unknown(unknown) if unknown.opcode.ends_with("-done") => true,
        Op::Unknown(unknown) => matches!(unknown.opcode.as_str(), "async-update" | "add-dependency" | "domain"),
        Op::CustomCall(_) => LibraryCall::of(computation, instruction) == Some(LibraryCall::Identity),
        _ => false,
    }
}

/// The trips of a `while`: XLA's `known_trip_count`, or else those of a plain counter.
pub fn trips(module: &Module, computation: &Computation, instruction: &Instruction) -> Option<u64> {
    library::config(instruction)
        .and_then(|config| library::number(config.pointer("/known_trip_count/n")?))
        .or_else(|| trips_of(module, computation, instruction))
}

fn n_log_n(n: f64) -> f64 {
    n * libm::ceil(libm::log2(n.max(1.0)))
}

fn last_extent(shape: &Shape) -> f64 {
    shape.as_array().and_then(|array| array.dims.last()).map_or(1.0, |&extent| extent as f64)
}

/// The extent of the one dimension whose window covers all of it from every position.
fn cumulative_extent(window: &[WindowDim], input: &Shape) -> Option<f64> {
    let mut windowed = window.iter().zip(&input.as_array()?.dims).filter(|(dim, _)| **dim != WindowDim::UNIT);
    let (dim, &extent) = windowed.next().filter(|_| windowed.next().is_none())?;
    let reach = extent.checked_sub(1)?;
    (dim.size == extent + reach && [dim.pad_low, dim.pad_high] == [reach as i64; 2]).then_some(extent as f64)
}

fn moves_nothing(from: &Instruction, to: &Instruction, permutation: &[usize]) -> bool {
    let order = |instruction: &Instruction| -> Option<Vec<usize>> {
        let array = instruction.shape.as_array()?;
        Some(array.layout.as_ref().map_or_else(|| (0..array.rank()).rev().collect(), |it| it.minor_to_major.clone()))
    };
    order(from) == order(to).map(|order| order.into_iter().map(|dim| permutation[dim]).collect())
}

/// `None` if the numbers do not suit the shapes.
pub(super) fn convolution_flops(numbers: &Convolution, input: &ArrayShape, output: &ArrayShape) -> Option<f64> {
    let extent = |array: &ArrayShape, dim: usize| array.dims.get(dim).copied();
    let mut flops = 2.0 * extent(output, numbers.output_feature)? as f64;
    flops *= extent(input, numbers.input_feature)?.checked_div(numbers.feature_groups)? as f64;
    flops *= extent(input, numbers.input_batch)?.checked_div(numbers.batch_groups)? as f64;
    for ((dim, &from), &to) in numbers.window.iter().zip(&numbers.input_spatial).zip(&numbers.output_spatial) {
        flops *= real_pairs(dim, extent(input, from)?, extent(output, to)?)?;
    }
    Some(flops)
}

/// The pairs of an output position and a kernel position that land on an input element, and not on padding or a hole.
fn real_pairs(dim: &WindowDim, inputs: u64, outputs: u64) -> Option<f64> {
    const MOST_STEPS: u64 = 1 << 16;
    if dim.stride == 0 || dim.base_dilation == 0 {
        return None;
    }
    if dim.size.saturating_mul(dim.base_dilation) > MOST_STEPS {
        return Some(outputs as f64 * dim.size as f64 / dim.base_dilation as f64);
    }
    let [stride, holes, inputs, outputs] = [dim.stride, dim.base_dilation, inputs, outputs].map(i128::from);
    let of_tap = |tap: u64| {
        let shift = i128::from(tap) * i128::from(dim.window_dilation) - i128::from(dim.pad_low);
        let first = (-shift + stride - 1).div_euclid(stride).max(0);
        let last = ((inputs - 1) * holes - shift).div_euclid(stride).min(outputs - 1);
        let hits = (first..=last.min(first + holes - 1)).filter(|position| (position * stride + shift) % holes == 0);
        hits.map(|position| ((last - position) / holes + 1) as f64).sum::<f64>()
    };
    Some((0..dim.size).map(of_tap).sum())
}

/// The instruction under any bitcasts.
pub(crate) fn under_bitcasts(computation: &Computation, mut id: InstructionId) -> InstructionId {
    while computation[id].op == Op::Bitcast {
        id = computation[id].operands[0];
    }
    id
}

/// The instructions that give a fusion's results.
pub(crate) fn fusion_roots(fused: &Computation) -> Vec<InstructionId> {
    let roots = if fused[fused.root].op == Op::Tuple { &fused[fused.root].operands[..] } else { &[fused.root] };
    roots.iter().map(|&root| under_bitcasts(fused, root)).collect()
}

fn fusion_bytes(fused: &Computation) -> f64 {
    let written = |root: InstructionId| match fused[root].op {
        Op::DynamicUpdateSlice => bytes(&fused[fused[root].operands[1]].shape),
        Op::Scatter { .. } => fused[root].operands.last().map_or(0.0, |&updates| 2.0 * bytes(&fused[updates].shape)),
        _ => bytes(&fused[root].shape),
    };
    let mut total: f64 = fusion_roots(fused).into_iter().map(written).sum();
    let mut is_read_whole = vec![false; fused.instructions.len()];
    // The parameter or other instruction that each bitcast stands for.
    let mut sources: Vec<InstructionId> = Vec::with_capacity(fused.instructions.len());
    for (id, user) in fused.iter() {
        sources.push(if user.op == Op::Bitcast { sources[user.operands[0].index()] } else { id });
        if matches!(user.op, Op::Constant(_)) && elements(&user.shape) > 1.0 {
            total += bytes(&user.shape);
        }
        for (number, source) in user.operands.iter().map(|operand| sources[operand.index()]).enumerate() {
            if !matches!(fused[source].op, Op::Parameter(_)) {
                continue;
            }
            total += match (&user.op, number) {
                (Op::Slice(_) | Op::DynamicSlice | Op::Gather { .. }, 0) => bytes(&user.shape),
                (Op::DynamicUpdateSlice | Op::Scatter { .. }, 0) => 0.0,
                (Op::Bitcast, _) if id != fused.root => 0.0,
                (Op::Broadcast { .. } | Op::Reshape, _) => bytes(&fused[source].shape),
                _ if std::mem::replace(&mut is_read_whole[source.index()], true) => 0.0,
                _ => bytes(&fused[source].shape),
            };
        }
    }
    total
}
