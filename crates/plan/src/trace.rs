//! When each step of a run really ran, saved in Chrome's trace format, which Perfetto opens.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Error, Plan};

/// The version of what Gantry adds to Chrome's format.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// `gpu` or `cpu`.
    pub backend: String,
    pub adapter: String,
    pub events: Vec<Event>,
}

/// One run of a kernel or copy, or one thread's share of it. A step in a loop has one for each trip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The step's position in [`Plan::flat_steps`].
    pub step: usize,
    pub name: String,
    /// The stream on a GPU, the thread on a CPU.
    pub lane: u32,
    /// In seconds since the run began.
    pub start: f64,
    pub seconds: f64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    #[serde(default)]
    backend: String,
    #[serde(default)]
    adapter: String,
}

#[derive(Deserialize)]
struct Versioned {
    gantry: Option<Header>,
}

#[derive(Deserialize)]
struct WithPlan {
    #[serde(rename = "gantryPlan")]
    plan: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Saved {
    #[serde(rename = "traceEvents")]
    events: Vec<SavedEvent>,
}

/// Times are in microseconds. Events that only name a lane have none.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedEvent {
    name: String,
    tid: u32,
    ts: f64,
    dur: f64,
    args: Arguments,
}

#[derive(Default, Deserialize)]
struct Arguments {
    step: Option<usize>,
}

impl Trace {
    /// From the first start to the last end.
    pub fn seconds(&self) -> f64 {
        covered(self.events.iter().map(Event::span), true)
    }

    /// For each of the plan's flat steps, how long it was running over the whole run, or `None` if it never ran.
    /// A loop or branch is running while any step inside it is.
    pub fn seconds_by_step(&self, plan: &Plan) -> Vec<Option<f64>> {
        let flat = plan.flat_steps();
        let mut spans = vec![Vec::new(); flat.len()];
        for event in self.events.iter().filter(|event| event.step < flat.len()) {
            for step in std::iter::successors(Some(event.step), |&step| flat[step].parent) {
                spans[step].push(event.span());
            }
        }
        spans.into_iter().map(|spans| (!spans.is_empty()).then(|| covered(spans, false))).collect()
    }

    /// Whether every event names the step that the plan has at its position.
    pub fn fits(&self, plan: &Plan) -> bool {
        let flat = plan.flat_steps();
        self.events.iter().all(|event| flat.get(event.step).is_some_and(|flat| flat.step.name == event.name))
    }

    pub fn to_json(&self) -> String {
        self.text("")
    }

    /// The same file with the plan that ran inside it, for [`Trace::plan_in_json`].
    pub fn to_json_with(&self, plan: &Plan) -> String {
        self.text(&format!(",\n\"gantryPlan\":{}", plan.to_json()))
    }

    /// The plan inside a trace file, checked, if there is one.
    pub fn plan_in_json(text: &str) -> Result<Option<Plan>, Error> {
        let WithPlan { plan } = parse(text)?;
        plan.map(|plan| Plan::from_json(&plan.to_string())).transpose()
    }

    fn text(&self, more_fields: &str) -> String {
        let kind = if self.backend == "cpu" { "thread" } else { "stream" };
        let lanes: std::collections::BTreeSet<u32> = self.events.iter().map(|event| event.lane).collect();
        let process = json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": self.adapter}});
        let names = lanes.into_iter().map(|lane| {
            json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": format!("{kind} {lane}")}})
        });
        let events = self.events.iter().map(|event| {
            let (ts, dur) = (microseconds(event.start), microseconds(event.seconds));
            json!({"ph": "X", "name": event.name, "pid": 1, "tid": event.lane, "ts": ts, "dur": dur,
                "args": {"step": event.step}})
        });
        let lines: Vec<String> = [process].into_iter().chain(names).chain(events).map(|e| e.to_string()).collect();
        let header = json!(Header { format: FORMAT, backend: self.backend.clone(), adapter: self.adapter.clone() });
        format!("{{\"traceEvents\":[\n{}\n],\"gantry\":{header}{more_fields}}}\n", lines.join(",\n"))
    }

    pub fn from_json(text: &str) -> Result<Self, Error> {
        let Versioned { gantry: Some(header) } = parse(text)? else {
            return Err(Error::Saved("this is not a trace of Gantry's: `gantry run --trace` writes one".into()));
        };
        if header.format != FORMAT {
            let format = header.format;
            let message = format!("the trace has format {format}, and this version of Gantry reads format {FORMAT}");
            return Err(Error::Saved(message));
        }
        let Saved { events } = parse(text)?;
        let events = events.into_iter().filter_map(|SavedEvent { name, tid, ts, dur, args }| {
            Some(Event { step: args.step?, name, lane: tid, start: ts / 1e6, seconds: dur.max(0.0) / 1e6 })
        });
        Ok(Self { backend: header.backend, adapter: header.adapter, events: events.collect() })
    }
}

impl Event {
    fn span(&self) -> (f64, f64) {
        (self.start, self.start + self.seconds)
    }
}

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, Error> {
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::Saved(format!("this is not a whole trace: {error}")))
}

fn microseconds(seconds: f64) -> f64 {
    (seconds * 1e9).round() / 1e3
}

/// The length of the spans' union, or of their hull.
fn covered(spans: impl IntoIterator<Item = (f64, f64)>, with_gaps: bool) -> f64 {
    let mut spans: Vec<_> = spans.into_iter().collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut reached = spans.first().map_or(0.0, |span| span.0);
    let mut total = 0.0;
    for (start, end) in spans {
        total += (end - if with_gaps { reached } else { reached.max(start) }).max(0.0);
        reached = reached.max(end);
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_reads_back() {
        let event = |step, lane, start| Event { step, name: "a \"b\"\n".into(), lane, start, seconds: 0.25 };
        let events = vec![event(0, 0, 0.5), event(3, 1, 1.5)];
        let trace = Trace { backend: "gpu".into(), adapter: "an adapter".into(), events };
        assert_eq!(Trace::from_json(&trace.to_json()).unwrap(), trace);
        assert_eq!(trace.seconds(), 1.25);
    }

    #[test]
    fn other_files_are_refused_with_the_cause() {
        let message = |text| Trace::from_json(text).unwrap_err().to_string();
        assert!(message(r#"{"traceEvents":[]}"#).contains("--trace"));
        assert!(message(r#"{"gantry":{"format":2}}"#).contains("format 2"));
        assert!(message(r#"{"traceEvents":["#).contains("not a whole trace"));
    }

    #[test]
    fn threads_that_overlap_count_once() {
        assert_eq!(covered([(4.0, 5.0), (0.0, 2.0), (1.0, 3.0), (1.5, 2.0)], false), 4.0);
    }
}
