use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::{Frame, FrameId, Op, Origin, Shape};

crate::id_type! {
    /// An index into [`Module::computations`].
    ComputationId => Computation
}

crate::id_type! {
    /// An index into [`Computation::instructions`].
    InstructionId => Instruction
}

/// An instruction anywhere in a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstructionRef {
    pub computation: ComputationId,
    pub instruction: InstructionId,
}

/// An attribute that Gantry keeps without interpreting it, its value as HLO text spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attribute {
    pub name: String,
    pub value: String,
}

/// A parameter whose storage the caller gives up. Both numbers count flattened arrays, depth first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alias {
    pub parameter: usize,
    /// The result that takes its place, or `None` for a donor that any result may use.
    pub result: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub name: String,
    /// A computation comes after every one that it calls.
    pub computations: Vec<Computation>,
    pub entry: ComputationId,
    /// Whether the order of instructions is XLA's schedule.
    pub is_scheduled: bool,
    pub aliases: Vec<Alias>,
    pub attributes: Vec<Attribute>,
    pub frames: Vec<Frame>,
}

impl Module {
    pub fn entry(&self) -> &Computation {
        &self.computations[self.entry]
    }

    pub fn instruction_count(&self) -> usize {
        self.computations.iter().map(|computation| computation.instructions.len()).sum()
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| attribute.value.as_str())
    }

    /// The Python stack that made an instruction, innermost frame first.
    pub fn stack(&self, origin: &Origin) -> impl Iterator<Item = &Frame> {
        let frame = |id: Option<FrameId>| self.frames.get(id?.index());
        std::iter::successors(frame(origin.frame), move |inner| frame(inner.parent))
    }

    /// The innermost frame outside installed libraries such as Flax, or else the innermost of all.
    pub fn user_frame(&self, origin: &Origin) -> Option<&Frame> {
        self.stack(origin).find(|frame| !frame.is_library()).or_else(|| self.stack(origin).next())
    }
}

impl Index<InstructionRef> for Module {
    type Output = Instruction;

    fn index(&self, at: InstructionRef) -> &Instruction {
        &self.computations[at.computation].instructions[at.instruction]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Computation {
    pub name: String,
    /// An instruction comes after its operands and control predecessors.
    pub instructions: Vec<Instruction>,
    /// By parameter number.
    pub parameters: Vec<InstructionId>,
    pub root: InstructionId,
}

impl Computation {
    pub fn push(&mut self, instruction: Instruction) -> InstructionId {
        self.instructions.push(instruction);
        InstructionId::new(self.instructions.len() - 1)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (InstructionId, &Instruction)> {
        self.instructions.iter().enumerate().map(|(index, instruction)| (InstructionId::new(index), instruction))
    }

    /// Each instruction's users, once each, in order.
    pub fn users(&self) -> Vec<Vec<InstructionId>> {
        let mut users = vec![Vec::new(); self.instructions.len()];
        for (id, instruction) in self.iter() {
            for operand in &instruction.operands {
                if users[operand.index()].last() != Some(&id) {
                    users[operand.index()].push(id);
                }
            }
        }
        users
    }
}

impl Index<InstructionId> for Computation {
    type Output = Instruction;

    fn index(&self, id: InstructionId) -> &Instruction {
        &self.instructions[id]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instruction {
    /// Without `%`. Passes may repeat a name; the printer makes them unique.
    pub name: String,
    pub shape: Shape,
    pub op: Op,
    pub operands: Vec<InstructionId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub control_predecessors: Vec<InstructionId>,
    /// What [`Op`] has no field for: `sharding`, `backend_config`, `replica_groups` and so on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<Attribute>,
    pub origin: Origin,
}

impl Instruction {
    pub fn new(name: impl Into<String>, shape: Shape, op: Op, operands: Vec<InstructionId>, origin: Origin) -> Self {
        Self {
            name: name.into(),
            shape,
            op,
            operands,
            control_predecessors: Vec::new(),
            attributes: Vec::new(),
            origin,
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| attribute.value.as_str())
    }
}
