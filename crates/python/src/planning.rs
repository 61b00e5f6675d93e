//! Programs, plans and the viewer.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::raise;

#[pyclass(frozen, module = "gantry._native")]
pub struct Device(pub gantry::Device);

#[pymethods]
impl Device {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        gantry::Device::find(name).map(Self).map_err(raise)
    }
}

#[pyclass(frozen, module = "gantry._native")]
pub struct Options(gantry::PlanOptions);

#[pymethods]
impl Options {
    #[new]
    fn new(policy: &str, streams: Option<u32>, memory_budget: Option<u64>) -> PyResult<Self> {
        let options = gantry::PlanOptions::new().policy(policy.parse().map_err(raise)?);
        let options = streams.into_iter().fold(options, gantry::PlanOptions::streams);
        Ok(Self(memory_budget.into_iter().fold(options, gantry::PlanOptions::memory_budget)))
    }
}

#[pyclass(frozen, module = "gantry._native")]
pub struct Program(pub gantry::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python<'_>, text: String) -> PyResult<Self> {
        py.detach(|| gantry::Program::read(text)).map(Self).map_err(raise)
    }

    fn plan(&self, py: Python<'_>, device: &Device, options: &Options) -> PyResult<Plan> {
        py.detach(|| self.0.plan(&device.0, &options.0)).map(Plan).map_err(raise)
    }

    fn view(&self, py: Python<'_>, device: &Device, options: &Options, port: u16) -> PyResult<Viewer> {
        let viewer = py.detach(|| gantry::Viewer::start(&self.0, &device.0, &options.0, port)).map_err(raise)?;
        Ok(Viewer { url: viewer.url().into(), serving: Some(viewer).into() })
    }
}

#[pyclass(frozen, module = "gantry._native")]
pub struct Plan(pub gantry::Plan);

#[pymethods]
impl Plan {
    fn figures<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (figures, fields) = (self.0.figures(), PyDict::new(py));
        fields.set_item("device", self.0.device().name())?;
        fields.set_item("kernels", figures.kernels)?;
        fields.set_item("streams", figures.streams)?;
        fields.set_item("temp_bytes", figures.temp_bytes)?;
        fields.set_item("output_bytes", figures.output_bytes)?;
        fields.set_item("parameter_bytes", figures.parameter_bytes)?;
        fields.set_item("total_bytes", figures.total_bytes)?;
        fields.set_item("lower_bound_bytes", figures.lower_bound_bytes)?;
        fields.set_item("predicted_seconds", figures.predicted_seconds)?;
        Ok(fields)
    }

    fn report(&self) -> String {
        self.0.report()
    }

    fn summary(&self) -> String {
        self.0.to_string()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raise)
    }
}

#[pyclass(frozen, module = "gantry._native")]
pub struct Viewer {
    #[pyo3(get)]
    url: String,
    serving: Mutex<Option<gantry::Viewer>>,
}

#[pymethods]
impl Viewer {
    fn close(&self) {
        crate::running::lock(&self.serving).take();
    }
}
