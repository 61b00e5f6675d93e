//! Conversions to and from 16-bit floats, without branches. All round to nearest, ties to even.

const EXPONENT_GAP: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL_F16: f32 = 6.103_515_6e-5;

#[inline(always)]
pub fn from_f16(bits: u32) -> f32 {
    let size = (bits & 0x7fff) << 13;
    let normal = f32::from_bits(size + if size >= 0x7c00 << 13 { 2 * EXPONENT_GAP } else { EXPONENT_GAP });
    let subnormal = f32::from_bits(size + SMALLEST_NORMAL_F16.to_bits()) - SMALLEST_NORMAL_F16;
    f32::from_bits((if size < 1 << 23 { subnormal } else { normal }).to_bits() | (bits & 0x8000) << 16)
}

#[inline(always)]
pub fn to_f16(x: f32) -> u32 {
    let size = x.abs();
    let normal = size.to_bits().wrapping_sub(EXPONENT_GAP).wrapping_add(0xfff + (size.to_bits() >> 13 & 1)) >> 13;
    // Next to a half, an f32's last bit is worth the smallest f16.
    let subnormal = (size + 0.5).to_bits().wrapping_sub(0.5_f32.to_bits());
    let bits = if size < SMALLEST_NORMAL_F16 { subnormal } else { normal.min(0x7c00) };
    (if x.is_nan() { 0x7e00 } else { bits }) | (x.to_bits() >> 16 & 0x8000)
}

#[inline(always)]
pub fn from_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

#[inline(always)]
pub fn to_bf16(x: f32) -> u32 {
    let bits = x.to_bits();
    (if x.is_nan() { bits | 0x40_0000 } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) }) >> 16
}

#[cfg(test)]
mod tests {
    use gantry_hlo::ElementType::{BF16, F16};

    use super::*;

    #[test]
    fn conversions_agree_with_the_formats() {
        for (element, widen, narrow) in
            [(F16, from_f16 as fn(u32) -> f32, to_f16 as fn(f32) -> u32), (BF16, from_bf16, to_bf16)]
        {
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
