//! Dimension numbers, windows and slices, in the spellings of both forms.

use super::body::Site;
use super::dictionary::{Dictionary, integers};
use crate::error::Result;
use crate::scanner::Scanner;
use crate::text::operation::{GATHER_LISTS, SCATTER_LISTS};
use crate::text::window::{Roles, dimension_roles, slice_range};
use crate::{Convolution, Dot, Indexing, PadDim, SliceDim, WindowDim};

/// `[0, 1] x [2, 3]`
fn list_pair(scanner: &mut Scanner<'_>) -> Result<(Vec<usize>, Vec<usize>)> {
    let left = integers(scanner)?;
    scanner.expect("x")?;
    Ok((left, integers(scanner)?))
}

/// `[b, 0, 1, f]`
fn roles(scanner: &mut Scanner<'_>, names: [u8; 2]) -> Result<Roles> {
    let start = scanner.start();
    let labels = scanner.list("[", "]", |scanner| {
        scanner.keyword("a dimension's label", |word| if let [label] = word.as_bytes() { Some(*label) } else { None })
    })?;
    dimension_roles(&labels, names).ok_or_else(|| {
        let [first, second] = names.map(char::from);
        scanner.error_since(start, format!("expected the labels {first} and {second}, and digits from 0, once each"))
    })
}

/// `[b, 0, f]x[0, i, o]->[b, 0, f]`, bare or in `#stablehlo.conv<…>`, which may also be `<raw name = value, …>`.
fn convolution_roles(scanner: &mut Scanner<'_>) -> Result<[Roles; 3]> {
    let is_wrapped = scanner.eat("#");
    if is_wrapped {
        scanner.word();
        scanner.expect("<")?;
    }
    if scanner.sees("raw") {
        let (start, mut fields) = (scanner.position, Dictionary::default());
        fields.extend(scanner, "raw", ">")?;
        fields.owner = (start, scanner.position);
        let mut side = |side: &str, [first, second]: [&str; 2]| -> Result<Roles> {
            let mut dim = |role| fields.optional(&format!("{side}_{role}_dimension"), Scanner::integer);
            let (first, second) = (dim(first)?.unwrap_or(0), dim(second)?.unwrap_or(0));
            Ok((first, second, fields.list(&format!("{side}_spatial_dimensions"))?))
        };
        let (data, kernel) = (["batch", "feature"], ["input_feature", "output_feature"]);
        return Ok([side("input", data)?, side("kernel", kernel)?, side("output", data)?]);
    }
    let mut side = |names, end| roles(scanner, names).and_then(|roles| scanner.expect(end).map(|()| roles));
    Ok([side(*b"bf", "x")?, side(*b"io", "->")?, side(*b"bf", if is_wrapped { ">" } else { "" })?])
}

impl Site<'_, '_> {
    /// A list of `count` integers, all `default` if it is absent.
    fn sized<T: TryFrom<i128> + Clone>(&mut self, name: &str, count: usize, default: Option<T>) -> Result<Vec<T>> {
        let values = match default {
            Some(default) => self.attributes.optional(name, integers)?.unwrap_or_else(|| vec![default; count]),
            None => self.attributes.required(name, integers)?,
        };
        if values.len() == count {
            return Ok(values);
        }
        Err(self.error(format!("`{name}` should have {count} values, but has {}", values.len())))
    }

    fn window_of(&mut self, sizes: Vec<u64>, [base, window]: [&str; 2]) -> Result<Vec<WindowDim>> {
        let rank = sizes.len();
        let (strides, padding) =
            (self.sized("window_strides", rank, Some(1))?, self.sized("padding", 2 * rank, Some(0))?);
        let (base, window) = (self.sized(base, rank, Some(1))?, self.sized(window, rank, Some(1))?);
        let reversal: Vec<u8> = self.sized("window_reversal", rank, Some(0))?;
        let dim = |dim: usize| WindowDim {
            size: sizes[dim],
            stride: strides[dim],
            pad_low: padding[2 * dim],
            pad_high: padding[2 * dim + 1],
            base_dilation: base[dim],
            window_dilation: window[dim],
            reversed: reversal[dim] != 0,
        };
        Ok((0..rank).map(dim).collect())
    }

