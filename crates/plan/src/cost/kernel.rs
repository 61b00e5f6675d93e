//! The time of one of Gantry's own kernels: that of its work, longer where the kernel cannot fill the device.

use rustc_hash::{FxHashMap, FxHashSet};

use super::work::Work;
use crate::Device;
use crate::device::Family;
use crate::kernel::{Argument, Axes, Binary, Function, Kernel, Memory, Node, Operation, Part, Stage, Unary};
use crate::program::Cost;

/// Weights are in the device's operations, of which one instruction is worth two.
pub(crate) const INSTRUCTION: f64 = 2.0;
pub(crate) const DIVISION: f64 = 8.0;
pub(crate) const TRANSCENDENTAL: f64 = 32.0;

/// The share of an access that a load at a fixed distance from another costs, as in a stencil.
const NEIGHBOUR: f64 = 0.25;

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
    let (mut demand, mut work) = (Demand::default(), Work::default());
    let mut touched: FxHashMap<u32, f64> = FxHashMap::default();
    for stage in &part.stages {
        let (extents, dependence) = (stage.extents(&part.rows), stage.dependence(part.rows.len()));
        let points = |axes: Axes| axes.iter().map(|axis| extents[axis] as f64).product::<f64>();
        let (all, parallel) =
            (points(Axes::below(extents.len())), points(Axes::below(extents.len() - stage.along.len())));
        let mut streams = FxHashSet::default();
        for (scalar, &axes) in stage.nodes.iter().zip(&dependence) {
            work.operations += weight(&scalar.node) * points(axes);
            match &scalar.node {
                Node::Load { memory, index, .. } => {
                    let is_first = streams.insert((memory, &index.terms));
                    work.accesses += points(axes) * if is_first { 1.0 } else { NEIGHBOUR };
                    if let Memory::Argument(number) = memory {
                        *touched.entry(*number).or_default() += points(axes);
                    }
                }
                node if is_transcendental(node) => demand.transcendentals += points(axes),
                Node::Unary(..) | Node::Binary(..) | Node::Compare(..) | Node::Select(..) => {
                    demand.flops += points(axes)
                }
                _ => {}
            }
        }
        demand.flops += of_operation(stage, all, parallel, &mut work);
        let stored = match &stage.operation {
            Operation::Scan(_) => all,
            Operation::Sort { keep, .. } => parallel * *keep as f64,
            _ => parallel,
        };
        for store in &stage.stores {
            work.accesses += stored;
            if let Memory::Argument(number) = store.memory {
                *touched.entry(number).or_default() += stored;
            }
        }
        if let Operation::Scatter { targets, .. } = &stage.operation {
            let reached = |target: Argument| all.min(target.elements as f64) * target.element.bytes() as f64;
            demand.bytes += targets.iter().map(|&target| 2.0 * reached(argument(target))).sum::<f64>();
        }
    }
    // Whole numbers, so the order of the sum does not show in the plan.
    let bytes = |(number, points): (u32, f64)| {
        points.min(argument(number).elements as f64) * argument(number).element.bytes() as f64
    };
    demand.bytes += touched.into_iter().map(bytes).sum::<f64>();
    demand.busy_seconds = Work { bytes: demand.bytes, ..work }.seconds(device);
    demand.occupancy = occupancy(part, device);
    demand
}

/// Adds the work of a stage's operation, and returns the arithmetic that a user would count.
fn of_operation(stage: &Stage, all: f64, parallel: f64, work: &mut Work) -> f64 {
    let of_function = |function: &Function| function.nodes.iter().map(|scalar| weight(&scalar.node)).sum::<f64>();
    match &stage.operation {
        Operation::Map => 0.0,
        Operation::Reduce(folds) => {
            work.operations += all * folds.iter().map(|fold| of_function(&fold.combiner)).sum::<f64>();
            all * folds.len() as f64
        }
        Operation::Contract { .. } => {
            work.products += 2.0 * all;
            2.0 * all
        }
        Operation::Attention { .. } => {
            let features = stage.across.last().map_or(1.0, |&extent| extent as f64);
            let scores = parallel / features * stage.along[0] as f64;
            let flops = 2.0 * scores * (stage.along[1] as f64 + features);
            work.attention += flops;
            work.operations += scores * TRANSCENDENTAL;
            flops
        }
        Operation::Scan(fold) => {
            work.operations += 2.0 * all * of_function(&fold.combiner);
            all
        }
        // Every element is compared once. Only those that are among the first so far are moved.
        Operation::Sort { comparator, keep, .. } => {
            let halvings = f64::from((stage.along[0] / (*keep).max(1)).max(1).ilog2());
            let moves = parallel * *keep as f64 * f64::from((*keep).max(2).ilog2()) * (1.0 + 0.7 * halvings);
            work.moves += moves;
            work.operations += all * of_function(comparator);
            all + moves
        }
        Operation::Scatter { combiner, targets, .. } => {
            work.operations += all * (of_function(combiner) + TRANSCENDENTAL);
            work.accesses += 2.0 * all * targets.len() as f64;
            all
        }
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
