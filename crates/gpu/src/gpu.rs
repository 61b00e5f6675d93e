//! An open device, and the two things that every use of it needs: catching its errors and waiting for it.

use std::sync::{Arc, OnceLock};

use futures_channel::oneshot;
use gantry_plan::Device;
use wgpu::{BufferUsages, ErrorFilter};

use crate::adapter::unprobed_adapters;
use crate::compile::{Pipelines, loop_limit};
use crate::{Adapter, Error};

/// Clones share the device.
#[derive(Clone, Debug)]
pub struct Gpu {
    adapter: Arc<Adapter>,
    pub(crate) raw: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) pipelines: Pipelines,
    /// Why nothing more can run.
    loss: Arc<OnceLock<String>>,
}

/// A submission that may still be running.
pub(crate) struct Submission {
    index: Option<wgpu::SubmissionIndex>,
    done: oneshot::Receiver<()>,
}

impl Gpu {
    /// Opens the best adapter, or the best whose name contains `WGPU_ADAPTER_NAME`.
    pub async fn open() -> Result<Self, Error> {
        let adapters = unprobed_adapters().await;
        let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default().to_lowercase();
        match adapters.iter().find(|adapter| adapter.name.to_lowercase().contains(&wanted)) {
            Some(adapter) => Self::open_adapter(adapter).await,
            None if !adapters.is_empty() => {
                let names: Vec<_> = adapters.iter().map(|adapter| adapter.name.as_str()).collect();
                Err(Error::NoAdapter(format!(
                    "WGPU_ADAPTER_NAME is `{wanted}`, but the adapters are {}",
                    names.join(", ")
                )))
            }
            None if cfg!(target_family = "wasm") => {
                Err(Error::NoAdapter("this browser offers no WebGPU adapter".into()))
            }
            None => Err(Error::NoAdapter(
                "no GPU adapter was found; install your GPU's Vulkan driver, or Mesa's lavapipe for a software one"
                    .into(),
            )),
        }
    }

