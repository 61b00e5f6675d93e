//! A transposed convolution spreads its input out with holes. Taken a phase at a time, it multiplies none of them.

use gantry_hlo::{Convolution, WindowDim};

const MOST_PHASES: u64 = 16;

/// In one spatial dimension, the outputs `first_output + n * step`, and the taps `first_tap + n * step` that they use.
#[derive(Clone, Copy)]
pub struct Phase {
    pub step: u64,
    pub first_output: u64,
    pub first_tap: u64,
}

impl Phase {
    pub const WHOLE: Self = Self { step: 1, first_output: 0, first_tap: 0 };

    pub fn outputs(self, extent: u64) -> u64 {
        (extent - self.first_output).div_ceil(self.step)
    }

    pub fn taps(self, window: &WindowDim) -> u64 {
        window.size.saturating_sub(self.first_tap).div_ceil(self.step)
    }
}

/// Every combination of phases of a convolution whose result has these dimensions.
pub fn phases(convolution: &Convolution, dims: &[u64]) -> Vec<Vec<Phase>> {
    let mut combinations = vec![Vec::new()];
    for (window, &dim) in convolution.window.iter().zip(&convolution.output_spatial) {
        let most = (MOST_PHASES / combinations.len() as u64).min(dims[dim]);
        let is_regular = (window.stride, window.window_dilation) == (1, 1) && window.base_dilation <= most;
        let step = if is_regular { window.base_dilation } else { 1 };
        let phase = |first_output: u64| {
            let first_tap = (i128::from(window.pad_low) - i128::from(first_output)).rem_euclid(step.into()) as u64;
            Phase { step, first_output, first_tap }
        };
        let extended = |earlier: Vec<Phase>| (0..step).map(move |first| [earlier.clone(), vec![phase(first)]].concat());
        combinations = combinations.into_iter().flat_map(extended).collect();
    }
    combinations
}
