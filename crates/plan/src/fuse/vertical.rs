//! Joins each kernel with those that write what it reads, and with those that read the same.

use rustc_hash::FxHashSet;

use super::draft::{Draft, Job, MOST_NODES, loaded, value_in, written};
use super::jobs::Jobs;
use super::{Fuser, axes, join, locals};
use crate::kernel::{Memory, Operation, Part};
use crate::program::{Unfused, ValueId};

/// Readers further apart than this stay apart: joined, one's results would be alive for too long.
const FURTHEST_SIBLING: usize = 24;
const MOST_STAGES: usize = 12;
/// Less memory than this is not worth a launch.
const LEAST_HELD_BYTES: u64 = 256 << 10;

struct Joiner<'a, 'm> {
    fuser: &'a Fuser<'m>,
    jobs: Jobs,
    results: FxHashSet<ValueId>,
}

impl Fuser<'_> {
    pub(super) fn join_vertically(&self, jobs: Vec<Job>, results: &[ValueId]) -> Vec<Job> {
        let mut joiner = Joiner { fuser: self, jobs: Jobs::new(jobs), results: results.iter().copied().collect() };
        for position in 0..joiner.jobs.count() {
            joiner.jobs.levels[position] = joiner.jobs.lowest_level(position);
            // What this job brings is tried once. The kernels that it joins have had their turn.
            let mut reads = joiner.jobs.reads[position].clone();
            reads.sort_by_key(|&value| {
                std::cmp::Reverse(joiner.jobs.writers(value).map(|writer| (joiner.jobs.levels[writer], writer)).max())
            });
            reads.iter().for_each(|&value| joiner.join_writer(position, value));
            if let Some(&widest) = reads.iter().max_by_key(|&&value| self.bytes(value)) {
                joiner.join_reader(position, widest);
            }
        }
        joiner.jobs.into_ordered()
    }
}

impl Joiner<'_, '_> {
    fn join_writer(&mut self, position: usize, value: ValueId) {
        let consumer = self.jobs.current(position);
        let Some(producer) = self.jobs.writers(value).next().filter(|&producer| producer != consumer) else { return };
        if let Err(reason) = self.try_join(producer, consumer, None) {
            let stored_because = self.jobs.draft(producer).and_then(|draft| draft.stored_because);
            let reason = stored_because
                .filter(|_| matches!(reason, Unfused::Indexing | Unfused::Tiling | Unfused::Slower))
                .unwrap_or(reason);
            self.jobs.draft_mut(consumer).into_iter().for_each(|draft| draft.apart.push((value, reason)));
        }
    }

    fn join_reader(&mut self, position: usize, value: ValueId) {
        let streams = |draft: &Draft| {
            draft.stages().all(|stage| matches!(stage.operation, Operation::Map | Operation::Reduce(_)))
        };
        let siblings: Vec<usize> = self
            .jobs
            .earlier_readers(value, position)
            .take(3)
            .filter(|&sibling| sibling + FURTHEST_SIBLING >= position)
            // Sharing a counter or a bias saves no traffic worth being tied together for.
            .filter(|&sibling| {
                self.jobs.reads[sibling].iter().all(|&other| self.fuser.bytes(other) / 8 <= self.fuser.bytes(value))
            })
            .collect();
        for sibling in siblings {
            let own = self.jobs.current(position);
            let (first, second) =
                if self.jobs.levels[sibling] <= self.jobs.levels[own] { (sibling, own) } else { (own, sibling) };
            let are_streams = [first, second].iter().all(|&job| self.jobs.draft(job).is_some_and(streams));
            if first != second && are_streams && self.try_join(first, second, Some(Memory::Argument(value.0))).is_ok() {
                return;
            }
        }
    }

    fn try_join(&mut self, first: usize, second: usize, input: Option<Memory>) -> Result<(), Unfused> {
        let part = self.joined(first, second, input)?;
        let kept = self.jobs.join(first, second, |mut a, b| {
            let is_principal = a.is_map();
            a.absorb(b, is_principal);
            Draft { parts: vec![part], ..a }
        });
        self.jobs.settle(kept);
        Ok(())
    }

