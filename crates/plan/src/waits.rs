//! Happens-before among the steps of one list, and the waits that make it.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::plan::{Action, AllocationId, Buffer, Repeat, Step};

/// The order that streams and waits enforce, as vector clocks. Steps that wait for nothing share their clock.
#[derive(Default)]
pub struct HappensBefore {
    streams: Vec<u32>,
    /// For each step and each other stream, the position after the last step there that it follows.
    clocks: Vec<Rc<[u32]>>,
    last_on_stream: FxHashMap<u32, usize>,
}

impl HappensBefore {
    /// From each step's stream and waits, in launch order.
    pub fn new<'a>(steps: impl IntoIterator<Item = (u32, &'a [u32])>) -> Self {
        let mut order = Self::default();
        for (stream, waits) in steps {
            order.push(stream, waits);
        }
        order
    }

    /// Whether step `a` ends before step `b` starts.
    pub fn before(&self, a: usize, b: usize) -> bool {
        let stream = self.streams[a];
        a < b && (stream == self.streams[b] || self.clocks[b].get(stream as usize).is_some_and(|&seen| seen > a as u32))
    }

    /// Adds the next step, and returns those of its waits that no other implies, in order.
    fn push(&mut self, stream: u32, waits: &[u32]) -> Vec<u32> {
        let previous = self.last_on_stream.insert(stream, self.streams.len());
        self.clocks.push(previous.map_or_else(Rc::default, |previous| self.clocks[previous].clone()));
        self.streams.push(stream);
        self.wait_for(waits)
    }

    /// Has the last step wait for more, and returns the waits that this takes.
    fn wait_for(&mut self, waits: &[u32]) -> Vec<u32> {
        let step = self.streams.len() - 1;
        let mut needed = waits.to_vec();
        // The latest first, since only a later step can imply an earlier one.
        needed.sort_unstable_by(|a, b| b.cmp(a));
        needed.retain(|&wait| {
            let is_new = !self.before(wait as usize, step);
            if is_new {
                let (stream, theirs) = (self.streams[wait as usize] as usize, &self.clocks[wait as usize]);
                let mut clock = self.clocks[step].to_vec();
                clock.resize(clock.len().max(theirs.len()).max(stream + 1), 0);
                clock.iter_mut().zip(theirs.iter()).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
                clock[stream] = wait + 1;
                self.clocks[step] = clock.into();
            }
            is_new
        });
        needed.reverse();
        needed
    }
}

/// Drops every wait that the others and the streams imply, also through a third stream, in loops and branches too.
pub fn prune(steps: &mut [Step]) {
    let mut order = HappensBefore::default();
    for step in steps {
        step.waits_for = order.push(step.stream, &step.waits_for);
        match &mut step.action {
            Action::Loop { repeat: Repeat::While { condition, .. }, body, .. } => {
                prune(condition);
                prune(body);
            }
            Action::Loop { body, .. } => prune(body),
            Action::Branch { branches, .. } => branches.iter_mut().for_each(|branch| prune(branch)),
            Action::Kernel { .. } | Action::Copy { .. } | Action::Opaque => {}
        }
    }
}

/// Adds a wait wherever two unordered steps of one list touch the same bytes and one of them writes. The list then
/// does what it would do in launch order.
pub fn guard(steps: &mut [Step], buffers: &[Buffer]) {
    if steps.iter().all(|step| step.stream == steps[0].stream) {
        return;
    }
    let mut order = HappensBefore::default();
    let mut touched = Touched::default();
    for (position, step) in steps.iter_mut().enumerate() {
        order.push(step.stream, &step.waits_for);
        let mut earlier = Vec::new();
        for &read in &step.reads {
            touched.visit(&buffers[read.index()], |users| {
                earlier.extend(users.writer);
                users.readers.retain(|&reader| order.streams[reader as usize] != step.stream);
                users.readers.push(position as u32);
            });
        }
        for &write in &step.writes {
            touched.overwrite(&buffers[write.index()], position as u32, &mut earlier);
        }
        earlier.retain(|&other| other as usize != position);
        step.waits_for.extend(order.wait_for(&earlier));
    }
}

/// The last writer of some bytes, and since then the last reader on each stream.
#[derive(Clone, Default)]
struct Users {
    writer: Option<u32>,
    readers: Vec<u32>,
}

/// The users of each run of bytes, which ends where the next one starts.
#[derive(Default)]
struct Touched(BTreeMap<(AllocationId, u64), Users>);

impl Touched {
    fn visit(&mut self, buffer: &Buffer, mut visit: impl FnMut(&mut Users)) {
        let run = self.cut(buffer);
        self.0.range_mut(run).for_each(|(_, users)| visit(users));
    }

    fn overwrite(&mut self, buffer: &Buffer, writer: u32, earlier: &mut Vec<u32>) {
        let run = self.cut(buffer);
        for (_, users) in self.0.extract_if(run.clone(), |_, _| true) {
            earlier.extend(users.readers.into_iter().chain(users.writer));
        }
        if !run.is_empty() {
            self.0.insert(run.start, Users { writer: Some(writer), readers: Vec::new() });
        }
    }

    /// Makes runs start at both ends of a buffer.
    fn cut(&mut self, buffer: &Buffer) -> std::ops::Range<(AllocationId, u64)> {
        let ends = [buffer.offset, buffer.offset.saturating_add(buffer.size)].map(|end| (buffer.allocation, end));
        for end in ends {
            let users = self.0.range((buffer.allocation, 0)..=end).next_back().map(|(_, users)| users.clone());
            self.0.insert(end, users.unwrap_or_default());
        }
        ends[0]..ends[1]
    }
}
