//! What the code generator asks of an instruction set.

use super::program::{Program, Stream};
use crate::simd::word::{Primitive, Test};

/// A vector register, below [`Target::registers`].
pub type Register = u8;
/// A position in the code.
pub type Label = usize;

/// The bytes of the spill area that one vector takes.
pub const SLOT_BYTES: usize = 64;

/// Which lanes of the current row a load or store reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The whole vector that comes so many after the current one.
    Whole(usize),
    /// The first [`Target::partial_lanes`] of the current vector, as far as the row goes.
    Partial,
    /// Only the first lane of the row, which is four bytes. Only for stores.
    First,
    /// The whole vector that comes so many after the row's start.
    Fixed(usize),
}

/// An assembler for one routine. Any register that it is given may be the same as any other.
pub trait Target {
    /// Of four bytes, in one vector.
    fn lanes(&self) -> usize;
    /// The most that a partial vector takes of a row.
    fn partial_lanes(&self) -> usize;
    fn registers(&self) -> usize;

    /// Begins the routine. Returns the spill slots that the target takes for itself, which are the first.
    fn enter(&mut self, program: &Program) -> usize;
    fn leave(&mut self) -> Vec<u8>;

    /// Points each stream at its first row.
    fn rewind(&mut self);
    fn begin_rows(&mut self) -> Label;
    /// Steps each stream to its next row, and repeats if there is one.
    fn end_rows(&mut self, start: Label);
    fn first_lane(&mut self);
    /// Begins a loop that runs while so many lanes are left in the row.
    fn begin_lanes(&mut self, needed: usize) -> Label;
    fn end_lanes(&mut self, start: Label, needed: usize, step: usize);

    fn constant(&mut self, out: Register, bits: u32);
    fn uniform(&mut self, out: Register, stream: Stream);
    fn load(&mut self, out: Register, stream: Stream, reach: Reach);
    fn store(&mut self, value: Register, stream: Stream, reach: Reach);
    fn spill(&mut self, value: Register, slot: usize);
    fn reload(&mut self, out: Register, slot: usize);
    /// With `partial`, only the lanes that [`Reach::Partial`] has.
    fn copy(&mut self, out: Register, value: Register, partial: bool);
    fn apply(&mut self, out: Register, primitive: Primitive, operands: [Register; 3]);
    /// By 1 to 31 bits.
    fn shift(&mut self, out: Register, primitive: Primitive, value: Register, count: u8);
    fn choose(&mut self, out: Register, test: Test, operands: [Register; 4]);
}
