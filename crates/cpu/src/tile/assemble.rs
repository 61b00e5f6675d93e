//! From a graph to operations on registers.

use gantry_plan::kernel::{self, Axes, Binary, Type};

use super::graph::{Access, Id, Kind, Source, Value};
use super::machine::{Address, Direct, Loop, Op, Register, Replicated};
use super::tiling::{Loops, Side, Tile};
use super::{Combiner, Graph, Needs, Nest, Space};
use crate::VectorSet;
use crate::simd::lanewise::{self, Function};
use crate::simd::{CHUNK, fold, moves};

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

/// A fold, by `routines` if there are any, and otherwise by its `combiner`.
pub struct Reduction<'a> {
    pub inputs: Vec<Id>,
    pub identity: Vec<Id>,
    /// Each is [`Graph::given`].
    pub results: Vec<Id>,
    pub routines: Option<fold::Routines>,
    pub combiner: Option<&'a kernel::Function>,
}

impl Graph<'_> {
    /// A nest that stores `sinks` at each point of `axes`, over regions no larger than `extents`.
    pub fn map(self, sinks: Vec<Sink>, axes: Axes, extents: &[u64], needs: &mut Needs) -> Nest {
        self.nest(sinks, &[], [axes, Axes::NONE, axes], extents, needs)
    }

    /// Like [`Self::map`], but takes the points of `along` one at a time and in order.
    pub fn in_order(self, sinks: Vec<Sink>, [across, along]: [Axes; 2], extents: &[u64], needs: &mut Needs) -> Nest {
        self.nest(sinks, &[], [across, along, across], extents, needs)
    }

    /// A nest that folds `along` at each point of `across`, and then stores `sinks`.
    pub fn reduce(
        self,
        sinks: Vec<Sink>,
        reductions: &[Reduction<'_>],
        [across, along]: [Axes; 2],
        extents: &[u64],
        needs: &mut Needs,
    ) -> Nest {
        self.nest(sinks, reductions, [across, along, across | along], extents, needs)
    }

    /// `function`, for up to `lanes` calls at once.
    pub fn combiner(&self, function: &kernel::Function, lanes: usize, needs: &mut Needs) -> Combiner {
        let mut assembler = Assembler::new(self.scope.set, 0);
        let combiner = assembler.combiner(self, function, (1, lanes));
        assembler.ask(needs);
        combiner
    }

    fn nest(
        mut self,
        mut sinks: Vec<Sink>,
        reductions: &[Reduction<'_>],
        [across, along, tileable]: [Axes; 3],
        extents: &[u64],
        needs: &mut Needs,
    ) -> Nest {
        // A load may leave its value where it lies, and an earlier store might overwrite that.
        for sink in sinks.iter_mut().skip(1) {
            if let Value { kind: Kind::Load(_), size, .. } = self.values[sink.value] {
                sink.value = self.apply(size, Function::Copy(size), [sink.value]);
            }
        }
        let stored: Vec<Id> = sinks.iter().flat_map(|sink| [sink.value].into_iter().chain(sink.access.extra)).collect();
        let folded = reductions.iter().flat_map(|fold| [&fold.inputs, &fold.identity, &fold.results]).flatten();
        let roots: Vec<Id> = folded.chain(&stored).copied().collect();
        let order = self.prepare(&roots);
        let values = &self.values;
        let loops = Loops { values, order: &order, sinks: &sinks, reductions, extents, across, along, tileable };
        let tile = loops.choose();

        // What needs a reduction's outcome goes in a section of its own, after the deepest.
        let (parallel, deepest) = (across.iter().count(), loops.axes().count());
        let last = if reductions.is_empty() { deepest } else { deepest + 1 };
        let mut depths = vec![0; values.len()];
        for &id in &order {
            let own = if let Kind::Given(_) = values[id].kind { last } else { loops.depth(&tile, values[id].axes) };
            depths[id] = values[id].kind.operands().iter().fold(own, |depth, &operand| depth.max(depths[operand]));
        }
        assert!(reductions.is_empty() || stored.iter().all(|&id| (values[id].axes & along).is_empty()));
        let mut order = order.clone();
        order.sort_by_key(|&id| depths[id]);

        let mut assembler = Assembler::new(self.scope.set, values.len());
        let stored_axes = if reductions.is_empty() { across | along } else { across };
        let directs = directs(values, &order, &sinks, &tile, |id| depths[id] == last, stored_axes);
        let mut sections: Vec<Vec<Op>> = (0..=deepest + 1).map(|_| Vec::new()).collect();
        let mut finishes = Vec::new();
        let emitted = assembler.emit(values, &order, &roots, &tile, (0, &depths), directs);
        emitted.into_iter().for_each(|(id, op)| sections[depths[id]].push(op));
        let (mut starts, mut folds) = (Vec::new(), Vec::new());
        for reduction in reductions {
            assert!(
                reduction.identity.iter().all(|&id| depths[id] <= parallel && (values[id].axes & along).is_empty())
            );
            let (fold, finish) = assembler.reduction(&self, reduction, &tile, across, &mut starts);
            folds.push(fold);
            finishes.extend(finish);
        }
        sections[parallel].extend(starts);
        sections[deepest].extend(folds);
        for sink in &sinks {
            let size = values[sink.value].size;
            sections[last].push(Op::Store {
                value: sink.value,
                to: address(&sink.access, size, &tile, 0),
                by_row: tile.rows.is_in(stored_axes),
                by_lane: tile.lanes.is_in(stored_axes),
                put: moves::storer(self.scope.set, size),
            });
        }
        finishes.extend(sections.pop().into_iter().flatten());

        let mut first = 0;
        let steps = loops.axes().zip(&sections).map(|(axis, before)| {
            first += before.len();
            Loop { axis, step: tile.step(axis) as i64, most: extents[axis] as i64, first }
        });
        let steps = steps.collect();
        assembler.ask(needs);
        let ops = sections.into_iter().flatten().collect();
        Nest { ops, finishes, loops: steps, parallel, tile, views: assembler.slots, register_bytes: assembler.top }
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

fn address(access: &Access, size: usize, tile: &Tile, first_slot: usize) -> Address {
    Address {
        source: access.source.clone(),
        size,
        row: access.affine.stride(tile.rows.axis),
        lane: access.affine.stride(tile.lanes.axis),
        affine: access.affine.clone(),
        extra: access.extra.map(|extra| first_slot + extra),
    }
}

/// For each value, the place where it may be computed straight into the array that it is stored to.
fn directs(
    values: &[Value],
    order: &[Id],
    sinks: &[Sink],
    tile: &Tile,
    is_innermost: impl Fn(Id) -> bool,
    stored_axes: Axes,
) -> Vec<Option<Box<Direct>>> {
    let mut directs: Vec<_> = values.iter().map(|_| None).collect();
    let position = |id: Id| order.iter().position(|&other| other == id);
    let loads = |source: &Source| {
        order.iter().any(|&id| matches!(&values[id].kind, Kind::Load(load) if load.source == *source))
    };
    let stores_a_load = sinks.iter().any(|sink| matches!(values[sink.value].kind, Kind::Load(_)));
    for Sink { value, access } in sinks {
        let fills = |side: Side| side.is_in(values[*value].axes) == side.is_in(stored_axes);
        let is_known = |extra: Id| {
            position(extra) < position(*value)
                && !tile.rows.is_in(values[extra].axes)
                && !tile.lanes.is_in(values[extra].axes)
        };
        let is_whole = fills(tile.rows) && fills(tile.lanes) && tile.lanes.is_in(stored_axes);
        if is_whole
            && is_innermost(*value)
            && access.affine.stride(tile.lanes.axis) == 1
            && access.extra.is_none_or(is_known)
        {
            directs[*value] = Some(Box::new(Direct {
                to: address(access, values[*value].size, tile, 0),
                is_last: order.last() == Some(value) && !stores_a_load,
                is_loaded: loads(&access.source),
            }));
        }
    }
    directs
}

struct Assembler {
    set: VectorSet,
    slots: usize,
    /// The register bytes in use.
    top: usize,
}

impl Assembler {
    fn new(set: VectorSet, slots: usize) -> Self {
        Self { set, slots, top: 0 }
    }

    fn ask(&self, needs: &mut Needs) {
        needs.views = needs.views.max(self.slots);
        needs.register_bytes = needs.register_bytes.max(self.top);
    }

    /// A register out of `free`, or a new one, with its bytes.
    fn register(
        &mut self,
        (slot, size): (usize, usize),
        tile: &Tile,
        (by_row, by_lane): (bool, bool),
        free: &mut Vec<(usize, usize)>,
    ) -> (Register, usize) {
        let row = size * if by_lane { tile.lanes.size.next_multiple_of(CHUNK) } else { CHUNK };
        let bytes = (row * if by_row { tile.rows.size } else { 1 }).next_multiple_of(64);
        let offset = match free.iter().rposition(|&(_, own)| own == bytes) {
            Some(at) => free.remove(at).0,
            None => {
                self.top += bytes;
                self.top - bytes
            }
        };
        (
            Register { slot, offset, row: if by_row { row as isize } else { 0 }, lane: if by_lane { size } else { 0 } },
            bytes,
        )
    }

    fn routine(&self, function: Function) -> lanewise::Routine {
        lanewise::routine(self.set, function).expect("the kernel was validated")
    }

    /// One operation for each value of `order` that is not given. A value's slot is its id plus `first_slot`.
    fn emit(
        &mut self,
        values: &[Value],
        order: &[Id],
        roots: &[Id],
        tile: &Tile,
        (first_slot, depths): (usize, &[usize]),
        mut directs: Vec<Option<Box<Direct>>>,
    ) -> Vec<(Id, Op)> {
        // A value that a deeper loop uses is kept for good.
        let mut last_user = vec![None; values.len()];
        let mut kept = vec![false; values.len()];
        roots.iter().for_each(|&root| kept[root] = true);
        for (&id, &operand) in
            order.iter().flat_map(|id| values[*id].kind.operands().iter().map(move |operand| (id, operand)))
        {
            last_user[operand] = Some(id);
            kept[operand] |= depths[operand] != depths[id];
        }
        let (mut held, mut free, mut ops) = (vec![None; values.len()], Vec::new(), Vec::new());
        for &id in order {
            let Value { size, axes, ref kind } = values[id];
            let slot = first_slot + id;
            let mut register = || {
                let shape = (tile.rows.is_in(axes), tile.lanes.is_in(axes));
                let (register, bytes) = self.register((slot, size), tile, shape, &mut free);
                held[id] = Some((register.offset, bytes));
                register
            };
            let op = match kind {
                Kind::Given(_) => continue,
                Kind::Constant(bits) => Op::Constant { slot, lanes: Box::new(Replicated::new(size, *bits)) },
                Kind::Ramp(affine) => {
                    let strides = [tile.rows, tile.lanes].map(|side| affine.stride(side.axis) as i32);
                    Op::Ramp { out: register(), affine: affine.clone(), strides, fill: lanewise::ramp(self.set) }
                }
                Kind::Load(access) => {
                    let from = address(access, size, tile, first_slot);
                    Op::Load { out: register(), from, fetch: moves::loader(self.set, size) }
                }
                Kind::Apply(function, operands) => Op::Apply {
                    out: register(),
                    operands: operands.map(|operand| first_slot + operand),
                    direct: directs.get_mut(id).and_then(Option::take),
                    routine: self.routine(*function),
                },
            };
            ops.push((id, op));
            for operand in distinct(kind.operands()).filter(|&operand| last_user[operand] == Some(id) && !kept[operand])
            {
                free.extend(held[operand]);
            }
        }
        ops
    }

    /// The operation that folds a tile in, and the one that ends the fold. Those that begin it go to `starts`.
    fn reduction(
        &mut self,
        graph: &Graph<'_>,
        reduction: &Reduction<'_>,
        tile: &Tile,
        across: Axes,
        starts: &mut Vec<Op>,
    ) -> (Op, Option<Op>) {
        let Reduction { inputs, identity, results, routines, combiner } = reduction;
        let (by_row, by_lane) = (tile.rows.is_in(across), tile.lanes.is_in(across));
        let shape = if routines.is_some() { (by_row, by_lane) } else { (true, true) };
        for (&result, &identity) in results.iter().zip(identity) {
            let size = graph.values[result].size;
            let (out, _) = self.register((result, size), tile, shape, &mut Vec::new());
            starts.push(Op::Apply {
                out,
                operands: [identity; 3],
                direct: None,
                routine: self.routine(Function::Copy(size)),
            });
        }
        match (routines, combiner) {
            (Some(routines), _) => {
                let (sums, inputs) = (results[0], [inputs[0], inputs[inputs.len() - 1]]);
                let fold = Op::Fold { sums, inputs, routine: if by_lane { routines.down } else { routines.along } };
                (fold, (!by_lane).then_some(Op::Finish { sums, routine: routines.finish }))
            }
            (None, Some(function)) => {
                let [fold, finish] =
                    [(); 2].map(|()| Box::new(self.combiner(graph, function, (tile.rows.size, tile.lanes.size))));
                let fold = Op::Combine { sums: results.clone(), inputs: inputs.clone(), combiner: fold };
                (fold, Some(Op::Collapse { sums: results.clone(), rows: !by_row, lanes: !by_lane, combiner: finish }))
            }
            (None, None) => unreachable!("a reduction has routines or a combiner"),
        }
    }

    fn combiner(&mut self, outer: &Graph<'_>, function: &kernel::Function, (rows, lanes): (usize, usize)) -> Combiner {
        let tile = Tile { rows: Side { axis: Some(0), size: rows }, lanes: Side { axis: Some(1), size: lanes } };
        let mut graph = Graph::new(outer.scope);
        let given = function.parameters.iter().enumerate().map(|(at, &ty)| graph.given(at, ty, Axes::below(2)));
        let parameters: Vec<Id> = given.collect();
        let mut results = graph.call(function, &parameters);
        // Storing one result must not change a parameter that is another.
        for result in results.iter_mut().filter(|result| parameters.contains(result)) {
            let size = graph.values[*result].size;
            *result = graph.apply(size, Function::Copy(size), [*result]);
        }
        let (order, first_slot, values) = (graph.prepare(&results), self.slots, &graph.values);
        self.slots += values.len();
        let ops = self.emit(values, &order, &results, &tile, (first_slot, &vec![0; values.len()]), Vec::new());
        let result = |&id: &Id| (first_slot + id, values[id].size, moves::storer(self.set, values[id].size));
        Combiner {
            ops: ops.into_iter().map(|(_, op)| op).collect(),
            parameters: parameters.iter().map(|&id| (first_slot + id, values[id].size)).collect(),
            results: results.iter().map(result).collect(),
            lanes,
            views: self.slots,
            register_bytes: self.top,
        }
    }
}
