//! Attention as two matrix products with a running softmax between them, so that scores never leave the cache.

use gantry_plan::kernel::{Axes, Binary, NodeId, Type};

use super::blocks::{Blocks, narrowed};
use super::multiplier::{Multiplier, Sums};
use super::operand::{Operand, Plain};
use super::{Code, Piece, axes};
use crate::simd::CHUNK;
use crate::simd::lanewise::Function;
use crate::simd::softmax::{NOTHING_SEEN, Running, Softmax};
use crate::tile::{Frame, Graph, Needs, Nest, Scope, Sink, Space};

/// The elements of keys and values that are packed at once.
const PACKED_ELEMENTS: usize = 128 << 10;

/// The scores of one block.
const SCORES: usize = 16 << 10;
/// Whole strips of any register tile.
const QUERY_UNIT: usize = 24;

pub struct Attention {
    heads: Blocks,
    queries: Blocks,
    keys: Blocks,
    features: Axes,
    /// Queries by keys.
    logits: Multiplier,
    /// Turns the logits into scores, where they lie.
    score: Nest,
    softmax: Softmax,
    running: Space,
    /// Weights by values.
    mix: Multiplier,
    finish: Nest,
}

impl Attention {
    pub fn new(scope: Scope<'_>, [query, key, score, value]: [NodeId; 4], extents: &[u64], needs: &mut Needs) -> Self {
        let ([across, _], dependence) = (axes(scope.stage, 0), scope.stage.dependence(0));
        let [feature_axis, key_axis, depth_axis] = [3, 2, 1].map(|back| extents.len() - back);
        let only = |axis| Axes::NONE.with(axis);
        let leading = across.without(only(feature_axis));
        let heads = Blocks::each_point(leading & (dependence[key.index()] | dependence[value.index()]), extents);
        let [depth, features] = [depth_axis, feature_axis].map(|axis| Blocks::whole(only(axis), extents));
        let most_keys = (PACKED_ELEMENTS / depth.points().saturating_add(features.points())).clamp(64, 1024);
        let keys = Blocks::new(only(key_axis), extents, most_keys, 64);
        // With several blocks of keys, each block of queries packs them again.
        let most_queries = if keys.count > 1 { 8 * QUERY_UNIT } else { (SCORES / keys.points()).max(QUERY_UNIT) };
        let queries =
            Blocks::new(leading.without(heads.axes), extents, most_queries / QUERY_UNIT * QUERY_UNIT, QUERY_UNIT);
        let block = narrowed(extents, &[&heads, &queries, &keys]);

        let plain = |node| Plain::of(scope, node, heads.axes);
        let rights = |node, [depth, columns]: [&Blocks; 2], needs: &mut Needs| {
            let few = plain(node)
                .filter(|plain| queries.count == 1 && queries.points() <= QUERY_UNIT && plain.is_dense(columns));
            let in_place = few.map(|plain| Operand::in_place(scope, plain, heads.axes, &block, needs));
            in_place
                .into_iter()
                .chain([Operand::packed(scope, node, [&heads, depth, columns], &block, needs)])
                .collect()
        };
        let left = match plain(query).filter(|plain| plain.least_stride(depth.axes) == 1) {
            Some(plain) => Operand::in_place(scope, plain, heads.axes, &block, needs),
            None => Operand::patch(scope, query, [heads.axes, queries.axes, depth.axes], &block, needs),
        };
        let right = rights(key, [&depth, &keys], needs);
        let logits = Multiplier::new(scope.set, [&queries, &keys, &depth], left, right, (Type::F32, 1), needs);
        let (left, right) = (Operand::filled(&logits.sums), rights(value, [&keys, &features], needs));
        let mix = Multiplier::new(scope.set, [&queries, &features, &keys], left, right, (Type::F32, 1), needs);

        let mut graph = Graph::new(scope);
        graph.results = vec![graph.read(&logits.sums)];
        let sink = Sink::to(&logits.sums, graph.node(score));
        let score = graph.map(vec![sink], leading.with(key_axis), &block, needs);

        let running = needs.space(4, 2 * queries.points(), queries.strides(2));
        let totals = Space { bytes: running.offset(1)..running.bytes.end, ..running.clone() };
        let mut graph = Graph::new(scope);
        let operands = [graph.read(&mix.sums), graph.read(&totals)];
        graph.results = vec![graph.apply(4, Function::Binary(Binary::Divide, Type::F32), operands)];
        let sinks = graph.stores();
        let finish = graph.map(sinks, across, &block, needs);
        let softmax = Softmax::new(scope.set);
        Self { heads, queries, keys, features: features.axes, logits, score, softmax, running, mix, finish }
    }

    /// Turns the block's scores into weights.
    fn weigh(&self, frame: &mut Frame<'_>, is_first: bool) {
        let [queries, keys, features] =
            [self.queries.axes, self.keys.axes, self.features].map(|axes| frame.points(axes));
        let spaces = [&self.logits.sums, &self.running, &self.mix.sums].map(|space| space.bytes.clone());
        let [scores, running, sums] = frame.scratch().get_disjoint_mut(spaces).expect("spaces are disjoint");
        let scores = bytemuck::cast_slice_mut::<u8, f32>(scores).chunks_exact_mut(self.logits.pitch);
        let sums = bytemuck::cast_slice_mut::<u8, f32>(sums).chunks_exact_mut(self.mix.pitch);
        for ((scores, sums), running) in
            scores.zip(sums).zip(bytemuck::cast_slice_mut::<u8, Running>(running)).take(queries)
        {
            let scores = &mut scores[..keys.next_multiple_of(CHUNK)];
            scores[keys..].fill(f32::NEG_INFINITY);
            if is_first {
                *running = NOTHING_SEEN;
            }
            self.softmax.absorb(scores.as_chunks_mut().0, running, &mut sums[..if is_first { 0 } else { features }]);
        }
    }
}

impl Code for Attention {
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>) {
        let (logits, mix) = (&self.logits, &self.mix);
        self.heads.for_each(piece, frame, |frame, _| {
            let (mut packed_keys, mut packed_values) = (None, None);
            self.queries.for_each(piece, frame, |frame, _| {
                self.keys.for_each(piece, frame, |frame, keys| {
                    if self.keys.count > 1 {
                        (packed_keys, packed_values) = (None, None);
                    }
                    let right = *packed_keys.get_or_insert_with(|| logits.prepare_right(frame));
                    let operands = [logits.prepare_left(frame), right];
                    logits.multiply(frame, operands, Sums { from: None, to: 0 }, &|_, _| {});
                    self.score.run(frame);
                    self.weigh(frame, keys == 0);
                    let right = *packed_values.get_or_insert_with(|| mix.prepare_right(frame));
                    let operands = [mix.prepare_left(frame), right];
                    mix.multiply(frame, operands, Sums { from: (keys > 0).then_some(0), to: 0 }, &|_, _| {});
                });
                self.finish.run(frame);
            });
        });
    }
}
