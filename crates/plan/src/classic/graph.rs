//! What the passes for streams and order see of a computation.

use gantry_hlo::{ComputationId, ElementType, InstructionRef, Module, Op, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::copies::copied;
use crate::program::{Block, Program, ValueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A parameter or constant, which has no stream.
    Input,
    /// It launches nothing, as a bitcast or a tuple.
    Forward,
    /// A plain matrix product, the only work that opens a stream.
    Gemm,
    /// It draws from the one random state.
    Rng,
    Other,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub role: Role,
    /// Earlier nodes, left to right.
    pub operands: Vec<usize>,
    pub control_predecessors: Vec<usize>,
    /// Indices into [`Graph::arrays`], each once.
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
    /// Pairs of an array that it reads and one that it may write over it.
    pub in_place: Vec<(usize, usize)>,
}

impl Node {
    fn input(name: String) -> Self {
        let none = Vec::new;
        Self {
            name,
            role: Role::Input,
            operands: none(),
            control_predecessors: none(),
            reads: none(),
            writes: none(),
            in_place: Vec::new(),
        }
    }

    pub fn launches(&self) -> bool {
        !matches!(self.role, Role::Input | Role::Forward)
    }

    /// Its operands and then its control predecessors.
    pub fn predecessors(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.operands.iter().chain(&self.control_predecessors).copied()
    }
}

/// An array that a node of the graph makes. Parameters and constants are not among them.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub bytes: u64,
    pub is_result: bool,
}

/// Nodes in declaration order, each after its predecessors.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub arrays: Vec<Array>,
}

/// Whether an instruction is a dot of two non-empty matrices of `f32` or `f64`, or a fusion of transposes into one.
pub fn is_gemm(module: &Module, at: InstructionRef) -> bool {
    let (computation, instruction) = (&module.computations[at.computation], &module[at]);
    let is_matrix = |shape: &Shape| shape.as_array().is_some_and(|array| array.rank() == 2 && array.elements() > 0);
    match instruction.op {
        Op::Dot(_) => {
            let element = instruction.shape.as_array().map(|array| array.element);
            matches!(element, Some(ElementType::F32 | ElementType::F64))
                && is_matrix(&instruction.shape)
                && instruction.operands.iter().all(|&operand| is_matrix(&computation[operand].shape))
        }
        Op::Fusion { computation, .. } => {
            let fused = &module.computations[computation];
            let mut others = fused.iter().filter(|&(id, _)| id != fused.root);
            others.all(|(_, other)| matches!(other.op, Op::Parameter(_) | Op::Transpose { .. }))
                && is_gemm(module, InstructionRef { computation, instruction: fused.root })
        }
        _ => false,
    }
}

fn role(module: &Module, at: InstructionRef) -> Role {
    match &module[at].op {
        Op::Parameter(_) | Op::Constant(_) => Role::Input,
        Op::Bitcast | Op::Tuple | Op::GetTupleElement(_) => Role::Forward,
        op if op.opcode() == "rng" => Role::Rng,
        _ if is_gemm(module, at) => Role::Gemm,
        _ => Role::Other,
    }
}

impl Graph {
    /// One node for each instruction, numbered alike.
    pub fn of_computation(module: &Module, id: ComputationId) -> Self {
        let (computation, mut graph) = (&module.computations[id], Self::default());
        // What each instruction's shape holds, leaf by leaf.
        let mut held: Vec<Vec<Option<usize>>> = Vec::new();
        for (instruction, it) in computation.iter() {
            let role = role(module, InstructionRef { computation: id, instruction });
            let mut given: Vec<Option<usize>> = it.operands.iter().flat_map(|id| held[id.index()].clone()).collect();
            if let (Op::GetTupleElement(index), [tuple]) = (&it.op, &it.operands[..])
                && let Shape::Tuple(parts) = &computation[*tuple].shape
            {
                let first: usize = parts[..*index].iter().map(Shape::leaf_count).sum();
                given = given[first..first + it.shape.leaf_count()].to_vec();
            }
            let mut seen = FxHashSet::default();
            let mut node = Node {
                role,
                operands: it.operands.iter().map(|id| id.index()).collect(),
                control_predecessors: it.control_predecessors.iter().map(|id| id.index()).collect(),
                reads: given.iter().flatten().copied().filter(|&array| seen.insert(array)).collect(),
                ..Node::input(it.name.clone())
            };
            if node.launches() {
                node.writes = it.shape.leaves().into_iter().map(|array| graph.add_array(array.bytes())).collect();
            }
            if it.op.is_elementwise() && it.op != Op::Copy {
                let alike = it.operands.iter().filter(|&&operand| computation[operand].shape == it.shape);
                node.in_place = alike.filter_map(|id| Some((held[id.index()][0]?, node.writes[0]))).collect();
            }
            held.push(match role {
                Role::Input => vec![None; it.shape.leaf_count()],
                Role::Forward => given,
                _ => node.writes.iter().copied().map(Some).collect(),
            });
            graph.nodes.push(node);
        }
        held[computation.root.index()].iter().flatten().for_each(|&array| graph.arrays[array].is_result = true);
        graph
    }

