//! The graph of a plan's kernels or instructions, and its groups.

use gantry_hlo::{ComputationId, Instruction, Op};
use gantry_plan::plan::BufferKind;
use gantry_web_layout::{ItemId, Outline, OutlineBuilder, ROOT};
use gantry_web_protocol::{Level, Target};
use rustc_hash::FxHashMap;

use super::scopes::{common, nest, scope_of};
use crate::study::{Study, bodies, is_launch};

/// Nodes come after those that they use.
#[derive(Default)]
pub struct Flow {
    pub nodes: Vec<Node>,
    pub edges: Vec<(usize, usize)>,
    /// The bodies of loops, branches and calls. The first is the entry.
    rooms: Vec<Room>,
}

pub struct Node {
    pub target: Target,
    pub instruction: Option<u32>,
    room: usize,
}

struct Room {
    name: String,
    /// The node that runs it.
    holder: usize,
}

impl Flow {
    pub fn of(study: &Study<'_>, level: Level) -> Self {
        let mut flow = Self { rooms: vec![Room { name: String::new(), holder: 0 }], ..Self::default() };
        match level {
            Level::Kernels => flow.add_steps(study),
            Level::Instructions => flow.add_instructions(study),
        }
        flow.edges.retain(|(from, to)| from != to);
        flow.edges.sort_unstable();
        flow.edges.dedup();
        flow
    }

    fn add(&mut self, target: Target, instruction: Option<u32>, room: usize) -> usize {
        self.nodes.push(Node { target, instruction, room });
        self.nodes.len() - 1
    }

    fn add_room(&mut self, name: &str, holder: usize) -> usize {
        self.rooms.push(Room { name: name.into(), holder });
        self.rooms.len() - 1
    }

    fn add_steps(&mut self, study: &Study<'_>) {
        let planned = study.planned;
        let mut node_of_step = Vec::with_capacity(study.flat.len());
        let mut rooms: FxHashMap<usize, usize> = FxHashMap::default();
        let mut handovers = Vec::new();
        for step in study.steps() {
            let room = study.flat[step as usize].parent.map_or(0, |parent| rooms[&parent]);
            let mut sources = Vec::new();
            for buffer in study.inputs(step) {
                let origin = planned.origins[buffer.index()];
                if let Some(writer) = planned.writers[buffer.index()] {
                    handovers.push((writer, step));
                } else if study.plan.buffers[origin].kind == BufferKind::Parameter {
                    // A weight shows beside each of its users, since edges to a backward pass would cross the whole graph.
                    sources.push(self.add(Target::Buffer(origin.0), Some(study.owner(origin.0)), room));
                }
            }
            let node = self.add(Target::Step(step), study.principal(step), room);
            node_of_step.push(node);
            self.edges.extend(sources.into_iter().map(|source| (source, node)));
            if !is_launch(study.step(step)) {
                rooms.insert(step as usize, self.add_room(&study.step(step).name, node));
            }
        }
        let nodes = |(from, to): (u32, u32)| (node_of_step[from as usize], node_of_step[to as usize]);
        self.edges.extend(handovers.into_iter().map(nodes));
    }

    /// A computation that several instructions call shows at the first of them.
    fn add_instructions(&mut self, study: &Study<'_>) {
        let (planned, module) = (study.planned, &study.plan.module);
        let mut node_of: Vec<Option<usize>> = vec![None; planned.instructions.len()];
        let mut seen = vec![false; module.computations.len()];
        let mut pending: Vec<(ComputationId, usize)> = vec![(module.entry, 0)];
        let mut pairs: Vec<(u32, u32)> = Vec::new();
        while let Some((id, room)) = pending.pop() {
            let computation = &module.computations[id];
            // A scalar constant and its broadcasts are used all over, and their edges would hide the rest.
            let is_filler = |instruction: &Instruction| {
                let is_scalar = |it: &Instruction| {
                    matches!(it.op, Op::Constant(_)) && it.shape.as_array().is_some_and(|shape| shape.elements() == 1)
                };
                is_scalar(instruction)
                    || matches!(instruction.op, Op::Broadcast { .. })
                        && is_scalar(&computation[instruction.operands[0]])
            };
            for (number, (own, instruction)) in planned.numbers_in(id).zip(computation.iter()) {
                if is_filler(instruction) && own != computation.root {
                    continue;
                }
                let node = self.add(Target::Instruction(number), Some(number), room);
                node_of[number as usize] = Some(node);
                let operands: Vec<u32> = instruction.operands.iter().map(|&id| planned.sibling(number, id)).collect();
                let mut inner = bodies(&instruction.op).into_iter().enumerate().collect::<Vec<_>>();
                inner.retain(|(_, body)| !std::mem::replace(&mut seen[body.index()], true));
                if inner.is_empty() {
                    pairs.extend(operands.iter().map(|&operand| (operand, number)));
                    continue;
                }
                let inside = self.add_room(&instruction.name, node);
                let is_branch = matches!(instruction.op, Op::Conditional { .. });
                pairs.extend(operands.first().filter(|_| is_branch).map(|&selector| (selector, number)));
                for (index, body) in inner {
                    let (first, called) = (planned.numbers_in(body).start, &module.computations[body]);
                    let arguments = operands.iter().skip(if is_branch { index + 1 } else { 0 });
                    pairs.extend(arguments.zip(&called.parameters).map(|(&from, to)| (from, first + to.0)));
                    pairs.push((first + called.root.0, number));
                    pending.push((body, inside));
                }
            }
        }
        self.edges.extend(pairs.into_iter().filter_map(|(from, to)| node_of[from as usize].zip(node_of[to as usize])));
    }

