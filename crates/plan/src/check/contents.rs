//! Follows which buffer holds each range of bytes, with the steps in list order.
//!
//! One trip through a loop stands for all: each buffer has one writer, and a trip must end with the state and all that
//! the loop reads from outside as it found them.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{Checked, Locate, Violation, buffer_name, extent, lists, require, step_name};
use crate::Plan;
use crate::plan::{Action, BufferId, BufferKind, Carried, FlatStep, Merged, Repeat};

pub(super) fn check(plan: &Plan, flat: &[FlatStep<'_>]) -> Result<(), Violation> {
    let mut memory = Memory {
        plan,
        flat,
        whole: BTreeMap::new(),
        states: vec![State::Unwritten; plan.buffers.len()],
        lost: Vec::new(),
    };
    let constants =
        (0..plan.buffers.len()).map(BufferId::new).filter(|&id| plan.buffers[id].kind == BufferKind::Constant);
    let given: Vec<BufferId> = plan.parameters.iter().map(|port| port.buffer).chain(constants).collect();
    memory.write_all(&given, None).at(|| "the parameters and constants".into())?;
    memory.run(&lists(flat, None)[0])?;
    for (index, port) in plan.results.iter().enumerate() {
        memory.read(port.buffer).at(|| format!("result {index} ({})", port.name))?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unwritten,
    Whole,
    /// By the step at a flat position, or at the start.
    Overwritten(Option<usize>),
    /// It belongs to a loop or branch that has ended.
    Expired,
}

struct Memory<'a> {
    plan: &'a Plan,
    flat: &'a [FlatStep<'a>],
    /// The buffers that hold their values, by allocation and offset. They are disjoint.
    whole: BTreeMap<(u32, u64), BufferId>,
    states: Vec<State>,
    /// Every buffer that has been overwritten, in order, so that a branch can be undone.
    lost: Vec<BufferId>,
}

impl Memory<'_> {
    fn run(&mut self, list: &[usize]) -> Result<(), Violation> {
        for &position in list {
            let step = self.flat[position].step;
            let place = || step_name(position, step);
            self.read_all(step.reads.iter().copied()).at(place)?;
            match &step.action {
                Action::Loop { repeat, state, .. } => self.run_loop(position, repeat, state)?,
                Action::Branch { results, .. } => self.run_branch(position, results)?,
                _ => self.write_all(&step.writes, Some(position)).at(place)?,
            }
        }
        Ok(())
    }

    fn run_loop(&mut self, position: usize, repeat: &Repeat, state: &[Carried]) -> Result<(), Violation> {
        let step = self.flat[position].step;
        let place = || step_name(position, step);
        let names = |name: fn(&Carried) -> BufferId| state.iter().map(name).collect::<Vec<_>>();
        let mut bodies = lists(self.flat, Some(position));
        let body = bodies.pop().unwrap_or_default();
        self.write_all(&names(|it| it.current), Some(position)).at(place)?;
        if let Repeat::While { predicate, .. } = repeat {
            self.run(&bodies[0])?;
            self.read_all(names(|it| it.current).into_iter().chain([*predicate])).at(place)?;
        }
        self.run(&body)?;
        let initial: FxHashSet<BufferId> = state.iter().map(|it| it.initial).collect();
        let outer = step.reads.iter().copied().filter(|read| !initial.contains(read));
        self.read_all(outer.chain(names(|it| it.next))).at(place)?;
        self.expire(&step.writes);
        self.write_all(&names(|it| it.result), Some(position)).at(place)
    }

    fn run_branch(&mut self, position: usize, results: &[Merged]) -> Result<(), Violation> {
        let step = self.flat[position].step;
        let place = || step_name(position, step);
        let inner: FxHashSet<BufferId> = step.writes.iter().copied().collect();
        let mut lost_in_any = Vec::new();
        for (side, list) in lists(self.flat, Some(position)).iter().enumerate() {
            let mark = self.lost.len();
            self.run(list)?;
            self.read_all(results.iter().map(|merged| merged.branches[side])).at(place)?;
            list.iter().for_each(|&at| self.expire(&self.flat[at].step.writes));
            for outer in self.lost.split_off(mark).into_iter().filter(|lost| !inner.contains(lost)) {
                lost_in_any.push((outer, self.states[outer.index()]));
                self.hold(outer);
            }
        }
        lost_in_any.into_iter().for_each(|(outer, state)| self.lose(outer, state));
        self.write_all(&results.iter().map(|merged| merged.result).collect::<Vec<_>>(), Some(position)).at(place)
    }

    fn read_all(&self, buffers: impl IntoIterator<Item = BufferId>) -> Checked {
        buffers.into_iter().try_for_each(|buffer| self.read(buffer))
    }

    fn read(&self, buffer: BufferId) -> Checked {
        let fate = match self.states[buffer.index()] {
            _ if self.plan.buffers[buffer].size == 0 => return Ok(()),
            State::Whole => return Ok(()),
            State::Unwritten => "nothing has written".into(),
            State::Overwritten(Some(at)) => format!("{} has overwritten", step_name(at, self.flat[at].step)),
            State::Overwritten(None) => "another parameter or constant lies over".into(),
            State::Expired => "belongs to a loop or branch that has ended".into(),
        };
        Err(format!("it needs {}, which {fate}", buffer_name(self.plan, buffer)))
    }

    /// The buffers are written together, so all must be whole afterwards.
    fn write_all(&mut self, buffers: &[BufferId], writer: Option<usize>) -> Checked {
        for &buffer in buffers.iter().filter(|&&buffer| self.plan.buffers[buffer].size > 0) {
            let is_new = self.states[buffer.index()] == State::Unwritten;
            require!(is_new, "it writes {}, which has another writer", buffer_name(self.plan, buffer));
            let (allocation, start, end) = extent(self.plan, buffer);
            while let Some((_, &other)) = self.whole.range((allocation, 0)..(allocation, end)).next_back()
                && extent(self.plan, other).2 > start
            {
                self.lose(other, State::Overwritten(writer));
            }
            self.hold(buffer);
        }
        self.read_all(buffers.iter().copied())
    }

    fn hold(&mut self, buffer: BufferId) {
        let (allocation, start, _) = extent(self.plan, buffer);
        self.whole.insert((allocation, start), buffer);
        self.states[buffer.index()] = State::Whole;
    }

    fn lose(&mut self, buffer: BufferId, state: State) {
        if self.states[buffer.index()] == State::Whole {
            let (allocation, start, _) = extent(self.plan, buffer);
            self.whole.remove(&(allocation, start));
            self.states[buffer.index()] = state;
            self.lost.push(buffer);
        }
    }

    fn expire(&mut self, buffers: &[BufferId]) {
        buffers.iter().for_each(|&buffer| self.lose(buffer, State::Expired));
    }
}
