//! Finds the items, and the state of loops, that nothing needs.

use super::{ArrayId, Graph, Kind, Loop, State};
use crate::simplify::has_effect;

/// A search from some arrays back through all that they are made from.
struct Search {
    arrays: Vec<bool>,
    items: Vec<bool>,
}

impl Search {
    /// Starts from the items that have effects.
    fn new(graph: &Graph) -> (Self, Vec<ArrayId>) {
        let mut search = Self { arrays: vec![false; graph.arrays.len()], items: vec![false; graph.items.len()] };
        let roots =
            graph.items.iter().filter(|item| has_effects(&item.kind, item.op)).flat_map(|item| item.used()).collect();
        let found = search.extend(graph, roots);
        (search, found)
    }

    /// Returns the arrays that were reached for the first time.
    fn extend(&mut self, graph: &Graph, mut pending: Vec<ArrayId>) -> Vec<ArrayId> {
        let mut found = Vec::new();
        while let Some(array) = pending.pop() {
            if !std::mem::replace(&mut self.arrays[array.index()], true) {
                found.push(array);
                if !std::mem::replace(&mut self.items[graph.arrays[array].item.index()], true) {
                    pending.extend(graph.maker(array).used());
                }
            }
        }
        found
    }
}

pub fn has_effects(kind: &Kind, op: &gantry_hlo::Op) -> bool {
    let inside = |graph: &Graph| graph.items.iter().any(|item| has_effects(&item.kind, item.op));
    match kind {
        Kind::Loop(repeat) => inside(&repeat.condition) || inside(&repeat.body),
        Kind::Branch(branches) => branches.iter().any(inside),
        Kind::Dead => false,
        _ => has_effect(op),
    }
}

impl Graph<'_> {
    /// Marks as dead whatever `roots` and effects do not need, inside loops and branches too.
    pub fn remove_dead(&mut self, roots: Vec<ArrayId>) {
        let mut live = vec![false; self.arrays.len()];
        roots.iter().for_each(|root| live[root.index()] = true);
        for item in self.items.iter_mut().rev() {
            let wanted: Vec<bool> = item.outputs.iter().map(|output| live[output.index()]).collect();
            match &mut item.kind {
                Kind::Parameter => {}
                kind if !wanted.contains(&true) && !has_effects(kind, item.op) => *kind = Kind::Dead,
                Kind::Loop(repeat) => repeat.remove_dead(&wanted),
                Kind::Branch(branches) => {
                    branches.iter_mut().for_each(|branch| branch.remove_dead(branch.results.clone()))
                }
                _ => {}
            }
            item.used().for_each(|operand| live[operand.index()] = true);
        }
    }
}

impl Loop<'_> {
    fn remove_dead(&mut self, wanted: &[bool]) {
        let tests = if self.trip_count.is_some() { Vec::new() } else { self.condition.results.clone() };
        let (mut search, _) = Search::new(&self.condition);
        search.extend(&self.condition, tests.clone());
        let mut needed: Vec<bool> = self
            .condition
            .parameters
            .iter()
            .zip(wanted)
            .map(|(leaf, &wanted)| wanted || search.arrays[leaf.index()])
            .collect();

        // State is needed if the next value of any needed state is made from it.
        let body = &self.body;
        let (mut search, mut found) = Search::new(body);
        found.extend(
            search
                .extend(body, (0..needed.len()).filter(|&leaf| needed[leaf]).map(|leaf| body.results[leaf]).collect()),
        );
        while let Some(array) = found.pop() {
            if let Ok(leaf) = body.parameters.binary_search(&array) {
                needed[leaf] = true;
                found.extend(search.extend(body, vec![body.results[leaf]]));
            }
        }

        self.state
            .iter_mut()
            .zip(&needed)
            .filter(|(_, needed)| !**needed)
            .for_each(|(state, _)| *state = State::Unused);
        let carried = self
            .state
            .iter()
            .zip(&body.results)
            .filter(|(state, _)| **state == State::Carried)
            .map(|(_, result)| *result)
            .collect();
        self.body.remove_dead(carried);
        self.condition.remove_dead(tests);
    }
}
