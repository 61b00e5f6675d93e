//! The pretty form. It changes between versions, so one tolerant rule reads nearly every operation: operands, bare
//! values, `key = value` pairs and dictionaries in any order, and then the types.

use super::dictionary::{Dictionary, skip_piece};
use super::syntax::{Argument, Operation, Parser, Region, Use, signature, value_use};
use crate::error::Result;
use crate::scanner::Scanner;
use crate::{Shape, Span};

/// The generic form's name for a key.
fn generic_name<'a>(kind: &str, key: &'a str) -> &'a str {
    match (kind, key) {
        ("broadcast_in_dim" | "dynamic_broadcast_in_dim", "dims") => "broadcast_dimensions",
        ("transpose", "dims") => "permutation",
        ("reverse", "dims") => "dimensions",
        ("broadcast", "sizes") => "broadcast_sizes",
        ("dynamic_slice", "sizes") => "slice_sizes",
        ("iota" | "dynamic_iota", "dim") => "iota_dimension",
        (_, "dim") => "dimension",
        ("pad", "low") => "edge_padding_low",
        ("pad", "high") => "edge_padding_high",
        ("pad", "interior") => "interior_padding",
        ("fft", "type") => "fft_type",
        ("fft", "length") => "fft_length",
        ("rng_bit_generator", "algorithm") => "rng_algorithm",
        (_, "dim_numbers") => "dimension_numbers",
        (_, "precision") => "precision_config",
        ("convolution" | "dynamic_conv", "stride") => "window_strides",
        ("convolution" | "dynamic_conv", "pad") => "padding",
        (_, "lhs_dilate") => "lhs_dilation",
        (_, "rhs_dilate") => "rhs_dilation",
        ("convolution" | "dynamic_conv", "reverse") => "window_reversal",
        _ => key,
    }
}

/// The names of the values that an operation writes without a key, in order.
fn bare_names(kind: &str) -> &'static [&'static str] {
    match kind {
        "constant" => &["value"],
        "compare" => &["comparison_direction", "compare_type"],
        "call" => &["callee"],
        "custom_call" => &["call_target_name"],
        "composite" => &["name"],
        "get_tuple_element" => &["index"],
        "slice" => &["ranges"],
        "sdy.sharding_constraint" | "sdy.reshard" => &["sharding"],
        _ => &[],
    }
}

/// A value without spaces, but for those in brackets and around the `x` or `->` that joins two lists.
fn word_or_group<'a>(scanner: &mut Scanner<'a>) -> Result<Scanner<'a>> {
    let start = scanner.start();
    loop {
        while scanner.byte().is_some_and(|byte| byte.is_ascii_graphic() && !b",:()}".contains(&byte)) {
            skip_piece(scanner)?;
        }
        let mut ahead = *scanner;
        if !((ahead.eat("x") || ahead.eat("->")) && ahead.sees("[")) {
            break;
        }
        *scanner = ahead;
    }
    if scanner.position == start { Err(scanner.expected("a value")) } else { Ok(scanner.since(start)) }
}

impl<'a> Parser<'a> {
    pub(super) fn pretty(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        match operation.kind() {
            "module" => self.module(operation),
            "func" => self.function(operation),
            "while" => self.repeat(operation),
            "reduce" => self.reduce(operation),
            kind if kind.starts_with("vhlo.") => Err(self
                .scanner
                .error_since(operation.span.start as usize, "this is VHLO, StableHLO's form for storage")
                .with_help(
                    "convert it with `stablehlo-opt --vhlo-to-version=target=current --vhlo-legalize-to-stablehlo`",
                )),
            _ => self.usual(operation),
        }
    }

    fn usual(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let kind = operation.kind();
        let (mut bare, mut has_operand_list) = (bare_names(kind).iter(), false);
        loop {
            // Only an operation without results may have no types.
            let (mut ahead, position) = (self.scanner, self.scanner.position);
            let next = ahead.peek();
            let is_over =
                next == Some(b'}') || ahead.sees("loc(") || ahead.since(position).rest().contains(['\n', '\r']);
            if operation.results.is_empty() && is_over && next != Some(b':') {
                return Ok(());
            }
            match self.scanner.peek() {
                Some(b':') => return self.trailing_types(operation),
                Some(b'%') => operation.operands.push(value_use(&mut self.scanner)?),
                Some(b'{') => operation.attributes.extend(&mut self.scanner, "{", "}")?,
                Some(b'(') if has_operand_list => {
                    let arguments = self.arguments()?;
                    operation.regions.push(self.region(arguments)?);
                }
                Some(b'=') if operation.results.is_empty() => self.scanner.position += 1,
                None | Some(b'=' | b'}') => return Err(self.scanner.expected("`:` and the operation's type")),
                Some(byte @ (b',' | b'(' | b')')) => {
                    has_operand_list |= byte == b'(';
                    self.scanner.position += 1;
                }
                Some(_) => {
                    let key = ahead.word();
                    if key.is_empty() || !ahead.eat("=") {
                        let value = word_or_group(&mut self.scanner)?;
                        operation.attributes.entries.push((bare.next().unwrap_or(&"argument"), value));
                        continue;
                    }
                    self.scanner = ahead;
                    let mut value = word_or_group(&mut self.scanner)?;
                    let entries = match key {
                        "window" => Dictionary::of_fields(&mut value)?.entries,
                        _ => vec![(key, value)],
                    };
                    let renamed = entries.into_iter().map(|(key, value)| (generic_name(kind, key), value));
                    operation.attributes.entries.extend(renamed);
                }
            }
        }
    }

