//! Counts, from a block's results backwards, how often each array would be computed if it were inlined.

use std::hash::BuildHasher;

use gantry_hlo::Op;
use rustc_hash::FxBuildHasher;

use super::materialise::{Choice, Chooser, SHORT_AXIS, weight};
use crate::Fusion;

use crate::graph::{ArrayId, Item, ItemId, Kind};
use crate::lower::cumulative_dim;
use crate::program::Unfused;

const MOST_CONTEXTS: usize = 16;
/// How far back a chain of slice updates is followed.
const MOST_CHAINED: usize = 8;
/// A concatenation of more operands is never a chain of choices.
const MOST_CHOICES: usize = 6;

/// The ways in which an array is asked for. Those with the same stage and index arithmetic are one.
#[derive(Clone, Default)]
pub struct Demand {
    /// A hash of the way, and the elements that it evaluates.
    pub contexts: Vec<(u64, f64)>,
    /// Whether some way is inside a product's loop, where arithmetic displaces multiply-adds.
    pub in_product: bool,
    pub in_memory: bool,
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

    pub fn evaluations(&self) -> f64 {
        self.contexts.iter().map(|(_, evaluations)| evaluations).sum()
    }

    pub fn is_single(&self, elements: f64) -> bool {
        self.contexts.len() <= 1 && self.evaluations() <= elements && !self.in_product && !self.in_memory
    }
}

impl Chooser<'_, '_> {
    /// An array of one value is written afresh for each that needs it in memory, and stays inline for the rest.
    pub fn require(&mut self, array: ArrayId) {
        let array = self.graph.unreshaped(array);
        self.demands[array.index()].in_memory |= !self.graph.is_filled(array);
    }

    /// Hands the demand for an item's results on to its operands.
    pub fn count(&mut self, id: ItemId) {
        let item = &self.graph.items[id];
        let mut contexts = vec![(u64::from(id.0), item.outputs.first().map_or(0.0, |&array| self.elements(array)))];
        let mut in_product = self.graph.is_product(item);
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
        let is_heavy = !matches!(item.kind, Kind::Light);

        let keeps_places = item.op.is_elementwise() || *item.op == Op::Reshape;
        for (position, &operand) in item.operands.iter().enumerate() {
            let is_loaded = match item.op {
                Op::Scatter { .. } => is_heavy && position < item.outputs.len(),
                Op::Dot(_) | Op::Convolution(_) => is_heavy && self.fusion != Fusion::Full,
                _ => written == Choice::InPlace && position == 0,
            };
            if is_loaded {
                self.require(operand);
                continue;
            }
            let repeats = self.repeats(item, position, written);
            // A back end computes a scalar outside its loops.
            let is_hoisted = self.elements(operand) == 1.0 && self.fusion == Fusion::Full;
            let demand = &mut self.demands[operand.index()];
            demand.in_product |= in_product && !is_hoisted;
            for &(context, evaluations) in &contexts {
                let context = if keeps_places { context } else { FxBuildHasher.hash_one((context, id, position)) };
                let evaluations = evaluations * repeats;
                let hoisted = (evaluations / self.prices.points_per_hoist).max(evaluations.min(1.0));
                demand.add(context, if is_hoisted { hoisted } else { evaluations });
            }
        }
    }

    /// `None` if it depends on what the array costs to compute.
    fn first_choice(&self, item: &Item, array: ArrayId) -> Option<Choice> {
        let demand = &self.demands[array.index()];
        match item.op {
            Op::Reshape => Some(Choice::Inline),
            Op::DynamicUpdateSlice if self.updates_in_place(item) => Some(Choice::InPlace),
            Op::Concatenate { .. } if item.operands.len() > MOST_CHOICES => {
                Some(Choice::Pieces(self.graph.arrays[array].item))
            }
            _ if self.fusion == Fusion::Off => Some(Choice::Stored(Some(Unfused::Policy))),
            Op::Concatenate { .. } => None,
            _ if demand.in_memory => Some(Choice::Stored(None)),
            _ => (weight(item) == 0.0 || demand.is_single(self.elements(array))).then_some(Choice::Inline),
        }
    }

    /// Choosing between old and new at every element can fuse, and pays if the array is small or mostly replaced.
    fn updates_in_place(&self, item: &Item) -> bool {
        let (target, update) = (item.operands[0], item.operands[1]);
        let maker = |array: ArrayId| self.graph.maker(self.graph.unreshaped(array));
        let earlier = |item: &&Item| (*item.op == Op::DynamicUpdateSlice).then(|| maker(item.operands[0]));
        let is_state = std::iter::successors(Some(maker(target)), earlier)
            .take(MOST_CHAINED)
            .any(|item| matches!(item.kind, Kind::Parameter));
        let is_tiny = self.graph.shape(target).elements() <= 256;
        2.0 * self.elements(update) <= self.elements(target) && !is_tiny && (is_state || !self.is_small(target))
    }

    /// How many elements of an operand are evaluated for each one of the result.
    pub fn repeats(&self, item: &Item, position: usize, written: Choice) -> f64 {
        let (own, result) = (self.elements(item.operands[position]), self.elements(item.outputs[0]).max(1.0));
        let once = own / result;
        let tiled = |terms: f64| once * (result * terms / own.max(1.0) / self.prices.product_tile).max(1.0);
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
                    Some(_) if matches!(item.kind, Kind::Heavy) => 1.0,
                    _ => window.iter().map(|dim| dim.size as f64).product(),
                }
            }
            (_, Op::Broadcast { .. }) if once >= 1.0 / SHORT_AXIS as f64 && self.fusion == Fusion::Full => once,
            (Kind::Light, Op::Scatter { .. }) => 1.0,
            (_, Op::Reduce { .. } | Op::Sort { .. } | Op::TopK { .. } | Op::Scatter { .. } | Op::BitcastConvert) => {
                once
            }
            (_, Op::Concatenate { .. } | Op::DynamicUpdateSlice) if written != Choice::Inline => once,
            _ => 1.0,
        }
    }
}
