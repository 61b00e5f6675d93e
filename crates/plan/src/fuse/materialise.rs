//! Chooses which light arrays go to memory. Every other is computed inside each stage that needs it.
//!
//! One that would be computed once is inlined. For the others, a pass from the parameters compares computing again
//! with storing.

use gantry_hlo::{BinaryOp, Op, UnaryOp};

use super::demand::Demand;
use super::prices::Prices;
use crate::cost::kernel::{DIVISION, INSTRUCTION, TRANSCENDENTAL};
use crate::graph::{ArrayId, Graph, Item, ItemId, Kind};
use crate::program::Unfused;
use crate::{Device, Fusion};

/// Shader compilers slow down badly on longer expressions.
const LONGEST_EXPRESSION: f64 = 400.0;
/// A product repeats its prologue for every element of a register tile, and waits for its loads.
const LONGEST_PROLOGUE: f64 = 32.0;
/// Bounds the recursion of lowering.
const DEEPEST_EXPRESSION: u32 = 160;
/// An array whose last use is this many items away, as in a backward pass, also raises the memory peak.
const LONG_LIFE: usize = 100;
/// A sum of more products than this is stored as it goes, so that they need not all be alive at once.
const MOST_HELD: f64 = 4.0;
/// A stage unrolls an axis this short, so that what its points share is computed once.
pub const SHORT_AXIS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Inline,
    /// With the reason, if it could otherwise have been inlined.
    Stored(Option<Unfused>),
    /// A stage of its own writes each piece: the elements that come from one operand of this concatenation.
    Pieces(ItemId),
    /// A slice update that writes only the slice.
    InPlace,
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
    /// How many heavy items' results stay alive until it is computed, for it alone.
    held: f64,
    /// Storing it would need no launch of its own, since it can join the kernel of something that it loads.
    joins: bool,
    /// It needs an attention's logits, which are never in memory.
    pinned: bool,
    /// It comes of constants and positions alone, so one element of it is a constant.
    constant: bool,
    /// A concatenation whose elements lie where this array's do. Storing in its pieces lets each be an epilogue.
    seams: Option<ItemId>,
}

pub struct Chooser<'a, 'm> {
    pub graph: &'a Graph<'m>,
    pub device: &'a Device,
    pub prices: Prices,
    pub fusion: Fusion,
    pub demands: Vec<Demand>,
    /// `None` until the second pass decides.
    pub choices: Vec<Option<Choice>>,
}

/// The choice for each array. It means something only for those of light items.
pub fn choose(graph: &Graph, results: &[ArrayId], device: &Device, fusion: Fusion) -> Vec<Choice> {
    let count = graph.arrays.len();
    let mut chooser = Chooser {
        graph,
        device,
        prices: Prices::of(device),
        fusion,
        demands: vec![Demand::default(); count],
        choices: vec![None; count],
    };
    results.iter().for_each(|&result| chooser.require(result));
    graph.item_ids().rev().for_each(|item| chooser.count(item));
    let (users, mut expressions) = (graph.users(), vec![Expression::default(); count]);
    for item in &graph.items {
        for &array in &item.outputs {
            expressions[array.index()] = chooser.decide(item, array, &expressions, &users[array.index()]);
        }
    }
    chooser.choices.into_iter().map(|choice| choice.unwrap_or(Choice::Inline)).collect()
}

impl Chooser<'_, '_> {
    pub fn elements(&self, array: ArrayId) -> f64 {
        self.graph.shape(array).elements() as f64
    }

    /// Whether moving so many bytes takes less time than a launch.
    pub fn is_small(&self, array: ArrayId) -> bool {
        (self.graph.shape(array).bytes() as f64) < self.device.rates.launch_seconds * self.device.rates.bandwidth / 16.0
    }

