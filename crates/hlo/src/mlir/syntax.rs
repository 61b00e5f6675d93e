//! The tree of operations, and what all of them share in the text: results, regions, locations and the generic form.

use rustc_hash::FxHashMap;

use super::dense::Resources;
use super::dictionary::{Dictionary, skip_piece};
use super::locations::Locations;
use super::types::Types;
use crate::error::Result;
use crate::read::several_modules;
use crate::scanner::{Locator, Scanner, as_word, error_at};
use crate::{Shape, Span, limits};

/// `%name#index`
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub name: &'a str,
    pub index: usize,
    pub start: usize,
}

#[derive(Clone)]
pub(super) struct Argument<'a> {
    pub name: &'a str,
    pub shape: Shape,
    pub attributes: Dictionary<'a>,
    pub location: Option<Scanner<'a>>,
    pub span: Span,
}

#[derive(Default)]
pub(super) struct Region<'a> {
    pub arguments: Vec<Argument<'a>>,
    pub operations: Vec<Operation<'a>>,
}

/// Attributes have their names of the generic form, whichever form the text has.
#[derive(Default)]
pub(super) struct Operation<'a> {
    pub name: &'a str,
    /// Each name, and how many results it stands for.
    pub results: Vec<(&'a str, usize)>,
    pub operands: Vec<Use<'a>>,
    pub attributes: Dictionary<'a>,
    pub regions: Vec<Region<'a>>,
    /// Empty where the text does not repeat them.
    pub operand_types: Vec<Shape>,
    pub result_types: Vec<Shape>,
    pub location: Option<Scanner<'a>>,
    pub span: Span,
}

impl<'a> Operation<'a> {
    /// The name without its dialect, if that dialect's operations mean what StableHLO's do.
    pub fn kind(&self) -> &'a str {
        match self.name.split_once('.') {
            Some(("stablehlo" | "mhlo" | "func" | "builtin", kind)) => kind,
            Some(("arith" | "chlo", "constant")) => "constant",
            Some(("sdy", kind @ ("constant" | "return"))) => kind,
            _ => self.name,
        }
    }
}

pub(super) struct File<'a> {
    pub operations: Vec<Operation<'a>>,
    pub locations: Locations<'a>,
    pub resources: Resources<'a>,
}

pub(super) struct Parser<'a> {
    pub scanner: Scanner<'a>,
    pub types: Types<'a>,
    locator: Locator<'a>,
    attribute_aliases: FxHashMap<&'a str, Scanner<'a>>,
    operation_count: u64,
    depth: usize,
}

pub(super) fn file(text: &str) -> Result<File<'_>> {
    let mut parser = Parser {
        scanner: Scanner::new(text),
        types: Types::default(),
        locator: Locator::new(text),
        attribute_aliases: FxHashMap::default(),
        operation_count: 0,
        depth: 0,
    };
    let mut file = File { operations: Vec::new(), locations: Locations::default(), resources: Resources::default() };
    while let Some(first) = parser.scanner.peek() {
        let is_module_next = ["module", "builtin.module", "\"builtin.module\""].iter().any(|s| parser.scanner.sees(s));
        match first {
            b'#' | b'!' => parser.alias(&mut file.locations)?,
            b'{' => resources(&mut parser.scanner, &mut file.resources)?,
            _ if file.operations.last().is_some_and(|last| is_module_next || last.kind() == "module") => {
                let is_program = is_module_next || parser.scanner.sees("func.") || parser.scanner.sees("HloModule");
                return Err(if is_program {
                    several_modules(parser.scanner)
                } else {
                    parser.scanner.expected("nothing but locations after the module")
                });
            }
            _ => file.operations.push(parser.operation()?),
        }
    }
    Ok(file)
}

/// The pretty form takes nearly anything after a name, so a stray line of text must not pass for one.
fn is_operation_name(name: &str) -> bool {
    let is_part = |part: &str| part.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    matches!(name, "module" | "func" | "call" | "return")
        || (name.contains('.') && name.split('.').all(is_part) && as_word(name) == name)
}

/// `{-# dialect_resources: { builtin: { name: "0x…" } } #-}`
fn resources<'a>(scanner: &mut Scanner<'a>, resources: &mut Resources<'a>) -> Result<()> {
    scanner.expect("{-#")?;
    while !scanner.eat("#-}") {
        if scanner.eat("}") || scanner.eat(",") {
            continue;
        }
        let name = if scanner.sees("\"") { scanner.quoted()? } else { scanner.expect_word("a resource's name")? };
        scanner.expect(":")?;
        if !scanner.eat("{") {
            let start = scanner.start();
            if scanner.word().is_empty() {
                scanner.quoted()?;
            }
            resources.insert(name, scanner.since(start));
        }
    }
    Ok(())
}

impl<'a> Parser<'a> {
    /// `#name = …` or `!name = …`
    fn alias(&mut self, locations: &mut Locations<'a>) -> Result<()> {
        let scanner = &mut self.scanner;
        let is_type = scanner.eat("!") || !scanner.eat("#");
        let name = scanner.expect_word("an alias's name")?;
        scanner.expect("=")?;
        if !is_type && scanner.peek_word() == "loc" {
            return locations.define(name, scanner);
        }
        let start = scanner.start();
        while !matches!(scanner.byte(), None | Some(b'\n' | b'\r')) {
            skip_piece(scanner)?;
        }
        if is_type { &mut self.types.aliases } else { &mut self.attribute_aliases }.insert(name, scanner.since(start));
        Ok(())
    }

