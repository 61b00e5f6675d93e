//! One computation and its instructions.

use rustc_hash::FxHashMap;

use super::Reader;
use super::attributes::{Attributes, name};
use super::literal;
use super::operation::OpReader;
use super::shape::{sees_shape, shape};
use crate::error::Result;
use crate::scanner::{Scanner, shorten};
use crate::verify::check_instruction;
use crate::{
    ArrayShape, Computation, ComputationId, ElementType, Error, Instruction, InstructionId, Op, Origin, Shape, Unknown,
    limits,
};

/// The operations whose `-start` and `-done` are opcodes of their own, and not shorthand for `async-start`.
const NATIVELY_ASYNC: [&str; 7] = ["async", "all-gather", "all-reduce", "collective-permute", "copy", "send", "recv"];

/// The attributes of such shorthand that belong to the start, and not to the operation that it wraps.
const START_ATTRIBUTES: [&str; 5] =
    ["sharding", "frontend_attributes", "backend_config", "async_execution_thread", "statistics"];

#[derive(Default)]
struct Body<'a> {
    computation: Computation,
    names: FxHashMap<&'a str, InstructionId>,
}

impl Body<'_> {
    fn operand(&self, scanner: &mut Scanner<'_>) -> Result<InstructionId> {
        let start = scanner.start();
        let written = if sees_shape(*scanner) { Some(shape(scanner)?) } else { None };
        let name_start = scanner.start();
        let name = name(scanner, "an operand's name")?;
        let Some(&id) = self.names.get(name) else {
            let message = format!("`{}` is not defined earlier in this computation", shorten(name));
            return Err(scanner.error_since(name_start, message));
        };
        let actual = &self.computation[id].shape;
        match written {
            Some(written) if !written.is_compatible(actual) => {
                let message = format!("`{name}` is {actual}, but is written here as {written}");
                Err(scanner.error_since(start, shorten(&message)))
            }
            _ => Ok(id),
        }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn computation(&mut self) -> Result<ComputationId> {
        let start = self.scanner.start();
        let name = name(&mut self.scanner, "`HloModule`, `ENTRY` or a computation's name")?;
        if self.computations.contains_key(name) {
            return Err(self.scanner.error_since(start, format!("the computation `{name}` is defined twice")));
        }
        // The signature only repeats what the instructions say.
        if self.scanner.sees("(") {
            self.scanner.skip_group()?;
            self.scanner.expect("->")?;
            shape(&mut self.scanner)?;
        }
        self.scanner.expect("{")?;
        let (mut body, mut root) = (Body::default(), None);
        while !self.scanner.eat("}") {
            let start = self.scanner.start();
            let is_root = self.scanner.eat_word("ROOT");
            if is_root && root.is_some() {
                return Err(self.scanner.error_since(start, format!("`{name}` has a second ROOT")));
            }
            let id = self.instruction(&mut body)?;
            root = root.or(is_root.then_some(id));
        }
        let mut computation = body.computation;
        let Some(last) = computation.instructions.len().checked_sub(1) else {
            return Err(self.scanner.error_since(start, format!("the computation `{name}` has no instructions")));
        };
        Attributes::parse(&mut self.scanner, start)?;
        computation.name = name.to_owned();
        computation.root = root.unwrap_or(InstructionId::new(last));
        computation.parameters = parameters(&computation)?;
        let id = self.add(computation);
        self.computations.insert(name, id);
        Ok(id)
    }

    fn add(&mut self, mut computation: Computation) -> ComputationId {
        computation.instructions.shrink_to_fit();
        self.module.computations.push(computation);
        ComputationId::new(self.module.computations.len() - 1)
    }

    fn instruction(&mut self, body: &mut Body<'a>) -> Result<InstructionId> {
        let scanner = &mut self.scanner;
        let start = scanner.start();
        let name = name(scanner, "an instruction's name or `}`")?;
        if body.names.contains_key(name) {
            return Err(scanner.error_since(start, format!("`{name}` is defined twice in this computation")));
        }
        self.instruction_count += 1;
        if self.instruction_count > limits::INSTRUCTIONS {
            let message = format!("the module has more instructions than the limit of {}", limits::INSTRUCTIONS);
            return Err(scanner.error_since(start, message));
        }
        scanner.expect("=")?;
        let shape = shape(scanner)?;
        let opcode = scanner.expect_word("an operation")?;
        let (mut operands, mut leaf) = (Vec::new(), None);
        if opcode == "parameter" || opcode == "constant" {
            scanner.expect("(")?;
            leaf = Some(match opcode {
                "parameter" => Op::Parameter(scanner.integer()?),
                _ => Op::Constant(literal::constant(scanner, &shape)?),
            });
            scanner.expect(")")?;
        } else {
            operands = scanner.list("(", ")", |scanner| body.operand(scanner))?;
        }

        let mut attributes = Attributes::parse(scanner, start)?;
        let mut origin = Origin { span: self.locator.locate(start), ..Origin::default() };
        origin.span.end = scanner.position as u32;
        let shared_kernel = attributes.optional("metadata", |scanner| self.sources.metadata(scanner, &mut origin))?;
        let control_predecessors = attributes
            .optional("control-predecessors", |scanner| scanner.list("{", "}", |scanner| body.operand(scanner)))?
            .unwrap_or_default();
        let mut instruction =
            Instruction { control_predecessors, ..Instruction::new(name, shape, Op::Tuple, operands, origin) };
        instruction.op = match leaf {
            Some(op) => op,
            None => self.op(opcode, &instruction, &body.computation, &mut attributes)?,
        };
        instruction.attributes = attributes.into_kept();
        instruction.attributes.extend(shared_kernel.flatten());
        let id = body.computation.push(instruction);
        body.names.insert(name, id);
        Ok(id)
    }

    fn op(
        &mut self,
        opcode: &str,
        instruction: &Instruction,
        computation: &Computation,
        attributes: &mut Attributes<'a>,
    ) -> Result<Op> {
        let operands: Vec<&Shape> = instruction.operands.iter().map(|&id| &computation[id].shape).collect();
        if let Some((wrapped, phase @ ("start" | "update" | "done"))) = opcode.rsplit_once('-')
            && !NATIVELY_ASYNC.contains(&wrapped)
        {
            let mut computations = Vec::new();
            if phase == "start" {
                let inner = attributes.split_off(|name| !START_ATTRIBUTES.contains(&name));
                computations.push(("calls".to_owned(), self.wrap(wrapped, instruction, &operands, inner)?));
            }
            return Ok(Op::Unknown(Box::new(Unknown { opcode: format!("async-{phase}"), computations })));
        }
        let (computations, shape) = (&self.computations, &instruction.shape);
        let mut reader = OpReader { attributes, computations, shape, operands: &operands };
        if !may_break_rules(opcode, &operands, shape, self.module.is_scheduled) {
            return reader.read(opcode);
        }
        let untouched = reader.attributes.clone();
        if let Ok(op) = reader.read(opcode) {
            let candidate = Instruction { op, ..instruction.clone() };
            if check_instruction(&self.module.computations, computation, &candidate).is_ok() {
                return Ok(candidate.op);
            }
        }
        *reader.attributes = untouched;
        reader.unknown(opcode)
    }

    /// The computation of one operation that shorthand such as `reduce-scatter-start` stands for.
    fn wrap(
        &mut self,
        opcode: &str,
        start: &Instruction,
        operands: &[&Shape],
        mut attributes: Attributes<'a>,
    ) -> Result<ComputationId> {
        let shape = match &start.shape {
            Shape::Tuple(parts) if parts.len() >= 2 => &parts[1],
            _ => {
                return Err(Error::new(
                    "an asynchronous start gives a tuple of operands and result",
                    start.origin.span,
                ));
            }
        };
        let op =
            OpReader { attributes: &mut attributes, computations: &self.computations, shape, operands }.read(opcode)?;
        let mut wrapped = Computation { name: format!("{}.wrapped", start.name), ..Computation::default() };
        for (number, &shape) in operands.iter().enumerate() {
            let name = format!("{}.operand.{number}", start.name);
            let id = wrapped.push(Instruction::new(
                name,
                shape.clone(),
                Op::Parameter(number),
                vec![],
                start.origin.clone(),
            ));
            wrapped.parameters.push(id);
        }
        let name = format!("{}.{opcode}", start.name);
        let root = Instruction::new(name, shape.clone(), op, wrapped.parameters.clone(), start.origin.clone());
        wrapped.root = wrapped.push(Instruction { attributes: attributes.into_kept(), ..root });
        Ok(self.add(wrapped))
    }
}

