//! What tuning gives. How good the figures are is for the benchmarks.

use std::ops::ControlFlow;

use gantry_gpu::{Error, block_on, tune};
use gantry_plan::Device;

use crate::support::*;

#[test]
fn a_tuned_profile_reads_back_and_plans() {
    let mut reports = Vec::new();
    let tuned = block_on(tune(&GPU, &mut |progress| {
        reports.push(progress);
        ControlFlow::Continue(())
    }));
    let tuned = tuned.unwrap();
    assert!(
        reports.is_sorted_by_key(|report| report.done) && reports.last().is_some_and(|last| last.done == last.total)
    );
    assert!(tuned.rates.measured && tuned.tiles.is_some_and(|tiles| tiles.flops <= tuned.rates.flops));
    assert_eq!(tuned.limits, GPU.device().limits);
    assert_eq!(Device::from_toml(&tuned.to_toml()).unwrap(), tuned);

    let text = "ENTRY main {
      x = f32[70,70] parameter(0)
      ROOT y = f32[70,70] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    }";
    assert_eq!(agrees(text, &tuned, &[]).0.provenance.time.name(), "measured");
}

#[test]
fn tuning_stops_on_request() {
    assert_eq!(block_on(tune(&GPU, &mut |_| ControlFlow::Break(()))), Err(Error::Cancelled));
}
