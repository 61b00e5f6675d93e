//! From an operation's name and attributes to an [`Op`].

use super::body::Site;
use super::dense;
use super::dictionary::{Dictionary, integers, string, symbol, symbols};
use super::functions::CALLING_ATTRIBUTES;
use super::kept::hlo_value;
use crate::error::Result;
use crate::escape::quote;
use crate::scanner::{Scanner, as_word, shorten};
use crate::text::aliases::Leaves;
use crate::{
    ArrayShape, Attribute, BinaryOp, ComputationId, CustomCall, Direction, Dot, FftKind, Literal, Op, PadDim,
    RngAlgorithm, SliceDim, Transposition, UnaryOp, Unknown,
};

/// The elementwise operation of this name, which HLO spells with dashes.
pub(super) fn elementwise(kind: &str) -> Option<Op> {
    let opcode = kind.replace('_', "-");
    BinaryOp::from_name(&opcode).map(Op::Binary).or_else(|| UnaryOp::from_name(&opcode).map(Op::Unary))
}

fn rng_algorithm(name: &str) -> Option<RngAlgorithm> {
    RngAlgorithm::from_name(&format!("rng_{}", name.to_ascii_lowercase()))
}

impl Site<'_, '_> {
    /// Takes from the attributes those that the operation has fields for.
    pub(super) fn read(&mut self, kind: &str) -> Result<Op> {
        let (attributes, count) = (&mut self.attributes, self.operands.len());
        Ok(match kind {
            "constant" => self.constant()?,
            "select" => Op::Select,
            "clamp" => Op::Clamp,
            "convert" => Op::Convert,
            "bitcast_convert" => Op::BitcastConvert,
            "copy" => Op::Copy,
            "reshape" => Op::Reshape,
            "tuple" => Op::Tuple,
            "after_all" | "create_token" => Op::AfterAll,
            "dynamic_update_slice" => Op::DynamicUpdateSlice,
            "dynamic_slice" => self.dynamic_slice()?,
            "compare" => self.compare()?,
            "iota" => Op::Iota { dim: attributes.integer("iota_dimension")? },
            "broadcast_in_dim" => Op::Broadcast { dims: attributes.required("broadcast_dimensions", integers)? },
            "broadcast" => {
                let added = attributes.list::<u64>("broadcast_sizes")?.len();
                Op::Broadcast { dims: (added..added + self.array(0)?.rank()).collect() }
            }
            "transpose" => Op::Transpose { permutation: attributes.required("permutation", integers)? },
            "reverse" => Op::Reverse { dims: attributes.required("dimensions", integers)? },
            "concatenate" => Op::Concatenate { dim: attributes.integer("dimension")? },
            "slice" => Op::Slice(self.slice()?),
            "pad" => Op::Pad(self.padding()?),
            "get_tuple_element" => Op::GetTupleElement(attributes.required("index", |scanner| {
                let is_bracketed = scanner.eat("[");
                let index = scanner.integer()?;
                scanner.expect(if is_bracketed { "]" } else { "" }).map(|()| index)
            })?),
            "optimization_barrier" => {
                self.operands = vec![self.body.pack(std::mem::take(&mut self.operands), &self.origin)];
                Op::OptimizationBarrier
            }
            "reduce_precision" => self.reduce_precision()?,
            "gather" => Op::Gather {
                slice_sizes: attributes.required("slice_sizes", integers)?,
                indexing: self.indexing(true)?,
            },
            "scatter" => Op::Scatter {
                unique_indices: attributes.flag("unique_indices")?,
                indexing: self.indexing(false)?,
                combiner: self.combiner(&[0, count / 2 + 1])?,
            },
            "dot_general" => Op::Dot(Box::new(self.dot_general()?)),
            "dot" => {
                let lhs_contracting = vec![self.array(0)?.rank().saturating_sub(1)];
                Op::Dot(Box::new(Dot { lhs_contracting, rhs_contracting: vec![0], ..Dot::default() }))
            }
            "convolution" => Op::Convolution(Box::new(self.convolution()?)),
            "reduce" => Op::Reduce {
                dims: attributes.required("dimensions", integers)?,
                combiner: self.combiner(&[0, count / 2])?,
            },
            "reduce_window" => Op::ReduceWindow { window: self.window()?, combiner: self.combiner(&[0, count / 2])? },
            "select_and_scatter" => {
                let ([select, scatter], window) = (self.take_regions()?, self.window()?);
                let (select, scatter) = (self.scalar_function(select)?, self.scalar_function(scatter)?);
                Op::SelectAndScatter { window, select, scatter }
            }
            "map" => {
                let [region] = self.take_regions()?;
                Op::Map { computation: self.scalar_function(region)? }
            }
            "sort" => self.sort()?,
            "topk" | "chlo.top_k" => Op::TopK {
                k: attributes.integer("k")?,
                largest: attributes.optional("largest", Scanner::boolean)?.unwrap_or(true),
            },
            "fft" => Op::Fft {
                kind: attributes.choice("fft_type", FftKind::from_name)?,
                lengths: attributes.required("fft_length", integers)?,
            },
            "cholesky" => Op::Cholesky { lower: attributes.flag("lower")? },
            "triangular_solve" => Op::TriangularSolve {
                left_side: attributes.flag("left_side")?,
                lower: attributes.flag("lower")?,
                unit_diagonal: attributes.flag("unit_diagonal")?,
                transpose_a: attributes.choice("transpose_a", Transposition::from_name)?,
            },
            "rng_bit_generator" => Op::RngBitGenerator(attributes.choice("rng_algorithm", rng_algorithm)?),
            "batch_norm_inference" | "batch_norm_training" | "batch_norm_grad" => self.batch_norm(kind)?,
            "while" => self.repeat()?,
            "if" | "case" => self.conditional()?,
            "call" => Op::Call(self.callee("callee")?),
            "composite" => self.composite()?,
            "custom_call" => self.custom_call()?,
            "sdy.sharding_constraint" | "sdy.reshard" | "sdy.propagation_barrier" => {
                let sharding = attributes.entries.iter_mut().find(|entry| entry.0 == "sharding");
                sharding.into_iter().for_each(|entry| entry.0 = "sdy.sharding");
                Op::CustomCall(Box::new(CustomCall { target: "Sharding".into(), ..CustomCall::default() }))
            }
            "sdy.named_computation" | "fusion" if self.regions.len() == 1 => Op::Call(self.opaque_regions(kind)?[0]),
            "sdy.manual_computation" => self.manual_computation(kind)?,
            _ => match elementwise(kind) {
                Some(op) => op,
                None => self.rare(kind)?,
            },
        })
    }

