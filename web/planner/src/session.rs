//! The planner's state, and its answer to each request.

use std::rc::Rc;

use gantry_plan::trace::Trace;
use gantry_web_protocol::channel::{Blob, reply};
use gantry_web_protocol::{Export, File, Job, Problem, Reply, Request, Selection, Target};

use crate::graph::GraphState;
use crate::selection::{self, Cover};
use crate::study::{Measured, Planned, PythonFiles, Study};
use crate::table::TableState;
use crate::{chart, inspect, intake, overview, planning, search, words};

/// A plan, and the times of its run if it has had one.
#[derive(Clone)]
struct Shown {
    planned: Rc<Planned>,
    measured: Option<Rc<Measured>>,
}

#[derive(Default)]
pub struct Session {
    read: Option<planning::Read>,
    current: Option<Shown>,
    pinned: Option<Shown>,
    python: PythonFiles,
    cover: Cover,
    graph: GraphState,
    table: TableState,
}

impl Shown {
    fn new(planned: Planned) -> Self {
        Self { planned: Rc::new(planned), measured: None }
    }

    fn study<'a>(&'a self, python: &'a PythonFiles) -> Study<'a> {
        Study::new(&self.planned, self.measured.as_deref(), python)
    }
}

impl Session {
    pub fn handle(&mut self, request: Request) {
        match request {
            Request::Sort { files, setup } => reply(&Reply::Sorted(intake::sort(&files, setup.as_ref()))),
            Request::Close => (self.current, self.cover, self.graph) = Default::default(),
            Request::Plan(job) => self.plan(&job),
            Request::Pin(job) => self.pin(job.as_ref()),
            Request::Python(files) => self.open_python(&files),
            Request::Trace(blob) => match self.open_trace(&blob) {
                Ok(()) => self.refresh(),
                Err(problem) => reply(&Reply::Refused(problem.message)),
            },
            Request::Select(target) => self.select(target),
            request => self.show(request),
        }
    }

    fn plan(&mut self, job: &Job) {
        let planned = match planning::plan(job, &mut self.read) {
            Ok(planned) => Shown::new(planned),
            Err(problem) => return reply(&Reply::Planned(Err(problem))),
        };
        let old = self.current.as_ref().zip(self.cover.target);
        let target = old
            .and_then(|(old, target)| selection::carry(target, &old.study(&self.python), &planned.study(&self.python)));
        self.graph.forget_plan();
        self.cover = self.cover_of(&planned, target);
        self.current = Some(planned);
        self.refresh();
        reply(&Reply::Planned(Ok(())));
    }

    fn pin(&mut self, job: Option<&Job>) {
        self.pinned = job.and_then(|job| match &self.current {
            Some(current) if current.planned.job == job.number => Some(current.clone()),
            _ => planning::plan(job, &mut self.read).ok().map(Shown::new),
        });
        self.refresh();
    }

    fn open_python(&mut self, files: &[File]) {
        for file in files {
            if let Ok(text) = file.blob.text() {
                self.python.insert(words::file_name(&file.name).into(), text.lines().map(Into::into).collect());
            }
        }
        self.refresh();
    }

    fn open_trace(&mut self, blob: &Blob) -> Result<(), Problem> {
        let trace = Trace::from_json(&blob.text()?).map_err(|error| Problem::new(error.to_string()))?;
        let Some(current) = &mut self.current else {
            return Err(Problem::new("a trace shows beside its plan: open the program or the saved plan with it"));
        };
        if !trace.fits(&current.planned.plan) {
            return Err(Problem::new(format!(
                "this trace, from {}, is of another plan: choose the settings that it ran with, or open its saved plan",
                trace.adapter
            )));
        }
        current.measured = Some(Rc::new(Measured { seconds: trace.seconds_by_step(&current.planned.plan), trace }));
        Ok(())
    }

    /// Sends all that shows whichever view is open.
    fn refresh(&mut self) {
        self.table = TableState::default();
        if let Some(current) = &self.current {
            let pinned = self.pinned.as_ref().map(|pinned| pinned.study(&self.python));
            reply(&Reply::Overview(overview::overview(&current.study(&self.python), pinned.as_ref())));
        }
        self.announce_selection();
    }

    fn cover_of(&self, shown: &Shown, target: Option<Target>) -> Cover {
        target.and_then(|target| selection::cover(&shown.study(&self.python), &self.graph, target)).unwrap_or_default()
    }

    fn select(&mut self, target: Option<Target>) {
        if let Some(current) = &self.current {
            self.cover = self.cover_of(current, target);
            self.announce_selection();
        }
    }

    fn announce_selection(&self) {
        let Some(current) = &self.current else { return };
        let study = current.study(&self.python);
        let document = inspect::document(&study, &self.cover);
        reply(&Reply::Selected(Selection { target: self.cover.target, marks: self.cover.marks(&study), document }));
        reply(&Reply::GraphMarks(self.graph.marks(&self.cover)));
    }

    /// Answers the requests that only look at the plan.
    fn show(&mut self, request: Request) {
        let Some(current) = &self.current else { return };
        let study = current.study(&self.python);
        match request {
            Request::Describe(target) => {
                let cover = selection::cover(&study, &self.graph, target);
                reply(&Reply::Described(target, cover.map_or(Vec::new(), |cover| inspect::tip(&study, &cover))));
            }
            Request::Search(query) => {
                let (entries, total) = search::search(&study, &query);
                reply(&Reply::Found(query, entries, total));
            }
            Request::Graph(style, action) => {
                let (graph, look) = self.graph.draw(&study, style, action, &self.cover);
                reply(&Reply::Graph(graph, look));
                reply(&Reply::GraphMarks(self.graph.marks(&self.cover)));
            }
            Request::Chart(kind) => reply(&Reply::Chart(kind, chart::chart(&study, kind))),
            Request::Rows { table, order, first, reveal } => {
                reply(&Reply::Rows(self.table.rows(&study, table, order, first, reveal.then_some(&self.cover))));
            }
            Request::Export(export) => {
                let text = match (export, study.measured) {
                    (Export::Plan | Export::Run, _) => study.plan.to_json(),
                    (Export::Perfetto, Some(measured)) => measured.trace.to_json(),
                    (Export::Perfetto, None) => chart::predicted_trace(&study),
                };
                reply(&Reply::Exported(export, text.into_bytes()));
            }
            _ => {}
        }
    }
}
