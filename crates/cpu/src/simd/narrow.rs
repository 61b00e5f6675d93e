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

#[cfg(test)]
mod tests {
    use gantry_hlo::ElementType::{BF16, F16};

    use super::*;
    use crate::simd::word::{self, Scalar};

    #[test]
    fn conversions_agree_with_the_formats() {
        type Conversion = fn(Word<Scalar<true>>) -> Word<Scalar<true>>;
        for (element, widen, narrow) in
            [(F16, from_f16 as Conversion, to_f16 as Conversion), (BF16, from_bf16, to_bf16)]
        {
            let (widen, narrow) = (|bits| widen(word::bits(bits)).float(), |x| narrow(word::float(x)).bits());
            for bits in 0..0xffff {
                let (value, exact) = (widen(bits), element.decode_float(bits.into()));
                if exact.is_nan() {
                    assert!(value.is_nan() && widen(narrow(value)).is_nan());
                    continue;
                }
                assert_eq!(f64::from(value).to_bits(), exact.to_bits());
                let tie = value.midpoint(widen(bits + 1));
                for x in [value, tie, tie.next_up(), tie.next_down(), value * 4.0].into_iter().filter(|x| !x.is_nan()) {
                    assert_eq!(u64::from(narrow(x)), element.encode_float(x.into()), "{element} {x:e}");
                }
            }
        }
    }
}
