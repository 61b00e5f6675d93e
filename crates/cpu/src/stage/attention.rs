//! Attention as two matrix products with a running softmax between them, so that scores never leave the cache.

use gantry_plan::kernel::{Axes, Binary, NodeId, Type};

use super::blocks::{Blocks, narrowed};
use super::operands::{DEEPEST, Multiplier, Plain, Rows, Shape};
use super::{Code, Piece, axes};
use crate::simd::CHUNK;
use crate::simd::lanewise::Function;
use crate::simd::multiply::ROWS;
use crate::simd::softmax::{NOTHING_SEEN, Running, Softmax};
use crate::tile::{Frame, Graph, Needs, Nest, Scope, Sink, Space};

/// The elements of keys and values that are packed at once.
const PACKED_ELEMENTS: usize = 128 << 10;

pub struct Attention {
    heads: Blocks,
    queries: Blocks,
    keys: Blocks,
    depth: Blocks,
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
        let (depth, features) =
            (Blocks::new(only(depth_axis), extents, DEEPEST, 1), Blocks::whole(only(feature_axis), extents));
        let most_keys = (PACKED_ELEMENTS / depth.points().saturating_add(features.points())).clamp(64, 1024);
        let keys = Blocks::new(only(key_axis), extents, most_keys, 64);
        // With several blocks of keys, each block of queries packs them again.
        let most_queries = if keys.count > 1 { 32 * ROWS } else { ((16 << 10) / keys.points()).max(8 * ROWS) };
        let queries = Blocks::new(leading.without(heads.axes), extents, most_queries, ROWS);

        let plain = |node| Plain::of(scope, node);
        let few = |node| plain(node).filter(|_| queries.count == 1 && queries.points() <= 4 * ROWS);
        let rows = plain(query)
            .filter(|plain| plain.suits_left(depth.axes, extents))
            .map_or(Rows::Packed(query), Rows::InPlace);
        let shape = Shape { batch: &heads, rows: &queries, columns: &keys, depth: &depth };
        let logits = Multiplier::new(scope, shape, rows, (key, few(key)), extents, needs);
        let shape = Shape { batch: &heads, rows: &queries, columns: &features, depth: &keys };
        let mix = Multiplier::new(scope, shape, Rows::Sums(&logits), (value, few(value)), extents, needs);
        let block = narrowed(extents, &[&heads, &queries, &keys]);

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
        Self { heads, queries, keys, depth, features: features.axes, logits, score, softmax, running, mix, finish }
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
                    self.depth.for_each(piece, frame, |frame, depth| {
                        logits.prepare_left(frame);
                        packed_keys.take_if(|_| self.keys.count > 1 || self.depth.count > 1);
                        let panels = *packed_keys.get_or_insert_with(|| logits.prepare_right(frame));
                        logits.multiply(frame, panels, depth > 0);
                    });
                    self.score.run(frame);
                    self.weigh(frame, keys == 0);
                    mix.prepare_left(frame);
                    packed_values.take_if(|_| self.keys.count > 1);
                    let panels = *packed_values.get_or_insert_with(|| mix.prepare_right(frame));
                    mix.multiply(frame, panels, keys > 0);
                });
                self.finish.run(frame);
            });
        });
    }
}
