mod drawing;
mod layers;
mod outlines;

/// Edges from each node to `count` earlier ones at most `reach` back, the same for the same seed.
fn random_edges(nodes: usize, count: usize, reach: usize, seed: u64) -> Vec<(usize, usize)> {
    let mut state = seed;
    let mut edges = Vec::new();
    for node in 1..nodes {
        for _ in 0..count {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            edges.push((node - 1 - (state >> 33) as usize % reach.min(node), node));
        }
    }
    edges
}

fn overlap(a: ([f32; 2], [f32; 2]), b: ([f32; 2], [f32; 2])) -> bool {
    (0..2).all(|axis| a.0[axis] < b.0[axis] + b.1[axis] && b.0[axis] < a.0[axis] + a.1[axis])
}