    fn joined(&self, first: usize, second: usize, input: Option<Memory>) -> Result<Part, Unfused> {
        let (Some(a), Some(b)) = (self.jobs.draft(first), self.jobs.draft(second)) else { return Err(Unfused::Opaque) };
        let touches = |draft: &Draft, value: ValueId| {
            draft.stages().flat_map(loaded).any(|other| other == value)
                || draft.updates.iter().any(|&(old, _)| old == value)
        };
        let conflicts = |this: &Draft, other: &Draft, other_writes: &[ValueId]| {
            this.updates
                .iter()
                .any(|&(old, new)| touches(other, old) || touches(other, new) || other_writes.contains(&old))
        };
        if conflicts(a, b, &self.jobs.writes[second]) || conflicts(b, a, &self.jobs.writes[first]) {
            return Err(Unfused::InPlace);
        }
        if self.jobs.writes[first]
            .iter()
            .any(|&value| self.is_in_pieces(a, value) && self.jobs.reads[second].contains(&value))
        {
            return Err(Unfused::Indexing);
        }
        if a.node_count() + b.node_count() > MOST_NODES || a.stages().chain(b.stages()).count() > MOST_STAGES {
            return Err(Unfused::Size);
        }
        let is_product = |draft: &Draft| {
            draft.stages().any(|stage| !matches!(stage.operation, Operation::Map | Operation::Reduce(_)))
        };
        if (is_product(a) && !b.is_map()) || (is_product(b) && !a.is_map()) {
            return Err(Unfused::Tiling);
        }
        if self.jobs.has_detour(first, second) {
            return Err(Unfused::Cycle);
        }
        if self.would_hold_memory(first, second) {
            return Err(Unfused::Memory);
        }

        let mut part = join::join(&a.parts[0], &b.parts[0], input)?;
        let is_outside = |value: ValueId| {
            self.results.contains(&value) || self.jobs.readers(value).any(|reader| reader != first && reader != second)
        };
        let handed_on = locals::handed_on(&part);
        for stage in &mut part.stages {
            // One store stays even if it is unused, since a fold's other results may be.
            if stage
                .stores
                .iter()
                .any(|store| is_outside(value_in(store.memory)) || handed_on.contains(&value_in(store.memory)))
            {
                stage
                    .stores
                    .retain(|store| is_outside(value_in(store.memory)) || handed_on.contains(&value_in(store.memory)));
                stage.remove_dead();
            }
        }
        let is_bound = |value: &ValueId| !handed_on.contains(value) || is_outside(*value);
        if !self
            .fuser
            .can_bind(part.stages.iter().flat_map(|stage| loaded(stage).chain(written(stage))).filter(is_bound))
        {
            return Err(Unfused::Bindings);
        }
        axes::normalise(&mut part);
        if part.stages.len() > 1 {
            self.check_rows(&part, &handed_on, [&a.parts[0], &b.parts[0]])?;
        }
        Ok(part)
    }

    /// Whether waiting for the second job's other inputs would keep much more alive than the first one's results.
    fn would_hold_memory(&self, first: usize, second: usize) -> bool {
        let ready = self.jobs.predecessors(second).max().unwrap_or(0);
        let bytes = |values: &mut dyn Iterator<Item = &ValueId>| {
            values.map(|&value| self.fuser.bytes(value)).fold(0, u64::saturating_add)
        };
        let would_be_dead = |value: &&ValueId| {
            self.jobs.writers(**value).next().is_some()
                && !self.results.contains(value)
                && self.jobs.last_read(**value) + FURTHEST_SIBLING < ready
        };
        let held = bytes(&mut self.jobs.reads[first].iter().filter(would_be_dead));
        held > LEAST_HELD_BYTES && held / 2 > bytes(&mut self.jobs.writes[first].iter())
    }

    /// Whether the draft writes only some of a value, or writes it with several stores.
    fn is_in_pieces(&self, draft: &Draft, value: ValueId) -> bool {
        let part = &draft.parts[0];
        let points = |stage: &crate::kernel::Stage| {
            part.rows.iter().chain(&stage.across).fold(1_u64, |count, &extent| count.saturating_mul(extent))
        };
        let elements = self.fuser.values[value].shape.elements();
        part.stages.iter().any(|stage| {
            stage.stores.iter().any(|store| value_in(store.memory) == value)
                && !matches!(stage.operation, Operation::Scan(_) | Operation::Sort { .. })
                && points(stage) != elements
        })
    }

    /// A row runs on one workgroup or thread, which has to be worth it.
    fn check_rows(&self, part: &Part, handed_on: &[ValueId], apart: [&Part; 2]) -> Result<(), Unfused> {
        let device = self.fuser.device;
        let local_bytes = handed_on
            .iter()
            .map(|&value| self.fuser.local(part, value))
            .map(|local| local.elements.saturating_mul(local.ty.bytes()))
            .fold(0, u64::saturating_add);
        // The rest is for the reductions' own exchange.
        if local_bytes > device.limits.local_bytes / 2 {
            return Err(Unfused::LocalMemory);
        }
        // Where neighbouring elements belong to different rows, each row uses a fraction of every cache line.
        let is_strided = |stage: &crate::kernel::Stage| {
            let extents = stage.extents(&part.rows);
            stage.indices().any(|index| {
                let within: u64 = index
                    .axes()
                    .iter()
                    .filter(|&axis| axis >= part.rows.len())
                    .map(|axis| extents[axis])
                    .fold(1, u64::saturating_mul);
                within >= 16 && (0..part.rows.len()).any(|axis| index.stride(axis).abs() == 1)
            })
        };
        let penalty = if part.stages.iter().any(is_strided) { 8.0 } else { 1.0 };
        let before: f64 = apart.iter().map(|part| self.fuser.demand(part).seconds()).sum();
        let longest_loop = part
            .stages
            .iter()
            .map(|stage| {
                stage.across.iter().chain(&stage.along).fold(1_u64, |count, &extent| count.saturating_mul(extent))
            })
            .fold(0, u64::saturating_add);
        let is_cut_short = device.limits.loop_iterations.is_some_and(|limit| longest_loop > limit / 2);
        if is_cut_short || self.fuser.demand(part).seconds() * penalty > 1.1 * before + device.rates.launch_seconds {
            return Err(Unfused::Slower);
        }
        Ok(())
    }
}
