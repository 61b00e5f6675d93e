// 64-bit integers as two words, the low one first: `words` where the sign makes no difference, else `signed_words`
// and `unsigned_words`.

fn join_words(a: vec2<u32>) -> u64 {
    return u64(a.x) | (u64(a.y) << 32u);
}

fn split_words(a: u64) -> vec2<u32> {
    return vec2(u32(a), u32(a >> 32u));
}

fn extend_sign(a: i32) -> vec2<u32> {
    return bitcast<vec2<u32>>(vec2(a, a >> 31u));
}

fn is_negative_words(a: vec2<u32>) -> bool {
    return a.y >= 0x80000000u;
}

fn less_unsigned_words(a: vec2<u32>, b: vec2<u32>) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn less_signed_words(a: vec2<u32>, b: vec2<u32>) -> bool {
    return less_unsigned_words(a ^ vec2(0u, 0x80000000u), b ^ vec2(0u, 0x80000000u));
}

fn maximum_unsigned_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_unsigned_words(a, b));
}

fn maximum_signed_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_signed_words(a, b));
}

fn minimum_unsigned_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(b, a, less_unsigned_words(a, b));
}

fn minimum_signed_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(b, a, less_signed_words(a, b));
}

fn add_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let low = a.x + b.x;
    return vec2(low, a.y + b.y + u32(low < a.x));
}

fn subtract_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn negate_words(a: vec2<u32>) -> vec2<u32> {
    return subtract_words(vec2(0u), a);
}

fn abs_words(a: vec2<u32>) -> vec2<u32> {
    return select(a, negate_words(a), is_negative_words(a));
}

// The whole product of two words.
fn multiply_wide(a: u32, b: u32) -> vec2<u32> {
    let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return vec2(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

fn multiply_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return multiply_wide(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x);
}

fn popcount_words(a: vec2<u32>) -> vec2<u32> {
    return vec2(countOneBits(a.x) + countOneBits(a.y), 0u);
}

fn leading_zeros_words(a: vec2<u32>) -> vec2<u32> {
    return vec2(select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u), 0u);
}

fn shift_left_words(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    let n = count.x & 31u;
    let near = vec2(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
    return select(vec2(0u), select(vec2(0u, near.x), near, count.x < 32u), (count.y == 0u) & (count.x < 64u));
}

fn shift_right_logical_words(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    let n = count.x & 31u;
    let near = vec2((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n);
    return select(vec2(0u), select(vec2(near.y, 0u), near, count.x < 32u), (count.y == 0u) & (count.x < 64u));
}

fn shift_right_arithmetic_words(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    let signs = vec2(select(0u, 0xffffffffu, is_negative_words(a)));
    return shift_right_logical_words(a ^ signs, count) ^ signs;
}

// One bit of long division. The state's xy is the dividend, which turns into the quotient, and zw the remainder.
fn divide_bit(state: vec4<u32>, divisor: vec2<u32>) -> vec4<u32> {
    let shifted = (state << vec4(1u)) | vec4(0u, state.xyz >> vec3(31u));
    let fits = !less_unsigned_words(shifted.zw, divisor);
    return select(shifted, vec4(shifted.x | 1u, shifted.y, subtract_words(shifted.zw, divisor)), fits);
}

fn divide_4_bits(state: vec4<u32>, divisor: vec2<u32>) -> vec4<u32> {
    return divide_bit(divide_bit(divide_bit(divide_bit(state, divisor), divisor), divisor), divisor);
}

fn divide_16_bits(state: vec4<u32>, divisor: vec2<u32>) -> vec4<u32> {
    return divide_4_bits(divide_4_bits(divide_4_bits(divide_4_bits(state, divisor), divisor), divisor), divisor);
}

// The quotient and the remainder. It has no loop, since some drivers ration an invocation's iterations.
fn long_division(a: vec2<u32>, b: vec2<u32>) -> vec4<u32> {
    if (b.x | b.y) == 0u {
        return vec4(0xffffffffu, 0xffffffffu, a);
    }
    if (a.y | b.y) == 0u {
        return vec4(a.x / b.x, 0u, a.x % b.x, 0u);
    }
    // The high word of the quotient takes one ordinary division.
    let high = select(0u, a.y / b.x, b.y == 0u);
    let state = divide_16_bits(divide_16_bits(vec4(0u, a.x, a.y - high * b.x, 0u), b), b);
    return vec4(state.x, high, state.zw);
}

fn divide_unsigned_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return long_division(a, b).xy;
}

fn remainder_unsigned_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return long_division(a, b).zw;
}

fn divide_signed_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let quotient = long_division(abs_words(a), abs_words(b)).xy;
    return select(quotient, negate_words(quotient), is_negative_words(a ^ b) & ((b.x | b.y) != 0u));
}

fn remainder_signed_words(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let remainder = long_division(abs_words(a), abs_words(b)).zw;
    return select(remainder, negate_words(remainder), is_negative_words(a));
}

// SwiftShader's own conversion rounds twice from 2^31 on.
fn convert_u32_to_f32(a: u32) -> f32 {
    return f32(bitcast<i32>(a >> 16u)) * 65536.0 + f32(bitcast<i32>(a & 0xffffu));
}

// Bits below the leading 32 leave a mark in the last, so that rounding happens once.
fn convert_unsigned_words_to_f32(a: vec2<u32>) -> f32 {
    let zeros = leading_zeros_words(a);
    let top = shift_left_words(a, zeros);
    return convert_u32_to_f32(top.y | u32(top.x != 0u)) * bitcast<f32>((159u - zeros.x) << 23u);
}

fn convert_signed_words_to_f32(a: vec2<u32>) -> f32 {
    return times_sign_f32(convert_unsigned_words_to_f32(abs_words(a)), bitcast<f32>(a.y & 0x80000000u));
}

// The whole part of |x|, if that is below 2^64.
fn truncate_to_words(x: f32) -> vec2<u32> {
    let bits = magnitude_bits_f32(x);
    return shift_right_logical_words(vec2(0u, (bits << 8u) | 0x80000000u), vec2(190u - (bits >> 23u), 0u));
}

fn convert_f32_to_unsigned_words(x: f32) -> vec2<u32> {
    return select(select(truncate_to_words(x), vec2(0xffffffffu), x >= 0x1p64), vec2(0u), (x < 0.0) | is_nan_f32(x));
}

fn convert_f32_to_signed_words(x: f32) -> vec2<u32> {
    let limit = select(vec2(0xffffffffu, 0x7fffffffu), vec2(0u, 0x80000000u), x < 0.0);
    let whole = select(truncate_to_words(x), negate_words(truncate_to_words(x)), x < 0.0);
    return select(select(whole, limit, abs(x) >= 0x1p63), vec2(0u), is_nan_f32(x));
}
