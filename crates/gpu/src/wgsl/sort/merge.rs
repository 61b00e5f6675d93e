//! A merge sort of each row by one team.
//!
//! Runs are sorted in registers, and then merged in passes between two copies. An invocation finds where its chunk of a
//! merge begins by bisection. No run grows beyond the elements that are kept, which makes top-k cheap.

use gantry_plan::launch::gpu::sort::Merge;

use super::copies::Copies;
use super::{Element, Sort, assign, choose};
use crate::wgsl::emitter::Emitter;
use crate::wgsl::position::Position;

pub fn emit(emit: &mut Emitter<'_>, sort: &Sort<'_>, tiling: &Merge) {
    let (copies, run) = (Copies::new(emit, sort, tiling), u64::from(tiling.run));
    let mut passes = u64::from(copies.capacity.div_ceil(run).next_power_of_two().ilog2());
    let (mut kept, mut stride, mut rounds) = (sort.keep, 0, 1);
    if copies.capacity < sort.length {
        // A round leaves whole runs at the front of the first copy, where the next round finds them.
        (kept, passes) = (sort.keep.next_multiple_of(run), passes.next_multiple_of(2));
        stride = copies.capacity - kept;
        rounds = (sort.length - kept).div_ceil(stride);
    }
    let first = &emit.code.open_loop("round", rounds) * stride;
    let first_atom = emit.code.atom(&first);
    let filled = emit.code.fresh("filled", &format!("min({}u, {} - {first_atom})", copies.capacity, sort.length));
    let round = Round { sort, copies: &copies, run, chunk: tiling.chunk.into(), kept, first, filled };

    emit.when(&sort.member.guard, |emit| round.first_runs(emit));
    copies.barrier(emit);
    if passes > 0 {
        let pass = emit.code.open_loop("pass", passes);
        let pass = emit.code.atom(&pass);
        for source in 0..passes.min(2) {
            let is_source = Some(emit.code.fresh("is_source", &format!("{pass} % 2 == {source}")));
            let guard = emit.code.both(&is_source, &sort.member.guard);
            emit.when(&guard, |emit| round.pass(emit, &pass, source));
        }
        copies.barrier(emit);
        emit.code.close();
    }
    emit.code.close();

    emit.when(&sort.member.guard, |emit| {
        let along =
            &emit.code.open_loop("place", sort.keep.div_ceil(sort.member.size)) * sort.member.size + &sort.member.lane;
        let inside = emit.code.is_below(&along, sort.keep);
        emit.when(&inside, |emit| {
            let at = emit.code.atom(&along);
            let element = copies.read(emit, passes % 2, &at);
            let point = sort.sorted(emit, &along, &element);
            emit.store_points(sort.stage, &[point]);
        });
        emit.code.close();
    });
}

/// The sorting of as much of the row as a copy holds.
struct Round<'a> {
    sort: &'a Sort<'a>,
    copies: &'a Copies<'a>,
    run: u64,
    chunk: u64,
    /// The longest that a run grows.
    kept: u64,
    /// The position in the row that the copy's first element stands for.
    first: Position,
    /// An atom for the elements in the copy.
    filled: String,
}

/// Names for one invocation's chunk of the merge of two runs.
struct Chunk {
    source: u64,
    /// Where the runs begin. Their merge begins where the left one does.
    left: String,
    right: String,
    /// The runs' lengths.
    lefts: String,
    rights: String,
    /// The outputs that the chunk is.
    first: String,
    end: String,
}

