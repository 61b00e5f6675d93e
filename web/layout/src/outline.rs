//! The tree of groups over a graph's nodes.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use crate::repeats;

/// An index into [`Outline::items`].
pub type ItemId = usize;

pub const ROOT: ItemId = 0;

/// A group with more is cut into sections, which bounds the work of laying any one out.
pub const MOST_CHILDREN: usize = 120;
const SECTION_CHILDREN: usize = 60;
const MOST_SECTIONS: usize = 10;

/// Fewer nodes than these are easier to read than a fold of them.
const LEAST_LAYER: usize = 3;
const LEAST_FOLD: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The graph's node of this number.
    Leaf(usize),
    /// One or more components of an `op_name`.
    Scope,
    /// The inside of a loop, a branch or a call.
    Body,
    /// Layers that repeat, one child for each.
    Repeat,
    /// A stretch of its parent: one layer of a repeat, or a cut of a long group.
    Section,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: Kind,
    /// Empty for a leaf.
    pub name: String,
    pub parent: ItemId,
    /// In the order of the graph's nodes.
    pub children: Vec<ItemId>,
    pub depth: usize,
    /// How many leaves it holds.
    pub size: usize,
    /// Equal for a group of the same path in another outline.
    pub key: u64,
    /// Equal for items that look alike.
    signature: u64,
    /// The sum of its leaves' places in the order of adding.
    places: u64,
}

#[derive(Clone, Debug)]
pub struct Outline {
    /// Includes dissolved groups, which [`Outline::subtree`] does not reach.
    pub items: Vec<Item>,
    leaves: FxHashMap<usize, ItemId>,
}

pub struct OutlineBuilder {
    outline: Outline,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Default for OutlineBuilder {
    fn default() -> Self {
        let mut outline = Outline { items: Vec::new(), leaves: FxHashMap::default() };
        outline.create(Kind::Body, String::new(), Vec::new());
        Self { outline }
    }
}

impl OutlineBuilder {
    pub fn scope(&mut self, parent: ItemId, name: String) -> ItemId {
        self.outline.append(parent, Kind::Scope, name)
    }

    pub fn body(&mut self, parent: ItemId, name: String) -> ItemId {
        self.outline.append(parent, Kind::Body, name)
    }

    /// Nodes are to be added after those that they use. Those that do the same thing should have equal `looks`.
    pub fn leaf(&mut self, parent: ItemId, node: usize, looks: impl Hash) {
        let id = self.outline.append(parent, Kind::Leaf(node), String::new());
        let item = &mut self.outline.items[id];
        (item.signature, item.size, item.places) = (hash(looks), 1, self.outline.leaves.len() as u64);
        self.outline.leaves.insert(node, id);
    }

    /// Drops the groups that say nothing, cuts those that are too long and, if asked, folds what repeats.
    pub fn finish(self, fold_repeats: bool) -> Outline {
        let mut outline = self.outline;
        for id in (0..outline.items.len()).rev() {
            outline.tidy(id);
        }
        let mut pending = vec![ROOT];
        while let Some(id) = pending.pop() {
            if fold_repeats && outline.items[id].kind != Kind::Repeat {
                outline.fold(id);
            }
            outline.cut(id);
            let Item { key, depth, children, .. } = outline.items[id].clone();
            let mut namesakes: FxHashMap<u64, u32> = FxHashMap::default();
            for child in children {
                let item = &mut outline.items[child];
                (item.parent, item.depth) = (id, depth + 1);
                if !item.children.is_empty() {
                    let path = hash((key, &item.name));
                    item.key = hash((path, *namesakes.entry(path).and_modify(|seen| *seen += 1).or_default()));
                    pending.push(child);
                }
            }
        }
        outline
    }
}

impl Outline {
    /// The item of a graph node, if it was added.
    pub fn leaf(&self, node: usize) -> Option<ItemId> {
        self.leaves.get(&node).copied()
    }

    /// The groups around an item, innermost first, without the root.
    pub fn ancestors(&self, id: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(id), |&id| Some(self.items[id].parent)).skip(1).take_while(|&id| id != ROOT)
    }

