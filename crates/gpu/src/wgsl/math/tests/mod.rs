//! Runs the scalar language on the adapter, and compares it with the host's arithmetic.

mod accuracy;
mod exact;

use std::sync::LazyLock;

use gantry_hlo::{ArrayShape, ElementType, Literal};
use gantry_plan::Device;
use gantry_plan::kernel::{Type, Unary};

use crate::compile::Source;
use crate::wgsl::scalar::Scalars;
use crate::{Gpu, block_on};

static GPU: LazyLock<Gpu> = LazyLock::new(|| block_on(Gpu::open()).expect("these tests need an adapter"));

/// The bits of each expression that `spell` gives, for each pair of operands `a` and `b` of type `ty`.
fn evaluate(
    device: &Device,
    ty: Type,
    operands: &[[u64; 2]],
    spell: impl FnOnce(&mut Scalars) -> Vec<(Type, String)>,
) -> Vec<Vec<u64>> {
    let mut scalars = Scalars::new(device);
    let expressions = spell(&mut scalars);
    let mut body = String::new();
    for (name, place) in [("a", "xy"), ("b", "zw")] {
        let words = format!("operands[i].{place}");
        let value = match ty.bytes() {
            8 => scalars.from_words(ty, &words),
            _ => scalars.unary(Unary::Bitcast, Type::U32, ty, &format!("{words}.x")),
        };
        body += &format!("let {name} = {value};\n");
    }
    for (number, (ty, expression)) in expressions.iter().enumerate() {
        let name = format!("r{number}");
        let words = match ty {
            Type::Bool => format!("vec2(u32({name}), 0)"),
            _ if ty.bytes() == 8 => scalars.to_words(*ty, &name),
            _ => format!("vec2(bitcast<u32>({name}), 0)"),
        };
        body += &format!("let {name} = {expression};\nresults[{} + i] = {words};\n", number * operands.len());
    }
    let prelude = scalars.finish("operands").unwrap();
    let text = format!(
        "{}{}@group(0) @binding(0) var<storage, read> operands: array<vec4<u32>>;
        @group(0) @binding(1) var<storage, read_write> results: array<vec2<u32>>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
        let i = min(id.x, arrayLength(&operands) - 1);\n{}{body}}}",
        prelude.enables, prelude.functions, prelude.setup
    );
    let count = operands.len() as u64;
    let shape = ArrayShape::new(ElementType::U64, [expressions.len() as u64, count]);
    let results = block_on(async {
        let input = GPU.upload(&Literal::from_values(ElementType::U64, [count, 2], operands).unwrap()).await?;
        let output = GPU.upload(&Literal::zeros(shape.element, shape.dims.clone())).await?;
        let buffers = [input.lease.buffer(), output.lease.buffer()];
        GPU.run_once(Source::new("the test", text, vec![true, false]), &buffers, count.div_ceil(64) as u32).await?;
        output.download().await
    });
    results.unwrap_or_else(|error| panic!("{error}")).values::<u64>().chunks(operands.len()).map(Vec::from).collect()
}

/// The float types that the adapter computes in.
fn float_types() -> Vec<Type> {
    [Type::F32, Type::F64].into_iter().filter(|&ty| ty == Type::F32 || GPU.device().features.f64).collect()
}

fn to_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn from_bits(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// Well-mixed bits that depend only on `seed`.
fn scramble(seed: u64) -> u64 {
    (0..3).fold(seed + 1, |bits, _| (bits ^ (bits >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// Values at which functions change their behaviour, with both signs.
fn edges(ty: Type) -> Vec<f64> {
    let (least, most) =
        if ty == Type::F32 { (f32::MIN_POSITIVE.into(), f32::MAX.into()) } else { (f64::MIN_POSITIVE, f64::MAX) };
    let powers = [23, 24, 31, 32, 53, 63, 64].map(|power| 2_f64.powi(power));
    let plain = [0.0, least, 1e-30, 1e-6, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 88.5, 100.0, 709.5, 3e9, 1e10, 1e30, most];
    plain.into_iter().chain(powers).chain([f64::INFINITY, f64::NAN]).flat_map(|value| [value, -value]).collect()
}

fn pairs(values: &[u64]) -> Vec<[u64; 2]> {
    values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect()
}

#[test]
fn f64_is_refused_where_the_device_lacks_it() {
    let mut scalars = Scalars::new(&Device::webgpu());
    scalars.unary(Unary::Exp, Type::F64, Type::F64, "a");
    assert!(scalars.finish("").unwrap_err().contains("no f64"));
}