    /// Settles the array's choice, and returns what it costs one of its `users`.
    fn decide(&mut self, item: &Item, array: ArrayId, expressions: &[Expression], users: &[ItemId]) -> Expression {
        let (demand, elements) = (&self.demands[array.index()], self.elements(array));
        let loaded = Expression {
            weight: if elements > 1.0 { self.prices.access } else { INSTRUCTION },
            size: 1.0,
            depth: 0,
            bytes: self.graph.shape(array).bytes() as f64,
            ..Expression::default()
        };
        let is_single = demand.is_single(elements);
        let share = |own: Expression| {
            let users = if is_single { users.len().max(1) as f64 } else { 1.0 };
            Expression {
                weight: own.weight / users,
                size: own.size / users,
                bytes: own.bytes / users,
                held: own.held / users,
                ..own
            }
        };
        match item.kind {
            Kind::Light => {}
            Kind::Logit => return Expression { pinned: true, ..Expression::default() },
            Kind::Constant(Some(_)) if elements == 1.0 => {
                return Expression { constant: true, ..Expression::default() };
            }
            Kind::Constant(Some(_)) => return share(Expression { constant: true, ..loaded }),
            Kind::Heavy | Kind::Attention(_) => {
                let has_epilogue = !matches!(item.op, Op::Sort { .. } | Op::TopK { .. } | Op::Scatter { .. })
                    && self.fusion == Fusion::Full;
                return share(Expression {
                    replaces: has_epilogue && is_single,
                    held: f64::from(has_epilogue && is_single),
                    joins: has_epilogue,
                    ..loaded
                });
            }
            _ => return share(loaded),
        }
        let own = self.expression(item, array, expressions);
        let is_long = own.size > LONGEST_EXPRESSION || own.depth > DEEPEST_EXPRESSION;
        let is_full = self.fusion == Fusion::Full;
        // The pieces can then be those of the user's result.
        let leaves_seams = own.seams.is_some()
            && own.replaces
            && is_single
            && users.iter().all(|&user| self.graph.items[user].op.is_elementwise());
        let life = users.last().map_or(0, |last| last.index() - self.graph.arrays[array].item.index());
        let choice = match self.choices[array.index()] {
            _ if own.pinned => Choice::Inline,
            Some(Choice::Inline) if is_long && *item.op != Op::Reshape => Choice::Stored(Some(Unfused::Size)),
            Some(Choice::Inline) if own.held > MOST_HELD && item.op.is_elementwise() => {
                Choice::Stored(Some(Unfused::Size))
            }
            Some(choice) => choice,
            None if demand.in_memory => Choice::Stored(None),
            None if is_long => Choice::Stored(Some(Unfused::Size)),
            None if leaves_seams || self.inlining_pays(array, &own, life > LONG_LIFE) => Choice::Inline,
            None => Choice::Stored(Some(Unfused::Recompute)),
        };
        let choice = match (choice, own.seams) {
            (Choice::Stored(_), Some(seams)) if is_full && (own.replaces || !self.is_small(array)) => {
                Choice::Pieces(seams)
            }
            _ => choice,
        };
        self.choices[array.index()] = Some(choice);
        match choice {
            Choice::Inline => share(Expression {
                replaces: own.replaces && is_single,
                held: if is_single { own.held } else { 0.0 },
                ..own
            }),
            _ => share(Expression { joins: matches!(choice, Choice::Stored(_)) && is_full, ..loaded }),
        }
    }

    fn expression(&self, item: &Item, array: ArrayId, expressions: &[Expression]) -> Expression {
        let (own, elements) = (weight(item), self.elements(array));
        let seams = matches!(item.op, Op::Concatenate { .. }).then_some(self.graph.arrays[array].item);
        let size = if matches!(item.op, Op::ReduceWindow { .. }) { own / INSTRUCTION } else { f64::from(own > 0.0) };
        let mut total = Expression { weight: own, size, constant: true, seams, ..Expression::default() };
        for (position, &operand) in
            item.operands.iter().enumerate().filter(|&(position, operand)| {
                !item.op.is_elementwise() || !item.operands[..position].contains(operand)
            })
        {
            let (inner, operand_elements) = (&expressions[operand.index()], self.elements(operand));
            let copies = match item.op {
                Op::ReduceWindow { .. } if position == 1 => 1.0,
                Op::Reduce { .. } | Op::ReduceWindow { .. } | Op::Dot(_) | Op::BitcastConvert => {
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
            total.held += if is_pointwise { inner.held } else { 0.0 };
            total.constant &= inner.constant;
            total.seams =
                total.seams.or(inner.seams.filter(|_| inner.replaces && is_pointwise && item.op.is_elementwise()));
        }
        if total.constant && elements == 1.0 { Expression { weight: 0.0, bytes: 0.0, ..total } } else { total }
    }

    fn inlining_pays(&self, array: ArrayId, own: &Expression, lives_long: bool) -> bool {
        let (demand, elements, rates) = (&self.demands[array.index()], self.elements(array), &self.device.rates);
        let is_long = own.size * demand.contexts.len() as f64 > LONGEST_EXPRESSION
            || (demand.in_product && own.size > LONGEST_PROLOGUE);
        if own.replaces || is_long {
            return false;
        }
        let seconds =
            |operations: f64, bytes: f64| operations / self.prices.operations_a_second + bytes / rates.bandwidth;
        let passes: f64 = demand.contexts.iter().map(|(_, evaluations)| (evaluations / elements).min(1.0)).sum();
        let inlined = seconds(demand.evaluations() * own.weight, passes * own.bytes);
        let bytes = self.graph.shape(array).bytes() as f64 * if lives_long { 2.0 } else { 1.0 };
        let stored = seconds(
            elements * own.weight
                + demand.evaluations() * self.prices.access
                + elements * (self.prices.access - INSTRUCTION),
            own.bytes + (1.0 + passes) * bytes,
        );
        inlined <= stored + if own.joins { 0.0 } else { rates.launch_seconds }
    }
}

/// The arithmetic of a light item itself, for one element.
pub fn weight(item: &Item) -> f64 {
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
        Op::ReduceWindow { window, .. } => {
            2.0 * INSTRUCTION * window.iter().map(|dim| dim.size as f64).product::<f64>()
        }
        Op::Pad(_)
        | Op::Scatter { .. }
        | Op::DynamicUpdateSlice
        | Op::Gather { .. }
        | Op::Reduce { .. }
        | Op::Dot(_)
        | Op::ReducePrecision { .. } => 4.0 * INSTRUCTION,
        _ => INSTRUCTION,
    }
}
