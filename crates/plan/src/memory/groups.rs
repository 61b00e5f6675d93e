//! Values that lie on the same bytes.

use std::ops::Range;

use super::lives::Lives;
use crate::copies::donations;
use crate::plan::BufferKind;
use crate::program::{Program, Source, ValueId, Work};
use crate::timetable::Timetable;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub members: Vec<ValueId>,
    pub size: u64,
    /// Of the allocation that it needs. A donated parameter and its result need a parameter's.
    pub kind: BufferKind,
    /// The flat positions at which it holds a value, in order and apart. Other values can use the gaps.
    pub live: Vec<Range<u32>>,
}

impl Group {
    /// From its first position to after its last.
    pub fn span(&self) -> Range<u32> {
        self.live.first().map_or(0, |first| first.start)..self.live.last().map_or(0, |last| last.end)
    }
}

/// Every value that a program uses, each in one group.
#[derive(Clone, Debug)]
pub struct Groups {
    /// In the order of their first values.
    pub groups: Vec<Group>,
    /// By value, an index into `groups`.
    pub of_values: Vec<Option<usize>>,
}

impl Groups {
    /// Joins only what must share: updates, loop state, branch results and donated parameters. Lifetimes are in
    /// launch order, whatever the streams.
    pub fn required(program: &Program, timetable: &Timetable) -> Self {
        Joiner::new(program, &Lives::of(program, timetable, None)).finish()
    }

    /// Also lets each task write over a value that dies there, where it says that it can.
    pub(super) fn in_place(program: &Program, lives: &Lives<'_>) -> Self {
        let mut joiner = Joiner::new(program, lives);
        for (position, step) in (0..).zip(&lives.steps) {
            let sharing = &step.task.sharing;
            let mut taken: Vec<ValueId> =
                sharing.iter().filter(|share| share.required).flat_map(|share| [share.read, share.write]).collect();
            for share in sharing.iter().filter(|share| !share.required) {
                if lives.of_values[share.read.index()].is_some_and(|life| life.dies_at(position))
                    && !taken.contains(&share.read)
                    && !taken.contains(&share.write)
                    && joiner.hand_over(share.read, share.write, position)
                {
                    taken.extend([share.read, share.write]);
                }
            }
        }
        joiner.finish()
    }
}

struct Joiner<'a> {
    lives: &'a Lives<'a>,
    /// A group that has joined another has no members.
    groups: Vec<Group>,
    of_values: Vec<usize>,
    /// For each group, where the last of its values starts.
    last_starts: Vec<u32>,
}

impl<'a> Joiner<'a> {
    fn new(program: &Program, lives: &'a Lives<'a>) -> Self {
        let end = (lives.steps.len() as u32).max(1);
        let groups = program.values.iter().zip(&lives.of_values).enumerate().map(|(index, (value, life))| Group {
            members: life.iter().map(|_| ValueId::new(index)).collect(),
            size: value.shape.bytes(),
            kind: if matches!(value.source, Source::Constant(_)) { BufferKind::Constant } else { BufferKind::Temp },
            live: life.iter().map(|life| life.start..life.end).filter(|span| !span.is_empty()).collect(),
        });
        let last_starts = lives.of_values.iter().map(|life| life.map_or(0, |life| life.start)).collect();
        let mut joiner =
            Self { lives, groups: groups.collect(), of_values: (0..program.values.len()).collect(), last_starts };
        let entry = &program.entry;
        entry.results.iter().for_each(|result| joiner.groups[result.index()].kind = BufferKind::Output);
        let donations = donations(program);
        let mut is_donated = vec![false; entry.parameters.len()];
        donations.iter().for_each(|&(parameter, _)| is_donated[parameter] = true);
        for (parameter, is_donated) in entry.parameters.iter().zip(is_donated) {
            let group = &mut joiner.groups[parameter.index()];
            group.kind = BufferKind::Parameter;
            if !is_donated {
                group.live = std::iter::once(0..end).collect();
            }
        }
        donations
            .iter()
            .for_each(|&(parameter, result)| joiner.join(entry.parameters[parameter], entry.results[result]));

        for task in lives.steps.iter().map(|step| step.task) {
            task.sharing.iter().filter(|share| share.required).for_each(|share| joiner.join(share.read, share.write));
            let inner: Vec<&[ValueId]> = match &task.work {
                Work::Loop { body, .. } => vec![&body.parameters, &body.results],
                Work::Branch { branches, .. } => branches.iter().map(|branch| branch.results.as_slice()).collect(),
                _ => continue,
            };
            for values in inner {
                values.iter().zip(&task.writes).for_each(|(&value, &write)| joiner.join(value, write));
            }
        }
        joiner
    }