    /// An item and all below it, each after its parent.
    pub fn subtree(&self, id: ItemId) -> Vec<ItemId> {
        let mut order = Vec::new();
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            order.push(id);
            pending.extend(self.items[id].children.iter().rev());
        }
        order
    }

    /// The graph nodes in an item.
    pub fn nodes(&self, id: ItemId) -> Vec<usize> {
        let node = |id: ItemId| if let Kind::Leaf(node) = self.items[id].kind { Some(node) } else { None };
        self.subtree(id).into_iter().filter_map(node).collect()
    }

    /// Which items to open, outermost first, so that at most `budget` boxes show. Repeats open last.
    pub fn open_within(&self, budget: usize) -> Vec<bool> {
        let mut open = vec![false; self.items.len()];
        open[ROOT] = true;
        let mut shown = self.items[ROOT].children.len();
        let everything_fits = self.items[ROOT].size <= budget;
        let mut level = self.items[ROOT].children.clone();
        while !level.is_empty() {
            level.retain(|&id| everything_fits || self.items[id].kind != Kind::Repeat);
            level.retain(|&id| !self.items[id].children.is_empty());
            // Whole levels only, so that like groups look alike.
            shown += level.iter().map(|&id| self.items[id].children.len() - 1).sum::<usize>();
            if shown > budget {
                break;
            }
            level.iter().for_each(|&id| open[id] = true);
            level = level.iter().flat_map(|&id| self.items[id].children.iter().copied()).collect();
        }
        open
    }

    fn create(&mut self, kind: Kind, name: String, children: Vec<ItemId>) -> ItemId {
        let size = children.iter().map(|&child| self.items[child].size).sum();
        self.items.push(Item { kind, name, parent: ROOT, children, depth: 0, size, key: 0, signature: 0, places: 0 });
        self.items.len() - 1
    }

    fn append(&mut self, parent: ItemId, kind: Kind, name: String) -> ItemId {
        let id = self.create(kind, name, Vec::new());
        self.items[parent].children.push(id);
        id
    }

    /// Measures and orders a group whose children are tidy, and removes needless nesting.
    fn tidy(&mut self, id: ItemId) {
        if matches!(self.items[id].kind, Kind::Leaf(_)) {
            return;
        }
        let mut children = std::mem::take(&mut self.items[id].children);
        children.retain(|&child| self.items[child].size > 0);
        for child in &mut children {
            if let [only] = self.items[*child].children[..] {
                *child = only;
            }
        }
        children.sort_by_key(|&child| self.items[child].places / self.items[child].size as u64);
        if let [only] = children[..]
            && self.items[only].kind == Kind::Scope
        {
            children = std::mem::take(&mut self.items[only].children);
            if self.items[id].kind == Kind::Scope {
                self.items[id].name = format!("{}/{}", self.items[id].name, self.items[only].name);
            }
        }
        self.items[id].size = children.iter().map(|&child| self.items[child].size).sum();
        self.items[id].places = children.iter().map(|&child| self.items[child].places).sum();
        let item = &mut self.items[id];
        item.signature = hash(item.name.replace(|c: char| c.is_ascii_digit(), ""));
        item.children = children;
    }

    fn fold(&mut self, id: ItemId) {
        let children = self.items[id].children.clone();
        let signatures: Vec<u64> = children.iter().map(|&child| self.items[child].signature).collect();
        let runs = repeats::find(&signatures, |run| {
            let size: usize = children[run.start..run.end()].iter().map(|&child| self.items[child].size).sum();
            size >= LEAST_FOLD && size / run.count >= LEAST_LAYER
        });
        let saved: usize = runs.iter().map(|run| run.count * run.period - 1).sum();
        let similar =
            if children.len() - saved > MOST_CHILDREN { repeats::find_similar(&signatures) } else { Vec::new() };
        let is_free =
            |run: &&repeats::Run| similar.iter().all(|at| run.end() <= at[0] || at[at.len() - 1] <= run.start);
        let exact =
            runs.iter().filter(is_free).map(|run| ((run.start..=run.end()).step_by(run.period).collect(), "repeated"));
        let mut stretches: Vec<(Vec<usize>, &str)> =
            exact.chain(similar.iter().map(|at| (at.clone(), "similar"))).collect();
        stretches.sort();

        let mut folded = Vec::new();
        let mut done = 0;
        for (bounds, likeness) in stretches {
            folded.extend(&children[done..bounds[0]]);
            folded.push(self.repeat(&children, &bounds, likeness));
            done = bounds[bounds.len() - 1];
        }
        folded.extend(&children[done..]);
        self.items[id].children = folded;
    }

    fn repeat(&mut self, children: &[ItemId], bounds: &[usize], likeness: &str) -> ItemId {
        let (count, members) = (bounds.len() - 1, &children[bounds[0]..bounds[bounds.len() - 1]]);
        let layer = |(index, layer): (usize, &[ItemId])| match layer {
            [only] => *only,
            _ => self.create(Kind::Section, format!("layer {}", index + 1), layer.to_vec()),
        };
        let layers: Vec<ItemId> = bounds.windows(2).map(|at| &children[at[0]..at[1]]).enumerate().map(layer).collect();
        let mut names = members.iter().map(|&member| self.items[member].name.as_str()).filter(|name| !name.is_empty());
        let name = match (names.next(), names.next_back()) {
            (Some(first), Some(last)) if first == last => format!("{count}× {first}"),
            (Some(first), Some(last)) => format!("{count}× {first} … {last}"),
            _ => format!("{count}× {likeness} layer"),
        };
        self.create(Kind::Repeat, name, layers)
    }

    /// Gathers the small children of a long group into sections. The large ones are its landmarks, and stay.
    fn cut(&mut self, id: ItemId) {
        let children = self.items[id].children.clone();
        if children.len() <= MOST_CHILDREN {
            return;
        }
        let is_large = |child: ItemId| self.items[child].size * 2 * MOST_SECTIONS > self.items[id].size;
        let length = SECTION_CHILDREN.max(children.len().div_ceil(MOST_SECTIONS));
        let stretches = children.chunk_by(|&a, &b| !is_large(a) && !is_large(b));
        let parts: Vec<&[ItemId]> = stretches
            .flat_map(|stretch| stretch.chunks(stretch.len().div_ceil(stretch.len().div_ceil(length))))
            .collect();
        let (count, mut number) = (parts.iter().filter(|part| part.len() > 1).count(), 0);
        let section = |part: &[ItemId]| match part {
            [only] => *only,
            _ => {
                number += 1;
                self.create(Kind::Section, format!("part {number} of {count}"), part.to_vec())
            }
        };
        self.items[id].children = parts.into_iter().map(section).collect();
    }
}
