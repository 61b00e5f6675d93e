// What f32 and f64 share. FLOAT is the type, and UINT the unsigned integer of its WIDTH.
//
// Shader compilers may assume that no value is NaN or infinite, so those are recognised by their bits.

// A compiler that sees an infinity or a NaN may reject it, or conclude anything from it.
fn from_bits_FLOAT(bits: UINT) -> FLOAT {
    return bitcast<FLOAT>(bits | UINT(hidden_zero()));
}

fn magnitude_bits_FLOAT(x: FLOAT) -> UINT {
    return bitcast<UINT>(x) & (~UINT(0) >> 1u);
}

fn sign_bit_FLOAT(x: FLOAT) -> UINT {
    return bitcast<UINT>(x) & ~(~UINT(0) >> 1u);
}

fn infinity_FLOAT() -> FLOAT {
    return from_bits_FLOAT(INFINITY_BITS);
}

fn nan_FLOAT() -> FLOAT {
    return from_bits_FLOAT(INFINITY_BITS | (INFINITY_BITS >> 1u));
}

fn is_nan_FLOAT(x: FLOAT) -> bool {
    return magnitude_bits_FLOAT(x) > INFINITY_BITS;
}

fn is_finite_FLOAT(x: FLOAT) -> bool {
    return magnitude_bits_FLOAT(x) < INFINITY_BITS;
}

// Subnormal numbers count as zero.
fn is_zero_FLOAT(x: FLOAT) -> bool {
    return (bitcast<UINT>(x) & INFINITY_BITS) == UINT(0);
}

// x, negated if the sign bit of `source` is set.
fn times_sign_FLOAT(x: FLOAT, source: FLOAT) -> FLOAT {
    return bitcast<FLOAT>(bitcast<UINT>(x) ^ sign_bit_FLOAT(source));
}

fn negate_FLOAT(x: FLOAT) -> FLOAT {
    return bitcast<FLOAT>(bitcast<UINT>(x) ^ ~(~UINT(0) >> 1u));
}

fn maximum_FLOAT(a: FLOAT, b: FLOAT) -> FLOAT {
    return select(b, a, (a > b) | is_nan_FLOAT(a));
}

fn minimum_FLOAT(a: FLOAT, b: FLOAT) -> FLOAT {
    return select(b, a, (a < b) | is_nan_FLOAT(a));
}

// x * 0 and x - x, which compilers would fold to zero whatever x is.
fn times_zero_FLOAT(x: FLOAT, zero: FLOAT) -> FLOAT {
    return select(nan_FLOAT(), times_sign_FLOAT(zero, x), is_finite_FLOAT(x));
}

fn minus_itself_FLOAT(x: FLOAT) -> FLOAT {
    return select(nan_FLOAT(), FLOAT(0), is_finite_FLOAT(x));
}

// 0 - x, which compilers would turn into -x, with the wrong sign at zero.
fn zero_minus_FLOAT(x: FLOAT) -> FLOAT {
    return bitcast<FLOAT>(select(bitcast<UINT>(negate_FLOAT(x)), UINT(0), is_zero_FLOAT(x)));
}

// a / b where one is a constant zero or infinity, or both are the same, which compilers would fold likewise.
fn careful_divide_FLOAT(a: FLOAT, b: FLOAT) -> FLOAT {
    let unless_infinite = select(FLOAT(1), FLOAT(0), is_zero_FLOAT(a) | !is_finite_FLOAT(b));
    let magnitude = select(unless_infinite, infinity_FLOAT(), is_zero_FLOAT(b) | !is_finite_FLOAT(a));
    let undefined = (is_zero_FLOAT(a) & is_zero_FLOAT(b)) | (!is_finite_FLOAT(a) & !is_finite_FLOAT(b));
    let value = times_sign_FLOAT(times_sign_FLOAT(magnitude, a), b);
    return select(value, nan_FLOAT(), undefined | is_nan_FLOAT(a) | is_nan_FLOAT(b));
}

fn logistic_FLOAT(x: FLOAT) -> FLOAT {
    return 1.0 / (1.0 + exp_FLOAT(-x));
}

// The logarithm of x, given its value for a positive finite x.
fn log_edges_FLOAT(x: FLOAT, ordinary: FLOAT) -> FLOAT {
    let unless_small = select(x, ordinary, is_finite_FLOAT(x));
    let unless_zero = select(nan_FLOAT(), unless_small, sign_bit_FLOAT(x) == UINT(0));
    return select(unless_zero, negate_FLOAT(infinity_FLOAT()), is_zero_FLOAT(x));
}

fn log_FLOAT(x: FLOAT) -> FLOAT {
    let parts = split_exponent_FLOAT(x);
    return log_edges_FLOAT(x, log_reduced_FLOAT(parts.x - 1.0, parts.y));
}

fn log1p_FLOAT(x: FLOAT) -> FLOAT {
    let sum = 1.0 + x;
    let parts = split_exponent_FLOAT(sum);
    let near_zero = parts.y == 0.0;
    let value = log_edges_FLOAT(sum, log_reduced_FLOAT(select(parts.x - 1.0, x, near_zero), parts.y));
    return select(value, x, abs(x) < 1e-17);
}

