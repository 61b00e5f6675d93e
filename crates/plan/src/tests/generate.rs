//! Seeded programs with every kind of sharing: updates, loops, branches and donated parameters.

use gantry_hlo::{
    Alias, ArrayShape, Computation, ComputationId, ElementType, Instruction, InstructionId, InstructionRef, Literal,
    Module, Op, Origin,
};

use crate::kernel::{
    Access, Argument, Binary, Index, Kernel, Memory, Node, NodeId, Operation, Part, Scalar, Stage, Store, Type,
};
use crate::program::{Block, Cost, KernelId, Program, Sharing, Signature, Source, Task, Value, ValueId, Work};

const INSTRUCTION: InstructionRef = InstructionRef { computation: ComputationId(0), instruction: InstructionId(0) };

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = mix(self.0, 1);
        (self.0 % limit as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

pub fn mix(a: u64, b: u64) -> u64 {
    let mixed = (a ^ b.rotate_left(29)).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 31).wrapping_mul(0x94d0_49bb_1331_11eb).rotate_left(33)
}

/// Builds programs over vectors of `s32`.
#[derive(Default)]
pub struct Builder {
    values: Vec<Value>,
    kernels: Vec<Kernel>,
}

/// How a kernel treats its first operand.
#[derive(Clone, Copy, PartialEq)]
pub enum First {
    Keeps,
    MayOverwrite,
    Updates,
}

impl Builder {
    pub fn value(&mut self, elements: u64) -> ValueId {
        self.shaped(ArrayShape::new(ElementType::S32, [elements]))
    }

    fn shaped(&mut self, shape: ArrayShape) -> ValueId {
        self.values.push(Value { shape, instruction: INSTRUCTION, source: Source::Variable });
        ValueId::new(self.values.len() - 1)
    }

    fn like(&mut self, value: ValueId) -> ValueId {
        self.shaped(self.values[value].shape.clone())
    }

    fn elements(&self, value: ValueId) -> u64 {
        self.values[value].shape.elements()
    }

    /// Appends a kernel that writes a new value of that many elements.
    pub fn kernel(&mut self, block: &mut Block, first: First, operands: &[ValueId], elements: u64) -> ValueId {
        let write = self.value(elements);
        block.tasks.push(self.kernel_task(first, operands, write));
        write
    }

    fn kernel_task(&mut self, first: First, operands: &[ValueId], write: ValueId) -> Task {
        let loaded = &operands[usize::from(first == First::Updates)..];
        let access = if first == First::Updates { Access::Update } else { Access::Write };
        let argument = |value: ValueId, access| {
            let shape = &self.values[value].shape;
            Argument { element: shape.element, elements: shape.elements(), access }
        };
        let reads = loaded.iter().map(|&read| argument(read, Access::Read));
        let arguments: Vec<Argument> = reads.chain([argument(write, access)]).collect();

        let mut nodes = vec![Scalar { ty: Type::I32, node: Node::constant(1) }];
        for at in 0..loaded.len() as u32 {
            let index = if at == 0 && first == First::MayOverwrite { Index::axis(0) } else { Index::constant(0) };
            let sum = Node::Binary(Binary::Add, NodeId(2 * at), NodeId(2 * at + 1));
            let load = Node::Load { memory: Memory::Argument(at), index, guard: None };
            nodes.extend([load, sum].map(|node| Scalar { ty: Type::I32, node }));
        }
        if self.values[write].shape.element == ElementType::Pred {
            nodes.push(Scalar { ty: Type::Bool, node: Node::InRange(Index::axis(0), 1) });
        }
        let (memory, value) = (Memory::Argument(loaded.len() as u32), NodeId::new(nodes.len() - 1));
        let stores = vec![Store { memory, index: Index::axis(0), value }];
        let stage =
            Stage { across: vec![self.elements(write)], along: vec![], nodes, operation: Operation::Map, stores };
        let parts = vec![Part { rows: vec![], locals: vec![], stages: vec![stage], scratch: None }];
        self.kernels.push(Kernel { arguments, parts });

        let kernel = KernelId::new(self.kernels.len() - 1);
        let mut task = task(operands, vec![write], Work::Kernel { kernel, arguments: [loaded, &[write]].concat() });
        if first != First::Keeps {
            task.sharing.push(Sharing { read: operands[0], write, required: first == First::Updates });
        }
        let seconds = Some(1e-5 * (1 + write.0 % 4) as f64);
        task.cost = Cost { flops: Some(1.0), transcendentals: Some(0.0), bytes: Some(1.0), seconds, occupancy: 0.2 };
        task
    }

    /// A loop whose body `fill` builds from its parameters.
    pub fn repeat(
        &mut self,
        block: &mut Block,
        initial: &[ValueId],
        fill: impl FnOnce(&mut Self, &mut Block),
    ) -> Vec<ValueId> {
        let mut body =
            Block { parameters: initial.iter().map(|&value| self.like(value)).collect(), ..Block::default() };
        fill(self, &mut body);
        let writes: Vec<ValueId> = initial.iter().map(|&value| self.like(value)).collect();
        let work = Work::Loop { initial: initial.to_vec(), condition: Block::default(), body, trip_count: Some(3) };
        block.tasks.push(task(initial, writes.clone(), work));
        writes
    }

    pub fn finish(self, entry: Block, aliases: Vec<Alias>) -> Program {
        let shape = ArrayShape::scalar(ElementType::S32).into();
        let instructions = vec![Instruction::new("x", shape, Op::Parameter(0), vec![], Origin::default())];
        let computations = vec![Computation { instructions, ..Computation::default() }];
        let signature =
            |&value: &ValueId| Signature { name: format!("v{}", value.0), shape: self.values[value].shape.clone() };
        Program {
            module: Module { computations, aliases, ..Module::default() },
            parameters: entry.parameters.iter().map(signature).collect(),
            results: entry.results.iter().map(signature).collect(),
            values: self.values,
            kernels: self.kernels,
            entry,
            unfused: Vec::new(),
            refusals: Vec::new(),
        }
    }
}

