//! Allocations and offsets from `…-buffer-assignment.txt`.

use std::collections::VecDeque;

use gantry_hlo::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::sharing::{Sets, Sharing};
use crate::plan::{Allocation, AllocationId, BufferKind};
use crate::{Error, Plan};

#[derive(Clone, Copy)]
struct Slot {
    allocation: AllocationId,
    offset: u64,
    size: u64,
}

struct Value<'a> {
    id: u64,
    instruction: &'a str,
    path: Vec<usize>,
    slot: Slot,
}

#[derive(Default)]
pub(super) struct Assignment<'a> {
    allocations: Vec<Allocation>,
    values: Vec<Value<'a>>,
}

fn number_after(text: &str, label: &str) -> Option<u64> {
    text.split_once(label)?.1.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// `3: size 4096, parameter 0, shape |f32[1024]| at ShapeIndex {}, maybe-live-out:`. What is not in the device's
/// memory, which is the host's and a kernel's own, gets no size.
fn allocation(line: &str) -> Option<Allocation> {
    let size = number_after(line, "size ")?;
    let has = |flag: &str| line.split([',', ':']).any(|part| part.trim() == flag);
    let kind = match () {
        () if line.contains(", parameter ") => BufferKind::Parameter,
        () if has("constant") => BufferKind::Constant,
        () if has("maybe-live-out") => BufferKind::Output,
        () => BufferKind::Temp,
    };
    Some(Allocation { kind, size: if has("thread-local") || has("color 5") { 0 } else { size } })
}

/// `<87 fusion.3{1} (phi) @0> (size=1024,offset=256): f32[256]{0}`
fn value(line: &str, allocation: AllocationId) -> Option<Value<'_>> {
    let (id, rest) = line.trim_start().strip_prefix('<')?.split_once(' ')?;
    let (instruction, rest) = rest.split_at(rest.find(['{', ' ', '>'])?);
    let indices = rest.trim_start().strip_prefix('{').and_then(|rest| rest.split('}').next()).unwrap_or("");
    let path = indices.split_terminator(',').map(|index| index.trim().parse().ok()).collect::<Option<_>>()?;
    let slot = Slot { allocation, offset: number_after(rest, "offset=")?, size: number_after(rest, "(size=")? };
    rest.contains("):").then_some(Value { id: id.parse().ok()?, instruction, path, slot })
}

fn fault(cause: &str) -> Error {
    Error::Options(format!("the buffer assignment beside the module {cause}"))
}

impl<'a> Assignment<'a> {
    pub fn read(text: &'a str) -> Result<Self, Error> {
        let mut assignment = Self::default();
        // The current allocation, unless it is left out.
        let mut current = None;
        for (number, line) in (1..).zip(text.lines().map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']))) {
            let damaged = || fault(&format!("is damaged or cut off at line {number}"));
            if let Some(line) = line.strip_prefix("allocation ") {
                let allocation = allocation(line).filter(|_| line.trim_end().ends_with(':')).ok_or_else(damaged)?;
                current = (allocation.size > 0).then(|| AllocationId::new(assignment.allocations.len()));
                assignment.allocations.extend(current.map(|_| allocation));
            } else if let (Some(line), Some(allocation)) = (line.strip_prefix("value:"), current) {
                let fits = |Value { slot, .. }: &Value<'_>| {
                    slot.offset.checked_add(slot.size).is_some_and(|end| end <= assignment.allocations[allocation].size)
                };
                assignment.values.push(value(line, allocation).filter(fits).ok_or_else(damaged)?);
            } else if line.starts_with("Total bytes used") || line.starts_with("Used values") {
                break;
            }
        }
        Ok(assignment)
    }

    /// Gives the plan XLA's allocations, and each buffer its place. Gives a note if some have none.
    pub fn place(mut self, plan: &mut Plan, paths: &[Vec<usize>], sharing: &Sharing) -> Result<Option<String>, Error> {
        let module = &plan.module;
        self.values.sort_by_key(|value| value.id);
        let by_name: FxHashMap<(&str, &[usize]), Slot> =
            self.values.iter().map(|value| ((value.instruction, &value.path[..]), value.slot)).collect();
        let name = |buffer: usize| module[plan.buffers[buffer].instruction].name.as_str();
        let mut slots: Vec<Option<Slot>> =
            (0..paths.len()).map(|buffer| by_name.get(&(name(buffer), &paths[buffer][..])).copied()).collect();

        // An asynchronous result is listed under the instruction that it wraps, whose name the module may not print.
        let instructions = || module.computations.iter().flat_map(|computation| &computation.instructions);
        let known: FxHashSet<&str> = instructions().map(|instruction| instruction.name.as_str()).collect();
        let mut unclaimed: FxHashMap<u64, VecDeque<Slot>> = FxHashMap::default();
        for value in self.values.iter().filter(|value| !known.contains(value.instruction)) {
            unclaimed.entry(value.slot.size).or_default().push_back(value.slot);
        }
        for (index, buffer) in plan.buffers.iter().enumerate() {
            if let (None, Op::Unknown(start), [1, path @ ..]) =
                (slots[index], &module[buffer.instruction].op, &paths[index][..])
                && let [(_, wrapped)] = start.computations[..]
            {
                let wrapped = &module.computations[wrapped];
                let named = by_name.get(&(wrapped[wrapped.root].name.as_str(), path)).copied();
                slots[index] = named.or_else(|| unclaimed.get_mut(&buffer.size)?.pop_front());
            }
        }
        let mut sets = Sets::new(slots.len(), &sharing.required);
        let of_sets: FxHashMap<usize, Slot> =
            slots.iter().enumerate().filter_map(|(buffer, slot)| Some((sets.find(buffer), (*slot)?))).collect();

        let mut missing = 0;
        for (index, buffer) in plan.buffers.iter_mut().enumerate() {
            let instruction = &module[buffer.instruction];
            match slots[index].or_else(|| of_sets.get(&sets.find(index)).copied()) {
                Some(slot) => {
                    (buffer.allocation, buffer.offset, buffer.size) = (slot.allocation, slot.offset, slot.size)
                }
                None if buffer.size == 0 => {}
                None if matches!(instruction.op, Op::Unknown(_) | Op::Constant(_)) => {
                    missing += u64::from(buffer.kind != BufferKind::Constant);
                    buffer.size = 0;
                }
                None => {
                    let name = &instruction.name;
                    return Err(fault(&format!("has no place for `{name}`: it is cut off, or is another module's")));
                }
            }
        }
        if self.allocations.is_empty() {
            self.allocations.push(Allocation { kind: BufferKind::Temp, size: 0 });
        }
        plan.allocations = self.allocations;
        let note = "could not be found in the buffer assignment. They count in the totals, but not in the peak.";
        Ok((missing > 0).then(|| format!("{missing} arrays of asynchronous operations {note}")))
    }
}
