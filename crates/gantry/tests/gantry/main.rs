//! The command, run as users run it, and the library.

mod folders;
mod inputs;
mod library;
mod pack;
mod plan;
mod run;
mod stored;
mod support;
mod usage;
mod verify;
mod view;
