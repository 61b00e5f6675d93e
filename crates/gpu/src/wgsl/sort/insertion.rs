//! One invocation goes along a row, with the first `keep` of what it has seen in registers.

use super::{Element, Sort, assign, choose};
use crate::wgsl::emitter::Emitter;
use crate::wgsl::position::Position;

pub fn emit(emit: &mut Emitter<'_>, sort: &Sort<'_>, run: u64) {
    emit.when(&sort.member.guard, |emit| {
        let zeros: Vec<String> = sort.types().into_iter().map(|ty| emit.scalars.constant(ty, 0)).collect();
        let kept: Vec<Element> =
            (0..sort.keep).map(|_| zeros.iter().map(|zero| emit.code.var("kept", zero)).collect()).collect();

        let trip = emit.code.open_loop("trip", sort.length / run);
        let points = sort.member.run(emit, &trip, run, sort.length);
        let elements: Vec<Element> = points.iter().map(|point| sort.element(emit, point)).collect();
        for (element, place) in elements.iter().zip(0..) {
            let seen = emit.code.atom(&(&trip * run + place));
            insert(emit, sort, &kept, element, &seen);
        }
        emit.code.close();

        let points: Vec<_> = kept
            .iter()
            .zip(0..)
            .map(|(element, place)| sort.sorted(emit, &Position::constant(place), element))
            .collect();
        emit.store_points(sort.stage, &points);
    });
}

/// Puts an element after its equals, and moves those behind it back. Only the first `seen` places are taken yet.
fn insert(emit: &mut Emitter<'_>, sort: &Sort<'_>, kept: &[Element], element: &[String], seen: &str) {
    let goes_before = |emit: &mut Emitter<'_>, place: usize| {
        let precedes = sort.precedes(emit, element, &kept[place]);
        emit.code.fresh("before", &format!("({seen} <= {place}) | {precedes}"))
    };
    let Some(last) = kept.len().checked_sub(1) else { return };
    let mut moves = goes_before(emit, last);
    emit.when(&Some(moves.clone()), |emit| {
        for place in (1..=last).rev() {
            let next_moves = goes_before(emit, place - 1);
            let value = choose(emit, &next_moves, &kept[place - 1], element);
            assign(emit, &kept[place], &moves, &value);
            moves = next_moves;
        }
        assign(emit, &kept[0], &moves, element);
    });
}
