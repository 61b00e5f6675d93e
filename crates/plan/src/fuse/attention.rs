//! Finds `softmax(f(q·k)) · v` whose scores nothing else needs, in whatever layout it is written.

use gantry_hlo::{BinaryOp, Op, UnaryOp};

use super::Fuser;
use crate::device::Family;
use crate::graph::{ArrayId, Attention, Graph, ItemId, Kind};
use crate::kernel::{Index, Operation, Stage};
use crate::lower::{Emitter, Place};
use crate::program::{Source, ValueId};

/// A query and its running sums have to fit in registers.
const MOST_FEATURES: u64 = 256;
const MOST_KEYS_FOR_FEW: u64 = 512;
const MOST_ITEMS: usize = 48;

/// The arrays of `exp(scores - max) / sum`.
struct Softmax {
    /// From the probabilities down to the scores, as in [`Attention::path`].
    path: Vec<ItemId>,
    scores: ArrayId,
    /// The subtraction and the division, each with the operation that its second operand is a reduction by.
    normalisers: [(ItemId, BinaryOp); 2],
}

impl Fuser<'_> {
    pub(super) fn find_attention(&mut self, graph: &mut Graph, results: &[ArrayId]) {
        let mut users = None;
        for last in graph.item_ids() {
            if matches!((&graph.items[last].kind, graph.items[last].op), (Kind::Heavy, Op::Dot(_))) {
                for side in 0..2 {
                    let Some(softmax) = softmax(graph, graph.items[last].operands[side]) else { continue };
                    let users = users.get_or_insert_with(|| graph.users());
                    if self.try_attention(graph, users, results, last, side, softmax).is_some() {
                        break;
                    }
                }
            }
        }
    }

    fn try_attention(
        &mut self,
        graph: &mut Graph,
        users: &[Vec<ItemId>],
        results: &[ArrayId],
        last: ItemId,
        side: usize,
        softmax: Softmax,
    ) -> Option<()> {
        let logit = first_product(graph, softmax.scores)?;
        let inside = enclosed(graph, users, logit, last)?;
        let is_inside = |array: ArrayId| inside.contains(&graph.arrays[array].item);
        let [probabilities, values] = [side, 1 - side].map(|side| graph.items[last].operands[side]);
        let folds = inside.iter().filter(|&&item| matches!(graph.items[item].op, Op::Reduce { .. })).count();
        if folds != 2 || is_inside(values) || results.iter().any(|&result| is_inside(result)) {
            return None;
        }

        // The trial reads everything outside the pattern from one stand-in value.
        let stand_in = self.value_for(graph, values, Source::Variable);
        let outside =
            inside.iter().flat_map(|&item| &graph.items[item].operands).copied().filter(|&array| !is_inside(array));
        let mut stored: Vec<Option<ValueId>> = vec![None; graph.arrays.len()];
        outside.chain([values]).for_each(|array| stored[array.index()] = Some(stand_in));
        self.check_normalisers(graph, &stored, last, side, &softmax)?;

        let attention = Attention { logit, side, probabilities, path: softmax.path };
        let operands = [&[softmax.scores, values], graph.items[logit].operands.as_slice()].concat();
        let before = std::mem::replace(&mut graph.items[last].operands, operands);
        graph.items[logit].kind = Kind::Logit;
        let trial =
            Emitter::new(self.module, graph, &self.values, &stored).attention(&graph.items[last], &attention, stand_in);
        if trial.is_some_and(|trial| {
            trial.stage.along[1].max(trial.stage.across[trial.stage.across.len() - 1]) <= MOST_FEATURES
                && is_separable(&trial.stage)
                && self.fills_device(&trial.stage)
        }) {
            graph.items[last].kind = Kind::Attention(Box::new(attention));
            let scores = graph.arrays[softmax.scores].item;
            let needed = ancestors(graph, &inside, scores);
            inside
                .into_iter()
                .filter(|item| !needed.contains(item))
                .for_each(|item| graph.items[item].kind = Kind::Dead);
            return Some(());
        }
        (graph.items[last].operands, graph.items[logit].kind) = (before, Kind::Heavy);
        None
    }

    /// A query's keys all go to one workgroup. With few queries and many keys, as in decoding, that idles a GPU.
    fn fills_device(&self, attention: &Stage) -> bool {
        let queries: u64 = attention.across.iter().rev().skip(1).product();
        self.device.family != Family::Hardware
            || attention.along[0] <= MOST_KEYS_FOR_FEW
            || queries >= self.device.cores.into()
    }

    /// Checks by index arithmetic that the maximum and the sum each run over exactly the keys of their own row.
    fn check_normalisers(
        &self,
        graph: &Graph,
        stored: &[Option<ValueId>],
        last: ItemId,
        side: usize,
        softmax: &Softmax,
    ) -> Option<()> {
        let item = &graph.items[last];
        let Op::Dot(dot) = item.op else { return None };
        let mut emitter = Emitter::new(self.module, graph, &self.values, stored);
        let at = emitter.across(&graph.shape(item.outputs[0]).dims);
        let contracted: Vec<u64> =
            dot.lhs_contracting.iter().map(|&dim| graph.shape(item.operands[0]).dims[dim]).collect();
        let (key_axis, keys) = (emitter.builder.extents.len(), emitter.along(&contracted));
        let ranks = [0, 1].map(|side| graph.shape(item.operands[side]).rank());
        let (mut place, _) = emitter.attended(dot, ranks, side, &graph.shape(item.operands[side]).dims, &at, &keys);
        for &step in &softmax.path {
            if let Some(&(_, op)) = softmax.normalisers.iter().find(|(normaliser, _)| *normaliser == step) {
                let [reduced, normaliser] = [0, 1].map(|side| graph.items[step].operands[side]);
                let (mut total, mut row) = behind_views(&mut emitter, graph, normaliser, place.clone());
                if *graph.items[step].op == Op::Binary(BinaryOp::Multiply) {
                    (total, row) = behind_views(&mut emitter, graph, inverted(graph, total)?, row);
                }
                let fold = graph.maker(total);
                let Op::Reduce { dims, combiner } = fold.op else { return None };
                let input = &graph.shape(fold.operands[0]).dims;
                let wide: Vec<usize> = dims.iter().copied().filter(|&dim| input[dim] > 1).collect();
                let starts_empty = matches!(graph.maker(fold.operands[1]).kind, Kind::Constant(Some(initial))
                    if initial.to_f64s() == [if op == BinaryOp::Add { 0.0 } else { f64::NEG_INFINITY }]);
                let combiner = &self.module.computations[*combiner];
                let is_plain = combiner.instructions.len() == 3
                    && combiner[combiner.root].op == Op::Binary(op)
                    && combiner[combiner.root].operands[0] != combiner[combiner.root].operands[1];
                if !(starts_empty
                    && is_plain
                    && wide.len() == 1
                    && Some(&input[wide[0]]) == emitter.builder.extents.get(key_axis))
                {
                    return None;
                }
                let mut others = row.coordinates(&graph.shape(total).dims, &mut emitter.builder).into_iter();
                if emitter.builder.axes_of(&row.flat(&emitter.builder)).contains(key_axis) {
                    return None;
                }
                let coordinates = (0..input.len()).map(|dim| match dims.contains(&dim) {
                    true if dim == wide[0] => Index::axis(key_axis),
                    true => Index::default(),
                    false => others.next().unwrap_or_default(),
                });
                let (folded, folded_at) =
                    behind_views(&mut emitter, graph, fold.operands[0], Place::new(coordinates, input, None));
                let (own, own_at) = behind_views(&mut emitter, graph, reduced, place.clone());
                (folded == own && folded_at.flat(&emitter.builder) == own_at.flat(&emitter.builder)).then_some(())?;
            }
            place = emitter.through_view(&graph.items[step], &place);
        }
        Some(())
    }
}

