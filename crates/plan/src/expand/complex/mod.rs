//! Splits each complex array into a tuple of its real and its imaginary part.
//!
//! Where the bytes matter, at the entry's ports and around unknown operations, the parts are interleaved along a last
//! dimension of 2.

mod math;

use gantry_hlo::{ArrayShape, BinaryOp, ComputationId, ElementType, Literal, Module, Op, Shape, UnaryOp};

use self::math::Complex;
use super::Value;
use super::builder::{Builder, Site, holds, map_arrays, rewrite_with_result};

pub fn split(module: Module) -> Module {
    rewrite_with_result(module, split_instruction, interleave)
}

fn part_shape(array: &ArrayShape) -> ArrayShape {
    ArrayShape { element: array.element.real(), ..array.clone() }
}

fn split_shape(shape: &Shape) -> Shape {
    map_arrays(shape, &|array| match array.element.is_complex() {
        true => Shape::Tuple(vec![part_shape(array).into(); 2]),
        false => array.clone().into(),
    })
}

fn interleaved_shape(shape: &Shape) -> Shape {
    map_arrays(shape, &|array| match array.element.is_complex() {
        true => ArrayShape { dims: [&array.dims[..], &[2]].concat(), layout: None, ..part_shape(array) }.into(),
        false => array.clone().into(),
    })
}

/// Applies `change` to what stands for each complex array of `shape`.
fn map_complex<'b>(value: Value<'b>, shape: &Shape, change: fn(Value<'b>, &[u64]) -> Value<'b>) -> Value<'b> {
    match shape {
        _ if !holds(shape, ElementType::is_complex) => value,
        Shape::Array(array) => change(value, &array.dims),
        Shape::Tuple(shapes) => {
            let members = value.members().into_iter().zip(shapes);
            value.builder.tuple(&members.map(|(member, shape)| map_complex(member, shape, change)).collect::<Vec<_>>())
        }
    }
}

fn interleave<'b>(value: Value<'b>, shape: &Shape) -> Value<'b> {
    map_complex(value, shape, |parts, dims| Value::stack(&parts.members(), dims.len()))
}

fn separate<'b>(value: Value<'b>, shape: &Shape) -> Value<'b> {
    map_complex(value, shape, |both, dims| {
        both.builder.tuple(&[0, 1].map(|part| both.slice(dims.len(), part, 1).reshape(dims)))
    })
}

/// A real value has an imaginary part of zero.
fn parts(value: Value) -> Complex {
    let members = value.members();
    Complex { re: members[0], im: members.get(1).copied().unwrap_or_else(|| value.filled(0.0)) }
}

fn whole(z: Complex) -> Value {
    z.re.builder.tuple(&[z.re, z.im])
}

/// Takes from `leaves` the one array, or the two parts, that stand for an array of this type.
fn take<'b>(builder: &'b Builder, element: ElementType, leaves: &mut impl Iterator<Item = Value<'b>>) -> Value<'b> {
    let taken: Vec<Value> = leaves.take(1 + usize::from(element.is_complex())).collect();
    if element.is_complex() { builder.tuple(&taken) } else { taken[0] }
}

fn split_instruction<'b>(site: &Site<'b, '_>) -> Option<Value<'b>> {
    if !site.involves(ElementType::is_complex) {
        return None;
    }
    Some(split_known(site).unwrap_or_else(|| {
        let shape = &site.instruction.shape;
        let operands = site.operands.iter().zip(&site.instruction.operands);
        let operands: Vec<_> = operands.map(|(&value, &id)| interleave(value, &site.computation[id].shape)).collect();
        separate(site.copy(interleaved_shape(shape), &operands), shape)
    }))
}

fn split_known<'b>(site: &Site<'b, '_>) -> Option<Value<'b>> {
    let (builder, shape, operands) = (site.builder, &site.instruction.shape, &site.operands);
    let operand = |place: usize| parts(operands[place]);
    Some(match site.op {
        Op::Parameter(_) if site.is_entry => return None,
        Op::Parameter(_)
        | Op::Tuple
        | Op::GetTupleElement(_)
        | Op::OptimizationBarrier
        | Op::Call(_)
        | Op::Fusion { .. }
        | Op::While { .. }
        | Op::Conditional { .. } => site.copy(split_shape(shape), operands),
        Op::Copy => operands[0],
        Op::Constant(Some(ref literals)) => {
            let mut literals = literals.iter();
            builder.assemble(shape, &mut |_| constant(builder, literals.next().expect("one literal for each array")))
        }
        Op::Iota { .. } => whole(parts(site.copy(part_shape(shape.as_array()?).into(), &[]))),
        Op::Convert => match shape.as_array()?.element {
            element if element.is_complex() => whole(operand(0).map(|part| part.convert(element.real()))),
            element => operand(0).re.convert(element),
        },
        Op::BitcastConvert => {
            let bytes = interleave(operands[0], &site.computation[site.instruction.operands[0]].shape);
            let to = interleaved_shape(shape).as_array()?.clone();
            separate(super::structure::bitcast(bytes, &ArrayShape::new(bytes.element(), bytes.dims()), &to)?, shape)
        }
        Op::Unary(UnaryOp::Real) => operand(0).re,
        Op::Unary(UnaryOp::Imag) => operand(0).im,
        Op::Unary(UnaryOp::Abs) => operand(0).abs(),
        Op::Unary(UnaryOp::IsFinite) => operand(0).re.finite() & operand(0).im.finite(),
        Op::Unary(op) => whole(operand(0).unary(op).unwrap_or_else(|| undefined(site))),
        Op::Binary(BinaryOp::Complex) => builder.tuple(operands),
        Op::Binary(op) => whole(operand(0).binary(op, operand(1)).unwrap_or_else(|| undefined(site))),
        Op::Compare { direction, .. } => operand(0).compare(direction, operand(1)),
        Op::Clamp => whole(operand(0).binary(BinaryOp::Maximum, operand(1))?.binary(BinaryOp::Minimum, operand(2))?),
        Op::Dot(_) | Op::Convolution(_) => {
            let part = part_shape(shape.as_array()?);
            whole(operand(0).product(operand(1), |a, b| site.copy(part.clone().into(), &[a, b])))
        }
        Op::Reduce { combiner, .. } | Op::ReduceWindow { combiner, .. } | Op::Scatter { combiner, .. } => {
            fold(site, combiner)
        }
        Op::Sort { comparator, .. } => fold(site, comparator),
        Op::Select
        | Op::Reshape
        | Op::Broadcast { .. }
        | Op::Transpose { .. }
        | Op::Reverse { .. }
        | Op::Slice(_)
        | Op::Pad(_)
        | Op::Concatenate { .. }
        | Op::DynamicSlice
        | Op::DynamicUpdateSlice
        | Op::Gather { .. } => each_part(site, &site.op),
        _ => return None,
    })
}