    fn join(&mut self, a: ValueId, b: ValueId) {
        let (mut kept, mut gone) = (self.of_values[a.index()], self.of_values[b.index()]);
        if kept == gone || self.groups[kept].size == 0 {
            return;
        }
        if self.groups[kept].members.len() < self.groups[gone].members.len() {
            (kept, gone) = (gone, kept);
        }
        let members = std::mem::take(&mut self.groups[gone].members);
        let live = std::mem::take(&mut self.groups[gone].live);
        members.iter().for_each(|member| self.of_values[member.index()] = kept);
        self.last_starts[kept] = self.last_starts[kept].max(self.last_starts[gone]);
        let kind = self.groups[gone].kind;
        let group = &mut self.groups[kept];
        group.members.extend(members);
        group.kind = group.kind.min(kind);
        for span in live {
            let first = group.live.partition_point(|other| other.end < span.start);
            let last = group.live.partition_point(|other| other.start <= span.end);
            let whole = (group.live[first..last].iter())
                .fold(span, |whole, other| whole.start.min(other.start)..whole.end.max(other.end));
            group.live.splice(first..last, [whole]);
        }
    }

    /// Joins the groups of a value that dies at `position` and one that is written there, if they meet nowhere else.
    fn hand_over(&mut self, read: ValueId, write: ValueId, position: u32) -> bool {
        let [old, new] = [read, write].map(|value| &self.groups[self.of_values[value.index()]]);
        let is_possible = match (old.kind, new.kind) {
            (BufferKind::Constant, _) => false,
            (BufferKind::Temp, _) | (_, BufferKind::Temp) => old.size == new.size,
            _ => false,
        };
        let handover = position..self.lives.of_values[read.index()].map_or(position, |life| life.end);
        let (few, many) = if old.live.len() < new.live.len() { (old, new) } else { (new, old) };
        let meet_elsewhere = few.live.iter().any(|span| {
            let later = &many.live[many.live.partition_point(|other| other.end <= span.start)..];
            (later.iter().take_while(|other| other.start < span.end))
                .any(|other| other.start.max(span.start) < handover.start || other.end.min(span.end) > handover.end)
        });
        // On several streams the old value lingers past this step, and that can hide a later value of its group.
        let starts_meanwhile = |member: &ValueId| {
            self.lives.of_values[member.index()].is_some_and(|life| position < life.start && life.start < handover.end)
        };
        let may_hide = handover.len() > 1 && self.last_starts[self.of_values[read.index()]] > position;
        let is_needed_meanwhile = may_hide && old.members.iter().any(starts_meanwhile);
        // A parameter that is not donated lives to the end, which the last step's handover would hide.
        let is_kept = old.kind == BufferKind::Parameter && old.members.len() == 1;
        let joins = is_possible && !meet_elsewhere && !is_needed_meanwhile && !is_kept;
        if joins {
            self.join(read, write);
        }
        joins
    }

    fn finish(self) -> Groups {
        let mut groups: Vec<Group> = self.groups.into_iter().filter(|group| !group.members.is_empty()).collect();
        groups.iter_mut().for_each(|group| group.members.sort_unstable());
        groups.sort_by_key(|group| group.members[0]);
        let mut of_values = vec![None; self.of_values.len()];
        for (index, group) in groups.iter().enumerate() {
            group.members.iter().for_each(|member| of_values[member.index()] = Some(index));
        }
        Groups { groups, of_values }
    }
}
