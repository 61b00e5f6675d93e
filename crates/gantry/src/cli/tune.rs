//! `gantry tune`

use std::path::PathBuf;

use gantry_plan::explain::Seconds;

use super::{output, progress};
use crate::files::atomic;
use crate::text::{Table, decimal};
use crate::{Backend, Device, Result, Runtime};

#[derive(clap::Args)]
pub struct Args {
    /// Write the profile here, for --device and the viewer [default: standard output]
    #[arg(long, visible_alias = "save", value_name = "F.toml")]
    output: Option<PathBuf>,
    /// Print the profile as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    atomic::check_writable(&[&args.output], None)?;
    let runtime = Runtime::new(Backend::Gpu)?;
    let Device(device) = progress::counting("measuring", |progress| runtime.tune(progress))?;
    if let Some(path) = &args.output {
        atomic::write(path, &device.to_toml())?;
    }
    match &args.output {
        _ if args.json => output::json(&serde_json::json!(device)),
        None => output::text(device.to_toml().trim_end()),
        Some(path) => {
            let mut table = Table::new("<>");
            table.row(&[&"bandwidth", &decimal(device.rates.bandwidth, "B/s")]);
            table.row(&[&"f32 rate", &decimal(device.rates.flops, "FLOP/s")]);
            table.row(&[&"launch", &Seconds(device.rates.launch_seconds)]);
            output::text(format!("Measured on {}\n{table}\nPlan with --device {}", runtime.adapter(), path.display()))
        }
    }
}
