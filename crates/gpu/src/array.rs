//! Arrays that stay on the device between runs.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use gantry_hlo::{ArrayShape, Literal};
use wgpu::BufferUsages;

use crate::{Error, Gpu};

/// Transfers go in pieces, so that staging never doubles the memory of a large array.
const TRANSFER_BYTES: u64 = 32 << 20;

/// An array on the device. Its values never change, and clones share them.
#[derive(Clone, Debug)]
pub struct Array {
    pub(crate) gpu: Gpu,
    pub(crate) shape: ArrayShape,
    pub(crate) lease: Lease,
}

/// A device buffer. An executable keeps those that it has bound, and writes to one again once no lease on it is left.
#[derive(Debug)]
pub(crate) struct Storage {
    pub buffer: wgpu::Buffer,
    holders: Mutex<Weak<()>>,
}

/// A claim on what a storage holds.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub storage: Arc<Storage>,
    holders: Arc<()>,
}

impl Lease {
    /// A lease on new memory.
    pub async fn new(gpu: &Gpu, bytes: u64) -> Result<Self, Error> {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = gpu.buffer(padded(bytes), usage).await?;
        let holders = Arc::new(());
        Ok(Self { storage: Arc::new(Storage { buffer, holders: Mutex::new(Arc::downgrade(&holders)) }), holders })
    }

    /// A lease on a storage that nobody else has one on.
    pub fn of_free(storage: &Arc<Storage>) -> Option<Self> {
        let mut current = storage.holders.lock().unwrap_or_else(PoisonError::into_inner);
        (current.strong_count() == 0).then(|| {
            let holders = Arc::new(());
            *current = Arc::downgrade(&holders);
            Self { storage: storage.clone(), holders }
        })
    }

    pub fn is_sole(&self) -> bool {
        Arc::strong_count(&self.holders) == 1
    }

    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.storage.buffer
    }
}

/// The size of the device buffer for `bytes`: whole vectors of four words, and never none.
pub(crate) fn padded(bytes: u64) -> u64 {
    bytes.max(1).checked_next_multiple_of(16).unwrap_or(u64::MAX)
}

impl Array {
    pub fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    pub async fn download(&self) -> Result<Literal, Error> {
        self.gpu.read(self.lease.buffer(), 0, &self.shape).await
    }
}

impl Gpu {
    pub async fn upload(&self, literal: &Literal) -> Result<Array, Error> {
        let lease = Lease::new(self, literal.shape().bytes()).await?;
        self.write(lease.buffer(), 0, literal.bytes()).await?;
        self.wait(self.submit("uploading an array", |_| {}).await?).await?;
        Ok(Array { gpu: self.clone(), shape: literal.shape().clone(), lease })
    }

    /// Writes whole words, the last padded with zeros, before whatever is submitted next.
    pub(crate) async fn write(&self, buffer: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        const DOING: &str = "uploading an array";
        for (number, piece) in bytes.chunks(TRANSFER_BYTES as usize).enumerate() {
            if number > 0 {
                self.wait(self.submit(DOING, |_| {}).await?).await?;
            }
            let at = offset + number as u64 * TRANSFER_BYTES;
            let (words, rest) = piece.split_at(piece.len() / 4 * 4);
            let mut last = [0; 4];
            last[..rest.len()].copy_from_slice(rest);
            let commands = || {
                if !words.is_empty() {
                    self.queue.write_buffer(buffer, at, words);
                }
                if !rest.is_empty() {
                    self.queue.write_buffer(buffer, at + words.len() as u64, &last);
                }
            };
            self.catch(DOING, commands).await?;
        }
        Ok(())
    }

    pub(crate) async fn read(&self, buffer: &wgpu::Buffer, offset: u64, shape: &ArrayShape) -> Result<Literal, Error> {
        let staging = self.staging(padded(shape.bytes()).min(TRANSFER_BYTES)).await?;
        let mut literal = Literal::zeros(shape.element, shape.dims.clone());
        for (number, piece) in literal.bytes_mut().chunks_mut(TRANSFER_BYTES as usize).enumerate() {
            let (at, size) = (offset + number as u64 * TRANSFER_BYTES, (piece.len() as u64).next_multiple_of(4));
            self.submit("downloading an array", |encoder| encoder.copy_buffer_to_buffer(buffer, at, &staging, 0, size))
                .await?;
            self.map(&staging, size, |bytes| piece.copy_from_slice(&bytes[..piece.len()])).await?;
        }
        Ok(literal)
    }

    /// A buffer to copy into and then map.
    pub(crate) async fn staging(&self, bytes: u64) -> Result<wgpu::Buffer, Error> {
        self.buffer(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST).await
    }
}
