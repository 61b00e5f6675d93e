//! Operations with one right answer: integers, native and emulated, comparisons and conversions.

use gantry_hlo::Direction;
use gantry_plan::Device;
use gantry_plan::kernel::{Binary, Node, NodeId, Scalar, Type, Unary};
use half::{bf16, f16};

use super::{GPU, edges, evaluate, float_types, from_bits, pairs, scramble, to_bits};
use crate::wgsl::scalar::Scalars;

const INTEGERS: [Type; 4] = [Type::I32, Type::U32, Type::I64, Type::U64];

/// An expression of `a` and `b`, its type, and the bits that it should have for theirs.
type Case = (String, Type, Box<dyn Fn(u64, u64) -> u64>);

fn check(device: &Device, ty: Type, operands: &[[u64; 2]], make: impl FnOnce(&mut Scalars) -> Vec<Case>) {
    let mut cases = Vec::new();
    let results = evaluate(device, ty, operands, |scalars| {
        cases = make(scalars);
        cases.iter().map(|(text, ty, _)| (*ty, text.clone())).collect()
    });
    let mut failures = Vec::new();
    for ((text, result, expected), found) in cases.iter().zip(results) {
        let is_nan = |bits| result.is_float() && from_bits(*result, bits).is_nan();
        let mut all = operands.iter().zip(found).map(|(&[a, b], found)| (a, b, found, expected(a, b)));
        if let Some((a, b, found, right)) = all.find(|case| case.2 != case.3 && !(is_nan(case.2) && is_nan(case.3))) {
            failures.push(format!("{text} for {ty} {a:#x} and {b:#x} is {found:#x}, not {right:#x}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The adapter's profile, and one in which 64-bit integers are emulated.
fn profiles() -> [Device; 2] {
    [GPU.device().clone(), Device::webgpu()]
}

fn wrap(ty: Type, value: i128) -> u64 {
    value as u64 & u64::MAX >> (64 - 8 * ty.bytes())
}

fn widen(ty: Type, bits: u64) -> i128 {
    match ty {
        Type::I32 => (bits as i32).into(),
        Type::I64 => (bits as i64).into(),
        _ => bits.into(),
    }
}

fn holds<T: PartialOrd>(direction: Direction, a: T, b: T) -> u64 {
    u64::from(match direction {
        Direction::Eq => a == b,
        Direction::Ne => a != b,
        Direction::Lt => a < b,
        Direction::Le => a <= b,
        Direction::Gt => a > b,
        Direction::Ge => a >= b,
    })
}

fn integer_binary(op: Binary, ty: Type, a_bits: u64, count: u64) -> Option<i128> {
    let (a, b, width) = (widen(ty, a_bits), widen(ty, count), 8 * ty.bytes());
    let signed = widen(if width == 32 { Type::I32 } else { Type::I64 }, a_bits);
    Some(match op {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide => a.checked_div(b).unwrap_or(-1),
        Binary::Remainder => a.checked_rem(b).unwrap_or(a),
        Binary::Maximum => a.max(b),
        Binary::Minimum => a.min(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << count.min(width),
        Binary::ShiftRightLogical => i128::from(a_bits) >> count.min(width),
        Binary::ShiftRightArithmetic => signed >> count.min(width),
        Binary::Power | Binary::Atan2 => return None,
    })
}

#[test]
fn integers_follow_xla_with_and_without_64_bit_support() {
    let edges = [0, 1, 2, 3, 7, 31, 32, 33, 63, 64, 65, 1 << 31, 1 << 32, (1 << 40) + (1 << 16) + 1, 1 << 63];
    for (device, ty) in profiles().iter().flat_map(|device| INTEGERS.map(|ty| (device, ty))) {
        let edges = edges.into_iter().flat_map(|edge: i128| [edge, -edge, edge - 1]);
        let random = (0..40).map(|seed| i128::from(scramble(seed) >> (seed % 8 * 8)));
        let values: Vec<u64> = edges.chain(random).map(|value| wrap(ty, value)).collect();
        check(device, ty, &pairs(&values), |scalars| {
            let mut cases: Vec<Case> = Vec::new();
            for &op in Binary::ALL.iter().filter(|&&op| integer_binary(op, ty, 0, 0).is_some()) {
                let expected = move |a, b| wrap(ty, integer_binary(op, ty, a, b).unwrap());
                cases.push((scalars.binary(op, ty, "a", "b"), ty, Box::new(expected)));
            }
            for &direction in Direction::ALL {
                let expected = move |a, b| holds(direction, widen(ty, a), widen(ty, b));
                cases.push((scalars.compare(direction, ty, "a", "b"), Type::Bool, Box::new(expected)));
            }
            let mut unary = |op, to, expected: fn(Type, Type, u64) -> u64| {
                cases.push((scalars.unary(op, ty, to, "a"), to, Box::new(move |a, _| expected(ty, to, a))));
            };
            unary(Unary::Abs, ty, |ty, _, a| wrap(ty, widen(ty, a).abs()));
            unary(Unary::Negate, ty, |ty, _, a| wrap(ty, -widen(ty, a)));
            unary(Unary::Not, ty, |ty, _, a| wrap(ty, !widen(ty, a)));
            unary(Unary::Popcount, ty, |_, _, a| a.count_ones().into());
            unary(Unary::LeadingZeros, ty, |ty, _, a| u64::from(a.leading_zeros()) + 8 * ty.bytes() - 64);
            INTEGERS.into_iter().for_each(|to| unary(Unary::Convert, to, |ty, to, a| wrap(to, widen(ty, a))));
            unary(Unary::Convert, Type::F32, |ty, _, a| (widen(ty, a) as f32).to_bits().into());
            if device.features.f64 {
                unary(Unary::Convert, Type::F64, |ty, _, a| (widen(ty, a) as f64).to_bits());
            }
            cases
        });
    }
}

fn saturate(to: Type, value: f64) -> u64 {
    match to {
        Type::I32 => u64::from(value as i32 as u32),
        Type::U32 => u64::from(value as u32),
        Type::I64 => value as i64 as u64,
        _ => value as u64,
    }
}

#[test]
fn floats_compare_and_convert_as_in_xla() {
    let profiles = profiles();
    for (device, ty) in float_types().into_iter().map(|ty| (&profiles[0], ty)).chain([(&profiles[1], Type::F32)]) {
        let values: Vec<u64> = edges(ty).into_iter().map(|edge| to_bits(ty, edge)).collect();
        check(device, ty, &pairs(&values), |scalars| {
            let mut cases: Vec<Case> = Vec::new();
            let value = move |bits| from_bits(ty, bits);
            for &direction in Direction::ALL {
                let (apart, same) = (
                    move |a, b| holds(direction, value(a), value(b)),
                    move |a, _| holds(direction, value(a), value(a)),
                );
                cases.push((scalars.compare(direction, ty, "a", "b"), Type::Bool, Box::new(apart)));
                cases.push((scalars.compare(direction, ty, "a", "a"), Type::Bool, Box::new(same)));
                let opposite = format!("!({})", scalars.compare(direction, ty, "b", "a"));
                cases.push((opposite, Type::Bool, Box::new(move |a, b| 1 - apart(b, a))));
            }
            for (op, direction) in [(Binary::Maximum, Direction::Gt), (Binary::Minimum, Direction::Lt)] {
                let expected =
                    move |a, b| if value(a).is_nan() || holds(direction, value(a), value(b)) == 1 { a } else { b };
                cases.push((scalars.binary(op, ty, "a", "b"), ty, Box::new(expected)));
            }
            for to in INTEGERS {
                cases.push((
                    scalars.unary(Unary::Convert, ty, to, "a"),
                    to,
                    Box::new(move |a, _| saturate(to, value(a))),
                ));
            }
            cases
        });
    }
}

/// Compilers simplify operations with a constant, or with equal operands, as if there were no NaN or infinity.
#[test]
fn a_known_operand_does_not_hide_nan_or_infinity() {
    let ty = Type::F32;
    let operands: Vec<_> =
        [0.0, 1.0, -3.0, 1e30, f32::INFINITY, -f32::INFINITY, f32::NAN].map(|a| [a.to_bits().into(), 0]).into();
    type Exact = fn(f32, f32) -> f32;
    let ops: [(Binary, Exact); 6] = [
        (Binary::Add, |a, b| a + b),
        (Binary::Subtract, |a, b| a - b),
        (Binary::Multiply, |a, b| a * b),
        (Binary::Divide, |a, b| a / b),
        (Binary::Maximum, |a, b| if a > b || a.is_nan() { a } else { b }),
        (Binary::Minimum, |a, b| if a < b || a.is_nan() { a } else { b }),
    ];
    check(GPU.device(), ty, &operands, |scalars| {
        let mut cases: Vec<Case> = Vec::new();
        for ((op, exact), constant) in
            ops.into_iter().flat_map(|op| [0.0, 1.0, f32::INFINITY, f32::NAN].map(|c| (op, c)))
        {
            let bits = constant.to_bits().into();
            let names = ["a".to_owned(), scalars.constant(ty, bits)];
            for [left, right] in [[0, 1], [1, 0], [1, 1], [0, 0]] {
                let nodes = [Node::Parameter(0), Node::constant(bits), Node::Binary(op, NodeId(left), NodeId(right))];
                let text = scalars
                    .expression(&nodes.map(|node| Scalar { ty, node }), NodeId(2), |id| names[id.index()].clone());
                let expected = move |a: u64, _| {
                    let values = [f32::from_bits(a as u32), constant];
                    exact(values[left as usize], values[right as usize]).to_bits().into()
                };
                cases.push((text.unwrap(), ty, Box::new(expected)));
            }
        }
        cases
    });
}

/// Mesa takes the result of arithmetic on a visible infinity to be of no sign at all, and so drops an `abs` of it.
#[test]
fn arithmetic_on_a_constant_infinity_keeps_its_sign() {
    check(GPU.device(), Type::F32, &[[2_f32.to_bits().into(), 0]], |scalars| {
        let lowest = scalars.constant(Type::F32, f32::NEG_INFINITY.to_bits().into());
        vec![
            (format!("abs({lowest} - a)"), Type::F32, Box::new(|_, _| f32::INFINITY.to_bits().into())),
            (format!("-abs({lowest} - a)"), Type::F32, Box::new(|_, _| f32::NEG_INFINITY.to_bits().into())),
        ]
    });
}

#[test]
fn every_half_float_converts_exactly_and_ties_round_to_even() {
    // Around each f16 and each bf16, the values just at and beside the tie with the next.
    let around = |half: u32| {
        [0xfff, 0x1000, 0x1001].map(|more| f16::from_bits(half as u16).to_f32().to_bits().saturating_add(more))
    };
    let ties = |half: u32| [0x7fff, 0x8000, 0x8001].map(|more| half << 16 | more);
    let operands: Vec<_> = (0..1 << 16)
        .flat_map(|half| [around(half), ties(half)].concat().into_iter().map(move |a| [a.into(), half.into()]))
        .collect();
    check(GPU.device(), Type::F32, &operands, |scalars| {
        let single = |bits: u64| f32::from_bits(bits as u32);
        let mut unary = |op, from, operand| scalars.unary(op, from, Type::F32, operand);
        vec![
            (
                unary(Unary::RoundToF16, Type::F32, "a"),
                Type::F32,
                Box::new(move |a, _| f16::from_f32(single(a)).to_f32().to_bits().into()),
            ),
            (
                unary(Unary::RoundToBf16, Type::F32, "a"),
                Type::F32,
                Box::new(move |a, _| bf16::from_f32(single(a)).to_f32().to_bits().into()),
            ),
            (
                unary(Unary::FromF16Bits, Type::U32, "bitcast<u32>(b)"),
                Type::F32,
                Box::new(|_, b| f16::from_bits(b as u16).to_f32().to_bits().into()),
            ),
        ]
    });
}
