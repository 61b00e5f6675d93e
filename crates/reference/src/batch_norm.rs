//! Batch normalisation. `epsilon` holds the bits of an `f32`.

use gantry_hlo::Literal;

use crate::array::{count, tabulate};

/// How the elements of an operand divide into features.
struct Features {
    elements: usize,
    features: usize,
    stride: usize,
}

impl Features {
    fn new(operand: &Literal, dim: usize) -> Self {
        let dims = &operand.shape().dims;
        Self { elements: count(dims), features: dims[dim] as usize, stride: count(&dims[dim + 1..]) }
    }

    fn of(&self, index: usize) -> usize {
        index / self.stride % self.features
    }

    fn samples(&self) -> f64 {
        self.elements as f64 / self.features as f64
    }

    fn sums(&self, term: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.features];
        (0..self.elements).for_each(|index| sums[self.of(index)] += term(index, self.of(index)));
        sums
    }

    fn normalise(&self, operands: &[Literal], mean: &[f64], variance: &[f64], epsilon: u32) -> Literal {
        let [x, scale, offset] = [0, 1, 2].map(|place| operands[place].to_f64s());
        let deviation = deviations(variance, epsilon);
        like(&operands[0], |index| {
            let feature = self.of(index);
            (x[index] - mean[feature]) / deviation[feature] * scale[feature] + offset[feature]
        })
    }
}

fn deviations(variance: &[f64], epsilon: u32) -> Vec<f64> {
    variance.iter().map(|variance| (variance + f64::from(f32::from_bits(epsilon))).sqrt()).collect()
}

fn like(model: &Literal, value: impl Fn(usize) -> f64) -> Literal {
    tabulate(model.shape(), |index| model.shape().element.encode(value(index)).into())
}

pub fn inference(operands: &[Literal], epsilon: u32, dim: usize) -> Vec<Literal> {
    vec![Features::new(&operands[0], dim).normalise(operands, &operands[3].to_f64s(), &operands[4].to_f64s(), epsilon)]
}

pub fn training(operands: &[Literal], epsilon: u32, dim: usize) -> Vec<Literal> {
    let (features, x) = (Features::new(&operands[0], dim), operands[0].to_f64s());
    let mean = features.sums(|index, _| x[index] / features.samples());
    let variance = features.sums(|index, feature| (x[index] - mean[feature]).powi(2) / features.samples());
    let normalised = features.normalise(operands, &mean, &variance, epsilon);
    vec![normalised, like(&operands[1], |feature| mean[feature]), like(&operands[1], |feature| variance[feature])]
}

pub fn gradient(operands: &[Literal], epsilon: u32, dim: usize) -> Vec<Literal> {
    let features = Features::new(&operands[0], dim);
    let [x, scale, mean, variance, gradient] = [0, 1, 2, 3, 4].map(|place| operands[place].to_f64s());
    let deviation = deviations(&variance, epsilon);
    let normalised = |index: usize, feature: usize| (x[index] - mean[feature]) / deviation[feature];
    let of_offset = features.sums(|index, _| gradient[index]);
    let of_scale = features.sums(|index, feature| gradient[index] * normalised(index, feature));
    let of_operand = like(&operands[0], |index| {
        let feature = features.of(index);
        let shared = (of_offset[feature] + normalised(index, feature) * of_scale[feature]) / features.samples();
        scale[feature] / deviation[feature] * (gradient[index] - shared)
    });
    vec![of_operand, like(&operands[1], |feature| of_scale[feature]), like(&operands[1], |feature| of_offset[feature])]
}
