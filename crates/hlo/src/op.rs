//! Operations and their attributes. Operand order and meaning are HLO's.

use serde::{Deserialize, Serialize};

use crate::{ComputationId, Literal, named_enum};

named_enum! {
    /// Elementwise operations of one operand. Those from `Atan` on exist only in CHLO.
    UnaryOp {
        Abs = "abs", Negate = "negate", Sign = "sign", Not = "not",
        Popcnt = "popcnt", CountLeadingZeros = "count-leading-zeros",
        Floor = "floor", Ceil = "ceil", RoundNearestAfz = "round-nearest-afz", RoundNearestEven = "round-nearest-even",
        IsFinite = "is-finite", Real = "real", Imag = "imag",
        Sqrt = "sqrt", Rsqrt = "rsqrt", Cbrt = "cbrt",
        Exp = "exponential", Expm1 = "exponential-minus-one", Log = "log", Log1p = "log-plus-one",
        Logistic = "logistic", Tanh = "tanh", Erf = "erf", Sin = "sine", Cos = "cosine", Tan = "tan",
        Asin = "asin", Acos = "acos", Sinh = "sinh", Cosh = "cosh", Asinh = "asinh", Acosh = "acosh", Atanh = "atanh",
        Atan = "atan", Erfc = "erfc", ErfInv = "erf-inv", Lgamma = "lgamma", Digamma = "digamma",
        BesselI1e = "bessel-i1e",
    }
}

named_enum! {
    /// Elementwise operations of two operands of one shape. Those from `NextAfter` on exist only in CHLO.
    BinaryOp {
        Add = "add", Subtract = "subtract", Multiply = "multiply", Divide = "divide", Remainder = "remainder",
        Maximum = "maximum", Minimum = "minimum", Power = "power", Atan2 = "atan2", Complex = "complex",
        And = "and", Or = "or", Xor = "xor", ShiftLeft = "shift-left",
        ShiftRightLogical = "shift-right-logical", ShiftRightArithmetic = "shift-right-arithmetic",
        NextAfter = "next-after", Zeta = "zeta", Polygamma = "polygamma",
    }
}

named_enum! {
    Direction { Eq = "EQ", Ne = "NE", Lt = "LT", Le = "LE", Gt = "GT", Ge = "GE" }
}

named_enum! {
    FftKind { Fft = "FFT", Ifft = "IFFT", Rfft = "RFFT", Irfft = "IRFFT" }
}

named_enum! {
    Transposition { None = "NO_TRANSPOSE", Transpose = "TRANSPOSE", Adjoint = "ADJOINT" }
}

named_enum! {
    RngAlgorithm { Default = "rng_default", ThreeFry = "rng_three_fry", Philox = "rng_philox" }
}

/// Declares attribute structs, which all derive the same traits.
macro_rules! attributes {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type),*
        }
    )*};
}

