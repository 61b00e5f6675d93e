//! Times every dispatch of a run: by the device's timestamps, or else by the host's clock around a submission of its own.

use gantry_plan::trace::{Event, Trace};
use web_time::Instant;
use wgpu::BufferUsages;

use super::SUBMISSION_DISPATCHES;
use super::encode::Queued;
use crate::{Error, Executable, Gpu};

pub struct Timer {
    queries: Option<Queries>,
    began: Instant,
    /// When the last submission was made, in seconds since `began`.
    submitted: f64,
    /// The device's first timestamp.
    origin: Option<u64>,
    /// Each dispatch that ran, with its start and end in seconds.
    spans: Vec<(usize, f64, f64)>,
}

struct Queries {
    set: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    staging: wgpu::Buffer,
}

impl Timer {
    pub async fn new(gpu: &Gpu) -> Result<Self, Error> {
        let mut queries = None;
        if gpu.raw.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            let count = 2 * SUBMISSION_DISPATCHES.end as u32;
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
            queries = Some(Queries {
                set: gpu.catch("making timestamp queries", || gpu.raw.create_query_set(&descriptor)).await?,
                resolved: gpu
                    .buffer(8 * u64::from(count), BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)
                    .await?,
                staging: gpu.staging(8 * u64::from(count)).await?,
            });
        }
        Ok(Self { queries, began: Instant::now(), submitted: 0.0, origin: None, spans: Vec::new() })
    }

    pub fn times_submissions(&self) -> bool {
        self.queries.is_none()
    }

    pub fn start(&mut self) {
        self.submitted = self.began.elapsed().as_secs_f64();
    }

    /// The timestamps of a submission's pass.
    pub fn writes(&self, pass: u32, begins: bool, ends: bool) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        self.queries.as_ref().map(|queries| wgpu::ComputePassTimestampWrites {
            query_set: &queries.set,
            beginning_of_pass_write_index: begins.then_some(2 * pass),
            end_of_pass_write_index: ends.then_some(2 * pass + 1),
        })
    }

    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder, passes: usize) {
        if let Some(Queries { set, resolved, staging }) = self.queries.as_ref().filter(|_| passes > 0) {
            encoder.resolve_query_set(set, 0..2 * passes as u32, resolved, 0);
            encoder.copy_buffer_to_buffer(resolved, 0, staging, 0, 16 * passes as u64);
        }
    }

    /// Takes the times of the submission that has just ended.
    pub async fn collect(&mut self, executable: &Executable, queued: &[Queued]) -> Result<(), Error> {
        let Some(queries) = self.queries.as_ref().filter(|_| !queued.is_empty()) else {
            let now = self.began.elapsed().as_secs_f64();
            self.spans.extend(queued.iter().map(|queued| (queued.dispatch, self.submitted, now)));
            return Ok(());
        };
        let tick = f64::from(executable.gpu.queue.get_timestamp_period()) * 1e-9;
        let read = |bytes: &[u8]| {
            for (queued, stamps) in queued.iter().zip(bytes.chunks(16)) {
                let stamps: [u64; 2] = bytemuck::pod_read_unaligned(stamps);
                let origin = *self.origin.get_or_insert(stamps[0]);
                let [start, end] = stamps.map(|stamp| stamp.saturating_sub(origin) as f64 * tick);
                self.spans.push((queued.dispatch, start, end));
            }
        };
        executable.gpu.map(&queries.staging, 16 * queued.len() as u64, read).await
    }

    pub fn finish(self, executable: &Executable) -> Trace {
        let events = self.spans.into_iter().filter_map(|(dispatch, start, end)| {
            let dispatch = &executable.script.dispatches[dispatch];
            let step = &executable.steps[dispatch.step];
            let seconds = (end - start).max(0.0);
            (!dispatch.is_gate).then(|| Event {
                step: dispatch.step,
                name: step.name.clone(),
                lane: step.stream,
                start,
                seconds,
            })
        });
        Trace { backend: "gpu".into(), adapter: executable.gpu.adapter().name.clone(), events: events.collect() }
    }
}
