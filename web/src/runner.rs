//! Runs the plan that shows on this browser's GPU.

use gantry_web_protocol::channel::Blob;
use gantry_web_protocol::{Export, Format, Problem, Request, RunReply, RunRequest};
use leptos::prelude::*;

use crate::files;
use crate::link::Link;
use crate::state::State;

/// The device setting that stands for this browser's GPU.
pub const BROWSER_DEVICE: &str = "browser";

#[derive(Default)]
pub struct Runs {
    link: Option<Link>,
    /// Of this browser's GPU, as JSON.
    pub profile: Option<String>,
    /// Whether to run the next plan.
    is_awaited: bool,
}

pub fn has_webgpu() -> bool {
    js_sys::Reflect::get(&window().navigator(), &"gpu".into()).is_ok_and(|gpu| gpu.is_object())
}

impl State {
    fn ask_runner(&'static self, request: &RunRequest) {
        let start = || Link::start("runner", |heard| self.hear_runner(heard));
        self.runs.with(|runs| runs.link.get_or_insert_with(start).send(request));
    }

    /// Asks for the GPU's profile, if the settings need it and it is not known yet.
    pub fn awaits_browser_device(&'static self) -> bool {
        let is_chosen = self.settings.read_untracked().device == BROWSER_DEVICE;
        let awaits = is_chosen && self.runs.with(|runs| runs.profile.is_none());
        if awaits {
            self.running.set(Some("Opening the GPU".into()));
            self.ask_runner(&RunRequest::Profile);
        }
        awaits
    }

    pub fn run(&'static self) {
        self.notice.set(None);
        self.running.set(Some("Opening the GPU".into()));
        self.ask(&Request::Export(Export::Run));
    }

    pub fn replan_for_browser_and_run(&'static self) {
        self.notice.set(None);
        self.runs.with(|runs| runs.is_awaited = true);
        self.settings.write().device = BROWSER_DEVICE.into();
        if self.overview.read_untracked().as_ref().is_some_and(|overview| overview.policy == "as-written") {
            self.settings.write().policy = "best".into();
        }
        self.replan();
    }

    pub fn run_if_awaited(&'static self) {
        if self.runs.with(|runs| std::mem::take(&mut runs.is_awaited)) {
            self.run();
        }
    }

    pub fn run_plan(&'static self, plan: Blob) {
        if self.running.read_untracked().is_some() {
            let program = self.jobs.with(|jobs| jobs.shown().map(|job| job.program.clone()));
            let text = program.filter(|program| program.format == Format::Text).map(|program| program.file.blob);
            self.ask_runner(&RunRequest::Run { plan, text });
        }
    }

    pub fn cancel_run(&self) {
        if self.running.write().take().is_some() {
            self.runs.with(|runs| runs.link = None);
        }
        self.run_report.set(None);
    }

    fn hear_runner(&'static self, heard: Result<RunReply, String>) {
        let failure = |cause| RunReply::Failed(Problem { help: cause, ..Problem::new("the runner failed") });
        match heard.unwrap_or_else(failure) {
            RunReply::Progress(stage) => self.running.set(Some(stage)),
            RunReply::Profile(profile) => {
                self.running.set(None);
                self.runs.with(|runs| runs.profile = Some(profile));
                self.replan();
            }
            RunReply::Measured(trace) => self.open_trace(files::blob(trace.as_bytes())),
            RunReply::Finished(report) => {
                self.running.set(None);
                self.run_report.set(Some(report));
            }
            RunReply::Failed(problem) => {
                self.cancel_run();
                self.notice.set(Some(problem));
                let lacks_profile = self.runs.with(|runs| {
                    runs.is_awaited = false;
                    runs.profile.is_none()
                });
                if lacks_profile && self.settings.read_untracked().device == BROWSER_DEVICE {
                    self.settings.write().device.clear();
                    self.replan();
                }
            }
        }
    }
}
