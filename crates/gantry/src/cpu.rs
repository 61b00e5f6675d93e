//! Refuses `--backend cpu` until the CPU crate is connected.
#![allow(unused)]
use gantry_hlo::{ArrayShape, Literal};
use gantry_plan::plan::BufferId;
use gantry_plan::trace::Trace;
use gantry_plan::{Device, Plan};
pub type Error = String;
pub enum Executable {}
impl Executable {
    pub fn new(_: &Plan) -> Result<Self, Error> {
        Err("the CPU back end is not connected".into())
    }
    pub fn run(&mut self, _: Vec<Literal>) -> Result<Vec<Literal>, Error> {
        match *self {}
    }
    pub fn run_traced(&mut self, _: Vec<Literal>) -> Result<(Vec<Literal>, Trace), Error> {
        match *self {}
    }
    pub fn run_observed(
        &mut self,
        _: Vec<Literal>,
        _: &mut dyn FnMut(usize, BufferId, Literal) -> std::ops::ControlFlow<()>,
    ) -> Result<(), Error> {
        match *self {}
    }
    pub fn donates(&self, _: usize) -> bool {
        match *self {}
    }
    pub fn dispatches(&self) -> u64 {
        match *self {}
    }
    pub fn allocated_bytes(&self) -> u64 {
        match *self {}
    }
}
pub fn device(t: Option<u32>) -> Device {
    Device::cpu(t.unwrap_or(2))
}
pub fn vector_set() -> &'static str {
    ""
}
pub fn zeros(s: &ArrayShape) -> Result<Literal, Error> {
    Ok(Literal::zeros(s.element, s.dims.clone()))
}
