use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use crate::{ArrayShape, ElementType};

/// An array's values: row-major, little-endian, a `pred` as one byte of 0 or 1. Clones share the bytes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct Literal {
    shape: ArrayShape,
    /// Whole words, so that the bytes are aligned for every element type, with spare ones before a large array.
    words: Arc<Vec<u64>>,
}

/// An array of at least this size starts on a cache line, so that no vector load straddles two.
const ALIGNED_FROM_BYTES: u64 = 1024;
const LINE_BYTES: u64 = 64;

fn word_count(shape: &ArrayShape) -> u64 {
    shape.bytes().div_ceil(8) + if shape.bytes() >= ALIGNED_FROM_BYTES { LINE_BYTES / 8 - 1 } else { 0 }
}

impl Literal {
    pub fn zeros(element: ElementType, dims: impl Into<Vec<u64>>) -> Self {
        let shape = ArrayShape::new(element, dims);
        Self { words: Arc::new(vec![0; word_count(&shape) as usize]), shape }
    }

    /// `None` if the memory cannot be had. Its pages stay untouched until they are used.
    pub fn try_zeros(element: ElementType, dims: impl Into<Vec<u64>>) -> Option<Self> {
        let shape = ArrayShape::new(element, dims);
        let words = bytemuck::allocation::try_zeroed_vec(word_count(&shape).try_into().ok()?).ok()?;
        Some(Self { shape, words: Arc::new(words) })
    }

    /// Whether a clone holds the same bytes, so that writing would copy them first.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.words) > 1
    }

    /// Where the array lies among the bytes of `words`.
    fn range(&self) -> Range<usize> {
        let bytes = self.shape.bytes();
        let start = if bytes >= ALIGNED_FROM_BYTES {
            self.words.as_ptr().addr().wrapping_neg() % LINE_BYTES as usize
        } else {
            0
        };
        start..start + bytes as usize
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
        &bytemuck::cast_slice(&self.words)[self.range()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if self.is_shared() {
            // A plain copy of the words would lie differently on the cache lines.
            let mut copy = Self::zeros(self.shape.element, self.shape.dims.clone());
            copy.bytes_mut().copy_from_slice(self.bytes());
            *self = copy;
        }
        let range = self.range();
        &mut bytemuck::cast_slice_mut(Arc::make_mut(&mut self.words).as_mut_slice())[range]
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

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && (Arc::ptr_eq(&self.words, &other.words) || self.bytes() == other.bytes())
    }
}

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.shape, self.bytes()).hash(state);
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
