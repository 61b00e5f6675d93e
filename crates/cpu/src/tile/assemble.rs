//! From a graph to a nest: its loops, and the section of them that each operation goes in.

use gantry_plan::kernel::{self, Axes, Binary, Memory, Type};

use super::cluster::clusters;
use super::emit::{Body, Emitter, Step, address};
use super::graph::{Access, Id, Kind, Source, Value};
use super::machine::{Loop, Op};
use super::tiling::{Loops, Side, Tile};
use super::{Combiner, Graph, Needs, Nest, Space};
use crate::native::{Direction, MOST_ACCUMULATORS};
use crate::simd::fold::Kind::Dot;
use crate::simd::lanewise::Function;
use crate::simd::{fold, moves};

/// A value, and where it is stored.
pub struct Sink {
    pub value: Id,
    pub access: Access,
}

impl Sink {
    pub fn to(space: &Space, value: Id) -> Self {
        Self { value, access: space.into() }
    }
}

pub struct Reduction<'a> {
    pub inputs: Vec<Id>,
    pub identity: Vec<Id>,
    /// Each is [`Graph::given`].
    pub results: Vec<Id>,
    pub method: Method<'a>,
}

#[derive(Clone, Copy)]
pub enum Method<'a> {
    /// A dot has two inputs for its one result.
    Common(fold::Kind, fold::Routines),
    Combiner(&'a kernel::Function),
}

