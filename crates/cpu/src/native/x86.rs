//! AVX-512 and AVX2 machine code.
//!
//! A routine follows the System V convention: `rdi` holds the views, `rsi` the rows, `rdx` the lanes, `rcx` the spill
//! area, and `r8` the address of the partial vector's mask. `rax` is the current lane and `r10` the rows that are left.

use std::mem::offset_of;

use super::program::{Program, Source, Stream};
use super::target::{Label, Reach, Register, SLOT_BYTES, Target};
use crate::simd::View;
use crate::simd::word::{Primitive, Test};

const LANE: u8 = 0;
const SPILLS: u8 = 1;
const LANES: u8 = 2;
const ROWS: u8 = 6;
const VIEWS: u8 = 7;
const MASK_ADDRESS: u8 = 8;
const ROWS_LEFT: u8 = 10;
const TEMPORARY: u8 = 11;
/// The addresses of the first streams. All but two registers belong to the caller.
const STREAMS: [u8; 8] = [8, 9, 3, 5, 12, 13, 14, 15];
/// Mask registers: the outcome of a test, and the lanes of the partial vector.
const TESTED: u8 = 1;
const PARTIAL: u8 = 2;

/// The opcode map, the prefix and the opcode, numbered as in a VEX prefix.
#[derive(Clone, Copy)]
struct Opcode(u8, u8, u8);

const LOAD: Opcode = Opcode(1, 0, 0x10);
const STORE: Opcode = Opcode(1, 0, 0x11);
const BROADCAST: Opcode = Opcode(2, 1, 0x18);
const ADD: Opcode = Opcode(1, 0, 0x58);
const AND: Opcode = Opcode(1, 0, 0x54);
const OR: Opcode = Opcode(1, 0, 0x56);
const MAXIMUM: Opcode = Opcode(1, 0, 0x5f);
const MINIMUM: Opcode = Opcode(1, 0, 0x5d);
const COMPARE: Opcode = Opcode(1, 0, 0xc2);
const UNORDERED: u8 = 3;
const SIGNS_TO_MASK: Opcode = Opcode(2, 2, 0x39);
const MASK_TO_LANES: Opcode = Opcode(2, 2, 0x38);
const BLEND_BY_MASK: Opcode = Opcode(2, 1, 0x65);
const BLEND_BY_SIGNS: Opcode = Opcode(3, 1, 0x4a);

#[derive(Clone, Copy)]
enum Operand {
    Register(u8),
    /// A base, the log of what the current lane is multiplied by if it is added, and a displacement.
    Memory(u8, Option<u8>, usize),
    Constant(u32),
}

impl Operand {
    /// The two bits above the three that the operand's own byte holds.
    fn high_bits(self) -> u8 {
        match self {
            Self::Register(register) | Self::Memory(register, ..) => register >> 3,
            Self::Constant(_) => 0,
        }
    }
}

pub struct X86 {
    /// Whether it is AVX-512.
    wide: bool,
    sources: Vec<Source>,
    is_streaming: bool,
    code: Vec<u8>,
    /// Each use of a constant, with the end of the instruction that uses it.
    constants: Vec<(u32, usize)>,
}

impl X86 {
    pub fn new(wide: bool) -> Self {
        Self { wide, sources: Vec::new(), is_streaming: false, code: Vec::new(), constants: Vec::new() }
    }

    fn operands(&mut self, register: u8, operand: Operand) {
        let register = (register & 7) << 3;
        match operand {
            Operand::Register(other) => self.code.push(0xc0 | register | other & 7),
            Operand::Memory(base, scale, displacement) => {
                let address = scale.map_or(0x20, |scale| scale << 6 | LANE << 3) | base & 7;
                if displacement == 0 {
                    self.code.extend([0x44 | register, address, 0]);
                } else {
                    self.code.extend([0x84 | register, address]);
                    self.code.extend((displacement as u32).to_le_bytes());
                }
            }
            Operand::Constant(bits) => {
                self.code.extend([0x05 | register, 0, 0, 0, 0]);
                self.constants.push((bits, self.code.len()));
            }
        }
    }

