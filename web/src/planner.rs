//! Keeps the planner at work on the newest text and settings, and replaces it when it fails or is cancelled.

use std::sync::Arc;

use gantry_web_protocol::channel::Blob;
use gantry_web_protocol::{Export, File, Job, Problem, Remedy, Reply, Request, Target};
use leptos::prelude::*;

use crate::files;
use crate::link::Link;
use crate::source::Text;
use crate::state::{Place, State, Tab};

/// A plan that fails this often in a row while it is being shown is given up.
const MOST_RESTORES: u32 = 2;

#[derive(Default)]
pub struct Jobs {
    link: Option<Link>,
    count: u32,
    running: Option<Job>,
    /// Whether the text or the settings have changed since the running job began.
    is_outdated: bool,
    /// The job whose plan shows, with its trace.
    shown: Option<(Job, Option<Blob>)>,
    pinned: Option<Job>,
    python: Vec<File>,
    restores: u32,
    /// What to show once there is a plan.
    pub awaiting_trace: Option<Blob>,
    pub awaiting_selection: Option<Target>,
}

impl Jobs {
    /// The job whose plan shows.
    pub fn shown(&self) -> Option<&Job> {
        self.shown.as_ref().map(|(job, _)| job)
    }
}

fn cancelled() -> Problem {
    Problem { remedy: Some(Remedy::PlanAgain), ..Problem::new("planning was cancelled") }
}

impl State {
    /// Starts the planner if need be, and gives it what its predecessor held.
    pub fn start_planner(&'static self) {
        self.jobs.with(|jobs| {
            if jobs.link.is_none() {
                let link = jobs.link.insert(Link::start("planner", |heard| self.hear_planner(heard)));
                link.send(&Request::Python(jobs.python.clone()));
                link.send(&Request::Pin(jobs.pinned.clone()));
            }
        });
    }

    pub fn ask(&'static self, request: &Request) {
        self.start_planner();
        self.jobs.with(|jobs| jobs.link.iter().for_each(|link| link.send(request)));
    }

    /// Plans the text with the settings, as soon as the planner is free.
    pub fn replan(&'static self) {
        if self.awaits_browser_device() {
            return;
        }
        let number = self.jobs.with(|jobs| {
            (jobs.count, jobs.restores, jobs.is_outdated) = (jobs.count + 1, 0, jobs.running.is_some());
            jobs.running.is_none().then_some(jobs.count)
        });
        if let Some(job) = number.and_then(|number| self.job(number)) {
            self.begin(job);
        }
    }

    fn begin(&'static self, job: Job) {
        self.planning.set(Some("Planning".into()));
        self.ask(&Request::Plan(job.clone()));
        self.jobs.with(|jobs| jobs.running = Some(job));
    }

    /// Frees the planner at once, for files that the user has just chosen.
    pub fn abandon_job(&'static self) {
        if self.jobs.with(|jobs| jobs.running.is_some()) {
            self.forget_plan();
            self.problem.set(Some(cancelled()));
        }
    }

    /// Clears the views for another program.
    pub fn forget_plan(&'static self) {
        self.jobs.with(|jobs| {
            if jobs.running.take().is_some() {
                jobs.link = None;
            }
            (jobs.shown, jobs.is_outdated, jobs.awaiting_trace) = (None, false, None);
        });
        self.cancel_run();
        self.planning.set(None);
        self.problem.set(None);
        self.overview.set(None);
        self.graph.set(None);
        self.chart.set(None);
        self.rows.set(None);
        self.selection.set(Arc::default());
        self.trail.set(Vec::new());
        self.ask(&Request::Close);
    }

    pub fn cancel_planning(&'static self) {
        self.problem.set(Some(cancelled()));
        self.restart();
    }

    fn restart(&'static self) {
        let selected = self.selection.read_untracked().target.filter(|target| target.spell().is_some());
        let restored = self.jobs.with(|jobs| {
            let interrupted = jobs.running.take().map(|job| job.number);
            (jobs.link, jobs.is_outdated, jobs.restores) = (None, false, jobs.restores + 1);
            jobs.shown.take_if(|(job, _)| Some(job.number) == interrupted || jobs.restores > MOST_RESTORES);
            let (job, trace) = jobs.shown.clone()?;
            (jobs.awaiting_trace, jobs.awaiting_selection) = (trace, selected);
            Some(job)
        });
        self.planning.set(None);
        match restored {
            Some(job) => self.begin(job),
            None => {
                self.overview.set(None);
                self.tab.set(Tab::Source);
            }
        }
    }