/// Whether the nodes depend only on the axes that [`Operation::Attention`] allows them.
fn is_separable(stage: &Stage) -> bool {
    let Operation::Attention { query, key, score, .. } = stage.operation else { return false };
    let dependence = stage.dependence(0);
    [query, key, score].iter().all(|node| !dependence[node.index()].contains(stage.across.len() - 1))
}

/// A conversion between floats is passed over too, which only gains precision.
fn is_transparent(graph: &Graph, array: ArrayId) -> bool {
    let item = graph.maker(array);
    item.is_view()
        || (*item.op == Op::Convert
            && matches!(item.kind, Kind::Light)
            && [array, item.operands[0]].iter().all(|&array| graph.shape(array).element.is_float()))
}

/// `x`, if the array is `1 / x`. XLA turns the division by a sum into a product with this.
fn inverted(graph: &Graph, array: ArrayId) -> Option<ArrayId> {
    let (Op::Binary(BinaryOp::Divide), &[ones, divisor]) =
        (graph.maker(array).op, graph.maker(array).operands.as_slice())
    else {
        return None;
    };
    let one = graph.is_filled(ones).then(|| graph.maker(graph.unreshaped(ones)).operands[0])?;
    matches!(graph.maker(one).kind, Kind::Constant(Some(literal)) if literal.to_f64s() == [1.0]).then_some(divisor)
}

