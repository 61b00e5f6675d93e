//! The time of a collective, as a ring over the links inside one machine.

use gantry_hlo::{Computation, Instruction, Module};

use crate::Device;

/// A larger group spans machines, whose network a device profile does not describe.
const DEVICES_IN_A_MACHINE: u64 = 8;

const COLLECTIVES: [&str; 6] =
    ["all-reduce", "all-gather", "reduce-scatter", "all-to-all", "collective-permute", "collective-broadcast"];

pub(super) fn is_collective(opcode: &str) -> bool {
    COLLECTIVES.contains(&opcode.trim_end_matches("-start"))
}

pub(super) fn seconds(
    module: &Module,
    computation: &Computation,
    instruction: &Instruction,
    device: &Device,
) -> Option<f64> {
    let count = |name: &str| module.attribute(name).and_then(|count| count.parse::<u64>().ok());
    let all_devices = count("num_partitions").into_iter().chain(count("replica_count")).reduce(u64::saturating_mul);
    let devices =
        instruction.group_size().or(all_devices).filter(|count| (1..=DEVICES_IN_A_MACHINE).contains(count))?;
    let given: f64 = instruction.operands.iter().map(|&id| computation[id].shape.bytes() as f64).sum();
    let (devices, others) = (devices as f64, devices as f64 - 1.0);
    let (sent, rounds) = match instruction.op.opcode().trim_end_matches("-start") {
        "all-reduce" => (2.0 * given * others / devices, 2.0 * others),
        "all-gather" => (given * others, others),
        "reduce-scatter" | "all-to-all" => (given * others / devices, others),
        _ => (given, 1.0),
    };
    Some(sent / device.rates.link_bandwidth? + rounds.max(1.0) * device.rates.launch_seconds)
}
