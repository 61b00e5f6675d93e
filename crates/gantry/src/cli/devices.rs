//! `gantry devices`

use gantry_gpu::{Adapter, block_on};
use gantry_plan::device::BUILT_IN;
use gantry_plan::explain::Bytes;
use serde_json::json;

use super::output;
use crate::text::{Table, count, decimal};
use crate::{Backend, Device, Result, Runtime};

#[derive(clap::Args)]
pub struct Args {
    /// Print this profile as TOML, to edit and pass to --device
    #[arg(value_name = "NAME|FILE.toml")]
    device: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(name) = &args.device {
        let Device(device) = Device::find(name)?;
        return if args.json { output::json(&json!(device)) } else { output::text(device.to_toml().trim_end()) };
    }
    let profiles = BUILT_IN.iter().map(|name| Ok(Device::built_in(name)?.0)).collect::<Result<Vec<_>>>()?;
    let adapters = block_on(gantry_gpu::adapters());
    let auto = Runtime::new(Backend::Auto)?;
    if args.json {
        let adapter = |adapter: &Adapter| {
            json!({
                "name": adapter.name, "api": adapter.backend.to_string(), "driver": adapter.driver,
                "hardware": adapter.is_hardware, "profile": adapter.device,
            })
        };
        return output::json(&json!({
            "profiles": profiles,
            "adapters": adapters.iter().map(adapter).collect::<Vec<_>>(),
            "auto": {"backend": auto.backend().to_string(), "adapter": auto.adapter()},
        }));
    }

    let mut table = Table::new("<<>>>>");
    table.row(&[&"name", &"kind", &"cores", &"f32 rate", &"bandwidth", &"memory"]);
    for profile in &profiles {
        let (flops, bandwidth) = (decimal(profile.rates.flops, "FLOP/s"), decimal(profile.rates.bandwidth, "B/s"));
        let memory = profile.memory_bytes.map_or(String::new(), |bytes| Bytes(bytes).to_string());
        table.row(&[&profile.name, &profile.kind, &profile.cores, &flops, &bandwidth, &memory]);
    }
    output::text(format!(
        "Built-in profiles, for --device\n{table}\n\nAdapters, for --backend gpu\n{}\n\n--backend auto takes {}",
        list(&adapters),
        describe(&auto, auto.device()),
    ))
}

fn list(adapters: &[Adapter]) -> String {
    if adapters.is_empty() {
        return "  none: no Vulkan, Metal or DirectX 12 driver was found".into();
    }
    let mut table = Table::new("<<<<");
    for adapter in adapters {
        let kind = if adapter.is_hardware { "hardware" } else { "software" };
        table.row(&[&adapter.name, &kind, &adapter.backend, &adapter.driver]);
    }
    table.to_string()
}

/// Such as `cpu: 8 threads, x86_64 with avx2`.
pub fn describe(runtime: &Runtime, planned_for: &Device) -> String {
    match runtime.backend() {
        Backend::Cpu => format!("cpu: {}, {}", count(planned_for.0.cores, "thread"), runtime.adapter()),
        backend => format!("{backend}: {}", runtime.adapter()),
    }
}
