//! From clusters of values to operations, with their registers.

use rustc_hash::FxHashMap;

use super::cluster::Cluster;
use super::graph::{Access, Id, Kind, Value};
use super::machine::{Address, Direct, Native, Op, Register, Replicated};
use super::tiling::Tile;
use super::{Needs, Sink};
use crate::VectorSet;
use crate::native::{self, Direction, Generator, Instruction, Program, Source, Stream, spell};
use crate::simd::lanewise::{self, Function};
use crate::simd::word::Primitive;
use crate::simd::{CHUNK, moves};

/// An accumulator of a fold that generated code keeps.
#[derive(Clone, Copy)]
pub struct Step {
    /// The given value whose view holds it between calls.
    pub result: Id,
    pub accumulator: Id,
    pub next: Id,
    pub is_sum: bool,
}

/// What is to be emitted. A value's slot is its id plus `first_slot`.
pub struct Body<'a> {
    pub values: &'a [Value],
    pub first_slot: usize,
    pub tile: &'a Tile,
    pub clusters: &'a [Cluster],
    /// Values that are stored afterwards, and those that are read afterwards a chunk at a time.
    pub stored: &'a [Id],
    pub read: &'a [Id],
    /// Those of the sinks whose values may be computed in their place, if they are known by then.
    pub direct: Vec<&'a Sink>,
    /// Whether all that it stores should go past the cache.
    pub streams: bool,
    pub steps: &'a [Step],
    /// `None` if each point has its own accumulator.
    pub direction: Option<Direction>,
}

/// How the rest of a nest uses a value.
#[derive(Clone, Copy, Default)]
struct Usage {
    cluster: Option<usize>,
    /// The last other cluster that reads it.
    last_reader: Option<usize>,
    /// A deeper loop or a later operation reads it, so its register is never used for another.
    is_kept: bool,
    /// A precompiled routine reads it, which takes a whole chunk even of a shorter row.
    is_chunked: bool,
}

impl Usage {
    fn needs_view(self) -> bool {
        self.is_kept || self.last_reader.is_some()
    }
}

impl Body<'_> {
    fn usages(&self) -> Vec<Usage> {
        let mut usages = vec![Usage::default(); self.values.len()];
        for (at, cluster) in self.clusters.iter().enumerate() {
            for &id in &cluster.members {
                usages[id].cluster = Some(at);
                for &operand in self.values[id].kind.operands() {
                    let (usage, kind) = (&mut usages[operand], &self.values[operand].kind);
                    if cluster.is_native && (usage.cluster == Some(at) || matches!(kind, Kind::Constant(_))) {
                        continue;
                    }
                    usage.last_reader = Some(at);
                    usage.is_kept |= usage.cluster.is_none_or(|own| self.clusters[own].depth != cluster.depth);
                    usage.is_chunked |= !cluster.is_native && matches!(self.values[id].kind, Kind::Apply(..));
                }
            }
        }
        self.stored.iter().chain(self.read).for_each(|&id| usages[id].is_kept = true);
        self.read.iter().for_each(|&id| usages[id].is_chunked = true);
        usages
    }

    /// Where the value may be computed straight into the array that it is stored to.
    fn direct(&self, id: Id, usages: &[Usage]) -> Option<Box<Direct>> {
        let is_known = |extra: Id| usages[extra].cluster < usages[id].cluster;
        let sink = self.direct.iter().find(|sink| sink.value == id && sink.access.extra.is_none_or(is_known))?;
        let is_load = |&id: &Id| matches!(self.values[id].kind, Kind::Load(_));
        let loads = |value: &Value| matches!(&value.kind, Kind::Load(load) if load.source == sink.access.source);
        let own = usages[id].cluster?;
        // A value that is alike in all lanes takes a chunk, unless generated code computes its cluster for just one.
        let Cluster { members, is_native, .. } = &self.clusters[own];
        let is_single = *is_native && members.iter().all(|&id| !usages[id].is_chunked);
        (self.tile.lanes.is_in(self.values[id].axes) || is_single).then_some(())?;
        Some(Box::new(Direct {
            to: address(&sink.access, self.values[id].size, self.values, self.tile, 0),
            is_last: own + 1 == self.clusters.len() && !self.stored.iter().any(is_load),
            is_loaded: self.values.iter().any(loads),
            is_native: *is_native,
            least_lanes: if *is_native && !usages[id].is_chunked { 1 } else { CHUNK },
        }))
    }
}

