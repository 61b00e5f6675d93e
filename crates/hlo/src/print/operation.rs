//! The attributes that an [`Op`] holds.

use std::fmt::{self, Display, Formatter, Result};

use super::{Printer, alias_pairs, braced, joined};
use crate::escape::quote;
use crate::text::aliases::Leaves;
use crate::text::operation::{GATHER_LISTS, SCATTER_LISTS};
use crate::{ComputationId, Convolution, CustomCall, ElementType, Indexing, Instruction, Op, Unknown, WindowDim};

fn flag(f: &mut Formatter<'_>, name: &str, is_set: bool) -> Result {
    if is_set { write!(f, ", {name}=true") } else { Ok(()) }
}

fn dimensions(f: &mut Formatter<'_>, dims: &[usize]) -> Result {
    write!(f, ", dimensions={}", braced(dims))
}

impl Printer<'_> {
    fn callee(&self, f: &mut Formatter<'_>, attribute: &str, id: ComputationId) -> Result {
        write!(f, ", {attribute}=%{}", self.computations[id.index()])
    }

    fn callees(&self, f: &mut Formatter<'_>, attribute: &str, ids: &[ComputationId]) -> Result {
        let names = ids.iter().map(|id| format!("%{}", self.computations[id.index()]));
        write!(f, ", {attribute}={{{}}}", joined(names, ", "))
    }

    pub(super) fn operation(&self, f: &mut Formatter<'_>, instruction: &Instruction) -> Result {
        let extents = instruction.shape.as_array().map_or(&[][..], |array| &array.dims);
        match &instruction.op {
            Op::Iota { dim } => write!(f, ", iota_dimension={dim}"),
            Op::Compare { direction, total_order } => {
                write!(f, ", direction={direction}{}", if *total_order { ", type=TOTALORDER" } else { "" })
            }
            Op::ReducePrecision { exponent_bits, mantissa_bits } => {
                write!(f, ", exponent_bits={exponent_bits}, mantissa_bits={mantissa_bits}")
            }
            Op::Broadcast { dims } | Op::Transpose { permutation: dims } | Op::Reverse { dims } => dimensions(f, dims),
            Op::Concatenate { dim } => dimensions(f, &[*dim]),
            Op::Slice(dims) => {
                let ranges = dims.iter().map(|dim| match dim.stride {
                    1 => format!("[{}:{}]", dim.start, dim.limit),
                    stride => format!("[{}:{}:{stride}]", dim.start, dim.limit),
                });
                write!(f, ", slice={{{}}}", joined(ranges, ", "))
            }
            Op::Pad(dims) if !dims.is_empty() => {
                let paddings = dims.iter().map(|dim| match dim.interior {
                    0 => format!("{}_{}", dim.low, dim.high),
                    interior => format!("{}_{}_{interior}", dim.low, dim.high),
                });
                write!(f, ", padding={}", joined(paddings, "x"))
            }
            Op::DynamicSlice => write!(f, ", dynamic_slice_sizes={}", braced(extents)),
            Op::Gather { indexing: numbers, slice_sizes } => {
                indexing(f, numbers, GATHER_LISTS)?;
                write!(f, ", slice_sizes={}", braced(slice_sizes))
            }
            Op::Scatter { indexing: numbers, unique_indices, combiner } => {
                indexing(f, numbers, SCATTER_LISTS)?;
                flag(f, "unique_indices", *unique_indices)?;
                self.callee(f, "to_apply", *combiner)
            }
            Op::Dot(dot) => {
                for (side, batch, contracting) in
                    [("lhs", &dot.lhs_batch, &dot.lhs_contracting), ("rhs", &dot.rhs_batch, &dot.rhs_contracting)]
                {
                    if !batch.is_empty() {
                        write!(f, ", {side}_batch_dims={}", braced(batch))?;
                    }
                    write!(f, ", {side}_contracting_dims={}", braced(contracting))?;
                }
                Ok(())
            }
            Op::Convolution(numbers) => convolution(f, numbers),
            Op::Reduce { dims, combiner } => dimensions(f, dims).and_then(|()| self.callee(f, "to_apply", *combiner)),
            Op::ReduceWindow { window: dims, combiner } => {
                window(f, dims)?;
                self.callee(f, "to_apply", *combiner)
            }
            Op::SelectAndScatter { window: dims, select, scatter } => {
                window(f, dims)?;
                self.callee(f, "select", *select)?;
                self.callee(f, "scatter", *scatter)
            }
            Op::Map { computation } => {
                dimensions(f, &(0..extents.len()).collect::<Vec<_>>())?;
                self.callee(f, "to_apply", *computation)
            }
            Op::Sort { dim, is_stable, comparator } => {
                dimensions(f, &[*dim])?;
                flag(f, "is_stable", *is_stable)?;
                self.callee(f, "to_apply", *comparator)
            }
            Op::TopK { k, largest } => write!(f, ", k={k}, largest={largest}"),
            Op::Fft { kind, lengths } => write!(f, ", fft_type={kind}, fft_length={}", braced(lengths)),
            Op::Cholesky { lower } => flag(f, "lower", *lower),
            Op::TriangularSolve { left_side, lower, unit_diagonal, transpose_a } => {
                flag(f, "left_side", *left_side)?;
                flag(f, "lower", *lower)?;
                flag(f, "unit_diagonal", *unit_diagonal)?;
                write!(f, ", transpose_a={transpose_a}")
            }
            Op::RngBitGenerator(algorithm) => write!(f, ", algorithm={algorithm}"),
            Op::BatchNormInference { epsilon, feature_dim }
            | Op::BatchNormTraining { epsilon, feature_dim }
            | Op::BatchNormGrad { epsilon, feature_dim } => {
                write!(f, ", epsilon={:?}, feature_index={feature_dim}", f32::from_bits(*epsilon))
            }
            Op::GetTupleElement(index) => write!(f, ", index={index}"),
            Op::Call(computation) => self.callee(f, "to_apply", *computation),
            Op::Fusion { kind, computation } => {
                write!(f, ", kind={kind}")?;
                self.callee(f, "calls", *computation)
            }
            Op::While { condition, body } => {
                self.callee(f, "condition", *condition)?;
                self.callee(f, "body", *body)
            }
            Op::Conditional { branches } => self.conditional(f, instruction, branches),
            Op::CustomCall(call) => self.custom_call(f, instruction, call),
            Op::Unknown(unknown) => self.unknown(f, unknown),
            _ => Ok(()),
        }
    }

    fn conditional(&self, f: &mut Formatter<'_>, instruction: &Instruction, branches: &[ComputationId]) -> Result {
        let selector = instruction.operands.first().and_then(|&id| self.computation[id].shape.as_array());
        match (selector.map(|selector| selector.element), branches) {
            (Some(ElementType::Pred), &[on_true, on_false]) => {
                self.callee(f, "true_computation", on_true)?;
                self.callee(f, "false_computation", on_false)
            }
            _ => self.callees(f, "branch_computations", branches),
        }
    }

    fn custom_call(&self, f: &mut Formatter<'_>, instruction: &Instruction, call: &CustomCall) -> Result {
        write!(f, ", custom_call_target={}", quote(&call.target))?;
        flag(f, "custom_call_has_side_effect", call.has_side_effect)?;
        if !call.computations.is_empty() {
            self.callees(f, "called_computations", &call.computations)?;
        }
        if !call.aliases.is_empty() {
            let operands = Leaves::of(instruction.operands.iter().map(|&id| &self.computation[id].shape));
            write!(f, ", output_to_operand_aliasing={}", alias_pairs(&call.aliases, &instruction.shape, &operands))?;
        }
        Ok(())
    }

    fn unknown(&self, f: &mut Formatter<'_>, unknown: &Unknown) -> Result {
        unknown.computations.chunk_by(|a, b| a.0 == b.0).try_for_each(|group| match group {
            [(attribute, id)] if !attribute.ends_with("computations") => self.callee(f, attribute, *id),
            _ => self.callees(f, &group[0].0, &group.iter().map(|(_, id)| *id).collect::<Vec<_>>()),
        })
    }
}