/// Whether XLA allows this instruction more than the IR does. If it uses that freedom it is read as an unknown
/// operation, which can be planned and shown but not run.
fn may_break_rules(opcode: &str, operands: &[&Shape], result: &Shape, is_scheduled: bool) -> bool {
    let has = |test: &dyn Fn(&ArrayShape) -> bool| operands.iter().chain([&result]).any(|shape| shape.any_leaf(test));
    let has_type = |element| has(&|array| array.element == element);
    match opcode {
        "tuple" | "get-tuple-element" => false,
        // Until 2019 the starts were one vector.
        "dynamic-slice" | "dynamic-update-slice" if has_start_vector(opcode, operands) => true,
        // Tiles and packed types change the size of an array in memory.
        "bitcast" if has(&|array| array.layout.as_ref().is_some_and(|layout| layout.details.is_some())) => true,
        // A TPU mixes precisions freely.
        _ => {
            has(&ArrayShape::is_unbounded)
                || (is_scheduled && has_type(ElementType::BF16) && has_type(ElementType::F32))
        }
    }
}

fn has_start_vector(opcode: &str, operands: &[&Shape]) -> bool {
    let starts = operands.get(if opcode == "dynamic-slice" { 1 } else { 2 }..);
    matches!(starts, Some([Shape::Array(starts)]) if starts.rank() == 1)
}

fn parameters(computation: &Computation) -> Result<Vec<InstructionId>> {
    let mut numbered: Vec<(usize, InstructionId)> = Vec::new();
    for (id, instruction) in computation.iter() {
        if let Op::Parameter(number) = instruction.op {
            numbered.push((number, id));
        }
    }
    numbered.sort_unstable();
    for (expected, &(number, id)) in numbered.iter().enumerate() {
        if number != expected {
            let problem = if number < expected {
                format!("two parameters numbered {number}")
            } else {
                format!("no parameter {expected}")
            };
            return Err(Error::new(format!("`{}` has {problem}", computation.name), computation[id].origin.span));
        }
    }
    Ok(numbered.into_iter().map(|(_, id)| id).collect())
}
