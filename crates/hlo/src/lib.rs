//! Gantry's IR: shapes, literals and instructions, one form for both HLO and StableHLO.
//!
//! This crate is internal to Gantry and may change in any release. Programs should depend on `gantry`.

mod element;
mod float;
mod id;
mod library;
mod literal;
mod module;
mod op;
mod origin;
mod shape;

pub use element::ElementType;
pub use float::{FloatFormat, Specials};
pub use library::LibraryCall;
pub use literal::Literal;
pub use module::{Alias, Attribute, Computation, ComputationId, Instruction, InstructionId, InstructionRef, Module};
pub use op::*;
pub use origin::{Frame, FrameId, Origin, Span};
pub use shape::{ArrayShape, Layout, Shape};
