//! Which elements a sliding window covers.

use gantry_hlo::WindowDim;

use crate::array::View;

/// The taps of one placement that fall on elements, and not on padding or between dilated elements.
pub struct Taps {
    pub counts: Vec<u64>,
    pub in_operand: View,
    pub in_window: View,
}

impl Taps {
    /// `operand` and `kernel` address the windowed dimensions, of which the operand has `extents`.
    pub fn new(window: &[WindowDim], placement: &[u64], extents: &[u64], operand: &View, kernel: &View) -> Self {
        let mut taps = Self { counts: Vec::new(), in_operand: operand.clone(), in_window: kernel.clone() };
        for (dim, window) in window.iter().enumerate() {
            let [size, base, spacing] = [window.size, window.base_dilation, window.window_dilation].map(i128::from);
            // Tap `k` is at `origin + k * spacing`, and element `i` at `i * base`.
            let origin = i128::from(placement[dim]) * i128::from(window.stride) - i128::from(window.pad_low);
            let lowest = (spacing - 1 - origin).div_euclid(spacing).max(0);
            let highest = ((i128::from(extents[dim]) - 1) * base - origin).div_euclid(spacing).min(size - 1);
            let step = base / greatest_common_divisor(base, spacing);
            let first = (lowest..=highest).take(step as usize).find(|tap| (origin + tap * spacing) % base == 0);
            taps.counts.push(first.map_or(0, |first| ((highest - first) / step + 1) as u64));
            let first = first.unwrap_or(0);
            taps.in_operand.narrow(dim, ((origin + first * spacing) / base) as i64, (step * spacing / base) as i64);
            if window.reversed {
                taps.in_window.narrow(dim, size as i64 - 1, -1);
            }
            taps.in_window.narrow(dim, first as i64, step as i64);
        }
        taps
    }
}

fn greatest_common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