    /// An instruction on 64-bit integers.
    fn integer(&mut self, opcode: u8, register: u8, operand: Operand) {
        self.code.extend([0x48 | register >> 3 << 2 | operand.high_bits(), opcode]);
        self.operands(register, operand);
    }

    fn vector(&mut self, opcode: Opcode, out: u8, first: u8, second: Operand) {
        self.masked(opcode, out, first, second, 0);
    }

    /// `mask` is the last byte of an EVEX prefix: a mask register, and the top bit if other lanes become zero.
    fn masked(&mut self, Opcode(map, prefix, opcode): Opcode, out: u8, first: u8, second: Operand, mask: u8) {
        let (extensions, first_low) = ((out >> 3 & 1) << 7 | second.high_bits() << 5, (!first & 15) << 3);
        if self.wide {
            let extensions = !(extensions | out >> 4 << 4) & 0xf0;
            self.code.extend([0x62, extensions | map, first_low | 4 | prefix, 0x40 | (!first >> 4 & 1) << 3 | mask]);
        } else {
            self.code.extend([0xc4, !extensions & 0xe0 | map, first_low | 4 | prefix]);
        }
        self.code.push(opcode);
        self.operands(out, second);
    }

    fn between(&mut self, opcode: Opcode, out: u8, first: u8, second: u8) {
        self.vector(opcode, out, first, Operand::Register(second));
    }

    fn with_byte(&mut self, opcode: Opcode, out: u8, [first, second]: [u8; 2], byte: u8) {
        self.between(opcode, out, first, second);
        self.code.push(byte);
    }

    /// Returns the end of the instruction.
    fn jump(&mut self, condition: u8, to: Label) -> usize {
        self.code.extend([0x0f, 0x80 | condition, 0, 0, 0, 0]);
        self.point(self.code.len(), to);
        self.code.len()
    }

    /// Sets the displacement that ends at `end`.
    fn point(&mut self, end: usize, to: usize) {
        self.code[end - 4..end].copy_from_slice(&(to.wrapping_sub(end) as u32).to_le_bytes());
    }

    /// Two vector registers that are never dealt out.
    fn spare(&self) -> [u8; 2] {
        [0, 1].map(|at| self.registers() as u8 + at)
    }

    /// Where a stream's address is kept. The first slot is the partial vector's mask.
    fn home(stream: usize) -> Operand {
        match STREAMS.get(stream) {
            Some(&register) => Operand::Register(register),
            None => Operand::Memory(SPILLS, None, SLOT_BYTES + 8 * (stream - STREAMS.len())),
        }
    }

    fn address(&mut self, stream: Stream, reach: Reach) -> Operand {
        let base = STREAMS.get(stream.position).copied().unwrap_or_else(|| {
            self.integer(0x8b, TEMPORARY, Self::home(stream.position));
            TEMPORARY
        });
        let (scale, vector) = (Some(stream.bytes.ilog2() as u8), self.lanes() * stream.bytes);
        match reach {
            Reach::Whole(ahead) => Operand::Memory(base, scale, ahead * vector),
            Reach::Partial => Operand::Memory(base, scale, 0),
            Reach::First => Operand::Memory(base, None, 0),
            Reach::Fixed(ahead) => Operand::Memory(base, None, ahead * vector),
        }
    }

    /// Puts the partial vector's mask in a spare register, for AVX2.
    fn partial_mask(&mut self) -> u8 {
        self.reload(self.spare()[0], 0);
        self.spare()[0]
    }

    fn saved_registers(&self) -> impl DoubleEndedIterator<Item = u8> + use<> {
        STREAMS.into_iter().take(self.sources.len()).skip(2)
    }

