//! What a program takes and gives, with tuples flattened.

use gantry_hlo::{Literal, Module, Shape as HloShape};

use crate::{Array, ErrorKind, Result, Shape};

pub(crate) const KEEP_UNUSED: &str =
    "JAX drops unused arguments from a program unless it is made with jax.jit(f, keep_unused=True)";

/// One array that a program takes. A tuple parameter gives one for each of its arrays, depth first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// The argument's name in Python, such as `layers[0]['w']`, or else the parameter's name in the text.
    pub name: String,
    /// Its element type and extents.
    pub shape: Shape,
    /// Whether the caller gives the array up, so that a result may take its place.
    pub donated: bool,
}

pub(crate) fn parameters(module: &Module) -> Vec<Parameter> {
    let entry = module.entry();
    let mut parameters = Vec::new();
    for &id in &entry.parameters {
        let instruction = &entry[id];
        let name = instruction.origin.scope.as_deref().unwrap_or(&instruction.name);
        flatten(name.to_owned(), &instruction.shape, &mut parameters);
    }
    for alias in &module.aliases {
        if let Some(parameter) = parameters.get_mut(alias.parameter) {
            parameter.donated = true;
        }
    }
    parameters
}

/// A plan's own module may spell its parameters otherwise: complex numbers as pairs, for one.
pub(crate) fn parameters_of_plan(plan: &gantry_plan::Plan) -> Vec<Parameter> {
    let in_module = parameters(&plan.module);
    let ports = plan.parameters.iter().enumerate().map(|(position, port)| Parameter {
        name: in_module.get(position).map_or(&port.name, |parameter| &parameter.name).clone(),
        shape: Shape::of(&port.shape),
        donated: in_module.get(position).is_some_and(|parameter| parameter.donated),
    });
    ports.collect()
}

/// The caller's arrays as the module spells its parameters.
pub(crate) fn arguments(module: &Module, inputs: &[Array]) -> Result<Vec<Literal>> {
    inputs.iter().zip(parameters(module)).map(|(input, parameter)| Ok(input.reinterpret(&parameter.shape)?.0)).collect()
}

fn flatten(name: String, shape: &HloShape, parameters: &mut Vec<Parameter>) {
    match shape {
        HloShape::Array(array) => parameters.push(Parameter { name, shape: Shape::of(array), donated: false }),
        HloShape::Tuple(shapes) => {
            for (index, shape) in shapes.iter().enumerate() {
                flatten(format!("{name}[{index}]"), shape, parameters);
            }
        }
    }
}

pub(crate) fn results(module: &Module) -> Vec<Shape> {
    let entry = module.entry();
    entry[entry.root].shape.leaves().into_iter().map(Shape::of).collect()
}

pub(crate) fn check_count(parameters: &[Parameter], given: usize) -> Result<()> {
    if given == parameters.len() {
        return Ok(());
    }
    let takes = crate::text::count(parameters.len(), "array");
    let were = if given == 1 { "was" } else { "were" };
    Err(ErrorKind::Input.error(format!("the program takes {takes}, but {given} {were} given\nhelp: {KEEP_UNUSED}")))
}
