//! Layered layout of one flat graph, top to bottom: rank, order within ranks, then coordinates.

mod order;
mod position;
mod rank;

use rustc_hash::FxHashMap;

use crate::Point;

const RANK_GAP: f32 = 30.0;
/// Next to a rank of pins, which have no height of their own.
const PIN_GAP: f32 = 18.0;

/// Where a node has to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pin {
    Free,
    Top,
    Bottom,
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub size: Point,
    pub pin: Pin,
}

/// One end of an edge: a node, and how far right of its centre the edge meets it.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub node: usize,
    pub offset: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: End,
    pub to: End,
}

#[derive(Clone, Debug, Default)]
pub struct Path {
    /// Downwards, to be joined by curves that leave and arrive vertically.
    pub points: Vec<Point>,
    /// The edge closes a cycle, so that it runs from the last point to the first.
    pub upward: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub size: Point,
    /// Each node's top left corner.
    pub corners: Vec<Point>,
    pub paths: Vec<Path>,
    pub crossings: u64,
}

/// A node, or the place where a long edge passes through a rank.
#[derive(Default)]
struct Cell {
    width: f32,
    rank: usize,
    is_passage: bool,
    above: Vec<Tie>,
    below: Vec<Tie>,
}

/// An edge between adjacent ranks, as one of its cells sees it.
#[derive(Clone, Copy)]
struct Tie {
    other: End,
    own_offset: f32,
}

/// The graph with its long edges cut into ties. The first cells are the nodes.
struct Grid {
    cells: Vec<Cell>,
    /// The cells of each rank, left to right.
    ranks: Vec<Vec<usize>>,
}

impl Grid {
    fn tie(&mut self, upper: End, lower: End) {
        self.cells[upper.node].below.push(Tie { other: lower, own_offset: upper.offset });
        self.cells[lower.node].above.push(Tie { other: upper, own_offset: lower.offset });
    }

    /// Joins two ends and returns the passages between them. Edges from one place share their passages.
    fn connect(&mut self, upper: End, lower: End, trunk: &mut Vec<usize>) -> Vec<usize> {
        let first_rank = self.cells[upper.node].rank + 1;
        let length = self.cells[lower.node].rank - first_rank;
        let end_of = |passages: &[usize]| passages.last().map_or(upper, |&node| End { node, offset: 0.0 });
        while trunk.len() < length {
            let passage = self.cells.len();
            self.cells.push(Cell { rank: first_rank + trunk.len(), is_passage: true, ..Cell::default() });
            self.tie(end_of(trunk), End { node: passage, offset: 0.0 });
            trunk.push(passage);
        }
        self.tie(end_of(&trunk[..length]), lower);
        trunk[..length].to_vec()
    }

    /// The top and bottom of each rank.
    fn bands(&self, nodes: &[Node]) -> Vec<[f32; 2]> {
        let mut heights = vec![0.0_f32; self.ranks.len()];
        for (node, cell) in nodes.iter().zip(&self.cells) {
            heights[cell.rank] = heights[cell.rank].max(node.size[1]);
        }
        let mut bands: Vec<[f32; 2]> = Vec::new();
        for height in heights {
            let top = bands
                .last()
                .map_or(0.0, |&[top, bottom]| bottom + if height == 0.0 || top == bottom { PIN_GAP } else { RANK_GAP });
            bands.push([top, top + height]);
        }
        bands
    }
}

/// Where the graph has cycles, the order of `nodes` decides which edges point up. No edge may join a node to itself.
pub fn lay_out(nodes: &[Node], edges: &[Edge]) -> Layout {
    let ranks = rank::assign(nodes, edges);
    let cell = |(node, &rank): (&Node, &usize)| Cell { width: node.size[0], rank, ..Cell::default() };
    let mut grid = Grid { cells: nodes.iter().zip(&ranks).map(cell).collect(), ranks: Vec::new() };

    let mut trunks: FxHashMap<(usize, u32, bool), Vec<usize>> = FxHashMap::default();
    let mut chains = Vec::with_capacity(edges.len());
    for &Edge { from, to } in edges {
        let upward = ranks[from.node] > ranks[to.node];
        let (upper, lower) = if upward { (to, from) } else { (from, to) };
        let trunk = trunks.entry((upper.node, upper.offset.to_bits(), upward)).or_default();
        chains.push((upper, grid.connect(upper, lower, trunk), lower, upward));
    }

    let crossings = order::arrange(&mut grid);
    let centres = position::centres(&grid);
    let bands = grid.bands(nodes);
    let corner = |(index, node): (usize, &Node)| {
        let [top, bottom] = bands[ranks[index]];
        [centres[index] - node.size[0] / 2.0, (top + bottom - node.size[1]) / 2.0]
    };
    let corners: Vec<Point> = nodes.iter().enumerate().map(corner).collect();

    let path = |(upper, passages, lower, upward): (End, Vec<usize>, End, bool)| {
        let (start, finish) = (centres[upper.node] + upper.offset, centres[lower.node] + lower.offset);
        let mut points = vec![[start, corners[upper.node][1] + nodes[upper.node].size[1]]];
        extend(&mut points, [start, bands[ranks[upper.node]][1]]);
        for passage in passages {
            for y in bands[grid.cells[passage].rank] {
                extend(&mut points, [centres[passage], y]);
            }
        }
        extend(&mut points, [finish, bands[ranks[lower.node]][0]]);
        extend(&mut points, [finish, corners[lower.node][1]]);
        Path { points, upward }
    };
    let paths = chains.into_iter().map(path).collect();
    let width = grid.cells.iter().zip(&centres).map(|(cell, centre)| centre + cell.width / 2.0).fold(0.0, f32::max);
    Layout { size: [width, bands.last().map_or(0.0, |band| band[1])], corners, paths, crossings }
}

/// Adds a point, lengthening a vertical stretch rather than starting another.
fn extend(points: &mut Vec<Point>, point: Point) {
    match points.as_mut_slice() {
        [.., last] if *last == point => {}
        [.., before, last] if before[0] == last[0] && last[0] == point[0] => *last = point,
        _ => points.push(point),
    }
}
