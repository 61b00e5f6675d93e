//! From counts of work to seconds, on each kind of device.

use crate::Device;
use crate::device::{DeviceKind, Family};

/// What a part does, in the kinds that run at different speeds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// To and from device memory, each once.
    pub bytes: f64,
    /// Loads and stores of single elements, also those that a cache serves.
    pub accesses: f64,
    /// Scalar arithmetic, by weight.
    pub operations: f64,
    /// The flops of dots and convolutions, and those of attention.
    pub products: f64,
    pub attention: f64,
    /// An element's steps towards its place in a sorted row.
    pub moves: f64,
}

/// What one of each kind of work costs: the first two in bytes of the bandwidth, the others in operations of the f32 rate.
struct Prices {
    byte: f64,
    access: f64,
    operation: f64,
    product: f64,
    /// As a multiple of a product's.
    attention: f64,
    moved: f64,
}

/// Assumed, since no hardware GPU was measured.
const HARDWARE: Prices = Prices { byte: 1.0, access: 0.0, operation: 1.0, product: 1.4, attention: 1.2, moved: 200.0 };
/// Fitted to the run times of 49 programs on lavapipe, whose bandwidth is mostly the cost of its gathers.
const SOFTWARE: Prices = Prices { byte: 0.55, access: 1.8, operation: 1.0, product: 2.1, attention: 1.3, moved: 220.0 };
/// Fitted to the same programs, whose arrays mostly stay in the last cache.
const PROCESSOR: Prices = Prices { byte: 0.35, access: 0.5, operation: 1.4, product: 1.3, attention: 1.0, moved: 90.0 };

impl Work {
    /// With the whole device busy. Hardware computes while it waits for memory, and a processor's thread does not.
    pub fn seconds(&self, device: &Device) -> f64 {
        let rates = &device.rates;
        let prices = match (device.kind, device.family) {
            (DeviceKind::Cpu, _) => PROCESSOR,
            (_, Family::Software) => SOFTWARE,
            (_, Family::Hardware) => HARDWARE,
        };
        let product_rate = device.tiles.map_or(rates.flops / prices.product, |tiles| tiles.flops);
        let moving = (self.bytes * prices.byte + self.accesses * prices.access) / rates.bandwidth;
        let computing = (self.operations * prices.operation + self.moves * prices.moved) / rates.flops
            + (self.products + self.attention * prices.attention) / product_rate;
        if device.family == Family::Hardware { moving.max(computing) } else { moving + computing }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Tiles;

    #[test]
    fn only_hardware_hides_arithmetic_behind_memory() {
        let (moving, computing) = (Work { bytes: 1e9, ..Work::default() }, Work { operations: 1e9, ..Work::default() });
        let both = Work { bytes: 1e9, ..computing };
        let (hardware, software) = (Device::webgpu(), Device::lavapipe(2));
        assert_eq!(both.seconds(&hardware), 1e9 / hardware.rates.bandwidth);
        assert_eq!(both.seconds(&software), moving.seconds(&software) + computing.seconds(&software));
    }

    #[test]
    fn products_run_at_the_measured_rate() {
        let tuned = Device { tiles: Some(Tiles { registers: [4, 4], depth: 8, flops: 2e9 }), ..Device::webgpu() };
        assert_eq!(Work { products: 1e9, ..Work::default() }.seconds(&tuned), 0.5);
    }
}
