//! From a module to a plan, by policy.

use gantry_hlo::Module;

use crate::expand::restore_ports;
use crate::fuse::fuse;
use crate::simplify::simplify;
use crate::{Device, Error, Fusion, Options, Plan, Policy, as_written, best, check, classic, explain};

/// Plans a verified module for a device. The checker has accepted the plan, and it fits the memory budget.
pub fn plan(module: &Module, device: &Device, options: &Options) -> Result<Plan, Error> {
    device.validate()?;
    if options.streams == Some(0) {
        return Err(Error::Options("a plan needs at least one stream".into()));
    }
    let default = if module.is_scheduled { Policy::AsWritten } else { Policy::Best };
    let fused = |default: Fusion| fuse(&simplify(module), device, options.fusion.unwrap_or(default));
    let mut plan = match options.policy.unwrap_or(default) {
        Policy::Best => best::of_module(&simplify(module), device, options),
        Policy::Classic => classic::plan(fused(Fusion::Simple), device, options)?,
        Policy::AsWritten => as_written::plan(module, device, options)?,
    };
    restore_ports(&mut plan, module);
    if module.is_unpartitioned() {
        plan.notes.push("The module is sharded but not yet partitioned: sizes are global, not one device's.".into());
    }
    check::check(&plan)?;
    match options.memory_budget {
        Some(budget) if plan.total_bytes() > budget => {
            Err(Error::OverBudget { budget, needed: plan.total_bytes(), peak: Box::new(explain::fullest(&plan)) })
        }
        _ => Ok(plan),
    }
}
