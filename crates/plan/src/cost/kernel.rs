//! The time of one of Gantry's own kernels: a roofline, lowered where the kernel cannot fill the device.

use rustc_hash::FxHashMap;

use crate::Device;
use crate::device::Family;
use crate::kernel::{Argument, Axes, Binary, Kernel, Memory, Node, Operation, Part, Stage, Unary};
use crate::program::Cost;

/// Weights are in the device's operations, of which one instruction is worth two.
pub(crate) const INSTRUCTION: f64 = 2.0;
pub(crate) const DIVISION: f64 = 8.0;
pub(crate) const TRANSCENDENTAL: f64 = 32.0;

/// A part's demands, without the launch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demand {
    flops: f64,
    transcendentals: f64,
    pub bytes: f64,
    /// If it filled the device.
    pub busy_seconds: f64,
    pub occupancy: f64,
}

impl Demand {
    pub fn seconds(&self) -> f64 {
        self.busy_seconds / self.occupancy
    }
}

pub fn cost(kernel: &Kernel, device: &Device) -> Cost {
    let demands: Vec<Demand> =
        kernel.parts.iter().map(|part| demand(part, |number| kernel.arguments[number as usize], device)).collect();
    let sum = |field: fn(&Demand) -> f64| demands.iter().map(field).sum::<f64>();
    let seconds = demands.iter().map(Demand::seconds).fold(sum(|demand| demand.busy_seconds), f64::max);
    Cost {
        flops: Some(sum(|demand| demand.flops)),
        transcendentals: Some(sum(|demand| demand.transcendentals)),
        bytes: Some(sum(|demand| demand.bytes)),
        seconds: Some(seconds + device.rates.launch_seconds),
        occupancy: sum(|demand| demand.occupancy).min(1.0),
    }
}

pub(crate) fn weight(node: &Node) -> f64 {
    match node {
        Node::Constant(_) | Node::Result(_) | Node::Logit | Node::Parameter(_) | Node::Unary(Unary::Bitcast, _) => 0.0,
        Node::Binary(Binary::Power | Binary::Atan2, ..) => 3.0 * TRANSCENDENTAL,
        Node::Binary(Binary::Divide | Binary::Remainder, ..)
        | Node::Unary(Unary::Sqrt | Unary::Rsqrt, _)
        | Node::Quotient(..)
        | Node::Modulo(..) => DIVISION,
        _ if is_transcendental(node) => TRANSCENDENTAL,
        _ => INSTRUCTION,
    }
}

fn is_transcendental(node: &Node) -> bool {
    matches!(node, Node::Unary(op, _) if (Unary::Sqrt..=Unary::Tan).contains(op))
        || matches!(node, Node::Binary(Binary::Power | Binary::Atan2, ..))
}

/// Loading what an earlier stage of the part stored costs no traffic.
pub(crate) fn demand(part: &Part, argument: impl Fn(u32) -> Argument, device: &Device) -> Demand {
    let (mut demand, mut operations) = (Demand::default(), 0.0);
    let mut touched: FxHashMap<u32, f64> = FxHashMap::default();
    for stage in &part.stages {
        let (extents, dependence) = (stage.extents(&part.rows), stage.dependence(part.rows.len()));
        let points = |axes: Axes| axes.iter().map(|axis| extents[axis] as f64).product::<f64>();
        let (all, parallel) =
            (points(Axes::below(extents.len())), points(Axes::below(extents.len() - stage.along.len())));
        for (scalar, &axes) in stage.nodes.iter().zip(&dependence) {
            operations += weight(&scalar.node) * points(axes);
            match &scalar.node {
                Node::Load { memory: Memory::Argument(number), .. } => {
                    *touched.entry(*number).or_default() += points(axes)
                }
                node if is_transcendental(node) => demand.transcendentals += points(axes),
                Node::Unary(..) | Node::Binary(..) | Node::Compare(..) | Node::Select(..) => {
                    demand.flops += points(axes)
                }
                _ => {}
            }
        }
        let (flops, own) = of_operation(stage, all, parallel);
        demand.flops += flops;
        operations += own;
        let stored = match &stage.operation {
            Operation::Scan(_) => all,
            Operation::Sort { keep, .. } => parallel * *keep as f64,
            _ => parallel,
        };
        for store in &stage.stores {
            if let Memory::Argument(number) = store.memory {
                *touched.entry(number).or_default() += stored;
            }
        }
        if let Operation::Scatter { targets, .. } = &stage.operation {
            demand.bytes +=
                targets.iter().map(|&target| 2.0 * all * argument(target).element.bytes() as f64).sum::<f64>();
        }
    }
    // Whole numbers, so the order of the sum does not show in the plan.
    let bytes = |(number, points): (u32, f64)| {
        points.min(argument(number).elements as f64) * argument(number).element.bytes() as f64
    };
    demand.bytes += touched.into_iter().map(bytes).sum::<f64>();
    demand.busy_seconds = (operations / device.rates.flops).max(demand.bytes / device.rates.bandwidth);
    demand.occupancy = occupancy(part, device);
    demand
}

/// The arithmetic that a user would count, and the weight of all that is done for it.
fn of_operation(stage: &Stage, all: f64, parallel: f64) -> (f64, f64) {
    let of_function = |nodes: &[crate::kernel::Scalar]| nodes.iter().map(|scalar| weight(&scalar.node)).sum::<f64>();
    match &stage.operation {
        Operation::Map => (0.0, 0.0),
        Operation::Reduce(folds) => {
            (all * folds.len() as f64, all * folds.iter().map(|fold| of_function(&fold.combiner.nodes)).sum::<f64>())
        }
        Operation::Contract { .. } => (2.0 * all, 2.5 * all),
        Operation::Attention { .. } => {
            let (keys, depth, features) = (
                stage.along[0] as f64,
                stage.along[1] as f64,
                stage.across.last().map_or(1.0, |&extent| extent as f64),
            );
            let scores = parallel / features * keys;
            (2.0 * scores * (depth + features), scores * (3.0 * (depth + features) + TRANSCENDENTAL))
        }
        Operation::Scan(fold) => (all, 4.0 * all * (of_function(&fold.combiner.nodes) + INSTRUCTION)),
        Operation::Sort { comparator, keep, .. } => {
            let comparisons = all * f64::from((*keep).max(2).ilog2());
            (comparisons, comparisons * 4.0 * (of_function(&comparator.nodes) + 4.0 * INSTRUCTION))
        }
        Operation::Scatter { combiner, .. } => (all, all * (of_function(&combiner.nodes) + TRANSCENDENTAL)),
    }
}

/// The share of the device that a part can keep busy. A row of several stages has one workgroup or thread.
fn occupancy(part: &Part, device: &Device) -> f64 {
    let product = |extents: &[u64]| extents.iter().map(|&extent| extent as f64).product::<f64>();
    let (points_per_core, reach) = match device.family {
        // One streaming multiprocessor can draw a few times its share of the bandwidth.
        Family::Hardware => (1024.0, 2.0),
        Family::Software => (1024.0, 1.0),
    };
    let busy = match part.stages.as_slice() {
        [stage] => match stage.operation {
            Operation::Map | Operation::Reduce(_) => product(&stage.across) * product(&stage.along) / points_per_core,
            Operation::Contract { .. } | Operation::Attention { .. } => {
                product(&stage.across) * product(&stage.along) / (64.0 * points_per_core)
            }
            Operation::Scan(_) | Operation::Sort { .. } | Operation::Scatter { .. } => product(&stage.across),
        },
        _ => product(&part.rows),
    };
    (busy.ceil() * reach / f64::from(device.cores)).min(1.0)
}
