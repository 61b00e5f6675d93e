//! A scatter: in order by one invocation, atomically, or by a workgroup in which updates that meet take turns.

use gantry_plan::kernel::{Binary, Function, Index, Memory, NodeId, Operation, Stage, Type, Unary};
use gantry_plan::launch::gpu::scatter::ScatterTiling;

use super::emitter::{Emitter, Point};
use super::memory::Write;
use super::position::Position;

pub fn emit(emit: &mut Emitter<'_>, tiling: &ScatterTiling) {
    let stage = &emit.part.stages[0];
    let Operation::Scatter { targets, index, guard, updates, combiner } = &stage.operation else { return };
    let (rows, length) = (stage.across.iter().product(), stage.along.iter().product());
    let scatter = Scatter { stage, targets, index, guard: *guard, updates, combiner, rows, length };
    match tiling {
        ScatterTiling::Serial { rows } => scatter.serial(emit, (*rows).into()),
        ScatterTiling::Atomic => scatter.atomic(emit),
        ScatterTiling::Turns => scatter.turns(emit),
    }
}

struct Scatter<'a> {
    stage: &'a Stage,
    targets: &'a [u32],
    index: &'a Index,
    guard: Option<NodeId>,
    updates: &'a [NodeId],
    combiner: &'a Function,
    rows: u64,
    length: u64,
}

struct Update {
    index: Position,
    /// Whether it is applied, where `None` always holds.
    guard: Option<String>,
    values: Vec<String>,
}

