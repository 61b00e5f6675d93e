//! The order of a nest's operations, and the runs of them that become one routine of generated code.

use super::graph::{Id, Kind, Value};
use super::tiling::Tile;

/// One precompiled operation, or values of one shape that a generated routine computes together.
pub struct Cluster {
    pub depth: usize,
    pub members: Vec<Id>,
    pub is_native: bool,
}

/// Within a loop, values that vary less come first. Those of one shape alternate between phases: precompiled
/// operations as early as they can be, and generated ones as late, which makes the fewest and longest runs.
pub fn clusters(values: &[Value], order: &[Id], depths: &[usize], tile: &Tile) -> Vec<Cluster> {
    let class = |id: Id| (depths[id], tile.lanes.is_in(values[id].axes), tile.rows.is_in(values[id].axes));
    let is_native = |id: Id| {
        let is_narrow = |id: &Id| values[*id].size < 4;
        let has_narrow = is_narrow(&id) || values[id].kind.operands().iter().any(is_narrow);
        values[id].is_native && (class(id).1 || !has_narrow)
    };
    let peers = |id: Id| values[id].kind.operands().iter().copied().filter(move |&operand| class(operand) == class(id));
    let mut phases = vec![0_usize; values.len()];
    for &id in order {
        let after = peers(id).map(|operand| phases[operand]).max().unwrap_or(0);
        phases[id] = if is_native(id) { after | 1 } else { after.next_multiple_of(2) };
    }
    let mut latest = vec![usize::MAX; values.len()];
    for &id in order.iter().rev() {
        if is_native(id) {
            phases[id] = latest[id];
        }
        let before = if is_native(id) { phases[id] } else { phases[id].saturating_sub(1) };
        peers(id).for_each(|operand| latest[operand] = latest[operand].min(before));
    }
    let mut order: Vec<Id> = order.iter().copied().filter(|&id| !matches!(values[id].kind, Kind::Given(_))).collect();
    order.sort_by_key(|&id| (class(id), phases[id]));
    let runs = order.chunk_by(|&a, &b| is_native(a) && (class(a), phases[a]) == (class(b), phases[b]));
    runs.map(|run| Cluster { depth: depths[run[0]], members: run.to_vec(), is_native: is_native(run[0]) }).collect()
}
