//! Orders each rank so that few edges cross: barycentre sweeps, keeping the best.

use super::{End, Grid};

const MOST_SWEEPS: usize = 12;
/// The sweeps without a gain after which the search stops.
const PATIENCE: usize = 4;

/// Fills in the grid's ranks, and returns how many crossings remain.
pub fn arrange(grid: &mut Grid) -> u64 {
    // Down from the sources is already right for a tree.
    let sources = (0..grid.cells.len()).filter(|&id| grid.cells[id].above.is_empty()).collect();
    let downward = walk(grid, sources, false);
    let (count, ranks) = swept(grid, &downward);
    if count > 0 {
        // Sweeps cannot unfold a zigzag, but a walk in both directions from one of its ends follows it.
        let from_ends = walk(grid, walk(grid, downward, true).into_iter().rev().collect(), true);
        let (fewer, other) = swept(grid, &from_ends);
        if fewer < count {
            grid.ranks = other;
            return fewer;
        }
    }
    grid.ranks = ranks;
    count
}

/// The best ranks that sweeps reach from a first order of the cells, after their crossings.
fn swept(grid: &mut Grid, first: &[usize]) -> (u64, Vec<Vec<usize>>) {
    grid.ranks = vec![Vec::new(); grid.cells.iter().map(|cell| cell.rank + 1).max().unwrap_or(0)];
    first.iter().for_each(|&id| grid.ranks[grid.cells[id].rank].push(id));
    let mut places = vec![0.0; grid.cells.len()];
    grid.ranks.iter().for_each(|rank| number(rank, &mut places));

    let mut best = (crossings(grid, &places), grid.ranks.clone(), 0);
    for sweep in 0..MOST_SWEEPS {
        if best.0 == 0 || sweep >= best.2 + PATIENCE {
            break;
        }
        let downward = sweep % 2 == 1;
        for step in 0..grid.ranks.len() {
            let rank = if downward { step } else { grid.ranks.len() - 1 - step };
            reorder(grid, rank, downward, &mut places);
        }
        let count = crossings(grid, &places);
        if count < best.0 {
            best = (count, grid.ranks.clone(), sweep + 1);
        }
    }
    (best.0, best.1)
}

/// The cells depth first, from each of `starts` in turn.
fn walk(grid: &Grid, mut starts: Vec<usize>, also_upward: bool) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; grid.cells.len()]);
    starts.reverse();
    while let Some(id) = starts.pop() {
        if !std::mem::replace(&mut seen[id], true) {
            order.push(id);
            let above = grid.cells[id].above.iter().filter(|_| also_upward);
            starts.extend(grid.cells[id].below.iter().chain(above).rev().map(|tie| tie.other.node));
        }
    }
    order
}

fn number(rank: &[usize], places: &mut [f32]) {
    rank.iter().enumerate().for_each(|(place, &cell)| places[cell] = place as f32);
}

/// The place of an edge's end in its rank, with a fraction for where it meets its node.
fn place_of(grid: &Grid, places: &[f32], end: End) -> f32 {
    places[end.node] + end.offset / (grid.cells[end.node].width + 1.0)
}

/// Sorts a rank by the mean place of each cell's neighbours. A cell with none stays where it is.
fn reorder(grid: &mut Grid, rank: usize, downward: bool, places: &mut [f32]) {
    let mut slots = Vec::new();
    let mut movers = Vec::new();
    for (slot, &id) in grid.ranks[rank].iter().enumerate() {
        let ties = if downward { &grid.cells[id].above } else { &grid.cells[id].below };
        if !ties.is_empty() {
            let sum: f32 = ties.iter().map(|tie| place_of(grid, places, tie.other)).sum();
            slots.push(slot);
            movers.push((sum / ties.len() as f32, id));
        }
    }
    movers.sort_by(|a, b| a.0.total_cmp(&b.0));
    slots.into_iter().zip(movers).for_each(|(slot, (_, id))| grid.ranks[rank][slot] = id);
    number(&grid.ranks[rank], places);
}

fn crossings(grid: &Grid, places: &[f32]) -> u64 {
    let mut count = 0;
    for rank in &grid.ranks {
        let mut ends: Vec<(f32, f32)> = Vec::new();
        for &node in rank {
            for tie in &grid.cells[node].below {
                let own = End { node, offset: tie.own_offset };
                ends.push((place_of(grid, places, own), place_of(grid, places, tie.other)));
            }
        }
        ends.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut lower_ends: Vec<f32> = Vec::with_capacity(ends.len());
        for (_, lower) in ends {
            let at = lower_ends.partition_point(|&earlier| earlier <= lower);
            count += (lower_ends.len() - at) as u64;
            lower_ends.insert(at, lower);
        }
    }
    count
}