fn task(reads: &[ValueId], writes: Vec<ValueId>, work: Work) -> Task {
    let mut reads = reads.to_vec();
    reads.sort();
    reads.dedup();
    Task {
        name: format!("t{}", writes.first().map_or(0, |write| write.0)),
        instructions: vec![INSTRUCTION],
        reads,
        writes,
        sharing: Vec::new(),
        after: Vec::new(),
        cost: Cost::default(),
        work,
    }
}

const SIZES: [u64; 5] = [1, 64, 65, 256, 700];

pub fn program(seed: u64) -> Program {
    let mut generator = Generator { builder: Builder::default(), random: Random(seed) };
    let Generator { builder, random } = &mut generator;
    let parameters: Vec<ValueId> = SIZES.iter().chain(&[64, 256]).map(|&size| builder.value(size)).collect();
    let constant = builder.value(64);
    builder.values[constant].source = Source::Constant(Some(Literal::zeros(ElementType::S32, [64])));
    let sizes: Vec<u64> = (0..1 + random.below(5)).map(|_| random.pick(&SIZES)).collect();
    let tasks = random.below(25);
    let entry = generator.block(parameters, &[constant], &sizes, tasks, 0);

    let Generator { builder, mut random } = generator;
    let mut aliases = Vec::new();
    for (parameter, &value) in entry.parameters.iter().enumerate() {
        let result = sizes.iter().position(|&size| size == builder.elements(value));
        match random.below(4) {
            0 => aliases.push(Alias { parameter, result: None }),
            1 if aliases.iter().all(|alias: &Alias| alias.result != result) => {
                aliases.push(Alias { parameter, result })
            }
            _ => {}
        }
    }
    builder.finish(entry, aliases)
}

struct Generator {
    builder: Builder,
    random: Random,
}

impl Generator {
    /// Recent values are the likeliest.
    fn choose(&mut self, visible: &[ValueId]) -> ValueId {
        let among = self.random.pick(&[2, 5, visible.len()]).min(visible.len());
        self.random.pick(&visible[visible.len() - among..])
    }

    fn block(&mut self, parameters: Vec<ValueId>, outer: &[ValueId], sizes: &[u64], tasks: usize, depth: u32) -> Block {
        let mut visible = [outer, &parameters].concat();
        let mut block = Block { parameters, ..Block::default() };
        for _ in 0..tasks {
            let operands: Vec<ValueId> = (0..1 + self.random.below(3)).map(|_| self.choose(&visible)).collect();
            let mut task = match self.random.below(if depth < 2 { 12 } else { 10 }) {
                10 => self.repeat(operands, &visible, depth),
                11 => self.branch(&operands, &visible, depth),
                _ => self.kernel(&operands),
            };
            if !block.tasks.is_empty() && self.random.below(10) == 0 {
                task.after.push(self.random.below(block.tasks.len()));
            }
            visible.extend(&task.writes);
            block.tasks.push(task);
        }
        for &size in sizes {
            let fitting: Vec<ValueId> =
                visible.iter().copied().filter(|&it| self.builder.elements(it) == size).collect();
            block.results.push(self.choose(&fitting));
        }
        block
    }

    fn kernel(&mut self, operands: &[ValueId]) -> Task {
        let first = match self.random.pick(&[First::Keeps, First::MayOverwrite, First::Updates]) {
            First::MayOverwrite if operands[1..].contains(&operands[0]) => First::Keeps,
            first => first,
        };
        let size = if first == First::Keeps { self.random.pick(&SIZES) } else { self.builder.elements(operands[0]) };
        let write = self.builder.value(size);
        self.builder.kernel_task(first, operands, write)
    }

    fn inner(&mut self, parameters: Vec<ValueId>, visible: &[ValueId], like: &[ValueId], depth: u32) -> Block {
        let sizes: Vec<u64> = like.iter().map(|&value| self.builder.elements(value)).collect();
        let tasks = self.random.below(7);
        self.block(parameters, visible, &sizes, tasks, depth + 1)
    }

    fn fresh(&mut self, like: &[ValueId]) -> Vec<ValueId> {
        like.iter().map(|&value| self.builder.like(value)).collect()
    }

    fn repeat(&mut self, initial: Vec<ValueId>, visible: &[ValueId], depth: u32) -> Task {
        let parameters = self.fresh(&initial);
        let body = self.inner(parameters, visible, &initial, depth);
        let trip_count = self.random.pick(&[None, Some(0), Some(3), Some(4), Some(5)]);
        let mut condition = Block::default();
        if trip_count.is_none() {
            let parameters = self.fresh(&initial);
            condition = self.inner(parameters, visible, &initial[..1], depth);
            let predicate = self.builder.shaped(ArrayShape::scalar(ElementType::Pred));
            condition.tasks.push(self.builder.kernel_task(First::Keeps, &condition.results, predicate));
            condition.results = vec![predicate];
        }
        task(&initial.clone(), self.fresh(&initial), Work::Loop { initial, condition, body, trip_count })
    }

    fn branch(&mut self, like: &[ValueId], visible: &[ValueId], depth: u32) -> Task {
        let scalars: Vec<ValueId> = visible.iter().copied().filter(|&it| self.builder.elements(it) == 1).collect();
        let selector = self.choose(&scalars);
        let branches = (0..1 + self.random.below(3)).map(|_| self.inner(Vec::new(), visible, like, depth)).collect();
        task(&[selector], self.fresh(like), Work::Branch { selector, branches })
    }
}
