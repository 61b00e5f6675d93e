//! Linear algebra with LAPACK's conventions, as loops over masked operations on whole matrices.
//!
//! Every value here has three dimensions: the batch, the rows and the columns.

mod factor;
mod solve;
mod spectral;

use gantry_hlo::{ArrayShape, BinaryOp, Dot, ElementType, Indexing, LibraryCall, Op};

use super::Value;
use super::structure::tuple_of;

const ROWS: usize = 1;
const COLUMNS: usize = 2;

/// How the columns of a large matrix are grouped.
#[derive(Clone, Copy)]
struct Panels {
    width: u64,
    /// The length of the diagonal, rounded up to whole panels.
    size: u64,
}

impl Panels {
    /// `None` for a small matrix. A width near the square root of the size moves the fewest bytes.
    fn of(a: Value) -> Option<Self> {
        let [_, rows, columns] = a.extents();
        let length = rows.min(columns);
        let width = if length <= 512 { 16 } else { 32 };
        (length > 3 * width).then(|| Self { width, size: length.next_multiple_of(width) })
    }

    /// Appends the zeros that fill the last panel.
    fn pad(self, a: Value) -> Value {
        [ROWS, COLUMNS].into_iter().fold(a, |a, dim| a.extend(dim, self.size.max(a.extents()[dim])))
    }

    /// A loop whose body also gets a panel's first column, and the one after its last.
    fn each<'b>(
        self,
        state: &[Value<'b>],
        body: impl FnOnce(Value<'b>, Value<'b>, &[Value<'b>]) -> Vec<Value<'b>>,
    ) -> Vec<Value<'b>> {
        let width = self.width as f64;
        state[0]
            .builder
            .repeat(self.size / self.width, state, |step, state| body(step * width, (step + 1.0) * width, state))
    }
}

impl<'b> Value<'b> {
    fn extents(self) -> [u64; 3] {
        let dims = self.dims();
        [dims[0], dims[ROWS], dims[COLUMNS]]
    }

    /// The coordinate along one dimension, with an extent of 1 in the others.
    fn coordinate(self, dim: usize) -> Self {
        let mut dims = [1; 3];
        dims[dim] = self.extents()[dim];
        self.builder.iota(ElementType::S32, &dims, dim)
    }

    fn transposed(self) -> Self {
        self.transpose(&[0, COLUMNS, ROWS])
    }

    fn adjoint(self) -> Self {
        self.transposed().conj()
    }

    /// The product of matrices.
    fn times(self, other: Self) -> Self {
        let ([batch, rows, _], columns) = (self.extents(), other.extents()[COLUMNS]);
        let (lhs_contracting, rhs_contracting) = (vec![COLUMNS], vec![ROWS]);
        let dot = Dot { lhs_batch: vec![0], rhs_batch: vec![0], lhs_contracting, rhs_contracting };
        self.moved(&[batch, rows, columns], Op::Dot(Box::new(dot)), &[other])
    }

    /// Without the rows and columns that `model` lacks.
    fn cut_like(self, model: Self) -> Self {
        [ROWS, COLUMNS].into_iter().fold(self, |a, dim| a.slice(dim, 0, model.extents()[dim]))
    }

    /// Of each matrix, the rows that a column of numbers names.
    fn rows_at(self, rows: Self) -> Self {
        let indexing = Indexing {
            window_dims: vec![COLUMNS],
            collapsed_dims: vec![ROWS],
            index_map: vec![ROWS],
            operand_batching_dims: vec![0],
            indices_batching_dims: vec![0],
            index_vector_dim: COLUMNS,
            indices_are_sorted: false,
        };
        let [batch, _, columns] = self.extents();
        let gather = Op::Gather { indexing: Box::new(indexing), slice_sizes: vec![1, 1, columns] };
        self.moved(&[batch, rows.extents()[ROWS], columns], gather, &[rows])
    }

    /// The first row at which a column of real numbers is largest. None may be NaN, and one must be above -1.
    fn place_of_largest(self) -> Self {
        let (builder, element, batch) = (self.builder, self.element(), self.extents()[0]);
        let combiner = builder.combiner(&[element, ElementType::S32, element, ElementType::S32], |pairs| {
            let &[a, at_a, b, at_b] = pairs else { unreachable!("the combiner has four parameters") };
            let takes_b = b.gt(a) | (b.eq(a) & at_b.lt(at_a));
            builder.tuple(&[a.unless(takes_b, b), at_a.unless(takes_b, at_b)])
        });
        let places = builder.iota(ElementType::S32, &self.dims(), ROWS);
        let operands = [self, places, builder.scalar(element, -1.0), builder.scalar(ElementType::S32, 0.0)];
        let shape =
            tuple_of([element, ElementType::S32].into_iter().map(|element| ArrayShape::new(element, [batch, 1])));
        builder.emit(shape, Op::Reduce { dims: vec![ROWS], combiner }, &operands).members()[1].reshape(&[batch, 1, 1])
    }

