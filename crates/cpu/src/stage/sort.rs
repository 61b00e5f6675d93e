//! Stable sorts and top-k: finding each row's order, and then gathering its operands by it.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use gantry_plan::kernel::{Function, NodeId};

use super::blocks::{Blocks, matrix, narrowed};
use super::keys::keys;
use super::{Code, Piece, axes};
use crate::tile::{Combiner, Frame, Graph, Needs, Nest, Scope, Sink, Space};

const BLOCK_POINTS: usize = 4096;
/// Shorter rows sort faster by comparing.
const SHORTEST_FOR_RADIX: usize = 384;

pub struct Sort {
    rows: Blocks,
    /// The axis, its extent, and how much of it is kept.
    axis: usize,
    length: usize,
    keep: usize,
    gather: Nest,
    inputs: Vec<Space>,
    method: Method,
    /// Two rows of items, each with a position in its low half.
    items: Space,
    results: Vec<Space>,
    finish: Nest,
}

enum Method {
    Keys(Vec<Space>),
    /// With a place for its verdict.
    Comparator(Combiner, Space),
}

impl Sort {
    pub fn new(
        scope: Scope<'_>,
        inputs: &[NodeId],
        comparator: &Function,
        keep: u64,
        extents: &[u64],
        needs: &mut Needs,
    ) -> Self {
        let ([across, along], axis) = (axes(scope.stage, 0), scope.stage.across.len());
        let (length, keep, whole) = (extents[axis] as usize, keep as usize, Blocks::whole(along, extents));
        let rows = Blocks::new(across, extents, (BLOCK_POINTS / length).max(1), 1);
        let mut block = narrowed(extents, &[&rows]);
        let space = |size: u64, length: usize, needs: &mut Needs| {
            needs.space(size as usize, rows.points().saturating_mul(length), matrix(&rows, length, &whole))
        };
        let size = |&input: &NodeId| scope.stage.nodes[input].ty.bytes();

        let mut graph = Graph::new(scope);
        let values: Vec<_> = inputs.iter().map(|&input| graph.node(input)).collect();
        let spaces: Vec<_> = inputs.iter().map(|input| space(size(input), length, needs)).collect();
        let mut sinks: Vec<_> = spaces.iter().zip(&values).map(|(space, &value)| Sink::to(space, value)).collect();
        let method = match keys(comparator) {
            Some(keys) => {
                let function = Function { results: keys.iter().map(|key| key.node).collect(), ..comparator.clone() };
                let computed = graph.call(&function, &values.iter().flat_map(|&value| [value; 2]).collect::<Vec<_>>());
                let spaces: Vec<_> = keys.iter().map(|key| space(key.ty.bytes(), length, needs)).collect();
                for ((key, value), space) in keys.iter().zip(computed).zip(&spaces) {
                    sinks.push(Sink::to(space, key.encoded(&mut graph, value)));
                }
                Method::Keys(spaces)
            }
            None => Method::Comparator(graph.combiner(comparator, 1, needs), needs.space(4, 1, Vec::new())),
        };
        let gather = graph.map(sinks, across | along, &block, needs);
        let items = needs.space(8, length.saturating_mul(2), Vec::new());

        let results: Vec<_> = inputs.iter().map(|input| space(size(input), keep, needs)).collect();
        let mut graph = Graph::new(scope);
        graph.results = results.iter().map(|space| graph.read(space)).collect();
        let sinks = graph.stores();
        block[axis] = keep as u64;
        let finish = graph.map(sinks, across | along, &block, needs);
        Self { rows, axis, length, keep, gather, inputs: spaces, method, items, results, finish }
    }

    /// Leaves the positions of a row's first `keep` elements in the first items.
    fn order_by_keys(&self, keys: &[Space], row: usize, scratch: &mut [u8]) {
        let (before, after) = scratch.split_at_mut(self.items.bytes.start);
        let (items, spare) = cast_slice_mut::<u8, u64>(&mut after[..self.items.bytes.len()]).split_at_mut(self.length);
        let of_row = |space: &Space| &before[space.offset(row * self.length)..space.offset((row + 1) * self.length)];
        if let [space] = keys
            && space.size == 4
        {
            let keys: &[u32] = cast_slice(of_row(space));
            if self.keep <= self.length / 8 {
                return smallest(keys, self.keep, items);
            }
            items
                .iter_mut()
                .zip(keys)
                .zip(0..)
                .for_each(|((item, &key), at): (_, u64)| *item = u64::from(key) << 32 | at);
            return sort_items(items, spare);
        }
        // Half a key at a time, from the least significant.
        items.iter_mut().zip(0..).for_each(|(item, at)| *item = at);
        for space in keys.iter().rev() {
            let (words, width): (&[u32], _) = (cast_slice(of_row(space)), space.size / 4);
            for word in 0..width {
                items.iter_mut().for_each(|item| {
                    *item = u64::from(words[*item as u32 as usize * width + word]) << 32 | u64::from(*item as u32)
                });
                sort_by_high_half(items, spare);
            }
        }
    }

