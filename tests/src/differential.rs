//! Compares a back end with the reference on a generated program.
//!
//! How far a float may stray depends on the program, so the reference runs it again with each inexact result nudged by
//! a few units of rounding. A back end may differ by a multiple of what that changed.

use fastrand::Rng;
use gantry_hlo::{BinaryOp, ElementType, Literal, Module, Op, UnaryOp};
use gantry_plan::{Device, Fusion, Options, Policy};

use crate::file::spell;
use crate::target::{self, Failure, Target};

#[derive(Clone)]
pub struct Case {
    pub module: Module,
    pub inputs: Vec<Literal>,
}

/// What a case should give.
pub struct Oracle {
    pub outputs: Vec<Literal>,
    /// The absolute error allowed in each.
    allowed: Vec<f64>,
}

fn epsilon(element: ElementType) -> f64 {
    1.0 / (1_u64 << element.mantissa_bits()) as f64
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).fold(0.0, f64::max)
}

fn rounds(op: &Op) -> bool {
    match op {
        Op::Unary(op) => *op >= UnaryOp::Sqrt,
        Op::Binary(op) => !matches!(op, BinaryOp::Maximum | BinaryOp::Minimum),
        Op::Convert | Op::Dot(_) | Op::Convolution(_) | Op::Reduce { .. } | Op::ReduceWindow { .. } => true,
        Op::Scatter { .. } | Op::SelectAndScatter { .. } | Op::Fft { .. } => true,
        _ => false,
    }
}

/// Leaves small whole numbers alone, since the generator relies on their being exact. A sum errs in step with its terms.
fn nudge(literal: &mut Literal, is_sum: bool, rng: &mut Rng) {
    let (shape, mut values) = (literal.shape().clone(), literal.to_f64s());
    let floor = if is_sum { largest(values.iter().copied()) } else { 0.0 };
    let exact_up_to = 2.0 / epsilon(shape.element);
    for value in values.iter_mut().filter(|value| value.fract() != 0.0 || value.abs() > exact_up_to) {
        *value += value.abs().max(floor) * epsilon(shape.element) * if rng.bool() { 2.0 } else { -2.0 };
    }
    *literal = Literal::from_f64s(shape.element, shape.dims, &values).expect("the count is the same");
}

impl Oracle {
    /// `None` if some value of the program is not finite, since where that begins depends on rounding.
    pub fn new(Case { module, inputs }: &Case) -> Option<Self> {
        let outputs = gantry_reference::run(module, inputs).expect("the reference runs generated programs");
        let (mut rng, mut is_finite) = (Rng::with_seed(0), true);
        let mut allowed: Vec<f64> =
            outputs.iter().map(|output| largest(output.to_f64s()).max(1.0) * epsilon(output.shape().element)).collect();
        for _ in 0..3 {
            let nudged = gantry_reference::run_edited(module, inputs, &mut |at, arrays| {
                for array in arrays.iter_mut().filter(|array| array.shape().element.real().is_float()) {
                    let op = &module[at].op;
                    if rounds(op) {
                        nudge(array, !op.is_elementwise(), &mut rng);
                    }
                    // Infinite constants, the identities of maxima and minima, are fine.
                    is_finite &= matches!(op, Op::Constant(_)) || array.to_f64s().iter().all(|value| value.is_finite());
                }
            });
            for ((allowed, plain), nudged) in allowed.iter_mut().zip(&outputs).zip(nudged.ok()?) {
                *allowed = allowed.max(largest(plain.to_f64s().iter().zip(nudged.to_f64s()).map(|(a, b)| a - b)));
            }
        }
        // Rounding a narrow float errs by no more than a nudge, but f32 functions and long sums can.
        let margin = |output: &Literal| if output.shape().element.mantissa_bits() < 23 { 4.0 } else { 16.0 };
        allowed.iter_mut().zip(&outputs).for_each(|(allowed, output)| *allowed *= margin(output));
        is_finite.then_some(Self { outputs, allowed })
    }

    pub fn check(&self, case: &Case, target: &Target) -> Result<(), Failure> {
        let Some(outputs) = target.run(&case.module, &case.inputs)? else { return Ok(()) };
        if !outputs.iter().map(Literal::shape).eq(self.outputs.iter().map(Literal::shape)) {
            return Err(Failure::Wrong("the results have other shapes".into()));
        }
        for (number, ((got, expected), &allowed)) in outputs.iter().zip(&self.outputs).zip(&self.allowed).enumerate() {
            let part = got.shape().element.real();
            let is_near = |a, b| a == b || (part.is_float() && (part.decode(a) - part.decode(b)).abs() <= allowed);
            let mut wrong = got.bits().zip(expected.bits()).enumerate().filter(|&(_, (a, b))| !is_near(a, b));
            if let Some((place, (a, b))) = wrong.next() {
                let (shape, a, b, count) = (got.shape(), spell(part, a), spell(part, b), 1 + wrong.count());
                let first = format!("first at {place}, which is {a} and not {b}");
                return Err(Failure::Wrong(format!("{count} values of result {number}, {shape}; {first}")));
            }
        }
        Ok(())
    }
}

/// Tightens some limits, so that small programs need split tensors, split kernels and folded grids.
fn cramped(mut device: Device, rng: &mut Rng) -> Device {
    match rng.u8(..8) {
        0 => (device.limits.binding_bytes, device.name) = (512 << 10, format!("{}, 512 KiB bindings", device.name)),
        1 => (device.limits.grid, device.name) = ([61, 65535, 65535], format!("{}, a narrow grid", device.name)),
        2 => (device.cores, device.name) = (1, format!("{}, one core", device.name)),
        _ => {}
    }
    device
}

/// Both kernel families, three thread counts and a CUDA profile, each with a policy, fusion and streams by chance.
pub fn targets(seed: u64) -> Vec<Target> {
    let rng = &mut Rng::with_seed(!seed);
    let hardware = if rng.bool() { target::hardware() } else { target::browser() };
    let cuda = Device::built_in(["h100", "a100", "v100", "p100"][rng.usize(..4)]).expect("these are built in");
    let [one, two, seven] = [1, 2, 7].map(|threads| gantry_cpu::device(Some(threads)));
    let devices = [cuda, one, two, seven, cramped(target::software(), rng), cramped(hardware, rng)];
    let with_options = |device| {
        let (policy, fusion) = match rng.u8(..10) {
            0 => (Some(Policy::Classic), None),
            1 => (None, Some(Fusion::Simple)),
            2 => (None, Some(Fusion::Off)),
            _ => (None, None),
        };
        let streams = [None, Some(1), Some(2), Some(4)][rng.usize(..4)];
        Target::planned(device, Options { policy, fusion, streams, ..Options::default() })
    };
    devices.into_iter().map(with_options).collect()
}
