use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ElementType;

/// The order of an array's dimensions in XLA's memory. Only `bitcast` gives it a meaning.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub minor_to_major: Vec<usize>,
    /// Tiles, memory space and the like, as written after the colon.
    pub details: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArrayShape {
    pub element: ElementType,
    /// Extents, or bounds where dynamic. The readers refuse a shape whose byte size overflows.
    pub dims: Vec<u64>,
    /// The dimensions whose extent is only a bound. One with no bound, written `?`, has the extent 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dynamic: Vec<usize>,
    /// `None` is plain row-major, and the readers never store that as `Some`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<Box<Layout>>,
}

impl ArrayShape {
    pub fn new(element: ElementType, dims: impl Into<Vec<u64>>) -> Self {
        Self { element, dims: dims.into(), dynamic: Vec::new(), layout: None }
    }

    pub fn scalar(element: ElementType) -> Self {
        Self::new(element, [])
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn elements(&self) -> u64 {
        self.dims.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    pub fn bytes(&self) -> u64 {
        self.elements().saturating_mul(self.element.bytes())
    }

    /// Whether some dimension is written `?`.
    pub fn is_unbounded(&self) -> bool {
        self.dynamic.iter().any(|&dim| self.dims.get(dim) == Some(&0))
    }

    /// Row-major strides, in elements.
    pub fn strides(&self) -> Vec<u64> {
        let mut strides = vec![1_u64; self.rank()];
        for dim in (1..self.rank()).rev() {
            strides[dim - 1] = strides[dim].saturating_mul(self.dims[dim]);
        }
        strides
    }
}

/// Prints `f32[2,3]`, without the layout.
impl fmt::Display for ArrayShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[", self.element)?;
        for (dim, extent) in self.dims.iter().enumerate() {
            let comma = if dim > 0 { "," } else { "" };
            match (self.dynamic.contains(&dim), extent) {
                (true, 0) => write!(f, "{comma}?")?,
                (true, _) => write!(f, "{comma}<={extent}")?,
                (false, _) => write!(f, "{comma}{extent}")?,
            }
        }
        f.write_str("]")
    }
}

/// An array or a tuple. A token is a scalar array of [`ElementType::Token`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Array(ArrayShape),
    Tuple(Vec<Shape>),
}

impl Shape {
    /// The shape of an instruction with these results: a tuple, unless there is exactly one.
    pub fn of_results(results: impl IntoIterator<Item = Self>) -> Self {
        <[Self; 1]>::try_from(Vec::from_iter(results)).map_or_else(Self::Tuple, |[only]| only)
    }

    pub fn as_array(&self) -> Option<&ArrayShape> {
        match self {
            Self::Array(array) => Some(array),
            Self::Tuple(_) => None,
        }
    }

    /// The arrays, depth first.
    pub fn leaves(&self) -> Vec<&ArrayShape> {
        match self {
            Self::Array(array) => vec![array],
            Self::Tuple(shapes) => shapes.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub(crate) fn any_leaf(&self, test: &dyn Fn(&ArrayShape) -> bool) -> bool {
        match self {
            Self::Array(array) => test(array),
            Self::Tuple(shapes) => shapes.iter().any(|shape| shape.any_leaf(test)),
        }
    }

    pub fn leaf_count(&self) -> usize {
        match self {
            Self::Array(_) => 1,
            Self::Tuple(shapes) => shapes.iter().map(Self::leaf_count).sum(),
        }
    }

    /// The tuple indices that lead to each array, depth first.
    pub fn leaf_paths(&self) -> Vec<Vec<usize>> {
        let Self::Tuple(shapes) = self else { return vec![Vec::new()] };
        let mut paths = Vec::new();
        for (index, shape) in shapes.iter().enumerate() {
            paths.extend(shape.leaf_paths().into_iter().map(|path| [vec![index], path].concat()));
        }
        paths
    }

    /// Whether the two have the same types and extents, whatever their layouts.
    pub fn is_compatible(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(a), Self::Array(b)) => a.element == b.element && a.dims == b.dims,
            (Self::Tuple(a), Self::Tuple(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_compatible(b)),
            _ => false,
        }
    }

    /// The bytes of all the arrays.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Array(array) => array.bytes(),
            Self::Tuple(shapes) => shapes.iter().fold(0, |sum, shape| sum.saturating_add(shape.bytes())),
        }
    }
}

impl From<ArrayShape> for Shape {
    fn from(array: ArrayShape) -> Self {
        Self::Array(array)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Array(array) => array.fmt(f),
            Self::Tuple(shapes) => write!(f, "({})", shapes.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}
