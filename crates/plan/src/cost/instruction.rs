//! The cost of an instruction that is not one of Gantry's own kernels: XLA's fusions, library calls and collectives.
//!
//! The time is the same roofline as a kernel's, with products at the rate of the device's matrix units.

use gantry_hlo::{Computation, ComputationId, ElementType, Instruction, InstructionRef, Module, Op, Shape};

use super::counts::{Counter, Counts, Rules, is_free, trips};
use super::kernel::{INSTRUCTION, TRANSCENDENTAL};
use super::{collective, library};
use crate::Device;
use crate::program::Cost;

/// The points that keep one core busy, as for kernels.
const POINTS_PER_CORE: f64 = 512.0;
/// The flops of a product that count as one such point.
const PRODUCT_FLOPS_PER_POINT: f64 = 128.0;

/// For one run of the instruction. A loop's figures are multiplied by its trip count, and a branch takes its dearest
/// side. A figure is `None` where the model does not know it, as for the time of a custom call that it has never seen.
pub fn cost(module: &Module, at: InstructionRef, device: &Device) -> Cost {
    let model = Model { counter: Counter { module, rules: Rules::Today }, device };
    let (computation, instruction) = (&module.computations[at.computation], &module[at]);
    let counts = model.counter.instruction(computation, instruction);
    let (seconds, occupancy) = model.time(computation, instruction, counts).unzip();
    let Counts { flops, transcendentals, bytes } = counts;
    Cost { flops, transcendentals, bytes, seconds, occupancy: occupancy.unwrap_or(1.0) }
}

struct Model<'a> {
    counter: Counter<'a>,
    device: &'a Device,
}

impl Model<'_> {
    /// Seconds and occupancy.
    fn time(&self, computation: &Computation, instruction: &Instruction, counts: Counts) -> Option<(f64, f64)> {
        let (module, rates) = (self.counter.module, &self.device.rates);
        let whole = |seconds: f64| Some((seconds, 1.0));
        match &instruction.op {
            Op::Tuple => Some((0.0, 0.0)),
            _ if is_free(computation, instruction) => Some((0.0, 0.0)),
            Op::Call(callee) => whole(self.sequence(*callee)?),
            Op::While { body, .. } => whole(self.sequence(*body)? * trips(module, computation, instruction)? as f64),
            Op::Conditional { branches } => {
                whole(branches.iter().try_fold(0.0, |most, &branch| Some(self.sequence(branch)?.max(most)))?)
            }
            Op::Unknown(unknown) if unknown.opcode == "async-start" => {
                let wrapped = &module.computations[unknown.computations.first()?.1];
                self.time(wrapped, &wrapped[wrapped.root], counts)
            }
            // It waits for the links, and leaves the cores to other streams.
            Op::Unknown(unknown) if collective::is_collective(&unknown.opcode) => {
                Some((collective::seconds(module, computation, instruction, self.device)?, 0.0))
            }
            _ if touches_host(computation, instruction) => None,
            _ => {
                let (product_flops, product_seconds) = self.products(computation, instruction);
                let others = (counts.flops? - product_flops) * INSTRUCTION + counts.transcendentals? * TRANSCENDENTAL;
                let busy = (product_seconds + others / rates.flops).max(counts.bytes? / rates.bandwidth);
                let points = (counts.flops? - product_flops).max(counts.bytes? / 8.0);
                let cores = (points.max(product_flops / PRODUCT_FLOPS_PER_POINT) / POINTS_PER_CORE).ceil().max(2.0);
                let occupancy = (cores / f64::from(self.device.cores)).min(1.0);
                Some((busy / occupancy + rates.launch_seconds, occupancy))
            }
        }
    }

    /// The seconds of a computation's instructions, one after another.
    fn sequence(&self, id: ComputationId) -> Option<f64> {
        let computation = &self.counter.module.computations[id];
        let seconds = |instruction: &Instruction| {
            // Counting a loop or call here too would count what is inside it once for each level.
            let counts = match instruction.op {
                Op::Call(_) | Op::While { .. } | Op::Conditional { .. } => Counts::UNKNOWN,
                _ => self.counter.instruction(computation, instruction),
            };
            Some(self.time(computation, instruction, counts)?.0)
        };
        computation.instructions.iter().map(seconds).sum()
    }

    /// The flops and seconds of the dots and convolutions that an instruction is or holds.
    fn products(&self, computation: &Computation, instruction: &Instruction) -> (f64, f64) {
        if let Op::Fusion { computation, .. } = instruction.op {
            let fused = &self.counter.module.computations[computation];
            let each = fused.instructions.iter().map(|inner| self.products(fused, inner));
            return each.fold((0.0, 0.0), |sum, inner| (sum.0 + inner.0, sum.1 + inner.1));
        }
        let Some(flops) = self.counter.product_flops(computation, instruction) else { return (0.0, 0.0) };
        let rates = &self.device.rates;
        let operand = instruction.operands.first().and_then(|&id| computation[id].shape.as_array());
        let matrix_rate = match operand.map(|array| array.element) {
            Some(ElementType::F32) if !wants_full_precision(instruction) => rates.tf32_flops,
            Some(element) if element.bits() <= 16 => rates.tensor_flops,
            _ => None,
        };
        (flops, flops / matrix_rate.unwrap_or(rates.flops))
    }
}

fn wants_full_precision(instruction: &Instruction) -> bool {
    let precision =
        |config: serde_json::Value| Some(config.pointer("/gemm_backend_config/precision_config")?.to_string());
    instruction.attribute("operand_precision").is_some_and(|precisions| precisions.contains("highest"))
        || library::config(instruction).and_then(precision).is_some_and(|config| config.contains("HIGHEST"))
}

/// Whether an operand or result is in host memory, which is reached at a rate that a profile does not give.
fn touches_host(computation: &Computation, instruction: &Instruction) -> bool {
    let operands = instruction.operands.iter().map(|&id| &computation[id].shape);
    operands.chain([&instruction.shape]).flat_map(Shape::leaves).any(|array| array.is_on_host())
}