    fn rare(&mut self, kind: &str) -> Result<Op> {
        let known = match kind.strip_prefix("chlo.") {
            Some(kind) => self.chlo(kind)?,
            None if self.shape.any_leaf(&|array| !array.dynamic.is_empty()) => None,
            None => self.statically_shaped(kind)?,
        };
        known.map_or_else(|| self.unknown(kind), Ok)
    }

    pub(super) fn constant(&mut self) -> Result<Op> {
        let (shape, resources) = (self.result()?, &self.builder.resources);
        let literal = self.attributes.required("value", |scanner| dense::values(scanner, &shape, resources))?;
        Ok(match literal {
            Some(scalar) if scalar.shape().dims != shape.dims => self.splat(scalar),
            _ => Op::Constant(literal.map(|literal| vec![literal])),
        })
    }

    /// One value everywhere, which takes no room however large the result is.
    pub(super) fn splat(&mut self, scalar: Literal) -> Op {
        self.operands = vec![self.add(scalar.shape().clone(), Op::Constant(Some(vec![scalar])), Vec::new())];
        Op::Broadcast { dims: Vec::new() }
    }

    pub(super) fn compare(&mut self) -> Result<Op> {
        let direction = self.attributes.choice("comparison_direction", Direction::from_name)?;
        let total_order = self.attributes.get("compare_type").is_some_and(|kind| kind.rest().contains("TOTALORDER"));
        Ok(Op::Compare { direction, total_order })
    }

    fn dynamic_slice(&mut self) -> Result<Op> {
        let (sizes, result) = (self.attributes.list::<u64>("slice_sizes")?, self.result()?);
        if sizes == result.dims {
            Ok(Op::DynamicSlice)
        } else {
            Err(self.error(format!("its sizes differ from {result}")))
        }
    }

