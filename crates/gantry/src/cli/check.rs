//! `gantry check`

use std::path::PathBuf;

use gantry_plan::explain::Bytes;
use serde_json::{Value, json};

use super::source::Source;
use super::{output, progress};
use crate::dump::Folder;
use crate::text::{self, Table, count};
use crate::{ErrorKind, Parameter, Policy, Result, Shape, signature};

#[derive(clap::Args)]
pub struct Args {
    /// HLO or StableHLO text, a saved plan, - for standard input, or an --xla_dump_to folder
    file: PathBuf,
    /// Which module of a dump folder. Without it, all are checked and listed
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// List the arrays that the program takes and gives
    #[arg(long)]
    parameters: bool,
    /// Print the program as HLO text, and nothing else
    #[arg(long, conflicts_with_all = ["json", "parameters"])]
    print: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if args.file.is_dir() && args.module.is_none() && !args.print && !args.parameters {
        let folder = Folder::open(&args.file)?;
        if folder.modules.len() > 1 {
            return list(&folder, args.json);
        }
    }
    let source = Source::open(&args.file, args.module.as_deref(), Policy::AsWritten)?;
    let (module, parameters, results) = match &source {
        Source::Program(program) => (&*program.module, program.parameters(), program.results()),
        Source::Saved(plan) => {
            let results = plan.0.results.iter().map(|port| Shape::of(&port.shape)).collect();
            (&plan.0.module, signature::parameters_of_plan(&plan.0), results)
        }
    };
    if args.print {
        return output::raw(module.to_string().trim_end());
    }
    if args.json {
        let parameter =
            |one: &Parameter| json!({"name": one.name, "shape": one.shape.to_string(), "donated": one.donated});
        let mut report = counts(&module.name, module);
        report["parameters"] = parameters.iter().map(parameter).collect();
        report["results"] = results.iter().map(Shape::to_string).collect();
        return output::json(&report);
    }
    let total = |shapes: &mut dyn Iterator<Item = &Shape>| Bytes(shapes.map(Shape::bytes).fold(0, u64::saturating_add));
    output::text(format!(
        "{} is valid: {} in {}{}\nIt takes {} ({}) and gives {} ({})",
        module.name,
        count(module.instruction_count(), "instruction"),
        count(module.computations.len(), "computation"),
        if module.is_scheduled { ", scheduled by XLA" } else { "" },
        count(parameters.len(), "array"),
        total(&mut parameters.iter().map(|parameter| &parameter.shape)),
        count(results.len(), "array"),
        total(&mut results.iter()),
    ))?;
    if args.parameters { output::text(signature_table(&parameters, &results)) } else { Ok(()) }
}

fn counts(name: &str, module: &gantry_hlo::Module) -> Value {
    json!({
        "name": name, "computations": module.computations.len(), "instructions": module.instruction_count(),
        "scheduled": module.is_scheduled,
    })
}

fn signature_table(parameters: &[Parameter], results: &[Shape]) -> Table {
    let mut table = Table::new("<<<<<");
    for (position, Parameter { name, shape, donated }) in parameters.iter().enumerate() {
        table.row(&[&"input", &format!("arr_{position}"), shape, name, &if *donated { "donated" } else { "" }]);
    }
    for (position, shape) in results.iter().enumerate() {
        table.row(&[&"output", &format!("arr_{position}"), shape]);
    }
    table
}

fn list(folder: &Folder, as_json: bool) -> Result<()> {
    let (mut table, mut reports, mut invalid) = (Table::new("<><"), Vec::new(), 0);
    for module in &folder.modules {
        match progress::during("reading", || folder.program(module, Policy::AsWritten)) {
            Ok(program) => {
                let scheduled = if program.module.is_scheduled { "scheduled by XLA" } else { "" };
                table.row(&[&module.name, &count(program.module.instruction_count(), "instruction"), &scheduled]);
                reports.push(counts(&module.name, &program.module));
            }
            Err(error) => {
                table.row(&[&module.name, &"not valid"]);
                reports.push(json!({"name": module.name, "error": error.to_string()}));
                text::tell("error", error);
                invalid += 1;
            }
        }
    }
    let modules = count(folder.modules.len(), "module");
    match as_json {
        true => output::json(&json!({"modules": reports}))?,
        false => {
            output::text(format!("{} holds {modules}; pick one with --module NAME:\n{table}", folder.path.display()))?
        }
    }
    if invalid == 0 { Ok(()) } else { Err(ErrorKind::Program.error(format!("{invalid} of {modules} cannot be read"))) }
}
