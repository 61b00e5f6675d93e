//! A compiled plan with its memory: compile once, run many times.

use std::sync::Arc;

use gantry_hlo::{ArrayShape, ElementType};
use gantry_plan::Plan;
use gantry_plan::kernel::Access;
use gantry_plan::plan::{Action, Allocation, Buffer, BufferId, BufferKind, Port};
use gantry_plan::trace::Trace;
use web_time::Instant;
use wgpu::BufferUsages;

use crate::array::{Lease, Storage, padded};
use crate::compile::{Pipeline, Script, Slot};
use crate::run::Runner;
use crate::{Array, Error, Gpu, Reporter, Watch};

/// It keeps the buffers of its last run bound, and so allocated, until it runs again or is dropped.
#[derive(Debug)]
pub struct Executable {
    pub(crate) gpu: Gpu,
    pub(crate) script: Script,
    pub(crate) pipelines: Vec<Arc<Pipeline>>,
    /// For each dispatch. One is made again only when a parameter or output that it binds is in another buffer.
    pub(crate) groups: Vec<Option<wgpu::BindGroup>>,
    /// By flat position.
    pub(crate) steps: Vec<StepInfo>,
    pub(crate) buffers: Vec<Buffer>,
    parameters: Vec<Port>,
    results: Vec<Port>,
    allocations: Vec<Allocation>,
    /// Whether any step writes to each allocation. A parameter's is then donated.
    written: Vec<bool>,
    /// What holds each allocation.
    bound: Vec<Option<Arc<Storage>>>,
    pub(crate) switches: wgpu::Buffer,
    gates: wgpu::Buffer,
    canaries: wgpu::Buffer,
    /// Where the host reads the switches.
    pub(crate) staging: wgpu::Buffer,
}

#[derive(Debug)]
pub(crate) struct StepInfo {
    pub name: String,
    pub stream: u32,
    /// What a kernel or copy writes.
    pub writes: Vec<BufferId>,
}

/// What one run gave.
#[derive(Debug)]
pub struct Run {
    pub outputs: Vec<Array>,
    /// From inputs in place until the outputs were complete on the device.
    pub seconds: f64,
    /// The kernels and copies that ran.
    pub dispatches: u64,
    /// The times that the host waited to read a loop's or branch's condition.
    pub read_backs: u64,
    pub submissions: u64,
    /// The bind groups that had to be made for it.
    pub new_bind_groups: u64,
    pub trace: Option<Trace>,
}

impl Gpu {
    /// Compiles a plan that the checker has accepted. `progress` counts distinct shaders.
    pub async fn compile(&self, plan: &Plan, progress: Reporter<'_>) -> Result<Executable, Error> {
        let script = Script::new(self, plan)?;
        let table = async |words: &[u32], usage| {
            let usage = usage | BufferUsages::STORAGE | BufferUsages::COPY_DST | BufferUsages::COPY_SRC;
            let buffer = self.buffer(4 * words.len().max(1) as u64, usage).await?;
            self.write(&buffer, 0, bytemuck::cast_slice(words)).await.map(|()| buffer)
        };
        let switches = table(script.switches.as_flattened(), BufferUsages::INDIRECT).await?;
        let (steps, written) = survey(plan);
        let mut executable = Executable {
            gpu: self.clone(),
            pipelines: Vec::new(),
            groups: vec![None; script.dispatches.len()],
            steps,
            buffers: plan.buffers.clone(),
            parameters: plan.parameters.clone(),
            results: plan.results.clone(),
            allocations: plan.allocations.clone(),
            written,
            bound: vec![None; plan.allocations.len()],
            gates: table(&script.gates, BufferUsages::empty()).await?,
            canaries: table(&script.canaries, BufferUsages::empty()).await?,
            staging: self.staging(switches.size()).await?,
            switches,
            script,
        };
        executable.allocate(plan).await?;
        executable.pipelines = self.compile_all(&executable.script.sources, progress).await?;
        executable.make_groups().await?;
        Ok(executable)
    }
}

