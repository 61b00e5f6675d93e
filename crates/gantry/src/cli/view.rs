//! `gantry view`

use std::path::{Path, PathBuf};

use super::flags::{Planning, Target};
use super::{output, source};
use crate::dump::Folder;
use crate::viewer::Opening;
use crate::{Program, Result, Viewer, files, program, text};

#[derive(clap::Args)]
pub struct Args {
    /// HLO or StableHLO text, a saved plan, a trace, - for standard input, or an --xla_dump_to folder
    /// [default: the gallery of examples]
    file: Option<PathBuf>,
    /// Which module of a dump folder. Without it, the page offers them all
    #[arg(long, value_name = "NAME", requires = "file")]
    module: Option<String>,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the address, but start no browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    planning: Planning,
}

pub fn run(args: &Args) -> Result<()> {
    let (files, module) = match args.file.as_deref() {
        None => (Vec::new(), None),
        Some(path) if path.is_dir() => dumped_files(path, args.module.as_deref())?,
        Some(path) => (vec![one_file(path)?], None),
    };
    let (device, options) = (&args.target.device()?, &args.planning.options());
    let viewer = Viewer::serve(Opening { files, module: module.as_deref(), device, options }, args.port.unwrap_or(0))?;
    output::raw(viewer.url())?;
    text::note("serving until Ctrl-C");
    if !args.no_open
        && let Err(error) = viewer.open_browser()
    {
        text::note(format!("{error}; open the address yourself"));
    }
    viewer.wait();
    Ok(())
}

/// A broken program is reported here, where the user is looking.
fn one_file(path: &Path) -> Result<(String, String)> {
    let (name, text) = (files::name(path), program::text_of(path)?);
    if !source::is_json(&text) {
        Program::named(&name, text.clone())?;
    }
    Ok((
        path.file_name().filter(|_| !files::is_standard_input(path)).map_or(name, |name| name.display().to_string()),
        text,
    ))
}

type Files = Vec<(String, String)>;

fn dumped_files(path: &Path, module: Option<&str>) -> Result<(Files, Option<String>)> {
    let folder = Folder::open(path)?;
    let picked = module.map(|name| folder.pick(Some(name))).transpose()?;
    let names = picked.map_or(&folder.modules[..], std::slice::from_ref).iter().flat_map(|module| {
        [&module.before_optimizations, &module.after_optimizations, &module.buffer_assignment, &module.thunks]
    });
    let files = names.flatten().map(|name| Ok((name.clone(), files::read_text(&path.join(name))?)));
    Ok((files.collect::<Result<_>>()?, picked.map(|module| module.name.clone())))
}
