//! `--xla_dump_to` folders.

use std::fs;
use std::path::{Path, PathBuf};

use gantry_plan::as_written::{Dump, DumpedModule, dumped_modules};

use crate::error::cannot_read;
use crate::text::{Table, count};
use crate::{Error, ErrorKind, Policy, Program, Result, files};

pub(crate) struct Folder {
    pub path: PathBuf,
    /// At least one.
    pub modules: Vec<DumpedModule>,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let names = fs::read_dir(path).and_then(|entries| {
            entries
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect::<std::io::Result<Vec<_>>>()
        });
        let names = names.map_err(|error| cannot_read(path, error))?;
        let modules = dumped_modules(names.iter().map(String::as_str).filter(|name| !name.starts_with("._")));
        if modules.is_empty() {
            return Err(ErrorKind::Input.error(format!(
                "{} is a folder, and holds no module that XLA dumped as text\n\
                 help: name a file in it, or fill it with XLA_FLAGS=\"--xla_dump_to=DIR --xla_dump_hlo_as_text\"",
                path.display()
            )));
        }
        Ok(Self { path: path.to_owned(), modules })
    }

    /// The one module that `name` fits: its whole name, its number, or its name without the number or `jit_`.
    pub fn pick(&self, name: Option<&str>) -> Result<&DumpedModule> {
        let Some(name) = name else {
            return match self.modules.as_slice() {
                [only] => Ok(only),
                all => Err(self.choose_from(format!("holds {}", count(all.len(), "module")), all.iter())),
            };
        };
        let tests: [&dyn Fn(&DumpedModule) -> bool; 4] = [
            &|module| module.name == name,
            &|module| module.short_name() == name,
            &|module| module.short_name().strip_prefix("jit_") == Some(name),
            &|module| number(&module.name).is_some_and(|known| !name.contains('.') && number(name) == Some(known)),
        ];
        let fitting = tests.map(|fits| self.modules.iter().filter(|module| fits(module)).collect::<Vec<_>>());
        match fitting.iter().find(|fitting| !fitting.is_empty()).map(Vec::as_slice) {
            Some([only]) => Ok(only),
            Some(several) => {
                Err(self.choose_from(format!("holds several modules named `{name}`"), several.iter().copied()))
            }
            None => Err(self.choose_from(format!("holds no module named `{name}`"), self.modules.iter())),
        }
    }

    fn choose_from<'a>(&self, fault: String, modules: impl Iterator<Item = &'a DumpedModule>) -> Error {
        let mut table = Table::new("<>");
        for module in modules {
            let bytes = fs::metadata(self.text_file(module, Policy::AsWritten)).map_or(0, |file| file.len());
            table.row(&[&module.name, &format!("{} of text", gantry_plan::explain::Bytes(bytes))]);
        }
        ErrorKind::Input.error(format!("{} {fault}; pick one with --module NAME:\n{table}", self.path.display()))
    }

    /// The text that suits the policy, or else the other one.
    fn text_file(&self, module: &DumpedModule, policy: Policy) -> PathBuf {
        let (before, after) = (module.before_optimizations.as_deref(), module.after_optimizations.as_deref());
        let name = if policy == Policy::AsWritten { after.or(before) } else { before.or(after) };
        self.path.join(name.unwrap_or_default())
    }

    pub fn program(&self, module: &DumpedModule, policy: Policy) -> Result<Program> {
        let mut program = Program::open(self.text_file(module, policy))?;
        if policy == Policy::AsWritten && module.after_optimizations.is_some() {
            let read =
                |name: &Option<String>| name.as_ref().map(|name| files::read_text(&self.path.join(name))).transpose();
            program.dump =
                Dump { buffer_assignment: read(&module.buffer_assignment)?, thunks: read(&module.thunks)? }.into();
        }
        Ok(program)
    }
}

/// 7, of `7`, `module_0007` or `module_0007.jit_f`.
fn number(name: &str) -> Option<u64> {
    name.rsplit("module_").next()?.split('.').next()?.parse().ok()
}
