//! From an opcode and its attributes to an [`Op`].

use rustc_hash::FxHashMap;

use super::aliases::{self, Leaves};
use super::attributes::{Attributes, integers, name, string};
use super::window;
use crate::error::Result;
use crate::scanner::{Scanner, shorten};
use crate::{
    BinaryOp, ComputationId, Convolution, CustomCall, Direction, Dot, FftKind, Indexing, Op, RngAlgorithm, Shape,
    Transposition, UnaryOp, Unknown,
};

/// The attributes that name computations, on any operation.
pub(crate) const CALLING_ATTRIBUTES: [&str; 11] = [
    "to_apply",
    "calls",
    "condition",
    "body",
    "select",
    "scatter",
    "comparator",
    "true_computation",
    "false_computation",
    "called_computations",
    "branch_computations",
];

/// The attributes that fill an [`Indexing`]'s lists, in the order of its fields.
pub(crate) const GATHER_LISTS: [&str; 5] =
    ["offset_dims", "collapsed_slice_dims", "start_index_map", "operand_batching_dims", "start_indices_batching_dims"];
pub(crate) const SCATTER_LISTS: [&str; 5] = [
    "update_window_dims",
    "inserted_window_dims",
    "scatter_dims_to_operand_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
];

/// Takes from `attributes` those that the operation has fields for.
pub(super) struct OpReader<'r, 'a> {
    pub attributes: &'r mut Attributes<'a>,
    pub computations: &'r FxHashMap<&'a str, ComputationId>,
    pub shape: &'r Shape,
    pub operands: &'r [&'r Shape],
}

fn called(scanner: &mut Scanner<'_>, computations: &FxHashMap<&str, ComputationId>) -> Result<ComputationId> {
    let start = scanner.start();
    let name = name(scanner, "a computation's name")?;
    computations.get(name).copied().ok_or_else(|| {
        scanner.error_since(start, format!("no computation named `{}` is defined before this line", shorten(name)))
    })
}

fn single_dimension(scanner: &mut Scanner<'_>) -> Result<usize> {
    let start = scanner.start();
    match integers(scanner)?[..] {
        [dim] => Ok(dim),
        _ => Err(scanner.error_since(start, "expected exactly one dimension")),
    }
}