    /// One input node for each value that the block is given, and then one node for each task.
    pub fn of_block(program: &Program, block: &Block) -> Self {
        let mut graph = Self::default();
        let written: FxHashSet<ValueId> = block.tasks.iter().flat_map(|task| &task.writes).copied().collect();
        let reads = block.tasks.iter().flat_map(|task| &task.reads);
        let mut makers: FxHashMap<ValueId, usize> = FxHashMap::default();
        for &value in block.parameters.iter().chain(reads).filter(|value| !written.contains(value)) {
            makers.entry(value).or_insert_with(|| {
                graph.nodes.push(Node::input(program.module[program.values[value].instruction].name.clone()));
                graph.nodes.len() - 1
            });
        }
        let (first_task, mut arrays) = (graph.nodes.len(), FxHashMap::default());
        for task in &block.tasks {
            for &write in &task.writes {
                makers.insert(write, graph.nodes.len());
                arrays.insert(write, graph.add_array(program.values[write].shape.bytes()));
            }
            let mut roles = task.instructions.iter().map(|&at| role(&program.module, at));
            let special = roles.find(|role| copied(task).is_none() && matches!(role, Role::Gemm | Role::Rng));
            let shared = task.sharing.iter().filter_map(|it| Some((*arrays.get(&it.read)?, *arrays.get(&it.write)?)));
            graph.nodes.push(Node {
                name: task.name.clone(),
                role: special.unwrap_or(Role::Other),
                operands: task.reads.iter().map(|read| makers[read]).collect(),
                control_predecessors: task.after.iter().map(|earlier| first_task + earlier).collect(),
                reads: task.reads.iter().filter_map(|read| arrays.get(read).copied()).collect(),
                writes: task.writes.iter().map(|write| arrays[write]).collect(),
                in_place: shared.collect(),
            });
        }
        let results = block.results.iter().filter_map(|result| arrays.get(result));
        results.for_each(|&array| graph.arrays[array].is_result = true);
        graph
    }

    fn add_array(&mut self, bytes: u64) -> usize {
        self.arrays.push(Array { bytes, is_result: false });
        self.arrays.len() - 1
    }

    /// For each node, those that name it among `edges`, once each and in order.
    pub(super) fn reversed<'a, I: Iterator<Item = usize>>(&'a self, edges: impl Fn(&'a Node) -> I) -> Vec<Vec<usize>> {
        let mut reversed = vec![Vec::new(); self.nodes.len()];
        for (number, node) in self.nodes.iter().enumerate() {
            for earlier in edges(node) {
                if reversed[earlier].last() != Some(&number) {
                    reversed[earlier].push(number);
                }
            }
        }
        reversed
    }

    pub fn users(&self) -> Vec<Vec<usize>> {
        self.reversed(|node| node.operands.iter().copied())
    }

    /// From each node without users, depth first through operands and then control predecessors.
    pub fn post_order(&self) -> Vec<usize> {
        self.post_order_by(|node| node.predecessors().collect())
    }

    /// A post-order that visits the predecessors of a node in the order that `visited` lists them.
    pub(super) fn post_order_by(&self, visited: impl Fn(&Node) -> Vec<usize>) -> Vec<usize> {
        let (users, mut is_seen) = (self.users(), vec![false; self.nodes.len()]);
        let mut order = Vec::with_capacity(self.nodes.len());
        let roots = (0..self.nodes.len()).filter(|&node| users[node].is_empty());
        let mut stack: Vec<(usize, bool)> = roots.rev().map(|root| (root, false)).collect();
        while let Some((node, is_expanded)) = stack.pop() {
            if is_expanded {
                order.push(node);
            } else if !std::mem::replace(&mut is_seen[node], true) {
                stack.push((node, true));
                stack.extend(visited(&self.nodes[node]).into_iter().rev().map(|earlier| (earlier, false)));
            }
        }
        order
    }
}
