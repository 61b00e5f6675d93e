//! From files, pasted text, an example or `gantry view` to the program that shows.

use gantry_web_protocol::channel::Blob;
use gantry_web_protocol::{Choice, File, Format, Job, OWN_DEVICE, Program, Request, Settings, Setup, Sorted};
use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::address::Address;
use crate::runner::BROWSER_DEVICE;
use crate::source::Text;
use crate::state::{Home, State, Tab};
use crate::{examples, files};

#[derive(Default)]
pub struct Opened {
    /// The files that the planner is sorting, and how their program is to show.
    arriving: Option<(Vec<File>, Address)>,
    /// Counts what the user has asked to open, so that a slow download cannot displace a later choice.
    requests: u32,
    files: Vec<File>,
    choices: Vec<Choice>,
    program: Option<Program>,
    /// Whether the page has the program's text.
    has_text: bool,
    revisions: u32,
    setup: Setup,
}

impl Opened {
    pub fn receives_text(&mut self, revision: u32) -> bool {
        revision == self.revisions && !std::mem::replace(&mut self.has_text, true)
    }

    fn revise(&mut self, file: File, format: Format, beside: [Option<Blob>; 2], has_text: bool) {
        let [buffer_assignment, thunks] = beside;
        (self.revisions, self.has_text) = (self.revisions + 1, has_text);
        self.program = Some(Program { revision: self.revisions, file, buffer_assignment, thunks, format });
    }
}

impl State {
    pub fn open_files(&'static self, files: Vec<File>) {
        if !files.is_empty() {
            self.sort(files, None, Address::default());
        }
    }

    pub fn open_text(&'static self, text: &str) {
        self.open_files(vec![File { name: "pasted text".into(), blob: files::blob(text.as_bytes()) }]);
    }

    /// Opens an empty text to type or paste into.
    pub fn open_blank(&'static self) {
        self.forget_plan();
        self.opened.with(|opened| {
            *opened = Opened { revisions: opened.revisions, requests: opened.requests + 1, ..Opened::default() };
        });
        self.show(&Address { tab: Tab::Source, ..Address::default() }, vec!["new text".into()]);
        self.program.set(0);
        self.text.set(Text::default());
    }

    /// Fetches the example or the served program that an address names.
    pub fn open_address(&'static self, address: Address) {
        let request = self.opened.with(|opened| {
            opened.requests += 1;
            opened.requests
        });
        spawn_local(async move {
            let fetched = match &address.home {
                Home::None => return,
                Home::Example(name) => examples::fetch(name).await.map(|files| (files, None)),
                Home::Served(path) => files::served(path).await.map(|(files, setup)| (files, Some(setup))),
            };
            match fetched {
                _ if request != self.opened.with(|opened| opened.requests) => {}
                Ok((files, _)) if files.is_empty() => {}
                Ok((files, setup)) => self.sort(files, setup, address),
                Err(message) => self.refuse(message),
            }
        });
    }

    fn sort(&'static self, files: Vec<File>, setup: Option<Blob>, address: Address) {
        self.notice.set(None);
        self.abandon_job();
        self.ask(&Request::Sort { files: files.clone(), setup });
        self.opened.with(|opened| (opened.arriving, opened.requests) = (Some((files, address)), opened.requests + 1));
    }

    pub fn take_sorted(&'static self, sorted: Sorted) {
        let Some((files, mut address)) = self.opened.with(|opened| opened.arriving.take()) else { return };
        let trace = sorted.trace.map(|at| files[at].blob.clone());
        if !sorted.python.is_empty() {
            self.open_python(sorted.python.iter().map(|&at| files[at].clone()).collect());
        }
        if sorted.programs.is_empty() {
            return self.add_to_program(sorted.setup, trace);
        }
        let setup = sorted.setup.unwrap_or_default();
        if address.settings == Settings::default() {
            address.settings = setup.settings.clone();
        }
        if trace.is_some() && address.tab == Tab::default() {
            address.tab = Tab::Timeline;
        }
        let labels: Vec<String> = sorted.programs.iter().map(|choice| choice.label.clone()).collect();
        let chosen = labels.iter().position(|label| *label == address.module).unwrap_or(sorted.preferred);
        self.opened.with(|opened| (opened.files, opened.choices, opened.setup) = (files, sorted.programs, setup));
        self.show(&address, labels);
        self.load(chosen);
        self.jobs.with(|jobs| (jobs.awaiting_trace, jobs.awaiting_selection) = (trace, address.selection));
        self.replan();
    }

    /// Takes a device profile or a trace for the program that is open.
    fn add_to_program(&'static self, setup: Option<Setup>, trace: Option<Blob>) {
        if self.programs.read_untracked().is_empty() {
            return self.refuse("these files belong with a program: open the program first, or together with them");
        }
        self.hides_gallery.set(true);
        if let Some(setup) = setup {
            self.settings.write().device = setup.settings.device;
            self.own_device.set(setup.own_device.as_ref().map(|(name, _)| name.clone()));
            self.opened.with(|opened| opened.setup.own_device = setup.own_device);
            self.jobs.with(|jobs| jobs.awaiting_trace = trace);
            self.replan();
        } else if let Some(trace) = trace {
            self.tab.set(Tab::Timeline);
            self.open_trace(trace);
        }
    }

    fn show(&self, address: &Address, programs: Vec<String>) {
        self.own_device.set(self.opened.with(|opened| opened.setup.own_device.as_ref().map(|(name, _)| name.clone())));
        self.programs.set(programs);
        self.home.set(address.home.clone());
        self.settings.set(address.settings.clone());
        self.graph_style.set(address.graph_style);
        self.tab.set(address.tab);
        self.hides_gallery.set(true);
    }

    /// Shows another of the programs that were opened together.
    pub fn choose_program(&'static self, index: usize) {
        self.settings.write().policy.clear();
        self.load(index);
        self.replan();
    }

    fn load(&'static self, index: usize) {
        self.forget_plan();
        self.program.set(index);
        self.text.set(Text::default());
        self.opened.with(|opened| {
            let Choice { file, buffer_assignment, thunks, format, .. } = opened.choices[index];
            let beside = [buffer_assignment, thunks].map(|at| at.map(|at| opened.files[at].blob.clone()));
            opened.revise(opened.files[file].clone(), format, beside, false);
        });
    }

    /// Plans the text as the user has edited it. XLA's buffers and launches were for the old text, so they go.
    pub fn take_edit(&'static self) {
        let blob = files::blob(self.text.read_untracked().content().as_bytes());
        self.opened
            .with(|opened| opened.revise(File { name: "the text".into(), blob }, Format::Text, [None, None], true));
        self.home.set(Home::None);
        self.replan();
    }

    /// All that the plan of the present text and settings follows from.
    pub fn job(&self, number: u32) -> Option<Job> {
        let mut settings = self.settings.get_untracked();
        self.opened.with(|opened| {
            let mut own_device = opened.setup.own_device.as_ref().map(|(_, json)| json.clone());
            if settings.device == BROWSER_DEVICE {
                (settings.device, own_device) = (OWN_DEVICE.into(), self.runs.with(|runs| runs.profile.clone()));
            }
            let (program, base_options) = (opened.program.clone()?, opened.setup.base_options.clone());
            Some(Job { number, program, settings, own_device, base_options, wants_text: !opened.has_text })
        })
    }
}
