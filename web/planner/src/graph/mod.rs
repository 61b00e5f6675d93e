//! The graph view: which groups are open, and the drawing that follows.

mod flow;
mod look;
mod scopes;

use gantry_web_layout::{Drawing, ItemId, Kind, Outline, ROOT};
use gantry_web_protocol::{Bounds, Graph, GraphAction, GraphMarks, GraphStyle, Level, Look, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::selection::Cover;
use crate::study::Study;
use flow::Flow;

/// About how many boxes show at first, and at most after opening everything.
const FIRST_BOXES: usize = 70;
const MOST_BOXES: usize = 2500;

#[derive(Default)]
pub struct GraphState {
    /// The whole graph of a level, with its groups.
    whole: Option<(Level, Flow, Outline)>,
    /// Takes the place of the groups while a neighbourhood is in focus.
    focus: Option<Outline>,
    drawing: Drawing,
    /// The groups that the user has opened or closed, by their keys, which outlast a plan.
    choices: FxHashMap<u64, bool>,
    /// The module and level last drawn.
    drawn: Option<(String, Level)>,
}

impl GraphState {
    pub fn forget_plan(&mut self) {
        (self.whole, self.focus, self.drawing) = (None, None, Drawing::default());
    }

    fn shown(&self) -> Option<(&Flow, &Outline)> {
        self.whole.as_ref().map(|(_, flow, outline)| (flow, self.focus.as_ref().unwrap_or(outline)))
    }

    /// A group's name and members.
    pub fn group(&self, item: u32) -> Option<(String, Vec<Target>)> {
        let (flow, outline) = self.shown()?;
        let name = outline.items.get(item as usize)?.name.clone();
        Some((name, outline.nodes(item as usize).into_iter().map(|node| flow.nodes[node].target).collect()))
    }

    /// The edges that a route stands for.
    pub fn route(&self, route: u32) -> Option<Vec<Target>> {
        let (flow, _) = self.shown()?;
        let links = &self.drawing.routes.get(route as usize)?.links;
        let edges = links.iter().flat_map(|&link| &self.drawing.links[link].edges).map(|&edge| flow.edge_target(edge));
        let mut seen = FxHashSet::default();
        Some(edges.filter(|&edge| seen.insert(edge)).collect())
    }

    fn bounds(&self, item: ItemId) -> Option<Bounds> {
        self.drawing.boxes.iter().find(|placed| placed.item == item).map(look::bounds)
    }

    pub fn draw(&mut self, study: &Study<'_>, style: GraphStyle, action: GraphAction, cover: &Cover) -> (Graph, Look) {
        let subject = (study.plan.module.name.clone(), style.level);
        let earlier = self.drawn.replace(subject.clone());
        if earlier.as_ref().is_none_or(|(module, _)| *module != subject.0) {
            self.choices.clear();
        }
        let is_new = self.whole.as_ref().is_none_or(|(level, ..)| *level != style.level);
        let toggled = match action {
            GraphAction::Toggle(item) if !is_new => self.bounds(item as usize).map(|bounds| (item as usize, bounds)),
            _ => None,
        };
        if is_new {
            let flow = Flow::of(study, style.level);
            let outline = flow.outline(study);
            self.whole = Some((style.level, flow, outline));
        }
        let Some((_, flow, whole)) = &self.whole else { return (Graph::default(), Look::Whole) };

        let covered = covered_nodes(flow, cover);
        let was_focused = self.focus.is_some();
        self.focus = style.focus.filter(|_| !covered.is_empty()).map(|reach| flow.neighbourhood(&covered, reach));
        let outline = self.focus.as_ref().unwrap_or(whole);
        let mut open = outline.open_within(FIRST_BOXES);
        for (open, item) in open.iter_mut().zip(&outline.items).skip(1) {
            *open = self.choices.get(&item.key).copied().unwrap_or(*open);
        }

        let is_main = |&&node: &&usize| flow.nodes[node].instruction == cover.main;
        let main = covered.iter().find(is_main).or(covered.first()).and_then(|&node| outline.leaf(node));
        let is_drawn_thing = matches!(cover.target, Some(Target::Group(_) | Target::Route(_)));
        let main = main.filter(|_| action == GraphAction::Reveal && !is_drawn_thing);
        let changes: Vec<(ItemId, bool)> = match action {
            GraphAction::Expand => next_level(outline, &open).into_iter().map(|item| (item, true)).collect(),
            GraphAction::Collapse => outline.subtree(ROOT).into_iter().skip(1).map(|item| (item, false)).collect(),
            GraphAction::Toggle(_) => toggled.iter().map(|&(item, _)| (item, !open[item])).collect(),
            _ => main.iter().flat_map(|&leaf| outline.ancestors(leaf)).map(|item| (item, true)).collect(),
        };
        for (item, state) in changes.into_iter().filter(|&(item, _)| !outline.items[item].children.is_empty()) {
            open[item] = state;
            self.choices.insert(outline.items[item].key, state);
        }

        let (drawing, graph) = look::draw(study, flow, outline, &open, style);
        self.drawing = drawing;
        let changes_all = matches!(action, GraphAction::Expand | GraphAction::Collapse);
        let look = match (toggled, main.and_then(|leaf| self.bounds(leaf))) {
            _ if self.focus.is_some() => Look::Whole,
            (Some((item, before)), _) => self.bounds(item).map_or(Look::Whole, |after| Look::Follow(before, after)),
            (_, Some(bounds)) => Look::At(bounds),
            _ if is_new || was_focused || changes_all => Look::Whole,
            _ => Look::Stay,
        };
        (graph, look)
    }

    /// Whether a group that was selected is still the item of that number, as it is until the outline changes.
    fn is_group(&self, item: u32, cover: &Cover) -> bool {
        self.group(item).is_some_and(|(name, members)| name == cover.name && members == cover.members)
    }

    pub fn marks(&self, cover: &Cover) -> GraphMarks {
        let Some((flow, outline)) = self.shown() else { return GraphMarks::default() };
        let drawing = &self.drawing;
        let items: FxHashSet<ItemId> = match cover.target {
            Some(Target::Group(item)) if self.is_group(item, cover) => [item as usize].into_iter().collect(),
            _ => {
                let leaves = covered_nodes(flow, cover).into_iter().filter_map(|node| outline.leaf(node));
                leaves.map(|leaf| drawing.shown_as[leaf]).collect()
            }
        };
        let edges: FxHashSet<Target> = cover.edges.iter().copied().collect();
        let is_marked = |link: &gantry_web_layout::Link| match edges.is_empty() {
            true => items.contains(&link.from) || items.contains(&link.to),
            false => link.edges.iter().any(|&edge| edges.contains(&flow.edge_target(edge))),
        };
        let links: Vec<bool> = drawing.links.iter().map(is_marked).collect();
        let boxes = (0..).zip(&drawing.boxes).filter(|(_, placed)| items.contains(&placed.item));
        let routes = (0..).zip(&drawing.routes).filter(|(_, route)| route.links.iter().any(|&link| links[link]));
        GraphMarks { boxes: boxes.map(|(at, _)| at).collect(), routes: routes.map(|(at, _)| at).collect() }
    }
}

fn covered_nodes(flow: &Flow, cover: &Cover) -> Vec<usize> {
    let is_covered = |&node: &usize| match flow.nodes[node].target {
        Target::Step(step) => cover.steps.binary_search(&step).is_ok(),
        Target::Buffer(buffer) => cover.buffers.binary_search(&buffer).is_ok(),
        Target::Instruction(number) => cover.instructions.binary_search(&number).is_ok(),
        _ => false,
    };
    (0..flow.nodes.len()).filter(is_covered).collect()
}

/// The closed groups that show, as many as can open before the drawing has too many boxes.
fn next_level(outline: &Outline, open: &[bool]) -> Vec<ItemId> {
    let mut closed = Vec::new();
    let mut boxes = 0;
    let mut pending = vec![ROOT];
    while let Some(item) = pending.pop() {
        boxes += 1;
        match outline.items[item].kind {
            Kind::Leaf(_) => {}
            _ if open[item] => pending.extend(outline.items[item].children.iter().rev()),
            _ => closed.push(item),
        }
    }
    closed.retain(|&item| {
        boxes += outline.items[item].children.len();
        boxes <= MOST_BOXES
    });
    closed
}
