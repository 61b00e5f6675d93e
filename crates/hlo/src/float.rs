//! The encodings of floating-point types, from 4 to 64 bits.

use crate::ElementType::{self, *};

/// How a format spells values that are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specials {
    /// The highest exponent holds the infinities and NaNs.
    Ieee,
    /// No infinity; a magnitude of all ones is NaN.
    AllOnesIsNan,
    /// No infinity and one zero; the pattern of negative zero is NaN.
    NegativeZeroIsNan,
    /// No infinity and no NaN.
    None,
    /// No sign, zero or infinity: a bare exponent, with all ones for NaN.
    ExponentOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

impl ElementType {
    /// The format of a real floating-point type. Any other type gives that of `f64`.
    pub fn float_format(self) -> FloatFormat {
        let (exponent_bits, mantissa_bits, bias, specials) = match self {
            F4E2M1FN => (2, 1, 1, Specials::None),
            F8E3M4 => (3, 4, 3, Specials::Ieee),
            F8E4M3 => (4, 3, 7, Specials::Ieee),
            F8E4M3FN => (4, 3, 7, Specials::AllOnesIsNan),
            F8E4M3FNUZ => (4, 3, 8, Specials::NegativeZeroIsNan),
            F8E4M3B11FNUZ => (4, 3, 11, Specials::NegativeZeroIsNan),
            F8E5M2 => (5, 2, 15, Specials::Ieee),
            F8E5M2FNUZ => (5, 2, 16, Specials::NegativeZeroIsNan),
            F8E8M0FNU => (8, 0, 127, Specials::ExponentOnly),
            F16 => (5, 10, 15, Specials::Ieee),
            BF16 => (8, 7, 127, Specials::Ieee),
            F32 => (8, 23, 127, Specials::Ieee),
            _ => (11, 52, 1023, Specials::Ieee),
        };
        FloatFormat { exponent_bits, mantissa_bits, bias, specials }
    }

    /// The value that `bits` hold in this real floating-point type.
    #[inline]
    pub fn decode_float(self, bits: u64) -> f64 {
        match self {
            F64 => f64::from_bits(bits),
            F32 => f64::from(f32::from_bits(bits as u32)),
            _ => self.float_format().decode(bits),
        }
    }

    /// The bits of the nearest value of this real floating-point type, ties to even.
    #[inline]
    pub fn encode_float(self, value: f64) -> u64 {
        match self {
            F64 => value.to_bits(),
            F32 => u64::from((value as f32).to_bits()),
            _ => self.float_format().encode(value),
        }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl FloatFormat {
    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// The bits of the largest finite value.
    pub fn largest_bits(self) -> u64 {
        let all_ones = self.sign_bit() - 1;
        match self.specials {
            Specials::Ieee => all_ones - (1 << self.mantissa_bits),
            Specials::AllOnesIsNan | Specials::ExponentOnly => all_ones - 1,
            Specials::NegativeZeroIsNan | Specials::None => all_ones,
        }
    }

    fn decode(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign_bit() - 1);
        let exponent = (magnitude >> self.mantissa_bits) as i32;
        let implicit_one = 1 << self.mantissa_bits;
        let mantissa = magnitude & (implicit_one - 1);
        let value = if magnitude > self.largest_bits() {
            if self.specials == Specials::Ieee && mantissa == 0 { f64::INFINITY } else { f64::NAN }
        } else if self.specials == Specials::NegativeZeroIsNan && bits == self.sign_bit() {
            f64::NAN
        } else if exponent == 0 && self.specials != Specials::ExponentOnly {
            mantissa as f64 * power_of_two(1 - self.bias - self.mantissa_bits as i32)
        } else {
            (implicit_one | mantissa) as f64 * power_of_two(exponent - self.bias - self.mantissa_bits as i32)
        };
        if bits & self.sign_bit() == 0 { value } else { -value }
    }

    fn encode(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        let nan = match self.specials {
            Specials::Ieee => sign | (self.largest_bits() + 1) | (1 << (self.mantissa_bits - 1)),
            Specials::AllOnesIsNan => sign | (self.largest_bits() + 1),
            Specials::ExponentOnly => self.largest_bits() + 1,
            Specials::NegativeZeroIsNan | Specials::None => self.sign_bit(),
        };
        if value.is_nan() || (self.specials == Specials::ExponentOnly && value <= 0.0) {
            return nan;
        }
        let magnitude = self.round(value.abs());
        match self.specials {
            Specials::Ieee => sign | magnitude.min(self.largest_bits() + 1),
            Specials::None => sign | magnitude.min(self.largest_bits()),
            _ if magnitude > self.largest_bits() => nan,
            Specials::NegativeZeroIsNan if magnitude == 0 => 0,
            _ => sign | magnitude,
        }
    }

    /// The bits of a magnitude, as if the exponent had no upper limit.
    fn round(self, magnitude: f64) -> u64 {
        let magnitude = magnitude.min(power_of_two(500));
        let lowest_field = i32::from(self.specials != Specials::ExponentOnly);
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(lowest_field - self.bias);
        let steps = (magnitude * power_of_two(self.mantissa_bits as i32 - exponent)).round_ties_even() as u64;
        // The leading one of `steps` carries into the exponent field.
        ((((exponent + self.bias) as u64) << self.mantissa_bits) + steps).saturating_sub(1 << self.mantissa_bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_narrow_value_survives_a_round_trip() {
        for &element in ElementType::ALL.iter().filter(|element| element.is_float() && element.bits() <= 16) {
            for bits in 0..1_u64 << element.bits() {
                let value = element.decode_float(bits);
                assert!(value.is_nan() || element.encode_float(value) == bits, "{element} {bits:#x}");
            }
        }
    }

    #[test]
    fn rounding_and_overflow_follow_xla() {
        let rounded = |element: ElementType, value| element.decode_float(element.encode_float(value));
        assert_eq!(rounded(F16, 65519.0), 65504.0);
        assert_eq!(rounded(F16, 65520.0), f64::INFINITY);
        assert_eq!(rounded(BF16, 257.0), 256.0);
        assert_eq!(rounded(F8E4M3FN, 464.0), 448.0);
        assert!(rounded(F8E4M3FN, 465.0).is_nan());
        assert_eq!(F8E4M3FNUZ.encode_float(-0.0), 0);
        assert_eq!(rounded(F4E2M1FN, f64::NEG_INFINITY), -6.0);
        assert_eq!(rounded(F8E8M0FNU, 3.0), 4.0);
        assert!(rounded(F8E8M0FNU, 0.0).is_nan());
    }
}
