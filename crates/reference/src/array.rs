//! Reading and writing elements, and walking over strided parts of arrays.

use gantry_hlo::{ArrayShape, ElementType, Literal};
use num_complex::Complex64;

/// One element of any type, as it is stored.
pub type Bits = u128;

#[derive(Clone, Copy)]
pub struct Elements<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Elements<'a> {
    pub fn of(literal: &'a Literal) -> Self {
        Self { bytes: literal.bytes(), width: literal.shape().element.bytes() as usize }
    }

    #[inline]
    pub fn get(self, index: usize) -> Bits {
        match self.width {
            4 => u32::from_le_bytes(self.bytes.as_chunks().0[index]).into(),
            8 => u64::from_le_bytes(self.bytes.as_chunks().0[index]).into(),
            width => self.bytes[index * width..][..width].iter().rfold(0, |bits, &byte| bits << 8 | Bits::from(byte)),
        }
    }
}

pub struct ElementsMut<'a> {
    bytes: &'a mut [u8],
    width: usize,
}

impl<'a> ElementsMut<'a> {
    pub fn of(literal: &'a mut Literal) -> Self {
        Self { width: literal.shape().element.bytes() as usize, bytes: literal.bytes_mut() }
    }

    pub fn get(&self, index: usize) -> Bits {
        Elements { bytes: self.bytes, width: self.width }.get(index)
    }

    #[inline]
    pub fn set(&mut self, index: usize, bits: Bits) {
        match self.width {
            4 => self.bytes.as_chunks_mut().0[index] = (bits as u32).to_le_bytes(),
            8 => self.bytes.as_chunks_mut().0[index] = (bits as u64).to_le_bytes(),
            width => self.bytes[index * width..][..width].copy_from_slice(&bits.to_le_bytes()[..width]),
        }
    }
}

pub fn zeros(shape: &ArrayShape) -> Literal {
    Literal::zeros(shape.element, shape.dims.clone())
}

pub fn count(dims: &[u64]) -> usize {
    if dims.contains(&0) { 0 } else { dims.iter().product::<u64>() as usize }
}

/// The array whose element at each row-major position is `element(position)`.
pub fn tabulate(shape: &ArrayShape, mut element: impl FnMut(usize) -> Bits) -> Literal {
    let mut result = zeros(shape);
    let mut elements = ElementsMut::of(&mut result);
    (0..count(&shape.dims)).for_each(|index| elements.set(index, element(index)));
    result
}

/// The value of an element of any type.
pub fn decode(element: ElementType, bits: Bits) -> Complex64 {
    let real = element.real();
    let imaginary = if element.is_complex() { real.decode((bits >> real.bits()) as u64) } else { 0.0 };
    Complex64::new(real.decode(bits as u64 & real.mask()), imaginary)
}

/// A real type drops the imaginary part.
pub fn encode(element: ElementType, value: Complex64) -> Bits {
    let real = element.real();
    let imaginary = if element.is_complex() { Bits::from(real.encode(value.im)) << real.bits() } else { 0 };
    Bits::from(real.encode(value.re)) | imaginary
}

pub fn to_complex(literal: &Literal) -> Vec<Complex64> {
    let (shape, elements) = (literal.shape(), Elements::of(literal));
    (0..count(&shape.dims)).map(|index| decode(shape.element, elements.get(index))).collect()
}

pub fn from_complex(shape: &ArrayShape, values: &[Complex64]) -> Literal {
    tabulate(shape, |index| encode(shape.element, values[index]))
}

/// Maps coordinates to a row-major position: `start + coordinates · strides`.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub start: i64,
    pub strides: Vec<i64>,
}

impl View {
    pub fn whole(dims: &[u64]) -> Self {
        let mut strides = vec![1_i64; dims.len()];
        for dim in (1..dims.len()).rev() {
            strides[dim - 1] = strides[dim].wrapping_mul(dims[dim] as i64);
        }
        Self { start: 0, strides }
    }

    /// Only these dimensions, in this order.
    pub fn along(&self, dims: &[usize]) -> Self {
        Self { start: self.start, strides: pick(&self.strides, dims) }
    }

    /// Makes coordinate `c` of `dim` mean what `first + c * step` did.
    pub fn narrow(&mut self, dim: usize, first: i64, step: i64) {
        self.start = self.start.wrapping_add(first.wrapping_mul(self.strides[dim]));
        self.strides[dim] = self.strides[dim].wrapping_mul(step);
    }
}

pub fn pick<T: Copy>(values: &[T], dims: &[usize]) -> Vec<T> {
    dims.iter().map(|&dim| values[dim]).collect()
}

/// The dimensions below `rank` that are in none of the lists.
pub fn other_dims(rank: usize, lists: &[&[usize]]) -> Vec<usize> {
    (0..rank).filter(|dim| !lists.iter().any(|list| list.contains(dim))).collect()
}

/// Visits the coordinates below `dims` in row-major order, giving their position in each view.
pub fn walk<const N: usize>(dims: &[u64], views: [&View; N], mut visit: impl FnMut([usize; N])) {
    fn descend<const N: usize>(
        dims: &[u64],
        strides: [&[i64]; N],
        starts: [i64; N],
        visit: &mut impl FnMut([usize; N]),
    ) {
        let Some((&extent, inner)) = dims.split_first() else { return visit(starts.map(|start| start as usize)) };
        let steps = strides.map(|strides| strides[0]);
        let positions = (0..extent as i64).map(|at| std::array::from_fn(|view| starts[view] + at * steps[view]));
        if inner.is_empty() {
            positions.for_each(|positions: [i64; N]| visit(positions.map(|position| position as usize)));
        } else {
            positions.for_each(|positions| descend(inner, strides.map(|strides| &strides[1..]), positions, visit));
        }
    }
    if !dims.contains(&0) {
        descend(dims, views.map(|view| &view.strides[..]), views.map(|view| view.start), &mut visit);
    }
}

/// Visits the coordinates below `dims` in row-major order.
pub fn for_each_coordinates(dims: &[u64], mut visit: impl FnMut(&[u64])) {
    let mut coordinates = vec![0; dims.len()];
    for _ in 0..count(dims) {
        visit(&coordinates);
        for (coordinate, &extent) in coordinates.iter_mut().zip(dims).rev() {
            *coordinate += 1;
            if *coordinate < extent {
                break;
            }
            *coordinate = 0;
        }
    }
}

/// Copies a box of extents `dims`.
pub fn copy(dims: &[u64], source: &Literal, from: &View, target: &mut Literal, to: &View) {
    let (source, mut target) = (Elements::of(source), ElementsMut::of(target));
    walk(dims, [from, to], |[from, to]| target.set(to, source.get(from)));
}

/// A box of extents `dims` as an array of its own.
pub fn extract(dims: &[u64], source: &Literal, from: &View) -> Literal {
    let mut result = Literal::zeros(source.shape().element, dims);
    copy(dims, source, from, &mut result, &View::whole(dims));
    result
}
