//! The custom calls whose meaning Gantry knows.

use crate::{ArrayShape, Computation, ComputationId, ElementType, Instruction, Op, Shape, Transposition};

/// Targets that only annotate their operand.
const ANNOTATIONS: &[&str] = &[
    "Sharding",
    "xla.sdy.FuncResultSharding",
    "annotate_device_placement",
    "LayoutConstraint",
    "MoveToHost",
    "MoveToDevice",
];

/// LAPACK routines act on the last two dimensions, and give an `s32` status for each matrix as their last result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryCall {
    /// Gives its first operand.
    Identity,
    /// The largest values of the last dimension, and their indices.
    TopK,
    /// The first half of the operands, sorted along `dim` and cut to the result's extents.
    ApproximateTopK { dim: usize, comparator: ComputationId },
    /// `trsm`, which has no status.
    TriangularSolve { left_side: bool, lower: bool, unit_diagonal: bool, transpose_a: Transposition },
    /// `potrf`: the factor in one triangle of the operand.
    Cholesky { lower: bool },
    /// `getrf`: both factors in one matrix, and the row swapped at each step, counted from 1.
    Lu,
    /// `geqrf`: R over the Householder vectors, and their scales. It has no status.
    Qr,
    /// `orgqr` and `ungqr`: Q from the results of [`Self::Qr`]. It has no status.
    HouseholderProduct,
    /// `syevd` and `heevd`: eigenvectors as columns, and ascending eigenvalues.
    Eigh { lower: bool },
    /// `gesdd`: a spent copy of the operand, descending singular values, U and the adjoint of V.
    Svd,
}

impl LibraryCall {
    /// `None` unless both the target and the shapes are those of a known call.
    pub fn of(computation: &Computation, instruction: &Instruction) -> Option<Self> {
        let call = Self::from_target(instruction)?;
        let operands: Vec<&Shape> = instruction.operands.iter().map(|&id| &computation[id].shape).collect();
        let results = instruction.shape.leaves();
        let fits = if call == Self::Identity {
            let (from, to) = (operands.first()?, &instruction.shape);
            from.to_string() == to.to_string()
        } else {
            let arrays: Vec<&ArrayShape> = operands.iter().map(|shape| shape.as_array()).collect::<Option<_>>()?;
            let expected = call.result_shapes(&arrays, &results)?;
            expected.len() == results.len()
                && expected.iter().zip(results).all(|(a, b)| a.element == b.element && a.dims == b.dims)
        };
        fits.then_some(call)
    }

    fn from_target(instruction: &Instruction) -> Option<Self> {
        let call = match &instruction.op {
            Op::CustomCall(call) => call,
            Op::Unknown(unknown) if unknown.opcode == "add-dependency" => return Some(Self::Identity),
            _ => return None,
        };
        let letter = |name: &str| char::from_u32(setting(instruction, name)?);
        let lower = || letter("uplo").map(|side| side == 'L');
        match call.target.as_str() {
            target if ANNOTATIONS.contains(&target) => Some(Self::Identity),
            "TopK" => Some(Self::TopK),
            "ApproxTopK" => Some(Self::ApproximateTopK {
                dim: setting(instruction, "reduction_dim")? as usize,
                comparator: *call.computations.first()?,
            }),
            target => match target.strip_prefix("lapack_")?.strip_suffix("_ffi")?.get(1..)? {
                "trsm" if instruction.operands.len() == 2 => Some(Self::TriangularSolve {
                    left_side: letter("side")? == 'L',
                    lower: lower()?,
                    unit_diagonal: letter("diag")? == 'U',
                    transpose_a: match letter("trans_x")? {
                        'N' => Transposition::None,
                        'T' => Transposition::Transpose,
                        _ => Transposition::Adjoint,
                    },
                }),
                "potrf" => Some(Self::Cholesky { lower: lower()? }),
                "getrf" => Some(Self::Lu),
                "geqrf" => Some(Self::Qr),
                "orgqr" | "ungqr" => Some(Self::HouseholderProduct),
                "syevd" | "heevd" => Some(Self::Eigh { lower: lower()? }),
                "gesdd" => Some(Self::Svd),
                _ => None,
            },
        }
    }

