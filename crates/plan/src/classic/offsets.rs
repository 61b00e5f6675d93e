//! Buffers into allocations, and temporary allocations into one block.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::plan::{Allocation, AllocationId, BufferKind};

/// How many allocations a buffer tries, from the newest on. XLA tried all, in time that grows with their square.
const MOST_TRIED: usize = 1024;

/// A buffer that needs an allocation.
#[derive(Clone, Debug)]
pub struct Occupant {
    pub kind: BufferKind,
    pub size: u64,
    /// Where its producer is launched. It breaks ties, and orders the buffers that share an allocation.
    pub position: u32,
    /// The occupants that its producer reads, whose allocations it tries first.
    pub operands: Vec<usize>,
}

/// Gives the allocations, and that of each occupant, which sits at its offset 0.
///
/// Largest first, each buffer joins the first allocation that is big enough and whose buffers are all dead before it
/// or born after it, or else opens one. A result joins only one of exactly its size. Parameters and constants share
/// with nothing. `may_follow(x, y)` says whether `y` may take the storage of `x`, and must be transitive.
pub fn assign_allocations(
    occupants: &[Occupant],
    results_first: bool,
    may_follow: impl Fn(usize, usize) -> bool,
) -> (Vec<Allocation>, Vec<AllocationId>) {
    let mut order: Vec<usize> = (0..occupants.len()).collect();
    order.sort_by_key(|&number| {
        let Occupant { kind, size, position, .. } = occupants[number];
        (Reverse(size), !(results_first && kind == BufferKind::Output), position)
    });
    let (mut allocations, mut homes) = (Vec::<Allocation>::new(), vec![None; occupants.len()]);
    // For each allocation, its occupants by position.
    let (mut tenants, mut reusable) = (Vec::<BTreeMap<u32, usize>>::new(), Vec::new());
    for number in order {
        let Occupant { kind, size, position, ref operands } = occupants[number];
        let is_shareable = |kind: BufferKind| matches!(kind, BufferKind::Temp | BufferKind::Output);
        let suits = |&home: &usize| {
            let (allocation, tenants) = (&allocations[home], &tenants[home]);
            is_shareable(allocation.kind)
                && (kind == BufferKind::Temp || (allocation.size == size && allocation.kind == BufferKind::Temp))
                && tenants.range(..=position).next_back().is_none_or(|(_, &earlier)| may_follow(earlier, number))
                && tenants.range(position..).next().is_none_or(|(_, &later)| may_follow(number, later))
        };
        let newest = reusable.iter().rev().take(MOST_TRIED).copied();
        let mut candidates = operands.iter().filter_map(|&operand| homes[operand]).chain(newest);
        let joined = if is_shareable(kind) && size > 0 { candidates.find(suits) } else { None };
        let home = joined.unwrap_or_else(|| {
            reusable.extend(is_shareable(kind).then_some(allocations.len()));
            allocations.push(Allocation { kind, size });
            tenants.push(BTreeMap::new());
            allocations.len() - 1
        });
        allocations[home].kind = allocations[home].kind.min(kind);
        tenants[home].insert(position, number);
        homes[number] = Some(home);
    }
    (allocations, homes.into_iter().flatten().map(AllocationId::new).collect())
}

/// The offsets of the temporary allocations in the one block that holds them all.
///
/// ```
/// use gantry_plan::classic::TempOffsets;
/// use gantry_plan::plan::{Allocation, BufferKind::{Parameter, Temp}};
///
/// let sizes = [(Temp, 100), (Parameter, 8), (Temp, 256), (Temp, 257)];
/// let offsets = TempOffsets::new(&sizes.map(|(kind, size)| Allocation { kind, size }));
/// assert_eq!([0, 1, 2, 3].map(|index| offsets.offset(index)), [Some(0), None, Some(256), Some(512)]);
/// assert_eq!(offsets.total_bytes(), 1024);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TempOffsets {
    offsets: Vec<Option<u64>>,
    total_bytes: u64,
}

impl TempOffsets {
    /// What each temporary's size is rounded up to, the last one's too.
    pub const ALIGNMENT: u64 = 256;

    pub fn new(allocations: &[Allocation]) -> Self {
        let mut total_bytes = 0_u64;
        let offset = |allocation: &Allocation| {
            let padded = allocation.size.checked_next_multiple_of(Self::ALIGNMENT).unwrap_or(u64::MAX);
            let end = total_bytes.saturating_add(padded);
            (allocation.kind == BufferKind::Temp).then(|| std::mem::replace(&mut total_bytes, end))
        };
        Self { offsets: allocations.iter().map(offset).collect(), total_bytes }
    }

    /// `None` unless the allocation is a temporary.
    pub fn offset(&self, allocation: usize) -> Option<u64> {
        *self.offsets.get(allocation)?
    }

    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }
}