fn indexing(f: &mut Formatter<'_>, indexing: &Indexing, names: [&str; 5]) -> Result {
    let Indexing { window_dims, collapsed_dims, index_map, operand_batching_dims, indices_batching_dims, .. } =
        indexing;
    let lists = [window_dims, collapsed_dims, index_map, operand_batching_dims, indices_batching_dims];
    let count = if operand_batching_dims.is_empty() { 3 } else { 5 };
    names.iter().zip(lists).take(count).try_for_each(|(name, list)| write!(f, ", {name}={}", braced(list)))?;
    write!(f, ", index_vector_dim={}", indexing.index_vector_dim)?;
    flag(f, "indices_are_sorted", indexing.indices_are_sorted)
}

fn window(f: &mut Formatter<'_>, dims: &[WindowDim]) -> Result {
    type Spelling = fn(&WindowDim) -> String;
    let optional: [(&str, Spelling); 5] = [
        ("stride", |dim| dim.stride.to_string()),
        ("pad", |dim| format!("{}_{}", dim.pad_low, dim.pad_high)),
        ("lhs_dilate", |dim| dim.base_dilation.to_string()),
        ("rhs_dilate", |dim| dim.window_dilation.to_string()),
        ("rhs_reversal", |dim| u8::from(dim.reversed).to_string()),
    ];
    if dims.is_empty() {
        return Ok(());
    }
    write!(f, ", window={{size={}", joined(dims.iter().map(|dim| dim.size), "x"))?;
    for (name, spell) in optional {
        if dims.iter().any(|dim| spell(dim) != spell(&WindowDim::UNIT)) {
            write!(f, " {name}={}", joined(dims.iter().map(spell), "x"))?;
        }
    }
    write!(f, "}}")
}

/// `b01f`
fn labels(named: [(usize, char); 2], spatial: &[usize]) -> impl Display {
    fmt::from_fn(move |f| {
        (0..spatial.len() + 2).try_for_each(|dim| match named.iter().find(|(place, _)| *place == dim) {
            Some((_, label)) => write!(f, "{label}"),
            None => write!(f, "{}", spatial.iter().position(|&place| place == dim).unwrap_or(0)),
        })
    })
}

fn convolution(f: &mut Formatter<'_>, numbers: &Convolution) -> Result {
    window(f, &numbers.window)?;
    let input = labels([(numbers.input_batch, 'b'), (numbers.input_feature, 'f')], &numbers.input_spatial);
    let kernel =
        labels([(numbers.kernel_input_feature, 'i'), (numbers.kernel_output_feature, 'o')], &numbers.kernel_spatial);
    let output = labels([(numbers.output_batch, 'b'), (numbers.output_feature, 'f')], &numbers.output_spatial);
    write!(f, ", dim_labels={input}_{kernel}->{output}")?;
    for (name, count) in [("feature", numbers.feature_groups), ("batch", numbers.batch_groups)] {
        if count != 1 {
            write!(f, ", {name}_group_count={count}")?;
        }
    }
    Ok(())
}
