//! What a routine computes for each vector, and the recording of it.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::simd::word::{Lane, Primitive, Test, Word, bits};

/// A position in [`Program::instructions`].
pub type Id = usize;

/// One of the views that a routine is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// Its position among them.
    pub slot: usize,
    /// Otherwise all its rows are alike.
    pub by_row: bool,
}

/// The elements of one of [`Program::sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    pub position: usize,
    /// Of an element: 1, 2 or 4. Loads extend with zeros, and stores truncate.
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    Constant(u32),
    /// The first element of the row, in all lanes.
    Uniform(Stream),
    Load(Stream),
    /// By its position in [`Program::folds`].
    Accumulator(usize),
    Apply(Primitive, [Id; 3]),
    /// By a count from 1 to 31.
    Shift(Primitive, Id, u8),
    /// Compares the first two operands, and takes the third where the test holds and the fourth where it does not.
    Choose(Test, [Id; 4]),
}

impl Instruction {
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Apply(_, operands) => operands,
            Self::Shift(_, operand, _) => std::slice::from_ref(operand),
            Self::Choose(_, operands) => operands,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fold {
    /// Holds the accumulators between calls.
    pub stream: Stream,
    pub next: Id,
    /// A float sum, which each pass starts afresh and then adds to the stream, so that it rounds less.
    pub is_sum: bool,
}

/// What the accumulators gather.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The lanes of each row, into a few vectors.
    Along,
    /// All rows, each lane by itself.
    Down,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// Each after its operands. Some may be dead.
    pub instructions: Vec<Instruction>,
    pub sources: Vec<Source>,
    /// For each vector, they come after all loads.
    pub stores: Vec<(Stream, Id)>,
    /// Whether the stores go past the cache. Their rows must then start on cache lines.
    pub is_streaming: bool,
    pub folds: Vec<Fold>,
    pub direction: Direction,
    /// The lanes that it will mostly be called with, or `None` if it is always one and all that it loads is uniform.
    pub lanes: Option<usize>,
}

#[derive(Default)]
pub struct Recorder {
    /// Whether to make a comparison and the blend that it controls one instruction.
    chooses: bool,
    recorded: RefCell<(Vec<Instruction>, FxHashMap<Instruction, Id>)>,
}

/// A lane that is not computed but recorded.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    recorder: &'a Recorder,
    pub id: Id,
}

impl Recorder {
    pub(super) fn new(chooses: bool) -> Self {
        Self { chooses, ..Self::default() }
    }

    pub fn push(&self, instruction: Instruction) -> Word<Symbol<'_>> {
        let (instructions, known) = &mut *self.recorded.borrow_mut();
        let id = *known.entry(instruction).or_insert_with(|| {
            instructions.push(instruction);
            instructions.len() - 1
        });
        Word(Symbol { recorder: self, id })
    }

    pub fn instructions(&self) -> Vec<Instruction> {
        self.recorded.borrow().0.clone()
    }
}

impl Symbol<'_> {
    fn instruction(self) -> Instruction {
        self.recorder.recorded.borrow().0[self.id]
    }

    pub fn bits(self) -> Option<u32> {
        if let Instruction::Constant(bits) = self.instruction() { Some(bits) } else { None }
    }

    /// The mask of which this one is the opposite.
    fn negated(self) -> Option<Self> {
        let Instruction::Apply(Primitive::Xor, [id, ones, _]) = self.instruction() else { return None };
        (Self { id: ones, ..self }.bits() == Some(u32::MAX)).then_some(Self { id, ..self })
    }
}

impl Lane for Symbol<'_> {
    fn constant(self, bits: u32) -> Self {
        self.recorder.push(Instruction::Constant(bits)).0
    }

    fn apply(primitive: Primitive, [a, b, c]: [Self; 3]) -> Self {
        if let [Some(x), Some(y), Some(z)] = [a, b, c].map(Self::bits) {
            return a.constant(bits::<true>(x).ternary(primitive, y, z).bits());
        }
        if let (Primitive::Blend, Some(opposite)) = (primitive, a.negated()) {
            return Self::apply(primitive, [opposite, c, b]);
        }
        let instruction = match (primitive, a.instruction()) {
            (Primitive::Blend, Instruction::Apply(Primitive::Compare(test), [x, y, _])) if a.recorder.chooses => {
                Instruction::Choose(test, [x, y, b.id, c.id])
            }
            (Primitive::Blend, _) if c.bits() == Some(0) => Instruction::Apply(Primitive::And, [a.id, b.id, a.id]),
            (Primitive::ShiftLeft | Primitive::ShiftRight | Primitive::ShiftRightSigned, _)
                if let Some(count @ 1..32) = b.bits() =>
            {
                Instruction::Shift(primitive, a.id, count as u8)
            }
            _ => Instruction::Apply(primitive, [a.id, b.id, c.id]),
        };
        a.recorder.push(instruction).0
    }
}
