//! From a block of operations to a computation.

use rustc_hash::FxHashMap;

use super::dense::Resources;
use super::dictionary::Dictionary;
use super::kept::kept;
use super::locations::Locations;
use super::syntax::{Argument, Operation, Region, Use};
use crate::error::Result;
use crate::scanner::{as_word, error_at, shorten};
use crate::verify::check_instruction;
use crate::{
    ArrayShape, Attribute, Computation, ComputationId, Error, Instruction, InstructionId, Module, Op, Origin, Shape,
    Span, Unknown,
};

pub(super) struct Builder<'a> {
    pub module: Module,
    pub locations: Locations<'a>,
    pub resources: Resources<'a>,
    pub functions: FxHashMap<String, ComputationId>,
}

/// A value's name, and its place among the results of that name.
pub(super) type ValueName<'a> = (&'a str, usize);

#[derive(Default)]
pub(super) struct Body<'a> {
    pub computation: Computation,
    pub values: FxHashMap<ValueName<'a>, InstructionId>,
}

impl<'a> Body<'a> {
    pub fn named(name: &str) -> Self {
        Self { computation: Computation { name: as_word(name).into(), ..Computation::default() }, ..Self::default() }
    }

    pub fn shape(&self, id: InstructionId) -> &Shape {
        &self.computation[id].shape
    }

    /// Adds an instruction that the text implies but does not name.
    pub fn add(&mut self, shape: Shape, op: Op, operands: Vec<InstructionId>, origin: &Origin) -> InstructionId {
        let name = format!("{}.i{}", op.opcode(), self.computation.instructions.len());
        self.computation.push(Instruction::new(name, shape, op, operands, origin.clone()))
    }

    pub fn parameter(&mut self, shape: Shape, origin: &Origin) -> InstructionId {
        let id = self.add(shape, Op::Parameter(self.computation.parameters.len()), Vec::new(), origin);
        self.computation.parameters.push(id);
        id
    }

    pub fn tuple(&mut self, parts: Vec<InstructionId>, origin: &Origin) -> InstructionId {
        let shape = Shape::Tuple(parts.iter().map(|&part| self.shape(part).clone()).collect());
        self.add(shape, Op::Tuple, parts, origin)
    }

    /// A tuple, unless there is exactly one part.
    pub fn pack(&mut self, parts: Vec<InstructionId>, origin: &Origin) -> InstructionId {
        if let [only] = parts[..] { only } else { self.tuple(parts, origin) }
    }

    pub fn define(&mut self, name: ValueName<'a>, id: InstructionId) -> Result<()> {
        match self.values.insert(name, id) {
            None => Ok(()),
            Some(_) => Err(Error::new(format!("`%{}` is defined twice", name.0), self.computation[id].origin.span)),
        }
    }

    /// Defines an argument as `id`, which takes its name.
    pub fn define_argument(&mut self, name: &'a str, id: InstructionId) -> Result<()> {
        self.computation.instructions[id].name = as_word(name.trim_end()).into_owned();
        self.define((name, 0), id)
    }

    fn operands(&self, operation: &Operation<'a>) -> Result<Vec<InstructionId>> {
        let (uses, types) = (&operation.operands, &operation.operand_types);
        if !types.is_empty() && types.len() != uses.len() {
            let message = format!("this has {} operands, but types for {}", uses.len(), types.len());
            return Err(Error::new(message, operation.span));
        }
        let resolve = |(number, &Use { name, index, start }): (usize, &Use<'a>)| {
            let fault = |cause: &str| {
                let index = if index > 0 { format!("#{index}") } else { String::new() };
                error_at(start, start + 1 + name.len(), shorten(&format!("`%{name}{index}` {cause}")))
            };
            let &id = self.values.get(&(name, index)).ok_or_else(|| fault("is not defined before this line"))?;
            match types.get(number) {
                Some(written) if !written.is_compatible(self.shape(id)) => {
                    Err(fault(&format!("is {}, but is written here as {written}", self.shape(id))))
                }
                _ => Ok(id),
            }
        };
        uses.iter().enumerate().map(resolve).collect()
    }
}

/// One operation on its way to becoming an instruction. Reading it may add instructions before it and change its
/// operands and shape.
pub(super) struct Site<'s, 'a> {
    pub builder: &'s mut Builder<'a>,
    pub body: &'s mut Body<'a>,
    pub name: String,
    pub origin: Origin,
    pub operands: Vec<InstructionId>,
    pub shape: Shape,
    /// Whether the results are the first elements of `shape`, rather than `shape` itself.
    pub is_packed: bool,
    pub attributes: Dictionary<'a>,
    pub kept: Vec<Attribute>,
    pub regions: Vec<Region<'a>>,
}

