//! A stable merge sort of each row by one team.
//!
//! Runs are sorted in registers, and then merged in passes between two copies of the row. An invocation finds where its
//! chunk of a merge begins by bisection. No run grows beyond the elements that are kept, which makes top-k cheap.

use gantry_plan::kernel::{Function, Memory, NodeId, Operation, Stage, Type, Unary};
use gantry_plan::launch::gpu::sort::SortTiling;

use super::emitter::{Emitter, Point};
use super::memory::Write;
use super::position::Position;
use super::teams::Member;

/// Atoms for an element of each input.
type Record = Vec<String>;

pub fn emit(emit: &mut Emitter<'_>, tiling: &SortTiling) {
    let stage = &emit.part.stages[0];
    let Operation::Sort { inputs, comparator, keep } = &stage.operation else { return };
    let types: Vec<Type> = inputs.iter().map(|&input| stage.nodes[input].ty).collect();
    let (length, run) = (stage.along.iter().product(), u64::from(tiling.run.max(1)));
    let member = Member::new(emit, stage, tiling.teams);
    let words = types.iter().map(|ty| ty.bytes() / 4).sum();
    let mut sort =
        Sort { stage, inputs, comparator, types, words, member, length, keep: *keep, run, shared: String::new() };
    if length <= run {
        return sort.in_registers(emit);
    }
    if emit.part.scratch.is_none() {
        sort.shared = emit.shared("records", "u32", 4, u64::from(tiling.teams.count) * 2 * length * words);
    }
    sort.first_runs(emit);
    let passes = length.div_ceil(run).next_power_of_two().ilog2().into();
    let pass = emit.code.open_loop("pass", passes);
    sort.barrier(emit);
    emit.when(&sort.member.guard, |emit| sort.merge_pass(emit, &pass, tiling.chunk.max(1).into()));
    emit.code.close();
    sort.barrier(emit);
    sort.store(emit, passes % 2);
}

struct Sort<'a> {
    stage: &'a Stage,
    inputs: &'a [NodeId],
    comparator: &'a Function,
    types: Vec<Type>,
    /// In a record.
    words: u64,
    member: Member,
    length: u64,
    keep: u64,
    run: u64,
    /// The workgroup array that holds the rows, if the part has no scratch.
    shared: String,
}

