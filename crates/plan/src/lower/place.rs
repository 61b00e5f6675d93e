//! Which element of an array an expression asks for.

use super::Builder;
use crate::kernel::{Index, NodeId};

/// Coordinates in some shape with as many elements as the array, so a reshape costs nothing until an operation needs
/// the array's own coordinates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// Each with its extent, major to minor. No extent is 1.
    digits: Vec<(Index, u64)>,
    /// Where this fails, the coordinates may be out of bounds and the element is not used.
    pub guard: Option<NodeId>,
}

impl Place {
    pub fn new(coordinates: impl IntoIterator<Item = Index>, dims: &[u64], guard: Option<NodeId>) -> Self {
        let digits = coordinates.into_iter().zip(dims.iter().copied()).filter(|(_, extent)| *extent != 1).collect();
        Self { digits, guard }
    }

    /// The element's position in row-major memory.
    pub fn flat(&self, builder: &Builder) -> Index {
        flatten(&self.digits, builder)
    }

    /// The coordinates in a shape that is not empty.
    pub fn coordinates(&self, dims: &[u64], builder: &mut Builder) -> Vec<Index> {
        let mut coordinates = vec![Index::default(); dims.len()];
        let (mut dim, mut digit) = (0, 0);
        // Only runs of dimensions that do not line up with the digits need dividing.
        while digit < self.digits.len() {
            let (first_dim, first_digit) = (dim, digit);
            let (mut covered, mut wanted) = (1_u64, self.digits[digit].1);
            digit += 1;
            while covered != wanted {
                if covered < wanted {
                    covered = covered.saturating_mul(dims[dim]);
                    dim += 1;
                } else {
                    wanted = wanted.saturating_mul(self.digits[digit].1);
                    digit += 1;
                }
            }
            let mut rest = flatten(&self.digits[first_digit..digit], builder);
            let mut run = (first_dim..dim).filter(|&dim| dims[dim] != 1);
            let major = run.next();
            for minor in run.rev() {
                (rest, coordinates[minor]) = builder.divide(&rest, dims[minor] as i64);
            }
            coordinates[major.unwrap_or(first_dim)] = rest;
        }
        coordinates
    }
}

fn flatten(digits: &[(Index, u64)], builder: &Builder) -> Index {
    let (mut flat, mut stride) = (Index::default(), 1_i64);
    for (index, extent) in digits.iter().rev() {
        flat = flat.plus(index, stride);
        stride = stride.wrapping_mul(*extent as i64);
    }
    builder.recombined(flat)
}