    /// As a row.
    fn diagonal(self) -> Self {
        let [batch, rows, columns] = self.extents();
        self.reshape(&[batch, 1, rows * columns]).strided(COLUMNS, 0, rows.min(columns), columns + 1)
    }

    fn identity(self, rows: u64, columns: u64) -> Self {
        let zeros = self.builder.scalar(self.element(), 0.0).stretch(&[self.extents()[0], rows, columns]);
        zeros.unless(zeros.coordinate(ROWS).eq(zeros.coordinate(COLUMNS)), 1.0)
    }

    /// The first coordinate at which this condition holds, or else the extent.
    fn first_along(self, dim: usize) -> Self {
        let extent = self.extents()[dim] as f64;
        self.coordinate(dim).unless(!self, extent).reduce(&[dim], BinaryOp::Minimum, extent)
    }

    /// LAPACK's status: the first column of this row at which the condition holds, counted from 1, or else 0.
    fn status(self) -> Self {
        let first = self.first_along(COLUMNS);
        (first + 1.0).unless(first.eq(self.extents()[COLUMNS] as f64), 0.0)
    }

    /// Of each column, the element in this row.
    fn in_row(self, row: Self) -> Self {
        self.unless(self.coordinate(ROWS).ne(row), 0.0).sum(&[ROWS])
    }

    fn largest(self, dims: &[usize]) -> Self {
        self.reduce(dims, BinaryOp::Maximum, 0.0)
    }

    fn squared_size(self) -> Self {
        (self.conj() * self).real()
    }

    fn times_real(self, factor: Self) -> Self {
        self.on_parts(|part| part * factor)
    }

    fn over_real(self, divisor: Self) -> Self {
        self.on_parts(|part| part / divisor)
    }
}

/// Joins the batch dimensions of an array whose items have `rank` 1, as a row, or 2.
fn batched(operand: Value, rank: usize) -> Value {
    let dims = operand.dims();
    let (batch, item) = dims.split_at(dims.len() - rank);
    operand.widened().reshape(&[batch.iter().product(), if rank == 2 { item[0] } else { 1 }, item[rank - 1]])
}

/// HLO's `cholesky`: zeros in the other triangle, and all NaN unless the matrix is positive definite.
pub fn cholesky(operand: Value, lower: bool) -> Value {
    if operand.elements() == 0 {
        return operand;
    }
    let (factor, status) = factor::cholesky(batched(operand, 2), lower);
    let (row, column) = (factor.coordinate(ROWS), factor.coordinate(COLUMNS));
    let triangle = factor.unless(if lower { column.gt(row) } else { column.lt(row) }, 0.0);
    triangle.on_parts(|part| part.unless(status.ne(0.0), f64::NAN)).reshape(&operand.dims())
}

pub fn lapack<'b>(call: LibraryCall, operands: &[Value<'b>], shapes: &[&ArrayShape]) -> Option<Vec<Value<'b>>> {
    let builder = operands[0].builder;
    let a = batched(operands[0], 2);
    let [batch, rows, columns] = a.extents();
    if shapes[0].elements() == 0 || a.elements() == 0 {
        return Some(shapes.iter().map(|shape| builder.scalar(shape.element, 0.0).stretch(&shape.dims)).collect());
    }
    let success = || builder.scalar(ElementType::S32, 0.0).stretch(&[batch]);
    let results = match call {
        LibraryCall::TriangularSolve { left_side, lower, unit_diagonal, transpose_a } => {
            vec![solve::triangular_solve(a, batched(operands[1], 2), left_side, lower, unit_diagonal, transpose_a)]
        }
        LibraryCall::Cholesky { lower } => <[Value; 2]>::from(factor::cholesky(a, lower)).to_vec(),
        LibraryCall::Lu => factor::lu(a).to_vec(),
        LibraryCall::Qr => factor::qr(a).to_vec(),
        LibraryCall::HouseholderProduct => vec![factor::householder_product(a, batched(operands[1], 1), columns)],
        LibraryCall::Eigh { lower } => [&spectral::eigh(a, lower)[..], &[success()]].concat(),
        LibraryCall::Svd => {
            let is_full = shapes[2].dims.last() == Some(&rows) && shapes[3].dims.ends_with(&[columns; 2]);
            let [u, values, v] = spectral::svd(a, is_full);
            vec![a, values, u, v.adjoint(), success()]
        }
        _ => return None,
    };
    Some(results.into_iter().zip(shapes).map(|(result, shape)| result.reshape(&shape.dims)).collect())
}