    fn reduce_precision(&mut self) -> Result<Op> {
        let format = self.attributes.optional("format", |scanner| {
            let exponent_bits = scanner.expect("e").and_then(|()| scanner.integer())?;
            Ok((exponent_bits, scanner.expect("m").and_then(|()| scanner.integer())?))
        })?;
        let (exponent_bits, mantissa_bits) = match format {
            Some(format) => format,
            None => (self.attributes.integer("exponent_bits")?, self.attributes.integer("mantissa_bits")?),
        };
        Ok(Op::ReducePrecision { exponent_bits, mantissa_bits })
    }

    fn sort(&mut self) -> Result<Op> {
        let written = self.attributes.optional("dimension", Scanner::integer::<i32>)?.unwrap_or(-1);
        let dim = if written < 0 { i64::from(written) + self.array(0)?.rank() as i64 } else { written.into() };
        let dim = usize::try_from(dim).map_err(|_| self.error(format!("there is no dimension {written}")))?;
        let [region] = self.take_regions()?;
        Ok(Op::Sort { dim, is_stable: self.attributes.flag("is_stable")?, comparator: self.scalar_function(region)? })
    }

    fn batch_norm(&mut self, kind: &str) -> Result<Op> {
        let epsilon = self.attributes.required("epsilon", |scanner| {
            let mut before = *scanner;
            let word = scanner.number();
            let bits = word.strip_prefix("0x").and_then(|digits| u32::from_str_radix(digits, 16).ok());
            bits.or_else(|| word.parse().ok().map(f32::to_bits)).ok_or_else(|| before.expected("a number"))
        })?;
        let feature_dim = self.attributes.integer("feature_index")?;
        Ok(match kind {
            "batch_norm_inference" => Op::BatchNormInference { epsilon, feature_dim },
            "batch_norm_training" => Op::BatchNormTraining { epsilon, feature_dim },
            _ => Op::BatchNormGrad { epsilon, feature_dim },
        })
    }

    fn function(&self, name: &str) -> Result<ComputationId> {
        let id = self.builder.functions.get(name).copied();
        id.ok_or_else(|| self.error(format!("the module has no function `@{}` with a body", shorten(name))))
    }

    fn callee(&mut self, attribute: &str) -> Result<ComputationId> {
        self.attributes.required(attribute, symbol).and_then(|name| self.function(&name))
    }

    fn callees(&mut self, attribute: &str) -> Result<Vec<ComputationId>> {
        self.attributes.optional(attribute, symbols)?.iter().flatten().map(|name| self.function(name)).collect()
    }

    fn keep(&mut self, name: &str, value: String) {
        self.kept.push(Attribute { name: name.into(), value });
    }

    fn composite(&mut self) -> Result<Op> {
        let name = self.attributes.required("name", string)?;
        self.keep("is_composite", "true".into());
        self.keep("frontend_attributes", format!("{{composite.name={}}}", quote(&name)));
        Ok(Op::Call(self.callee("decomposition")?))
    }

    fn custom_call(&mut self) -> Result<Op> {
        let configs = ["mhlo.backend_config", "backend_config"].map(|name| self.attributes.optional(name, hlo_value));
        let [typed, plain] = configs;
        if let Some(config) = typed?.or(plain?).filter(|config| config != "\"\"") {
            self.keep("backend_config", config);
        }
        let written =
            self.attributes.optional("output_operand_aliases", |s| s.list("[", "]", Dictionary::of_fields))?;
        let mut aliases = Vec::new();
        if let Some(written) = written {
            let results = Leaves::of([&self.shape]);
            let operands = Leaves::of(self.operands.iter().map(|&id| self.body.shape(id)));
            for mut fields in written {
                let result = results.find(0, fields.list("output_tuple_indices")?);
                let operand = operands.find(fields.integer("operand_index")?, fields.list("operand_tuple_indices")?);
                let pair =
                    result.zip(operand).ok_or_else(|| self.error("an alias names an array that does not exist"))?;
                aliases.extend(pair.0.zip(pair.1));
            }
        }
        Ok(Op::CustomCall(Box::new(CustomCall {
            target: self.attributes.required("call_target_name", symbol)?,
            has_side_effect: self.attributes.flag("has_side_effect")?,
            computations: self.callees("called_computations")?,
            aliases,
        })))
    }