    /// Each node's scope within its room. One without a scope takes what its users share.
    fn scopes<'a>(&self, study: &Study<'a>) -> Vec<&'a str> {
        let planned = study.planned;
        let own = |node: &Node| scope_of(planned.instruction(node.instruction?));
        let mut scopes: Vec<Option<&str>> = self.nodes.iter().map(own).collect();
        let mut shared: Vec<Option<&str>> = vec![None; self.rooms.len()];
        for (node, scope) in self.nodes.iter().zip(&scopes) {
            if let Some(scope) = *scope {
                shared[node.room] = Some(shared[node.room].map_or(scope, |shared| common(shared, scope)));
            }
        }
        for edges in self.edges.chunk_by(|a, b| a.0 == b.0).rev() {
            let from = edges[0].0;
            if scopes[from].is_none() {
                let neighbours = edges.iter().filter(|&&(_, to)| self.nodes[to].room == self.nodes[from].room);
                scopes[from] = neighbours.filter_map(|&(_, to)| scopes[to]).reduce(|a, b| common(a, b));
            }
        }
        let within = |(node, scope): (&Node, Option<&'a str>)| {
            scope.and_then(|scope| scope.get(shared[node.room].map_or(0, str::len)..)).unwrap_or("")
        };
        self.nodes.iter().zip(scopes).map(within).collect()
    }

    /// An edge as it shows in the innermost room that holds both ends, where a holder stands for all that is inside it.
    fn lifted(&self, (mut from, mut to): (usize, usize)) -> (usize, usize) {
        while self.nodes[from].room != self.nodes[to].room {
            let inner = if self.nodes[from].room > self.nodes[to].room { &mut from } else { &mut to };
            *inner = self.rooms[self.nodes[*inner].room].holder;
        }
        (from, to)
    }

    pub fn outline(&self, study: &Study<'_>) -> Outline {
        let scopes = self.scopes(study);
        let mut insides = vec![Vec::new(); self.rooms.len()];
        let mut positions = Vec::with_capacity(self.nodes.len());
        for (number, node) in self.nodes.iter().enumerate() {
            positions.push(insides[node.room].len());
            insides[node.room].push(number);
        }
        let mut edges = vec![Vec::new(); self.rooms.len()];
        for (from, to) in self.edges.iter().map(|&edge| self.lifted(edge)).filter(|(from, to)| from < to) {
            edges[self.nodes[from].room].push((positions[from], positions[to]));
        }

        let mut builder = OutlineBuilder::default();
        let mut parents = vec![ROOT; self.nodes.len()];
        let mut items: Vec<ItemId> = Vec::new();
        let mut held: FxHashMap<usize, usize> = FxHashMap::default();
        for (number, (room, edges)) in self.rooms.iter().zip(edges).enumerate() {
            items.push(if number == 0 { ROOT } else { builder.body(parents[room.holder], room.name.clone()) });
            held.extend((number > 0).then_some((room.holder, number)));
            let own: Vec<&str> = insides[number].iter().map(|&node| scopes[node]).collect();
            let groups = nest(&mut builder, items[number], &own, edges);
            insides[number].iter().zip(groups).for_each(|(&node, group)| parents[node] = group);
        }

        // A room's nodes are added where it is called, and its holder last, as the place where its result appears.
        let mut pending: Vec<(usize, bool)> = insides[0].iter().rev().map(|&node| (node, false)).collect();
        while let Some((number, entered)) = pending.pop() {
            let node = &self.nodes[number];
            let looks = node.instruction.map(|at| study.planned.instruction(at)).map(|it| (it.op.opcode(), &it.shape));
            match held.get(&number) {
                Some(&room) if entered => builder.leaf(items[room], number, looks),
                Some(&room) => {
                    pending.push((number, true));
                    pending.extend(insides[room].iter().rev().map(|&inner| (inner, false)));
                }
                None => builder.leaf(parents[number], number, looks),
            }
        }
        builder.finish(true)
    }

    /// The nodes within `reach` edges of the given ones, upstream or downstream, without groups.
    pub fn neighbourhood(&self, centre: &[usize], reach: u32) -> Outline {
        let mut taken = vec![false; self.nodes.len()];
        let mut room = gantry_web_layout::MOST_CHILDREN;
        let mut take = |node: usize| {
            let fits = room > 0 && !std::mem::replace(&mut taken[node], true);
            room -= usize::from(fits);
            fits
        };
        let centre: Vec<usize> = centre.iter().copied().filter(|&node| take(node)).collect();
        let (mut upstream, mut downstream) = (centre.clone(), centre);
        for _ in 0..reach {
            let (above, below) = (std::mem::take(&mut upstream), std::mem::take(&mut downstream));
            for &(from, to) in &self.edges {
                if above.contains(&to) && take(from) {
                    upstream.push(from);
                }
                if below.contains(&from) && take(to) {
                    downstream.push(to);
                }
            }
        }
        let mut builder = OutlineBuilder::default();
        (0..taken.len()).filter(|&node| taken[node]).for_each(|node| builder.leaf(ROOT, node, node));
        builder.finish(false)
    }

    pub fn edge_target(&self, edge: usize) -> Target {
        let (from, to) = self.edges[edge];
        match (self.nodes[from].target, self.nodes[to].target) {
            (Target::Step(from), Target::Step(to)) => Target::Handover(from, to),
            (Target::Instruction(from), Target::Instruction(to)) => Target::Operand(from, to),
            (parameter, _) => parameter,
        }
    }
}
