//! The independent checker.
//!
//! It repeats none of the passes' reasoning. It knows nothing of lifetimes, sharing or packing, and only follows what
//! the plan would do:
//!
//! 1. Every id, size, alignment and limit holds, and every kernel is well formed, so that a runner can trust them.
//! 2. Running the steps in list order, it tracks which buffer holds each range of bytes. Every read must find its own,
//!    with each element stored exactly once.
//! 3. Any two steps that touch the same bytes, one of them writing, must be ordered by the streams and waits.
//!
//! By the third, every order that a device may choose does what list order does, which the second shows to be right.

mod contents;
mod coverage;
mod indices;
mod kernel;
mod launch;
mod races;
mod steps;
mod storage;

use crate::plan::{Action, BufferId, Step};
use crate::{Plan, Policy};

/// What the checker objects to, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {fault}")]
pub struct Violation {
    /// Such as `step 3 (dot.7)` or `buffer 12`.
    pub place: String,
    pub fault: String,
}

/// Checks a plan, which may be corrupt in any way.
///
/// Of an `as-written` plan, which records XLA's choices and cannot run, only ids and bounds are checked.
pub fn check(plan: &Plan) -> Result<(), Violation> {
    let flat = plan.flat_steps();
    let is_opaque = |step: &Step| step.action == Action::Opaque;
    let is_record =
        plan.policy == Policy::AsWritten && (!plan.refusals.is_empty() || flat.iter().any(|at| is_opaque(at.step)));
    storage::check_ids(plan)?;
    if plan.launches.len() != plan.kernels.len() {
        return Err("there is not one for each kernel".to_owned()).at(|| "the launches".into());
    }
    for (index, (kernel, launch)) in plan.kernels.iter().zip(&plan.launches).enumerate() {
        let user = flat.iter().map(|at| at.step);
        let place = || {
            let runs_it =
                |step: &&Step| matches!(step.action, Action::Kernel { kernel, .. } if kernel.index() == index);
            let name = user.clone().find(runs_it).map_or("unused", |step| &step.name);
            format!("kernel {index} ({name})")
        };
        kernel::check(kernel).at(place)?;
        launch::check(launch, kernel, &plan.device).at(place)?;
    }
    steps::check_ids(plan, &flat)?;
    if is_record {
        return Ok(());
    }
    storage::check_rules(plan)?;
    steps::check_rules(plan, &flat)?;
    contents::check(plan, &flat)?;
    coverage::check(plan, &flat)?;
    races::check(plan, &flat)
}

/// A fault without its place.
type Checked<T = ()> = Result<T, String>;

trait Locate<T> {
    fn at(self, place: impl FnOnce() -> String) -> Result<T, Violation>;
}

impl<T> Locate<T> for Checked<T> {
    fn at(self, place: impl FnOnce() -> String) -> Result<T, Violation> {
        self.map_err(|fault| Violation { place: place(), fault })
    }
}

/// Returns a fault unless the condition holds.
macro_rules! require {
    ($condition:expr, $($fault:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($fault)+));
        }
    };
}
use require;

fn step_name(position: usize, step: &Step) -> String {
    format!("step {position} ({})", step.name)
}

fn buffer_name(plan: &Plan, buffer: BufferId) -> String {
    format!("buffer {} ({})", buffer.0, plan.module[plan.buffers[buffer].instruction].name)
}

/// A buffer's allocation, first byte and end.
fn extent(plan: &Plan, buffer: BufferId) -> (u32, u64, u64) {
    let buffer = &plan.buffers[buffer];
    (buffer.allocation.0, buffer.offset, buffer.offset + buffer.size)
}

/// The flat positions of the steps in each list of the step at `parent`, or in the entry's.
fn lists(flat: &[crate::plan::FlatStep<'_>], parent: Option<usize>) -> Vec<Vec<usize>> {
    let (mut next, end) = parent.map_or((0, flat.len()), |parent| (parent + 1, flat[parent].end));
    let mut lists = vec![Vec::new(); parent.map_or(1, |parent| flat[parent].step.bodies().len())];
    while next < end {
        lists[flat[next].body].push(next);
        next = flat[next].end;
    }
    lists
}
