//! Arrays in files: NumPy's `.npz` and `.npy`, and safetensors.
//!
//! ```
//! use gantry::files::{Conversion, random_inputs, read_inputs, write_arrays};
//!
//! let program = gantry::Program::read("ENTRY main { ROOT x = f32[2,3] parameter(0) }")?;
//! let inputs = random_inputs(&program.parameters(), 0);
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("inputs.npz");
//! write_arrays(&path, &inputs)?;
//! assert_eq!(read_inputs(&[path], &program.parameters(), Conversion::Refuse)?, inputs);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod atomic;
mod container;
mod inputs;
mod matching;
mod npy;
mod safetensors;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub(crate) use inputs::open_inputs;
pub use inputs::{Conversion, read_inputs};

use crate::error::cannot_read;
use crate::{Array, Parameter, Result};

/// Random inputs that depend only on the shapes and the seed: floats scaled as weights are, and integers from 0 to 7.
pub fn random_inputs(parameters: &[Parameter], seed: u64) -> Vec<Array> {
    let shapes = parameters.iter().map(|parameter| &parameter.shape.0);
    gantry_reference::random_inputs(shapes, seed).into_iter().map(Array).collect()
}

/// Writes an `.npz` as `numpy.savez(path, *arrays)` does. The file appears whole or not at all.
///
/// Types that NumPy lacks, such as bf16, are stored as raw bytes, as `ml_dtypes` stores them.
pub fn write_arrays(path: impl AsRef<Path>, arrays: &[Array]) -> Result<()> {
    atomic::write_with(path.as_ref(), |file| write_npz(file, arrays))
}

fn write_npz(file: impl Write, arrays: &[Array]) -> io::Result<()> {
    /// Past this, with room for the header, an entry needs zip64.
    const LARGE: usize = 1 << 31;
    let mut archive = ZipWriter::new_stream(file);
    for (index, array) in arrays.iter().enumerate() {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        archive.start_file(format!("arr_{index}.npy"), options.large_file(array.bytes().len() >= LARGE))?;
        npy::write(&mut archive, &array.0)?;
    }
    archive.finish()?;
    Ok(())
}

pub(crate) fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the file.
pub(crate) fn name(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

/// Stops one byte past the readers' limit, which they then name.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let read = |source: &mut dyn Read| {
        let mut bytes = Vec::new();
        source.take(gantry_hlo::limits::TEXT_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = if is_standard_input(path) {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    bytes.map_err(|error| cannot_read(path, error))
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = if is_standard_input(path) { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
    text.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => cannot_read(path, "it is not UTF-8 text\nhelp: save it as UTF-8"),
        _ => cannot_read(path, error),
    })
}
