//! The two copies of a row that a merge sort passes between.

use gantry_plan::kernel::{Memory, Store, Type, Unary};
use gantry_plan::launch::gpu::sort::{Merge, hosts};

use super::{Element, Sort};
use crate::wgsl::emitter::Emitter;
use crate::wgsl::memory::Write;
use crate::wgsl::position::Position;

/// Each word of an element, in each copy, is a column. Columns lie in workgroup memory, or else in the outputs and
/// then in the scratch.
pub struct Copies<'a> {
    sort: &'a Sort<'a>,
    /// The elements in a copy.
    pub capacity: u64,
    words: u64,
    positions_only: bool,
    shared: Option<String>,
    hosts: Vec<&'a Store>,
}

enum Place {
    Shared(String),
    /// With the type that its elements load as.
    Device(Memory, Position, Type),
}

impl<'a> Copies<'a> {
    pub fn new(emit: &mut Emitter<'_>, sort: &'a Sort<'a>, tiling: &Merge) -> Self {
        let (words, window) = (tiling.words(sort.stage), tiling.window.map(u64::from));
        let shared =
            window.map(|window| emit.shared("copies", "u32", 4, u64::from(tiling.teams.count) * 2 * words * window));
        let mut hosts = if shared.is_none() { hosts(sort.stage, &emit.kernel.arguments) } else { Vec::new() };
        hosts.truncate(2 * words as usize);
        hosts.iter().for_each(|store| emit.hold_any_bits(store.memory));
        Self {
            sort,
            capacity: window.unwrap_or(sort.length),
            words,
            positions_only: tiling.positions_only,
            shared,
            hosts,
        }
    }

    /// Makes what each of the team has written visible to the others.
    pub fn barrier(&self, emit: &mut Emitter<'_>) {
        match (self.sort.member.size, &self.shared) {
            (1, _) => {}
            (_, None) => emit.code.line("storageBarrier();"),
            (_, Some(_)) => emit.barrier(),
        }
    }

    /// The element at an index expression. Beyond the copy it is the last.
    pub fn read(&self, emit: &mut Emitter<'_>, copy: u64, at: &str) -> Element {
        let at = emit.code.fresh("at", &format!("min({at}, {}u)", self.capacity - 1));
        let at = Position::below(&at, self.capacity);
        let load = |word| match self.place(emit, copy, word, &at) {
            Place::Shared(place) => emit.code.fresh("word", &place),
            Place::Device(memory, index, ty) => {
                let value = emit.load(memory, &index, true);
                emit.scalars.unary(Unary::Bitcast, ty, Type::U32, &value)
            }
        };
        let mut words = (0..self.words).map(load).collect::<Vec<_>>().into_iter();
        let mut next = || words.next().unwrap_or_default();
        if self.positions_only {
            let origin = self.sort.origin(emit, &next());
            return self.sort.element(emit, &origin);
        }
        let value = |ty: Type| {
            let value = match ty.bytes() {
                8 => emit.scalars.from_words(ty, &format!("vec2({}, {})", next(), next())),
                _ if ty == Type::Bool => format!("{} != 0", next()),
                _ => emit.scalars.unary(Unary::Bitcast, Type::U32, ty, &next()),
            };
            emit.code.bind("v", &value)
        };
        self.sort.types().into_iter().map(value).collect()
    }

    /// The position must lie within the copy.
    pub fn write(&self, emit: &mut Emitter<'_>, copy: u64, at: &Position, element: &[String]) {
        let mut words = Vec::new();
        let skipped = if self.positions_only { element.len() - 1 } else { 0 };
        for (ty, value) in self.sort.types().into_iter().zip(element).skip(skipped) {
            match ty.bytes() {
                8 => {
                    let pair = emit.code.bind("words", &emit.scalars.to_words(ty, value));
                    words.extend([format!("{pair}.x"), format!("{pair}.y")]);
                }
                _ if ty == Type::Bool => words.push(format!("u32({value})")),
                _ => words.push(emit.scalars.unary(Unary::Bitcast, ty, Type::U32, value)),
            }
        }
        for (value, word) in words.into_iter().zip(0..) {
            match self.place(emit, copy, word, at) {
                Place::Shared(place) => emit.code.line(format!("{place} = {value};")),
                Place::Device(memory, index, ty) => {
                    let value = emit.scalars.unary(Unary::Bitcast, Type::U32, ty, &value);
                    emit.store(vec![Write { memory, index, value, guard: None }]);
                }
            }
        }
    }

    fn place(&self, emit: &mut Emitter<'_>, copy: u64, word: u64, at: &Position) -> Place {
        let (Sort { stage, member, .. }, column) = (self.sort, copy * self.words + word);
        if let Some(shared) = &self.shared {
            let index = &(&member.team * (2 * self.words) + column) * self.capacity + at;
            return Place::Shared(format!("{shared}[{}]", emit.code.spell(&index)));
        }
        if let Some(store) = self.hosts.get(column as usize) {
            let index = emit.index(stage, &member.at(at), &store.index);
            return Place::Device(store.memory, index, stage.nodes[store.value].ty);
        }
        let (hosted, scratch) = (self.hosts.len() as u64, Memory::Argument(emit.part.scratch.unwrap_or(0)));
        Place::Device(
            scratch,
            &(&member.row * (2 * self.words - hosted) + (column - hosted)) * self.capacity + at,
            Type::U32,
        )
    }
}
