//! The work that tuning times.

use std::ops::ControlFlow;
use std::sync::Arc;

use gantry_hlo::Literal;
use gantry_plan::launch::Launch;
use gantry_plan::launch::gpu::Tiling;
use gantry_plan::{Device, Options};
use web_time::Instant;

use crate::array::Lease;
use crate::compile::{Command, Pipeline, Source};
use crate::{Array, Error, Executable, Gpu};

pub trait Probe {
    const MOST_REPEATS: u64;

    /// The time that doing the work `repeats` times takes.
    async fn seconds(&mut self, repeats: u64) -> Result<f64, Error>;
}

/// A program, planned and run as any other.
pub struct Planned {
    executable: Executable,
    inputs: Vec<Array>,
    /// The registers and depth of its product, if it has one.
    pub tile: Option<([u32; 2], u32)>,
}

impl Planned {
    pub fn stream(elements: u64) -> String {
        format!("ENTRY stream {{\n x = f32[{elements}] parameter(0)\n ROOT y = f32[{elements}] negate(x)\n}}")
    }

    pub fn product(side: u64) -> String {
        let shape = format!("f32[{side},{side}]");
        format!(
            "ENTRY product {{\n a = {shape} parameter(0)\n b = {shape} parameter(1)\n \
             ROOT c = {shape} dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}\n}}"
        )
    }

    pub async fn new(gpu: &Gpu, text: &str, device: &Device) -> Result<Self, Error> {
        let failed = |cause: String| Error::Unsupported(format!("{} cannot be measured: {cause}", device.name));
        let module = gantry_hlo::read(text).map_err(|error| failed(error.to_string()))?;
        let plan =
            gantry_plan::plan(&module, device, &Options::default()).map_err(|error| failed(error.to_string()))?;
        let mut executable = gpu.compile(&plan, &mut |_| ControlFlow::Continue(())).await?;
        let body = std::mem::take(&mut executable.script.commands);
        executable.script.commands = vec![Command::Counted { trips: 1, body }];

        let mut inputs = Vec::new();
        for port in &plan.parameters {
            // Hardware draws less power on zeros, and then runs faster than it would on data.
            let mut literal = Literal::zeros(port.shape.element, port.shape.dims.clone());
            for (word, number) in literal.bytes_mut().as_chunks_mut().0.iter_mut().zip(0_u32..) {
                *word = (1_f32.to_bits() | number.wrapping_mul(0x9e37_79b9) >> 9).to_le_bytes();
            }
            inputs.push(gpu.upload(&literal).await?);
        }
        let tile = plan.launches.iter().find_map(|launch| match launch {
            Launch::Gpu(launch) => launch.parts.iter().find_map(|part| match &part.tiling {
                Tiling::Product(product) => Some((product.registers, product.depth)),
                _ => None,
            }),
            Launch::Cpu(_) => None,
        });
        Ok(Self { executable, inputs, tile })
    }
}

impl Probe for Planned {
    const MOST_REPEATS: u64 = 1024;

    async fn seconds(&mut self, repeats: u64) -> Result<f64, Error> {
        if let [Command::Counted { trips, .. }] = &mut self.executable.script.commands[..] {
            *trips = repeats;
        }
        Ok(self.executable.run(self.inputs.clone()).await?.seconds)
    }
}

/// Workgroups that only multiply and add. One of them keeps one core busy.
pub struct Arithmetic {
    gpu: Gpu,
    pipeline: Arc<Pipeline>,
    state: Lease,
    workgroups: u32,
    threads: u32,
}

impl Arithmetic {
    pub async fn new(gpu: &Gpu, workgroups: u32) -> Result<Self, Error> {
        let threads = gpu.device().limits.workgroup_size.min(256);
        let text = include_str!("arithmetic.wgsl").replace("THREADS", &threads.to_string());
        let source = Source::new("the arithmetic probe", text, vec![false]);
        let pipeline = gpu.compile_all(&[source], &mut |_| ControlFlow::Continue(())).await?.remove(0);
        Ok(Self { gpu: gpu.clone(), pipeline, state: Lease::new(gpu, 8).await?, workgroups, threads })
    }

    /// Of one repeat: sixteen multiply-adds on each of twelve chains.
    pub fn flops(&self) -> f64 {
        f64::from(self.workgroups) * f64::from(self.threads) * 2.0 * 16.0 * 12.0
    }
}

impl Probe for Arithmetic {
    /// Below the iterations after which some drivers end a loop.
    const MOST_REPEATS: u64 = 1 << 14;

    async fn seconds(&mut self, repeats: u64) -> Result<f64, Error> {
        let Self { gpu, pipeline, state, workgroups, .. } = self;
        gpu.write(state.buffer(), 0, &(repeats as u32).to_le_bytes()).await?;
        let start = Instant::now();
        let submission = gpu.submit("measuring arithmetic", |encoder| {
            let group = pipeline.bind(gpu, [(state.buffer(), 0, 0)].into_iter());
            pipeline.dispatch(encoder, &group, *workgroups);
        });
        gpu.wait(submission.await?).await?;
        Ok(start.elapsed().as_secs_f64())
    }
}
