//! Turns jobs into tasks: numbers each kernel's arguments, and finds which may share bytes.

use gantry_hlo::{ArrayShape, ElementType, InstructionRef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Fuser;
use super::draft::{Draft, Job, distinct, value_in, written};
use super::overlay::overlays;
use crate::device::DeviceKind;
use crate::kernel::{Access, Kernel, Memory, Part};
use crate::program::{KernelId, Sharing, Source, Task, Unfused, UnfusedEdge, ValueId, Work};
use crate::{Fusion, cost, launch};

/// A value that several kernels each write a piece of. Every one but the last makes a version of its own.
struct Pieces {
    writers_left: usize,
    so_far: Option<ValueId>,
}

impl Fuser<'_> {
    pub(super) fn tasks(&mut self, jobs: Vec<Job>, results: &[ValueId]) -> Vec<Task> {
        let reads: Vec<Vec<ValueId>> = jobs.iter().map(Job::reads).collect();
        let needed: FxHashSet<ValueId> = reads.iter().flatten().chain(results).copied().collect();
        let mut pieces: FxHashMap<ValueId, Pieces> = FxHashMap::default();
        for value in jobs.iter().flat_map(Job::writes) {
            pieces.entry(value).or_insert(Pieces { writers_left: 0, so_far: None }).writers_left += 1;
        }
        let (mut tasks, mut last_effect, mut from_kernels) =
            (Vec::with_capacity(jobs.len()), None, FxHashSet::default());
        for (job, reads) in jobs.into_iter().zip(&reads) {
            self.explain(&job, reads, &pieces, &from_kernels);
            tasks.push(match job {
                Job::Kernel(mut draft) => {
                    from_kernels.extend(draft.stages().flat_map(written));
                    draft.parts.iter_mut().for_each(|part| self.make_locals(part, |value| needed.contains(&value)));
                    self.chain_pieces(&mut draft, &mut pieces);
                    self.kernel_task(draft)
                }
                Job::Fixed(task, false) => task,
                Job::Fixed(task, true) => {
                    Task { after: last_effect.replace(tasks.len()).into_iter().collect(), ..task }
                }
            });
        }
        tasks
    }

    /// Records why each value that the job reads from this block goes through memory.
    fn explain(
        &mut self,
        job: &Job,
        reads: &[ValueId],
        in_block: &FxHashMap<ValueId, Pieces>,
        from_kernels: &FxHashSet<ValueId>,
    ) {
        for &value in reads.iter().filter(|value| in_block.contains_key(value)) {
            let (consumer, reason) = match job {
                Job::Fixed(task, _) => (task.instructions[0], Unfused::Opaque),
                Job::Kernel(draft) if !from_kernels.contains(&value) => (draft.instructions[0], Unfused::Opaque),
                Job::Kernel(draft) => {
                    let recorded =
                        draft.apart.iter().rev().find(|(other, _)| *other == value).map(|&(_, reason)| reason);
                    (
                        draft.instructions[0],
                        recorded.unwrap_or(if self.fusion == Fusion::Full {
                            Unfused::Indexing
                        } else {
                            Unfused::Policy
                        }),
                    )
                }
            };
            self.unfused.push(UnfusedEdge { producer: self.values[value].instruction, consumer, reason });
        }
    }

    fn chain_pieces(&mut self, draft: &mut Draft, pieces: &mut FxHashMap<ValueId, Pieces>) {
        for value in distinct(
            draft
                .stages()
                .flat_map(|stage| &stage.stores)
                .filter(|store| matches!(store.memory, Memory::Argument(_)))
                .map(|store| value_in(store.memory)),
        ) {
            let Some(pieces) = pieces.get_mut(&value) else { continue };
            pieces.writers_left -= 1;
            let mut version = value;
            if pieces.writers_left > 0 {
                version =
                    self.add_value(self.values[value].shape.clone(), self.values[value].instruction, Source::Variable);
                for stage in draft.parts.iter_mut().flat_map(|part| &mut part.stages) {
                    stage.renumber_arguments(|number| if number == value.0 { version.0 } else { number });
                }
            }
            draft.updates.extend(pieces.so_far.replace(version).map(|old| (old, version)));
        }
    }

    fn kernel_task(&mut self, mut draft: Draft) -> Task {
        let mut arguments: Vec<ValueId> = Vec::new();
        for stage in draft.parts.iter_mut().flat_map(|part| &mut part.stages) {
            stage.renumber_arguments(|value| {
                let known = arguments.iter().position(|other| other.0 == value);
                known.unwrap_or_else(|| {
                    arguments.push(ValueId(value));
                    arguments.len() - 1
                }) as u32
            });
        }
        let mut accesses = vec![Access::Read; arguments.len()];
        for stage in draft.stages() {
            let stored = stage
                .stores
                .iter()
                .filter(|store| matches!(store.memory, Memory::Argument(_)))
                .map(|store| value_in(store.memory));
            for number in stored.chain(written(stage).skip(stage.stores.len())) {
                let is_update = draft.updates.iter().any(|&(_, new)| new == arguments[number.index()]);
                accesses[number.index()] = if is_update { Access::Update } else { Access::Write };
            }
        }
        for part in &mut draft.parts {
            if let Some(scratch) = self.scratch(part, &arguments, draft.instructions[0]) {
                part.scratch = Some(arguments.len() as u32);
                arguments.push(scratch);
                accesses.push(Access::Write);
            }
        }
        let kernel = Kernel {
            arguments: arguments.iter().zip(&accesses).map(|(&value, &access)| self.argument(value, access)).collect(),
            parts: draft.parts,
        };

        let with = |wanted: fn(Access) -> bool| {
            arguments.iter().zip(&accesses).filter(move |(_, access)| wanted(**access)).map(|(value, _)| *value)
        };
        let reads = distinct(with(|access| access == Access::Read).chain(draft.updates.iter().map(|&(old, _)| old)));
        let writes = with(|access| access != Access::Read).collect();
        let required = draft.updates.iter().map(|&(read, write)| Sharing { read, write, required: true });
        let optional = overlays(&kernel).into_iter().map(|(read, write)| Sharing {
            read: arguments[read],
            write: arguments[write],
            required: false,
        });
        let sharing = required.chain(optional).collect();

        let next = KernelId::new(self.kernels.len());
        let &mut (id, cost) =
            self.kernels.entry(kernel).or_insert_with_key(|kernel| (next, cost::kernel::cost(kernel, self.device)));
        let principal = draft.instructions[0];
        let instructions = [principal]
            .into_iter()
            .chain(distinct(draft.instructions).into_iter().filter(|&other| other != principal))
            .collect();
        Task {
            name: self.module[principal].name.clone(),
            instructions,
            reads,
            writes,
            sharing,
            after: Vec::new(),
            cost,
            work: Work::Kernel { kernel: id, arguments },
        }
    }

    fn scratch(&mut self, part: &Part, values: &[ValueId], instruction: InstructionRef) -> Option<ValueId> {
        let arguments: Vec<_> = values.iter().map(|&value| self.argument(value, Access::Write)).collect();
        let bytes = match self.device.kind {
            DeviceKind::Cpu => launch::cpu::scratch_bytes(part, self.device),
            _ => launch::gpu::scratch_bytes(part, &arguments, self.device),
        };
        (bytes > 0).then(|| {
            self.add_value(ArrayShape::new(ElementType::U32, [bytes.div_ceil(4)]), instruction, Source::Variable)
        })
    }
}
