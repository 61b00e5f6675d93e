use std::fmt;
use std::path::Path;
use std::sync::Arc;

use gantry_hlo::Module;
use gantry_plan::as_written::Dump;

use crate::error::from_planner;
use crate::{Device, Error, ErrorKind, Parameter, Plan, PlanOptions, Policy, Result, Shape, dump, files, signature};

/// A verified program, from HLO or StableHLO text. Clones share the data.
#[derive(Clone)]
pub struct Program {
    pub(crate) module: Arc<Module>,
    pub(crate) text: Arc<String>,
    /// What XLA wrote beside it.
    pub(crate) dump: Arc<Dump>,
}

impl Program {
    /// Reads text of either dialect.
    pub fn read(text: impl Into<String>) -> Result<Self> {
        Self::named("program", text.into())
    }

    /// Reads a file of either dialect, whatever its name. `-` is standard input.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::named(&files::name(path), text_of(path)?)
    }

    /// Reads one module of an `--xla_dump_to` folder, which need not be named if it is the only one.
    ///
    /// For [`Policy::AsWritten`] that is the module as XLA scheduled it, with its buffer assignment and launch
    /// dimensions. For any other policy it is the module as XLA received it.
    pub fn open_dump(folder: impl AsRef<Path>, module: Option<&str>, policy: Policy) -> Result<Self> {
        let folder = dump::Folder::open(folder.as_ref())?;
        folder.program(folder.pick(module)?, policy)
    }

    pub(crate) fn named(file_name: &str, text: String) -> Result<Self> {
        let module = gantry_hlo::read(&text).map_err(|error| rendered(&error, file_name, &text))?;
        Ok(Self { module: module.into(), text: text.into(), dump: Arc::default() })
    }

    /// The module's name, such as `jit_step`.
    pub fn name(&self) -> &str {
        &self.module.name
    }

    /// The arrays that it takes, with tuples flattened depth first.
    pub fn parameters(&self) -> Vec<Parameter> {
        signature::parameters(&self.module)
    }

    /// The arrays that it gives, likewise.
    pub fn results(&self) -> Vec<Shape> {
        signature::results(&self.module)
    }

    /// Plans it for a device, which need not be at hand.
    pub fn plan(&self, device: &Device, options: &PlanOptions) -> Result<Plan> {
        let plan = gantry_plan::plan(&self.module, &device.0, &self.with_dump(options).0).map_err(from_planner)?;
        Ok(Plan(plan.into()))
    }

    pub(crate) fn with_dump(&self, options: &PlanOptions) -> PlanOptions {
        PlanOptions(gantry_plan::Options { dump: Dump::clone(&self.dump), ..options.0.clone() })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// The file's text, or an error that says what it is instead.
pub(crate) fn text_of(path: &Path) -> Result<String> {
    let bytes = files::read_bytes(path)?;
    gantry_hlo::decode(&bytes).map(str::to_owned).map_err(|error| rendered(&error, &files::name(path), ""))
}

fn rendered(error: &gantry_hlo::Error, file_name: &str, text: &str) -> Error {
    ErrorKind::Program.error(error.render(file_name, text).trim_start_matches("error: "))
}
