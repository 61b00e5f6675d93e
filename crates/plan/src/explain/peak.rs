//! What holds the memory at its peak.

use std::cmp::Reverse;
use std::fmt;

use gantry_hlo::{Frame, InstructionId, InstructionRef, Module, Op};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Lifetime, Liveness, liveness};
use crate::Plan;
use crate::plan::{BufferId, BufferKind, FlatStep, Step};

/// The memory held during one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peak {
    /// The step's flat position.
    pub step: usize,
    pub step_name: String,
    /// Live temporaries and outputs.
    pub live_bytes: u64,
    /// Parameters and constants.
    pub resident_bytes: u64,
    /// The live temporaries and outputs, largest first.
    pub buffers: Vec<LiveBuffer>,
    /// The parameters and constants, largest first.
    pub resident: Vec<LiveBuffer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveBuffer {
    pub buffer: BufferId,
    pub name: String,
    pub kind: BufferKind,
    pub size: u64,
    pub shape: String,
    pub scope: Option<String>,
    pub source: Option<SourceLine>,
    pub kept_by: KeptBy,
}

/// Why a buffer cannot be freed yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum KeptBy {
    /// The last step that reads it.
    Use { step: usize, name: String, scope: Option<String>, source: Option<SourceLine> },
    /// It is a result of the program.
    Result,
    /// It is a parameter or a constant.
    Resident,
    /// No step reads it by this name: it is working space, or what a loop or branch hands on.
    Writer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub function: String,
}

/// The first step at which the most bytes are live, or `None` if there are no steps.
pub fn peak(plan: &Plan) -> Option<Peak> {
    (!plan.steps.is_empty()).then(|| fullest(plan))
}

/// The peak, or for a plan without steps what it holds all the same.
pub(crate) fn fullest(plan: &Plan) -> Peak {
    let liveness = liveness(plan);
    let flat = plan.flat_steps();
    let is_launch = |step: usize| flat[step].end == step + 1;
    let step = (0..flat.len()).max_by_key(|&step| (liveness.live_bytes[step], is_launch(step), Reverse(step)));
    Peak::at(plan, &liveness, step.unwrap_or(0))
}

/// The innermost line of the user's own code that made an instruction, or else the innermost line of all.
pub fn source_line(module: &Module, instruction: InstructionRef) -> Option<SourceLine> {
    let innermost = &module.frames[module[instruction].origin.frame?];
    let is_library = |frame: &Frame| ["site-packages", "dist-packages"].iter().any(|name| frame.file.contains(name));
    let mut stack = std::iter::successors(Some(innermost), |frame| Some(&module.frames[frame.parent?]));
    let frame = stack.find(|frame| !is_library(frame)).unwrap_or(innermost);
    Some(SourceLine { file: frame.file.to_string(), line: frame.line, function: frame.function.to_string() })
}

impl Peak {
    /// The memory held during the step at any flat position.
    pub fn at(plan: &Plan, liveness: &Liveness, step: usize) -> Self {
        let flat = plan.flat_steps();
        let results: FxHashSet<BufferId> = plan.results.iter().map(|port| port.buffer).collect();
        let mut live: Vec<(BufferId, Lifetime)> = (liveness.lifetimes.iter().enumerate())
            .filter_map(|(index, lifetime)| Some((BufferId::new(index), (*lifetime)?)))
            .filter(|(buffer, life)| (life.first..=life.last).contains(&step) && plan.buffers[*buffer].size > 0)
            .collect();
        // Of the buffers on the same bytes, the one that lives longest speaks for all.
        live.sort_by_key(|&(buffer, life)| (Reverse(plan.buffers[buffer].size), Reverse(life.last), buffer));
        let mut listed = FxHashSet::default();
        let (mut buffers, mut resident) = (Vec::new(), Vec::new());
        for (id, lifetime) in live {
            let buffer = &plan.buffers[id];
            let is_resident = |kind: BufferKind| matches!(kind, BufferKind::Parameter | BufferKind::Constant);
            if is_resident(buffer.kind) {
                resident.push(LiveBuffer::new(plan, id, KeptBy::Resident));
            } else if !is_resident(plan.allocations[buffer.allocation].kind)
                && listed.insert((buffer.allocation, buffer.offset))
            {
                let kept_by = match lifetime.last_reader {
                    _ if results.contains(&id) => KeptBy::Result,
                    Some(reader) => KeptBy::step(plan, &flat, reader, buffer.instruction),
                    None => KeptBy::Writer,
                };
                buffers.push(LiveBuffer::new(plan, id, kept_by));
            }
        }
        Self {
            step,
            step_name: flat.get(step).map_or("the start", |at| &at.step.name).to_owned(),
            live_bytes: liveness.live_bytes.get(step).copied().unwrap_or(0),
            resident_bytes: liveness.resident_bytes,
            buffers,
            resident,
        }
    }
}

impl LiveBuffer {
    fn new(plan: &Plan, id: BufferId, kept_by: KeptBy) -> Self {
        let buffer = &plan.buffers[id];
        Self {
            buffer: id,
            name: plan.module[buffer.instruction].name.clone(),
            kind: buffer.kind,
            size: buffer.size,
            shape: buffer.shape.to_string(),
            scope: scope(&plan.module, buffer.instruction),
            source: source_line(&plan.module, buffer.instruction),
            kept_by,
        }
    }
}

impl KeptBy {
    fn step(plan: &Plan, flat: &[FlatStep<'_>], step: usize, kept: InstructionRef) -> Self {
        let principal = user(&plan.module, flat[step].step, kept);
        Self::Use {
            step,
            name: flat[step].step.name.clone(),
            scope: principal.and_then(|instruction| scope(&plan.module, instruction)),
            source: principal.and_then(|instruction| source_line(&plan.module, instruction)),
        }
    }
}

/// The step's first instruction that uses a value, directly or through others of the step, or else its principal one.
fn user(module: &Module, step: &Step, value: InstructionRef) -> Option<InstructionRef> {
    let mut own: Vec<InstructionRef> = step.instructions.clone();
    own.retain(|at| at.computation == value.computation);
    own.sort_by_key(|at| at.instruction);
    let mut reached = FxHashSet::from_iter([value.instruction]);
    for at in own {
        let mut operands = module[at].operands.iter().flat_map(|&operand| {
            let viewed = |&id: &InstructionId| {
                let instruction = &module[InstructionRef { instruction: id, ..at }];
                instruction
                    .operands
                    .first()
                    .copied()
                    .filter(|_| matches!(instruction.op, Op::Reshape | Op::GetTupleElement(_)))
            };
            std::iter::successors(Some(operand), viewed)
        });
        if operands.any(|operand| reached.contains(&operand)) {
            reached.insert(at.instruction);
        }
    }
    let uses = |at: &&InstructionRef| at.computation == value.computation && reached.contains(&at.instruction);
    step.instructions.iter().filter(|&&at| at != value).find(uses).or(step.instructions.first()).copied()
}

fn scope(module: &Module, instruction: InstructionRef) -> Option<String> {
    module[instruction].origin.scope.as_deref().map(str::to_owned)
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
