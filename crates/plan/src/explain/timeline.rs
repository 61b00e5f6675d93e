//! When each step runs, by the cost model.

use serde::{Deserialize, Serialize};

use crate::plan::{Action, Repeat, Step};
use crate::timing::{Activity, makespan, simulate};
use crate::{Device, Plan};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// For one run. `None` if any step's time or any loop's trip count is unknown.
    pub seconds: Option<f64>,
    /// Where the timeline ends: unknown steps take no time on it, and loops without a trip count run once.
    pub known_seconds: f64,
    /// By flat position. The steps inside a loop are those of its first trip.
    pub steps: Vec<StepTime>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepTime {
    /// In seconds from the start of the run.
    pub start: f64,
    pub end: f64,
    /// Whether the cost model knows its time.
    pub known: bool,
    /// Whether it is on the chain of steps that decides the whole time.
    pub critical: bool,
    /// How often it runs in one run: the product of the trip counts around it, if they are known.
    pub runs: Option<f64>,
}

pub fn timeline(plan: &Plan) -> Timeline {
    Timeline::of(&plan.steps, &plan.device)
}

impl Timeline {
    /// Of any list of steps, run once.
    pub fn of(steps: &[Step], device: &Device) -> Self {
        let insides: Vec<Option<Self>> = steps.iter().map(|step| Self::inside(step, device)).collect();
        let seconds = |at: usize| insides[at].as_ref().map_or(steps[at].cost.seconds, |inside| inside.seconds);
        let activities: Vec<Activity<'_>> = (steps.iter().zip(&insides))
            .map(|(step, inside)| Activity {
                stream: step.stream,
                waits_for: &step.waits_for,
                wave: step.wave,
                seconds: inside.as_ref().map_or(step.cost.seconds.unwrap_or(0.0), |inside| inside.known_seconds),
                occupancy: step.cost.occupancy,
            })
            .collect();
        let timings = simulate(&activities, device);

        let mut critical = vec![false; steps.len()];
        let last = (0..steps.len()).max_by(|&a, &b| timings[a].end.total_cmp(&timings[b].end));
        std::iter::successors(last, |&step| timings[step].cause).for_each(|step| critical[step] = true);

        let mut times = Vec::with_capacity(steps.len());
        for (at, timing) in timings.iter().enumerate() {
            let (known, critical) = (seconds(at).is_some(), critical[at]);
            times.push(StepTime { start: timing.start, end: timing.end, known, critical, runs: Some(1.0) });
            let inner = insides[at].iter().flat_map(|inside| &inside.steps);
            times.extend(inner.map(|time| time.shifted(timing.start, critical)));
        }
        let known_seconds = makespan(&timings);
        let known = (0..steps.len()).all(|at| seconds(at).is_some());
        Self { seconds: known.then_some(known_seconds), known_seconds, steps: times }
    }

    /// The whole time of a loop or branch, and the steps inside it. A branch takes as long as its slowest side.
    fn inside(step: &Step, device: &Device) -> Option<Self> {
        let trips = match &step.action {
            Action::Loop { repeat: Repeat::Count(count), .. } => Some(*count as f64),
            Action::Loop { .. } => None,
            Action::Branch { .. } => Some(1.0),
            Action::Kernel { .. } | Action::Copy { .. } | Action::Opaque => return None,
        };
        let is_loop = matches!(step.action, Action::Loop { .. });
        let bodies: Vec<Self> = step.bodies().into_iter().map(|body| Self::of(body, device)).collect();
        let slowest = bodies.iter().fold(0.0, |slowest, body| body.known_seconds.max(slowest));
        let mut steps = Vec::new();
        let mut trip_seconds = 0.0;
        for body in &bodies {
            let start = if is_loop { trip_seconds } else { 0.0 };
            steps.extend(body.steps.iter().map(|time| StepTime {
                runs: time.runs.zip(trips).map(|(runs, trips)| runs * trips),
                ..time.shifted(start, is_loop || body.known_seconds == slowest)
            }));
            trip_seconds = f64::max(trip_seconds, start + body.known_seconds);
        }
        let known_seconds = trip_seconds * trips.unwrap_or(1.0);
        let known = trips.is_some() && bodies.iter().all(|body| body.seconds.is_some());
        Some(Self { seconds: known.then_some(known_seconds), known_seconds, steps })
    }
}

impl StepTime {
    fn shifted(self, by: f64, in_critical_step: bool) -> Self {
        Self { start: self.start + by, end: self.end + by, critical: self.critical && in_critical_step, ..self }
    }
}
