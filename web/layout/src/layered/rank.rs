//! Gives each node a rank, so that edges are short and few point up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Edge, Node, Pin};

/// The ends of an edge never share a rank.
pub fn assign(nodes: &[Node], edges: &[Edge]) -> Vec<usize> {
    let is_free = |node: usize| nodes[node].pin == Pin::Free;
    let pairs = edges.iter().map(|edge| (edge.from.node, edge.to.node));
    let pairs: Vec<(usize, usize)> = pairs.filter(|&(from, to)| is_free(from) && is_free(to)).collect();
    let order = nearly_topological(nodes.len(), &pairs);
    let mut places = vec![0; nodes.len()];
    order.iter().enumerate().for_each(|(place, &node)| places[node] = place);

    let mut below = vec![Vec::new(); nodes.len()];
    let mut above_count = vec![0; nodes.len()];
    for (from, to) in pairs {
        let (upper, lower) = if places[from] < places[to] { (from, to) } else { (to, from) };
        below[upper].push(lower);
        above_count[lower] += 1;
    }

    let first = usize::from(nodes.iter().any(|node| node.pin == Pin::Top));
    let mut ranks = vec![first; nodes.len()];
    for &node in &order {
        for &lower in &below[node] {
            ranks[lower] = ranks[lower].max(ranks[node] + 1);
        }
    }
    // A node with more edges out than in sinks towards its users, which puts a weight beside its product.
    for &node in order.iter().rev() {
        if below[node].len() > above_count[node] {
            ranks[node] = below[node].iter().map(|&lower| ranks[lower] - 1).min().unwrap_or(ranks[node]);
        }
    }

    let last = ranks.iter().max().map_or(0, |rank| rank + 1);
    let pinned = |(node, rank): (&Node, usize)| match node.pin {
        Pin::Free => rank,
        Pin::Top => 0,
        Pin::Bottom => last,
    };
    nodes.iter().zip(ranks).map(pinned).collect()
}

/// A topological order, in which a cycle is broken at its lowest-numbered node.
fn nearly_topological(count: usize, pairs: &[(usize, usize)]) -> Vec<usize> {
    let mut users = vec![Vec::new(); count];
    let mut waiting = vec![0_usize; count];
    for &(from, to) in pairs {
        users[from].push(to);
        waiting[to] += 1;
    }
    let mut ready: BinaryHeap<Reverse<usize>> = (0..count).filter(|&node| waiting[node] == 0).map(Reverse).collect();
    let mut done = vec![false; count];
    let mut unvisited = 0..count;
    let mut order = Vec::with_capacity(count);
    while let Some(node) = ready.pop().map(|Reverse(node)| node).or_else(|| unvisited.find(|&node| !done[node])) {
        done[node] = true;
        order.push(node);
        for &user in &users[node] {
            waiting[user] -= 1;
            if waiting[user] == 0 && !done[user] {
                ready.push(Reverse(user));
            }
        }
    }
    order
}
