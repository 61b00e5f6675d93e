//! Shares a few long rows of a scan, sort or scatter among many workgroups, by making several kernels of one.

use gantry_hlo::{ArrayShape, Direction, ElementType, InstructionRef};

use super::Fuser;
use super::draft::{Draft, loaded, single, written};
use super::rebuild::{Rebuild, same_axes, stage_of};
use super::split::element_of;
use crate::device::DeviceKind;
use crate::kernel::{Axes, Binary, Fold, Function, Index, Memory, Node, NodeId, Operation, Stage, Store, Type};
use crate::launch::gpu::{piece_length, volume};
use crate::lower::{Builder, binary_function};
use crate::program::{Source, Unfused, ValueId};

/// The stages of each kernel in turn, one for each of its parts.
type Kernels = Vec<Vec<Stage>>;

/// Temporaries with the same rows as the stage, one for each value of a record.
#[derive(Clone)]
struct Table {
    columns: Vec<(ValueId, Type)>,
    /// The first element of a row, from the `across` axes.
    row: Index,
    length: u64,
}

/// Equal pieces of every row, as one more `across` axis.
struct Pieces {
    across: Vec<u64>,
    length: u64,
    /// A piece's number in its row.
    number: Index,
    /// The position within a piece.
    within: Index,
    /// What the stage's own axes become.
    axes: Vec<Index>,
}