fn behind_views(emitter: &mut Emitter, graph: &Graph, mut array: ArrayId, mut place: Place) -> (ArrayId, Place) {
    while is_transparent(graph, array) {
        place = emitter.through_view(graph.maker(array), &place);
        array = graph.maker(array).operands[0];
    }
    (array, place)
}

fn softmax(graph: &Graph, mut array: ArrayId) -> Option<Softmax> {
    let mut path = Vec::new();
    let mut expect = |op: Op| {
        while is_transparent(graph, array) && path.len() < MOST_ITEMS {
            path.push(graph.arrays[array].item);
            array = graph.maker(array).operands[0];
        }
        let item = Some(graph.arrays[array].item)
            .filter(|&item| *graph.items[item].op == op && matches!(graph.items[item].kind, Kind::Light))?;
        path.push(item);
        array = graph.items[item].operands[0];
        Some(item)
    };
    let division = expect(Op::Binary(BinaryOp::Divide)).or_else(|| expect(Op::Binary(BinaryOp::Multiply)))?;
    expect(Op::Unary(UnaryOp::Exp))?;
    let subtraction = expect(Op::Binary(BinaryOp::Subtract))?;
    Some(Softmax { path, scores: array, normalisers: [(subtraction, BinaryOp::Maximum), (division, BinaryOp::Add)] })
}

/// The latest product that the scores are an elementwise expression of.
fn first_product(graph: &Graph, scores: ArrayId) -> Option<ItemId> {
    let (mut pending, mut products) = (vec![scores], Vec::new());
    for _ in 0..4 * MOST_ITEMS {
        let Some(array) = pending.pop() else { break };
        let item = graph.maker(array);
        match (&item.kind, item.op) {
            _ if graph.shape(array).elements() != graph.shape(scores).elements() => {}
            (Kind::Heavy, Op::Dot(_)) => products.push(graph.arrays[array].item),
            (Kind::Light, op) if op.is_elementwise() || item.is_view() => pending.extend(&item.operands),
            _ => {}
        }
    }
    products.into_iter().max()
}

/// The items from `first` up to but not including `last`, if all that comes of `first` goes through `last`.
fn enclosed(graph: &Graph, users: &[Vec<ItemId>], first: ItemId, last: ItemId) -> Option<Vec<ItemId>> {
    let (mut inside, mut next) = (vec![first], 0);
    while let Some(&item) = inside.get(next) {
        next += 1;
        for &user in graph.items[item].outputs.iter().flat_map(|output| &users[output.index()]) {
            if user != last && !inside.contains(&user) {
                let own = &graph.items[user];
                let is_simple = own.is_view()
                    || (matches!(own.kind, Kind::Light) && own.op.is_elementwise())
                    || matches!(own.op, Op::Reduce { .. });
                (is_simple && user < last && inside.len() < MOST_ITEMS).then_some(())?;
                inside.push(user);
            }
        }
    }
    Some(inside)
}

/// Those of `items` that `root` is made from, and itself.
fn ancestors(graph: &Graph, items: &[ItemId], root: ItemId) -> Vec<ItemId> {
    let (mut found, mut next) = (vec![root], 0);
    while let Some(&item) = found.get(next) {
        next += 1;
        for maker in graph.items[item].operands.iter().map(|&operand| graph.arrays[operand].item) {
            if items.contains(&maker) && !found.contains(&maker) {
                found.push(maker);
            }
        }
    }
    found
}
