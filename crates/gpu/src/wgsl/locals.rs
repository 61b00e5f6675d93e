//! Where a row's locals live: in registers if each invocation loads only what it stored, else in workgroup memory.

use gantry_hlo::ElementType;
use gantry_plan::kernel::{Memory, Type};
use rustc_hash::FxHashMap;

use super::arrays::{Array, View, word_of};
use super::emitter::Emitter;
use super::memory::Write;
use super::position::Position;

/// The locals of the part that is being spelled.
#[derive(Default)]
pub struct Locals {
    /// Which of the workgroup's rows the invocation works on, and how many there are.
    pub row: Position,
    pub rows: u64,
    registers: FxHashMap<(u32, Position), String>,
}

impl Emitter<'_> {
    pub fn is_spilled(&self, local: u32) -> bool {
        self.spilled.contains(&(self.part_number, local))
    }

    /// Moves a local to workgroup memory.
    pub fn spill(&mut self, local: u32) {
        self.stale |= self.spilled.insert((self.part_number, local));
    }

    /// The value that this invocation stored at that very index. If there is none, the local has to be in memory.
    pub(super) fn load_register(&mut self, local: u32, index: &Position) -> Option<String> {
        let value = self.locals.registers.get(&(local, index.clone())).filter(|_| !self.is_spilled(local)).cloned();
        if value.is_none() {
            self.spill(local);
        }
        value
    }

    /// Whether the write went to a register.
    pub(super) fn store_register(&mut self, write: &Write) -> bool {
        let Memory::Local(local) = write.memory else { return false };
        if !self.is_spilled(local) {
            let value = self.code.bind("v", &write.value);
            self.locals.registers.insert((local, write.index.clone()), value);
        }
        !self.is_spilled(local)
    }

    /// The parts of a kernel share their arrays, since a workgroup runs only one part.
    pub(super) fn locate_local(&mut self, local: u32, index: &Position) -> (View, Position) {
        let declared = self.part.locals[local as usize];
        let element = match declared.ty {
            Type::F32 => ElementType::F32,
            Type::I32 => ElementType::S32,
            Type::Bool | Type::U32 => ElementType::U32,
            Type::I64 | Type::U64 | Type::F64 => ElementType::U64,
        };
        let word = word_of(element);
        let words = self.locals.rows * declared.elements * element.bytes() / 4;
        let name = if word == Type::F32 { format!("local{local}") } else { format!("local{local}_{word}") };
        let wanted = Array::new(name, words, word, self.device);
        let array = self.arrays.iter().position(|array| array.name == wanted.name).unwrap_or_else(|| {
            self.arrays.push(wanted.clone());
            self.arrays.len() - 1
        });
        let own = &mut self.arrays[array];
        self.stale |= own.words < words || own.form.width > wanted.form.width;
        own.words = own.words.max(words);
        own.form.width = own.form.width.min(wanted.form.width);
        (View { array, first_word: 0, element, mutable: true }, &self.locals.row * declared.elements + index)
    }
}
