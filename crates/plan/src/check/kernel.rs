//! A kernel is well formed: its references exist, its types agree, and its stages are of kinds that back ends spell.

use gantry_hlo::ElementType;

use super::{Checked, indices, require};
use crate::kernel::{
    Access, Axes, Binary, Fold, Function, Index, Kernel, Memory, Node, NodeId, Operation, Part, Scalar, Stage, Term,
    Type, Unary,
};

pub(super) fn check(kernel: &Kernel) -> Checked {
    require!(!kernel.parts.is_empty(), "it has no parts");
    for (at, argument) in kernel.arguments.iter().enumerate() {
        let element = argument.element;
        require!(
            argument.elements > 0 && element.bytes() > 0 && !element.is_complex(),
            "argument {at} is empty or {element}"
        );
    }
    for (at, part) in kernel.parts.iter().enumerate() {
        structure(kernel, part).map_err(|fault| format!("in part {at}, {fault}"))?;
        for (number, stage) in part.stages.iter().enumerate() {
            (StageChecker { kernel, part, stage }.check())
                .and_then(|()| indices::check(kernel, part, stage))
                .map_err(|fault| format!("in stage {number} of part {at}, {fault}"))?;
        }
    }
    let updated = (0..).zip(&kernel.arguments).filter(|(_, argument)| argument.access == Access::Update);
    updated.into_iter().try_for_each(|(at, _)| indices::check_update(kernel, at))
}

fn structure(kernel: &Kernel, part: &Part) -> Checked {
    let is_plain = |stage: &Stage| matches!(stage.operation, Operation::Map | Operation::Reduce(_));
    match part.stages.as_slice() {
        [] => return Err("there is no stage".into()),
        [_] => {
            require!(part.rows.is_empty() && part.locals.is_empty(), "a single stage has rows or locals");
        }
        stages => {
            require!(stages.iter().all(is_plain), "one of several stages is neither a map nor a reduction");
        }
    }
    let mut is_stored = vec![false; part.locals.len()];
    for stage in &part.stages {
        for scalar in &stage.nodes {
            if let Node::Load { memory: Memory::Local(local), .. } = scalar.node {
                require!(is_stored.get(local as usize) == Some(&true), "local {local} is loaded before it is stored");
            }
        }
        for store in &stage.stores {
            if let Memory::Local(local) = store.memory {
                *is_stored.get_mut(local as usize).ok_or_else(|| format!("there is no local {local}"))? = true;
            }
        }
    }
    require!(is_stored.iter().all(|&is_stored| is_stored), "a local is never stored");
    let is_scratch = |at: u32| {
        kernel.arguments.get(at as usize).is_some_and(|it| (it.element, it.access) == (ElementType::U32, Access::Write))
    };
    require!(part.scratch.is_none_or(is_scratch), "the scratch is not a written argument of u32");
    Ok(())
}

struct StageChecker<'a> {
    kernel: &'a Kernel,
    part: &'a Part,
    stage: &'a Stage,
}

