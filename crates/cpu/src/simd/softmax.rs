//! The running softmax of attention, one block of keys at a time.

use super::fold::across_lanes;
use super::word::float;
use super::{CHUNK, VectorSet, chunk, math};

/// What a query has seen so far: its largest score, and the sum of its weights relative to that.
pub type Running = [f32; 2];

pub const NOTHING_SEEN: Running = [f32::NEG_INFINITY, 0.0];

#[derive(Clone, Copy)]
pub struct Softmax(unsafe fn(&mut [[f32; CHUNK]], &mut Running, &mut [f32]));

impl Softmax {
    pub fn new(set: VectorSet) -> Self {
        assert!(set.is_available());
        #[allow(unused_unsafe)]
        Self(compiled_for!(set, |scores: &mut [[f32; CHUNK]], running: &mut Running, sums: &mut [f32]| {
            absorb::<FMA>(scores, running, sums)
        }))
    }

    /// Turns a query's next scores, padded with minus infinity, into weights, and rescales its `sums` to match them.
    pub fn absorb(self, scores: &mut [[f32; CHUNK]], running: &mut Running, sums: &mut [f32]) {
        // SAFETY: the processor has the routine's instructions.
        unsafe { self.0(scores, running, sums) }
    }
}

#[inline(always)]
fn absorb<const FMA: bool>(scores: &mut [[f32; CHUNK]], [largest, total]: &mut Running, sums: &mut [f32]) {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let mut peaks = [*largest; CHUNK];
    for scores in scores.iter() {
        peaks = chunk(|at| larger(peaks[at], scores[at]));
    }
    let peak = across_lanes(peaks, larger);
    // While every key is masked the weights are zero. A NaN or infinite score makes its weight NaN, as in a softmax.
    let shift = if peak == f32::NEG_INFINITY { 0.0 } else { peak };
    let mut totals = [0.0; CHUNK];
    for scores in scores.iter_mut() {
        *scores = chunk(
            #[inline(always)]
            |at| math::exp(float::<FMA>(scores[at] - shift)).float(),
        );
        totals = chunk(|at| totals[at] + scores[at]);
    }
    let scale = math::exp(float::<FMA>(*largest - shift)).float();
    sums.iter_mut().for_each(|sum| *sum *= scale);
    (*largest, *total) = (peak, *total * scale + across_lanes(totals, |a, b| a + b));
}
