//! Operations that move elements. They become arithmetic on the place that is asked for.

use gantry_hlo::{ArrayShape, Direction, ElementType, Op, PadDim};

use super::{Builder, Emitter, Lowered, Place};
use crate::graph::{ArrayId, Item};
use crate::kernel::{Binary, Index, NodeId, Operation, Type};
use crate::program::ValueId;

impl Emitter<'_, '_> {
    /// Where in its operand a view finds the element at `place`.
    pub fn through_view(&mut self, view: &Item, place: &Place) -> Place {
        let (dims, operand) = (&self.graph.shape(view.outputs[0]).dims, &self.graph.shape(view.operands[0]).dims);
        let coordinates = match view.op {
            Op::Broadcast { dims: mapped } if !mapped.is_empty() => {
                let own = place.coordinates(dims, &mut self.builder);
                mapped.iter().map(|&dim| own[dim].clone()).collect()
            }
            Op::Broadcast { .. } => Vec::new(),
            Op::Transpose { permutation } => {
                let mut coordinates = vec![Index::default(); dims.len()];
                for (&dim, position) in permutation.iter().zip(place.coordinates(dims, &mut self.builder)) {
                    coordinates[dim] = position;
                }
                coordinates
            }
            _ => return place.clone(),
        };
        Place::new(coordinates, operand, place.guard)
    }

    /// An element of a light item that is not elementwise.
    pub(super) fn moved(&mut self, item: &Item, shape: &ArrayShape, place: &Place) -> NodeId {
        if item.is_view() {
            let place = self.through_view(item, place);
            return self.element(item.operands[0], &place);
        }
        let (mut at, guard) = (place.coordinates(&shape.dims, &mut self.builder), place.guard);
        match item.op {
            Op::Iota { dim } => {
                let position = self.builder.value_of(&at[*dim]);
                return self.builder.convert_element(position, ElementType::S32, shape.element);
            }
            Op::Pad(dims) => return self.pad(item, dims, at, guard),
            Op::Concatenate { dim } => return self.concatenate(item, *dim, &at, guard),
            Op::DynamicUpdateSlice => return self.updated(item, at, guard),
            Op::Gather { indexing, slice_sizes } => return self.gather(item, indexing, slice_sizes, &at, guard),
            Op::BitcastConvert => return self.repacked(item.operands[0], shape, at, guard),
            Op::Reduce { dims, combiner } => return self.unrolled_reduce(item, dims, *combiner, &at, guard),
            Op::ReduceWindow { window, combiner } => return self.unrolled_window(item, window, *combiner, &at, guard),
            Op::Scatter { indexing, combiner, .. } => return self.scattered(item, indexing, *combiner, at, guard),
            Op::Dot(dot) => return self.unrolled_dot(item, dot, &at, guard),
            Op::Reverse { dims } => {
                dims.iter().for_each(|&dim| at[dim] = at[dim].times(-1).shifted(shape.dims[dim] as i64 - 1))
            }
            Op::Slice(dims) => at
                .iter_mut()
                .zip(dims)
                .for_each(|(at, dim)| *at = at.times(dim.stride as i64).shifted(dim.start as i64)),
            Op::DynamicSlice => {
                let starts = self.starts(item.operands[0], &shape.dims, &item.operands[1..]);
                at = at.into_iter().zip(&starts).map(|(at, start)| at.plus(start, 1)).collect();
            }
            op => unreachable!("{} is not light", op.opcode()),
        }
        self.element_at(item.operands[0], at, guard)
    }

    /// The start of a window of `sizes` in `array`, moved so that the window fits.
    fn starts(&mut self, array: ArrayId, sizes: &[u64], starts: &[ArrayId]) -> Vec<Index> {
        let dims = &self.graph.shape(array).dims;
        (0..dims.len())
            .map(|dim| {
                let start = self.scalar(starts[dim]);
                self.builder.clamped(start, 0, (dims[dim] - sizes[dim]) as i64)
            })
            .collect()
    }

    fn pad(&mut self, item: &Item, dims: &[PadDim], at: Vec<Index>, guard: Option<NodeId>) -> NodeId {
        let (operand, padding) = (item.operands[0], self.scalar(item.operands[1]));
        let (mut inside, mut coordinates) = (None, Vec::with_capacity(dims.len()));
        for ((at, dim), &extent) in at.into_iter().zip(dims).zip(&self.graph.shape(operand).dims) {
            coordinates.push(self.builder.undilated(
                at.shifted(dim.low.wrapping_neg()),
                extent,
                dim.interior.saturating_add(1),
                &mut inside,
            ));
        }
        let guard = self.builder.both(guard, inside);
        let value = self.element_at(operand, coordinates, guard);
        self.builder.guarded(inside, value, padding)
    }

