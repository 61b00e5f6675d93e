//! When each buffer holds its value, and how many bytes are live at each step.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Plan;
use crate::plan::{Action, BufferId, BufferKind, FlatStep};

/// From one flat position to another, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifetime {
    pub first: usize,
    pub last: usize,
    /// The last step that reads it. A loop keeps what it reads to its end, so this may be before `last`.
    pub last_reader: Option<usize>,
}

/// Lifetimes in launch order. With several streams, a buffer's bytes may stay reserved for longer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Liveness {
    /// For each buffer; `None` if no step touches it and it is no parameter, constant or result.
    pub lifetimes: Vec<Option<Lifetime>>,
    /// For each step, the bytes of live temporaries and of outputs written so far. Shared bytes count once.
    pub live_bytes: Vec<u64>,
    /// The part of that which lies in temporary allocations.
    pub temp_bytes: Vec<u64>,
    /// The allocations of parameters and constants, which are held throughout.
    pub resident_bytes: u64,
}

pub fn liveness(plan: &Plan) -> Liveness {
    let flat = plan.flat_steps();
    let lifetimes = lifetimes(plan, &flat);
    Liveness {
        live_bytes: curve(plan, &lifetimes, flat.len(), &[BufferKind::Temp, BufferKind::Output]),
        temp_bytes: curve(plan, &lifetimes, flat.len(), &[BufferKind::Temp]),
        resident_bytes: plan
            .allocated_bytes(BufferKind::Parameter)
            .saturating_add(plan.allocated_bytes(BufferKind::Constant)),
        lifetimes,
    }
}

fn lifetimes(plan: &Plan, flat: &[FlatStep<'_>]) -> Vec<Option<Lifetime>> {
    let mut lifetimes: Vec<Option<Lifetime>> = vec![None; plan.buffers.len()];
    let mut hold = |buffer: BufferId, first: usize, last: usize, reader: Option<usize>| {
        let lifetime = lifetimes[buffer.index()].get_or_insert(Lifetime { first, last, last_reader: None });
        lifetime.first = lifetime.first.min(first);
        lifetime.last = lifetime.last.max(last);
        lifetime.last_reader = lifetime.last_reader.max(reader);
    };
    for (at, FlatStep { step, end, .. }) in flat.iter().enumerate() {
        let last = end - 1;
        step.reads.iter().for_each(|&buffer| hold(buffer, at, last, Some(at)));
        match &step.action {
            Action::Loop { state, .. } => {
                for carried in state {
                    hold(carried.current, at, at, None);
                    hold(carried.next, last, last, None);
                    hold(carried.result, last, last, None);
                }
            }
            Action::Branch { results, .. } => results.iter().for_each(|merged| hold(merged.result, last, last, None)),
            _ => step.writes.iter().for_each(|&buffer| hold(buffer, at, at, None)),
        }
    }
    let last = flat.len().saturating_sub(1);
    plan.results.iter().for_each(|port| hold(port.buffer, last, last, None));
    for (index, buffer) in plan.buffers.iter().enumerate() {
        if matches!(buffer.kind, BufferKind::Parameter | BufferKind::Constant) {
            hold(BufferId::new(index), 0, last, None);
        }
    }
    lifetimes
}

/// The bytes live at each step in allocations of the given kinds.
fn curve(plan: &Plan, lifetimes: &[Option<Lifetime>], steps: usize, kinds: &[BufferKind]) -> Vec<u64> {
    let mut spans_of_bytes: FxHashMap<(u32, u64, u64), Vec<(usize, usize)>> = FxHashMap::default();
    for (buffer, lifetime) in plan.buffers.iter().zip(lifetimes) {
        if let Some(lifetime) = lifetime
            && kinds.contains(&plan.allocations[buffer.allocation].kind)
        {
            let bytes = (buffer.allocation.0, buffer.offset, buffer.size);
            spans_of_bytes.entry(bytes).or_default().push((lifetime.first, lifetime.last + 1));
        }
    }
    let mut changes = vec![0_i128; steps + 2];
    for ((_, _, size), mut spans) in spans_of_bytes {
        spans.sort_unstable();
        let mut counted = 0;
        for (first, end) in spans {
            if end > counted {
                changes[first.max(counted)] += i128::from(size);
                changes[end] -= i128::from(size);
                counted = end;
            }
        }
    }
    let mut live = 0;
    let running = changes[..steps].iter().map(|change| {
        live += change;
        u64::try_from(live).unwrap_or(u64::MAX)
    });
    running.collect()
}