fn power_FLOAT(x: FLOAT, y: FLOAT) -> FLOAT {
    let limit = select(FLOAT(0), infinity_FLOAT(), is_zero_FLOAT(x) == (y < 0.0));
    let ordinary = is_finite_FLOAT(x) & !is_zero_FLOAT(x);
    let magnitude = select(limit, positive_power_FLOAT(abs(x), clamp(y, -1e20, 1e20)), ordinary);
    let fractional = floor(y) < y;
    let odd = !fractional & (floor(0.5 * y) < 0.5 * y);
    let value = select(magnitude, times_sign_FLOAT(magnitude, x), odd);
    let undefined = is_nan_FLOAT(x) | is_nan_FLOAT(y) | (ordinary & (x < 0.0) & fractional);
    return select(select(value, nan_FLOAT(), undefined), FLOAT(1), is_zero_FLOAT(y) | (x == 1.0));
}

fn sin_FLOAT(x: FLOAT) -> FLOAT {
    let reduced = reduce_angle_FLOAT(abs(x));
    let value = times_sign_FLOAT(sin_quadrant_FLOAT(reduced.x, u32(reduced.y)), x);
    return select(nan_FLOAT(), value, is_finite_FLOAT(x));
}

fn cos_FLOAT(x: FLOAT) -> FLOAT {
    let reduced = reduce_angle_FLOAT(abs(x));
    return select(nan_FLOAT(), sin_quadrant_FLOAT(reduced.x, u32(reduced.y) + 1u), is_finite_FLOAT(x));
}

fn tan_FLOAT(x: FLOAT) -> FLOAT {
    let reduced = reduce_angle_FLOAT(abs(x));
    let quadrant = u32(reduced.y);
    let value = sin_quadrant_FLOAT(reduced.x, quadrant) / sin_quadrant_FLOAT(reduced.x, quadrant + 1u);
    return select(nan_FLOAT(), times_sign_FLOAT(value, x), is_finite_FLOAT(x));
}

// sin(r + quadrant * pi/2), for |r| up to pi/4.
fn sin_quadrant_FLOAT(r: FLOAT, quadrant: u32) -> FLOAT {
    let value = select(sin_reduced_FLOAT(r), cos_reduced_FLOAT(r), (quadrant & 1u) == 1u);
    return select(value, -value, (quadrant & 2u) == 2u);
}

fn atan2_FLOAT(y: FLOAT, x: FLOAT) -> FLOAT {
    let steep = abs(y) > abs(x);
    let small = select(abs(y), abs(x), steep);
    let large = select(abs(x), abs(y), steep);
    let ratio = select(select(FLOAT(1), small / large, is_finite_FLOAT(small)), FLOAT(0), is_zero_FLOAT(large));
    let octant = atan_reduced_FLOAT(ratio);
    let quadrant = select(octant, 1.5707963267948966 - octant, steep);
    let half = select(3.141592653589793 - quadrant, quadrant, sign_bit_FLOAT(x) == UINT(0));
    return select(times_sign_FLOAT(half, y), nan_FLOAT(), is_nan_FLOAT(x) | is_nan_FLOAT(y));
}

// One step of Newton's method towards the cube root of a.
fn refine_cbrt_FLOAT(root: FLOAT, a: FLOAT) -> FLOAT {
    return root + (a / (root * root) - root) * (1.0 / 3.0);
}

fn cbrt_FLOAT(x: FLOAT) -> FLOAT {
    let root = times_sign_FLOAT(positive_cbrt_FLOAT(abs(x)), x);
    return select(x, root, is_finite_FLOAT(x) & !is_zero_FLOAT(x));
}

fn remainder_FLOAT(a: FLOAT, b: FLOAT) -> FLOAT {
    if !is_finite_FLOAT(a) | is_nan_FLOAT(b) | is_zero_FLOAT(b) {
        return nan_FLOAT();
    }
    if magnitude_bits_FLOAT(a) < magnitude_bits_FLOAT(b) {
        return a;
    }
    return times_sign_FLOAT(positive_remainder_FLOAT(magnitude_bits_FLOAT(a), magnitude_bits_FLOAT(b)), a);
}

fn convert_FLOAT_to_i32(x: FLOAT) -> i32 {
    return select(select(i32(x), 2147483647i, x >= 2147483648.0), 0i, is_nan_FLOAT(x));
}

fn convert_FLOAT_to_u32(x: FLOAT) -> u32 {
    return select(select(u32(x), 4294967295u, x >= 4294967296.0), 0u, is_nan_FLOAT(x));
}

fn convert_FLOAT_to_i64(x: FLOAT) -> i64 {
    return select(select(i64(x), 9223372036854775807li, x >= 0x1p63), 0li, is_nan_FLOAT(x));
}

fn convert_FLOAT_to_u64(x: FLOAT) -> u64 {
    return select(select(u64(x), 18446744073709551615lu, x >= 0x1p64), 0lu, is_nan_FLOAT(x));
}

// Keeps an operation on constants from being evaluated by the compiler, where overflow is an error.
fn at_run_time_FLOAT(x: FLOAT) -> FLOAT {
    return x;
}
