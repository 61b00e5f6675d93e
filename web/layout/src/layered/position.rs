//! Horizontal coordinates: each rank in turn moves as close to its neighbours as its order allows.

use super::{Cell, Grid, Tie};

const NODE_GAP: f32 = 22.0;
const PASSAGE_GAP: f32 = 11.0;
const SWEEPS: usize = 9;

/// The centre of each cell. The leftmost cell starts at 0.
pub fn centres(grid: &Grid) -> Vec<f32> {
    let mut centres = vec![0.0; grid.cells.len()];
    for rank in &grid.ranks {
        settle(grid, rank, &vec![(0.0, 1.0); rank.len()], &mut centres);
    }
    for sweep in 0..SWEEPS {
        let downward = sweep % 2 == 1;
        for step in 0..grid.ranks.len() {
            let rank = &grid.ranks[if downward { step } else { grid.ranks.len() - 1 - step }];
            let wishes: Vec<(f32, f32)> = rank.iter().map(|&id| wish(grid, id, downward, &centres)).collect();
            settle(grid, rank, &wishes, &mut centres);
        }
    }
    let left = grid.cells.iter().zip(&centres).map(|(cell, centre)| centre - cell.width / 2.0).fold(f32::MAX, f32::min);
    centres.into_iter().map(|centre| (centre - left).round()).collect()
}

/// Where a cell would like to be, and how much that matters.
fn wish(grid: &Grid, id: usize, downward: bool, centres: &[f32]) -> (f32, f32) {
    let cell = &grid.cells[id];
    let (behind, ahead) = if downward { (&cell.above, &cell.below) } else { (&cell.below, &cell.above) };
    let ties: &[Tie] = if behind.is_empty() { ahead } else { behind };
    // Passages line up with passages and nodes with nodes, so that long edges run straight beside a straight spine.
    let is_alike = |tie: &&Tie| grid.cells[tie.other.node].is_passage == cell.is_passage;
    let has_alike = ties.iter().any(|tie| is_alike(&tie));
    let followed = ties.iter().filter(|tie| !has_alike || is_alike(tie));
    let mut targets: Vec<f32> =
        followed.map(|tie| centres[tie.other.node] + tie.other.offset - tie.own_offset).collect();
    if targets.is_empty() {
        return (centres[id], 0.01);
    }
    targets.sort_by(f32::total_cmp);
    let median = (targets[(targets.len() - 1) / 2] + targets[targets.len() / 2]) / 2.0;
    let weight = match (behind.is_empty(), has_alike, cell.is_passage) {
        (true, ..) => 0.01,
        (false, true, true) => 40.0,
        (false, true, false) => 2.0,
        (false, false, _) => 0.2,
    };
    (median, weight)
}

fn separation(left: &Cell, right: &Cell) -> f32 {
    let gap = if left.width == 0.0 || right.width == 0.0 { PASSAGE_GAP } else { NODE_GAP };
    (left.width + right.width) / 2.0 + gap
}

/// Places a rank with the least weighted squared distance from its wishes, by pooling neighbours that would collide.
fn settle(grid: &Grid, rank: &[usize], wishes: &[(f32, f32)], centres: &mut [f32]) {
    struct Pool {
        cells: usize,
        shift: f32,
        weight: f32,
    }
    let mut packed = vec![0.0; rank.len()];
    for slot in 1..rank.len() {
        packed[slot] = packed[slot - 1] + separation(&grid.cells[rank[slot - 1]], &grid.cells[rank[slot]]);
    }
    let mut pools: Vec<Pool> = Vec::new();
    for (&(target, weight), &packed) in wishes.iter().zip(&packed) {
        let mut pool = Pool { cells: 1, shift: target - packed, weight };
        while let Some(left) = pools.pop_if(|left| left.shift > pool.shift) {
            let weight = left.weight + pool.weight;
            let shift = (left.shift * left.weight + pool.shift * pool.weight) / weight;
            pool = Pool { cells: left.cells + pool.cells, shift, weight };
        }
        pools.push(pool);
    }
    let shifts = pools.iter().flat_map(|pool| std::iter::repeat_n(pool.shift, pool.cells));
    for ((&id, packed), shift) in rank.iter().zip(packed).zip(shifts) {
        centres[id] = packed + shift;
    }
}
