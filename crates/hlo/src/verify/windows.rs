//! Operations that slide a window.

use super::calls::scalar;
use super::movement::{checked_extent, within_limit};
use super::{Site, Verdict, distinct, expect, one_each, require};
use crate::{ArrayShape, ComputationId, Convolution, ElementType, WindowDim};

/// How many places the window has along one dimension.
fn places(extent: u64, window: &WindowDim) -> Verdict<u64> {
    let &WindowDim { size, stride, pad_low, pad_high, base_dilation, window_dilation, .. } = window;
    let steps = [stride, base_dilation, window_dilation];
    require!(!steps.contains(&0), "a window's stride and dilations must be at least 1");
    within_limit("a window's stride or dilation", &steps)?;
    within_limit("a window's size or padding", &[size, pad_low.unsigned_abs(), pad_high.unsigned_abs()])?;
    let dilated = |what, count: u64, dilation: u64| {
        checked_extent(what, ((i128::from(count) - 1) * i128::from(dilation) + 1).max(0)).map(|extent| extent as i64)
    };
    let padded = dilated("the dilated input", extent, base_dilation)? + pad_low + pad_high;
    let span = dilated("the dilated window", size, window_dilation)?;
    Ok(if padded <= 0 || span > padded { 0 } else { (padded - span) as u64 / stride + 1 })
}

fn all_places(array: &ArrayShape, window: &[WindowDim]) -> Verdict<Vec<u64>> {
    one_each("a window size", window.len(), array)?;
    require!(window.iter().all(|dim| dim.size > 0), "a window's size must be at least 1");
    within_limit("the window", &[window.iter().fold(1, |count: u64, dim| count.saturating_mul(dim.size))])?;
    array.dims.iter().zip(window).map(|(&extent, window)| places(extent, window)).collect()
}

fn roles(what: &str, array: &ArrayShape, named: [usize; 2], spatial: &[usize], count: usize) -> Verdict {
    require!(
        spatial.len() == count,
        "the window has {count} dimensions, but {what} has {} spatial ones",
        spatial.len()
    );
    one_each("a label", count + 2, array)?;
    distinct("the labels", named.iter().chain(spatial), array.rank())
}

impl Site<'_> {
    pub(super) fn reduce_window(&self, window: &[WindowDim], combiner: ComputationId) -> Verdict {
        let inputs = self.folded_inputs(combiner)?;
        self.gives_each(&inputs, &all_places(inputs[0], window)?)
    }

    pub(super) fn select_and_scatter(
        &self,
        window: &[WindowDim],
        select: ComputationId,
        scatter: ComputationId,
    ) -> Verdict {
        let [operand, source, initial] = self.arrays()?;
        expect("the source", source, operand.element, &all_places(operand, window)?)?;
        expect("the initial value", initial, operand.element, &[])?;
        let element = scalar(operand.element);
        self.calls(select, &[&element, &element], &scalar(ElementType::Pred))?;
        self.combines(scatter, &[operand])?;
        self.gives(operand.element, &operand.dims)
    }

    pub(super) fn convolution(&self, convolution: &Convolution) -> Verdict {
        let [input, kernel] = self.arrays()?;
        let (element, result) = (self.product_type(input, kernel)?, self.result_array()?);
        let Convolution { window, input_spatial, kernel_spatial, output_spatial, .. } = convolution;
        let &Convolution { input_batch, input_feature, output_batch, output_feature, .. } = convolution;
        let &Convolution { kernel_input_feature, kernel_output_feature, feature_groups, batch_groups, .. } =
            convolution;
        roles("the input", input, [input_batch, input_feature], input_spatial, window.len())?;
        roles("the kernel", kernel, [kernel_input_feature, kernel_output_feature], kernel_spatial, window.len())?;
        roles("the result", result, [output_batch, output_feature], output_spatial, window.len())?;

        require!(feature_groups.min(batch_groups) == 1, "one of its group counts must be 1, and neither 0");
        let (batch, features) = (input.dims[input_batch], input.dims[input_feature]);
        let (taken, given) = (kernel.dims[kernel_input_feature], kernel.dims[kernel_output_feature]);
        require!(
            taken.checked_mul(feature_groups) == Some(features),
            "{input} has {features} features in {feature_groups} group(s), but {kernel} takes {taken} for each"
        );
        let groups = feature_groups.max(batch_groups);
        require!(given % groups == 0, "the kernel's {given} output features do not divide into {groups} groups");
        require!(batch % batch_groups == 0, "the batch of {batch} does not divide into {batch_groups} groups");

        let mut dims = vec![0; result.rank()];
        (dims[output_batch], dims[output_feature]) = (batch / batch_groups, given);
        for (index, window) in window.iter().enumerate() {
            let size = kernel.dims[kernel_spatial[index]];
            require!(size == window.size, "the window's size is {} where that of {kernel} is {size}", window.size);
            dims[output_spatial[index]] = places(input.dims[input_spatial[index]], window)?;
        }
        self.gives(element, &dims)
    }
}