impl Scatter<'_> {
    fn serial(&self, emit: &mut Emitter<'_>, each: u64) {
        let invocation = &emit.group * emit.threads + &emit.thread;
        let inside = emit.code.is_below(&invocation, self.rows / each);
        emit.when(&inside, |emit| {
            let first = &emit.code.clamp(&invocation, self.rows / each) * each;
            let along = emit.code.open_loop("update", self.length);
            let updates: Vec<_> = (0..each).map(|row| self.update(emit, &(first.clone() + row), &along)).collect();
            for alike in updates.chunk_by(|a, b| a.guard == b.guard) {
                emit.when(&alike[0].guard, |emit| self.apply(emit, alike));
            }
            emit.code.close();
        });
    }

    fn atomic(&self, emit: &mut Emitter<'_>) {
        // The rows are a window's elements, so they go fastest, and neighbours update neighbours.
        let (along, row) = emit.code.divide(&(&emit.group * emit.threads + &emit.thread), self.rows);
        let update = self.update(emit, &row, &along);
        let target = self.targets[0];
        let (element, ty) = (emit.kernel.arguments[target as usize].element, self.stage.nodes[self.updates[0]].ty);
        let value = &update.values[0];
        let builtin = match (self.combiner.as_binary(), ty) {
            _ if element.bytes() < 4 => None,
            (Some(Binary::Add), Type::I32 | Type::U32) => Some("atomicAdd"),
            (Some(Binary::Maximum), Type::U32) => Some("atomicMax"),
            (Some(Binary::Minimum), Type::U32) => Some("atomicMin"),
            (Some(Binary::And), _) => Some("atomicAnd"),
            (Some(Binary::Or), _) => Some("atomicOr"),
            (Some(Binary::Xor), _) => Some("atomicXor"),
            _ => None,
        };
        let (word, place) = emit.code.divide(&update.index, 4 / element.bytes().clamp(1, 4));
        let shift = &place * u64::from(element.bits());
        let exchange = |emit: &mut Emitter<'_>, pointer: &str| {
            if let Some(builtin) = builtin {
                return emit.code.line(format!("{builtin}({pointer}, bitcast<u32>({value}));"));
            }
            let seen = emit.code.var("seen", &format!("atomicLoad({pointer})"));
            emit.code.open("loop");
            let old = match element.bytes() {
                4 => emit.scalars.unary(Unary::Bitcast, Type::U32, ty, &seen),
                _ => emit.unpack(element, &seen, &shift),
            };
            let new = emit.apply(self.combiner, &[old, value.clone()]).remove(0);
            let new = match element.bytes() {
                4 => emit.scalars.unary(Unary::Bitcast, ty, Type::U32, &new),
                _ => format!(
                    "insertBits({seen}, {}, {}, {})",
                    emit.pack(element, &new),
                    emit.code.atom(&shift),
                    element.bits()
                ),
            };
            let attempt = emit.code.fresh("attempt", &format!("atomicCompareExchangeWeak({pointer}, {seen}, {new})"));
            emit.when(&Some(format!("{attempt}.exchanged")), |emit| emit.code.line("break;"));
            emit.code.line(format!("{seen} = {attempt}.old_value;"));
            emit.code.close();
        };
        emit.when(&update.guard, |emit| emit.with_atomic(target, &word, exchange));
    }

    /// In each round, the earliest of the waiting updates whose indices hash alike is applied.
    fn turns(&self, emit: &mut Emitter<'_>) {
        let (threads, places) = (emit.threads, 2 * emit.threads.next_power_of_two());
        let claims = emit.shared("claims", "atomic<u32>", 4, places);
        let losers = emit.shared("losers", "atomic<u32>", 4, 1);
        let unfinished = emit.shared("unfinished", "u32", 4, 1);
        let thread = emit.code.atom(&emit.thread);
        let along = &emit.code.open_loop("batch", self.length.div_ceil(threads)) * threads + &emit.thread;
        let update = self.update(emit, &emit.group.clone(), &along);
        let index = emit.code.atom(&update.index);
        let place = emit.code.fresh("place", &format!("({index} * 0x9e3779b1u) >> {}", 32 - places.ilog2()));
        let waits = emit.code.var("waits", update.guard.as_deref().unwrap_or("true"));
        let (while_waiting, if_first) = (Some(waits.clone()), Some(format!("{thread} == 0")));

        emit.code.open("loop");
        emit.code.line(format!("atomicStore(&{claims}[{place}], {threads}u);"));
        emit.when(&if_first, |emit| emit.code.line(format!("atomicStore(&{losers}[0], 0u);")));
        emit.barrier();
        emit.when(&while_waiting, |emit| {
            let contested = Some(format!("atomicMin(&{claims}[{place}], {thread}) != {threads}"));
            emit.when(&contested, |emit| emit.code.line(format!("atomicStore(&{losers}[0], 1u);")));
        });
        emit.barrier();
        emit.when(&Some(format!("{waits} && atomicLoad(&{claims}[{place}]) == {thread}")), |emit| {
            self.apply(emit, std::slice::from_ref(&update));
            emit.code.line(format!("{waits} = false;"));
        });
        emit.when(&if_first, |emit| emit.code.line(format!("{unfinished}[0] = atomicLoad(&{losers}[0]);")));
        emit.code.line("storageBarrier();");
        emit.when(&Some(format!("workgroupUniformLoad(&{unfinished}[0]) == 0")), |emit| emit.code.line("break;"));
        emit.code.close();
        emit.code.close();
    }

    /// The update at a place that may be beyond the edge.
    fn update(&self, emit: &mut Emitter<'_>, row: &Position, along: &Position) -> Update {
        let inside = emit.code.is_below(along, self.length);
        let (row, along) = (emit.code.clamp(row, self.rows), emit.code.clamp(along, self.length));
        let coordinates =
            [emit.code.coordinates(&row, &self.stage.across), emit.code.coordinates(&along, &self.stage.along)];
        let point = Point::at(coordinates.concat());
        let guard = self.guard.map(|guard| emit.value(self.stage, &point, guard));
        let (mut index, mut guard) = (emit.index(self.stage, &point, self.index), emit.code.both(&inside, &guard));
        // A constant index outside the array does not compile, even where it is never reached.
        let elements = emit.kernel.arguments[self.targets[0] as usize].elements;
        if index.terms.is_empty() && !index.is_below(elements) {
            (index, guard) = (Position::constant(0), Some(emit.code.fresh("applies", "false")));
        }
        Update { index, guard, values: emit.values(self.stage, &point, self.updates) }
    }

    /// Applies updates that meet no other.
    fn apply(&self, emit: &mut Emitter<'_>, updates: &[Update]) {
        let memories = self.targets.iter().map(|&target| Memory::Argument(target));
        let mut writes = Vec::new();
        for Update { index, values, .. } in updates {
            let old: Vec<String> = memories.clone().map(|memory| emit.load(memory, index, true)).collect();
            let new = memories.clone().zip(emit.apply(self.combiner, &[&old[..], values].concat()));
            writes.extend(new.map(|(memory, value)| Write { memory, index: index.clone(), value, guard: None }));
        }
        emit.store(writes);
    }
}
