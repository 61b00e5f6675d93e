//! From a plan to what a run encodes: pipelines, and a script of dispatches.

mod limits;
mod loops;
mod pipelines;
mod script;

pub(crate) use loops::loop_limit;
pub(crate) use pipelines::{Pipeline, Pipelines, Source};
pub(crate) use script::{Command, Dispatch, Region, SLOT_BYTES, Script, Slot};
