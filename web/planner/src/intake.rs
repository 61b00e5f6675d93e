//! Tells what the files that a user has dropped are.

use gantry_plan::as_written::dumped_modules;
use gantry_plan::{Device, Options};
use gantry_web_protocol::channel::Blob;
use gantry_web_protocol::{Choice, File, Format, OWN_DEVICE, Problem, Settings, Setup, Sorted};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::words;

/// Among several files, only those of these extensions are taken for programs.
const PROGRAM_EXTENSIONS: [&str; 6] = ["hlo", "mlir", "txt", "hlotxt", "pbtxt", "json"];

/// The fields by which JSON files differ.
#[derive(Default, Deserialize)]
struct Signs {
    #[serde(rename = "traceEvents")]
    trace_events: Option<IgnoredAny>,
    #[serde(rename = "gantryPlan")]
    traced_plan: Option<IgnoredAny>,
}

/// What `gantry view` hands over beside the files.
#[derive(Deserialize)]
struct Planning {
    device: Option<Device>,
    options: Option<Options>,
}

fn is_json(file: &File) -> bool {
    let start = file.blob.start(64).bytes().unwrap_or_default();
    String::from_utf8_lossy(&start).trim_start_matches('\u{feff}').trim_start().starts_with('{')
}

pub fn sort(files: &[File], served: Option<&Blob>) -> Result<Sorted, Problem> {
    let mut sorted = Sorted { programs: dumped_programs(files), ..Sorted::default() };
    let is_dump = !sorted.programs.is_empty();
    for (index, file) in files.iter().enumerate() {
        let in_file = |problem: Problem| Problem::new(format!("{}: {}", file.name, problem.message));
        let choice = Choice { label: file.name.clone(), file: index, ..Choice::default() };
        match file.name.rsplit('.').next().unwrap_or_default() {
            "py" => sorted.python.push(index),
            "toml" => {
                let device = Device::from_toml(&file.blob.text().map_err(in_file)?);
                let device = device.map_err(|error| in_file(Problem::new(error.to_string())))?;
                sorted.setup = Some(setup(Planning { device: Some(device), options: None }));
            }
            extension if files.len() > 1 && !PROGRAM_EXTENSIONS.contains(&extension) => {}
            extension if (extension == "json" || !is_dump) && is_json(file) => {
                let json = file.blob.text().map_err(in_file)?;
                let signs: Signs = serde_json::from_str(json.trim_start_matches('\u{feff}')).unwrap_or_default();
                if signs.trace_events.is_some() {
                    sorted.trace = Some(index);
                    sorted.programs.extend(signs.traced_plan.map(|_| Choice { format: Format::Trace, ..choice }));
                } else if !is_dump {
                    sorted.programs.push(Choice { format: Format::Plan, ..choice });
                }
            }
            _ if is_dump => {}
            _ => sorted.programs.push(choice),
        }
    }
    if sorted == Sorted::default() {
        let files = words::count(files.len(), "file");
        return Err(Problem::new(format!("there is no HLO or StableHLO text, plan or trace among these {files}")));
    }
    // A dump holds many small modules beside the one that matters.
    let weight = |choice: &Choice| {
        let size = files[choice.file].blob.size();
        (choice.format == Format::Trace, choice.buffer_assignment.is_some(), size)
    };
    sorted.preferred = (0..sorted.programs.len()).max_by_key(|&at| weight(&sorted.programs[at])).unwrap_or(0);
    let is_text = sorted.programs.iter().any(|choice| choice.format == Format::Text);
    if let Some(served) = served.filter(|_| is_text) {
        let planning = serde_json::from_slice(&served.bytes()?);
        sorted.setup = Some(setup(planning.map_err(|error| Problem::new(format!("the served options: {error}")))?));
    }
    Ok(sorted)
}

fn dumped_programs(files: &[File]) -> Vec<Choice> {
    let position = |name: &Option<String>| files.iter().position(|file| Some(&file.name) == name.as_ref());
    let mut programs = Vec::new();
    for module in dumped_modules(files.iter().map(|file| file.name.as_str())) {
        if let Some(file) = position(&module.after_optimizations) {
            programs.push(Choice {
                label: format!("{} (optimised)", module.name),
                file,
                buffer_assignment: position(&module.buffer_assignment),
                thunks: position(&module.thunks),
                format: Format::Text,
            });
        }
        if let Some(file) = position(&module.before_optimizations) {
            programs.push(Choice { label: format!("{} (as given to XLA)", module.name), file, ..Choice::default() });
        }
    }
    programs
}

/// Moves into the controls the options that they can show.
fn setup(Planning { device, options }: Planning) -> Setup {
    let mut options = options.unwrap_or_default();
    fn spell(value: Option<impl ToString>) -> String {
        value.map_or(String::new(), |value| value.to_string())
    }
    let is_built_in = |device: &Device| Device::built_in(&device.name).as_ref() == Some(device);
    let settings = Settings {
        device: spell(device.as_ref().map(|device| if is_built_in(device) { &device.name } else { OWN_DEVICE })),
        policy: spell(options.policy.take()),
        fusion: spell(options.fusion.take()),
        streams: spell(options.streams.take()),
        launch: String::new(),
        budget: spell(options.memory_budget.take()),
    };
    let own_device = device.filter(|device| !is_built_in(device));
    Setup {
        settings,
        own_device: own_device.and_then(|device| Some((device.name.clone(), serde_json::to_string(&device).ok()?))),
        base_options: (options != Options::default()).then(|| serde_json::to_string(&options).ok()).flatten(),
    }
}
