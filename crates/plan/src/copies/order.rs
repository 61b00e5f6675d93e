//! A topological order that takes new edges, by the method of Pearce and Kelly.

use rustc_hash::FxHashSet;

/// The steps that searches may take, so that a block costs time in proportion to its size.
const STEPS: usize = 1 << 20;
const STEPS_FOR_EACH_NODE: usize = 64;

#[derive(Default)]
pub(super) struct Order {
    ranks: Vec<usize>,
    earlier: Vec<Vec<usize>>,
    later: Vec<Vec<usize>>,
    steps: usize,
}

impl Order {
    /// Adds a node at the end.
    pub fn push(&mut self, earlier: Vec<usize>) -> usize {
        let node = self.ranks.len();
        earlier.iter().for_each(|&earlier| self.later[earlier].push(node));
        self.ranks.push(node);
        self.earlier.push(earlier);
        self.later.push(Vec::new());
        node
    }

    /// Puts all of `first` before `node`. Changes nothing if one of them depends on it, or if the steps are used up.
    pub fn require(&mut self, first: &[usize], node: usize) -> bool {
        let rank = self.ranks[node];
        let late: Vec<usize> = first.iter().copied().filter(|&other| self.ranks[other] > rank).collect();
        if let Some(latest) = late.iter().map(|&other| self.ranks[other]).max() {
            if self.steps > STEPS + STEPS_FOR_EACH_NODE * self.ranks.len() {
                return false;
            }
            let ancestors = reach(&self.earlier, &self.ranks, late, rank..=latest, &mut self.steps);
            if ancestors.contains(&node) {
                return false;
            }
            let descendants = reach(&self.later, &self.ranks, vec![node], rank..=latest, &mut self.steps);
            let moved = [ancestors, descendants].concat();
            let mut places: Vec<usize> = moved.iter().map(|&node| self.ranks[node]).collect();
            places.sort_unstable();
            moved.into_iter().zip(places).for_each(|(node, place)| self.ranks[node] = place);
        }
        first.iter().for_each(|&other| self.later[other].push(node));
        self.earlier[node].extend(first);
        true
    }

    pub fn sorted(&self) -> Vec<usize> {
        let mut nodes = vec![0; self.ranks.len()];
        self.ranks.iter().enumerate().for_each(|(node, &rank)| nodes[rank] = node);
        nodes
    }
}

/// The nodes reached from `found` without leaving a range of ranks, by rank.
fn reach(
    edges: &[Vec<usize>],
    ranks: &[usize],
    mut found: Vec<usize>,
    within: std::ops::RangeInclusive<usize>,
    steps: &mut usize,
) -> Vec<usize> {
    let mut seen = FxHashSet::default();
    found.retain(|&node| seen.insert(node));
    let mut next = 0;
    while let Some(&node) = found.get(next) {
        *steps += 1 + edges[node].len();
        found.extend(edges[node].iter().filter(|&&other| within.contains(&ranks[other]) && seen.insert(other)));
        next += 1;
    }
    found.sort_unstable_by_key(|&node| ranks[node]);
    found
}