/// Hides an operation that complex numbers lack behind a name that fusion refuses.
fn undefined<'b>(site: &Site<'b, '_>) -> Complex<'b> {
    let unknown = gantry_hlo::Unknown { opcode: format!("complex-{}", site.op.opcode()), computations: Vec::new() };
    parts(each_part(site, &Op::Unknown(Box::new(unknown))))
}

fn constant<'b>(builder: &'b Builder, literal: &Literal) -> Value<'b> {
    let ArrayShape { element, dims, .. } = literal.shape();
    if !element.is_complex() {
        return builder.constant(literal.clone());
    }
    builder.tuple(&[0, 1].map(|part| {
        let (mut result, width) = (Literal::zeros(element.real(), dims.clone()), element.real().bytes() as usize);
        let sources = literal.bytes().chunks(width).skip(part).step_by(2);
        result.bytes_mut().chunks_mut(width).zip(sources).for_each(|(to, from)| to.copy_from_slice(from));
        builder.constant(result)
    }))
}

/// Applies `op` to the real parts and to the imaginary parts. Real operands, such as indices, go to both.
fn each_part<'b>(site: &Site<'b, '_>, op: &Op) -> Value<'b> {
    let (members, shape): (Vec<_>, _) = (
        site.operands.iter().map(|operand| operand.members()).collect(),
        part_shape(site.instruction.shape.leaves()[0]),
    );
    site.builder.tuple(&[0, 1].map(|part| {
        let operands: Vec<Value> = members.iter().map(|members| members[part % members.len()]).collect();
        site.builder.emit(shape.clone(), op.clone(), &operands)
    }))
}

/// Whether a combiner, already split, adds one complex number to another.
fn is_sum(builder: &Builder, id: ComputationId) -> bool {
    let computation = builder.computation(id);
    let root = &computation[computation.root];
    let adds_part = |(part, &id): (usize, &gantry_hlo::InstructionId)| {
        let sources = computation[id].operands.iter().map(|&id| &computation[id]);
        let mut tuples: Vec<_> =
            sources.filter(|source| source.op == Op::GetTupleElement(part)).map(|source| source.operands[0]).collect();
        tuples.sort();
        computation[id].op == Op::Binary(BinaryOp::Add) && tuples == computation.parameters
    };
    root.op == Op::Tuple && root.operands.len() == 2 && root.operands.iter().enumerate().all(adds_part)
}

/// Gives a reduction, scatter or sort each part as an operand of its own.
fn fold<'b>(site: &Site<'b, '_>, inner: ComputationId) -> Value<'b> {
    let (builder, shape) = (site.builder, &site.instruction.shape);
    let elements: Vec<ElementType> = shape.leaves().iter().map(|array| array.element).collect();
    let with = |computation| {
        let mut op = site.op.clone();
        op.computations_mut().into_iter().for_each(|id| *id = computation);
        op
    };
    if elements.len() == 1 && is_sum(builder, inner) {
        return each_part(site, &with(builder.combiner(&[elements[0].real(); 2], |pair| pair[0] + pair[1])));
    }

    // A comparator's parameters alternate between its two sides, and a combiner's give one side after the other.
    let arrays: Vec<ArrayShape> = split_shape(shape).leaves().into_iter().cloned().collect();
    let place = |side: usize, index: usize, count: usize| match site.op {
        Op::Sort { .. } => 2 * index + side,
        _ => side * count + index,
    };
    let mut types = vec![ElementType::Pred; 2 * arrays.len()];
    for (index, array) in arrays.iter().enumerate() {
        (0..2).for_each(|side| types[place(side, index, arrays.len())] = array.element);
    }
    let outer = builder.combiner(&types, |parameters| {
        let mut arguments = vec![parameters[0]; 2 * elements.len()];
        for side in 0..2 {
            let mut leaves = (0..arrays.len()).map(|index| parameters[place(side, index, arrays.len())]);
            for (index, &element) in elements.iter().enumerate() {
                arguments[place(side, index, elements.len())] = take(builder, element, &mut leaves);
            }
        }
        match builder.call(inner, &arguments).leaves().as_slice() {
            &[only] => only,
            leaves => builder.tuple(leaves),
        }
    });
    let operands: Vec<Value> = site.operands.iter().flat_map(|operand| operand.leaves()).collect();
    let flat = builder.emit(Shape::Tuple(arrays.into_iter().map(Shape::from).collect()), with(outer), &operands);
    let mut leaves = flat.members().into_iter();
    builder.assemble(shape, &mut |array| take(builder, array.element, &mut leaves))
}
