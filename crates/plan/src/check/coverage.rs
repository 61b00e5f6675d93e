//! Shows that kernels store each element of a new buffer exactly once before anything reads it.
//!
//! One kernel may write part of a buffer and leave the rest to later ones that update it. The stores are summed as the
//! polynomial with a term x^i for each store to element i, evaluated at one x. For a store whose index is a sum of
//! axes, that is a product of geometric series. Any other store is only counted.

use rustc_hash::FxHashMap;

use super::indices::{stored_axes, stored_extents};
use super::steps::named;
use super::{Checked, Locate, Violation, buffer_name, extent, require, step_name};
use crate::Plan;
use crate::kernel::{Access, Index, Kernel, Memory, Term};
use crate::plan::{Action, BufferId, FlatStep, Step};

const PRIME: u128 = (1 << 61) - 1;
const X: u128 = 0x0123_4567_89ab_cdef;

pub(super) fn check(plan: &Plan, flat: &[FlatStep<'_>]) -> Result<(), Violation> {
    let stores = plan.kernels.iter().map(Stores::of_arguments).collect();
    let mut pieces = Pieces { plan, stores, unfinished: FxHashMap::default() };
    for (position, at) in flat.iter().enumerate() {
        pieces.follow(at.step).at(|| step_name(position, at.step))?;
    }
    for (position, at) in flat.iter().enumerate().filter(|(_, at)| !at.step.bodies().is_empty()) {
        pieces.finished(named(&at.step.action)).at(|| step_name(position, at.step))?;
    }
    pieces.finished(plan.results.iter().map(|port| port.buffer)).at(|| "the results".into())
}

struct Pieces<'a> {
    plan: &'a Plan,
    /// By kernel and argument.
    stores: Vec<Vec<Stores>>,
    unfinished: FxHashMap<BufferId, Stores>,
}

impl Pieces<'_> {
    fn follow(&mut self, step: &Step) -> Checked {
        let Action::Kernel { kernel: id, arguments } = &step.action else { return self.finished(step.reads.clone()) };
        let (plan, kernel) = (self.plan, &self.plan.kernels[*id]);
        for (at, (argument, &buffer)) in kernel.arguments.iter().zip(arguments).enumerate() {
            let mut stores = self.stores[id.index()][at];
            match argument.access {
                Access::Read => {
                    self.finished([buffer])?;
                    continue;
                }
                Access::Write => {}
                Access::Update => {
                    let mut old = step.reads.iter().filter(|&&old| extent(plan, old) == extent(plan, buffer));
                    let Some((&old, &so_far)) = old.find_map(|old| self.unfinished.get_key_value(old)) else {
                        continue;
                    };
                    if super::indices::reads(kernel, at as u32) {
                        self.finished([old])?;
                    }
                    stores = stores.and(so_far);
                }
            }
            if stores.count < argument.elements {
                self.unfinished.insert(buffer, stores);
            } else {
                let is_exact = stores.count == argument.elements
                    && stores.sum.is_none_or(|sum| sum == series(X, argument.elements));
                require!(is_exact, "some elements of {} are stored twice", buffer_name(plan, buffer));
            }
        }
        Ok(())
    }

    fn finished(&self, buffers: impl IntoIterator<Item = BufferId>) -> Checked {
        match buffers.into_iter().find(|buffer| self.unfinished.contains_key(buffer)) {
            Some(buffer) => Err(format!("it needs {}, which is written only in part", buffer_name(self.plan, buffer))),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
struct Stores {
    count: u64,
    /// `None` if some index is more than a sum of axes.
    sum: Option<u128>,
}

impl Stores {
    fn of_arguments(kernel: &Kernel) -> Vec<Self> {
        let mut stores = vec![Self { count: 0, sum: Some(0) }; kernel.arguments.len()];
        for part in &kernel.parts {
            if let Some(scratch) = part.scratch.map(|scratch| scratch as usize) {
                stores[scratch] = stores[scratch].and(Self { count: kernel.arguments[scratch].elements, sum: None });
            }
            for stage in &part.stages {
                let extents = &stored_extents(part, stage)[..stored_axes(part, stage)];
                let count = extents.iter().copied().fold(1, u64::saturating_mul);
                for store in &stage.stores {
                    if let Memory::Argument(at) = store.memory {
                        let stores = &mut stores[at as usize];
                        *stores = stores.and(Self { count, sum: polynomial(&store.index, extents) });
                    }
                }
            }
        }
        stores
    }

    fn and(self, other: Self) -> Self {
        let sum = self.sum.zip(other.sum).map(|(a, b)| (a + b) % PRIME);
        Self { count: self.count.saturating_add(other.count), sum }
    }
}

/// The index is known to stay in its array.
fn polynomial(index: &Index, extents: &[u64]) -> Option<u128> {
    let (mut lowest, mut product) = (i128::from(index.offset), 1);
    for &(term, stride) in &index.terms {
        let Term::Axis(axis) = term else { return None };
        let extent = *extents.get(axis as usize)?;
        lowest = lowest.saturating_add(i128::from(stride.min(0)) * i128::from(extent - 1));
        product = product * series(power(X, stride.unsigned_abs()), extent) % PRIME;
    }
    Some(product * power(X, lowest.try_into().ok()?) % PRIME)
}

fn power(base: u128, exponent: u64) -> u128 {
    series_and_power(base, exponent).1
}

/// The sum of `ratio` to each power below `terms`.
fn series(ratio: u128, terms: u64) -> u128 {
    series_and_power(ratio, terms).0
}

/// Doubles the number of terms for each bit, and adds one where the bit is set.
fn series_and_power(ratio: u128, terms: u64) -> (u128, u128) {
    (0..u64::BITS - terms.leading_zeros()).rev().fold((0, 1), |(sum, power), bit| {
        let (sum, power) = (sum * (1 + power) % PRIME, power * power % PRIME);
        if terms >> bit & 1 == 1 { ((sum + power) % PRIME, power * ratio % PRIME) } else { (sum, power) }
    })
}