    pub fn toggle_pin(&'static self) {
        let pinned = self.jobs.with(|jobs| {
            jobs.pinned = jobs.shown().filter(|_| jobs.pinned.is_none()).cloned();
            jobs.pinned.clone()
        });
        self.is_pinned.set(pinned.is_some());
        if pinned.is_none() && self.tab.get_untracked() == Tab::Compare {
            self.tab.set(Tab::Graph);
        }
        self.ask(&Request::Pin(pinned));
    }

    pub fn open_python(&'static self, files: Vec<File>) {
        self.jobs.with(|jobs| jobs.python.extend(files.iter().cloned()));
        self.ask(&Request::Python(files));
    }

    pub fn open_trace(&'static self, trace: Blob) {
        self.jobs.with(|jobs| jobs.shown.iter_mut().for_each(|shown| shown.1 = Some(trace.clone())));
        self.shows_predicted.set(false);
        self.ask(&Request::Trace(trace));
    }

    fn hear_planner(&'static self, heard: Result<Reply, String>) {
        let reply = match heard {
            Ok(reply) => reply,
            Err(cause) => return self.planner_failed(cause),
        };
        match reply {
            Reply::Sorted(Ok(sorted)) => self.take_sorted(sorted),
            Reply::Sorted(Err(problem)) => self.notice.set(Some(problem)),
            Reply::Progress(stage) => self.planning.update(|now| *now = now.take().and(Some(stage))),
            Reply::Text(revision, text) if self.opened.with(|opened| opened.receives_text(revision)) => {
                self.text.set(Text::new(text));
            }
            Reply::Text(..) => {}
            Reply::Planned(outcome) => self.finish(outcome),
            Reply::Overview(overview) => {
                self.overview.set(Some(Arc::new(overview)));
                *self.plans_shown.write() += 1;
            }
            Reply::Selected(selection) => self.selection.set(Arc::new(selection)),
            Reply::Described(target, lines) => self.described.set(Some((target, lines))),
            Reply::Found(query, entries, total) => self.found.set((query, entries, total)),
            Reply::Graph(graph, look) => self.graph.set(Some((Arc::new(graph), look))),
            Reply::GraphMarks(marks) => self.graph_marks.set(marks),
            Reply::Chart(kind, chart) => self.chart.set(Some((kind, Arc::new(chart)))),
            Reply::Rows(rows) => self.rows.set(Some(Arc::new(rows))),
            Reply::Exported(export, bytes) => match (export, files::blob(&bytes)) {
                (Export::Plan, blob) => self.download(&blob, "plan.json"),
                (Export::Perfetto, blob) => self.download(&blob, "timeline.json"),
                (Export::Run, blob) => self.run_plan(blob),
            },
            Reply::Refused(message) => self.refuse(message),
        }
    }

    fn planner_failed(&'static self, cause: String) {
        let problem = |message: &str| Problem { help: cause, ..Problem::new(message) };
        if self.jobs.with(|jobs| jobs.running.is_some()) {
            let message = "the planner failed on this program, from a fault of its own or a lack of memory";
            self.problem.set(Some(Problem { remedy: Some(Remedy::PlanAgain), ..problem(message) }));
        } else {
            self.notice.set(Some(problem("the planner failed, and was started again")));
        }
        self.restart();
    }

    fn finish(&'static self, outcome: Result<(), Problem>) {
        let Some(job) = self.jobs.with(|jobs| jobs.running.take()) else { return };
        let is_restored = self.jobs.with(|jobs| jobs.shown().is_some_and(|shown| shown.number == job.number));
        let is_outdated = self.jobs.with(|jobs| jobs.is_outdated);
        self.planning.set(None);
        match outcome {
            Ok(()) => {
                let (trace, selection) = self.jobs.with(|jobs| {
                    jobs.shown = Some((Job { wants_text: false, ..job }, None));
                    (jobs.awaiting_trace.take(), jobs.awaiting_selection.take())
                });
                if !is_restored {
                    self.problem.set(None);
                    self.trail.set(Vec::new());
                    self.live_step.set(None);
                    self.cancel_run();
                }
                trace.into_iter().for_each(|trace| self.open_trace(trace));
                selection.into_iter().for_each(|target| self.select(Some(target), Place::Elsewhere));
                self.run_if_awaited();
            }
            Err(_) if is_outdated => {}
            Err(problem) => {
                if self.overview.read_untracked().is_none() {
                    self.tab.set(Tab::Source);
                }
                self.problem.set(Some(problem));
            }
        }
        if is_outdated {
            self.replan();
        }
    }
}
