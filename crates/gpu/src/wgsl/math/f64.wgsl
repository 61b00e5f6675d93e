// The f64 cores of the functions in float.wgsl. The polynomials are Taylor series, cut where terms stop mattering.

// exp(r) - 1, for |r| up to 0.35.
fn expm1_reduced_f64(r: f64) -> f64 {
    let third = 1.0 / 3628800.0 + r * (1.0 / 39916800.0 + r * (1.0 / 479001600.0 + r * (1.0 / 6227020800.0)));
    let second = 1.0 / 720.0 + r * (1.0 / 5040.0 + r * (1.0 / 40320.0 + r * (1.0 / 362880.0 + r * third)));
    return r + r * r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * second))));
}

// exp(r) * 2^n, for a whole n from -1022 to 1024. Adding 1.5 * 2^52 leaves n in the low bits.
fn exp_scaled_f64(r: f64, n: f64) -> f64 {
    let bits = bitcast<u64>(1.0 + expm1_reduced_f64(r)) + (bitcast<u64>(n + 0x1.8p52) << 52u);
    return bitcast<f64>(min(bits, 0x7ff0000000000000lu));
}

fn exp_f64(x: f64) -> f64 {
    let bounded = min(x, 710.0);
    let n = round(bounded * 1.4426950408889634);
    let value = exp_scaled_f64((bounded - n * 0x1.62e42fefp-1) - n * 0x1.473de6af278edp-34, n);
    return select(select(value, f64(0), x < -708.3964185322641), x, is_nan_f64(x));
}

fn expm1_f64(x: f64) -> f64 {
    return select(exp_f64(x) - 1.0, times_sign_f64(abs(expm1_reduced_f64(x)), x), abs(x) < 0.35);
}

// (m, e) such that x is m * 2^e, with m between sqrt(1/2) and sqrt(2).
fn split_exponent_f64(x: f64) -> vec2<f64> {
    let e = (bitcast<i64>(x) - 0x3fe6a09e667f3bcdli) >> 52u;
    return vec2(bitcast<f64>(bitcast<i64>(x) - (e << 52u)), f64(i32(e)));
}

// atanh(s) / s - 1 from z = s * s, or atan(s) / s - 1 from z = -s * s, for |s| up to 0.2.
fn atanh_tail_f64(z: f64) -> f64 {
    let third = 1.0 / 19.0 + z * (1.0 / 21.0 + z * (1.0 / 23.0));
    let second = 1.0 / 11.0 + z * (1.0 / 13.0 + z * (1.0 / 15.0 + z * (1.0 / 17.0 + z * third)));
    return z * (1.0 / 3.0 + z * (1.0 / 5.0 + z * (1.0 / 7.0 + z * (1.0 / 9.0 + z * second))));
}

// log((1 + f) * 2^e), by log(1 + f) = 2 atanh(f / (2 + f)).
fn log_reduced_f64(f: f64, e: f64) -> f64 {
    let s = f / (2.0 + f);
    return e * 0.6931471805599453 + (f - s * (f - 2.0 * atanh_tail_f64(s * s)));
}

// The leading 26 bits, so that the product of two such numbers is exact.
fn head_f64(x: f64) -> f64 {
    return bitcast<f64>(bitcast<u64>(x) & 0xfffffffff8000000lu);
}

// log2(x) as a head and a tail, which together have about 60 bits.
fn precise_log2_f64(x: f64) -> vec2<f64> {
    let parts = split_exponent_f64(x);
    let f = parts.x - 1.0;
    let divisor = parts.x + 1.0;
    let s = f / divisor;
    let s_head = head_f64(s);
    let f_head = head_f64(f);
    let s_tail = (((f - 2.0 * s_head) - s_head * f_head) - s_head * (f - f_head)) / divisor;
    let leading = 0x1.715476p1 * s_head;
    let rest = 2.8853900817779268 * (s_tail + s * atanh_tail_f64(s * s)) + 0x1.4ae0bf85ddf44p-25 * s_head;
    let head = head_f64(parts.y + leading + rest);
    return vec2(head, ((parts.y - head) + leading) + rest);
}

fn positive_power_f64(x: f64, y: f64) -> f64 {
    let logarithm = precise_log2_f64(x);
    let y_head = head_f64(y);
    let leading = y_head * logarithm.x;
    let rest = (y - y_head) * logarithm.x + y * logarithm.y;
    let exponent = leading + rest;
    let n = round(exponent);
    let value = exp_scaled_f64(((leading - n) + rest) * 0.6931471805599453, n);
    return select(select(value, infinity_f64(), exponent > 1024.25), f64(0), exponent < -1022.0);
}

