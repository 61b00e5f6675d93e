//! What a command's `FILE` can be.

use std::path::Path;

use super::flags::{Planning, Target};
use super::progress;
use crate::{ErrorKind, Plan, Policy, Program, Result, files, program, text};

pub enum Source {
    Program(Program),
    Saved(Plan),
}

impl Source {
    /// `policy` decides which of a dumped module's texts is read.
    pub fn open(path: &Path, module: Option<&str>, policy: Policy) -> Result<Self> {
        if path.is_dir() {
            return progress::during("reading", || Program::open_dump(path, module, policy)).map(Self::Program);
        }
        if module.is_some() && path.exists() {
            text::note(format!("--module counts only for a dump folder, and {} is a file", path.display()));
        }
        let (name, text) = (files::name(path), program::text_of(path)?);
        progress::during("reading", || match is_json(&text) {
            true => Plan::from_saved(&text).map(Self::Saved).map_err(|error| error.at(name)),
            false => Program::named(&name, text).map(Self::Program),
        })
    }

    pub fn into_plan(self, target: &Target, planning: &Planning) -> Result<Plan> {
        match self {
            Self::Program(program) => {
                let (device, options) = (target.device()?, planning.options());
                let plan = progress::during("planning", || program.plan(&device, &options))?;
                if plan.0.policy == gantry_plan::Policy::AsWritten && target.is_left_to_choose() {
                    let name = device.name();
                    text::note(format!("times are for this machine's {name}; --device names the one XLA compiled for"));
                }
                Ok(plan)
            }
            Self::Saved(plan) => refuse_replanning(target, planning).map(|()| plan),
        }
    }
}

/// No program text starts as a JSON object does.
pub fn is_json(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim_start().starts_with('{')
}

pub fn refuse_replanning(target: &Target, planning: &Planning) -> Result<()> {
    if target.device.is_none() && target.threads.is_none() && planning.options() == Default::default() {
        return Ok(());
    }
    Err(ErrorKind::Input
        .error("a saved plan is fixed, so it takes no device or planning flags\nhelp: plan the program again"))
}
