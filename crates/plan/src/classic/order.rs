//! Launch order: breadth first with several streams, and the memory scheduler with one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use super::{Graph, Node, StreamAssignment};

/// Every node once, inputs included.
pub fn launch_order(graph: &Graph, streams: &StreamAssignment) -> Vec<usize> {
    if streams.count() == 1 { memory_order(graph) } else { breadth_first_order(graph) }
}

/// For each node, its successors and how many predecessors it has.
fn edges(graph: &Graph) -> (Vec<Vec<usize>>, Vec<usize>) {
    let (successors, mut unmet) = (graph.reversed(Node::predecessors), vec![0; graph.nodes.len()]);
    successors.iter().flatten().for_each(|&later| unmet[later] += 1);
    (successors, unmet)
}

/// First in, first out, from the nodes without operands. XLA ignored control edges here; this waits for them.
pub fn breadth_first_order(graph: &Graph) -> Vec<usize> {
    let (successors, mut unmet) = edges(graph);
    let mut queue: VecDeque<usize> = (0..unmet.len()).filter(|&node| unmet[node] == 0).collect();
    let next = || {
        let node = queue.pop_front()?;
        for &later in &successors[node] {
            unmet[later] -= 1;
            queue.extend((unmet[later] == 0).then_some(later));
        }
        Some(node)
    };
    std::iter::from_fn(next).collect()
}

/// Whichever of [`list_order`] and [`depth_first_order`] has the lower peak, the first on a tie.
pub fn memory_order(graph: &Graph) -> Vec<usize> {
    let (list, depth_first) = (list_order(graph), depth_first_order(graph));
    if peak_bytes(graph, &depth_first) < peak_bytes(graph, &list) { depth_first } else { list }
}

fn bytes(graph: &Graph, arrays: impl IntoIterator<Item = usize>) -> u64 {
    arrays.into_iter().fold(0, |sum, array| sum.saturating_add(graph.arrays[array].bytes))
}

/// For each array, the nodes that read it.
fn readers(graph: &Graph) -> Vec<Vec<usize>> {
    let mut readers = vec![Vec::new(); graph.arrays.len()];
    for (number, node) in graph.nodes.iter().enumerate() {
        node.reads.iter().for_each(|&array| readers[array].push(number));
    }
    readers
}

/// Always takes the ready node that frees the most bytes beyond those that it defines, then the one with the most
/// users, then the one that has been ready longest.
pub fn list_order(graph: &Graph) -> Vec<usize> {
    let ((successors, mut unmet), users, readers) = (edges(graph), graph.users(), readers(graph));
    let mut readers_left: Vec<usize> = readers.iter().map(Vec::len).collect();
    let gain = |node: &Node| {
        let freed = node.reads.iter().copied().filter(|&it| readers_left[it] == 1 && !graph.arrays[it].is_result);
        i128::from(bytes(graph, freed)) - i128::from(bytes(graph, node.writes.iter().copied()))
    };
    let mut gains: Vec<i128> = graph.nodes.iter().map(gain).collect();
    // Nodes in the order in which they became ready, and each one's place in that.
    let mut arrivals: Vec<usize> = (0..unmet.len()).filter(|&node| unmet[node] == 0).collect();
    let (mut arrived, mut is_done) = (vec![None; unmet.len()], vec![false; unmet.len()]);
    let (mut ready, mut order, mut queued) = (BTreeSet::new(), Vec::new(), 0);
    loop {
        for (arrival, &node) in arrivals.iter().enumerate().skip(queued) {
            arrived[node] = Some(arrival);
            ready.insert((gains[node], users[node].len(), Reverse(arrival)));
        }
        queued = arrivals.len();
        let Some((_, _, Reverse(arrival))) = ready.pop_last() else { return order };
        let node = arrivals[arrival];
        order.push(node);
        is_done[node] = true;
        for &array in graph.nodes[node].reads.iter().filter(|&&array| !graph.arrays[array].is_result) {
            readers_left[array] -= 1;
            let left = if readers_left[array] == 1 { &readers[array][..] } else { &[] };
            let Some(&last) = left.iter().find(|&&reader| !is_done[reader]) else { continue };
            let old = gains[last];
            gains[last] += i128::from(graph.arrays[array].bytes);
            if let Some(arrival) = arrived[last] {
                ready.remove(&(old, users[last].len(), Reverse(arrival)));
                ready.insert((gains[last], users[last].len(), Reverse(arrival)));
            }
        }
        for &later in &successors[node] {
            unmet[later] -= 1;
            arrivals.extend((unmet[later] == 0).then_some(later));
        }
    }
}

/// A post-order that visits first the operands with the most fan-out behind them, then the most bytes, then by name.
pub fn depth_first_order(graph: &Graph) -> Vec<usize> {
    let (users, count) = (graph.users(), graph.nodes.len());
    let (mut fan_outs, mut weights, mut defined) = (vec![0_usize; count], vec![0_u64; count], 0_u64);
    for number in graph.post_order().into_iter().filter(|&node| graph.nodes[node].role != super::Role::Input) {
        let node = &graph.nodes[number];
        let (own, operands) = (bytes(graph, node.writes.iter().copied()), BTreeSet::from_iter(&node.operands));
        defined = defined.saturating_add(own);
        let behind = operands.iter().fold(0_usize, |sum, &&operand| sum.saturating_add(fan_outs[operand]));
        fan_outs[number] = behind.saturating_add(users[number].len().saturating_sub(1)).min(count);
        weights[number] = operands.iter().fold(own, |sum, &&operand| sum.saturating_add(weights[operand])).min(defined);
    }
    graph.post_order_by(|node| {
        let mut earlier: Vec<usize> = node.predecessors().collect();
        earlier.sort_by_key(|&it| (Reverse(fan_outs[it]), Reverse(weights[it]), &graph.nodes[it].name));
        earlier
    })
}

/// The most bytes live at once, without parameters and constants, if every node writes in place where it may.
pub fn peak_bytes(graph: &Graph, order: &[usize]) -> u64 {
    let mut readers_left: Vec<usize> = readers(graph).iter().map(Vec::len).collect();
    let (mut live, mut peak) = (0_u64, 0);
    for node in order.iter().map(|&node| &graph.nodes[node]) {
        node.reads.iter().for_each(|&array| readers_left[array] -= 1);
        let is_dead = |array: usize| readers_left[array] == 0 && !graph.arrays[array].is_result;
        let mut taken = BTreeSet::new();
        let mut shared = 0;
        for &(read, write) in &node.in_place {
            if is_dead(read) && !taken.contains(&read) && !taken.contains(&write) {
                taken.extend([read, write]);
                shared += graph.arrays[read].bytes;
            }
        }
        live = live.saturating_add(bytes(graph, node.writes.iter().copied()));
        peak = peak.max(live.saturating_sub(shared));
        live =
            live.saturating_sub(bytes(graph, node.reads.iter().chain(&node.writes).copied().filter(|&it| is_dead(it))));
    }
    peak
}
