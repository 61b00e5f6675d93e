use gantry_web_layout::layered::{Edge, End, Layout, Node, Pin, lay_out};

use crate::{overlap, random_edges};

const SIZE: [f32; 2] = [100.0, 40.0];

fn layout(nodes: usize, pairs: &[(usize, usize)]) -> Layout {
    let end = |node| End { node, offset: 0.0 };
    let edges: Vec<Edge> = pairs.iter().map(|&(from, to)| Edge { from: end(from), to: end(to) }).collect();
    lay_out(&vec![Node { size: SIZE, pin: Pin::Free }; nodes], &edges)
}

#[test]
fn an_empty_graph_takes_no_space() {
    assert_eq!(layout(0, &[]).size, [0.0, 0.0]);
}

#[test]
fn a_chain_is_a_straight_line() {
    let layout = layout(4, &[(0, 1), (1, 2), (2, 3)]);
    assert_eq!(layout.size[0], SIZE[0]);
    assert!(layout.paths.iter().all(|path| path.points.len() == 2));
}

#[test]
fn a_weight_sits_just_above_its_user() {
    let layout = layout(5, &[(1, 2), (2, 3), (3, 4), (0, 4)]);
    assert_eq!(layout.corners[0][1], layout.corners[3][1]);
}

#[test]
fn a_shuffled_zigzag_is_untangled() {
    let pairs = [(2, 4), (2, 7), (0, 7), (0, 5), (3, 5), (3, 8), (1, 8), (1, 6)];
    assert_eq!(layout(9, &pairs).crossings, 0);
}

#[test]
fn an_unavoidable_crossing_is_counted() {
    assert_eq!(layout(4, &[(0, 2), (0, 3), (1, 2), (1, 3)]).crossings, 1);
}

#[test]
fn only_the_edge_that_closes_a_cycle_points_up() {
    let layout = layout(4, &[(3, 0), (0, 1), (1, 2), (2, 0)]);
    assert_eq!(layout.paths.iter().map(|path| path.upward).collect::<Vec<_>>(), [false, false, false, true]);
}

#[test]
fn nodes_keep_apart_and_edges_go_down_around_them() {
    for seed in 0..20 {
        let pairs = random_edges(60, 2, 12, seed);
        let layout = layout(60, &pairs);
        for (index, &corner) in layout.corners.iter().enumerate() {
            assert!(layout.corners[..index].iter().all(|&other| !overlap((corner, SIZE), (other, SIZE))));
        }
        for (path, &(from, to)) in layout.paths.iter().zip(&pairs) {
            assert_eq!(path.points[0], [layout.corners[from][0] + 50.0, layout.corners[from][1] + 40.0]);
            assert_eq!(path.points[path.points.len() - 1], [layout.corners[to][0] + 50.0, layout.corners[to][1]]);
            for pair in path.points.windows(2) {
                assert!(pair[0][1] < pair[1][1]);
                let corner = [pair[0][0].min(pair[1][0]), pair[0][1]];
                let size = [(pair[0][0] - pair[1][0]).abs(), pair[1][1] - pair[0][1]];
                assert!(layout.corners.iter().all(|&node| !overlap((corner, size), (node, SIZE))), "seed {seed}");
            }
        }
    }
}
