//! The bounds that the manual states.

use gantry_cpu::VectorSet;
use gantry_hlo::ElementType::{self, BF16, F16, F32, F64};
use gantry_hlo::Literal;

use crate::support::{list, module, plan, run, sets};

fn apply(set: VectorSet, operation: &str, result: ElementType, inputs: &[Literal]) -> Literal {
    let parameters =
        inputs.iter().enumerate().map(|(at, input)| format!("p{at} = {} parameter({at})\n", input.shape()));
    let (names, count) = (list((0..inputs.len()).map(|at| format!("p{at}"))), inputs[0].shape().elements());
    let body = format!("{}ROOT r = {result}[{count}] {operation}({names})", parameters.collect::<String>());
    run(&plan(&module(&body), 1), set, inputs).remove(0)
}

fn array<T: bytemuck::Pod>(element: ElementType, values: &[T]) -> Literal {
    Literal::from_values(element, [values.len() as u64], values).unwrap()
}

/// The values where functions change their behaviour, and every 65,521st bit pattern.
fn samples() -> Vec<f32> {
    let edges = [0.0, 1.0, 0.5, 2.0, 3.0, 88.722_83, 88.722_84, 87.336_54, f32::MAX, f32::INFINITY, f32::NAN];
    edges.into_iter().flat_map(|x| [x, -x]).chain((0..u32::MAX).step_by(65_521).map(f32::from_bits)).collect()
}

fn ulps(got: f32, exact: f64) -> f64 {
    let rounded = exact as f32;
    let is_flushed = got == 0.0 && rounded.abs() < f32::MIN_POSITIVE;
    match rounded {
        _ if rounded.is_nan() && got.is_nan() => 0.0,
        _ if rounded.is_nan() || got.is_nan() || rounded.is_sign_negative() != got.is_sign_negative() => f64::MAX,
        _ if rounded == got || is_flushed => 0.0,
        _ => (f64::from(got) - exact).abs() / f64::from(rounded.abs() - rounded.abs().next_down()).min(1e32),
    }
}

#[test]
fn single_precision_functions() {
    type Case = (&'static str, fn(f64) -> f64, f64);
    let cases: [Case; 11] = [
        ("exponential", libm::exp, 1.5),
        ("exponential-minus-one", libm::expm1, 2.5),
        ("log", libm::log, 1.5),
        ("log-plus-one", libm::log1p, 2.0),
        ("tanh", libm::tanh, 3.0),
        ("logistic", |x| 1.0 / (1.0 + libm::exp(-x)), 3.0),
        ("erf", libm::erf, 2.0),
        ("rsqrt", |x| 1.0 / x.sqrt(), 2.0),
        ("sine", libm::sin, 2.0),
        ("cosine", libm::cos, 2.0),
        ("tan", libm::tan, 3.5),
    ];
    let samples = samples();
    for ((name, exact, bound), set) in cases.into_iter().flat_map(|case| sets().map(move |set| (case, set))) {
        for (&x, &got) in samples.iter().zip(apply(set, name, F32, &[array(F32, &samples)]).values()) {
            let error = ulps(got, exact(x.into()));
            assert!(error <= bound, "{name}({x:e}) is {got:e} with {set:?}, off by {error} ulp");
        }
    }
}

#[test]
fn single_precision_functions_of_two_numbers() {
    let samples = samples();
    let few: Vec<f32> =
        samples[..22].iter().chain(samples.iter().step_by(331)).chain(&[1.000_1, -1.5, 1e5, 7.0]).copied().collect();
    let (xs, ys): (Vec<f32>, Vec<f32>) = few.iter().flat_map(|&x| few.iter().map(move |&y| (x, y))).unzip();
    for set in sets() {
        for (name, exact, bound) in [("power", libm::pow as fn(f64, f64) -> f64, 1.0), ("atan2", libm::atan2, 3.0)] {
            let results = apply(set, name, F32, &[array(F32, &xs), array(F32, &ys)]);
            for ((&x, &y), &got) in xs.iter().zip(&ys).zip(results.values()) {
                assert!(ulps(got, exact(x.into(), y.into())) <= bound, "{name}({x:e}, {y:e}) is {got:e} with {set:?}");
            }
        }
    }
}

#[test]
fn double_precision_functions() {
    let edges = [0.0, -0.0, 1.0, 709.782_712_893_384, 709.79, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let patterns = (0..1_u64 << 15).map(|at| f64::from_bits(at.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let samples: Vec<f64> = patterns.chain(edges).chain((-9000..9000).map(|at| f64::from(at) / 431.0)).collect();
    for set in sets() {
        for (name, exact, bound) in
            [("exponential", libm::exp as fn(f64) -> f64, 2), ("log", libm::log, 2), ("tanh", libm::tanh, 4)]
        {
            for (&x, &got) in samples.iter().zip(apply(set, name, F64, &[array(F64, &samples)]).values::<f64>()) {
                let exact = exact(x);
                let agree = (got.is_nan() && exact.is_nan()) || (got == 0.0 && exact.is_subnormal());
                assert!(
                    agree || got.to_bits().abs_diff(exact.to_bits()) <= bound,
                    "{name}({x:e}) is {got:e} with {set:?}"
                );
            }
        }
    }
}

#[test]
fn every_narrow_float_and_every_tie_between_two() {
    let all: Vec<u16> = (0..=u16::MAX).collect();
    for (element, set) in [F16, BF16].into_iter().flat_map(|element| sets().map(move |set| (element, set))) {
        let widened = apply(set, "convert", F32, &[array(element, &all)]);
        for (&bits, &got) in all.iter().zip(widened.values::<f32>()) {
            let exact = element.decode_float(bits.into());
            assert!(
                f64::from(got).to_bits() == exact.to_bits() || (got.is_nan() && exact.is_nan()),
                "{element} {bits:#x}"
            );
        }
        let near = |pair: &[f32]| {
            [pair[0], pair[0] * 4.0]
                .into_iter()
                .chain([f32::next_down, |x| x, f32::next_up].map(|f| f(pair[0].midpoint(pair[1]))))
        };
        let values: Vec<f32> = widened.values().windows(2).flat_map(near).collect();
        for (&x, &got) in values.iter().zip(apply(set, "convert", element, &[array(F32, &values)]).values::<u16>()) {
            let is_nan = x.is_nan() && element.decode_float(got.into()).is_nan();
            assert!(is_nan || u64::from(got) == element.encode_float(x.into()), "{x:e} as {element} with {set:?}");
        }
    }
}

#[test]
fn long_sums_do_not_drift() {
    for (shape, result, dimension) in [("4194304", "", 0), ("262144,16", "16", 0), ("16,262144", "16", 1)] {
        let body = format!(
            "x = f32[{shape}] parameter(0)  zero = f32[] constant(0)
             ROOT r = f32[{result}] reduce(x, zero), dimensions={{{dimension}}}, to_apply=add"
        );
        let plan = plan(&module(&body), 1);
        let input = Literal::from_values(F32, plan.parameters[0].shape.dims.clone(), &vec![0.1_f32; 1 << 22]).unwrap();
        for set in sets() {
            let sums = run(&plan, set, std::slice::from_ref(&input))[0].to_f64s();
            let error = (sums.iter().sum::<f64>() / (0.1 * f64::from(1 << 22)) - 1.0).abs();
            assert!(error < 2e-5, "[{shape}] is off by {error:e} with {set:?}");
        }
    }
}
