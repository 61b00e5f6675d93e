//! Holds a run against the reference interpreter, and finds where it first goes wrong.

mod extract;
mod locate;

use std::fmt;

use gantry_hlo::{Literal, Module};
use gantry_reference::Difference;
use serde_json::{Value, json};

use crate::error::from_reference;
use crate::text::count;
use crate::{Array, DeviceArray, Executable, Result, Shape, signature, summary};

pub(crate) struct Run<'a> {
    /// What the program means: the module as it was read, where that is at hand.
    pub module: &'a Module,
    pub plan: &'a gantry_plan::Plan,
    pub executable: &'a mut Executable,
    pub inputs: &'a [DeviceArray],
    pub outputs: &'a [Array],
}

pub(crate) struct Verdict {
    outputs: usize,
    largest_error: f64,
    /// The outputs that are too far off, by position.
    wrong: Vec<(usize, Difference)>,
    blame: Option<Blame>,
}

enum Blame {
    Kernel(Box<Culprit>),
    /// The module that was planned already means something else.
    Simplification,
}

/// The first kernel whose result is not the reference's.
pub(crate) struct Culprit {
    /// Its flat position.
    step: usize,
    name: String,
    /// Its scope and source line.
    origin: String,
    /// How often it had run before, in a loop.
    earlier_runs: usize,
    difference: Difference,
    /// Its instructions alone, with the reference's values for their operands.
    pub module: Module,
    pub inputs: Vec<Array>,
}

/// Compares arrays, allowing every float the error of the program's narrowest one.
#[derive(Clone, Copy)]
struct Judge {
    tolerance: f64,
}

pub(crate) fn verify(run: Run<'_>, tolerance: Option<f64>) -> Result<Verdict> {
    let judge = Judge { tolerance: tolerance.unwrap_or_else(|| gantry_reference::module_tolerance(run.module)) };
    let inputs = run.inputs.iter().map(DeviceArray::download).collect::<Result<Vec<_>>>()?;
    let expected =
        gantry_reference::run(run.module, &signature::arguments(run.module, &inputs)?).map_err(from_reference)?;
    let differences = judge.outputs(run.outputs, &expected)?;
    let largest_error = differences.iter().map(|(_, difference)| difference.error).fold(0.0, f64::max);
    let wrong: Vec<_> = differences.into_iter().filter(|(_, difference)| !difference.is_tolerable()).collect();
    let mut verdict = Verdict { outputs: expected.len(), largest_error, wrong, blame: None };
    if verdict.passed() {
        return Ok(verdict);
    }

    let (plan, arguments) = (run.plan, signature::arguments(&run.plan.module, &inputs)?);
    let (values, as_planned) = locate::Values::record(plan, &arguments)?;
    let as_planned: Vec<Array> = as_planned.into_iter().map(Array).collect();
    if judge.outputs(&as_planned, &expected)?.iter().any(|(_, difference)| !difference.is_tolerable()) {
        verdict.blame = Some(Blame::Simplification);
    } else if let Some(found) = values.first_divergence(run.executable, run.inputs.to_vec(), judge)? {
        let step = plan.flat_steps()[found.step].step;
        let (module, inputs) = extract::kernel(plan, step, found.earlier_runs, &arguments)?;
        let locate::Divergence { step: position, earlier_runs, difference } = found;
        let (name, origin) = (step.name.clone(), summary::Origin::of(plan, step).to_string());
        let culprit = Culprit { step: position, name, origin, earlier_runs, difference, module, inputs };
        verdict.blame = Some(Blame::Kernel(culprit.into()));
    }
    Ok(verdict)
}

impl Judge {
    fn compare(self, got: &Literal, expected: &Literal) -> Option<Difference> {
        let difference = gantry_reference::compare(got, expected)?;
        Some(Difference { tolerance: self.tolerance, ..difference })
    }

    fn outputs(self, got: &[Array], expected: &[Literal]) -> Result<Vec<(usize, Difference)>> {
        let mut differences = Vec::new();
        for (position, (got, expected)) in got.iter().zip(expected).enumerate() {
            let got = got.reinterpret(&Shape::of(expected.shape()))?;
            differences.extend(self.compare(&got.0, expected).map(|difference| (position, difference)));
        }
        Ok(differences)
    }
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.wrong.is_empty()
    }

    pub fn culprit(&self) -> Option<&Culprit> {
        match &self.blame {
            Some(Blame::Kernel(culprit)) => Some(culprit),
            _ => None,
        }
    }

    pub fn json(&self) -> Value {
        json!({
            "passed": self.passed(),
            "largest_error": self.largest_error,
            "wrong_outputs": self.wrong.iter().map(|(position, _)| position).collect::<Vec<_>>(),
            "kernel": self.culprit().map(|culprit| json!({"step": culprit.step, "name": culprit.name, "origin": culprit.origin})),
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((position, difference)) = self.wrong.first() else {
            return write!(f, "the largest relative error against the reference is {:.1e}", self.largest_error);
        };
        writeln!(f, "the reference disagrees on {} of {}", self.wrong.len(), count(self.outputs, "output"))?;
        writeln!(f, "  arr_{position}: {difference}")?;
        match &self.blame {
            Some(Blame::Kernel(culprit)) => {
                write!(f, "the first kernel that diverges is {} (step {}", culprit.name, culprit.step)?;
                if culprit.earlier_runs > 0 {
                    write!(f, ", on its run {}", culprit.earlier_runs + 1)?;
                }
                write!(f, ")  {}\n  {}", culprit.origin, culprit.difference)
            }
            Some(Blame::Simplification) => f.write_str(
                "no kernel is to blame: the simplified module differs already; `gantry plan --emit hlo` prints it",
            ),
            None => f.write_str("no one kernel was seen to diverge"),
        }
    }
}
