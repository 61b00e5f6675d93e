//! Streams on wgpu, which has one queue and puts a barrier between two dispatches if one writes an allocation that
//! the other touches.

use rustc_hash::FxHashSet;

use crate::plan::{Action, AllocationId, Buffer, BufferId, Step};

/// Numbers the waves of one list. A kernel joins the wave before it if it follows none of the kernels there, by its
/// stream or by a wait, and if wgpu would put no barrier between them.
pub fn number(steps: &mut [Step], buffers: &[Buffer]) {
    let allocations = |ids: &[BufferId]| -> Vec<AllocationId> {
        ids.iter().map(|id| &buffers[id.index()]).filter(|buffer| buffer.size > 0).map(|it| it.allocation).collect()
    };
    let mut wave = Wave::default();
    let mut count = 0;
    for (position, step) in steps.iter_mut().enumerate() {
        let (reads, writes) = (allocations(&step.reads), allocations(&step.writes));
        let is_kernel = matches!(step.action, Action::Kernel { .. });
        let joins = is_kernel
            && wave.is_open
            && !wave.streams.contains(&step.stream)
            && step.waits_for.iter().all(|&wait| (wait as usize) < wave.first)
            && reads.iter().chain(&writes).all(|allocation| !wave.written.contains(allocation))
            && writes.iter().all(|allocation| !wave.read.contains(allocation));
        if !joins {
            wave = Wave { first: position, is_open: is_kernel, ..Wave::default() };
            count += 1;
        }
        wave.streams.insert(step.stream);
        wave.read.extend(reads);
        wave.written.extend(writes);
        step.wave = Some(count - 1);
    }
}

#[derive(Default)]
struct Wave {
    first: usize,
    is_open: bool,
    streams: FxHashSet<u32>,
    read: FxHashSet<AllocationId>,
    written: FxHashSet<AllocationId>,
}
