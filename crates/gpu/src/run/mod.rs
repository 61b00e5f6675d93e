//! One run: walks the script, and cuts its dispatches into submissions.

mod encode;
mod timer;

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use gantry_hlo::Literal;
use gantry_plan::plan::{AllocationId, BufferId};
use gantry_plan::trace::Trace;

use crate::compile::{Command, Region, SLOT_BYTES, Slot};
use crate::gpu::Submission;
use crate::{Error, Executable};
use encode::Queued;
use timer::Timer;

/// A submission ends at about this much work. Windows allows one two seconds, and an adapter's speed is only a guess.
const SUBMISSION_SECONDS: f64 = 0.03;
/// The first submission is short, so that the device works while the host encodes the rest.
const SUBMISSION_DISPATCHES: Range<usize> = 32..1024;
const SUBMISSIONS_IN_FLIGHT: usize = 3;
/// The most dispatches to encode that may turn out not to run, rather than waiting to read a condition.
const SPECULATION: u64 = 256;

/// How far a compilation or run has come. A run counts dispatches, with one trip of each loop that has no trip count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}

/// Told of progress. Breaking gives [`Error::Cancelled`].
pub type Reporter<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// Shown each buffer that a kernel or copy has just written, with the step's flat position. Breaking ends the run.
pub type Observer<'a> = &'a mut dyn FnMut(usize, BufferId, Literal) -> ControlFlow<()>;

/// What to find out about a run besides its results. A trace or an observer slows it down.
#[derive(Default)]
pub struct Watch<'a> {
    pub progress: Option<Reporter<'a>>,
    pub trace: bool,
    pub observe: Option<Observer<'a>>,
    /// Receives the kernels and copies as they are encoded.
    pub encoded: Option<&'a mut Vec<Encoded>>,
}

/// A kernel or copy as it was handed to wgpu.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Encoded {
    pub step: usize,
    pub wave: Option<u32>,
    /// Counted through the run. Barriers on buffers that are new to a pass all go before its first dispatch.
    pub pass: u64,
    pub workgroups: [u32; 3],
    /// Each with its offset and size.
    pub bindings: Vec<(AllocationId, u64, u64)>,
}

pub(crate) fn report(reporter: Reporter<'_>, done: u64, total: u64) -> Result<(), Error> {
    reporter(Progress { done: done.min(total), total }).continue_value().ok_or(Error::Cancelled)
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub read_backs: u64,
    pub submissions: u64,
    pub trace: Option<Trace>,
}

pub(crate) struct Runner<'a, 'w> {
    executable: &'a Executable,
    watch: Watch<'w>,
    timer: Option<Timer>,
    /// For the next submission.
    queued: Vec<Queued>,
    queued_seconds: f64,
    /// Each with the progress made at its end.
    in_flight: VecDeque<(Submission, u64)>,
    passes: u64,
    progress: Progress,
    outcome: Outcome,
}

impl<'a, 'w> Runner<'a, 'w> {
    pub async fn new(executable: &'a Executable, watch: Watch<'w>) -> Result<Self, Error> {
        Ok(Self {
            executable,
            timer: if watch.trace { Some(Timer::new(&executable.gpu).await?) } else { None },
            watch,
            queued: Vec::new(),
            queued_seconds: 0.0,
            in_flight: VecDeque::new(),
            passes: 0,
            progress: Progress { done: 0, total: expected_steps(&executable.script.commands) },
            outcome: Outcome::default(),
        })
    }

    pub async fn run(mut self) -> Result<Outcome, Error> {
        self.commands(&self.executable.script.commands).await?;
        self.progress.done = self.progress.total;
        self.drain(false).await?;
        self.outcome.trace = self.timer.map(|timer| timer.finish(self.executable));
        Ok(self.outcome)
    }

    /// Whether only dispatches that really run may be encoded.
    fn is_exact(&self) -> bool {
        self.watch.trace || self.watch.observe.is_some() || self.watch.encoded.is_some()
    }

    async fn commands(&mut self, commands: &[Command]) -> Result<(), Error> {
        for command in commands {
            match command {
                Command::Step { step, dispatches, gathers } => self.step(*step, dispatches.clone(), *gathers).await?,
                Command::Counted { body, .. } if expected_steps(body) == 0 => {}
                Command::Counted { trips, body } => {
                    for _ in 0..*trips {
                        Box::pin(self.commands(body)).await?;
                    }
                }
                Command::While { open, check, condition, body } => {
                    self.queue(*open, false).await?;
                    Box::pin(self.repeat(*check, condition, body)).await?;
                }
                Command::Branch { gate, branches } => {
                    self.queue(*gate, false).await?;
                    Box::pin(self.choose(branches)).await?;
                }
            }
        }
        Ok(())
    }

    /// Reads the condition after ever more trips. Those encoded past the loop's end dispatch nothing.
    async fn repeat(&mut self, check: usize, condition: &Region, body: &Region) -> Result<(), Error> {
        let trip = condition.length.saturating_add(body.length).saturating_add(1);
        let longest = if self.is_exact() { 1 } else { (SPECULATION / trip).max(1) };
        let (mut batch, mut left) = (longest.min(4), longest.min(4));
        let start = self.progress.done;
        loop {
            self.progress.done = start;
            self.commands(&condition.commands).await?;
            self.queue(check, false).await?;
            left -= 1;
            if left == 0 {
                if self.running(std::slice::from_ref(body)).await?.is_none() {
                    self.progress.done += expected_steps(&body.commands);
                    return Ok(());
                }
                batch = longest.min(2 * batch);
                left = batch;
            }
            self.commands(&body.commands).await?;
        }
    }

