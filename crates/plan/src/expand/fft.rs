//! Fourier transforms, as products with small matrices: Cooley and Tukey's steps, and Bluestein's for large primes.
//!
//! Each step is one real product, with the parts of a complex number as a dimension of their own. Real inputs and
//! unwanted outputs then simply make the matrix smaller.

use std::f64::consts::TAU;

use gantry_hlo::{ArrayShape, Dot, FftKind, Literal, Op};

use super::Value;

const LARGEST_RADIX: u64 = 64;
const LARGEST_DIRECT_PRIME: u64 = 127;
/// Up to this length, the last step has a matrix for each twiddle factor, which saves a pass.
const LONGEST_IN_TWO_STEPS: u64 = 2048;
/// Larger tables of twiddle factors are computed by the device.
const LARGEST_TABLE: u64 = 1 << 16;
const LARGEST_PRIME: u64 = 1 << 22;

/// What a transform should give.
#[derive(Clone, Copy)]
struct Wanted {
    /// The sign of the exponent.
    sign: f64,
    /// How many of the first frequencies.
    count: u64,
    /// 1 for only the real parts, or else 2.
    parts: u64,
}

pub fn fft<'b>(operand: Value<'b>, kind: FftKind, lengths: &[u64], shape: &ArrayShape) -> Option<Value<'b>> {
    if operand.elements() == 0 || shape.elements() == 0 {
        return Some(operand.builder.scalar(shape.element, 0.0).stretch(&shape.dims));
    }
    let is_inverse = matches!(kind, FftKind::Ifft | FftKind::Irfft);
    let rank = shape.rank();
    let mut axes: Vec<(usize, u64)> = (rank - lengths.len()..).zip(lengths.iter().copied()).collect();
    // The axis that holds only half of its spectrum must be the one next to the real values.
    if !is_inverse {
        axes.reverse();
    }
    let mut x = operand.widened();
    for (dim, length) in axes {
        if let missing @ 1.. = length - x.dims()[dim] {
            x = Value::concatenate(&[x, x.slice(dim, 1, missing).reverse(&[dim]).conj()], dim);
        }
        let mut swap: Vec<usize> = (0..rank).collect();
        swap.swap(dim, rank - 1);
        let (lines, count) = (x.transpose(&swap), shape.dims[dim]);
        let parts = if kind == FftKind::Irfft && dim == rank - 1 { 1 } else { 2 };
        let wanted = Wanted { sign: if is_inverse { 1.0 } else { -1.0 }, count, parts };
        let transformed = transform(lines.reshape(&[x.elements() / length, length]), wanted)?;
        x = transformed.reshape(&[&lines.dims()[..rank - 1], &[count]].concat()).transpose(&swap);
    }
    let count: f64 = lengths.iter().map(|&length| length as f64).product();
    Some(if is_inverse { x.on_parts(|part| part * (1.0 / count)) } else { x })
}

/// The cosine and sine of `steps / length` of a turn, exact at the quarters.
fn root(steps: u64, length: u64, sign: f64) -> [f64; 2] {
    let angle = sign * TAU * (steps % length) as f64 / length as f64;
    [libm::cos(angle), libm::sin(angle)]
        .map(|part| if (4 * steps).is_multiple_of(length) { part.round() } else { part })
}

/// A complex constant in the precision of `x`.
fn table<'b>(x: Value<'b>, dims: &[u64], entry: &dyn Fn(u64) -> [f64; 2]) -> Option<Value<'b>> {
    let parts: Vec<f64> = (0..dims.iter().product()).flat_map(entry).collect();
    Some(x.builder.constant(Literal::from_f64s(x.element().complex(), dims, &parts)?))
}

/// Real matrices that turn each input by `entry(matrix, input, output)`. The extents are those of the matrices, the
/// input's parts, the inputs, the output's parts and the outputs.
fn matrices<'b>(x: Value<'b>, dims: [u64; 5], entry: &dyn Fn(u64, u64, u64) -> [f64; 2]) -> Option<Value<'b>> {
    let shape = ArrayShape::new(x.element(), dims);
    let strides = shape.strides();
    let value = |position: u64| {
        let [matrix, from, input, to, output] = std::array::from_fn(|dim| position / strides[dim] % dims[dim]);
        let [cosine, sine] = entry(matrix, input, output);
        [[cosine, sine], [-sine, cosine]][from as usize][to as usize]
    };
    let values: Vec<f64> = (0..shape.elements()).map(value).collect();
    Some(x.builder.constant(Literal::from_f64s(shape.element, dims, &values)?))
}

/// Makes numbers again of the parts along a dimension, which is left with an extent of 1.
fn joined(parts: Value, dim: usize) -> Value {
    if parts.dims()[dim] == 1 { parts } else { parts.slice(dim, 0, 1).complex(parts.slice(dim, 1, 1)) }
}