impl Round<'_> {
    fn first_runs(&self, emit: &mut Emitter<'_>) {
        let (Sort { member, length, .. }, capacity) = (self.sort, self.copies.capacity);
        let run = &emit.code.open_loop("run", capacity.div_ceil(self.run * member.size)) * member.size + &member.lane;
        let mut is_new = emit.code.is_below(&run, capacity.div_ceil(self.run));
        let (skipped, _) = self.first.split(self.run).unwrap_or_default();
        if capacity < *length {
            let (run, first) = (emit.code.atom(&run), emit.code.atom(&self.first));
            let is_free = emit.code.fresh("is_free", &format!("({first} == 0) | ({run} >= {})", self.kept / self.run));
            is_new = emit.code.both(&is_new, &Some(is_free));
        }
        emit.when(&is_new, |emit| {
            let points = member.run(emit, &(skipped + &run), self.run, *length);
            let mut elements: Vec<Element> = points.iter().map(|point| self.sort.element(emit, point)).collect();
            // Odd-even transposition, which is stable because it only swaps neighbours that are out of order.
            for right in (0..points.len()).flat_map(|round| (1 + round % 2..points.len()).step_by(2)) {
                let (a, b) = (elements[right - 1].clone(), elements[right].clone());
                let is_inverted = Some(self.sort.precedes(emit, &b, &a));
                let swap = emit.code.both(&is_inverted, &points[right].guard).unwrap_or_default();
                (elements[right - 1], elements[right]) = (choose(emit, &swap, &b, &a), choose(emit, &swap, &a, &b));
            }
            for ((point, element), place) in points.iter().zip(&elements).zip(0..self.kept) {
                emit.when(&point.guard, |emit| self.copies.write(emit, 0, &(&run * self.run + place), element));
            }
        });
        emit.code.close();
    }

    /// Merges each pair of runs. A run begins at a multiple of its width, however few of its elements are kept.
    fn pass(&self, emit: &mut Emitter<'_>, pass: &str, source: u64) {
        let Self { run, chunk, kept, filled, .. } = self;
        let lane = emit.code.atom(&self.sort.member.lane);
        let width = emit.code.fresh("width", &format!("{run}u << {pass}"));
        let chunks = emit.code.fresh("chunks", &format!("(min(2 * {width}, {kept}) + {}) / {chunk}", chunk - 1));
        let tasks = emit.code.fresh("tasks", &format!("(({filled} - 1) / (2 * {width}) + 1) * {chunks}"));
        let task = emit.code.var("task", &lane);
        emit.code.open(format!("for (; {task} < {tasks}; {task} += {})", self.sort.member.size));
        let left = emit.code.fresh("left", &format!("{task} / {chunks} * 2 * {width}"));
        let right = emit.code.fresh("right", &format!("min({left} + {width}, {filled})"));
        let lefts = emit.code.fresh("lefts", &format!("min({right} - {left}, {kept})"));
        let rights = emit.code.fresh("rights", &format!("min(min({width}, {filled} - {right}), {kept})"));
        let merged = emit.code.fresh("merged", &format!("min({lefts} + {rights}, {kept})"));
        let first = emit.code.fresh("first", &format!("min({task} % {chunks} * {chunk}, {merged})"));
        let end = emit.code.fresh("end", &format!("min({first} + {chunk}, {merged})"));
        let chunk = Chunk { source, left, right, lefts, rights, first, end };
        let taken = self.bisect(emit, &chunk);
        self.merge(emit, &chunk, &taken);
        emit.code.close();
    }

    /// A variable that holds how many of the outputs before the chunk come from the left run.
    fn bisect(
        &self,
        emit: &mut Emitter<'_>,
        Chunk { source, left, right, lefts, rights, first, .. }: &Chunk,
    ) -> String {
        let low = emit.code.var("low", &format!("{first} - min({first}, {rights})"));
        let high = emit.code.var("high", &format!("min({first}, {lefts})"));
        emit.code.open(format!("while {low} < {high}"));
        let middle = emit.code.fresh("middle", &format!("({low} + {high}) / 2"));
        let a = self.copies.read(emit, *source, &format!("{left} + {middle}"));
        let b = self.copies.read(emit, *source, &format!("{right} + {first} - 1 - {middle}"));
        let right_first = self.sort.precedes(emit, &b, &a);
        emit.code.line(format!("{high} = select({high}, {middle}, {right_first});"));
        emit.code.line(format!("{low} = select({middle} + 1, {low}, {right_first});"));
        emit.code.close();
        low
    }

    /// The head of each run is held in registers, so that an output costs one read.
    fn merge(&self, emit: &mut Emitter<'_>, chunk: &Chunk, i: &str) {
        let Chunk { source, left, right, lefts, rights, first, end } = chunk;
        let j = emit.code.var("j", &format!("{first} - {i}"));
        let [a, b] = [format!("{left} + {i}"), format!("{right} + {j}")].map(|at| {
            let element = self.copies.read(emit, *source, &at);
            element.iter().map(|value| emit.code.var("head", value)).collect::<Element>()
        });
        emit.code.open(format!("while {i} + {j} < {end}"));
        let precedes = self.sort.precedes(emit, &b, &a);
        let takes_right =
            emit.code.fresh("takes_right", &format!("({i} >= {lefts}) | (({j} < {rights}) & {precedes})"));
        let taken = choose(emit, &takes_right, &b, &a);
        let at = emit.code.fresh("at", &format!("{left} + {i} + {j}"));
        self.copies.write(emit, 1 - source, &Position::named(&at), &taken);
        emit.code.line(format!("{i} += u32(!{takes_right});"));
        emit.code.line(format!("{j} += u32({takes_right});"));
        let next = self.copies.read(emit, *source, &format!("select({left} + {i}, {right} + {j}, {takes_right})"));
        assign(emit, &a, &format!("!{takes_right}"), &next);
        assign(emit, &b, &takes_right, &next);
        emit.code.close();
    }
}
