//! Waits between streams, and the order that they enforce.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Graph, Role, StreamAssignment};
use crate::waits::HappensBefore;

/// For each node, its predecessors left to right, with each that only forwards replaced by its own.
fn sources(graph: &Graph) -> Vec<Vec<usize>> {
    let mut sources: Vec<Vec<usize>> = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        let behind = |earlier: usize| match graph.nodes[earlier].role {
            Role::Forward => sources[earlier].clone(),
            _ => vec![earlier],
        };
        let mut seen = FxHashSet::default();
        let own = node.predecessors().flat_map(behind).filter(|&source| seen.insert(source)).collect();
        sources.push(own);
    }
    sources
}

/// For each node, its place among the launches of `order`.
pub(super) fn launch_positions(graph: &Graph, order: &[usize]) -> Vec<Option<u32>> {
    let mut positions = vec![None; graph.nodes.len()];
    for (position, &node) in (0..).zip(order.iter().filter(|&&node| graph.nodes[node].launches())) {
        positions[node] = Some(position);
    }
    positions
}

/// For each node, the launches on other streams that it waits for.
///
/// A wait is dropped if its stream has already waited for that launch or a later one of the same stream. XLA waited
/// only for operands; control predecessors count here too, after them.
pub fn cross_stream_waits(graph: &Graph, streams: &StreamAssignment, order: &[usize]) -> Vec<Vec<usize>> {
    let (mut waits, positions) = (sources(graph), launch_positions(graph, order));
    let mut seen: FxHashMap<(Option<u32>, Option<u32>), Option<u32>> = FxHashMap::default();
    for &node in order {
        waits[node].retain(|&source| {
            let (waiter, giver) = (streams.stream(node), streams.stream(source));
            let is_wait = graph.nodes[node].launches() && waiter != giver;
            let is_kept = is_wait && positions[source] > seen.get(&(waiter, giver)).copied().flatten();
            if is_kept {
                seen.insert((waiter, giver), positions[source]);
            }
            is_kept
        });
    }
    waits
}

/// The relation that reuse of memory relies on.
///
/// XLA took it from the graph's edges, which promised more than its waits enforced. This takes it from the waits.
pub struct PartialOrder {
    launches: HappensBefore,
    positions: Vec<Option<u32>>,
    /// For each node that launches nothing, the launches that use it.
    first_users: Vec<Vec<u32>>,
}

impl PartialOrder {
    pub fn new(graph: &Graph, streams: &StreamAssignment, order: &[usize], waits: &[Vec<usize>]) -> Self {
        let (positions, users) = (launch_positions(graph, order), graph.users());
        let step = |&node: &usize| {
            let waits: Vec<u32> = waits[node].iter().filter_map(|&source| positions[source]).collect();
            positions[node].and(streams.stream(node)).map(|stream| (stream, waits))
        };
        let steps: Vec<(u32, Vec<u32>)> = order.iter().filter_map(step).collect();
        let mut first_users: Vec<Vec<u32>> = vec![Vec::new(); graph.nodes.len()];
        for node in (0..graph.nodes.len()).rev().filter(|&node| positions[node].is_none()) {
            let launches = |&user: &usize| positions[user].map_or_else(|| first_users[user].clone(), |it| vec![it]);
            let mut all: Vec<u32> = users[node].iter().flat_map(launches).collect();
            all.sort_unstable();
            all.dedup();
            first_users[node] = all;
        }
        let launches = HappensBefore::new(steps.iter().map(|(stream, waits)| (*stream, waits.as_slice())));
        Self { launches, positions, first_users }
    }

    /// Whether `a` is complete when the launch `b` starts. Nothing is before itself, a parameter or a constant.
    pub fn before(&self, a: usize, b: usize) -> bool {
        let Some(b) = self.positions[b] else { return false };
        let precedes = |a: u32| self.launches.before(a as usize, b as usize);
        self.positions[a].map_or_else(|| self.first_users[a].iter().any(|&user| user == b || precedes(user)), precedes)
    }
}
