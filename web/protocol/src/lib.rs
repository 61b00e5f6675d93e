//! What the page and its two workers say to each other.
//!
//! The workers hold the plan and work everything out. The page gets only what it shows: finished text, and shapes to
//! draw. This crate is internal to Gantry and may change in any release.

pub mod channel;
mod document;
mod message;
mod picture;
mod target;

pub use document::*;
pub use message::*;
pub use picture::*;
pub use target::{Marks, Target};
