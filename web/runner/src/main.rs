//! The worker that runs a plan on WebGPU, with the same runner as the native program.

mod verify;

use std::ops::ControlFlow;

use gantry_gpu::{Error, Gpu, Progress, Watch};
use gantry_hlo::Literal;
use gantry_plan::device::DeviceKind;
use gantry_plan::explain::{Bytes, Seconds};
use gantry_plan::report::Summary;
use gantry_plan::{Plan, Policy};
use gantry_web_protocol::channel::{Blob, reply, serve};
use gantry_web_protocol::{Document, Part, Problem, Remedy, RunReply, RunRequest};
use web_time::Instant;

const SEED: u64 = 0;
/// The inputs and outputs are also held in WebAssembly's 4 GiB.
const MOST_BYTES: u64 = 2 << 30;
/// The timed runs end after this many, or once they have taken this long.
const MOST_RUNS: usize = 10;
const MOST_SECONDS: f64 = 1.0;

fn main() {
    serve(|request| {
        wasm_bindgen_futures::spawn_local(async {
            reply(&answer(request).await.unwrap_or_else(RunReply::Failed));
        });
    });
}

fn progress(stage: impl Into<String>) {
    reply(&RunReply::Progress(stage.into()));
}

fn problem(error: Error) -> Problem {
    let remedy = matches!(error, Error::Limit { .. } | Error::Unsupported(_)).then_some(Remedy::PlanForBrowser);
    Problem { remedy, ..Problem::new(error.to_string()) }
}

async fn answer(request: RunRequest) -> Result<RunReply, Problem> {
    let gpu = Gpu::open().await.map_err(problem)?;
    let answer = match request {
        RunRequest::Profile => Ok(RunReply::Profile(serde_json::to_string(gpu.device()).expect("a profile is data"))),
        RunRequest::Run { plan, text } => run(&gpu, &plan, text.as_ref()).await.map(RunReply::Finished),
    };
    gpu.close();
    answer
}

fn runnable(plan: &Blob) -> Result<Plan, Problem> {
    let plan = Plan::from_json(&plan.text()?).map_err(|error| Problem::new(error.to_string()))?;
    let for_browser = |message: &str| Problem { remedy: Some(Remedy::PlanForBrowser), ..Problem::new(message) };
    if plan.policy == Policy::AsWritten {
        return Err(for_browser("this plan records XLA's own kernels, which only XLA can run"));
    }
    if let Some(refusal) = plan.refusals.first() {
        let name = &plan.module[refusal.instruction].name;
        return Err(Problem::new(format!("this plan cannot run, because of `{name}`: {}", refusal.reason)));
    }
    if plan.device.kind == DeviceKind::Cpu {
        return Err(for_browser("this plan is for CPU threads, and the browser runs only plans for a GPU"));
    }
    Ok(plan)
}

async fn run(gpu: &Gpu, plan: &Blob, text: Option<&Blob>) -> Result<Document, Problem> {
    let plan = runnable(plan)?;
    let summary = Summary::of(&plan);
    if summary.total_bytes > MOST_BYTES {
        let (needed, most) = (Bytes(summary.total_bytes), Bytes(MOST_BYTES));
        let help = "Export the plan, and use gantry run --plan.".into();
        return Err(Problem {
            help,
            ..Problem::new(format!("this plan needs {needed}, and a run here may take {most}"))
        });
    }
    let start = Instant::now();
    let mut report = |Progress { done, total }| {
        progress(format!("Compiling shaders: {done} of {total}"));
        ControlFlow::Continue(())
    };
    let mut executable = gpu.compile(&plan, &mut report).await.map_err(problem)?;
    let compile_seconds = start.elapsed().as_secs_f64();

    progress("Making random inputs");
    let inputs = gantry_reference::random_inputs(plan.parameters.iter().map(|port| &port.shape), SEED);
    let mut arrays = Vec::new();
    for input in &inputs {
        arrays.push(gpu.upload(input).await.map_err(problem)?);
    }
    progress(format!("Running on {}", gpu.adapter().name));
    // A driver may finish compiling in the first run, so that one is not timed.
    let first = executable.run(arrays.clone()).await.map_err(problem)?;
    let mut outputs: Vec<Literal> = Vec::new();
    for output in first.outputs {
        outputs.push(output.download().await.map_err(problem)?);
    }
    let mut times: Vec<f64> = Vec::new();
    while times.len() < MOST_RUNS && times.iter().sum::<f64>() < MOST_SECONDS {
        times.push(executable.run(arrays.clone()).await.map_err(problem)?.seconds);
    }
    times.sort_by(f64::total_cmp);
    progress("Timing each kernel");
    let traced = executable.run_with(arrays, Watch { trace: true, ..Watch::default() }).await.map_err(problem)?;
    traced.trace.iter().for_each(|trace| reply(&RunReply::Measured(trace.to_json())));

    let fact = |label: &str, value: String| (label.to_owned(), value);
    let predicted = summary.predicted_seconds.map_or("unknown".into(), |seconds| Seconds(seconds).to_string());
    let mut parts = vec![
        Part::Heading("Time".into(), "measured".into()),
        Part::Facts(vec![
            fact("One run", format!("{} (median of {})", Seconds(times[times.len() / 2]), times.len())),
            fact("Predicted", format!("{predicted} on {} (modelled)", plan.device.name)),
            fact("Compiling", format!("{} for {} shaders", Seconds(compile_seconds), executable.shaders())),
            fact("Dispatches", first.dispatches.to_string()),
            fact("Memory held", Bytes(executable.allocated_bytes()).to_string()),
        ]),
        Part::Text("Each kernel's time, from one more run, is now in the timeline and the table of kernels.".into()),
    ];
    if !gpu.adapter().is_hardware {
        parts.push(Part::Text("This adapter is software on the CPU, so its times say little of a real GPU.".into()));
    }
    progress("Comparing with the reference interpreter");
    parts.insert(0, verify::against_reference(&plan, &summary, text, &inputs, &outputs));
    Ok(Document { kind: "Run in this browser".into(), title: gpu.adapter().name.clone(), parts })
}
