//! Ids, order and limits: all that must hold before shapes can be compared.

use super::{Verdict, distinct, fault, one_each, require};
use crate::{Computation, ElementType, Error, Instruction, Module, Op, Shape, Span, limits};

/// What a computation amounts to with all that it calls.
#[derive(Clone, Copy, Default)]
struct Reach {
    depth: usize,
    instructions: u64,
    bytes: u64,
}

pub(super) fn check(module: &Module) -> Result<(), Error> {
    let unplaced = |cause: String| Error::new(cause, Span::default());
    let mut reaches: Vec<Reach> = Vec::new();
    for computation in &module.computations {
        interface(computation).map_err(|cause| unplaced(format!("the computation `{}` {cause}", computation.name)))?;
        let mut reach = Reach::default();
        for (id, instruction) in computation.iter() {
            references(module, instruction, id.index())
                .and_then(|()| shape(&instruction.shape, 0))
                .and_then(|()| reach.add(instruction, &reaches))
                .map_err(|cause| fault(instruction, &cause))?;
        }
        reaches.push(reach);
    }
    header(module).map_err(unplaced)
}

fn interface(computation: &Computation) -> Verdict {
    require!(computation.root.index() < computation.instructions.len(), "has no root");
    for (number, id) in computation.parameters.iter().enumerate() {
        let op = computation.instructions.get(id.index()).map(|parameter| &parameter.op);
        require!(op == Some(&Op::Parameter(number)), "has no parameter {number}");
    }
    let count =
        computation.instructions.iter().filter(|instruction| matches!(instruction.op, Op::Parameter(_))).count();
    require!(count == computation.parameters.len(), "has parameters that it does not list");
    Ok(())
}

fn references(module: &Module, instruction: &Instruction, position: usize) -> Verdict {
    let mut used = instruction.operands.iter().chain(&instruction.control_predecessors);
    require!(used.all(|id| id.index() < position), "it uses an instruction that does not come before it");
    let frame = instruction.origin.frame;
    require!(frame.is_none_or(|frame| frame.index() < module.frames.len()), "its stack frame does not exist");
    Ok(())
}

fn shape(checked: &Shape, depth: usize) -> Verdict {
    require!(depth <= limits::NESTING, "its tuples nest deeper than the limit of {} levels", limits::NESTING);
    let array = match checked {
        Shape::Tuple(parts) => return parts.iter().try_for_each(|part| shape(part, depth + 1)),
        Shape::Array(array) => array,
    };
    require!(array.rank() <= limits::RANK, "its rank is {}, and the limit is {}", array.rank(), limits::RANK);
    require!(array.element != ElementType::Token || array.rank() == 0, "a token has no dimensions");
    // The extents of an empty array are multiplied too, for its strides.
    let bytes = array.dims.iter().fold(array.element.bytes(), |bytes, &extent| bytes.saturating_mul(extent.max(1)));
    require!(bytes <= limits::ARRAY_BYTES, "{array} is larger than the limit of {} PiB", limits::ARRAY_BYTES >> 50);
    if !array.dynamic.is_empty() {
        distinct("the dynamic dimensions", &array.dynamic, array.rank())?;
    }
    if let Some(layout) = &array.layout {
        one_each("a place in the layout", layout.minor_to_major.len(), array)?;
        distinct("the layout's entries", &layout.minor_to_major, array.rank())?;
    }
    Ok(())
}

impl Reach {
    fn add(&mut self, instruction: &Instruction, earlier: &[Self]) -> Verdict {
        self.instructions += 1;
        self.bytes = self.bytes.saturating_add(instruction.shape.bytes());
        for id in instruction.op.computations() {
            let callee = earlier.get(id.index()).ok_or("it calls a computation that does not come before its own")?;
            self.depth = self.depth.max(callee.depth + 1);
            self.instructions += callee.instructions;
            self.bytes = self.bytes.saturating_add(callee.bytes);
        }
        require!(self.depth <= limits::CALL_DEPTH, "calls nest deeper than the limit of {}", limits::CALL_DEPTH);
        require!(
            self.instructions <= limits::INLINED_INSTRUCTIONS,
            "with its calls inlined, the program passes the limit of {} instructions here",
            limits::INLINED_INSTRUCTIONS
        );
        require!(
            self.bytes <= limits::MODULE_BYTES,
            "the program's arrays together pass the limit of {} EiB here",
            limits::MODULE_BYTES >> 60
        );
        Ok(())
    }
}

fn header(module: &Module) -> Verdict {
    require!(module.entry.index() < module.computations.len(), "the module has no entry computation");
    for (index, frame) in module.frames.iter().enumerate() {
        require!(frame.parent.is_none_or(|parent| parent.index() < index), "stack frame {index} precedes its caller");
    }
    let entry = module.entry();
    let parameters: Vec<_> = entry.parameters.iter().flat_map(|&id| entry[id].shape.leaves()).collect();
    let results = entry[entry.root].shape.leaves();
    let (mut given, mut taken) = (vec![false; parameters.len()], vec![false; results.len()]);
    for alias in &module.aliases {
        let number = alias.parameter;
        let parameter =
            parameters.get(number).ok_or_else(|| format!("the donated parameter {number} does not exist"))?;
        require!(!std::mem::replace(&mut given[number], true), "parameter {number} is donated twice");
        let Some(index) = alias.result else { continue };
        let result = results.get(index).ok_or_else(|| format!("the aliased result {index} does not exist"))?;
        require!(!std::mem::replace(&mut taken[index], true), "result {index} is aliased to two parameters");
        require!(
            parameter.bytes() == result.bytes(),
            "parameter {number}, {parameter}, is aliased to result {index}, {result}, which has another size"
        );
    }
    Ok(())
}