impl Fuser<'_> {
    /// The kernels that take the draft's place, if several do better.
    pub(super) fn share_rows(&mut self, draft: &Draft) -> Option<Vec<Draft>> {
        let [stage] = draft.parts[0].stages.as_slice() else { return None };
        let points = volume(&stage.extents(&[]));
        let reads_updated = loaded(stage).any(|value| draft.updates.iter().any(|&(_, new)| new == value));
        if self.device.kind == DeviceKind::Cpu
            || reads_updated
            || points >> 30 > 0
            || stage.across.len() + 2 >= Axes::MOST
        {
            return None;
        }
        let (known, at) = (self.values.len(), draft.instructions[0]);
        let kernels = self.shared(stage, at)?;
        let binds = |stages: &Vec<Stage>| self.can_bind(stages.iter().flat_map(|it| loaded(it).chain(written(it))));
        kernels.iter().all(binds).then_some(())?;

        let mut draft = draft.clone();
        draft.apart.extend((known..self.values.len()).map(|value| (ValueId::new(value), Unfused::Split)));
        let mut drafts: Vec<Draft> = Vec::new();
        for stages in kernels {
            // A table that is scattered to takes the place of the one that the kernel before has cleared.
            let cleared = drafts.last().into_iter().flat_map(|before| before.stages().flat_map(written));
            let scattered =
                stages.iter().filter(|it| matches!(it.operation, Operation::Scatter { .. })).flat_map(written);
            let updates = cleared.zip(scattered).collect();
            drafts.push(Draft { parts: stages.into_iter().map(single).collect(), updates, ..draft.clone() });
        }
        drafts.last_mut()?.updates = draft.updates;
        Some(drafts)
    }

    fn shared(&mut self, stage: &Stage, at: InstructionRef) -> Option<Kernels> {
        let piece = piece_length(stage, self.device)?;
        match &stage.operation {
            Operation::Scan(fold) => Some(self.scan(stage, fold, fold.combiner.as_binary()?, piece, at)),
            Operation::Sort { inputs, comparator, keep } => {
                Some(self.sort(stage, inputs, comparator, *keep, piece, at))
            }
            Operation::Scatter { .. } => self.scatter(stage, at),
            _ => None,
        }
    }

    /// Folds each piece, scans those totals, and scans each piece again from the total before it.
    fn scan(&mut self, stage: &Stage, fold: &Fold, op: Binary, piece: u64, at: InstructionRef) -> Kernels {
        let (ty, pieces) = (stage.nodes[fold.inputs[0]].ty, Pieces::of(stage, piece));
        let [totals, carries] = [(); 2].map(|()| self.table(stage, &[ty], stage.along[0] / piece, at));

        let mut builder = pieces[0].builder();
        let (mut operation, _) = Rebuild { axes: &pieces[0].axes, ..Rebuild::default() }.copy(stage, &mut builder);
        if let Operation::Scan(fold) = operation {
            operation = Operation::Reduce(vec![fold]);
        }
        let stores = totals.store_results(&mut builder, &pieces[0].number);
        let first = stage_of(builder, pieces[0].across.clone(), vec![piece], operation, stores);

        let (mut builder, along) = (Builder::new([&stage.across[..], &[totals.length]].concat()), along_of(stage));
        let (inputs, identity) = (totals.load(&mut builder, &along, None), vec![builder.identity(op, ty)]);
        let operation = Operation::Scan(Fold { inputs, identity, combiner: binary_function(op, ty) });
        let stores = carries.store_results(&mut builder, &along);
        let second = stage_of(builder, stage.across.clone(), vec![totals.length], operation, stores);

        let last = pieces.iter().map(|pieces| {
            let (mut builder, before) = (pieces.builder(), pieces.number.clone().shifted(-1));
            let exists = builder.in_range(&before, carries.length as i64);
            let (carry, identity) = (carries.load(&mut builder, &before, exists)[0], builder.identity(op, ty));
            let (carry, own) = (builder.guarded(exists, carry, identity), builder.push(ty, Node::Result(0)));
            let results = [builder.binary(op, carry, own)];
            let (operation, stores) =
                Rebuild { axes: &pieces.axes, results: &results, ..Rebuild::default() }.copy(stage, &mut builder);
            stage_of(builder, pieces.across.clone(), vec![pieces.length], operation, stores)
        });
        vec![vec![first], vec![second], last.collect()]
    }

    /// Sorts each piece. What is kept of them is sorted again if that is little, and otherwise merged in passes.
    fn sort(
        &mut self,
        stage: &Stage,
        inputs: &[NodeId],
        comparator: &Function,
        keep: u64,
        piece: u64,
        at: InstructionRef,
    ) -> Kernels {
        let types: Vec<Type> = inputs.iter().map(|&input| stage.nodes[input].ty).collect();
        let (length, along, axes) = (stage.along[0], along_of(stage), same_axes(stage.across.len() + 1));
        let kept = if keep <= piece / 4 { keep } else { piece };
        let mut table = self.table(stage, &types, length / piece * kept + kept.min(length % piece), at);
        let first = Pieces::of(stage, piece).into_iter().map(|pieces| {
            let mut builder = pieces.builder();
            let (mut operation, _) = Rebuild { axes: &pieces.axes, ..Rebuild::default() }.copy(stage, &mut builder);
            if let Operation::Sort { keep, .. } = &mut operation {
                *keep = kept.min(pieces.length);
            }
            let stores = table.store_results(&mut builder, &pieces.within.plus(&pieces.number, kept as i64));
            stage_of(builder, pieces.across, vec![pieces.length], operation, stores)
        });
        let mut kernels = vec![first.collect()];

        if kept < piece {
            let mut builder = Builder::new([&stage.across[..], &[table.length]].concat());
            let (_, stores) = Rebuild { axes: &axes, ..Rebuild::default() }.copy(stage, &mut builder);
            let inputs = table.load(&mut builder, &along, None);
            let operation = Operation::Sort { inputs, comparator: comparator.clone(), keep };
            let rest = stage_of(builder, stage.across.clone(), vec![table.length], operation, stores);
            kernels.extend(self.shared(&rest, at).unwrap_or_else(|| vec![vec![rest]]));
            return kernels;
        }
        for width in (0..).map(|pass| piece << pass).take_while(|&width| width < length) {
            let is_last = 2 * width >= length;
            let across = [&stage.across[..], &[if is_last { keep } else { length }]].concat();
            let mut builder = Builder::new(across.clone());
            let results = table.merged(&mut builder, comparator, width, &along);
            let stores = if is_last {
                Rebuild { axes: &axes, results: &results, ..Rebuild::default() }.copy(stage, &mut builder).1
            } else {
                table = self.table(stage, &types, length, at);
                table.store(&along, results)
            };
            kernels.push(vec![stage_of(builder, across, Vec::new(), Operation::Map, stores)]);
        }
        kernels
    }

    /// Where updates overwrite, only the last for each element matters. A first scatter finds it, and the second then
    /// has no two that meet.
    fn scatter(&mut self, stage: &Stage, at: InstructionRef) -> Option<Kernels> {
        let Operation::Scatter { targets, combiner, .. } = &stage.operation else { return None };
        let mut updates = combiner.results.iter().zip(targets.len() as u32..);
        let overwrites = updates.all(|(&result, number)| combiner.nodes[result].node == Node::Parameter(number));
        let (elements, extents) = (self.values[ValueId(targets[0])].shape.elements(), stage.extents(&[]));
        (overwrites && elements / 16 <= volume(&extents)).then_some(())?;
        let [cleared, latest] =
            [(); 2].map(|()| self.add_value(ArrayShape::new(ElementType::U32, [elements]), at, Source::Variable).0);

        let mut builder = Builder::new(vec![elements]);
        let zero =
            Store { memory: Memory::Argument(cleared), index: Index::axis(0), value: builder.number(Type::U32, 0) };
        let clear = stage_of(builder, vec![elements], Vec::new(), Operation::Map, vec![zero]);

        let mut builder = Builder::new(extents.clone());
        let copied = Rebuild { axes: &same_axes(extents.len()), ..Rebuild::default() }.copy(stage, &mut builder);
        let (Operation::Scatter { targets, index, guard, updates, combiner }, _) = copied else { return None };
        let turn = builder.value_of(&row_major(&stage.along, stage.across.len()));
        let turn = builder.bitcast(Type::U32, turn);
        let greatest = Operation::Scatter {
            targets: vec![latest],
            index: index.clone(),
            guard,
            updates: vec![turn],
            combiner: binary_function(Binary::Maximum, Type::U32),
        };
        let mut find = Stage { nodes: builder.nodes.clone(), operation: greatest, ..stage.clone() };
        find.remove_dead();

        let last = builder.load(Type::U32, Memory::Argument(latest), index.clone(), guard);
        let is_last = builder.compare(Direction::Eq, last, turn);
        let guard = builder.both(guard, Some(is_last));
        let operation = Operation::Scatter { targets, index, guard, updates, combiner };
        Some(vec![vec![clear], vec![find], vec![stage_of(builder, extents, Vec::new(), operation, Vec::new())]])
    }

    fn table(&mut self, stage: &Stage, types: &[Type], length: u64, at: InstructionRef) -> Table {
        let shape = |ty| ArrayShape::new(element_of(ty), [&stage.across[..], &[length]].concat());
        let columns = types.iter().map(|&ty| (self.add_value(shape(ty), at, Source::Variable), ty)).collect();
        Table { columns, row: row_major(&stage.across, 0).times(length as i64), length }
    }
}

