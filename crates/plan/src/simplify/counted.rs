//! Finds loops whose number of trips is known before they run.

use gantry_hlo::{BinaryOp, Computation, Direction, Instruction, InstructionId, Module, Op};

use super::scalars::{bounds, constant_integer, holds};

/// The trips of a loop that steps one integer of its state tuple by a constant until it passes a fixed limit.
///
/// `start` gives an element of the initial state, if it is a constant integer.
pub fn trip_count(condition: &Computation, body: &Computation, start: impl Fn(usize) -> Option<i128>) -> Option<u64> {
    let test = &condition[condition.root];
    if constant_integer(test) == Some(0) {
        return Some(0);
    }
    let (Op::Compare { direction, .. }, &[left, right]) = (&test.op, test.operands.as_slice()) else { return None };
    let next = &body[body.root];
    if next.op != Op::Tuple {
        return None;
    }
    let fixed = |computation: &Computation, id: InstructionId| {
        constant_integer(&computation[id]).or_else(|| {
            let position = state_position(computation, id)?;
            start(position).filter(|_| state_position(body, next.operands[position]) == Some(position))
        })
    };
    let (counter, limit, direction) = match (fixed(condition, left), fixed(condition, right)) {
        (_, Some(limit)) => (left, limit, *direction),
        (Some(limit), None) => (right, limit, mirrored(*direction)),
        (None, None) => return None,
    };
    let position = state_position(condition, counter)?;
    let first = start(position)?;
    if !holds(direction, first, limit) {
        return Some(0);
    }
    let update = &body[next.operands[position]];
    let is_counter = |id: InstructionId| state_position(body, id) == Some(position);
    let step = match (&update.op, update.operands.as_slice()) {
        (Op::Binary(BinaryOp::Add), &[a, b] | &[b, a]) if is_counter(a) => fixed(body, b)?,
        (Op::Binary(BinaryOp::Subtract), &[a, b]) if is_counter(a) => -fixed(body, b)?,
        _ => return None,
    };
    let (distance, stride) = ((limit - first) * step.signum(), step.abs());
    let trips = match direction {
        Direction::Lt if step > 0 => (distance + stride - 1) / stride,
        Direction::Gt if step < 0 => (distance + stride - 1) / stride,
        Direction::Le if step > 0 => distance / stride + 1,
        Direction::Ge if step < 0 => distance / stride + 1,
        Direction::Ne if distance > 0 && distance % stride == 0 => distance / stride,
        _ => return None,
    };
    // A counter that wraps goes round again.
    let (low, high) = bounds(update.shape.as_array()?.element)?;
    u64::try_from(trips).ok().filter(|_| (low..=high).contains(&(first + trips * step)))
}

/// The trips of a `while` instruction of `outer`.
pub fn trips_of(module: &Module, outer: &Computation, repeat: &Instruction) -> Option<u64> {
    let Op::While { condition, body } = repeat.op else { return None };
    let tuple = Some(&outer[repeat.operands[0]]).filter(|tuple| tuple.op == Op::Tuple);
    let start = |position: usize| constant_integer(&outer[*tuple?.operands.get(position)?]);
    trip_count(&module.computations[condition], &module.computations[body], start)
}

/// Which element of a loop's state an instruction of its body or condition is.
pub fn state_position(computation: &Computation, id: InstructionId) -> Option<usize> {
    match (&computation[id].op, computation[id].operands.as_slice()) {
        (Op::GetTupleElement(position), &[tuple]) if computation[tuple].op == Op::Parameter(0) => Some(*position),
        _ => None,
    }
}

fn mirrored(direction: Direction) -> Direction {
    match direction {
        Direction::Lt => Direction::Gt,
        Direction::Le => Direction::Ge,
        Direction::Gt => Direction::Lt,
        Direction::Ge => Direction::Le,
        symmetric => symmetric,
    }
}
