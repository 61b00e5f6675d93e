//! Attention. Each query keeps the largest score so far, and its sums are rescaled whenever that grows.
//!
//! The largest starts finite, so a score of minus infinity weighs 0 with no special case, and a NaN passes through
//! the weights.

use gantry_plan::kernel::{Binary, Function, Node, NodeId, Operation, Scalar, Stage, Type, Unary};
use gantry_plan::launch::gpu::{Attention, Product, Team};

use super::emitter::{Emitter, Point};
use super::position::Position;
use super::product::cut::{Cut, batch_point};
use super::product::staged::{Grid, Slice, fetch_columns};
use super::product::{Operand, Sums, places};

const LOWEST: &str = "-0x1.fffffep127f";
/// The deepest query that an invocation holds in registers.
const HELD_DEPTH: u64 = 128;

/// A workgroup's share of an attention.
struct Share<'a> {
    stage: &'a Stage,
    /// The query, the key, the score and the value.
    nodes: [NodeId; 4],
    batch: Point,
    queries: Cut,
    features: Cut,
}

pub fn emit(emit: &mut Emitter, stage: &Stage, attention: &Attention) {
    let Operation::Attention { query, key, score, value } = stage.operation else { return };
    let Some(axes) = attention.axes(stage, emit.threads as u32) else { return };
    let (queries, features) = match *attention {
        Attention::Queries { features } => (emit.threads, features),
        Attention::Tiles { scores, features } => (scores.tile()[0], features),
    };
    let queries = Cut::new(stage, &axes.queries, queries, 1);
    let features = Cut::new(stage, &[stage.across.len() - 1], features.into(), 4);
    let batches = axes.batch.iter().map(|&axis| stage.across[axis]).product();
    let tile = emit.code.coordinates(&emit.group, &[batches, queries.tiles(), features.tiles()]);
    let batch = batch_point(emit, stage, &axes.batch, &tile[0]);
    let nodes = [query, key, score, value];
    let share = Share { stage, nodes, batch, queries: queries.at(&tile[1]), features: features.at(&tile[2]) };
    match attention {
        Attention::Queries { .. } => share.by_queries(emit),
        Attention::Tiles { scores, .. } => share.by_tiles(emit, scores),
    }
}