impl StageChecker<'_> {
    fn check(&self) -> Checked {
        let Self { part, stage, .. } = self;
        let extents = stage.extents(&part.rows);
        require!(extents.len() <= Axes::MOST && !extents.contains(&0), "the axes {extents:?} are not possible");
        for (at, Scalar { ty, node }) in stage.nodes.iter().enumerate() {
            let fault = |fault: String| format!("node {at} {fault}");
            let earlier = &stage.nodes[..at];
            node.index().map_or(Ok(()), |index| self.index(index, earlier)).map_err(fault)?;
            self.node(*ty, node, earlier).map_err(fault)?;
        }
        let results = self.operation().map_err(|fault| format!("the operation {fault}"))?;
        for (at, scalar) in stage.nodes.iter().enumerate() {
            if let Node::Result(result) = scalar.node {
                require!(results.get(result as usize) == Some(&scalar.ty), "node {at} is no result of the operation");
            }
        }
        for (at, store) in stage.stores.iter().enumerate() {
            let fault = |fault: String| format!("store {at} {fault}");
            self.index(&store.index, &stage.nodes).map_err(fault)?;
            let ty = self.memory(store.memory, Access::Read).map_err(fault)?;
            expect(&stage.nodes, store.value, ty).map_err(fault)?;
        }
        self.dependence()
    }

    fn index(&self, index: &Index, nodes: &[Scalar]) -> Checked {
        let axes = self.part.rows.len() + self.stage.across.len() + self.stage.along.len();
        require!(index.terms.is_sorted_by(|a, b| a.0 < b.0), "has an index whose terms are out of order");
        for (term, _) in &index.terms {
            match *term {
                Term::Axis(axis) => {
                    require!((axis as usize) < axes, "uses axis {axis}, which does not exist");
                }
                Term::Node(node) => expect(nodes, node, Type::I32)?,
            }
        }
        Ok(())
    }

    /// The type of a memory's elements.
    fn memory(&self, memory: Memory, forbidden: Access) -> Checked<Type> {
        let ty = match memory {
            Memory::Argument(at) => self
                .kernel
                .arguments
                .get(at as usize)
                .filter(|it| it.access != forbidden)
                .map(|it| Type::of(it.element)),
            Memory::Local(at) => self.part.locals.get(at as usize).map(|local| local.ty),
        };
        ty.ok_or_else(|| format!("uses {memory:?}, which does not exist or is only for a {forbidden}"))
    }

    fn node(&self, ty: Type, node: &Node, earlier: &[Scalar]) -> Checked {
        let wanted = match node {
            Node::Index(_) => Type::I32,
            Node::Quotient(_, divisor) | Node::Modulo(_, divisor) => {
                require!(*divisor > 0, "divides by {divisor}");
                Type::I32
            }
            Node::InRange(..) => Type::Bool,
            Node::Load { memory, guard, .. } => {
                guard.map_or(Ok(()), |guard| expect(earlier, guard, Type::Bool))?;
                self.memory(*memory, Access::Write)?
            }
            Node::Result(_) => ty,
            Node::Logit if matches!(self.stage.operation, Operation::Attention { .. }) => Type::F32,
            _ => return arithmetic(ty, node, earlier),
        };
        require!(ty == wanted, "is {ty}, not {wanted}");
        Ok(())
    }

    /// The types of the operation's results.
    fn operation(&self) -> Checked<Vec<Type>> {
        let Stage { across, along, nodes, operation, stores } = self.stage;
        let types = |ids: &[NodeId]| ids.iter().map(|&id| type_of(nodes, id)).collect::<Checked<Vec<_>>>();
        let fold = |Fold { inputs, identity, combiner }: &Fold| {
            let inputs = types(inputs)?;
            require!(!inputs.is_empty() && types(identity)? == inputs, "has identities that do not match its inputs");
            function(combiner, &inputs.repeat(2), &inputs).map(|()| inputs)
        };
        let axes =
            |count: usize| if along.len() == count { Ok(()) } else { Err(format!("runs along {} axes", along.len())) };
        match operation {
            Operation::Map => axes(0).map(|()| Vec::new()),
            Operation::Reduce(folds) => {
                require!(!folds.is_empty(), "has no folds");
                Ok(folds.iter().map(fold).collect::<Checked<Vec<_>>>()?.concat())
            }
            Operation::Contract { lhs, rhs } => {
                let ty = type_of(nodes, *lhs)?;
                require!(ty.is_float(), "multiplies {ty}");
                expect(nodes, *rhs, ty).map(|()| vec![ty])
            }
            Operation::Attention { .. } => {
                require!(!across.is_empty(), "has no feature axis");
                operation.operands().into_iter().try_for_each(|operand| expect(nodes, operand, Type::F32))?;
                axes(2).map(|()| vec![Type::F32])
            }
            Operation::Scan(scan) => axes(1).and_then(|()| fold(scan)),
            Operation::Sort { inputs, comparator, keep } => {
                axes(1)?;
                let inputs = types(inputs)?;
                require!(!inputs.is_empty() && (1..=along[0]).contains(keep), "keeps {keep} of {}", along[0]);
                let pairs: Vec<Type> = inputs.iter().flat_map(|&ty| [ty, ty]).collect();
                function(comparator, &pairs, &[Type::Bool]).map(|()| inputs)
            }
            Operation::Scatter { targets, index, guard, updates, combiner } => {
                self.index(index, nodes)?;
                guard.map_or(Ok(()), |guard| expect(nodes, guard, Type::Bool))?;
                let updated =
                    |&at: &u32| self.kernel.arguments.get(at as usize).filter(|it| it.access == Access::Update);
                let old: Option<Vec<Type>> = targets.iter().map(|at| Some(Type::of(updated(at)?.element))).collect();
                let old = old.ok_or("has a target that is not an updated argument")?;
                require!(!old.is_empty() && old.len() == updates.len() && stores.is_empty(), "is not a whole scatter");
                function(combiner, &[old.clone(), types(updates)?].concat(), &old).map(|()| Vec::new())
            }
        }
    }

    /// Nothing is used where it is not known yet, or no longer.
    fn dependence(&self) -> Checked {
        let (stage, rows) = (self.stage, self.part.rows.len());
        let (axes, parallel) = (stage.dependence(rows), Axes::below(rows + stage.across.len()));
        let needs = |roots: Vec<NodeId>, is_it: fn(&Node) -> bool| {
            stage.cone(roots).into_iter().any(|node| is_it(&stage.nodes[node].node))
        };
        let is_circular = needs(stage.operation.operands(), |node| matches!(node, Node::Result(_)));
        require!(!is_circular, "the operation uses its own result");
        let mut outside_score: Vec<NodeId> = stage.stored().collect();
        let mut identities = Vec::new();
        match &stage.operation {
            Operation::Attention { query, key, value, .. } => outside_score.extend([query, key, value]),
            Operation::Reduce(folds) => identities.extend(folds.iter().flat_map(|fold| &fold.identity)),
            Operation::Scan(fold) => identities.extend(&fold.identity),
            _ => {}
        }
        require!(!needs(outside_score, |node| *node == Node::Logit), "a logit is used outside the score");
        require!(identities.iter().all(|it: &NodeId| axes[it.index()].is_empty()), "an identity depends on an axis");
        if !matches!(stage.operation, Operation::Scan(_) | Operation::Sort { .. }) {
            let used =
                stage.stored().map(|node| axes[node.index()]).chain(stage.stores.iter().map(|it| it.index.axes()));
            require!(
                used.fold(Axes::NONE, |all, it| all | it).without(parallel).is_empty(),
                "a store depends on a folded axis"
            );
        }
        Ok(())
    }
}

