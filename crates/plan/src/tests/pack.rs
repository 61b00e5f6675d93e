use super::generate::Random;
use crate::pack::{Item, Packed, Stop, pack};

fn meet(a: &Item, b: &Item) -> bool {
    a.lower < b.upper && b.lower < a.upper
}

fn assert_valid(items: &[Item], packed: &Packed) {
    let placed: Vec<_> = items.iter().zip(&packed.offsets).collect();
    for (at, &(a, &low)) in placed.iter().enumerate() {
        assert!(low + a.size <= packed.height);
        for &(b, &other) in &placed[..at] {
            assert!(!meet(a, b) || low + a.size <= other || other + b.size <= low, "{a:?} and {b:?} overlap");
        }
    }
}

/// Whether the items from `offsets.len()` on fit, by trying every offset of each.
fn fits(items: &[Item], offsets: &mut Vec<u64>, capacity: u64) -> bool {
    let Some(item) = items.get(offsets.len()) else { return true };
    (0..=capacity - item.size).any(|low| {
        let collides = |(other, &at): (&Item, &u64)| meet(item, other) && at < low + item.size && low < at + other.size;
        if items.iter().zip(offsets.iter()).any(collides) {
            return false;
        }
        offsets.push(low);
        let rest_fits = fits(items, offsets, capacity);
        offsets.pop();
        rest_fits
    })
}

/// Items that keep the load at exactly `load` throughout, which leaves a packing no room for gaps.
fn full(random: &mut Random, load: u64, times: i64, largest: usize) -> Vec<Item> {
    let mut items: Vec<Item> = Vec::new();
    for lower in 0..times {
        let mut room = load - items.iter().filter(|item| item.upper > lower).map(|item| item.size).sum::<u64>();
        while room > 0 {
            let size = room.min(1 + random.below(largest) as u64);
            items.push(Item { lower, upper: lower + 1 + random.below(4) as i64, size });
            room -= size;
        }
    }
    items
}

#[test]
fn small_problems_get_the_height_that_trying_everything_gives() {
    let (mut searched, mut above_bound) = (0, 0);
    for seed in 0..super::seeds(1500) {
        let items = full(&mut Random(seed), 7, 9, 5);
        let packed = pack(&items, None, 10_000_000);
        assert_valid(&items, &packed);
        assert_eq!(packed.stop, Stop::Optimal, "seed {seed}");
        searched += u32::from(packed.steps > 0);
        if packed.height > packed.lower_bound {
            above_bound += 1;
            assert!(!fits(&items, &mut Vec::new(), packed.height - 1), "seed {seed}");
            assert_eq!(pack(&items, Some(packed.height - 1), 10_000_000).stop, Stop::Infeasible, "seed {seed}");
        }
    }
    assert!(searched > 100 && above_bound > 5, "{searched} were searched, and {above_bound} are above their bound");
}

/// Cuts a rectangle into pieces, which therefore fill its height exactly.
fn cut(random: &mut Random, whole: Item, depth: u32, items: &mut Vec<Item>) {
    let length = (whole.upper - whole.lower) as usize;
    if depth == 0 || length < 2 || whole.size < 2 {
        return items.push(whole);
    }
    let halves = if random.below(2) == 0 {
        let middle = whole.lower + 1 + random.below(length - 1) as i64;
        [Item { upper: middle, ..whole }, Item { lower: middle, ..whole }]
    } else {
        let size = 1 + random.below(whole.size as usize - 1) as u64;
        [Item { size, ..whole }, Item { size: whole.size - size, ..whole }]
    };
    halves.into_iter().for_each(|half| cut(random, half, depth - 1, items));
}

#[test]
fn the_search_fills_a_capacity_that_greedy_packings_miss() {
    let mut missed = 0;
    for seed in 0..10 {
        let mut items = Vec::new();
        cut(&mut Random(seed), Item { lower: 0, upper: 1000, size: 4096 }, 7, &mut items);
        missed += u32::from(pack(&items, Some(4096), 0).stop == Stop::Budget);
        let packed = pack(&items, Some(4096), 20_000_000);
        assert_valid(&items, &packed);
        assert_eq!((packed.height, packed.stop), (4096, Stop::Fits), "seed {seed}");
    }
    assert!(missed >= 5, "greedy packings missed only {missed}");
}

#[test]
fn a_search_that_runs_out_of_steps_says_so_and_keeps_a_valid_packing() {
    let items = full(&mut Random(1), 1000, 60, 200);
    let packed = pack(&items, None, 100_000);
    assert_valid(&items, &packed);
    assert_eq!((packed.lower_bound, packed.stop), (1000, Stop::Budget));
    assert!(packed.steps < 150_000, "{} steps", packed.steps);
}

#[test]
fn empty_and_enormous_items_are_packed() {
    let item = |lower, upper, size| Item { lower, upper, size };
    assert_eq!(pack(&[], None, 10).stop, Stop::Optimal);
    assert_eq!(pack(&[item(0, 0, 5), item(0, 1, 0)], Some(0), 10).stop, Stop::Fits);
    let packed = pack(&[item(i64::MIN, i64::MAX, u64::MAX / 2 + 1); 3], Some(1 << 63), 1000);
    assert_eq!((packed.lower_bound, packed.stop), (u64::MAX, Stop::Infeasible));
}
