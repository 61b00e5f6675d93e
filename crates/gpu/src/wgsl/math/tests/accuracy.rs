//! The error of each float function over its whole range. With `--nocapture` this prints the table of the docs.

use gantry_plan::kernel::{Binary, Type, Unary};

use super::{GPU, edges, evaluate, float_types, from_bits, pairs, scramble, to_bits};

enum Function {
    One(Unary, fn(f64) -> f64),
    Two(Binary, fn(f64, f64) -> f64),
}

/// Each with the most error allowed, in units in the last place. That leaves room for a division of 2.5 units.
const FUNCTIONS: [(Function, f64); 23] = [
    (Function::One(Unary::Sqrt, f64::sqrt), 3.0),
    (Function::One(Unary::Rsqrt, |x| 1.0 / x.sqrt()), 3.0),
    (Function::One(Unary::Cbrt, libm::cbrt), 3.0),
    (Function::One(Unary::Exp, libm::exp), 2.0),
    (Function::One(Unary::Expm1, libm::expm1), 5.0),
    (Function::One(Unary::Log, libm::log), 3.0),
    (Function::One(Unary::Log1p, libm::log1p), 4.0),
    (Function::One(Unary::Logistic, |x| 1.0 / (1.0 + libm::exp(-x))), 5.0),
    (Function::One(Unary::Tanh, libm::tanh), 8.0),
    (Function::One(Unary::Erf, libm::erf), 10.0),
    (Function::One(Unary::Sin, libm::sin), 4.0),
    (Function::One(Unary::Cos, libm::cos), 4.0),
    (Function::One(Unary::Tan, libm::tan), 7.0),
    (Function::One(Unary::Floor, f64::floor), 0.0),
    (Function::One(Unary::Ceil, f64::ceil), 0.0),
    (Function::One(Unary::RoundEven, f64::round_ties_even), 0.0),
    (Function::One(Unary::Abs, f64::abs), 0.0),
    (Function::One(Unary::Negate, |x| -x), 0.0),
    (Function::Two(Binary::Multiply, |x, y| x * y), 0.5),
    (Function::Two(Binary::Divide, |x, y| x / y), 2.5),
    (Function::Two(Binary::Remainder, libm::fmod), 0.0),
    (Function::Two(Binary::Power, libm::pow), 8.0),
    (Function::Two(Binary::Atan2, libm::atan2), 5.0),
];

const SAMPLES: u64 = 1 << 17;

/// A quarter each of any bits, of moderate magnitudes, of the range where most functions bend, and of values near 1.
fn sample(ty: Type, seed: u64) -> u64 {
    let bits = scramble(seed);
    let unit = (bits >> 11) as f64 / 2_f64.powi(52) - 1.0;
    let scale = (scramble(!seed >> 1) % 24) as i32;
    let value = match seed / 2 % 4 {
        0 => from_bits(ty, if ty == Type::F32 { bits >> 32 } else { bits }),
        1 => unit * 2_f64.powi(scale - 8),
        2 => unit * 10.0,
        _ if seed.is_multiple_of(2) => 1.0 + unit * 2_f64.powi(-scale),
        _ => unit * 2_f64.powi(scale),
    };
    to_bits(ty, if value.abs() < least(ty) { 0.0 } else { value })
}

fn least(ty: Type) -> f64 {
    if ty == Type::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
}

/// In units in the last place. NaN, infinity and the sign of zero must be right, but a subnormal may be zero.
fn error(ty: Type, found: f64, exact: f64) -> f64 {
    let rounded = from_bits(ty, to_bits(ty, exact));
    if !rounded.is_finite() || !found.is_finite() || (exact == 0.0 && found == 0.0) {
        let same = found.to_bits() == rounded.to_bits() || (found.is_nan() && exact.is_nan());
        return if same { 0.0 } else { f64::INFINITY };
    }
    if found.abs() <= least(ty) && exact.abs() <= least(ty) * 1.0001 {
        return 0.0;
    }
    let binade = f64::from_bits(exact.abs().max(least(ty)).to_bits() & (0x7ff << 52));
    (found - exact).abs() / binade / if ty == Type::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

#[test]
fn functions_are_accurate_over_their_whole_range() {
    let mut failures = Vec::new();
    println!("{} ({})", GPU.adapter().name, GPU.adapter().driver);
    for (function, allowed) in FUNCTIONS {
        let name = match function {
            Function::One(op, _) => op.name(),
            Function::Two(op, _) => op.name(),
        };
        let mut row = format!("| `{name}` |");
        for ty in float_types() {
            let mut operands = pairs(&edges(ty).into_iter().map(|edge| to_bits(ty, edge)).collect::<Vec<_>>());
            operands.extend((0..SAMPLES).map(|seed| [sample(ty, 2 * seed), sample(ty, 2 * seed + 1)]));
            let found = evaluate(GPU.device(), ty, &operands, |scalars| match function {
                Function::One(op, _) => vec![(ty, scalars.unary(op, ty, ty, "a"))],
                Function::Two(op, _) => vec![(ty, scalars.binary(op, ty, "a", "b"))],
            });
            let cases = operands.iter().zip(&found[0]).map(|(operands, &found)| {
                let ([a, b], found) = (operands.map(|bits| from_bits(ty, bits)), from_bits(ty, found));
                let exact = match function {
                    Function::One(_, exact) => exact(a),
                    Function::Two(_, exact) => exact(a, b),
                };
                (error(ty, found, exact), a, b, found, exact)
            });
            let (worst, a, b, found, exact) = cases.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            row += &format!(" {worst:.1} |");
            if worst > allowed {
                failures.push(format!("{ty} {name}({a:e}, {b:e}) is {found:e}, not {exact:e}: {worst:.1} units"));
            }
        }
        println!("{row}");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