    pub(super) fn window(&mut self) -> Result<Vec<WindowDim>> {
        let sizes = self.sized("window_dimensions", self.array(0)?.rank(), Some(1))?;
        self.window_of(sizes, ["base_dilations", "window_dilations"])
    }

    pub(super) fn convolution(&mut self) -> Result<Convolution> {
        let numbers = Convolution::with_roles(self.attributes.required("dimension_numbers", convolution_roles)?);
        let kernel = self.array(1)?;
        let sizes: Option<Vec<u64>> = numbers.kernel_spatial.iter().map(|&dim| kernel.dims.get(dim).copied()).collect();
        let sizes = sizes.ok_or_else(|| self.error(format!("the kernel, {kernel}, has too few dimensions")))?;
        Ok(Convolution {
            window: self.window_of(sizes, ["lhs_dilation", "rhs_dilation"])?,
            feature_groups: self.attributes.optional("feature_group_count", Scanner::integer)?.unwrap_or(1),
            batch_groups: self.attributes.optional("batch_group_count", Scanner::integer)?.unwrap_or(1),
            ..numbers
        })
    }

    pub(super) fn dot_general(&mut self) -> Result<Dot> {
        let Some(mut fields) = self.attributes.optional("dot_dimension_numbers", Dictionary::of_fields)? else {
            let (lhs_batch, rhs_batch) = self.attributes.optional("batching_dims", list_pair)?.unwrap_or_default();
            let (lhs_contracting, rhs_contracting) = self.attributes.required("contracting_dims", list_pair)?;
            return Ok(Dot { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting });
        };
        let dot = Dot {
            lhs_batch: fields.list("lhs_batching_dimensions")?,
            rhs_batch: fields.list("rhs_batching_dimensions")?,
            lhs_contracting: fields.list("lhs_contracting_dimensions")?,
            rhs_contracting: fields.list("rhs_contracting_dimensions")?,
        };
        self.all_taken(&fields).map(|()| dot)
    }

    pub(super) fn indexing(&mut self, is_gather: bool) -> Result<Box<Indexing>> {
        let (name, lists) =
            if is_gather { ("dimension_numbers", GATHER_LISTS) } else { ("scatter_dimension_numbers", SCATTER_LISTS) };
        let mut fields = self.attributes.required(name, Dictionary::of_fields)?;
        let indexing = Indexing {
            window_dims: fields.list(lists[0])?,
            collapsed_dims: fields.list(lists[1])?,
            index_map: fields.list(lists[2])?,
            operand_batching_dims: fields.list(lists[3])?,
            indices_batching_dims: fields.list(lists[4])?,
            index_vector_dim: fields.optional("index_vector_dim", Scanner::integer)?.unwrap_or(0),
            indices_are_sorted: self.attributes.flag("indices_are_sorted")?,
        };
        self.all_taken(&fields).map(|()| Box::new(indexing))
    }

    /// A field that is ignored could change the result.
    fn all_taken(&self, fields: &Dictionary<'_>) -> Result<()> {
        fields.entries.first().map_or(Ok(()), |(name, _)| Err(self.error(format!("the field `{name}` is not known"))))
    }

    pub(super) fn slice(&mut self) -> Result<Vec<SliceDim>> {
        if let Some(ranges) = self.attributes.optional("ranges", |scanner| scanner.list("[", "]", slice_range))? {
            return Ok(ranges);
        }
        let rank = self.array(0)?.rank();
        let (starts, limits) = (self.sized("start_indices", rank, None)?, self.sized("limit_indices", rank, None)?);
        let strides = self.sized("strides", rank, Some(1))?;
        Ok((0..rank).map(|dim| SliceDim { start: starts[dim], limit: limits[dim], stride: strides[dim] }).collect())
    }

    pub(super) fn padding(&mut self) -> Result<Vec<PadDim>> {
        let rank = self.array(0)?.rank();
        let (low, high) = (self.sized("edge_padding_low", rank, None)?, self.sized("edge_padding_high", rank, None)?);
        let interior = self.sized("interior_padding", rank, Some(0))?;
        Ok((0..rank).map(|dim| PadDim { low: low[dim], high: high[dim], interior: interior[dim] }).collect())
    }
}
