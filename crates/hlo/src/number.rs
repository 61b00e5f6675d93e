//! Single elements as numbers. An element's bits stand in the low end of a `u64`.

use crate::ElementType::{self, *};

/// Which bit patterns of a narrow float are not ordinary numbers.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// The top exponent holds infinities and NaNs.
    Ieee,
    /// No infinity, and all ones is NaN.
    TopIsNan,
    /// No infinity, and what would be -0 is NaN.
    NegativeZeroIsNan,
    None,
}

/// A signed float of at most 16 bits.
#[derive(Clone, Copy)]
struct Narrow {
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

fn exponent_of(value: f64) -> i32 {
    ((value.to_bits() >> 52) & 0x7ff) as i32 - 1023
}

impl Narrow {
    fn of(element: ElementType) -> Option<Self> {
        let (exponent_bits, mantissa_bits, bias, specials) = match element {
            F16 => (5, 10, 15, Specials::Ieee),
            BF16 => (8, 7, 127, Specials::Ieee),
            F8E5M2 => (5, 2, 15, Specials::Ieee),
            F8E4M3 => (4, 3, 7, Specials::Ieee),
            F8E3M4 => (3, 4, 3, Specials::Ieee),
            F8E4M3FN => (4, 3, 7, Specials::TopIsNan),
            F8E4M3FNUZ => (4, 3, 8, Specials::NegativeZeroIsNan),
            F8E4M3B11FNUZ => (4, 3, 11, Specials::NegativeZeroIsNan),
            F8E5M2FNUZ => (5, 2, 16, Specials::NegativeZeroIsNan),
            F4E2M1FN => (2, 1, 1, Specials::None),
            _ => return None,
        };
        Some(Self { exponent_bits, mantissa_bits, bias, specials })
    }

    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// The bits of the largest finite value.
    fn largest(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::TopIsNan => self.sign_bit() - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign_bit() - 1,
        }
    }

    fn decode(self, bits: u64) -> f64 {
        let (negative, magnitude) = (bits & self.sign_bit() != 0, bits & (self.sign_bit() - 1));
        let value = if self.specials == Specials::Ieee && magnitude == self.largest() + 1 {
            f64::INFINITY
        } else if magnitude > self.largest()
            || (self.specials == Specials::NegativeZeroIsNan && negative && magnitude == 0)
        {
            f64::NAN
        } else {
            let exponent = (magnitude >> self.mantissa_bits).max(1);
            let significand = magnitude - ((exponent - 1) << self.mantissa_bits);
            significand as f64 * power_of_two(exponent as i32 - self.bias - self.mantissa_bits as i32)
        };
        if negative { -value } else { value }
    }

    fn encode(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        let magnitude = if value.is_finite() {
            let exponent = exponent_of(value).max(1 - self.bias);
            let significand = (value.abs() / power_of_two(exponent - self.mantissa_bits as i32)).round_ties_even();
            (((exponent + self.bias - 1) as u64) << self.mantissa_bits) + significand as u64
        } else {
            u64::MAX
        };
        match self.specials {
            Specials::Ieee if value.is_nan() => sign | (self.largest() + 1) | (1 << (self.mantissa_bits - 1)),
            Specials::Ieee | Specials::TopIsNan => sign | magnitude.min(self.largest() + 1),
            Specials::NegativeZeroIsNan if magnitude > self.largest() => self.sign_bit(),
            Specials::NegativeZeroIsNan if magnitude == 0 => 0,
            Specials::None if value.is_nan() => self.sign_bit(),
            Specials::NegativeZeroIsNan | Specials::None => sign | magnitude.min(self.largest()),
        }
    }
}

impl ElementType {
    /// The bits that a value of a real type uses. Integers narrower than a byte keep the rest of it zero.
    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.real().bits()).unwrap_or(0)
    }

    /// The stored bits of a float's fraction, and 0 for other types.
    pub fn mantissa_bits(self) -> u32 {
        match self.real() {
            F64 => 52,
            F32 => 23,
            other => Narrow::of(other).map_or(0, |narrow| narrow.mantissa_bits),
        }
    }

    /// The least and greatest value of an integer type or `pred`.
    pub fn integer_range(self) -> (i128, i128) {
        let mask = i128::from(self.mask());
        match self {
            Pred => (0, 1),
            _ if self.is_signed() => (-(mask / 2) - 1, mask / 2),
            _ => (0, mask),
        }
    }

    /// The value of an integer or `pred` with these bits.
    pub fn decode_integer(self, bits: u64) -> i128 {
        let value = i128::from(bits & self.mask());
        if self.is_signed() && value > self.integer_range().1 { value - i128::from(self.mask()) - 1 } else { value }
    }

    /// The value with these bits, rounded only for 64-bit integers. A complex type stands for one of its parts.
    pub fn decode(self, bits: u64) -> f64 {
        match self.real() {
            F64 => f64::from_bits(bits),
            F32 => f64::from(f32::from_bits(bits as u32)),
            F8E8M0FNU if bits & 0xff == 0xff => f64::NAN,
            F8E8M0FNU => power_of_two((bits & 0xff) as i32 - 127),
            other => Narrow::of(other).map_or_else(|| other.decode_integer(bits) as f64, |narrow| narrow.decode(bits)),
        }
    }

    /// The bits of `value` converted as XLA converts: floats round to even, integers truncate and saturate.
    pub fn encode(self, value: f64) -> u64 {
        match self.real() {
            F64 => value.to_bits(),
            F32 => u64::from((value as f32).to_bits()),
            Pred => u64::from(value != 0.0),
            F8E8M0FNU if value > 0.0 && value.is_finite() => {
                let rounds_up = (value.to_bits() >> 51) & 1;
                (exponent_of(value) + rounds_up as i32 + 127).clamp(0, 0xff) as u64
            }
            F8E8M0FNU => 0xff,
            other => match Narrow::of(other) {
                Some(narrow) => narrow.encode(value),
                None => {
                    let (least, greatest) = other.integer_range();
                    (value as i128).clamp(least, greatest) as u64 & other.mask()
                }
            },
        }
    }

    /// Appends one real value, or one part of a complex one, to little-endian storage.
    pub(crate) fn push_bits(self, bits: u64, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&bits.to_le_bytes()[..self.real().bytes() as usize]);
    }

    /// The bits of a decimal number, or `None` if it is not a value of this type.
    pub(crate) fn parse_decimal(self, word: &str) -> Option<u64> {
        match self.real() {
            Pred if word == "true" => Some(1),
            Pred if word == "false" => Some(0),
            // Going through f64 would round twice.
            F32 => word.parse::<f32>().ok().map(|value| u64::from(value.to_bits())),
            float if float.is_float() => word.parse().ok().map(|value| float.encode(value)),
            integer => {
                let (least, greatest) = integer.integer_range();
                let value = word.parse::<i128>().ok().filter(|value| (least..=greatest).contains(value))?;
                Some(value as u64 & integer.mask())
            }
        }
    }
}