    fn concatenate(&mut self, item: &Item, dim: usize, at: &[Index], guard: Option<NodeId>) -> NodeId {
        let (mut start, mut chosen) = (0, None);
        for &operand in &item.operands {
            let (extent, mut coordinates) = (self.graph.shape(operand).dims[dim] as i64, at.to_vec());
            coordinates[dim].offset -= start;
            start += extent;
            let inside = self.builder.in_range(&coordinates[dim], extent);
            if inside.is_none_or(|inside| self.builder.bits(inside) != Some(0)) {
                let guard = self.builder.both(guard, inside);
                let value = self.element_at(operand, coordinates, guard);
                chosen = Some(chosen.map_or(value, |earlier| self.builder.guarded(inside, value, earlier)));
            }
        }
        chosen.unwrap_or_else(|| self.builder.constant(Type::of(self.graph.shape(item.outputs[0]).element), 0))
    }

    /// A slice update as a choice between the old element and the new.
    fn updated(&mut self, item: &Item, at: Vec<Index>, guard: Option<NodeId>) -> NodeId {
        let (target, update) = (item.operands[0], item.operands[1]);
        let sizes = &self.graph.shape(update).dims;
        let starts = self.starts(target, sizes, &item.operands[2..]);
        let coordinates: Vec<Index> = at.iter().zip(&starts).map(|(at, start)| at.clone().plus(start, -1)).collect();
        let mut inside = None;
        for (position, &size) in coordinates.iter().zip(sizes) {
            let fits = self.builder.in_range(position, size as i64);
            inside = self.builder.both(inside, fits);
        }
        let old = self.element_at(target, at, guard);
        let guard = self.builder.both(guard, inside);
        let new = self.element_at(update, coordinates, guard);
        self.builder.guarded(inside, new, old)
    }

    /// The stage that writes only the updated slice, into a value that holds the rest already.
    pub fn update_in_place(mut self, item: &Item, into: ValueId) -> Lowered {
        let (target, update) = (item.operands[0], item.operands[1]);
        let sizes = &self.graph.shape(update).dims;
        let at = self.across(sizes);
        let starts = self.starts(target, sizes, &item.operands[2..]);
        let value = self.element_at(update, at.clone(), None);
        let coordinates = at.into_iter().zip(&starts).map(|(at, start)| at.plus(start, 1)).collect();
        let store = self.store(into, &self.graph.shape(target).dims, coordinates, value);
        self.finish(Operation::Map, vec![store])
    }

    /// The stage that writes the part of `array` that lies where one `operand` of a concatenation does.
    pub fn piece(mut self, array: ArrayId, operand: ArrayId, dim: usize, start: u64, into: ValueId) -> Lowered {
        let within = self.across(&self.graph.shape(operand).dims);
        let mut at = within.clone();
        at[dim].offset += start as i64;
        let value = match self.graph.maker(array).op {
            Op::Concatenate { .. } => self.element_at(operand, within, None),
            _ => self.element_at(array, at.clone(), None),
        };
        let store = self.store(into, &self.graph.shape(array).dims, at, value);
        self.finish(Operation::Map, vec![store])
    }

    /// A bitcast between types of different widths. The narrow side has a last dimension of little-endian pieces.
    fn repacked(&mut self, operand: ArrayId, shape: &ArrayShape, mut at: Vec<Index>, guard: Option<NodeId>) -> NodeId {
        let (from, to) = (self.graph.shape(operand).element, shape.element);
        if from.bits() > to.bits() {
            let shift = at.pop().unwrap_or_default().times(to.bits().into());
            let whole = self.element_at(operand, at, guard);
            let (bits, shift) = (self.builder.element_bits(whole, from), self.builder.value_of(&shift));
            let shift = self.builder.convert(self.builder.ty(bits), shift);
            let piece = self.builder.binary(Binary::ShiftRightLogical, bits, shift);
            return self.builder.element_from_bits(piece, to);
        }
        let ty = if to.bits() == 64 { Type::U64 } else { Type::U32 };
        let mut whole = self.builder.constant(ty, 0);
        for position in 0..i64::from(to.bits() / from.bits()) {
            let piece =
                self.element_at(operand, at.iter().cloned().chain([Index::constant(position)]).collect(), guard);
            let bits = self.builder.element_bits(piece, from);
            let bits = self.builder.convert(ty, bits);
            let shifted = self.builder.binary_with(Binary::ShiftLeft, bits, position * i64::from(from.bits()));
            whole = self.builder.binary(Binary::Or, whole, shifted);
        }
        self.builder.element_from_bits(whole, to)
    }
}

impl Builder {
    /// Which of `extent` elements lies at `position` once they are spread `spacing` apart. Adds to `inside` the
    /// condition that one does.
    pub(super) fn undilated(
        &mut self,
        position: Index,
        extent: u64,
        spacing: u64,
        inside: &mut Option<NodeId>,
    ) -> Index {
        let spacing = if extent > 1 { spacing.min(i64::MAX as u64) as i64 } else { 1 };
        let fits = self.in_range(&position, (extent as i64 - 1).saturating_mul(spacing).saturating_add(1));
        *inside = self.both(*inside, fits);
        if spacing == 1 {
            return position;
        }
        let (element, gap) = self.divide(&position, spacing);
        let (gap, zero) = (self.value_of(&gap), self.number(Type::I32, 0));
        let on_element = self.compare(Direction::Eq, gap, zero);
        *inside = self.both(*inside, Some(on_element));
        element
    }
}