impl Pieces {
    /// The whole pieces, and then the shorter one that is left over, if any.
    fn of(stage: &Stage, length: u64) -> Vec<Self> {
        let (rank, count, rest) = (stage.across.len(), stage.along[0] / length, stage.along[0] % length);
        let pieces = |extent: Option<u64>, own_length: u64, number: Index| {
            let across: Vec<u64> = stage.across.iter().copied().chain(extent).collect();
            let within = Index::axis(across.len());
            let axes = same_axes(rank).into_iter().chain([within.clone().plus(&number, length as i64)]).collect();
            Self { across, length: own_length, number, within, axes }
        };
        let left_over = (rest > 0).then(|| pieces(None, rest, Index::constant(count as i64)));
        [pieces(Some(count), length, Index::axis(rank))].into_iter().chain(left_over).collect()
    }

    fn builder(&self) -> Builder {
        Builder::new([&self.across[..], &[self.length]].concat())
    }
}

impl Table {
    fn load(&self, builder: &mut Builder, position: &Index, guard: Option<NodeId>) -> Vec<NodeId> {
        let index = self.row.clone().plus(position, 1);
        self.columns
            .iter()
            .map(|&(value, ty)| builder.load(ty, Memory::Argument(value.0), index.clone(), guard))
            .collect()
    }

    fn store(&self, position: &Index, record: Vec<NodeId>) -> Vec<Store> {
        let index = self.row.clone().plus(position, 1);
        let store = |(&(column, _), value): (&(ValueId, Type), _)| Store {
            memory: Memory::Argument(column.0),
            index: index.clone(),
            value,
        };
        self.columns.iter().zip(record).map(store).collect()
    }

