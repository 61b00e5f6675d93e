//! Arrays of a wanted type and shape: parameters, constants, and members of the pool made to fit.

use gantry_hlo::ElementType::{self, *};
use gantry_hlo::{BinaryOp, Literal, Op};

use super::{Array, Generator, INEXACT, other_dims, pick_dims};

/// Sizes around those of vectors, tiles and workgroups.
const EXTENTS: &[u64] = &[
    1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 15, 16, 16, 17, 24, 31, 32, 32, 33, 48, 63, 64, 64, 65, 100, 128,
    129, 256, 257, 384, 1000, 1024, 1025, 4099, 8192, 20_011, 70_001, 131_072,
];

/// Where the extents of `part` lie in `whole`, if they all do, in order.
fn embedding(part: &[u64], whole: &[u64]) -> Option<Vec<usize>> {
    let mut places = 0..whole.len();
    part.iter().map(|&extent| places.find(|&place| whole[place] == extent)).collect()
}

impl Generator {
    pub fn extent(&mut self, most: u64) -> u64 {
        self.pick(&EXTENTS[..EXTENTS.partition_point(|&extent| extent <= most.max(1))])
    }

    /// An extent by which an array of so many elements may grow.
    pub fn room(&mut self, elements: u64) -> u64 {
        self.extent(self.size / elements.max(1))
    }

    pub fn extents(&mut self, rank: usize, most_elements: u64) -> Vec<u64> {
        let mut dims = Vec::new();
        (0..rank).for_each(|_| dims.push(self.extent(most_elements / dims.iter().product::<u64>())));
        self.rng.shuffle(&mut dims);
        dims
    }

    pub fn float_type(&mut self) -> ElementType {
        self.pick(&self.floats.clone())
    }

    pub fn integer_type(&mut self) -> ElementType {
        self.pick(&self.integers.clone())
    }

    /// An array of any shape.
    pub fn fresh(&mut self) -> Array {
        let element = if self.one_in(4) { self.integer_type() } else { self.float_type() };
        let rank = self.pick(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5]);
        let (dims, is_exact) = (self.extents(rank, self.size), self.rng.bool());
        let array = self.source(element, &dims, is_exact);
        self.pool.push(array.clone());
        array
    }

    /// Mostly one of the last in the pool.
    pub fn recent(&mut self) -> Array {
        let reach = self.pick(&[1, 1, 2, 4, usize::MAX]).min(self.pool.len());
        self.pool[self.pool.len() - 1 - self.rng.usize(..reach)].clone()
    }

    pub fn scalar(&mut self, element: ElementType, value: f64) -> Array {
        let bound = if value.fract() == 0.0 { value.abs() } else { INEXACT };
        self.array(element, &[], bound, Op::Constant(Some(vec![Literal::scalar(element, value)])), &[])
    }

    pub fn splat(&mut self, like: &Array, value: f64) -> Array {
        let scalar = self.scalar(like.element, value);
        self.broadcast(&scalar, &[], &like.dims)
    }

    /// A parameter where there can be one, and otherwise a constant.
    fn literal(&mut self, literal: Literal, bound: f64) -> Array {
        let shape = literal.shape().clone();
        if self.depth > 0 || self.one_in(10) {
            return self.array(shape.element, &shape.dims, bound, Op::Constant(Some(vec![literal])), &[]);
        }
        self.inputs.push(literal);
        self.array(shape.element, &shape.dims, bound, Op::Parameter(self.inputs.len() - 1), &[])
    }

    /// New random values.
    pub fn source(&mut self, element: ElementType, dims: &[u64], is_exact: bool) -> Array {
        let mut literal = Literal::zeros(element, dims);
        if element.is_integer() && self.one_in(3) {
            self.rng.fill(literal.bytes_mut());
        } else {
            let value = |_| match element {
                Pred => f64::from(self.rng.bool()),
                _ if element.is_unsigned() => f64::from(self.rng.u8(..8)),
                _ if is_exact || element.is_integer() => f64::from(self.rng.i8(-3..=3)),
                _ => self.rng.f64() * 2.0 - 1.0,
            };
            let values: Vec<f64> = (0..dims.iter().product()).map(value).collect();
            literal = Literal::from_f64s(element, dims, &values).expect("one value for each element");
        }
        self.literal(literal, if is_exact { 3.0 } else { INEXACT })
    }

    /// Indices, a few of them outside `0..limit`.
    pub fn indices(&mut self, dims: &[u64], limit: u64) -> Array {
        if self.depth > 0 || self.one_in(4) {
            let computed = self.operand(S32, dims, true);
            return self.with_number(BinaryOp::Remainder, &computed, (limit + 2) as f64);
        }
        let element = self.integer_type();
        let values: Vec<f64> = (0..dims.iter().product()).map(|_| self.rng.i64(-1..=limit as i64) as f64).collect();
        self.literal(Literal::from_f64s(element, dims, &values).expect("one value for each element"), INEXACT)
    }

    /// An array of this type and shape, from the pool or new.
    pub fn operand(&mut self, element: ElementType, dims: &[u64], must_be_exact: bool) -> Array {
        let is_usable = |array: &&Array| array.is_exact() || (element.is_float() && !must_be_exact);
        let usable: Vec<Array> = self.pool.iter().filter(is_usable).cloned().collect();
        let alike: Vec<Array> = usable.iter().filter(|array| array.dims == dims).cloned().collect();
        let is_exact = must_be_exact || self.rng.bool();
        let array = match self.rng.u8(..12) {
            0..5 if !alike.is_empty() => self.pick(&alike),
            0 | 5 | 6 if !usable.is_empty() => self.pick(&usable),
            7 if !dims.is_empty() => {
                let dim = self.rng.usize(..dims.len());
                self.array(S32, dims, INEXACT, Op::Iota { dim }, &[])
            }
            8 | 9 => {
                let kept = self.some_dims(dims.len());
                let part = self.source(element, &pick_dims(dims, &kept), is_exact);
                self.broadcast(&part, &kept, dims)
            }
            _ if self.depth > 0 && !usable.is_empty() => self.pick(&usable),
            _ => self.source(element, dims, is_exact),
        };
        let array = self.fit(&array, dims);
        match self.convert(&array, element) {
            array if array.is_exact() || !must_be_exact => array,
            _ => self.source(element, dims, true),
        }
    }

    /// Some of the elements of `x` in another shape.
    pub fn fit(&mut self, x: &Array, dims: &[u64]) -> Array {
        let elements: u64 = dims.iter().product();
        if x.elements() == elements {
            self.reshape(x, dims)
        } else if x.elements() == 0 {
            self.source(x.element, dims, true)
        } else if let Some(places) = embedding(&x.dims, dims) {
            self.broadcast(x, &places, dims)
        } else if let Some(kept) = embedding(dims, &x.dims) {
            self.reduce(x, &other_dims(x.rank(), &kept), BinaryOp::Maximum)
        } else if x.rank() == dims.len() {
            self.resize(x, dims)
        } else {
            let copies = elements.div_ceil(x.elements()).max(1);
            let flat = self.reshape(x, &[x.elements()]);
            let tiled = self.broadcast(&flat, &[1], &[copies, x.elements()]);
            let flat = self.reshape(&tiled, &[tiled.elements()]);
            let cut = self.resize(&flat, &[elements]);
            self.reshape(&cut, dims)
        }
    }
}