    /// What the call gives for these operands. `results` supplies the extents that the caller is free to choose.
    fn result_shapes(self, operands: &[&ArrayShape], results: &[&ArrayShape]) -> Option<Vec<ArrayShape>> {
        let first = *operands.first()?;
        let cut = |dim: usize| {
            let mut dims = first.dims.clone();
            let extent = dims.get_mut(dim)?;
            *extent = (*extent).min(*results.first()?.dims.get(dim)?);
            Some(dims)
        };
        match self {
            Self::TopK => {
                let dims = cut(first.rank().checked_sub(1)?)?;
                Some(vec![ArrayShape::new(first.element, dims.clone()), ArrayShape::new(ElementType::S32, dims)])
            }
            Self::ApproximateTopK { dim, .. } => operands[..operands.len() / 2]
                .iter()
                .map(|operand| Some(ArrayShape::new(operand.element, cut(dim).filter(|_| operand.dims == first.dims)?)))
                .collect(),
            _ => self.lapack_shapes(operands, results),
        }
    }

    fn lapack_shapes(self, operands: &[&ArrayShape], results: &[&ArrayShape]) -> Option<Vec<ArrayShape>> {
        let element = operands.first()?.element;
        let (batch, &[rows, columns]) = operands[0].dims.split_last_chunk()?;
        if !matches!(element.real(), ElementType::F32 | ElementType::F64) {
            return None;
        }
        let batched = |element: ElementType, dims: &[u64]| ArrayShape::new(element, [batch, dims].concat());
        let (matrix, status) = (batched(element, &[rows, columns]), batched(ElementType::S32, &[]));
        let least = rows.min(columns);
        Some(match (self, &operands[1..]) {
            (Self::TriangularSolve { left_side, .. }, [b]) if rows == columns => {
                let (b_batch, &[b_rows, b_columns]) = b.dims.split_last_chunk()?;
                let shared = if left_side { b_rows } else { b_columns };
                (b_batch == batch && shared == rows && b.element == element).then(|| vec![(*b).clone()])?
            }
            (Self::Cholesky { .. }, []) if rows == columns => vec![matrix, status],
            (Self::Lu, []) => vec![matrix, batched(ElementType::S32, &[least]), status],
            (Self::Qr, []) => vec![matrix, batched(element, &[least])],
            (Self::HouseholderProduct, [scales]) if rows >= columns && scales.element == element => {
                let (&count, scales_batch) = scales.dims.split_last()?;
                (scales_batch == batch && count <= columns).then(|| vec![matrix])?
            }
            (Self::Eigh { .. }, []) if rows == columns => vec![matrix, batched(element.real(), &[rows]), status],
            (Self::Svd, []) => {
                let is_full =
                    results.get(2)?.dims.last() == Some(&rows) && results.get(3)?.dims.ends_with(&[columns; 2]);
                let (u_columns, v_columns) = if is_full { (rows, columns) } else { (least, least) };
                let (u, v) = (batched(element, &[rows, u_columns]), batched(element, &[v_columns, columns]));
                vec![matrix, batched(element.real(), &[least]), u, v, status]
            }
            _ => return None,
        })
    }
}

/// An integer of a `backend_config` such as `{mode = 86 : ui8, uplo = 76 : ui8}`.
pub(crate) fn setting(instruction: &Instruction, name: &str) -> Option<u32> {
    let mut entries = instruction.attribute("backend_config")?.split(['{', ',', '}']);
    let (_, value) = entries.find_map(|entry| entry.split_once('=').filter(|(key, _)| key.trim() == name))?;
    value.split(':').next()?.trim().parse().ok()
}