fn tanh_f64(x: f64) -> f64 {
    let t = expm1_f64(-2.0 * abs(x));
    return times_sign_f64(abs(t) / (2.0 + t), x);
}

// Four steps of Horner's rule, down to the k-th, in the series 1 + z / 3 * (1 + z / 5 * (1 + ...)).
fn erf_4_terms(inner: f64, z: f64, k: f64) -> f64 {
    let last = 1.0 + z / (2.0 * k + 5.0) * (1.0 + z / (2.0 * k + 7.0) * inner);
    return 1.0 + z / (2.0 * k + 1.0) * (1.0 + z / (2.0 * k + 3.0) * last);
}

fn erf_16_terms(inner: f64, z: f64, k: f64) -> f64 {
    return erf_4_terms(erf_4_terms(erf_4_terms(erf_4_terms(inner, z, k + 12.0), z, k + 8.0), z, k + 4.0), z, k);
}

// Four levels, down to the k-th, of the continued fraction a + (1/2) / (a + (2/2) / (a + ...)).
fn erfc_4_levels(inner: f64, a: f64, k: f64) -> f64 {
    let last = a + (0.5 * k + 1.0) / (a + (0.5 * k + 1.5) / inner);
    return a + 0.5 * k / (a + (0.5 * k + 0.5) / last);
}

fn erfc_16_levels(inner: f64, a: f64, k: f64) -> f64 {
    return erfc_4_levels(erfc_4_levels(erfc_4_levels(erfc_4_levels(inner, a, k + 12.0), a, k + 8.0), a, k + 4.0), a, k);
}

fn erf_f64(x: f64) -> f64 {
    let a = min(abs(x), 7.0);
    let z = 2.0 * a * a;
    let density = 0.5641895835477563 * exp_f64(-a * a);
    let near = 2.0 * a * density * erf_16_terms(erf_16_terms(f64(1), z, f64(17)), z, f64(1));
    let fraction = erfc_16_levels(erfc_16_levels(erfc_16_levels(a + 4.0, a, f64(33)), a, f64(17)), a, f64(1));
    return select(times_sign_f64(select(1.0 - density / fraction, near, a < 2.0), x), x, is_nan_f64(x));
}

fn sin_reduced_f64(r: f64) -> f64 {
    let z = r * r;
    let tail = -1.0 / 39916800.0 + z * (1.0 / 6227020800.0 + z * (-1.0 / 1307674368000.0 + z * (1.0 / 355687428096000.0)));
    return r + r * z * (-1.0 / 6.0 + z * (1.0 / 120.0 + z * (-1.0 / 5040.0 + z * (1.0 / 362880.0 + z * tail))));
}

fn cos_reduced_f64(r: f64) -> f64 {
    let z = r * r;
    let tail = -1.0 / 3628800.0 + z * (1.0 / 479001600.0 + z * (-1.0 / 87178291200.0 + z * (1.0 / 20922789888000.0)));
    return 1.0 + z * (-0.5 + z * (1.0 / 24.0 + z * (-1.0 / 720.0 + z * (1.0 / 40320.0 + z * tail))));
}

// (r, n) such that the positive x is r + n * pi/2 up to whole turns, with |r| up to pi/4. It multiplies x by those
// 192 bits of 2/pi that matter to the product modulo 4.
fn reduce_angle_f64(x: f64) -> vec2<f64> {
    if !(x > 0.785) {
        return vec2(x, 0.0);
    }
    let mantissa = (bitcast<u64>(x) & 0xffffffffffffflu) | 0x10000000000000lu;
    let first = u32(bitcast<u64>(x) >> 52u) - 1013u;
    let second_bits = two_over_pi_64_bits(first + 64u);
    let middle = mantissa * second_bits;
    let low = middle + multiply_high_u64(mantissa, two_over_pi_64_bits(first + 128u));
    let high = mantissa * two_over_pi_64_bits(first) + multiply_high_u64(mantissa, second_bits) + u64(low < middle);
    let n = (high + 0x2000000000000000lu) >> 62u;
    let fraction = f64(bitcast<i64>(high - (n << 62u))) + f64(low) * 0x1p-64;
    return vec2(fraction * (1.5707963267948966 * 0x1p-62), f64(u32(n)));
}