fn function(function: &Function, parameters: &[Type], results: &[Type]) -> Checked {
    let takes = function.parameters == parameters && function.results.len() == results.len();
    require!(takes, "has a function that does not map {parameters:?} to {results:?}");
    for (at, Scalar { ty, node }) in function.nodes.iter().enumerate() {
        let fault = |fault: String| format!("has a function whose node {at} {fault}");
        match node {
            Node::Parameter(number) if parameters.get(*number as usize) == Some(ty) => {}
            _ => arithmetic(*ty, node, &function.nodes[..at]).map_err(fault)?,
        }
    }
    function.results.iter().zip(results).try_for_each(|(&result, &ty)| expect(&function.nodes, result, ty))
}

/// The nodes that may be in a function as well as in a stage.
fn arithmetic(ty: Type, node: &Node, earlier: &[Scalar]) -> Checked {
    let is_right = match *node {
        Node::Constant([high, low]) => (high == 0 || ty.bytes() == 8) && (ty != Type::Bool || low <= 1),
        Node::Unary(op, operand) => unary(op, type_of(earlier, operand)?, ty),
        Node::Binary(op, a, b) => expect(earlier, a, ty).and(expect(earlier, b, ty)).map(|()| binary(op, ty))?,
        Node::Compare(_, a, b) => {
            let compared = type_of(earlier, a)?;
            expect(earlier, b, compared).map(|()| ty == Type::Bool && compared != Type::Bool)?
        }
        Node::Select(condition, a, b) => expect(earlier, condition, Type::Bool)
            .and(expect(earlier, a, ty))
            .and(expect(earlier, b, ty))
            .map(|()| true)?,
        _ => false,
    };
    require!(is_right, "cannot be {node:?} of type {ty} here");
    Ok(())
}

fn unary(op: Unary, from: Type, to: Type) -> bool {
    let is_integer = !from.is_float() && from != Type::Bool;
    match op {
        Unary::Convert => to != Type::Bool,
        Unary::Bitcast => from.bytes() == to.bytes() && from != Type::Bool && to != Type::Bool,
        Unary::IsNan => from.is_float() && to == Type::Bool,
        Unary::ToF16Bits => (from, to) == (Type::F32, Type::U32),
        Unary::FromF16Bits => (from, to) == (Type::U32, Type::F32),
        _ if from != to => false,
        Unary::RoundToF16 | Unary::RoundToBf16 => from == Type::F32,
        Unary::Abs => from.is_float() || from.is_signed(),
        Unary::Negate => from != Type::Bool,
        Unary::Not => !from.is_float(),
        Unary::Popcount | Unary::LeadingZeros => is_integer,
        _ => from.is_float(),
    }
}

fn binary(op: Binary, ty: Type) -> bool {
    match op {
        Binary::And | Binary::Or | Binary::Xor => !ty.is_float(),
        Binary::Power | Binary::Atan2 => ty.is_float(),
        Binary::ShiftLeft | Binary::ShiftRightLogical | Binary::ShiftRightArithmetic => {
            !ty.is_float() && ty != Type::Bool
        }
        _ => ty != Type::Bool,
    }
}

fn type_of(nodes: &[Scalar], node: NodeId) -> Checked<Type> {
    nodes
        .get(node.index())
        .map(|scalar| scalar.ty)
        .ok_or_else(|| format!("uses node {}, which is not before it", node.0))
}

fn expect(nodes: &[Scalar], node: NodeId, wanted: Type) -> Checked {
    let ty = type_of(nodes, node)?;
    require!(ty == wanted, "uses node {}, which is {ty} and not {wanted}", node.0);
    Ok(())
}
