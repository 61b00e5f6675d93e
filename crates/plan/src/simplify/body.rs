//! A computation under construction, in which no pure instruction appears twice.

use std::hash::BuildHasher;

use gantry_hlo::{ArrayShape, Computation, Instruction, InstructionId, Literal, Op};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::inline::Rules;
use super::{prune, scalars};

pub struct Body<'a> {
    instructions: Vec<Instruction>,
    /// By the hash of operation, operands and shape.
    seen: FxHashMap<u64, InstructionId>,
    pub callees: &'a [Computation],
    rules: Rules,
}

impl<'a> Body<'a> {
    pub fn new(callees: &'a [Computation], rules: Rules) -> Self {
        Self { instructions: Vec::new(), seen: FxHashMap::default(), callees, rules }
    }

    pub fn finish(self) -> Vec<Instruction> {
        self.instructions
    }

    /// Returns an instruction with the value of this one, which may have been there already.
    pub fn add(&mut self, mut instruction: Instruction) -> InstructionId {
        if let Op::GetTupleElement(position) = instruction.op
            && let Some(element) = self.tuple_element(instruction.operands[0], position)
        {
            return element;
        }
        if self.rules == Rules::Off || prune::has_effect(&instruction.op) || is_unique(&instruction.op) {
            return self.push(instruction);
        }
        if let Some(same) = self.rewrite(&mut instruction) {
            return same;
        }
        let hash = FxBuildHasher.hash_one((&instruction.op, &instruction.operands, &instruction.shape));
        if let Some(&earlier) = self.seen.get(&hash) {
            let other = self.get(earlier);
            if (&other.op, &other.operands, &other.shape)
                == (&instruction.op, &instruction.operands, &instruction.shape)
            {
                return earlier;
            }
        }
        let id = self.push(instruction);
        self.seen.insert(hash, id);
        id
    }

    fn push(&mut self, instruction: Instruction) -> InstructionId {
        self.instructions.push(instruction);
        InstructionId::new(self.instructions.len() - 1)
    }

    /// Adds a step towards the value of `goal`, under its name and origin.
    pub fn add_for(
        &mut self,
        goal: &Instruction,
        shape: ArrayShape,
        op: Op,
        operands: Vec<InstructionId>,
    ) -> InstructionId {
        self.add(Instruction::new(goal.name.clone(), shape.into(), op, operands, goal.origin.clone()))
    }

    pub fn add_constant(&mut self, goal: &Instruction, literal: Literal) -> InstructionId {
        self.add_for(goal, literal.shape().clone(), Op::Constant(Some(vec![literal])), Vec::new())
    }

    pub fn get(&self, id: InstructionId) -> &Instruction {
        &self.instructions[id]
    }

    pub fn array(&self, id: InstructionId) -> Option<&ArrayShape> {
        self.get(id).shape.as_array()
    }

    pub fn tuple_element(&self, tuple: InstructionId, position: usize) -> Option<InstructionId> {
        let tuple = self.get(tuple);
        tuple.operands.get(position).copied().filter(|_| tuple.op == Op::Tuple)
    }

    pub fn literal(&self, id: InstructionId) -> Option<&Literal> {
        scalars::literal(self.get(id))
    }

    pub fn integer(&self, id: InstructionId) -> Option<i128> {
        scalars::constant_integer(self.get(id))
    }

    /// The scalar that fills an array, or the array itself if it is a scalar.
    pub fn filler(&self, id: InstructionId) -> Option<InstructionId> {
        let source = match self.get(id).op {
            Op::Broadcast { .. } => self.get(id).operands[0],
            _ => id,
        };
        (self.array(source)?.rank() == 0).then_some(source)
    }
}

/// Whether two such instructions may differ although their text is the same, or must stay apart.
fn is_unique(op: &Op) -> bool {
    matches!(
        op,
        Op::Parameter(_)
            | Op::Constant(None)
            | Op::CustomCall(_)
            | Op::Call(_)
            | Op::Fusion { .. }
            | Op::While { .. }
            | Op::Conditional { .. }
            | Op::OptimizationBarrier
            | Op::AfterAll
    )
}
