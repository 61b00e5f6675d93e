//! Holds a run's outputs against the reference interpreter's.

use gantry_hlo::{ArrayShape, Literal, Module};
use gantry_plan::Plan;
use gantry_plan::report::Summary;
use gantry_reference::Difference;
use gantry_web_protocol::Part;
use gantry_web_protocol::channel::Blob;

/// The interpreter would take minutes over more.
const MOST_FLOPS: f64 = 2e10;

pub fn against_reference(
    plan: &Plan,
    summary: &Summary,
    text: Option<&Blob>,
    inputs: &[Literal],
    outputs: &[Literal],
) -> Part {
    let unchecked = |cause: String| Part::Warning(format!("The outputs were not checked: {cause}."));
    if summary.flops.is_some_and(|flops| flops > MOST_FLOPS) {
        return unchecked("the reference interpreter would take too long here; use `gantry run --verify`".into());
    }
    // The text says what the program means. The plan's module has already been through the simplifier.
    let written = text.and_then(|text| gantry_hlo::read_bytes(&text.bytes().ok()?).ok());
    match differences(written.as_ref().unwrap_or(&plan.module), inputs, outputs) {
        Err(cause) => unchecked(cause),
        Ok(differences) => match differences.iter().find(|(_, difference)| !difference.is_tolerable()) {
            Some((number, difference)) => {
                Part::Warning(format!("Output {number} differs from the reference: {difference}."))
            }
            None => Part::Success(format!(
                "The outputs match the reference interpreter's on random inputs. The largest relative error is {:.1e}.",
                differences.iter().map(|(_, difference)| difference.error).fold(0.0, f64::max)
            )),
        },
    }
}

/// The same bytes under another shape, since a plan takes a complex array as pairs of floats.
fn reshaped(literal: &Literal, shape: &ArrayShape) -> Result<Literal, String> {
    let mut reshaped = Literal::zeros(shape.element, shape.dims.clone());
    if reshaped.bytes().len() != literal.bytes().len() {
        return Err(format!("the plan has {} where the program has {shape}", literal.shape()));
    }
    reshaped.bytes_mut().copy_from_slice(literal.bytes());
    Ok(reshaped)
}

fn differences(module: &Module, inputs: &[Literal], outputs: &[Literal]) -> Result<Vec<(usize, Difference)>, String> {
    let entry = module.entry();
    let shapes = entry.parameters.iter().flat_map(|&id| entry[id].shape.leaves());
    let inputs =
        inputs.iter().zip(shapes).map(|(input, shape)| reshaped(input, shape)).collect::<Result<Vec<_>, _>>()?;
    let expected = gantry_reference::run(module, &inputs).map_err(|error| error.to_string())?;
    if expected.len() != outputs.len() {
        return Err(format!("the plan has {} outputs, and the program {}", outputs.len(), expected.len()));
    }
    let tolerance = gantry_reference::module_tolerance(module);
    let mut differences = Vec::new();
    for (number, (got, expected)) in outputs.iter().zip(&expected).enumerate() {
        let difference = gantry_reference::compare(&reshaped(got, expected.shape())?, expected);
        differences.extend(difference.map(|difference| (number, Difference { tolerance, ..difference })));
    }
    Ok(differences)
}
