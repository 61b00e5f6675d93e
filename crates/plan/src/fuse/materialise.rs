//! Chooses which light arrays go to memory. Every other is computed inside each stage that needs it.
//!
//! A pass from the results counts how often each array would be computed. One that would be computed once is inlined.
//! For the others, a pass from the parameters compares computing again with storing.

use std::hash::BuildHasher;

use gantry_hlo::{BinaryOp, Op, UnaryOp};
use rustc_hash::FxBuildHasher;

use crate::cost::kernel::{DIVISION, INSTRUCTION, TRANSCENDENTAL};
use crate::device::{DeviceKind, Family};
use crate::graph::{ArrayId, Graph, Item, ItemId, Kind};
use crate::lower::cumulative_dim;
use crate::program::Unfused;
use crate::{Device, Fusion};

/// Shader compilers slow down badly on longer expressions.
const LONGEST_EXPRESSION: f64 = 400.0;
/// Bounds the recursion of lowering.
const DEEPEST_EXPRESSION: u32 = 160;
const MOST_CONTEXTS: usize = 16;
const MOST_CHOICES: usize = 6;
/// A stage unrolls an axis this short, so that what its points share is computed once.
pub const SHORT_AXIS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Inline,
    /// With the reason, if it could otherwise have been inlined.
    Stored(Option<Unfused>),
    /// A concatenation, of which each operand's own stage writes its piece.
    Pieces,
    /// A slice update that writes only the slice.
    InPlace,
}

/// The ways in which an array is asked for. Those with the same stage and index arithmetic are one.
#[derive(Clone, Default)]
struct Demand {
    /// A hash of the way, and the elements that it evaluates.
    contexts: Vec<(u64, f64)>,
    /// Whether some way is inside a product's loop, where arithmetic displaces multiply-adds.
    in_product: bool,
    in_memory: bool,
}

/// What computing one element of an array inline takes. What several users in one stage share is divided among them.
#[derive(Clone, Copy, Default)]
struct Expression {
    weight: f64,
    size: f64,
    depth: u32,
    /// What computing all elements loads.
    bytes: f64,
    /// Storing it replaces storing a heavy item's result, of which it is the only use.
    replaces: bool,
    /// Storing it would need no launch of its own, since it can join the kernel of something that it loads.
    joins: bool,
    /// It needs an attention's logits, which are never in memory.
    pinned: bool,
}

struct Chooser<'a, 'm> {
    graph: &'a Graph<'m>,
    device: &'a Device,
    fusion: Fusion,
    demands: Vec<Demand>,
    /// `None` until the second pass decides.
    choices: Vec<Option<Choice>>,
}

/// The choice for each array. It means something only for those of light items.
pub fn choose(graph: &Graph, results: &[ArrayId], device: &Device, fusion: Fusion) -> Vec<Choice> {
    let count = graph.arrays.len();
    let mut chooser =
        Chooser { graph, device, fusion, demands: vec![Demand::default(); count], choices: vec![None; count] };
    results.iter().for_each(|&result| chooser.require(result));
    graph.item_ids().rev().for_each(|item| chooser.count(item));
    let (users, mut expressions) = (graph.users(), vec![Expression::default(); count]);
    for item in &graph.items {
        for &array in &item.outputs {
            expressions[array.index()] = chooser.decide(item, array, &expressions, users[array.index()].len());
        }
    }
    chooser.choices.into_iter().map(|choice| choice.unwrap_or(Choice::Inline)).collect()
}

impl Demand {
    fn add(&mut self, context: u64, evaluations: f64) {
        let is_full = self.contexts.len() == MOST_CONTEXTS;
        match self.contexts.iter_mut().find(|(other, _)| *other == context) {
            Some((_, known)) => *known = known.max(evaluations),
            None if is_full => self.contexts[0].1 += evaluations,
            None => self.contexts.push((context, evaluations)),
        }
    }

    fn evaluations(&self) -> f64 {
        self.contexts.iter().map(|(_, evaluations)| evaluations).sum()
    }

    fn is_single(&self, elements: f64) -> bool {
        self.contexts.len() <= 1 && self.evaluations() <= elements && !self.in_product && !self.in_memory
    }
}

