//! Launch dimensions from `….thunk_sequence.txt`.

use gantry_hlo::{Instruction, Module, Op};
use rustc_hash::FxHashMap;

use crate::plan::ImportedLaunch;

pub(super) struct Thunks<'a> {
    module: &'a Module,
    /// By the kernel's name.
    kernels: FxHashMap<&'a str, ImportedLaunch>,
    /// By the `deduplicated_name` of instructions that are alike. Their one kernel is named after any of them.
    shared: FxHashMap<&'a str, Vec<ImportedLaunch>>,
}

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
    pub fn read(text: &'a str, module: &'a Module) -> Self {
        let mut thunks =
            Self { module, kernels: text.lines().filter_map(kernel).collect(), shared: FxHashMap::default() };
        for instruction in module.computations.iter().flat_map(|computation| &computation.instructions) {
            if let Some((name, launches)) = instruction.attribute("deduplicated_name").zip(thunks.own(instruction)) {
                thunks.shared.entry(name).or_insert(launches);
            }
        }
        thunks
    }

    pub fn launches(&self, instruction: &Instruction) -> Vec<ImportedLaunch> {
        let shared = || self.shared.get(instruction.attribute("deduplicated_name")?).cloned();
        self.own(instruction).or_else(shared).unwrap_or_default()
    }

    /// A kernel is named after its instruction or its fusion's root. Further kernels of one instruction, such as the
    /// passes of a sort, add `__1`, `__2` and so on.
    fn own(&self, instruction: &Instruction) -> Option<Vec<ImportedLaunch>> {
        let root = match instruction.op {
            Op::Fusion { computation, .. } => {
                let fused = &self.module.computations[computation];
                Some(&fused[fused.root])
            }
            _ => None,
        };
        let mut names = std::iter::once(instruction).chain(root).map(|named| named.name.replace(['.', '-'], "_"));
        let name = names.find(|name| self.kernels.contains_key(name.as_str()))?;
        let all = std::iter::once(name.clone()).chain((1..).map(|number| format!("{name}__{number}")));
        Some(all.map_while(|name| self.kernels.get(name.as_str()).copied()).collect())
    }
}
