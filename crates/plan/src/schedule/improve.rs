//! Lowers an order's peak by moving tasks across it.
//!
//! A value that is live at the peak need not be, if its writer can run after the peak or its readers before it. Either
//! move takes along all the tasks that depend on it. Moving the task at the peak itself is the same thing seen from a
//! place nearby, so those places are tried too.

use std::cmp::Reverse;

use super::model::Model;

/// The peak, then the number of tasks at it, then a sum that weighs high stretches most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    pub peak: i64,
    at_peak: usize,
    squares: i128,
}

impl Score {
    pub fn of(profile: &[i64]) -> Self {
        let peak = profile.iter().copied().max().unwrap_or(0);
        let square = |&live: &i64| i128::from(live) * i128::from(live);
        let squares = profile.iter().map(square).fold(0, i128::saturating_add);
        Self { peak, at_peak: profile.iter().filter(|&&live| live == peak).count(), squares }
    }
}

/// Moves tasks while that helps and `steps` last.
pub(super) fn improve(model: &Model, mut order: Vec<usize>, mut steps: u64) -> (Score, Vec<usize>) {
    let mut profile = model.profile(&order);
    let mut score = Score::of(&profile);
    'better: while let Some(peak) = profile.iter().position(|&live| live == score.peak) {
        let mut positions = vec![0; order.len()];
        order.iter().enumerate().for_each(|(position, &task)| positions[task] = position);
        let last_use = |readers: &[usize]| readers.iter().map(|&reader| positions[reader]).max().unwrap_or(0);
        let mut live: Vec<_> = (model.values.iter())
            .filter(|value| value.writer.is_none_or(|writer| positions[writer] <= peak))
            .filter(|value| value.is_result || last_use(&value.readers) >= peak)
            .collect();
        live.sort_by_key(|value| Reverse(value.size));

        for value in live {
            let mut moves: Vec<(&[usize], Move)> = Vec::new();
            let others: Vec<usize> = value.readers.iter().copied().filter(|&it| positions[it] > peak).collect();
            if let Some(writer) = value.writer.filter(|&writer| positions[writer] < peak) {
                let first_use = others.iter().map(|&reader| positions[reader]).min().unwrap_or(order.len());
                moves.push((value.writer.as_slice(), Move::Sink(first_use)));
                if first_use > peak + 1 && writer != order[peak] {
                    moves.push((value.writer.as_slice(), Move::Sink(peak + 1)));
                }
            }
            if !value.is_result && !others.is_empty() {
                let users = value.readers.iter().chain(&value.writer).map(|&user| positions[user]);
                let previous = users.filter(|&position| position < peak).max();
                moves.push((&others, Move::Hoist(previous.map_or(0, |position| position + 1))));
                moves.push((&others, Move::Hoist(peak)));
            }
            if value.writer == Some(order[peak]) {
                let first_use = others.iter().map(|&reader| positions[reader]).min().unwrap_or(order.len());
                let operands = model.earlier[order[peak]].iter().map(|&earlier| positions[earlier] + 1).max();
                moves.push((&order[peak..=peak], Move::Sink(first_use)));
                moves.push((&order[peak..=peak], Move::Hoist(operands.unwrap_or(0))));
            }
            for (tasks, place) in moves {
                let Some(left) = steps.checked_sub(model.extent) else { break 'better };
                steps = left;
                let moved = place.apply(model, &order, tasks);
                let moved_profile = model.profile(&moved);
                let moved_score = Score::of(&moved_profile);
                if moved_score < score {
                    (order, profile, score) = (moved, moved_profile, moved_score);
                    continue 'better;
                }
            }
        }
        break;
    }
    (score, order)
}

#[derive(Clone, Copy)]
enum Move {
    /// To just before a position, with the later tasks that depend on them.
    Sink(usize),
    /// To a position, with the earlier tasks that they depend on.
    Hoist(usize),
}

impl Move {
    fn apply(self, model: &Model, order: &[usize], tasks: &[usize]) -> Vec<usize> {
        let mut moves = vec![false; order.len()];
        tasks.iter().for_each(|&task| moves[task] = true);
        let mut follow = |task: usize, edges: &[Vec<usize>]| {
            if moves[task] {
                edges[task].iter().for_each(|&other| moves[other] = true);
            }
        };
        let (stretch, moved_first) = match self {
            Self::Sink(end) => {
                order[..end].iter().for_each(|&task| follow(task, &model.later));
                (0..end, false)
            }
            Self::Hoist(start) => {
                order[start..].iter().rev().for_each(|&task| follow(task, &model.earlier));
                (start..order.len(), true)
            }
        };
        let mut moved = Vec::with_capacity(order.len());
        moved.extend(&order[..stretch.start]);
        for wanted in [moved_first, !moved_first] {
            moved.extend(order[stretch.clone()].iter().filter(|&&task| moves[task] == wanted));
        }
        moved.extend(&order[stretch.end..]);
        moved
    }
}
