//! Each program runs with every set of vector instructions that this processor has.

mod accuracy;
mod nests;
mod operations;
mod ordered;
mod partitions;
mod products;
mod running;
mod support;
#[path = "../../src/team.rs"]
#[allow(dead_code)]
mod team;
mod teamwork;
