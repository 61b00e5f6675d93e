//! Compiles shaders: each distinct one once, natively on several threads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rustc_hash::FxHashMap;
use wgpu::BufferUsages;

use crate::run::report;
use crate::{Error, Gpu, Reporter};

/// What a warm-up binds in place of each buffer. It is a multiple of every adapter's alignment.
const DUMMY_BYTES: u64 = 256;

/// A shader to compile.
#[derive(Debug)]
pub struct Source {
    /// The first step that uses it, for messages.
    step: String,
    pub key: Key,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    text: Arc<str>,
    /// For each binding.
    read_only: Vec<bool>,
}

#[derive(Debug)]
pub struct Pipeline {
    pub raw: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

/// The pipelines of a device's living executables, which those compiled later share.
#[derive(Clone, Debug, Default)]
pub struct Pipelines(Arc<Mutex<FxHashMap<Key, Weak<Pipeline>>>>);

impl Pipelines {
    fn lock(&self) -> MutexGuard<'_, FxHashMap<Key, Weak<Pipeline>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Source {
    pub fn new(step: &str, text: String, read_only: Vec<bool>) -> Self {
        Self { step: step.into(), key: Key { text: text.into(), read_only } }
    }
}

impl Pipeline {
    pub fn bind<'a>(&self, gpu: &Gpu, ranges: impl Iterator<Item = (&'a wgpu::Buffer, u64, u64)>) -> wgpu::BindGroup {
        let entry = |((buffer, offset, size), binding)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer,
                offset,
                size: wgpu::BufferSize::new(size),
            }),
        };
        let entries: Vec<_> = ranges.zip(0..).map(entry).collect();
        gpu.raw.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries })
    }

    pub fn dispatch(&self, encoder: &mut wgpu::CommandEncoder, group: &wgpu::BindGroup, workgroups: u32) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.raw);
        pass.set_bind_group(0, group, &[]);
        pass.dispatch_workgroups(workgroups, 1, 1);
    }
}

impl Gpu {
    /// One pipeline for each source, all ready to run at full speed.
    pub(crate) async fn compile_all(
        &self,
        sources: &[Source],
        progress: Reporter<'_>,
    ) -> Result<Vec<Arc<Pipeline>>, Error> {
        let mut pipelines: Vec<_> = {
            let mut known = self.pipelines.lock();
            known.retain(|_, pipeline| pipeline.strong_count() > 0);
            sources.iter().map(|source| known.get(&source.key).and_then(Weak::upgrade)).collect()
        };
        let missing: Vec<usize> = (0..sources.len()).filter(|&number| pipelines[number].is_none()).collect();
        let mut done = sources.len() - missing.len();
        report(progress, done as u64, sources.len() as u64)?;
        let mut accept = |number: usize, pipeline: Pipeline| {
            let pipeline = Arc::new(pipeline);
            self.pipelines.lock().insert(sources[number].key.clone(), Arc::downgrade(&pipeline));
            pipelines[number] = Some(pipeline);
            done += 1;
            report(progress, done as u64, sources.len() as u64)
        };
        #[cfg(target_family = "wasm")]
        for &number in &missing {
            accept(number, self.compile_one(&sources[number]).await?)?;
        }
        #[cfg(not(target_family = "wasm"))]
        self.compile_on_threads(sources, &missing, &mut accept)?;
        Ok(pipelines.into_iter().flatten().collect())
    }

