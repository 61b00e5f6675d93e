//! Runs programs on whatever adapter is present. With none, every test fails.

mod control;
mod ordered;
mod runtime;
mod support;
