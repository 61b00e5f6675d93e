//! Back ends, their arrays and compiled programs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use gantry::{Array, Backend, DeviceArray, ElementType};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::planning::{Device, Plan, Program};
use crate::{Error, raise};

/// Nothing behind these locks is left half changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyclass(frozen, module = "gantry._native")]
pub struct Shape(gantry::Shape);

#[pymethods]
impl Shape {
    #[new]
    fn new(element: &str, dims: Vec<u64>) -> PyResult<Self> {
        let known = ElementType::from_name(element);
        let element = known.ok_or_else(|| Error::new_err(format!("Gantry has no element type `{element}`")))?;
        Ok(Self(gantry::Shape::new(element, &dims)))
    }
}

#[pyclass(frozen, module = "gantry._native")]
pub struct Runtime(gantry::Runtime);

#[pymethods]
impl Runtime {
    #[new]
    fn new(py: Python<'_>, backend: &str, threads: Option<u32>) -> PyResult<Self> {
        let runtime = match (backend.parse().map_err(raise)?, threads) {
            (backend, None) => py.detach(|| gantry::Runtime::new(backend)),
            (Backend::Auto | Backend::Cpu, Some(threads)) => gantry::Runtime::with_threads(threads),
            (backend, Some(_)) => return Err(Error::new_err(format!("threads is for the CPU, not for `{backend}`"))),
        };
        runtime.map(Self).map_err(raise)
    }

    #[getter]
    fn backend(&self) -> String {
        self.0.backend().to_string()
    }

    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    fn upload(&self, py: Python<'_>, shape: &Shape, bytes: PyBuffer<u8>) -> PyResult<Buffer> {
        let mut copied = Ok(());
        let array = Array::filled(&shape.0, |storage| copied = bytes.copy_to_slice(py, storage)).map_err(raise)?;
        copied?;
        py.detach(|| self.0.upload(&array)).map(Buffer::holding).map_err(raise)
    }

    fn compile(&self, py: Python<'_>, program: &Program) -> PyResult<Executable> {
        py.detach(|| self.0.compile(&program.0)).map(Executable::new).map_err(raise)
    }

    fn load(&self, py: Python<'_>, plan: &Plan) -> PyResult<Executable> {
        py.detach(|| self.0.load(&plan.0)).map(Executable::new).map_err(raise)
    }
}

/// An array on a device, until it is donated or deleted.
#[pyclass(frozen, module = "gantry._native")]
pub struct Buffer(Mutex<Option<DeviceArray>>);

impl Buffer {
    fn holding(array: DeviceArray) -> Self {
        Self(Some(array).into())
    }

    fn array(&self) -> PyResult<DeviceArray> {
        lock(&self.0).clone().ok_or_else(|| Error::new_err("the array has been deleted, or donated to an earlier call"))
    }
}

#[pymethods]
impl Buffer {
    fn read_into(&self, py: Python<'_>, bytes: PyBuffer<u8>) -> PyResult<()> {
        let array = self.array()?;
        bytes.copy_from_slice(py, py.detach(|| array.download()).map_err(raise)?.bytes())
    }

    fn delete(&self) {
        lock(&self.0).take();
    }

    fn is_deleted(&self) -> bool {
        lock(&self.0).is_none()
    }
}

#[pyclass(frozen, module = "gantry._native")]
pub struct Executable {
    /// Runs take turns, since they share working memory.
    executable: Mutex<gantry::Executable>,
    donated: Vec<bool>,
}

impl Executable {
    fn new(executable: gantry::Executable) -> Self {
        let donated = executable.parameters().iter().map(|parameter| parameter.donated).collect();
        Self { executable: executable.into(), donated }
    }
}

#[pymethods]
impl Executable {
    fn run(&self, py: Python<'_>, buffers: Vec<PyRef<'_, Buffer>>) -> PyResult<Vec<Buffer>> {
        let inputs = buffers.iter().map(|buffer| buffer.array()).collect::<PyResult<Vec<_>>>()?;
        // With its last other holder gone, a donated array is updated in place.
        buffers.iter().zip(&self.donated).filter(|(_, donated)| **donated).for_each(|(buffer, _)| buffer.delete());
        let outputs = py.detach(|| lock(&self.executable).run(inputs)).map_err(raise)?;
        Ok(outputs.into_iter().map(Buffer::holding).collect())
    }
}