impl Chooser<'_, '_> {
    fn elements(&self, array: ArrayId) -> f64 {
        self.graph.shape(array).elements() as f64
    }

    fn require(&mut self, array: ArrayId) {
        self.demands[self.graph.unreshaped(array).index()].in_memory = true;
    }

    /// Whether moving so many bytes takes less time than a launch.
    fn is_small(&self, array: ArrayId) -> bool {
        (self.graph.shape(array).bytes() as f64) < self.device.rates.launch_seconds * self.device.rates.bandwidth / 16.0
    }

    /// Hands the demand for an item's results on to its operands.
    fn count(&mut self, id: ItemId) {
        let item = &self.graph.items[id];
        let mut contexts = vec![(u64::from(id.0), item.outputs.first().map_or(0.0, |&array| self.elements(array)))];
        let mut in_product = matches!(item.op, Op::Dot(_) | Op::Convolution(_));
        let mut written = Choice::Inline;
        match item.kind {
            Kind::Light => {
                let array = item.outputs[0];
                self.choices[array.index()] = self.first_choice(item, array);
                written = self.choices[array.index()].unwrap_or(Choice::Stored(None));
                let demand = &self.demands[array.index()];
                in_product = written == Choice::Inline && demand.in_product;
                if written == Choice::Inline {
                    contexts.clone_from(&demand.contexts);
                }
            }
            Kind::Heavy | Kind::Attention(_) => {}
            _ => return item.used().for_each(|operand| self.require(operand)),
        }
        let keeps_places = item.op.is_elementwise() || *item.op == Op::Reshape;
        for (position, &operand) in item.operands.iter().enumerate() {
            let is_target = match item.op {
                Op::Scatter { .. } => position < item.outputs.len(),
                _ => written == Choice::InPlace && position == 0,
            };
            if is_target || (in_product && self.fusion != Fusion::Full && !matches!(item.kind, Kind::Light)) {
                self.require(operand);
                continue;
            }
            let repeats = self.repeats(item, position, written);
            let demand = &mut self.demands[operand.index()];
            demand.in_product |= in_product;
            for &(context, evaluations) in &contexts {
                demand.add(
                    if keeps_places { context } else { FxBuildHasher.hash_one((context, id, position)) },
                    evaluations * repeats,
                );
            }
        }
    }

    /// `None` if it depends on what the array costs to compute.
    fn first_choice(&self, item: &Item, array: ArrayId) -> Option<Choice> {
        let demand = &self.demands[array.index()];
        match item.op {
            Op::Reshape => Some(Choice::Inline),
            Op::DynamicUpdateSlice if self.updates_in_place(item) => Some(Choice::InPlace),
            Op::Concatenate { .. } if item.operands.len() > MOST_CHOICES => Some(Choice::Pieces),
            _ if self.fusion == Fusion::Off => Some(Choice::Stored(Some(Unfused::Policy))),
            Op::Concatenate { .. } => None,
            _ if demand.in_memory => Some(Choice::Stored(None)),
            _ => (weight(item) == 0.0 || demand.is_single(self.elements(array))).then_some(Choice::Inline),
        }
    }

    /// Choosing between old and new at every element can fuse, and pays if the array is small or mostly replaced.
    fn updates_in_place(&self, item: &Item) -> bool {
        let (target, update) = (item.operands[0], item.operands[1]);
        let is_state = matches!(self.graph.maker(self.graph.unreshaped(target)).kind, Kind::Parameter);
        let is_tiny = self.graph.shape(target).elements() <= 256;
        2.0 * self.elements(update) <= self.elements(target) && !is_tiny && (is_state || !self.is_small(target))
    }