impl Share<'_> {
    fn by_queries(&self, emit: &mut Emitter) {
        let (stage, [query, key, score, value]) = (self.stage, self.nodes);
        let (origin, lane) = (Position::default(), emit.thread.clone());
        let mut own = self.batch.clone();
        self.queries.enter(emit, &mut own, [&lane, &origin]);
        let sums = Sums::new(emit, "sum", Type::F32, [self.features.units, 1], 4);
        let (largest, total) = (emit.code.var("largest", LOWEST), emit.code.var("total", "0f"));

        let step = emit.code.open_loop("key", stage.along[0]);
        let keys = Cut::new(stage, &[stage.across.len()], 1, 1).at(&step);
        let size = if stage.along[1] <= HELD_DEPTH { stage.along[1].next_multiple_of(4) } else { 32 };
        let depth = Cut::new(stage, &[stage.across.len() + 1], size, 4);
        let products = emit.code.var("products", "vec4<f32>()");
        let depth = depth.at(&emit.code.open_loop("step", depth.tiles()));
        for quad in places(depth.units) {
            let operands = [query, key].map(|node| Operand { stage, node, batch: &own, outer: &keys });
            let [left, right] = operands.map(|operand| operand.along_depth(emit, [&origin, &origin], &depth, &quad));
            emit.code.line(format!("{products} = fma({left}, {right}, {products});"));
        }
        emit.code.close();
        let mut point = own.clone();
        point.coordinates[stage.across.len()] = step;
        point.results = vec![emit.code.fresh("logit", &sum_of(&products))];
        let score = emit.value(stage, &point, score);
        let scale = raise(emit, &largest, &score);
        let weight = exp(emit, "weight", &format!("{score} - {largest}"));
        emit.code.line(format!("{total} = {total} * {scale} + {weight};"));
        let values = Operand { stage, node: value, batch: &own, outer: &self.features };
        for (unit, sum) in places(self.features.units).zip(sums.rows.iter().flatten()) {
            let values = values.along_columns(emit, &unit, &keys, [&origin, &origin]);
            emit.code.line(format!("{sum} = fma(vec4({weight}), {values}, {sum} * {scale});"));
        }
        emit.code.close();

        sums.rows.iter().flatten().for_each(|sum| emit.code.line(format!("{sum} /= {total};")));
        sums.store(emit, stage, 1, |emit, unit, _, place| {
            let mut point = own.clone();
            self.features.enter(emit, &mut point, [unit, place]);
            point
        });
    }

    fn by_tiles(&self, emit: &mut Emitter, product: &Product) {
        let (stage, [query, key, _, value], batch) = (self.stage, self.nodes, &self.batch);
        let (grid, rows) = (Grid::new(emit, product), u64::from(product.registers[0]));
        let (_, member) = emit.join(Team { lanes: product.invocations[1], adjacent: true });
        let sums = Sums::new(emit, "sum", Type::F32, [rows, self.features.units / grid.size[1]], 4);
        let largest: Vec<_> = (0..rows).map(|_| emit.code.var("largest", LOWEST)).collect();
        let totals: Vec<_> = (0..rows).map(|_| emit.code.var("total", "0f")).collect();
        let keys = Cut::new(stage, &[stage.across.len()], product.tile()[1], 4);
        let depth = Cut::new(stage, &[stage.across.len() + 1], product.depth.into(), 4);
        let weights = Slice::new(emit, "weights", Type::F32, [self.queries.units, keys.units]);
        let values = Slice::new(emit, "columns", Type::F32, [product.depth.into(), self.features.units]);

        let keys = keys.at(&emit.code.open_loop("keys", keys.tiles()));
        let left = Operand { stage, node: query, batch, outer: &self.queries };
        let logits = grid.product(emit, "logits", [&left, &Operand { stage, node: key, batch, outer: &keys }], &depth);
        let scores: Vec<Vec<String>> = places(rows)
            .zip(&logits.rows)
            .map(|(row, logits)| self.scores(emit, &keys, [&grid.row(&row), &grid.column_unit(0)], &logits[0]))
            .collect();
        let (maximum, add) = (combiner(Binary::Maximum), combiner(Binary::Add));
        let own = scores
            .iter()
            .map(|it| emit.code.fresh("v", &format!("max(max({}, {}), max({}, {}))", it[0], it[1], it[2], it[3])));
        let own = own.map(|value| (&maximum, vec![value])).collect();
        for (row, most) in emit.fold_team(&member, own).iter().enumerate() {
            let scale = raise(emit, &largest[row], &most[0]);
            let mut found = Vec::new();
            for (place, score) in places(4).zip(&scores[row]) {
                let weight = exp(emit, "weight", &format!("{score} - {}", largest[row]));
                let guard = keys.guard(emit, [&grid.column_unit(0), &place]);
                found.push(guard.map_or(weight.clone(), |guard| format!("select(0, {weight}, {guard})")));
            }
            let found = emit.code.fresh("weights", &format!("vec4({})", found.join(", ")));
            let place = weights.at(emit, [&grid.row(&Position::constant(row as u64)), &grid.column_unit(0)]);
            emit.code.line(format!("{place} = {found};"));
            emit.code.line(format!("{0} = {0} * {scale} + {1};", totals[row], sum_of(&found)));
            sums.rows[row].iter().for_each(|sum| emit.code.line(format!("{sum} *= {scale};")));
        }
        let first = &emit.code.open_loop("step", keys.units / depth.units) * depth.units;
        let operand = Operand { stage, node: value, batch, outer: &self.features };
        let fetched = fetch_columns(emit, &values, &operand, &keys, &first);
        emit.barrier();
        values.fill(emit, &fetched);
        emit.barrier();
        grid.multiply(emit, &sums, &weights, &first, &values);
        emit.code.close();
        emit.code.close();

        let totals = emit.fold_team(&member, totals.into_iter().map(|total| (&add, vec![total])).collect());
        for (row, total) in sums.rows.iter().zip(totals) {
            row.iter().for_each(|sum| emit.code.line(format!("{sum} /= {};", total[0])));
        }
        sums.store(emit, stage, 1, |emit, row, unit, place| {
            let mut point = batch.clone();
            self.queries.enter(emit, &mut point, [&grid.row(row), &Position::default()]);
            self.features.enter(emit, &mut point, [&grid.column_unit(unit), place]);
            point
        });
    }

    /// The scores of one query for a unit of the keys. One beyond the last key repeats a real one's.
    fn scores(&self, emit: &mut Emitter, keys: &Cut, [query, unit]: [&Position; 2], logits: &str) -> Vec<String> {
        let mut point = self.batch.clone();
        self.queries.move_to(emit, &mut point, [query, &Position::default()]);
        let mut scores = Vec::new();
        for (place, component) in places(4).zip(["x", "y", "z", "w"]) {
            keys.move_to(emit, &mut point, [unit, &place]);
            point.results = vec![emit.code.fresh("logit", &format!("{logits}.{component}"))];
            scores.push(emit.value(self.stage, &point, self.nodes[2]));
        }
        scores
    }
}

/// Raises the variable `largest` to `score`, and gives the factor by which earlier weights shrink.
fn raise(emit: &mut Emitter, largest: &str, score: &str) -> String {
    let before = emit.code.fresh("before", largest);
    emit.code.line(format!("{largest} = max({largest}, {score});"));
    exp(emit, "scale", &format!("{before} - {largest}"))
}

fn exp(emit: &mut Emitter, hint: &str, exponent: &str) -> String {
    emit.code.fresh(hint, &emit.scalars.unary(Unary::Exp, Type::F32, Type::F32, exponent))
}

fn sum_of(vector: &str) -> String {
    format!("({vector}.x + {vector}.y) + ({vector}.z + {vector}.w)")
}

fn combiner(op: Binary) -> Function {
    let nodes = [Node::Parameter(0), Node::Parameter(1), Node::Binary(op, NodeId(0), NodeId(1))];
    let nodes = nodes.map(|node| Scalar { ty: Type::F32, node }).into();
    Function { parameters: vec![Type::F32; 2], nodes, results: vec![NodeId(2)] }
}
