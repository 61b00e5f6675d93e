//! Counter-based random bits, laid out as XLA lays them out. The state is a key and then a counter, in 64-bit words.

use gantry_hlo::{ArrayShape, Literal, RngAlgorithm};

use crate::array::{count, tabulate};

pub fn bits(algorithm: RngAlgorithm, state: &Literal, shape: &ArrayShape) -> Vec<Literal> {
    let mut next = state.clone();
    let words: &mut [u64] = next.values_mut();
    let values = if algorithm == RngAlgorithm::ThreeFry { three_fry(words, shape) } else { philox(words, shape) };
    vec![next, values]
}

fn three_fry(state: &mut [u64], shape: &ArrayShape) -> Literal {
    let (key, counter) = (state[0], state[1]);
    let block = |index: usize| three_fry_block(key, counter.wrapping_add(index as u64));
    if shape.element.bits() == 64 {
        state[1] = counter.wrapping_add(shape.elements());
        return tabulate(shape, |index| block(index).into());
    }
    // A block's two words go to neighbours along the first even dimension, or else the first longest.
    let dims = if shape.rank() == 0 { &[1] } else { &shape.dims[..] };
    let longest = (0..dims.len()).rev().max_by_key(|&dim| dims[dim]).unwrap_or(0);
    let split = dims.iter().position(|extent| extent % 2 == 0).unwrap_or(longest);
    let (extent, inner) = (dims[split] as usize, count(&dims[split + 1..]));
    state[1] = counter.wrapping_add((count(&dims[..split]) * extent.div_ceil(2) * inner) as u64);
    tabulate(shape, |index| {
        let (outer, along) = (index / inner / extent, index / inner % extent);
        let block = block((outer * extent.div_ceil(2) + along / 2) * inner + index % inner);
        (block >> (along % 2 * 32) & shape.element.mask()).into()
    })
}

fn three_fry_block(key: u64, counter: u64) -> u64 {
    let keys = [key as u32, (key >> 32) as u32, key as u32 ^ (key >> 32) as u32 ^ 0x1bd1_1bda];
    let (mut a, mut b) = ((counter as u32).wrapping_add(keys[0]), ((counter >> 32) as u32).wrapping_add(keys[1]));
    for group in 0..5 {
        for rotation in [[13, 15, 26, 6], [17, 29, 16, 24]][group % 2] {
            a = a.wrapping_add(b);
            b = b.rotate_left(rotation) ^ a;
        }
        a = a.wrapping_add(keys[(group + 1) % 3]);
        b = b.wrapping_add(keys[(group + 2) % 3]).wrapping_add(group as u32 + 1);
    }
    u64::from(a) | u64::from(b) << 32
}

fn philox(state: &mut [u64], shape: &ArrayShape) -> Literal {
    // A state of two words lends its key to the counter's high half.
    let key = state[0];
    let counter = u128::from(state[1]) | u128::from(state.get(2).copied().unwrap_or(key)) << 64;
    let width = shape.element.bits().max(32) as usize;
    let per_block = 128 / width;
    let next = counter.wrapping_add(count(&shape.dims).div_ceil(per_block) as u128);
    state[1..].iter_mut().zip([next as u64, (next >> 64) as u64]).for_each(|(word, next)| *word = next);
    tabulate(shape, |index| {
        let block = philox_block(key, counter.wrapping_add((index / per_block) as u128));
        block >> (index % per_block * width) & u128::from(shape.element.mask())
    })
}

fn philox_block(key: u64, counter: u128) -> u128 {
    let mut key = [key as u32, (key >> 32) as u32];
    let mut x: [u32; 4] = std::array::from_fn(|word| (counter >> (32 * word)) as u32);
    for _ in 0..10 {
        let (p, q) = (u64::from(x[0]) * 0xd251_1f53, u64::from(x[2]) * 0xcd9e_8d57);
        x = [(q >> 32) as u32 ^ x[1] ^ key[0], q as u32, (p >> 32) as u32 ^ x[3] ^ key[1], p as u32];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    x.iter().rfold(0, |block, &word| block << 32 | u128::from(word))
}
