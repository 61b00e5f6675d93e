//! Gives each operation its meaning in the kernel language, once for every back end.

mod builder;
mod constant;
mod contraction;
mod elementwise;
mod emitter;
mod folds;
mod function;
mod indexed;
mod movement;
mod phases;
mod place;
mod ranges;

pub use builder::Builder;
pub use elementwise::is_native;
pub use emitter::{Emitter, Lowered};
pub use folds::cumulative_dim;
pub use function::{binary_function, is_scalar};
pub use phases::{Phase, phases};
pub use place::Place;
