//! NEON machine code.
//!
//! A routine follows the standard convention: `x0` holds the views, `x1` the rows, `x2` the lanes and `x3` the spill
//! area. There are no masked loads, so a partial vector is one lane, and a row may end with several.

use std::mem::offset_of;

use super::program::{Program, Source, Stream};
use super::target::{Label, Reach, Register, SLOT_BYTES, Target};
use crate::simd::View;
use crate::simd::word::{Primitive, Test};

const VIEWS: u8 = 0;
const ROWS: u8 = 1;
const LANES: u8 = 2;
const SPILLS: u8 = 3;
const LANE: u8 = 4;
const ROWS_LEFT: u8 = 5;
/// The addresses of the first streams.
const STREAMS: [u8; 10] = [6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
const OTHER: u8 = 16;
const TEMPORARY: u8 = 17;
const ZERO: u8 = 31;
/// A vector register that is never dealt out.
const SPARE: u8 = 31;

const ADD_INTEGERS: u32 = 0x8b00_0000;
const ADD_CONSTANT: u32 = 0x9100_0000;
const OR_INTEGERS: u32 = 0xaa00_0000;
/// Stores to a base plus a register. [`LOADS`] turns any store into its load.
const STORE_INTEGER: u32 = 0xf820_6800;
const STORE_VECTOR: u32 = 0x3ca0_6800;
const LOADS: u32 = 1 << 22;
const BRANCH: u32 = 0x1400_0000;
const NEGATE_FLOATS: u32 = 0x6ea0_f800;
const FUSED_ADD: u32 = 0x4e20_cc00;
const FUSED_SUBTRACT: u32 = 0x4ea0_cc00;
const MINIMUM_UNSIGNED: u32 = 0x6ea0_6c00;
const OR: u32 = 0x4ea0_1c00;

#[derive(Default)]
pub struct Arm {
    sources: Vec<Source>,
    code: Vec<u32>,
}

impl Arm {
    fn emit(&mut self, opcode: u32, out: u8, a: u8, b: u8) {
        self.code.push(opcode | u32::from(b) << 16 | u32::from(a) << 5 | u32::from(out));
    }

    fn set(&mut self, out: u8, value: u32) {
        self.emit(0x5280_0000 | (value & 0xffff) << 5, out, 0, 0);
        if value > 0xffff {
            self.emit(0x72a0_0000 | value >> 16 << 5, out, 0, 0);
        }
    }

    /// A load or store at `base` plus `offset`.
    fn transfer(&mut self, opcode: u32, register: u8, base: u8, offset: usize) {
        self.set(OTHER, offset as u32);
        self.emit(opcode, register, base, OTHER);
    }

    /// The low halves of eight vector registers belong to the caller. They are kept in the first slot.
    fn keep_callers(&mut self, loads: u32) {
        (0..4).for_each(|pair| {
            self.code.push(
                0x6d00_0000 | loads | (2 * pair) << 15 | (9 + 2 * pair) << 10 | u32::from(SPILLS) << 5 | (8 + 2 * pair),
            )
        });
    }

    fn home(stream: usize) -> usize {
        SLOT_BYTES + 8 * (stream - STREAMS.len())
    }

    fn base(&mut self, stream: usize) -> u8 {
        STREAMS.get(stream).copied().unwrap_or_else(|| {
            self.transfer(STORE_INTEGER | LOADS, TEMPORARY, SPILLS, Self::home(stream));
            TEMPORARY
        })
    }

    fn keep_base(&mut self, stream: usize) {
        if stream >= STREAMS.len() {
            self.transfer(STORE_INTEGER, TEMPORARY, SPILLS, Self::home(stream));
        }
    }

    fn access(&mut self, loads: u32, register: u8, stream: Stream, reach: Reach) {
        /// By the log of the bytes.
        const STORES: [u32; 5] = [0x3d00_0000, 0x7d00_0000, 0xbd00_0000, 0xfd00_0000, 0x3d80_0000];
        let (mut base, scale) = (self.base(stream.position), stream.bytes.ilog2());
        if !matches!(reach, Reach::Fixed(_) | Reach::First) {
            self.emit(ADD_INTEGERS | scale << 10, TEMPORARY, base, LANE);
            base = TEMPORARY;
        }
        let opcode = match reach {
            Reach::Whole(ahead) | Reach::Fixed(ahead) => STORES[scale as usize + 2] | (ahead as u32) << 10,
            Reach::Partial | Reach::First => STORES[scale as usize],
        };
        self.emit(opcode | loads, register, base, 0);
    }

    /// A conditional branch reaches only a megabyte, so this skips over a plain one unless `condition` holds.
    fn jump(&mut self, condition: u32, to: Label) -> Label {
        self.code.extend([0x5400_0040 | condition ^ 1, BRANCH]);
        self.point(self.code.len(), to);
        self.code.len()
    }

    fn point(&mut self, end: usize, to: usize) {
        self.code[end - 1] = BRANCH | to.wrapping_sub(end - 1) as u32 & 0x03ff_ffff;
    }

    fn compare_remaining(&mut self, needed: usize) {
        self.emit(ADD_CONSTANT | (needed as u32) << 10, TEMPORARY, LANE, 0);
        self.emit(0xeb00_0000, ZERO, TEMPORARY, LANES);
    }

    /// For an instruction that overwrites `first`.
    fn in_place(&mut self, opcode: u32, out: u8, first: u8, [a, b]: [u8; 2]) {
        let into = if out == first || (out != a && out != b) { out } else { SPARE };
        self.copy(into, first, false);
        self.emit(opcode, into, a, b);
        self.copy(out, into, false);
    }

    /// The hardware reads only the count's low byte, and shifts right where that is negative.
    fn shift_by(&mut self, opcode: u32, out: u8, [value, count]: [u8; 2], is_right: bool) {
        const SET_TO_32: u32 = 0x4f01_0400;
        self.emit(SET_TO_32, SPARE, 0, 0);
        self.emit(MINIMUM_UNSIGNED, SPARE, SPARE, count);
        if is_right {
            self.emit(0x6ea0_b800, SPARE, SPARE, 0);
        }
        self.emit(opcode, out, value, SPARE);
    }
}

impl Target for Arm {
    fn lanes(&self) -> usize {
        4
    }

    fn partial_lanes(&self) -> usize {
        1
    }

    fn registers(&self) -> usize {
        SPARE.into()
    }

    fn enter(&mut self, program: &Program) -> usize {
        self.sources.clone_from(&program.sources);
        self.keep_callers(0);
        1 + (8 * self.sources.len()).div_ceil(SLOT_BYTES)
    }

    fn leave(&mut self) -> Vec<u8> {
        const RETURN: u32 = 0xd65f_03c0;
        self.keep_callers(LOADS);
        self.code.iter().chain(&[RETURN]).flat_map(|word| word.to_le_bytes()).collect()
    }

    fn rewind(&mut self) {
        for (stream, source) in self.sources.clone().into_iter().enumerate() {
            let register = STREAMS.get(stream).copied().unwrap_or(TEMPORARY);
            self.transfer(
                STORE_INTEGER | LOADS,
                register,
                VIEWS,
                source.slot * size_of::<View>() + offset_of!(View, at),
            );
            self.keep_base(stream);
        }
    }

    fn begin_rows(&mut self) -> Label {
        self.emit(OR_INTEGERS, ROWS_LEFT, ZERO, ROWS);
        self.code.len()
    }

    fn end_rows(&mut self, start: Label) {
        const NOT_ZERO: u32 = 1;
        for (stream, source) in self.sources.clone().into_iter().enumerate().filter(|(_, source)| source.by_row) {
            let base = self.base(stream);
            self.transfer(STORE_INTEGER | LOADS, OTHER, VIEWS, source.slot * size_of::<View>() + offset_of!(View, row));
            self.emit(ADD_INTEGERS, base, base, OTHER);
            self.keep_base(stream);
        }
        self.emit(0xf100_0400, ROWS_LEFT, ROWS_LEFT, 0);
        self.jump(NOT_ZERO, start);
    }

    fn first_lane(&mut self) {
        self.set(LANE, 0);
    }

    fn begin_lanes(&mut self, needed: usize) -> Label {
        const ABOVE: u32 = 8;
        self.compare_remaining(needed);
        self.jump(ABOVE, 0)
    }

    fn end_lanes(&mut self, start: Label, needed: usize, step: usize) {
        const NOT_ABOVE: u32 = 9;
        self.emit(ADD_CONSTANT | (step as u32) << 10, LANE, LANE, 0);
        self.compare_remaining(needed);
        let end = self.jump(NOT_ABOVE, start);
        self.point(start, end);
    }

    fn constant(&mut self, out: Register, bits: u32) {
        self.set(TEMPORARY, bits);
        self.emit(0x4e04_0c00, out, TEMPORARY, 0);
    }

    fn uniform(&mut self, out: Register, stream: Stream) {
        let base = self.base(stream.position);
        self.emit(0x4d40_c800, out, base, 0);
    }

    fn load(&mut self, out: Register, stream: Stream, reach: Reach) {
        self.access(LOADS, out, stream, reach);
        [0x2f08_a400, 0x2f10_a400][stream.bytes.ilog2() as usize..]
            .iter()
            .for_each(|&widen| self.emit(widen, out, out, 0));
    }

    fn store(&mut self, mut value: Register, stream: Stream, reach: Reach) {
        for &narrow in [0x0e21_2800, 0x0e61_2800][stream.bytes.ilog2() as usize..].iter().rev() {
            self.emit(narrow, SPARE, value, 0);
            value = SPARE;
        }
        self.access(0, value, stream, reach);
    }

    fn spill(&mut self, value: Register, slot: usize) {
        self.transfer(STORE_VECTOR, value, SPILLS, slot * SLOT_BYTES);
    }

    fn reload(&mut self, out: Register, slot: usize) {
        self.transfer(STORE_VECTOR | LOADS, out, SPILLS, slot * SLOT_BYTES);
    }

    fn copy(&mut self, out: Register, value: Register, partial: bool) {
        match partial {
            _ if out == value => {}
            true => self.emit(0x6e04_0400, out, value, 0),
            false => self.emit(OR, out, value, value),
        }
    }

    fn apply(&mut self, out: Register, primitive: Primitive, [a, b, c]: [Register; 3]) {
        use Primitive::*;
        let (opcode, a, b) = match primitive {
            Add => (0x4e20_d400, a, b),
            Subtract => (0x4ea0_d400, a, b),
            Multiply => (0x6e20_dc00, a, b),
            Divide => (0x6e20_fc00, a, b),
            Maximum | AtLeast => (0x4e20_f400, a, b),
            Minimum | AtMost => (0x4ea0_f400, a, b),
            Sqrt => (0x6ea1_f800, a, 0),
            RoundEven => (0x4e21_8800, a, 0),
            Floor => (0x4e21_9800, a, 0),
            Ceil => (0x4ea1_8800, a, 0),
            FromInteger => (0x4e21_d800, a, 0),
            ToInteger => (0x4ea1_b800, a, 0),
            AddIntegers => (0x4ea0_8400, a, b),
            SubtractIntegers => (0x6ea0_8400, a, b),
            MultiplyIntegers => (0x4ea0_9c00, a, b),
            MaximumSigned => (0x4ea0_6400, a, b),
            MinimumSigned => (0x4ea0_6c00, a, b),
            MaximumUnsigned => (0x6ea0_6400, a, b),
            MinimumUnsigned => (MINIMUM_UNSIGNED, a, b),
            And => (0x4e20_1c00, a, b),
            Or => (OR, a, b),
            Xor => (0x6e20_1c00, a, b),
            Compare(Test::Equal) => (0x4e20_e400, a, b),
            Compare(Test::Less) => (0x6ea0_e400, b, a),
            Compare(Test::LessOrEqual) => (0x6e20_e400, b, a),
            Compare(Test::SameBits) => (0x6ea0_8c00, a, b),
            Compare(Test::LessSigned) => (0x4ea0_3400, b, a),
            ShiftLeft | ShiftRight => return self.shift_by(0x6ea0_4400, out, [a, b], primitive == ShiftRight),
            ShiftRightSigned => return self.shift_by(0x4ea0_4400, out, [a, b], true),
            MultiplyAdd => return self.in_place(FUSED_ADD, out, c, [a, b]),
            SubtractProduct => return self.in_place(FUSED_SUBTRACT, out, c, [a, b]),
            MultiplySubtract => {
                self.emit(NEGATE_FLOATS, SPARE, c, 0);
                self.emit(FUSED_ADD, SPARE, a, b);
                return self.copy(out, SPARE, false);
            }
            Blend if out == b => (0x6ee0_1c00, c, a),
            Blend if out == c => (0x6ea0_1c00, b, a),
            Blend => return self.in_place(0x6e60_1c00, out, a, [b, c]),
        };
        self.emit(opcode, out, a, b);
    }

    fn shift(&mut self, out: Register, primitive: Primitive, value: Register, count: u8) {
        match primitive {
            Primitive::ShiftLeft => self.emit(0x4f00_5400, out, value, 32 + count),
            Primitive::ShiftRight => self.emit(0x6f00_0400, out, value, 64 - count),
            _ => self.emit(0x4f00_0400, out, value, 64 - count),
        }
    }

    fn choose(&mut self, out: Register, test: Test, [a, b, holds, fails]: [Register; 4]) {
        self.apply(SPARE, Primitive::Compare(test), [a, b, a]);
        self.apply(out, Primitive::Blend, [SPARE, holds, fails]);
    }
}
