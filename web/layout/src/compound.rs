//! Lays out nested groups. An edge that enters or leaves an open group does so through a port on its border, so each
//! group can be laid out alone and the pieces of the edge still meet.

use rustc_hash::FxHashMap;

use crate::Point;
use crate::layered::{self, Edge, End, Layout, Node, Pin};
use crate::outline::{ItemId, Outline, ROOT};

/// The height of an open group's title.
pub const GROUP_HEADER: f32 = 26.0;
const PADDING: f32 = 14.0;
/// A side with more is given one port for all.
const MOST_PORTS: usize = 16;

/// An item that shows.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub item: ItemId,
    pub corner: Point,
    pub size: Point,
}

/// All the edges from one closed item to another.
#[derive(Clone, Debug)]
pub struct Link {
    pub from: ItemId,
    pub to: ItemId,
    pub edges: Vec<usize>,
}

/// The piece of one or more links that lies in one group.
#[derive(Clone, Debug)]
pub struct Route {
    /// As in [`layered::Path`].
    pub points: Vec<Point>,
    pub upward: bool,
    /// Whether it reaches the box that it leads to, and does not go on through a port.
    pub arrives: bool,
    pub links: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Drawing {
    pub size: Point,
    /// A group comes before what is in it.
    pub boxes: Vec<Placed>,
    pub links: Vec<Link>,
    pub routes: Vec<Route>,
    /// For every item, the box that shows it: itself, or the closed group around it.
    pub shown_as: Vec<ItemId>,
}

/// A side of an open group, and the item whose value passes through it.
type PortKey = (ItemId, bool, ItemId);

/// The end of a piece within a group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stop {
    /// One of the group's own ports.
    Border(usize),
    /// A child, at one of its ports if it is open.
    Child(ItemId, Option<usize>),
}

/// An open group.
#[derive(Default)]
struct Level {
    ports: Vec<Pin>,
    pieces: Vec<(Stop, Stop, Vec<usize>)>,
    piece_numbers: FxHashMap<(Stop, Stop), usize>,
    /// Its nodes are the children, then the ports.
    layout: Layout,
    size: Point,
}

struct Canvas<'a> {
    outline: &'a Outline,
    levels: FxHashMap<ItemId, Level>,
    ports: FxHashMap<PortKey, usize>,
}

/// Draws the graph with the groups marked in `open` opened. `size_of` gives the size of an item when it is closed.
pub fn draw(outline: &Outline, edges: &[(usize, usize)], open: &[bool], size_of: impl Fn(ItemId) -> Point) -> Drawing {
    let mut shown_as: Vec<ItemId> = vec![ROOT; outline.items.len()];
    let mut groups = vec![ROOT];
    let mut is_level = vec![false; outline.items.len()];
    is_level[ROOT] = true;
    for id in outline.subtree(ROOT).into_iter().skip(1) {
        let item = &outline.items[id];
        shown_as[id] = if is_level[item.parent] { id } else { shown_as[item.parent] };
        is_level[id] = is_level[item.parent] && open[id] && !item.children.is_empty();
        if is_level[id] {
            groups.push(id);
        }
    }

    let links = gather_links(outline, edges, &shown_as);
    let levels = groups.iter().map(|&group| (group, Level::default())).collect();
    let mut canvas = Canvas { outline, levels, ports: FxHashMap::default() };
    canvas.open_ports(&links);
    links.iter().enumerate().for_each(|(number, link)| canvas.thread(number, link));
    groups.iter().rev().for_each(|&group| canvas.lay_out(group, &size_of));

    let mut drawing = Drawing { size: canvas.levels[&ROOT].size, links, shown_as, ..Drawing::default() };
    let mut corners: FxHashMap<ItemId, Point> = [(ROOT, [0.0, 0.0])].into_iter().collect();
    for group in groups {
        let first = drawing.boxes.len();
        canvas.place(group, corners[&group], &size_of, &mut drawing);
        corners.extend(drawing.boxes[first..].iter().map(|placed| (placed.item, placed.corner)));
    }
    drawing
}

fn gather_links(outline: &Outline, edges: &[(usize, usize)], shown_as: &[ItemId]) -> Vec<Link> {
    let mut links: Vec<Link> = Vec::new();
    let mut numbers: FxHashMap<(ItemId, ItemId), usize> = FxHashMap::default();
    for (edge, &(from, to)) in edges.iter().enumerate() {
        let (Some(from), Some(to)) = (outline.leaf(from), outline.leaf(to)) else { continue };
        let (from, to) = (shown_as[from], shown_as[to]);
        if from != to {
            let number = *numbers.entry((from, to)).or_insert(links.len());
            if number == links.len() {
                links.push(Link { from, to, edges: Vec::new() });
            }
            links[number].edges.push(edge);
        }
    }
    links
}