    /// How many elements of an operand are evaluated for each one of the result.
    fn repeats(&self, item: &Item, position: usize, written: Choice) -> f64 {
        let (own, result) = (self.elements(item.operands[position]), self.elements(item.outputs[0]).max(1.0));
        let once = own / result;
        // A product loads each operand again for every tile of the other.
        let tile = match (self.device.kind, self.device.family) {
            (DeviceKind::Cpu, _) => 256.0,
            (_, Family::Hardware) => 64.0,
            (_, Family::Software) => 8.0,
        };
        let tiled = |terms: f64| once * (result * terms / own.max(1.0) / tile).max(1.0);
        match (&item.kind, item.op) {
            (Kind::Attention(_), _) if position == 0 => once,
            (Kind::Attention(_), _) => once * (self.elements(item.operands[0]) / own.max(1.0)).max(1.0),
            (kind, Op::Dot(dot)) => {
                let terms = dot
                    .lhs_contracting
                    .iter()
                    .map(|&dim| self.graph.shape(item.operands[0]).dims[dim] as f64)
                    .product();
                if matches!(kind, Kind::Light) { terms } else { tiled(terms) }
            }
            (_, Op::Convolution(convolution)) => {
                let features = self.graph.shape(item.outputs[0]).dims[convolution.output_feature] as f64;
                let window: f64 = convolution.window.iter().map(|dim| dim.size as f64).product();
                tiled(self.elements(item.operands[1]) / features).max(if position == 0 { once * window } else { 0.0 })
            }
            (_, Op::ReduceWindow { window, .. }) if position < item.outputs.len() => {
                match cumulative_dim(window, &self.graph.shape(item.operands[0]).dims) {
                    Some(_) => 1.0,
                    None => window.iter().map(|dim| dim.size as f64).product(),
                }
            }
            (_, Op::Broadcast { .. }) if once >= 1.0 / SHORT_AXIS as f64 && self.fusion == Fusion::Full => once,
            (_, Op::Reduce { .. } | Op::Sort { .. } | Op::TopK { .. } | Op::Scatter { .. } | Op::BitcastConvert) => {
                once
            }
            (_, Op::Concatenate { .. } | Op::DynamicUpdateSlice) if written != Choice::Inline => once,
            _ => 1.0,
        }
    }

    /// Settles the array's choice, and returns what it costs one of its `users`.
    fn decide(&mut self, item: &Item, array: ArrayId, expressions: &[Expression], users: usize) -> Expression {
        let (demand, elements) = (&self.demands[array.index()], self.elements(array));
        let loaded = Expression {
            weight: INSTRUCTION,
            size: 1.0,
            depth: 0,
            bytes: self.graph.shape(array).bytes() as f64,
            ..Expression::default()
        };
        let is_single = demand.is_single(elements);
        let share = |own: Expression| {
            let users = if is_single { users.max(1) as f64 } else { 1.0 };
            Expression { weight: own.weight / users, size: own.size / users, bytes: own.bytes / users, ..own }
        };
        match item.kind {
            Kind::Light => {}
            Kind::Logit => return Expression { pinned: true, ..Expression::default() },
            Kind::Constant(Some(_)) if elements == 1.0 => return Expression::default(),
            Kind::Heavy | Kind::Attention(_) => {
                let has_epilogue = !matches!(item.op, Op::Sort { .. } | Op::TopK { .. } | Op::Scatter { .. })
                    && self.fusion == Fusion::Full;
                return share(Expression { replaces: has_epilogue && is_single, joins: has_epilogue, ..loaded });
            }
            _ => return share(loaded),
        }
        let own = self.expression(item, array, expressions);
        let is_long = own.size > LONGEST_EXPRESSION || own.depth > DEEPEST_EXPRESSION;
        let choice = match self.choices[array.index()] {
            _ if own.pinned => Choice::Inline,
            Some(Choice::Inline) if is_long && *item.op != Op::Reshape => Choice::Stored(Some(Unfused::Size)),
            Some(choice) => choice,
            None if !demand.in_memory && !is_long && self.inlining_pays(array, &own) => Choice::Inline,
            None if matches!(item.op, Op::Concatenate { .. })
                && self.fusion == Fusion::Full
                && (own.replaces || !self.is_small(array)) =>
            {
                Choice::Pieces
            }
            None => {
                Choice::Stored((!demand.in_memory).then_some(if is_long { Unfused::Size } else { Unfused::Recompute }))
            }
        };
        self.choices[array.index()] = Some(choice);
        match choice {
            Choice::Inline => share(Expression { replaces: own.replaces && is_single, ..own }),
            _ => share(Expression {
                joins: matches!(choice, Choice::Stored(_)) && self.fusion == Fusion::Full,
                ..loaded
            }),
        }
    }