    /// A merge sort, which ends whatever the comparator says.
    fn order_by_comparator(&self, comparator: &Combiner, verdict: &Space, row: usize, frame: &mut Frame<'_>) {
        let length = self.length;
        let passes = length.next_power_of_two().ilog2() as usize;
        let half = |pass: usize| (passes - pass) % 2 * length;
        self.items.of::<u64>(frame.scratch())[half(0)..][..length]
            .iter_mut()
            .zip(0..)
            .for_each(|(item, at)| *item = at);
        for pass in 0..passes {
            let (from, to, run) = (half(pass), half(pass + 1), 1 << pass);
            for start in (0..length).step_by(2 * run) {
                let (middle, end) = (length.min(start + run), length.min(start + 2 * run));
                let (mut left, mut right) = (start, middle);
                for at in start..end {
                    let takes_right = left == middle
                        || right < end && {
                            let pair =
                                [right, left].map(|at| self.items.of::<u64>(frame.scratch())[from + at] as usize);
                            let parameter = |at: usize| self.inputs[at / 2].offset(row * length + pair[at % 2]);
                            comparator.call(frame, parameter, |_| verdict.offset(0), 1);
                            verdict.of::<u32>(frame.scratch())[0] != 0
                        };
                    let taken = if takes_right { &mut right } else { &mut left };
                    let items = self.items.of::<u64>(frame.scratch());
                    items[to + at] = items[from + *taken];
                    *taken += 1;
                }
            }
        }
    }

    fn permute<T: Pod>(&self, input: &Space, result: &Space, row: usize, scratch: &mut [u8]) {
        let spaces = [input, &self.items, result].map(|space| space.bytes.clone());
        let [input, items, result] = scratch.get_disjoint_mut(spaces).expect("spaces are disjoint");
        let input: &[T] = &cast_slice(input)[row * self.length..];
        for (result, &item) in
            cast_slice_mut(result)[row * self.keep..][..self.keep].iter_mut().zip(cast_slice::<u8, u64>(items))
        {
            *result = input[item as u32 as usize];
        }
    }
}

impl Code for Sort {
    fn run(&self, piece: &Piece, frame: &mut Frame<'_>) {
        self.rows.for_each(piece, frame, |frame, _| {
            frame.region[self.axis] = 0..self.length as i64;
            self.gather.run(frame);
            for row in 0..frame.points(self.rows.axes) {
                match &self.method {
                    Method::Keys(keys) => self.order_by_keys(keys, row, frame.scratch()),
                    Method::Comparator(comparator, verdict) => {
                        self.order_by_comparator(comparator, verdict, row, frame)
                    }
                }
                for (input, result) in self.inputs.iter().zip(&self.results) {
                    match input.size {
                        4 => self.permute::<u32>(input, result, row, frame.scratch()),
                        _ => self.permute::<u64>(input, result, row, frame.scratch()),
                    }
                }
            }
            frame.region[self.axis] = 0..self.keep as i64;
            self.finish.run(frame);
        });
    }
}

/// Puts the `keep` smallest keys first in `items`, in order. Few get past the threshold once it has settled.
fn smallest(keys: &[u32], keep: usize, items: &mut [u64]) {
    const RUN: usize = 16;
    let (room, mut count, mut threshold) = (items.len().min(2 * keep + 16), 0, u64::MAX);
    for (keys, first) in keys.chunks(RUN).zip((0_u64..).step_by(RUN)) {
        let bound = (threshold >> 32) as u32;
        if keys.as_array::<RUN>().is_some_and(|keys| keys.iter().fold(true, |above, &key| above & (key > bound))) {
            continue;
        }
        for (&key, at) in keys.iter().zip(first..) {
            items[count] = u64::from(key) << 32 | at;
            count += usize::from(items[count] < threshold);
            if count == room {
                (threshold, count) = (*items[..room].select_nth_unstable(keep - 1).1, keep);
            }
        }
    }
    items[..count].sort_unstable();
}

/// For items whose low halves ascend.
fn sort_items(items: &mut [u64], spare: &mut [u64]) {
    if items.len() < SHORTEST_FOR_RADIX { items.sort_unstable() } else { radix_sort(items, spare) }
}

/// Keeps items with equal high halves in their order.
fn sort_by_high_half(items: &mut [u64], spare: &mut [u64]) {
    if items.len() >= SHORTEST_FOR_RADIX {
        return radix_sort(items, spare);
    }
    spare.copy_from_slice(items);
    items.iter_mut().zip(0..).for_each(|(item, at)| *item = *item >> 32 << 32 | at);
    items.sort_unstable();
    items.iter_mut().for_each(|item| *item = spare[*item as u32 as usize]);
}

/// By the high halves, a byte at a time.
fn radix_sort(items: &mut [u64], spare: &mut [u64]) {
    let digit = |item: u64, place: usize| usize::from((item >> (32 + 8 * place)) as u8);
    let mut counts = [[0_u32; 256]; 4];
    for &item in items.iter() {
        (0..4).for_each(|place| counts[place][digit(item, place)] += 1);
    }
    let (mut from, mut to, mut swapped) = (items, spare, false);
    for (place, starts) in counts.iter_mut().enumerate() {
        if starts[digit(from[0], place)] as usize == from.len() {
            continue;
        }
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &item in from.iter() {
            let start = &mut starts[digit(item, place)];
            to[*start as usize] = item;
            *start += 1;
        }
        (from, to, swapped) = (to, from, !swapped);
    }
    if swapped {
        to.copy_from_slice(from);
    }
}
