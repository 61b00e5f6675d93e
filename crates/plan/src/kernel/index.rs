use std::ops::{BitAnd, BitOr};

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::NodeId;

/// A set of a stage's axes, of which there are at most 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axes(pub u64);

impl Axes {
    pub const NONE: Self = Self(0);
    pub const MOST: usize = 64;

    /// The axes numbered below `count`.
    pub fn below(count: usize) -> Self {
        Self(if count >= Self::MOST { u64::MAX } else { (1 << count) - 1 })
    }

    pub fn with(self, axis: usize) -> Self {
        Self(self.0 | 1 << axis)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..Self::MOST - self.0.leading_zeros() as usize).filter(move |&axis| self.contains(axis))
    }
}

impl BitOr for Axes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Axes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// The position along an axis.
    Axis(u32),
    /// The value of an `I32` node: a quotient, a remainder, or an index that was loaded.
    Node(NodeId),
}

/// `offset` plus a sum of terms times their strides, in elements. It fits an `i32` in any plan that can run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Index {
    pub offset: i64,
    /// Sorted by term, each once, no stride 0.
    pub terms: SmallVec<[(Term, i64); 3]>,
}

impl Index {
    pub fn constant(offset: i64) -> Self {
        Self { offset, terms: SmallVec::new() }
    }

    pub fn term(term: Term) -> Self {
        Self { offset: 0, terms: smallvec![(term, 1)] }
    }

    pub fn axis(axis: usize) -> Self {
        Self::term(Term::Axis(axis as u32))
    }

    /// The stride of the axis's own term. A node term may depend on the axis as well.
    pub fn stride(&self, axis: usize) -> i64 {
        self.terms.iter().find(|(term, _)| *term == Term::Axis(axis as u32)).map_or(0, |&(_, stride)| stride)
    }

    /// The axes that have a term of their own.
    pub fn axes(&self) -> Axes {
        self.terms.iter().fold(Axes::NONE, |axes, (term, _)| match term {
            Term::Axis(axis) => axes.with(*axis as usize),
            Term::Node(_) => axes,
        })
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.terms.iter().filter_map(|(term, _)| match term {
            Term::Node(node) => Some(*node),
            Term::Axis(_) => None,
        })
    }

    /// Adds `stride` times `term`.
    pub fn add_term(&mut self, term: Term, stride: i64) {
        match self.terms.binary_search_by_key(&term, |&(term, _)| term) {
            Ok(at) => {
                self.terms[at].1 = self.terms[at].1.wrapping_add(stride);
                if self.terms[at].1 == 0 {
                    self.terms.remove(at);
                }
            }
            Err(at) if stride != 0 => self.terms.insert(at, (term, stride)),
            Err(_) => {}
        }
    }

    /// This index plus `factor` times `other`.
    pub fn plus(mut self, other: &Self, factor: i64) -> Self {
        self.offset = self.offset.wrapping_add(other.offset.wrapping_mul(factor));
        for &(term, stride) in &other.terms {
            self.add_term(term, stride.wrapping_mul(factor));
        }
        self
    }

    pub fn times(&self, factor: i64) -> Self {
        Self::default().plus(self, factor)
    }

    pub fn shifted(mut self, by: i64) -> Self {
        self.offset = self.offset.wrapping_add(by);
        self
    }
}