    fn compare_remaining(&mut self, needed: usize) {
        self.integer(0x8d, TEMPORARY, Operand::Memory(LANE, None, needed));
        self.integer(0x3b, TEMPORARY, Operand::Register(LANES));
    }

    /// Into a mask register for AVX-512, and a vector register for AVX2.
    fn test(&mut self, out: u8, test: Test, a: u8, b: u8) {
        match test {
            Test::Equal => self.with_byte(COMPARE, out, [a, b], 0),
            Test::Less => self.with_byte(COMPARE, out, [a, b], 0x11),
            Test::LessOrEqual => self.with_byte(COMPARE, out, [a, b], 0x12),
            Test::SameBits => self.between(Opcode(1, 1, 0x76), out, a, b),
            Test::LessSigned => self.between(Opcode(1, 1, 0x66), out, b, a),
        }
    }

    /// `opcode` is the form that multiplies by its output and adds its last operand.
    fn fused(&mut self, opcode: u8, out: u8, [a, b, c]: [u8; 3]) {
        if out == a || out == b {
            return self.between(Opcode(2, 1, opcode), out, if out == a { b } else { a }, c);
        }
        self.copy(out, c, false);
        self.between(Opcode(2, 1, opcode + 0x10), out, a, b);
    }

    /// The hardware's own maximum and minimum give their second operand for a NaN, and for zeros of either sign.
    fn extreme(&mut self, out: u8, a: u8, b: u8, is_maximum: bool) {
        let [one, other] = self.spare();
        if self.wide {
            self.with_byte(COMPARE, TESTED, [a, b], UNORDERED);
            self.with_byte(Opcode(3, 1, 0x50), one, [a, b], 4 | u8::from(is_maximum));
            self.masked(ADD, one, a, Operand::Register(b), TESTED);
            return self.copy(out, one, false);
        }
        let (extreme, tie) = if is_maximum { (MAXIMUM, AND) } else { (MINIMUM, OR) };
        self.between(extreme, one, a, b);
        self.between(extreme, other, b, a);
        self.between(tie, one, one, other);
        self.with_byte(COMPARE, other, [a, b], UNORDERED);
        self.between(ADD, out, a, b);
        self.with_byte(BLEND_BY_SIGNS, out, [one, out], other << 4);
    }
}

impl Target for X86 {
    fn lanes(&self) -> usize {
        if self.wide { 16 } else { 8 }
    }

    fn partial_lanes(&self) -> usize {
        self.lanes()
    }

    fn registers(&self) -> usize {
        if self.wide { 31 } else { 14 }
    }

    fn enter(&mut self, program: &Program) -> usize {
        self.sources.clone_from(&program.sources);
        self.is_streaming = program.is_streaming;
        self.saved_registers().for_each(|register| self.code.extend([0x40 | register >> 3, 0x50 | register & 7]));
        if program.lanes.is_some() {
            self.vector(LOAD, 0, 0, Operand::Memory(MASK_ADDRESS, None, 0));
            match self.wide {
                true => self.between(SIGNS_TO_MASK, PARTIAL, 0, 0),
                false => self.spill(0, 0),
            }
        }
        1 + (8 * self.sources.len()).div_ceil(SLOT_BYTES)
    }

