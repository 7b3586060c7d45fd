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

    pub fn upload_rows(&self, rows: Rows, bytes: &[u8]) -> Result<(), Error> {
        let (rows, stream) = self.checked(rows, bytes.len())?;
        let copy = sys::CUDA_MEMCPY2D {
            srcHost: bytes.as_ptr().cast(),
            srcPitch: rows.bytes,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            dstDevice: self.at(rows.offset),
            dstPitch: rows.pitch,
            ..rows.on_host()
        };
        // SAFETY: both sides were checked, and ordinary memory has been read when this returns.
        Ok(unsafe { sys::cuMemcpy2DAsync_v2(&copy, stream) }.result()?)
    }

    /// Waits for all that the stream was given before.
    pub fn download(&self, rows: Rows, bytes: &mut [u8]) -> Result<(), Error> {
        let (rows, stream) = self.checked(rows, bytes.len())?;
        let copy = sys::CUDA_MEMCPY2D {
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            srcDevice: self.at(rows.offset),
            srcPitch: rows.pitch,
            dstHost: bytes.as_mut_ptr().cast(),
            dstPitch: rows.bytes,
            ..rows.on_host()
        };
        // A copy to ordinary memory holds up other threads' calls while it waits.
        self.bytes.stream().synchronize()?;
        // SAFETY: both sides were checked, and the copy is over before `bytes` is touched.
        unsafe { sys::cuMemcpy2DAsync_v2(&copy, stream) }.result()?;
        Ok(self.bytes.stream().synchronize()?)
    }

    /// Rows that lie end to end become one, which is quicker to copy.
    fn checked(&self, rows: Rows, total: usize) -> Result<(Rows, sys::CUstream), Error> {
        assert_eq!(rows.count * rows.bytes, total);
        let stream = self.stream(rows.offset, (rows.count - 1) * rows.pitch + rows.bytes)?;
        let joined = Rows { count: 1, bytes: total, pitch: total, ..rows };
        Ok((if rows.pitch == rows.bytes { joined } else { rows }, stream))
    }
}

/// Runs of bytes in a block, `pitch` apart.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub offset: usize,
    pub count: usize,
    pub bytes: usize,
    pub pitch: usize,
}

impl Rows {
    /// A copy of their extent, with neither side filled in.
    fn on_host(self) -> sys::CUDA_MEMCPY2D {
        let host = sys::CUmemorytype::CU_MEMORYTYPE_HOST;
        sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: host,
            srcHost: std::ptr::null(),
            srcDevice: 0,
            srcArray: std::ptr::null_mut(),
            srcPitch: 0,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: host,
            dstHost: std::ptr::null_mut(),
            dstDevice: 0,
            dstArray: std::ptr::null_mut(),
            dstPitch: 0,
            WidthInBytes: self.bytes,
            Height: self.count,
        }
    }
}
