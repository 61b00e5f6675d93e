use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use gantry_gpu::block_on;
use gantry_hlo::{Literal, Module};
use gantry_plan::plan::BufferId;
use gantry_plan::trace::Trace;

use super::array::Storage;
use super::{Engine, Runtime, fitness, reporting_to};
use crate::error::{from_cpu, from_gpu, from_reference};
use crate::{Array, DeviceArray, Error, ErrorKind, Parameter, Plan, Program, Result, Shape, signature};

/// A compiled program, with the working memory that its runs share.
pub struct Executable {
    runner: Runner,
    parameters: Vec<Parameter>,
    results: Vec<Arc<Shape>>,
}

enum Runner {
    Gpu(Box<gantry_gpu::Executable>),
    Cpu(Box<gantry_cpu::Executable>),
    Reference(Arc<Module>),
}

/// Is shown what a step, at its flat position, has written to a buffer.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(usize, BufferId, Literal) -> ControlFlow<()>;

pub(crate) enum Watch<'a> {
    Nothing,
    Trace,
    Buffers(Observer<'a>),
}

pub(crate) struct Finished {
    pub outputs: Vec<DeviceArray>,
    /// Without the copying of donated inputs that the caller still holds.
    pub seconds: f64,
    pub dispatches: u64,
    pub trace: Option<Trace>,
}

impl Executable {
    pub(crate) fn interpreted(program: &Program) -> Result<Self> {
        fitness::admit_to_interpreter(&program.module)?;
        let results = program.results().into_iter().map(Arc::new).collect();
        Ok(Self { runner: Runner::Reference(program.module.clone()), parameters: program.parameters(), results })
    }

    /// The runtime must have admitted the plan.
    pub(crate) fn compiled(runtime: &Runtime, plan: &Plan, progress: &mut dyn FnMut(u64, u64)) -> Result<Self> {
        let runner = match &runtime.engine {
            Engine::Gpu(gpu) => {
                Runner::Gpu(block_on(gpu.compile(&plan.0, &mut reporting_to(progress))).map_err(from_gpu)?.into())
            }
            Engine::Cpu => Runner::Cpu(gantry_cpu::Executable::new(&plan.0).map_err(from_cpu)?.into()),
            Engine::Reference => Runner::Reference(plan.0.module.clone().into()),
        };
        let results = plan.0.results.iter().map(|port| Shape::of(&port.shape).into()).collect();
        Ok(Self { runner, parameters: signature::parameters_of_plan(&plan.0), results })
    }

    /// The arrays that it takes.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Runs it on one array for each parameter, and returns once the results are complete on the device.
    ///
    /// A [donated](Parameter::donated) input is updated in place if no clone of it is left, and is otherwise copied.
    pub fn run(&mut self, inputs: Vec<DeviceArray>) -> Result<Vec<DeviceArray>> {
        Ok(self.run_watched(inputs, Watch::Nothing)?.outputs)
    }

    pub(crate) fn allocated_bytes(&self) -> u64 {
        match &self.runner {
            Runner::Gpu(executable) => executable.allocated_bytes(),
            Runner::Cpu(executable) => executable.allocated_bytes(),
            Runner::Reference(_) => 0,
        }
    }

    pub(crate) fn run_watched(&mut self, inputs: Vec<DeviceArray>, watch: Watch<'_>) -> Result<Finished> {
        signature::check_count(&self.parameters, inputs.len())?;
        for (position, (input, Parameter { name, shape, .. })) in inputs.iter().zip(&self.parameters).enumerate() {
            if input.shape() != shape {
                let given = input.shape();
                return Err(ErrorKind::Input
                    .error(format!("input {position} ({name}) is {given}, but the program takes {shape}")));
            }
        }
        let inputs = inputs.into_iter().map(|input| input.storage).collect();
        let (outputs, finished) = match &mut self.runner {
            Runner::Gpu(executable) => run_on_gpu(executable, inputs, watch)?,
            Runner::Cpu(executable) => run_on_cpu(executable, on_host(inputs)?, watch)?,
            Runner::Reference(module) => interpret(module, on_host(inputs)?, &self.results)?,
        };
        let outputs = outputs.into_iter().zip(&self.results);
        Ok(Finished {
            outputs: outputs.map(|(storage, shape)| DeviceArray { shape: shape.clone(), storage }).collect(),
            ..finished
        })
    }
}

