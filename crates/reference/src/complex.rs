//! Functions of complex numbers, on their principal branches.

use gantry_hlo::{BinaryOp, UnaryOp};
use libm::{asinh, atan2, cos, cosh, hypot, sin, sinh};
use num_complex::Complex64 as Complex;

pub fn unary(op: UnaryOp, z: Complex) -> Complex {
    let Complex { re: x, im: y } = z;
    // `f(iz) / i`, which turns a circular function into a hyperbolic one, and back.
    let rotated = |op| {
        let w = unary(op, Complex::new(-y, x));
        Complex::new(w.im, -w.re)
    };
    let (one_minus, one_plus) = (Complex::new(1.0 - x, -y), Complex::new(1.0 + x, y));
    match op {
        UnaryOp::Abs => abs(z).into(),
        UnaryOp::Real => x.into(),
        UnaryOp::Imag => y.into(),
        UnaryOp::IsFinite => f64::from(z.is_finite()).into(),
        UnaryOp::Negate => -z,
        UnaryOp::Sign if z == Complex::ZERO => z,
        UnaryOp::Sign => z / abs(z),
        // XLA's square root ignores the sign of a zero, unlike its other functions.
        UnaryOp::Sqrt => sqrt(Complex::new(x, y + 0.0)),
        UnaryOp::Rsqrt => divide(Complex::ONE, sqrt(z)),
        UnaryOp::Cbrt => polar(libm::cbrt(abs(z)), atan2(y, x) / 3.0),
        UnaryOp::Exp => exp(z),
        UnaryOp::Expm1 => Complex::new(libm::expm1(x) * cos(y) - 2.0 * sin(y / 2.0) * sin(y / 2.0), exp(z).im),
        UnaryOp::Log => log(z),
        UnaryOp::Log1p if abs(z) < 0.5 => Complex::new(libm::log1p(x * (2.0 + x) + y * y) / 2.0, atan2(y, 1.0 + x)),
        UnaryOp::Log1p => log(one_plus),
        UnaryOp::Logistic => divide(Complex::ONE, 1.0 + exp(-z)),
        UnaryOp::Sinh => Complex::new(scale(sinh(x), cos(y)), scale(cosh(x), sin(y))),
        UnaryOp::Cosh => Complex::new(scale(cosh(x), cos(y)), scale(sinh(x), sin(y))),
        UnaryOp::Tanh if x.abs() > 300.0 => Complex::new(x.signum(), 0.0),
        UnaryOp::Tanh => Complex::new(sinh(x) * cosh(x), sin(y) * cos(y)) / (sinh(x) * sinh(x) + cos(y) * cos(y)),
        UnaryOp::Sin => rotated(UnaryOp::Sinh),
        UnaryOp::Cos => unary(UnaryOp::Cosh, Complex::new(-y, x)),
        UnaryOp::Tan => rotated(UnaryOp::Tanh),
        // Kahan's formulas, which keep the side of each branch cut.
        UnaryOp::Asin => {
            let (s, t) = (sqrt(one_minus), sqrt(one_plus));
            Complex::new(atan2(x, (s * t).re), asinh((s.conj() * t).im))
        }
        UnaryOp::Acos => {
            let (s, t) = (sqrt(one_minus), sqrt(one_plus));
            Complex::new(2.0 * atan2(s.re, t.re), asinh((t.conj() * s).im))
        }
        UnaryOp::Acosh => {
            let (s, t) = (sqrt(z - 1.0), sqrt(one_plus));
            Complex::new(asinh((s.conj() * t).re), 2.0 * atan2(s.im, t.re))
        }
        UnaryOp::Asinh => rotated(UnaryOp::Asin),
        UnaryOp::Atanh => (unary(UnaryOp::Log1p, z) - unary(UnaryOp::Log1p, -z)) / 2.0,
        UnaryOp::Atan => rotated(UnaryOp::Atanh),
        _ => unreachable!("{op} on complex numbers is refused before a run"),
    }
}

pub fn binary(op: BinaryOp, a: Complex, b: Complex) -> Complex {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Divide => divide(a, b),
        BinaryOp::Maximum => [b, a][usize::from((a.re, a.im) >= (b.re, b.im))],
        BinaryOp::Minimum => [b, a][usize::from((a.re, a.im) <= (b.re, b.im))],
        BinaryOp::Power if b == Complex::ZERO => Complex::ONE,
        BinaryOp::Power if a == Complex::ZERO && b.re > 0.0 => Complex::ZERO,
        BinaryOp::Power => exp(b * log(a)),
        BinaryOp::Atan2 => -Complex::I * log(divide(b + Complex::I * a, sqrt(a * a + b * b))),
        _ => unreachable!("{op} on complex numbers is refused before a run"),
    }
}

pub fn abs(z: Complex) -> f64 {
    hypot(z.re, z.im)
}

/// A product that stays zero where `size` has overflowed.
fn scale(size: f64, factor: f64) -> f64 {
    if factor == 0.0 && !size.is_finite() { factor } else { size * factor }
}

pub fn polar(radius: f64, angle: f64) -> Complex {
    Complex::new(radius * cos(angle), scale(radius, sin(angle)))
}

fn exp(z: Complex) -> Complex {
    polar(libm::exp(z.re), z.im)
}

fn log(z: Complex) -> Complex {
    Complex::new(libm::log(abs(z)), atan2(z.im, z.re))
}

fn sqrt(z: Complex) -> Complex {
    if z.im.is_infinite() {
        return Complex::new(f64::INFINITY, z.im);
    }
    let larger = (z.re.abs() / 2.0 + abs(z) / 2.0).sqrt();
    let smaller = if larger == 0.0 { 0.0 } else { z.im.abs() / (2.0 * larger) };
    let (re, im) = if z.re >= 0.0 { (larger, smaller) } else { (smaller, larger) };
    Complex::new(re, im.copysign(z.im))
}

/// Smith's division, which squares nothing and so does not overflow early.
pub fn divide(a: Complex, b: Complex) -> Complex {
    if b == Complex::ZERO {
        a / b.re
    } else if b.is_infinite() && a.is_finite() {
        Complex::ZERO
    } else if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        Complex::new(a.re * ratio + a.im, a.im * ratio - a.re) / (b.re * ratio + b.im)
    }
}