impl OpReader<'_, '_> {
    pub fn read(&mut self, opcode: &str) -> Result<Op> {
        if let Some(op) = BinaryOp::from_name(opcode) {
            return Ok(Op::Binary(op));
        }
        if let Some(op) = UnaryOp::from_name(opcode) {
            return Ok(Op::Unary(op));
        }
        let attributes = &mut *self.attributes;
        Ok(match opcode {
            "select" => Op::Select,
            "clamp" => Op::Clamp,
            "convert" => Op::Convert,
            "bitcast-convert" => Op::BitcastConvert,
            "copy" => Op::Copy,
            "bitcast" => Op::Bitcast,
            "reshape" => Op::Reshape,
            "tuple" => Op::Tuple,
            "opt-barrier" => Op::OptimizationBarrier,
            "after-all" => Op::AfterAll,
            "dynamic-update-slice" => Op::DynamicUpdateSlice,
            "dynamic-slice" => self.dynamic_slice()?,
            "compare" => self.compare()?,
            "iota" => Op::Iota { dim: attributes.required("iota_dimension", Scanner::integer)? },
            "get-tuple-element" => Op::GetTupleElement(attributes.required("index", Scanner::integer)?),
            "broadcast" => Op::Broadcast { dims: attributes.list("dimensions")? },
            "transpose" => Op::Transpose { permutation: attributes.required("dimensions", integers)? },
            "reverse" => Op::Reverse { dims: attributes.required("dimensions", integers)? },
            "concatenate" => Op::Concatenate { dim: attributes.required("dimensions", single_dimension)? },
            "slice" => Op::Slice(attributes.required("slice", window::slice)?),
            "pad" => Op::Pad(attributes.optional("padding", window::padding)?.unwrap_or_default()),
            "reduce-precision" => Op::ReducePrecision {
                exponent_bits: attributes.required("exponent_bits", Scanner::integer)?,
                mantissa_bits: attributes.required("mantissa_bits", Scanner::integer)?,
            },
            "gather" => Op::Gather {
                slice_sizes: attributes.required("slice_sizes", integers)?,
                indexing: self.indexing(GATHER_LISTS)?,
            },
            "scatter" => Op::Scatter {
                unique_indices: attributes.flag("unique_indices")?,
                indexing: self.indexing(SCATTER_LISTS)?,
                combiner: self.computation("to_apply")?,
            },
            "dot" => Op::Dot(Box::new(Dot {
                lhs_batch: attributes.list("lhs_batch_dims")?,
                rhs_batch: attributes.list("rhs_batch_dims")?,
                lhs_contracting: attributes.list("lhs_contracting_dims")?,
                rhs_contracting: attributes.list("rhs_contracting_dims")?,
            })),
            "convolution" => Op::Convolution(Box::new(convolution(attributes)?)),
            "reduce" => Op::Reduce {
                dims: attributes.required("dimensions", integers)?,
                combiner: self.computation("to_apply")?,
            },
            "reduce-window" => Op::ReduceWindow {
                window: attributes.optional("window", window::window)?.unwrap_or_default(),
                combiner: self.computation("to_apply")?,
            },
            "select-and-scatter" => Op::SelectAndScatter {
                window: attributes.optional("window", window::window)?.unwrap_or_default(),
                select: self.computation("select")?,
                scatter: self.computation("scatter")?,
            },
            "map" => {
                attributes.list::<usize>("dimensions")?;
                Op::Map { computation: self.computation("to_apply")? }
            }
            "sort" => Op::Sort {
                dim: attributes.required("dimensions", single_dimension)?,
                is_stable: attributes.flag("is_stable")?,
                comparator: self.computation("to_apply")?,
            },
            "topk" => Op::TopK {
                k: attributes.required("k", Scanner::integer)?,
                largest: attributes.optional("largest", Scanner::boolean)?.unwrap_or(true),
            },
            "fft" => Op::Fft {
                kind: attributes.required("fft_type", |s| s.keyword("FFT, IFFT, RFFT or IRFFT", FftKind::from_name))?,
                lengths: attributes.required("fft_length", integers)?,
            },
            "cholesky" => Op::Cholesky { lower: attributes.flag("lower")? },
            "triangular-solve" => Op::TriangularSolve {
                left_side: attributes.flag("left_side")?,
                lower: attributes.flag("lower")?,
                unit_diagonal: attributes.flag("unit_diagonal")?,
                transpose_a: attributes
                    .optional("transpose_a", |s| s.keyword("a transposition", Transposition::from_name))?
                    .unwrap_or(Transposition::None),
            },
            "rng-bit-generator" => Op::RngBitGenerator(
                attributes.required("algorithm", |s| s.keyword("a generator's name", RngAlgorithm::from_name))?,
            ),
            "batch-norm-inference" | "batch-norm-training" | "batch-norm-grad" => self.batch_norm(opcode)?,
            "call" => Op::Call(self.computation("to_apply")?),
            "fusion" => Op::Fusion {
                kind: attributes.required("kind", |scanner| scanner.expect_word("a fusion kind"))?.to_owned(),
                computation: self.computation("calls")?,
            },
            "while" => Op::While { condition: self.computation("condition")?, body: self.computation("body")? },
            "conditional" => self.conditional()?,
            "custom-call" => self.custom_call()?,
            _ => self.unknown(opcode)?,
        })
    }

    fn computation(&mut self, attribute: &str) -> Result<ComputationId> {
        self.attributes.required(attribute, |scanner| called(scanner, self.computations))
    }

    /// One computation, a list of them, or none.
    fn computations(&mut self, attribute: &str) -> Result<Vec<ComputationId>> {
        let computations = self.attributes.optional(attribute, |scanner| match scanner.peek() {
            Some(b'{') => scanner.list("{", "}", |scanner| called(scanner, self.computations)),
            _ => Ok(vec![called(scanner, self.computations)?]),
        })?;
        Ok(computations.unwrap_or_default())
    }

