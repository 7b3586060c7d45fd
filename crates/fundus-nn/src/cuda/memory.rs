//! Memory on the card.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DriverError, result, sys};

use super::descriptor::Address;
use crate::Error;

/// Places start on a multiple of this.
pub(super) const ALIGNMENT: usize = 256;

/// A block that is taken, used and given back in the order of one stream.
pub(super) struct Memory {
    pub start: Address,
    bytes: CudaSlice<u8>,
    /// Last, so that the block has been given back when this is gone.
    _wait: Wait,
}

/// Waits for a stream when it is dropped.
struct Wait(Arc<CudaStream>);

impl Drop for Wait {
    fn drop(&mut self) {
        let _ = self.0.synchronize();
    }
}

impl Memory {
    pub fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self, Error> {
        let bytes = stream.alloc_zeros(bytes.max(ALIGNMENT)).map_err(|error| match error {
            DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY) => Error::OutOfMemory(bytes),
            other => other.into(),
        })?;
        let start = bytes.device_ptr(stream).0;
        Ok(Self { start, bytes, _wait: Wait(stream.clone()) })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn at(&self, offset: usize) -> Address {
        self.start + offset as Address
    }

    /// The stream for a call that touches `bytes` from `offset` on.
    fn stream(&self, offset: usize, bytes: usize) -> Result<sys::CUstream, Error> {
        assert!(offset + bytes <= self.len());
        self.bytes.context().bind_to_thread()?;
        Ok(self.bytes.stream().cu_stream())
    }

    pub fn fill(&self, byte: u8) -> Result<(), Error> {
        let stream = self.stream(0, self.len())?;
        // SAFETY: that is the whole block.
        Ok(unsafe { result::memset_d8_async(self.start, byte, self.len(), stream) }?)
    }

    /// Ordinary memory has been read when this returns. Pinned memory is read in the stream's own
    /// time, and must stay as it is until then.
    pub fn upload(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        let stream = self.stream(offset, bytes.len())?;
        // SAFETY: the range was checked.
        Ok(unsafe { result::memcpy_htod_async(self.at(offset), bytes, stream) }?)
    }

    /// Waits for all that the stream was given before.
    pub fn download(&self, offset: usize, length: usize) -> Result<Vec<u8>, Error> {
        let (stream, mut bytes) = (self.stream(offset, length)?, vec![0; length]);
        // SAFETY: the range was checked, and the copy is over before `bytes` is touched.
        unsafe { result::memcpy_dtoh_async(&mut bytes, self.at(offset), stream) }?;
        self.bytes.stream().synchronize()?;
        Ok(bytes)
    }
}
