//! The error of the functions that the planner builds from elementary ones, over their whole range.

use fastrand::Rng;
use gantry_hlo::{ElementType, Literal};

use crate::target::Target;

const OPERANDS: usize = 8192;

pub struct Function {
    pub opcode: &'static str,
    /// The first operand of a function of two, which takes each of these values in turn.
    orders: &'static [f64],
    /// Smaller results are measured against this size: beside a root, or where terms of a sum are flushed to zero.
    scale: f64,
    /// In epsilons.
    pub allowed: f64,
}

const fn function(opcode: &'static str, scale: f64, allowed: f64) -> Function {
    Function { opcode, orders: &[], scale, allowed }
}

pub const FUNCTIONS: &[Function] = &[
    function("asin", 0.0, 4.0),
    function("acos", 0.0, 4.0),
    function("atan", 0.0, 4.0),
    function("sinh", 0.0, 6.0),
    function("cosh", 0.0, 6.0),
    function("asinh", 0.0, 6.0),
    function("acosh", 0.0, 6.0),
    function("atanh", 0.0, 6.0),
    function("erfc", 0.0, 16.0),
    function("erf-inv", 0.0, 16.0),
    function("lgamma", 1.0, 40.0),
    function("digamma", 1.0, 100.0),
    function("bessel-i1e", 0.0, 16.0),
    Function { opcode: "zeta", orders: &[1.5, 2.0, 4.0, 7.25], scale: 1e-30, allowed: 16.0 },
    Function { opcode: "polygamma", orders: &[1.0, 3.0, 5.0], scale: 1e-30, allowed: 24.0 },
];

/// Equal shares of arbitrary bits, of small and moderate numbers, and of the neighbours of 1 and -1.
fn operands(element: ElementType) -> Vec<f64> {
    let mut rng = Rng::with_seed(0);
    let draw = |place: usize| {
        let signed = rng.f64() * 2.0 - 1.0;
        match place % 5 {
            0 => element.decode(rng.u64(..) & element.mask()),
            1 => signed,
            2 => signed * 10.0,
            3 => signed * 100.0,
            _ => (1.0 + signed * 0.5_f64.powi(rng.i32(1..50))) * if rng.bool() { 1.0 } else { -1.0 },
        }
    };
    (0..OPERANDS).map(draw).collect()
}

impl Function {
    /// The largest error in epsilons, and the operand that has it. Subnormal operands and results do not count.
    pub fn worst_error(&self, element: ElementType, target: &Target) -> Result<(f64, f64), String> {
        let orders: Vec<f64> = self.orders.iter().copied().cycle().take(OPERANDS).collect();
        let inputs: Vec<Literal> = [operands(element), orders]
            .iter()
            .filter_map(|values| Literal::from_f64s(element, [OPERANDS as u64], values))
            .collect();
        let (shape, opcode) = (inputs[0].shape(), self.opcode);
        let (order, arguments) =
            if inputs.len() == 2 { (format!("n = {shape} parameter(1)"), "n, x") } else { (String::new(), "x") };
        let text = format!("ENTRY main {{ x = {shape} parameter(0) {order} ROOT y = {shape} {opcode}({arguments}) }}");
        let module = gantry_hlo::read(&text).map_err(|error| error.to_string())?;
        let run = |target: &Target| match target.run(&module, &inputs) {
            Ok(outputs) => Ok(outputs.ok_or("the target does not run")?[0].to_f64s()),
            Err(failure) => Err(failure.to_string()),
        };
        let (got, expected) = (run(target)?, run(&Target::Reference)?);

        let smallest_normal = element.decode(1 << element.mantissa_bits());
        let is_normal = |value: f64| value.abs() >= 4.0 * smallest_normal || value.is_nan();
        let errors = inputs[0].to_f64s().into_iter().zip(got.into_iter().zip(expected)).map(|(x, (got, expected))| {
            let is_same = got == expected || (got.is_nan() && expected.is_nan());
            if is_same || !is_normal(x) || !(is_normal(got) || is_normal(expected)) {
                return (0.0, x);
            }
            let error =
                (got - expected).abs() / expected.abs().max(self.scale) * (1_u64 << element.mantissa_bits()) as f64;
            (if error.is_nan() { f64::INFINITY } else { error }, x)
        });
        Ok(errors.fold((0.0, 0.0), |worst, other| if other.0 > worst.0 { other } else { worst }))
    }
}