    fn leave(&mut self) -> Vec<u8> {
        const CLEAR_UPPER_HALVES: [u8; 3] = [0xc5, 0xf8, 0x77];
        self.saved_registers().rev().for_each(|register| self.code.extend([0x40 | register >> 3, 0x58 | register & 7]));
        self.code.extend(CLEAR_UPPER_HALVES);
        self.code.push(0xc3);
        self.code.resize(self.code.len().next_multiple_of(4), 0xcc);
        let mut uses = std::mem::take(&mut self.constants);
        uses.sort_unstable();
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            uses.iter().for_each(|&(_, end)| self.point(end, self.code.len()));
            self.code.extend(uses[0].0.to_le_bytes());
        }
        std::mem::take(&mut self.code)
    }

    fn rewind(&mut self) {
        for (stream, source) in self.sources.clone().into_iter().enumerate() {
            let register = STREAMS.get(stream).copied().unwrap_or(TEMPORARY);
            let at = source.slot * size_of::<View>() + offset_of!(View, at);
            self.integer(0x8b, register, Operand::Memory(VIEWS, None, at));
            if register == TEMPORARY {
                self.integer(0x89, TEMPORARY, Self::home(stream));
            }
        }
    }

    fn begin_rows(&mut self) -> Label {
        self.integer(0x8b, ROWS_LEFT, Operand::Register(ROWS));
        self.code.len()
    }

    fn end_rows(&mut self, start: Label) {
        const NOT_ZERO: u8 = 5;
        for (stream, source) in self.sources.clone().into_iter().enumerate().filter(|(_, source)| source.by_row) {
            let row = source.slot * size_of::<View>() + offset_of!(View, row);
            self.integer(0x8b, TEMPORARY, Operand::Memory(VIEWS, None, row));
            self.integer(0x01, TEMPORARY, Self::home(stream));
        }
        self.integer(0xff, 1, Operand::Register(ROWS_LEFT));
        self.jump(NOT_ZERO, start);
    }

    fn first_lane(&mut self) {
        self.integer(0x31, LANE, Operand::Register(LANE));
    }

    fn begin_lanes(&mut self, needed: usize) -> Label {
        const ABOVE: u8 = 7;
        self.compare_remaining(needed);
        self.jump(ABOVE, 0)
    }

    fn end_lanes(&mut self, start: Label, needed: usize, step: usize) {
        const NOT_ABOVE: u8 = 6;
        self.integer(0x81, 0, Operand::Register(LANE));
        self.code.extend((step as u32).to_le_bytes());
        self.compare_remaining(needed);
        let end = self.jump(NOT_ABOVE, start);
        self.point(start, end);
    }

    fn constant(&mut self, out: Register, bits: u32) {
        self.vector(BROADCAST, out, 0, Operand::Constant(bits));
    }

    fn uniform(&mut self, out: Register, stream: Stream) {
        let address = self.address(stream, Reach::Fixed(0));
        self.vector(BROADCAST, out, 0, address);
    }

    fn load(&mut self, out: Register, stream: Stream, reach: Reach) {
        let address = self.address(stream, reach);
        let opcode = [Opcode(2, 1, 0x31), Opcode(2, 1, 0x33), LOAD][stream.bytes.ilog2() as usize];
        match (reach, self.wide) {
            (Reach::Partial, true) => self.masked(opcode, out, 0, address, 0x80 | PARTIAL),
            (Reach::Partial, false) => {
                let mask = self.partial_mask();
                self.vector(Opcode(2, 1, 0x2c), out, mask, address);
            }
            _ => self.vector(opcode, out, 0, address),
        }
    }

    fn store(&mut self, value: Register, stream: Stream, reach: Reach) {
        let address = self.address(stream, reach);
        let opcode = [Opcode(2, 2, 0x31), Opcode(2, 2, 0x33), STORE][stream.bytes.ilog2() as usize];
        match (reach, self.wide) {
            (Reach::Partial, true) => self.masked(opcode, value, 0, address, PARTIAL),
            (Reach::Partial, false) => {
                let mask = self.partial_mask();
                self.vector(Opcode(2, 1, 0x2e), value, mask, address);
            }
            (Reach::First, _) => self.vector(Opcode(1, 2, 0x11), value, 0, address),
            _ if self.is_streaming => self.vector(Opcode(1, 0, 0x2b), value, 0, address),
            _ => self.vector(opcode, value, 0, address),
        }
    }

    fn spill(&mut self, value: Register, slot: usize) {
        self.vector(STORE, value, 0, Operand::Memory(SPILLS, None, slot * SLOT_BYTES));
    }

    fn reload(&mut self, out: Register, slot: usize) {
        self.vector(LOAD, out, 0, Operand::Memory(SPILLS, None, slot * SLOT_BYTES));
    }

    fn copy(&mut self, out: Register, value: Register, partial: bool) {
        match (partial, self.wide) {
            _ if out == value => {}
            (false, _) => self.between(LOAD, out, 0, value),
            (true, true) => self.masked(LOAD, out, 0, Operand::Register(value), PARTIAL),
            (true, false) => {
                let mask = self.partial_mask();
                self.with_byte(BLEND_BY_SIGNS, out, [out, value], mask << 4);
            }
        }
    }

    fn apply(&mut self, out: Register, primitive: Primitive, [a, b, c]: [Register; 3]) {
        use Primitive::*;
        const ROUND: Opcode = Opcode(3, 1, 0x08);
        let opcode = match primitive {
            Add => ADD,
            Subtract => Opcode(1, 0, 0x5c),
            Multiply => Opcode(1, 0, 0x59),
            Divide => Opcode(1, 0, 0x5e),
            AtLeast => MAXIMUM,
            AtMost => MINIMUM,
            AddIntegers => Opcode(1, 1, 0xfe),
            SubtractIntegers => Opcode(1, 1, 0xfa),
            MultiplyIntegers => Opcode(2, 1, 0x40),
            MaximumSigned => Opcode(2, 1, 0x3d),
            MinimumSigned => Opcode(2, 1, 0x39),
            MaximumUnsigned => Opcode(2, 1, 0x3f),
            MinimumUnsigned => Opcode(2, 1, 0x3b),
            And => AND,
            Or => OR,
            Xor => Opcode(1, 0, 0x57),
            ShiftLeft => Opcode(2, 1, 0x47),
            ShiftRight => Opcode(2, 1, 0x45),
            ShiftRightSigned => Opcode(2, 1, 0x46),
            Sqrt => return self.between(Opcode(1, 0, 0x51), out, 0, a),
            FromInteger => return self.between(Opcode(1, 0, 0x5b), out, 0, a),
            ToInteger => return self.between(Opcode(1, 2, 0x5b), out, 0, a),
            RoundEven => return self.with_byte(ROUND, out, [0, a], 8),
            Floor => return self.with_byte(ROUND, out, [0, a], 9),
            Ceil => return self.with_byte(ROUND, out, [0, a], 10),
            MultiplyAdd => return self.fused(0xa8, out, [a, b, c]),
            MultiplySubtract => return self.fused(0xaa, out, [a, b, c]),
            SubtractProduct => return self.fused(0xac, out, [a, b, c]),
            Maximum | Minimum => return self.extreme(out, a, b, primitive == Maximum),
            Compare(test) if self.wide => {
                self.test(TESTED, test, a, b);
                return self.between(MASK_TO_LANES, out, 0, TESTED);
            }
            Compare(test) => return self.test(out, test, a, b),
            Blend if self.wide => {
                self.between(SIGNS_TO_MASK, TESTED, 0, a);
                return self.masked(BLEND_BY_MASK, out, c, Operand::Register(b), TESTED);
            }
            Blend => return self.with_byte(BLEND_BY_SIGNS, out, [c, b], a << 4),
        };
        self.between(opcode, out, a, b);
    }

    fn shift(&mut self, out: Register, primitive: Primitive, value: Register, count: u8) {
        let kind = match primitive {
            Primitive::ShiftLeft => 6,
            Primitive::ShiftRight => 2,
            _ => 4,
        };
        self.with_byte(Opcode(1, 1, 0x72), kind, [out, value], count);
    }

    fn choose(&mut self, out: Register, test: Test, [a, b, holds, fails]: [Register; 4]) {
        let tested = if self.wide { TESTED } else { self.spare()[0] };
        self.test(tested, test, a, b);
        match self.wide {
            true => self.masked(BLEND_BY_MASK, out, fails, Operand::Register(holds), TESTED),
            false => self.with_byte(BLEND_BY_SIGNS, out, [fails, holds], tested << 4),
        }
    }
}
