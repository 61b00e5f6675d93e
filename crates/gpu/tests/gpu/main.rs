//! Runs programs on whatever adapter is present. With none, every test fails.

mod addresses;
mod control;
mod hardware;
mod kernels;
mod launches;
mod ordered;
mod programs;
mod runtime;
mod support;
mod tune;