fn multiply_high_u64(a: u64, b: u64) -> u64 {
    let first = (a >> 32u) * (b & 0xfffffffflu) + (((a & 0xfffffffflu) * (b & 0xfffffffflu)) >> 32u);
    let second = (a & 0xfffffffflu) * (b >> 32u) + (first & 0xfffffffflu);
    return (a >> 32u) * (b >> 32u) + (first >> 32u) + (second >> 32u);
}

// 64 bits of 2/pi, whose first bit after the point is at position 64.
fn two_over_pi_64_bits(position: u32) -> u64 {
    var words = array<u64, 20>(
        0x0000000000000000lu, 0xa2f9836e4e441529lu, 0xfc2757d1f534ddc0lu, 0xdb6295993c439041lu,
        0xfe5163abdebbc561lu, 0xb7246e3a424dd2e0lu, 0x06492eea09d1921clu, 0xfe1deb1cb129a73elu,
        0xe88235f52ebb4484lu, 0xe99c7026b45f7e41lu, 0x3991d639835339f4lu, 0x9c845f8bbdf9283blu,
        0x1ff897ffde05980flu, 0xef2f118b5a0a6d1flu, 0x6d367ecf27cb09b7lu, 0x4f463f669e5fea2dlu,
        0x7527bac7ebe5f17blu, 0x3d0739f78a5292ealu, 0x6bfb5fb11f8d5d08lu, 0x56033046fc7b6bablu,
    );
    let shift = position & 63u;
    let word = min(position >> 6u, 18u);
    return (words[word] << shift) | ((words[word + 1u] >> 1u) >> (63u - shift));
}

// atan(t), for t from 0 to 1, from the nearest of atan(0), atan(3/8) and atan(3/4).
fn atan_reduced_f64(t: f64) -> f64 {
    let upper = t > 0.55;
    let anchor = select(select(vec2<f64>(0.375, 0.35877067027057225), vec2<f64>(0.75, 0.6435011087932844), upper), vec2<f64>(), t < 0.19);
    let s = (t - anchor.x) / (1.0 + t * anchor.x);
    return anchor.y + (s + s * atanh_tail_f64(-s * s));
}

// A third of the bits, rebiased, is within 6% of the root.
fn positive_cbrt_f64(a: f64) -> f64 {
    let guess = bitcast<f64>(bitcast<u64>(a) / 3lu + 0x2a9f800000000000lu);
    return refine_cbrt_f64(refine_cbrt_f64(refine_cbrt_f64(refine_cbrt_f64(guess, a), a), a), a);
}

// Exact. The mantissa of a times 2^distance is reduced by squaring, so that there is no loop for a driver to ration.
fn positive_remainder_f64(a: u64, b: u64) -> f64 {
    let divisor = (b & 0xffffffffffffflu) | 0x10000000000000lu;
    let distance = u32(a >> 52u) - u32(b >> 52u);
    var remainder = (((a & 0xffffffffffffflu) | 0x10000000000000lu) << (distance & 7u)) % divisor;
    if distance >= 8u {
        let upper = square_4_times(1lu, distance >> 7u, divisor);
        remainder = multiply_modulo(remainder, square_4_times(upper, distance >> 3u, divisor), divisor);
    }
    let scaled = bitcast<u64>(f64(remainder)) - min(remainder, 1lu) * (52lu << 52u);
    return bitcast<f64>(b & 0x7ff0000000000000lu) * bitcast<f64>(scaled);
}

// Raises 256 to a power modulo the divisor: takes in the four low bits of the exponent, the highest first.
fn square_4_times(power: u64, exponent: u32, divisor: u64) -> u64 {
    let upper = square_once(square_once(power, exponent >> 3u, divisor), exponent >> 2u, divisor);
    return square_once(square_once(upper, exponent >> 1u, divisor), exponent, divisor);
}

fn square_once(power: u64, exponent: u32, divisor: u64) -> u64 {
    return (multiply_modulo(power, power, divisor) << (8u * (exponent & 1u))) % divisor;
}

// For 53-bit numbers. The quotient that floats give is off by a few at most, so the wrapped difference is small.
fn multiply_modulo(a: u64, b: u64, divisor: u64) -> u64 {
    return (a * b - u64(f64(a) * f64(b) / f64(divisor)) * divisor + 16lu * divisor) % divisor;
}