    /// As JAX writes it in HLO: a call on one device's pieces, between two custom calls that change the shapes.
    fn manual_computation(&mut self, kind: &str) -> Result<Op> {
        let [callee] = self.opaque_regions(kind)?[..] else { return Err(self.error("it needs one region")) };
        let computation = &self.builder.module.computations[callee];
        let pieces: Vec<_> = computation.parameters.iter().map(|&id| computation[id].shape.clone()).collect();
        let result = computation[computation.root].shape.clone();
        if pieces.len() != self.operands.len() {
            return Err(self.error("its region should have one argument for each operand"));
        }
        let resize =
            |target: &str| Op::CustomCall(Box::new(CustomCall { target: target.into(), ..Default::default() }));
        let local = |(piece, id)| self.body.add(piece, resize("xla.sdy.GlobalToLocalShape"), vec![id], &self.origin);
        let pieces = pieces.into_iter().zip(self.operands.iter().copied()).map(local).collect();
        self.operands = vec![self.add(result, Op::Call(callee), pieces)];
        Ok(resize("xla.sdy.LocalToGlobalShape"))
    }

    /// The values of a constant operand.
    fn known<T: TryFrom<i128>>(&self, operand: usize) -> Option<Vec<T>> {
        let id = *self.operands.get(operand)?;
        let Op::Constant(Some(literals)) = &self.body.computation[self.splat_source(id)].op else { return None };
        let (values, shape) = (literals.first()?.to_integers()?, self.body.shape(id).as_array()?);
        let count = usize::try_from(shape.elements()).ok().filter(|&count| count <= 2 * crate::limits::RANK)?;
        (values.len() == count || values.len() == 1).then_some(())?;
        values.into_iter().cycle().take(count).map(|value| T::try_from(value).ok()).collect()
    }

    /// The operations that take shapes as operands, where the types or constants give those shapes.
    fn statically_shaped(&mut self, kind: &str) -> Result<Option<Op>> {
        let is_static = |array: ArrayShape| array.dynamic.is_empty();
        let (op, data_operands) = match kind {
            "dynamic_iota" => (Some(self.read("iota")?), 0),
            _ if !self.array(0).is_ok_and(is_static) => (None, 0),
            "dynamic_broadcast_in_dim" => (Some(self.read("broadcast_in_dim")?), 1),
            "dynamic_reshape" => (Some(Op::Reshape), 1),
            "get_dimension_size" => {
                let extent = self.array(0)?.dims.get(self.attributes.integer::<usize>("dimension")?).copied();
                let element = self.result()?.element;
                (extent.map(|extent| Op::Constant(Some(vec![Literal::scalar(element, extent as f64)]))), 0)
            }
            "dynamic_gather" => match self.known(2) {
                Some(slice_sizes) => (Some(Op::Gather { slice_sizes, indexing: self.indexing(true)? }), 2),
                None => (None, 0),
            },
            "dynamic_pad" => {
                let lists = self.known(2).zip(self.known(3)).zip(self.known(4));
                let dim = |((low, high), interior)| PadDim { low, high, interior };
                (lists.map(|((a, b), c)| Op::Pad(a.into_iter().zip(b).zip(c).map(dim).collect())), 2)
            }
            "real_dynamic_slice" => {
                let lists = self.known(1).zip(self.known(2)).zip(self.known(3));
                let dim = |((start, limit), stride)| SliceDim { start, limit, stride };
                (lists.map(|((a, b), c)| Op::Slice(a.into_iter().zip(b).zip(c).map(dim).collect())), 1)
            }
            _ => (None, 0),
        };
        if op.is_some() {
            self.operands.truncate(data_operands);
        }
        Ok(op)
    }

    fn unknown(&mut self, kind: &str) -> Result<Op> {
        let mut called = self.opaque_regions(kind)?;
        for attribute in CALLING_ATTRIBUTES {
            called.extend(self.callees(attribute)?);
        }
        let attribute = if called.len() == 1 { "to_apply" } else { "called_computations" };
        let computations = called.into_iter().map(|id| (attribute.to_owned(), id)).collect();
        let opcode = if kind.contains('.') { kind.to_owned() } else { kind.replace('_', "-") };
        Ok(Op::Unknown(Box::new(Unknown { opcode: as_word(&opcode).into_owned(), computations })))
    }
}
