//! Reductions, windows, scans and sorts.

use gantry_hlo::{ComputationId, Direction, WindowDim};

use super::{Emitter, Lowered, function};
use crate::graph::Item;
use crate::kernel::{Fold, Index, Node, NodeId, Operation, Store, Type};
use crate::program::ValueId;

/// The dimension along which a window accumulates everything so far, and whether it does so from the end.
pub fn cumulative_dim(window: &[WindowDim], dims: &[u64]) -> Option<(usize, bool)> {
    let is_dense = window.iter().all(|dim| (dim.stride, dim.base_dilation, dim.window_dilation) == (1, 1, 1));
    let mut wide = window.iter().enumerate().filter(|(_, dim)| (dim.size, dim.pad_low, dim.pad_high) != (1, 0, 0));
    let (dim, own) = wide.next().filter(|_| is_dense && wide.next().is_none())?;
    let padding = own.size as i64 - 1;
    let reversed = (own.pad_low, own.pad_high) == (0, padding);
    (own.size >= dims[dim] && (reversed || (own.pad_low, own.pad_high) == (padding, 0))).then_some((dim, reversed))
}

/// Coordinates in `rank` dimensions: those of `dims` from `along`, and the others from `across`, each in order.
pub(super) fn interleaved(rank: usize, dims: &[usize], along: &[Index], across: &[Index]) -> Vec<Index> {
    let mut across = across.iter();
    let position =
        |dim: usize| dims.iter().position(|&other| other == dim).map(|at| &along[at]).or_else(|| across.next());
    (0..rank).map(position).map(|position| position.cloned().unwrap_or_default()).collect()
}

impl Emitter<'_, '_> {
    pub(super) fn reduce(mut self, item: &Item, dims: &[usize], combiner: ComputationId, into: &[ValueId]) -> Lowered {
        let input = self.graph.shape(item.operands[0]);
        let across = self.across(&self.graph.shape(item.outputs[0]).dims);
        let along = self.along(&dims.iter().map(|&dim| input.dims[dim]).collect::<Vec<_>>());
        let at = interleaved(input.rank(), dims, &along, &across);
        let (fold, stores) = self.fold(item, combiner, at, None, across, into);
        self.finish(Operation::Reduce(vec![fold]), stores)
    }

    /// Padding is skipped.
    pub(super) fn reduce_window(
        mut self,
        item: &Item,
        window: &[WindowDim],
        combiner: ComputationId,
        into: &[ValueId],
    ) -> Lowered {
        let dims = &self.graph.shape(item.operands[0]).dims;
        if let Some((dim, reversed)) = cumulative_dim(window, dims) {
            let mut at = self.row(dims, dim);
            if reversed {
                at[dim] = at[dim].times(-1).shifted(dims[dim] as i64 - 1);
            }
            let (fold, stores) = self.fold(item, combiner, at.clone(), None, at, into);
            return self.finish(Operation::Scan(fold), stores);
        }
        let across = self.across(&self.graph.shape(item.outputs[0]).dims);
        let along = self.along(&window.iter().map(|dim| dim.size).collect::<Vec<_>>());
        let mut inside = None;
        let at = (0..dims.len())
            .map(|dim| self.under_window(&window[dim], &across[dim], &along[dim], dims[dim], &mut inside))
            .collect();
        let (fold, stores) = self.fold(item, combiner, at, inside, across, into);
        self.finish(Operation::Reduce(vec![fold]), stores)
    }

    /// The input position under one `offset` of the window for one `output` position.
    pub(super) fn under_window(
        &mut self,
        window: &WindowDim,
        output: &Index,
        offset: &Index,
        extent: u64,
        inside: &mut Option<NodeId>,
    ) -> Index {
        let position = output
            .times(window.stride as i64)
            .plus(offset, window.window_dilation as i64)
            .shifted(window.pad_low.wrapping_neg());
        self.builder.undilated(position, extent, window.base_dilation, inside)
    }

    /// Axes for an operation along `dim`, separately for each position in the other dimensions.
    fn row(&mut self, dims: &[u64], dim: usize) -> Vec<Index> {
        let mut at = self.across(&[&dims[..dim], &dims[dim + 1..]].concat());
        at.insert(dim, self.kept_axis(dims[dim]));
        at
    }

    /// Folds the inputs' elements `at` each point where `inside` holds, and stores the results at `output`.
    fn fold(
        &mut self,
        item: &Item,
        combiner: ComputationId,
        at: Vec<Index>,
        inside: Option<NodeId>,
        output: Vec<Index>,
        into: &[ValueId],
    ) -> (Fold, Vec<Store>) {
        let (combiner, (inputs, initials)) = (&self.module.computations[combiner], item.operands.split_at(into.len()));
        let simple = function::simple_combiners(combiner);
        let inside =
            if self.graph.shape(inputs[0]).elements() == 0 { Some(self.builder.boolean(false)) } else { inside };
        let mut fold = Fold { inputs: Vec::new(), identity: Vec::new(), combiner: function::lowered(combiner) };
        let (mut starts, mut results) = (Vec::new(), Vec::new());
        for (number, (&input, &initial)) in inputs.iter().zip(initials).enumerate() {
            let shape = self.graph.shape(item.outputs[number]);
            let (ty, initial) = (Type::of(shape.element), self.scalar(initial));
            // A back end uses the identity any number of times, so the initial value is applied once, after.
            let op = simple.as_ref().map(|ops| ops[number]);
            let identity = op.map_or(initial, |op| self.builder.identity(op, ty));
            let element = self.element_at(input, at.clone(), inside);
            let element = self.builder.convert_element(element, self.graph.shape(input).element, shape.element);
            fold.inputs.push(self.builder.guarded(inside, element, identity));
            fold.identity.push(identity);
            let mut result = self.builder.push(ty, Node::Result(number as u32));
            if let Some(op) = op {
                result = if initial == identity { result } else { self.builder.binary(op, result, initial) };
                result = self.builder.narrowed(result, shape.element);
            }
            starts.push(initial);
            results.push(result);
        }
        if simple.is_none() {
            results = self.builder.call(combiner, &[starts, results].concat());
        }
        let dims = &self.graph.shape(item.outputs[0]).dims;
        let stores = into.iter().zip(results).map(|(&value, result)| self.store(value, dims, output.clone(), result));
        let stores = stores.collect();
        (fold, stores)
    }