    fn operation(&mut self) -> Result<Operation<'a>> {
        let start = self.scanner.start();
        let mut operation = Operation { span: self.locator.locate(start), ..Operation::default() };
        self.operation_count += 1;
        if self.operation_count > limits::INSTRUCTIONS {
            let message = format!("the module has more instructions than the limit of {}", limits::INSTRUCTIONS);
            return Err(error_at(start, start + 1, message));
        }
        while self.scanner.sees("%") {
            let name = self.value_name()?;
            operation.results.push((name, if self.scanner.eat(":") { self.scanner.integer()? } else { 1 }));
            if !self.scanner.eat(",") {
                self.scanner.expect("=")?;
                break;
            }
        }
        if self.scanner.sees("\"") {
            let mut before = self.scanner;
            operation.name = self.scanner.quoted()?;
            if !is_operation_name(operation.name) {
                return Err(before.expected("an operation or `}`"));
            }
            self.generic(&mut operation)?;
        } else {
            operation.name = self.scanner.peek_word();
            self.scanner.keyword("an operation or `}`", |name| is_operation_name(name).then_some(()))?;
            self.pretty(&mut operation)?;
        }
        operation.span.end = self.scanner.position as u32;
        operation.attributes.owner = (start, self.scanner.position);
        operation.location = self.location()?;
        for (_, value) in &mut operation.attributes.entries {
            let alias = value.rest().strip_prefix('#').and_then(|name| self.attribute_aliases.get(name));
            *value = alias.copied().unwrap_or(*value);
        }
        Ok(operation)
    }

    /// `(%a, %b) <{…}> ({…}) {…} : (types) -> types`
    fn generic(&mut self, operation: &mut Operation<'a>) -> Result<()> {
        operation.operands = self.scanner.list("(", ")", value_use)?;
        if self.scanner.eat("<") {
            operation.attributes.extend(&mut self.scanner, "{", "}")?;
            self.scanner.expect(">")?;
        }
        if self.scanner.eat("(") {
            operation.regions.push(self.region(Vec::new())?);
            while self.scanner.eat(",") {
                operation.regions.push(self.region(Vec::new())?);
            }
            self.scanner.expect(")")?;
        }
        operation.attributes.extend_if_next(&mut self.scanner)?;
        self.scanner.expect(":")?;
        (operation.operand_types, operation.result_types) = signature(&mut self.types, &mut self.scanner)?;
        if operation.kind() == "func" {
            let types = &mut self.types;
            let written = operation.attributes.optional("function_type", |scanner| signature(types, scanner))?;
            operation.result_types = written.unwrap_or_default().1;
        }
        Ok(())
    }

    /// `arguments` are those that the pretty form lists before the brace.
    pub fn region(&mut self, arguments: Vec<Argument<'a>>) -> Result<Region<'a>> {
        self.depth += 1;
        self.scanner.check_nesting(self.depth)?;
        self.scanner.expect("{")?;
        let mut region = Region { arguments, operations: Vec::new() };
        if self.scanner.eat("^") {
            self.scanner.word();
            if self.scanner.sees("(") {
                region.arguments = self.arguments()?;
            }
            self.scanner.expect(":")?;
        }
        while !self.scanner.eat("}") {
            if self.scanner.sees("^") {
                let start = self.scanner.position;
                return Err(error_at(start, start + 1, "a second block starts here, and StableHLO has no branches"));
            }
            region.operations.push(self.operation()?);
        }
        self.depth -= 1;
        Ok(region)
    }

    /// `(%x: type {…} loc(…), …)`. A declaration leaves the names out.
    pub fn arguments(&mut self) -> Result<Vec<Argument<'a>>> {
        let mut arguments = Vec::new();
        self.scanner.expect("(")?;
        while !self.scanner.eat(")") {
            if !arguments.is_empty() {
                self.scanner.expect(",")?;
            }
            let (mut span, mut name) = (self.locator.locate(self.scanner.start()), "");
            if self.scanner.sees("%") {
                name = self.value_name()?;
                self.scanner.expect(":")?;
            }
            let shape = self.types.shape(&mut self.scanner)?;
            span.end = self.scanner.position as u32;
            let mut attributes = Dictionary::default();
            attributes.extend_if_next(&mut self.scanner)?;
            arguments.push(Argument { name, shape, attributes, location: self.location()?, span });
        }
        Ok(arguments)
    }

    pub fn value_name(&mut self) -> Result<&'a str> {
        self.scanner.expect("%")?;
        self.scanner.expect_word("a value's name")
    }

    fn location(&mut self) -> Result<Option<Scanner<'a>>> {
        if !{ self.scanner }.sees("loc(") {
            return Ok(None);
        }
        let start = self.scanner.start();
        self.scanner.word();
        self.scanner.skip_group()?;
        Ok(Some(self.scanner.since(start)))
    }
}

pub(super) fn value_use<'a>(scanner: &mut Scanner<'a>) -> Result<Use<'a>> {
    let start = scanner.start();
    scanner.expect("%")?;
    let name = scanner.expect_word("a value's name")?;
    let index = if scanner.byte() == Some(b'#') && scanner.eat("#") { scanner.integer()? } else { 0 };
    Ok(Use { name, index, start })
}

/// `(types) -> types`
pub(super) fn signature<'a>(types: &mut Types<'a>, scanner: &mut Scanner<'a>) -> Result<(Vec<Shape>, Vec<Shape>)> {
    let operands = scanner.list("(", ")", |scanner| types.shape(scanner))?;
    scanner.expect("->")?;
    Ok((operands, types.results(scanner)?))
}
