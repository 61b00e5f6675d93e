//! Which files of an `--xla_dump_to` folder belong together.

use std::collections::BTreeMap;

/// One compiled module's files, by the names that the caller gave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DumpedModule {
    /// Such as `module_0001.jit_step`.
    pub name: String,
    /// The program as the framework handed it to XLA.
    pub before_optimizations: Option<String>,
    /// The scheduled program.
    pub after_optimizations: Option<String>,
    /// Its text goes in [`super::Dump::buffer_assignment`].
    pub buffer_assignment: Option<String>,
    /// Its text goes in [`super::Dump::thunks`].
    pub thunks: Option<String>,
}

impl DumpedModule {
    /// The name without XLA's running number, such as `jit_step`.
    pub fn short_name(&self) -> &str {
        let numbered = self.name.split_once("module_").and_then(|(_, rest)| rest.split_once('.'));
        numbered.map_or(&self.name, |(_, name)| name)
    }
}

/// Groups file names into modules, sorted by name. Other files, and modules with no program text, are left out.
///
/// ```
/// let modules = gantry_plan::as_written::dumped_modules([
///     "module_0007.jit_f.before_optimizations.txt",
///     "module_0007.jit_f.sm_9.0a_gpu_after_optimizations.txt",
///     "module_0007.jit_f.sm_9.0a_gpu_after_optimizations-buffer-assignment.txt",
///     "module_0007.jit_f.ptx",
/// ]);
/// assert_eq!(modules.len(), 1);
/// assert_eq!((modules[0].name.as_str(), modules[0].short_name()), ("module_0007.jit_f", "jit_f"));
/// assert!(modules[0].after_optimizations.is_some() && modules[0].buffer_assignment.is_some());
/// ```
pub fn dumped_modules<'a>(file_names: impl IntoIterator<Item = &'a str>) -> Vec<DumpedModule> {
    let mut modules: BTreeMap<&str, DumpedModule> = BTreeMap::new();
    for file in file_names {
        let Some(stem) = file.strip_suffix(".txt") else { continue };
        let scheduled = |suffix: &str| stem.strip_suffix(suffix).and_then(without_platform);
        let copy = Some(file.to_owned());
        if let Some(name) = stem.strip_suffix(".before_optimizations") {
            modules.entry(name).or_default().before_optimizations = copy;
        } else if let Some(name) = scheduled("after_optimizations") {
            modules.entry(name).or_default().after_optimizations = copy;
        } else if let Some(name) = scheduled("after_optimizations-buffer-assignment") {
            modules.entry(name).or_default().buffer_assignment = copy;
        } else if let Some(name) = stem.strip_suffix(".thunk_sequence") {
            modules.entry(name).or_default().thunks = copy;
        }
    }
    modules
        .into_iter()
        .map(|(name, module)| DumpedModule { name: name.to_owned(), ..module })
        .filter(|module| module.before_optimizations.is_some() || module.after_optimizations.is_some())
        .collect()
}

/// Takes `.`, `.cpu_`, `.gfx942_gpu_` or `.sm_9.0a_gpu_` off the end.
fn without_platform(stem: &str) -> Option<&str> {
    let (name, platform) = stem.rsplit_once('.')?;
    if platform.starts_with(|first: char| first.is_ascii_digit()) {
        return name.rsplit_once('.').map(|(name, _)| name);
    }
    Some(name)
}
