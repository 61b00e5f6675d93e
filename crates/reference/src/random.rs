//! Inputs for a program that is given none.

use fastrand::Rng;
use gantry_hlo::{ArrayShape, ElementType, Literal};

/// Random arrays that depend only on the shapes and the seed.
///
/// Floats are uniform about zero, and scaled as a layer's weights would be, so that deep programs stay finite.
/// Integers are from 0 to 7, so that they can serve as indices and trip counts.
pub fn random_inputs<'a>(shapes: impl IntoIterator<Item = &'a ArrayShape>, seed: u64) -> Vec<Literal> {
    let mut rng = Rng::with_seed(seed);
    shapes.into_iter().map(|shape| random_array(shape, &mut rng)).collect()
}

fn random_array(shape: &ArrayShape, rng: &mut Rng) -> Literal {
    let mut literal = Literal::zeros(shape.element, shape.dims.clone());
    let fan_in: f32 = shape.dims.iter().rev().skip(1).map(|&extent| extent as f32).product();
    let bound = fan_in.clamp(1.0, 1024.0).sqrt().recip();
    let float = |rng: &mut Rng| (2.0 * rng.f32() - 1.0) * bound;
    match shape.element.real() {
        ElementType::Token => {}
        ElementType::F32 => literal.values_mut().fill_with(|| float(rng)),
        part => {
            let largest = if part.is_float() { 0 } else { part.integer_range().1.min(7) as u8 };
            for bytes in literal.bytes_mut().chunks_exact_mut(part.bytes() as usize) {
                let bits = if part.is_float() { part.encode(float(rng).into()) } else { rng.u8(..=largest).into() };
                bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
            }
        }
    }
    literal
}