pub fn address(access: &Access, size: usize, values: &[Value], tile: &Tile, first_slot: usize) -> Address {
    let varies = |&extra: &Id| tile.rows.is_in(values[extra].axes) || tile.lanes.is_in(values[extra].axes);
    Address {
        source: access.source.clone(),
        size,
        row: access.affine.stride(tile.rows.axis),
        lane: access.affine.stride(tile.lanes.axis),
        affine: access.affine.clone(),
        shift: access.extra.filter(|extra| !varies(extra)).map(|extra| first_slot + extra),
        offsets: access.extra.filter(varies).map(|extra| first_slot + extra),
    }
}

pub struct Emitter<'a> {
    pub set: VectorSet,
    pub needs: &'a mut Needs,
    /// The views and the register bytes in use.
    pub slots: usize,
    pub top: usize,
    /// The lanes that the last generated fold along the lanes keeps apart.
    pub width: usize,
    /// Offsets by size.
    free: FxHashMap<usize, Vec<usize>>,
}

impl<'a> Emitter<'a> {
    pub fn new(set: VectorSet, slots: usize, needs: &'a mut Needs) -> Self {
        Self { set, needs, slots, top: 0, width: CHUNK, free: FxHashMap::default() }
    }

    /// Tells the needs what has been used.
    pub fn finish(&mut self) {
        self.needs.views = self.needs.views.max(self.slots);
        self.needs.register_bytes = self.needs.register_bytes.max(self.top);
    }

    /// A register of so many rows and lanes, or that is alike in all of them, with its bytes.
    pub fn register(&mut self, slot: usize, size: usize, [rows, lanes]: [Option<usize>; 2]) -> (Register, usize) {
        let row = size * lanes.unwrap_or(1).next_multiple_of(CHUNK);
        let bytes = (row * rows.unwrap_or(1)).next_multiple_of(64);
        let offset = self.free.get_mut(&bytes).and_then(Vec::pop).unwrap_or_else(|| {
            self.top += bytes;
            self.top - bytes
        });
        (Register { slot, offset, row: rows.map_or(0, |_| row as isize), lane: lanes.map_or(0, |_| size) }, bytes)
    }

    pub fn routine(&self, function: Function) -> lanewise::Routine {
        lanewise::routine(self.set, function).expect("the checker admits only operations that have a routine")
    }

    /// The operations of each cluster that needs one, with its depth.
    pub fn emit(&mut self, body: &Body<'_>) -> Vec<(usize, Op)> {
        let (Body { values, first_slot, tile, .. }, usages) = (body, body.usages());
        let (mut held, mut ops) = (vec![None; values.len()], Vec::new());
        for (at, cluster) in body.clusters.iter().enumerate() {
            let mut register = |this: &mut Self, id: Id| {
                let shape = [tile.rows, tile.lanes].map(|side| side.is_in(values[id].axes).then_some(side.size));
                let (register, bytes) = this.register(first_slot + id, values[id].size, shape);
                held[id] = Some((register.offset, bytes));
                register
            };
            let id = cluster.members[0];
            let size = values[id].size;
            let op = match &values[id].kind {
                _ if cluster.is_native => {
                    let outputs = cluster.members.iter().copied().filter(|&id| usages[id].needs_view());
                    let outputs: Vec<_> = outputs.map(|id| (id, register(self, id))).collect();
                    Op::Native(Box::new(self.native(body, cluster, &outputs, &usages)))
                }
                Kind::Constant(bits) if usages[id].needs_view() => {
                    Op::Constant { slot: first_slot + id, lanes: Box::new(Replicated::new(size, *bits)) }
                }
                Kind::Ramp(affine) => {
                    let strides = [tile.rows, tile.lanes].map(|side| affine.stride(side.axis) as i32);
                    Op::Ramp {
                        out: register(self, id),
                        affine: affine.clone(),
                        strides,
                        fill: lanewise::ramp(self.set),
                    }
                }
                Kind::Load(access) => {
                    let (out, from) = (register(self, id), address(access, size, values, tile, *first_slot));
                    let is_adjacent = from.lane == 1 || (out.lane == 0 && !usages[id].is_chunked);
                    let least_lanes = if usages[id].is_chunked { CHUNK } else { 1 };
                    let is_regular = access.extra.is_none_or(|extra| !tile.lanes.is_in(values[extra].axes));
                    Op::Load {
                        fetch: moves::loader(self.set, size, is_regular.then_some(from.lane)),
                        least_lanes: (is_adjacent && from.offsets.is_none()).then_some(least_lanes),
                        out,
                        from,
                        direct: body.direct(id, &usages),
                    }
                }
                Kind::Apply(function, operands) => Op::Apply {
                    out: register(self, id),
                    operands: operands.map(|operand| first_slot + operand),
                    direct: body.direct(id, &usages),
                    routine: self.routine(*function),
                },
                Kind::Constant(_) | Kind::Given(_) | Kind::Accumulator(_) => continue,
            };
            ops.push((cluster.depth, op));
            for &operand in cluster.members.iter().flat_map(|&id| values[id].kind.operands()) {
                let is_over = usages[operand].last_reader == Some(at) && !usages[operand].is_kept;
                if let Some((offset, bytes)) = held[operand].take_if(|_| is_over) {
                    self.free.entry(bytes).or_default().push(offset);
                }
            }
        }
        // Later operations run between these, so they may not share their registers.
        self.free.clear();
        ops
    }

