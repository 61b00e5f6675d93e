//! The tree of groups over a graph's nodes.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use crate::repeats::{self, Run};

/// An index into [`Outline::items`].
pub type ItemId = usize;

pub const ROOT: ItemId = 0;

/// A group with more is cut into sections, which bounds the work of laying any one out.
pub const MOST_CHILDREN: usize = 120;
const SECTION_CHILDREN: usize = 60;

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

pub struct OutlineBuilder<'a> {
    outline: Outline,
    scopes: FxHashMap<(ItemId, &'a str), ItemId>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Default for OutlineBuilder<'_> {
    fn default() -> Self {
        let mut outline = Outline { items: Vec::new(), leaves: FxHashMap::default() };
        outline.create(Kind::Body, String::new(), Vec::new());
        Self { outline, scopes: FxHashMap::default() }
    }
}

impl<'a> OutlineBuilder<'a> {
    /// The scope of this name in `parent`, made on first use.
    pub fn scope(&mut self, parent: ItemId, name: &'a str) -> ItemId {
        *self.scopes.entry((parent, name)).or_insert_with(|| self.outline.append(parent, Kind::Scope, name.into()))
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
        let mut folded = Vec::new();
        let mut done = 0;
        for run in runs {
            folded.extend(&children[done..run.start]);
            folded.push(self.repeat(&children, run));
            done = run.end();
        }
        folded.extend(&children[done..]);
        self.items[id].children = folded;
    }

    fn repeat(&mut self, children: &[ItemId], run: Run) -> ItemId {
        let members = &children[run.start..run.end()];
        let layer = |(index, layer): (usize, &[ItemId])| match layer {
            [only] => *only,
            _ => self.create(Kind::Section, format!("repeat {}", index + 1), layer.to_vec()),
        };
        let layers: Vec<ItemId> = members.chunks(run.period).enumerate().map(layer).collect();
        let mut names = members.iter().map(|&member| self.items[member].name.as_str()).filter(|name| !name.is_empty());
        let name = match (names.next(), names.next_back()) {
            (Some(first), Some(last)) => format!("{}× {first} … {last}", run.count),
            _ => format!("{}× repeated layer", run.count),
        };
        self.create(Kind::Repeat, name, layers)
    }

    fn cut(&mut self, id: ItemId) {
        let children = self.items[id].children.clone();
        if children.len() <= MOST_CHILDREN {
            return;
        }
        let count = children.len().div_ceil(SECTION_CHILDREN).min(SECTION_CHILDREN / 2);
        let bound = |index: usize| (children.len() as u64 * index as u64 / count as u64) as usize;
        let section = |index: usize| {
            let members = children[bound(index)..bound(index + 1)].to_vec();
            self.create(Kind::Section, format!("part {} of {count}", index + 1), members)
        };
        self.items[id].children = (0..count).map(section).collect();
    }
}
