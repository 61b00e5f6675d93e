//! ThreeFry and Philox, with their bits laid out as XLA lays them out.

use gantry_hlo::ElementType::{U32, U64};
use gantry_hlo::{ArrayShape, RngAlgorithm};

use super::Value;
use super::value::unsigned;

/// Gives the next state and the bits, or `None` unless the state is a key and one or two words of counter.
pub fn bits<'b>(algorithm: RngAlgorithm, state: Value<'b>, shape: &ArrayShape) -> Option<Vec<Value<'b>>> {
    let per_word = u64::from(64 / state.element().bits().clamp(8, 64));
    let count = state.elements() / per_word;
    if !matches!(count, 2 | 3) || count * per_word != state.elements() {
        return None;
    }
    let words = if per_word == 1 { state } else { state.reshape(&[count, per_word]) }.bitcast(U64).reshape(&[count]);
    let mut words: Vec<Value> = (0..count).map(|place| words.slice(0, place, 1).reshape(&[])).collect();
    let bits =
        if algorithm == RngAlgorithm::ThreeFry { three_fry(&mut words, shape) } else { philox(&mut words, shape) };
    let next = Value::stack(&words, 0).bitcast(state.element()).reshape(&state.dims());
    Some(vec![next, bits.convert(unsigned(shape.element.bits())).bitcast(shape.element)])
}

fn halves(word: Value) -> [Value; 2] {
    [word.convert(U32), (word >> 32.0).convert(U32)]
}

fn join<'b>(low: Value<'b>, high: Value<'b>) -> Value<'b> {
    low.convert(U64) | (high.convert(U64) << 32.0)
}

fn three_fry<'b>(state: &mut [Value<'b>], shape: &ArrayShape) -> Value<'b> {
    // A block's two words go to neighbours along the first even dimension, or else the first longest.
    let is_wide = shape.element.bits() == 64;
    let mut dims = if shape.rank() == 0 { vec![1] } else { shape.dims.clone() };
    let longest = (0..dims.len()).rev().max_by_key(|&dim| dims[dim]).unwrap_or(0);
    let split = dims.iter().position(|extent| extent % 2 == 0).unwrap_or(longest);
    let extent = dims[split];
    dims[split] = if is_wide { extent } else { extent.div_ceil(2) };

    let counters = state[1] + state[1].builder.positions(U64, &dims);
    state[1] = state[1] + state[1].with_bits(counters.elements());
    let ([low, high], [mut a, mut b]) = (halves(state[0]), halves(counters));
    let keys = [low, high, low ^ high ^ low.with_bits(0x1bd1_1bda)];
    (a, b) = (a + keys[0], b + keys[1]);
    for group in 0..5 {
        for rotation in [[13.0, 15.0, 26.0, 6.0], [17.0, 29.0, 16.0, 24.0]][group % 2] {
            a = a + b;
            b = ((b << rotation) | (b >> (32.0 - rotation))) ^ a;
        }
        (a, b) = (a + keys[(group + 1) % 3], b + (keys[(group + 2) % 3] + (group + 1) as f64));
    }
    if is_wide {
        return join(a, b).reshape(&shape.dims);
    }
    dims[split] *= 2;
    Value::stack(&[a, b], split + 1).reshape(&dims).slice(split, 0, extent).reshape(&shape.dims)
}

fn philox<'b>(state: &mut [Value<'b>], shape: &ArrayShape) -> Value<'b> {
    let per_block = if shape.element.bits() == 64 { 2 } else { 4 };
    let blocks = shape.elements().div_ceil(per_block);
    // A state of two words lends its key to the counter's high half.
    let (mut key, low, high) = (halves(state[0]), state[1], *state.get(2).unwrap_or(&state[0]));
    let advanced = |steps: Value<'b>| [low + steps, high + (low + steps).lt(low).convert(U64)];
    state[1..].iter_mut().zip(advanced(low.with_bits(blocks))).for_each(|(word, next)| *word = next);

    let [[a, b], [c, d]] = advanced(low.builder.iota(U64, &[blocks], 0)).map(halves);
    let mut x = [a, b, c, d];
    for _ in 0..10 {
        let [p, q] =
            [(x[0], 0xd251_1f53), (x[2], 0xcd9e_8d57)].map(|(x, by)| halves(x.convert(U64) * low.with_bits(by)));
        x = [q[1] ^ x[1] ^ key[0], q[0], p[1] ^ x[3] ^ key[1], p[0]];
        key = [key[0] + a.with_bits(0x9e37_79b9), key[1] + a.with_bits(0xbb67_ae85)];
    }
    let words = if per_block == 2 { vec![join(x[0], x[1]), join(x[2], x[3])] } else { x.to_vec() };
    Value::stack(&words, 1).reshape(&[blocks * per_block]).slice(0, 0, shape.elements()).reshape(&shape.dims)
}