    fn dynamic_slice(&mut self) -> Result<Op> {
        self.attributes.optional("dynamic_slice_sizes", |scanner| {
            let whole = *scanner;
            let sizes: Vec<u64> = integers(scanner)?;
            match self.shape.as_array() {
                Some(result) if result.dims == sizes => Ok(()),
                _ => Err(whole.error(format!("these sizes differ from the result, {}", self.shape))),
            }
        })?;
        Ok(Op::DynamicSlice)
    }

    fn compare(&mut self) -> Result<Op> {
        let direction =
            self.attributes.required("direction", |s| s.keyword("EQ, NE, LT, LE, GT or GE", Direction::from_name))?;
        let kind = self.attributes.optional("type", |scanner| Ok(scanner.word()))?;
        let order = self.attributes.optional("order", |scanner| Ok(scanner.word()))?;
        Ok(Op::Compare { direction, total_order: kind == Some("TOTALORDER") || order == Some("TOTAL") })
    }

    fn indexing(&mut self, lists: [&str; 5]) -> Result<Box<Indexing>> {
        Ok(Box::new(Indexing {
            window_dims: self.attributes.list(lists[0])?,
            collapsed_dims: self.attributes.list(lists[1])?,
            index_map: self.attributes.list(lists[2])?,
            operand_batching_dims: self.attributes.list(lists[3])?,
            indices_batching_dims: self.attributes.list(lists[4])?,
            index_vector_dim: self.attributes.required("index_vector_dim", Scanner::integer)?,
            indices_are_sorted: self.attributes.flag("indices_are_sorted")?,
        }))
    }

    fn batch_norm(&mut self, opcode: &str) -> Result<Op> {
        let epsilon = self.attributes.required("epsilon", |scanner| {
            let mut before = *scanner;
            scanner.number().parse().map(f32::to_bits).map_err(|_| before.expected("a number"))
        })?;
        let feature_dim = self.attributes.required("feature_index", Scanner::integer)?;
        Ok(match opcode {
            "batch-norm-inference" => Op::BatchNormInference { epsilon, feature_dim },
            "batch-norm-training" => Op::BatchNormTraining { epsilon, feature_dim },
            _ => Op::BatchNormGrad { epsilon, feature_dim },
        })
    }

    fn conditional(&mut self) -> Result<Op> {
        let mut branches = self.computations("branch_computations")?;
        if branches.is_empty() {
            branches = vec![self.computation("true_computation")?, self.computation("false_computation")?];
        }
        Ok(Op::Conditional { branches })
    }

    fn custom_call(&mut self) -> Result<Op> {
        let aliases = self.attributes.optional("output_to_operand_aliasing", |scanner| {
            aliases::pairs(scanner, self.shape, &Leaves::of(self.operands.iter().copied()))
        })?;
        Ok(Op::CustomCall(Box::new(CustomCall {
            target: self.attributes.required("custom_call_target", string)?,
            has_side_effect: self.attributes.flag("custom_call_has_side_effect")?,
            computations: [self.computations("called_computations")?, self.computations("to_apply")?].concat(),
            aliases: aliases.unwrap_or_default(),
        })))
    }

    pub fn unknown(&mut self, opcode: &str) -> Result<Op> {
        let mut computations = Vec::new();
        for attribute in CALLING_ATTRIBUTES {
            computations.extend(self.computations(attribute)?.into_iter().map(|id| (attribute.to_owned(), id)));
        }
        Ok(Op::Unknown(Box::new(Unknown { opcode: opcode.to_owned(), computations })))
    }
}

pub(super) fn convolution(attributes: &mut Attributes<'_>) -> Result<Convolution> {
    Ok(Convolution {
        window: attributes.optional("window", window::window)?.unwrap_or_default(),
        feature_groups: attributes.optional("feature_group_count", Scanner::integer)?.unwrap_or(1),
        batch_groups: attributes.optional("batch_group_count", Scanner::integer)?.unwrap_or(1),
        ..attributes.required("dim_labels", window::dim_labels)?
    })
}
