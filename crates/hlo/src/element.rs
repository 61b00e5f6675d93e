crate::named_enum! {
    /// The type of an array's elements.
    ElementType {
        Pred = "pred",
        S2 = "s2", S4 = "s4", S8 = "s8", S16 = "s16", S32 = "s32", S64 = "s64",
        U2 = "u2", U4 = "u4", U8 = "u8", U16 = "u16", U32 = "u32", U64 = "u64",
        F4E2M1FN = "f4e2m1fn",
        F8E3M4 = "f8e3m4", F8E4M3 = "f8e4m3", F8E4M3FN = "f8e4m3fn", F8E4M3FNUZ = "f8e4m3fnuz",
        F8E4M3B11FNUZ = "f8e4m3b11fnuz", F8E5M2 = "f8e5m2", F8E5M2FNUZ = "f8e5m2fnuz", F8E8M0FNU = "f8e8m0fnu",
        F16 = "f16", BF16 = "bf16", F32 = "f32", F64 = "f64",
        C64 = "c64", C128 = "c128",
        Token = "token",
    }
}

use ElementType::*;

impl ElementType {
    /// The width of a value. A `pred` counts as a byte, as in XLA.
    pub fn bits(self) -> u32 {
        match self {
            Token => 0,
            S2 | U2 => 2,
            S4 | U4 | F4E2M1FN => 4,
            Pred | S8 | U8 => 8,
            F8E3M4 | F8E4M3 | F8E4M3FN | F8E4M3FNUZ | F8E4M3B11FNUZ | F8E5M2 | F8E5M2FNUZ | F8E8M0FNU => 8,
            S16 | U16 | F16 | BF16 => 16,
            S32 | U32 | F32 => 32,
            S64 | U64 | F64 | C64 => 64,
            C128 => 128,
        }
    }

    /// The storage of one element. Types narrower than a byte take a whole one.
    pub fn bytes(self) -> u64 {
        u64::from(self.bits().div_ceil(8))
    }

    pub fn is_signed(self) -> bool {
        matches!(self, S2 | S4 | S8 | S16 | S32 | S64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, U2 | U4 | U8 | U16 | U32 | U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    pub fn is_complex(self) -> bool {
        matches!(self, C64 | C128)
    }

    /// Whether this is a real floating-point type.
    pub fn is_float(self) -> bool {
        !(self.is_integer() || self.is_complex() || matches!(self, Pred | Token))
    }

    /// Whether this is a float of at most 8 bits or an integer of fewer.
    pub fn is_tiny(self) -> bool {
        (self.is_float() && self.bits() <= 8) || (self.is_integer() && self.bits() < 8)
    }

    /// The complex type whose parts hold this type's values.
    pub fn complex(self) -> Self {
        if self.real() == F64 { C128 } else { C64 }
    }

    /// The type of a complex number's parts; any other type is its own.
    pub fn real(self) -> Self {
        match self {
            C64 => F32,
            C128 => F64,
            other => other,
        }
    }
}
