//! Splits groups that depend on each other in a circle, as two calls of one function do with what lies between them.

/// Numbers the pieces of the groups, so that no path leaves a piece and comes back. Returns each node's piece.
///
/// Every edge leads to a later node. Groups are numbered from 0, and stay whole if there is no circle.
pub fn untangle(groups: &[usize], edges: &[(usize, usize)]) -> Vec<usize> {
    let group_count = groups.iter().max().map_or(0, |last| last + 1);
    let mut operands = vec![Vec::new(); groups.len()];
    let mut users_left = vec![0_usize; groups.len()];
    let mut outside_left = vec![0_usize; group_count];
    for &(from, to) in edges {
        operands[to].push(from);
        users_left[from] += 1;
        outside_left[groups[from]] += usize::from(groups[from] != groups[to]);
    }
    let mut ready = vec![Vec::new(); group_count];
    (0..groups.len()).filter(|&node| users_left[node] == 0).for_each(|node| ready[groups[node]].push(node));

    // From the results backwards, so that a weight joins the piece that uses it.
    let mut unhindered: Vec<usize> = (0..group_count).filter(|&group| outside_left[group] == 0).collect();
    let mut pieces = vec![usize::MAX; groups.len()];
    let mut latest = (0..groups.len()).rev();
    let mut piece = 0;
    while let Some(group) = unhindered.pop().or_else(|| Some(groups[latest.find(|&node| pieces[node] == usize::MAX)?]))
    {
        while let Some(node) = ready[group].pop() {
            pieces[node] = piece;
            for &operand in &operands[node] {
                let theirs = groups[operand];
                users_left[operand] -= 1;
                ready[theirs].extend((users_left[operand] == 0).then_some(operand));
                if theirs != group {
                    outside_left[theirs] -= 1;
                    unhindered.extend((outside_left[theirs] == 0).then_some(theirs));
                }
            }
        }
        piece += 1;
    }
    pieces
}