    #[cfg(not(target_family = "wasm"))]
    fn compile_on_threads(
        &self,
        sources: &[Source],
        missing: &[usize],
        accept: &mut dyn FnMut(usize, Pipeline) -> Result<(), Error>,
    ) -> Result<(), Error> {
        use std::sync::atomic::{AtomicUsize, Ordering};
        // One more than the cores, since some are always waiting for the driver.
        let threads = std::thread::available_parallelism().map_or(1, usize::from) + 1;
        let next = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            let (sender, receiver) = std::sync::mpsc::channel();
            for _ in 0..threads.min(missing.len()) {
                let (sender, next) = (sender.clone(), &next);
                let work = move || {
                    while let Some(&number) = missing.get(next.fetch_add(1, Ordering::Relaxed))
                        && sender.send((number, crate::block_on(self.compile_one(&sources[number])))).is_ok()
                    {
                    }
                };
                // Shader compilers recurse on the depth of an expression.
                let spawned = std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work);
                spawned.map_err(|error| Error::Device { doing: "compiling".into(), message: error.to_string() })?;
            }
            drop(sender);
            receiver.into_iter().try_for_each(|(number, pipeline)| accept(number, pipeline?))
        })
    }

    async fn compile_one(&self, source: &Source) -> Result<Pipeline, Error> {
        let failed = |error| match error {
            Error::Device { message, .. } => Error::Shader { step: source.step.clone(), message },
            other => other,
        };
        let mut module = None;
        let create = || self.create_pipeline(module.insert(self.create_module(&source.key.text)), &source.key);
        let pipeline = match (self.catch("compiling a shader", create).await, module) {
            (Err(Error::Device { message, .. }), Some(module)) => {
                return Err(Error::Shader {
                    step: source.step.clone(),
                    message: first_error(&module).await.unwrap_or(message),
                });
            }
            (outcome, _) => outcome?,
        };
        self.warm_up(&pipeline, &source.key.read_only).await.map_err(failed)?;
        Ok(pipeline)
    }

    fn create_pipeline(&self, module: &wgpu::ShaderModule, key: &Key) -> Pipeline {
        let entry = |(&read_only, binding)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> = key.read_only.iter().zip(0..).map(entry).collect();
        let layout =
            self.raw.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let layouts = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&layout)], ..Default::default() };
        let raw = self.raw.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&self.raw.create_pipeline_layout(&layouts)),
            module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Pipeline { raw, layout }
    }

    #[allow(unsafe_code)]
    fn create_module(&self, text: &str) -> wgpu::ShaderModule {
        let descriptor = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(text.into()) };
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
        // SAFETY: every loop that we emit counts up to a bound. Indices stay checked, since a saved plan may hold any.
        unsafe { self.raw.create_shader_module_trusted(descriptor, checks) }
    }

    /// Dispatches no workgroups, because some drivers only compile a pipeline when it is first dispatched.
    async fn warm_up(&self, pipeline: &Pipeline, read_only: &[bool]) -> Result<(), Error> {
        if self.adapter().is_hardware || cfg!(target_family = "wasm") {
            return Ok(());
        }
        let bytes = DUMMY_BYTES * read_only.len().max(1) as u64;
        let dummies =
            [self.buffer(bytes, BufferUsages::STORAGE).await?, self.buffer(bytes, BufferUsages::STORAGE).await?];
        let range =
            |(&read_only, number): (&bool, u64)| (&dummies[usize::from(read_only)], number * DUMMY_BYTES, DUMMY_BYTES);
        let submission = self.submit("compiling a shader", |encoder| {
            pipeline.dispatch(encoder, &pipeline.bind(self, read_only.iter().zip(0..).map(range)), 0);
        });
        self.wait(submission.await?).await
    }

    /// Compiles a shader that is no part of a plan, and submits one dispatch of it on whole buffers.
    pub(crate) async fn run_once(
        &self,
        source: Source,
        buffers: &[&wgpu::Buffer],
        workgroups: u32,
    ) -> Result<(), Error> {
        let pipeline = self.compile_one(&source).await?;
        let doing = format!("running {}", source.step);
        let submission = self.submit(&doing, |encoder| {
            let group = pipeline.bind(self, buffers.iter().map(|&buffer| (buffer, 0, buffer.size())));
            pipeline.dispatch(encoder, &group, workgroups);
        });
        submission.await.map(drop)
    }
}

/// The compiler's own words, which wgpu leaves out of its error.
async fn first_error(module: &wgpu::ShaderModule) -> Option<String> {
    let messages = module.get_compilation_info().await.messages;
    let error = messages.into_iter().find(|message| message.message_type == wgpu::CompilationMessageType::Error)?;
    Some(error.message.trim().into())
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use super::*;
    use crate::block_on;

    #[test]
    fn a_rejected_shader_names_its_step_and_leaves_the_device_usable() {
        let gpu = block_on(Gpu::open()).unwrap();
        let compile = |bodies: &[&str]| {
            let source =
                |body: &&str| Source::new(body, format!("@compute @workgroup_size(1) fn main() {{ {body} }}"), vec![]);
            let sources: Vec<_> = bodies.iter().map(source).collect();
            block_on(gpu.compile_all(&sources, &mut |_| ControlFlow::Continue(())))
        };
        let Err(Error::Shader { step, message }) = compile(&["", "missing();"]) else { panic!("no shader error") };
        assert!(step == "missing();" && message.contains("missing"), "{step}: {message}");

        let (first, second) = (compile(&[""]).unwrap(), compile(&["let a = 1;", ""]).unwrap());
        assert!(Arc::ptr_eq(&first[0], &second[1]), "an equal shader should not compile again");
    }
}
