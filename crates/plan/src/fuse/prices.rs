//! What computing an array again, or storing it, costs on each kind of device.

use crate::Device;
use crate::cost::kernel::INSTRUCTION;
use crate::device::{DeviceKind, Family};

pub struct Prices {
    /// Of fused arithmetic, in the units of [`INSTRUCTION`].
    pub operations_a_second: f64,
    /// The weight of one load or store, beside its bytes.
    pub access: f64,
    /// A product loads each operand again for every so many rows or columns of the other.
    pub product_tile: f64,
    /// The points that share one evaluation of a scalar.
    pub points_per_hoist: f64,
}

impl Prices {
    pub fn of(device: &Device) -> Self {
        let flops = device.rates.flops;
        let (operations_a_second, access, product_tile, points_per_hoist) = match (device.kind, device.family) {
            // Fused arithmetic runs well below the rate of pure multiply-adds.
            (DeviceKind::Cpu, _) => (flops / 4.0, INSTRUCTION, 256.0, 256.0),
            (_, Family::Hardware) => (flops / 4.0, INSTRUCTION, 64.0, 8.0),
            // Software Vulkan gathers lane by lane. That also holds its products below the rate of its arithmetic.
            (_, Family::Software) => (2.0 * flops, 16.0 * INSTRUCTION, 16.0, 8.0),
        };
        Self { operations_a_second, access, product_tile, points_per_hoist }
    }
}
