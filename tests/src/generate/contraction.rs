//! Dots and convolutions, in every arrangement of dimensions.

use gantry_hlo::ElementType::{self, F32, Pred, S32};
use gantry_hlo::{Convolution, Dot, Op, WindowDim};

use super::reduction::placements;
use super::{Array, Generator, other_dims, pick_dims};

/// The most multiplications for one instruction, which keeps the reference quick.
const MOST_PRODUCTS: u64 = 4_000_000;

/// The extents of an array whose dimension `places[k]` has `extents[k]`.
fn placed(extents: &[u64], places: &[usize]) -> Vec<u64> {
    let mut dims = vec![0; extents.len()];
    places.iter().zip(extents).for_each(|(&place, &extent)| dims[place] = extent);
    dims
}

impl Generator {
    /// Narrow operands often have a wide result.
    fn accumulator(&mut self, element: ElementType) -> ElementType {
        match element.bits() < 32 && self.rng.bool() {
            true if element.is_float() => F32,
            true => S32,
            false => element,
        }
    }

    pub fn dot(&mut self, element: ElementType, lhs: &Array, rhs: &Array, dot: Dot) -> Array {
        let free = |x: &Array, batch: &[usize], contracting: &[usize]| {
            pick_dims(&x.dims, &other_dims(x.rank(), &[batch, contracting].concat()))
        };
        let dims = [
            pick_dims(&lhs.dims, &dot.lhs_batch),
            free(lhs, &dot.lhs_batch, &dot.lhs_contracting),
            free(rhs, &dot.rhs_batch, &dot.rhs_contracting),
        ];
        let depth: u64 = pick_dims(&lhs.dims, &dot.lhs_contracting).iter().product();
        let bound = lhs.bound.max(1.0) * rhs.bound.max(1.0) * depth.max(1) as f64;
        self.array(element, &dims.concat(), bound, Op::Dot(Box::new(dot)), &[lhs, rhs])
    }

    pub fn any_dot(&mut self, x: &Array) -> Option<Array> {
        let (mut batch, mut contracting) = (Vec::new(), Vec::new());
        for dim in self.some_order(x.rank()) {
            match self.rng.u8(..6) {
                0 => batch.push(dim),
                1 | 2 => contracting.push(dim),
                _ => {}
            }
        }
        if x.element == Pred || (contracting.is_empty() && !self.one_in(6)) {
            return None;
        }
        let mut extents = pick_dims(&x.dims, &[&batch[..], &contracting].concat());
        let kept: u64 = pick_dims(&x.dims, &other_dims(x.rank(), &contracting)).iter().product();
        let room = (self.size / kept.max(extents.iter().product()).max(1)).min(MOST_PRODUCTS / x.elements().max(1));
        let rank = self.pick(&[0, 1, 1, 1, 1, 2]);
        extents.extend(self.extents(rank, room));
        let places = self.some_order(extents.len());
        let stays_exact = x.is_exact() && !self.one_in(4);
        let other = self.operand(x.element, &placed(&extents, &places), stays_exact);
        let (other_batch, other_contracting) =
            (places[..batch.len()].to_vec(), places[batch.len()..][..contracting.len()].to_vec());
        let mut sides = [(x, batch, contracting), (&other, other_batch, other_contracting)];
        self.rng.shuffle(&mut sides);
        let [(lhs, lhs_batch, lhs_contracting), (rhs, rhs_batch, rhs_contracting)] = sides;
        let element = self.accumulator(x.element);
        Some(self.dot(element, lhs, rhs, Dot { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting }))
    }

    pub fn convolution(&mut self, x: &Array) -> Option<Array> {
        let spatial = x.rank().checked_sub(2).filter(|&count| (1..4).contains(&count) && x.element != Pred)?;
        let [input, kernel, output] = [(); 3].map(|()| self.some_order(x.rank()));
        let (batch, features) = (x.dims[input[0]], x.dims[input[spatial + 1]]);
        let mut divisor = |extent: u64, chance| {
            let divisors: Vec<u64> = (1..=extent.max(1)).filter(|&divisor| extent.is_multiple_of(divisor)).collect();
            if self.one_in(chance) { self.pick(&divisors) } else { 1 }
        };
        let feature_groups = divisor(features, 3);
        let batch_groups = if feature_groups == 1 { divisor(batch, 5) } else { 1 };

        let window: Vec<_> =
            (0..spatial).map(|_| WindowDim { reversed: self.one_in(8), ..self.window_dim() }).collect();
        let mut output_extents = vec![batch / batch_groups];
        for (along, &dim) in window.iter().zip(&input[1..]) {
            output_extents.push(placements(x.dims[dim], along)?);
        }
        let mut kernel_extents: Vec<u64> = window.iter().map(|along| along.size).collect();
        kernel_extents.push(features / feature_groups);
        let (pixels, depth) = (output_extents.iter().product::<u64>(), kernel_extents.iter().product::<u64>());
        let groups = feature_groups * batch_groups;
        let room = (self.size / pixels.max(depth).max(1)).min(MOST_PRODUCTS / (pixels * depth).max(1)) / groups;
        if room == 0 {
            return None;
        }
        let width = self.extent(room) * groups;
        kernel_extents.push(width);
        output_extents.push(width);

        let weights = self.operand(x.element, &placed(&kernel_extents, &kernel), x.is_exact());
        let convolution = Convolution {
            window,
            input_batch: input[0],
            input_spatial: input[1..=spatial].to_vec(),
            input_feature: input[spatial + 1],
            kernel_spatial: kernel[..spatial].to_vec(),
            kernel_input_feature: kernel[spatial],
            kernel_output_feature: kernel[spatial + 1],
            output_batch: output[0],
            output_spatial: output[1..=spatial].to_vec(),
            output_feature: output[spatial + 1],
            feature_groups,
            batch_groups,
        };
        let bound = x.bound.max(1.0) * weights.bound.max(1.0) * depth.max(1) as f64;
        let (element, op) = (self.accumulator(x.element), Op::Convolution(Box::new(convolution)));
        Some(self.array(element, &placed(&output_extents, &output), bound, op, &[x, &weights]))
    }
}
