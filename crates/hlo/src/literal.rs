use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use crate::{ArrayShape, ElementType};

/// An array's values: row-major, little-endian, a `pred` as one byte of 0 or 1. Clones share the bytes.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct Literal {
    shape: ArrayShape,
    /// Whole words, so that the bytes are aligned for every element type.
    words: Arc<Vec<u64>>,
}

impl Literal {
    pub fn zeros(element: ElementType, dims: impl Into<Vec<u64>>) -> Self {
        let shape = ArrayShape::new(element, dims);
        let words = Arc::new(vec![0; shape.bytes().div_ceil(8) as usize]);
        Self { shape, words }
    }

    /// `None` if `values` has another byte size than the shape.
    pub fn from_values<T: Pod>(element: ElementType, dims: impl Into<Vec<u64>>, values: &[T]) -> Option<Self> {
        let shape = ArrayShape::new(element, dims);
        (shape.bytes() == size_of_val(values) as u64).then(|| {
            let mut literal = Self::zeros(element, shape.dims);
            literal.bytes_mut().copy_from_slice(bytemuck::cast_slice(values));
            literal
        })
    }

    pub fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.shape.bytes() as usize]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(Arc::make_mut(&mut self.words).as_mut_slice())[..self.shape.bytes() as usize]
    }

    /// The bytes as values of `T`, whose size must divide the element's.
    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }

    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }

    /// One element with these bits, which for a complex type are its real part's.
    pub fn scalar_from_bits(element: ElementType, bits: u64) -> Self {
        let mut literal = Self::zeros(element, []);
        let width = element.real().bytes() as usize;
        literal.bytes_mut()[..width].copy_from_slice(&bits.to_le_bytes()[..width]);
        literal
    }

    /// One element, converted by [`ElementType::encode`].
    pub fn scalar(element: ElementType, value: f64) -> Self {
        Self::scalar_from_bits(element, element.encode(value))
    }

    /// Converts by [`ElementType::encode`]; a complex element takes two values. `None` if the count is wrong.
    pub fn from_f64s(element: ElementType, dims: impl Into<Vec<u64>>, values: &[f64]) -> Option<Self> {
        let mut bytes = Vec::new();
        for &value in values {
            element.push_bits(element.encode(value), &mut bytes);
        }
        Self::from_values(element, dims, &bytes)
    }

    /// Each element's bits. A complex element gives its real and then its imaginary part.
    pub fn bits(&self) -> impl ExactSizeIterator<Item = u64> {
        let width = self.shape.element.real().bytes().max(1) as usize;
        self.bytes().chunks_exact(width).map(|bytes| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// Each element's value. A complex element gives its real and then its imaginary part.
    pub fn to_f64s(&self) -> Vec<f64> {
        self.bits().map(|bits| self.shape.element.decode(bits)).collect()
    }

    /// Each element's exact value, or `None` unless the type is an integer or `pred`.
    pub fn to_integers(&self) -> Option<Vec<i128>> {
        let element = self.shape.element;
        (element.is_integer() || element == ElementType::Pred)
            .then(|| self.bits().map(|bits| element.decode_integer(bits)).collect())
    }

    /// The one value that every element has, as a scalar.
    pub fn splat(&self) -> Option<Self> {
        let mut elements = self.bytes().chunks_exact(self.shape.element.bytes().max(1) as usize);
        let first = elements.next()?;
        elements.all(|element| element == first).then(|| Self::from_values(self.shape.element, [], first))?
    }

    /// The same bytes under another type and extents, or `None` if their size differs.
    pub fn reinterpret(&self, element: ElementType, dims: impl Into<Vec<u64>>) -> Option<Self> {
        let shape = ArrayShape::new(element, dims);
        (shape.bytes() == self.shape.bytes()).then(|| Self { shape, words: self.words.clone() })
    }
}

impl fmt::Debug for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:02x?}", self.shape, &self.bytes()[..self.bytes().len().min(32)])
    }
}

#[derive(Serialize, Deserialize)]
struct Saved {
    element: ElementType,
    dims: Vec<u64>,
    base64: String,
}

impl From<Literal> for Saved {
    fn from(literal: Literal) -> Self {
        let base64 = BASE64_STANDARD.encode(literal.bytes());
        Self { element: literal.shape.element, dims: literal.shape.dims, base64 }
    }
}

impl TryFrom<Saved> for Literal {
    type Error = String;

    fn try_from(saved: Saved) -> Result<Self, String> {
        let bytes = BASE64_STANDARD.decode(saved.base64).map_err(|error| error.to_string())?;
        Self::from_values(saved.element, saved.dims, &bytes)
            .ok_or_else(|| "a constant's bytes do not fit its shape".into())
    }
}
