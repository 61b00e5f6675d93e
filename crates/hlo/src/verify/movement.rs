//! Operations that only move elements.

use super::{Site, Verdict, brief, distinct, expect, extent_of, extents_without, one_each, require, same_type};
use crate::{ArrayShape, ElementType, PadDim, Shape, SliceDim, limits};

/// An extent that was worked out in wide arithmetic.
pub(super) fn checked_extent(what: &str, extent: i128) -> Verdict<u64> {
    require!((0..=limits::ARRAY_BYTES.into()).contains(&extent), "{what} would have the extent {extent}");
    Ok(extent as u64)
}

/// Keeps an attribute small enough that sums of a few of them fit in an `i64`.
pub(super) fn within_limit(what: &str, magnitudes: &[u64]) -> Verdict {
    require!(magnitudes.iter().all(|&magnitude| magnitude <= limits::ARRAY_BYTES), "{what} is larger than any array");
    Ok(())
}

fn starts(indices: &[&ArrayShape], operand: &ArrayShape) -> Verdict {
    one_each("a start index", indices.len(), operand)?;
    for index in indices {
        require!(
            index.rank() == 0 && index.element.is_integer(),
            "a start index should be one integer, but is {index}"
        );
    }
    Ok(())
}

fn fits_inside(what: &str, part: &ArrayShape, whole: &ArrayShape) -> Verdict {
    let fits = part.rank() == whole.rank() && part.dims.iter().zip(&whole.dims).all(|(part, whole)| part <= whole);
    require!(fits, "{what} {part} does not fit inside {whole}");
    Ok(())
}

impl Site<'_> {
    pub(super) fn bitcast(&self) -> Verdict {
        let ([operand], result) = (self.arrays()?, self.result_array()?);
        require!(operand.bytes() == result.bytes(), "{operand} and {result} differ in size");
        Ok(())
    }

    pub(super) fn reshape(&self) -> Verdict {
        let ([operand], result) = (self.arrays()?, self.result_array()?);
        let (before, after) = (operand.elements(), result.elements());
        require!(before == after, "{operand} has {before} elements, but {result} has {after}");
        self.gives(operand.element, &result.dims)
    }

    pub(super) fn broadcast(&self, dims: &[usize]) -> Verdict {
        let ([operand], result) = (self.arrays()?, self.result_array()?);
        one_each("an entry in `dimensions`", dims.len(), operand)?;
        distinct("its dimensions", dims, result.rank())?;
        for (from, (&extent, &to)) in operand.dims.iter().zip(dims).enumerate() {
            let fits = extent == 1 || extent == result.dims[to];
            require!(fits, "dimension {from} of {operand} cannot become dimension {to} of {result}");
        }
        self.gives(operand.element, &result.dims)
    }

    pub(super) fn transpose(&self, permutation: &[usize]) -> Verdict {
        let [operand] = self.arrays()?;
        one_each("a place in the permutation", permutation.len(), operand)?;
        distinct("its dimensions", permutation, operand.rank())?;
        self.gives(operand.element, &permutation.iter().map(|&dim| operand.dims[dim]).collect::<Vec<_>>())
    }

    pub(super) fn reverse(&self, dims: &[usize]) -> Verdict {
        let [operand] = self.arrays()?;
        distinct("its dimensions", dims, operand.rank())?;
        self.gives(operand.element, &operand.dims)
    }

    pub(super) fn slice(&self, ranges: &[SliceDim]) -> Verdict {
        let [operand] = self.arrays()?;
        one_each("a range", ranges.len(), operand)?;
        let mut dims = Vec::with_capacity(ranges.len());
        for (dim, &SliceDim { start, limit, stride }) in ranges.iter().enumerate() {
            let is_inside = start <= limit && limit <= operand.dims[dim];
            require!(is_inside, "[{start}:{limit}] is not a range in dimension {dim} of {operand}");
            require!(stride > 0, "the stride of dimension {dim} is 0");
            within_limit("a stride", &[stride])?;
            dims.push((limit - start).div_ceil(stride));
        }
        self.gives(operand.element, &dims)
    }

    pub(super) fn pad(&self, padding: &[PadDim]) -> Verdict {
        let [operand, value] = self.arrays()?;
        expect("the padding value", value, operand.element, &[])?;
        one_each("a padding", padding.len(), operand)?;
        let mut dims = Vec::with_capacity(padding.len());
        for (&extent, &PadDim { low, high, interior }) in operand.dims.iter().zip(padding) {
            within_limit("the padding", &[low.unsigned_abs(), high.unsigned_abs(), interior])?;
            let spread = i128::from(extent) + i128::from(extent.saturating_sub(1)) * i128::from(interior);
            dims.push(checked_extent("the padded array", spread + i128::from(low + high))?);
        }
        self.gives(operand.element, &dims)
    }

    pub(super) fn concatenate(&self, dim: usize) -> Verdict {
        let operands = self.all_arrays()?;
        let (first, mut total) = (operands[0], 0_u64);
        let others = extents_without(first, &[dim]);
        for operand in operands {
            total = total.saturating_add(extent_of(operand, dim)?);
            same_type(first, operand)?;
            require!(
                extents_without(operand, &[dim]) == others,
                "{first} and {operand} differ outside dimension {dim}"
            );
        }
        let mut dims = first.dims.clone();
        dims[dim] = total;
        self.gives(first.element, &dims)
    }

    pub(super) fn dynamic_slice(&self) -> Verdict {
        let (operands, result) = (self.all_arrays()?, self.result_array()?);
        starts(&operands[1..], operands[0])?;
        fits_inside("the slice", result, operands[0])?;
        self.gives(operands[0].element, &result.dims)
    }

    pub(super) fn dynamic_update_slice(&self) -> Verdict {
        let [operand, update, indices @ ..] = &self.all_arrays()?[..] else { return self.count(2) };
        starts(indices, operand)?;
        same_type(operand, update)?;
        fits_inside("the update", update, operand)?;
        self.gives(operand.element, &operand.dims)
    }

    pub(super) fn tuple(&self) -> Verdict {
        let Shape::Tuple(parts) = self.result else { return Err(format!("{} is not a tuple", self.result)) };
        self.count(parts.len())?;
        for (index, (part, operand)) in parts.iter().zip(&self.operands).enumerate() {
            require!(
                part.is_compatible(operand),
                "element {index} is {}, but is written as {}",
                brief(operand),
                brief(part)
            );
        }
        Ok(())
    }

    pub(super) fn tuple_element(&self, index: usize) -> Verdict {
        self.count(1)?;
        let Shape::Tuple(parts) = self.operands[0] else { return Err(format!("{} is not a tuple", self.operands[0])) };
        self.gives_shape(parts.get(index).ok_or_else(|| format!("a tuple of {} has no element {index}", parts.len()))?)
    }

    pub(super) fn after_all(&self) -> Verdict {
        self.gives(ElementType::Token, &[])
    }
}
