//! A computation as fusion sees it: arrays and the items that make them, with tuples taken apart.

mod build;
pub(crate) mod classify;
mod live;

use gantry_hlo::{ArrayShape, InstructionRef, Literal, Op, id_type};

pub use build::build;
pub use live::has_effects;

id_type! {
    ArrayId<'m> => Array<'m>
}

id_type! {
    ItemId<'m> => Item<'m>
}

#[derive(Default)]
pub struct Graph<'m> {
    pub arrays: Vec<Array<'m>>,
    /// Each after those whose arrays it uses.
    pub items: Vec<Item<'m>>,
    pub parameters: Vec<ArrayId>,
    pub results: Vec<ArrayId>,
}

pub struct Array<'m> {
    pub shape: &'m ArrayShape,
    pub item: ItemId,
}

pub struct Item<'m> {
    pub at: InstructionRef,
    pub op: &'m Op,
    pub operands: Vec<ArrayId>,
    pub outputs: Vec<ArrayId>,
    pub kind: Kind<'m>,
}

pub enum Kind<'m> {
    /// Nothing needs it.
    Dead,
    Parameter,
    /// `None` where the text elides it.
    Constant(Option<&'m Literal>),
    /// An array without elements, or a token.
    Empty,
    /// One array, any element of which is a short expression of the operands' elements.
    Light,
    /// An operation that needs a stage of its own.
    Heavy,
    /// The first product of an attention, which only the attention's own stage computes.
    Logit,
    /// The last product of an attention. Its operands are the scores, the values, and those of the first product.
    Attention(Box<Attention>),
    /// Its operands and outputs correspond to the parameters of the condition and of the body.
    Loop(Box<Loop<'m>>),
    /// The operands are the selector, and then each branch's parameters.
    Branch(Vec<Graph<'m>>),
    /// Cannot run, for this reason.
    Opaque(String),
}

pub struct Attention {
    pub logit: ItemId,
    /// Which operand of the last product the probabilities were.
    pub side: usize,
    pub probabilities: ArrayId,
    /// The items from the probabilities down to just above the scores. Each takes the next as its first operand.
    pub path: Vec<ItemId>,
}

pub struct Loop<'m> {
    pub condition: Graph<'m>,
    pub body: Graph<'m>,
    pub trip_count: Option<u64>,
    pub state: Vec<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Carried,
    /// The body hands it on unchanged, so the loop reads it from outside.
    Invariant,
    Unused,
}

impl<'m> Graph<'m> {
    pub fn shape(&self, array: ArrayId) -> &'m ArrayShape {
        self.arrays[array].shape
    }

    pub fn maker(&self, array: ArrayId) -> &Item<'m> {
        &self.items[self.arrays[array].item]
    }

    pub fn item_ids(&self) -> impl DoubleEndedIterator<Item = ItemId> + use<> {
        (0..self.items.len()).map(ItemId::new)
    }

    /// The array that has the same bytes as this one, and is no reshape.
    pub fn unreshaped(&self, mut array: ArrayId) -> ArrayId {
        while let Item { op: Op::Reshape | Op::Copy, kind: Kind::Light, operands, .. } = self.maker(array) {
            array = operands[0];
        }
        array
    }

    /// Whether an array is one scalar repeated.
    pub fn is_filled(&self, array: ArrayId) -> bool {
        let item = self.maker(self.unreshaped(array));
        item.is_view() && matches!(item.op, Op::Broadcast { .. }) && self.shape(item.operands[0]).elements() == 1
    }

    /// Whether an item is a convolution, or a dot that uses an element of some operand several times.
    pub fn is_product(&self, item: &Item) -> bool {
        let has_free_dims = |operand: ArrayId, batch: &[usize], contracting: &[usize]| {
            let mut dims = self.shape(operand).dims.iter().enumerate();
            dims.any(|(dim, &extent)| extent > 1 && !batch.contains(&dim) && !contracting.contains(&dim))
        };
        match (&item.kind, item.op) {
            (Kind::Attention(_), _) | (_, Op::Convolution(_)) => true,
            (_, Op::Dot(dot)) => {
                has_free_dims(item.operands[0], &dot.lhs_batch, &dot.lhs_contracting)
                    || has_free_dims(item.operands[1], &dot.rhs_batch, &dot.rhs_contracting)
            }
            _ => false,
        }
    }

    /// The live items that use each array, once each, in order.
    pub fn users(&self) -> Vec<Vec<ItemId>> {
        let mut users = vec![Vec::new(); self.arrays.len()];
        for id in self.item_ids() {
            for operand in self.items[id].used() {
                if users[operand.index()].last() != Some(&id) {
                    users[operand.index()].push(id);
                }
            }
        }
        users
    }
}

impl Item<'_> {
    /// The operands whose values matter.
    pub fn used(&self) -> impl Iterator<Item = ArrayId> {
        let matters = |position: usize| match &self.kind {
            Kind::Dead | Kind::Empty | Kind::Logit => false,
            Kind::Loop(repeat) => repeat.state[position] != State::Unused,
            _ => true,
        };
        self.operands.iter().enumerate().filter(move |(position, _)| matters(*position)).map(|(_, operand)| *operand)
    }

    /// Whether it only says where its first operand's elements go.
    pub fn is_view(&self) -> bool {
        matches!(self.kind, Kind::Light)
            && matches!(self.op, Op::Reshape | Op::Copy | Op::Transpose { .. } | Op::Broadcast { .. })
    }
}
