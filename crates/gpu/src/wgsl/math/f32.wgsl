// The f32 cores of the functions in float.wgsl. The polynomials are minimax fits in relative error.

// exp(r) - 1, for |r| up to 0.35.
fn expm1_reduced_f32(r: f32) -> f32 {
    return r + r * r * (0.49999998 + r * (0.166665387 + r * (0.041667221 + r * (0.00836717331 + r * 0.00138823993))));
}

// exp(r) * 2^n, for a whole n from -126 to 128. Adding 1.5 * 2^23 leaves n in the low bits.
fn exp_scaled_f32(r: f32, n: f32) -> f32 {
    let bits = bitcast<u32>(1.0 + expm1_reduced_f32(r)) + (bitcast<u32>(n + 12582912.0) << 23u);
    return bitcast<f32>(min(bits, 0x7f800000u));
}

fn exp_f32(x: f32) -> f32 {
    let bounded = min(x, 89.0);
    let n = round(bounded * 1.44269504);
    let value = exp_scaled_f32((bounded - n * 0.693359375) + n * 2.12194440e-4, n);
    return select(select(value, 0.0, x < -87.33654), x, is_nan_f32(x));
}

fn expm1_f32(x: f32) -> f32 {
    return select(exp_f32(x) - 1.0, times_sign_f32(abs(expm1_reduced_f32(x)), x), abs(x) < 0.35);
}

// (m, e) such that x is m * 2^e, with m between sqrt(1/2) and sqrt(2).
fn split_exponent_f32(x: f32) -> vec2<f32> {
    let e = (bitcast<i32>(x) - 0x3f3504f3i) >> 23u;
    return vec2(bitcast<f32>(bitcast<i32>(x) - (e << 23u)), f32(e));
}

// atanh(s) / s - 1, from z = s * s.
fn atanh_tail_f32(z: f32) -> f32 {
    return z * (0.3333339 + z * (0.199885203 + z * 0.149431567));
}

// log((1 + f) * 2^e), by log(1 + f) = 2 atanh(f / (2 + f)).
fn log_reduced_f32(f: f32, e: f32) -> f32 {
    let s = f / (2.0 + f);
    return e * 0.693147181 + (f - s * (f - 2.0 * atanh_tail_f32(s * s)));
}

// The leading 12 bits, so that the product of two such numbers is exact.
fn head_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) & 0xfffff000u);
}

// log2(x) as a head and a tail, which together have about 30 bits.
fn precise_log2_f32(x: f32) -> vec2<f32> {
    let parts = split_exponent_f32(x);
    let f = parts.x - 1.0;
    let divisor = parts.x + 1.0;
    let s = f / divisor;
    let s_head = head_f32(s);
    let f_head = head_f32(f);
    let s_tail = (((f - 2.0 * s_head) - s_head * f_head) - s_head * (f - f_head)) / divisor;
    let leading = 2.8857421875 * s_head;
    let rest = 2.88539008 * (s_tail + s * atanh_tail_f32(s * s)) - 0.000352105722 * s_head;
    let head = head_f32(parts.y + leading + rest);
    return vec2(head, ((parts.y - head) + leading) + rest);
}

fn positive_power_f32(x: f32, y: f32) -> f32 {
    let logarithm = precise_log2_f32(x);
    let y_head = head_f32(y);
    let leading = y_head * logarithm.x;
    let rest = (y - y_head) * logarithm.x + y * logarithm.y;
    let exponent = leading + rest;
    let n = round(exponent);
    let value = exp_scaled_f32(((leading - n) + rest) * 0.693147181, n);
    return select(select(value, infinity_f32(), exponent > 128.25), 0.0, exponent < -126.0);
}

fn tanh_f32(x: f32) -> f32 {
    let z = x * x;
    let p = 1.0 + z * (0.133810271 + z * (0.00349558979 + z * (2.06091083e-5 + z * 1.33546946e-8)));
    let q = 1.0 + z * (0.467143427 + z * (0.0258769886 + z * (0.000328563748 + z * 7.77657247e-7)));
    return saturate_odd_f32(x, x * p / q, 9.0);
}

fn erf_f32(x: f32) -> f32 {
    let z = x * x;
    let p = 1.12837915 + z * (0.190406972 + z * (0.0527487956 + z * (0.00376564015 + z * (0.00028488351 + z * 2.05008682e-6))));
    let q = 1.0 + z * (0.502076526 + z * (0.114109326 + z * (0.0149692628 + z * (0.00116254162 + z * 3.80917513e-5))));
    return saturate_odd_f32(x, x * p / q, 3.92);
}

// An odd function's value, which never passes 1 and has reached it at `limit`. A NaN fails both tests and stays.
fn saturate_odd_f32(x: f32, value: f32, limit: f32) -> f32 {
    return select(value, times_sign_f32(1.0, x), (abs(x) >= limit) | (abs(value) > 1.0));
}

fn sin_reduced_f32(r: f32) -> f32 {
    let z = r * r;
    return r + r * z * (-0.166666545 + z * (0.00833215098 - z * 0.000195135215));
}

fn cos_reduced_f32(r: f32) -> f32 {
    let z = r * r;
    return 1.0 + z * (-0.5 + z * (0.0416666462 + z * (-0.00138873317 + z * 2.4434214e-5)));
}

