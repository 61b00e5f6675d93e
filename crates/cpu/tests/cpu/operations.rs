//! The exact operations, on every pair of awkward values of every type.

use gantry_hlo::ElementType::{self, *};
use gantry_hlo::Literal;

use crate::support::{list, module, plan, run, sets};

const INTEGERS: [ElementType; 8] = [S8, U8, S16, U16, S32, U32, S64, U64];
const FLOATS: [ElementType; 4] = [F16, BF16, F32, F64];

fn awkward(element: ElementType) -> Vec<u64> {
    if element.is_float() {
        let sizes = [0.0, 0.5, 1.0, 1.5, 2.5, 7.0, 300.0, 2_147_483_648.0, 4_294_967_296.0, 1e19, f64::INFINITY];
        return sizes.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]).map(|x| element.encode_float(x)).collect();
    }
    let top = 1_u64 << (8 * element.bytes() - 1);
    let bits = [0, 1, 2, 3, 7, 8, 31, 32, 33, 64, 100, 257, 16_777_217, top - 1, top, top + 1, !6, !1, !0];
    bits.map(|bits| if element == Pred { bits & 1 } else { bits }).to_vec()
}

/// Each line has a result's type and an operation on `a` and `b`.
fn check(element: ElementType, lines: &[(ElementType, String)]) {
    let values = awkward(element);
    let count = values.len() * values.len();
    let inputs = [1, values.len()].map(|repeats| {
        let mut bytes = Vec::<u8>::new();
        (0..count).for_each(|at| {
            bytes.extend(&values[at / repeats % values.len()].to_le_bytes()[..element.bytes() as usize])
        });
        Literal::from_values(element, [count as u64], &bytes).unwrap()
    });
    let mut body = format!("a = {element}[{count}] parameter(0)\nb = {element}[{count}] parameter(1)\n");
    body.extend(lines.iter().enumerate().map(|(at, (result, line))| format!("r{at} = {result}[{count}] {line}\n")));
    let shapes = list(lines.iter().map(|(result, _)| format!("{result}[{count}]")));
    let module =
        module(&format!("{body}ROOT all = ({shapes}) tuple({})", list((0..lines.len()).map(|at| format!("r{at}")))));
    let (plan, expected) = (plan(&module, 1), gantry_reference::run(&module, &inputs).unwrap());
    for set in sets() {
        for ((got, expected), (result, line)) in run(&plan, set, &inputs).iter().zip(&expected).zip(lines) {
            let is_nan = |bits| result.is_float() && result.decode_float(bits).is_nan();
            let wrong = got.bits().zip(expected.bits()).position(|(a, b)| a != b && !(is_nan(a) && is_nan(b)));
            let texts = wrong
                .map(|at| [&inputs[0], &inputs[1], got, expected].map(|it| gantry_reference::element_text(it, at)));
            assert_eq!(texts, None, "{element} to {result}, {line}, {set:?}: a, b, the result, and what it should be");
        }
    }
}

fn lines(element: ElementType, unary: &str, binary: &str) -> Vec<(ElementType, String)> {
    let unary = unary.split_whitespace().map(|op| (element, format!("{op}(a)")));
    let binary = binary.split_whitespace().map(|op| (element, format!("{op}(a, b)")));
    let compared =
        ["EQ", "NE", "LT", "LE", "GT", "GE"].map(|direction| (Pred, format!("compare(a, b), direction={direction}")));
    unary.chain(binary).chain(compared).collect()
}

#[test]
fn integers() {
    let binary = "add subtract multiply divide remainder maximum minimum and or xor
                  shift-left shift-right-logical shift-right-arithmetic";
    for element in INTEGERS {
        let unary =
            format!("negate not popcnt count-leading-zeros {}", if element.is_signed() { "abs sign" } else { "" });
        check(element, &lines(element, &unary, binary));
    }
    check(Pred, &lines(Pred, "not", "and or xor"));
}

#[test]
fn floats() {
    let unary = "abs negate sign floor ceil round-nearest-even round-nearest-afz sqrt";
    for element in FLOATS {
        check(element, &lines(element, unary, "add subtract multiply divide remainder maximum minimum"));
    }
}

#[test]
fn conversions() {
    let all = || INTEGERS.into_iter().chain(FLOATS).chain([Pred]);
    for from in all() {
        check(from, &all().filter(|&to| to != from).map(|to| (to, "convert(a)".to_owned())).collect::<Vec<_>>());
    }
}

#[test]
fn bounds_that_are_constants() {
    for bound in ["0", "-0", "6", "-inf", "nan"] {
        let constant = format!("constant({{{}}})", list(vec![bound; awkward(F32).len().pow(2)]));
        let lines = [&constant, "maximum(a, r0)", "maximum(r0, a)", "minimum(a, r0)", "minimum(r0, a)"];
        check(F32, &lines.map(|line| (F32, line.to_owned())));
    }
}

#[test]
fn divisors_that_are_constants() {
    for (element, divisor) in
        [S32, U32].into_iter().flat_map(|it| [1, 2, 3, 7, 10, 641, 65_537, i32::MAX].map(|by| (it, by)))
    {
        let constant = format!("constant({{{}}})", list(vec![divisor; awkward(element).len().pow(2)]));
        let lines = [&constant, "multiply(a, b)", "add(r1, b)", "divide(r2, r0)", "remainder(r2, r0)"];
        check(element, &lines.map(|line| (element, line.to_owned())));
    }
}
