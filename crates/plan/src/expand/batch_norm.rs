//! Batch normalisation. `epsilon` holds the bits of an `f32`.

use super::Value;

/// The operand, and the others shaped to stretch over it.
fn aligned<'b, const N: usize>(operands: &[Value<'b>], feature_dim: usize) -> [Value<'b>; N] {
    let dims = operands[0].dims();
    let features: Vec<u64> = (0..dims.len()).map(|dim| if dim == feature_dim { dims[dim] } else { 1 }).collect();
    std::array::from_fn(|place| {
        let operand = operands[place].widened();
        if operand.dims() == dims { operand } else { operand.reshape(&features) }
    })
}

/// The dimensions to sum over, and how many elements that is.
fn samples(operand: Value, feature_dim: usize) -> (Vec<usize>, f64) {
    let extents = operand.dims();
    let dims: Vec<usize> = (0..extents.len()).filter(|&dim| dim != feature_dim).collect();
    let count = dims.iter().map(|&dim| extents[dim] as f64).product();
    (dims, count)
}

fn inverse_deviation(variance: Value, epsilon: u32) -> Value {
    (variance + f64::from(f32::from_bits(epsilon))).rsqrt()
}

pub fn inference<'b>(operands: &[Value<'b>], epsilon: u32, feature_dim: usize) -> Vec<Value<'b>> {
    let [x, scale, offset, mean, variance] = aligned(operands, feature_dim);
    vec![(x - mean) * (inverse_deviation(variance, epsilon) * scale) + offset]
}

pub fn training<'b>(operands: &[Value<'b>], epsilon: u32, feature_dim: usize) -> Vec<Value<'b>> {
    let [x, scale, offset] = aligned(operands, feature_dim);
    let ((dims, count), features) = (samples(x, feature_dim), operands[1].dims());
    let mean = x.sum(&dims) / count;
    let centred = x - mean;
    let variance = (centred * centred).sum(&dims) / count;
    let normalised = centred * (inverse_deviation(variance, epsilon) * scale) + offset;
    vec![normalised, mean.reshape(&features), variance.reshape(&features)]
}

pub fn gradient<'b>(operands: &[Value<'b>], epsilon: u32, feature_dim: usize) -> Vec<Value<'b>> {
    let [x, scale, mean, variance, gradient] = aligned(operands, feature_dim);
    let ((dims, count), features) = (samples(x, feature_dim), operands[1].dims());
    let inverse_deviation = inverse_deviation(variance, epsilon);
    let normalised = (x - mean) * inverse_deviation;
    let (of_scale, of_offset) = ((gradient * normalised).sum(&dims), gradient.sum(&dims));
    let of_operand = (gradient - (of_offset + normalised * of_scale) / count) * (scale * inverse_deviation);
    vec![of_operand, of_scale.reshape(&features), of_offset.reshape(&features)]
}
