//! A program's inputs, from files as users save them.

use std::path::Path;

use gantry_hlo::{ArrayShape, ElementType as Hlo, Literal};

use super::container::{Container, Entry, Header, Stored};
use super::{matching, npy};
use crate::error::{cannot_read, from_cpu};
use crate::{Array, ElementType, ErrorKind, Parameter, Result, Shape};

/// What to do with an array of another element type than its parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conversion {
    /// Fail.
    Refuse,
    /// Convert it. Floats may be rounded, but a value that an integer parameter cannot hold is an error.
    Allow,
}

/// Reads one array for each parameter from `.npz`, `.npy` and safetensors files.
///
/// An array named `arr_N` is parameter N. Any other name must be a parameter's, in which punctuation does not matter:
/// `layers.0.w` finds `layers[0]['w']`, and so does `0.w` if it fits no other. Named arrays that the program does not take
/// are passed over. Several `.npy` files that are not all named after parameters are taken in the order given.
pub fn read_inputs(paths: &[impl AsRef<Path>], parameters: &[Parameter], conversion: Conversion) -> Result<Vec<Array>> {
    open_inputs(paths.iter().map(AsRef::as_ref).collect(), parameters, conversion, &mut |_| {})?.collect()
}

/// Judges every header now, so that a mistake is found without reading gigabytes, and reads each array on demand.
///
/// `passing_over` is given the name of each array that the program does not take.
pub(crate) fn open_inputs<'a>(
    paths: Vec<&'a Path>,
    parameters: &'a [Parameter],
    conversion: Conversion,
    passing_over: &mut dyn FnMut(String),
) -> Result<impl Iterator<Item = Result<Array>> + use<'a>> {
    let mut containers = Vec::new();
    let mut entries: Vec<(usize, Entry)> = Vec::new();
    for (file, path) in paths.iter().enumerate() {
        let (container, found) = Container::open(path).map_err(|error| cannot_read(path, error))?;
        containers.push(container);
        entries.extend(found.into_iter().map(|entry| (file, entry)));
    }

    let names: Vec<&str> = entries.iter().map(|(_, entry)| entry.name.as_str()).collect();
    let ordered = containers.iter().all(|container| matches!(container, Container::Npy(_)));
    let positions = matching::positions(&names, ordered, parameters).map_err(|error| match paths.as_slice() {
        [path] => error.at(path.display()),
        _ => error,
    })?;
    let mut placed = Vec::new();
    for (position, (file, entry)) in positions.into_iter().zip(entries) {
        match position {
            Some(position) => placed.push((position, (file, entry))),
            None => passing_over(entry.name),
        }
    }
    placed.sort_by_key(|&(position, _)| position);

    let place = move |position: usize, file: usize, entry: &Entry| {
        let (path, parameter) = (paths[file].display(), &parameters[position].name);
        format!("{path}: `{}`, for parameter {position} ({parameter})", entry.name)
    };
    let elements = placed.iter().map(|(position, (file, entry))| {
        stored_element(&entry.header, &parameters[*position].shape, conversion)
            .map_err(|error| error.at(place(*position, *file, entry)))
    });
    let elements: Vec<Hlo> = elements.collect::<Result<_>>()?;
    Ok(placed.into_iter().zip(elements).map(move |((position, (file, entry)), element)| {
        read(&mut containers[file], &entry, element, parameters[position].shape.element())
            .map_err(|error| error.at(place(position, file, &entry)))
    }))
}

/// The type to read the stored bytes as, if the array suits the parameter.
fn stored_element(header: &Header, wanted: &Shape, conversion: Conversion) -> Result<Hlo> {
    let target = wanted.element().0;
    if target == Hlo::Token && header.dims.contains(&0) {
        return Ok(Hlo::Token);
    }
    let element = match header.element {
        Stored::Typed(element) => element,
        Stored::Raw(size) if size == target.bytes() && npy::numpy_name(target).is_none() => target,
        Stored::Raw(2) => Hlo::BF16,
        Stored::Raw(size) => {
            let message = format!("the array holds raw {size}-byte values, but the program takes {wanted}");
            return Err(ErrorKind::Input.error(message));
        }
    };
    let given = ArrayShape::new(element, header.dims.clone());
    if given.dims != wanted.dims() {
        return Err(ErrorKind::Input.error(format!("the array is {given}, but the program takes {wanted}")));
    }
    if element != target && conversion == Conversion::Refuse {
        let name = npy::numpy_name(element).unwrap_or(element.name());
        let why = match element {
            Hlo::F64 | Hlo::S64 => format!("NumPy makes {name} by default, and JAX narrows it in silence; "),
            _ => String::new(),
        };
        return Err(ErrorKind::Input.error(format!(
            "the array is {name}, but the program takes {wanted}\nhelp: {why}pass --convert to convert it to {target}"
        )));
    }
    Ok(element)
}

fn read(container: &mut Container, entry: &Entry, stored: Hlo, target: ElementType) -> Result<Array> {
    if stored == Hlo::Token {
        return Ok(Array(Literal::zeros(stored, [])));
    }
    let header = &entry.header;
    let mut dims = header.dims.clone();
    if header.fortran_order {
        dims.reverse();
    }
    let mut literal = gantry_cpu::zeros(&ArrayShape::new(stored, dims)).map_err(from_cpu)?;
    container.read(entry, &mut literal).map_err(|error| ErrorKind::Io.error(error))?;
    if header.big_endian {
        literal.bytes_mut().chunks_exact_mut(stored.real().bytes() as usize).for_each(<[u8]>::reverse);
    }
    let mut array = Array::normalized(literal);
    if header.fortran_order && header.dims.len() > 1 {
        array = array.transposed()?;
    }
    if stored == target.0 { Ok(array) } else { convert(&array, target) }
}

fn convert(array: &Array, target: ElementType) -> Result<Array> {
    let source = array.shape().element();
    if source.0.is_complex() && !target.0.is_complex() {
        return Err(ErrorKind::Input.error(format!("converting {source} to {target} would drop the imaginary parts")));
    }
    let converted = array.convert(target)?;
    if target.0.is_integer() || target == ElementType::PRED {
        let (before, after) = (array.0.to_f64s(), converted.0.to_f64s());
        if let Some(index) = before.iter().zip(&after).position(|(before, after)| before != after) {
            let message = format!("element {index} is {}, which {target} cannot hold", before[index]);
            return Err(ErrorKind::Input.error(message));
        }
    }
    Ok(converted)
}