impl Site<'_, '_> {
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("`{}`: {cause}", shorten(&self.name)), self.origin.span)
    }

    pub fn add(&mut self, shape: impl Into<Shape>, op: Op, operands: Vec<InstructionId>) -> InstructionId {
        self.body.add(shape.into(), op, operands, &self.origin)
    }

    pub fn array(&self, operand: usize) -> Result<ArrayShape> {
        let array = self.operands.get(operand).and_then(|&id| self.body.shape(id).as_array());
        array.cloned().ok_or_else(|| self.error(format!("operand {operand} should be a tensor")))
    }

    pub fn result(&self) -> Result<ArrayShape> {
        self.shape.as_array().cloned().ok_or_else(|| self.error("the result should be one tensor"))
    }

    pub fn has_unbounded_shapes(&self) -> bool {
        let shapes = self.operands.iter().map(|&id| self.body.shape(id));
        shapes.chain([&self.shape]).any(|shape| shape.any_leaf(&ArrayShape::is_unbounded))
    }
}

impl<'a> Builder<'a> {
    pub fn parameters(&mut self, body: &mut Body<'a>, arguments: Vec<Argument<'a>>, is_entry: bool) -> Result<()> {
        for argument in arguments {
            let origin = self.locations.origin(argument.span, argument.location)?;
            let id = body.parameter(argument.shape, &origin);
            body.define_argument(argument.name, id)?;
            let parameter = &mut body.computation.instructions[id];
            parameter.attributes = kept(argument.attributes, false)?;
            if let Some(name) = origin.scope.filter(|_| is_entry && origin.frame.is_none()) {
                parameter.name = as_word(&name).into_owned();
            }
        }
        Ok(())
    }

    /// Adds the operations to `body`, and gives what they return, and where.
    pub fn block(
        &mut self,
        body: &mut Body<'a>,
        mut operations: Vec<Operation<'a>>,
        owner: Span,
    ) -> Result<(Vec<InstructionId>, Origin)> {
        let Some(end) = operations.pop().filter(|last| last.name.ends_with("return") || last.name.ends_with("yield"))
        else {
            return Err(Error::new("a region of this does not end with a `return`", owner));
        };
        operations.into_iter().try_for_each(|operation| self.operation(body, operation))?;
        Ok((body.operands(&end)?, self.locations.origin(end.span, end.location)?))
    }

    pub fn finish(&mut self, body: Body<'a>, root: InstructionId) -> ComputationId {
        let mut computation = Computation { root, ..body.computation };
        computation.instructions.shrink_to_fit();
        self.module.computations.push(computation);
        ComputationId::new(self.module.computations.len() - 1)
    }

    fn operation(&mut self, body: &mut Body<'a>, operation: Operation<'a>) -> Result<()> {
        let (kind, operands) = (operation.kind(), body.operands(&operation)?);
        let Operation { results, result_types, attributes, regions, span, location, .. } = operation;
        let count = results.iter().fold(0_usize, |sum, (_, count)| sum.saturating_add(*count));
        if !results.is_empty() && count != result_types.len() {
            return Err(Error::new(
                format!("this names {count} results, but has types for {}", result_types.len()),
                span,
            ));
        }
        match kind {
            "return" => return Err(Error::new("operations follow this `return`", span)),
            "sdy.sharding_group" => return Ok(()),
            _ => {}
        }
        let short_kind = kind.rsplit('.').next().unwrap_or(kind);
        let name = match results.first() {
            Some((name, _)) if !name.starts_with(|first: char| first.is_ascii_digit()) => name.trim_end().to_owned(),
            Some((number, _)) => format!("{}.{number}", as_word(short_kind)),
            None => format!("{}.i{}", as_word(short_kind), body.computation.instructions.len()),
        };
        let mut site = Site {
            origin: self.locations.origin(span, location)?,
            builder: self,
            body,
            name,
            operands,
            is_packed: result_types.len() != 1,
            shape: Shape::of_results(result_types),
            attributes,
            kept: Vec::new(),
            regions,
        };
        let op = site.read(kind)?;
        let (is_unbounded, is_packed) = (site.has_unbounded_shapes(), site.is_packed);
        site.kept.extend(kept(site.attributes, matches!(op, Op::Unknown(_)))?);
        let plain = Instruction::new(site.name, site.shape, op, site.operands, site.origin);
        let mut instruction = Instruction { attributes: site.kept, ..plain };
        // With `?` extents StableHLO allows more than the IR does. Such an operation is shown but not run.
        if is_unbounded && check_instruction(&self.module.computations, &body.computation, &instruction).is_err() {
            let computations = instruction.op.computations().into_iter().map(|id| ("called_computations".into(), id));
            let unknown = Unknown { opcode: instruction.op.opcode().into(), computations: computations.collect() };
            instruction.op = Op::Unknown(Box::new(unknown));
        }

        let id = body.computation.push(instruction);
        let names = results.iter().flat_map(|&(name, count)| (0..count).map(move |index| (name, index)));
        for (number, name) in names.enumerate() {
            let whole = &body.computation[id];
            let value = match &whole.shape {
                Shape::Tuple(parts) if is_packed => {
                    let (name, op) = (format!("{}.{number}", whole.name), Op::GetTupleElement(number));
                    let part = Instruction::new(name, parts[number].clone(), op, vec![id], whole.origin.clone());
                    body.computation.push(part)
                }
                _ => id,
            };
            body.define(name, value)?;
        }
        Ok(())
    }
}