// (r, n) such that the positive x is r + n * pi/2 up to whole turns, with |r| up to pi/4.
fn reduce_angle_f32(x: f32) -> vec2<f32> {
    if x >= 4096.0 {
        return reduce_large_angle_f32(x);
    }
    // The first three pieces of pi/2 are short enough for their products with n to be exact.
    let n = round(x * 0.636619772);
    return vec2((((x - n * 0x1.922p0) + n * 0x1.28p-18) + n * 0x1.778p-25) - n * 0x1.68c234p-39, n);
}

// Multiplies x by those 96 bits of 2/pi that matter to the product modulo 4.
fn reduce_large_angle_f32(x: f32) -> vec2<f32> {
    let mantissa = (bitcast<u32>(x) & 0x7fffffu) | 0x800000u;
    let first = (bitcast<u32>(x) >> 23u) - 120u;
    let middle = multiply_wide(mantissa, two_over_pi_bits(first + 32u));
    let low = middle.x + multiply_wide(mantissa, two_over_pi_bits(first + 64u)).y;
    let high = mantissa * two_over_pi_bits(first) + middle.y + u32(low < middle.x);
    let n = (high + 0x20000000u) >> 30u;
    let fraction = f32(bitcast<i32>(high - (n << 30u))) + f32(low) * 0x1p-32;
    return vec2(fraction * (1.5707963267948966 * 0x1p-30), f32(n));
}

// 32 bits of 2/pi, whose first bit after the point is at position 32.
fn two_over_pi_bits(position: u32) -> u32 {
    let shift = position & 31u;
    let word = position >> 5u;
    return (two_over_pi_word(word) << shift) | ((two_over_pi_word(word + 1u) >> 1u) >> (31u - shift));
}

fn two_over_pi_word(word: u32) -> u32 {
    let first = vec4(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u);
    let second = vec4(0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
    return select(first, second, word >= 4u)[word & 3u];
}

// atan(t), for t from 0 to 1.
fn atan_reduced_f32(t: f32) -> f32 {
    let z = t * t;
    let tail = -0.0758057763 + z * (0.0435535325 + z * (-0.0165811792 + z * 0.00297458907));
    return t + t * z * (-0.33333167 + z * (0.199941372 + z * (-0.142142091 + z * (0.106789401 + z * tail))));
}

// A third of the bits, rebiased, is within 6% of the root.
fn positive_cbrt_f32(a: f32) -> f32 {
    let guess = bitcast<f32>(bitcast<u32>(a) / 3u + 0x2a510000u);
    return refine_cbrt_f32(refine_cbrt_f32(refine_cbrt_f32(guess, a), a), a);
}

// Long division of the mantissas, exact. It has no loop, since some drivers ration an invocation's iterations.
fn positive_remainder_f32(a: u32, b: u32) -> f32 {
    let divisor = (b & 0x7fffffu) | 0x800000u;
    var state = divide_8_bits(vec2((a & 0x7fffffu) | 0x800000u, (a >> 23u) - (b >> 23u)), divisor);
    if state.y > 0u {
        state = divide_32_bits(state, divisor);
    }
    if state.y > 0u {
        state = divide_32_bits(divide_96_bits(divide_96_bits(state, divisor), divisor), divisor);
    }
    return bitcast<f32>(b & 0x7f800000u) * bitcast<f32>(bitcast<u32>(f32(state.x)) - min(state.x, 1u) * (23u << 23u));
}

// The state is the remainder so far and the bits still to bring down.
fn divide_8_bits(state: vec2<u32>, divisor: u32) -> vec2<u32> {
    let shift = min(state.y, 8u);
    return vec2((state.x << shift) % divisor, state.y - shift);
}

fn divide_32_bits(state: vec2<u32>, divisor: u32) -> vec2<u32> {
    return divide_8_bits(divide_8_bits(divide_8_bits(divide_8_bits(state, divisor), divisor), divisor), divisor);
}

fn divide_96_bits(state: vec2<u32>, divisor: u32) -> vec2<u32> {
    return divide_32_bits(divide_32_bits(divide_32_bits(state, divisor), divisor), divisor);
}

fn round_to_bf16_f32(x: f32) -> f32 {
    let bits = bitcast<u32>(x);
    let rounded = select(bits + 0x7fffu + ((bits >> 16u) & 1u), bits | 0x400000u, is_nan_f32(x));
    return bitcast<f32>(rounded & 0xffff0000u);
}

fn round_to_f16_f32(x: f32) -> f32 {
    return from_f16_bits_u32(to_f16_bits_f32(x));
}

// pack2x16float may round either way, and its result for what overflows is undefined.
fn to_f16_bits_f32(x: f32) -> u32 {
    let bits = magnitude_bits_f32(x);
    let normal = min((bits - 0x38000000u + 0xfffu + ((bits >> 13u) & 1u)) >> 13u, 0x7c00u);
    let subnormal = bitcast<u32>(abs(x) + 0.5) - 0x3f000000u;
    let magnitude = select(select(normal, subnormal, bits < 0x38800000u), 0x7e00u, is_nan_f32(x));
    return magnitude | (sign_bit_f32(x) >> 16u);
}

fn from_f16_bits_u32(half: u32) -> f32 {
    let bits = half & 0x7fffu;
    let normal = (bits << 13u) + select(0x38000000u, 0x70000000u, bits >= 0x7c00u);
    let subnormal = bitcast<u32>(f32(bitcast<i32>(bits)) * 0x1p-24);
    return bitcast<f32>(select(normal, subnormal, bits < 0x400u) | ((half & 0x8000u) << 16u));
}

// The entry point sets it to a zero that is only known at run time.
var<private> run_time_zero: u32;
fn hidden_zero() -> u32 {
    return run_time_zero;
}
