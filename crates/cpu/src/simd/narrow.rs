//! Conversions to and from 16-bit floats, without branches. All round to nearest, ties to even.

use super::word::{Lane, Primitive, Test, Word};

const EXPONENT_GAP: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL_F16: f32 = 6.103_515_6e-5;

#[inline(always)]
pub fn from_f16<L: Lane>(bits: Word<L>) -> Word<L> {
    let size = (bits & 0x7fff) << 13;
    let normal = size.add_bits(size.test(Test::LessSigned, 0x7c00 << 13).select(EXPONENT_GAP, 2 * EXPONENT_GAP));
    let subnormal = size.add_bits(SMALLEST_NORMAL_F16) - SMALLEST_NORMAL_F16;
    size.test(Test::LessSigned, 1 << 23).select(subnormal, normal).with_sign_of(bits << 16)
}

#[inline(always)]
pub fn to_f16<L: Lane>(x: Word<L>) -> Word<L> {
    let size = x.abs();
    let normal = size.add_bits(0xfff_u32.wrapping_sub(EXPONENT_GAP)).add_bits(size >> 13 & 1) >> 13;
    // Next to a half, an f32's last bit is worth the smallest f16.
    let subnormal = (size + 0.5).subtract_bits(0.5);
    let bits = size.is_below(SMALLEST_NORMAL_F16).select(subnormal, normal.binary(Primitive::MinimumUnsigned, 0x7c00));
    x.is_number().select(bits, 0x7e00) | (x >> 16 & 0x8000)
}

#[inline(always)]
pub fn from_bf16<L: Lane>(bits: Word<L>) -> Word<L> {
    bits << 16
}

/// The nearest bf16 in the high half, and anything in the low one.
#[inline(always)]
fn rounded<L: Lane>(x: Word<L>) -> Word<L> {
    x.is_number().select(x.add_bits(0x7fff).add_bits(x >> 16 & 1), x | 0x40_0000)
}

#[inline(always)]
pub fn to_bf16<L: Lane>(x: Word<L>) -> Word<L> {
    rounded(x) >> 16
}

#[inline(always)]
pub fn round_to_bf16<L: Lane>(x: Word<L>) -> Word<L> {
    rounded(x) & 0xffff_0000
}
