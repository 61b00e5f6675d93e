//! The module, allocations, buffers and ports.

use gantry_hlo::{Computation, InstructionRef, Module};
use rustc_hash::FxHashSet;

use super::{Checked, Locate, Violation, buffer_name, require};
use crate::Plan;
use crate::plan::{Buffer, BufferId, BufferKind, FORMAT, Port};

/// Whatever refers to something else finds it.
pub(super) fn check_ids(plan: &Plan) -> Result<(), Violation> {
    header(plan).at(|| "the plan".into())?;
    plan.device.validate().map_err(|error| error.to_string()).at(|| "the device".into())?;
    module(&plan.module).at(|| "the module".into())?;
    for (index, buffer) in plan.buffers.iter().enumerate() {
        bounds(plan, buffer).at(|| format!("buffer {index}"))?;
    }
    let ports = plan.parameters.iter().chain(&plan.results).map(|port| port.buffer);
    let mut named = ports.chain(plan.constants.iter().map(|(buffer, _)| *buffer));
    named.try_for_each(|buffer| known_buffer(plan, buffer)).at(|| "the parameters, results and constants".into())?;
    let edges = plan.unfused.iter().flat_map(|edge| [edge.producer, edge.consumer]);
    let mut named = edges.chain(plan.refusals.iter().map(|refusal| refusal.instruction));
    named.try_for_each(|at| known_instruction(plan, at)).at(|| "the unfused edges and refusals".into())
}

pub(super) fn known_buffer(plan: &Plan, buffer: BufferId) -> Checked {
    require!(buffer.index() < plan.buffers.len(), "there is no buffer {}", buffer.0);
    Ok(())
}

pub(super) fn known_instruction(plan: &Plan, at: InstructionRef) -> Checked {
    let computation = plan.module.computations.get(at.computation.index());
    let exists = computation.is_some_and(|computation| at.instruction.index() < computation.instructions.len());
    require!(exists, "there is no instruction {} in computation {}", at.instruction.0, at.computation.0);
    Ok(())
}

fn header(plan: &Plan) -> Checked {
    require!(plan.format == FORMAT, "it has format {}, not {FORMAT}", plan.format);
    Ok(())
}

fn module(module: &Module) -> Checked {
    require!(module.entry.index() < module.computations.len(), "it has no entry computation");
    for (index, frame) in module.frames.iter().enumerate() {
        require!(frame.parent.is_none_or(|parent| parent.index() < index), "frame {index} is not after its caller");
    }
    for (index, Computation { name, instructions, parameters, root }) in module.computations.iter().enumerate() {
        let are_known = parameters.iter().chain([root]).all(|id| id.index() < instructions.len());
        require!(are_known, "the root or a parameter of {name} does not exist");
        for (position, it) in instructions.iter().enumerate() {
            let is_sound = it.operands.iter().chain(&it.control_predecessors).all(|id| id.index() < position)
                && it.op.computations().iter().all(|callee| callee.index() < index)
                && it.origin.frame.is_none_or(|frame| frame.index() < module.frames.len());
            require!(is_sound, "{} in {name} refers to something that does not come before it", it.name);
        }
    }
    Ok(())
}

fn bounds(plan: &Plan, buffer: &Buffer) -> Checked {
    known_instruction(plan, buffer.instruction)?;
    let Buffer { allocation, offset, size, .. } = buffer;
    let held =
        plan.allocations.get(allocation.index()).ok_or_else(|| format!("there is no allocation {}", allocation.0))?;
    let fits = offset.checked_add(*size).is_some_and(|end| end <= held.size);
    require!(fits, "its {size} bytes at offset {offset} pass the end of allocation {}, at {}", allocation.0, held.size);
    Ok(())
}

/// Buffers lie where a runner can bind them, and ports and constants are what they claim to be.
pub(super) fn check_rules(plan: &Plan) -> Result<(), Violation> {
    for index in 0..plan.buffers.len() {
        placement(plan, &plan.buffers[index]).at(|| buffer_name(plan, BufferId::new(index)))?;
    }
    let largest = plan.buffers.iter().map(|buffer| buffer.size).fold(plan.device.limits.binding_bytes, u64::max);
    let largest = largest.checked_next_multiple_of(plan.device.limits.alignment.max(256)).unwrap_or(u64::MAX);
    if let Some(index) = plan.allocations.iter().position(|allocation| allocation.size > largest) {
        return Err("it is larger than a binding, and than any buffer".to_owned()).at(|| format!("allocation {index}"));
    }
    for (noun, ports, kinds) in [
        ("parameter", &plan.parameters, [BufferKind::Parameter; 2]),
        ("result", &plan.results, [BufferKind::Output, BufferKind::Parameter]),
    ] {
        let mut taken = FxHashSet::default();
        for (index, it) in ports.iter().enumerate() {
            port(plan, it, kinds, &mut taken).at(|| format!("{noun} {index} ({})", it.name))?;
        }
    }
    let mut given = FxHashSet::default();
    for (id, literal) in &plan.constants {
        let buffer = &plan.buffers[*id];
        if buffer.kind != BufferKind::Constant || literal.bytes().len() as u64 != buffer.size || !given.insert(*id) {
            return Err("it does not match the constant that is given for it".to_owned()).at(|| buffer_name(plan, *id));
        }
    }
    let mut ids = (0..plan.buffers.len()).map(BufferId::new);
    let is_missing = |id: &BufferId| {
        plan.buffers[*id].kind == BufferKind::Constant && plan.buffers[*id].size > 0 && !given.contains(id)
    };
    match ids.find(is_missing).filter(|_| plan.refusals.is_empty()) {
        Some(id) => Err("the constant's contents are missing".to_owned()).at(|| buffer_name(plan, id)),
        None => Ok(()),
    }
}

fn placement(plan: &Plan, buffer: &Buffer) -> Checked {
    let Buffer { offset, size, shape, .. } = buffer;
    let (limits, allocation) = (&plan.device.limits, &plan.allocations[buffer.allocation]);
    require!(*size == shape.bytes(), "it has {size} bytes, and {shape} takes {}", shape.bytes());
    let alignment = limits.alignment.max(4);
    require!(offset.is_multiple_of(alignment), "its offset {offset} is not a multiple of {alignment}");
    let is_constant = |kind: BufferKind| kind == BufferKind::Constant;
    let is_at_home = *size == 0 || is_constant(buffer.kind) == is_constant(allocation.kind);
    require!(is_at_home, "a {} buffer lies in a {} allocation", buffer.kind, allocation.kind);
    Ok(())
}

fn port(plan: &Plan, port: &Port, kinds: [BufferKind; 2], taken: &mut FxHashSet<u32>) -> Checked {
    let buffer = &plan.buffers[port.buffer];
    let allocation = &plan.allocations[buffer.allocation];
    require!(port.shape.bytes() == buffer.size, "{} does not fill its buffer of {} bytes", port.shape, buffer.size);
    require!(kinds.contains(&allocation.kind), "it lies in a {} allocation", allocation.kind);
    let is_alone = buffer.offset == 0 && allocation.size == buffer.size && taken.insert(buffer.allocation.0);
    require!(is_alone, "it does not have allocation {} to itself", buffer.allocation.0);
    Ok(())
}