    pub(super) fn unrolled_reduce(
        &mut self,
        item: &Item,
        dims: &[usize],
        combiner: ComputationId,
        at: &[Index],
        guard: Option<NodeId>,
    ) -> NodeId {
        let input = self.graph.shape(item.operands[0]);
        let points = points(&dims.iter().map(|&dim| input.dims[dim]).collect::<Vec<_>>());
        let places = points.iter().map(|point| (interleaved(input.rank(), dims, point, at), None)).collect();
        self.unrolled_fold(item, combiner, places, guard)
    }

    pub(super) fn unrolled_window(
        &mut self,
        item: &Item,
        window: &[WindowDim],
        combiner: ComputationId,
        at: &[Index],
        guard: Option<NodeId>,
    ) -> NodeId {
        let (dims, mut places) = (&self.graph.shape(item.operands[0]).dims, Vec::new());
        for point in points(&window.iter().map(|dim| dim.size).collect::<Vec<_>>()) {
            let mut inside = None;
            let under = (0..dims.len())
                .map(|dim| self.under_window(&window[dim], &at[dim], &point[dim], dims[dim], &mut inside));
            places.push((under.collect(), inside));
        }
        self.unrolled_fold(item, combiner, places, guard)
    }

    /// Folds the input's elements at some coordinates, each where its own condition holds.
    fn unrolled_fold(
        &mut self,
        item: &Item,
        combiner: ComputationId,
        places: Vec<(Vec<Index>, Option<NodeId>)>,
        guard: Option<NodeId>,
    ) -> NodeId {
        let (input, combiner) = (self.graph.shape(item.operands[0]), &self.module.computations[combiner]);
        let (element, simple) = (self.graph.shape(item.outputs[0]).element, function::simple_combiner(combiner));
        let (initial, identity) =
            (self.scalar(item.operands[1]), simple.map(|op| self.builder.identity(op, Type::of(element))));
        let mut total = Some(initial).filter(|_| identity != Some(initial));
        for (coordinates, inside) in places {
            let guard = self.builder.both(guard, inside);
            let next = self.element_at(item.operands[0], coordinates, guard);
            let next = self.builder.convert_element(next, input.element, element);
            total = Some(match simple.zip(identity) {
                Some((op, identity)) => {
                    let next = self.builder.guarded(inside, next, identity);
                    total.map_or(next, |total| self.builder.binary(op, total, next))
                }
                None => {
                    let before = total.unwrap_or(initial);
                    let after = self.builder.call(combiner, &[before, next])[0];
                    self.builder.guarded(inside, after, before)
                }
            });
        }
        self.builder.narrowed(total.unwrap_or(initial), element)
    }

    pub(super) fn sort(mut self, item: &Item, dim: usize, comparator: ComputationId, into: &[ValueId]) -> Lowered {
        let dims = &self.graph.shape(item.operands[0]).dims;
        let at = self.row(dims, dim);
        let inputs: Vec<NodeId> =
            item.operands.iter().map(|&operand| self.element_at(operand, at.clone(), None)).collect();
        let stores = self.store_sorted(&inputs, dims, &at, into);
        let comparator = function::lowered(&self.module.computations[comparator]);
        self.finish(Operation::Sort { inputs, comparator, keep: dims[dim] }, stores)
    }

    pub(super) fn top_k(mut self, item: &Item, keep: u64, largest: bool, into: &[ValueId]) -> Lowered {
        let dims = &self.graph.shape(item.operands[0]).dims;
        let at = self.row(dims, dims.len() - 1);
        let inputs =
            vec![self.element_at(item.operands[0], at.clone(), None), self.builder.value_of(&at[dims.len() - 1])];
        let stores = self.store_sorted(&inputs, &self.graph.shape(item.outputs[0]).dims, &at, into);
        let ty = self.builder.ty(inputs[0]);
        let comparator = function::function(vec![ty, ty, Type::I32, Type::I32], |builder, arguments| {
            let [left, right] = [arguments[0], arguments[1]].map(|value| match ty {
                Type::Bool => builder.convert(Type::U32, value),
                _ if ty.is_float() => builder.order_key(value),
                _ => value,
            });
            vec![builder.compare(if largest { Direction::Gt } else { Direction::Lt }, left, right)]
        });
        self.finish(Operation::Sort { inputs, comparator, keep }, stores)
    }

    fn store_sorted(&mut self, inputs: &[NodeId], dims: &[u64], at: &[Index], into: &[ValueId]) -> Vec<Store> {
        (0..inputs.len())
            .map(|number| {
                let result = self.builder.push(self.builder.ty(inputs[number]), Node::Result(number as u32));
                self.store(into[number], dims, at.to_vec(), result)
            })
            .collect()
    }
}

/// Every point of a small shape, in row-major order.
pub(super) fn points(extents: &[u64]) -> Vec<Vec<Index>> {
    extents.iter().fold(vec![Vec::new()], |prefixes, &extent| {
        let extend = |prefix: Vec<Index>| {
            (0..extent as i64).map(move |position| [prefix.clone(), vec![Index::constant(position)]].concat())
        };
        prefixes.into_iter().flat_map(extend).collect()
    })
}