    /// `: (a, b) -> c`, `: a, b -> c`, or a list that ends with the results' types.
    fn trailing_types(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        self.scanner.expect(":")?;
        if self.scanner.sees("(") {
            (operation.operand_types, operation.result_types) = signature(&mut self.types, &mut self.scanner)?;
            return Ok(());
        }
        let mut types = self.types.several(&mut self.scanner)?;
        if self.scanner.eat("->") {
            operation.result_types = self.types.results(&mut self.scanner)?;
        } else {
            let count = operation.results.iter().fold(0_usize, |sum, (_, count)| sum.saturating_add(*count));
            operation.result_types = types.split_off(types.len().saturating_sub(count));
        }
        if types.len() == operation.operands.len() {
            operation.operand_types = types;
        }
        Ok(())
    }

    fn keyword_attributes(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.scanner.eat_word("attributes") {
            operation.attributes.extend(&mut self.scanner, "{", "}")
        } else {
            Ok(())
        }
    }

    fn symbol_name(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let start = self.scanner.start();
        super::dictionary::symbol(&mut self.scanner)?;
        operation.attributes.entries.push(("sym_name", self.scanner.since(start)));
        Ok(())
    }

    fn module(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        if self.scanner.sees("@") {
            self.symbol_name(operation)?;
        }
        self.keyword_attributes(operation)?;
        self.region(Vec::new()).map(|region| operation.regions.push(region))
    }

    fn function(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let start = self.scanner.start();
        if !self.scanner.word().is_empty() {
            operation.attributes.entries.push(("sym_visibility", self.scanner.since(start)));
        }
        self.symbol_name(operation)?;
        let arguments = self.arguments()?;
        if self.scanner.eat("->") {
            operation.result_types = match self.scanner.peek() {
                Some(b'(') => self.scanner.list("(", ")", |scanner| {
                    let shape = self.types.shape(scanner)?;
                    Dictionary::default().extend_if_next(scanner).map(|()| shape)
                })?,
                _ => vec![self.types.shape(&mut self.scanner)?],
            };
        }
        self.keyword_attributes(operation)?;
        if self.scanner.sees("{") && !self.scanner.sees("{-#") {
            operation.regions.push(self.region(arguments)?);
        }
        Ok(())
    }

    /// `(%state = %initial, …) : types cond {…} do {…}`
    fn repeat(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let pairs = self.scanner.list("(", ")", |scanner| {
            let state = value_use(scanner)?;
            scanner.expect("=")?;
            Ok((state.name, value_use(scanner)?))
        })?;
        if self.scanner.eat(":") {
            operation.result_types = self.types.several(&mut self.scanner)?;
        }
        self.keyword_attributes(operation)?;
        operation.operands = pairs.iter().map(|pair| pair.1).collect();
        let span = Span { end: self.scanner.position as u32, ..operation.span };
        let state = pairs.iter().zip(&operation.result_types).map(|(pair, shape)| argument(pair.0, shape, span));
        let state: Vec<Argument<'a>> = state.collect();
        for keyword in ["cond", "do"] {
            self.scanner.expect(keyword)?;
            operation.regions.push(self.region(state.clone())?);
        }
        Ok(())
    }

    /// `(%x init: %zero) applies OP across dimensions = […] : types`, or with `reducer(%a, %b) {…}` after the types.
    fn reduce(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        let (scanner, mut initials) = (&mut self.scanner, Vec::new());
        while initials.is_empty() || scanner.eat(",") {
            scanner.expect("(")?;
            operation.operands.push(value_use(scanner)?);
            scanner.expect("init")?;
            scanner.expect(":")?;
            initials.push(value_use(scanner)?);
            scanner.expect(")")?;
        }
        operation.operands.extend(initials);
        let applied = if scanner.eat_word("applies") { Some(scanner.expect_word("an operation")?) } else { None };
        scanner.expect("across")?;
        self.usual(operation)?;
        let span = Span { end: self.scanner.position as u32, ..operation.span };
        if let (Some(name), Some(scalar)) = (applied, operation.operand_types.last()) {
            operation.regions.push(applying(name, scalar, span));
            return Ok(());
        }
        self.scanner.expect("reducer")?;
        let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
        while self.scanner.sees("(") {
            let mut pair = self.arguments()?.into_iter();
            firsts.extend(pair.next());
            seconds.extend(pair);
        }
        firsts.extend(seconds);
        self.region(firsts).map(|region| operation.regions.push(region))
    }
}

fn argument<'a>(name: &'a str, shape: &Shape, span: Span) -> Argument<'a> {
    Argument { name, shape: shape.clone(), attributes: Dictionary::default(), location: None, span }
}

/// The region that `applies name` stands for. No text can spell its values' names, so they shadow nothing.
fn applying<'a>(name: &'a str, scalar: &Shape, span: Span) -> Region<'a> {
    let uses =
        |names: &[&'a str]| names.iter().map(|name| Use { name, index: 0, start: span.start as usize }).collect();
    let applied = Operation {
        name,
        results: vec![("combined ", 1)],
        operands: uses(&["lhs ", "rhs "]),
        result_types: vec![scalar.clone()],
        span,
        ..Operation::default()
    };
    let end = Operation { name: "return", operands: uses(&["combined "]), span, ..Operation::default() };
    Region {
        arguments: ["lhs ", "rhs "].map(|name| argument(name, scalar, span)).into(),
        operations: vec![applied, end],
    }
}
