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
