//! The arrays that a shader declares for a kernel's arguments, and the bindings behind them.

use std::fmt::Write;

use gantry_hlo::ElementType;
use gantry_plan::Plan;
use gantry_plan::device::{Device, Family};
use gantry_plan::kernel::{Access, Kernel, Type};
use gantry_plan::plan::BufferId;

use super::position::gcd;
use super::{Binding, Error};

/// How an array is declared. It starts as wide as it can be, and each access that does not fit narrows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// The four-byte words in each item: 1, 2 or 4.
    pub width: u64,
    pub atomic: bool,
}

/// Four-byte words in storage or workgroup memory.
#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    pub words: u64,
    /// `F32`, `I32` or `U32`.
    pub word: Type,
    pub form: Form,
    /// Whether an item of two words is a `u64`, which a software device gathers in one instruction.
    pub joins_words: bool,
    /// Empty for workgroup memory. Several if the array is larger than a binding may be.
    pub bindings: Vec<Binding>,
}

/// An argument's or a local's elements within an array.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub array: usize,
    pub first_word: u64,
    pub element: ElementType,
    /// Whether an element may change between two loads of it.
    pub mutable: bool,
}

impl Array {
    pub fn new(name: String, words: u64, word: Type, device: &Device) -> Self {
        let joins_words = device.family == Family::Software && device.features.i64;
        let form = Form { width: gcd(words, if joins_words { 2 } else { 4 }), atomic: false };
        Self { name, words, word, form, joins_words, bindings: Vec::new() }
    }

    pub fn is_joined(&self) -> bool {
        self.joins_words && self.form.width == 2
    }

    /// The type that its words are loaded and stored as.
    pub fn word_type(&self) -> Type {
        if self.form.atomic { Type::U32 } else { self.word }
    }

    pub fn item_type(&self) -> String {
        match self.form {
            Form { atomic: true, .. } => "atomic<u32>".into(),
            Form { width: 1, .. } => self.word.name().into(),
            _ if self.is_joined() => "u64".into(),
            Form { width, .. } => format!("vec{width}<{}>", self.word),
        }
    }

    pub fn items(&self) -> u64 {
        self.words / self.form.width
    }

    /// The name of each binding, and the item that it starts at.
    pub fn pieces(&self) -> Vec<(String, u64)> {
        let [first, _, ..] = self.bindings.as_slice() else { return vec![(self.name.clone(), 0)] };
        let start = |binding: &Binding| (binding.offset - first.offset) / 4 / self.form.width;
        self.bindings.iter().enumerate().map(|(at, piece)| (format!("{}_piece{at}", self.name), start(piece))).collect()
    }

    /// The expression for an item.
    pub fn load(&self, item: &str) -> String {
        if self.bindings.len() > 1 { format!("load_{}({item})", self.name) } else { self.item(&self.name, item) }
    }

    fn item(&self, name: &str, item: &str) -> String {
        if self.form.atomic { format!("atomicLoad(&{name}[{item}])") } else { format!("{name}[{item}]") }
    }

    /// Its declarations, with bindings numbered from `first`.
    pub fn declare(&self, first: usize) -> String {
        let (item, pieces) = (self.item_type(), self.pieces());
        let mut text = String::new();
        for (number, (binding, (name, _))) in (first..).zip(self.bindings.iter().zip(&pieces)) {
            let access = if binding.read_only { "read" } else { "read_write" };
            _ = writeln!(text, "@group(0) @binding({number}) var<storage, {access}> {name}: array<{item}>;");
        }
        text
    }

    /// The function that finds an item among several bindings, if there are several.
    pub fn loader(&self) -> Option<String> {
        let pieces = self.pieces();
        let [(first, _), _, ..] = pieces.as_slice() else { return None };
        let result = if self.form.atomic { "u32".into() } else { self.item_type() };
        let mut text = format!("fn load_{}(item: u32) -> {result} {{\n", self.name);
        for (name, start) in pieces[1..].iter().rev() {
            let item = self.item(name, &format!("item - {start}"));
            _ = writeln!(text, "    if item >= {start} {{\n        return {item};\n    }}");
        }
        Some(text + &format!("    return {};\n}}\n", self.item(first, "item")))
    }
}

