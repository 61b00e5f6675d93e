//! Loads and stores. Accesses to neighbouring elements become one access to a vector, or to a packed word.

use gantry_hlo::ElementType;
use gantry_plan::kernel::{Memory, Type, Unary};

use super::arrays::{Form, View};
use super::emitter::Emitter;
use super::position::Position;

const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

/// A store that is yet to be spelled. Its value is an atom of the type that the memory's elements widen to.
#[derive(Clone, Debug)]
pub struct Write {
    pub memory: Memory,
    pub index: Position,
    pub value: String,
    pub guard: Option<String>,
}

/// The elements or words that are written to one word or item, with their places in it.
struct Group {
    array: usize,
    at: Position,
    size: u64,
    members: Vec<(Position, String)>,
}

impl Group {
    /// The values in order, if they fill the group.
    fn whole(&self) -> Option<Vec<&str>> {
        let member = |place| self.members.iter().find(|(own, _)| *own == Position::constant(place));
        (0..self.size).map(|place| member(place).map(|(_, value)| value.as_str())).collect()
    }
}

fn join(groups: &mut Vec<Group>, array: usize, at: Position, size: u64, member: (Position, String)) {
    match groups.iter_mut().find(|group| group.array == array && group.at == at && group.size == size) {
        Some(group) => group.members.push(member),
        None => groups.push(Group { array, at, size, members: vec![member] }),
    }
}

