//! Single elements as numbers. An element's bits stand in the low end of a `u64`.

use crate::ElementType::{self, *};

impl ElementType {
    /// The bits that a value of a real type uses. Integers narrower than a byte keep the rest of it zero.
    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.real().bits()).unwrap_or(0)
    }

    /// The stored bits of a float's fraction, and 0 for other types.
    pub fn mantissa_bits(self) -> u32 {
        if self.real().is_float() { self.real().float_format().mantissa_bits } else { 0 }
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
        if self.real().is_float() { self.real().decode_float(bits) } else { self.decode_integer(bits) as f64 }
    }

    /// The bits of `value` converted as XLA converts: floats round to even, integers truncate and saturate.
    pub fn encode(self, value: f64) -> u64 {
        match self.real() {
            Pred => u64::from(value != 0.0),
            float if float.is_float() => float.encode_float(value),
            integer => {
                let (least, greatest) = integer.integer_range();
                (value as i128).clamp(least, greatest) as u64 & integer.mask()
            }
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