impl Graph<'_> {
    /// A nest that stores `sinks` at each point of `axes`, over regions no larger than `extents`.
    pub fn map(self, sinks: Vec<Sink>, axes: Axes, extents: &[u64], needs: &mut Needs) -> Nest {
        self.nest(sinks, Vec::new(), [axes, Axes::NONE, axes], extents, needs)
    }

    /// Like [`Self::map`], but takes the points of `along` one at a time and in order.
    pub fn in_order(self, sinks: Vec<Sink>, [across, along]: [Axes; 2], extents: &[u64], needs: &mut Needs) -> Nest {
        self.nest(sinks, Vec::new(), [across, along, across], extents, needs)
    }

    /// A nest that folds `along` at each point of `across`, and then stores `sinks`.
    pub fn reduce(
        self,
        sinks: Vec<Sink>,
        reductions: Vec<Reduction<'_>>,
        [across, along]: [Axes; 2],
        extents: &[u64],
        needs: &mut Needs,
    ) -> Nest {
        self.nest(sinks, reductions, [across, along, across | along], extents, needs)
    }

    /// `function`, for up to `lanes` calls at once.
    pub fn combiner(&self, function: &kernel::Function, lanes: usize, needs: &mut Needs) -> Combiner {
        let mut emitter = Emitter::new(self.scope.set, 0, needs);
        let combiner = self.combiner_in(&mut emitter, function, (1, lanes));
        emitter.finish();
        combiner
    }

    fn nest(
        mut self,
        mut sinks: Vec<Sink>,
        mut reductions: Vec<Reduction<'_>>,
        [across, along, tileable]: [Axes; 3],
        extents: &[u64],
        needs: &mut Needs,
    ) -> Nest {
        // A load may leave its value where it lies, and an earlier store might overwrite that.
        for sink in sinks.iter_mut().skip(1) {
            if let Value { kind: Kind::Load(_), axes, .. } = self.values[sink.value] {
                sink.value = self.spread(sink.value, axes);
            }
        }
        let has_lanes = (across | along).iter().any(|axis| extents[axis] > 1);
        let steps = if has_lanes { self.steps(&reductions, across | along) } else { Vec::new() };
        for reduction in reductions.iter_mut().filter(|it| steps.is_empty() && matches!(it.method, Method::Combiner(_)))
        {
            for input in &mut reduction.inputs {
                if self.values[*input].axes != across | along {
                    *input = self.spread(*input, across | along);
                }
            }
        }
        let stored: Vec<Id> = sinks.iter().flat_map(|sink| [sink.value].into_iter().chain(sink.access.extra)).collect();
        let inputs = reductions.iter().filter(|_| steps.is_empty()).flat_map(|fold| &fold.inputs);
        let read: Vec<Id> = reductions.iter().flat_map(|fold| &fold.identity).chain(inputs).copied().collect();
        let stepped = steps.iter().flat_map(|step| [step.accumulator, step.next]);
        let order = self.prepare(&stored.iter().chain(&read).copied().chain(stepped).collect::<Vec<_>>());
        let (values, is_stepped) = (&self.values, !steps.is_empty());
        let loops = Loops {
            values,
            order: &order,
            sinks: &sinks,
            reductions: &reductions,
            is_stepped,
            extents,
            across,
            along,
            tileable,
        };
        let (cycles, tile) = loops.choose();

        // What needs a reduction's outcome goes in a section of its own, after the deepest.
        let repeated = loops.repeated(&tile);
        let (parallel, deepest) = (repeated.iter().filter(|&&axis| across.contains(axis)).count(), repeated.len());
        let last = if reductions.is_empty() { deepest } else { deepest + 1 };
        let mut depths = vec![0; values.len()];
        for &id in &order {
            let own =
                if let Kind::Given(_) = values[id].kind { last } else { Loops::depth(&repeated, values[id].axes) };
            depths[id] = values[id].kind.operands().iter().fold(own, |depth, &operand| depth.max(depths[operand]));
        }
        let stored_axes = if reductions.is_empty() { across | along } else { across };
        assert!(stored.iter().all(|&id| values[id].axes.without(stored_axes).iter().all(|axis| !along.contains(axis))));
        let is_direct = |sink: &&Sink| {
            let fills = |side: Side| side.is_in(values[sink.value].axes) == side.is_in(stored_axes);
            let is_one_place =
                |extra: Id| !tile.rows.is_in(values[extra].axes) && !tile.lanes.is_in(values[extra].axes);
            (fills(tile.rows) && fills(tile.lanes) && depths[sink.value] == last)
                && sink.access.affine.stride(tile.lanes.axis) == i64::from(tile.lanes.is_in(stored_axes))
                && sink.access.extra.is_none_or(is_one_place)
        };
        let body = Body {
            values,
            first_slot: 0,
            tile: &tile,
            clusters: &clusters(values, &order, &depths, &tile),
            stored: &stored,
            read: &read,
            direct: sinks.iter().filter(is_direct).collect(),
            streams: sinks.iter().all(|sink| matches!(sink.access.source, Source::Argument(at) if self.scope.streams_to(Memory::Argument(at)))),
            steps: &steps,
            direction: [(tile.lanes, Direction::Along), (tile.rows, Direction::Down)]
                .into_iter()
                .find_map(|(side, direction)| side.is_in(along).then_some(direction)),
        };
        let mut emitter = Emitter::new(self.scope.set, values.len(), needs);
        let mut sections: Vec<Vec<Op>> = (0..=deepest + 1).map(|_| Vec::new()).collect();
        emitter.emit(&body).into_iter().for_each(|(depth, op)| sections[depth].push(op));
        let mut folding = Folding::default();
        if is_stepped {
            folding.folds.extend(sections[deepest].pop());
        }
        reductions.iter().for_each(|fold| self.reduction(&mut emitter, fold, &tile, across, is_stepped, &mut folding));
        let Folding { starts, folds, mut finishes } = folding;
        sections[parallel].extend(starts);
        sections[deepest].extend(folds);
        for sink in &sinks {
            let size = values[sink.value].size;
            sections[last].push(Op::Store {
                value: sink.value,
                to: address(&sink.access, size, values, &tile, 0),
                by_row: tile.rows.is_in(stored_axes),
                by_lane: tile.lanes.is_in(stored_axes),
                put: moves::storer(self.scope.set, size),
            });
        }
        finishes.extend(sections.pop().into_iter().flatten());
        emitter.finish();

        let mut first = 0;
        let loops = repeated.iter().zip(&sections).map(|(&axis, before)| {
            first += before.len();
            Loop { axis, step: tile.step(axis) as i64, first }
        });
        Nest {
            loops: loops.collect(),
            axes: (across | along).iter().map(|axis| (axis, extents[axis] as i64)).collect(),
            ops: sections.into_iter().flatten().collect(),
            finishes,
            cycles,
            parallel,
            tile,
            views: emitter.slots,
            register_bytes: emitter.top,
        }
    }

    /// What `sums` become by taking in `inputs`.
    pub fn step(&mut self, method: Method<'_>, sums: &[Id], inputs: &[Id]) -> Vec<Id> {
        let size = self.values[sums[0]].size;
        match method {
            Method::Common(Dot(ty), _) => {
                vec![self.apply(size, Function::MultiplyAdd(ty), [inputs[0], inputs[1], sums[0]])]
            }
            Method::Common(fold::Kind::Binary(op, ty), _) => {
                vec![self.apply(size, Function::Binary(op, ty), [sums[0], inputs[0]])]
            }
            Method::Combiner(function) => self.call(function, &[sums, inputs].concat()),
        }
    }

    /// Each accumulator's next value, or nothing unless generated code can compute them all.
    fn steps(&mut self, reductions: &[Reduction<'_>], axes: Axes) -> Vec<Step> {
        let mut steps = Vec::new();
        for Reduction { inputs, results, method, .. } in reductions {
            let sums: Vec<Id> = results.iter().map(|&result| self.accumulator(result, axes)).collect();
            let next = self.step(*method, &sums, inputs);
            let is_sum = matches!(method, Method::Common(Dot(_) | fold::Kind::Binary(Binary::Add, Type::F32), _));
            for ((&result, accumulator), next) in results.iter().zip(sums).zip(next) {
                steps.push(Step { result, accumulator, next, is_sum });
            }
        }
        let mut is_carried = vec![false; self.values.len()];
        for (id, Value { kind, .. }) in self.values.iter().enumerate() {
            is_carried[id] = matches!(kind, Kind::Accumulator(_)) || kind.operands().iter().any(|&it| is_carried[it]);
        }
        let is_native = self.values.iter().zip(&is_carried).all(|(value, is_carried)| value.is_native || !is_carried);
        let is_possible =
            is_native && steps.len() <= MOST_ACCUMULATORS && steps.iter().all(|step| is_carried[step.next]);
        if is_possible { steps } else { Vec::new() }
    }

    fn reduction(
        &self,
        emitter: &mut Emitter<'_>,
        Reduction { inputs, identity, results, method }: &Reduction<'_>,
        tile: &Tile,
        across: Axes,
        is_stepped: bool,
        folding: &mut Folding,
    ) {
        let (by_row, by_lane) = (tile.rows.is_in(across), tile.lanes.is_in(across));
        // A precompiled combiner folds into a whole tile of accumulators.
        let is_whole = !is_stepped && matches!(method, Method::Combiner(_));
        let rows = (by_row || is_whole).then_some(tile.rows.size);
        let width = (!by_lane && !is_whole).then_some(emitter.width);
        let lanes = width.unwrap_or(tile.lanes.size);
        for (&result, &identity) in results.iter().zip(identity) {
            let size = self.values[result].size;
            let (out, _) = emitter.register(result, size, [rows, Some(lanes)]);
            folding.starts.push(Op::Begin { out, identity, width, copy: emitter.routine(Function::Copy(size)) });
        }
        match *method {
            Method::Common(_, routines) => {
                let (sums, inputs) = (results[0], [inputs[0], inputs[inputs.len() - 1]]);
                let routine = if by_lane { routines.down } else { routines.along };
                folding.folds.extend((!is_stepped).then_some(Op::Fold { sums, inputs, routine }));
                folding.finishes.extend(width.map(|width| Op::Finish { sums, width, routine: routines.finish }));
            }
            Method::Combiner(function) => {
                let mut combiner = || Box::new(self.combiner_in(emitter, function, (rows.unwrap_or(1), lanes)));
                if is_whole {
                    folding.folds.push(Op::Combine {
                        sums: results.clone(),
                        inputs: inputs.clone(),
                        combiner: combiner(),
                    });
                }
                if is_whole || !by_lane {
                    let sides = (!by_row, !by_lane);
                    folding.finishes.push(Op::Collapse { sums: results.clone(), sides, width, combiner: combiner() });
                }
            }
        }
    }

    fn combiner_in(
        &self,
        emitter: &mut Emitter<'_>,
        function: &kernel::Function,
        (rows, lanes): (usize, usize),
    ) -> Combiner {
        let tile = Tile { rows: Side { axis: Some(0), size: rows }, lanes: Side { axis: Some(1), size: lanes } };
        let mut graph = Graph::new(self.scope);
        let given = function.parameters.iter().enumerate().map(|(at, &ty)| graph.given(at, ty, Axes::below(2)));
        let parameters: Vec<Id> = given.collect();
        let mut results = graph.call(function, &parameters);
        // Storing one result must not change a parameter that is another.
        for result in results.iter_mut().filter(|result| parameters.contains(result)) {
            *result = graph.spread(*result, Axes::below(2));
        }
        let (order, first_slot, values) = (graph.prepare(&results), emitter.slots, &graph.values);
        emitter.slots += values.len();
        let ops = emitter.emit(&Body {
            values,
            first_slot,
            tile: &tile,
            clusters: &clusters(values, &order, &vec![0; values.len()], &tile),
            stored: &results,
            read: &[],
            direct: Vec::new(),
            streams: false,
            steps: &[],
            direction: None,
        });
        let result = |&id: &Id| (first_slot + id, values[id].size, moves::storer(emitter.set, values[id].size));
        Combiner {
            ops: ops.into_iter().map(|(_, op)| op).collect(),
            parameters: parameters.iter().map(|&id| (first_slot + id, values[id].size)).collect(),
            results: results.iter().map(result).collect(),
            lanes,
            views: emitter.slots,
            register_bytes: emitter.top,
        }
    }

    /// Fuses multiplies into adds, and returns the values that `roots` then need.
    fn prepare(&mut self, roots: &[Id]) -> Vec<Id> {
        let uses = self.uses(roots);
        for id in 0..self.values.len() {
            let Kind::Apply(Function::Binary(op, ty @ (Type::F32 | Type::F64)), [a, b, _]) = self.values[id].kind
            else {
                continue;
            };
            let product = |factor: Id| match self.values[factor] {
                Value { kind: Kind::Apply(Function::Binary(Binary::Multiply, own), [x, y, _]), axes, .. } => {
                    (own == ty && uses[factor] == 1 && a != b && axes == self.values[id].axes).then_some((x, y))
                }
                _ => None,
            };
            self.values[id].kind = match (op, product(a), product(b)) {
                (Binary::Add, _, Some((x, y))) => Kind::Apply(Function::MultiplyAdd(ty), [x, y, a]),
                (Binary::Add, Some((x, y)), _) => Kind::Apply(Function::MultiplyAdd(ty), [x, y, b]),
                (Binary::Subtract, _, Some((x, y))) => Kind::Apply(Function::SubtractProduct(ty), [x, y, a]),
                (Binary::Subtract, Some((x, y)), _) => Kind::Apply(Function::MultiplySubtract(ty), [x, y, b]),
                _ => continue,
            };
        }
        let uses = self.uses(roots);
        (0..uses.len()).filter(|&id| uses[id] > 0).collect()
    }

    /// How many live values and roots use each value.
    fn uses(&self, roots: &[Id]) -> Vec<usize> {
        let mut uses = vec![0; self.values.len()];
        roots.iter().for_each(|&root| uses[root] += 1);
        for id in (0..uses.len()).rev() {
            if uses[id] > 0 {
                distinct(self.values[id].kind.operands()).for_each(|operand| uses[operand] += 1);
            }
        }
        uses
    }
}

fn distinct(ids: &[Id]) -> impl Iterator<Item = Id> {
    ids.iter().enumerate().filter(|&(at, id)| !ids[..at].contains(id)).map(|(_, &id)| id)
}

/// The operations that begin a nest's folds, those that take in a tile, and those that end them.
#[derive(Default)]
struct Folding {
    starts: Vec<Op>,
    folds: Vec<Op>,
    finishes: Vec<Op>,
}
