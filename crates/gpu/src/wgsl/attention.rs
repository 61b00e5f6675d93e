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
const HELD_DEPTH: u64 = 256;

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
        Attention::Queries { queries, features, .. } => (emit.threads * u64::from(queries), features),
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
        &Attention::Queries { keys, broadcast, .. } => share.by_queries(emit, keys.into(), broadcast),
        Attention::Tiles { scores, .. } => share.by_tiles(emit, scores),
    }
}

impl Share<'_> {
    fn by_queries(&self, emit: &mut Emitter, keys_in_step: u64, broadcast: bool) {
        let (stage, [.., score, value], origin) = (self.stage, self.nodes, Position::default());
        let own_point = |emit: &mut Emitter, number: &Position| {
            let mut point = self.batch.clone();
            self.queries.enter(emit, &mut point, [&(number * emit.threads + &emit.thread), &origin]);
            point
        };
        let own: Vec<Point> =
            places(self.queries.units / emit.threads).map(|number| own_point(emit, &number)).collect();
        let sums = Sums::new(emit, "sum", Type::F32, [own.len() as u64, self.features.units], 4);
        let largest: Vec<_> = own.iter().map(|_| emit.code.var("largest", LOWEST)).collect();
        let totals: Vec<_> = own.iter().map(|_| emit.code.var("total", "0f")).collect();

        let keys = Cut::new(stage, &[stage.across.len()], keys_in_step, 1);
        let keys = keys.at(&emit.code.open_loop("keys", keys.tiles()));
        let products = self.products(emit, &own, &keys, broadcast);
        let mut updates = Vec::new();
        for (((point, products), largest), total) in own.iter().zip(products).zip(&largest).zip(&totals) {
            let mut scores = Vec::new();
            for (key, product) in places(keys.units).zip(products) {
                let mut point = point.clone();
                keys.move_to(emit, &mut point, [&key, &origin]);
                point.results = vec![emit.code.fresh("logit", &sum_of(&product))];
                scores.push(emit.value(stage, &point, score));
            }
            let most = scores.iter().cloned().reduce(|a, b| format!("max({a}, {b})")).unwrap_or_default();
            let scale = raise(emit, largest, &most);
            let weights = places(keys.units)
                .zip(&scores)
                .map(|(key, score)| weight(emit, score, largest, &keys, [&key, &origin]));
            let weights: Vec<String> = weights.collect();
            emit.code.line(format!("{total} = {total} * {scale} + {};", weights.join(" + ")));
            updates.push((scale, weights));
        }
        let operand = Operand { stage, node: value, batch: &own[0], outer: &self.features };
        for unit in 0..self.features.units {
            let of_key = |key: Position| {
                from_any_lane(emit, broadcast, unit, |emit, unit| {
                    operand.along_columns(emit, unit, &keys, [&key, &origin])
                })
            };
            let values: Vec<String> = places(keys.units).map(of_key).collect();
            for (sums, (scale, weights)) in sums.rows.iter().zip(&updates) {
                let sum = &sums[unit as usize];
                let add = |all, (weight, value)| format!("fma(vec4({weight}), {value}, {all})");
                let next = weights.iter().zip(&values).fold(format!("{sum} * {scale}"), add);
                emit.code.line(format!("{sum} = {next};"));
            }
        }
        emit.code.close();

        let mut column = Vec::new();
        for (row, total) in sums.rows.iter().zip(&totals) {
            let share = emit.code.fresh("share", &format!("1 / {total}"));
            row.iter().for_each(|sum| emit.code.line(format!("{sum} *= {share};")));
            column.extend(row.iter().map(|sum| vec![sum.clone()]));
        }
        Sums { rows: column, ..sums }.store(emit, stage, 1, |emit, number, _, place| {
            let (query, unit) = emit.code.divide(number, self.features.units);
            let mut point = own_point(emit, &query);
            self.features.enter(emit, &mut point, [&unit, place]);
            point
        });
    }

    /// For each of the invocation's queries and each key of the step, a vector whose sum is their product.
    fn products(&self, emit: &mut Emitter, own: &[Point], keys: &Cut, broadcast: bool) -> Vec<Vec<String>> {
        let (stage, [query, key, ..], origin) = (self.stage, self.nodes, Position::default());
        let products = Sums::new(emit, "products", Type::F32, [own.len() as u64, keys.units], 4).rows;
        let size = if stage.along[1] <= HELD_DEPTH { stage.along[1].next_multiple_of(4) } else { 32 };
        let depth = Cut::new(stage, &[stage.across.len() + 1], size, 4);
        let depth = depth.at(&emit.code.open_loop("step", depth.tiles()));
        let (no_axis, operand) =
            (Cut::new(stage, &[], 1, 1), Operand { stage, node: key, batch: &own[0], outer: keys });
        for quad in 0..depth.units {
            let of_key = |key: Position| {
                from_any_lane(emit, broadcast, quad, |emit, quad| {
                    operand.along_depth(emit, [&key, &origin], &depth, quad)
                })
            };
            let rights: Vec<String> = places(keys.units).map(of_key).collect();
            for (batch, products) in own.iter().zip(&products) {
                let operand = Operand { stage, node: query, batch, outer: &no_axis };
                let left = operand.along_depth(emit, [&origin, &origin], &depth, &Position::constant(quad));
                for (product, right) in products.iter().zip(&rights) {
                    emit.code.line(format!("{product} = fma({left}, {right}, {product});"));
                }
            }
        }
        emit.code.close();
        products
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
            let of_key = |(place, score): (Position, &String)| {
                weight(emit, score, &largest[row], &keys, [&grid.column_unit(0), &place])
            };
            let found: Vec<String> = places(4).zip(&scores[row]).map(of_key).collect();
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

/// Zero for a key beyond the last.
fn weight(emit: &mut Emitter, score: &str, largest: &str, keys: &Cut, key: [&Position; 2]) -> String {
    let weight = exp(emit, "weight", &format!("{score} - {largest}"));
    match keys.guard(emit, key) {
        Some(guard) => emit.code.fresh("weight", &format!("select(0, {weight}, {guard})")),
        None => weight,
    }
}

/// Vector number `unit` of some that all lanes need. To broadcast them, each lane loads every so-many-th.
fn from_any_lane(
    emit: &mut Emitter,
    broadcast: bool,
    unit: u64,
    load: impl Fn(&mut Emitter, &Position) -> String,
) -> String {
    if !broadcast {
        return load(emit, &Position::constant(unit));
    }
    let lane = unit % emit.threads;
    let own = load(emit, &(emit.thread.clone() + (unit - lane)));
    let text = emit.broadcast(&own, lane);
    emit.code.fresh("shared", &text)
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
