//! Orders that take one pass to build.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::model::Model;

/// Runs first the ready task that frees the most, and among equals the one that became ready last.
pub(super) fn forward(model: &Model) -> Vec<usize> {
    let mut unread: Vec<usize> = model.values.iter().map(|value| value.readers.len()).collect();
    let mut gains: Vec<i64> = model.nodes.iter().map(|node| -node.written).collect();
    for value in model.values.iter().filter(|value| value.readers.len() == 1 && !value.is_result) {
        gains[value.readers[0]] += value.size;
    }
    list(&model.earlier, &model.later, gains, |task, queue| {
        for &read in &model.nodes[task].reads {
            unread[read] -= 1;
            let value = &model.values[read];
            if unread[read] == 1 && !value.is_result {
                value.readers.iter().for_each(|&reader| queue.raise(reader, value.size));
            }
        }
    })
}

/// Builds the order from its end, each time with the task that ends the most lives and starts the fewest.
pub(super) fn backward(model: &Model) -> Vec<usize> {
    let mut is_live: Vec<bool> = model.values.iter().map(|value| value.is_result).collect();
    let started =
        |reads: &[usize]| reads.iter().filter(|&&it| !is_live[it]).map(|&it| model.values[it].size).sum::<i64>();
    let gains = model.nodes.iter().map(|node| node.written - started(&node.reads)).collect();
    let mut order = list(&model.later, &model.earlier, gains, |task, queue| {
        for &read in &model.nodes[task].reads {
            if !std::mem::replace(&mut is_live[read], true) {
                model.values[read].readers.iter().for_each(|&reader| queue.raise(reader, model.values[read].size));
            }
        }
    });
    order.reverse();
    order
}

/// Computes each task's operands just before it, those that need the most room beyond their own results first.
pub(super) fn depth_first(model: &Model) -> Vec<usize> {
    let mut earlier = model.earlier.clone();
    let mut needs = vec![0_i64; model.nodes.len()];
    for (task, earlier) in earlier.iter_mut().enumerate() {
        earlier.sort_by_key(|&other| Reverse(needs[other] - model.nodes[other].written));
        let (mut held, mut most) = (0, 0);
        for &other in earlier.iter() {
            most = most.max(needs[other].saturating_add(held));
            held += model.nodes[other].written;
        }
        needs[task] = most.max(held + model.nodes[task].written);
    }
    let mut order = Vec::with_capacity(needs.len());
    let mut is_seen = vec![false; needs.len()];
    let mut path: Vec<(usize, usize)> =
        (0..needs.len()).rev().filter(|&task| model.later[task].is_empty()).map(|task| (task, 0)).collect();
    while let Some((task, next)) = path.pop() {
        let Some(&other) = earlier[task].get(next) else {
            order.push(task);
            continue;
        };
        path.push((task, next + 1));
        if !std::mem::replace(&mut is_seen[other], true) {
            path.push((other, 0));
        }
    }
    order
}

/// Follows an order, but runs a task as soon as it is ready if it then frees at least what it writes.
pub(super) fn eager(model: &Model, order: &[usize]) -> Vec<usize> {
    let mut unread: Vec<usize> = model.values.iter().map(|value| value.readers.len()).collect();
    let mut unmet: Vec<usize> = model.earlier.iter().map(Vec::len).collect();
    let mut is_done = vec![false; order.len()];
    let mut eager = Vec::with_capacity(order.len());
    for &next in order {
        let mut offered = vec![next];
        while let Some(task) = offered.pop() {
            let node = &model.nodes[task];
            let dying = node.reads.iter().filter(|&&read| unread[read] == 1 && !model.values[read].is_result);
            let freed = || dying.map(|&read| model.values[read].size).sum::<i64>();
            if is_done[task] || unmet[task] > 0 || (task != next && freed() < node.written.max(1)) {
                continue;
            }
            is_done[task] = true;
            eager.push(task);
            for &later in &model.later[task] {
                unmet[later] -= 1;
                offered.push(later);
            }
            for &read in &node.reads {
                unread[read] -= 1;
                if unread[read] == 1 {
                    offered.extend(&model.values[read].readers);
                }
            }
        }
    }
    eager
}

/// The ready tasks by gain. A gain only rises, so a stale entry is met after its task is done.
struct Queue {
    heap: BinaryHeap<(i64, usize, Reverse<usize>)>,
    gains: Vec<i64>,
    unmet: Vec<usize>,
    clock: usize,
}

impl Queue {
    fn raise(&mut self, task: usize, by: i64) {
        self.gains[task] += by;
        if self.unmet[task] == 0 {
            self.heap.push((self.gains[task], self.clock, Reverse(task)));
        }
    }
}

fn list(
    first: &[Vec<usize>],
    then: &[Vec<usize>],
    gains: Vec<i64>,
    mut on_taken: impl FnMut(usize, &mut Queue),
) -> Vec<usize> {
    let mut queue = Queue { heap: BinaryHeap::new(), gains, unmet: first.iter().map(Vec::len).collect(), clock: 0 };
    (0..first.len()).for_each(|task| queue.raise(task, 0));
    let mut is_done = vec![false; first.len()];
    let mut order = Vec::with_capacity(first.len());
    while let Some((_, _, Reverse(task))) = queue.heap.pop() {
        if std::mem::replace(&mut is_done[task], true) {
            continue;
        }
        order.push(task);
        queue.clock += 1;
        on_taken(task, &mut queue);
        for &next in &then[task] {
            queue.unmet[next] -= 1;
            queue.raise(next, 0);
        }
    }
    order
}
