//! Fourier transforms, as products with small matrices: Cooley and Tukey's steps, and Bluestein's for large primes.

use std::f64::consts::TAU;

use gantry_hlo::{ArrayShape, Dot, ElementType, FftKind, Literal, Op};

use super::Value;

const LARGEST_RADIX: u64 = 16;
const LARGEST_DIRECT_PRIME: u64 = 127;
/// Larger tables of roots are computed by the device.
const LARGEST_TABLE: u64 = 1 << 16;
const LARGEST_PRIME: u64 = 1 << 22;

pub fn fft<'b>(operand: Value<'b>, kind: FftKind, lengths: &[u64], shape: &ArrayShape) -> Option<Value<'b>> {
    if operand.elements() == 0 || shape.elements() == 0 {
        return Some(operand.builder.scalar(shape.element, 0.0).stretch(&shape.dims));
    }
    let element = if shape.element.real() == ElementType::F64 { ElementType::C128 } else { ElementType::C64 };
    let is_inverse = matches!(kind, FftKind::Ifft | FftKind::Irfft);
    let rank = shape.rank();
    let mut axes: Vec<(usize, u64)> = (rank - lengths.len()..).zip(lengths.iter().copied()).collect();
    // The axis that holds only half of its spectrum must be the one next to the real values.
    if !is_inverse {
        axes.reverse();
    }
    let mut x = operand.convert(element);
    for (dim, length) in axes {
        if let missing @ 1.. = length - x.dims()[dim] {
            x = Value::concatenate(&[x, x.slice(dim, 1, missing).reverse(&[dim]).conj()], dim);
        }
        let mut swap: Vec<usize> = (0..rank).collect();
        swap.swap(dim, rank - 1);
        let lines = x.transpose(&swap);
        let transformed =
            transform(lines.reshape(&[x.elements() / length, length]), if is_inverse { TAU } else { -TAU })?;
        x = transformed.reshape(&lines.dims()).transpose(&swap).slice(dim, 0, shape.dims[dim]);
    }
    let count: f64 = lengths.iter().map(|&length| length as f64).product();
    Some(if is_inverse { x.on_parts(|part| part * (1.0 / count)) } else { x })
}

/// A constant of the type of `x`, whose element at each position is `exp(i * angle(position))`.
fn phases<'b>(x: Value<'b>, dims: &[u64], angle: &dyn Fn(u64) -> f64) -> Option<Value<'b>> {
    let angles = (0..dims.iter().product()).map(angle);
    let parts: Vec<f64> = angles.flat_map(|angle| [libm::cos(angle), libm::sin(angle)]).collect();
    Some(x.builder.constant(Literal::from_f64s(x.element(), dims, &parts)?))
}

/// The table of `exp(i * turn * row * column / length)`.
fn roots<'b>(x: Value<'b>, [rows, columns]: [u64; 2], length: u64, turn: f64) -> Option<Value<'b>> {
    let step = turn / length as f64;
    if rows * columns <= LARGEST_TABLE {
        return phases(x, &[rows, columns], &|at| step * (at / columns * (at % columns) % length) as f64);
    }
    let [row, column] = [0, 1].map(|dim| x.builder.iota(x.element().real(), &[rows, columns], dim));
    let angle = row * column * step;
    Some(angle.cos().complex(angle.sin()))
}

/// Transforms each row of a matrix, without scaling. `turn` is one full turn, with the sign of the exponent.
fn transform(x: Value, turn: f64) -> Option<Value> {
    let (lines, length) = (x.dims()[0], x.dims()[1]);
    let divides = |factor: &u64| length.is_multiple_of(*factor);
    let small_factor = (2..=LARGEST_RADIX).rev().chain(LARGEST_RADIX..=LARGEST_DIRECT_PRIME).find(divides);
    let Some(radix) = small_factor else { return if length == 1 { Some(x) } else { bluestein(x, turn) } };
    let rest = length / radix;

    let dot = Dot { lhs_contracting: vec![1], rhs_contracting: vec![0], ..Dot::default() };
    let matrix = roots(x, [radix, radix], radix, turn)?;
    let first = x.reshape(&[lines, radix, rest]).moved(&[lines, rest, radix], Op::Dot(Box::new(dot)), &[matrix]);
    if rest == 1 {
        return Some(first.reshape(&[lines, length]));
    }
    let twisted = first.transpose(&[0, 2, 1]) * roots(x, [radix, rest], length, turn)?.reshape(&[1, radix, rest]);
    let second = transform(twisted.reshape(&[lines * radix, rest]), turn)?;
    Some(second.reshape(&[lines, radix, rest]).transpose(&[0, 2, 1]).reshape(&[lines, length]))
}

/// Any length, as a convolution with a chirp, done by transforms of a power of two.
fn bluestein(x: Value, turn: f64) -> Option<Value> {
    let length = Some(x.dims()[1]).filter(|&length| length <= LARGEST_PRIME)?;
    let padded = (2 * length).next_power_of_two();
    let chirp = phases(x, &[1, length], &|k| turn * (k * k % (2 * length)) as f64 / (2 * length) as f64)?;
    let filter = [chirp.extend(1, padded - length + 1), chirp.slice(1, 1, length - 1).reverse(&[1])];
    let spectrum =
        transform((x * chirp).extend(1, padded), turn)? * transform(Value::concatenate(&filter, 1).conj(), turn)?;
    Some((transform(spectrum, -turn)?.slice(1, 0, length) * chirp).on_parts(|part| part * (1.0 / padded as f64)))
}
