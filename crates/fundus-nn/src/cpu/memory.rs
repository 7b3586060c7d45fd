//! The block of memory that a plan runs in, and pointers into it.

use memmap2::MmapMut;

use crate::Error;

/// Zeroed, page-aligned memory.
pub(super) struct Block {
    start: Pointer<u8>,
    _map: MmapMut,
}

impl Block {
    pub fn new(bytes: usize) -> Result<Self, Error> {
        // The spare page lets a kernel load a whole vector at the end.
        let mut map = MmapMut::map_anon(bytes + 4096).map_err(|_| Error::OutOfMemory(bytes))?;
        // Only a hint: large pages spare the kernels most of their TLB misses.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self { start: Pointer(map.as_mut_ptr()), _map: map })
    }

    pub fn start<T>(&self) -> Pointer<T> {
        Pointer(self.start.0.cast())
    }
}

/// A pointer that the tasks of one kernel share. No two of them write the same place.
pub(super) struct Pointer<T>(pub *mut T);

impl<T> Clone for Pointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pointer<T> {}

// SAFETY: it is only an address; whoever follows it answers for the access.
unsafe impl<T> Send for Pointer<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Pointer<T> {}

impl<T> Pointer<T> {
    #[inline(always)]
    pub fn at(self, offset: usize) -> *mut T {
        self.0.wrapping_add(offset)
    }
}

/// A view's pixels.
pub(super) struct Pixels<T> {
    pub start: Pointer<T>,
    pub pitch: usize,
}

impl<T> Clone for Pixels<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pixels<T> {}

impl<T> Pixels<T> {
    #[inline(always)]
    pub fn at(self, pixel: usize, channel: usize) -> *mut T {
        self.start.at(pixel * self.pitch + channel)
    }
}

/// The most channels that a layer may have.
pub(super) const MOST_CHANNELS: usize = 4096;

#[repr(align(64))]
struct Zeros([f32; MOST_CHANNELS]);

/// The pixel that stands for padding.
#[inline(always)]
pub(super) fn zeros<T>() -> *const T {
    static ZEROS: Zeros = Zeros([0.0; MOST_CHANNELS]);
    ZEROS.0.as_ptr().cast()
}