/// The steps by flat position, and which allocations they write to.
fn survey(plan: &Plan) -> (Vec<StepInfo>, Vec<bool>) {
    let mut written = vec![false; plan.allocations.len()];
    let mut steps = Vec::new();
    for flat in plan.flat_steps() {
        let writes = match &flat.step.action {
            Action::Kernel { kernel, arguments } => {
                let kernel = &plan.kernels[*kernel];
                let mut writes = Vec::new();
                for ((argument, &buffer), number) in kernel.arguments.iter().zip(arguments).zip(0..) {
                    written[plan.buffers[buffer].allocation.index()] |= argument.access != Access::Read;
                    if argument.access != Access::Read && kernel.parts.iter().all(|part| part.scratch != Some(number)) {
                        writes.push(buffer);
                    }
                }
                writes
            }
            Action::Copy { to, .. } => {
                written[plan.buffers[*to].allocation.index()] = true;
                vec![*to]
            }
            _ => Vec::new(),
        };
        steps.push(StepInfo { name: flat.step.name.clone(), stream: flat.step.stream, writes });
    }
    (steps, written)
}

impl Executable {
    /// The device memory that a run holds: every allocation of the plan as the device has it, and the runner's tables.
    pub fn allocated_bytes(&self) -> u64 {
        let size = |(storage, allocation): (&Option<Arc<Storage>>, &Allocation)| {
            storage.as_ref().map_or(padded(allocation.size), |storage| storage.buffer.size())
        };
        let tables = [&self.switches, &self.gates, &self.canaries, &self.staging].map(wgpu::Buffer::size);
        self.bound.iter().zip(&self.allocations).map(size).chain(tables).sum()
    }

    /// The distinct shaders that it runs.
    pub fn shaders(&self) -> usize {
        self.pipelines.len()
    }

    /// Runs the plan on one array for each of its parameters.
    ///
    /// A donated parameter is overwritten only if this is the array's last clone. Otherwise it is copied first.
    pub async fn run(&mut self, inputs: Vec<Array>) -> Result<Run, Error> {
        self.run_with(inputs, Watch::default()).await
    }

    pub async fn run_with(&mut self, inputs: Vec<Array>, watch: Watch<'_>) -> Result<Run, Error> {
        self.check_inputs(&inputs)?;
        let leases = self.place(inputs).await?;
        let new_bind_groups = self.make_groups().await?;

        let start = Instant::now();
        let outcome = Runner::new(self, watch).await?.run().await?;
        let seconds = start.elapsed().as_secs_f64();

        self.check_canaries().await?;
        let mut switches = Vec::new();
        if !self.script.gates.is_empty() {
            switches = self.words(&self.switches).await?;
        }
        Ok(Run {
            outputs: self.outputs(&leases).await?,
            seconds,
            dispatches: self.script.launches(switches.as_chunks().0),
            read_backs: outcome.read_backs,
            submissions: outcome.submissions,
            new_bind_groups,
            trace: outcome.trace,
        })
    }

    pub(crate) fn buffer(&self, slot: Slot) -> Option<&wgpu::Buffer> {
        match slot {
            Slot::Allocation(allocation) => self.bound[allocation].as_ref().map(|storage| &storage.buffer),
            Slot::Switches => Some(&self.switches),
            Slot::Gates => Some(&self.gates),
            Slot::Canaries => Some(&self.canaries),
        }
    }

