//! Machine code for runs of operations on four-byte values, so that what passes between them stays in registers.
//!
//! `spell` records the operations as a [`Program`] of primitives, `generate` lays out its loops and registers, and
//! `x86` or `arm` encodes it. Such a routine does no indexing of its own: it steps through the rows and lanes of the
//! views that it is given, which the tile machine has checked, and touches nothing else but its spill area.

mod arm;
mod generate;
mod mapping;
mod program;
mod spell;
mod target;
mod x86;

use gantry_hlo::ElementType;
pub use mapping::Mapping;
pub use program::{Direction, Fold, Instruction, Program, Recorder, Source, Stream};
use rustc_hash::FxHashMap;
pub use spell::spell;
use target::Target;

use crate::VectorSet;
use crate::simd::lanewise::Function;

/// With more, too few registers are left to compute in.
pub const MOST_ACCUMULATORS: usize = 8;

/// A routine of a [`Library`].
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    offset: usize,
    /// Of one vector.
    lanes: usize,
    /// The lanes that a fold along the lanes keeps apart.
    pub width: usize,
}

/// The routines of one plan, each once.
#[derive(Default)]
pub struct Library {
    code: Vec<u8>,
    routines: FxHashMap<Program, Routine>,
    pub spill_bytes: usize,
}

/// An instruction set that code can be generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    Avx512,
    Avx2,
    Neon,
}

impl Generator {
    /// `None` too where the system does not let a program make code.
    pub fn of(set: VectorSet) -> Option<Self> {
        let generator = match set {
            VectorSet::Avx512 => Self::Avx512,
            VectorSet::Avx2 => Self::Avx2,
            VectorSet::Baseline if cfg!(target_arch = "aarch64") => Self::Neon,
            VectorSet::Baseline => return None,
        };
        (set.is_available() && Mapping::is_allowed()).then_some(generator)
    }

    pub fn recorder(self) -> Recorder {
        Recorder::new(self == Self::Avx512)
    }

    pub fn supports(self, function: Function) -> bool {
        // AVX2 cannot load or store part of a vector of narrow elements.
        let element = if let Function::Widen(element) | Function::Narrow(element) = function {
            element
        } else {
            ElementType::U32
        };
        let recorder = self.recorder();
        (self != Self::Avx2 || element.bytes() == 4)
            && spell(function, [recorder.push(Instruction::Constant(0)); 3]).is_some()
    }

    fn target(self) -> Box<dyn Target> {
        match self {
            Self::Neon => Box::new(arm::Arm::default()),
            _ => Box::new(x86::X86::new(self == Self::Avx512)),
        }
    }
}

impl Library {
    pub fn add(&mut self, generator: Generator, program: Program) -> Routine {
        *self.routines.entry(program).or_insert_with_key(|program| {
            let mut target = generator.target();
            let generated = generate::generate(program, &mut *target);
            let offset = self.code.len().next_multiple_of(64);
            self.code.resize(offset, 0);
            self.code.extend(generated.code);
            self.spill_bytes = self.spill_bytes.max(generated.spill_slots * target::SLOT_BYTES);
            Routine { offset, lanes: target.lanes(), width: generated.width }
        })
    }
}