pub fn word_of(element: ElementType) -> Type {
    if element.bytes() == 4 { Type::of(element) } else { Type::U32 }
}

/// One array for each set of arguments that overlap, since a browser refuses overlapping writable bindings.
pub fn of_arguments(plan: &Plan, kernel: &Kernel, buffers: &[BufferId]) -> Result<(Vec<Array>, Vec<View>), Error> {
    let spans = spans(plan, kernel, buffers)?;
    let mut order: Vec<usize> = (0..spans.len()).collect();
    order.sort_by_key(|&argument| (spans[argument].allocation, spans[argument].offset));
    let mut sets: Vec<(Binding, Vec<usize>)> = Vec::new();
    for argument in order {
        let span = spans[argument];
        match sets.last_mut() {
            Some((all, members)) if all.allocation == span.allocation && span.offset < all.offset + all.size => {
                all.size = all.size.max(span.offset + span.size - all.offset);
                members.push(argument);
            }
            _ => sets.push((span, vec![argument])),
        }
    }
    sets.iter_mut().for_each(|(_, members)| members.sort_unstable());
    sets.sort_by_key(|(_, members)| members[0]);

    let limits = &plan.device.limits;
    let step = limits.alignment.max(16);
    let piece = (limits.binding_bytes / step * step).max(step);
    let count: u64 = sets.iter().map(|(all, _)| all.size.div_ceil(piece)).sum();
    if count > u64::from(limits.bindings) {
        return Err(Error(format!("the kernel needs {count} bindings, and the device allows {}", limits.bindings)));
    }

    let mut arrays = Vec::new();
    let mut views = Vec::new();
    for (all, members) in sets {
        let arguments = || members.iter().map(|&member| kernel.arguments[member]);
        let reads = arguments().any(|argument| argument.access != Access::Write);
        let writes = arguments().any(|argument| argument.access != Access::Read);
        let name = format!("{}{}{}", if reads { "in" } else { "" }, if writes { "out" } else { "" }, members[0]);
        let words = arguments().map(|argument| word_of(argument.element));
        let word = words.reduce(|a, b| if a == b { a } else { Type::U32 }).unwrap_or(Type::U32);
        let mut array = Array::new(name, all.size / 4, word, &plan.device);
        let read_only = spans.iter().all(|span| span.allocation != all.allocation || span.read_only);
        for start in (0..all.size.div_ceil(piece)).map(|number| number * piece) {
            let size = piece.min(all.size - start);
            array.bindings.push(Binding { allocation: all.allocation, offset: all.offset + start, size, read_only });
        }
        for (&member, argument) in members.iter().zip(arguments()) {
            let first_word = (spans[member].offset - all.offset) / 4;
            let mutable = argument.access != Access::Read;
            views.push((member, View { array: arrays.len(), first_word, element: argument.element, mutable }));
        }
        arrays.push(array);
    }
    views.sort_by_key(|&(member, _)| member);
    Ok((arrays, views.into_iter().map(|(_, view)| view).collect()))
}

/// The words of each argument.
fn spans(plan: &Plan, kernel: &Kernel, buffers: &[BufferId]) -> Result<Vec<Binding>, Error> {
    if buffers.len() != kernel.arguments.len() {
        return Err(Error(format!("the kernel has {} arguments, not {}", kernel.arguments.len(), buffers.len())));
    }
    let spans = kernel.arguments.iter().zip(buffers).map(|(argument, id)| {
        let buffer = plan.buffers.get(id.index()).ok_or_else(|| Error(format!("there is no buffer {}", id.0)))?;
        if argument.element.is_tiny() || argument.element.is_complex() {
            return Err(Error(format!("a kernel cannot load or store {}", argument.element)));
        }
        if argument.elements > i32::MAX as u64 {
            let count = argument.elements;
            return Err(Error(format!("an array of {count} elements is beyond the GPU's 32-bit indices")));
        }
        let size = (argument.elements * argument.element.bytes()).next_multiple_of(4).max(4);
        let read_only = argument.access == Access::Read;
        Ok(Binding { allocation: buffer.allocation, offset: buffer.offset, size, read_only })
    });
    spans.collect()
}