    /// Allocates all but the parameters, and fills the constants.
    async fn allocate(&mut self, plan: &Plan) -> Result<(), Error> {
        let gpu = self.gpu.clone();
        for (allocation, bound) in self.allocations.iter().zip(&mut self.bound) {
            if allocation.kind != BufferKind::Parameter {
                let storage = Lease::new(&gpu, allocation.size).await?.storage;
                // wgpu would otherwise clear it during the first run.
                gpu.submit("clearing memory", |encoder| encoder.clear_buffer(&storage.buffer, 0, None)).await?;
                *bound = Some(storage);
            }
        }
        for (buffer, literal) in &plan.constants {
            let buffer = &plan.buffers[*buffer];
            if let Some(memory) = self.buffer(Slot::Allocation(buffer.allocation.index())) {
                gpu.write(memory, buffer.offset, literal.bytes()).await?;
            }
        }
        gpu.wait(gpu.submit("uploading constants", |_| {}).await?).await
    }

    fn check_inputs(&self, inputs: &[Array]) -> Result<(), Error> {
        if inputs.len() != self.parameters.len() {
            let (taken, given) = (self.parameters.len(), inputs.len());
            return Err(Error::Input(format!("the program takes {taken} arrays, but was given {given}")));
        }
        for (number, (port, input)) in self.parameters.iter().zip(inputs).enumerate() {
            let Port { name, shape, .. } = port;
            if (shape.element, &shape.dims) != (input.shape.element, &input.shape.dims) {
                return Err(Error::Input(format!(
                    "parameter {number} (`{name}`) is {shape}, but was given {}",
                    input.shape
                )));
            }
            if !input.gpu.is(&self.gpu) {
                return Err(Error::Input(format!(
                    "parameter {number} (`{name}`) was given an array of another device"
                )));
            }
        }
        Ok(())
    }

    /// Finds the memory of this run's parameters and outputs, and returns a lease on each, by allocation.
    async fn place(&mut self, inputs: Vec<Array>) -> Result<Vec<Option<Lease>>, Error> {
        let mut leases: Vec<Option<Lease>> = vec![None; self.allocations.len()];
        let mut copied = Vec::new();
        for (port, input) in self.parameters.iter().zip(inputs) {
            let at = self.buffers[port.buffer].allocation.index();
            let fits = input.lease.buffer().size() >= padded(self.allocations[at].size);
            if fits && (input.lease.is_sole() || !self.written[at]) {
                leases[at] = Some(input.lease);
            } else {
                copied.push((at, input));
            }
        }
        let is_port = |at: &usize| matches!(self.allocations[*at].kind, BufferKind::Parameter | BufferKind::Output);
        let ports: Vec<usize> = (0..leases.len()).filter(is_port).collect();
        for &at in &ports {
            let fits = |storage: &&Arc<Storage>| storage.buffer.size() >= padded(self.allocations[at].size);
            leases[at] = leases[at].take().or_else(|| self.bound[at].as_ref().filter(fits).and_then(Lease::of_free));
        }
        // When outputs are fed back as inputs, the inputs of the run before have become free.
        for &at in &ports {
            if leases[at].is_none() {
                let size = self.allocations[at].size;
                let spare = ports.iter().filter_map(|&other| self.bound[other].as_ref());
                let free = spare.filter(|storage| storage.buffer.size() == padded(size)).find_map(Lease::of_free);
                leases[at] = Some(if let Some(lease) = free { lease } else { Lease::new(&self.gpu, size).await? });
            }
        }
        self.rebind(&leases);

        let has_gates = !self.script.gates.is_empty();
        if has_gates {
            self.gpu.write(&self.switches, 0, bytemuck::cast_slice(&self.script.switches)).await?;
        }
        if has_gates || !copied.is_empty() {
            let submission = self.gpu.submit("copying donated inputs", |encoder| {
                for (at, input) in &copied {
                    if let Some(lease) = &leases[*at] {
                        encoder.copy_buffer_to_buffer(
                            input.lease.buffer(),
                            0,
                            lease.buffer(),
                            0,
                            padded(input.shape.bytes()),
                        );
                    }
                }
            });
            self.gpu.wait(submission.await?).await?;
        }
        Ok(leases)
    }

