//! Encodes one submission.
//!
//! wgpu puts a barrier before each dispatch that uses a buffer which was written, but hoists the barrier for a buffer's
//! first use in a pass to before that pass. A wave of several steps therefore begins a pass, and has none inside it.

use gantry_plan::plan::AllocationId;

use super::Encoded;
use super::timer::Timer;
use crate::Executable;
use crate::compile::{Dispatch, SLOT_BYTES, Slot};

#[derive(Clone, Copy)]
pub struct Queued {
    pub dispatch: usize,
    /// Whether it begins a wave of several steps.
    pub gathers: bool,
}

pub fn encode(
    executable: &Executable,
    encoder: &mut wgpu::CommandEncoder,
    queued: &[Queued],
    timer: Option<&Timer>,
    passes: &mut u64,
    mut log: Option<&mut Vec<Encoded>>,
) {
    let dispatch_of = |queued: &Queued| &executable.script.dispatches[queued.dispatch];
    let share_a_pass = |a: &Queued, b: &Queued| {
        !(timer.is_some() || b.gathers || dispatch_of(a).is_transfer || dispatch_of(b).is_transfer)
    };
    for (together, number) in queued.chunk_by(share_a_pass).zip(0..) {
        let writes = |begins: bool, ends: bool| wgpu::ComputePassDescriptor {
            label: None,
            timestamp_writes: timer.and_then(|timer| timer.writes(number, begins, ends)),
        };
        if dispatch_of(&together[0]).is_transfer {
            // Only passes take timestamps everywhere, so empty ones stand around a transfer.
            timer.inspect(|_| drop(encoder.begin_compute_pass(&writes(true, false))));
            transfer(executable, encoder, dispatch_of(&together[0]));
            timer.inspect(|_| drop(encoder.begin_compute_pass(&writes(false, true))));
        } else {
            let mut pass = encoder.begin_compute_pass(&writes(true, true));
            together.iter().for_each(|queued| launch(executable, &mut pass, queued.dispatch));
        }
        if let Some(log) = &mut log {
            let steps = together.iter().map(dispatch_of).filter(|dispatch| !dispatch.is_gate);
            log.extend(steps.map(|dispatch| encoded(dispatch, *passes)));
        }
        *passes += 1;
    }
    timer.inspect(|timer| timer.resolve(encoder, queued.len()));
}

fn launch(executable: &Executable, pass: &mut wgpu::ComputePass<'_>, number: usize) {
    let dispatch = &executable.script.dispatches[number];
    pass.set_pipeline(&executable.pipelines[dispatch.pipeline].raw);
    pass.set_bind_group(0, executable.groups[number].as_ref(), &[]);
    match (dispatch.switch, dispatch.workgroups) {
        (Some(switch), _) => pass.dispatch_workgroups_indirect(&executable.switches, switch * SLOT_BYTES),
        (None, [x, y, z]) => pass.dispatch_workgroups(x, y, z),
    }
}

fn transfer(executable: &Executable, encoder: &mut wgpu::CommandEncoder, dispatch: &Dispatch) {
    let memory = |slot| executable.buffer(slot).expect("every allocation is placed before a run");
    let [(from, from_offset, size), (to, to_offset, _)] = [dispatch.bindings[0], dispatch.bindings[1]];
    encoder.copy_buffer_to_buffer(memory(from), from_offset, memory(to), to_offset, size);
}

fn encoded(dispatch: &Dispatch, pass: u64) -> Encoded {
    let bindings = dispatch.bindings.iter().filter_map(|&(slot, offset, size)| match slot {
        Slot::Allocation(allocation) => Some((AllocationId::new(allocation), offset, size)),
        _ => None,
    });
    Encoded {
        step: dispatch.step,
        wave: dispatch.wave,
        pass,
        workgroups: dispatch.workgroups,
        bindings: bindings.collect(),
    }
}
