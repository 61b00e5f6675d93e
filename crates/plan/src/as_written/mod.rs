//! What XLA itself decided for a scheduled module.
//!
//! The steps are the module's own instructions, in its order. Addresses and launch dimensions come from the files that
//! XLA dumps beside it. Without them, the addresses are Gantry's estimate and are labelled so.

mod assignment;
mod estimate;
mod folder;
mod sharing;
#[cfg(test)]
mod tests;
mod thunks;
mod walk;

use gantry_hlo::{InstructionRef, Module, Op};
use serde::{Deserialize, Serialize};

use crate::device::DeviceKind;
use crate::explain::{self, Bytes};
use crate::plan::{BufferKind, FORMAT, Packing, Provenance, Provenances};
use crate::program::Refusal;
use crate::{Device, Error, Options, Plan, Policy};
use assignment::Assignment;
pub use folder::{DumpedModule, dumped_modules};
use thunks::Thunks;

/// The texts that XLA writes beside a scheduled module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dump {
    /// `…after_optimizations-buffer-assignment.txt`
    pub buffer_assignment: Option<String>,
    /// `….thunk_sequence.txt`, which holds the launch dimensions.
    pub thunks: Option<String>,
}

/// XLA's own plan for a verified module. It can be shown and compared, but not run.
///
/// Fails if XLA has not compiled the module yet, or if the buffer assignment is not this module's.
pub fn plan(module: &Module, device: &Device, options: &Options) -> Result<Plan, Error> {
    let Dump { buffer_assignment, thunks } = &options.dump;
    // Older versions of XLA print a compiled module in its schedule without saying so.
    let mut instructions = module.computations.iter().flat_map(|computation| &computation.instructions);
    if !module.is_scheduled && buffer_assignment.is_none() && !instructions.any(|it| matches!(it.op, Op::Fusion { .. }))
    {
        return Err(Error::Options(
            "`as-written` shows what XLA decided, and XLA has not compiled this module yet; give it the text of \
             `.compile().as_text()` or an --xla_dump_to folder, or use the policy `best`"
                .into(),
        ));
    }
    let thunks = Thunks::read(thunks.as_deref().unwrap_or(""), module);
    let mut walked = walk::walk(module, device, &thunks);
    let has_launches = walked.has_launches;
    let (sharing, mut notes) = (std::mem::take(&mut walked.sharing), Vec::new());
    let root = InstructionRef { computation: module.entry, instruction: module.entry().root };
    let reason = "an as-written plan records XLA's kernels, which only XLA can run; use the policy `best`".into();
    let from = |is_imported: bool| if is_imported { Provenance::Imported } else { Provenance::Modelled };
    let mut plan = Plan {
        format: FORMAT,
        policy: Policy::AsWritten,
        device: device.clone(),
        module: module.clone(),
        parameters: walked.parameters,
        results: walked.results,
        constants: Vec::new(),
        allocations: Vec::new(),
        buffers: walked.buffers,
        kernels: Vec::new(),
        launches: Vec::new(),
        steps: walked.steps,
        unfused: Vec::new(),
        refusals: vec![Refusal { instruction: root, reason }],
        provenance: Provenances {
            schedule: Provenance::Imported,
            memory: from(buffer_assignment.is_some()),
            launches: from(has_launches),
            time: if device.rates.measured { Provenance::Measured } else { Provenance::Modelled },
        },
        packing: Packing::default(),
        overlap: None,
        notes: Vec::new(),
    };
    match buffer_assignment {
        Some(text) => {
            notes.push("The kernels, their order and all addresses are XLA's own. The times are modelled.".into());
            notes.extend(Assignment::read(text)?.place(&mut plan, &walked.paths, &sharing)?);
        }
        None => {
            estimate::place(&mut plan, &sharing);
            notes.push(
                "The kernels and their order are XLA's own. The addresses are Gantry's estimate for that order; \
                 open the --xla_dump_to folder to see XLA's."
                    .into(),
            );
        }
    }
    if device.kind == DeviceKind::Wgpu {
        walk::number_waves(&mut plan.steps);
    }
    plan.packing.lower_bound_bytes = explain::liveness(&plan).temp_bytes.into_iter().max().unwrap_or(0);
    plan.packing.lower_bound_bytes = plan.packing.lower_bound_bytes.min(plan.allocated_bytes(BufferKind::Temp));
    if plan.buffers.iter().any(|buffer| !buffer.shape.is_in_device_memory()) {
        notes.push("Arrays in host memory or on-chip memory are not counted.".into());
    }
    if options.streams.is_some() || options.fusion.is_some() {
        notes.push("The settings for streams and fusion do not change what XLA decided.".into());
    }
    if let Some(available) = device.memory_bytes.filter(|&available| plan.total_bytes() > available) {
        notes.push(format!("The plan does not fit the device's {} of memory.", Bytes(available)));
    }
    plan.notes = notes;
    Ok(plan)
}