    /// Forgets the bind groups of allocations that have moved.
    fn rebind(&mut self, leases: &[Option<Lease>]) {
        let mut moved = vec![false; leases.len()];
        for ((bound, lease), moved) in self.bound.iter_mut().zip(leases).zip(&mut moved) {
            if let Some(Lease { storage, .. }) = lease {
                *moved = bound.replace(storage.clone()).is_none_or(|before| !Arc::ptr_eq(&before, storage));
            }
        }
        for (dispatch, group) in self.script.dispatches.iter().zip(&mut self.groups) {
            if dispatch.bindings.iter().any(|binding| matches!(binding.0, Slot::Allocation(at) if moved[at])) {
                *group = None;
            }
        }
    }

    /// Makes the bind groups that are missing and whose buffers are known, and returns how many.
    async fn make_groups(&mut self) -> Result<u64, Error> {
        let make = |number: usize| {
            let dispatch = &self.script.dispatches[number];
            let ranges = dispatch.bindings.iter().map(|&(slot, offset, size)| Some((self.buffer(slot)?, offset, size)));
            let ranges: Vec<_> = ranges.collect::<Option<_>>()?;
            Some((number, self.pipelines[dispatch.pipeline].bind(&self.gpu, ranges.into_iter())))
        };
        let is_missing = |&number: &usize| self.groups[number].is_none() && !self.script.dispatches[number].is_transfer;
        let missing = (0..self.groups.len()).filter(is_missing);
        let made: Vec<_> = self.gpu.catch("binding buffers", || missing.filter_map(make).collect()).await?;
        let count = made.len() as u64;
        for (number, group) in made {
            self.groups[number] = Some(group);
        }
        Ok(count)
    }

    async fn words(&self, table: &wgpu::Buffer) -> Result<Vec<u32>, Error> {
        let shape = ArrayShape::new(ElementType::U32, [table.size() / 4]);
        Ok(self.gpu.read(table, 0, &shape).await?.values().to_vec())
    }

    pub(crate) async fn check_canaries(&self) -> Result<(), Error> {
        if self.script.canaries.is_empty() {
            return Ok(());
        }
        let Some(step) = self.script.cut_step(&self.words(&self.canaries).await?) else { return Ok(()) };
        self.gpu.write(&self.canaries, 0, bytemuck::cast_slice(&self.script.canaries)).await?;
        let (name, adapter) = (&self.steps[step].name, self.gpu.adapter());
        let (driver, limit) = (&adapter.driver, adapter.device.limits.loop_iterations.unwrap_or(0));
        Err(Error::Unsupported(format!(
            "`{name}` loops more than {limit} times in one invocation, after which this driver ({driver}) cuts loops \
             short; use a newer Mesa, or the CPU"
        )))
    }

    async fn outputs(&self, leases: &[Option<Lease>]) -> Result<Vec<Array>, Error> {
        let mut outputs = Vec::with_capacity(self.results.len());
        for Port { shape, buffer, .. } in &self.results {
            let Buffer { allocation, offset, .. } = self.buffers[*buffer];
            let lease = match (&leases[allocation.index()], self.buffer(Slot::Allocation(allocation.index()))) {
                (Some(lease), _) if offset == 0 => lease.clone(),
                // The plan left it in memory that stays the executable's.
                (_, memory) => {
                    let (lease, size) =
                        (Lease::new(&self.gpu, shape.bytes()).await?, shape.bytes().next_multiple_of(4));
                    let copy = |encoder: &mut wgpu::CommandEncoder| {
                        memory.inspect(|memory| encoder.copy_buffer_to_buffer(memory, offset, lease.buffer(), 0, size));
                    };
                    self.gpu.submit("copying an output", copy).await?;
                    lease
                }
            };
            outputs.push(Array { gpu: self.gpu.clone(), shape: shape.clone(), lease });
        }
        Ok(outputs)
    }
}
