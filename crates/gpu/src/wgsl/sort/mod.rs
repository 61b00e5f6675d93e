//! A stable sort of each row, and what its two methods share.

mod copies;
mod insertion;
mod merge;

use gantry_plan::kernel::{Function, NodeId, Operation, Stage, Type};
use gantry_plan::launch::gpu::sort::{Record, SortTiling};
use gantry_plan::launch::gpu::teams::Teams;

use super::emitter::{Emitter, Point};
use super::position::Position;
use super::teams::Member;

/// Atoms for an element's keys, and then for its position in the row if that is carried.
type Element = Vec<String>;

pub fn emit(emit: &mut Emitter<'_>, tiling: &SortTiling) {
    let stage = &emit.part.stages[0];
    let Operation::Sort { inputs, comparator, keep } = &stage.operation else { return };
    let (teams, positions_only) = match tiling {
        SortTiling::Insertion { .. } => (Teams { size: 1, count: emit.threads as u32 }, false),
        SortTiling::Merge(merge) => (merge.teams, merge.positions_only),
    };
    let record = Record::of(stage);
    let sort = Sort {
        stage,
        inputs,
        comparator,
        has_position: positions_only || !record.others.is_empty(),
        record,
        member: Member::new(emit, stage, teams),
        length: stage.along.iter().product(),
        keep: *keep,
    };
    match tiling {
        SortTiling::Insertion { run } => insertion::emit(emit, &sort, (*run).into()),
        SortTiling::Merge(tiling) => merge::emit(emit, &sort, tiling),
    }
}

struct Sort<'a> {
    stage: &'a Stage,
    inputs: &'a [NodeId],
    comparator: &'a Function,
    record: Record,
    has_position: bool,
    member: Member,
    length: u64,
    keep: u64,
}

impl Sort<'_> {
    /// The type of each of an element's atoms.
    fn types(&self) -> Vec<Type> {
        let keys = self.record.keys.iter().map(|&key| self.stage.nodes[self.inputs[key]].ty);
        keys.chain(self.has_position.then_some(Type::U32)).collect()
    }

    fn inputs_at(&self, emit: &mut Emitter<'_>, point: &Point, numbers: &[usize]) -> Vec<String> {
        emit.values(self.stage, point, &numbers.iter().map(|&number| self.inputs[number]).collect::<Vec<_>>())
    }

    /// The element at a point of the unsorted row.
    fn element(&self, emit: &mut Emitter<'_>, point: &Point) -> Element {
        let position = point.coordinates.last().filter(|_| self.has_position).map(|along| emit.code.atom(along));
        self.inputs_at(emit, point, &self.record.keys).into_iter().chain(position).collect()
    }

    /// The point of the unsorted row at the position that an atom holds.
    fn origin(&self, emit: &mut Emitter<'_>, position: &str) -> Point {
        let position = emit.code.fresh("position", position);
        self.member.point(emit, &Position::named(&position), self.length)
    }

    /// The point of the sorted row at `along`, with `element` as its results.
    fn sorted(&self, emit: &mut Emitter<'_>, along: &Position, element: &[String]) -> Point {
        let mut point = self.member.point(emit, along, self.keep);
        point.results = vec![String::new(); self.inputs.len()];
        let mut values = element[..self.record.keys.len()].to_vec();
        if let Some(position) = element.get(values.len()) {
            let origin = self.origin(emit, position);
            values.extend(self.inputs_at(emit, &origin, &self.record.others));
        }
        for (&number, value) in self.record.keys.iter().chain(&self.record.others).zip(values) {
            point.results[number] = emit.code.bind("v", &value);
        }
        point
    }

    fn precedes(&self, emit: &mut Emitter<'_>, a: &[String], b: &[String]) -> String {
        let mut arguments = vec![String::new(); 2 * self.inputs.len()];
        for (place, &key) in self.record.keys.iter().enumerate() {
            (arguments[2 * key], arguments[2 * key + 1]) = (a[place].clone(), b[place].clone());
        }
        emit.apply(self.comparator, &arguments).remove(0)
    }
}

fn choose(emit: &mut Emitter<'_>, condition: &str, yes: &[String], no: &[String]) -> Element {
    yes.iter().zip(no).map(|(yes, no)| emit.code.bind("v", &format!("select({no}, {yes}, {condition})"))).collect()
}

fn assign(emit: &mut Emitter<'_>, variables: &[String], condition: &str, values: &[String]) {
    for (variable, value) in variables.iter().zip(values) {
        emit.code.line(format!("{variable} = select({variable}, {value}, {condition});"));
    }
}
