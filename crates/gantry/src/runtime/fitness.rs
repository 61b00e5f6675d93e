//! What is refused before anything is compiled or allocated.

use std::collections::BTreeMap;

use gantry_hlo::{InstructionRef, Module};
use gantry_plan::explain::{self, Bytes};
use gantry_plan::plan::{Action, BufferKind};

use super::{Engine, Runtime};
use crate::text::some_of;
use crate::{Error, ErrorKind, Plan, Result};

/// No machine is asked whether it has this little.
const SURELY_FITS: u64 = 256 << 20;

impl Runtime {
    pub(crate) fn admit(&self, whole: &Plan) -> Result<()> {
        let plan = &*whole.0;
        let on_host = match &self.engine {
            Engine::Reference => return admit_to_interpreter(&plan.module),
            Engine::Gpu(gpu) if gpu.adapter().is_hardware => plan.allocated_bytes(BufferKind::Output),
            _ => plan.total_bytes(),
        };
        refuse_what_cannot_run(plan)?;
        if whole.device().is_cpu() != self.device.is_cpu() {
            let (device, backend) = (&plan.device.name, self.backend());
            let other = if self.device.is_cpu() { "gpu" } else { "cpu" };
            return Err(ErrorKind::Unsupported.error(format!(
                "the plan is for `{device}`, which the {backend} back end cannot run\n\
                 help: use the {other} back end, or plan for this one's device"
            )));
        }
        check_host_memory(on_host).map_err(|error| match explain::peak(plan) {
            Some(peak) => error.kind().error(format!("{error}\n{peak}")),
            None => error,
        })
    }
}

fn refuse_what_cannot_run(plan: &gantry_plan::Plan) -> Result<()> {
    let mut causes: Vec<_> = plan.refusals.iter().map(|refusal| (refusal.instruction, &*refusal.reason)).collect();
    if causes.is_empty() {
        let opaque = plan.flat_steps().into_iter().filter(|at| at.step.action == Action::Opaque);
        causes
            .extend(opaque.filter_map(|at| Some((*at.step.instructions.first()?, "it is planned, but has no kernel"))));
    }
    if causes.is_empty() { Ok(()) } else { Err(refusal(&plan.module, causes)) }
}

pub(crate) fn admit_to_interpreter(module: &Module) -> Result<()> {
    let unsupported = gantry_reference::unsupported(module);
    if !unsupported.is_empty() {
        return Err(refusal(module, unsupported.iter().map(|one| (one.at, &*one.reason)).collect()));
    }
    let entry = module.entry();
    let ports = entry.parameters.iter().chain([&entry.root]).map(|&id| entry[id].shape.bytes());
    let largest = entry.instructions.iter().map(|instruction| instruction.shape.bytes()).max();
    check_host_memory(ports.fold(0, u64::saturating_add).max(largest.unwrap_or(0)))
}

/// Each cause once, in the order of the text, with the instructions that it holds for.
fn refusal(module: &Module, causes: Vec<(InstructionRef, &str)>) -> Error {
    let mut places: BTreeMap<&str, Vec<(u32, String)>> = BTreeMap::new();
    for (at, reason) in causes {
        let source = explain::source_line(module, at).map_or(String::new(), |source| format!(", from {source}"));
        places.entry(reason).or_default().push((module[at].origin.span.line, format!("{}{source}", module[at].name)));
    }
    let mut places: Vec<_> = places.into_iter().collect();
    for (_, places) in &mut places {
        places.sort_unstable();
        places.dedup();
    }
    places.sort_by(|a, b| a.1.cmp(&b.1));
    let lines = places.iter().map(|(reason, places)| {
        format!("\n  {reason}\n    {}", some_of(places.iter().map(|(line, name)| format!("line {line} ({name})"))))
    });
    ErrorKind::Unsupported
        .error(format!("this program can be planned and viewed, but not run:{}", lines.collect::<String>()))
}

fn check_host_memory(needed: u64) -> Result<()> {
    if needed <= SURELY_FITS {
        return Ok(());
    }
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    let memory = memory.saturating_add(system.total_swap());
    if memory == 0 || needed <= memory {
        return Ok(());
    }
    let (needed, memory) = (Bytes(needed), Bytes(memory));
    Err(ErrorKind::Device.error(format!("the run needs {needed} of memory, but this machine has {memory}")))
}
