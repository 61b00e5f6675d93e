//! What a plan means: when its steps run, what holds its memory, and how it differs from another.
//!
//! Steps are named by their flat position, an index into [`Plan::flat_steps`](crate::Plan::flat_steps). Everything here
//! expects a plan that the checker accepts.

mod diff;
mod liveness;
mod peak;
mod peak_text;
mod size;
mod timeline;
mod units;

pub use diff::{Diff, Group, GroupFigures, diff};
pub use liveness::{Lifetime, Liveness, liveness};
pub(crate) use peak::fullest;
pub use peak::{KeptBy, LiveBuffer, Peak, SourceLine, peak, source_line};
pub use peak_text::short_scope;
pub use timeline::{StepTime, Timeline, timeline};
pub use units::{Bytes, Seconds};
