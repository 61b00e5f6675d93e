use std::fmt;
use std::sync::Arc;

use gantry_gpu::block_on;
use gantry_hlo::Literal;

use super::{Engine, Runtime};
use crate::error::from_gpu;
use crate::{Array, Result, Shape};

/// An array that a [`Runtime`] holds. Its contents never change, and clones share them.
#[derive(Clone)]
pub struct DeviceArray {
    pub(super) shape: Arc<Shape>,
    pub(super) storage: Storage,
}

#[derive(Clone)]
pub(super) enum Storage {
    Gpu(gantry_gpu::Array),
    Host(Literal),
}

impl Runtime {
    /// Copies an array to a GPU. The other back ends share its bytes.
    pub fn upload(&self, array: &Array) -> Result<DeviceArray> {
        let storage = match &self.engine {
            Engine::Gpu(gpu) => Storage::Gpu(block_on(gpu.upload(&array.0)).map_err(from_gpu)?),
            Engine::Cpu | Engine::Reference => Storage::Host(array.0.clone()),
        };
        Ok(DeviceArray { shape: array.shape().into(), storage })
    }
}

impl DeviceArray {
    /// The element type and extents.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The array in this process's memory.
    pub fn download(&self) -> Result<Array> {
        match &self.storage {
            Storage::Gpu(array) => Ok(Array(block_on(array.download()).map_err(from_gpu)?)),
            Storage::Host(literal) => Ok(Array(literal.clone())),
        }
    }
}

impl fmt::Debug for DeviceArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceArray").field(&self.shape).finish()
    }
}