impl Emitter<'_> {
    /// An element, widened. Unless `in_bounds`, the index may be outside the memory, and then the value means nothing.
    pub fn load(&mut self, memory: Memory, index: &Position, in_bounds: bool) -> String {
        if let Memory::Local(local) = memory
            && let Some(value) = self.load_register(local, index)
        {
            return value;
        }
        let (view, index) = self.locate(memory, index);
        let ty = self.type_of(memory);
        let value = match view.element.bytes() {
            8 => {
                let low = self.load_word(view, &index * 2, Type::U32, in_bounds);
                let high = self.load_word(view, &index * 2 + 1, Type::U32, in_bounds);
                self.scalars.from_words(ty, &format!("vec2({low}, {high})"))
            }
            4 if ty == Type::Bool => format!("{} != 0", self.load_word(view, index, Type::U32, in_bounds)),
            4 => self.load_word(view, index, ty, in_bounds),
            bytes => {
                let (word, place) = self.code.divide(&index, 4 / bytes);
                let word = self.load_word(view, word, Type::U32, in_bounds);
                self.unpack(view.element, &word, &(&place * (8 * bytes)))
            }
        };
        self.code.bind("v", &value)
    }

    /// Stores values that have all been computed, so that no load comes after a store.
    pub fn store(&mut self, mut writes: Vec<Write>) {
        writes.retain(|write| !self.store_register(write));
        while let Some(guard) = writes.first().map(|write| write.guard.clone()) {
            let (batch, rest) = writes.into_iter().partition(|write| write.guard == guard);
            writes = rest;
            self.when(&guard, |emit| emit.store_batch(batch));
        }
    }

    /// Declares an argument's array as words, so that bits which are no ordinary float pass through it unchanged.
    pub fn hold_any_bits(&mut self, memory: Memory) {
        let array = self.locate(memory, &Position::default()).0.array;
        self.stale |= std::mem::replace(&mut self.arrays[array].word, Type::U32) != Type::U32;
    }

    /// Spells `statements` for the `atomic<u32>` that is word `word` of an argument. They are given a pointer to it.
    pub fn with_atomic(&mut self, argument: u32, word: &Position, mut statements: impl FnMut(&mut Self, &str)) {
        let view = self.views[argument as usize];
        self.narrow(view.array, Form { width: 1, atomic: true });
        self.with_item(view.array, &(word.clone() + view.first_word), |emit, place| {
            statements(emit, &format!("&{place}"));
        });
    }

    /// The element of an 8- or 16-bit type that starts at bit `shift` of the `u32` atom `word`, widened.
    pub fn unpack(&mut self, element: ElementType, word: &str, shift: &Position) -> String {
        let (bits, mask) = (element.bits(), (1u32 << element.bits()) - 1);
        let fixed = shift.terms.is_empty().then_some(shift.offset);
        let shift = self.code.atom(shift);
        let field =
            if fixed == Some(0) { format!("{word} & {mask:#x}") } else { format!("({word} >> {shift}) & {mask:#x}") };
        match (element, fixed) {
            (ElementType::Pred, _) => format!("({field}) != 0"),
            (ElementType::BF16, Some(0)) => format!("bitcast<f32>({word} << 16)"),
            (ElementType::BF16, Some(_)) => format!("bitcast<f32>({word} & 0xffff0000)"),
            (ElementType::BF16, None) => format!("bitcast<f32>(({word} >> {shift}) << 16)"),
            (ElementType::F16, _) => self.scalars.unary(Unary::FromF16Bits, Type::U32, Type::F32, &field),
            _ if element.is_signed() => format!("bitcast<i32>(({word} >> {shift}) << {0}) >> {0}", 32 - bits),
            _ => field,
        }
    }

    /// An atom for the bits of `value` narrowed to an 8- or 16-bit type, in the low bits of a `u32`.
    pub fn pack(&mut self, element: ElementType, value: &str) -> String {
        let bits = match element {
            ElementType::Pred => format!("u32({value})"),
            ElementType::F16 => self.scalars.unary(Unary::ToF16Bits, Type::F32, Type::U32, value),
            ElementType::BF16 => {
                format!("bitcast<u32>({}) >> 16", self.scalars.unary(Unary::RoundToBf16, Type::F32, Type::F32, value))
            }
            _ => format!("bitcast<u32>({value}) & {:#x}", (1u32 << element.bits()) - 1),
        };
        self.code.bind("bits", &bits)
    }

    fn load_word(&mut self, view: View, word: Position, ty: Type, in_bounds: bool) -> String {
        let (mut item, place) = self.item_of(view.array, word + view.first_word);
        if !in_bounds {
            item = self.code.clamp(&item, self.arrays[view.array].items());
        }
        let index = self.code.spell(&item);
        let array = &self.arrays[view.array];
        let (mut load, hint, width, held) =
            (array.load(&index), array.name.clone(), array.form.width, array.word_type());
        if array.is_joined() {
            self.function(&format!("halves_{held}"), || {
                let halves = cast("vec2(u32(item), u32(item >> 32))", "vec2<u32>", &format!("vec2<{held}>"));
                format!("fn halves_{held}(item: u64) -> vec2<{held}> {{\n    return {halves};\n}}\n")
            });
            load = format!("halves_{held}({load})");
        }
        let item = if view.mutable { self.code.read(&hint, &load) } else { self.code.bind(&hint, &load) };
        let word = if width == 1 { item } else { format!("{item}.{}", COMPONENTS[place as usize]) };
        cast(&word, held.name(), ty.name())
    }

    /// The item that holds a word, and the word's place in it. If that place varies the array is too wide.
    fn item_of(&mut self, array: usize, word: Position) -> (Position, u64) {
        let width = word.alignment(self.arrays[array].form.width);
        self.narrow(array, Form { width, atomic: false });
        let (item, place) = word.split(width).unwrap_or_default();
        (item, place.offset as u64)
    }

    fn store_batch(&mut self, writes: Vec<Write>) {
        let mut words: Vec<(usize, Position, Type, String)> = Vec::new();
        let mut packed: Vec<Group> = Vec::new();
        for Write { memory, index, value, .. } in writes {
            let (View { array, first_word, element, .. }, index) = self.locate(memory, &index);
            let ty = self.type_of(memory);
            match element.bytes() {
                8 => {
                    let pair = self.scalars.to_words(ty, &value);
                    let pair = self.code.bind("words", &pair);
                    words.push((array, &index * 2 + first_word, Type::U32, format!("{pair}.x")));
                    words.push((array, &index * 2 + first_word + 1, Type::U32, format!("{pair}.y")));
                }
                4 if ty == Type::Bool => words.push((array, index + first_word, Type::U32, format!("u32({value})"))),
                4 => words.push((array, index + first_word, ty, value)),
                bytes => {
                    let (word, place) = self.code.divide(&index, 4 / bytes);
                    let bits = self.pack(element, &value);
                    join(&mut packed, array, word + first_word, 4 / bytes, (place, bits));
                }
            }
        }
        for group in packed {
            if let Some(fields) = group.whole() {
                let shifts = (0..32).step_by(32 / fields.len());
                let fields: Vec<_> =
                    fields.iter().zip(shifts).map(|(bits, by)| shifted(bits, &by.to_string())).collect();
                let word = self.code.bind("word", &fields.join(" | "));
                words.push((group.array, group.at, Type::U32, word));
            } else {
                self.store_fields(&group);
            }
        }
        self.store_words(words);
    }

    /// Changes part of a word whose other parts belong to other invocations, by flipping only the bits that differ.
    fn store_fields(&mut self, group: &Group) {
        self.narrow(group.array, Form { width: 1, atomic: true });
        let bits = 32 / group.size;
        let (mut fields, mut masks) = (Vec::new(), Vec::new());
        for (place, value) in &group.members {
            let shift = self.code.atom(&(place * bits));
            fields.push(shifted(value, &shift));
            masks.push(shifted(&format!("{:#x}u", (1u32 << bits) - 1), &shift));
        }
        let (fields, masks) = (self.code.bind("word", &fields.join(" | ")), self.code.bind("mask", &masks.join(" | ")));
        self.with_item(group.array, &group.at, |emit, place| {
            emit.code.line(format!("atomicXor(&{place}, (atomicLoad(&{place}) & {masks}) ^ {fields});"));
        });
    }

    fn store_words(&mut self, words: Vec<(usize, Position, Type, String)>) {
        let mut groups: Vec<Group> = Vec::new();
        for (array, word, ty, value) in words {
            let (item, place) = self.item_of(array, word);
            let member = (Position::constant(place), cast(&value, ty.name(), self.arrays[array].word_type().name()));
            join(&mut groups, array, item, self.arrays[array].form.width, member);
        }
        for group in groups {
            let Some(words) = group.whole() else {
                // A store to one component may rewrite the whole vector, and race with its other writers.
                self.narrow(group.array, Form { width: group.size / 2, atomic: false });
                continue;
            };
            let array = &self.arrays[group.array];
            let (atomic, held) = (array.form.atomic, array.word_type());
            let value = match words[..] {
                [word] => word.into(),
                [low, high] if array.is_joined() => {
                    self.function(&format!("joined_{held}"), || {
                        let [low, high] = ["low", "high"].map(|half| cast(half, held.name(), "u32"));
                        format!("fn joined_{held}(low: {held}, high: {held}) -> u64 {{\n    return u64({low}) | (u64({high}) << 32);\n}}\n")
                    });
                    format!("joined_{held}({low}, {high})")
                }
                _ => format!("vec{}({})", words.len(), words.join(", ")),
            };
            self.with_item(group.array, &group.at, |emit, place| {
                emit.code.line(if atomic {
                    format!("atomicStore(&{place}, {value});")
                } else {
                    format!("{place} = {value};")
                });
            });
        }
    }

    /// Spells `statements` for the place of an item, in whichever binding holds it.
    fn with_item(&mut self, array: usize, item: &Position, mut statements: impl FnMut(&mut Self, &str)) {
        let pieces = self.arrays[array].pieces();
        for (at, (name, start)) in pieces.iter().enumerate() {
            let end = pieces.get(at + 1).map_or(self.arrays[array].items(), |(_, end)| *end);
            let own = item.clone().shifted(-(*start as i64));
            if own.range().is_some_and(|(low, high)| high < 0 || low >= (end - start) as i64) {
                continue;
            }
            let index = self.code.spell(&own);
            let guard = if pieces.len() > 1 { self.code.is_below(&own, end - start) } else { None };
            self.when(&guard, |emit| statements(emit, &format!("{name}[{index}]")));
        }
    }

    fn narrow(&mut self, array: usize, to: Form) {
        let form = &mut self.arrays[array].form;
        let narrowed = Form { width: form.width.min(to.width), atomic: form.atomic || to.atomic };
        self.stale |= *form != narrowed;
        *form = narrowed;
    }

    fn locate(&mut self, memory: Memory, index: &Position) -> (View, Position) {
        match memory {
            Memory::Argument(argument) => (self.views[argument as usize], index.clone()),
            Memory::Local(local) => self.locate_local(local, index),
        }
    }

    fn type_of(&self, memory: Memory) -> Type {
        match memory {
            Memory::Argument(argument) => Type::of(self.views[argument as usize].element),
            Memory::Local(local) => self.part.locals[local as usize].ty,
        }
    }
}

fn cast(value: &str, from: &str, to: &str) -> String {
    if from == to { value.into() } else { format!("bitcast<{to}>({value})") }
}

fn shifted(value: &str, by: &str) -> String {
    if matches!(by, "0" | "0u") { value.into() } else { format!("({value} << {by})") }
}