    fn expression(&self, item: &Item, array: ArrayId, expressions: &[Expression]) -> Expression {
        let (own, elements) = (weight(item), self.elements(array));
        let mut total = Expression { weight: own, size: f64::from(own > 0.0), ..Expression::default() };
        for (position, &operand) in
            item.operands.iter().enumerate().filter(|&(position, operand)| {
                !item.op.is_elementwise() || !item.operands[..position].contains(operand)
            })
        {
            let (inner, operand_elements) = (&expressions[operand.index()], self.elements(operand));
            let copies = match item.op {
                Op::Reduce { .. } | Op::Dot(_) | Op::BitcastConvert => {
                    self.repeats(item, position, Choice::Inline).max(1.0)
                }
                Op::Gather { indexing, .. } if position == 1 => indexing.index_map.len() as f64,
                _ => 1.0,
            };
            let is_pointwise = operand_elements == elements && (item.op.is_elementwise() || item.is_view());
            let is_row_total =
                matches!(self.graph.maker(self.graph.unreshaped(operand)).op, Op::Reduce { .. }) || inner.joins;
            total.weight += copies * inner.weight;
            total.size += copies * inner.size;
            total.depth = total.depth.max(inner.depth + 1);
            total.bytes += inner.bytes * (copies * elements / operand_elements.max(1.0)).min(1.0);
            total.replaces |= inner.replaces && (is_pointwise || matches!(item.op, Op::Concatenate { .. }));
            total.joins |= inner.joins && (is_pointwise || (matches!(item.op, Op::Broadcast { .. }) && is_row_total));
            total.pinned |= inner.pinned;
        }
        total
    }

    fn inlining_pays(&self, array: ArrayId, own: &Expression) -> bool {
        /// Fused arithmetic runs well below the rate of pure multiply-adds.
        const EFFICIENCY: f64 = 0.25;
        let (demand, elements, rates) = (&self.demands[array.index()], self.elements(array), &self.device.rates);
        if own.replaces || own.size * demand.contexts.len() as f64 > LONGEST_EXPRESSION {
            return false;
        }
        let seconds = |operations: f64, bytes: f64| operations / (rates.flops * EFFICIENCY) + bytes / rates.bandwidth;
        let passes: f64 = demand.contexts.iter().map(|(_, evaluations)| (evaluations / elements).min(1.0)).sum();
        let inlined = seconds(demand.evaluations() * own.weight, passes * own.bytes);
        let bytes = self.graph.shape(array).bytes() as f64;
        let stored =
            seconds(elements * own.weight + demand.evaluations() * INSTRUCTION, own.bytes + (1.0 + passes) * bytes);
        inlined <= stored + if own.joins { 0.0 } else { rates.launch_seconds }
    }
}

/// The arithmetic of a light item itself, for one element.
fn weight(item: &Item) -> f64 {
    match item.op {
        Op::Reshape
        | Op::Broadcast { .. }
        | Op::Transpose { .. }
        | Op::Reverse { .. }
        | Op::Slice(_)
        | Op::DynamicSlice
        | Op::Iota { .. } => 0.0,
        Op::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt) | Op::Binary(BinaryOp::Divide | BinaryOp::Remainder) => DIVISION,
        Op::Unary(op) if *op > UnaryOp::Rsqrt => TRANSCENDENTAL,
        Op::Binary(BinaryOp::Power | BinaryOp::Atan2) => 2.0 * TRANSCENDENTAL,
        Op::Concatenate { .. } => 2.0 * INSTRUCTION * item.operands.len() as f64,
        Op::Pad(_)
        | Op::DynamicUpdateSlice
        | Op::Gather { .. }
        | Op::Reduce { .. }
        | Op::Dot(_)
        | Op::ReducePrecision { .. } => 4.0 * INSTRUCTION,
        _ => INSTRUCTION,
    }
}
