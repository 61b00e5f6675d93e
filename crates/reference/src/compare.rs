//! How far an array is from what it should be.

use gantry_hlo::{ElementType, Literal, Module};

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The norm of the difference over that of the expected values. It is infinite where integers differ, or where one
    /// side alone is NaN or infinite.
    pub error: f64,
    pub tolerance: f64,
    /// The index of the element that is furthest off.
    pub index: Vec<u64>,
    pub got: String,
    pub expected: String,
}

impl Difference {
    pub fn is_tolerable(&self) -> bool {
        self.error <= self.tolerance
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.error.is_finite() {
            write!(f, "relative error {:.1e}, over {:.0e}; ", self.error, self.tolerance)?;
        }
        write!(f, "element {:?} is {}, and should be {}", self.index, self.got, self.expected)
    }
}

/// The error that rounding and another order of summing explain.
pub fn tolerance(element: ElementType) -> f64 {
    match element.real() {
        ElementType::F64 => 1e-9,
        ElementType::F32 => 1e-4,
        ElementType::F16 => 4e-3,
        ElementType::BF16 => 2e-2,
        other if other.is_float() => 0.25,
        _ => 0.0,
    }
}

/// The tolerance of a program's narrowest float. Floats of a byte or less are only ever stored, so they do not count.
pub fn module_tolerance(module: &Module) -> f64 {
    let instructions = module.computations.iter().flat_map(|computation| &computation.instructions);
    let elements = instructions.flat_map(|instruction| instruction.shape.leaves()).map(|array| array.element);
    elements.filter(|element| !element.is_tiny()).map(tolerance).fold(0.0, f64::max)
}

/// `None` if the arrays, which have one type and size, hold the same numbers.
pub fn compare(got: &Literal, expected: &Literal) -> Option<Difference> {
    if got.bytes() == expected.bytes() {
        return None;
    }
    let shape = expected.shape();
    let (part, size) = (shape.element.real(), shape.element.real().bytes() as usize);
    let pairs = || got.bytes().chunks_exact(size).zip(expected.bytes().chunks_exact(size));
    let (error, worst) = if part.is_float() {
        let decode = |bytes: &[u8]| part.decode_float(bits(bytes));
        relative_error(|| pairs().map(|(got, expected)| (decode(got), decode(expected))))?
    } else {
        (f64::INFINITY, pairs().position(|(got, expected)| got != expected)?)
    };
    let worst = worst * size / shape.element.bytes() as usize;
    let index = shape.strides().into_iter().zip(&shape.dims).map(|(stride, extent)| worst as u64 / stride % extent);
    Some(Difference {
        error,
        tolerance: tolerance(part),
        index: index.collect(),
        got: element_text(got, worst),
        expected: element_text(expected, worst),
    })
}

/// One element with as many digits as its type has.
pub fn element_text(literal: &Literal, position: usize) -> String {
    let element = literal.shape().element;
    let (part, size) = (element.real(), element.bytes() as usize);
    let text = |bytes: &[u8]| match part {
        ElementType::Pred => (bits(bytes) != 0).to_string(),
        ElementType::F64 => format!("{:?}", part.decode(bits(bytes))),
        _ if part.is_float() => format!("{:?}", part.decode(bits(bytes)) as f32),
        _ => part.decode_integer(bits(bytes)).to_string(),
    };
    let bytes = &literal.bytes()[position * size..][..size];
    if element.is_complex() {
        format!("({}, {})", text(&bytes[..size / 2]), text(&bytes[size / 2..]))
    } else {
        text(bytes)
    }
}

fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// With the position of the largest difference.
fn relative_error<I: Iterator<Item = (f64, f64)>>(pairs: impl Fn() -> I) -> Option<(f64, usize)> {
    let (mut largest, mut worst, mut scale) = (0.0, None, f64::MIN_POSITIVE);
    for (position, (got, expected)) in pairs().enumerate() {
        if got.is_finite() && expected.is_finite() {
            scale = scale.max(got.abs()).max(expected.abs());
            if (got - expected).abs() > largest {
                (largest, worst) = ((got - expected).abs(), Some(position));
            }
        } else if got != expected && !(got.is_nan() && expected.is_nan()) {
            return Some((f64::INFINITY, position));
        }
    }
    // Scaled, so that no square overflows.
    let finite = pairs().filter(|(got, _)| got.is_finite()).map(|(got, expected)| (got / scale, expected / scale));
    let (off, norm) = finite.fold((0.0, 0.0), |(off, norm): (f64, f64), (got, expected)| {
        (off + (got - expected).powi(2), norm + expected.powi(2))
    });
    Some(((off / norm).sqrt(), worst?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(values: &[f32]) -> Literal {
        Literal::from_values(ElementType::F32, [2, values.len() as u64 / 2], values).unwrap()
    }

    #[test]
    fn the_error_is_relative_to_the_whole_array() {
        let difference = compare(&floats(&[3.0, 0.0, 4.0, 0.5]), &floats(&[3.0, 0.0, 4.0, 0.0])).unwrap();
        assert!((difference.error - 0.1).abs() < 1e-12 && !difference.is_tolerable());
        assert_eq!(difference.index, [1, 1]);
    }

    #[test]
    fn a_nan_equals_only_a_nan() {
        assert_eq!(compare(&floats(&[f32::NAN, 0.0]), &floats(&[-f32::NAN, -0.0])), None);
        assert!(!compare(&floats(&[f32::NAN, 1.0]), &floats(&[1.0, 1.0])).unwrap().is_tolerable());
        assert!(!compare(&floats(&[1.0, 1.0]), &floats(&[f32::INFINITY, 1.0])).unwrap().is_tolerable());
    }

    #[test]
    fn integers_must_be_equal() {
        let integer = |value: u64| Literal::from_values(ElementType::U64, [], &[value]).unwrap();
        assert!(!compare(&integer(u64::MAX), &integer(u64::MAX - 1)).unwrap().is_tolerable());
    }
}