    fn native(&mut self, body: &Body<'_>, cluster: &Cluster, outputs: &[(Id, Register)], usages: &[Usage]) -> Native {
        let Body { values, first_slot, tile, .. } = body;
        let generator = Generator::of(self.set).expect("only values that it supports are native");
        let (recorder, mut sources, mut words) = (generator.recorder(), Vec::new(), FxHashMap::default());
        let (mut stores, mut folds, mut accumulators) = (Vec::new(), Vec::new(), Vec::new());
        let mut stream = |id: Id| {
            sources.push(Source { slot: first_slot + id, by_row: tile.rows.is_in(values[id].axes) });
            Stream { position: sources.len() - 1, bytes: values[id].size }
        };
        for &id in &cluster.members {
            let word = match values[id].kind {
                Kind::Apply(function, operands) => {
                    let operands = operands.map(|operand| {
                        *words.entry(operand).or_insert_with(|| {
                            recorder.push(match values[operand].kind {
                                Kind::Constant(bits) => Instruction::Constant(bits as u32),
                                _ if tile.lanes.is_in(values[operand].axes) => Instruction::Load(stream(operand)),
                                _ => Instruction::Uniform(stream(operand)),
                            })
                        })
                    });
                    spell(function, operands).expect("the generator supports it")
                }
                _ => {
                    let step = body.steps.iter().find(|step| step.accumulator == id).expect("it is an accumulator");
                    let (own, fold) = (stream(step.result), accumulators.len());
                    accumulators.push((own, step));
                    recorder.push(if body.direction.is_some() {
                        Instruction::Accumulator(fold)
                    } else {
                        Instruction::Load(own)
                    })
                }
            };
            words.insert(id, word);
        }
        for &(stream, step) in &accumulators {
            // The copy keeps one accumulator from being overwritten while it is another's next value.
            let next = words[&step.next];
            let is_bare = accumulators.iter().any(|(_, other)| words[&other.accumulator].0.id == next.0.id);
            let next = if is_bare { next.binary(Primitive::Or, next) } else { next }.0.id;
            match body.direction {
                Some(_) => folds.push(native::Fold { stream, next, is_sum: step.is_sum }),
                None => stores.push((stream, next)),
            }
        }
        stores.extend(outputs.iter().map(|(id, _)| (stream(*id), words[id].0.id)));
        let axes = values[cluster.members[0]].axes;
        let is_chunked = outputs.iter().any(|&(id, _)| usages[id].is_chunked);
        let lanes = (!tile.lanes.is_in(axes)).then_some(if is_chunked { CHUNK } else { 1 });
        let program = Program {
            instructions: recorder.instructions(),
            sources,
            is_streaming: false,
            direction: body.direction.filter(|_| !folds.is_empty()).unwrap_or(Direction::Along),
            stores,
            folds,
            lanes: (lanes != Some(1)).then_some(lanes.unwrap_or(tile.lanes.size).min(4 * CHUNK)),
        };
        let outputs: Vec<_> = outputs.iter().map(|&(id, register)| (register, body.direct(id, usages))).collect();
        let can_stream = body.streams
            && lanes.is_none()
            && accumulators.is_empty()
            && outputs.iter().all(|(_, direct)| direct.as_ref().is_some_and(|it| it.is_last));
        let streaming =
            can_stream.then(|| self.needs.library.add(generator, Program { is_streaming: true, ..program.clone() }));
        let routine = self.needs.library.add(generator, program);
        if !accumulators.is_empty() {
            self.width = routine.width.max(CHUNK);
        }
        Native { routine, streaming, outputs, by_row: tile.rows.is_in(axes), lanes }
    }
}