    async fn choose(&mut self, branches: &[Region]) -> Result<(), Error> {
        let length = branches.iter().map(|branch| branch.length).fold(0, u64::saturating_add);
        if self.is_exact() || length > SPECULATION {
            let Some(branch) = self.running(branches).await? else { return Ok(()) };
            return self.commands(&branch.commands).await;
        }
        for branch in branches {
            self.commands(&branch.commands).await?;
        }
        Ok(())
    }

    /// Waits for the device, and finds the region that its gate lets run.
    async fn running<'r>(&mut self, regions: &'r [Region]) -> Result<Option<&'r Region>, Error> {
        self.drain(true).await?;
        self.outcome.read_backs += 1;
        let Executable { gpu, staging, .. } = self.executable;
        let mut found = None;
        let read = |bytes: &[u8]| found = regions.iter().find(|region| bytes[(region.flag * SLOT_BYTES) as usize] != 0);
        gpu.map(staging, staging.size(), read).await?;
        Ok(found)
    }

    async fn step(&mut self, step: usize, dispatches: Range<usize>, gathers: bool) -> Result<(), Error> {
        self.progress.done += 1;
        for dispatch in dispatches.clone() {
            self.queue(dispatch, gathers && dispatch == dispatches.start).await?;
        }
        if self.watch.observe.is_some() {
            self.observe(step).await?;
        }
        Ok(())
    }

    async fn observe(&mut self, step: usize) -> Result<(), Error> {
        self.drain(false).await?;
        let executable = self.executable;
        executable.check_canaries().await?;
        for &id in &executable.steps[step].writes {
            let buffer = &executable.buffers[id];
            let memory = executable.buffer(Slot::Allocation(buffer.allocation.index()));
            if let (Some(memory), Some(observer)) = (memory, &mut self.watch.observe) {
                let literal = executable.gpu.read(memory, buffer.offset, &buffer.shape).await?;
                observer(step, id, literal).continue_value().ok_or(Error::Cancelled)?;
            }
        }
        Ok(())
    }

    async fn queue(&mut self, dispatch: usize, gathers: bool) -> Result<(), Error> {
        let seconds = self.executable.script.dispatches[dispatch].seconds;
        let longest = SUBMISSION_DISPATCHES.end.min(SUBMISSION_DISPATCHES.start << self.outcome.submissions.min(8));
        let is_full = self.queued.len() >= longest
            || self.queued_seconds + seconds > SUBMISSION_SECONDS
            || self.timer.as_ref().is_some_and(Timer::times_submissions);
        if is_full && !self.queued.is_empty() {
            self.submit(false).await?;
        }
        self.queued.push(Queued { dispatch, gathers });
        self.queued_seconds += seconds;
        Ok(())
    }

    /// Submits what is queued, and waits for the oldest submission if too many are in flight.
    async fn submit(&mut self, reads_switches: bool) -> Result<(), Error> {
        let executable = self.executable;
        let queued = std::mem::take(&mut self.queued);
        self.timer.iter_mut().for_each(Timer::start);
        let submission = executable.gpu.submit("running the plan", |encoder| {
            let (timer, log) = (self.timer.as_ref(), self.watch.encoded.as_deref_mut());
            encode::encode(executable, encoder, &queued, timer, &mut self.passes, log);
            if reads_switches {
                encoder.copy_buffer_to_buffer(&executable.switches, 0, &executable.staging, 0, None);
            }
        });
        self.in_flight.push_back((submission.await?, self.progress.done));
        self.queued_seconds = 0.0;
        self.outcome.submissions += 1;
        self.retire(if self.timer.is_some() { 0 } else { SUBMISSIONS_IN_FLIGHT }).await?;
        match &mut self.timer {
            Some(timer) => timer.collect(executable, &queued).await,
            None => Ok(()),
        }
    }

    async fn drain(&mut self, reads_switches: bool) -> Result<(), Error> {
        self.submit(reads_switches).await?;
        self.retire(0).await
    }

    async fn retire(&mut self, keep: usize) -> Result<(), Error> {
        while self.in_flight.len() > keep
            && let Some((submission, done)) = self.in_flight.pop_front()
        {
            self.executable.gpu.wait(submission).await?;
            if let Some(reporter) = &mut self.watch.progress {
                report(*reporter, done, self.progress.total)?;
            }
        }
        Ok(())
    }
}

fn expected_steps(commands: &[Command]) -> u64 {
    let of_region = |region: &Region| expected_steps(&region.commands);
    let of_command = |command: &Command| match command {
        Command::Step { .. } => 1,
        Command::Counted { trips, body } => expected_steps(body).saturating_mul(*trips),
        Command::While { condition, body, .. } => of_region(condition).saturating_add(of_region(body)).max(1),
        Command::Branch { branches, .. } => branches.iter().map(of_region).fold(0, u64::saturating_add),
    };
    commands.iter().map(of_command).fold(0, u64::saturating_add)
}
