//! Operations with regions. A region may use the values around it and a computation may not, so those become
//! parameters, or copies if they are small constants.

use rustc_hash::FxHashSet;

use super::body::{Body, Site, ValueName};
use super::syntax::Region;
use crate::error::Result;
use crate::{ArrayShape, ComputationId, Instruction, InstructionId, Op, Shape};

/// Regions that see nothing around them, and so may use its names again.
const ISOLATED: [&str; 2] = ["sdy.manual_computation", "sdy.named_computation"];

/// The outer values that some regions use.
#[derive(Default)]
struct Captures<'a> {
    constants: Vec<(ValueName<'a>, InstructionId)>,
    passed: Vec<(ValueName<'a>, InstructionId)>,
}

impl Captures<'_> {
    fn passed_ids(&self) -> impl Iterator<Item = InstructionId> {
        self.passed.iter().map(|capture| capture.1)
    }
}

impl<'a> Site<'_, 'a> {
    /// With `copies_all`, a constant of any size is copied.
    fn captures(&self, regions: &[Region<'a>], copies_all: bool) -> Captures<'a> {
        let (mut captures, mut seen) = (Captures::default(), FxHashSet::default());
        let mut regions: Vec<&Region<'a>> = regions.iter().rev().collect();
        while let Some(region) = regions.pop() {
            for operation in &region.operations {
                regions.extend(operation.regions.iter().filter(|_| !ISOLATED.contains(&operation.name)));
                for name in operation.operands.iter().map(|used| (used.name, used.index)) {
                    let Some(&id) = self.body.values.get(&name).filter(|_| seen.insert(name)) else { continue };
                    let source = &self.body.computation[self.splat_source(id)];
                    let is_small = source.shape.as_array().is_some_and(|array| array.elements() <= 1);
                    let is_copied = matches!(source.op, Op::Constant(_)) && (is_small || copies_all);
                    if is_copied { &mut captures.constants } else { &mut captures.passed }.push((name, id));
                }
            }
        }
        captures
    }

    /// The operand of a broadcast, or else `id` itself.
    pub(super) fn splat_source(&self, id: InstructionId) -> InstructionId {
        match &self.body.computation[id] {
            Instruction { op: Op::Broadcast { .. }, operands, .. } if operands.len() == 1 => operands[0],
            _ => id,
        }
    }

    fn inner_body(&self, role: &str, captures: &Captures<'a>) -> Result<Body<'a>> {
        let mut inner = Body::named(&format!("{}.{role}.{}", self.name, self.builder.module.computations.len()));
        for &(name, id) in &captures.constants {
            let source = self.splat_source(id);
            let mut copy = inner.computation.push(self.body.computation[source].clone());
            if source != id {
                copy =
                    inner.computation.push(Instruction { operands: vec![copy], ..self.body.computation[id].clone() });
            }
            inner.define(name, copy)?;
        }
        Ok(inner)
    }

    pub(super) fn take_regions<const N: usize>(&mut self) -> Result<[Region<'a>; N]> {
        let found = self.regions.len();
        std::mem::take(&mut self.regions)
            .try_into()
            .map_err(|_| self.error(format!("it needs {N} region{}, not {found}", if N == 1 { "" } else { "s" })))
    }

    /// A computation with a parameter for each argument, and then for each capture that is passed.
    fn plain(&mut self, region: Region<'a>, captures: &Captures<'a>) -> Result<ComputationId> {
        let mut inner = self.inner_body("region", captures)?;
        self.builder.parameters(&mut inner, region.arguments, false)?;
        for &(name, id) in &captures.passed {
            let parameter = inner.parameter(self.body.shape(id).clone(), &self.origin);
            inner.define(name, parameter)?;
        }
        let (results, origin) = self.builder.block(&mut inner, region.operations, self.origin.span)?;
        let root = inner.pack(results, &origin);
        Ok(self.builder.finish(inner, root))
    }

    /// A combiner or comparator, which has no way to take other values.
    pub(super) fn scalar_function(&mut self, region: Region<'a>) -> Result<ComputationId> {
        let captures = self.captures(std::slice::from_ref(&region), true);
        match captures.passed.first() {
            Some(((name, _), _)) => Err(self.error(format!("its region uses `%{name}`, which is not a constant"))),
            None => self.plain(region, &captures),
        }
    }

    /// The combiner of a reduction or scatter. It may work in a wider type than the operands, which are converted.
    pub(super) fn combiner(&mut self, operand_groups: &[usize]) -> Result<ComputationId> {
        let [region] = self.take_regions()?;
        let inputs = region.arguments.iter().take(region.arguments.len() / 2);
        for (input, argument) in inputs.enumerate() {
            for operand in operand_groups.iter().map(|first| first + input) {
                let (array, Some(wanted)) = (self.array(operand)?, argument.shape.as_array()) else { continue };
                if array.element != wanted.element && array.element.bits() <= wanted.element.bits() {
                    let wide = ArrayShape { element: wanted.element, ..array };
                    self.operands[operand] = self.add(wide, Op::Convert, vec![self.operands[operand]]);
                }
            }
        }
        self.scalar_function(region)
    }

    /// The regions of an operation that Gantry does not interpret, or that runs its one region once.
    pub(super) fn opaque_regions(&mut self, kind: &str) -> Result<Vec<ComputationId>> {
        let regions = std::mem::take(&mut self.regions);
        let captures = if ISOLATED.contains(&kind) { Captures::default() } else { self.captures(&regions, false) };
        self.operands.extend(captures.passed_ids());
        regions.into_iter().map(|region| self.plain(region, &captures)).collect()
    }

    /// Adds a tuple parameter of the region's arguments and the passed captures. Gives the captures inside.
    fn unpack_state(
        &mut self,
        inner: &mut Body<'a>,
        region: &Region<'a>,
        captures: &Captures<'a>,
    ) -> Result<Vec<InstructionId>> {
        let arguments = region.arguments.iter().map(|argument| argument.shape.clone());
        let shapes: Vec<Shape> = arguments.chain(captures.passed_ids().map(|id| self.body.shape(id).clone())).collect();
        let state = inner.parameter(Shape::Tuple(shapes.clone()), &self.origin);
        let element = |(index, shape)| inner.add(shape, Op::GetTupleElement(index), vec![state], &self.origin);
        let mut parts: Vec<InstructionId> = shapes.into_iter().enumerate().map(element).collect();
        let passed = parts.split_off(region.arguments.len());
        region.arguments.iter().zip(parts).try_for_each(|(argument, id)| inner.define_argument(argument.name, id))?;
        captures.passed.iter().zip(&passed).try_for_each(|(capture, &id)| inner.define(capture.0, id))?;
        Ok(passed)
    }

    pub(super) fn repeat(&mut self) -> Result<Op> {
        let regions: [Region<'a>; 2] = self.take_regions()?;
        let captures = self.captures(&regions, false);
        let mut computations = Vec::new();
        for (region, role) in regions.into_iter().zip(["condition", "body"]) {
            let mut inner = self.inner_body(role, &captures)?;
            let passed = self.unpack_state(&mut inner, &region, &captures)?;
            let (results, origin) = self.builder.block(&mut inner, region.operations, self.origin.span)?;
            let root = match role {
                "body" => inner.tuple([results, passed].concat(), &origin),
                _ => inner.pack(results, &origin),
            };
            computations.push(self.builder.finish(inner, root));
        }
        let state = self.operands.iter().copied().chain(captures.passed_ids()).collect();
        self.operands = vec![self.body.tuple(state, &self.origin)];
        let mut shapes = match self.shape.clone() {
            Shape::Tuple(shapes) if self.is_packed => shapes,
            only => vec![only],
        };
        shapes.extend(captures.passed_ids().map(|id| self.body.shape(id).clone()));
        (self.shape, self.is_packed) = (Shape::Tuple(shapes), true);
        Ok(Op::While { condition: computations[0], body: computations[1] })
    }

    /// `if` and `case`.
    pub(super) fn conditional(&mut self) -> Result<Op> {
        let mut branches = Vec::new();
        for region in std::mem::take(&mut self.regions) {
            let captures = self.captures(std::slice::from_ref(&region), false);
            let mut inner = self.inner_body("branch", &captures)?;
            self.unpack_state(&mut inner, &region, &captures)?;
            let (results, origin) = self.builder.block(&mut inner, region.operations, self.origin.span)?;
            let root = inner.pack(results, &origin);
            branches.push(self.builder.finish(inner, root));
            self.operands.push(self.body.tuple(captures.passed_ids().collect(), &self.origin));
        }
        Ok(Op::Conditional { branches })
    }
}