impl Sort<'_> {
    fn in_registers(&self, emit: &mut Emitter<'_>) {
        let mut points = self.member.run(emit, &Position::default(), self.length, self.length);
        let records = self.sorted_run(emit, &points);
        for (point, record) in points.iter_mut().zip(records) {
            (point.results, point.guard) = (record, self.member.guard.clone());
        }
        points.truncate(self.keep as usize);
        emit.store_points(self.stage, &points);
    }

    /// Odd-even transposition, which is stable because it only swaps neighbours that are out of order.
    fn sorted_run(&self, emit: &mut Emitter<'_>, points: &[Point]) -> Vec<Record> {
        let mut records: Vec<Record> = points.iter().map(|point| emit.values(self.stage, point, self.inputs)).collect();
        for round in 0..points.len() {
            for right in (1 + round % 2..points.len()).step_by(2) {
                let mut swap = self.precedes(emit, &records[right], &records[right - 1]);
                if let Some(exists) = &points[right].guard {
                    swap = emit.code.bind("swap", &format!("{swap} & {exists}"));
                }
                let (a, b) = (records[right - 1].clone(), records[right].clone());
                records[right - 1] = self.choose(emit, &swap, &b, &a);
                records[right] = self.choose(emit, &swap, &a, &b);
            }
        }
        records
    }

    fn first_runs(&self, emit: &mut Emitter<'_>) {
        emit.when(&self.member.guard, |emit| {
            let trips = self.length.div_ceil(self.run * self.member.size);
            let run = &emit.code.open_loop("run", trips) * self.member.size + &self.member.lane;
            let points = self.member.run(emit, &run, self.run, self.length);
            let records = self.sorted_run(emit, &points);
            for ((point, record), place) in points.iter().zip(&records).zip(0..self.keep) {
                emit.when(&point.guard, |emit| self.write(emit, &(&run * self.run + place), record));
            }
            emit.code.close();
        });
    }

    /// Merges each pair of runs. A run begins at a multiple of its width, however few of its elements are kept.
    fn merge_pass(&self, emit: &mut Emitter<'_>, pass: &Position, chunk: u64) {
        let Self { length, keep, run, .. } = *self;
        let (pass, lane) = (emit.code.atom(pass), emit.code.atom(&self.member.lane));
        let width = emit.code.fresh("width", &format!("{run}u << {pass}"));
        let source = emit.code.fresh("source", &format!("({pass} & 1) * {length}"));
        let chunks = emit.code.fresh("chunks", &format!("(min(2 * {width}, {keep}) + {}) / {chunk}", chunk - 1));
        let tasks = emit.code.fresh("tasks", &format!("({} / (2 * {width}) + 1) * {chunks}", length - 1));
        let task = emit.code.var("task", &lane);
        emit.code.open(format!("for (; {task} < {tasks}; {task} += {})", self.member.size));
        let start = emit.code.fresh("start", &format!("{task} / {chunks} * 2 * {width}"));
        let kept = |rest: &str| format!("min(min({width}, {keep}), {rest})");
        let lefts = emit.code.fresh("lefts", &kept(&format!("{length} - {start}")));
        let rights = emit.code.fresh("rights", &kept(&format!("{length} - min({start} + {width}, {length})")));
        let merged = emit.code.fresh("merged", &format!("min({lefts} + {rights}, {keep})"));
        let first = emit.code.fresh("first", &format!("min({task} % {chunks} * {chunk}, {merged})"));
        let merge = Merge {
            left: emit.code.fresh("left", &format!("{source} + {start}")),
            right: emit.code.fresh("right", &format!("{source} + {start} + {width}")),
            output: emit.code.fresh("output", &format!("{length} - {source} + {start}")),
            end: emit.code.fresh("end", &format!("min({first} + {chunk}, {merged})")),
            lefts,
            rights,
            first,
        };
        let taken = self.bisect(emit, &merge);
        self.merge_chunk(emit, &merge, &taken);
        emit.code.close();
    }

    /// A variable that holds how many of the outputs before the chunk come from the left run.
    fn bisect(&self, emit: &mut Emitter<'_>, Merge { left, right, lefts, rights, first, .. }: &Merge) -> String {
        let low = emit.code.var("low", &format!("{first} - min({first}, {rights})"));
        let high = emit.code.var("high", &format!("min({first}, {lefts})"));
        emit.code.open(format!("while {low} < {high}"));
        let middle = emit.code.fresh("middle", &format!("({low} + {high}) / 2"));
        let a = self.read_at(emit, &format!("{left} + {middle}"));
        let b = self.read_at(emit, &format!("{right} + {first} - 1 - {middle}"));
        let right_first = self.precedes(emit, &b, &a);
        emit.code.line(format!("{high} = select({high}, {middle}, {right_first});"));
        emit.code.line(format!("{low} = select({middle} + 1, {low}, {right_first});"));
        emit.code.close();
        low
    }

    /// The head of each run is held in registers, so that an output costs one load.
    fn merge_chunk(&self, emit: &mut Emitter<'_>, merge: &Merge, i: &str) {
        let Merge { left, right, lefts, rights, first, end, output } = merge;
        let last = 2 * self.length - 1;
        let j = emit.code.var("j", &format!("{first} - {i}"));
        let [a, b] = [format!("{left} + {i}"), format!("{right} + {j}")].map(|at| {
            let record = self.read_at(emit, &format!("min({at}, {last})"));
            record.iter().map(|value| emit.code.var("head", value)).collect::<Record>()
        });
        emit.code.open(format!("while {i} + {j} < {end}"));
        let precedes = self.precedes(emit, &b, &a);
        let takes_right =
            emit.code.fresh("takes_right", &format!("({i} >= {lefts}) | (({j} < {rights}) & {precedes})"));
        let taken = self.choose(emit, &takes_right, &b, &a);
        let at = emit.code.fresh("at", &format!("{output} + {i} + {j}"));
        self.write(emit, &Position::named(&at), &taken);
        emit.code.line(format!("{i} += u32(!{takes_right});"));
        emit.code.line(format!("{j} += u32({takes_right});"));
        let next = self.read_at(emit, &format!("min(select({left} + {i}, {right} + {j}, {takes_right}), {last})"));
        for ((a, b), next) in a.iter().zip(&b).zip(&next) {
            emit.code.line(format!("{a} = select({next}, {a}, {takes_right});"));
            emit.code.line(format!("{b} = select({b}, {next}, {takes_right});"));
        }
        emit.code.close();
    }

    /// Stores what is kept of the sorted row, which is in the given copy.
    fn store(&self, emit: &mut Emitter<'_>, copy: u64) {
        emit.when(&self.member.guard, |emit| {
            let trips = self.keep.div_ceil(self.member.size);
            let along = &emit.code.open_loop("kept", trips) * self.member.size + &self.member.lane;
            let mut point = self.member.point(emit, &along, self.keep);
            let at = emit.code.clamp(&along, self.keep) + copy * self.length;
            point.results = self.read(emit, &at);
            emit.store_points(self.stage, &[point]);
            emit.code.close();
        });
    }

    fn precedes(&self, emit: &mut Emitter<'_>, a: &[String], b: &[String]) -> String {
        let arguments: Vec<String> = a.iter().zip(b).flat_map(|(a, b)| [a.clone(), b.clone()]).collect();
        emit.apply(self.comparator, &arguments).remove(0)
    }

    fn choose(&self, emit: &mut Emitter<'_>, condition: &str, yes: &[String], no: &[String]) -> Record {
        yes.iter().zip(no).map(|(yes, no)| emit.code.bind("v", &format!("select({no}, {yes}, {condition})"))).collect()
    }

    fn barrier(&self, emit: &mut Emitter<'_>) {
        match (self.member.size, emit.part.scratch) {
            (1, _) => {}
            (_, Some(_)) => emit.code.line("storageBarrier();"),
            (_, None) => emit.barrier(),
        }
    }

    /// The first word of a record. The second copy of a row follows the first.
    fn first_word(&self, emit: &Emitter<'_>, at: &Position) -> Position {
        let row = if emit.part.scratch.is_some() { &self.member.row } else { &self.member.team };
        &(row * (2 * self.length) + at) * self.words
    }

    fn read_at(&self, emit: &mut Emitter<'_>, at: &str) -> Record {
        let at = emit.code.fresh("at", at);
        self.read(emit, &Position::named(&at))
    }

    fn read(&self, emit: &mut Emitter<'_>, at: &Position) -> Record {
        let first = self.first_word(emit, at);
        let word = |number: u64| match (emit.part.scratch, first.clone() + number) {
            (Some(scratch), word) => emit.load(Memory::Argument(scratch), &word, true),
            (None, word) => {
                let word = emit.code.spell(&word);
                emit.code.fresh("word", &format!("{}[{word}]", self.shared))
            }
        };
        let mut words = (0..self.words).map(word).collect::<Vec<_>>().into_iter();
        let mut next = || words.next().unwrap_or_default();
        let value = |&ty: &Type| {
            let value = match ty.bytes() {
                8 => emit.scalars.from_words(ty, &format!("vec2({}, {})", next(), next())),
                _ if ty == Type::Bool => format!("{} != 0", next()),
                _ => emit.scalars.unary(Unary::Bitcast, Type::U32, ty, &next()),
            };
            emit.code.bind("v", &value)
        };
        self.types.iter().map(value).collect()
    }

    fn write(&self, emit: &mut Emitter<'_>, at: &Position, record: &[String]) {
        let mut words = Vec::new();
        for (&ty, value) in self.types.iter().zip(record) {
            match ty.bytes() {
                8 => {
                    let pair = emit.code.bind("words", &emit.scalars.to_words(ty, value));
                    words.extend([format!("{pair}.x"), format!("{pair}.y")]);
                }
                _ if ty == Type::Bool => words.push(format!("u32({value})")),
                _ => words.push(emit.scalars.unary(Unary::Bitcast, ty, Type::U32, value)),
            }
        }
        let first = self.first_word(emit, at);
        let words = words.into_iter().zip(0..).map(|(value, number)| (first.clone() + number, value));
        if let Some(memory) = emit.part.scratch.map(Memory::Argument) {
            return emit.store(words.map(|(index, value)| Write { memory, index, value, guard: None }).collect());
        }
        for (word, value) in words {
            let word = emit.code.spell(&word);
            emit.code.line(format!("{}[{word}] = {value};", self.shared));
        }
    }
}

/// Names for one invocation's chunk of the merge of two runs.
struct Merge {
    /// Where the runs and their merge begin.
    left: String,
    right: String,
    output: String,
    /// The runs' lengths.
    lefts: String,
    rights: String,
    /// The outputs that the chunk is.
    first: String,
    end: String,
}
