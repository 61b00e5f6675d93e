//! Launch dimensions from `….thunk_sequence.txt`.

use gantry_hlo::{Instruction, Module, Op};
use rustc_hash::FxHashMap;

use crate::plan::ImportedLaunch;

/// The launch of each kernel, by its name.
pub(super) struct Thunks<'a>(FxHashMap<&'a str, ImportedLaunch>);

/// `[1, 2, 3]` or `{1, 2, 3}` after `label`.
fn triple(line: &str, label: &str) -> Option<[u32; 3]> {
    let inside = line.split_once(label)?.1.trim_start().strip_prefix(['[', '{'])?.split([']', '}']).next()?;
    inside.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<u32>>>()?.try_into().ok()
}

fn kernel(line: &str) -> Option<(&str, ImportedLaunch)> {
    let (name, labels) = match line.split_once("kernel = ") {
        Some((_, rest)) => (rest.split(',').next()?, ["blocks:", "threads/block:"]),
        None => (line.split_once(" grid:")?.0.split_whitespace().next_back()?, ["grid:", "threads:"]),
    };
    Some((name, ImportedLaunch { workgroups: triple(line, labels[0])?, workgroup_size: triple(line, labels[1])? }))
}

impl<'a> Thunks<'a> {
    /// Lines that are not kernels, such as copies and library calls, have no dimensions.
    pub fn read(text: &'a str) -> Self {
        Self(text.lines().filter_map(kernel).collect())
    }

    /// A kernel is named after its instruction, after an equal one whose code it shares, or after its fusion's root.
    /// Further kernels of one instruction, such as the passes of a sort, add `__1`, `__2` and so on.
    pub fn launches(&self, module: &Module, instruction: &Instruction) -> Vec<ImportedLaunch> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let root = match instruction.op {
            Op::Fusion { computation, .. } => {
                let fused = &module.computations[computation];
                Some(fused[fused.root].name.as_str())
            }
            _ => None,
        };
        let shared = instruction.attribute_text("deduplicated_name");
        let names = [Some(instruction.name.as_str()), shared.as_deref(), root];
        let mut names = names.into_iter().flatten().map(|name| name.replace(['.', '-'], "_"));
        let Some(name) = names.find(|name| self.0.contains_key(name.as_str())) else { return Vec::new() };
        let further = (1..).map(|number| format!("{name}__{number}"));
        std::iter::once(name.clone()).chain(further).map_while(|name| self.0.get(name.as_str()).copied()).collect()
    }
}