attributes! {
    SliceDim { start: u64, limit: u64, stride: u64 }

    PadDim { low: i64, high: i64, interior: u64 }

    WindowDim {
        size: u64,
        stride: u64,
        pad_low: i64,
        pad_high: i64,
        base_dilation: u64,
        window_dilation: u64,
        reversed: bool,
    }

    Dot { lhs_batch: Vec<usize>, rhs_batch: Vec<usize>, lhs_contracting: Vec<usize>, rhs_contracting: Vec<usize> }

    Convolution {
        window: Vec<WindowDim>,
        input_batch: usize,
        input_feature: usize,
        input_spatial: Vec<usize>,
        kernel_input_feature: usize,
        kernel_output_feature: usize,
        kernel_spatial: Vec<usize>,
        output_batch: usize,
        output_feature: usize,
        output_spatial: Vec<usize>,
        feature_groups: u64,
        batch_groups: u64,
    }

    /// How a gather or scatter addresses its operand. The two mirror each other, so they share these names.
    Indexing {
        /// `offset_dims` or `update_window_dims`.
        window_dims: Vec<usize>,
        /// `collapsed_slice_dims` or `inserted_window_dims`.
        collapsed_dims: Vec<usize>,
        /// `start_index_map` or `scatter_dims_to_operand_dims`.
        index_map: Vec<usize>,
        operand_batching_dims: Vec<usize>,
        indices_batching_dims: Vec<usize>,
        index_vector_dim: usize,
        indices_are_sorted: bool,
    }

    CustomCall {
        target: String,
        has_side_effect: bool,
        /// Its `called_computations`.
        computations: Vec<ComputationId>,
        /// Pairs of a flattened result and the flattened operand whose storage it takes.
        aliases: Vec<(usize, usize)>,
    }

    /// An operation that Gantry reads, plans and shows but does not interpret, such as a collective.
    Unknown {
        opcode: String,
        /// Each attribute that names a computation, with that computation.
        computations: Vec<(String, ComputationId)>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Parameter(usize),
    /// One literal for each array of the shape, or `None` where the text elides them as `{...}`.
    Constant(Option<Vec<Literal>>),
    Iota {
        dim: usize,
    },
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare {
        direction: Direction,
        total_order: bool,
    },
    /// The predicate may be a scalar.
    Select,
    /// The bounds may be scalars.
    Clamp,
    Convert,
    BitcastConvert,
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    Copy,
    /// Reads the operand's memory, in its layout, as an array of the result's layout.
    Bitcast,
    Reshape,
    /// `dims[i]` is the result dimension of operand dimension `i`. An operand extent of 1 may be stretched.
    Broadcast {
        dims: Vec<usize>,
    },
    Transpose {
        permutation: Vec<usize>,
    },
    Reverse {
        dims: Vec<usize>,
    },
    Slice(Vec<SliceDim>),
    Pad(Vec<PadDim>),
    Concatenate {
        dim: usize,
    },
    /// One scalar start for each dimension; the sizes are the result's extents.
    DynamicSlice,
    DynamicUpdateSlice,
    Gather {
        indexing: Box<Indexing>,
        slice_sizes: Vec<u64>,
    },
    Scatter {
        indexing: Box<Indexing>,
        unique_indices: bool,
        combiner: ComputationId,
    },
    Dot(Box<Dot>),
    Convolution(Box<Convolution>),
    Reduce {
        dims: Vec<usize>,
        combiner: ComputationId,
    },
    ReduceWindow {
        window: Vec<WindowDim>,
        combiner: ComputationId,
    },
    SelectAndScatter {
        window: Vec<WindowDim>,
        select: ComputationId,
        scatter: ComputationId,
    },
    Map {
        computation: ComputationId,
    },
    Sort {
        dim: usize,
        is_stable: bool,
        comparator: ComputationId,
    },
    TopK {
        k: u64,
        largest: bool,
    },
    Fft {
        kind: FftKind,
        lengths: Vec<u64>,
    },
    Cholesky {
        lower: bool,
    },
    TriangularSolve {
        left_side: bool,
        lower: bool,
        unit_diagonal: bool,
        transpose_a: Transposition,
    },
    RngBitGenerator(RngAlgorithm),
    /// `epsilon` holds the bits of an `f32`, here and in the next two.
    BatchNormInference {
        epsilon: u32,
        feature_dim: usize,
    },
    BatchNormTraining {
        epsilon: u32,
        feature_dim: usize,
    },
    BatchNormGrad {
        epsilon: u32,
        feature_dim: usize,
    },
    Tuple,
    GetTupleElement(usize),
    OptimizationBarrier,
    AfterAll,
    Call(ComputationId),
    /// `kind` is as written: `kLoop`, `kInput`, `kOutput` or `kCustom`.
    Fusion {
        kind: String,
        computation: ComputationId,
    },
    While {
        condition: ComputationId,
        body: ComputationId,
    },
    /// With a `pred` selector, the first branch is the true one.
    Conditional {
        branches: Vec<ComputationId>,
    },
    CustomCall(Box<CustomCall>),
    Unknown(Box<Unknown>),
}

impl Op {
    /// The opcode as HLO text spells it.
    pub fn opcode(&self) -> &str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Unknown(unknown) => &unknown.opcode,
            Self::Parameter(_) => "parameter",
            Self::Constant(_) => "constant",
            Self::Iota { .. } => "iota",
            Self::Compare { .. } => "compare",
            Self::Select => "select",
            Self::Clamp => "clamp",
            Self::Convert => "convert",
            Self::BitcastConvert => "bitcast-convert",
            Self::ReducePrecision { .. } => "reduce-precision",
            Self::Copy => "copy",
            Self::Bitcast => "bitcast",
            Self::Reshape => "reshape",
            Self::Broadcast { .. } => "broadcast",
            Self::Transpose { .. } => "transpose",
            Self::Reverse { .. } => "reverse",
            Self::Slice(_) => "slice",
            Self::Pad(_) => "pad",
            Self::Concatenate { .. } => "concatenate",
            Self::DynamicSlice => "dynamic-slice",
            Self::DynamicUpdateSlice => "dynamic-update-slice",
            Self::Gather { .. } => "gather",
            Self::Scatter { .. } => "scatter",
            Self::Dot(_) => "dot",
            Self::Convolution(_) => "convolution",
            Self::Reduce { .. } => "reduce",
            Self::ReduceWindow { .. } => "reduce-window",
            Self::SelectAndScatter { .. } => "select-and-scatter",
            Self::Map { .. } => "map",
            Self::Sort { .. } => "sort",
            Self::TopK { .. } => "topk",
            Self::Fft { .. } => "fft",
            Self::Cholesky { .. } => "cholesky",
            Self::TriangularSolve { .. } => "triangular-solve",
            Self::RngBitGenerator(_) => "rng-bit-generator",
            Self::BatchNormInference { .. } => "batch-norm-inference",
            Self::BatchNormTraining { .. } => "batch-norm-training",
            Self::BatchNormGrad { .. } => "batch-norm-grad",
            Self::Tuple => "tuple",
            Self::GetTupleElement(_) => "get-tuple-element",
            Self::OptimizationBarrier => "opt-barrier",
            Self::AfterAll => "after-all",
            Self::Call(_) => "call",
            Self::Fusion { .. } => "fusion",
            Self::While { .. } => "while",
            Self::Conditional { .. } => "conditional",
            Self::CustomCall(_) => "custom-call",
        }
    }

    /// Whether each element of the result depends only on the operands' elements at the same place.
    pub fn is_elementwise(&self) -> bool {
        matches!(
            self,
            Self::Unary(_)
                | Self::Binary(_)
                | Self::Compare { .. }
                | Self::Select
                | Self::Clamp
                | Self::Convert
                | Self::ReducePrecision { .. }
                | Self::Copy
        )
    }

    /// The computations that this operation calls.
    pub fn computations(&self) -> Vec<ComputationId> {
        match self {
            Self::Constant(_) | Self::Broadcast { .. } => Vec::new(),
            _ => self.clone().computations_mut().into_iter().map(|id| *id).collect(),
        }
    }

    pub fn computations_mut(&mut self) -> Vec<&mut ComputationId> {
        match self {
            Self::Scatter { combiner: id, .. }
            | Self::Reduce { combiner: id, .. }
            | Self::ReduceWindow { combiner: id, .. }
            | Self::Map { computation: id }
            | Self::Sort { comparator: id, .. }
            | Self::Call(id)
            | Self::Fusion { computation: id, .. } => vec![id],
            Self::SelectAndScatter { select, scatter, .. } => vec![select, scatter],
            Self::While { condition, body } => vec![condition, body],
            Self::Conditional { branches } => branches.iter_mut().collect(),
            Self::CustomCall(call) => call.computations.iter_mut().collect(),
            Self::Unknown(unknown) => unknown.computations.iter_mut().map(|(_, id)| id).collect(),
            _ => Vec::new(),
        }
    }
}