/// The length of the first step, or `None` if every prime factor is too large.
fn radix(length: u64) -> Option<u64> {
    let divides = |factor: &u64| length.is_multiple_of(*factor);
    let balanced = (length.isqrt()..=LARGEST_RADIX).find(divides).filter(|_| length <= LONGEST_IN_TWO_STEPS);
    let largest = || (2..=LARGEST_RADIX / 2).rev().chain(LARGEST_RADIX / 2..=LARGEST_DIRECT_PRIME).find(divides);
    if length <= LARGEST_RADIX { Some(1) } else { balanced.or_else(largest) }
}

/// Transforms each row of a real or complex matrix, without scaling.
///
/// With `length = radix * rest`, the first step transforms `radix` elements that lie `rest` apart. Its output `k`
/// then gives the frequencies `k`, `k + radix` and so on.
fn transform(x: Value, wanted: Wanted) -> Option<Value> {
    let (lines, length, Wanted { sign, count, parts }) = (x.dims()[0], x.dims()[1], wanted);
    let Some(radix) = radix(length) else { return bluestein(x, wanted) };
    let (rest, kept) = (length / radix, count.div_ceil(radix));
    let dot = |dot: Dot| Op::Dot(Box::new(dot));

    // The dimensions are the parts, the radix, the lines and the rest.
    let mut y = if x.element().is_complex() { Value::stack(&[x.real(), x.imag()], 0) } else { x };
    let given = y.elements() / x.elements();
    y = y.reshape(&[given, lines, radix, rest]).transpose(&[0, 2, 1, 3]);
    if radix > 1 {
        let matrix = matrices(y, [1, given, radix, 2, radix], &|_, j, k| root(j * k, radix, sign))?;
        let first = dot(Dot { lhs_contracting: vec![0, 1], rhs_contracting: vec![0, 1], ..Dot::default() });
        y = matrix.reshape(&[given, radix, 2, radix]).moved(&[2, radix, lines, rest], first, &[y]);
    }
    let spectra = if rest <= LARGEST_RADIX && length <= LONGEST_IN_TWO_STEPS {
        let dims = [radix, y.dims()[0], rest, parts, kept];
        let matrices = matrices(y, dims, &|first, j, k| root(j * (first + radix * k), length, sign))?;
        let (lhs_contracting, rhs_contracting) = (vec![0, 3], vec![1, 2]);
        let second = dot(Dot { lhs_batch: vec![1], rhs_batch: vec![0], lhs_contracting, rhs_contracting });
        joined(y.moved(&[radix, lines, parts, kept], second, &[matrices]), 2)
    } else {
        let twisted = joined(y, 0) * twiddles(y, radix, rest, sign)?.reshape(&[1, radix, 1, rest]);
        transform(twisted.reshape(&[radix * lines, rest]), Wanted { count: kept, ..wanted })?
    };
    let spectra = spectra.reshape(&[radix, lines, kept]).transpose(&[1, 2, 0]);
    Some(spectra.reshape(&[lines, kept * radix]).slice(1, 0, count))
}

fn twiddles(x: Value, radix: u64, rest: u64, sign: f64) -> Option<Value> {
    if radix * rest <= LARGEST_TABLE {
        return table(x, &[radix, rest], &|at| root(at / rest * (at % rest), radix * rest, sign));
    }
    let [row, column] = [0, 1].map(|dim| x.builder.iota(x.element(), &[radix, rest], dim));
    let angle = row * column * (sign * TAU / (radix * rest) as f64);
    Some(angle.cos().complex(angle.sin()))
}

/// Any length, as a convolution with a chirp, done by transforms of a power of two.
fn bluestein(x: Value, Wanted { sign, count, parts }: Wanted) -> Option<Value> {
    let length = Some(x.dims()[1]).filter(|&length| length <= LARGEST_PRIME)?;
    let padded = (2 * length).next_power_of_two();
    let whole = Wanted { sign, count: padded, parts: 2 };
    let chirp = table(x, &[1, length], &|k| root(k * k, 2 * length, sign))?;
    let filter =
        Value::concatenate(&[chirp.extend(1, padded - length + 1), chirp.slice(1, 1, length - 1).reverse(&[1])], 1);
    let signal = (x.convert(chirp.element()) * chirp).extend(1, padded);
    let spectrum = transform(signal, whole)? * transform(filter.conj(), whole)?;
    let result = transform(spectrum, Wanted { sign: -sign, count, parts: 2 })? * chirp.slice(1, 0, count);
    Some(if parts == 1 { result.real() } else { result }.on_parts(|part| part * (1.0 / padded as f64)))
}
