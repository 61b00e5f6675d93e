//! Which results take the storage of which inputs. The text names arrays by tuple paths, the IR by flat numbers.

use std::ops::Range;

use super::attributes::integers;
use crate::error::Result;
use crate::scanner::Scanner;
use crate::{Computation, Instruction, Op, Shape};

/// The paths of the arrays of several shapes, each starting with its shape's number.
pub(crate) struct Leaves(pub Vec<Vec<usize>>);

impl Leaves {
    pub fn of<'a>(shapes: impl IntoIterator<Item = &'a Shape>) -> Self {
        Self(Shape::Tuple(shapes.into_iter().cloned().collect()).leaf_paths())
    }

    /// Reads a path inside shape `number`, and returns the arrays under it.
    fn under(&self, scanner: &mut Scanner<'_>, number: usize) -> Result<Range<usize>> {
        let start = scanner.start();
        let arrays = self.find(number, integers(scanner)?);
        arrays.ok_or_else(|| scanner.error_since(start, "this alias names an array that does not exist"))
    }

    /// The arrays under `path` inside shape `number`, if there are any.
    pub fn find(&self, number: usize, path: Vec<usize>) -> Option<Range<usize>> {
        let prefix = [vec![number], path].concat();
        let first = self.0.partition_point(|path| *path < prefix);
        let count = self.0[first..].partition_point(|path| path.starts_with(&prefix));
        (count > 0).then_some(first..first + count)
    }

    /// `(2, {0}, may-alias)`
    pub(super) fn input(&self, scanner: &mut Scanner<'_>) -> Result<Range<usize>> {
        scanner.expect("(")?;
        let number = scanner.integer()?;
        scanner.expect(",")?;
        let arrays = self.under(scanner, number)?;
        if scanner.eat(",") {
            scanner.word();
        }
        scanner.expect(")")?;
        Ok(arrays)
    }
}

/// Reads `{ {0}: (2, {}), … }` as pairs of a result and an input.
pub(super) fn pairs(scanner: &mut Scanner<'_>, result: &Shape, inputs: &Leaves) -> Result<Vec<(usize, usize)>> {
    let (results, mut pairs) = (Leaves::of([result]), Vec::new());
    scanner.each("{", "}", |scanner| {
        let results = results.under(scanner, 0)?;
        scanner.expect(":")?;
        pairs.extend(results.zip(inputs.input(scanner)?));
        Ok(())
    })?;
    Ok(pairs)
}

impl Computation {
    /// The `output_to_operand_aliasing` of a custom call, fusion or asynchronous start: pairs of a flattened result
    /// and the flattened operand whose storage it takes.
    pub fn declared_aliases(&self, instruction: &Instruction) -> Vec<(usize, usize)> {
        if let Op::CustomCall(call) = &instruction.op {
            return call.aliases.clone();
        }
        let Some(text) = instruction.attribute("output_to_operand_aliasing") else { return Vec::new() };
        let operands = Leaves::of(instruction.operands.iter().map(|&operand| &self[operand].shape));
        pairs(&mut Scanner::new(text), &instruction.shape, &operands).unwrap_or_default()
    }
}
