//! Measures an adapter's rates, and its best product tile.

mod probes;

use gantry_plan::Device;
use gantry_plan::device::{Family, Rates, Tiles};
use gantry_plan::launch::gpu::tunable_tiles;

use crate::run::report;
use crate::{Error, Gpu, Reporter};
use probes::{Arithmetic, Planned, Probe};

/// Each sample repeats a probe for about this long, so that the cost of a submission does not show.
const SAMPLE_SECONDS: f64 = 0.02;
/// Every probe is sampled once in each round, and its best sample counts. A burst of other work then spoils only one.
const ROUNDS: u64 = 7;
/// A smaller gain over the planner's own choice of tile is taken for noise.
const LEAST_GAIN: f64 = 1.03;

/// The adapter's profile, with measured rates.
pub async fn tune(gpu: &Gpu, progress: Reporter<'_>) -> Result<Device, Error> {
    let device = gpu.device();
    let is_hardware = device.family == Family::Hardware;
    let candidates = tunable_tiles(device);
    let total = 1 + candidates.len() as u64 + ROUNDS;
    report(progress, 0, total)?;

    // The stream is larger than the device's caches.
    let streamed = device.limits.binding_bytes.min(if is_hardware { 128 << 20 } else { 32 << 20 });
    let side: u64 = if is_hardware { 2048 } else { 768 };
    let mut launch = Timed::new(Planned::new(gpu, &Planned::stream(1024), device).await?).await?;
    let mut stream = Timed::new(Planned::new(gpu, &Planned::stream(streamed / 4), device).await?).await?;
    let mut whole = Timed::new(Arithmetic::new(gpu, if is_hardware { 4096 } else { 16 * device.cores }).await?).await?;
    let mut one_core = Timed::new(Arithmetic::new(gpu, 1).await?).await?;

    let mut products = vec![Timed::new(Planned::new(gpu, &Planned::product(side), device).await?).await?];
    for (&(registers, depth), done) in candidates.iter().zip(1..) {
        report(progress, done, total)?;
        let preferring =
            Device { tiles: Some(Tiles { registers, depth, flops: device.rates.flops }), ..device.clone() };
        let probe = Planned::new(gpu, &Planned::product(side), &preferring).await?;
        if products.iter().all(|product| product.probe.tile != probe.tile) {
            products.push(Timed::new(probe).await?);
        }
    }

    for round in 0..ROUNDS {
        report(progress, total - ROUNDS + round, total)?;
        whole.sample().await?;
        one_core.sample().await?;
        for timed in [&mut launch, &mut stream].into_iter().chain(&mut products) {
            timed.sample().await?;
        }
    }
    report(progress, total, total)?;

    products[0].best /= LEAST_GAIN;
    let fastest = (0..products.len()).min_by(|&a, &b| products[a].best.total_cmp(&products[b].best)).unwrap_or(0);
    products[0].best *= LEAST_GAIN;
    let product_flops = 2.0 * (side as f64).powi(3) / products[fastest].best;
    let flops = whole.probe.flops() / whole.best;
    let cores = (flops / (one_core.probe.flops() / one_core.best)).round().clamp(1.0, 4096.0) as u32;
    let tile = |(registers, depth)| Tiles { registers, depth, flops: rounded(product_flops) };
    Ok(Device {
        cores: if is_hardware { cores } else { device.cores },
        rates: Rates {
            flops: rounded(flops.max(product_flops)),
            bandwidth: rounded(2.0 * streamed as f64 / stream.best),
            launch_seconds: rounded(launch.best),
            measured: true,
            ..device.rates
        },
        tiles: products[fastest].probe.tile.map(tile),
        ..device.clone()
    })
}

/// A probe, with the least time that one repeat of it has taken.
struct Timed<P> {
    probe: P,
    repeats: u64,
    best: f64,
}

impl<P: Probe> Timed<P> {
    /// Finds how many repeats make a sample, which also warms the device up.
    async fn new(mut probe: P) -> Result<Self, Error> {
        probe.seconds(1).await?;
        let mut repeats = 1;
        while repeats < P::MOST_REPEATS && probe.seconds(repeats).await? < SAMPLE_SECONDS / 2.0 {
            repeats = P::MOST_REPEATS.min(4 * repeats);
        }
        Ok(Self { probe, repeats, best: f64::INFINITY })
    }

    async fn sample(&mut self) -> Result<(), Error> {
        // A browser's clock may not have moved at all.
        let seconds = self.probe.seconds(self.repeats).await?.max(1e-6);
        self.best = self.best.min(seconds / self.repeats as f64);
        Ok(())
    }
}

/// To three digits, which is more than a measurement repeats to.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}
