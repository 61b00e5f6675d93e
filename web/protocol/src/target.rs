//! What can be selected.

use serde::{Deserialize, Serialize};

/// Instructions are numbered through the plan's computations, and steps by their flat position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Instruction(u32),
    Step(u32),
    Buffer(u32),
    /// A line of the program text, from 1.
    Line(u32),
    /// All that came from the same Python line as this instruction.
    Python(u32),
    /// From one instruction to a user of it.
    Operand(u32, u32),
    /// From one step to another that reads what it writes.
    Handover(u32, u32),
    /// A group of the graph as it is drawn now, by its item.
    Group(u32),
    /// A line of the graph as it is drawn now, which may stand for many edges.
    Route(u32),
}

impl Target {
    /// Its spelling in a URL, unless it has a meaning only in the present drawing.
    pub fn spell(self) -> Option<String> {
        Some(match self {
            Self::Instruction(number) => format!("instruction-{number}"),
            Self::Step(number) => format!("step-{number}"),
            Self::Buffer(number) => format!("buffer-{number}"),
            Self::Line(number) => format!("line-{number}"),
            Self::Python(number) => format!("python-{number}"),
            Self::Operand(from, to) => format!("operand-{from}-{to}"),
            Self::Handover(from, to) => format!("handover-{from}-{to}"),
            Self::Group(_) | Self::Route(_) => return None,
        })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (kind, numbers) = text.split_once('-')?;
        let numbers: Vec<u32> = numbers.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        Some(match (kind, numbers.as_slice()) {
            ("instruction", &[number]) => Self::Instruction(number),
            ("step", &[number]) => Self::Step(number),
            ("buffer", &[number]) => Self::Buffer(number),
            ("line", &[number]) => Self::Line(number),
            ("python", &[number]) => Self::Python(number),
            ("operand", &[from, to]) => Self::Operand(from, to),
            ("handover", &[from, to]) => Self::Handover(from, to),
            _ => return None,
        })
    }
}

/// All that a selection stands for. Each list is sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    pub steps: Vec<u32>,
    pub buffers: Vec<u32>,
    pub lines: Vec<u32>,
    /// The line to scroll to.
    pub main_line: Option<u32>,
}

impl Marks {
    pub fn covers(&self, target: Target) -> bool {
        let (list, number) = match target {
            Target::Step(step) => (&self.steps, step),
            Target::Buffer(buffer) => (&self.buffers, buffer),
            Target::Line(line) => (&self.lines, line),
            _ => return false,
        };
        list.binary_search(&number).is_ok()
    }
}