    pub async fn open_adapter(adapter: &Adapter) -> Result<Self, Error> {
        use wgpu::Features as F;
        let useful = F::SHADER_F64 | F::SHADER_INT64 | F::SUBGROUP | F::TIMESTAMP_QUERY;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.raw.features() & useful,
            required_limits: adapter.raw.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let opened = adapter.raw.request_device(&descriptor).await;
        let (raw, queue) =
            opened.map_err(|error| Error::NoAdapter(format!("{} did not open: {error}", adapter.name)))?;

        let loss = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (loss.clone(), loss.clone());
        raw.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| if message.is_empty() { format!("{reason:?}").to_lowercase() } else { message });
        });
        // No caller can be told of such an error, so no later result could be trusted.
        raw.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.get_or_init(|| error.to_string());
        }));

        let mut gpu = Self { adapter: Arc::new(adapter.clone()), raw, queue, pipelines: Pipelines::default(), loss };
        if !adapter.is_hardware && !cfg!(target_family = "wasm") {
            let limit = loop_limit(&gpu).await?;
            Arc::make_mut(&mut gpu.adapter).device.limits.loop_iterations = limit;
        }
        Ok(gpu)
    }

    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    /// The profile to plan for.
    pub fn device(&self) -> &Device {
        &self.adapter.device
    }

    /// Frees the device at once. All that is then asked of it, its arrays or its executables fails.
    pub fn close(&self) {
        self.loss.get_or_init(|| "it was closed".into());
        self.raw.destroy();
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.loss, &other.loss)
    }

    pub(crate) fn alive(&self) -> Result<(), Error> {
        self.loss.get().map_or(Ok(()), |cause| Err(Error::Lost(cause.clone())))
    }

    /// Runs `commands`, and turns what wgpu reports of them into an error that says what we were `doing`.
    pub(crate) async fn catch<T>(&self, doing: &str, commands: impl FnOnce() -> T) -> Result<T, Error> {
        self.alive()?;
        let (value, reports) = {
            let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
            let [internal, validation, memory] = filters.map(|filter| self.raw.push_error_scope(filter));
            (commands(), [memory.pop(), validation.pop(), internal.pop()])
        };
        for report in reports {
            match report.await {
                Some(wgpu::Error::OutOfMemory { .. }) => return Err(Error::OutOfMemory(doing.into())),
                Some(error) => {
                    self.alive()?;
                    return Err(Error::Device { doing: doing.into(), message: error.to_string() });
                }
                None => {}
            }
        }
        self.alive().map(|()| value)
    }

    pub(crate) async fn buffer(&self, size: u64, usage: BufferUsages) -> Result<wgpu::Buffer, Error> {
        let doing = format!("allocating {size} bytes");
        if !self.adapter.is_hardware && !cfg!(target_family = "wasm") && !host_can_map(size) {
            return Err(Error::OutOfMemory(doing));
        }
        self.check_array_size(size)?;
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.catch(&doing, || self.raw.create_buffer(&descriptor)).await
    }

    /// No plan helps here, since an array lies in one buffer.
    pub(crate) fn check_array_size(&self, size: u64) -> Result<(), Error> {
        let (adapter, allowed) = (&self.adapter.name, self.raw.limits().max_buffer_size);
        if size <= allowed {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "an array has {size} bytes, but {adapter} allows {allowed} in one buffer; use the CPU"
        )))
    }

    pub(crate) fn within(&self, what: &str, needed: u64, allowed: u64) -> Result<(), Error> {
        if needed <= allowed {
            return Ok(());
        }
        Err(Error::Limit { adapter: self.adapter.name.clone(), what: what.into(), needed, allowed })
    }

    /// Submits what `record` encodes.
    pub(crate) async fn submit(
        &self,
        doing: &str,
        record: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Submission, Error> {
        let commands = self.catch(doing, || {
            let mut encoder = self.raw.create_command_encoder(&Default::default());
            record(&mut encoder);
            let index = self.queue.submit([encoder.finish()]);
            let (sender, done) = oneshot::channel();
            self.queue.on_submitted_work_done(move || sender.send(()).unwrap_or(()));
            Submission { index, done }
        });
        commands.await
    }

    pub(crate) async fn wait(&self, submission: Submission) -> Result<(), Error> {
        if cfg!(target_family = "wasm") {
            submission.done.await.map_err(|_| self.silent())?;
            return self.alive();
        }
        self.block(submission.index)
    }

    /// Waits until a buffer that can be mapped holds all that was submitted, and shows `read` its first bytes.
    pub(crate) async fn map(&self, buffer: &wgpu::Buffer, bytes: u64, read: impl FnOnce(&[u8])) -> Result<(), Error> {
        const DOING: &str = "reading from the device";
        let (sender, mut receiver) = oneshot::channel();
        let on_mapped = move |result| drop(sender.send(result));
        self.catch(DOING, || buffer.map_async(wgpu::MapMode::Read, ..bytes, on_mapped)).await?;
        let mut mapped = None;
        if cfg!(target_family = "wasm") {
            mapped = (&mut receiver).await.ok();
        }
        // Another thread's poll may be the one that runs our callback.
        while mapped.is_none() {
            self.block(None)?;
            mapped = receiver.try_recv().map_err(|_| self.silent())?;
        }
        self.alive()?;
        let failed = |message: String| Error::Device { doing: DOING.into(), message };
        mapped.transpose().map_err(|error| failed(error.to_string()))?;
        read(&buffer.get_mapped_range(..bytes).map_err(|error| failed(error.to_string()))?);
        buffer.unmap();
        Ok(())
    }

    fn block(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<(), Error> {
        let polled = self.raw.poll(wgpu::PollType::Wait { submission_index, timeout: None });
        self.alive()?;
        polled.map(drop).map_err(|error| Error::Device { doing: "waiting for it".into(), message: error.to_string() })
    }

    fn silent(&self) -> Error {
        self.alive().err().unwrap_or_else(|| Error::Lost("it stopped answering".into()))
    }
}

/// Lavapipe reports success when the system refuses it memory, and then crashes. So the system is asked first, also
/// for room in which the driver can still compile.
fn host_can_map(bytes: u64) -> bool {
    let mut room = Vec::<u8>::new();
    let wanted = usize::try_from(bytes.saturating_add(128 << 20));
    bytes < 1 << 20 || wanted.is_ok_and(|wanted| std::hint::black_box(&mut room).try_reserve_exact(wanted).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::block_on;

    #[test]
    fn memory_that_is_not_there_is_an_error_that_leaves_the_device_usable() {
        let gpu = block_on(Gpu::open()).unwrap();
        match block_on(gpu.buffer(1 << 60, BufferUsages::STORAGE)).unwrap_err() {
            Error::OutOfMemory(doing) => assert_eq!(doing, "allocating 1152921504606846976 bytes"),
            error => assert!(gpu.adapter.is_hardware && error.to_string().contains("in one buffer"), "{error}"),
        }
        block_on(gpu.buffer(1 << 20, BufferUsages::STORAGE)).unwrap();
    }
}