fn finished(seconds: f64, dispatches: u64, trace: Option<Trace>) -> Finished {
    Finished { outputs: Vec::new(), seconds, dispatches, trace }
}

fn foreign(position: usize) -> Error {
    ErrorKind::Input
        .error(format!("input {position} is held by another back end; download it and upload it to this one"))
}

fn run_on_gpu(
    executable: &mut gantry_gpu::Executable,
    inputs: Vec<Storage>,
    watch: Watch<'_>,
) -> Result<(Vec<Storage>, Finished)> {
    let inputs = inputs.into_iter().enumerate().map(|(position, input)| match input {
        Storage::Gpu(array) => Ok(array),
        _ => Err(foreign(position)),
    });
    let watch = match watch {
        Watch::Nothing => gantry_gpu::Watch::default(),
        Watch::Trace => gantry_gpu::Watch { trace: true, ..Default::default() },
        Watch::Buffers(observe) => gantry_gpu::Watch { observe: Some(observe), ..Default::default() },
    };
    let run = block_on(executable.run_with(inputs.collect::<Result<_>>()?, watch)).map_err(from_gpu)?;
    Ok((run.outputs.into_iter().map(Storage::Gpu).collect(), finished(run.seconds, run.dispatches, run.trace)))
}

fn on_host(inputs: Vec<Storage>) -> Result<Vec<Literal>> {
    let inputs = inputs.into_iter().enumerate().map(|(position, input)| match input {
        Storage::Host(literal) => Ok(literal),
        Storage::Gpu(_) => Err(foreign(position)),
    });
    inputs.collect()
}

fn run_on_cpu(
    executable: &mut gantry_cpu::Executable,
    mut inputs: Vec<Literal>,
    watch: Watch<'_>,
) -> Result<(Vec<Storage>, Finished)> {
    // Neither copying a donated input nor freeing another is to be timed.
    let mut freed_later = Vec::with_capacity(inputs.len());
    for (position, input) in inputs.iter_mut().enumerate() {
        if executable.donates(position) {
            input.bytes_mut();
        } else if !input.is_shared() {
            freed_later.push(input.clone());
        }
    }
    let started = Instant::now();
    let ran = match watch {
        Watch::Nothing => executable.run(inputs).map(|outputs| (outputs, None)),
        Watch::Trace => executable.run_traced(inputs).map(|(outputs, trace)| (outputs, Some(trace))),
        Watch::Buffers(observe) => executable.run_observed(inputs, observe).map(|_| (Vec::new(), None)),
    };
    let seconds = started.elapsed().as_secs_f64();
    let (outputs, trace) = ran.map_err(from_cpu)?;
    Ok((outputs.into_iter().map(Storage::Host).collect(), finished(seconds, executable.dispatches(), trace)))
}

fn interpret(module: &Module, inputs: Vec<Literal>, results: &[Arc<Shape>]) -> Result<(Vec<Storage>, Finished)> {
    let inputs = signature::arguments(module, &inputs.into_iter().map(Array).collect::<Vec<_>>())?;
    let started = Instant::now();
    let outputs = gantry_reference::run(module, &inputs).map_err(from_reference)?;
    let seconds = started.elapsed().as_secs_f64();
    let outputs =
        outputs.into_iter().zip(results).map(|(output, shape)| Ok(Storage::Host(Array(output).reinterpret(shape)?.0)));
    Ok((outputs.collect::<Result<_>>()?, finished(seconds, 0, None)))
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executable").field("parameters", &self.parameters).finish_non_exhaustive()
    }
}
