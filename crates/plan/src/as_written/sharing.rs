//! Which arrays XLA puts on the same bytes.

use gantry_hlo::{Computation, Instruction, InstructionId, Module, Op};

use crate::cost::counts::{fusion_roots, under_bitcasts};
use crate::plan::BufferId;

#[derive(Default)]
pub(super) struct Sharing {
    /// Pairs that must lie on the same bytes.
    pub required: Vec<(BufferId, BufferId)>,
    /// A buffer that a step reads, and one that it may write over it.
    pub allowed: Vec<(BufferId, BufferId)>,
}

/// Sets of buffers, each named by one of its members.
pub(super) struct Sets(Vec<usize>);

impl Sets {
    pub fn new(count: usize, pairs: &[(BufferId, BufferId)]) -> Self {
        let mut sets = Self((0..count).collect());
        pairs.iter().for_each(|&(a, b)| _ = sets.join(a.index(), b.index()));
        sets
    }

    pub fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Gives the name of the joined set.
    pub fn join(&mut self, a: usize, b: usize) -> usize {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
        a.min(b)
    }
}

/// Pairs of a flattened result and the flattened operand that it must overwrite.
pub(super) fn required(module: &Module, computation: &Computation, instruction: &Instruction) -> Vec<(usize, usize)> {
    let mut pairs = computation.declared_aliases(instruction);
    match &instruction.op {
        Op::DynamicUpdateSlice => pairs.push((0, 0)),
        Op::Scatter { .. } => pairs.extend((0..instruction.shape.leaf_count()).map(|array| (array, array))),
        Op::Unknown(unknown) if unknown.opcode == "all-reduce-start" => {
            pairs.extend((0..instruction.operands.len()).map(|array| (array, array)));
        }
        Op::Fusion { computation: fused, .. } if has_plain_operands(computation, instruction) => {
            let fused = &module.computations[*fused];
            for (result, root) in fusion_roots(fused).into_iter().enumerate() {
                if matches!(fused[root].op, Op::DynamicUpdateSlice | Op::Scatter { .. })
                    && let Op::Parameter(target) = fused[under_bitcasts(fused, fused[root].operands[0])].op
                {
                    pairs.push((result, target));
                }
            }
        }
        _ => {}
    }
    pairs
}

/// Pairs of a result and an operand that it may overwrite, since each element is read only to make its own.
pub(super) fn allowed(module: &Module, computation: &Computation, instruction: &Instruction) -> Vec<(usize, usize)> {
    let operands = 0..instruction.operands.len();
    match &instruction.op {
        _ if !has_plain_operands(computation, instruction) => Vec::new(),
        Op::Copy => Vec::new(),
        op if op.is_elementwise() => operands.map(|operand| (0, operand)).collect(),
        Op::Sort { .. } => operands.map(|operand| (operand, operand)).collect(),
        Op::Fusion { computation: fused, .. } => {
            let fused = &module.computations[*fused];
            let (reaches, roots) = (elementwise_reach(fused), fusion_roots(fused));
            let in_place = |(operand, &parameter): (usize, &InstructionId)| {
                let Reach::Root(result) = reaches[parameter.index()] else { return None };
                Some((result, operand))
            };
            match roots[..] {
                [root] if matches!(fused[root].op, Op::Sort { .. }) => operands.map(|it| (it, it)).collect(),
                _ => fused.parameters.iter().enumerate().filter_map(in_place).collect(),
            }
        }
        _ => Vec::new(),
    }
}

fn has_plain_operands(computation: &Computation, instruction: &Instruction) -> bool {
    instruction.operands.iter().all(|&id| computation[id].shape.as_array().is_some())
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Unused,
    /// Only elementwise operations lead from it to the results, of which this is one.
    Root(usize),
    Other,
}

fn elementwise_reach(fused: &Computation) -> Vec<Reach> {
    let mut reaches = vec![Reach::Unused; fused.instructions.len()];
    for (result, root) in fusion_roots(fused).into_iter().enumerate() {
        reaches[root.index()] = Reach::Root(result);
    }
    for (id, user) in fused.iter().rev() {
        let passed = match (reaches[id.index()], &user.op) {
            (Reach::Unused, _) => continue,
            (reach, Op::Bitcast | Op::Reshape) => reach,
            (reach, op) if op.is_elementwise() && *op != Op::Copy => reach,
            _ => Reach::Other,
        };
        for operand in &user.operands {
            let reach = &mut reaches[operand.index()];
            if *reach == Reach::Unused || passed == Reach::Other {
                *reach = passed;
            }
        }
    }
    reaches
}
