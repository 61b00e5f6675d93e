//! Gantry's IR: shapes, literals and instructions, one form for both HLO and StableHLO.
//!
//! This crate is internal to Gantry and may change in any release. Programs should depend on `gantry`.

mod element;
mod error;
mod escape;
mod float;
mod id;
mod intern;
mod layout;
mod library;
pub mod limits;
mod literal;
mod mlir;
mod module;
mod number;
mod op;
mod origin;
mod print;
mod read;
mod scanner;
mod shape;
mod text;
mod verify;

pub use element::ElementType;
pub use error::Error;
pub use float::{FloatFormat, Specials};
pub use library::LibraryCall;
pub use literal::Literal;
pub use mlir::is_mlir;
pub use module::{Alias, Attribute, Computation, ComputationId, Instruction, InstructionId, InstructionRef, Module};
pub use op::*;
pub use origin::{Frame, FrameId, Origin, Span};
pub use read::{decode, read, read_bytes};
pub use shape::{ArrayShape, Layout, Shape};
pub use verify::verify;
