//! `gantry._native`: the `gantry` crate for Python. The package around it does all that concerns JAX.

mod planning;
mod running;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(gantry, Error, PyException, "A failure in Gantry, with the message that the command gives.");

fn raise(error: gantry::Error) -> PyErr {
    Error::new_err(error.to_string())
}

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::Error;
    #[pymodule_export]
    use super::planning::{Device, Options, Plan, Program, Viewer};
    #[pymodule_export]
    use super::running::{Buffer, Executable, Runtime, Shape};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| gantry::cli::main(arguments))
    }
}