    fn store_results(&self, builder: &mut Builder, position: &Index) -> Vec<Store> {
        let results = self.columns.iter().zip(0..).map(|(&(_, ty), number)| builder.push(ty, Node::Result(number)));
        self.store(position, results.collect())
    }

    /// The record at `position` once each pair of sorted runs of `width` is merged.
    ///
    /// Bisection finds the first record of the left run that is not among the outputs before this one.
    fn merged(&self, builder: &mut Builder, comparator: &Function, width: u64, position: &Index) -> Vec<NodeId> {
        let (width, length) = (width as i64, self.length as i64);
        let start = builder.divide(position, 2 * width).0.times(2 * width);
        let [left_end, right_end] = [width, 2 * width].map(|reach| {
            let end = builder.value_of(&start.clone().shifted(reach));
            builder.binary_with(Binary::Minimum, end, length)
        });
        let (output, start) = (builder.value_of(position), builder.value_of(&start));
        // The heads of the two runs lie at positions that add up to this.
        let sum = builder.binary(Binary::Add, output, left_end);
        let record = |builder: &mut Builder, position: NodeId| {
            let position = builder.clamped(position, 0, length - 1);
            self.load(builder, &position, None)
        };
        let precedes = |builder: &mut Builder, a: &[NodeId], b: &[NodeId]| {
            let arguments: Vec<NodeId> = a.iter().zip(b).flat_map(|(&a, &b)| [a, b]).collect();
            applied(builder, comparator, &arguments)
        };

        let low = builder.binary(Binary::Subtract, sum, right_end);
        let (mut left, high) =
            (builder.binary(Binary::Maximum, low, start), builder.binary(Binary::Minimum, output, left_end));
        for step in (0..=width.ilog2()).rev().map(|bit| 1 << bit) {
            let (tried, next) =
                (builder.binary_with(Binary::Add, left, step - 1), builder.binary_with(Binary::Add, left, step));
            let rival = builder.binary(Binary::Subtract, sum, next);
            let (a, b) = (record(builder, tried), record(builder, rival));
            let (is_later, is_beyond) = (precedes(builder, &b, &a), builder.compare(Direction::Gt, next, high));
            let stays = builder.binary(Binary::Or, is_later, is_beyond);
            left = builder.select(stays, left, next);
        }
        let right = builder.binary(Binary::Subtract, sum, left);
        let (a, b) = (record(builder, left), record(builder, right));
        let (is_first, exists) = (precedes(builder, &b, &a), builder.compare(Direction::Lt, right, right_end));
        let (wins, is_alone) =
            (builder.binary(Binary::And, is_first, exists), builder.compare(Direction::Ge, left, left_end));
        let takes_right = builder.binary(Binary::Or, wins, is_alone);
        a.into_iter().zip(b).map(|(a, b)| builder.select(takes_right, b, a)).collect()
    }
}

fn along_of(stage: &Stage) -> Index {
    Index::axis(stage.across.len())
}

/// The number of a point in a box whose axes begin at `first`.
fn row_major(extents: &[u64], first: usize) -> Index {
    let axes = extents.iter().zip(first..);
    axes.fold(Index::default(), |number, (&extent, axis)| Index::axis(axis).plus(&number, extent as i64))
}

/// A function's first result.
fn applied(builder: &mut Builder, function: &Function, arguments: &[NodeId]) -> NodeId {
    let mut ids: Vec<NodeId> = Vec::with_capacity(function.nodes.len());
    for scalar in &function.nodes {
        let new = |old: NodeId| ids[old.index()];
        ids.push(match scalar.node {
            Node::Parameter(number) => arguments[number as usize],
            Node::Unary(op, a) => builder.cast(op, scalar.ty, new(a)),
            Node::Binary(op, a, b) => builder.binary(op, new(a), new(b)),
            Node::Compare(direction, a, b) => builder.compare(direction, new(a), new(b)),
            Node::Select(a, b, c) => builder.select(new(a), new(b), new(c)),
            _ => builder.push(scalar.ty, scalar.node.clone()),
        });
    }
    ids[function.results[0].index()]
}