impl Canvas<'_> {
    /// The items from each end of a link up to, but without, the innermost group that holds both.
    fn climbs(&self, link: &Link) -> [Vec<ItemId>; 2] {
        let items = &self.outline.items;
        let mut climbs = [vec![link.from], vec![link.to]];
        let mut tops = [link.from, link.to];
        while items[tops[0]].parent != items[tops[1]].parent {
            let deeper = usize::from(items[tops[1]].depth > items[tops[0]].depth);
            tops[deeper] = items[tops[deeper]].parent;
            climbs[deeper].push(tops[deeper]);
        }
        climbs
    }

    fn open_ports(&mut self, links: &[Link]) {
        let mut keys: Vec<PortKey> = Vec::new();
        for link in links {
            for (climb, entering) in self.climbs(link).iter().zip([false, true]) {
                keys.extend(climb[1..].iter().map(|&group| (group, entering, link.from)));
            }
        }
        keys.sort_unstable();
        keys.dedup();
        for side in keys.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (group, entering, _) = side[0];
            let ports = &mut self.levels.entry(group).or_default().ports;
            for (index, &key) in side.iter().enumerate() {
                if index == 0 || side.len() <= MOST_PORTS {
                    ports.push(if entering { Pin::Top } else { Pin::Bottom });
                }
                self.ports.insert(key, ports.len() - 1);
            }
        }
    }

    /// Adds a link's pieces to the groups that it passes through.
    fn thread(&mut self, number: usize, link: &Link) {
        let mut tops = Vec::new();
        let mut common = ROOT;
        for (climb, entering) in self.climbs(link).into_iter().zip([false, true]) {
            let mut inner = Stop::Child(climb[0], None);
            for &group in &climb[1..] {
                let port = self.ports[&(group, entering, link.from)];
                let (from, to) = if entering { (Stop::Border(port), inner) } else { (inner, Stop::Border(port)) };
                self.add_piece(group, from, to, number);
                inner = Stop::Child(group, Some(port));
            }
            tops.push(inner);
            common = self.outline.items[climb[climb.len() - 1]].parent;
        }
        self.add_piece(common, tops[0], tops[1], number);
    }

    fn add_piece(&mut self, group: ItemId, from: Stop, to: Stop, link: usize) {
        let level = self.levels.entry(group).or_default();
        let number = *level.piece_numbers.entry((from, to)).or_insert(level.pieces.len());
        if number == level.pieces.len() {
            level.pieces.push((from, to, Vec::new()));
        }
        level.pieces[number].2.push(link);
    }

    fn size(&self, item: ItemId, size_of: &impl Fn(ItemId) -> Point) -> Point {
        self.levels.get(&item).map_or_else(|| size_of(item), |level| level.size)
    }

    /// Lays out a group whose open children are laid out.
    fn lay_out(&mut self, group: ItemId, size_of: &impl Fn(ItemId) -> Point) {
        let children = &self.outline.items[group].children;
        let level = &self.levels[&group];
        let numbers: FxHashMap<ItemId, usize> = children.iter().copied().zip(0..).collect();
        let boxes = children.iter().map(|&child| Node { size: self.size(child, size_of), pin: Pin::Free });
        let nodes: Vec<Node> = boxes.chain(level.ports.iter().map(|&pin| Node { size: [0.0; 2], pin })).collect();
        let end = |stop: Stop| match stop {
            Stop::Border(port) => End { node: children.len() + port, offset: 0.0 },
            Stop::Child(child, None) => End { node: numbers[&child], offset: 0.0 },
            Stop::Child(child, Some(port)) => {
                let inside = &self.levels[&child].layout;
                let x = inside.corners[self.outline.items[child].children.len() + port][0];
                End { node: numbers[&child], offset: x - inside.size[0] / 2.0 }
            }
        };
        let edges: Vec<Edge> =
            level.pieces.iter().map(|&(from, to, _)| Edge { from: end(from), to: end(to) }).collect();
        let layout = layered::lay_out(&nodes, &edges);
        let [above, below] = level.margins();
        let title = if group == ROOT { 0.0 } else { size_of(group)[0] };
        let level = self.levels.entry(group).or_default();
        level.size = [(layout.size[0] + 2.0 * PADDING).max(title), above + layout.size[1] + below];
        level.layout = layout;
    }

    fn place(&self, group: ItemId, corner: Point, size_of: &impl Fn(ItemId) -> Point, drawing: &mut Drawing) {
        let level = &self.levels[&group];
        let origin = [corner[0] + (level.size[0] - level.layout.size[0]) / 2.0, corner[1] + level.margins()[0]];
        let moved = |point: &Point| [origin[0] + point[0], origin[1] + point[1]];
        for (&item, corner) in self.outline.items[group].children.iter().zip(&level.layout.corners) {
            drawing.boxes.push(Placed { item, corner: moved(corner), size: self.size(item, size_of) });
        }
        for ((from, to, links), path) in level.pieces.iter().zip(&level.layout.paths) {
            let mut points: Vec<Point> = path.points.iter().map(moved).collect();
            if matches!(from, Stop::Border(_)) {
                points.insert(0, [points[0][0], corner[1]]);
            }
            let arrives = path.upward || matches!(to, Stop::Child(_, None));
            drawing.routes.push(Route { points, upward: path.upward, arrives, links: links.clone() });
        }
    }
}

impl Level {
    /// The space above and below the layout. A rank of ports brings its own.
    fn margins(&self) -> [f32; 2] {
        let padding = |pin: Pin| if self.ports.contains(&pin) { 0.0 } else { PADDING };
        [GROUP_HEADER + padding(Pin::Top), padding(Pin::Bottom)]
    }
}
